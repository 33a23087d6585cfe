//! Gate 2: a run gets its trigger's inputs, which must fit the workflow.

use jiff::civil::Date;
use sexton_workflow::{PackedJson, Problem, Problems, Status, Trigger, TriggerKind};

use crate::gates::Verdict;
use crate::state::StoppedStatus;
use crate::{Cause, Decision, Gate, QueueId, QueueKind, Reason, Refusal, Result, Run, conflict};

/// The date of the run that a payload describes.
pub(crate) fn date_in(payload: &PackedJson) -> Option<Date> {
    #[derive(serde::Deserialize)]
    struct Upstream {
        date: Date,
    }
    serde_json::from_str(payload.json()).ok().map(|it: Upstream| it.date)
}

fn unfit(message: String) -> Verdict {
    Verdict::end(Status::Skipped, Reason::Inputs, message)
}

impl Decision<'_> {
    /// Gives a run its trigger's inputs. Those of any trigger but a schedule are templates.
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
        match inputs {
            Ok(inputs) => run.inputs = (!inputs.is_empty()).then(|| inputs.into()),
            Err(problems) => return Ok(Err(problems)),
        }
        self.give_date(run, Some(trigger))
    }

    /// Gives a run the date of its trigger's or its workflow's template. Only the trigger's can
    /// change a date that the run has inherited, and a rerun keeps its date.
    pub(crate) fn give_date(
        &mut self,
        run: &mut Run,
        trigger: Option<&Trigger>,
    ) -> Result<Result<(), Problems>> {
        let workflow = self.definition(run.revision)?;
        let own = trigger.and_then(|trigger| trigger.date.as_ref());
        let template = own.or(workflow.date.as_ref().filter(|_| run.date.is_none()));
        let Some(template) = template.filter(|_| run.cause != Cause::Rerun) else {
            return Ok(Ok(()));
        };
        Ok(match self.scope(run, &workflow).date(template) {
            Ok(date) => {
                run.date = Some(date);
                Ok(())
            }
            Err(error) => Err(Problem::new("template", "date", error.0).into()),
        })
    }

    /// Gives a schedule's run its inputs. If they no longer fit, the run ends and the trigger
    /// stops. Returns whether they fit.
    pub(crate) fn fit_inputs(
        &mut self,
        run: &mut Run,
        index: usize,
        trigger: &Trigger,
    ) -> Result<bool> {
        match self.give_inputs(run, trigger)? {
            Ok(()) => Ok(true),
            Err(problems) => {
                let message = format!("Its inputs no longer fit the workflow: {problems}");
                self.stop_trigger(index, StoppedStatus::NeedsAttention(message.clone()))?;
                self.apply_verdict(run, Gate::Inputs, unfit(message))
            }
        }
    }

    /// The run for a webhook's delivery, a monitor's match or another workflow's ending. If its
    /// inputs do not fit, a webhook's sender is refused. The other two have no sender, so their run
    /// is skipped.
    pub(crate) fn fired_run(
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
        run.date = trigger.after().and_then(|after| match after.all.first() {
            Some(first) => date_in(&payload.unpack_values().remove(first)?.into()),
            None => date_in(&payload),
        });
        (run.payload, run.event) = (Some(payload), event);
        match self.give_inputs(&mut run, trigger)? {
            Ok(()) => {}
            // A forecast does not know the outputs that the inputs are made of.
            Err(_) if self.rules.is_forecast() => {}
            Err(problems) if cause == Cause::Webhook => {
                return Err(Refusal::Invalid(problems).into());
            }
            Err(problems) => {
                let message = format!("Its inputs do not fit the workflow: {problems}");
                self.apply_verdict(&mut run, Gate::Inputs, unfit(message))?;
            }
        }
        Ok(run)
    }
}
