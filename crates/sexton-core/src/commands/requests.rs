//! Runs that somebody asks for or cancels.

use jiff::civil::Date;
use sexton_workflow::{PackedJson, Status, TriggerKind, Values};

use crate::gates::Verdict;
use crate::{
    Cause, Decision, Ending, Gate, Origin, QueueId, QueueKind, Reason, Refusal, Result, RunId,
    conflict,
};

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
        origin: Option<Origin>,
    ) -> Result<RunId> {
        let (index, trigger) = self.find_trigger(id)?;
        let state = &self.loaded.state.triggers[index];
        let inactive = (!state.is_active()).then(|| state.status().to_string().replace('_', " "));
        // A webhook's sender hears of the refusal. Nobody would hear of it for an `after` trigger.
        if inactive.is_some() && trigger.after().is_none() {
            return conflict(format!("the trigger `{id}` is paused or stopped"));
        }
        self.check_file_for(&trigger)?;
        let mut run = self.fired_run(index, &trigger, payload, event)?;
        run.origin = origin;
        if let Some(status) = inactive.filter(|_| run.status.is_waiting()) {
            let message =
                format!("Its trigger was not active ({status}). A rerun makes up for it.");
            let verdict = Verdict::end(Status::Skipped, Reason::TriggerInactive, message);
            self.apply_verdict(&mut run, Gate::Missed, verdict)?;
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

pub(super) fn canceled_by(by: &str) -> Ending {
    Ending::new(Status::Canceled, Reason::Canceled, format!("Canceled by {by}."))
}
