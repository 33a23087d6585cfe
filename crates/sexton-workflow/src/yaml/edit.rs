//! Writes YAML, and edits one key of a document without disturbing the rest of its text.
//!
//! An edit splices new text into the source, so comments and layout survive. The result is then
//! parsed, and used only if it has exactly the intended value. If not, as when an alias points into
//! the replaced value, [`set_top_level`] rewrites the whole document, which loses its comments, and
//! [`set_within`] returns `None`.
//!
//! Text that does not parse or is not a map, or that already has the value, is returned unchanged.

use serde_json::{Value, json};

use super::syntax::mistyped;
use super::{Node, Tree};

/// A value as a YAML document.
pub fn to_yaml(value: &Value) -> String {
    let mut options = serde_saphyr::SerializerOptions::default();
    options.compact_list_indent = false;
    // Never fold long lines, so that a command stays on one line.
    options.folded_wrap_chars = super::MAX_BYTES;
    options.quote_all = needs_quotes(value);
    // If that fails, write JSON, which is valid YAML.
    serde_saphyr::to_string_with_options(value, options).unwrap_or_else(|_| format!("{value:#}\n"))
}

/// Whether `value` holds text that our reader would refuse as mistyped unless it is quoted.
fn needs_quotes(value: &Value) -> bool {
    match value {
        Value::String(text) => mistyped(text).is_some(),
        Value::Array(items) => items.iter().any(needs_quotes),
        Value::Object(map) => map.values().any(needs_quotes),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Replaces, adds or (with `None`) removes one top-level key of a YAML or JSON document.
///
/// All other text and comments are kept. If that is impossible, as when an alias points into the
/// old value, the whole document is rewritten. Text that is not a map is returned unchanged.
pub fn set_top_level(source: &str, key: &str, value: Option<&Value>) -> String {
    edit(source, None, key, value).unwrap_or_else(|wanted| to_yaml(&wanted))
}

/// Like [`set_top_level`], for a key of the map under the top-level key `parent`. Returns `None` if
/// the edit cannot be made in place.
pub fn set_within(source: &str, parent: &str, key: &str, value: Option<&Value>) -> Option<String> {
    edit(source, Some(parent), key, value).ok()
}

/// Returns the edited text. If that would not parse to the intended document, the error is that
/// document's value.
fn edit(
    source: &str,
    parent: Option<&str>,
    key: &str,
    value: Option<&Value>,
) -> Result<String, Value> {
    let Ok(tree) = Tree::parse(source) else { return Ok(source.to_owned()) };
    let before = tree.root().json();
    let mut wanted = before.clone();
    let found = match parent {
        None => Some((tree.root(), &mut wanted)),
        Some(parent) => (tree.root().pairs())
            .find(|(name, ..)| name.eq_ignore_ascii_case(parent))
            .and_then(|(name, _, map)| Some((map, wanted.get_mut(name)?))),
    };
    let Some((map, Value::Object(entries))) = found else { return Ok(source.to_owned()) };
    entries.retain(|name, _| name == key || !name.eq_ignore_ascii_case(key));
    match value {
        Some(value) => entries.insert(key.to_owned(), value.clone()),
        None => entries.shift_remove(key),
    };
    if wanted == before {
        return Ok(source.to_owned());
    }
    let edited = if tree.source[map.item().span.start..].starts_with('{') {
        edit_braced(map, key, value)
    } else {
        edit_indented(map, key, value)
    };
    if !Tree::parse(&edited).is_ok_and(|tree| tree.root().json() == wanted) {
        return Err(wanted);
    }
    let byte_order_mark = &source[..source.len() - tree.source.len()];
    Ok(format!("{byte_order_mark}{edited}"))
}

fn edit_indented(map: Node, name: &str, value: Option<&Value>) -> String {
    let source = map.tree.source;
    let newline = if source.contains("\r\n") { "\r\n" } else { "\n" };
    let line_start = |offset: usize| source[..offset].rfind('\n').map_or(0, |at| at + 1);
    let line_end = |offset: usize| {
        let offset = source[..offset].trim_end().len();
        source[offset..].find('\n').map_or(source.len(), |at| offset + at + 1)
    };
    let first = map.pairs().next().map_or(0, |(_, key, _)| key.item().span.start);
    let indent = &source[line_start(first)..first];
    let yaml = value.map(|value| to_yaml(&json!({ name: value }))).unwrap_or_default();
    let mut entry: String = yaml.lines().map(|line| format!("{indent}{line}{newline}")).collect();
    let range = match map.pairs().find(|(key, ..)| key.eq_ignore_ascii_case(name)) {
        Some((_, key, old)) => {
            let after_key = key.item().span.end;
            let after_colon =
                source[after_key..].find(':').map_or(after_key, |at| after_key + at + 1);
            let end = old.item().span.end.max(after_colon);
            if old.item().line == key.item().line && yaml.lines().count() == 1 {
                // This keeps a comment at the end of the line.
                entry = yaml.trim_end().to_owned();
                key.item().span.start..end
            } else {
                line_start(key.item().span.start)..line_end(end)
            }
        }
        None if name == "name" => line_start(first)..line_start(first),
        None => {
            let end = if map.index == 0 { source.len() } else { line_end(map.item().span.end) };
            if !source[..end].ends_with('\n') {
                entry.insert_str(0, newline);
            }
            end..end
        }
    };
    [&source[..range.start], &entry, &source[range.end..]].concat()
}

fn edit_braced(map: Node, name: &str, value: Option<&Value>) -> String {
    let source = map.tree.source;
    let spans: Vec<_> =
        map.pairs().map(|(_, k, v)| k.item().span.start..v.item().span.end).collect();
    let found = map.pairs().position(|(key, ..)| key.eq_ignore_ascii_case(name));
    let entry = value.map(|value| format!("{}: {value}", Value::from(name)));
    let open = map.item().span.start + 1;
    let (range, text) = match (found, entry) {
        (Some(at), Some(entry)) => (spans[at].clone(), entry),
        (Some(at), None) if at + 1 < spans.len() => {
            (spans[at].start..spans[at + 1].start, "".into())
        }
        (Some(0), None) => (spans[0].clone(), String::new()),
        (Some(at), None) => (spans[at - 1].end..spans[at].end, String::new()),
        (None, Some(entry)) if !spans.is_empty() => {
            // `get`, because an entry merged in with `<<` may lie before this map in the text.
            let lead = source.get(open..spans[0].start).unwrap_or_default();
            let gap = &lead[lead.trim_end().len()..];
            (spans[0].start..spans[0].start, format!("{entry},{gap}"))
        }
        (None, entry) => (open..open, entry.unwrap_or_default()),
    };
    [&source[..range.start], &text, &source[range.end..]].concat()
}
