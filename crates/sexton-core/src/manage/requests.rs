//! Runs that somebody asks for, or asks to end.

use sexton_workflow::{
    Overlap, PackedJson, Problem, Problems, Status, Trigger, TriggerKind, Values,
};

use crate::{
    Cause, Change, Decision, Ending, Gate, QueueId, QueueKind, Reason, Refusal, Result, Run, RunId,
    StepState, conflict,
};

impl Decision<'_> {
    fn admit(&mut self, mut run: Box<Run>) -> Result<RunId> {
        let id = run.id;
        if run.status.is_waiting() {
            self.arrive(&mut run)?;
        }
        self.put(run);
        Ok(id)
    }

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
        let run = self.signalled_run(index, &trigger, payload, event)?;
        self.admit(run)
    }

    /// The run for a delivery, a match or another workflow's ending. If its inputs do not fit, a
    /// webhook's sender is told so; for the others there is only the run's record to tell.
    pub(super) fn signalled_run(
        &mut self,
        index: usize,
        trigger: &Trigger,
        payload: PackedJson,
        event: Option<String>,
    ) -> Result<Box<Run>> {
        let cause = match trigger.kind {
            TriggerKind::Webhook(_) => Cause::Webhook,
            TriggerKind::Monitor(_) => Cause::Monitor,
            TriggerKind::After(_) => Cause::After,
            TriggerKind::Schedule(_) => return conflict(format!("`{}` is a schedule", trigger.id)),
        };
        let queue = QueueId::of(self.loaded.state.triggers[index].key, QueueKind::Live);
        let mut run = self.new_run(queue, Some(trigger), cause)?;
        (run.payload, run.event) = (Some(payload), event);
        match self.give_inputs(&mut run, trigger)? {
            Ok(()) => {}
            Err(problems) if cause == Cause::Webhook => {
                return Err(Refusal::Invalid(problems).into());
            }
            Err(problems) => {
                let message = format!("Its inputs do not fit the workflow: {problems}");
                self.turn_away(
                    &mut run,
                    Gate::Inputs,
                    Ending::new(Status::Skipped, Reason::Inputs, message),
                )?;
            }
        }
        Ok(run)
    }

    /// Gives a run its trigger's inputs, which are templates unless it is a schedule.
    pub(crate) fn give_inputs(
        &mut self,
        run: &mut Run,
        trigger: &Trigger,
    ) -> Result<Result<(), Problems>> {
        let workflow = self.definition(run.revision)?;
        let inputs = match trigger.kind {
            TriggerKind::Schedule(_) => workflow.fit_inputs(&trigger.inputs),
            _ => match self.scope(run, &workflow).values(&trigger.inputs) {
                Ok(rendered) => workflow.fit_inputs(&rendered),
                Err(error) => Err(Problem::new("template", "inputs", error.to_string()).into()),
            },
        };
        Ok(inputs.map(|inputs| run.inputs = (!inputs.is_empty()).then(|| inputs.into())))
    }

    /// A new run with an ended run's version, inputs and time.
    pub(crate) fn rerun(&mut self, id: RunId, failed_only: bool, by: String) -> Result<RunId> {
        let taken = self.take(id)?;
        let old = (*taken).clone();
        self.loaded.leave(taken);
        if !old.status.is_ended() {
            return conflict(format!(
                "run {id} is {}; only a run that has ended can be rerun",
                old.status
            ));
        }
        if old.cause == Cause::Probe {
            return conflict(format!("run {id} is a monitor's probe, which cannot be rerun"));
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
