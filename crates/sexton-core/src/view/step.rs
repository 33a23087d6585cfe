//! A run's steps and items, and what they wait for.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_workflow::{Step, StepKind, Values, Wait};
use utoipa::ToSchema;

use crate::{Awaited, Item, Items, Run, StepState, StepStatus};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StepView {
    pub id: String,
    pub status: StepStatus,
    /// For a step with `for_each`, the executions of all its items.
    pub executions: u32,
    /// Set once its `for_each` has given a list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<ItemCounts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<Box<WaitView>>,
}

/// How many of a step's items have got how far. The last four add up to `total`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ItemCounts {
    pub total: u32,
    /// Not started yet, or waiting for another try.
    pub pending: u32,
    /// Running or waiting.
    pub active: u32,
    /// Succeeded or skipped.
    pub done: u32,
    /// Failed, stopped or interrupted.
    pub failed: u32,
}

/// What a step or an item waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WaitView {
    pub kind: WaitKind,
    /// Completes "It waits for", as in "run 7 of report".
    pub what: String,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    /// When a timer ends.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub gives_up_at: Option<Timestamp>,
    /// The child run of a `workflow` step.
    pub child: Option<i64>,
    pub approval: Option<ApprovalView>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WaitKind {
    Time,
    File,
    Probe,
    Approval,
    Child,
    Workflows,
}

/// What an `approval` step asks, and of whom.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ApprovalView {
    pub message: Option<String>,
    /// People, and `group:NAME`. Empty means anyone who may approve.
    pub by: Vec<String>,
    /// Whether whoever asked for the run may approve it.
    #[serde(rename = "self")]
    pub asker: bool,
    /// A JSON Schema for each value that the approver fills in.
    #[schema(value_type = Object)]
    pub inputs: Values,
}

/// One item of a step with `for_each`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ItemView {
    /// Its place in the list, from 0.
    pub index: u32,
    pub item: Value,
    pub status: StepStatus,
    pub executions: u32,
    /// Why its latest try failed.
    pub message: Option<String>,
    pub wait: Option<WaitView>,
    /// When its next try is due.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub retries_at: Option<Timestamp>,
    /// Its latest 20 executions, oldest first. A rerun shows those of the earlier run too.
    pub tries: Vec<TryView>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TryView {
    pub execution: u32,
    pub status: StepStatus,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ended_at: Option<Timestamp>,
    pub message: Option<String>,
    /// The run that a `workflow` step started for it.
    pub child: Option<i64>,
}

impl StepState {
    /// Its status as people see it. The moments in which a worker polls, or renders `save`, do not
    /// show, and a step is running while its items are.
    pub fn shown_status(&self) -> StepStatus {
        match self.wait.as_ref().map(|wait| &wait.on) {
            Some(Awaited::Items | Awaited::Save { .. }) => StepStatus::Running,
            Some(_) => StepStatus::Waiting,
            None => self.status,
        }
    }

    fn wait_view(&self, step: &Step) -> Option<WaitView> {
        let wait = self.wait.as_deref()?;
        let (mut until, mut approval) = (None, None);
        let (kind, what) = match (&wait.on, &step.kind) {
            (Awaited::Time, _) => {
                until = wait.due;
                (WaitKind::Time, format!("{:.0}", wait.due?))
            }
            (Awaited::Poll(poll), StepKind::Wait(Wait::File { .. })) => {
                (WaitKind::File, format!("a file: {}", poll.note))
            }
            (Awaited::Poll(poll), _) => (WaitKind::Probe, format!("its probe: {}", poll.note)),
            (Awaited::Approval { message }, StepKind::Approval(asked)) => {
                let (by, asker) = (asked.approvers.by.clone(), asked.approvers.asker);
                let whose =
                    if by.is_empty() { String::new() } else { format!(" by {}", by.join(" or ")) };
                let (message, inputs) = (message.clone(), asked.inputs.clone());
                approval = Some(ApprovalView { message, by, asker, inputs });
                (WaitKind::Approval, format!("approval{whose}"))
            }
            (Awaited::Child(child), _) => {
                let run = child.run.map_or("a run".into(), |id| format!("run {id}"));
                (WaitKind::Child, format!("{run} of {}", child.workflow))
            }
            (Awaited::Workflows { missing, .. }, _) => {
                (WaitKind::Workflows, format!("{} to succeed for its date", missing.join(" and ")))
            }
            _ => return None,
        };
        let (since, gives_up_at, child) = (self.started_at, wait.give_up_at, wait.child());
        Some(WaitView { kind, what, since, until, gives_up_at, child, approval })
    }
}

impl Run {
    pub(crate) fn shown_step_status(&self, index: usize, step: &Step) -> StepStatus {
        let is_past = self.status.is_ended() || (self.finally.is_some() && !step.finally);
        match self.steps.get(index).map(StepState::shown_status).unwrap_or_default() {
            StepStatus::Pending if is_past => StepStatus::NotRun,
            status => status,
        }
    }

    pub(super) fn step_view(&self, index: usize, step: &Step) -> StepView {
        let (state, status) = (self.steps.get(index), self.shown_step_status(index, step));
        let items = state.and_then(|state| state.items.as_deref());
        let counts = |&Items { total, begun, active, done, .. }: &Items| {
            // Those that waited for another try when their step ended have failed.
            let failed =
                if status.is_ended() { begun - done } else { items.map_or(0, |it| it.failed) };
            ItemCounts {
                total,
                pending: total.saturating_sub(active + done + failed),
                active,
                done,
                failed,
            }
        };
        let executions = match &step.for_each {
            Some(_) => items.map_or(0, |items| items.executions),
            None => state.map_or(0, |state| state.executions - state.not_executed),
        };
        let wait = state.and_then(|state| state.wait_view(step)).map(Box::new);
        StepView { id: step.id.clone(), status, executions, items: items.map(counts), wait }
    }

    /// `step` is the item's step, at position `index`.
    pub fn item_view(&self, index: usize, step: &Step, item: &Item) -> ItemView {
        let state = &item.state;
        let is_over = self.shown_step_status(index, step).is_ended();
        let ended = item.tries.iter().map(|it| TryView {
            execution: it.number,
            status: it.status,
            started_at: it.started_at,
            ended_at: Some(it.ended_at),
            message: it.message.clone(),
            child: it.child,
        });
        let open = state.started_at.map(|started_at| TryView {
            execution: state.executions,
            status: state.shown_status(),
            started_at,
            ended_at: None,
            message: None,
            child: state.wait.as_ref().and_then(|wait| wait.child()),
        });
        ItemView {
            index: item.position,
            item: item.value.unpack(),
            status: match state.shown_status() {
                StepStatus::Pending if is_over => StepStatus::Failed,
                status => status,
            },
            executions: state.executions - state.not_executed,
            message: state.error.clone(),
            wait: state.wait_view(step),
            retries_at: state.not_before.filter(|_| !is_over),
            tries: ended.chain(open).collect(),
        }
    }
}
