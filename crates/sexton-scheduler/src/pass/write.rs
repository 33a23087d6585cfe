//! The last part of a pass: writes what its decisions changed.

use jiff::{SignedDuration, Timestamp};
use sexton_core::{
    Action, CallRecord, Cause, Change, Effects, Execution, Gate, GateOutcome, LoadedWorkflow,
    NodeId, Notice, Run, Signal, WorkflowId, earlier,
};
use sexton_store::{
    Charges, Db, DefinitionWrites, NodeSignal, Result, SqlDecisionStore, StateWrites, Summary,
    Timing,
};
use sexton_workflow::Usage;

use super::followers;
use crate::cache::Cache;
use crate::{Batch, Pass, PassScope, RunChange};

/// A workflow on a wait list is woken by the others, and also this often in case that was missed.
const WAIT_LIST_POLL: SignedDuration = SignedDuration::from_secs(30);

/// The effects of a pass's decisions, until they are written.
#[derive(Default)]
pub(super) struct Pending {
    pub actions: Vec<(WorkflowId, Action)>,
    executions: Vec<Execution>,
    notices: Vec<(String, Notice)>,
    charges: Charges,
    calls: Vec<CallRecord>,
    /// Each with the name of the workflow that it is for.
    pub signals: Vec<(String, Signal)>,
    /// The workflows that decisions have woken.
    pub wake: Vec<WorkflowId>,
    /// Changes that refer to runs, and so must wait until the runs are written.
    changes: Vec<(WorkflowId, Change)>,
    pub definitions: DefinitionWrites,
    followers_changed: bool,
    /// The position of each command that has an audit entry and was taken, with its project.
    pub audited: Vec<(usize, String)>,
}

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.actions.is_empty() && self.signals.is_empty()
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
        self.calls.extend(effects.calls);
        self.wake.extend(effects.wake);
        self.signals.extend(effects.signals);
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
                | Change::DropLogs(_)
                | Change::DropRun(_)
                | Change::Detached { .. } => self.changes.push((loaded.id, change)),
                _ => self.definitions.add(db, loaded.id, change, now)?,
            }
        }
        Ok(())
    }

    /// Writes everything, and fills in `pass`.
    pub fn write(
        self,
        store: &mut SqlDecisionStore<'_>,
        cache: &mut Cache,
        node: NodeId,
        has_followers: bool,
        batch: &Batch<'_>,
        pass: &mut Pass,
    ) -> Result<()> {
        store.write_shared()?;
        let (db, now) = (&mut *store.db, batch.now);
        let (states, newly_starved) = state_writes(cache, now)?;
        write_large_data(db, cache)?;
        let workflows = cache.open.iter().filter_map(|id| Some(&cache.entries.get(id)?.loaded));
        let mut changed: Vec<(&LoadedWorkflow, &Run)> =
            workflows.flat_map(|loaded| loaded.changed().map(move |run| (loaded, run))).collect();
        let unfinished = db.write_decisions(&states, &changed, &self.executions)?;
        db.add_logs(batch.logs)?;
        db.add_calls(&self.calls)?;
        let entries = self.audited.iter().filter_map(|(position, project)| {
            Some((project.as_str(), batch.requests[*position].as_command()?.audit.as_ref()?))
        });
        db.audit_all(entries, now)?;
        for (workflow, change) in self.changes {
            db.store_change(workflow, change, now)?;
        }
        pass.runs = changed.iter().map(|(loaded, run)| run_change(loaded, run, now)).collect();

        changed.retain(|(_, run)| run.ended_at.is_some() && run.is_listed());
        // The waiting runs of a deleted workflow vanish: they are not counted, and fire no trigger.
        changed.retain(|(loaded, run)| !loaded.state.deleting || run.started_at.is_some());
        let (ended, mut signals, mut node_signals) =
            (changed, address(db, self.signals)?, Vec::new());
        if has_followers || self.followers_changed {
            signals.extend(followers::signals(db, &ended)?);
        }
        let mut wakes_others = batch.scope < PassScope::Workers || newly_starved;
        for (workflow, action) in self.actions {
            match signal_for_other_node(&action, node) {
                Some((owner, signal)) => {
                    node_signals.push((workflow, owner, signal));
                    wakes_others = true;
                }
                None => pass.actions.push((workflow, action)),
            }
        }
        db.add_signals(&signals, &node_signals, now)?;

        // Other nodes write the same rows from here on, so these come last, to lock them briefly.
        unfinished.finish(db)?;
        db.add_to_tallies(&ended, now)?;
        db.add_to_ledger(&self.charges, now)?;
        if !self.wake.is_empty() {
            // A locked workflow is being decided, and will see the groups as this pass leaves them.
            db.wake_unlocked(&self.wake, now)?;
        }
        pass.spent = self.charges.values().fold(Usage::default(), |sum, usage| sum + *usage);
        pass.notices = self.notices;
        if wakes_others { db.wake_other_nodes() } else { Ok(()) }
    }
}

