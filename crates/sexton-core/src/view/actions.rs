//! What can be done to a run now, so that clients offer nothing that would be refused.

use serde::{Deserialize, Serialize};
use sexton_workflow::{Status, Workflow};
use utoipa::ToSchema;

use crate::{Cause, Reason, Run, StepStatus, WorkflowState};

/// Each is a route under `/runs/{id}`. `rerun_failed` is `rerun` with `failed_only`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunAction {
    Approve,
    Reject,
    Cancel,
    Rerun,
    RerunFailed,
}

impl Run {
    /// Why this run cannot be rerun, in words that follow "run 7".
    pub(crate) fn why_no_rerun(&self) -> Option<&'static str> {
        match self.cause {
            _ if !self.status.is_ended() => {
                Some("has not ended; only a run that has ended can be rerun")
            }
            Cause::Probe => Some("is a monitor's probe, which cannot be rerun"),
            _ => None,
        }
    }

    /// `workflow` is the run's own definition, and `state` that of its workflow now.
    pub(super) fn actions(&self, workflow: &Workflow, state: &WorkflowState) -> Vec<RunAction> {
        // A run that was turned away before it got inputs needs its trigger to supply them.
        let has_inputs = self.data_apart || self.inputs.is_some() || workflow.inputs.is_empty();
        let has_trigger = || {
            let owner = state.owner(self.queue);
            owner.is_some_and(|index| state.triggers[index].definition(workflow).is_some())
        };
        let reruns = self.why_no_rerun().is_none() && (has_inputs || has_trigger());
        // The steps that a `stop` has left out have not failed.
        let has_failed_step = self.steps.iter().any(|step| match self.reason {
            Some(Reason::Stopped) => step.status == StepStatus::Failed,
            _ => !step.status.is_done(),
        });
        let awaits = self.listed_status() == Status::AwaitingApproval;
        let all = [
            (RunAction::Approve, awaits),
            (RunAction::Reject, awaits),
            (RunAction::Cancel, !self.status.is_ended() && self.stopping.is_none()),
            (RunAction::Rerun, reruns),
            (RunAction::RerunFailed, reruns && self.started_at.is_some() && has_failed_step),
        ];
        all.into_iter().filter_map(|(action, possible)| possible.then_some(action)).collect()
    }
}
