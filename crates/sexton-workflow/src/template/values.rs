//! Converts values between a scope's JSON and the template engine.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use minijinja::value::{Enumerator, Object, ObjectRepr, Serde, ValueKind};
use minijinja::{Error, State, Value};
use serde_json::Value as Json;
use sexton_time::Calendars;

use super::engine::failure;
use super::{Scope, dates};
use crate::{Output, PackedJson, PackedOutput};

/// The most that a template may produce.
pub const MAX_RESULT_BYTES: usize = 8 << 20;
/// Deep enough for any JSON that can be read back.
const MAX_DEPTH: usize = 128;

/// What filters need to know about the rendering that they are part of.
#[derive(Clone)]
pub struct FilterContext {
    pub zone: TimeZone,
    pub calendars: Arc<Calendars>,
    pub is_url: bool,
}

impl FilterContext {
    /// The variable that holds the context. A template cannot refer to a name with `$`.
    pub const NAME: &str = "$filter_context";

    pub fn of(state: &State) -> Arc<Self> {
        let filter_context = state.lookup(Self::NAME).and_then(|value| value.downcast_object());
        filter_context.expect("every rendering has a filter context")
    }
}

impl std::fmt::Debug for FilterContext {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("FilterContext")
    }
}

impl Object for FilterContext {}

/// A cache of a scope's large parts in the engine's own form, so that each is converted once
/// however many of a step's templates read it.
#[derive(Default)]
pub struct Converted(OnceLock<Arc<Mutex<Parts>>>);

#[derive(Default)]
struct Parts {
    inputs: Option<Value>,
    with: Option<Value>,
    steps: Option<Value>,
    payload: Option<Value>,
}

impl Converted {
    fn parts(&self) -> MutexGuard<'_, Parts> {
        self.0.get_or_init(Arc::default).lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns a second handle to the same cache, which can clear it while the scope is borrowed.
    pub fn share(&self) -> Self {
        Self(self.0.get_or_init(Arc::default).clone().into())
    }

    /// Empties the cache to free memory. A later template converts what it reads again.
    pub fn clear(&self) {
        *self.parts() = Parts::default();
    }

    pub(super) fn forget_with(&mut self) {
        if self.0.get().is_some() {
            self.parts().with = None;
        }
    }
}

/// A cloned scope may be changed, so its cache starts empty.
impl Clone for Converted {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// Returns the value of a top-level name such as `inputs`, or `None` if there is no such name.
pub fn root(scope: &Scope, name: &str) -> Option<Value> {
    let time = |at: Timestamp| Value::from(dates::rfc3339(at, &scope.zone));
    let trigger = &scope.trigger;
    let cached = |part: fn(&mut Parts) -> &mut Option<Value>, convert: &dyn Fn() -> Value| {
        part(&mut scope.converted.parts()).get_or_insert_with(convert).clone()
    };
    let step = |(position, (id, packed)): (usize, &(String, PackedOutput))| {
        let value = output(packed, &format!("step `{id}`"));
        let status = Value::from(scope.statuses.get(position).copied());
        (id.clone(), Value::from_pairs([("output", value), ("status", status)]))
    };
    Some(match name {
        "inputs" => cached(|parts| &mut parts.inputs, &|| {
            Serde(&scope.inputs.as_ref().map(PackedJson::unpack_values).unwrap_or_default()).into()
        }),
        "with" => cached(|parts| &mut parts.with, &|| Serde(&scope.with).into()),
        "steps" => cached(|parts| &mut parts.steps, &|| {
            Value::from_pairs(scope.outputs.iter().enumerate().map(step))
        }),
        "vars" => Value::from_dyn_object(scope.vars.clone().unwrap_or_default()),
        "env" => Value::from_dyn_object(scope.env.clone().unwrap_or_default()),
        "secrets" => {
            Value::from_pairs(scope.secrets.iter().map(|(name, text)| (&**name, text.as_str())))
        }
        "state" => {
            Serde(&scope.state.as_ref().map(PackedJson::unpack_values).unwrap_or_default()).into()
        }
        "item" => Serde(&scope.item.as_ref()?.value.unpack()).into(),
        "index" => scope.item.as_ref()?.index.into(),
        "run" => Value::from_pairs([
            ("id", Value::from(scope.run.id)),
            ("attempt", scope.run.attempt.into()),
            ("date", scope.run.date.to_string().into()),
            ("status", scope.run.status.map(<&str>::from).into()),
        ]),
        "trigger" => Value::from_pairs([
            ("id", Value::from(trigger.id.as_deref())),
            ("kind", trigger.kind.into()),
            ("scheduled_for", time(trigger.scheduled_for)),
            ("shifted_from", trigger.shifted_from.map(time).into()),
            ("stands_for", trigger.stands_for.iter().copied().map(time).collect::<Vec<_>>().into()),
            (
                "payload",
                cached(|parts| &mut parts.payload, &|| {
                    Serde(&trigger.payload.as_ref().map(PackedJson::unpack)).into()
                }),
            ),
            ("event", trigger.event.as_deref().into()),
        ]),
        _ => return None,
    })
}

/// Converts a step's output. An output that was cut becomes a value that raises an error when read.
pub fn output(packed: &PackedOutput, whose: &str) -> Value {
    if let Some(items) = packed.items() {
        return Value::from_object(ItemOutputs { items, whose: format!("an item of {whose}") });
    }
    match packed.unpack() {
        Output::Cut { bytes, head } => Value::from(failure(format!(
            "the output of {whose} was cut, as it had {bytes} bytes and the limit is {}; \
             write it to a file and pass on the file's name",
            if head.is_empty() { Output::MAX_LIST_BYTES } else { Output::MAX_BYTES }
        ))),
        whole => Serde(&whole.into_value()).into(),
    }
}

/// The outputs of a step's items. Each is parsed when it is read, so a long list takes no more
/// memory than its text.
#[derive(Debug)]
struct ItemOutputs {
    items: Vec<PackedOutput>,
    whose: String,
}

impl Object for ItemOutputs {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(output(self.items.get(key.as_usize()?)?, &self.whose))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.items.len())
    }
}

pub fn too_large() -> Error {
    failure(format!("the result is larger than {} MiB", MAX_RESULT_BYTES >> 20))
}

pub fn to_json(value: &Value) -> Result<Json, Error> {
    to_json_within(value, &mut { MAX_RESULT_BYTES }, 0)
}

/// Converts a value to JSON, subtracting its size from `bytes_left` as it goes: a lazy list can be
/// far larger than the fuel that it cost.
pub fn to_json_within(value: &Value, bytes_left: &mut usize, depth: usize) -> Result<Json, Error> {
    let size = value.as_str().map_or(8, |text| text.len() + 8);
    *bytes_left = bytes_left.checked_sub(size).ok_or_else(too_large)?;
    if depth > MAX_DEPTH {
        return Err(failure(format!("the result is nested more than {MAX_DEPTH} deep")));
    }
    match value.kind() {
        ValueKind::Undefined => Err(failure("a part of the result is undefined")),
        ValueKind::Invalid => Err(failure(value.to_string())),
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.map(|item| to_json_within(&item, bytes_left, depth + 1)).collect()
        }
        ValueKind::Map => {
            let entry = |key: Value| {
                let name = key.to_string();
                *bytes_left = bytes_left.checked_sub(name.len()).ok_or_else(too_large)?;
                Ok((name, to_json_within(&value.get_item(&key)?, bytes_left, depth + 1)?))
            };
            value.try_iter()?.map(entry).collect()
        }
        _ => serde_json::to_value(value).map_err(|error| failure(error.to_string())),
    }
}
