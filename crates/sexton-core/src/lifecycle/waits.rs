//! The one stored wait, which serves timers, files, probes, approvals, children and items.
//!
//! - A wait begins with a worker's report, since its templates must be rendered. From then on it
//!   holds no worker, and its task keeps the same execution until it ends.
//! - It ends by time, by a poll, by a person's answer or by a signal. `succeed` and `record` are the
//!   only ways out, besides the end of the run.
//! - A poll that a crash cuts short is simply made again.
//! - A file or a probe gets one last poll at the time to give up, however late that is. So a rerun
//!   on the next day finds the file that came in the night.

use jiff::{SignedDuration, Timestamp};
use sexton_workflow::{DatedTime, Output, PackedOutput, Role, Step, StepKind, Wait};

use crate::{
    Awaited, Decision, NoticeKind, Outcome, Poll, Polling, Reply, Requester, Result, Run,
    StepStatus, StoredWait, TaskId, WaitFor, after, earlier,
};

/// Polls for a file come a tenth of the time so far apart, within these bounds.
const FILE_POLLS: (SignedDuration, SignedDuration) =
    (SignedDuration::from_secs(1), SignedDuration::from_secs(15));

/// When a step's timer ends, and when it gives up.
type WaitTimes = (Option<Timestamp>, Option<Timestamp>);

pub(super) fn failure(reason: &'static str, message: String) -> Outcome {
    Outcome::Failed { reason, message }
}

