//! Notices: what people and alert targets are told.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::RunId;

/// An event that people or alert targets are told about.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub kind: NoticeKind,
    pub trigger: Option<String>,
    pub run: Option<RunId>,
    /// The date of the deadline that it is about.
    pub date: Option<Date>,
    pub title: String,
    pub body: String,
    /// The targets that the policy names, beside the server's default ones.
    pub targets: Vec<String>,
}

impl Notice {
    /// A notice about no trigger, run or deadline, for the default targets alone.
    pub fn new(kind: NoticeKind, title: String, body: String) -> Self {
        Self { kind, trigger: None, run: None, date: None, title, body, targets: Vec::new() }
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumIter,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NoticeKind {
    DeadLetter,
    Missed,
    Refused,
    Expired,
    Approval,
    QueueFull,
    Blocking,
    /// A run has waited `late_after` for a free worker.
    NoWorker,
    /// The clock has been set back.
    Clock,
    TriggerStopped,
    Coverage,
    /// A followed calendar has changed, or cannot be fetched.
    Calendar,
    Allowance,
    /// A watched file turned invalid, or a workflow was set aside, has no node to run on, or has
    /// lost one that led to its deadline.
    Workflow,
    /// Messages do not reach a target.
    Undelivered,
    /// An ending that only the policy's `alert` targets asked to hear of.
    Alert,
    /// The first success after trouble, for targets that keep incidents open.
    Recovered,
    AtRisk,
    DeadlineMissed,
    /// As `Recovered`, for a deadline that has been warned of.
    DeadlineResolved,
}

impl NoticeKind {
    /// Whether it goes to the inbox, the log and the default targets with no set-up.
    pub fn is_notification(self) -> bool {
        self != Self::Alert && !self.resolves()
    }

    /// These have an incident of their own, apart from that of the trigger's failures.
    pub fn is_about_deadline(self) -> bool {
        matches!(self, Self::AtRisk | Self::DeadlineMissed | Self::DeadlineResolved)
    }

    /// Whether it closes an incident.
    pub fn resolves(self) -> bool {
        matches!(self, Self::Recovered | Self::DeadlineResolved)
    }
}
