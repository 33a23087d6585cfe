//! A trigger's recent changes of status and schedule, which explain slots that have no run.

use std::sync::Arc;

use jiff::{Timestamp, civil};
use serde::{Deserialize, Serialize};
use sexton_time::ScheduleSpec;
use sexton_workflow::is_default;

use crate::{PeriodStatus, Revision, TriggerState};

/// The state is written with every run, so the history is kept short.
const MAX_CHANGES: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TriggerHistory {
    /// When the trigger was first deployed or attached, in microseconds since 1970.
    added: i64,
    #[serde(rename = "turns", skip_serializing_if = "is_default")]
    changes: Vec<TriggerChange>,
    /// Earlier changes have been dropped.
    #[serde(skip_serializing_if = "is_default")]
    cut: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct TriggerChange {
    at: i64,
    #[serde(rename = "standing", skip_serializing_if = "is_default")]
    status: PeriodStatus,
    #[serde(skip_serializing_if = "is_default")]
    paused_times: Vec<civil::Time>,
    /// The schedule that ceased to apply.
    #[serde(skip_serializing_if = "is_default")]
    replaced: Option<OldSchedule>,
}

/// Where to find a schedule that has been replaced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OldSchedule {
    In(Revision),
    /// An attached trigger's schedule, which no revision holds.
    Kept(Arc<ScheduleSpec>),
    /// An attached trigger's schedule that was replaced under format 1, which did not keep it.
    Gone,
}

/// A stretch of time in which a trigger stayed as it was.
#[derive(Clone, Debug, PartialEq)]
pub struct TriggerPeriod {
    pub from: Timestamp,
    /// Exclusive.
    pub until: Timestamp,
    pub status: PeriodStatus,
    pub paused_times: Vec<civil::Time>,
    /// Set if the trigger had another schedule then than it has now.
    pub schedule: Option<OldSchedule>,
}

impl TriggerHistory {
    pub(crate) fn beginning(at: Timestamp) -> Self {
        Self { added: at.as_microsecond(), ..Self::default() }
    }

    /// Moves every time after `now` back to `now`. Returns when the trigger last changed.
    pub(crate) fn clamp_to(&mut self, now: Timestamp) -> Timestamp {
        let limit = now.as_microsecond();
        self.added = self.added.min(limit);
        self.changes.iter_mut().for_each(|change| change.at = change.at.min(limit));
        let last = self.changes.last().map_or(self.added, |change| change.at);
        Timestamp::from_microsecond(last).unwrap_or(now)
    }
}

impl TriggerState {
    /// Records the trigger's status from `at` on, if the status or the schedule has changed.
    pub(crate) fn record_change(&mut self, at: Timestamp, replaced: Option<OldSchedule>) {
        let (status, paused_times) = (self.period_status(), self.paused_times());
        let TriggerHistory { added, changes, cut } = &mut self.history;
        let first = TriggerChange { at: *added, ..TriggerChange::default() };
        let last = changes.last().unwrap_or(&first);
        if replaced.is_some() || (&status, &paused_times) != (&last.status, &last.paused_times) {
            let at = at.as_microsecond().max(last.at);
            changes.push(TriggerChange { at, status, paused_times, replaced });
            if changes.len() > MAX_CHANGES {
                changes.remove(0);
                *cut = true;
            }
        }
    }

    /// Periods that cover all of time, in order. Future ones follow timed and booked pauses.
    pub fn periods(&self) -> Vec<TriggerPeriod> {
        let mut later = self.clone();
        while let Some(at) = later.next_pause_change() {
            later.make_pause_change(at);
            // Set aside, so that future changes cannot push past ones out of the history.
            let last = later.history.changes.pop();
            let earlier = std::mem::replace(&mut later.history.changes, last.into_iter().collect());
            later.record_change(at, None);
            later.history.changes.splice(..0, earlier);
        }
        let TriggerHistory { added, changes, cut } = later.history;
        let status = if cut { PeriodStatus::Forgotten } else { PeriodStatus::Active };
        let beginning = [
            TriggerChange {
                at: i64::MIN,
                status: PeriodStatus::NotAdded,
                ..TriggerChange::default()
            },
            TriggerChange { at: added, status, ..TriggerChange::default() },
        ];
        let (mut periods, mut until, mut schedule) = (Vec::new(), Timestamp::MAX, None);
        for TriggerChange { at, status, paused_times, replaced } in
            beginning.into_iter().chain(changes).rev()
        {
            let from = Timestamp::from_microsecond(at).unwrap_or(Timestamp::MIN);
            if from < until {
                periods.push(TriggerPeriod {
                    from,
                    until,
                    status,
                    paused_times,
                    schedule: schedule.clone(),
                });
            }
            (until, schedule) = (until.min(from), replaced.or(schedule));
        }
        periods.reverse();
        periods
    }
}
