//! Runs, and what is stored with them, such as executions, items and logs.

pub(crate) mod dates;
pub mod endings;
mod items;
pub mod keys;
pub mod launches;
pub mod lists;
pub mod logs;
pub mod purge;
mod repeats;
pub mod retention;
mod scenario;
pub mod values;
pub mod views;
pub mod write;

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use sexton_core::{
    Phase, QueueId, QueueKind, Run, RunId, RunView, TriggerKey, WorkflowId, steps_of,
};
use sexton_workflow::{Step, Workflow};

use crate::db::Row;
use crate::workflows::unreadable::empty_definition;
use crate::{Db, Error, Result, StoredWorkflow, params};

/// Values of the column `phase`. Every phase from `STARTED` up is that of a run which has started.
pub(crate) const DELAYED: i64 = Phase::Delayed as i64;
pub(crate) const QUEUED: i64 = Phase::Queued as i64;
pub(crate) const APPROVING: i64 = Phase::Approving as i64;
pub(crate) const STARTED: i64 = Phase::Started as i64;

#[derive(Clone, Debug)]
pub struct StoredRun {
    pub run: Run,
    /// The run's own version of the workflow.
    pub definition: Arc<Workflow>,
    pub workflow: Arc<StoredWorkflow>,
    /// Its workflow or its own version cannot be read, so `definition` has no steps.
    pub is_unreadable: bool,
}

impl StoredRun {
    pub fn steps(&self) -> &[Step] {
        steps_of(&self.definition, self.run.monitor.as_deref())
    }

    pub fn view(&self) -> RunView {
        let mut view = self.run.view(&self.definition, &self.workflow.state);
        if self.is_unreadable {
            let own = view.message.map(|message| message + " ").unwrap_or_default();
            view.message = Some(own + "Its workflow's stored data cannot be read.");
        }
        view
    }
}

/// The columns that [`read_run`] reads.
pub(crate) const RUN: &str = "id, line, trigger_id, status, scheduled_for, body";

pub(crate) fn read_run(row: &Row<'_>) -> Result<Run> {
    let mut run: Run = row.json(5)?;
    (run.id, run.queue, run.trigger) = (row.get(0)?, QueueId(row.get(1)?), row.get(2)?);
    run.scheduled_for = row.get(4)?;
    run.set_listed_status(row.parse(3)?);
    Ok(run)
}

impl Db {
    pub fn run(&mut self, id: RunId) -> Result<Option<StoredRun>> {
        match self.runs_by_id(&[id])?.pop() {
            Some(found) if found.is_unreadable => {
                Err(Error::Unreadable(format!("the workflow of run {id}")))
            }
            found => Ok(found),
        }
    }

    /// Returns the runs in the order of `ids`, without those that do not exist.
    pub fn runs_by_id(&mut self, ids: &[RunId]) -> Result<Vec<StoredRun>> {
        let mut runs: HashMap<_, _> =
            self.bare_runs(ids)?.into_iter().map(|found| (found.1.id, found)).collect();
        let owners: Vec<_> = runs.values().map(|(workflow, _)| *workflow).collect();
        let owners: HashMap<_, _> = self
            .workflows_by_id(&owners)?
            .into_iter()
            .map(|found| (found.id, Arc::new(found)))
            .collect();
        let mut definitions = HashMap::default();
        let mut found = Vec::new();
        for (owner, run) in ids.iter().filter_map(|id| runs.remove(id)) {
            let Some(workflow) = owners.get(&owner).cloned() else { continue };
            let definition = match definitions.entry((owner, run.revision)) {
                _ if workflow.unreadable.is_some() => None,
                _ if run.revision == workflow.state.current().revision => {
                    Some(workflow.current.clone())
                }
                Entry::Occupied(kept) => Option::clone(kept.get()),
                Entry::Vacant(place) => match self.definition(owner, run.revision) {
                    Err(Error::Unreadable(_)) => place.insert(None).clone(),
                    read => place.insert(Some(read?)).clone(),
                },
            };
            let is_unreadable = definition.is_none();
            let definition = definition.unwrap_or_else(|| empty_definition(&workflow.state));
            found.push(StoredRun { run, definition, workflow, is_unreadable });
        }
        Ok(found)
    }

    /// The runs whose own wake-up has come, soonest first.
    pub fn due_runs(&mut self, now: Timestamp, limit: usize) -> Result<Vec<(WorkflowId, RunId)>> {
        let sql = "SELECT workflow_id, id FROM runs WHERE wake_at <= $1 ORDER BY wake_at LIMIT $2";
        self.all(sql, &params![now, limit], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// Reads runs without their workflows, each with the id of its workflow.
    pub fn bare_runs(&mut self, ids: &[RunId]) -> Result<Vec<(WorkflowId, Run)>> {
        let sql = format!("SELECT {RUN}, workflow_id FROM runs WHERE id = ANY($1)");
        self.all(&sql, &params![ids], |row| Ok((row.get(6)?, read_run(row)?)))
    }

    /// How many of a trigger's slots in a range have a run that succeeded.
    pub fn succeeded_slots(
        &mut self,
        workflow: WorkflowId,
        trigger: TriggerKey,
        from: Timestamp,
        until: Timestamp,
    ) -> Result<u64> {
        let sql = "SELECT count(DISTINCT scheduled_for) FROM runs WHERE workflow_id = $1 AND scheduled_for >= $2
            AND scheduled_for < $3 AND status = 'succeeded' AND ((line = $4 AND slot IS NOT NULL) OR line = $5)";
        let [live, replay] =
            [QueueKind::Live, QueueKind::Replay].map(|kind| QueueId::of(trigger, kind).0);
        Ok(self
            .one(sql, &params![workflow, from, until, live, replay], |row| row.get(0))?
            .unwrap_or(0))
    }
}
