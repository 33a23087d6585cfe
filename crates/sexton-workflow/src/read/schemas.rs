//! JSON Schemas, as `inputs`, `expects` and an `llm` step's `schema` hold them.

use serde_json::Value;

use crate::inputs::{Masking, compile, extend, mismatches};
use crate::problem::{quote, shorten, suggest};
use crate::yaml::Node;
use crate::{Named, Problems, Values};

const MAX_NAMES: usize = 500;
const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];

/// Keywords to check for typos, since JSON Schema silently ignores unknown ones.
const KEYWORDS: [&str; 15] = [
    "type",
    "default",
    "description",
    "enum",
    "items",
    "properties",
    "required",
    "format",
    "pattern",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

/// Reads a map of names to schemas. A name with an invalid schema is kept, so that its uses cause
/// no further errors.
pub fn named(node: Node) -> Option<Values> {
    let entry = |(_, key, value): (_, Node, Node)| {
        Some((key.name(Named::Input)?, schema(value).unwrap_or(Value::Bool(true))))
    };
    let entries = node.entries()?;
    if entries.len() > MAX_NAMES {
        let message = format!("{} names are more than the limit of {MAX_NAMES}", entries.len());
        return node.fail("too_large", message);
    }
    Some(entries.into_iter().filter_map(entry).collect())
}

pub fn schema(node: Node) -> Option<Value> {
    let schema = match node.json() {
        Value::Null => Value::Object(Values::new()),
        schema @ (Value::Object(_) | Value::Bool(_)) => schema,
        _ => return node.expected("a JSON Schema, such as `{ type: string }`"),
    };
    if let Err(error) = compile(&schema) {
        let pointer = error.instance_path().as_str();
        let message = match (pointer.rsplit('/').next(), error.instance().as_ref()) {
            (Some("type"), Value::String(kind)) => {
                format!("{} is not a type; {}", quote(kind), suggest(kind, TYPES))
            }
            (Some("required"), Value::Bool(_)) => "`required` lists an object's properties; an \
                input itself is required unless it has a `default`"
                .to_owned(),
            _ => format!("this is not a valid JSON Schema: {}", shorten(&error.to_string(), 300)),
        };
        return node.descend(&extend("", pointer)).fail("invalid_schema", message);
    }
    // A null default is the usual way to say that an input may be left out.
    if let Some(default) = schema.get("default").filter(|default| !default.is_null()) {
        for problem in mismatches(&schema, default, "default", Masking::Off) {
            let message = format!("the default does not fit: {}", problem.message);
            node.descend(&problem.path).error(&problem.code, message);
        }
    }
    for name in schema.as_object().into_iter().flat_map(Values::keys).take(Problems::MAX) {
        let is_known = matches!(name.as_str(), "title" | "deprecated" | "prefixItems");
        if let Some(near) = sexton_time::nearest(name, KEYWORDS).filter(|n| n != name && !is_known)
        {
            let message = format!("JSON Schema ignores {}; did you mean `{near}`?", quote(name));
            node.descend(name).warn("unknown_schema_keyword", message);
        }
    }
    Some(schema)
}
