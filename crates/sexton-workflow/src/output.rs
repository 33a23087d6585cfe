//! What a step produced, as it is stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    Value(Value),
    /// An output past [`Output::MAX_BYTES`]: how it began, and its whole size.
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

/// An [`Output`] as the JSON that is stored. Whoever executes a step packs it, so that passing it
/// on and storing it cost the scheduler's thread no walk through a tree of values.
#[derive(Clone, Debug, PartialEq)]
pub struct PackedOutput(Arc<str>);

impl PackedOutput {
    /// From what [`Self::json`] gave.
    pub fn from_json(json: &str) -> Self {
        Self(json.into())
    }

    pub fn json(&self) -> &str {
        &self.0
    }

    /// Null for one that is nested too deep to be read, which no step produces.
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
