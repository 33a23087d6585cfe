//! The second part of a pass: workflows that are due, wait for a worker, or have just been woken.
//!
//! This is where workers are shared fairly. Workflows are served in the order in which they began to
//! wait, each gets an equal share of the free workers, and the last few workers are a [`Reserve`].

use sexton_core::WorkflowId;
use sexton_store::{Eligible, LockedState, Result};

use super::Work;
use crate::{PassScope, Reserve};

/// The workflows that may have none of the `free` workers, as only the reserve is left.
pub(super) fn shut_out(reserve: Option<Reserve<'_>>, free: usize) -> Vec<WorkflowId> {
    let in_use = reserve.filter(|reserve| (1..=reserve.workers).contains(&free));
    in_use.map(|reserve| reserve.running.keys().copied().collect()).unwrap_or_default()
}

/// The first `most` of the due and the starved workflows, by when each began to wait.
fn longest_waiting(
    due: Vec<LockedState>,
    starved: Vec<LockedState>,
    most: usize,
) -> Vec<LockedState> {
    let due = due.into_iter().map(|row| (row.timing.wake_at, row));
    let mut all: Vec<_> =
        due.chain(starved.into_iter().map(|row| (row.timing.starved_since, row))).collect();
    all.sort_by_key(|(since, _)| *since);
    all.into_iter().take(most).map(|(_, row)| row).collect()
}

impl Work<'_> {
    /// How many of the free workers a workflow may have.
    pub(super) fn workers_for(&self, id: WorkflowId) -> usize {
        let free = self.node.workers;
        let Some(reserve) = self.batch.reserve else { return free };
        match free.saturating_sub(reserve.workers) {
            0 if !reserve.running.contains_key(&id) && !self.served.contains(&id) => free.min(1),
            spare => spare,
        }
    }

    /// Decides the workflows that are due or lack a worker, those that have waited longest first.
    pub(super) fn take_due(&mut self, due: bool, starved: bool) -> Result<()> {
        let for_workers = self.node.workers.min(self.room);
        let most = if self.batch.scope == PassScope::All { self.room } else { for_workers };
        let mut locked = Vec::new();
        if due && most > 0 {
            locked = self.store.db.lock_due_states(self.batch.now, most)?;
            self.cache.take_prefetched(&locked);
        }
        if starved && for_workers > 0 {
            let except = &shut_out(self.batch.reserve, self.node.workers);
            let eligible = Eligible { labels: self.node.labels, except };
            let starved = self.store.db.lock_starved_states(eligible, for_workers)?;
            locked = longest_waiting(locked, starved, most);
        }
        self.open(&locked)?;
        self.room -= locked.len();
        self.store
            .expect_runs(locked.iter().filter(|row| row.timing.starved_since.is_none()).count());
        self.node.takes_new_runs = true;
        for (position, row) in locked.iter().enumerate() {
            let share = self.node.workers.div_ceil(locked.len() - position);
            self.decide(row.id, share, [].into_iter())?;
        }
        Ok(())
    }

    /// Decides the workflows that this pass has woken, so that a wait list moves by more than one
    /// place in a commit. Any that it does not get to are made due for a later pass.
    pub(super) fn take_woken(&mut self) -> Result<()> {
        for _ in 0..self.room {
            let Some(&id) = self.pending.wake.first().filter(|_| self.node.workers > 0) else {
                break;
            };
            if !self.cache.is_open(id) {
                let locked = self.store.db.try_lock_states(&[id])?;
                self.open(&locked)?;
                self.store.expect_runs(0);
            }
            self.pending.wake.retain(|other| *other != id);
            self.decide(id, self.node.workers, [].into_iter())?;
        }
        Ok(())
    }
}
