//! `cancel`, and how a command selects the runs that it acts on.

use std::process::ExitCode;

use anyhow::Result;
use sexton_core::{RunId, RunView};
use sexton_server::api::runs::{BulkRequest, BulkResult, RunRefusal};
use sexton_workflow::Status;
use strum::IntoEnumIterator;

use super::Filter;
use crate::client::{Client, Refused, ServerArgs};
use crate::confirm::Confirm;
use crate::output::{self, Output, count};
use crate::progress::Progress;

const MAX_IN_A_REQUEST: usize = 1000;
const MAX_SHOWN: usize = 20;

/// Cancel runs that wait or are running.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton cancel 1042 1043
  sexton cancel --workflow report --status paused")]
pub struct CancelArgs {
    #[command(flatten)]
    runs: Selection,
}

#[derive(clap::Args)]
pub(super) struct Selection {
    /// The runs; or select them with the options, and be asked first.
    #[arg(value_name = "RUN", required_unless_present = "filter", conflicts_with = "filter")]
    pub ids: Vec<RunId>,
    #[command(flatten)]
    filter: Filter,
    /// Only list the runs that the options select.
    #[arg(long, conflicts_with = "ids")]
    dry_run: bool,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    pub server: ServerArgs,
    /// A filter leaves out the runs whose place a later one has taken.
    #[arg(skip)]
    pub unmended: bool,
}

pub fn cancel(args: CancelArgs, output: Output) -> Result<ExitCode> {
    let act = |client: &Client, ids: &[RunId]| in_bulk(client, ids, "cancel", false);
    args.runs.act("Cancel", |status| !status.is_ended(), act, output)
}

impl Selection {
    /// Applies `act` to the selected runs. `usual` picks the statuses for a filter without
    /// `--status`.
    pub fn act(
        mut self,
        verb: &str,
        usual: impl Fn(Status) -> bool,
        act: impl FnOnce(&Client, &[RunId]) -> Vec<Result<BulkResult>>,
        output: Output,
    ) -> Result<ExitCode> {
        let client = self.server.connect()?;
        if self.ids.is_empty() {
            if self.filter.status.is_empty() {
                let statuses = Status::iter().filter(|status| usual(*status));
                self.filter.status = statuses.map(|status| status.to_string()).collect();
            }
            let runs: Vec<RunView> = self
                .filter
                .call(&client)?
                .query("unmended", self.unmended.then_some(true))
                .all()?;
            if self.dry_run {
                output.list(&runs, "No run was found.", super::table)?;
                return Ok(ExitCode::SUCCESS);
            }
            if !runs.is_empty() {
                let (number, tally) = (count(runs.len(), "run"), super::tally(&runs));
                self.confirm.ask(&format!("{verb} {number} ({tally})?"))?;
            }
            // Act by id, so that only the runs that the user confirmed are affected.
            self.ids = runs.iter().rev().map(|run| run.id).collect();
        }
        let (mut all, mut failure) = (BulkResult::default(), Ok(()));
        for part in act(&client, &self.ids) {
            match part {
                Ok(part) => {
                    all.runs.extend(part.runs);
                    all.refused.extend(part.refused);
                    all.left_out.extend(part.left_out);
                }
                Err(error) => failure = Err(error),
            }
        }
        if !all.runs.is_empty() || (output.json && failure.is_ok()) {
            output.result(&all, || match all.runs.len() {
                ..=MAX_SHOWN => super::table(&all.runs),
                runs => format!("{}: {}.", count(runs, "run"), super::tally(&all.runs)),
            })?;
        } else if self.ids.is_empty() {
            output::note("No run was found.");
        }
        all.left_out.iter().for_each(|it| output::note(&format!("Left out: {}.", it.message)));
        all.refused.iter().for_each(|refusal| output::error(&refusal.message));
        failure.map(|()| if all.refused.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// Sends the ids in batches, one after another, so that reruns keep their order.
pub(super) fn in_bulk(
    client: &Client,
    ids: &[RunId],
    action: &str,
    failed_only: bool,
) -> Vec<Result<BulkResult>> {
    let (progress, mut results) = (Progress("Done"), Vec::new());
    for part in ids.chunks(MAX_IN_A_REQUEST) {
        progress.show((results.len() * MAX_IN_A_REQUEST) as u64, ids.len() as u64);
        let request = BulkRequest { ids: Some(part.to_vec()), filter: None, failed_only };
        results.push(client.post(&["runs", action]).json(&request).send());
        if results.last().is_some_and(Result::is_err) {
            break;
        }
    }
    results
}

/// Gives the answer about one run the form that a batch's has.
pub(super) fn batch_of_one(id: RunId, answer: Result<RunView>) -> Result<BulkResult> {
    let mut result = BulkResult::default();
    match Refused::catch(answer)? {
        Ok(run) => result.runs.push(run),
        Err(problem) => result.refused.push(RunRefusal { id, message: problem.detail }),
    }
    Ok(result)
}
