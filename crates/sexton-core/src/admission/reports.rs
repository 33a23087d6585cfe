//! What workers report about their steps.
//!
//! A report counts only if its execution is still running. A report that comes twice, or from a
//! node that was given up for dead, is refused and changes nothing.

use sexton_workflow::Usage;

use crate::state::CallState;
use crate::{
    Action, Call, CallRequest, Decision, ExecutionId, NodeId, Outcome, Report, Rescue, Result, Run,
    RunId, StepStatus, Ticket, conflict,
};

impl Decision<'_> {
    /// Changes the run of an execution that has this status, and otherwise refuses.
    pub(crate) fn for_execution(
        &mut self,
        id: ExecutionId,
        status: StepStatus,
        change: impl FnOnce(&mut Self, &mut Run) -> Result<()>,
    ) -> Result<()> {
        self.change(id.run, |this, run| match run.task(id.task()) {
            Some(state) if state.status == status && state.executions == id.number => {
                change(this, run)
            }
            _ => conflict("that execution is over"),
        })
    }

    pub(crate) fn finished(&mut self, id: ExecutionId, report: Report) -> Result<()> {
        self.for_execution(id, StepStatus::Running, |this, run| {
            if let (Outcome::Probed { output, judgement }, Some(monitor), None) =
                (&report.outcome, &run.monitor, &run.stopping)
            {
                this.read_probe(run, monitor, output, *judgement)?;
            }
            this.finish_task(run, id.task(), report)?;
            this.conclude(run)
        })
    }

    pub(crate) fn lost(&mut self, id: RunId, node: NodeId, rescue: &Rescue) -> Result<()> {
        self.change(id, |this, run| {
            if run.node != Some(node) {
                return conflict("that node no longer has the run");
            }
            this.rescue(run, rescue)?;
            this.conclude(run)
        })
    }

    pub(crate) fn used(&mut self, id: ExecutionId, usage: Usage) -> Result<()> {
        self.for_execution(id, StepStatus::Running, |this, run| {
            this.to_advance.push(run.id);
            run.task_mut(id.task()).command.iter_mut().for_each(|command| command.used += usage);
            this.charge(run, None, usage)
        })
    }

    pub(crate) fn take_call_request(
        &mut self,
        execution: ExecutionId,
        ticket: Ticket,
        request: CallRequest,
    ) -> Result<()> {
        self.for_execution(execution, StepStatus::Running, |this, run| {
            let answer = this.answer_gateway(run, execution.task(), ticket, request)?;
            this.effects.actions.push(Action::Answer { execution, ticket, answer });
            Ok(())
        })
    }

    pub(crate) fn reserve(&mut self, id: ExecutionId, call: Call) -> Result<()> {
        self.for_execution(id, StepStatus::Running, |this, run| {
            run.task_mut(id.task())
                .call
                .get_or_insert(Box::new(CallState { call, reserved: None }));
            this.to_advance.push(run.id);
            Ok(())
        })
    }
}
