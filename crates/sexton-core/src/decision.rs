//! What a decision in progress holds, and the helpers that every layer above it uses.
//!
//! A run is edited outside the loaded workflow: `take` removes it, and `put` or `leave` returns it.
//! Meanwhile it is counted in its old phase, and taking it again fails as if it did not exist.

use std::sync::Arc;

use jiff::Timestamp;
use sexton_time::Schedule;
use sexton_workflow::{Status, Trigger, Workflow};

use crate::state::Waiter;
use crate::{
    Cause, DecisionStore, Effects, ItemPhase, LoadedWorkflow, NodeId, Notice, NoticeKind, Phase,
    QueueId, Refusal, Resource, Result, Revision, Rules, Run, RunId,
};

/// How many runs one decision changes before it leaves the rest to the next decision.
pub(crate) const MAX_CHANGES: u32 = 1000;

/// The node that makes a decision, and what it can start.
#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    pub id: NodeId,
    pub labels: &'a [String],
    /// Free workers: how many steps the decision may start.
    pub workers: usize,
    /// Whether new runs may have those workers, or only runs that have started.
    pub takes_new_runs: bool,
    /// A passive node takes inputs, but leaves queues and slots to a later decision.
    pub passive: bool,
    /// Whether other nodes may share its database, and so might take a run away from its files.
    pub has_peers: bool,
}

impl Node<'_> {
    /// A single node that is never short of workers.
    pub const UNLIMITED: Self = Self {
        id: 1,
        labels: &[],
        workers: usize::MAX,
        takes_new_runs: true,
        passive: false,
        has_peers: false,
    };
    /// The same node, taking inputs and starting nothing.
    pub const PASSIVE: Self = Self { workers: 0, passive: true, ..Self::UNLIMITED };
}

/// One workflow at one instant: [`apply`](Self::apply) what has happened, then
/// [`settle`](Self::settle).
///
/// Starting is left to settling, so at one instant things end first, then commands take effect,
/// then waiting runs are looked at, and last new slots arrive.
pub struct Decision<'a> {
    pub(crate) loaded: &'a mut LoadedWorkflow,
    pub(crate) store: &'a mut dyn DecisionStore,
    pub(crate) rules: &'a Rules,
    pub(crate) node: Node<'a>,
    pub(crate) now: Timestamp,
    pub(crate) effects: Effects,
    /// Started runs that may have a step to start.
    pub(crate) to_advance: Vec<RunId>,
    pub(crate) waits: Waits,
    /// Left by the lifecycle for admission, which takes them before it puts the run back.
    pub(crate) follow_ups: Vec<FollowUp>,
    /// How many times a run has been changed.
    pub(crate) changes: u32,
}

/// What the first runs of the queues are waiting for.
#[derive(Default)]
pub(crate) struct Waits {
    pub until: Option<Timestamp>,
    pub resource: Option<Resource>,
    /// The runs that wait for that resource, if it is an allowance.
    pub waiters: Vec<Waiter>,
    pub worker: bool,
}

/// A consequence of a run's progress that reaches beyond the run.
pub(crate) enum FollowUp {
    /// The trigger at this position has reached `disable_after`.
    DisableTrigger { index: usize, why: String },
}

impl<'a> Decision<'a> {
    pub fn new(
        loaded: &'a mut LoadedWorkflow,
        store: &'a mut dyn DecisionStore,
        rules: &'a Rules,
        node: Node<'a>,
        now: Timestamp,
    ) -> Self {
        let (effects, to_advance, waits, follow_ups) = Default::default();
        Self { loaded, store, rules, node, now, effects, to_advance, waits, follow_ups, changes: 0 }
    }

    /// Whether this decision has changed as many runs as it may.
    pub(crate) fn is_at_change_limit(&self) -> bool {
        self.changes >= MAX_CHANGES
    }

    pub(crate) fn definition(&mut self, revision: Revision) -> Result<Arc<Workflow>> {
        if let Some(workflow) = self.loaded.loaded_definition(revision) {
            return Ok(workflow.clone());
        }
        let workflow = self.store.definition(self.loaded.id, revision)?;
        self.loaded.load_definition(revision, workflow.clone());
        Ok(workflow)
    }

    /// The definition that new runs get.
    pub(crate) fn current(&mut self) -> Result<Arc<Workflow>> {
        self.definition(self.loaded.state.current().revision)
    }

