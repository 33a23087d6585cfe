//! What a step produced, as it is stored.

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
