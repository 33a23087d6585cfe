use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use sexton_core::PauseScope;
use sexton_server::api::Role;
use sexton_server::api::access::Grant;
use sexton_server::api::projects::{ProjectView, Sandbox, SandboxRequest};

use super::pause::{describe, describe_all_booked};
use super::people::{grant, role};
use crate::client::ServerArgs;
use crate::output::{self, Output};

/// List projects, say who has a role in them, and let their commands reach more.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sexton projects
  sexton projects grants finance
  sexton projects grant finance token:ci editor
  sexton projects set finance --read /srv/in --write /srv/out")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List them (the default).
    List,
    /// List who has a grant in a project.
    Grants { project: String },
    /// Give a person or a token a role in a project.
    Grant {
        project: String,
        /// A person's name, or `token:` and a token's name.
        holder: String,
        /// `none` takes it away.
        #[arg(value_parser = role(), ignore_case = true)]
        role: Role,
    },
    /// Change what a project's commands may reach. What is not named stays as it is.
    Set(Changes),
}

#[derive(clap::Args)]
struct Changes {
    project: String,
    /// Let its confined commands read this file or folder of the server. It can be repeated.
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// Let them read and write it. It can be repeated.
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,
    /// Take back a path that was given. It can be repeated.
    #[arg(long, value_name = "PATH")]
    remove: Vec<PathBuf>,
    /// Run all its commands as this user; with an empty name, as the server's settings say.
    #[arg(long, value_name = "USER")]
    run_as: Option<String>,
    /// Confine none of its commands. Its editors can then do whatever the server's user can.
    #[arg(long)]
    trusted: bool,
    /// Undo `--trusted`.
    #[arg(long, conflicts_with = "trusted")]
    confined: bool,
}

impl Changes {
    fn apply_to(self, old: Sandbox) -> SandboxRequest {
        let is_named = |path: &PathBuf| {
            [&self.read, &self.write, &self.remove].iter().any(|named| named.contains(path))
        };
        let with = |old: Vec<PathBuf>, new: &[PathBuf]| {
            old.into_iter().filter(|path| !is_named(path)).chain(new.iter().cloned()).collect()
        };
        SandboxRequest {
            trusted: (old.trusted || self.trusted) && !self.confined,
            read: with(old.read, &self.read),
            write: with(old.write, &self.write),
            run_as: self.run_as.clone().or(old.run_as),
        }
    }
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let header = ["PROJECT", "PAUSED", "BOOKED", "EDITORS' COMMANDS"];
    match args.action.unwrap_or(Action::List) {
        Action::List => {
            let projects: Vec<ProjectView> = client.get(&["projects"]).all()?;
            output.rows(&projects, "There is no workflow yet.", &header, row)?;
        }
        Action::Grants { project } => {
            let grants: Vec<Grant> = client.get(&["projects", &project, "grants"]).all()?;
            let row = |grant: &Grant| [grant.holder.clone(), grant.role.to_string()];
            output.rows(&grants, "Nobody has a grant there.", &["HOLDER", "ROLE"], row)?;
        }
        Action::Grant { project, holder, role } => {
            grant(&client, &holder, (role, &[project]), output)?;
        }
        Action::Set(changes) => {
            let old: ProjectView = client.get(&["projects", &changes.project]).send()?;
            let call = client.put(&["projects", &old.name]).header("If-Match", Some(old.etag));
            let saved: ProjectView = call.json(&changes.apply_to(old.sandbox)).send()?;
            output.result(&saved, || output::table(&header, [row(&saved)]))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn row(ProjectView { name, pause, booked_pauses, sandbox, .. }: &ProjectView) -> [String; 4] {
    let mut words = vec![if sandbox.trusted { "trusted" } else { "confined" }.to_owned()];
    words.extend(sandbox.read.iter().map(|path| format!("read {}", path.display())));
    words.extend(sandbox.write.iter().map(|path| format!("write {}", path.display())));
    words.extend(sandbox.run_as.iter().map(|user| format!("run as {user}")));
    let paused = pause.as_ref().map_or("-".into(), |it| match it.scope {
        PauseScope::Installation => format!("with the installation, {}", describe(&it.pause)),
        _ => describe(&it.pause),
    });
    let booked = describe_all_booked(booked_pauses).unwrap_or("-".into());
    [name.clone(), paused, booked, words.join(", ")]
}
