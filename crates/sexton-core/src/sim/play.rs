//! Plays a scenario: the virtual clock, and the events.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use sexton_time::Calendars;
use sexton_workflow::{Status, WindowEdit};

use super::event::BY;
use super::workers::ScriptedWorkers;
use super::{Backend, Event, EventKind, Scenario};
use crate::{Action, ExecutionId, Input, Node, Outcome, Report, RunId, Save, Unavailable};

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
    calendars: &'a Calendars,
    now: Timestamp,
    /// What `deploy` deploys for each workflow when it brings no text.
    deployed: Vec<Save>,
    /// Each running execution's report, in the order in which they end.
    endings: BTreeMap<(Timestamp, ExecutionId), Report>,
    ends_at: HashMap<ExecutionId, Timestamp>,
    /// Set while the server is down: the runs that it was executing, and the changes it has missed.
    down: Option<(BTreeSet<RunId>, Vec<&'a Event>)>,
    workers: ScriptedWorkers<'a>,
    executions: usize,
    remarks: Vec<Remark>,
}

/// Plays a scenario on any backend. Returns the events that had no effect.
pub fn play(
    backend: &mut impl Backend,
    deploys: Vec<Save>,
    calendars: &Calendars,
    scenario: &Scenario,
) -> Result<Vec<Remark>, Failure> {
    let mut player = Player {
        backend,
        calendars,
        now: scenario.from,
        deployed: Vec::new(),
        endings: BTreeMap::new(),
        ends_at: HashMap::new(),
        down: None,
        workers: ScriptedWorkers::new(scenario),
        executions: 0,
        remarks: Vec::new(),
    };
    deploys.into_iter().try_for_each(|save| player.deploy(save))?;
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
            player.perform(event)?;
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
        command: Option<(&str, Input)>,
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
                        self.finish(
                            execution,
                            self.now,
                            Report { outcome: Outcome::Stopped, usage: None },
                        );
                    }
                }
                // Scripted steps report their usage, and make no calls. There is one node.
                Action::Grant { .. } | Action::HandOver { .. } => {}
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

    fn command(&mut self, workflow: &str, input: Input) -> Result<(), Failure> {
        self.decide(Node::PASSIVE, Vec::new(), Some((workflow, input)))
    }

    fn deploy(&mut self, save: Save) -> Result<(), Failure> {
        let (name, again) =
            (save.workflow.name.clone(), Save { window: WindowEdit::Keep, ..save.clone() });
        match self.deployed.iter_mut().find(|earlier| earlier.workflow.name == name) {
            Some(earlier) => *earlier = again,
            None => self.deployed.push(again),
        }
        self.command(&name, Input::Save(Box::new(save)))
    }

    /// Approves, rejects or cancels the oldest run that it could apply to.
    fn act_on_oldest(&mut self, event: &Event) -> Result<(), Failure> {
        let active = [Status::AwaitingApproval, Status::Queued, Status::Running, Status::Retrying];
        let statuses = if matches!(event.kind, EventKind::Cancel) { &active } else { &active[..1] };
        let mut oldest = None;
        for name in self.deployed.iter().map(|save| &save.workflow.name) {
            if event.workflow.as_ref().is_none_or(|wanted| wanted == name) {
                let found = self.backend.oldest(name, statuses)?.map(|run| (run, name.clone()));
                oldest = crate::earlier(oldest, found);
            }
        }
        let Some((run, name)) = oldest else {
            self.remark("there is no run to approve, reject or cancel".into());
            return Ok(());
        };
        let input = match &event.kind {
            EventKind::Answer(answer) => Input::Answer(run, answer.clone()),
            _ => Input::Cancel { run, by: BY.into() },
        };
        self.command(&name, input)
    }

    fn remark(&mut self, message: String) {
        self.remarks.push(Remark { at: self.now, message });
    }

    fn finish(&mut self, execution: ExecutionId, at: Timestamp, report: Report) {
        self.ends_at.insert(execution, at);
        self.endings.insert((at, execution), report);
    }

    fn perform(&mut self, event: &'a Event) -> Result<(), Failure> {
        let mut own = self.deployed.iter();
        let own =
            own.find(|it| event.workflow.as_ref().is_none_or(|name| *name == it.workflow.name));
        let Some(own) = own.cloned() else { return Ok(()) };
        match (&event.kind, &mut self.down) {
            (EventKind::Down, None) => {
                self.endings.clear();
                self.down = Some((
                    self.ends_at.drain().map(|(execution, _)| execution.run).collect(),
                    Vec::new(),
                ));
                Ok(())
            }
            (EventKind::Down, Some(_)) | (EventKind::Up, None) => Ok(()),
            (EventKind::Up, down) => {
                let (runs, missed) = down.take().unwrap_or_default();
                let lost =
                    runs.into_iter().map(|run| Input::Lost { run, node: Node::UNLIMITED.id });
                self.decide(Node::PASSIVE, lost.collect(), None)?;
                missed.into_iter().try_for_each(|event| self.perform(event))
            }
            // As with a file that changes while nobody watches the folder.
            (
                EventKind::Deploy(_)
                | EventKind::Command(Input::Undeploy { .. })
                | EventKind::SetBlackouts(_),
                Some((_, missed)),
            ) => {
                missed.push(event);
                Ok(())
            }
            (_, Some(_)) => {
                self.remark("the server is down".into());
                Ok(())
            }
            (EventKind::SetBlackouts(blackouts), _) => {
                let calendars =
                    Calendars { blackouts: blackouts.clone(), ..self.calendars.clone() };
                Ok(self.backend.set_calendars(calendars, self.now)?)
            }
            (EventKind::Answer(_) | EventKind::Cancel, _) => self.act_on_oldest(event),
            (EventKind::Deploy(save), _) => self.deploy(save.as_deref().cloned().unwrap_or(own)),
            (EventKind::Command(input), _) => self.command(&own.workflow.name, input.clone()),
        }
    }
}
