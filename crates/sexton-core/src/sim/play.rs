//! Plays a scenario: the virtual clock, and the workers that follow the script.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem;

use jiff::Timestamp;
use sexton_time::{Calendars, format_duration};
use sexton_workflow::{Admission, Output, Status, WindowEdit};

use super::event::BY;
use super::{Backend, EventKind, Scenario, ScriptedExecution, ScriptedResult};
use crate::{
    Action, ExecutionId, Input, Node, Outcome, Report, RunId, Save, Start, Unavailable, after,
};

/// The most step executions, and the most instants, that one scenario may have.
pub const MOST_EXECUTIONS: usize = 1_000_000;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(
        "by {0:.0} the simulation had passed its limit of {MOST_EXECUTIONS} slots or executions; simulate a shorter time"
    )]
    TooLong(Timestamp),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

/// An event that had no effect, and why.
#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    pub at: Timestamp,
    pub message: String,
}

struct Player<'a, S> {
    backend: &'a mut S,
    scenario: &'a Scenario,
    calendars: &'a Calendars,
    now: Timestamp,
    /// What `deploy` deploys when it names no workflow.
    deployed: Save,
    /// Each running execution's report, in the order in which they end.
    endings: BTreeMap<(Timestamp, ExecutionId), Report>,
    ends_at: HashMap<ExecutionId, Timestamp>,
    /// Set while the server is down: the runs that it was executing, and the changes it has missed.
    down: Option<(BTreeSet<RunId>, Vec<&'a EventKind>)>,
    /// How often each step has been executed.
    counts: HashMap<String, usize>,
    executions: usize,
    /// The scripted outputs that later steps may read.
    outputs: HashMap<(RunId, usize), Output>,
    remarks: Vec<Remark>,
}

/// Plays a scenario on any backend. Returns the events that had no effect.
pub fn play(
    backend: &mut impl Backend,
    deploy: Save,
    calendars: &Calendars,
    scenario: &Scenario,
) -> Result<Vec<Remark>, Failure> {
    let mut player = Player {
        backend,
        scenario,
        calendars,
        now: scenario.from,
        deployed: Save { window: WindowEdit::Keep, ..deploy.clone() },
        endings: BTreeMap::new(),
        ends_at: HashMap::new(),
        down: None,
        counts: HashMap::new(),
        executions: 0,
        outputs: HashMap::new(),
        remarks: Vec::new(),
    };
    player.command(Input::Save(Box::new(deploy)))?;
    let mut events = scenario.events.iter().peekable();
    for instants in 0.. {
        if player.now >= scenario.until {
            break;
        }
        if player.executions > MOST_EXECUTIONS || instants > 2 * MOST_EXECUTIONS {
            return Err(Failure::TooLong(player.now));
        }
        while let Some(event) = events.next_if(|event| event.at <= player.now) {
            player.report_endings(Node::PASSIVE)?;
            player.perform(&event.kind)?;
        }
        let mut next = events.peek().map_or(scenario.until, |event| event.at);
        if player.down.is_none() {
            // Steps that take no time, and those that are being stopped, end before slots arrive.
            if !player.endings.is_empty() {
                player.report_endings(Node { passive: true, ..Node::UNLIMITED })?;
            }
            player.decide(Node::UNLIMITED, Vec::new(), None)?;
            let ending = player.endings.keys().next().map(|(at, _)| *at);
            next = player.backend.wake_at()?.into_iter().chain(ending).fold(next, Timestamp::min);
        }
        player.now = player.now.max(next);
    }
    Ok(player.remarks)
}

impl<'a, S: Backend> Player<'a, S> {
    fn decide(
        &mut self,
        node: Node<'_>,
        mut reports: Vec<Input>,
        command: Option<Input>,
    ) -> Result<(), Failure> {
        while let Some(entry) = self.endings.first_entry().filter(|entry| entry.key().0 <= self.now)
        {
            let ((_, execution), report) = entry.remove_entry();
            self.ends_at.remove(&execution);
            reports.push(Input::Finished(execution, report));
        }
        let (actions, refusal) = self.backend.decide(node, reports, command, self.now)?;
        if let Some(refusal) = refusal {
            self.remark(refusal.to_string());
        }
        for action in actions {
            match action {
                Action::Start(start) => self.execute(*start),
                Action::Stop { execution, .. } => {
                    if let Some(at) = self.ends_at.remove(&execution) {
                        self.endings.remove(&(at, execution));
                        self.finish(
                            execution,
                            self.now,
                            Report { outcome: Outcome::Stopped, usage: None },
                        );
                    }
                }
                // Scripted steps report their usage, and make no calls.
                Action::Grant { .. } => {}
            }
        }
        Ok(())
    }

    /// Lets whatever ends at this instant end, and starts no run.
    fn report_endings(&mut self, node: Node<'_>) -> Result<(), Failure> {
        while self.down.is_none() {
            self.decide(node, Vec::new(), None)?;
            if self.endings.keys().next().is_none_or(|(at, _)| *at > self.now) {
                break;
            }
        }
        Ok(())
    }

    fn command(&mut self, input: Input) -> Result<(), Failure> {
        self.decide(Node::PASSIVE, Vec::new(), Some(input))
    }

    fn remark(&mut self, message: String) {
        self.remarks.push(Remark { at: self.now, message });
    }

