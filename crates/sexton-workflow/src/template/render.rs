//! Runs templates against a scope. All the templates given to one [`Renderer`] share its limits on
//! work and size.

use std::collections::BTreeMap;

use minijinja::machinery::{eval, make_string_output};
use minijinja::value::Serde;
use minijinja::{AutoEscape, Error, ErrorKind, Value};
use serde_json::Value as Json;

use super::engine::{ENGINE, FUEL, FirstValue, failure};
use super::program::{Program, Reference, sole_expression};
use super::values::{self, FilterContext, MAX_RESULT_BYTES, to_json_within, too_large};
use super::{Scope, TemplateError, is_template};
use crate::problem::{quote, shorten};
use crate::{PackedOutput, Values};

pub struct Renderer<'s> {
    scope: &'s Scope,
    /// The names read so far. Each is converted when a template first needs it.
    roots: BTreeMap<String, Value>,
    fuel: u64,
    bytes_left: usize,
    /// The likely cause of an undefined value in the latest template.
    unset: Option<String>,
}

struct Rendered {
    text: String,
    value: Value,
}

impl<'s> Renderer<'s> {
    pub fn new(scope: &'s Scope) -> Self {
        Self {
            scope,
            roots: BTreeMap::new(),
            fuel: FUEL,
            bytes_left: MAX_RESULT_BYTES,
            unset: None,
        }
    }

    pub fn with_output(mut self, output: &PackedOutput) -> Self {
        self.roots.insert("output".to_owned(), values::output(output, "the step"));
        self
    }

    pub fn with_names(mut self, names: &Json) -> Self {
        let names = names.as_object().into_iter().flatten();
        self.roots.extend(names.map(|(name, value)| (name.clone(), Serde(value).into())));
        self
    }

    pub fn text(&mut self, template: &str) -> Result<String, TemplateError> {
        let rendered = Program::template(template).and_then(|program| self.run(&program, false));
        rendered.map(|rendered| rendered.text).map_err(|error| self.explain(template, &error))
    }

    pub fn url(&mut self, template: &str) -> Result<String, TemplateError> {
        let rendered = Program::template(template).and_then(|program| self.run(&program, true));
        let url = rendered.map_err(|error| self.explain(template, &error))?.text;
        if dot_segments(&url) > dot_segments(template) {
            let error = failure("a value of `.` or `..` would change the URL's path");
            return Err(self.explain(template, &error));
        }
        Ok(url)
    }

    pub fn json(&mut self, template: &Json) -> Result<Json, TemplateError> {
        match template {
            Json::String(text) if !is_template(text) => Ok(template.clone()),
            Json::String(text) if sole_expression(text).is_some() => self
                .evaluate(text)
                .and_then(|value| to_json_within(&value, &mut self.bytes_left, 0))
                .map_err(|error| self.explain(text, &error)),
            Json::String(text) => self.text(text).map(Json::String),
            Json::Array(items) => items.iter().map(|item| self.json(item)).collect(),
            Json::Object(map) => self.values(map).map(Json::Object),
            Json::Null | Json::Bool(_) | Json::Number(_) => Ok(template.clone()),
        }
    }

    pub fn values(&mut self, templates: &Values) -> Result<Values, TemplateError> {
        templates.iter().map(|(name, value)| Ok((name.clone(), self.json(value)?))).collect()
    }

    pub fn condition(&mut self, expression: &str) -> Result<bool, TemplateError> {
        let value = self.evaluate(expression).map_err(|error| self.explain(expression, &error))?;
        // The text `false` counts as false, since a script's output is text.
        Ok(value.is_true() && !value.as_str().is_some_and(|t| t.eq_ignore_ascii_case("false")))
    }

    fn evaluate(&mut self, expression: &str) -> Result<Value, Error> {
        Ok(self.run(&Program::expression(expression)?, false)?.value)
    }

