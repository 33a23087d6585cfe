//! Places in concurrency groups, and the wait lists of groups and allowances.
//!
//! A workflow is on at most one wait list. Whoever frees something or changes a list wakes one
//! workflow that can go on, whose decision wakes the next. So whatever is free always reaches
//! somebody who can use it.

use crate::state::Waiter;
use crate::{Account, Decision, QueueId, Resource, Result, Run, earlier};

impl Decision<'_> {
    pub(super) fn take_place(&mut self, run: &mut Run) -> Result<()> {
        run.group =
            self.current()?.concurrency_group.clone().filter(|_| run.queue != QueueId::LENT);
        if let Some(name) = &run.group {
            self.store.group(name)?.started += 1;
        }
        match self.loaded.state.waits_for {
            Some(Resource::Group(_)) => self.leave_wait_list(),
            // The workflow's other queues keep their positions among an allowance's waiters.
            _ => Ok(()),
        }
    }

    /// Tells the waiters of each allowance that a run starts.
    pub(super) fn pass_waiters(&mut self, run: &Run) -> Result<()> {
        let workflow = self.definition(run.revision)?;
        for account in self.store.accounts(&workflow.project)? {
            account.waiters.note_start((self.loaded.id, run.queue), run.id, run.policy.budget());
        }
        Ok(())
    }

    pub(super) fn free_place(&mut self, run: &mut Run) -> Result<()> {
        if let Some(name) = run.group.take() {
            let group = self.store.group(&name)?;
            group.started = group.started.saturating_sub(1);
            self.effects.wake.extend(group.waiting.front().filter(|id| **id != self.loaded.id));
        }
        Ok(())
    }

    /// Puts the workflow on the wait list of this resource, and on no other.
    pub(crate) fn wait_for(&mut self, resource: Option<Resource>) -> Result<()> {
        let state = &self.loaded.state;
        // A run that lost its position whenever workers were short could starve.
        let stays = |old: &Resource| {
            matches!(old, Resource::Allowance { .. }) && self.waits.worker && !state.stranded
        };
        let resource = resource.or_else(|| state.waits_for.clone().filter(stays));
        if state.waits_for != resource {
            self.leave_wait_list()?;
            if let Some(Resource::Group(name)) = &resource {
                self.store.group(name)?.waiting.push_back(self.loaded.id);
            }
            self.loaded.state.waits_for = resource;
        }
        let waiters = std::mem::take(&mut self.waits.waiters);
        self.update_waiters(waiters, true)
    }

    pub(crate) fn leave_wait_list(&mut self) -> Result<()> {
        self.update_waiters(Vec::new(), false)?;
        if let Some(Resource::Group(name)) = self.loaded.state.waits_for.take() {
            let (id, list) = (self.loaded.id, &mut self.store.group(&name)?.waiting);
            // The list may be long, but the workflow is nearly always first, so stop at the match.
            list.iter().position(|waiting| *waiting == id).and_then(|at| list.remove(at));
            self.effects.wake.extend(list.front());
        }
        Ok(())
    }

    /// Replaces the workflow's entries in the allowance that it waits for, if there is one. If it
    /// `stays`, it also keeps the entries of runs that now wait for a worker.
    fn update_waiters(&mut self, waiters: Vec<Waiter>, stays: bool) -> Result<()> {
        let (id, state) = (self.loaded.id, &self.loaded.state);
        let Some(Resource::Allowance { project, account }) = &state.waits_for else {
            return Ok(());
        };
        let is_awaited = |found: &&mut Account| found.id == *account;
        let Some(account) = self.store.accounts(project)?.into_iter().find(is_awaited) else {
            return Ok(());
        };
        account.roll(self.now);
        account
            .waiters
            .update(id, waiters, |queue| stays && state.queue(queue).starved_since.is_some());
        match account.next_to_wake() {
            // One of its own runs was judged before the list changed.
            Some(next) if next == id => {
                self.waits.until = earlier(self.waits.until, Some(self.now))
            }
            next => self.effects.wake.extend(next),
        }
        Ok(())
    }
}
