//! `{{ }}` templates and the expressions of `if`, `match` and `uncertain`, on MiniJinja.
//!
//! A *scope* holds everything that templates can read. A *root* is a top-level name in it, such as
//! `inputs` or `steps`. A *rendering* is one call such as [`Scope::text`] or [`Scope::values`].
//!
//! - Data stays data: a value is never rendered as a template.
//! - Text without `{{` or `{%` is returned unchanged.
//! - Using an undefined value, or an output that was cut, is an error.
//! - An error never shows a secret.
//!
//! # Limits
//!
//! Templates are rendered inside the server, so each of these ends in an error when exceeded:
//!
//! - Work: `engine::FUEL`, shared by all the templates of a rendering.
//! - Size: `values::MAX_RESULT_BYTES`, shared likewise.
//! - Stack: `program::MAX_TOKENS` for a template's source, and `values::MAX_DEPTH` for its result.

mod dates;
mod engine;
mod estimate;
mod program;
mod render;
mod values;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde_json::Value;
use sexton_time::Calendars;

pub(crate) use program::{Program, Reference};
use render::Renderer;
pub(crate) use render::describe;
pub use values::Converted;

use crate::inputs::{Masking, mismatches};
use crate::{Monitor, PackedJson, PackedOutput, Problems, Status, Step, Values};

/// Whether the text has anything to render.
pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

