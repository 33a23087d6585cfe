//! Stopping a run, ending it, and counting its outcome for its trigger.

use sexton_workflow::Status;

use crate::decision::FollowUp;
use crate::{
    Action, Awaited, Cause, Decision, Ending, Finally, QueueKind, Result, Run, StepStatus, TaskId,
};

/// How many outcomes a trigger remembers, for showing at a glance.
const RECENT_OUTCOMES: usize = 10;

impl Decision<'_> {
    /// Stops a run's steps, and goes on to `finally`. It does nothing to a run that is there already.
    pub(crate) fn stop(&mut self, run: &mut Run, ending: Ending) -> Result<()> {
        if run.stopping.is_some() || run.status.is_ended() || run.finally.is_some() {
            return Ok(());
        }
        self.stop_tasks(run, Some(ending), false)
    }

    /// As [`Self::stop`], but also stops `finally` steps that have begun, its children's too.
    pub(crate) fn stop_at_once(&mut self, run: &mut Run, ending: Ending) -> Result<()> {
        let earlier = run.stopping.clone().or_else(|| run.finally.as_ref()?.ending.clone());
        match run.status.is_ended() {
            true => Ok(()),
            false => self.stop_tasks(run, earlier.or(Some(ending)), true),
        }
    }

    /// Ends a run without waiting for anything, and with no `finally`.
    pub(crate) fn abandon(&mut self, run: &mut Run, ending: Ending) -> Result<()> {
        run.finally.get_or_insert_default();
        self.stop_at_once(run, ending)?;
        self.abandon_executions(run)?;
        match run.stopping.clone() {
            Some(ending) => self.wrap_up(run, Some(ending)),
            None => Ok(()),
        }
    }

    /// Tells a run's running tasks and its children to stop, or wraps it up if there are none.
    pub(super) fn stop_tasks(
        &mut self,
        run: &mut Run,
        ending: Option<Ending>,
        twice: bool,
    ) -> Result<()> {
        let Some(ending) = ending.clone().filter(|_| run.is_executing() || run.has_children())
        else {
            return self.wrap_up(run, ending);
        };
        for (task, status) in open_tasks(run) {
            match (status, run.node) {
                (StepStatus::Running, Some(node)) => {
                    self.effects.actions.push(Action::Stop { execution: run.execution(task), node })
                }
                _ => self.cancel_child(run, task, twice),
            }
        }
        (run.reason, run.message) = (Some(ending.reason), Some(ending.message.clone()));
        (run.stopping, run.wake_at, run.wants_worker) = (Some(ending), None, false);
        Ok(())
    }

    /// For a run with no task running and no child: begins `finally`, or else ends the run.
    pub(super) fn wrap_up(&mut self, run: &mut Run, ending: Option<Ending>) -> Result<()> {
        // Items come before their steps.
        for (task, _) in open_tasks(run).into_iter().rev() {
            self.close_task(run, task)?;
        }
        run.steps.change_all(|step| step.not_before = None);
        (run.stopping, run.retry_at) = (None, None);
        let has_finally = run.started_at.is_some()
            && run.cause != Cause::Probe
            && self.definition(run.revision)?.steps.last().is_some_and(|step| step.finally);
        if !has_finally || run.finally.is_some() {
            return self.end(run, ending);
        }
        (run.reason, run.message) = ending.clone().map(|it| (it.reason, it.message)).unzip();
        (run.status, run.finally) = (Status::Running, Some(Box::new(Finally { ending })));
        self.to_advance.push(run.id);
        Ok(())
    }

    /// Takes a `stop` step. What executes and what children do is finished, but no wait matters now.
    pub(super) fn halt(&mut self, run: &mut Run, message: String) -> Result<()> {
        run.stop_message.get_or_insert(message);
        for step in 0..run.steps.len() {
            let awaited = run.steps[step].awaited();
            if awaited.is_some_and(|it| {
                !matches!(it, Awaited::Child(_) | Awaited::Items | Awaited::Save { .. })
            }) {
                self.close_task(run, TaskId::of(step))?;
            }
        }
        Ok(())
    }

    /// Ends a run that has not started, or has been wrapped up. With no ending, it has succeeded.
    pub(crate) fn end(&mut self, run: &mut Run, ending: Option<Ending>) -> Result<()> {
        if run.status.is_waiting() {
            self.note_hold(run);
        }
        (run.status, run.reason, run.message) = match ending {
            Some(Ending { status, reason, message }) => (status, Some(reason), Some(message)),
            None => (Status::Succeeded, None, None),
        };
        run.ended_at = Some(self.now);
        (run.wake_at, run.retry_at, run.approve_by, run.delayed_until) = (None, None, None, None);
        let home = run.node.filter(|_| run.is_pinned).or(run.folder_node);
        run.folder_node = home.filter(|_| run.status != Status::Succeeded);
        (run.node, run.is_pinned, run.handed_over_at) = (None, false, None);
        (run.wants_worker, run.finally, run.stop_message) = (false, None, None);
        run.awaits_approval = false;
        if run.started_at.is_some() {
            self.free_place(run)?;
            self.update_reservation(run)?;
        }
        if run.started_at.is_some() && run.queue.kind() == QueueKind::Live {
            self.loaded.state.stats_mut(run.queue).blocked = 0;
        }
        self.tell_parent(run);
        run.outputs = None;
        self.loaded.state.children -= u32::from(run.parent.is_some());
        if run.status == Status::Succeeded && run.cause != Cause::Probe {
            self.tell_requesters(run)?;
        }
        let date = self.date_of(run)?;
        self.notify_of_end(run, date);
        self.count_outcome(run);
        Ok(())
    }

    fn count_outcome(&mut self, run: &Run) {
        let state = &mut self.loaded.state;
        let owner = state.owner(run.queue);
        let failures = match owner {
            // Counted apart, or a healthy probe would hide the failures of the runs that it starts.
            Some(index) if run.cause == Cause::Probe => &mut state.triggers[index].probe_failures,
            _ => &mut state.stats_mut(run.queue).failures,
        };
        *failures = match run.status {
            Status::Succeeded => 0,
            status => failures.saturating_add(status.is_failure().into()),
        };
        let failures = *failures;
        if run.cause != Cause::Probe || run.status != Status::Succeeded {
            let outcomes = &mut state.stats_mut(run.queue).outcomes;
            if outcomes.len() == RECENT_OUTCOMES {
                outcomes.pop_front();
            }
            outcomes.push_back(run.status);
        }
        let Some(index) = owner else { return };
        for time in &run.run_times {
            if let Some(time) = state.triggers[index].run_times.get_mut(time) {
                time.last_outcome = Some(run.status);
            }
        }
        let most = run.policy.disable_after();
        if run.status.is_failure() && most > 0 && failures >= most {
            let what =
                if failures == 1 { "A run".into() } else { format!("{failures} runs in a row") };
            let why = format!("{what} failed (`disable_after`).");
            self.follow_ups.push(FollowUp::DisableTrigger { index, why });
        }
    }
}

/// The tasks that have begun and not ended, each with its status.
fn open_tasks(run: &Run) -> Vec<(TaskId, StepStatus)> {
    let open = run.tasks().filter(|(task, state)| match state.status {
        StepStatus::Pending => state.error.is_some() || task.item.is_some(),
        status => !status.is_ended(),
    });
    open.map(|(task, state)| (task, state.status)).collect()
}
