//! Gives scripted steps the logs and the errors of real ones.

use std::collections::BTreeMap;

use jiff::Timestamp;
use sexton_core::sim::{self, Backend, Scenario};
use sexton_core::{
    Action, ExecutionId, Input, Node, Outcome, Refusal, Report, RunId, Save, Unavailable,
};
use sexton_scheduler::StoreBackend;
use sexton_store::LogChunk;
use sexton_time::Calendars;
use sexton_workflow::{Output, Status, StepKind};

use super::plots::Plot;

struct DemoBackend<'a> {
    backend: StoreBackend<'a>,
    plot: &'a Plot,
    /// When each running execution began, and the lines that its script prints.
    running: BTreeMap<ExecutionId, (Timestamp, Vec<String>)>,
}

pub fn play(
    backend: StoreBackend<'_>,
    plot: &Plot,
    save: Save,
    calendars: &Calendars,
    scenario: &Scenario,
) -> Result<(), sim::Failure> {
    let mut backend = DemoBackend { backend, plot, running: BTreeMap::new() };
    sim::play(&mut backend, vec![save], calendars, scenario)?;
    // End the running steps, or the live server would mark them as interrupted.
    while let Some(execution) = backend.running.keys().next().copied() {
        let report = Report { outcome: Outcome::Succeeded(Default::default()), usage: None };
        backend.decide(
            Node::UNLIMITED,
            vec![Input::Finished(execution, report)],
            None,
            scenario.until,
        )?;
    }
    Ok(())
}

/// The text of a script's plain `echo` lines.
fn printed(script: &str) -> Vec<String> {
    let echoed =
        |line: &str| Some(line.trim().strip_prefix("echo \"")?.strip_suffix('"')?.to_owned());
    script.lines().filter_map(echoed).collect()
}

impl DemoBackend<'_> {
    fn finish(&mut self, execution: ExecutionId, report: &mut Report, now: Timestamp) {
        let Some((began, lines)) = self.running.remove(&execution) else { return };
        let mut lines: Vec<_> = lines.into_iter().map(|line| ("stdout", line)).collect();
        match &mut report.outcome {
            Outcome::Failed { reason, message } => {
                (*reason, *message) =
                    ("exit_code", format!("it exited with code 1: {}", self.plot.error));
                lines.truncate(1);
                lines.push(("stderr", self.plot.error.to_owned()));
            }
            Outcome::Succeeded(output) => {
                let text: Vec<_> = lines.iter().map(|(_, line)| line.as_str()).collect();
                *output = Output::Value(text.join("\n").into()).into();
            }
            _ => lines.truncate(1),
        }
        let pace = now.duration_since(began) / (lines.len() as i32 - 1).max(1);
        self.backend.logs.extend((0..).zip(lines).map(|(index, (stream, line))| LogChunk {
            execution,
            at: began + pace * index,
            stream: stream.into(),
            text: line + "\n",
        }));
    }
}

impl Backend for DemoBackend<'_> {
    fn decide(
        &mut self,
        node: Node<'_>,
        mut reports: Vec<Input>,
        command: Option<(&str, Input)>,
        now: Timestamp,
    ) -> Result<(Vec<Action>, Option<Refusal>), Unavailable> {
        for report in &mut reports {
            match report {
                Input::Finished(execution, report) => self.finish(*execution, report, now),
                Input::Lost { run, .. } => {
                    self.running.retain(|execution, _| execution.run != *run)
                }
                _ => {}
            }
        }
        let (actions, refusal) = self.backend.decide(node, reports, command, now)?;
        for action in &actions {
            if let Action::Start(start) = action
                && let StepKind::Run { script, .. } = &start.step().kind
            {
                self.running.insert(start.execution, (now, printed(script)));
            }
        }
        Ok((actions, refusal))
    }

    fn wake_at(&mut self) -> Result<Option<Timestamp>, Unavailable> {
        self.backend.wake_at()
    }

    fn set_calendars(&mut self, calendars: Calendars, now: Timestamp) -> Result<(), Unavailable> {
        self.backend.set_calendars(calendars, now)
    }

    fn oldest(
        &mut self,
        workflow: &str,
        statuses: &[Status],
    ) -> Result<Option<RunId>, Unavailable> {
        self.backend.oldest(workflow, statuses)
    }

    fn supply(&mut self, start: &mut sexton_core::Start) -> Result<(), Unavailable> {
        self.backend.supply(start)
    }
}
