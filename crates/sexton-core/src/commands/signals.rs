//! What other workflows ask of this one.

use jiff::civil::Date;
use sexton_workflow::Status;

use crate::{
    Cause, ChildCall, Decision, Ending, QueueId, Reason, Reply, Requester, Result, Run, Signal,
    StepStatus,
};

impl Decision<'_> {
    pub(crate) fn take_signal(&mut self, signal: Signal) -> Result<()> {
        match signal {
            Signal::Fire { trigger, payload } => self.fire(&trigger, payload, None).map(drop),
            Signal::Call(call) => self.start_child(*call),
            Signal::Cancel { run, parent, twice } => self.change(run, |this, run| {
                let message = format!("Its parent, run {parent}, no longer waits for it.");
                let ending = Ending::new(Status::Canceled, Reason::Canceled, message);
                if twice { this.stop_at_once(run, ending) } else { this.stop(run, ending) }
            }),
            Signal::Await { date, requester, .. } => self.await_success(date, &requester),
            Signal::Reply(id, reply) => self.for_execution(id, StepStatus::Waiting, |this, run| {
                this.take_reply(run, id.task(), *reply)?;
                this.conclude(run)
            }),
        }
    }

    fn start_child(&mut self, call: ChildCall) -> Result<()> {
        let ChildCall { workflow, inputs, date, asked_by, parent } = call;
        let current = self.current()?;
        let inputs =
            match inputs.map(|inputs| current.fit_inputs(&inputs.unpack_values())).transpose() {
                Ok(inputs) => inputs.unwrap_or_default(),
                Err(problems) => {
                    let why = format!("its inputs do not fit {workflow}: {problems}");
                    self.effects.signals.push(parent.requester.reply(Reply::Refused(why)));
                    return Ok(());
                }
            };
        let is_lent =
            current.concurrency_group.as_ref().is_some_and(|it| parent.groups.contains(it));
        let queue = if is_lent { QueueId::LENT } else { QueueId::SUBMITTED };
        let mut run = self.new_run(queue, None, Cause::Parent)?;
        run.inputs = (!inputs.is_empty()).then(|| inputs.into());
        (run.date, run.asked_by, run.parent) = (Some(date), asked_by, Some(Box::new(parent)));
        self.loaded.state.children += 1;
        self.tell_parent(&run);
        self.admit(run).map(drop)
    }

    /// Tells a requester of this workflow's success for a date, now or when it comes.
    fn await_success(&mut self, date: Date, requester: &Requester) -> Result<()> {
        // The store does not have the runs that have ended since it was last written.
        let unwritten = self.loaded.changed().find(|run| run.is_success_for(date)).cloned();
        let found: Option<Run> = match unwritten {
            None => self.store.success(self.loaded.id, date)?,
            found => found,
        };
        match found {
            Some(run) => self.tell_of_success(requester, &run),
            None => {
                self.loaded.state.is_awaited = true;
                Ok(self.store.flow().add_requester(self.loaded.id, date, requester)?)
            }
        }
    }

    /// Refuses those that wait for a workflow which is being deleted.
    pub(crate) fn turn_requesters_away(&mut self) -> Result<()> {
        for requester in self.store.flow().take_requesters(self.loaded.id, None)? {
            let why = format!("the workflow `{}` has been deleted", self.loaded.state.name);
            self.effects.signals.push(requester.reply(Reply::Refused(why)));
        }
        Ok(())
    }
}
