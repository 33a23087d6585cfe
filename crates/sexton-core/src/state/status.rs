//! A trigger's status: whether it starts runs, and if not, why.
//!
//! The status is never stored as a whole. [`TriggerState::status`] works it out from the trigger's
//! pause, its cursor and its [`StoppedStatus`]. The API, the state and the history each have a
//! fixed serde form for it, which is why there are three types.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::TriggerState;

/// How many characters of a pause's reason the history keeps.
const LONGEST_WHY: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TriggerStatus {
    Active,
    Paused,
    Disabled,
    NeedsAttention,
    /// No slot is left.
    Ended,
}

/// The statuses that Sexton itself gives a trigger, each with the reason in words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StoppedStatus {
    Disabled(String),
    NeedsAttention(String),
}

impl StoppedStatus {
    pub fn why(&self) -> &str {
        let (Self::Disabled(why) | Self::NeedsAttention(why)) = self;
        why
    }
}

/// A trigger's status during a period of its history.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PeriodStatus {
    #[default]
    Active,
    Paused {
        by: String,
        why: Option<String>,
    },
    Disabled,
    NeedsAttention,
    /// Undeployed, or dropped from the workflow.
    Removed,
    NotAdded,
    /// The history no longer reaches back this far.
    Forgotten,
}

impl TriggerState {
    pub fn status(&self) -> TriggerStatus {
        let all_paused =
            !self.run_times.is_empty() && self.run_times.values().all(|time| time.pause.is_some());
        match self.stopped {
            Some(StoppedStatus::Disabled(_)) => TriggerStatus::Disabled,
            Some(StoppedStatus::NeedsAttention(_)) => TriggerStatus::NeedsAttention,
            None if self.pause.is_some() || all_paused => TriggerStatus::Paused,
            None if self.ended => TriggerStatus::Ended,
            None => TriggerStatus::Active,
        }
    }

    /// The status as the history keeps it. Paused run times are kept beside it.
    pub(super) fn period_status(&self) -> PeriodStatus {
        match (self.status(), &self.pause) {
            _ if self.removed => PeriodStatus::Removed,
            (TriggerStatus::Disabled, _) => PeriodStatus::Disabled,
            (TriggerStatus::NeedsAttention, _) => PeriodStatus::NeedsAttention,
            (_, Some(pause)) => PeriodStatus::Paused {
                by: pause.by.clone(),
                why: pause.why.as_ref().map(|why| why.chars().take(LONGEST_WHY).collect()),
            },
            (_, None) => PeriodStatus::Active,
        }
    }
}
