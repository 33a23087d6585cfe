//! Keeps a `retry: false` step from being executed twice for one origin, by any runs.
//!
//! A rerun or a backfill that would do so is refused when it is asked for. This is the check when
//! the step begins, which also covers two reruns at once, and children and followers of a rerun.

use sexton_workflow::Step;

use crate::{Cause, Decision, Result, Run, RunId, TaskId};

impl Decision<'_> {
    /// Records that a run begins a step. Returns the other run that forbids this, if there is one.
    pub(super) fn claim(&mut self, run: &Run, step: &Step) -> Result<Option<RunId>> {
        if !step.is_once_only() || run.cause == Cause::Probe {
            return Ok(None);
        }
        let (workflow, store) = (self.loaded.id, self.store.flow());
        match store.begun_by(workflow, run.origin(), &step.id)? {
            None => Ok(store.add_begun(workflow, run, &step.id).map(|()| None)?),
            Some(other) => {
                Ok((other != run.id && !run.repeats.contains(&step.id)).then_some(other))
            }
        }
    }

    /// Takes the claim back, as the step did nothing.
    pub(super) fn unclaim(&mut self, run: &Run, step: &Step, task: TaskId) -> Result<()> {
        if step.is_once_only() && task.item.is_none() {
            self.store.flow().remove_begun(self.loaded.id, run, &step.id)?;
        }
        Ok(())
    }

    /// Whether a step may go on with the list of an earlier attempt or run. Only one rerun can take
    /// over the items that have not begun. Any other loses the list, and is then refused as usual.
    pub(super) fn keeps_its_list(
        &mut self,
        run: &mut Run,
        step: &Step,
        task: TaskId,
    ) -> Result<bool> {
        let has_work = run.steps[task.step].items.as_ref().is_some_and(|it| it.done < it.total);
        match if has_work { self.claim(run, step)? } else { None } {
            Some(other) if run.continues.contains(&other) => {
                self.store.flow().add_begun(self.loaded.id, run, &step.id)?
            }
            Some(_) => run.task_mut(task).items = None,
            None => {}
        }
        Ok(run.steps[task.step].items.is_some())
    }

    /// Ends a step that somebody has marked as done. Its `save` still applies.
    pub(super) fn succeed_as_marked(
        &mut self,
        run: &mut Run,
        step: &Step,
        task: TaskId,
    ) -> Result<()> {
        // It has been done by hand, so no later run may do it again.
        self.claim(run, step)?;
        let state = run.task_mut(task);
        (state.executions, state.not_executed) = (state.executions + 1, state.not_executed + 1);
        let output = state.marked.as_ref().map(|it| it.output.clone()).unwrap_or_default();
        self.succeed(run, task, step, output)
    }
}
