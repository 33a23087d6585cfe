//! The installation's rules, which every decision reads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_time::Calendars;
use sexton_workflow::Limits;
use utoipa::ToSchema;

use crate::{Booking, Pause, WorkflowState};

/// Settings that apply to every workflow and seldom change.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// Changes whenever another field does, or the time zone rules do.
    pub epoch: i64,
    pub limits: Limits,
    pub calendars: Arc<Calendars>,
    pub project_pauses: BTreeMap<String, Pause>,
    pub shared_pauses: SharedPauses,
    /// The last time that the clock came back from a jump ahead.
    pub rewind: Option<crate::Rewind>,
    /// In a forecast, the instant from which it plays.
    pub forecast_from: Option<Timestamp>,
}

/// The pauses of the whole installation, and the booked ones of projects. No decision changes them,
/// so a booked one stays a booking while it holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SharedPauses {
    pub installation: Option<Pause>,
    pub booked: Vec<Booking>,
    pub booked_for_projects: BTreeMap<String, Vec<Booking>>,
    /// The projects that have been resumed out of a pause of the installation, by its `since`.
    pub resumed: BTreeSet<(Timestamp, String)>,
}

impl SharedPauses {
    /// The installation's pauses, present and booked.
    pub fn of_installation(&self) -> impl Iterator<Item = ScopedPause<'_>> {
        scoped(PauseScope::Installation, self.installation.as_ref(), &self.booked)
    }

    /// Drops what has ended.
    pub fn prune(&mut self, now: Timestamp) {
        self.installation.take_if(|pause| !pause.holds_at(now));
        for booked in self.booked_for_projects.values_mut().chain([&mut self.booked]) {
            booked.retain(|it| it.pause.holds_at(now));
        }
        self.booked_for_projects.retain(|_, booked| !booked.is_empty());
        let left: Vec<_> = self.of_installation().map(|it| it.pause.since).collect();
        self.resumed.retain(|(since, _)| left.contains(since));
    }
}

/// What a pause holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PauseScope {
    Workflow,
    Project,
    Installation,
}

#[derive(Clone, Copy, Debug)]
pub struct ScopedPause<'a> {
    pub scope: PauseScope,
    pub pause: &'a Pause,
    /// A pause that was not booked holds even before its `since`, as clocks differ and are set back.
    is_booked: bool,
}

impl ScopedPause<'_> {
    pub fn holds_at(&self, at: Timestamp) -> bool {
        !self.is_ahead(at) && self.pause.holds_at(at)
    }

    /// Whether it is booked for later than `now`.
    pub fn is_ahead(&self, now: Timestamp) -> bool {
        self.is_booked && now < self.pause.since
    }
}

fn scoped<'a>(
    scope: PauseScope,
    present: Option<&'a Pause>,
    booked: &'a [Booking],
) -> impl Iterator<Item = ScopedPause<'a>> {
    let present = present.map(|pause| ScopedPause { scope, pause, is_booked: false });
    let booked =
        booked.iter().map(move |it| ScopedPause { scope, pause: &it.pause, is_booked: true });
    present.into_iter().chain(booked)
}

impl Rules {
    /// A forecast takes it that inputs will fit, and that approval will come at once.
    pub(crate) fn is_forecast(&self) -> bool {
        self.forecast_from.is_some()
    }

    /// Every pause that may hold a workflow's runs, present or booked, the narrowest first.
    pub fn pauses<'a>(&'a self, state: &'a WorkflowState) -> impl Iterator<Item = ScopedPause<'a>> {
        scoped(PauseScope::Workflow, state.pause.as_deref(), &state.booked)
            .chain(self.pauses_of_project(&state.project))
    }

    /// A project's own pauses, then those of the installation that apply to it.
    pub fn pauses_of_project<'a>(
        &'a self,
        project: &'a str,
    ) -> impl Iterator<Item = ScopedPause<'a>> {
        let shared = &self.shared_pauses;
        let booked = shared.booked_for_projects.get(project).map_or(&[][..], Vec::as_slice);
        let applies =
            |it: &ScopedPause<'_>| !shared.resumed.contains(&(it.pause.since, project.into()));
        scoped(PauseScope::Project, self.project_pauses.get(project), booked)
            .chain(shared.of_installation().filter(applies))
    }

    /// The pause that holds a project at `now`: its own, else the installation's.
    pub fn project_pause<'a>(
        &'a self,
        project: &'a str,
        now: Timestamp,
    ) -> Option<ScopedPause<'a>> {
        self.pauses_of_project(project).find(|it| it.holds_at(now))
    }
}