/// Whether any text inside the value has anything to render.
pub fn holds_template(value: &Value) -> bool {
    match value {
        Value::String(text) => is_template(text),
        Value::Array(items) => items.iter().any(holds_template),
        Value::Object(map) => map.values().any(holds_template),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Renders a value as [`Scope::json`] does, outside any run. Its templates read the keys of `names`.
pub fn render_json(template: &Value, names: &Value) -> Result<Value, TemplateError> {
    Renderer::new(&Scope::default()).with_names(names).json(template)
}

/// Why a template could not be rendered, in words for the workflow's author.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TemplateError(pub String);

/// Texts by name, shared by the scopes that read them.
pub type Variables = Arc<BTreeMap<String, Arc<str>>>;

/// Everything that templates can read. Fill it in before the first rendering, since values are
/// cached when first read.
#[derive(Clone)]
pub struct Scope {
    pub inputs: Option<PackedJson>,
    /// Outputs by step id. Only the steps in [`Step::reads`] are needed.
    pub outputs: Vec<(String, PackedOutput)>,
    /// The statuses of the same steps, in the same order.
    pub statuses: Vec<&'static str>,
    /// The workflow's saved state. It is needed only with [`Step::reads_state`].
    pub state: Option<PackedJson>,
    pub item: Option<ItemScope>,
    pub trigger: TriggerScope,
    pub run: RunScope,
    /// Secrets by name. Only those in [`Step::secrets`] are needed.
    pub secrets: Vec<(String, String)>,
    /// The variables of the project and of the installation.
    pub vars: Option<Variables>,
    /// What a command would inherit from the server.
    pub env: Option<Variables>,
    /// The step's own inputs, which [`Scope::admit`] fills in.
    pub with: Values,
    /// The zone in which dates are formatted and moved.
    pub zone: TimeZone,
    pub calendars: Arc<Calendars>,
    /// A cache that rendering fills. Start with the default.
    pub converted: Converted,
}

impl Default for Scope {
    fn default() -> Self {
        static CALENDARS: LazyLock<Arc<Calendars>> = LazyLock::new(Arc::default);
        Self {
            inputs: None,
            outputs: Vec::new(),
            statuses: Vec::new(),
            state: None,
            item: None,
            trigger: TriggerScope::default(),
            run: RunScope::default(),
            secrets: Vec::new(),
            vars: None,
            env: None,
            with: Values::new(),
            zone: TimeZone::UTC,
            calendars: CALENDARS.clone(),
            converted: Converted::default(),
        }
    }
}

/// Leaves out whatever may hold a secret.
impl std::fmt::Debug for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Scope");
        fields.field("run", &self.run).field("trigger", &self.trigger).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TriggerScope {
    /// `None` for a submitted run.
    pub id: Option<String>,
    pub kind: &'static str,
    pub scheduled_for: Timestamp,
    pub shifted_from: Option<Timestamp>,
    pub stands_for: Vec<Timestamp>,
    pub payload: Option<PackedJson>,
    /// The name of the event that a webhook's sender gave.
    pub event: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunScope {
    pub id: i64,
    pub attempt: u32,
    pub date: Date,
    /// How the run ends, once only its `finally` steps are left.
    pub status: Option<Status>,
}

/// The item of a `for_each` that a step is executed for.
#[derive(Clone, Debug, PartialEq)]
pub struct ItemScope {
    pub index: u32,
    pub value: PackedJson,
}

/// Whether a step goes ahead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    Run,
    /// The step's `if` is false.
    Skip,
    /// The step's `with` does not fit its `expects`, so the step fails without running.
    InvalidInputs(Problems),
}

/// The result of a monitor's `match` and `uncertain` expressions on its probe's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Judgement {
    pub matched: bool,
    /// Only a match can be uncertain.
    pub uncertain: bool,
}

impl Scope {
    /// Renders text. A list or a map prints as JSON, and null as nothing.
    pub fn text<'t>(&self, template: &'t str) -> Result<Cow<'t, str>, TemplateError> {
        if !is_template(template) {
            return Ok(template.into());
        }
        Renderer::new(self).text(template).map(Cow::Owned)
    }

    /// Renders a URL. Values are percent-encoded, except a whole URL that it begins with.
    pub fn url<'t>(&self, template: &'t str) -> Result<Cow<'t, str>, TemplateError> {
        if !is_template(template) {
            return Ok(template.into());
        }
        Renderer::new(self).url(template).map(Cow::Owned)
    }

    /// Renders each string inside a value. A string that is a single `{{ }}` takes the type of its
    /// expression.
    pub fn json(&self, template: &Value) -> Result<Value, TemplateError> {
        Renderer::new(self).json(template)
    }

    /// Renders named values as [`Scope::json`] does: a trigger's `inputs`, or a step's `with`.
    pub fn values(&self, templates: &Values) -> Result<Values, TemplateError> {
        Renderer::new(self).values(templates)
    }

    /// Renders a date. A time counts as its date in the scope's zone.
    pub fn date(&self, template: &str) -> Result<Date, TemplateError> {
        let text = self.text(template)?;
        let instant = || Some(self.zone.to_datetime(text.trim().parse().ok()?).date());
        sexton_time::parse_date(&text).ok().or_else(instant).ok_or_else(|| {
            TemplateError(format!("{} is not a date", crate::problem::quote(text.trim())))
        })
    }

    /// Evaluates an expression, written with or without braces.
    pub fn condition(&self, expression: &str) -> Result<bool, TemplateError> {
        Renderer::new(self).condition(expression)
    }

    pub fn judge(
        &self,
        monitor: &Monitor,
        output: &PackedOutput,
    ) -> Result<Judgement, TemplateError> {
        let mut renderer = Renderer::new(self).with_output(output);
        let matched = renderer.condition(&monitor.matches)?;
        let uncertain = match &monitor.uncertain {
            Some(expression) if matched => renderer.condition(expression)?,
            _ => false,
        };
        Ok(Judgement { matched, uncertain })
    }

    /// As [`Scope::condition`], for an expression that also sees `output`.
    pub fn matches(&self, expression: &str, output: &PackedOutput) -> Result<bool, TemplateError> {
        Renderer::new(self).with_output(output).condition(expression)
    }

    /// Renders a step's `save`, which also sees the step's `output`.
    pub fn save(&self, templates: &Values, output: &PackedOutput) -> Result<Values, TemplateError> {
        Renderer::new(self).with_output(output).values(templates)
    }

    /// Evaluates a step's `if`, renders its `with` into this scope, and checks its `expects`.
    pub fn admit(&mut self, step: &Step, schema_gating: bool) -> Result<Admission, TemplateError> {
        self.with.clear();
        if let Some(expression) = &step.condition
            && !self.condition(expression)?
        {
            return Ok(Admission::Skip);
        }
        self.bind(step, schema_gating)
    }

    /// As [`Scope::admit`], for a step that is past its `if`.
    pub fn bind(&mut self, step: &Step, schema_gating: bool) -> Result<Admission, TemplateError> {
        self.with.clear();
        if !step.with.is_empty() {
            self.with = self.values(&step.with)?;
        }
        self.converted.forget_with();
        if !schema_gating {
            return Ok(Admission::Run);
        }
        let mut problems = Vec::new();
        for (name, schema) in &step.expects {
            let secret = step.with.get(name).is_some_and(|raw| raw.to_string().contains("secrets"));
            let masking = if secret { Masking::On } else { Masking::Off };
            let value = self.with.get(name).unwrap_or(&Value::Null);
            problems.extend(mismatches(schema, value, &format!("with.{name}"), masking));
        }
        Ok(if problems.is_empty() {
            Admission::Run
        } else {
            Admission::InvalidInputs(Problems(problems))
        })
    }
}
