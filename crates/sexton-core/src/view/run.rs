//! A run, and the gates' decisions about it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_workflow::{Status, Workflow};
use strum::IntoEnumIterator;
use utoipa::ToSchema;

use crate::state::GateOutcome;
use crate::{
    Cause, Gate, GateNote, Hold, PauseReason, Phase, QueueId, Reason, Run, RunId, StepStatus,
    WorkflowState, steps_of,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunView {
    #[schema(value_type = i64)]
    pub id: RunId,
    pub workflow: String,
    pub project: String,
    pub trigger: Option<String>,
    pub cause: Cause,
    /// Null for a run of the draft.
    pub version: Option<u32>,
    #[schema(value_type = String, format = DateTime)]
    pub scheduled_for: Timestamp,
    pub status: Status,
    /// Whether the status is final.
    #[serde(default)]
    #[schema(required)]
    pub ended: bool,
    /// What an editor can do to it now.
    #[serde(default)]
    #[schema(required)]
    pub actions: Vec<crate::RunAction>,
    pub reason: Option<Reason>,
    pub message: Option<String>,
    pub pause_reason: Option<PauseReason>,
    /// When a paused run's window opens or its pause ends, a retry begins, or an approval expires.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub waits_until: Option<Timestamp>,
    /// How many missed slots this record is for.
    pub count: Option<u64>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ended_at: Option<Timestamp>,
    pub attempts: u32,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// In US dollars.
    pub cost: f64,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub shifted_from: Option<Timestamp>,
    #[schema(value_type = Option<Vec<String>>, format = DateTime)]
    pub stands_for: Option<Vec<Timestamp>>,
    pub asked_by: Option<String>,
    #[schema(value_type = Option<i64>)]
    pub rerun_of: Option<RunId>,
    pub steps: Vec<StepView>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StepView {
    pub id: String,
    pub status: StepStatus,
    pub executions: u32,
}

impl Run {
    /// `workflow` is the run's own definition, and `state` that of its workflow now.
    pub fn view(&self, workflow: &Workflow, state: &WorkflowState) -> RunView {
        let hold = self.held_by(state);
        let steps =
            steps_of(workflow, self.monitor.as_deref()).iter().enumerate().map(|(index, step)| {
                let state = self.steps.get(index);
                let status = state.map(|state| state.status).unwrap_or_default();
                let executions = state.map_or(0, |state| state.executions - state.not_executed);
                StepView { id: step.id.clone(), status, executions }
            });
        let held_reason = hold.map(|hold| match hold.reason {
            PauseReason::Manual => Reason::Manual,
            PauseReason::RunWindow => Reason::RunWindow,
        });
        let throttled_until = || self.steps.iter().filter_map(|step| step.not_before).min();
        let own_wait =
            self.retry_at.or(self.approve_by).or(self.delayed_until).or_else(throttled_until);
        let lacks_worker = self.wants_worker
            || (self.phase() == Some(Phase::Queued)
                && self.reason.is_none_or(|reason| reason == Reason::NoWorker));
        let stranded = (state.stranded && lacks_worker).then(|| state.why_stranded());
        RunView {
            id: self.id,
            workflow: state.name.clone(),
            project: workflow.project.clone(),
            trigger: self.trigger.clone(),
            cause: self.cause,
            version: self.version,
            scheduled_for: self.scheduled_for,
            status: self.shown_status(state),
            ended: self.status.is_ended(),
            actions: self.actions(workflow, state),
            reason: held_reason.or(stranded.as_ref().map(|_| Reason::NoWorker)).or(self.reason),
            message: hold
                .map(|hold| hold.message.clone())
                .or(stranded)
                .or_else(|| self.message.clone()),
            pause_reason: hold.map(|hold| hold.reason),
            waits_until: hold.map_or(own_wait, |hold| hold.until),
            count: self
                .stretch
                .map(|stretch| stretch.count)
                .or((self.status == Status::Missed).then_some(1)),
            started_at: self.started_at,
            ended_at: self.ended_at,
            attempts: self.attempts,
            input_tokens: self.usage.input_tokens,
            output_tokens: self.usage.output_tokens,
            cost: self.usage.cost.dollars(),
            shifted_from: self.stands_for.first().copied(),
            stands_for: Some(self.stands_for.clone()).filter(|slots| !slots.is_empty()),
            asked_by: self.asked_by.clone(),
            rerun_of: self.rerun_of,
            steps: steps.collect(),
        }
    }

    /// Its status, or `paused` while its workflow holds it.
    pub fn shown_status(&self, state: &WorkflowState) -> Status {
        if self.held_by(state).is_some() { Status::Paused } else { self.status }
    }

    fn held_by<'a>(&self, state: &'a WorkflowState) -> Option<&'a Hold> {
        state
            .hold
            .as_deref()
            .filter(|_| self.phase() == Some(Phase::Queued) && self.cause != Cause::Probe)
    }

    /// Every gate's decision, in the gates' order. Plain passes are not stored, so one is
    /// added for each gate that the run got past.
    pub fn decisions(&self, state: &WorkflowState) -> Vec<GateNote> {
        let mut notes = self.gates.clone();
        if let Some(hold) = self.held_by(state) {
            let message = hold.message.clone();
            notes.push(GateNote {
                gate: Gate::Holds,
                verdict: GateOutcome::Waited,
                at: self.created_at,
                message,
            });
        }
        // Caps are judged only once there is room.
        let rank = |gate| if gate == Gate::Caps { (Gate::Room, 1) } else { (gate, 0) };
        let reached = match (self.started_at, notes.last()) {
            (Some(_), _) => None,
            (None, last) => {
                let last = notes.iter().find(|note| note.verdict == GateOutcome::Ended).or(last);
                Some(last.map_or(rank(Gate::Holds), |note| rank(note.gate)))
            }
        };
        let passed =
            Gate::iter().filter(|gate| reached.is_none_or(|reached| rank(*gate) < reached));
        for gate in passed {
            let last = notes.iter().rfind(|note| note.gate == gate).map(|note| note.verdict);
            if last != Some(GateOutcome::Passed)
                && let Some(message) = self.passage(gate, last.is_some())
            {
                let on_arrival = gate <= Gate::Approval && last.is_none();
                let at = self.started_at.filter(|_| !on_arrival).unwrap_or(self.created_at);
                notes.push(GateNote {
                    gate,
                    verdict: GateOutcome::Passed,
                    at,
                    message: message.into(),
                });
            }
        }
        notes.sort_by_key(|note| note.gate);
        notes
    }

    /// The message for a plain pass of a gate. `None` if the gate does not apply to this run.
    fn passage(&self, gate: Gate, waited: bool) -> Option<&'static str> {
        Some(match gate {
            Gate::Missed if self.cause != Cause::Schedule => return None,
            Gate::Overlap if self.queue == QueueId::SUBMITTED => return None,
            Gate::Missed => "It was on time.",
            Gate::Inputs => "Its inputs fit.",
            Gate::Overlap if waited => "Its turn came.",
            Gate::Overlap => "No earlier run was in its way.",
            Gate::Approval => "It needed no approval.",
            Gate::Holds if waited => "The hold ended.",
            Gate::Holds => "No pause or run window held it.",
            Gate::Caps => "It was within every cap.",
            Gate::Room => "There was room for it.",
            Gate::Allowance => "No allowance stood in its way.",
        })
    }
}
