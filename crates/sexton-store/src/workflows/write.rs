//! Writes what a pass's decisions changed, in a few statements however many decisions there were.

use sexton_core::{Execution, LoadedWorkflow, Run, WorkflowId};

use super::summary::SUMMARIES;
use super::trigger_counts::Recount;
use crate::db::{BulkKind, Param, bulk, json};
use crate::runs::write::RunWrites;
use crate::{Db, Result, Summary, Timing, params};

bulk!(STATES: "states" ["id", "serial", "state"] BulkKind::Update);
bulk!(TIMED_STATES: "states" ["id", "serial", "state", "wake_at", "starved_since"] BulkKind::Update);

/// The rows that a pass writes for its workflows.
#[derive(Default)]
pub struct StateWrites {
    states: Vec<Param<'static>>,
    timed_states: Vec<Param<'static>>,
    summaries: Vec<Param<'static>>,
    deleted: Vec<WorkflowId>,
    /// The workflows whose triggers must be counted again: the deleted, and those with a new summary.
    recounted: Vec<WorkflowId>,
}

impl StateWrites {
    pub fn with_capacity(workflows: usize) -> Self {
        Self {
            states: Vec::with_capacity(workflows * STATES.columns.len()),
            timed_states: Vec::with_capacity(workflows * TIMED_STATES.columns.len()),
            ..Self::default()
        }
    }

    /// Pass a `timing` only if it has changed: SQLite rewrites an index whenever its column is set.
    pub fn state(
        &mut self,
        loaded: &LoadedWorkflow,
        serial: i64,
        timing: Option<Timing>,
    ) -> Result<()> {
        let row = [loaded.id.into(), serial.into(), json(&loaded.state)?];
        match timing {
            None => self.states.extend(row),
            Some(Timing { wake_at, starved_since }) => {
                self.timed_states.extend(row);
                self.timed_states.extend(params![wake_at, starved_since]);
            }
        }
        Ok(())
    }

    pub fn summary(&mut self, loaded: &LoadedWorkflow, summary: &Summary) {
        self.summaries.extend(summary.row(loaded));
        self.recounted.push(loaded.id);
    }

    pub fn delete(&mut self, workflow: WorkflowId) {
        self.deleted.push(workflow);
        self.recounted.push(workflow);
    }
}

/// The part of [`Db::write_decisions`] that is left for late in the transaction, because it deletes
/// workflows and updates rows that other nodes also write.
#[must_use]
pub struct UnfinishedWrite<'a> {
    deleted: &'a [WorkflowId],
    recount: Recount<'a>,
}

impl UnfinishedWrite<'_> {
    pub fn finish(self, db: &mut Db) -> Result<()> {
        self.deleted.iter().try_for_each(|id| db.delete_workflow(*id))?;
        self.recount.finish(db)
    }
}

impl Db {
    /// Writes states, changed runs and ended executions, in one round trip on PostgreSQL.
    pub fn write_decisions<'a>(
        &mut self,
        states: &'a StateWrites,
        runs: &[(&LoadedWorkflow, &Run)],
        executions: &[Execution],
    ) -> Result<UnfinishedWrite<'a>> {
        let recount = Recount::begin(self, &states.recounted)?;
        let runs = RunWrites::of(runs, executions)?;
        self.bulks(runs.writes().into_iter().chain([
            (&STATES, &*states.states),
            (&TIMED_STATES, &*states.timed_states),
            (&SUMMARIES, &*states.summaries),
        ]))?;
        Ok(UnfinishedWrite { deleted: &states.deleted, recount })
    }
}
