//! Gate 7: a place under `max_concurrent_runs`, and a free worker.

use sexton_time::format_duration;
use sexton_workflow::{Missed, Status};

use super::Ruling;
use crate::{
    Cause, Decision, Ending, Gate, NoticeKind, Phase, QueueKind, Reason, Resource, Result, Run,
    WaitList, after,
};

impl Decision<'_> {
    pub(super) fn place(&mut self, run: &mut Run) -> Result<Ruling> {
        let workflow = self.current()?;
        let group = workflow.concurrency_group.as_deref();
        let Some(most) = workflow.max_concurrent_runs.or(group.map(|_| 1)) else {
            return Ok(Ruling::Pass);
        };
        let leaving = self.would_replace(run)?.len() as u32;
        let is_full = |started: u32| started.saturating_sub(leaving) >= most;
        let queues =
            self.loaded.state.queues.iter().filter(|(id, _)| id.kind() != QueueKind::Probe);
        let own = queues.map(|(_, queue)| queue.count(&Phase::STARTED)).sum();
        let wait = |whose: &str| {
            let message = format!("It waits for a place: {whose} may have {most} started at once.");
            Ok(Ruling::Wait(Reason::MaxConcurrentRuns, message))
        };
        let Some(name) = group else {
            return if is_full(own) { wait("the workflow") } else { Ok(Ruling::Pass) };
        };
        let has_claim = leaving > 0 || self.loaded.state.queue(run.queue).replacing;
        let group = self.store.group(name)?;
        let full = is_full(group.started.max(own));
        // A free place goes to the workflow that has waited longest.
        let ahead = group.waiting.front().filter(|first| **first != self.loaded.id && !has_claim);
        if !full && ahead.is_none() {
            return Ok(Ruling::Pass);
        }
        self.effects.wake.extend(ahead.filter(|_| !full));
        self.waits.resource = Some(Resource::Group(name.to_owned()));
        wait(&format!("the group {name}"))
    }

    pub(super) fn worker(&mut self, run: &mut Run) -> Result<Ruling> {
        // A node with a later clock has made it, or this one's has stepped back.
        if run.cause == Cause::Schedule && run.scheduled_for > self.now {
            self.waits.wake_by(run.scheduled_for);
            return Ok(Ruling::Held);
        }
        let since = self.loaded.state.queue(run.queue).starved_since.unwrap_or(self.now);
        let approval = run.gates.iter().rfind(|note| note.gate == Gate::Approval);
        let joined = approval.map_or(run.created_at, |note| note.at);
        let missed_at = after(since.max(joined), run.policy.late_after());
        let can_miss = run.cause == Cause::Schedule && run.policy.missed() == Missed::Skip;
        if can_miss && since < self.now && missed_at <= self.now {
            let waited = format_duration(run.policy.late_after());
            let message = format!("It waited {waited} for a worker, and `missed` is `skip`.");
            return Ok(Ruling::End(Ending::new(Status::Missed, Reason::NoWorker, message)));
        }
        let mut replaced = self.would_replace(run)?.into_iter();
        let frees_one =
            replaced.any(|id| self.loaded.run(id).is_some_and(|old| old.node.is_some()));
        if frees_one || (self.node.takes_new_runs && self.has_worker()) {
            return Ok(Ruling::Pass);
        }
        self.waits.worker = true;
        if missed_at > self.now {
            self.waits.wake_by(missed_at);
        } else if since < self.now {
            self.notify_of_starvation(run);
        }
        let message = match self.loaded.state.runs_on.as_slice() {
            [] => "It waits for a free worker.".into(),
            labels => {
                format!("It waits for a free worker on a node labelled {}.", labels.join(", "))
            }
        };
        Ok(Ruling::Wait(Reason::NoWorker, message))
    }

    /// Says that a run has waited too long for a worker, once until its line gets one.
    fn notify_of_starvation(&mut self, run: &Run) {
        let state = &mut self.loaded.state;
        // That no node can take its runs has been said already.
        let Some(queue) = state.queues.get_mut(&run.queue).filter(|_| !state.stranded) else {
            return;
        };
        if !std::mem::replace(&mut queue.starvation_notified, true) {
            let body = format!(
                "Run {}, for {:.0}, has waited {} for a free worker. Raise `slots`, add a node, or give busy workflows a `max_concurrent_runs`.",
                run.id,
                run.scheduled_for,
                format_duration(run.policy.late_after())
            );
            let trigger = run.trigger.as_deref();
            self.notify(NoticeKind::NoWorker, trigger, Some(run.id), "waits for a worker", body);
        }
    }

    /// Says once that no node can take the runs. A node that can, on deciding, takes that back.
    pub(crate) fn strand(&mut self) {
        let state = &self.loaded.state;
        if !state.stranded && state.starved_since.is_some() && !self.has_worker() {
            let why = state.why_stranded();
            self.notify(NoticeKind::Workflow, None, None, "has runs that no node can take", why);
            self.loaded.state.stranded = true;
        }
    }

    /// Keeps what a line remembers about its first run, which has just been judged.
    pub(super) fn track_queue(&mut self, run: &Run, starved: bool) {
        let (stays, in_turn) = (run.phase() == Some(Phase::Queued), self.waits_its_turn(run));
        let Some(queue) = self.loaded.state.queues.get_mut(&run.queue) else { return };
        queue.replacing &= stays && queue.count(&[Phase::Stopping]) > 0;
        // Those behind it have been waiting for a worker too, unless they wait their turn.
        if stays || in_turn {
            queue.starved_since = starved.then(|| queue.starved_since.unwrap_or(self.now));
            queue.starvation_notified &= starved;
        }
    }

    pub(crate) fn take_place(&mut self, run: &mut Run) -> Result<()> {
        run.group = self.current()?.concurrency_group.clone();
        if let Some(name) = &run.group {
            self.store.group(name)?.started += 1;
        }
        self.leave_wait_list()
    }

    pub(crate) fn free_place(&mut self, run: &mut Run) -> Result<()> {
        if let Some(name) = run.group.take() {
            let group = self.store.group(&name)?;
            group.started = group.started.saturating_sub(1);
            self.effects.wake.extend(group.waiting.front().filter(|id| **id != self.loaded.id));
        }
        Ok(())
    }

    /// Puts the workflow on the wait list that its lines need, and on no other.
    pub(crate) fn update_wait_list(&mut self) -> Result<()> {
        if self.loaded.state.waits_for != self.waits.resource {
            self.leave_wait_list()?;
            let id = self.loaded.id;
            if let Some(resource) = self.waits.resource.take() {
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
            // It is nearly always the first of a list that may be long.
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
