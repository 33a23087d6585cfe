use std::process::ExitCode;

use anyhow::{Context, Result};
use jiff::Timestamp;
use sexton_server::api::access::{IssuedToken, NewToken, Token};
use sexton_workflow::Rights;

use super::people::RightsArgs;
use crate::client::ServerArgs;
use crate::confirm::Confirm;
use crate::local_time;
use crate::output::{self, Output};

/// List, make and revoke API tokens.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sexton tokens
  sexton tokens create ci --role editor --expires-in 90d
  sexton tokens create ai-ci --role editor --project ai
  sexton tokens revoke ci")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the tokens, as the bare command does.
    List,
    /// Make a token, and print it this once.
    Create {
        name: String,
        #[command(flatten)]
        rights: RightsArgs,
        /// How long it lasts, such as 90d [default: until it is revoked].
        #[arg(long, value_name = "DURATION")]
        expires_in: Option<String>,
    },
    /// Revoke a token, at once and on every node.
    Revoke {
        name: String,
        #[command(flatten)]
        confirm: Confirm,
    },
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let all = || client.get(&["tokens"]).all::<Token>();
    match args.action.unwrap_or(Action::List) {
        Action::List => {
            let header = ["NAME", "ROLE", "MADE BY", "EXPIRES", "LAST USED"];
            output.rows(&all()?, "There are no tokens.", &header, row)?;
        }
        Action::Create { name, rights, expires_in } => {
            let rights = Rights::from(rights);
            let new =
                NewToken { name, role: rights.role, grants: rights.grants.clone(), expires_in };
            let issued: IssuedToken = client.post(&["tokens"]).json(&new).send()?;
            output::note(&format!(
                "This token has the role {rights}. Keep it now: it is not shown again."
            ));
            output.result(&issued, || output::safe(&issued.secret))?;
        }
        Action::Revoke { name, confirm } => {
            let token = all()?.into_iter().find(|token| token.name == name);
            let token = token.with_context(|| format!("there is no token named `{name}`"))?;
            confirm.ask(&format!("Revoke the token {name}?"))?;
            client.delete(&["tokens", &token.id.to_string()]).done()?;
            output.done(&token, format!("Revoked {name}."))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn row(token: &Token) -> [String; 5] {
    let expires = match token.expires_at {
        None => "never".into(),
        Some(at) if at <= Timestamp::now() => format!("expired {}", local_time::relative(at)),
        Some(at) => local_time::show(at),
    };
    let used = token.last_used_at.map_or("never".into(), local_time::relative);
    let rights = Rights { role: token.role, grants: token.grants.clone() };
    [
        token.name.clone(),
        sexton_net::shorten(&rights.to_string(), 80),
        token.created_by.clone(),
        expires,
        used,
    ]
}
