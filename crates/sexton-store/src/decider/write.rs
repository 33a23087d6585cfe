//! Writes what a pass's decisions changed, in a few statements however many they were.

use jiff::{SignedDuration, Timestamp};
use sexton_core::{
    Action, Cause, Change, Effects, Execution, Gate, LoadedWorkflow, NodeId, Notice, Run, Verdict,
    WorkflowId,
};
use sexton_workflow::{After, PackedJson, PackedOutput, Usage};

use super::archive::Stored;
use super::cache::{Cache, Entry};
use super::changes::view;
use super::inputs::Signal;
use super::row::WorkflowRows;
use super::sums::Charges;
use super::{Batch, Pass, PassScope, RunChange};
use crate::sql::{BulkKind, Param, bulk, json};
use crate::trigger_counts::Recount;
use crate::{Db, Result, params};

bulk!(NEW_RUNS: "runs" ["id", "status", "phase", "node_id", "wake_at", "listed", "body",
    "workflow_id", "line", "trigger_id", "scheduled_for", "slot"] BulkKind::Insert(""));
bulk!(RUNS: "runs" ["id", "status", "phase", "node_id", "wake_at", "listed", "body"] BulkKind::Update);
bulk!(EXECUTIONS: "executions" ["run_id", "step", "number", "attempt", "status", "started_at", "ended_at",
    "reason", "message", "output"] BulkKind::Insert(""));
bulk!(SIGNALS: "signals" ["workflow_id", "node_id", "wake_at", "body"] BulkKind::Insert(""));
bulk!(RUN_DATA: "run_data" ["run_id", "inputs", "payload"] BulkKind::Insert(""));

/// The effects of a pass's decisions, until they are written.
#[derive(Default)]
pub(super) struct Pending {
    pub actions: Vec<(WorkflowId, Action)>,
    executions: Vec<Execution>,
    notices: Vec<(String, Notice)>,
    charges: Charges,
    pub wake: Vec<WorkflowId>,
    /// Changes that concern runs, which must be written first.
    changes: Vec<(WorkflowId, Change)>,
    followers_changed: bool,
}

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.actions.is_empty()
    }

    pub fn add(
        &mut self,
        db: &mut Db,
        loaded: &LoadedWorkflow,
        effects: Effects,
        now: Timestamp,
    ) -> Result<()> {
        let name = &loaded.state.name;
        self.actions.extend(effects.actions.into_iter().map(|action| (loaded.id, action)));
        self.executions.extend(effects.executions);
        self.notices.extend(effects.notices.into_iter().map(|notice| (name.clone(), notice)));
        self.wake.extend(effects.wake);
        for charge in effects.charges {
            *self
                .charges
                .entry((charge.project, name.clone(), charge.model.unwrap_or_default()))
                .or_default() += charge.usage;
        }
        for change in effects.changes {
            self.followers_changed |=
                matches!(&change, Change::Follows(follows) if !follows.is_empty());
            match change {
                Change::KeepOutputs { .. }
                | Change::KeepData { .. }
                | Change::DropOutputs(_)
                | Change::DropRun(_)
                | Change::Detached { .. } => self.changes.push((loaded.id, change)),
                _ => db.store_change(loaded.id, &change, now)?,
            }
        }
        Ok(())
    }

    pub fn write(
        self,
        archive: &mut Stored<'_>,
        cache: &mut Cache,
        node: NodeId,
        followed: bool,
        batch: &Batch<'_>,
        pass: &mut Pass,
    ) -> Result<()> {
        archive.write_commons()?;
        let (db, now) = (&mut *archive.db, batch.now);
        let workflows = WorkflowRows::of(cache, now)?;
        let recount = Recount::begin(db, &workflows.recounted)?;
        write_large_data(db, cache)?;
        let entries: Vec<&Entry> = cache
            .open
            .iter()
            .filter_map(|id| cache.entries.get(id).map(|entry| &**entry))
            .collect();
        let changed: Vec<(&LoadedWorkflow, &Run)> = entries
            .iter()
            .flat_map(|entry| entry.loaded.changed().map(|run| (&entry.loaded, run)))
            .collect();
        let ((new, old), executions) = (run_rows(&changed)?, execution_rows(&self.executions));
        let runs = [(&RUNS, &*old), (&NEW_RUNS, &*new), (&EXECUTIONS, &*executions)];
        db.bulks(runs.into_iter().chain(workflows.writes()))?;
        db.add_logs(batch.logs)?;
        for (workflow, change) in &self.changes {
            db.store_change(*workflow, change, now)?;
        }
        pass.runs = changed
            .iter()
            .map(|(loaded, run)| RunChange {
                id: run.id,
                workflow: loaded.state.name.clone(),
                status: run.status,
                listed: run.is_listed(),
                started_late: started_late(run, now),
            })
            .collect();
        let ended: Vec<_> = changed
            .into_iter()
            .filter(|(_, run)| run.ended_at.is_some() && run.is_listed())
            .collect();
        let mut signals = if followed || self.followers_changed {
            signal_followers(db, &ended, now)?
        } else {
            Vec::new()
        };

        let mut news = batch.scope < PassScope::Workers || workflows.newly_starved;
        for (workflow, action) in self.actions {
            let (owner, signal) = match &action {
                Action::Start(_) => (node, None),
                Action::Stop { execution, node } => (*node, Some(Signal::Stop(*execution))),
                Action::Grant { execution, node, grant } => {
                    (*node, Some(Signal::Grant(*execution, grant.output_tokens)))
                }
            };
            if owner == node {
                pass.actions.push((workflow, action));
            } else {
                signals.extend([
                    workflow.into(),
                    owner.into(),
                    Timestamp::UNIX_EPOCH.into(),
                    json(&signal)?,
                ]);
                news = true;
            }
        }
        db.bulk(&SIGNALS, &signals)?;
        workflows.deleted.iter().try_for_each(|id| db.bury(*id))?;
        // Other nodes write the same rows from here on, so these come last.
        recount.finish(db)?;
        db.add_to_tallies(&ended, now)?;
        db.add_to_ledger(&self.charges, now)?;

        if !self.wake.is_empty() {
            // One that is locked is being decided, and will see the groups as this pass leaves them.
            let sql = "UPDATE states SET wake_at = $2 WHERE (wake_at IS NULL OR wake_at > $2)
                AND id IN (SELECT id FROM states WHERE id = ANY($1) FOR UPDATE SKIP LOCKED)";
            db.execute(sql, &params![&*self.wake, now])?;
        }
        pass.spent = self.charges.values().fold(Usage::default(), |sum, usage| sum + *usage);
        pass.notices = self.notices;
        if news { db.0.notify() } else { Ok(()) }
    }
}

