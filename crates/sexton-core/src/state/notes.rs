//! What a run's record keeps of the gates' verdicts.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_workflow::is_default;
use utoipa::ToSchema;

use crate::{Hold, PauseReason, Run};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Gate {
    Missed,
    Inputs,
    Overlap,
    Approval,
    Holds,
    Caps,
    Room,
    Allowance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schema(as = Verdict)]
pub enum GateOutcome {
    Passed,
    Waited,
    Ended,
}

/// One gate's decision about a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GateNote {
    pub gate: Gate,
    pub verdict: GateOutcome,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub message: String,
    /// What held the run, if it waited at the gate `holds`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pause_reason: Option<PauseReason>,
}

impl GateNote {
    pub(crate) fn held(hold: &Hold, at: Timestamp) -> Self {
        let (message, pause_reason) = (hold.message.clone(), Some(hold.reason));
        Self { gate: Gate::Holds, verdict: GateOutcome::Waited, at, message, pause_reason }
    }
}

impl Run {
    pub(crate) fn note(
        &mut self,
        gate: Gate,
        verdict: GateOutcome,
        at: Timestamp,
        message: String,
    ) {
        self.add_note(GateNote { gate, verdict, at, message, pause_reason: None });
    }

    pub(crate) fn add_note(&mut self, note: GateNote) {
        // A run can go back and forth between two gates for as long as it waits, so the notes
        // are capped. The first and the latest are kept.
        const MAX_NOTES: usize = 32;
        if self.gates.len() == MAX_NOTES {
            self.gates.remove(MAX_NOTES / 2);
        }
        self.gates.push(note);
    }
}
