//! The simulator: the server's own decisions on a virtual clock, with scripted steps.

mod event;
mod play;
mod scenario;

use jiff::Timestamp;
use sexton_time::Calendars;
use sexton_workflow::Status;

pub use event::{Event, EventKind};
pub use play::{Failure, MOST_EXECUTIONS, Remark, play};
pub use scenario::{Scenario, ScriptedExecution, ScriptedResult};

use crate::{
    Account, Action, Cause, Input, Memory, Node, Refusal, Rules, RunId, RunView, TriggerView,
    Unavailable,
};

/// What a scenario is played on: memory, or in tests a real store.
pub trait Backend {
    /// Makes the decisions that are due. Returns what to act on, and why `command` was refused.
    fn decide(
        &mut self,
        node: Node<'_>,
        reports: Vec<Input>,
        command: Option<Input>,
        now: Timestamp,
    ) -> Result<(Vec<Action>, Option<Refusal>), Unavailable>;
    fn wake_at(&mut self) -> Result<Option<Timestamp>, Unavailable>;
    fn set_calendars(&mut self, calendars: Calendars, now: Timestamp) -> Result<(), Unavailable>;
    /// The oldest run that has not ended and whose status is one of these.
    fn oldest(&mut self, statuses: &[Status]) -> Result<Option<RunId>, Unavailable>;
}

impl Backend for Memory {
    fn decide(
        &mut self,
        node: Node<'_>,
        reports: Vec<Input>,
        command: Option<Input>,
        now: Timestamp,
    ) -> Result<(Vec<Action>, Option<Refusal>), Unavailable> {
        let (effects, refusal) = Memory::decide(self, node, reports, command, now)?;
        Ok((effects.actions, refusal))
    }

    fn wake_at(&mut self) -> Result<Option<Timestamp>, Unavailable> {
        Ok(Memory::wake_at(self))
    }

    fn set_calendars(&mut self, calendars: Calendars, _: Timestamp) -> Result<(), Unavailable> {
        self.rules.calendars = calendars.into();
        self.rules.epoch += 1;
        Ok(())
    }

    fn oldest(&mut self, statuses: &[Status]) -> Result<Option<RunId>, Unavailable> {
        let mut runs = self.loaded.runs().filter(|run| run.cause != Cause::Probe);
        Ok(runs.find(|run| statuses.contains(&run.status)).map(|run| run.id))
    }
}

/// A scenario that has been played.
pub struct Simulation {
    pub memory: Memory,
    pub remarks: Vec<Remark>,
}

impl Simulation {
    /// Deploys a workflow at the scenario's start, and plays it to its end.
    pub fn run(deploy: crate::Save, rules: Rules, scenario: &Scenario) -> Result<Self, Failure> {
        let account = |allowance| Account { allowance, ..Account::default() };
        let calendars = rules.calendars.clone();
        let accounts = scenario.allowance.map(account).into_iter().collect();
        let mut memory = Memory::new(&deploy.workflow.name, rules, accounts);
        let remarks = play(&mut memory, deploy, &calendars, scenario)?;
        Ok(Self { memory, remarks })
    }

    /// In order of `scheduled_for`. Probes that worked are left out, as they are from the API's lists.
    pub fn runs(&self) -> impl Iterator<Item = RunView> {
        let mut runs: Vec<_> = self.memory.runs().filter(|run| run.is_listed()).collect();
        runs.sort_by_key(|run| (run.scheduled_for, run.id));
        let state = &self.memory.loaded.state;
        runs.into_iter()
            .filter_map(|run| Some(run.view(self.memory.definition(run.revision)?, state)))
    }

    pub fn triggers(&self) -> Vec<TriggerView> {
        let state = &self.memory.loaded.state;
        let current = self.memory.definition(state.current().revision);
        current
            .map(|current| state.trigger_views(current, &self.memory.rules.calendars))
            .unwrap_or_default()
    }
}
