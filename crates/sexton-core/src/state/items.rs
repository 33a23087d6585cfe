//! The items of a `for_each` step.
//!
//! The run's record has only their counts. The list is stored in pages, and an item gets a row of
//! its own when it first starts. So nothing that is done for one item depends on how many there are.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_workflow::{PackedJson, PackedOutput, is_default};
use utoipa::ToSchema;

use super::micros;
use crate::{RunId, StepState, StepStatus};

/// The counts of a step's items. Each item that has begun is in exactly one of `active`, `delayed`,
/// `again`, `failed` and `done`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Items {
    pub total: u32,
    /// The items before this position have a row.
    pub begun: u32,
    pub active: u32,
    pub delayed: u32,
    /// Failed in an earlier attempt or run, and not yet started again.
    pub again: u32,
    pub failed: u32,
    pub done: u32,
    pub executions: u32,
    /// The first failure of this attempt.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) error: Option<String>,
    /// An item's node went down, so no other starts in this attempt.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_interrupted: bool,
    /// For a rerun: the run whose rows are still being copied, and the position reached.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) copying: Option<(RunId, u32)>,
}

impl Items {
    /// The counts with which a new attempt begins.
    pub(crate) fn retry(&mut self) {
        (self.again, self.failed) = (self.again + self.failed, 0);
        (self.error, self.is_interrupted) = (None, false);
    }

    /// The counts with which a rerun of the run `from` begins.
    pub(crate) fn for_rerun(&self, from: RunId) -> Self {
        let Self { total, begun, done, .. } = *self;
        // A rerun that never finished copying has executed nothing, so its source serves as well.
        let copying = Some((self.copying.map_or(from, |(source, _)| source), 0));
        Self { total, begun, done, again: begun - done, copying, ..Self::default() }
    }

    pub(crate) fn count_mut(&mut self, phase: ItemPhase) -> &mut u32 {
        match phase {
            ItemPhase::Active => &mut self.active,
            ItemPhase::Delayed => &mut self.delayed,
            ItemPhase::Failed => &mut self.failed,
            ItemPhase::Done => &mut self.done,
        }
    }
}

/// How items are found. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ItemPhase {
    /// It has one of the step's `max_parallel` places.
    Active = 0,
    /// It has failed, and waits out the delay before its next try.
    Delayed = 1,
    /// It has ended without success.
    Failed = 2,
    /// It has succeeded, or its `if` was false.
    Done = 3,
}

/// Its serde form leaves out the fields that a store keeps in columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    #[serde(skip)]
    pub position: u32,
    #[serde(skip)]
    pub output: Option<PackedOutput>,
    pub value: PackedJson,
    pub state: StepState,
    /// Its latest executions that have ended, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tries: Vec<ItemTry>,
    #[serde(skip)]
    pub(crate) is_changed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemTry {
    pub number: u32,
    pub attempt: u32,
    pub status: StepStatus,
    #[serde(with = "micros::required")]
    pub started_at: Timestamp,
    #[serde(with = "micros::required")]
    pub ended_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub child: Option<RunId>,
}

impl Item {
    pub fn phase(&self) -> ItemPhase {
        match self.state.status {
            StepStatus::Pending if self.state.not_before.is_some() => ItemPhase::Delayed,
            StepStatus::Succeeded | StepStatus::Skipped => ItemPhase::Done,
            status if status.is_ended() => ItemPhase::Failed,
            _ => ItemPhase::Active,
        }
    }

    /// Orders the items of one phase, before their positions do: delayed ones by when they are due,
    /// and failed ones by the attempt in which they failed.
    pub fn rank(&self) -> i64 {
        match self.phase() {
            ItemPhase::Delayed => self.state.not_before.map_or(0, Timestamp::as_microsecond),
            ItemPhase::Failed => self.tries.last().map_or(0, |last| last.attempt.into()),
            ItemPhase::Active | ItemPhase::Done => 0,
        }
    }
}

/// Consecutive values of a step's list.
#[derive(Clone, Debug, PartialEq)]
pub struct ItemPage {
    /// The position of its first value.
    pub first: u32,
    /// A JSON array.
    pub values: PackedJson,
}
