//! Child runs, as their parent sees them, and what a child tells its parent.
//!
//! - A parent's task waits until the child has ended, also when the parent is being stopped. So no
//!   child outlives its parent.
//! - A child is canceled by its id, which the parent learns from the first reply. If it is unwanted
//!   before then, that reply is answered with the cancellation.
//! - Each reply carries all that the child has spent, so their order does not matter.

use sexton_workflow::{MAX_CALL_DEPTH, PackedJson, Role, Step, Usage};

use super::waits::failure;
use crate::{
    Awaited, ChildCall, ChildEnd, ChildWait, Decision, Outcome, Parent, Reason, Reply, Result, Run,
    RunId, Signal, TaskId,
};

impl Decision<'_> {
    /// Asks another workflow for a run. The error is the outcome of a call that cannot be made.
    pub(super) fn call(
        &mut self,
        run: &Run,
        task: TaskId,
        workflow: String,
        inputs: Option<PackedJson>,
    ) -> Result<Result<ChildWait, Outcome>> {
        let (mut earlier, mut groups) = (Vec::new(), Vec::from_iter(run.group.clone()));
        if let Some(parent) = &run.parent {
            earlier.extend(parent.earlier.iter().chain([&parent.requester.workflow]).cloned());
            groups.extend_from_slice(&parent.groups);
        }
        let chain = [&earlier[..], &[self.loaded.state.name.clone(), workflow.clone()]].concat();
        let depth = chain.len() - 1;
        let problem = match chain[..depth].contains(&workflow) {
            true => Some("form a cycle".to_owned()),
            false => {
                (depth > MAX_CALL_DEPTH).then(|| format!("nest more than {MAX_CALL_DEPTH} deep"))
            }
        };
        if let Some(problem) = problem {
            let message = format!("these calls {problem}: {}", chain.join(" calls "));
            return Ok(Err(failure("workflow", message)));
        }
        let share = self.share_for_child(run, task)?;
        let id = self.definition(run.revision)?.steps[task.step].id.clone();
        let item = run.items.get(&task).map(|it| format!("{} {}", it.position, it.value.json()));
        let requester = self.requester(run, task, Role::Operator)?;
        let call = ChildCall {
            origin: run.origin().via(&[&self.loaded.state.name, &id, &item.unwrap_or_default()]),
            repeats: run.repeats.clone(),
            workflow: workflow.clone(),
            inputs,
            date: self.date_of(run)?,
            asked_by: run.asked_by.clone(),
            parent: Parent { requester, earlier, groups, share },
        };
        self.effects.signals.push((workflow.clone(), Signal::Call(Box::new(call))));
        Ok(Ok(ChildWait { workflow, share, ..ChildWait::default() }))
    }

    /// Cancels a task's child, if it has one. With `twice`, the child's `finally` is stopped too.
    pub(super) fn cancel_child(&mut self, run: &mut Run, task: TaskId, twice: bool) {
        let parent = run.id;
        let Some(wait) = &mut run.task_mut(task).wait else { return };
        let Awaited::Child(child) = &mut wait.on else { return };
        if let Some(run) = child.run.filter(|_| twice || !child.is_unwanted) {
            self.effects
                .signals
                .push((child.workflow.clone(), Signal::Cancel { run, parent, twice }));
        }
        (child.is_unwanted, wait.give_up_at) = (true, None);
    }

    pub(super) fn hear_from_child(
        &mut self,
        run: &mut Run,
        task: TaskId,
        step: &Step,
        id: RunId,
        spent: Usage,
        end: Option<ChildEnd>,
    ) -> Result<()> {
        let (parent, wait) = (run.id, run.task_mut(task).wait.as_mut());
        let Some(Awaited::Child(child)) = wait.map(|wait| &mut wait.on) else { return Ok(()) };
        let more = spent - child.spent;
        child.spent += more;
        if child.run.replace(id).is_none() && child.is_unwanted && end.is_none() {
            let cancel = Signal::Cancel { run: id, parent, twice: false };
            self.effects.signals.push((child.workflow.clone(), cancel));
        }
        let (name, is_unwanted) = (child.workflow.clone(), child.is_unwanted);
        let outcome = match end {
            None => None,
            Some(ChildEnd::Succeeded(outputs)) => {
                self.succeed(run, task, step, outputs).map(|()| None)?
            }
            Some(_) if run.stopping.is_some() => Some(Outcome::Stopped),
            // Its `stop` step found nothing to do, which is no failure.
            Some(ChildEnd::Otherwise(ending)) if ending.reason == Reason::Stopped => {
                Some(Outcome::Skipped)
            }
            Some(_) if is_unwanted => Some(failure(
                "step_timeout",
                format!("run {id} of {name} passed the step's time limit"),
            )),
            Some(ChildEnd::Otherwise(ending)) => {
                let message =
                    format!("run {id} of {name} ended {}. {}", ending.status, ending.message);
                Some(failure("child_failed", message))
            }
        };
        if let Some(outcome) = outcome {
            self.record(run, task, step, outcome)?;
        }
        self.charge_for_child(run, more)
    }

    /// Tells a child's parent that it exists, what it has spent, and whether it has ended.
    pub(crate) fn tell_parent(&mut self, run: &Run) {
        let Some(parent) = &run.parent else { return };
        let end = run.status.is_ended().then(|| match run.ending() {
            Some(ending) => ChildEnd::Otherwise(ending),
            None => ChildEnd::Succeeded(run.outputs.clone().unwrap_or_default()),
        });
        let reply = Reply::Child { run: run.id, spent: run.spent(), end };
        self.effects.signals.push(parent.requester.reply(reply));
    }
}
