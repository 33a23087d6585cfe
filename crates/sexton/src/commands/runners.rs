use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use sexton_server::api::runners::{RunnerDetail, RunnerStatus};

use crate::client::ServerArgs;
use crate::confirm::Confirm;
use crate::output::{self, Output};
use crate::service_fields::Fields;

/// List, set, test and delete the places where commands can run.
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  sexton runners set docker host=unix:///run/podman/podman.sock mounts=/srv/in:/in:ro
  sexton runners set cluster kind=kubernetes namespace=jobs 'pod={"serviceAccountName": "reports"}'
  sexton runners set db1 kind=ssh host=db1.example.com user=backup --secret key < db1.key
  sexton runners test db1"#)]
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
    /// Add one, or change it. Its `kind` is docker, kubernetes or ssh.
    Set {
        name: String,
        #[command(flatten)]
        fields: Fields,
    },
    /// Try whether the server can reach one.
    Test { name: String },
    /// Delete one.
    Delete {
        name: String,
        #[command(flatten)]
        confirm: Confirm,
    },
}

fn row(RunnerDetail { name, kind, source, projects, settings, .. }: &RunnerDetail) -> [String; 5] {
    let place = settings.get("host").or(settings.get("namespace")).and_then(Value::as_str);
    let projects =
        projects.names().map_or("all".into(), |names| Vec::from_iter(names.clone()).join(", "));
    [name.clone(), kind.to_string(), place.unwrap_or_default().into(), projects, source.to_string()]
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let runners = || client.get(&["runners"]).all::<RunnerDetail>();
    match args.action.unwrap_or(Action::List) {
        Action::List => {
            let header = ["NAME", "KIND", "AT", "PROJECTS", "FROM"];
            output.rows(&runners()?, "There are no runners.", &header, row)?;
        }
        Action::Set { name, fields } => {
            // A different kind has different keys, so the old settings are then dropped.
            let is_old = |it: &RunnerDetail| {
                it.name == name
                    && fields.given("kind").is_none_or(|kind| kind == it.kind.to_string())
            };
            let (etag, old) =
                runners()?.into_iter().find(is_old).map(|it| (it.etag, it.settings)).unzip();
            let settings = fields.apply_to(old.unwrap_or_default(), |_, key| key == "key")?;
            let call = client.put(&["runners", &name]).header("If-Match", etag);
            let saved: RunnerDetail = call.json(&settings).send()?;
            let name = &saved.name;
            output.result(&saved, || {
                format!("Saved {name}. `sexton runners test {name}` tries it.")
            })?;
        }
        Action::Test { name } => {
            let status: RunnerStatus = client.get(&["runners", &name, "status"]).send()?;
            match &status.problem {
                Some(why) if !output.json => output::error(why),
                _ => output.result(&status, || "It is ready.")?,
            }
            return Ok(if status.ready { ExitCode::SUCCESS } else { ExitCode::FAILURE });
        }
        Action::Delete { name, confirm } => {
            confirm.ask(&format!("Delete the runner {name}?"))?;
            client.delete(&["runners", &name]).done()?;
            output.done(&json!({ "name": name }), format!("Deleted {name}."))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
