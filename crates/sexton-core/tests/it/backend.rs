//! A backend for scenarios that can be short of workers, and that keeps the notices.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use sexton_core::sim::Backend;
use sexton_core::{
    Account, Action, Allowance, Effects, ExecutionId, Input, Memory, Node, Notice, Refusal, Rules,
    RunId, Start, Unavailable,
};
use sexton_time::Calendars;
use sexton_workflow::Status;

type Watcher = Box<dyn FnMut(&Memory, &Effects, Timestamp)>;

pub struct TestBackend {
    pub memory: Memory,
    pub workers: usize,
    /// Takes reports in the decision that starts runs, as a server does.
    pub batches_reports: bool,
    /// Makes a decision this often, although none is due.
    pub tick: Option<SignedDuration>,
    /// Called after each decision.
    pub watcher: Watcher,
    pub notices: Vec<(Timestamp, Notice)>,
    running: BTreeSet<ExecutionId>,
    deferred: Vec<Input>,
    now: Timestamp,
}

impl TestBackend {
    pub fn new(rules: Rules, allowance: Option<Allowance>) -> Self {
        let accounts = allowance.map(|allowance| Account { allowance, ..Account::default() });
        Self {
            memory: Memory::new("flow", rules, accounts.into_iter().collect()),
            workers: usize::MAX,
            batches_reports: false,
            tick: None,
            watcher: Box::new(|_, _, _| {}),
            notices: Vec::new(),
            running: BTreeSet::new(),
            deferred: Vec::new(),
            now: Timestamp::MIN,
        }
    }
}

impl Backend for TestBackend {
    fn decide(
        &mut self,
        node: Node<'_>,
        reports: Vec<Input>,
        command: Option<(&str, Input)>,
        now: Timestamp,
    ) -> Result<(Vec<Action>, Option<Refusal>), Unavailable> {
        self.deferred.extend(reports);
        if self.batches_reports && node.passive && node.workers > 0 {
            return Ok(Default::default());
        }
        let reports = std::mem::take(&mut self.deferred);
        for report in &reports {
            match report {
                Input::Finished(execution, _) => self.running.retain(|it| it != execution),
                Input::Lost { run, .. } => self.running.retain(|it| it.run != *run),
                _ => {}
            }
        }
        let workers = node.workers.min(self.workers - self.running.len());
        let (effects, refusal) =
            self.memory.decide_all(Node { workers, ..node }, reports, command, now)?;
        for action in &effects.actions {
            if let Action::Start(start) = action {
                self.running.insert(start.execution);
            }
        }
        assert!(self.running.len() <= self.workers, "more steps than workers");
        (self.watcher)(&self.memory, &effects, now);
        self.notices.extend(effects.notices.into_iter().map(|notice| (now, notice)));
        self.now = now;
        Ok((effects.actions, refusal))
    }

    fn wake_at(&mut self) -> Result<Option<Timestamp>, Unavailable> {
        let waits = self.memory.first().loaded_runs() > 0;
        let tick = self.tick.filter(|_| waits).map(|tick| self.now + tick);
        Ok(sexton_core::earlier(self.memory.wake_at(), tick))
    }

    fn set_calendars(&mut self, calendars: Calendars, now: Timestamp) -> Result<(), Unavailable> {
        self.memory.set_calendars(calendars, now)
    }

    fn oldest(
        &mut self,
        workflow: &str,
        statuses: &[Status],
    ) -> Result<Option<RunId>, Unavailable> {
        self.memory.oldest(workflow, statuses)
    }

    fn supply(&mut self, start: &mut Start) -> Result<(), Unavailable> {
        Backend::supply(&mut self.memory, start)
    }
}
