//! Gate 8: each allowance must have room for the run's budget, and for its model calls.

use sexton_workflow::{Status, StepKind, Usage, Workflow};

use super::Ruling;
use crate::{Decision, Ending, Reason, Resource, Result, Run, StepState, steps_of};

impl Decision<'_> {
    pub(super) fn allowance(&mut self, run: &mut Run) -> Result<Ruling> {
        let workflow = self.definition(run.revision)?;
        let project = &workflow.project;
        let replaced = self.would_replace(run)?.into_iter().filter_map(|id| self.loaded.run(id));
        let freed = replaced.fold(Usage::default(), |sum, old| sum + old.reserved);
        let budget = run.policy.budget();
        let mut ruling = Ruling::Pass;
        let mut waits_for = None;
        for account in self.store.accounts(project)? {
            account.roll(self.now);
            let (name, renews) = (account.describe(), account.period_end(self.now));
            let is_oversized = account.oversized.contains(&(self.loaded.id, run.revision));
            let refusal = if account.is_used_up_by(account.spent) {
                Some(format!("It was refused: {name} is used up until {renews}."))
            } else if account.exhausted && calls_models(run, &workflow) {
                Some(format!(
                    "It was refused: {name} has too little left for model calls until {renews}."
                ))
            } else if is_oversized && calls_models(run, &workflow) {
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
                return Ok(Ruling::End(Ending::new(Status::Refused, Reason::Allowance, message)));
            }
            if !account.has_room(account.spent + (account.reserved - freed), budget) {
                self.waits.wake_by(renews);
                waits_for =
                    Some(Resource::Allowance { project: project.clone(), account: account.id });
                let message = format!("It waits: other runs have reserved what is left of {name}.");
                ruling = Ruling::Wait(Reason::Allowance, message);
            }
        }
        self.waits.resource = self.waits.resource.take().or(waits_for);
        Ok(ruling)
    }
}

/// Whether a step that the run has still to execute calls a model. A rerun may keep some steps.
fn calls_models(run: &Run, workflow: &Workflow) -> bool {
    let is_kept = |index| run.steps.get(index).is_some_and(|it: &StepState| it.status.is_done());
    let mut steps = steps_of(workflow, run.monitor.as_deref()).iter().enumerate();
    steps.any(|(index, step)| matches!(step.kind, StepKind::Llm(_)) && !is_kept(index))
}
