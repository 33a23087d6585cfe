//! Runs that somebody asks for or cancels.

use jiff::civil::Date;
use sexton_workflow::{Overlap, PackedJson, Status, Step, StepKind, TriggerKind, Values};

use crate::{
    Cause, Change, Decision, Ending, QueueId, QueueKind, Reason, Refusal, Result, Run, RunId,
    StepState, StepStatus, conflict,
};

/// How many reruns back a rerun looks for a run's folder.
const MOST_CONTINUED: usize = 20;

impl Decision<'_> {
    pub(crate) fn submit(
        &mut self,
        inputs: &Values,
        date: Option<Date>,
        by: String,
    ) -> Result<RunId> {
        let inputs = self.current()?.fit_inputs(inputs).map_err(Refusal::Invalid)?;
        let mut run = self.new_run(QueueId::SUBMITTED, None, Cause::Submitted)?;
        run.inputs = (!inputs.is_empty()).then(|| inputs.into());
        (run.date, run.asked_by) = (date, Some(by));
        self.give_date(&mut run, None)?.map_err(Refusal::Invalid)?;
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
        let date = self.date_of(&old)?;
        let mut run = Box::new(Run {
            date: Some(date),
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
            run.steps = workflow.steps.iter().zip(&old.steps).map(|it| kept(id, it)).collect();
            run.folder_node = old.folder_node;
            run.continues = [id].into_iter().chain(old.continues).take(MOST_CONTINUED).collect();
            let steps = (0..run.steps.len()).filter(|step| run.steps[*step].is_done()).collect();
            self.effects.changes.push(Change::KeepOutputs { from: id, to: run.id, steps });
        }
        self.admit(run)
    }

    pub(crate) fn cancel(&mut self, id: RunId, by: &str) -> Result<()> {
        self.change(id, |this, run| match run.status {
            status if status.is_ended() => {
                conflict(format!("run {id} has already ended: it is {status}"))
            }
            // A second cancel stops `finally` too, but only once that has begun. So one that is
            // sent twice by accident still leaves the clean-up to be done.
            _ if std::mem::replace(&mut run.was_canceled, true) => {
                this.stop_at_once(run, canceled_by(by))
            }
            _ => this.stop(run, canceled_by(by)),
        })
    }
}

/// The state in which a step begins a rerun of what failed in the run `from`.
fn kept(from: RunId, (step, old): (&Step, &StepState)) -> StepState {
    let has_stopped = matches!(step.kind, StepKind::Stop(_)) && old.status == StepStatus::Succeeded;
    match &old.items {
        _ if step.finally || has_stopped => StepState::default(),
        // Even if all have succeeded, as the items have the step's output.
        Some(items) => {
            StepState { items: Some(items.for_rerun(from).into()), ..StepState::default() }
        }
        None if old.status.is_done() => StepState { status: old.status, ..StepState::default() },
        None => StepState::default(),
    }
}

pub(super) fn canceled_by(by: &str) -> Ending {
    Ending::new(Status::Canceled, Reason::Canceled, format!("Canceled by {by}."))
}
