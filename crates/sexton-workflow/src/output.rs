//! What a step produced, as it is stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// The packed form of null.
const NULL: &str = r#"{"value":null}"#;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    Value(Value),
    /// An output larger than [`Output::MAX_BYTES`]: its beginning, and its full size.
    Cut {
        head: String,
        bytes: u64,
    },
    /// The outputs of a step's items, in their order. The limit on size applies to each.
    List(Vec<Output>),
}

impl Output {
    pub const MAX_BYTES: usize = 1 << 20;
    /// The most that the outputs of one step's items may come to, if they are read as one list.
    pub const MAX_LIST_BYTES: usize = 256 << 20;

    /// The output as JSON. One that was cut gives its beginning.
    pub fn into_value(self) -> Value {
        match self {
            Self::Value(value) => value,
            Self::Cut { head, .. } => head.into(),
            Self::List(items) => items.into_iter().map(Self::into_value).collect(),
        }
    }
}

/// Null, which is also the output of a skipped step.
impl Default for Output {
    fn default() -> Self {
        Self::Value(Value::Null)
    }
}

/// An [`Output`] serialized as it is stored. The worker that executes a step serializes it, so the
/// scheduler's thread only passes text along.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PackedOutput(Arc<str>);

impl PackedOutput {
    /// What is stored for a step with `for_each`. Each item has its own output, and whoever reads
    /// the step's puts them together with an [`OutputList`].
    pub const OF_ITEMS: &str = r#"{"list":[]}"#;

    pub fn of_items() -> Self {
        Self::from_json(Self::OF_ITEMS)
    }

    pub fn is_null(&self) -> bool {
        &*self.0 == NULL
    }

    pub fn is_of_items(&self) -> bool {
        &*self.0 == Self::OF_ITEMS
    }

    /// The items of a list, still packed; `None` for any other output.
    pub(crate) fn items(&self) -> Option<Vec<Self>> {
        let list = self.0.strip_prefix(r#"{"list":"#)?.strip_suffix('}')?;
        let items: Vec<&RawValue> = serde_json::from_str(list).ok()?;
        Some(items.into_iter().map(|item| Self::from_json(item.get())).collect())
    }

    /// Wraps text that [`Self::json`] returned.
    pub fn from_json(json: &str) -> Self {
        Self(json.into())
    }

    pub fn json(&self) -> &str {
        &self.0
    }

    /// Parses the output. Returns null if it is nested too deeply to parse, which no step's output
    /// is.
    pub fn unpack(&self) -> Output {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

impl From<Output> for PackedOutput {
    fn from(output: Output) -> Self {
        Self(serde_json::to_string(&output).expect("JSON values can be written").into())
    }
}

impl Default for PackedOutput {
    fn default() -> Self {
        Self::from_json(NULL)
    }
}

/// Joins packed outputs into one list, without parsing them.
#[derive(Default)]
pub struct OutputList {
    items: String,
    bytes: usize,
}

impl OutputList {
    /// Adds the next item's packed output. An item that has none counts as null.
    pub fn push(&mut self, json: Option<&str>) {
        let json = json.unwrap_or(NULL);
        self.bytes += json.len();
        if self.bytes <= Output::MAX_LIST_BYTES {
            self.items.extend([if self.items.is_empty() { "" } else { "," }, json]);
        }
    }

    pub fn finish(self) -> PackedOutput {
        match self.bytes <= Output::MAX_LIST_BYTES {
            true => PackedOutput([r#"{"list":["#, &self.items, "]}"].concat().into()),
            false => Output::Cut { head: String::new(), bytes: self.bytes as u64 }.into(),
        }
    }
}
