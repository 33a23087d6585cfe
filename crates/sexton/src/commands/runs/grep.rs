//! `logs --grep`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use sexton_server::api::runs::LogMatches;

use super::Filter;
use crate::client::Client;
use crate::exit::WrongUsage;
use crate::local_time;
use crate::output::{self, Output, count};

#[derive(clap::Args)]
#[group(id = "search")]
#[command(next_help_heading = "To search many runs")]
pub struct Args {
    /// Print the lines that have this text, in any letter case, newest run first.
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["follow", "step"])]
    pub grep: Option<String>,
    /// Stop after about this many lines.
    #[arg(short = 'n', long, value_name = "N", default_value = "100")]
    count: std::num::NonZeroUsize,
    /// Stop after about this many runs.
    #[arg(long, value_name = "N", default_value = "10000")]
    max_runs: usize,
    #[command(flatten)]
    filter: Filter,
}

impl Args {
    /// Fails if nothing is found, as grep does.
    pub fn run(
        mut self,
        client: &Client,
        workflow: Option<String>,
        output: Output,
    ) -> Result<ExitCode> {
        let is_run = workflow.as_ref().is_some_and(|it| it.parse::<i64>().is_ok());
        ensure!(
            !is_run,
            WrongUsage("--grep searches many runs; pipe one run's log to grep".into())
        );
        self.filter.workflow = workflow.or(self.filter.workflow);
        let (mut cursor, mut lines, mut runs) = (None, 0, 0);
        loop {
            let call = self.filter.call_to(client, "logs")?.query("grep", &self.grep);
            let call = call.query("limit", (self.count.get() - lines).min(1000));
            let found: LogMatches = call.query("cursor", &cursor).send()?;
            for it in &found.items {
                let (at, task) = (local_time::show(it.at), output::task_name(&it.step, it.item));
                let prefix = format!("{} {}/{task} {at} | ", it.run, it.workflow);
                match output.json {
                    true => output::json_line(it)?,
                    false => output::line(output::log_lines(&it.line, &prefix, &mut false))?,
                }
            }
            for run in found.partly_searched {
                output::note(&format!(
                    "Run {run} has too much to search in full; see `sexton logs {run}`."
                ));
            }
            (cursor, lines, runs) = (found.next, lines + found.items.len(), runs + found.searched);
            if cursor.is_none() || lines >= self.count.get() || runs >= self.max_runs {
                break;
            }
        }
        let more = if cursor.is_some() {
            " Older runs were not searched; raise -n or --max-runs, or use --until."
        } else {
            ""
        };
        output::note(&format!("Found {} in {}.{more}", count(lines, "line"), count(runs, "run")));
        Ok(if lines > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
