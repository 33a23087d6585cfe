//! Keeps replies short, as each byte takes up an assistant's context.

use serde_json::{Map, Value, json};
use sexton_net::shorten;

use crate::Failure;

/// The most items in a page, and in a list inside an item.
pub const PAGE: usize = 20;
/// The most bytes of a log or a workflow's text in one reply.
pub const TEXT_PAGE: usize = 16_000;
const LONGEST_TEXT: usize = 1000;

/// Some fields of one of the API's objects, named with spaces between, and made [`brief`].
pub fn pick(object: &Value, fields: &str) -> Value {
    brief(&fields.split_whitespace().map(|name| (name, object[name].clone())).collect())
}

/// As [`pick`], for each item of a list.
pub fn pick_each(list: &Value, fields: &str) -> Value {
    items(list).iter().map(|item| pick(item, fields)).collect()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Leaves out empty fields, and cuts long texts and lists, at every depth.
pub fn brief(value: &Value) -> Value {
    match value {
        Value::String(text) => shorten(text, LONGEST_TEXT).into(),
        Value::Array(all) => {
            let rest = (all.len() > PAGE).then(|| format!("and {} more", all.len() - PAGE).into());
            all.iter().take(PAGE).map(brief).chain(rest).collect()
        }
        Value::Object(fields) => {
            filled(fields.iter().map(|(name, value)| (name.as_str(), brief(value))).collect())
        }
        _ => value.clone(),
    }
}

/// An object without its nulls and empty lists.
pub fn filled(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
    }
    object
}

/// An object with the fields of another added.
pub fn with(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), filled(more)) {
        fields.extend(more);
    }
    object
}

/// A user's own data, such as an output: exactly as it is, or else the start of its JSON.
pub fn data(value: &Value, most: usize) -> Value {
    let text = value.to_string();
    match text.len() {
        _ if value.as_object().is_some_and(Map::is_empty) => Value::Null,
        bytes if bytes > most => json!({ "cut_from_bytes": bytes, "start": shorten(&text, most) }),
        _ => value.clone(),
    }
}

/// A page of one of the API's lists.
pub fn list(page: &Value, item: impl Fn(&Value) -> Value) -> Value {
    let items = Value::from_iter(items(&page["items"]).iter().map(item));
    with(json!({ "items": items }), json!({ "next": page["next"] }))
}

/// Reads a cursor that [`page`] or [`text_page`] gave.
pub fn offset(cursor: Option<&str>) -> Result<usize, Failure> {
    let unfit = |_| "`cursor` must be the `next` of an earlier reply".to_owned().into();
    cursor.map_or(Ok(0), str::parse).map_err(unfit)
}

/// A page of a list that the API gives whole, and the cursor of the next.
pub fn page(list: &Value, from: usize) -> (Value, Option<String>) {
    let rest = items(list).get(from..).unwrap_or_default();
    let next = (rest.len() > PAGE).then(|| (from + PAGE).to_string());
    (rest.iter().take(PAGE).cloned().collect(), next)
}

/// A page of a text, and where the next begins.
pub fn text_page(text: &str, from: usize) -> (&str, Option<usize>) {
    let from = text.floor_char_boundary(from);
    let end = text.floor_char_boundary(from + TEXT_PAGE);
    (&text[from..end], (end < text.len()).then_some(end))
}

pub fn error(failure: &Failure) -> String {
    let advice = match failure.status {
        Some(412) => "; call read_workflow, and start again from what it gives",
        _ => "",
    };
    format!("{}{advice}", shorten(&failure.detail, 4 * LONGEST_TEXT))
}
