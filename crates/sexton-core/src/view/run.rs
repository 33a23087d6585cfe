//! A run, and the gates' decisions about it.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sexton_workflow::{Status, Workflow};
use strum::IntoEnumIterator;
use utoipa::ToSchema;

use crate::state::GateOutcome;
use crate::{
    Cause, Gate, GateNote, Hold, PauseReason, Phase, Reason, Run, RunId, StepView, WaitKind,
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
    /// The main version, if it is newer than the run's.
    pub newer_version: Option<u32>,
    #[schema(value_type = String, format = DateTime)]
    pub scheduled_for: Timestamp,
    /// The date that it is for.
    #[schema(value_type = String, format = Date)]
    pub date: Date,
    pub status: Status,
    /// Whether the status is final.
    pub ended: bool,
    /// What an editor can do to it now.
    pub actions: Vec<crate::RunAction>,
    pub reason: Option<Reason>,
    pub message: Option<String>,
    pub pause_reason: Option<PauseReason>,
    /// When a paused run's window opens or its pause ends, a retry begins, a timer ends, or a wait or
    /// an approval expires.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub waits_until: Option<Timestamp>,
    /// How many missed slots this record is for.
    pub count: Option<u64>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ended_at: Option<Timestamp>,
    pub attempts: u32,
    /// Its tokens and its cost include those of its children.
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
    pub parent: Option<ParentView>,
    pub steps: Vec<StepView>,
}

/// The run whose `workflow` step started a child.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ParentView {
    pub run: i64,
    pub workflow: String,
}

impl Run {
    /// `workflow` is the run's own definition, and `state` that of its workflow now.
    pub fn view(&self, workflow: &Workflow, state: &WorkflowState) -> RunView {
        let hold = self.held_by(state);
        let steps = steps_of(workflow, self.monitor.as_deref()).iter().enumerate();
        let steps: Vec<_> = steps.map(|(index, step)| self.step_view(index, step)).collect();
        let (waits, waits_until) = self.first_wait(&steps).unzip();
        let (wait_reason, wait_message) = waits.unzip();
        let spent = self.spent();
        let held_reason = hold.map(|hold| match hold.reason {
            PauseReason::Manual => Reason::Manual,
            PauseReason::RunWindow => Reason::RunWindow,
        });
        let throttled_until = || self.steps.iter().filter_map(|step| step.not_before).min();
        let own_wait = self
            .retry_at
            .or(self.approve_by)
            .or(self.delayed_until)
            .or_else(throttled_until)
            .or(waits_until.flatten());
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
            newer_version: state
                .current()
                .version
                .filter(|main| self.version.is_some_and(|own| own < *main)),
            scheduled_for: self.scheduled_for,
            date: self.date_in(workflow, state),
            status: self.shown_status(state),
            ended: self.status.is_ended(),
            actions: self.actions(workflow, state),
            reason: held_reason
                .or(stranded.as_ref().map(|_| Reason::NoWorker))
                .or(wait_reason)
                .or(self.reason),
            message: hold
                .map(|hold| hold.message.clone())
                .or(stranded)
                .or(wait_message)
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
            input_tokens: spent.input_tokens,
            output_tokens: spent.output_tokens,
            cost: spent.cost.dollars(),
            shifted_from: self.stands_for.first().copied(),
            stands_for: Some(self.stands_for.clone()).filter(|slots| !slots.is_empty()),
            asked_by: self.asked_by.clone(),
            rerun_of: self.rerun_of,
            parent: self.parent.as_ref().map(|parent| ParentView {
                run: parent.requester.execution.run,
                workflow: parent.requester.workflow.clone(),
            }),
            steps,
        }
    }

    /// The reason and the message for what its steps wait for, an approval first, and until when.
    fn first_wait(&self, steps: &[StepView]) -> Option<((Reason, String), Option<Timestamp>)> {
        let waits = steps.iter().filter_map(|step| Some((step, step.wait.as_ref()?)));
        match waits.min_by_key(|(_, wait)| wait.kind != WaitKind::Approval) {
            _ if self.stopping.is_some() => None,
            Some((step, wait)) if wait.approval.is_some() || !self.awaits_approval => {
                let reason =
                    if wait.approval.is_some() { Reason::Approval } else { Reason::Waiting };
                let message = format!("Step {} waits for {}.", step.id, wait.what);
                Some(((reason, message), wait.until.or(wait.gives_up_at)))
            }
            _ if self.awaits_approval => {
                Some(((Reason::Approval, "Some of its items wait for approval.".into()), None))
            }
            _ => None,
        }
    }

    /// Its status, or `paused` while its workflow holds it.
    pub fn shown_status(&self, state: &WorkflowState) -> Status {
        if self.held_by(state).is_some() { Status::Paused } else { self.listed_status() }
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
        notes.extend(self.held_by(state).map(|hold| GateNote::held(hold, self.created_at)));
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
                    pause_reason: None,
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
            Gate::Overlap if self.queue.is_submitted() => return None,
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
