//! The rows that a pass writes for its runs.

use sexton_core::{Execution, LoadedWorkflow, Run, RunData, RunId};
use sexton_workflow::{PackedJson, PackedOutput};

use crate::db::{BulkKind, Param, Write, bulk, json};
use crate::{Db, Result, params};

bulk!(NEW_RUNS: "runs" ["id", "status", "phase", "node_id", "wake_at", "listed", "body",
    "workflow_id", "line", "trigger_id", "scheduled_for", "slot", "date", "far_date"] BulkKind::Insert(""));
bulk!(RUNS: "runs" ["id", "status", "phase", "node_id", "wake_at", "listed", "body"] BulkKind::Update);
bulk!(EXECUTIONS: "executions" ["run_id", "step", "number", "attempt", "status", "started_at", "ended_at",
    "reason", "message", "output", "child"] BulkKind::Insert(""));
bulk!(RUN_DATA: "run_data" ["run_id", "inputs", "payload"] BulkKind::Insert(""));

pub(crate) struct RunWrites<'a> {
    new: Vec<Param<'a>>,
    changed: Vec<Param<'a>>,
    executions: Vec<Param<'a>>,
}

impl<'a> RunWrites<'a> {
    pub fn of(runs: &[(&LoadedWorkflow, &'a Run)], executions: &'a [Execution]) -> Result<Self> {
        let (new, changed) = run_rows(runs)?;
        Ok(Self { new, changed, executions: execution_rows(executions) })
    }

    pub fn writes(&self) -> [Write<'_>; 3] {
        [(&RUNS, &self.changed), (&NEW_RUNS, &self.new), (&EXECUTIONS, &self.executions)]
    }
}

impl Db {
    /// Stores inputs and payloads that are too large for their runs' own rows.
    pub fn add_run_data(&mut self, large: &[(RunId, RunData)]) -> Result<()> {
        let rows = large.iter().flat_map(|(run, data)| {
            let [inputs, payload] = [&data.inputs, &data.payload].map(Option::as_ref);
            params![*run, inputs.map(PackedJson::json), payload.map(PackedJson::json)]
        });
        self.bulk(&RUN_DATA, &rows.collect::<Vec<_>>())
    }
}

/// The rows of the new runs, and of the others.
fn run_rows<'a>(
    changed: &[(&LoadedWorkflow, &'a Run)],
) -> Result<(Vec<Param<'a>>, Vec<Param<'a>>)> {
    let [mut new, mut old] =
        [NEW_RUNS, RUNS].map(|bulk| Vec::with_capacity(changed.len() * bulk.columns.len()));
    for (loaded, run) in changed {
        let is_new = loaded.is_new(run.id);
        let rows = if is_new { &mut new } else { &mut old };
        let phase = run.phase().map(|phase| phase as i64);
        rows.extend(params![
            run.id,
            <&str>::from(run.listed_status()),
            phase,
            run.node,
            run.wake_at,
            run.is_listed()
        ]);
        rows.push(json(run)?);
        if is_new {
            rows.extend(params![
                loaded.id,
                run.queue.0,
                run.trigger.as_ref(),
                run.scheduled_for,
                run.slot()
            ]);
            rows.extend(super::dates::columns(run).map(Param::from));
        }
    }
    Ok((new, old))
}

fn execution_rows(executions: &[Execution]) -> Vec<Param<'_>> {
    let mut rows = Vec::with_capacity(executions.len() * EXECUTIONS.columns.len());
    // An item's executions are kept in its own row.
    for Execution { id, attempt, status, started_at, ended_at, reason, message, output, child } in
        executions.iter().filter(|execution| execution.id.item.is_none())
    {
        rows.extend(params![
            id.run,
            id.step,
            id.number,
            *attempt,
            <&str>::from(status),
            *started_at,
            *ended_at,
            *reason,
            message.as_ref(),
            output.as_ref().map(PackedOutput::json),
            *child
        ]);
    }
    rows
}
