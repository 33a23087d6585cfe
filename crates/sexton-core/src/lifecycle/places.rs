//! Places in concurrency groups, and the wait lists of groups and allowances.
//!
//! A workflow is on at most one wait list. Whoever frees a place or leaves a list wakes the list's
//! first workflow, so a free place always reaches somebody who can use it.

use crate::{Decision, QueueId, Resource, Result, Run, WaitList};

impl Decision<'_> {
    pub(super) fn take_place(&mut self, run: &mut Run) -> Result<()> {
        run.group =
            self.current()?.concurrency_group.clone().filter(|_| run.queue != QueueId::LENT);
        if let Some(name) = &run.group {
            self.store.group(name)?.started += 1;
        }
        self.leave_wait_list()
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
        if self.loaded.state.waits_for != resource {
            self.leave_wait_list()?;
            let id = self.loaded.id;
            if let Some(resource) = resource {
                self.wait_list(&resource)?.into_iter().for_each(|list| list.push_back(id));
                self.loaded.state.waits_for = Some(resource);
            }
        }
        Ok(())
    }

    pub(crate) fn leave_wait_list(&mut self) -> Result<()> {
        let id = self.loaded.id;
        if let Some(resource) = self.loaded.state.waits_for.take()
            && let Some(list) = self.wait_list(&resource)?
        {
            // The list may be long, but the workflow is nearly always first, so stop at the match.
            list.iter().position(|waiting| *waiting == id).and_then(|at| list.remove(at));
            let next = list.front().copied();
            self.effects.wake.extend(next);
        }
        Ok(())
    }

    /// `None` for an allowance that has been removed.
    fn wait_list(&mut self, resource: &Resource) -> Result<Option<&mut WaitList>> {
        Ok(match resource {
            Resource::Group(name) => Some(&mut self.store.group(name)?.waiting),
            Resource::Allowance { project, account } => {
                let mut accounts = self.store.accounts(project)?.into_iter();
                accounts.find(|found| found.id == *account).map(|found| &mut found.waiting)
            }
        })
    }
}
