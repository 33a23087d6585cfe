//! One expected run's deadline, as it is stored.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sexton_workflow::{Deadline, Status, Trigger};
use utoipa::ToSchema;

use super::Member;
use super::history::RunRecord;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DeadlineState {
    OnTrack,
    AtRisk,
    Met,
    Missed,
}

impl DeadlineState {
    pub fn is_late(self) -> bool {
        matches!(self, Self::AtRisk | Self::Missed)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeadlineRecord {
    /// `None` for a child run.
    pub trigger: Option<String>,
    pub date: Date,
    /// The slot that leads to the run: its own, or the last of those upstream that it needs.
    pub slot: Timestamp,
    /// It is for its date as a whole, and not for that slot.
    pub is_for_date: bool,
    pub due: Timestamp,
    pub state: DeadlineState,
    /// When it was first notified, as at risk or as missed.
    pub warned_at: Option<Timestamp>,
    /// What its latest notification said.
    pub message: Option<String>,
    /// Nothing more will come of it.
    pub is_resolved: bool,
}

impl DeadlineRecord {
    /// Tells it from its workflow's other deadlines.
    pub fn key(&self) -> (String, Date, Option<Timestamp>) {
        (
            self.trigger.clone().unwrap_or_default(),
            self.date,
            (!self.is_for_date).then_some(self.slot),
        )
    }

    pub(super) fn is_undecided(&self) -> bool {
        matches!(self.state, DeadlineState::OnTrack | DeadlineState::AtRisk)
    }

    /// Whether a run of any workflow is on the way to it. That of a later slot will do as well.
    pub(super) fn is_led_to_by(&self, run: &RunRecord) -> bool {
        run.date == self.date && (self.is_for_date || run.scheduled_for >= self.slot)
    }

    /// Whether a run of its own workflow can meet it. One that was submitted can.
    pub(super) fn is_for(&self, run: &RunRecord) -> bool {
        self.is_led_to_by(run) && (run.trigger.is_none() || run.trigger == self.trigger)
    }

    /// When the first of these runs that meets it succeeded.
    pub(super) fn success<'a>(
        &self,
        runs: impl Iterator<Item = &'a RunRecord>,
    ) -> Option<Timestamp> {
        let successes = runs.filter(|run| run.status == Status::Succeeded && self.is_for(run));
        successes.filter_map(|run| run.ended_at).min()
    }
}

impl Member {
    pub(super) fn trigger(&self, id: Option<&str>) -> Option<&Arc<Trigger>> {
        self.state.trigger(id?)?.definition(&self.current)
    }

    /// The deadline in the policy of a trigger's runs. A trigger that is gone has none.
    pub(super) fn deadline(&self, trigger: Option<&str>) -> Option<&Deadline> {
        let own = match trigger {
            Some(_) => self.trigger(trigger)?.policy.deadline.as_ref(),
            None => None,
        };
        own.or(self.current.policy.deadline.as_ref())
    }
}
