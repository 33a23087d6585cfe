//! Gathers the facts that each check needs, and asks its gate.
//!
//! Groups and allowances are shared with other workflows, and reading them takes a lock. So each is
//! fetched only for a run that has passed the checks before it.

use crate::gates::{Check, Facts, Freed, Verdict, allowance, approval, caps, holds, overlap, room};
use crate::{Decision, LoadedWorkflow, Phase, Result, Rules, Run};

/// Apart from [`Decision::facts`], so that the store can be borrowed beside it.
fn facts<'a>(loaded: &'a LoadedWorkflow, rules: &'a Rules, now: jiff::Timestamp) -> Facts<'a> {
    Facts {
        now,
        workflow: loaded.id,
        state: &loaded.state,
        limits: &rules.limits,
        is_forecast: rules.is_forecast(),
    }
}

impl Decision<'_> {
    pub(super) fn facts(&self) -> Facts<'_> {
        facts(self.loaded, self.rules, self.now)
    }

    pub(super) fn judge(&mut self, check: Check, run: &Run) -> Result<Verdict> {
        Ok(match check {
            Check::Turn => overlap::turn(self.facts(), run),
            Check::Approval => approval::judge(self.facts(), run),
            Check::Holds => {
                let is_held = self.hold().0.is_some();
                holds::judge(self.facts(), is_held)
            }
            Check::Place => {
                let (current, freed) = (self.current()?, self.freed_by(run)?);
                let group = current.concurrency_group.as_ref().map(|name| self.store.group(name));
                let facts = facts(self.loaded, self.rules, self.now);
                room::place(facts, run, &current, group.transpose()?.as_deref(), freed)
            }
            Check::Worker => {
                let has_worker = self.node.takes_new_runs && self.has_worker();
                let freed = self.freed_by(run)?;
                room::worker(self.facts(), run, has_worker, freed)
            }
            Check::Caps => caps::judge(self.facts(), run),
            Check::Allowance => {
                let (workflow, freed) = (self.definition(run.revision)?, self.freed_by(run)?);
                let accounts = self.store.accounts(&workflow.project)?.into_iter().map(|account| {
                    account.roll(self.now);
                    &*account
                });
                let facts = facts(self.loaded, self.rules, self.now);
                allowance::judge(facts, run, &workflow, accounts, freed)
            }
            Check::ReplaceStarted => overlap::replace_started(run),
            Check::ReplacedHaveStopped => overlap::replaced_have_stopped(self.facts(), run),
        })
    }

    fn freed_by(&mut self, run: &Run) -> Result<Freed> {
        let mut freed = Freed::default();
        if overlap::replaces_started(run) {
            freed.places = self.loaded.state.queue(run.queue).count(&Phase::STARTED);
            // Of very many runs only some are read. At worst the run then waits longer than it must.
            let ids = self.runs_in(run.queue, &Phase::STARTED)?;
            for old in ids.into_iter().filter_map(|id| self.loaded.run(id)) {
                freed.worker |= old.node.is_some();
                freed.reserved += old.reserved;
            }
        }
        Ok(freed)
    }
}
