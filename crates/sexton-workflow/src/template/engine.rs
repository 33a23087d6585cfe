//! The one template environment, and how it prints and compares values.

use std::cmp::Ordering;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Rest, ValueKind};
use minijinja::{Environment, Error, ErrorKind, Output, State, UndefinedBehavior, Value};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::dates;
use super::values::{FilterContext, to_json};

/// The limit on the work of one rendering. A unit pays for one instruction, or for 64 bytes that a
/// template makes or reads.
pub const FUEL: u64 = 1_000_000;

/// The name of the function that wraps every expression, and fails if the result is undefined.
pub const DEFINED: &str = "$defined";

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::new();
    let syntax = SyntaxConfig::builder()
        // Comments are off, because `${#list}` and Markdown's `{#anchor}` are ordinary text.
        .comment_delimiters("{\0", "\0}")
        .keep_trailing_newline(true)
        .build();
    engine.set_syntax(syntax.expect("the delimiters differ"));
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    // Debug mode makes an error name the undefined value.
    engine.set_debug(true);
    engine.set_fuel(Some(FUEL));
    engine.set_formatter(print);
    engine.remove_global("debug");
    // With `namespace`, a loop could nest a value so deeply that dropping it overflows the stack.
    engine.remove_global("namespace");
    engine.add_function(DEFINED, |state: &mut State, value: Value| {
        require_defined(state, &value).map(|()| value)
    });
    engine.add_filter("tojson", tojson);
    engine.add_filter("urlencode", |value: &Value| {
        minijinja::filters::urlencode(value).map(Value::from_safe_string)
    });
    add_comparisons(&mut engine);
    dates::add_filters(&mut engine);
    engine
});

pub fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

/// Fails, naming the value, if it is undefined.
pub fn require_defined(state: &mut State, value: &Value) -> Result<(), Error> {
    if value.is_undefined() { state.format(value.clone()).map(drop) } else { Ok(()) }
}

/// The first value printed into a URL, before and after encoding. If it is a whole URL at the
/// start, the renderer restores the plain form.
pub struct FirstValue {
    pub plain: String,
    pub encoded: String,
}

fn print(out: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    let text = match value.kind() {
        ValueKind::None | ValueKind::Undefined => return Ok(()),
        ValueKind::Bool | ValueKind::Seq | ValueKind::Map | ValueKind::Iterable => {
            to_json(value)?.to_string()
        }
        _ => value.to_string(),
    };
    if !FilterContext::of(state).is_url || value.is_safe() || text.is_empty() {
        return Ok(out.write_str(&text)?);
    }
    let encoded = utf8_percent_encode(&text, ENCODED).to_string();
    out.write_str(&encoded)?;
    state.get_or_insert_extension(FirstValue { plain: text, encoded });
    Ok(())
}

/// Unlike the built-in filter, this refuses undefined values and escapes nothing for HTML.
fn tojson(state: &mut State, value: Value, pretty: Option<bool>) -> Result<String, Error> {
    require_defined(state, &value)?;
    let json = to_json(&value)?;
    Ok(if pretty == Some(true) { format!("{json:#}") } else { json.to_string() })
}

/// Adds the functions that `Program::new` substitutes for the comparison operators. Jinja orders
/// values of different types by type, so a script's output `"3.5"` would silently not be less than
/// 4.
fn add_comparisons(engine: &mut Environment) {
    type Holds = fn(Ordering) -> bool;
    let operators: [(&str, Holds); 6] = [
        ("==", Ordering::is_eq),
        ("!=", Ordering::is_ne),
        ("<", Ordering::is_lt),
        ("<=", Ordering::is_le),
        (">", Ordering::is_gt),
        (">=", Ordering::is_ge),
    ];
    for (operator, holds) in operators {
        engine.add_function(operator, move |state: &mut State, sides: Rest<Value>| {
            sides.iter().try_for_each(|side| require_defined(state, side))?;
            let (left, right) = (coerce(&sides[0], &sides[1]), coerce(&sides[1], &sides[0]));
            if matches!(operator, "==" | "!=") {
                let equal = state.perform_test("eq", &[left, right])?;
                return Ok(equal == holds(Ordering::Equal));
            }
            if left.kind() != right.kind() {
                let (left, right) = (left.kind(), right.kind());
                return Err(failure(format!("`{operator}` cannot compare {left} with {right}")));
            }
            state.perform_test(operator, &[left, right])
        });
    }
}

/// Converts text to a number or a boolean, if `other` is of that type and the text parses as it.
fn coerce(value: &Value, other: &Value) -> Value {
    let spelled = value.as_str().map(str::trim).and_then(|text| match other.kind() {
        ValueKind::Number => (text.parse::<i64>().map(Value::from).ok())
            .or_else(|| text.parse::<f64>().ok().filter(|n| n.is_finite()).map(Value::from)),
        ValueKind::Bool => text.to_ascii_lowercase().parse::<bool>().ok().map(Value::from),
        _ => None,
    });
    spelled.unwrap_or_else(|| value.clone())
}
