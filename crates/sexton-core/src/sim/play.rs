//! Plays a scenario's events.

use std::collections::BTreeSet;

use jiff::Timestamp;
use sexton_time::{Calendars, Zone};
use sexton_workflow::{Status, WindowEdit};

use super::event::BY;
use super::player::Player;
use super::workers::ScriptedWorkers;
use super::{Backend, Event, EventKind, Scenario};
use crate::{Input, Node, RunId, Save, Unavailable};

/// The most step executions that one scenario may have. It may have twice as many instants.
pub const MAX_EXECUTIONS: usize = 1_000_000;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(
        "by {0:.0} the simulation had passed its limit of {MAX_EXECUTIONS} slots or executions; simulate a shorter time"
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

impl Remark {
    pub fn in_words(&self, zone: &Zone) -> String {
        format!("The event at {} had no effect: {}.", zone.rfc3339(self.at), self.message)
    }
}

struct ScenarioPlayer<'a, B> {
    player: Player<'a, B, ScriptedWorkers<'a>>,
    calendars: &'a Calendars,
    /// What `deploy` deploys for each workflow when it brings no text.
    deployed: Vec<Save>,
    /// Set while the server is down: the runs that it was executing, and the changes it has missed.
    down: Option<(BTreeSet<RunId>, Vec<&'a Event>)>,
    remarks: Vec<Remark>,
}

/// Plays a scenario on any backend. Returns the events that had no effect.
pub fn play(
    backend: &mut impl Backend,
    deploys: Vec<Save>,
    calendars: &Calendars,
    scenario: &Scenario,
) -> Result<Vec<Remark>, Failure> {
    let player = Player::new(backend, ScriptedWorkers::new(scenario), scenario.from);
    let mut it =
        ScenarioPlayer { player, calendars, deployed: Vec::new(), down: None, remarks: Vec::new() };
    deploys.into_iter().try_for_each(|save| it.deploy(save))?;
    let mut events = scenario.events.iter().peekable();
    for instants in 0.. {
        let now = it.player.now;
        if now >= scenario.until {
            break;
        }
        if it.player.executions > MAX_EXECUTIONS || instants > 2 * MAX_EXECUTIONS {
            return Err(Failure::TooLong(now));
        }
        while let Some(event) = events.next_if(|event| event.at <= now) {
            if it.down.is_none() {
                it.player.report_endings(Node::PASSIVE)?;
            }
            it.perform(event)?;
        }
        let due = if it.down.is_none() { it.player.play_instant()? } else { None };
        let next = events.peek().map_or(scenario.until, |event| event.at);
        it.player.now = now.max(due.map_or(next, |due| due.min(next)));
    }
    Ok(it.remarks)
}

impl<'a, B: Backend> ScenarioPlayer<'a, B> {
    fn command(&mut self, workflow: &str, input: Input) -> Result<(), Failure> {
        let refusal = self.player.decide(Node::PASSIVE, Vec::new(), Some((workflow, input)))?;
        refusal.into_iter().for_each(|refusal| self.remark(refusal.to_string()));
        Ok(())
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
                let found =
                    self.player.backend.oldest(name, statuses)?.map(|run| (run, name.clone()));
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
        self.remarks.push(Remark { at: self.player.now, message });
    }

    fn perform(&mut self, event: &'a Event) -> Result<(), Failure> {
        let mut own = self.deployed.iter();
        let own =
            own.find(|it| event.workflow.as_ref().is_none_or(|name| *name == it.workflow.name));
        let Some(own) = own.cloned() else { return Ok(()) };
        match (&event.kind, &mut self.down) {
            (EventKind::Down, None) => {
                self.down = Some((self.player.crash(), Vec::new()));
                Ok(())
            }
            (EventKind::Down, Some(_)) | (EventKind::Up, None) => Ok(()),
            (EventKind::Up, down) => {
                let (runs, missed) = down.take().unwrap_or_default();
                // The whole machine has crashed, and its commands with it.
                let lost = runs.into_iter().map(|run| Input::Lost {
                    run,
                    node: Node::UNLIMITED.id,
                    rescue: Default::default(),
                });
                self.player.decide(Node::PASSIVE, lost.collect(), None)?;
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
                Ok(self.player.backend.set_calendars(calendars, self.player.now)?)
            }
            (EventKind::Answer(_) | EventKind::Cancel, _) => self.act_on_oldest(event),
            (EventKind::Deploy(save), _) => self.deploy(save.as_deref().cloned().unwrap_or(own)),
            (EventKind::Command(input), _) => self.command(&own.workflow.name, input.clone()),
        }
    }
}
