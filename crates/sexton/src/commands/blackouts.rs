use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use sexton_server::api::calendars::{BlackoutDays, BlackoutRequest, BlackoutView, YearlyDays};
use sexton_workflow::{read_blackouts, write_blackout};

use crate::client::{Client, ServerArgs};
use crate::confirm::Confirm;
use crate::load::Source;
use crate::output::Output;

const ROUTE: &str = "blackout-windows";

/// List and change the blackout windows: the days of `tenant_blackouts`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton blackouts
  sexton blackouts add erp-upgrade --from 2027-03-05 --to 2027-03-07
  sexton blackouts add month-end --month-days -1,1
  sexton blackouts add year-end --yearly 12-20 01-06
  sexton blackouts off year-end")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List them, as the bare command does.
    List,
    /// Add one, with one rule. It applies at once.
    #[command(mut_group("rule", |group| group.required(true)))]
    Add {
        name: String,
        #[command(flatten)]
        rule: Rule,
        /// Add it switched off.
        #[arg(long)]
        off: bool,
    },
    /// Give one another rule or name.
    Edit {
        #[arg(value_name = "NAME|ID")]
        which: String,
        #[command(flatten)]
        rule: Rule,
        /// Its new name.
        #[arg(long)]
        name: Option<String>,
    },
    /// Switch one on.
    On {
        #[arg(value_name = "NAME|ID")]
        which: String,
    },
    /// Switch one off, and keep it.
    Off {
        #[arg(value_name = "NAME|ID")]
        which: String,
    },
    /// Delete one.
    Delete {
        #[arg(value_name = "NAME|ID")]
        which: String,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// Add those in a file, each in place of the one that has its name.
    Import { file: PathBuf },
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("rule").args(["on", "from", "weekdays", "month_days", "yearly"]))]
struct Rule {
    /// One date.
    #[arg(long, value_name = "DATE")]
    on: Option<String>,
    /// The first of a range of dates.
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// The last of them.
    #[arg(long, value_name = "DATE", conflicts_with = "on")]
    to: Option<String>,
    /// Days of every week, such as fri,sat.
    #[arg(long, value_name = "DAYS", value_delimiter = ',')]
    weekdays: Option<Vec<String>>,
    /// Days of every month; -1 is its last.
    #[arg(long, value_name = "DAYS", value_delimiter = ',', allow_hyphen_values = true)]
    month_days: Option<Vec<i32>>,
    /// The first and last day in every year, such as 12-20 01-06.
    #[arg(long, num_args = 2, value_names = ["FROM", "TO"])]
    yearly: Option<Vec<String>>,
}

impl From<Rule> for BlackoutDays {
    fn from(Rule { on, from, to, weekdays, month_days, yearly }: Rule) -> Self {
        let yearly = yearly.and_then(|ends| <[String; 2]>::try_from(ends).ok());
        let yearly = yearly.map(|[from, to]| YearlyDays { from, to });
        Self { from: from.or(on.clone()), to: to.or(on), weekdays, month_days, yearly }
    }
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let all: Vec<BlackoutView> = client.get(&[ROUTE]).all()?;
    let switch = |on| BlackoutRequest { enabled: Some(on), ..Default::default() };
    let (id, request) = match args.action.unwrap_or(Action::List) {
        Action::List => return list(&all, output),
        Action::Add { name, rule, off } => {
            (None, BlackoutRequest { name: Some(name), enabled: Some(!off), days: rule.into() })
        }
        Action::Edit { which, rule, name } => (
            Some(find(&all, &which)?.id),
            BlackoutRequest { name, enabled: None, days: rule.into() },
        ),
        Action::On { which } => (Some(find(&all, &which)?.id), switch(true)),
        Action::Off { which } => (Some(find(&all, &which)?.id), switch(false)),
        Action::Delete { which, confirm } => {
            let blackout = find(&all, &which)?;
            confirm.ask(&format!("Delete the blackout window {}?", blackout.name))?;
            client.delete(&[ROUTE, &blackout.id.to_string()]).done()?;
            output.done(blackout, format!("Deleted {}.", blackout.name))?;
            return Ok(ExitCode::SUCCESS);
        }
        Action::Import { file } => {
            let import = |blackout: &sexton_time::Blackout| {
                let old = all.iter().find(|old| old.name == blackout.name);
                save(&client, old.map(|old| old.id), &write_blackout(blackout))
            };
            let blackouts = Source::read(&file)?.parse(read_blackouts)?;
            return list(&blackouts.iter().map(import).collect::<Result<Vec<_>>>()?, output);
        }
    };
    let saved = save(&client, id, &request)?;
    let state = if saved.enabled { "on" } else { "off" };
    output.done(&saved, format!("{} is {state}: {}.", saved.name, saved.description))?;
    Ok(ExitCode::SUCCESS)
}

fn save(client: &Client, id: Option<i64>, keys: &impl serde::Serialize) -> Result<BlackoutView> {
    match id {
        Some(id) => client.patch(&[ROUTE, &id.to_string()]),
        None => client.post(&[ROUTE]),
    }
    .json(keys)
    .send()
}

fn find<'a>(all: &'a [BlackoutView], which: &str) -> Result<&'a BlackoutView> {
    let meant: Vec<_> =
        all.iter().filter(|it| it.name == which || it.id.to_string() == which).collect();
    match meant[..] {
        [only] => Ok(only),
        [] => bail!("there is no blackout window `{which}`; `sexton blackouts` lists them"),
        _ => match meant.into_iter().find(|it| it.id.to_string() == which) {
            Some(by_id) => Ok(by_id),
            None => bail!("several blackout windows are named `{which}`; give the id of one"),
        },
    }
}

fn list(blackouts: &[BlackoutView], output: Output) -> Result<ExitCode> {
    let row = |it: &BlackoutView| {
        let state = if it.enabled { "on" } else { "off" };
        [it.id.to_string(), it.name.clone(), state.to_owned(), it.description.clone()]
    };
    output.rows(
        blackouts,
        "There are no blackout windows.",
        &["ID", "NAME", "STATE", "DAYS"],
        row,
    )?;
    Ok(ExitCode::SUCCESS)
}
