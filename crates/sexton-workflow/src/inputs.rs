//! Checks values against JSON Schemas: inputs, `expects` and structured replies.

use std::sync::{Arc, LazyLock};

use jsonschema::{PatternOptions, ValidationError, Validator};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde_json::Value;

use crate::problem::{quote, shorten, suggest};
use crate::template::holds_template;
use crate::{Problem, Problems, Trigger, TriggerKind, Values, Workflow};

/// The size of the cache of compiled schemas, measured by their JSON text.
const CACHED_BYTES: u64 = 4 << 20;
static COMPILED: LazyLock<Cache<String, Arc<Validator>, ByLength>> =
    LazyLock::new(|| Cache::with_weighter(256, CACHED_BYTES, ByLength));

#[derive(Clone)]
struct ByLength;

impl Weighter<String, Arc<Validator>> for ByLength {
    fn weight(&self, schema: &String, _: &Arc<Validator>) -> u64 {
        schema.len() as u64 + 1024
    }
}

/// Compiles a schema, or takes it from the cache. References to other documents are refused, and
/// patterns match in linear time.
pub(crate) fn compile(schema: &Value) -> Result<Arc<Validator>, ValidationError<'static>> {
    COMPILED.get_or_insert_with(&schema.to_string(), || {
        let mut size = SchemaSize { root: schema, inside: Vec::new(), values: 0 };
        size.measure(schema).map_err(ValidationError::custom)?;
        jsonschema::options()
            .offline()
            .should_validate_formats(true)
            .with_pattern_options(PatternOptions::regex())
            .build(schema)
            .map(Arc::new)
    })
}

/// Measures a schema with its `$ref`s expanded, since the validator's time and stack grow with that
/// size.
struct SchemaSize<'s> {
    root: &'s Value,
    /// The values that enclose the current one, to measure depth and detect recursive references.
    inside: Vec<&'s Value>,
    values: usize,
}

impl<'s> SchemaSize<'s> {
    const MAX_VALUES: usize = 100_000;
    const MAX_DEPTH: usize = 128;

    fn measure(&mut self, value: &'s Value) -> Result<(), String> {
        self.values += 1;
        if self.values > Self::MAX_VALUES || self.inside.len() > Self::MAX_DEPTH {
            return Err(format!(
                "with its references followed, it passes the limit of {} values or {} levels",
                Self::MAX_VALUES,
                Self::MAX_DEPTH
            ));
        }
        self.inside.push(value);
        for member in value.as_array().into_iter().flatten() {
            self.measure(member)?;
        }
        for (key, member) in value.as_object().into_iter().flatten() {
            match (key.as_str(), member) {
                ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(to)) => self.follow(to)?,
                _ => self.measure(member)?,
            }
        }
        self.inside.pop();
        Ok(())
    }

    fn follow(&mut self, reference: &str) -> Result<(), String> {
        let pointer = percent_encoding::percent_decode_str(reference).decode_utf8_lossy();
        match pointer.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer)) {
            Some(target) if self.inside.iter().any(|outer| std::ptr::eq(*outer, target)) => Ok(()),
            Some(target) => self.measure(target),
            None => Err(format!("{} is no part of it, such as `#/$defs/NAME`", quote(reference))),
        }
    }
}

/// Checks a value, such as a model's reply, against a schema. Paths start inside the value.
pub fn validate(schema: &Value, value: &Value) -> Result<(), Problems> {
    let problems = mismatches(schema, value, "", Masking::Off);
    if problems.is_empty() { Ok(()) } else { Err(Problems(problems)) }
}

/// Whether an error message hides the value that does not fit its schema.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Masking {
    Off,
    /// Hides the value and the path inside it, which may hold a secret.
    On,
}

/// Returns the first few ways in which `value` breaks `schema`, with paths under `path`.
pub(crate) fn mismatches(
    schema: &Value,
    value: &Value,
    path: &str,
    masking: Masking,
) -> Vec<Problem> {
    const REPORTED: usize = 5;
    let validator = match compile(schema) {
        Ok(validator) => validator,
        Err(error) => return vec![Problem::new("invalid_schema", path, error.to_string())],
    };
    if validator.is_valid(value) {
        return Vec::new();
    }
    let describe = |error: ValidationError| {
        let (path, shown) = match masking {
            Masking::On => (path.to_owned(), "the value".to_owned()),
            Masking::Off => (
                extend(path, error.instance_path().as_str()),
                shorten(&error.instance().to_string(), 70),
            ),
        };
        Problem::new("invalid_input", path, error.masked_with(shown).to_string())
    };
    validator.iter_errors(value).take(REPORTED).map(describe).collect()
}

