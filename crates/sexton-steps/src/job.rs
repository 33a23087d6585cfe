//! What an executor is given, and how it talks back while a step runs.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use sexton_core::{Call, Grant};
use sexton_workflow::{Scope, Step, TemplateError, Trigger, TriggerKind, Usage, Workflow};

use crate::Providers;

/// One execution of a step.
#[derive(Clone, Debug)]
pub struct Job {
    pub workflow: Arc<Workflow>,
    pub step: StepRef,
    /// Its secrets are the ones that get masked.
    pub scope: Scope,
    /// The trigger's model, else the workflow's. The step's own wins.
    pub model: Option<String>,
    pub providers: Arc<Providers>,
    pub time_limit: Option<SignedDuration>,
    pub schema_gating: bool,
    /// The folder of the workflow's file. Without one, commands work in a folder of the run's own.
    pub folder: Option<PathBuf>,
    /// The same for every execution of this step in this run. Printable ASCII, without quotes.
    pub idempotency_key: String,
}

#[derive(Clone, Debug)]
pub enum StepRef {
    /// A position in the workflow's `steps`.
    At(usize),
    /// The probe of a monitor.
    Probe(Arc<Trigger>),
}

impl StepRef {
    pub(crate) fn find<'a>(&'a self, workflow: &'a Workflow) -> Option<&'a Step> {
        match self {
            Self::At(position) => workflow.steps.get(*position),
            Self::Probe(trigger) => match &trigger.kind {
                TriggerKind::Monitor(monitor) => Some(&monitor.probe),
                _ => None,
            },
        }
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

/// Hears from a step while it runs. No method may block.
pub trait Link: Send + Sync {
    /// A chunk of the log, which need not end a line: UTF-8 without NUL, with secrets masked.
    fn log(&self, stream: Stream, text: String);

    /// What a command has used since the last call.
    fn usage(&self, usage: Usage);

    /// Asks to make a model call, once in an execution at most. `None` stops the step. The future
    /// is dropped if the step is stopped or runs out of time meanwhile.
    fn reserve(&self, call: Call) -> impl Future<Output = Option<Grant>> + Send;
}

impl<L: Link> Link for &L {
    fn log(&self, stream: Stream, text: String) {
        L::log(self, stream, text);
    }

    fn usage(&self, usage: Usage) {
        L::usage(self, usage);
    }

    fn reserve(&self, call: Call) -> impl Future<Output = Option<Grant>> + Send {
        L::reserve(self, call)
    }
}

/// Why a step failed, before its message is masked and capped.
pub(crate) struct Failure {
    pub reason: &'static str,
    pub message: String,
}

impl Failure {
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

impl From<TemplateError> for Failure {
    fn from(error: TemplateError) -> Self {
        Self::new("template", error.0)
    }
}
