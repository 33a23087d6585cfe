use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::json;
use sexton_core::PauseReason;
use sexton_server::api::windows::{UnpauseRequest, WindowState, WindowView};
use sexton_time::Zone;

use super::{pause, workflows};
use crate::client::{Client, ServerArgs};
use crate::confirm::Confirm;
use crate::load::Source;
use crate::local_time;
use crate::output::{self, Output, count, safe};

/// Show, set, remove or lift the hours in which a workflow's runs may start.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton window show report
  sexton window set report --hours 'mon-fri 07:00-17:00' --tz America/Chicago
  sexton window set report window.yaml
  sexton window lift report")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the run window, and whether it is open.
    Show { workflow: String },
    /// Replace the run window. It applies at once to runs that wait.
    Set {
        workflow: String,
        /// What a workflow has under `run_window`; `-` is standard input.
        #[arg(required_unless_present = "hours", conflicts_with_all = ["hours", "tz", "closed_on"])]
        file: Option<PathBuf>,
        /// A regular period, such as `mon-fri 07:00-17:00`; it may be repeated.
        #[arg(long, value_name = "PERIOD")]
        hours: Vec<String>,
        /// The zone of those hours [default: this machine's].
        #[arg(long, value_name = "ZONE")]
        tz: Option<Zone>,
        /// Calendars on whose days it stays closed.
        #[arg(long, value_name = "A,B", value_delimiter = ',')]
        closed_on: Vec<String>,
    },
    /// Remove the run window, which releases the runs that it holds.
    Remove(Release),
    /// Let runs start until the closed window next opens.
    Lift(Release),
    /// Close a lifted window again.
    Close { workflow: String },
}

#[derive(clap::Args)]
struct Release {
    workflow: String,
    #[command(flatten)]
    confirm: Confirm,
}

impl Release {
    /// Asks for confirmation if held runs would start at once. Returns the workflow's name.
    fn confirmed(self, client: &Client) -> Result<String> {
        let view = workflows::get(client, &self.workflow)?.workflow;
        let Some(window) = view.window else { bail!("{} has no run window", view.name) };
        if view.held_runs > 0 && !window.open_now {
            self.confirm
                .ask(&format!("Release {}?", count(view.held_runs as usize, "held run")))?;
        }
        Ok(self.workflow)
    }
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let get = |name: &str| client.get(&["workflows", name, "run-window"]).send();
    let view: WindowView = match args.action {
        Action::Show { workflow } => get(&workflow)?,
        Action::Set { workflow, file, hours, tz, closed_on } => {
            let call = client.put(&["workflows", &workflow, "run-window"]);
            let zone = tz.as_ref().unwrap_or(local_time::zone()).name();
            let source = match file {
                Some(file) => Source::read(&file)?,
                None => {
                    let mut window = json!({ "time_zone": zone, "regular_hours": hours });
                    if !closed_on.is_empty() {
                        window["closed_on"] = closed_on.into();
                    }
                    Source { path: "flags".into(), text: output::yaml(&window).unwrap_or_default() }
                }
            };
            source.send(call)?
        }
        Action::Remove(release) => {
            client.delete(&["workflows", &release.confirmed(&client)?, "run-window"]).send()?
        }
        Action::Lift(release) => {
            let name = release.confirmed(&client)?;
            let (pause_resource, workflow) = (Some(PauseReason::RunWindow), Some(name.clone()));
            let request = UnpauseRequest { pause_resource, workflow };
            client.post(&["runs", "unpause"]).json(&request).done()?;
            pause::note_other_holds(&workflows::get(&client, &name)?.workflow);
            get(&name)?
        }
        Action::Close { workflow } => {
            client.delete(&["workflows", &workflow, "run-window", "lift"]).send()?
        }
    };
    output.result(&view, || match view.run_window.as_ref().and_then(output::yaml) {
        // The state is a YAML comment, so that the output can be edited and passed to `window set`.
        Some(window) => safe(&format!("# It is {}\n{window}", describe(&view.state))).into(),
        None => "It has no run window, so its runs may start at any time.".to_owned(),
    })?;
    view.warnings.iter().for_each(|warning| output::note(&format!("warning: {warning}")));
    Ok(ExitCode::SUCCESS)
}

/// Describes a window's state, as words to follow "it is".
pub fn describe(state: &WindowState) -> String {
    let change = state.next_open.or(state.next_close);
    let until = change.map(|at| format!(" until {}", local_time::show_with_distance(at)));
    let (until, why) = (until.unwrap_or_default(), state.why_closed.as_deref().unwrap_or_default());
    match &state.lift {
        _ if state.open_now => format!("open{until}."),
        Some(lift) => format!("closed{until}, but {} has lifted it.", lift.by),
        None => format!("closed{until}. {why}"),
    }
}