/// Stores large inputs and payloads apart from their runs, and drops them from memory.
fn write_large_data(db: &mut Db, cache: &mut Cache) -> Result<()> {
    let mut large = Vec::new();
    for id in &cache.open {
        if let Some(entry) = cache.entries.get_mut(id) {
            entry.loaded.take_large_data(|run, data| large.push((run, data)));
        }
    }
    let rows = large.iter().flat_map(|(run, data)| {
        let [inputs, payload] = [&data.inputs, &data.payload].map(Option::as_ref);
        params![*run, inputs.map(PackedJson::json), payload.map(PackedJson::json)]
    });
    db.bulk(&RUN_DATA, &rows.collect::<Vec<_>>())
}

fn started_late(run: &Run, now: Timestamp) -> Option<SignedDuration> {
    let held = || run.gates.iter().any(|it| it.verdict == Verdict::Waited && it.gate != Gate::Room);
    (run.started_at == Some(now) && run.cause == Cause::Schedule && !held())
        .then(|| now.duration_since(run.scheduled_for))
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
            <&str>::from(run.status),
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
        }
    }
    Ok((new, old))
}

fn execution_rows(executions: &[Execution]) -> Vec<Param<'_>> {
    let mut rows = Vec::with_capacity(executions.len() * EXECUTIONS.columns.len());
    for Execution { id, attempt, status, started_at, ended_at, reason, message, output } in
        executions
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
            output.as_ref().map(PackedOutput::json)
        ]);
    }
    rows
}

/// The rows of the signals that fire the `after` triggers of runs that have ended.
fn signal_followers(
    db: &mut Db,
    ended: &[(&LoadedWorkflow, &Run)],
    now: Timestamp,
) -> Result<Vec<Param<'static>>> {
    let mut rows = Vec::new();
    if ended.is_empty() {
        return Ok(rows);
    }
    let names: Vec<&str> = ended.iter().map(|(loaded, _)| &*loaded.state.name).collect();
    let sql = "SELECT workflow_id, trigger_id, body FROM followers WHERE upstream = ANY($1)";
    let followers: Vec<(WorkflowId, String, After)> =
        db.all(sql, &params![&*names], |row| Ok((row.get(0)?, row.get(1)?, row.json(2)?)))?;
    for (follower, trigger, after) in followers {
        let fires = |(loaded, run): &&(&LoadedWorkflow, &Run)| {
            loaded.state.name == after.workflow
                && after.status.contains(&run.status)
                && run.monitor.is_none()
        };
        for (loaded, run) in ended.iter().filter(fires) {
            let payload = serde_json::to_value(view(db, loaded, run.id)?)?.into();
            rows.extend([
                follower.into(),
                Param::Int(None),
                now.into(),
                json(&Signal::Fire { trigger: trigger.clone(), payload })?,
            ]);
        }
    }
    Ok(rows)
}
