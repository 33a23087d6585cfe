//! Grants and settles model calls: the one of an `llm` step, and any number of a command's.
//!
//! - An `llm` step's call waits in the step's state, and is granted by a later decision.
//! - A command's call is answered at once. If it must wait, the gateway asks again.
//! - A call whose step or gateway is gone before it is settled is charged all that it reserved.

use jiff::SignedDuration;
use sexton_workflow::Status;

use super::budget::{Fit, worst_case};
use crate::state::{CallState, OpenCall};
use crate::{
    Action, Call, CallAnswer, CallRecord, CallRequest, Decision, Ending, ExecutionId, Grant,
    Outcome, Report, Result, Run, Settlement, TaskId, Ticket, after, earlier, steps_of,
};

/// How soon a call that waits for other runs' reservations asks again.
const ASK_AGAIN: SignedDuration = SignedDuration::from_secs(1);
/// A command's further calls wait, as its run's record holds each open one.
const MAX_OPEN_CALLS: usize = 2000;

fn no_price(call: &Call) -> String {
    format!(
        "the price of {} is not known, so a cost cap could not hold; give it a price in its provider's settings",
        call.model
    )
}

impl Decision<'_> {
    /// Answers each waiting call: grants it, leaves it waiting, fails its step or stops the run.
    pub(super) fn grant_calls(&mut self, run: &mut Run) -> Result<()> {
        let asking = run.tasks().filter_map(|(task, state)| {
            state.call.as_ref().filter(|it| it.reserved.is_none()).map(|it| (task, it.call.clone()))
        });
        for (task, call) in asking.collect::<Vec<_>>() {
            let (Some(node), None) = (run.node, &run.stopping) else { break };
            let (execution, caps_cost) = (run.execution(task), self.caps(run)?.cost);
            if call.rates.is_none() && caps_cost {
                self.refuse_call(run, task, "no_price", no_price(&call))?;
                continue;
            }
            match self.fit(run, &call)? {
                Fit::Never => {
                    let message = self.stop_for_call(run, &call)?;
                    if run.finally.is_some() {
                        self.refuse_call(run, task, "over_budget", message)?;
                    }
                }
                Fit::Later => run.wake_at = earlier(run.wake_at, Some(after(self.now, ASK_AGAIN))),
                Fit::Now(output_tokens) => {
                    let reserved = Some(worst_case(&call, output_tokens));
                    run.task_mut(task).call = Some(Box::new(CallState { call, reserved }));
                    self.update_reservation(run)?;
                    let grant = Grant { output_tokens, caps_cost };
                    self.effects.actions.push(Action::Grant { execution, node, grant });
                }
            }
        }
        Ok(())
    }

    /// Fails the task that asked for a call.
    fn refuse_call(
        &mut self,
        run: &mut Run,
        task: TaskId,
        reason: &'static str,
        message: String,
    ) -> Result<()> {
        let execution = run.execution(task);
        self.effects.actions.extend(run.node.map(|node| Action::Stop { execution, node }));
        let outcome = Outcome::Failed { reason, message };
        self.finish_task(run, task, Report { outcome, usage: None })?;
        self.conclude(run)
    }

    /// Stops a run for a call that does not fit, unless it is in `finally`. Returns the message.
    fn stop_for_call(&mut self, run: &mut Run, call: &Call) -> Result<String> {
        let (reason, limit) = self.blame(run, call, None)?;
        let message = format!(
            "What is left of {limit} does not cover a call to {} with a prompt of up to {} tokens.",
            call.model, call.input_tokens
        );
        self.stop(run, Ending::new(Status::OverBudget, reason, &message))?;
        Ok(message)
    }

    pub(crate) fn answer_gateway(
        &mut self,
        run: &mut Run,
        task: TaskId,
        ticket: Ticket,
        request: CallRequest,
    ) -> Result<CallAnswer> {
        match request {
            CallRequest::Check => return Ok(CallAnswer::Done),
            CallRequest::Reserve { call, is_bounded, can_count } => {
                return self.open_call(run, task, ticket, call, is_bounded, can_count);
            }
            CallRequest::Withdraw => {
                take_open_call(run, task, |call| call.ticket == ticket);
                self.update_reservation(run)?;
            }
            CallRequest::Settle(settlement) => {
                if let Some(open) = take_open_call(run, task, |call| call.ticket == ticket) {
                    self.settle_call(run, run.execution(task), open, settlement)?;
                }
            }
            CallRequest::Lost(nodes) => {
                for task in run.tasks().map(|(task, _)| task).collect::<Vec<_>>() {
                    let note = "The server stopped during the call.";
                    self.charge_open_calls(run, task, note, |call| nodes.contains(&call.node))?;
                }
            }
        }
        // The call of an `llm` step may have waited for that reservation.
        self.to_advance.push(run.id);
        Ok(CallAnswer::Done)
    }

    fn open_call(
        &mut self,
        run: &mut Run,
        task: TaskId,
        ticket: Ticket,
        call: Call,
        is_bounded: bool,
        can_count: bool,
    ) -> Result<CallAnswer> {
        // A command that is being stopped may still be running, but spends no more.
        if let Some(Ending { status, message, .. }) = &run.stopping {
            return Ok(match status {
                Status::OverBudget => CallAnswer::OverBudget(message.clone()),
                _ => CallAnswer::Ended,
            });
        }
        let (caps, node) = (self.caps(run)?, self.node.id);
        if call.rates.is_none() && caps.cost {
            return Ok(CallAnswer::NoPrice(no_price(&call)));
        }
        if !is_bounded && caps.input {
            return Ok(if can_count { CallAnswer::Count } else { CallAnswer::Unbounded });
        }
        let has_place = run.task(task).is_some_and(|it| it.open_calls.len() < MAX_OPEN_CALLS);
        let output_tokens = match self.fit(run, &call)? {
            Fit::Now(limit) if has_place && (limit == call.output_tokens || !can_count) => limit,
            _ if can_count => return Ok(CallAnswer::Count),
            Fit::Never => return self.stop_for_call(run, &call).map(CallAnswer::OverBudget),
            Fit::Now(_) | Fit::Later => {
                let holders = run.tasks().flat_map(|(_, it)| &it.open_calls).map(|it| it.node);
                let mut others: Vec<_> = holders.filter(|holder| *holder != node).collect();
                others.sort_unstable();
                others.dedup();
                return Ok(CallAnswer::Wait(others));
            }
        };
        let (reserved, started_at) = (worst_case(&call, output_tokens), self.now);
        let open = OpenCall { ticket, node, model: call.model, reserved, started_at };
        run.task_mut(task).open_calls.push(open);
        self.update_reservation(run)?;
        Ok(CallAnswer::Granted {
            grant: Grant { output_tokens, caps_cost: caps.cost },
            caps_output: caps.output,
            is_elsewhere: run.node != Some(node),
        })
    }

    /// Charges what they reserved to those of a task's calls that will never be settled.
    pub(super) fn charge_open_calls(
        &mut self,
        run: &mut Run,
        task: TaskId,
        note: &str,
        is_lost: impl Fn(&OpenCall) -> bool,
    ) -> Result<()> {
        while let Some(open) = take_open_call(run, task, &is_lost) {
            let settlement = Settlement { note: Some(note.into()), ..Settlement::default() };
            self.settle_call(run, run.execution(task), open, settlement)?;
        }
        Ok(())
    }

    /// Charges and records a call that has been taken out of its task's state.
    pub(super) fn settle_call(
        &mut self,
        run: &mut Run,
        execution: ExecutionId,
        OpenCall { model, reserved, started_at, .. }: OpenCall,
        Settlement { usage, is_estimate, note, cut }: Settlement,
    ) -> Result<()> {
        // Before the charge, which would use up the budget and the allowance alike.
        let granted = Some(reserved.output_tokens);
        let blamed = cut.map(|call| self.blame(run, &call, granted)).transpose()?;
        let (is_estimate, usage) = (is_estimate || usage.is_none(), usage.unwrap_or(reserved));
        self.charge(run, Some(model.clone()), usage)?;
        let ended_at = self.now;
        let record =
            CallRecord { execution, model, started_at, ended_at, usage, is_estimate, note };
        self.effects.calls.push(record);
        let Some((reason, limit)) = blamed else { return Ok(()) };
        let workflow = self.definition(run.revision)?;
        let step = &steps_of(&workflow, run.monitor.as_deref())[execution.step].id;
        let message =
            format!("The reply to step {step} was cut short by what was left of {limit}.");
        self.stop(run, Ending::new(Status::OverBudget, reason, message))
    }
}

fn take_open_call(
    run: &mut Run,
    task: TaskId,
    is_wanted: impl Fn(&OpenCall) -> bool,
) -> Option<OpenCall> {
    let position = run.task(task)?.open_calls.iter().position(is_wanted)?;
    Some(run.task_mut(task).open_calls.swap_remove(position))
}
