//! A run whose node is dead.
//!
//! Its requests and model calls have died with the node. Its commands may not have, so they are cut
//! short only once they are known to be gone. Until a node can attach to them all, the run keeps its
//! place.

use crate::{
    Action, Awaited, Decision, Machine, Outcome, Reason, Report, Rescue, Result, Run, Stage,
    StepStatus, steps_of,
};

const OUT_OF_REACH: &str = "Its node has stopped, and its commands may still be running. It goes on \
    when a node attaches to them, and is interrupted once they are known to have ended.";

impl Decision<'_> {
    pub(crate) fn rescue(&mut self, run: &mut Run, rescue: &Rescue) -> Result<()> {
        let (workflow, monitor) = (self.definition(run.revision)?, run.monitor.clone());
        let steps = steps_of(&workflow, monitor.as_deref());
        let running = run.tasks().filter(|(_, state)| state.status == StepStatus::Running);
        let running = Vec::from_iter(running.map(|(task, state)| (task, state.command.is_some())));
        let mut labels = self.loaded.state.runs_on.iter();
        let mut can_attach = rescue.has_workers && labels.all(|it| self.node.labels.contains(it));
        let mut alive = Vec::new();
        for (task, is_command) in running {
            let runner = steps[task.step].runner();
            let roams = rescue.roaming.iter().any(|name| Some(name.as_str()) == runner);
            if is_command && (roams || rescue.machine != Machine::Gone) {
                can_attach &= roams || rescue.machine == Machine::Here;
                alive.push(task);
            } else {
                self.finish_task(run, task, Report { outcome: Outcome::Stopped, usage: None })?;
            }
        }
        let is_told = run.stopping.is_none() && run.finally.is_none();
        run.is_pinned = !alive.is_empty() && self.node.has_peers;
        if alive.is_empty() {
            return Ok(());
        }
        if !can_attach {
            if is_told {
                (run.reason, run.message) =
                    (Some(Reason::ServerStopped), Some(OUT_OF_REACH.into()));
            }
            return Ok(());
        }
        if is_told {
            (run.reason, run.message) = (None, None);
        }
        (run.node, run.handed_over_at) = (Some(self.node.id), None);
        for task in alive {
            // The command is running already, so it does not wait for a free worker.
            self.node.workers = self.node.workers.saturating_sub(1);
            let stage = match run.task(task).and_then(|state| Some(&state.wait.as_ref()?.on)) {
                Some(Awaited::Poll(polling)) => Stage::Poll(polling.polls),
                _ => Stage::Begin,
            };
            let mut start = self.order(run, &workflow, task, stage)?;
            start.attaches = true;
            self.effects.actions.push(Action::Start(Box::new(start)));
            if run.stopping.is_some() {
                let (execution, node) = (run.execution(task), self.node.id);
                self.effects.actions.push(Action::Stop { execution, node });
            }
        }
        Ok(())
    }
}
