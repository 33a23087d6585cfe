//! The runs that wait for room in an allowance, and which of them may go next.
//!
//! - Waiters stand in order of arrival. The first starts as soon as its budget fits.
//! - Any other run may go ahead if it fits now, and the first waiter would still fit beside all
//!   the runs that have gone ahead of it. So the first waits only for the runs that had started
//!   before it became first, and small runs cannot starve a large one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sexton_workflow::{Usage, is_default};

use crate::{Account, QueueId, RunId, WorkflowId};

/// The first run of a queue. A run that replaces it takes over its position.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Waiter {
    pub workflow: WorkflowId,
    pub queue: QueueId,
    pub budget: Usage,
    /// What the runs that it would replace have reserved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub frees: Usage,
    /// It now waits for a worker. It keeps its position, but needs no wake-up from the allowance.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lacks_worker: bool,
}

impl Waiter {
    fn key(&self) -> (WorkflowId, QueueId) {
        (self.workflow, self.queue)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Waiters {
    list: Vec<Waiter>,
    /// What is still reserved by each run that has gone ahead of the first waiter.
    ahead: BTreeMap<RunId, Usage>,
}

impl Waiters {
    fn first(&self) -> Option<(WorkflowId, QueueId)> {
        self.list.first().map(Waiter::key)
    }

    fn retain(&mut self, keep: impl FnMut(&mut Waiter) -> bool) {
        let first = self.first();
        self.list.retain_mut(keep);
        if self.first() != first {
            self.ahead.clear();
        }
    }

    /// Makes `waiting` a workflow's entries. Its queues that were listed keep their positions,
    /// as do those for which `lacks_worker` holds.
    pub(crate) fn update(
        &mut self,
        workflow: WorkflowId,
        mut waiting: Vec<Waiter>,
        lacks_worker: impl Fn(QueueId) -> bool,
    ) {
        self.retain(|old| {
            if old.workflow != workflow {
                return true;
            }
            match waiting.iter().position(|new| new.queue == old.queue) {
                Some(index) => *old = waiting.remove(index),
                None if lacks_worker(old.queue) => old.lacks_worker = true,
                None => return false,
            }
            true
        });
        self.list.append(&mut waiting);
    }

    /// Notes that a queue's first run starts. The queue's next run will join at the back.
    pub(crate) fn note_start(&mut self, key: (WorkflowId, QueueId), run: RunId, budget: Usage) {
        if self.first().is_some_and(|first| first != key) && budget != Usage::default() {
            self.ahead.insert(run, budget);
        }
        self.retain(|waiter| waiter.key() != key);
    }

    pub(crate) fn note_reservation(&mut self, run: RunId, reserved: Usage) {
        if self.ahead.remove(&run).is_some() && reserved != Usage::default() {
            self.ahead.insert(run, reserved);
        }
    }
}

impl Account {
    /// Whether a run fits beside what other runs have reserved.
    pub(crate) fn fits(&self, run: &Waiter) -> bool {
        self.has_room(self.spent + (self.reserved - run.frees), run.budget)
    }

    /// Whether starting a run could keep the first waiter waiting longer.
    pub(crate) fn delays_first(&self, run: &Waiter) -> bool {
        let Some(first) = self.waiters.list.first().filter(|first| first.key() != run.key()) else {
            return false;
        };
        let taken = self.waiters.ahead.values().fold(self.spent + run.budget, |sum, it| sum + *it);
        self.limits(run.budget).any(|(_, wanted)| wanted > 0) && !self.has_room(taken, first.budget)
    }

    /// The first workflow whose waiting run can now start, or must now be refused.
    pub(crate) fn next_to_wake(&self) -> Option<WorkflowId> {
        let can_go_on = |run: &&Waiter| {
            !self.has_room(self.spent, run.budget) || (self.fits(run) && !self.delays_first(run))
        };
        self.waiters.list.iter().filter(|it| !it.lacks_worker).find(can_go_on).map(|it| it.workflow)
    }
}
