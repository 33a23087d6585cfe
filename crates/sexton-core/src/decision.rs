//! The one decision function.

use std::sync::Arc;

use jiff::Timestamp;
use sexton_workflow::{Status, Trigger, Workflow};

use crate::gates::Waits;
use crate::{
    Cause, DecisionStore, Effects, Error, Input, LoadedWorkflow, NodeId, Phase, QueueId, Refusal,
    Result, Revision, Rules, Run, RunId, Unavailable, earlier,
};

/// How many runs one decision changes before it leaves the rest to the next.
const MOST_CHANGES: u32 = 1000;

/// Who decides, and what it can start.
#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    pub id: NodeId,
    pub labels: &'a [String],
    /// How many steps it may start.
    pub workers: usize,
    /// Whether new runs may have those workers, or only runs that have started.
    pub takes_new_runs: bool,
    /// A passive node takes inputs, but leaves lines and slots to a later decision.
    pub passive: bool,
}

impl Node<'_> {
    /// A node on its own that is never short of workers.
    pub const UNLIMITED: Self =
        Self { id: 1, labels: &[], workers: usize::MAX, takes_new_runs: true, passive: false };
    /// The same node while it starts nothing.
    pub const PASSIVE: Self = Self { workers: 0, passive: true, ..Self::UNLIMITED };
}

/// One workflow at one instant: [`apply`](Self::apply) what has happened, then
/// [`settle`](Self::settle).
///
/// Only settling starts anything, so at one instant things end first, then commands take effect,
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
    changes: u32,
}

impl<'a> Decision<'a> {
    pub fn new(
        loaded: &'a mut LoadedWorkflow,
        store: &'a mut dyn DecisionStore,
        rules: &'a Rules,
        node: Node<'a>,
        now: Timestamp,
    ) -> Self {
        let (effects, to_advance, waits) = Default::default();
        Self { loaded, store, rules, node, now, effects, to_advance, waits, changes: 0 }
    }

    /// Takes one input. Answers with the run that it made or changed, if it was a command about one.
    pub fn apply(&mut self, input: Input) -> Result<Result<Option<RunId>, Refusal>, Unavailable> {
        match self.dispatch(input) {
            Ok(run) => Ok(Ok(run)),
            Err(Error::Refused(refusal)) => Ok(Err(refusal)),
            Err(Error::Unavailable(error)) => Err(error),
        }
    }

    fn dispatch(&mut self, input: Input) -> Result<Option<RunId>> {
        if !self.exists() && !matches!(input, Input::Save(_)) {
            return Err(Refusal::no_workflow(&self.loaded.state.name).into());
        }
        self.follow_rules()?;
        if input.run().is_none() {
            self.end_timed_pauses()?;
        }
        let done = |()| None;
        match input {
            Input::Wake(run) => self.wake(run).map(done),
            Input::Finished(execution, report) => self.finished(execution, report).map(done),
            Input::Used(execution, usage) => self.used(execution, usage).map(done),
            Input::Reserve(execution, call) => self.reserve(execution, call).map(done),
            Input::Lost { run, node } => self.lost(run, node).map(done),
            Input::Strand => {
                self.strand();
                Ok(None)
            }

            Input::Save(save) => self.save(save).map(done),
            Input::Deploy { version } => self.deploy(version).map(done),
            Input::Undeploy { by } => self.undeploy(&by).map(done),
            Input::FileGone { fingerprint, absence } => {
                self.file_gone(fingerprint, absence).map(done)
            }
            Input::FileBack { fingerprint } => self.file_back(fingerprint).map(done),
            Input::Delete => self.delete().map(done),

            Input::Attach(trigger) => self.attach(trigger).map(done),
            Input::AttachNew(trigger) => self.attach_new(trigger).map(done),
            Input::Detach { trigger } => self.detach(&trigger).map(done),
            Input::PauseTrigger { trigger, run_time, pause } => {
                self.pause_trigger(&trigger, run_time, pause).map(done)
            }
            Input::PauseWorkflow(pause) => {
                self.loaded.state.pause = pause.map(Box::new);
                Ok(None)
            }
            Input::SetWindow(window) => {
                self.set_window(window);
                Ok(None)
            }
            Input::LiftWindow { by } => self.lift_window(by).map(done),

            Input::Submit { inputs, by } => self.submit(&inputs, by).map(Some),
            Input::RunNow { trigger, by } => self.run_now(&trigger, by).map(Some),
            Input::Fire { trigger, payload, event } => {
                self.fire(&trigger, payload, event).map(Some)
            }
            Input::Rerun { run, failed_only, by } => self.rerun(run, failed_only, by).map(Some),
            Input::Backfill { trigger, from, until, by } => {
                self.begin_backfill(&trigger, from, until, by).map(done)
            }
            Input::CancelBackfill { trigger, by } => self.cancel_backfill(&trigger, &by).map(done),
            Input::Approve { run, by } => self.answer_approval(run, true, &by).map(|()| Some(run)),
            Input::Reject { run, by } => self.answer_approval(run, false, &by).map(|()| Some(run)),
            Input::Cancel { run, by } => self.cancel(run, &by).map(|()| Some(run)),
        }
    }

    /// Does all that is due, and works out when the next decision is needed.
    pub fn settle(mut self) -> Result<Effects, Unavailable> {
        match self.settle_all() {
            Ok(()) => Ok(self.effects),
            Err(Error::Unavailable(error)) => Err(error),
            Err(Error::Refused(refusal)) => Err(Unavailable(refusal.into())),
        }
    }