    fn run(&mut self, program: &Program, is_url: bool) -> Result<Rendered, Error> {
        let context = self.context(program, is_url);
        let (mut text, blocks) = (String::new(), BTreeMap::new());
        let mut out = make_string_output(&mut text);
        let (value, state) =
            eval(&ENGINE, &program.instructions, context, &blocks, &mut out, AutoEscape::None)?;
        let (spent, _) = state.fuel_levels().unwrap_or_default();
        self.fuel = self.fuel.checked_sub(spent).ok_or(ErrorKind::OutOfFuel)?;
        if let Some(first) = state.get_extension::<FirstValue>()
            && is_whole_url(&first.plain)
            && let Some(rest) = text.trim_start().strip_prefix(&first.encoded)
        {
            let base = first.plain.trim();
            let base = if rest.starts_with('/') { base.trim_end_matches('/') } else { base };
            text = format!("{base}{rest}");
        }
        self.bytes_left = self.bytes_left.checked_sub(text.len()).ok_or_else(too_large)?;
        Ok(Rendered { text, value: value.unwrap_or_default() })
    }

    fn context(&mut self, program: &Program, is_url: bool) -> Value {
        self.unset = None;
        for reference in program.references() {
            self.unset = self.unset.take().or_else(|| unset(self.scope, &reference));
            if !self.roots.contains_key(&reference.root)
                && let Some(value) = values::root(self.scope, &reference.root)
            {
                self.roots.insert(reference.root, value);
            }
        }
        let Scope { zone, calendars, .. } = self.scope;
        let filter_context =
            FilterContext { zone: zone.clone(), calendars: calendars.clone(), is_url };
        let roots = self.roots.iter().map(|(name, value)| (name.as_str(), value.clone()));
        Value::from_pairs(roots.chain([(FilterContext::NAME, Value::from_object(filter_context))]))
    }

    fn explain(&self, template: &str, error: &Error) -> TemplateError {
        // Masking is not enough: one filter may transform a secret, and another quote it in an
        // error.
        let near_secrets = !self.scope.secrets.is_empty()
            && ["secrets", "with"].iter().any(|root| self.roots.contains_key(*root));
        let mut cause = match error.kind() {
            ErrorKind::OutOfFuel => "it takes too much work; do this in a step".to_owned(),
            ErrorKind::UndefinedError if let Some(unset) = &self.unset => {
                format!("{}; {unset}", describe(error))
            }
            ErrorKind::UndefinedError | ErrorKind::SyntaxError => describe(error),
            kind if near_secrets => format!("{kind} (no details, as it may read a secret)"),
            _ => describe(error),
        };
        for (_, secret) in self.scope.secrets.iter().filter(|(_, secret)| !secret.is_empty()) {
            cause = cause.replace(secret, "***");
        }
        let line = error.line().and_then(|line| template.lines().nth(line.checked_sub(1)?));
        let shown = quote(line.unwrap_or(template).trim());
        TemplateError(format!("cannot render {shown}: {}", shorten(&cause, 300)))
    }
}

/// Returns the engine's message for an error, without its position.
pub fn describe(error: &Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), str::to_owned)
}

/// Says what to do if the reference is to a name in `vars` or `env` that is not set.
fn unset(scope: &Scope, Reference { root, keys }: &Reference) -> Option<String> {
    let (known, advice) = match root.as_str() {
        "vars" => (&scope.vars, "use `sexton vars set`, or `--var` with `sexton run`"),
        "env" => (&scope.env, "the server must have it, and name it in `pass_env`"),
        _ => return None,
    };
    let name = keys.first().filter(|name| known.iter().all(|it| !it.contains_key(*name)))?;
    Some(format!("`{root}.{name}` is not set: {advice}"))
}

fn is_whole_url(text: &str) -> bool {
    let scheme = text.trim_start().split_once("://").map_or("", |(scheme, _)| scheme);
    scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
}

/// Counts the `.` and `..` segments in a URL's path. Encoding them would not help, since clients
/// resolve `%2E%2E` too.
fn dot_segments(url: &str) -> usize {
    let path = url.split(['?', '#']).next().unwrap_or_default();
    path.split('/').filter(|segment| matches!(*segment, "." | "..")).count()
}
