//! The virtual clock: it asks for decisions, and has workers say when each execution ends.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;

use super::Backend;
use crate::{
    Action, ExecutionId, Input, Node, Outcome, Refusal, Report, RunId, Start, Unavailable, earlier,
};

pub(crate) trait Workers {
    /// Returns when an execution that starts now ends, and its report.
    fn execute(&mut self, start: Start, now: Timestamp) -> (Timestamp, Report);
}

pub(crate) struct Player<'a, B, W> {
    pub backend: &'a mut B,
    pub workers: W,
    pub now: Timestamp,
    /// How many executions have started.
    pub executions: usize,
    /// Each running execution's report, in the order in which they end.
    endings: BTreeMap<(Timestamp, ExecutionId), Report>,
    ends_at: HashMap<ExecutionId, Timestamp>,
}

impl<'a, B: Backend, W: Workers> Player<'a, B, W> {
    pub fn new(backend: &'a mut B, workers: W, now: Timestamp) -> Self {
        Self {
            backend,
            workers,
            now,
            executions: 0,
            endings: BTreeMap::new(),
            ends_at: HashMap::new(),
        }
    }

    /// Makes a decision with the reports that are due. Returns why `command` was refused.
    pub fn decide(
        &mut self,
        node: Node<'_>,
        mut reports: Vec<Input>,
        command: Option<(&str, Input)>,
    ) -> Result<Option<Refusal>, Unavailable> {
        while let Some(entry) = self.endings.first_entry().filter(|entry| entry.key().0 <= self.now)
        {
            let ((_, execution), report) = entry.remove_entry();
            self.ends_at.remove(&execution);
            reports.push(Input::Finished(execution, report));
        }
        let (actions, refusal) = self.backend.decide(node, reports, command, self.now)?;
        for action in actions {
            match action {
                Action::Start(mut start) => {
                    self.executions += 1;
                    if start.needs_values() {
                        self.backend.supply(&mut start)?;
                    }
                    let execution = start.execution;
                    let (at, report) = self.workers.execute(*start, self.now);
                    self.finish(execution, at, report);
                }
                Action::Stop { execution, .. } => {
                    if let Some(at) = self.ends_at.remove(&execution) {
                        self.endings.remove(&(at, execution));
                        let report = Report { outcome: Outcome::Stopped, usage: None };
                        self.finish(execution, self.now, report);
                    }
                }
                // These workers report their usage, and make no calls. There is one node.
                Action::Grant { .. } | Action::Answer { .. } | Action::HandOver { .. } => {}
            }
        }
        Ok(refusal)
    }

    pub fn finish(&mut self, execution: ExecutionId, at: Timestamp, report: Report) {
        self.ends_at.insert(execution, at);
        self.endings.insert((at, execution), report);
    }

    fn next_ending(&self) -> Option<Timestamp> {
        self.endings.keys().next().map(|(at, _)| *at)
    }

    /// Lets whatever ends at this instant end, and starts no run.
    pub fn report_endings(&mut self, node: Node<'_>) -> Result<(), Unavailable> {
        loop {
            self.decide(node, Vec::new(), None)?;
            if self.next_ending().is_none_or(|at| at > self.now) {
                return Ok(());
            }
        }
    }

    /// Does what is due now. Returns when something is next due.
    pub fn play_instant(&mut self) -> Result<Option<Timestamp>, Unavailable> {
        // Steps that take no time, and those that are being stopped, end before slots arrive.
        if !self.endings.is_empty() {
            self.report_endings(Node { passive: true, ..Node::UNLIMITED })?;
        }
        self.decide(Node::UNLIMITED, Vec::new(), None)?;
        Ok(earlier(self.backend.wake_at()?, self.next_ending()))
    }

    /// Plays up to an instant, that included. Returns false if it has stopped short, at `most`
    /// executions or instants.
    pub fn play_through(&mut self, last: Timestamp, most: usize) -> Result<bool, Unavailable> {
        for _ in 0..4 * most {
            match self.play_instant()? {
                _ if self.executions > most => break,
                Some(next) if next <= last => self.now = self.now.max(next),
                _ => {
                    self.now = self.now.max(last);
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Loses every running execution. Returns their runs.
    pub fn crash(&mut self) -> BTreeSet<RunId> {
        self.endings.clear();
        self.ends_at.drain().map(|(execution, _)| execution.run).collect()
    }
}
