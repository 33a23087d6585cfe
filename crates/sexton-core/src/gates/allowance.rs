//! Gate 8: each allowance must have room for the run's budget, and for its model calls.

use sexton_workflow::{Status, Workflow};

use super::{Facts, Freed, Verdict, Wait};
use crate::state::Waiter;
use crate::{Account, Reason, Resource, Run, StepState, earlier, steps_of};

/// Refuses a run that spending leaves no room for. A run that only reservations keep out waits,
/// and so does one that would delay an earlier waiting run.
///
/// `workflow` is the run's own definition. `accounts` must be rolled to the present period.
pub(crate) fn judge<'a>(
    facts: Facts<'_>,
    run: &Run,
    workflow: &Workflow,
    accounts: impl Iterator<Item = &'a Account>,
    freed: Freed,
) -> Verdict {
    let budget = run.policy.budget();
    let waiter = Waiter {
        workflow: facts.workflow,
        queue: run.queue,
        budget,
        frees: freed.reserved,
        lacks_worker: false,
    };
    let (mut verdict, mut until) = (Verdict::Pass, None);
    for account in accounts {
        let (name, renews) = (account.describe(), account.period_end(facts.now));
        let is_oversized = account.oversized.contains(&(facts.workflow, run.revision));
        let refusal = if account.is_used_up_by(account.spent) {
            Some(format!("It was refused: {name} is used up until {renews}."))
        } else if account.exhausted && calls_models(run, workflow) {
            Some(format!(
                "It was refused: {name} has too little left for model calls until {renews}."
            ))
        } else if is_oversized && calls_models(run, workflow) {
            Some(format!(
                "It was refused: an earlier run's model call needed more than all of {name}. \
                 Raise the allowance or change the workflow, or wait until {renews}."
            ))
        } else if !account.has_room(account.spent, budget) {
            Some(format!("Its budget is more than is left of {name} until {renews}."))
        } else {
            None
        };
        if let Some(message) = refusal {
            return Verdict::end(Status::Refused, Reason::Allowance, message);
        }
        let message = if !account.fits(&waiter) {
            format!("It waits: other runs have reserved what is left of {name}.")
        } else if account.delays_first(&waiter) {
            format!("It waits: an earlier run needs what is left of {name}.")
        } else {
            continue;
        };
        until = earlier(until, Some(renews));
        let resource =
            Some(Resource::Allowance { project: workflow.project.clone(), account: account.id });
        let wait = Wait::new(Reason::Allowance, message);
        verdict = Verdict::Wait(Wait { until, resource, waiter: Some(waiter), ..wait });
    }
    verdict
}

/// Whether a step that the run has still to execute calls a model. A rerun may keep some steps.
fn calls_models(run: &Run, workflow: &Workflow) -> bool {
    let is_kept = |index| run.steps.get(index).is_some_and(|it: &StepState| it.is_done());
    let mut steps = steps_of(workflow, run.monitor.as_deref()).iter().enumerate();
    steps.any(|(index, step)| step.calls_models() && !is_kept(index))
}