    fn settle_all(&mut self) -> Result<()> {
        if !self.exists() {
            return Ok(());
        }
        let workers = self.node.workers;
        self.loaded.state.stranded &= !self.has_worker();
        self.follow_rules()?;
        self.continue_cancellations()?;
        if self.node.passive {
            self.advance_started()?;
            self.loaded.state.wake_at = Some(self.now);
            return Ok(());
        }
        self.end_grace()?;
        self.end_timed_pauses()?;
        self.update_hold();
        self.advance_started()?;
        self.advance_queues()?;
        self.take_slots(self.now)?;
        self.feed_backfills()?;
        // Starting a run can end another, whose probe or retry then has something to start.
        if !self.to_advance.is_empty() {
            self.advance_started()?;
        }
        self.warn_of_coverage()?;

        let hold_changes = self.update_hold();
        self.update_wait_list()?;
        let mut wake_at = earlier(self.waits.until, hold_changes);
        wake_at = earlier(wake_at, self.loaded.state.grace_ends());
        for index in 0..self.loaded.state.triggers.len() {
            wake_at = earlier(wake_at, self.trigger_wake(index)?);
        }
        let (now, spent) = (self.now, self.is_spent());
        let state = &mut self.loaded.state;
        state.wake_at = if spent { Some(now) } else { wake_at };
        // A workflow that got a worker goes to the back, so that its backlog starves nobody.
        let since = state.starved_since.filter(|_| self.node.workers == workers).unwrap_or(now);
        let starved = self.waits.worker || state.count(&[Phase::Ready]) > 0;
        state.starved_since = starved.then_some(since);
        Ok(())
    }

    fn exists(&self) -> bool {
        self.loaded.state.draft.revision > 0
    }

    /// Whether this decision has done its share of work.
    pub(crate) fn is_spent(&self) -> bool {
        self.changes >= MOST_CHANGES
    }

    pub(crate) fn definition(&mut self, revision: Revision) -> Result<Arc<Workflow>> {
        if let Some(workflow) = self.loaded.loaded_definition(revision) {
            return Ok(workflow.clone());
        }
        let workflow = self.store.definition(self.loaded.id, revision)?;
        self.loaded.load_definition(revision, workflow.clone());
        Ok(workflow)
    }

    /// What a new run runs.
    pub(crate) fn current(&mut self) -> Result<Arc<Workflow>> {
        self.definition(self.loaded.state.current().revision)
    }

    pub(crate) fn has_worker(&self) -> bool {
        self.node.workers > 0
            && self.loaded.state.runs_on.iter().all(|label| self.node.labels.contains(label))
    }

    /// A run of the current edition that has met no gate yet.
    pub(crate) fn new_run(
        &mut self,
        queue: QueueId,
        trigger: Option<&Trigger>,
        cause: Cause,
    ) -> Result<Box<Run>> {
        let workflow = self.current()?;
        let edition = self.loaded.state.current();
        Ok(Box::new(Run {
            id: self.store.next_run_id()?,
            queue,
            trigger: trigger.map(|trigger| trigger.id.clone()),
            cause,
            revision: edition.revision,
            version: edition.version,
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
            reason: None,
            message: None,
            gates: Vec::new(),
            delayed_until: None,
            in_turn: false,
            approved: false,
            approve_by: None,
            attempts: 0,
            retry_at: None,
            steps: Vec::new(),
            usage: Default::default(),
            reserved: Default::default(),
            reserved_in: Vec::new(),
            group: None,
            node: None,
            wants_worker: false,
            stopping: None,
            wake_at: None,
        }))
    }

    /// Takes a run in hand; it must be put back or left.
    pub(crate) fn take(&mut self, id: RunId) -> Result<Box<Run>> {
        let run = self.loaded.take(self.store, id)?;
        run.ok_or_else(|| Refusal::NotFound(format!("there is no run {id}")).into())
    }

    pub(crate) fn put(&mut self, run: Box<Run>) {
        self.changes += 1;
        self.loaded.put(run);
    }

    /// Changes a run. A change that fails must not have touched it.
    pub(crate) fn change(
        &mut self,
        id: RunId,
        change: impl FnOnce(&mut Self, &mut Run) -> Result<()>,
    ) -> Result<()> {
        let mut run = self.take(id)?;
        let result = change(self, &mut run);
        if result.is_ok() {
            self.put(run)
        } else {
            self.loaded.leave(run)
        }
        result
    }

    /// The runs in some phases of a line.
    pub(crate) fn runs_in(&mut self, queue: QueueId, phases: &[Phase]) -> Result<Vec<RunId>> {
        let mut ids = Vec::new();
        for phase in phases {
            let mut after = 0;
            while let Some(id) = self.loaded.next(self.store, (queue, *phase), after)? {
                ids.push(id);
                after = id;
            }
        }
        Ok(ids)
    }

    fn wake(&mut self, id: RunId) -> Result<()> {
        self.change(id, |this, run| match run.phase() {
            _ if this.cancel_if_covered(run)? => Ok(()),
            Some(Phase::Delayed | Phase::Queued | Phase::Approving) => this.wake_waiting(run),
            Some(Phase::Started | Phase::Ready) => {
                this.to_advance.push(run.id);
                this.time_out(run).map(drop)
            }
            Some(Phase::Stopping) | None => Ok(()),
        })
    }
}