impl Decision<'_> {
    /// Makes a running task wait, as its worker has asked.
    pub(super) fn wait_on(
        &mut self,
        run: &mut Run,
        task: TaskId,
        step: &Step,
        wanted: WaitFor,
    ) -> Result<()> {
        let began = run.task(task).and_then(|state| state.started_at).unwrap_or(self.now);
        let (due, give_up_at) = match self.times_of(run, step, began)? {
            _ if matches!(wanted, WaitFor::Items { .. }) => (None, None),
            Ok(times) => times,
            Err(why) => return self.record(run, task, step, failure("no_coverage", why)),
        };
        let on = match (wanted, &step.kind) {
            (WaitFor::Poll(poll), _) => return self.polled(run, task, step, poll, give_up_at),
            (WaitFor::Items { total, pages }, _) => {
                self.add_items(run, task.step, total, &pages)?
            }
            (WaitFor::Approval { message }, _) => {
                let asks = message.as_ref().map_or(String::new(), |text| format!("{text}\n"));
                let by = give_up_at.map_or(String::new(), |at| format!(" by {at:.0}"));
                let body =
                    format!("{asks}Run {} goes on only if somebody approves it{by}.", run.id);
                let trigger = run.trigger.as_deref();
                self.notify(NoticeKind::Approval, trigger, Some(run.id), "needs approval", body);
                Awaited::Approval { message }
            }
            (WaitFor::Child { workflow, inputs }, _) => {
                match self.call(run, task, workflow, inputs)? {
                    Ok(child) => Awaited::Child(child),
                    Err(refusal) => return self.record(run, task, step, refusal),
                }
            }
            (WaitFor::Workflows, StepKind::Wait(Wait::Workflows(names))) => {
                let (date, requester) =
                    (self.date_of(run)?, self.requester(run, task, Role::Viewer)?);
                self.effects.signals.extend(names.iter().map(|name| requester.awaits(name, date)));
                Awaited::Workflows { missing: names.clone(), found: Default::default() }
            }
            (WaitFor::Time | WaitFor::Workflows, _) => Awaited::Time,
        };
        run.task_mut(task).wait_on(StoredWait { on, due, give_up_at });
        // A child takes over the reservation of its share.
        self.update_reservation(run)
    }

    /// `least` is the role that its request needs in the other workflow's project.
    pub(super) fn requester(&mut self, run: &Run, task: TaskId, least: Role) -> Result<Requester> {
        let reach = self.definition(run.revision)?.reach(least);
        let workflow = self.loaded.state.name.clone();
        Ok(Requester { workflow, execution: run.execution(task), reach })
    }

    /// The error says why a calendar cannot tell.
    fn times_of(
        &mut self,
        run: &Run,
        step: &Step,
        began: Timestamp,
    ) -> Result<Result<WaitTimes, String>> {
        let (date, workflow) = (self.date_of(run)?, self.definition(run.revision)?);
        let zone = run.zone_in(&workflow, &self.loaded.state);
        let instant = |time: &DatedTime| time.on(date, &zone, &self.rules.calendars);
        let times = || {
            let due = match &step.kind {
                StepKind::Wait(Wait::For(length)) => Some(after(began, *length)),
                StepKind::Wait(Wait::Until(time)) => Some(instant(time)?),
                _ => None,
            };
            let timeout = step.time_limit(&run.policy).map(|limit| after(began, limit));
            Ok((due, earlier(timeout, step.give_up_at.as_deref().map(instant).transpose()?)))
        };
        Ok(times())
    }

    /// Takes what a poll found.
    fn polled(
        &mut self,
        run: &mut Run,
        task: TaskId,
        step: &Step,
        poll: Poll,
        give_up_at: Option<Timestamp>,
    ) -> Result<()> {
        let (now, state) = (self.now, run.task_mut(task));
        let last = match state.wait.take().map(|wait| wait.on) {
            Some(Awaited::Poll(last)) => last,
            _ => Polling::default(),
        };
        let (stable, pause) = match step.kind {
            StepKind::Wait(Wait::File { stable, .. }) => {
                let so_far = now.duration_since(state.started_at.unwrap_or(now));
                (stable, (so_far / 10).clamp(FILE_POLLS.0, FILE_POLLS.1))
            }
            StepKind::Wait(Wait::Probe { every, .. }) => (SignedDuration::ZERO, every),
            _ => Default::default(),
        };
        let is_overdue = give_up_at.is_some_and(|at| at <= now);
        let (note, seen, due) = match poll {
            Poll::Matched(output) => return self.succeed(run, task, step, output),
            Poll::Files { fingerprint, paths, note } => {
                let same = last.seen.filter(|(seen, _)| *seen == fingerprint);
                let (_, since) = same.unwrap_or((fingerprint, now));
                if after(since, stable) <= now {
                    return self.succeed(run, task, step, paths);
                }
                (note, Some((fingerprint, since)), after(since, stable))
            }
            Poll::NotYet { note, at_least } => {
                let next = after(now, pause.max(at_least.unwrap_or_default()));
                (note, None, give_up_at.map_or(next, |at| at.min(next)))
            }
            Poll::NotBefore(at) => {
                ("the scenario says so".into(), None, give_up_at.map_or(at, |last| last.min(at)))
            }
        };
        if is_overdue && (seen.is_none() || last.is_overdue) {
            return self.record(run, task, step, failure("gave_up", format!("it gave up: {note}")));
        }
        let on = Awaited::Poll(Polling { polls: last.polls + 1, note, seen, is_overdue });
        state.wait_on(StoredWait { on, due: Some(due), give_up_at });
        Ok(())
    }

    /// Ends the waits that need only time or their items. Returns whether any has ended.
    pub(super) fn end_waits(&mut self, run: &mut Run, steps: &[Step]) -> Result<bool> {
        let (now, mut has_ended) = (self.now, false);
        let waiting = run.tasks().filter(|(_, state)| state.status == StepStatus::Waiting);
        let candidates = waiting.filter_map(|(task, state)| {
            let wait = state.wait.as_ref()?;
            let is_due = wait.next().is_some_and(|at| at <= now) && !wait.needs_worker();
            (is_due || wait.on == Awaited::Items).then_some(task)
        });
        for task in candidates.collect::<Vec<_>>() {
            let step = &steps[task.step];
            let Some(wait) = run.task(task).and_then(|state| state.wait.clone()) else { continue };
            let message = match &wait.on {
                Awaited::Items => {
                    has_ended |= self.end_items(run, task.step, step)?;
                    continue;
                }
                Awaited::Child(_) => {
                    self.cancel_child(run, task, false);
                    continue;
                }
                Awaited::Time if wait.next() == wait.due => None,
                Awaited::Approval { .. } => Some("nobody approved it in time".into()),
                Awaited::Workflows { missing, .. } => {
                    let (names, date) = (missing.join(", "), self.date_of(run)?);
                    Some(format!("it gave up: {names} had not succeeded for {date}"))
                }
                _ => Some("it gave up before its time came".into()),
            };
            match message {
                Some(message) => self.record(run, task, step, failure("gave_up", message))?,
                None => self.succeed(run, task, step, PackedOutput::default())?,
            }
            has_ended = true;
        }
        Ok(has_ended)
    }

    /// Ends a wait with success. A step that has `save` first needs a worker to render it.
    pub(crate) fn succeed(
        &mut self,
        run: &mut Run,
        task: TaskId,
        step: &Step,
        output: PackedOutput,
    ) -> Result<()> {
        if step.save.is_empty() || task.item.is_some() {
            return self.record(run, task, step, Outcome::Succeeded(output));
        }
        let state = run.task_mut(task);
        let on = Awaited::Save { output, child: state.wait.as_ref().and_then(|wait| wait.child()) };
        state.wait_on(StoredWait { on, due: None, give_up_at: None });
        Ok(())
    }

    /// Takes another workflow's reply to a waiting task.
    pub(crate) fn take_reply(&mut self, run: &mut Run, task: TaskId, reply: Reply) -> Result<()> {
        let workflow = self.definition(run.revision)?;
        let step = &workflow.steps[task.step];
        match (reply, run.task_mut(task).wait.as_mut().map(|wait| &mut wait.on)) {
            (Reply::Child { run: child, spent, end }, Some(Awaited::Child(_))) => {
                self.hear_from_child(run, task, step, child, spent, end)
            }
            (
                Reply::Succeeded { workflow, run: view },
                Some(Awaited::Workflows { missing, found }),
            ) => {
                missing.retain(|name| *name != workflow);
                found.insert(workflow, view.unpack());
                if !missing.is_empty() {
                    return Ok(());
                }
                let output = Output::Value(std::mem::take(found).into());
                self.succeed(run, task, step, output.into())
            }
            (Reply::Refused(why), _) => self.record(run, task, step, failure("workflow", why)),
            _ => Ok(()),
        }
    }

    /// Has those that wait for this workflow's success on a run's date ask again. The store has the
    /// run by then, with its outputs.
    pub(super) fn tell_requesters(&mut self, run: &Run) -> Result<()> {
        if self.loaded.state.is_awaited {
            let date = self.date_of(run)?;
            for requester in self.store.flow().take_requesters(self.loaded.id, Some(date))? {
                self.effects.signals.push(requester.awaits(&self.loaded.state.name, date));
            }
        }
        Ok(())
    }
}