/// Returns the rows of the pass's workflows, and whether one of them has begun to wait for a worker,
/// which another node may have.
fn state_writes(cache: &mut Cache, now: Timestamp) -> Result<(StateWrites, bool)> {
    let (mut writes, mut newly_starved) = (StateWrites::with_capacity(cache.open.len()), false);
    for id in &cache.open {
        let Some(entry) = cache.entries.get_mut(id) else { continue };
        let state = &entry.loaded.state;
        if !state.exists() {
            writes.delete(*id);
            continue;
        }
        entry.serial += 1;
        let poll = state.waits_for.as_ref().map(|_| now + WAIT_LIST_POLL);
        let timing =
            Timing { wake_at: earlier(state.wake_at, poll), starved_since: state.starved_since };
        writes.state(
            &entry.loaded,
            entry.serial,
            Some(timing).filter(|new| *new != entry.timing),
        )?;
        newly_starved |= entry.timing.starved_since.is_none() && timing.starved_since.is_some();
        let summary = Summary::of(&entry.loaded);
        if summary != entry.summary {
            summary.iter().for_each(|summary| writes.summary(&entry.loaded, summary));
            entry.summary = summary;
        }
    }
    Ok((writes, newly_starved))
}

/// Stores large inputs and payloads apart from their runs, and drops them from memory.
fn write_large_data(db: &mut Db, cache: &mut Cache) -> Result<()> {
    let mut large = Vec::new();
    for id in &cache.open {
        if let Some(entry) = cache.entries.get_mut(id) {
            entry.loaded.take_large_data(|run, data| large.push((run, data)));
        }
    }
    db.add_run_data(&large)
}

/// Finds each signal's workflow. No workflow has the id 0, so a later pass bounces those signals.
fn address(db: &mut Db, signals: Vec<(String, Signal)>) -> Result<Vec<(WorkflowId, Signal)>> {
    let mut names: Vec<&str> = signals.iter().map(|(name, _)| name.as_str()).collect();
    names.sort_unstable();
    names.dedup();
    let ids = db.workflow_ids(&names, &[])?;
    let addressed = |(name, signal)| (ids.get::<String>(&name).copied().unwrap_or(0), signal);
    Ok(signals.into_iter().map(addressed).collect())
}

/// An action on a step that another node is running goes to that node as a signal.
fn signal_for_other_node(action: &Action, own: NodeId) -> Option<(NodeId, NodeSignal)> {
    match *action {
        Action::Stop { execution, node } if node != own => {
            Some((node, NodeSignal::Stop(execution)))
        }
        Action::Grant { execution, node, ref grant } if node != own => {
            Some((node, NodeSignal::Grant(execution, grant.output_tokens, grant.caps_cost)))
        }
        Action::HandOver { run, node } => Some((node, NodeSignal::HandOver(run))),
        _ => None,
    }
}

fn run_change(loaded: &LoadedWorkflow, run: &Run, now: Timestamp) -> RunChange {
    RunChange {
        id: run.id,
        workflow: loaded.state.name.clone(),
        status: run.listed_status(),
        listed: run.is_listed(),
        started_late: started_late(run, now),
    }
}

fn started_late(run: &Run, now: Timestamp) -> Option<SignedDuration> {
    let held =
        || run.gates.iter().any(|it| it.verdict == GateOutcome::Waited && it.gate != Gate::Room);
    (run.started_at == Some(now) && run.cause == Cause::Schedule && !held())
        .then(|| now.duration_since(run.scheduled_for))
}
