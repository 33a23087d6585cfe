//! Runs that somebody asks for, approves, rejects or cancels.

use sexton_workflow::{Overlap, PackedJson, Status, TriggerKind, Values};

use crate::gates::Verdict;
use crate::{
    Cause, Change, Decision, Ending, Gate, QueueId, QueueKind, Reason, Refusal, Result, Run, RunId,
    StepState, conflict,
};

impl Decision<'_> {
    pub(crate) fn submit(&mut self, inputs: &Values, by: String) -> Result<RunId> {
        let inputs = self.current()?.fit_inputs(inputs).map_err(Refusal::Invalid)?;
        let mut run = self.new_run(QueueId::SUBMITTED, None, Cause::Submitted)?;
        run.inputs = (!inputs.is_empty()).then(|| inputs.into());
        run.asked_by = Some(by);
        self.admit(run)
    }

    pub(crate) fn run_now(&mut self, id: &str, by: String) -> Result<RunId> {
        let (index, trigger) = self.find_trigger(id)?;
        let queue = QueueId::of(self.loaded.state.triggers[index].key, QueueKind::Live);
        let mut run = self.new_run(queue, Some(&trigger), Cause::RunNow)?;
        run.asked_by = Some(by);
        match trigger.kind {
            TriggerKind::Schedule(_) => drop(self.fit_inputs(&mut run, index, &trigger)?),
            _ => self.give_inputs(&mut run, &trigger)?.map_err(Refusal::Invalid)?,
        }
        self.admit(run)
    }

    pub(crate) fn fire(
        &mut self,
        id: &str,
        payload: PackedJson,
        event: Option<String>,
    ) -> Result<RunId> {
        let (index, trigger) = self.find_trigger(id)?;
        if !self.loaded.state.triggers[index].is_active() {
            return conflict(format!("the trigger `{id}` is paused or stopped"));
        }
        self.check_file_for(&trigger)?;
        let run = self.fired_run(index, &trigger, payload, event)?;
        self.admit(run)
    }

    /// A new run with an ended run's version, inputs and time.
    pub(crate) fn rerun(&mut self, id: RunId, failed_only: bool, by: String) -> Result<RunId> {
        let taken = self.take(id)?;
        let old = (*taken).clone();
        self.loaded.leave(taken);
        if let Some(why) = old.why_no_rerun() {
            return conflict(format!("run {id} {why}"));
        }
        if failed_only
            && !old.steps.is_empty()
            && old.steps.iter().all(|step| step.status.is_done())
        {
            return conflict(format!(
                "every step of run {id} succeeded, so there is nothing failed to rerun"
            ));
        }
        let owner = self.loaded.state.owner(old.queue);
        let queue = owner.map_or(QueueId::SUBMITTED, |_| old.queue.beside(QueueKind::Replay));
        let fresh = self.new_run(queue, None, Cause::Rerun)?;
        let kept = |step: &StepState| match step.status.is_done() {
            true => StepState { status: step.status, ..StepState::default() },
            false => StepState::default(),
        };
        let mut run = Box::new(Run {
            trigger: old.trigger,
            revision: old.revision,
            version: old.version,
            scheduled_for: old.scheduled_for,
            stands_for: old.stands_for,
            in_turn: owner.is_some() && old.policy.overlap() != Overlap::Allow,
            policy: old.policy,
            model: old.model,
            payload: old.payload,
            data_apart: old.data_apart,
            event: old.event,
            inputs: old.inputs,
            asked_by: Some(by),
            rerun_of: Some(id),
            ..*fresh
        });
        // A run that was turned away at gate 1 or 2 never got its inputs.
        let workflow = self.definition(run.revision)?;
        if run.data_apart && old.reason == Some(Reason::Inputs) {
            run.restore_data(self.store.data(id)?);
        }
        if run.data_apart {
            self.effects.changes.push(Change::KeepData { from: id, to: run.id });
        } else if run.inputs.is_none() && !workflow.inputs.is_empty() {
            let state = owner.map(|index| &self.loaded.state.triggers[index]);
            let Some(trigger) = state.and_then(|state| state.definition(&workflow)).cloned() else {
                return conflict(format!("run {id} never had inputs, and its trigger is gone"));
            };
            self.give_inputs(&mut run, &trigger)?.map_err(Refusal::Invalid)?;
        }
        if failed_only {
            run.steps = old.steps.iter().map(kept).collect();
            self.effects.changes.push(Change::KeepOutputs { from: id, to: run.id });
        }
        self.admit(run)
    }

    pub(crate) fn answer_approval(&mut self, id: RunId, approved: bool, by: &str) -> Result<()> {
        // A deadline that has just passed wins, whether or not the run has been woken yet.
        self.change(id, |this, run| match run.status {
            Status::AwaitingApproval => this.end_if_overdue(run).map(drop),
            _ => Ok(()),
        })?;
        self.change(id, |this, run| {
            if run.status != Status::AwaitingApproval {
                return conflict(format!("run {id} is {}, not awaiting approval", run.status));
            }
            if !approved {
                let verdict =
                    Verdict::end(Status::Rejected, Reason::Approval, format!("Rejected by {by}."));
                return this.apply_verdict(run, Gate::Approval, verdict).map(drop);
            }
            this.apply_verdict(
                run,
                Gate::Approval,
                Verdict::PassWithNote(format!("Approved by {by}.")),
            )?;
            (run.status, run.approved, run.approve_by) = (Status::Queued, true, None);
            (run.reason, run.message) = (None, None);
            this.end_if_overdue(run).map(drop)
        })
    }

    pub(crate) fn cancel(&mut self, id: RunId, by: &str) -> Result<()> {
        self.change(id, |this, run| match run.status {
            status if status.is_ended() => {
                conflict(format!("run {id} has already ended: it is {status}"))
            }
            _ => this.stop(run, canceled_by(by)),
        })
    }
}

pub(super) fn canceled_by(by: &str) -> Ending {
    Ending::new(Status::Canceled, Reason::Canceled, format!("Canceled by {by}."))
}
