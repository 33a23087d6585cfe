//! Answers `approval` steps, at the terminal or by `--approve`.

use std::io;

use sexton_core::{ApprovalAnswer, Awaited, ExecutionId, Input, Memory};
use sexton_workflow::{StepKind, Values};

use crate::output::safe;

/// A step or an item that waits for approval.
pub struct Request {
    pub workflow: String,
    pub execution: ExecutionId,
    step: String,
    message: Option<String>,
    inputs: Values,
}

impl Request {
    pub fn first(memory: &Memory) -> Option<Self> {
        memory.workflows.iter().flat_map(|loaded| loaded.runs()).find_map(|run| {
            let (_, workflow) = memory.workflow_of(run)?;
            run.tasks().find_map(|(task, state)| {
                let step = &workflow.steps[task.step];
                let (Awaited::Approval { message }, StepKind::Approval(approval)) =
                    (state.awaited()?, &step.kind)
                else {
                    return None;
                };
                Some(Self {
                    workflow: workflow.name.clone(),
                    execution: run.execution(task),
                    step: step.id.clone(),
                    message: message.clone(),
                    inputs: approval.inputs.clone(),
                })
            })
        })
    }

    /// Blocks until the question and its inputs have been answered. The end of input rejects.
    pub fn ask(&self) -> Input {
        let read = |prompt: &str| {
            eprint!("{} ", safe(prompt));
            io::stdin().lines().next().and_then(Result::ok).unwrap_or_default().trim().to_owned()
        };
        let question = self.message.clone().unwrap_or(format!("Approve {}?", self.step));
        if !matches!(read(&format!("{question} [y/N]")).to_lowercase().as_str(), "y" | "yes") {
            return self.answer(false, Values::new());
        }
        let typed = self.inputs.keys().map(|name| (name, read(&format!("{name}:"))));
        let pairs = typed.filter(|(_, text)| !text.is_empty());
        let pairs: Vec<_> = pairs.map(|(name, text)| format!("{name}={text}")).collect();
        self.answer(true, sexton_workflow::parse_inputs(&self.inputs, &pairs).unwrap_or_default())
    }

    pub fn answer(&self, approved: bool, inputs: Values) -> Input {
        let answer = ApprovalAnswer {
            approved,
            inputs,
            by: "the command line".into(),
            step: Some(self.step.clone()),
            item: self.execution.item,
            is_scripted: true,
            ..ApprovalAnswer::default()
        };
        Input::Answer(self.execution.run, Box::new(answer))
    }
}
