use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;
use sexton_core::Period;
use sexton_server::api::allowances::{AllowanceRequest, AllowanceView};
use sexton_server::api::usage::Amount;

use super::usage::dollars;
use crate::client::ServerArgs;
use crate::confirm::Confirm;
use crate::exit::WrongUsage;
use crate::local_time;
use crate::output::{self, Output};

/// List, set and delete what projects may spend in each billing period.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sexton allowances set --cost 200
  sexton allowances set --project research --cost 50 --from-day 15
  sexton allowances set --project support --tokens 2000000 --every day")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List them, with how much of each is gone (the default).
    List,
    /// Set one, in place of any that there is. What its period has spent so far counts.
    Set {
        /// The project that it is for [default: the whole installation].
        #[arg(long, value_parser = NonEmptyStringValueParser::new())]
        project: Option<String>,
        /// In US dollars.
        #[arg(long, required_unless_present = "tokens")]
        cost: Option<f64>,
        /// Input and output tokens together.
        #[arg(long)]
        tokens: Option<u64>,
        /// Periods begin at midnight UTC, and weeks on Monday.
        #[arg(long, value_enum, ignore_case = true, default_value = "month")]
        every: Every,
        /// The day on which a monthly period begins [default: 1].
        #[arg(long, value_name = "DAY", value_parser = clap::value_parser!(i8).range(1..=31))]
        from_day: Option<i8>,
    },
    /// Delete one.
    Delete {
        /// The project that it is for [default: the whole installation].
        #[arg(long, value_parser = NonEmptyStringValueParser::new())]
        project: Option<String>,
        #[command(flatten)]
        confirm: Confirm,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Every {
    Month,
    Week,
    Day,
}

const HEADER: [&str; 5] = ["PROJECT", "ALLOWANCE", "SPENT", "RESERVED", "RENEWS"];

fn row(it: &AllowanceView) -> [String; 5] {
    let measures = |cost: f64, tokens: u64| {
        let parts = [it.cost.map(|_| dollars(cost)), it.tokens.map(|_| format!("{tokens} tokens"))];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" and ")
    };
    let amount = |of: Amount| measures(of.cost, of.input_tokens.saturating_add(of.output_tokens));
    let period = match it.period {
        Period::Month { .. } => "month",
        Period::Week => "week",
        Period::Day => "day",
    };
    let state = if it.exhausted { ", too little left for model calls" } else { "" };
    [
        it.project.clone().unwrap_or("(all)".into()),
        format!("{} a {period}", measures(it.cost.unwrap_or(0.0), it.tokens.unwrap_or(0))),
        format!("{} ({}%{state})", amount(it.spent), it.percent_spent),
        amount(it.reserved),
        local_time::show(it.renews_at),
    ]
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    match args.action.unwrap_or(Action::List) {
        Action::List => {
            let none = "There are no allowances. `sexton allowances set --cost N` sets one.";
            output.rows(&client.get(&["allowances"]).all()?, none, &HEADER, row)?;
        }
        Action::Set { project, cost, tokens, every, from_day } => {
            let period = match (every, from_day) {
                (Every::Month, day) => Period::Month { day: day.unwrap_or(1) },
                (Every::Week, None) => Period::Week,
                (Every::Day, None) => Period::Day,
                _ => return Err(WrongUsage("--from-day is for `--every month`".into()).into()),
            };
            let call = client.put(&["allowances"]).query("project", project);
            let set: AllowanceView =
                call.json(&AllowanceRequest { cost, tokens, period }).send()?;
            output.result(&set, || output::table(&HEADER, [row(&set)]))?;
        }
        Action::Delete { project, confirm } => {
            let owner = project.as_deref().unwrap_or("the whole installation").to_owned();
            confirm.ask(&format!("Delete the allowance of {owner}?"))?;
            client.delete(&["allowances"]).query("project", &project).done()?;
            output.done(
                &json!({ "project": project }),
                format!("Deleted the allowance of {owner}."),
            )?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
