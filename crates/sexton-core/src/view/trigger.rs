//! A trigger and its run times.

use jiff::{Timestamp, civil};
use serde::{Deserialize, Serialize};
use sexton_time::{Calendars, Cursor, Schedule};
use sexton_workflow::{Status, Trigger, Workflow};
use utoipa::ToSchema;

use crate::state::ProbeResult;
use crate::{
    BackfillProgress, Pause, Phase, QueueId, QueueKind, TriggerState, TriggerStatus, WorkflowState,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TriggerView {
    pub id: String,
    pub workflow: String,
    pub project: String,
    pub name: Option<String>,
    /// `schedule`, `webhook`, `monitor` or `after`.
    pub kind: String,
    /// Whether it was added through the API, and not declared in the workflow's file.
    pub attached: bool,
    pub state: TriggerStatus,
    /// Why it is disabled or needs attention.
    pub message: Option<String>,
    pub pause: Option<Pause>,
    /// Its pauses that are booked ahead, the soonest first.
    pub booked_pauses: Vec<crate::Booking>,
    /// Set if one of its calendars runs out before it ends.
    pub coverage_end: Option<CoverageEnd>,
    /// What keeps it from starting runs, even if its `state` is `active`.
    pub obstacle: Option<Obstacle>,
    /// Why running it now would be refused or skipped.
    pub why_not_runnable: Option<String>,
    /// When it runs, in words.
    pub description: String,
    pub timezone: Option<String>,
    pub model: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_run: Option<Timestamp>,
    pub last_outcome: Option<Status>,
    /// How its latest runs ended, oldest first.
    pub outcomes: Vec<Status>,
    /// Failures in a row.
    pub failures: u32,
    pub waiting_runs: u32,
    pub started_runs: u32,
    /// Empty unless it has more than one.
    pub run_times: Vec<RunTimeView>,
    pub backfill: Option<BackfillProgress>,
    /// Whether a monitor's latest successful probe matched.
    pub matched: Option<bool>,
}

/// The calendar that runs out first. Later slots are skipped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CoverageEnd {
    pub calendar: String,
    #[schema(value_type = String, format = Date)]
    pub last_day: civil::Date,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Obstacle {
    pub kind: ObstacleKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ObstacleKind {
    FileMissing,
    InputsUnfit,
    SecretMissing,
    WorkflowPaused,
    ProjectPaused,
    InstallationPaused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunTimeView {
    #[schema(value_type = String, example = "09:00:00")]
    pub time: civil::Time,
    pub state: TriggerStatus,
    pub pause: Option<Pause>,
    pub last_outcome: Option<Status>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_run: Option<Timestamp>,
}

impl TriggerState {
    /// The next slot of the `live` schedule, or of one of its run times, outside booked pauses.
    fn next_run(
        &self,
        (trigger, live): (&Trigger, Option<&Schedule>),
        run_time: Option<civil::Time>,
        calendars: &Calendars,
    ) -> Option<Timestamp> {
        let first = |schedule: &Schedule, cursor: &Cursor| {
            let own =
                run_time.map_or(Some(schedule.clone()), |time| schedule.only_run_time(time))?;
            cursor.peek(&own, calendars).filter(|slot| slot.uncovered.is_none()).map(|slot| slot.at)
        };
        let next = first(live?, self.cursor.as_ref()?)?;
        if self.booked.first().is_none_or(|it| next < it.pause.since) {
            return Some(next);
        }
        let periods = self.active_periods(trigger, calendars);
        periods.iter().find_map(|it| first(&it.schedule, &it.cursor).filter(|at| *at < it.until))
    }

    /// `None` for a trigger that has been removed. `current` is what the workflow now runs.
    /// The server fills in `obstacle` and `why_not_runnable`, which depend on its settings.
    pub fn view(
        &self,
        state: &WorkflowState,
        current: &Workflow,
        calendars: &Calendars,
    ) -> Option<TriggerView> {
        let trigger = self.definition(current)?;
        let (status, live) = (self.status(), self.live_schedule(trigger));
        let run_times = self.run_times.iter().map(|(time, own)| {
            let next_run = self.next_run((trigger, live.as_ref()), Some(*time), calendars);
            let state = match status {
                TriggerStatus::Active if own.pause.is_some() => TriggerStatus::Paused,
                TriggerStatus::Active if next_run.is_none() => TriggerStatus::Ended,
                status => status,
            };
            RunTimeView {
                time: *time,
                state,
                pause: own.pause.clone(),
                last_outcome: own.last_outcome,
                next_run,
            }
        });
        let count = |phases: &[Phase]| {
            let queues = [QueueKind::Live, QueueKind::Replay]
                .map(|kind| state.queue(QueueId::of(self.key, kind)));
            queues.iter().map(|queue| queue.count(phases)).sum()
        };
        Some(TriggerView {
            id: self.id.clone(),
            workflow: state.name.clone(),
            project: state.project.clone(),
            name: trigger.name.clone(),
            kind: <&str>::from(&trigger.kind).into(),
            attached: self.attached.is_some(),
            state: status,
            message: self.stopped.as_ref().map(|stopped| stopped.why().to_owned()),
            pause: self.pause.clone(),
            booked_pauses: self.booked.clone(),
            coverage_end: trigger
                .schedule()
                .and_then(|it| it.coverage_end(calendars))
                .map(|(calendar, last_day)| CoverageEnd { calendar, last_day }),
            obstacle: None,
            why_not_runnable: None,
            description: describe(trigger, &state.name),
            timezone: trigger.schedule().map(|schedule| schedule.zone().name().into()),
            model: trigger.model.clone().or_else(|| current.model.clone()),
            last_outcome: self.stats.outcomes.back().copied(),
            outcomes: self.stats.outcomes.iter().copied().collect(),
            failures: self.stats.failures.max(self.probe_failures),
            waiting_runs: count(&Phase::UNSTARTED),
            started_runs: count(&Phase::STARTED),
            run_times: run_times.collect(),
            backfill: self.backfill.as_ref().map(|backfill| backfill.progress.clone()),
            matched: self.last_probe.map(|_| self.probe_result != ProbeResult::Quiet),
            next_run: self
                .next_run((trigger, live.as_ref()), None, calendars)
                .filter(|_| state.missing_file().is_none()),
        })
    }
}

impl WorkflowState {
    pub fn trigger_views(&self, current: &Workflow, calendars: &Calendars) -> Vec<TriggerView> {
        self.triggers.iter().filter_map(|trigger| trigger.view(self, current, calendars)).collect()
    }
}

/// When a trigger runs, in words.
pub fn describe(trigger: &Trigger, workflow: &str) -> String {
    use sexton_workflow::TriggerKind::*;
    match &trigger.kind {
        Schedule(schedule) => schedule.describe(),
        Webhook(_) => format!("When a delivery arrives at /hooks/{workflow}/{}", trigger.id),
        Monitor(monitor) => {
            format!("{}: probes, and runs when {}", monitor.schedule.describe(), monitor.matches)
        }
        After(after) if after.is_join() => {
            format!("When {} have all succeeded for a date", after.all.join(", "))
        }
        After(after) => {
            let endings: Vec<_> = after.status.iter().map(Status::to_string).collect();
            format!("When a run of {} ends {}", after.workflow, endings.join(" or "))
        }
    }
}
