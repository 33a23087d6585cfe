//! A run's status. It is in this crate because `after` triggers name statuses.

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
    strum::EnumString,
    strum::IntoStaticStr,
    utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Status {
    #[default]
    Queued,
    AwaitingApproval,
    /// Never stored: a queued run shows as paused while its workflow is held.
    Paused,
    Running,
    Retrying,
    Succeeded,
    Failed,
    TimedOut,
    OverBudget,
    Interrupted,
    Canceled,
    Replaced,
    Skipped,
    Missed,
    RateLimited,
    Refused,
    Rejected,
    Expired,
}

impl Status {
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Queued | Self::AwaitingApproval | Self::Paused)
    }

    pub fn is_started(self) -> bool {
        matches!(self, Self::Running | Self::Retrying)
    }

    pub fn is_ended(self) -> bool {
        !self.is_waiting() && !self.is_started()
    }

    /// Whether it counts toward `disable_after`.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut | Self::OverBudget)
    }

    pub fn is_dead_letter(self) -> bool {
        self.is_failure() || self == Self::Interrupted
    }
}
