//! What a workflow's recent runs did, and how long its steps usually take.

use std::collections::{HashMap, VecDeque};

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use sexton_workflow::{Status, Step, Workflow};

use crate::{Gate, GateOutcome, Reason, Run, RunId, StepStatus, WorkflowState};

/// A run as it has ended, or as a forecast ends it.
#[derive(Clone, Debug)]
pub(super) struct RunRecord {
    /// `None` for a run that is yet to be made.
    pub id: Option<RunId>,
    pub trigger: Option<String>,
    /// The workflow that called it.
    pub parent: Option<String>,
    pub date: Date,
    pub scheduled_for: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub status: Status,
    pub reason: Option<Reason>,
    pub message: Option<String>,
    /// What last kept it from starting.
    pub waited_for: Option<String>,
    /// Whether its end lies in the future.
    pub is_forecast: bool,
}

impl RunRecord {
    pub fn of(run: &Run, workflow: &Workflow, state: &WorkflowState) -> Self {
        let (reason, message) = match run.status.is_ended() {
            true => (run.reason, run.message.clone()),
            false => {
                let view = run.view(workflow, state);
                (view.reason, view.message)
            }
        };
        let wait = run
            .gates
            .iter()
            .rfind(|it| it.verdict == GateOutcome::Waited && it.gate != Gate::Approval);
        Self {
            id: Some(run.id),
            trigger: run.trigger.clone(),
            parent: run.parent.as_ref().map(|parent| parent.requester.workflow.clone()),
            date: run.date_in(workflow, state),
            scheduled_for: run.scheduled_for,
            started_at: run.started_at,
            ended_at: run.ended_at,
            status: run.shown_status(state),
            reason,
            message,
            waited_for: wait.map(|note| note.message.clone()),
            is_forecast: false,
        }
    }
}

/// The latest few values of something, oldest first.
#[derive(Clone, Debug, Default)]
struct Recent<T>(VecDeque<T>);

impl<T: Copy + Ord> Recent<T> {
    fn add(&mut self, value: T, most: usize) {
        if self.0.len() == most {
            self.0.pop_front();
        }
        self.0.push_back(value);
    }

    /// Of an even number, the lower of the middle two: one slow day must not raise an alarm.
    fn median(&self) -> Option<T> {
        let mut values = Vec::from_iter(self.0.iter().copied());
        values.sort_unstable();
        values.get(values.len().checked_sub(1)? / 2).copied()
    }
}

#[derive(Clone, Debug, Default)]
struct StepHistory {
    /// Of its successes as a whole, and of those of its items.
    times: [Recent<SignedDuration>; 2],
    was_skipped: [Recent<bool>; 2],
    items: Recent<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct History {
    /// Its ended runs, oldest first.
    pub(super) runs: VecDeque<RunRecord>,
    lengths: Recent<SignedDuration>,
    /// By the step's id, so that it lasts through new versions.
    steps: HashMap<String, StepHistory>,
}

impl History {
    /// How many of the latest runs and successes count.
    pub const RUNS: usize = 15;
    /// The same for items.
    pub const ITEMS: usize = 51;

    /// Adds an ended run. `workflow` is its own version.
    pub fn add_run(&mut self, run: &Run, workflow: &Workflow, state: &WorkflowState) {
        self.runs.push_back(RunRecord::of(run, workflow, state));
        if let (Status::Succeeded, Some(start), Some(end)) =
            (run.status, run.started_at, run.ended_at)
            && run.continues.is_empty()
        {
            self.lengths.add(end.duration_since(start), Self::RUNS);
        }
        for (step, items) in workflow
            .steps
            .iter()
            .zip(run.steps.iter())
            .filter_map(|(step, it)| Some((step, it.items.as_ref()?)))
        {
            self.step(step).items.add(items.total, Self::RUNS);
        }
    }

    /// Adds an older run, which a plan lists, and which does not count toward what is usual.
    pub fn add_old_run(&mut self, run: &Run, workflow: &Workflow, state: &WorkflowState) {
        if self.runs.iter().all(|known| known.id != Some(run.id)) {
            self.runs.push_front(RunRecord::of(run, workflow, state));
        }
    }

    /// Whether there may be runs from this time on that it lacks.
    pub fn may_lack(&self, since: Timestamp) -> bool {
        self.runs.len() >= Self::RUNS && self.runs.iter().all(|run| run.scheduled_for >= since)
    }

    pub fn add_execution(
        &mut self,
        step: &Step,
        is_item: bool,
        status: StepStatus,
        length: SignedDuration,
    ) {
        if status.is_done() {
            let (history, most) = (self.step(step), if is_item { Self::ITEMS } else { Self::RUNS });
            history.was_skipped[usize::from(is_item)].add(status == StepStatus::Skipped, most);
            if status == StepStatus::Succeeded {
                history.times[usize::from(is_item)].add(length, most);
            }
        }
    }

    /// Drops the runs that were scheduled before `since`, except the latest few.
    pub fn forget_before(&mut self, since: Timestamp) {
        while self.runs.len() > Self::RUNS && self.runs[0].scheduled_for < since {
            self.runs.pop_front();
        }
    }

    fn step(&mut self, step: &Step) -> &mut StepHistory {
        if !self.steps.contains_key(&step.id) {
            self.steps.insert(step.id.clone(), StepHistory::default());
        }
        self.steps.get_mut(&step.id).expect("it has just been added")
    }

    pub(crate) fn usual_time(&self, step: &Step, is_item: bool) -> Option<SignedDuration> {
        self.steps.get(&step.id)?.times[usize::from(is_item)].median()
    }

    pub(super) fn is_usually_skipped(&self, step: &Step, is_item: bool) -> bool {
        self.steps.get(&step.id).and_then(|it| it.was_skipped[usize::from(is_item)].median())
            == Some(true)
    }

    pub(super) fn usual_items(&self, step: &Step) -> Option<u32> {
        self.steps.get(&step.id)?.items.median()
    }

    /// How long a run that succeeds usually takes.
    pub(super) fn usual_length(&self) -> Option<SignedDuration> {
        self.lengths.median()
    }

    /// The steps that count as instant, as they have never been seen to end.
    pub(super) fn unknown_steps(&self, workflow: &Workflow) -> Vec<String> {
        let is_unknown = |step: &&Step| {
            let seen = self
                .steps
                .get(&step.id)
                .is_some_and(|it| it.was_skipped.iter().any(|it| !it.0.is_empty()));
            super::workers::takes_its_usual_time(step) && !seen
        };
        workflow.steps.iter().filter(is_unknown).map(|step| step.id.clone()).collect()
    }
}
