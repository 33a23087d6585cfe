//! Turns what a step produced into an output that can be stored.

use serde_json::Value;
use sexton_net::Mask;
use sexton_workflow::Output;

/// How much is kept of an output that is too large.
const HEAD: usize = 16 << 10;
/// Below the JSON reader's own limit, so that an output can be read back from within a record.
const DEEPEST: usize = 100;

/// Reads JSON, with or without a byte order mark.
pub fn parse(bytes: &[u8]) -> Result<Value, String> {
    let json = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes);
    let value = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    if depth(&value) > DEEPEST {
        return Err(format!("it is nested more than {DEEPEST} deep"));
    }
    Ok(value)
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Masks a value that is small enough to be stored whole.
pub fn whole(mut value: Value, mask: &Mask) -> Output {
    mask.value(&mut value);
    Output::Value(value)
}

/// Builds the output for `bytes` bytes, too many to store, from their `start`.
pub fn cut(start: &[u8], bytes: u64, mask: &Mask) -> Output {
    Output::Cut { head: mask.excerpt(start, 0..start.len().min(HEAD)), bytes }
}

/// Builds the output for `bytes` bytes of text that begin with `start`: trimmed, or cut if too
/// large.
pub fn text(start: &[u8], bytes: u64, mask: &Mask) -> Output {
    if bytes > Output::MAX_BYTES as u64 {
        return cut(start, bytes, mask);
    }
    Output::Value(mask.excerpt(start, 0..start.len()).trim().into())
}
