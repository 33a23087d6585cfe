use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;
use sexton_net::Credential;
use sexton_server::api::secrets::{SecretRequest, SecretView};

use crate::client::ServerArgs;
use crate::confirm::Confirm;
use crate::exit::WrongUsage;
use crate::output::Output;
use crate::{local_time, secret_input};

/// List, set and delete secrets. A value can never be read back.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sexton secrets set REPORT_TOKEN
  sexton secrets set DEPLOY_KEY --project web < deploy.pem")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List their names (the default).
    List,
    /// Set one. Its value is asked for, or read from standard input.
    Set {
        #[command(flatten)]
        which: Which,
        /// Taken only to be refused without being repeated.
        #[arg(hide = true, allow_hyphen_values = true)]
        value: Option<String>,
    },
    /// Delete one.
    Delete {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        confirm: Confirm,
    },
}

#[derive(clap::Args)]
pub struct Which {
    pub name: String,
    /// The project that it is for [default: all].
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    pub project: Option<String>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    match args.action.unwrap_or(Action::List) {
        Action::List => {
            let secrets: Vec<SecretView> = client.get(&["secrets"]).all()?;
            let row = |it: &SecretView| {
                let project = it.project.clone().unwrap_or("(all)".into());
                [it.name.clone(), project, local_time::show(it.updated_at), it.updated_by.clone()]
            };
            let none = "There are no secrets. `sexton secrets set NAME` sets one.";
            output.rows(&secrets, none, &["NAME", "PROJECT", "SET", "BY"], row)?;
        }
        Action::Set { which, value } if value.is_some() || which.name.contains('=') => {
            let why = "a value is not taken as an argument, which others can see; \
                       give the name alone, and then type the value or pipe it in";
            return Err(WrongUsage(why.into()).into());
        }
        Action::Set { which: Which { name, project }, .. } => {
            let value = Credential(secret_input::read(&[format!("the value of {name}")])?.concat());
            let call = client.put(&["secrets", &name]).query("project", project);
            let secret: SecretView = call.json(&SecretRequest { value }).send()?;
            output.result(&secret, || format!("Set {}.", secret.name))?;
        }
        Action::Delete { which: Which { name, project }, confirm } => {
            confirm.ask(&format!("Delete the secret {name}?"))?;
            client.delete(&["secrets", &name]).query("project", &project).done()?;
            output
                .done(&json!({ "name": name, "project": project }), format!("Deleted {name}."))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
