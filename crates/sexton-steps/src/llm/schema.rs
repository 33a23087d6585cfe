//! Fits a step's JSON Schema to what each dialect's structured output accepts.
//!
//! The reply is always validated against the step's own schema, so nothing that is loosened here
//! lets a wrong reply through.

use serde_json::{Map, Value, json};

/// The property that holds a reply which is not an object, in the `openai` dialect.
pub const WRAPPER: &str = "value";

/// Keywords that both services enforce, whatever their value.
const PLAIN: [&str; 12] = [
    "$defs",
    "$ref",
    "additionalProperties",
    "anyOf",
    "const",
    "definitions",
    "description",
    "enum",
    "items",
    "properties",
    "required",
    "type",
];

pub fn needs_wrapper(schema: &Value) -> bool {
    schema["type"] != "object"
}

/// The schema for OpenAI, whose root is an object, and whether its strict mode takes it.
pub fn for_openai(schema: &Value) -> (Value, bool) {
    let mut schema = schema.clone();
    if needs_wrapper(&schema) {
        let mut root = json!({ "type": "object", "required": [WRAPPER] });
        for key in ["$defs", "definitions"] {
            if let Some(definitions) = schema.as_object_mut().and_then(|fields| fields.remove(key))
            {
                root[key] = definitions;
            }
        }
        root["properties"] = json!({ WRAPPER: schema });
        schema = root;
    }
    let mut strict = true;
    visit(&mut schema, &mut |node| {
        const BOUNDS: [&str; 5] = ["maximum", "maxItems", "minimum", "minItems", "title"];
        strict &= close(node) && all_required(node) && typed(node);
        strict &= node.keys().all(|key| PLAIN.contains(&&**key) || BOUNDS.contains(&&**key));
    });
    (schema, strict)
}

/// The schema for Anthropic, with the keywords that it refuses moved into descriptions. `None` if
/// it allows values of any shape, which Anthropic has no way to say.
pub fn for_anthropic(schema: &Value) -> Option<Value> {
    let mut schema = schema.clone();
    let mut expressible = schema.is_object();
    visit(&mut schema, &mut |node| {
        if let Some(choices) = node.remove("oneOf") {
            node.insert("anyOf".into(), choices);
        }
        let alone = !node.contains_key("anyOf") || !node.contains_key("type");
        expressible &= close(node) && typed(node) && alone;
        let (kept, moved): (Map<_, _>, Map<_, _>) =
            std::mem::take(node).into_iter().partition(|(key, _)| PLAIN.contains(&&**key));
        *node = kept;
        if !moved.is_empty() {
            let description = node.get("description").and_then(Value::as_str).unwrap_or_default();
            let description = format!("{description} {}", Value::from(moved));
            node.insert("description".into(), description.trim().into());
        }
    });
    expressible.then_some(schema)
}

/// Calls `each` on a schema, and then on those within it.
fn visit(schema: &mut Value, each: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(node) = schema else { return };
    each(node);
    for (key, value) in node {
        match (key.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(|inner| visit(inner, each));
            }
            ("anyOf", Value::Array(list)) => list.iter_mut().for_each(|inner| visit(inner, each)),
            ("items", inner) => visit(inner, each),
            _ => {}
        }
    }
}

fn has_type(node: &Map<String, Value>, name: &str) -> bool {
    let names_it = |kind: &Value| kind == name;
    node.get("type").is_some_and(|kind| {
        names_it(kind) || kind.as_array().is_some_and(|kinds| kinds.iter().any(names_it))
    })
}

/// Forbids unlisted properties, as both services demand. False for an object that wants them.
fn close(node: &mut Map<String, Value>) -> bool {
    if node.contains_key("properties") {
        *node.entry("additionalProperties").or_insert(false.into()) == false
    } else {
        !has_type(node, "object")
    }
}

fn typed(node: &Map<String, Value>) -> bool {
    ["type", "anyOf", "$ref"].iter().any(|key| node.contains_key(*key))
        && (node.contains_key("items") || !has_type(node, "array"))
}

fn all_required(node: &Map<String, Value>) -> bool {
    let required = node.get("required").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let mut names =
        node.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys);
    names.all(|name| required.iter().any(|listed| listed == name))
}