    fn finish(&mut self, execution: ExecutionId, at: Timestamp, report: Report) {
        self.ends_at.insert(execution, at);
        self.endings.insert((at, execution), report);
    }

    fn execute(&mut self, mut start: Start) {
        self.executions += 1;
        if let Some(outcome) = self.admit(&mut start) {
            return self.finish(start.execution, self.now, Report { outcome, usage: None });
        }
        let id = &start.step().id;
        let count = match self.counts.get_mut(id) {
            Some(count) => count,
            None => self.counts.entry(id.clone()).or_default(),
        };
        let script = self.scenario.steps.get(id).map(Vec::as_slice).unwrap_or_default();
        let scripted: &ScriptedExecution =
            script.get(*count).or(script.last()).unwrap_or(&self.scenario.usual);
        *count += 1;
        if let Some(limit) = start.time_limit.filter(|limit| scripted.takes > *limit) {
            let message = format!("it ran past its time limit of {}", format_duration(limit));
            let outcome = Outcome::Failed { reason: "step_timeout", message };
            return self.finish(
                start.execution,
                after(self.now, limit),
                Report { outcome, usage: None },
            );
        }
        let outcome = match scripted.result {
            // A probe whose output is not scripted finds nothing.
            ScriptedResult::Succeed if start.monitor.is_some() && scripted.output.is_none() => {
                Outcome::Skipped
            }
            ScriptedResult::Succeed => {
                let output = scripted.output.clone().map(Output::Value);
                self.outputs.extend(
                    output
                        .clone()
                        .map(|output| ((start.execution.run, start.execution.step), output)),
                );
                Outcome::Succeeded(output.unwrap_or_default().into())
            }
            ScriptedResult::Fail => {
                let (reason, message) = ("scripted", "the scenario says so".into());
                match scripted.retry_after {
                    Some(wait) => Outcome::RetryLater { reason, message, wait },
                    None => Outcome::Failed { reason, message },
                }
            }
            ScriptedResult::RateLimited => {
                Outcome::RateLimited { retry_after: scripted.retry_after, answer: None }
            }
        };
        self.finish(
            start.execution,
            after(self.now, scripted.takes),
            Report { outcome, usage: Some(scripted.usage) },
        );
    }

    /// The outcome of a step whose `if` is false or whose inputs do not fit. A step that reads an
    /// output with no script is executed anyway.
    fn admit(&self, start: &mut Start) -> Option<Outcome> {
        let run = start.execution.run;
        start.supply_outputs(|step| self.outputs.get(&(run, step)).cloned().map(Into::into));
        match mem::take(&mut start.scope).admit(start.step(), start.schema_gating).ok()? {
            Admission::Run => None,
            Admission::Skip => Some(Outcome::Skipped),
            Admission::Unfit(problems) => Some(Outcome::Failed {
                reason: Outcome::SCHEMA_GATING,
                message: problems.to_string(),
            }),
        }
    }

    fn perform(&mut self, kind: &'a EventKind) -> Result<(), Failure> {
        let by = || BY.to_owned();
        let input = match (kind, &mut self.down) {
            (EventKind::Down, None) => {
                self.endings.clear();
                self.down = Some((
                    self.ends_at.drain().map(|(execution, _)| execution.run).collect(),
                    Vec::new(),
                ));
                return Ok(());
            }
            (EventKind::Down, Some(_)) | (EventKind::Up, None) => return Ok(()),
            (EventKind::Up, down) => {
                let (runs, missed) = down.take().unwrap_or_default();
                let lost =
                    runs.into_iter().map(|run| Input::Lost { run, node: Node::UNLIMITED.id });
                self.decide(Node::PASSIVE, lost.collect(), None)?;
                return missed.into_iter().try_for_each(|kind| self.perform(kind));
            }
            // As with a file that changes while nobody watches the folder.
            (
                EventKind::Deploy(_)
                | EventKind::Command(Input::Undeploy { .. })
                | EventKind::SetBlackouts(_),
                Some((_, missed)),
            ) => {
                missed.push(kind);
                return Ok(());
            }
            (_, Some(_)) => {
                self.remark("the server is down".into());
                return Ok(());
            }
            (EventKind::SetBlackouts(blackouts), _) => {
                let calendars =
                    Calendars { blackouts: blackouts.clone(), ..self.calendars.clone() };
                return Ok(self.backend.set_calendars(calendars, self.now)?);
            }
            (EventKind::Approve | EventKind::Reject | EventKind::Cancel, _) => {
                let active =
                    [Status::AwaitingApproval, Status::Queued, Status::Running, Status::Retrying];
                let statuses =
                    if matches!(kind, EventKind::Cancel) { &active } else { &active[..1] };
                match (self.backend.oldest(statuses)?, kind) {
                    (Some(run), EventKind::Approve) => Input::Approve { run, by: by() },
                    (Some(run), EventKind::Reject) => Input::Reject { run, by: by() },
                    (Some(run), _) => Input::Cancel { run, by: by() },
                    (None, _) => {
                        self.remark("there is no run to approve, reject or cancel".into());
                        return Ok(());
                    }
                }
            }
            (EventKind::Deploy(save), _) => {
                let save = save.as_deref().unwrap_or(&self.deployed).clone();
                self.deployed = Save { window: WindowEdit::Keep, ..save.clone() };
                Input::Save(Box::new(save))
            }
            (EventKind::Command(input), _) => input.clone(),
        };
        self.command(input)
    }
}
