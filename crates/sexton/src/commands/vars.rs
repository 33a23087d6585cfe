use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::json;
use sexton_server::api::variables::{Variable, VariableRequest};

use super::secrets::Which;
use crate::client::ServerArgs;
use crate::confirm::Confirm;
use crate::local_time;
use crate::output::{self, Output};

/// How much of a value a list shows.
const LONGEST_SHOWN: usize = 60;

/// List, set and delete the plain settings that templates read as `vars.NAME`.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sexton vars set DB_HOST db.example.com
  sexton vars set DB_HOST ledger.example.com --project finance
  sexton vars get DB_HOST --project finance")]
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
    /// Print the value that a project's templates see.
    Get(Which),
    /// Set one. Every viewer can read it, so keep passwords in `sexton secrets`.
    Set {
        #[command(flatten)]
        which: Which,
        #[arg(allow_negative_numbers = true)]
        value: String,
    },
    /// Delete one.
    Delete {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        confirm: Confirm,
    },
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    match args.action.unwrap_or(Action::List) {
        Action::List => {
            let variables: Vec<Variable> = client.get(&["vars"]).all()?;
            let row = |it: &Variable| {
                let project = it.project.clone().unwrap_or("(all)".into());
                let value = sexton_net::one_line(&it.value, LONGEST_SHOWN);
                let (at, by) = (local_time::show(it.updated_at), it.updated_by.clone());
                [it.name.clone(), project, value, at, by]
            };
            let none = "There are no variables. `sexton vars set NAME VALUE` sets one.";
            output.rows(&variables, none, &["NAME", "PROJECT", "VALUE", "SET", "BY"], row)?;
        }
        Action::Get(Which { name, project }) => {
            let variables: Vec<Variable> = client.get(&["vars"]).all()?;
            let of = |project: &Option<String>| {
                variables.iter().find(|it| it.name == name && it.project == *project)
            };
            let found = of(&project).or_else(|| of(&None));
            let found = found.with_context(|| format!("there is no variable `{name}`"))?;
            match output.json {
                true => output::json(found)?,
                false => output::file(&format!("{}\n", found.value))?,
            }
        }
        Action::Set { which: Which { name, project }, value } => {
            let call = client.put(&["vars", &name]).query("project", project);
            let variable: Variable = call.json(&VariableRequest { value }).send()?;
            output.done(&variable, format!("Set {}.", variable.name))?;
        }
        Action::Delete { which: Which { name, project }, confirm } => {
            confirm.ask(&format!("Delete the variable {name}?"))?;
            client.delete(&["vars", &name]).query("project", &project).done()?;
            let deleted = json!({ "name": name, "project": project });
            output.done(&deleted, format!("Deleted {name}."))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
