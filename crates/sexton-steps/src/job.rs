//! The executor's input ([`Job`]), and the callbacks that it uses while a step runs ([`Link`]).

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use sexton_core::{
    Call, CommandId, CommandState, ExecutionId, Grant, Outcome, Stage, Start, steps_of,
};
use sexton_net::Mask;
use sexton_workflow::{Sandbox, Scope, Step, StepKind, TemplateError, Trigger, Usage, Workflow};

use crate::Providers;

/// One execution of a step.
#[derive(Clone, Debug)]
pub struct Job {
    pub workflow: Arc<Workflow>,
    /// Set for a monitor's probe.
    pub monitor: Option<Arc<Trigger>>,
    /// The step's index in [`steps_of`] for `workflow` and `monitor`.
    pub step: usize,
    pub stage: Stage,
    /// The values that templates read. The secrets in it are masked.
    pub scope: Scope,
    /// The trigger's model, else the workflow's. A step's own `model` overrides it.
    pub model: Option<String>,
    pub providers: Arc<Providers>,
    /// What an admin has allowed its project's commands.
    pub sandbox: Sandbox,
    /// Set by [`Gateway::admit`](crate::gateway::Gateway::admit) for a command with `models`.
    pub gateway: Option<crate::gateway::Access>,
    /// Whether a command's cost is capped, so that the usage which it reports needs a price.
    pub caps_cost: bool,
    pub time_limit: Option<SignedDuration>,
    pub schema_gating: bool,
    /// The folder of the workflow's file. Commands work there, unless the workflow has `files`.
    pub folder: Option<PathBuf>,
    /// The earlier runs whose folder this run's may start as a copy of, latest first.
    pub continues: Vec<i64>,
    /// The same for every execution of this step or item in this run. Printable ASCII, without
    /// quotes.
    pub idempotency_key: String,
    /// Set if it runs a command.
    pub command: Option<CommandHandle>,
}

/// What is stored of a job's command.
#[derive(Clone, Copy, Debug)]
pub struct CommandHandle {
    pub id: CommandId,
    pub state: CommandState,
    /// An earlier server has started it.
    pub attaches: bool,
    /// How much of its standard output and standard error that server has logged.
    pub logged: [u64; 2],
}

impl Job {
    pub fn is_confined(&self) -> bool {
        !self.sandbox.trusted && !self.workflow.is_trusted(self.monitor.as_deref())
    }

    /// Builds the job for a step that the core has started. The caller must add to `scope` the
    /// outputs and secrets that the step reads. `key_prefix` makes idempotency keys unique to this
    /// installation.
    pub fn new(start: Start, providers: Arc<Providers>, key_prefix: &str) -> Self {
        // The key uses the step's index, since its id need not be ASCII.
        let ExecutionId { run, step, item, number } = start.execution;
        let mut idempotency_key = format!("{key_prefix}-{run}-{step}");
        idempotency_key.extend(item.map(|item| format!("-{item}")));
        // A probe must get a fresh answer each time.
        if matches!(start.step().kind, StepKind::Wait(_)) {
            let polls = if let Stage::Poll(polls) = start.stage { polls } else { 0 };
            idempotency_key += &format!("-probe-{number}-{polls}");
        }
        let (attaches, logged) = (start.attaches, [0; 2]);
        let command = start.command_id().zip(start.command);
        Self {
            command: command.map(|(id, state)| CommandHandle { id, state, attaches, logged }),
            workflow: start.workflow,
            monitor: start.monitor,
            step,
            stage: start.stage,
            scope: start.scope,
            model: start.model,
            providers,
            sandbox: Sandbox::default(),
            gateway: None,
            caps_cost: start.caps_cost,
            time_limit: start.time_limit,
            schema_gating: start.schema_gating,
            folder: start.folder,
            continues: start.continues,
            idempotency_key,
        }
    }

    /// The step that it executes.
    pub(crate) fn own_step(&self) -> &Step {
        &steps_of(&self.workflow, self.monitor.as_deref())[self.step]
    }

    pub fn attaches(&self) -> bool {
        self.command.is_some_and(|command| command.attaches)
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stream {
    Stdout,
    Stderr,
    /// Sexton's own remarks about the step.
    System,
}

/// Receives a running step's log, usage and budget requests. No method may block.
#[async_trait]
pub trait Link: Send + Sync {
    /// Receives a chunk of the log, which need not end a line. It is masked, and has no NUL.
    fn log(&self, stream: Stream, text: String);

    /// As [`Self::log`], for a chunk of a command's own output that ends at `position` in its stream.
    fn log_output(&self, stream: Stream, text: String, _position: u64) {
        self.log(stream, text);
    }

    /// Hears that the command would now go on without this server, and that another could find it.
    fn can_be_left(&self) {}

    /// Receives the tokens and cost that a command has reported since the last call.
    fn usage(&self, usage: Usage);

    /// Reserves budget for a model call, at most once in an execution. Returning `None` stops the
    /// step. The future is dropped if the step is stopped or runs out of time meanwhile.
    async fn reserve(&self, call: Call) -> Option<Grant>;
}

/// Why a step failed, before its message is masked and capped.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub reason: &'static str,
    pub message: String,
}

impl Failure {
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    pub fn outcome(self, mask: &Mask) -> Outcome {
        const LONGEST_MESSAGE: usize = 1000;
        // Mask before shortening, as a secret that was cut may no longer be recognised.
        let message = sexton_net::one_line(&mask.text(&self.message), LONGEST_MESSAGE);
        Outcome::Failed { reason: self.reason, message }
    }
}

impl From<TemplateError> for Failure {
    fn from(error: TemplateError) -> Self {
        Self::new("template", error.0)
    }
}
