use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sexton_server::api::saved_state::{SavedValueView, SetValueRequest};

use crate::client::ServerArgs;
use crate::confirm::Confirm;
use crate::local_time;
use crate::output::{self, Output};

/// How much of a value a list shows.
const LONGEST_SHOWN: usize = 60;

/// Show, set and clear what a workflow's steps have saved, and read as `state.NAME`.
#[derive(clap::Args)]
#[command(subcommand_negates_reqs = true)]
#[command(after_help = "\
Examples:
  sexton state ledger
  sexton state get ledger watermark
  sexton state set ledger watermark 2027-03-01
  sexton state clear ledger watermark")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[arg(required = true)]
    workflow: Option<String>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List a workflow's values (the default).
    #[command(alias = "show")]
    List { workflow: String },
    /// Print one value.
    Get { workflow: String, name: String },
    /// Set one value.
    Set {
        workflow: String,
        name: String,
        /// JSON, such as 42 or '["a"]'; anything else is text.
        #[arg(allow_negative_numbers = true)]
        value: String,
        /// Store the value as text, even if it looks like JSON.
        #[arg(long)]
        text: bool,
    },
    /// Remove one value, or all of them.
    Clear {
        workflow: String,
        name: Option<String>,
        #[command(flatten)]
        confirm: Confirm,
    },
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let list = |workflow: &str| client.get(&["workflows", workflow, "state"]).all();
    match args.action.unwrap_or(Action::List { workflow: args.workflow.unwrap_or_default() }) {
        Action::List { workflow } => {
            let row = |it: &SavedValueView| {
                let value = sexton_net::one_line(&it.value.to_string(), LONGEST_SHOWN);
                let date = it.date.map_or("-".into(), |date| date.to_string());
                let by = it.run.map(|run| format!("run {run}")).or(it.saved_by.clone());
                [
                    it.name.clone(),
                    value,
                    date,
                    local_time::show(it.saved_at),
                    by.unwrap_or_default(),
                ]
            };
            let header = ["NAME", "VALUE", "FOR", "SAVED", "BY"];
            output.rows(
                &list(&workflow)?,
                &format!("{workflow} has saved nothing."),
                &header,
                row,
            )?;
        }
        Action::Get { workflow, name } => {
            let found = list(&workflow)?.into_iter().find(|it| it.name == name);
            let found = found.with_context(|| format!("nothing is saved as `{name}`"))?;
            match &found.value {
                _ if output.json => output::json(&found)?,
                Value::String(text) => output::file(&format!("{text}\n"))?,
                value => output::json_line(value)?,
            }
        }
        Action::Set { workflow, name, value, text } => {
            // Only JSON that reads back the same, so that `007` or a long number is not altered.
            let json = serde_json::from_str(&value).ok().filter(|json: &Value| {
                let read_back = json.to_string();
                !text && (!json.is_number() || read_back == value.trim())
            });
            let request = SetValueRequest { value: json.unwrap_or(value.into()) };
            let call = client.put(&["workflows", &workflow, "state", &name]);
            let saved: SavedValueView = call.json(&request).send()?;
            let shown = sexton_net::one_line(&saved.value.to_string(), LONGEST_SHOWN);
            output.done(&saved, format!("Set {} to {shown}.", saved.name))?;
        }
        Action::Clear { workflow, name, confirm } => {
            let what = name.clone().unwrap_or("all saved values".into());
            confirm.ask(&format!("Clear {what} of {workflow}?"))?;
            let path = ["workflows", &workflow, "state"].into_iter().chain(name.as_deref());
            client.delete(&path.collect::<Vec<_>>()).done()?;
            output
                .done(&json!({ "workflow": workflow, "name": name }), format!("Cleared {what}."))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
