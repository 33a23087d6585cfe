use std::process::ExitCode;

use anyhow::Result;
use sexton_server::api::messages::{MessageStatus, OutboxMessage};
use sexton_server::api::notifications::Count;

use super::inbox::repeated;
use crate::client::{Call, ServerArgs};
use crate::confirm::Confirm;
use crate::limit_args::LimitArgs;
use crate::local_time;
use crate::output::{self, Output};

/// List, retry and drop the messages that have not reached their targets.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sexton messages\n  sexton messages retry --target ops\n  sexton messages drop --status queued"
)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only those for this target.
    #[arg(long, global = true)]
    target: Option<String>,
    /// Only those with this status.
    #[arg(long, global = true, value_parser = ["queued", "retrying", "refused"])]
    status: Option<String>,
    #[command(flatten)]
    limit: LimitArgs,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List them, newest first (the default).
    List,
    /// Try one again now, or all.
    Retry { id: Option<i64> },
    /// Give up on one, or on all that have failed.
    Drop {
        id: Option<i64>,
        #[command(flatten)]
        confirm: Confirm,
    },
}

fn row(message: &OutboxMessage) -> [String; 5] {
    let state = match message.next_try {
        _ if matches!(message.status, MessageStatus::Queued) => message.status.to_string(),
        Some(_) if message.tries == 0 => "waits its turn".into(),
        Some(at) => format!("try {} {}", message.tries + 1, local_time::relative(at)),
        None => message.status.to_string(),
    };
    let (title, problem) = (repeated(&message.title, message.count), message.problem.clone());
    [message.id.to_string(), message.target.clone(), title, state, problem.unwrap_or_default()]
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let (client, target, status) = (args.server.connect()?, args.target, args.status);
    let selected = |call| Call::query(call, "target", &target).query("status", &status);
    let one = |()| Count { count: 1 };
    let (changed, verb): (Count, _) = match args.action.unwrap_or(Action::List) {
        Action::List => {
            let messages = args.limit.fetch(selected(client.get(&["messages"])))?;
            let header = ["ID", "TARGET", "MESSAGE", "STATE", "WHY"];
            output.rows(&messages, "No message is waiting.", &header, row)?;
            return Ok(ExitCode::SUCCESS);
        }
        Action::Retry { id: Some(id) } => {
            (client.post(&["messages", &id.to_string(), "retry"]).done().map(one)?, "Retrying")
        }
        Action::Retry { id: None } => {
            (selected(client.post(&["messages", "retry"])).send()?, "Retrying")
        }
        Action::Drop { id: Some(id), confirm } => {
            confirm.ask(&format!("Give up on message {id}?"))?;
            (client.delete(&["messages", &id.to_string()]).done().map(one)?, "Dropped")
        }
        Action::Drop { id: None, confirm } => {
            let whose = target.as_deref().unwrap_or("any target");
            let which = status.as_deref().unwrap_or("retrying or refused");
            confirm
                .ask(&format!("Give up on every {which} message that has not reached {whose}?"))?;
            (selected(client.delete(&["messages"])).send()?, "Dropped")
        }
    };
    let words = || format!("{verb} {}.", output::count(changed.count as usize, "message"));
    output.result(&changed, words).map(|()| ExitCode::SUCCESS)
}
