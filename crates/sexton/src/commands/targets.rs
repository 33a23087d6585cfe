use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use sexton_server::api::targets::{TargetDetail, TargetTest};
use sexton_targets::Target;

use crate::client::ServerArgs;
use crate::confirm::Confirm;
use crate::output::{self, Output};
use crate::service_fields::Fields;

/// List, set, test and delete the targets that messages go to.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sexton targets set ops kind=slack --secret url
  sexton targets set desk kind=teams --secret url
  sexton targets set pager kind=pagerduty --secret routing_key
  sexton targets set mail kind=email host=localhost from=sexton@example.com to=ops@example.com
  sexton targets set m365 kind=email host=smtp.office365.com from=sexton@example.com \\
    to=ops@example.com tenant=example.com client_id=APP_ID --secret client_secret
  sexton targets test ops
  sexton targets default ops")]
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
    /// Add one, or change it. Its `kind` is slack, teams, discord, pagerduty, webhook or email.
    Set {
        name: String,
        #[command(flatten)]
        fields: Fields,
    },
    /// Send one a test message.
    Test { name: String },
    /// Have one get every notification.
    Default {
        name: String,
        /// Leave it only the messages that a policy sends it.
        #[arg(long)]
        off: bool,
    },
    /// Delete one.
    Delete {
        name: String,
        #[command(flatten)]
        confirm: Confirm,
    },
}

fn is_secret(kind: &str, key: &str) -> bool {
    let blank = serde_json::from_value::<Target>(json!({ "kind": kind }));
    blank.is_ok_and(|target| target.secret_fields().contains(&key))
}

fn row(TargetDetail { name, source, target, default, .. }: &TargetDetail) -> [String; 5] {
    let destination = target.destination.clone().or(target.problem.clone()).unwrap_or_default();
    let default = if *default { "yes" } else { "no" };
    [name.clone(), target.kind.clone(), destination, default.into(), source.to_string()]
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let targets = || client.get(&["targets"]).all::<TargetDetail>();
    match args.action.unwrap_or(Action::List) {
        Action::List => {
            let none = "There are no targets. `sexton targets --help` shows how to add one.";
            output.rows(&targets()?, none, &["NAME", "KIND", "GOES TO", "DEFAULT", "FROM"], row)?;
        }
        Action::Set { name, fields } => {
            // A different kind has different keys, so the old settings are then dropped.
            let is_old = |it: &TargetDetail| {
                it.name == name && fields.given("kind").is_none_or(|kind| kind == it.target.kind)
            };
            let old = targets()?.into_iter().find(is_old);
            let etag = old.as_ref().map(|old| old.etag.clone());
            let settings =
                fields.apply_to(old.map(|old| old.settings).unwrap_or_default(), is_secret)?;
            let call = client.put(&["targets", &name]).header("If-Match", etag);
            let saved: TargetDetail = call.json(&settings).send()?;
            let name = &saved.name;
            output.result(&saved, || {
                format!("Saved {name}. `sexton targets test {name}` tries it.")
            })?;
        }
        Action::Test { name } => {
            let test: TargetTest = client.post(&["targets", &name, "test"]).send()?;
            match &test.problem {
                Some(why) if !output.json => output::error(&format!("it did not arrive: {why}")),
                _ => output.result(&test, || "It was delivered.")?,
            }
            return Ok(if test.delivered { ExitCode::SUCCESS } else { ExitCode::FAILURE });
        }
        Action::Default { name, off } => {
            let path = ["targets", &name, "default"];
            let (call, gets) = match off {
                false => (client.put(&path), "every notification"),
                true => (client.delete(&path), "only what a policy sends it"),
            };
            call.done()?;
            output
                .done(&json!({ "name": name, "default": !off }), format!("{name} gets {gets}."))?;
        }
        Action::Delete { name, confirm } => {
            confirm.ask(&format!("Delete the target {name}?"))?;
            client.delete(&["targets", &name]).done()?;
            output.done(&json!({ "name": name }), format!("Deleted {name}."))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
