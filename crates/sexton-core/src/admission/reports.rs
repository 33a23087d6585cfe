//! What workers report about their steps.
//!
//! A report counts only if its execution is still running. A report that comes twice, or from a
//! node that was given up for dead, is refused and changes nothing.

use sexton_workflow::Usage;

use crate::state::CallState;
use crate::{
    Call, Decision, ExecutionId, NodeId, Outcome, Report, Result, Run, RunId, StepStatus, conflict,
};

impl Decision<'_> {
    /// Changes the run of an execution, unless that execution is over.
    fn for_execution(
        &mut self,
        id: ExecutionId,
        change: impl FnOnce(&mut Self, &mut Run) -> Result<()>,
    ) -> Result<()> {
        self.change(id.run, |this, run| match run.steps.get(id.step) {
            Some(step) if step.status == StepStatus::Running && step.executions == id.number => {
                change(this, run)
            }
            _ => conflict("that execution is over"),
        })
    }

    pub(crate) fn finished(&mut self, id: ExecutionId, report: Report) -> Result<()> {
        self.for_execution(id, |this, run| {
            // A probe is read before its step ends, because a bad `match` fails the step.
            let outcome = match (report.outcome, &run.monitor) {
                (Outcome::Succeeded(output), Some(monitor)) if run.stopping.is_none() => {
                    this.read_probe(run, monitor, output)?
                }
                (outcome, _) => outcome,
            };
            this.finish_step(run, id.step, Report { outcome, ..report })?;
            this.conclude(run)
        })
    }

    pub(crate) fn lost(&mut self, id: RunId, node: NodeId) -> Result<()> {
        self.change(id, |this, run| {
            if run.node != Some(node) {
                return conflict("that node no longer has the run");
            }
            this.abandon_steps(run)?;
            this.conclude(run)
        })
    }

    pub(crate) fn used(&mut self, id: ExecutionId, usage: Usage) -> Result<()> {
        self.for_execution(id, |this, run| {
            this.to_advance.push(run.id);
            this.charge(run, None, usage)
        })
    }

    pub(crate) fn reserve(&mut self, id: ExecutionId, call: Call) -> Result<()> {
        self.for_execution(id, |this, run| {
            run.steps[id.step].call.get_or_insert(Box::new(CallState { call, reserved: None }));
            this.to_advance.push(run.id);
            Ok(())
        })
    }
}
