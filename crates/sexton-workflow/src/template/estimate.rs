//! Estimates, without rendering, whether a step's templates may be slow.
//!
//! A step is *light* if it has no `expects` or model call, and its templates and data are small,
//! with no loops or costly calls. The estimate errs toward slow.

use serde_json::Value;

use super::{Scope, is_template};
use crate::{Body, Step, StepKind, Values, Wait};

/// This many bytes are converted or rendered in well under a millisecond.
const LIGHT_BYTES: usize = 16 << 10;
/// The fixed cost of a value, on top of its text.
const VALUE_BYTES: usize = 16;
/// Compiling a template costs about as much as converting this much data.
const TEMPLATE_BYTES: usize = 512;
/// The words allowed before `(` in a light template: three operators, and the cheap filters.
#[rustfmt::skip]
const QUICK_CALLS: [&str; 12] =
    ["and", "or", "not", "add", "date", "default", "end_of", "in_zone", "join", "round", "start_of", "subtract"];

impl Scope {
    /// Whether admitting and rendering the step is sure to be quick. This check is itself always
    /// quick.
    pub fn is_light(&self, step: &Step) -> bool {
        let mut estimator = Estimator { bytes_left: LIGHT_BYTES, has_template: false };
        step.expects.is_empty()
            && (step.for_each.is_none() || self.item.is_some())
            && estimator.step(step).is_some()
            && (!estimator.has_template || estimator.scope(self).is_some())
    }
}

/// Adds up a step's cost. Each method returns `None` once the step is known not to be light.
struct Estimator {
    bytes_left: usize,
    has_template: bool,
}

impl Estimator {
    fn take(&mut self, bytes: usize) -> Option<()> {
        self.bytes_left = self.bytes_left.checked_sub(bytes + VALUE_BYTES)?;
        Some(())
    }

    fn expression(&mut self, text: &str) -> Option<()> {
        self.has_template = true;
        self.take(TEMPLATE_BYTES + text.len())?;
        // Only a loop, a call or a repetition makes much work of little data.
        let is_quick = |(at, _)| {
            let name =
                text[..at].trim_end().rsplit(|it: char| !it.is_alphanumeric() && it != '_').next();
            QUICK_CALLS.contains(&name.unwrap_or_default())
        };
        (!text.contains('*') && !text.contains("{%") && text.match_indices('(').all(is_quick))
            .then_some(())
    }

    fn text(&mut self, text: &str) -> Option<()> {
        self.take(text.len())?;
        if is_template(text) { self.expression(text) } else { Some(()) }
    }

    fn json(&mut self, value: &Value) -> Option<()> {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => {
                self.take(0).and_then(|()| items.iter().try_for_each(|item| self.json(item)))
            }
            Value::Object(map) => self.values(map),
            Value::Null | Value::Bool(_) | Value::Number(_) => self.take(0),
        }
    }

    fn values(&mut self, map: &Values) -> Option<()> {
        self.take(0)?;
        map.iter().try_for_each(|(key, value)| self.take(key.len()).and_then(|()| self.json(value)))
    }

    fn pairs(&mut self, pairs: &[(String, String)]) -> Option<()> {
        pairs.iter().try_for_each(|(_, value)| self.text(value))
    }

    fn step(&mut self, step: &Step) -> Option<()> {
        step.condition.iter().try_for_each(|condition| self.expression(condition))?;
        self.values(&step.with)?;
        self.pairs(&step.env)?;
        step.placement.iter().flat_map(|it| &it.image).try_for_each(|it| self.text(it))?;
        step.artifacts.iter().filter(|it| is_template(it)).try_for_each(|it| self.text(it))?;
        match &step.kind {
            StepKind::Run { working_dir, .. } => {
                working_dir.iter().try_for_each(|it| self.text(it))
            }
            StepKind::Command { argv, working_dir } => {
                argv.iter().chain(working_dir).try_for_each(|it| self.text(it))
            }
            StepKind::Http(http) => {
                self.text(&http.url)?;
                self.pairs(&http.query)?;
                self.pairs(&http.headers)?;
                match &http.body {
                    Some(Body::Json(json)) => self.json(json),
                    Some(Body::Text(text)) => self.text(text),
                    None => Some(()),
                }
            }
            // A model call is never quick, and may have a schema to compile.
            StepKind::Llm(_) => None,
            StepKind::Wait(Wait::For(_) | Wait::Until(_) | Wait::Workflows(_)) => Some(()),
            StepKind::Wait(Wait::File { pattern: text, .. }) | StepKind::Stop(text) => {
                self.text(text)
            }
            StepKind::Wait(Wait::Probe { probe, .. }) => {
                self.step(probe).filter(|()| probe.expects.is_empty())
            }
            StepKind::Approval(approval) => {
                approval.message.iter().try_for_each(|it| self.text(it))
            }
            StepKind::Workflow(child) => {
                self.text(&child.name).and_then(|()| self.values(&child.inputs))
            }
            StepKind::Outputs(values) => self.values(values),
        }
    }

    fn scope(&mut self, scope: &Scope) -> Option<()> {
        scope.outputs.iter().try_for_each(|(_, output)| self.take(output.json().len()))?;
        let mut given = (scope.inputs.iter().chain(&scope.trigger.payload).chain(&scope.state))
            .chain(scope.item.iter().map(|item| &item.value));
        given.try_for_each(|packed| self.take(packed.json().len()))
    }
}