/// Appends a JSON Pointer such as `/a/0` to a path, as `.a[0]`.
pub(crate) fn extend(path: &str, pointer: &str) -> String {
    pointer.split('/').skip(1).fold(path.to_owned(), |path, part| {
        let key = shorten(&part.replace("~1", "/").replace("~0", "~"), 70);
        match part.parse::<usize>() {
            Ok(index) => format!("{path}[{index}]"),
            Err(_) if path.is_empty() => key,
            Err(_) => format!("{path}.{key}"),
        }
    })
}

impl Workflow {
    /// Checks the given inputs against their schemas, and fills in defaults for the rest.
    pub fn fit_inputs(&self, given: &Values) -> Result<Values, Problems> {
        self.fit_written_inputs(given, false)
    }

    /// Checks a trigger's inputs, as far as that is possible before its templates are rendered.
    pub fn check_inputs_of(&self, trigger: &Trigger) -> Result<(), Problems> {
        let are_templates = !matches!(trigger.kind, TriggerKind::Schedule(_));
        self.fit_written_inputs(&trigger.inputs, are_templates).map(drop)
    }

    /// Like [`Self::fit_inputs`]. With `are_templates`, a value that has yet to be rendered is not
    /// checked.
    pub(crate) fn fit_written_inputs(
        &self,
        given: &Values,
        are_templates: bool,
    ) -> Result<Values, Problems> {
        fit_written("the workflow", &self.inputs, given, are_templates)
    }
}

/// As [`Workflow::fit_inputs`], for the inputs of something else, which `owner` names.
pub fn fit(owner: &str, schemas: &Values, given: &Values) -> Result<Values, Problems> {
    fit_written(owner, schemas, given, false)
}

fn fit_written(
    owner: &str,
    schemas: &Values,
    given: &Values,
    are_templates: bool,
) -> Result<Values, Problems> {
    let unknown = given.keys().filter(|name| !schemas.contains_key(*name));
    let mut problems: Vec<Problem> = unknown
        .take(Problems::MAX)
        .map(|name| {
            let hint = suggest(name, schemas.keys().map(String::as_str));
            let message = format!("{owner} has no input {}; {hint}", quote(name));
            Problem::new("unknown_input", format!("inputs.{}", shorten(name, 70)), message)
        })
        .collect();
    let mut fitted = Values::new();
    for (name, schema) in schemas {
        let path = || format!("inputs.{name}");
        match (given.get(name), schema.get("default")) {
            (Some(value), _) => {
                if !(are_templates && holds_template(value)) {
                    problems.extend(mismatches(schema, value, &path(), Masking::Off));
                }
                fitted.insert(name.clone(), value.clone());
            }
            // A default was checked when the workflow was read.
            (None, Some(default)) => drop(fitted.insert(name.clone(), default.clone())),
            (None, None) => {
                let message = format!("the input `{name}` has no default, so it needs a value");
                problems.push(Problem::new("missing_input", path(), message));
            }
        }
    }
    problems.truncate(Problems::MAX);
    if problems.is_empty() { Ok(fitted) } else { Err(Problems(problems)) }
}

/// Turns `NAME=VALUE` texts into the types that the inputs' schemas ask for.
///
/// A list may be typed as JSON or as `a,b`. The result still needs [`Workflow::fit_inputs`].
pub fn parse_inputs(schemas: &Values, pairs: &[impl AsRef<str>]) -> Result<Values, Problems> {
    let mut values = Values::new();
    for pair in pairs.iter().map(AsRef::as_ref) {
        let Some((name, text)) = pair.split_once('=') else {
            let message = format!("{} is not of the form NAME=VALUE", quote(pair));
            return Err(Problem::new("invalid_input", "inputs", message).into());
        };
        let schema = schemas.get(name).unwrap_or(&Value::Bool(true));
        if values.insert(name.to_owned(), parse_as(schema, text)).is_some() {
            let message = format!("the input {} is given twice", quote(name));
            return Err(Problem::new("repeated_key", "inputs", message).into());
        }
    }
    Ok(values)
}

/// Parses command-line text as the type that `schema` asks for: plain text, JSON, or a
/// comma-separated list.
fn parse_as(schema: &Value, text: &str) -> Value {
    let kind = schema.get("type").and_then(Value::as_str);
    let json = serde_json::from_str::<Value>(text).ok();
    match (kind, json) {
        (Some("string"), _) => text.into(),
        (Some("array"), Some(list @ Value::Array(_))) => list,
        (Some("array"), _) if !text.trim_start().starts_with('[') => {
            let item = schema.get("items").unwrap_or(&Value::Bool(true));
            let parts = text.split(',').map(str::trim).filter(|part| !part.is_empty());
            parts.map(|part| parse_as(item, part)).collect()
        }
        (Some("boolean"), None) => text.to_lowercase().parse().map_or(text.into(), Value::Bool),
        (_, Some(json))
            if validate(schema, &json).is_ok() || validate(schema, &text.into()).is_err() =>
        {
            json
        }
        _ => text.into(),
    }
}
