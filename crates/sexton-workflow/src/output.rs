//! What a step produced, as it is stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    Value(Value),
    /// An output larger than [`Output::MAX_BYTES`]: its beginning, and its full size.
    Cut {
        head: String,
        bytes: u64,
    },
}

impl Output {
    pub const MAX_BYTES: usize = 1 << 20;
}

/// Null, which is also the output of a skipped step.
impl Default for Output {
    fn default() -> Self {
        Self::Value(Value::Null)
    }
}

/// An [`Output`] serialized as it is stored. The worker that executes a step serializes it, so the
/// scheduler's thread only passes text along.
#[derive(Clone, Debug, PartialEq)]
pub struct PackedOutput(Arc<str>);

impl PackedOutput {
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
        Output::default().into()
    }
}