    /// The definition of a trigger, unless it has been removed.
    pub(crate) fn trigger(&mut self, index: usize) -> Result<Option<Arc<Trigger>>> {
        let workflow = self.current()?;
        Ok(self.loaded.state.triggers[index].definition(&workflow).cloned())
    }

    /// A trigger with its schedule less paused run times, if it has slots to take.
    pub(crate) fn live_schedule(
        &mut self,
        index: usize,
    ) -> Result<Option<(Arc<Trigger>, Schedule)>> {
        let Some(trigger) = self.trigger(index)? else { return Ok(None) };
        let schedule = self.loaded.state.triggers[index].live_schedule(&trigger);
        Ok(schedule.map(|schedule| (trigger, schedule)))
    }

    /// Adds a notice. `what` completes a title that begins with the workflow and the trigger.
    pub(crate) fn notify(
        &mut self,
        kind: NoticeKind,
        trigger: Option<&str>,
        run: Option<RunId>,
        what: &str,
        body: String,
    ) -> &mut Notice {
        let name = &self.loaded.state.name;
        let title = match trigger {
            Some(trigger) => format!("{name} ({trigger}) {what}"),
            None => format!("{name} {what}"),
        };
        let trigger = trigger.map(str::to_owned);
        self.effects.notices.push_mut(Notice { trigger, run, ..Notice::new(kind, title, body) })
    }

    /// Whether the node has a free worker and the labels that the workflow needs.
    pub(crate) fn has_worker(&self) -> bool {
        self.node.workers > 0
            && self.loaded.state.runs_on.iter().all(|label| self.node.labels.contains(label))
    }

    /// Makes a run of the current definition. It has met no gate, and is not yet in the workflow.
    pub(crate) fn new_run(
        &mut self,
        queue: QueueId,
        trigger: Option<&Trigger>,
        cause: Cause,
    ) -> Result<Box<Run>> {
        let workflow = self.current()?;
        let current = self.loaded.state.current();
        Ok(Box::new(Run {
            id: self.store.next_run_id()?,
            queue,
            trigger: trigger.map(|trigger| trigger.id.clone()),
            cause,
            date: None,
            revision: current.revision,
            version: current.version,
            status: Status::Queued,
            scheduled_for: self.now,
            created_at: self.now,
            policy: workflow.policy_for(trigger),
            model: trigger.and_then(|trigger| trigger.model.clone()),
            started_at: None,
            ended_at: None,
            inputs: None,
            payload: None,
            data_apart: false,
            event: None,
            monitor: None,
            stands_for: Vec::new(),
            unshifted: None,
            run_times: Vec::new(),
            stretch: None,
            asked_by: None,
            rerun_of: None,
            origin: None,
            repeats: Vec::new(),
            no_after: false,
            parent: None,
            continues: Vec::new(),
            reason: None,
            message: None,
            gates: Vec::new(),
            delayed_until: None,
            in_turn: false,
            approved: false,
            approve_by: None,
            attempts: 0,
            retry_at: None,
            steps: Default::default(),
            items: Default::default(),
            awaits_approval: false,
            stop_message: None,
            finally: None,
            was_canceled: false,
            outputs: None,
            usage: Default::default(),
            children_usage: Default::default(),
            reserved: Default::default(),
            reserved_in: Vec::new(),
            group: None,
            node: None,
            is_pinned: false,
            folder_node: None,
            handed_over_at: None,
            wants_worker: false,
            stopping: None,
            wake_at: None,
        }))
    }

    /// Removes a run for editing. Return it with `put` if it changed, otherwise with `leave`.
    pub(crate) fn take(&mut self, id: RunId) -> Result<Box<Run>> {
        let run = self.loaded.take(self.store, id)?;
        let mut run = run.ok_or_else(|| Refusal::NotFound(format!("there is no run {id}")))?;
        // The items that hold places stay in memory with their run, so this reads them only once.
        if run.items.is_empty() {
            for (step, count) in run.active_items() {
                run.load_items(step, self.store.flow().items(id, step, ItemPhase::Active, count)?);
            }
        }
        Ok(run)
    }

    /// Loads the runs of a queue that are in these phases, up to as many as a decision may change.
    pub(crate) fn runs_in(&mut self, queue: QueueId, phases: &[Phase]) -> Result<Vec<RunId>> {
        let mut ids = Vec::new();
        for phase in phases {
            let mut after = 0;
            while ids.len() < MAX_CHANGES as usize
                && let Some(id) = self.loaded.next(self.store, (queue, *phase), after)?
            {
                ids.push(id);
                after = id;
            }
        }
        Ok(ids)
    }
}
