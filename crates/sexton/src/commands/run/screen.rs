//! Shows a run as it goes: what steps print on standard output, and all else on standard error.

use std::io::Write;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use sexton_core::{Execution, ExecutionId, Memory, Reason, Run, Stage, Start, StepStatus};
use sexton_steps::Stream;
use sexton_time::format_duration;
use sexton_workflow::{Output, StepKind, Workflow};

use crate::{local_time, output};

pub struct Screen {
    /// Standard output is kept for the result.
    json: bool,
    /// The execution and stream whose last line has not ended.
    open: Option<(ExecutionId, Stream)>,
    /// The last attempt whose retry has been announced.
    announced: u32,
    /// What the run was last said to wait for.
    wait: Option<String>,
}

impl Screen {
    pub fn new(json: bool) -> Self {
        Self { json, open: None, announced: 0, wait: None }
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

    /// Where there are several steps or items, each line begins with the name of its own.
    pub fn log(&mut self, memory: &Memory, execution: ExecutionId, stream: Stream, text: &str) {
        if self.open != Some((execution, stream)) {
            self.end_line();
        }
        let prefix = match find(memory, execution) {
            Some((name, workflow)) if workflow.steps.len() > 1 || name != workflow.steps[0].id => {
                format!("{name} | ")
            }
            _ => String::new(),
        };
        let mut mid_line = self.open.is_some();
        self.write(stream, &output::log_lines(text, &prefix, &mut mid_line));
        self.open = mid_line.then_some((execution, stream));
    }

    pub fn started(&mut self, memory: &Memory, start: &Start) {
        let again = if start.execution.number > 1 { " again" } else { "" };
        if let Some((name, _)) =
            find(memory, start.execution).filter(|_| start.stage == Stage::Begin)
        {
            self.say(&format!("--- {name} started{again}"));
        }
    }

    pub fn ended(&mut self, memory: &Memory, execution: &Execution) {
        let Some((name, workflow)) = find(memory, execution.id) else { return };
        let step = &workflow.steps[execution.id.step];
        // A command has printed its own output already.
        if let (StepKind::Llm(_) | StepKind::Http(_), Some(Output::Value(value))) = (
            &step.kind,
            &execution.output.as_ref().filter(|it| !it.is_of_items()).map(|output| output.unpack()),
        ) {
            let text = match (&step.kind, value) {
                (_, Value::Null) => String::new(),
                (StepKind::Http(_), _) => format!("HTTP {}", value["status"]),
                (_, Value::String(text)) => text.clone(),
                _ => value.to_string(),
            };
            self.log(memory, execution.id, Stream::Stdout, &text);
        }
        let took = local_time::length(execution.ended_at.duration_since(execution.started_at));
        self.say(&match (execution.status, &execution.message) {
            (StepStatus::Skipped, _) => format!("--- {name} skipped"),
            (status, Some(why)) => format!("--- {name} {status} after {took}: {why}"),
            (status, None) => format!("--- {name} {status} after {took}"),
        });
    }

    /// Says what the run waits for, if that has changed.
    pub fn waits(&mut self, memory: &Memory, run: &Run) {
        let view = memory.view(run).filter(|view| view.reason == Some(Reason::Waiting));
        let wait = view.and_then(|view| view.message);
        if let Some(message) = wait.as_ref().filter(|_| wait != self.wait) {
            self.say(&format!("--- {message}"));
        }
        self.wait = wait;
        if let Some(at) = run.retry_at.filter(|_| self.announced < run.attempts) {
            self.announced = run.attempts;
            let seconds = at.duration_since(Timestamp::now()).as_secs_f64().max(0.0).ceil();
            let wait = format_duration(SignedDuration::from_secs_f64(seconds));
            let (next, all) = (run.attempts + 1, u64::from(run.policy.retries()) + 1);
            self.say(&format!("--- attempt {next} of {all} begins in {wait}"));
        }
    }
}

/// The name of an execution's step or item, after its workflow's if it is a child's.
fn find(memory: &Memory, execution: ExecutionId) -> Option<(String, &Workflow)> {
    let run = memory.run(execution.run)?;
    let (_, workflow) = memory.workflow_of(run)?;
    let task = output::task_name(&workflow.steps[execution.step].id, execution.item);
    let name = if run.parent.is_some() { format!("{}/{task}", workflow.name) } else { task };
    Some((name, workflow))
}
