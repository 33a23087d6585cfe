//! What other workflows ask of this one.

use jiff::civil::Date;
use sexton_workflow::{PackedJson, Status, Values};

use crate::admission::date_in;
use crate::{
    Cause, ChildCall, Decision, Ending, Origin, QueueId, Reason, Reply, Requester, Result, Signal,
    StepStatus,
};

impl Decision<'_> {
    pub(crate) fn take_signal(&mut self, signal: Signal) -> Result<()> {
        if signal.request().is_some_and(|(_, by)| !by.reach.contains(&self.loaded.state.project)) {
            self.effects.signals.extend(signal.bounce());
            return Ok(());
        }
        match signal {
            Signal::Fire { trigger, payload, origin } => self.follow(&trigger, payload, origin),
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

    /// Takes the end of a run that an `after` trigger follows.
    ///
    /// Each success of a join's workflows is signalled after its commit, so the last signal finds
    /// them all. The claim on the date keeps any other from starting a second run.
    fn follow(&mut self, id: &str, payload: PackedJson, origin: Option<Origin>) -> Result<()> {
        let (index, trigger) = self.find_trigger(id)?;
        if !trigger.after().is_some_and(|after| after.is_join()) {
            return self.fire(id, payload, None, origin).map(drop);
        }
        let current = self.current()?;
        let mut follows = self.loaded.state.follows(&current).into_iter();
        let Some((_, join)) = follows.find(|(other, _)| other == id) else { return Ok(()) };
        let Some(date) = date_in(&payload) else { return Ok(()) };
        let mut runs = Values::new();
        for name in &join.all {
            let Some(run) = self.store.success(name, date)? else { return Ok(()) };
            let run = run.unpack();
            if !join.reach.contains(run["project"].as_str().unwrap_or_default()) {
                return Ok(());
            }
            runs.insert(name.clone(), run);
        }
        let key = self.loaded.state.triggers[index].key;
        if self.store.flow().claim_date(self.loaded.id, key, date)? {
            self.fire(id, runs.into(), None, None)?;
        }
        Ok(())
    }

    fn start_child(&mut self, call: ChildCall) -> Result<()> {
        let ChildCall { workflow, inputs, date, asked_by, parent, origin, repeats } = call;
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
        (run.origin, run.repeats) = (Some(origin), repeats);
        self.loaded.state.children += 1;
        self.tell_parent(&run);
        self.admit(run).map(drop)
    }

    /// Tells a requester of this workflow's success for a date, now or when it comes.
    fn await_success(&mut self, date: Date, requester: &Requester) -> Result<()> {
        let workflow = self.loaded.state.name.clone();
        // The store does not have the runs that have ended since it was last written.
        if self.loaded.changed().any(|run| run.is_success_for(date)) {
            self.effects.signals.push(requester.awaits(&workflow, date));
            return Ok(());
        }
        match self.store.success(&workflow, date)? {
            Some(run) => {
                self.effects.signals.push(requester.reply(Reply::Succeeded { workflow, run }));
                Ok(())
            }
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
