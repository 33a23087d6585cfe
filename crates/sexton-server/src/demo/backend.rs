//! Gives scripted steps the logs and the errors of real ones.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use sexton_core::sim::{self, Backend, Scenario};
use sexton_core::{
    Action, ExecutionId, Input, Node, Outcome, Refusal, Report, RunId, Save, Unavailable,
};
use sexton_scheduler::StoreBackend;
use sexton_store::LogChunk;
use sexton_time::Calendars;
use sexton_workflow::{Output, Status, StepKind};

use super::plots::{PLOTS, Plot};

struct DemoBackend<'a> {
    backend: StoreBackend<'a>,
    /// By the name of the workflow.
    plots: BTreeMap<String, &'static Plot>,
    /// From when a plot's `broken` step fails.
    today: Timestamp,
    running: BTreeMap<ExecutionId, Running>,
}

struct Running {
    began: Timestamp,
    /// What its script prints.
    lines: Vec<String>,
    /// What it says if it fails.
    error: &'static str,
    is_broken: bool,
}

pub fn play(
    backend: StoreBackend<'_>,
    deploys: Vec<Save>,
    calendars: &Calendars,
    scenario: &Scenario,
) -> Result<(), sim::Failure> {
    let plots = deploys.iter().map(|save| save.workflow.name.clone()).zip(PLOTS).collect();
    let today = scenario.until - SignedDuration::from_hours(18);
    let mut backend = DemoBackend { backend, plots, today, running: BTreeMap::new() };
    sim::play(&mut backend, deploys, calendars, scenario)?;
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
        let Some(Running { began, lines, error, is_broken }) = self.running.remove(&execution)
        else {
            return;
        };
        if is_broken {
            report.outcome = Outcome::Failed { reason: "", message: String::new() };
        }
        let mut lines: Vec<_> = lines.into_iter().map(|line| ("stdout", line)).collect();
        match &mut report.outcome {
            Outcome::Failed { reason, message } => {
                (*reason, *message) = ("exit_code", format!("it exited with code 1: {error}"));
                lines.truncate(1);
                lines.push(("stderr", error.to_owned()));
            }
            Outcome::Succeeded(output) => {
                let text: Vec<_> = lines.iter().map(|(_, line)| line.as_str()).collect();
                *output = Output::Value(text.join("\n").into()).into();
            }
            _ => lines.truncate(1),
        }
        let pace = now.duration_since(began) / (lines.len() as i32 - 1).max(1);
        self.backend.logs.extend((0..).zip(lines).map(|(index, (stream, line))| LogChunk {
            position: None,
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
                let Plot { error, broken, .. } = *self.plots[&start.workflow.name];
                let is_broken = now >= self.today && start.step().id == broken;
                let running = Running { began: now, lines: printed(script), error, is_broken };
                self.running.insert(start.execution, running);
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
