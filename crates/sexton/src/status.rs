//! One word and one colour for each status, in every command.

use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use sexton_core::{RunView, StepStatus, TriggerStatus};
use sexton_workflow::{Cost, Status, Usage};

use crate::local_time;
use crate::output::{safe, spending};

/// The colour class of a status. `Running` is also used for success.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Idle,
    NotRun,
    Waiting,
    Running,
    Failed,
}

impl Tone {
    pub fn style(self) -> Style {
        match self {
            Self::Idle => Style::new().dimmed(),
            Self::Waiting => AnsiColor::Cyan.on_default(),
            Self::Running => AnsiColor::Green.on_default(),
            Self::NotRun => AnsiColor::Yellow.on_default(),
            Self::Failed => AnsiColor::Red.on_default(),
        }
    }
}

impl From<Status> for Tone {
    fn from(status: Status) -> Self {
        match status {
            _ if status.is_waiting() => Self::Waiting,
            _ if status.is_started() || status == Status::Succeeded => Self::Running,
            _ if status.is_dead_letter() => Self::Failed,
            _ => Self::NotRun,
        }
    }
}

impl From<StepStatus> for Tone {
    fn from(status: StepStatus) -> Self {
        match status {
            StepStatus::Pending | StepStatus::NotRun => Self::Idle,
            StepStatus::Throttled | StepStatus::Waiting => Self::Waiting,
            StepStatus::Running | StepStatus::Succeeded => Self::Running,
            StepStatus::Skipped | StepStatus::Stopped => Self::NotRun,
            StepStatus::Failed | StepStatus::Interrupted => Self::Failed,
        }
    }
}

impl From<TriggerStatus> for Tone {
    fn from(status: TriggerStatus) -> Self {
        match status {
            TriggerStatus::Active => Self::Running,
            TriggerStatus::Paused => Self::Waiting,
            TriggerStatus::Disabled | TriggerStatus::NeedsAttention => Self::Failed,
            TriggerStatus::Ended => Self::Idle,
        }
    }
}

/// A status in its colour.
pub fn painted(status: impl Into<Tone> + ToString) -> String {
    let (word, style) = (status.to_string(), status.into().style());
    format!("{style}{word}{style:#}")
}

/// How long something took, or has taken so far.
pub fn took(started_at: Option<Timestamp>, ended_at: Option<Timestamp>) -> Option<String> {
    Some(local_time::length(ended_at.unwrap_or_else(Timestamp::now).duration_since(started_at?)))
}

pub fn spent(run: &RunView) -> Vec<String> {
    let cost = Cost::from_dollars(run.cost).unwrap_or_default();
    spending(Usage { input_tokens: run.input_tokens, output_tokens: run.output_tokens, cost })
}

/// Describes a run in one line: its status, duration, spending and reason.
pub fn summary(run: &RunView) -> String {
    let mut parts = vec![painted(run.status)];
    let length = run.ended_at.and(took(run.started_at, run.ended_at));
    parts.extend(length.map(|length| format!("took {length}")));
    parts.extend((run.attempts > 1).then(|| format!("{} attempts", run.attempts)));
    parts.extend(spent(run));
    let why = safe(run.message.as_deref().unwrap_or_default());
    format!("{}: {}. {why}", safe(&run.workflow), parts.join("; ")).trim_end().into()
}

pub fn exit_code(run: &RunView) -> ExitCode {
    if run.status == Status::Succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
