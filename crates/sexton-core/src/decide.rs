//! The two halves of a decision: applying inputs, and settling.
//!
//! - Applying an input starts no step, with one exception: a change to a schedule first lets the
//!   slots that were due before it arrive.
//! - Settling leaves the workflow with a `wake_at` for everything that time alone will bring.
//! - A decision that reaches its limit of changes asks for the next decision at once.
//! - If the store fails, the loaded workflow may be half changed, and must be loaded again.

use crate::{
    Decision, Effects, Error, Input, Phase, Refusal, Result, RunId, Unavailable, conflict, earlier,
};

impl Decision<'_> {
    /// Takes one input. If it is a command that makes or changes a run, returns that run.
    pub fn apply(&mut self, input: Input) -> Result<Result<Option<RunId>, Refusal>, Unavailable> {
        let bounce = input.bounce();
        match self.dispatch(input) {
            Ok(run) => Ok(Ok(run)),
            Err(Error::Refused(refusal)) => {
                self.effects.actions.extend(bounce);
                Ok(Err(refusal))
            }
            Err(Error::Unavailable(error)) => Err(error),
        }
    }

    fn dispatch(&mut self, input: Input) -> Result<Option<RunId>> {
        let (name, is_save) = (&self.loaded.state.name, matches!(input.inner(), Input::Save(_)));
        if self.loaded.state.deleting && is_save {
            return conflict(format!("`{name}` is being deleted; try again shortly"));
        }
        if (self.loaded.state.deleting || !self.loaded.state.exists()) && !is_save {
            if let Input::Signal(signal) = &input {
                self.effects.signals.extend(signal.bounce());
            }
            return Err(Refusal::no_workflow(&self.loaded.state.name).into());
        }
        self.follow_rules()?;
        if input.run().is_none() {
            self.follow_pauses()?;
        }
        let done = |()| None;
        match input {
            Input::Wake(run) => self.wake(run).map(done),
            Input::Finished(execution, report) => self.finished(execution, report).map(done),
            Input::Used(execution, usage) => self.used(execution, usage).map(done),
            Input::Reserve(execution, call) => self.reserve(execution, call).map(done),
            Input::Call(execution, ticket, request) => {
                self.take_call_request(execution, ticket, *request).map(done)
            }
            Input::Lost { run, node, rescue } => self.lost(run, node, &rescue).map(done),
            Input::Strand => {
                self.strand();
                Ok(None)
            }
            Input::Signal(signal) => self.take_signal(signal).map(done),

            Input::Provided(precondition, input) => {
                self.loaded.state.check(&precondition)?;
                self.dispatch(*input)
            }
            Input::Permitted(permit, input) => {
                self.check_permit(&permit, input.inner())?;
                self.dispatch(*input)
            }

            Input::Save(save) => self.save(save).map(done),
            Input::Deploy { version, by } => self.deploy(version, by).map(done),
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
            Input::Book { trigger, run_time, change } => {
                self.book(trigger.as_deref(), run_time, change).map(done)
            }
            Input::SetWindow(window) => {
                self.set_window(window);
                Ok(None)
            }
            Input::LiftWindow { by } => self.lift_window(by).map(done),
            Input::EndLift => {
                self.loaded.state.lift = None;
                Ok(None)
            }

            Input::Submit { inputs, date, by } => self.submit(&inputs, date, by).map(Some),
            Input::RunNow { trigger, by } => self.run_now(&trigger, by).map(Some),
            Input::Fire { trigger, payload, event } => {
                self.fire(&trigger, payload, event, None).map(Some)
            }
            Input::Rerun(run, repair) => self.rerun(run, &repair).map(Some),
            Input::Backfill { trigger, from, until, options, by } => {
                self.begin_backfill(&trigger, from, until, options, by).map(done)
            }
            Input::CancelBackfill { trigger, by } => self.cancel_backfill(&trigger, &by).map(done),
            Input::Answer(run, answer) => self.answer_approval(run, &answer).map(|()| Some(run)),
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
        if !self.loaded.state.exists() {
            return Ok(());
        }
        if self.loaded.state.deleting {
            return self.continue_deletion();
        }
        let workers = self.node.workers;
        self.loaded.state.stranded &= !self.has_worker();
        self.follow_rules()?;
        self.continue_rewinding()?;
        self.continue_cancellations()?;
        if self.node.passive {
            self.advance_started()?;
            self.loaded.state.wake_at = Some(self.now);
            return Ok(());
        }
        self.end_grace()?;
        self.follow_pauses()?;
        self.update_hold();
        self.advance_started()?;
        self.advance_queues()?;
        self.take_slots(self.now)?;
        self.feed_backfills()?;
        // Any run that was marked for advancing since then gets its steps in this decision too.
        // It may end there, which lets the runs behind it go on.
        while !self.to_advance.is_empty() {
            self.advance_started()?;
            self.advance_queues()?;
            self.feed_backfills()?;
        }
        self.warn_of_coverage()?;
        let window_warning = self.warn_of_window_coverage();
        debug_assert!(self.follow_ups.is_empty(), "a run ended and was not put back");

        let hold_changes = self.update_hold();
        let resource = self.waits.resource.take();
        self.wait_for(resource)?;
        let mut wake_at = earlier(self.waits.until, earlier(hold_changes, window_warning));
        wake_at = earlier(wake_at, self.loaded.state.grace_ends());
        for index in 0..self.loaded.state.triggers.len() {
            wake_at = earlier(wake_at, self.trigger_wake(index)?);
        }
        let (now, has_more) = (self.now, self.is_at_change_limit());
        let state = &mut self.loaded.state;
        state.wake_at = if has_more { Some(now) } else { wake_at };
        // A workflow that got a worker goes to the back, so that its backlog starves no other.
        let since = state.starved_since.filter(|_| self.node.workers == workers).unwrap_or(now);
        let starved = self.waits.worker || state.count(&[Phase::Ready]) > 0;
        state.starved_since = starved.then_some(since);
        Ok(())
    }
}
