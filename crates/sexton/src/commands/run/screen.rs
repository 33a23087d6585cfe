//! Shows a run as it goes: what steps print on standard output, and all else on standard error.

use std::io::Write;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use sexton_core::{Execution, ExecutionId, Run, StepStatus};
use sexton_steps::Stream;
use sexton_time::format_duration;
use sexton_workflow::{Output, StepKind, Workflow};

use crate::{local_time, output};

pub struct Screen {
    /// Standard output is kept for the result.
    json: bool,
    /// The step and stream whose last line has not ended.
    open: Option<(usize, Stream)>,
    /// The last attempt whose retry has been announced.
    announced: u32,
}

impl Screen {
    pub fn new(json: bool) -> Self {
        Self { json, open: None, announced: 0 }
    }

    fn write(&self, stream: Stream, text: &str) {
        // A run goes on to its end even if nobody reads.
        let _ = if stream == Stream::Stdout && !self.json {
            let mut stdout = std::io::stdout();
            stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
        } else {
            std::io::stderr().write_all(text.as_bytes())
        };
    }

    fn end_line(&mut self) {
        if let Some((_, stream)) = self.open.take() {
            self.write(stream, "\n");
        }
    }

    pub fn say(&mut self, text: &str) {
        self.end_line();
        output::note(text);
    }

    /// Where there are several steps, each line begins with its step's id.
    pub fn log(&mut self, workflow: &Workflow, step: usize, stream: Stream, text: &str) {
        if self.open != Some((step, stream)) {
            self.end_line();
        }
        let prefix = match workflow.steps.as_slice() {
            [_] => String::new(),
            steps => format!("{} | ", steps[step].id),
        };
        let mut mid_line = self.open.is_some();
        self.write(stream, &output::log_lines(text, &prefix, &mut mid_line));
        self.open = mid_line.then_some((step, stream));
    }

    pub fn started(&mut self, workflow: &Workflow, execution: ExecutionId) {
        let again = if execution.number > 1 { " again" } else { "" };
        self.say(&format!("--- {} started{again}", workflow.steps[execution.step].id));
    }

    pub fn ended(&mut self, workflow: &Workflow, execution: &Execution) {
        let step = &workflow.steps[execution.id.step];
        // A command has printed its own output already.
        if let (StepKind::Llm(_) | StepKind::Http(_), Some(Output::Value(value))) =
            (&step.kind, &execution.output.as_ref().map(|output| output.unpack()))
        {
            let text = match (&step.kind, value) {
                (_, Value::Null) => String::new(),
                (StepKind::Http(_), _) => format!("HTTP {}", value["status"]),
                (_, Value::String(text)) => text.clone(),
                _ => value.to_string(),
            };
            self.log(workflow, execution.id.step, Stream::Stdout, &text);
        }
        let took = local_time::length(execution.ended_at.duration_since(execution.started_at));
        self.say(&match (execution.status, &execution.message) {
            (StepStatus::Skipped, _) => format!("--- {} skipped: its `if` is false", step.id),
            (status, Some(why)) => format!("--- {} {status} after {took}: {why}", step.id),
            (status, None) => format!("--- {} {status} after {took}", step.id),
        });
    }

    pub fn retry(&mut self, run: &Run) {
        if let Some(at) = run.retry_at.filter(|_| self.announced < run.attempts) {
            self.announced = run.attempts;
            let seconds = at.duration_since(Timestamp::now()).as_secs_f64().max(0.0).ceil();
            let wait = format_duration(SignedDuration::from_secs_f64(seconds));
            let (next, all) = (run.attempts + 1, u64::from(run.policy.retries()) + 1);
            self.say(&format!("--- attempt {next} of {all} begins in {wait}"));
        }
    }
}
