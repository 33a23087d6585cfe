//! The simulator: the server's own decisions on a virtual clock, with scripted steps.

mod deadlines;
mod event;
mod play;
pub(crate) mod player;
mod report;
mod scenario;
mod workers;

use jiff::Timestamp;
use sexton_time::Calendars;
use sexton_workflow::Status;

pub use event::{Event, EventKind};
pub use play::{Failure, MAX_EXECUTIONS, Remark, play};
pub use report::{SimulatedDeadline, Totals, wait_of};
pub use scenario::{Scenario, ScriptedExecution, ScriptedResult};

use self::deadlines::DeadlineWatch;
use crate::forecast::DeadlineRecord;
use crate::{
    Account, Action, Cause, Input, Memory, Node, Notice, Refusal, Rules, RunId, RunView, Start,
    TriggerView, Unavailable,
};

/// What a scenario is played on: memory, or in tests a real store.
pub trait Backend {
    /// Makes the decisions that are due. Returns what to act on, and why `command` was refused.
    /// A command comes with the name of its workflow.
    fn decide(
        &mut self,
        node: Node<'_>,
        reports: Vec<Input>,
        command: Option<(&str, Input)>,
        now: Timestamp,
    ) -> Result<(Vec<Action>, Option<Refusal>), Unavailable>;
    fn wake_at(&mut self) -> Result<Option<Timestamp>, Unavailable>;
    fn set_calendars(&mut self, calendars: Calendars, now: Timestamp) -> Result<(), Unavailable>;
    /// A workflow's oldest run that has not ended and whose status is one of these.
    fn oldest(&mut self, workflow: &str, statuses: &[Status])
    -> Result<Option<RunId>, Unavailable>;
    /// Gives a step the outputs and the saved state that it reads.
    fn supply(&mut self, start: &mut Start) -> Result<(), Unavailable>;
}

impl Backend for Memory {
    fn decide(
        &mut self,
        node: Node<'_>,
        reports: Vec<Input>,
        command: Option<(&str, Input)>,
        now: Timestamp,
    ) -> Result<(Vec<Action>, Option<Refusal>), Unavailable> {
        let (effects, refusal) = self.decide_all(node, reports, command, now)?;
        Ok((effects.actions, refusal))
    }

    fn wake_at(&mut self) -> Result<Option<Timestamp>, Unavailable> {
        Ok(Memory::wake_at(self))
    }

    fn set_calendars(&mut self, calendars: Calendars, now: Timestamp) -> Result<(), Unavailable> {
        self.rules.calendars = calendars.into();
        self.rules.epoch += 1;
        self.workflows.iter_mut().for_each(|loaded| loaded.state.wake_at = Some(now));
        Ok(())
    }

    fn oldest(
        &mut self,
        workflow: &str,
        statuses: &[Status],
    ) -> Result<Option<RunId>, Unavailable> {
        let named = self.workflows.iter().filter(|loaded| loaded.state.name == workflow);
        let mut runs =
            named.flat_map(|loaded| loaded.runs()).filter(|run| run.cause != Cause::Probe);
        Ok(runs.find(|run| statuses.contains(&run.listed_status())).map(|run| run.id))
    }

    fn supply(&mut self, start: &mut Start) -> Result<(), Unavailable> {
        Memory::supply(self, start);
        Ok(())
    }
}

/// A scenario that has been played.
pub struct Simulation {
    pub memory: Memory,
    pub remarks: Vec<Remark>,
    /// Those that fell due within the scenario, in order, each with the name of its workflow.
    pub deadlines: Vec<(String, DeadlineRecord)>,
    /// The warnings about deadlines, each with its time.
    pub warnings: Vec<(Timestamp, Notice)>,
}

impl Simulation {
    /// Deploys some workflows at the scenario's start, and plays it to its end.
    pub fn run(
        deploys: Vec<crate::Save>,
        rules: Rules,
        scenario: &Scenario,
    ) -> Result<Self, Failure> {
        Self::run_unless(deploys, rules, scenario, &|_| false)
    }

    /// As [`run`](Self::run), but fails as soon as `is_too_much` holds. That is asked before each
    /// decision, with the number of runs and step executions so far.
    pub fn run_unless(
        deploys: Vec<crate::Save>,
        rules: Rules,
        scenario: &Scenario,
        is_too_much: &dyn Fn(usize) -> bool,
    ) -> Result<Self, Failure> {
        let account = |allowance| Account { allowance, ..Account::default() };
        let calendars = rules.calendars.clone();
        let accounts = scenario.allowance.map(account).into_iter().collect();
        let first = deploys.first().map_or("", |deploy| &deploy.workflow.name);
        let later = scenario.events.iter().filter_map(|event| match &event.kind {
            EventKind::Deploy(save) => save.as_deref(),
            _ => None,
        });
        let has_deadline = deploys.iter().chain(later).any(|save| {
            let triggers = save.workflow.triggers.iter().map(|trigger| &trigger.policy);
            triggers.chain([&save.workflow.policy]).any(|policy| policy.deadline.is_some())
        });
        let mut watch =
            DeadlineWatch::new(Memory::new(first, rules, accounts), has_deadline, is_too_much);
        let remarks = play(&mut watch, deploys, &calendars, scenario)?;
        Ok(watch.finish(scenario.until, remarks)?)
    }

    /// In order of `scheduled_for`. Probes that worked are left out, as they are from the API's lists.
    pub fn runs(&self) -> impl Iterator<Item = RunView> {
        let mut runs: Vec<_> = self.memory.runs().filter(|run| run.is_listed()).collect();
        runs.sort_by_key(|run| (run.scheduled_for, run.id));
        runs.into_iter().filter_map(|run| self.memory.view(run))
    }

    pub fn triggers(&self) -> Vec<TriggerView> {
        let (memory, calendars) = (&self.memory, &self.memory.rules.calendars);
        let views = memory.workflows.iter().filter_map(|loaded| {
            Some(loaded.state.trigger_views(memory.current(loaded)?, calendars))
        });
        views.flatten().collect()
    }
}
