//! Gate 8: the run's budget must fit in what is left of each allowance.

use sexton_workflow::{Status, Usage};

use super::Ruling;
use crate::{Decision, Ending, Reason, Resource, Result, Run};

impl Decision<'_> {
    pub(super) fn allowance(&mut self, run: &mut Run) -> Result<Ruling> {
        let project = &self.definition(run.revision)?.project;
        let replaced = self.would_replace(run)?.into_iter().filter_map(|id| self.roster.run(id));
        let freed = replaced.fold(Usage::default(), |sum, old| sum + old.reserved);
        let budget = run.policy.budget();
        let mut ruling = Ruling::Pass;
        let mut waits_for = None;
        for account in self.archive.accounts(project)? {
            account.roll(self.now);
            let (name, renews) = (account.describe(), account.period_end(self.now));
            if !account.has_room(account.spent, budget) {
                let message = match account.is_used_up_by(account.spent) {
                    true => format!("It was refused: {name} is used up until {renews}."),
                    false => format!("Its budget is more than is left of {name} until {renews}."),
                };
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
