//! JSON that is passed around as text.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Values;

/// A JSON value, kept as its text until somebody reads it. A tree of values takes up to twenty
/// times as much memory. Its serde form is that of the value.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PackedJson(Arc<RawValue>);

impl PackedJson {
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("JSON values can be written").into())
    }

    pub fn json(&self) -> &str {
        self.0.get()
    }

    /// Parses the value. Returns null if it is nested too deeply to parse; such values are refused
    /// on input.
    pub fn unpack(&self) -> Value {
        serde_json::from_str(self.json()).unwrap_or_default()
    }

    /// Parses an object, such as a run's inputs. Any other value gives an empty map.
    pub fn unpack_values(&self) -> Values {
        serde_json::from_str(self.json()).unwrap_or_default()
    }
}

impl From<Value> for PackedJson {
    fn from(value: Value) -> Self {
        Self::of(&value)
    }
}

impl From<Values> for PackedJson {
    fn from(values: Values) -> Self {
        Self::of(&values)
    }
}

impl PartialEq for PackedJson {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}
