//! One run in full.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_core::{GateNote, Run, RunView, StepStatus};
use sexton_store::{ExecutionList, StoredRun};
use sexton_workflow::{Output, PackedJson, Status, Values, write_policy};
use utoipa::ToSchema;

use crate::api::workflows::GraphStep;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RunDetail {
    #[serde(flatten)]
    pub run: RunView,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = Object)]
    pub inputs: Values,
    /// The payload from the run's webhook, monitor or `after` trigger.
    pub payload: Option<Value>,
    /// The name of the GitHub event, if a GitHub webhook started the run.
    pub event: Option<String>,
    pub model: Option<String>,
    /// The policy keys that were set for the run. `budget` holds its caps.
    #[schema(value_type = Object)]
    pub policy: Value,
    /// Whether the run has been told to stop, and is waiting for its steps to end.
    pub stopping: bool,
    /// Whether only its `finally` steps are left.
    pub in_finally: bool,
    /// The later runs for the same slot: its reruns, theirs, and backfills. Oldest first.
    pub reruns: Vec<RerunView>,
    /// Whether somebody has canceled it. Another cancel then stops its `finally` steps too.
    pub was_canceled: bool,
    /// Every gate's decision, in the gates' order.
    pub gates: Vec<GateNote>,
    pub graph: Vec<GraphStep>,
    /// The steps' executions in order of start, with running ones last. A step with `for_each` has
    /// one execution for the whole list; its items are under `/runs/{id}/steps/{step}/items`.
    pub executions: Vec<ExecutionView>,
    /// How many early executions are not listed. Only the latest 1,000 executions without an output
    /// are listed.
    pub omitted_executions: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RerunView {
    pub id: i64,
    pub status: Status,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ExecutionView {
    pub step: String,
    /// The execution's number, from 1, over all attempts of the run. It is 0 for a step that a
    /// rerun kept from the earlier run.
    pub execution: u32,
    pub attempt: u32,
    pub status: StepStatus,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ended_at: Option<Timestamp>,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub output: Option<Value>,
    /// The output's full size, if it was too large to keep. `output` is then only its beginning.
    pub cut_from_bytes: Option<u64>,
    /// The output's size, if it is left out because the run's outputs exceed 4 MiB.
    /// `/runs/{id}/steps/{step}/output` has it.
    pub omitted_bytes: Option<u64>,
    /// The run that a `workflow` step started.
    pub child: Option<i64>,
}

/// One step's output.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct OutputView {
    pub output: Option<Value>,
    /// The output's full size, if it was too large to keep. `output` is then only its beginning.
    pub cut_from_bytes: Option<u64>,
}

impl From<Output> for OutputView {
    fn from(output: Output) -> Self {
        match output {
            Output::Cut { head, bytes } => {
                Self { output: Some(head.into()), cut_from_bytes: Some(bytes) }
            }
            whole => Self { output: Some(whole.into_value()), cut_from_bytes: None },
        }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LogView {
    pub step: String,
    /// The index of the item that printed it.
    pub item: Option<u32>,
    pub execution: u32,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// `stdout`, `stderr`, or `system` for Sexton's own remarks.
    pub stream: String,
    /// A piece of the log. It may end in the middle of a line.
    pub text: String,
}

impl RunDetail {
    pub(super) fn of(stored: &StoredRun, list: ExecutionList, later: &[Run]) -> Self {
        let (run, ended) = (&stored.run, list.executions);
        let steps = stored.steps();
        // The executions were read after the run, so a step that the run shows as running may have
        // ended since.
        let running = run.steps.iter().enumerate().filter_map(|(index, state)| {
            let has_ended = ended.iter().any(|execution| {
                (execution.id.step, execution.id.number) == (index, state.executions)
            });
            Some(ExecutionView {
                started_at: state.started_at.filter(|_| !has_ended)?,
                step: steps[index].id.clone(),
                execution: state.executions,
                attempt: run.attempts,
                status: state.shown_status(),
                ended_at: None,
                reason: None,
                message: None,
                output: None,
                cut_from_bytes: None,
                omitted_bytes: None,
                child: state.wait.as_ref().and_then(|wait| wait.child()),
            })
        });
        let running: Vec<_> = running.collect();
        let ended = ended.into_iter().map(|execution| {
            let OutputView { output, cut_from_bytes } =
                execution.output.map(OutputView::from).unwrap_or_default();
            ExecutionView {
                step: steps[execution.id.step].id.clone(),
                execution: execution.id.number,
                attempt: execution.attempt,
                status: execution.status,
                started_at: execution.started_at,
                ended_at: Some(execution.ended_at),
                reason: execution.reason,
                message: execution.message,
                output,
                cut_from_bytes,
                omitted_bytes: execution.omitted_bytes,
                child: execution.child,
            }
        });
        Self {
            run: stored.view(),
            created_at: run.created_at,
            inputs: run.inputs.as_ref().map(PackedJson::unpack_values).unwrap_or_default(),
            payload: run.payload.as_ref().map(PackedJson::unpack),
            event: run.event.clone(),
            model: run.model.clone().or_else(|| stored.definition.model.clone()),
            policy: write_policy(&run.policy),
            stopping: run.stopping.is_some(),
            in_finally: run.finally.is_some(),
            reruns: later
                .iter()
                .map(|it| RerunView { id: it.id, status: it.listed_status() })
                .collect(),
            was_canceled: run.was_canceled,
            gates: run.decisions(&stored.workflow.state),
            graph: GraphStep::all(steps),
            executions: ended.chain(running).collect(),
            omitted_executions: list.omitted,
        }
    }
}
