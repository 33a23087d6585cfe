//! Fits a step's JSON Schema to what each dialect's structured output accepts.
//!
//! The reply is always validated against the step's own schema, so nothing that is loosened here
//! lets a wrong reply through.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

/// The property that holds a reply which is not an object, in the `openai` dialect.
const WRAPPER: &str = "value";
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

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

/// The keywords that hold the schemas which the services enforce.
const ENFORCED: &[&str] = &["$defs", "anyOf", "definitions", "items", "properties"];
/// Further keywords that hold schemas.
const UNENFORCED: &[&str] = &[
    "additionalProperties",
    "allOf",
    "contains",
    "else",
    "if",
    "not",
    "oneOf",
    "patternProperties",
    "prefixItems",
    "propertyNames",
    "then",
];

fn resolve<'a>(root: &'a Value, reference: &Value) -> Option<&'a Value> {
    let pointer = percent_decode_str(reference.as_str()?).decode_utf8_lossy();
    root.pointer(pointer.strip_prefix('#')?)
}

/// Returns the root schema if it describes an object, else the object schema that it refers to.
/// Pydantic writes such a reference for a recursive model.
fn root_object(schema: &Value) -> Option<&Value> {
    let mut roots = [Some(schema), resolve(schema, &schema["$ref"])].into_iter().flatten();
    roots.find(|root| root["type"] == "object")
}

/// Removes the wrapper object from a reply, if [`for_openai`] added one to the schema.
pub fn unwrap(schema: &Value, reply: &mut Value) {
    if root_object(schema).is_none()
        && let Some(inner) = reply.get_mut(WRAPPER)
    {
        *reply = inner.take();
    }
}

/// Rewrites a schema in the plain forms that both OpenAI and Anthropic accept.
fn simplify(original: &Value) -> Value {
    let mut schema = original.clone();
    if let (Some(Value::Object(object)), Value::Object(root)) = (root_object(original), &mut schema)
        && !root.contains_key("type")
    {
        root.shift_remove("$ref");
        for (key, value) in object {
            root.entry(key).or_insert_with(|| value.clone());
        }
    }
    // Only definitions may be referred to, so every other target is copied into one. That also
    // keeps `#` right inside a wrapper.
    let is_definition = |reference: &str| {
        let mut parts = reference.split('/').skip(1);
        parts.next().is_some_and(|key| DEFINITIONS.contains(&key)) && parts.count() == 1
    };
    let mut targets = Map::new();
    let mut simplify_node = |node: &mut Map<String, Value>, copies: &mut Vec<(String, Value)>| {
        if let Some(reference) = node.get_mut("$ref")
            && let Some(text) = reference.as_str().filter(|text| !is_definition(text))
            && let Some(target) = resolve(original, reference)
        {
            let name = format!("referenced_{}", targets.len());
            let moved = targets.entry(text).or_insert_with(|| {
                copies.push((name.clone(), without_definitions(target)));
                format!("#/$defs/{name}").into()
            });
            *reference = moved.clone();
        }
        // Older Pydantic puts a described reference in an `allOf` of one.
        if !node.contains_key("anyOf")
            && node.get("allOf").and_then(Value::as_array).is_some_and(|all| all.len() == 1)
            && let Some(only) = node.shift_remove("allOf")
        {
            node.insert("anyOf".into(), only);
        }
        type_choices(node);
    };
    let (mut copies, everywhere) = (Vec::new(), [ENFORCED, UNENFORCED].concat());
    visit(&mut schema, &everywhere, &mut |node| simplify_node(node, &mut copies));
    while let Some((name, mut copy)) = copies.pop() {
        visit(&mut copy, &everywhere, &mut |node| simplify_node(node, &mut copies));
        schema["$defs"][name] = copy;
    }
    schema
}

fn without_definitions(schema: &Value) -> Value {
    let Value::Object(node) = schema else { return schema.clone() };
    let own = node.iter().filter(|(key, _)| !DEFINITIONS.contains(&key.as_str()));
    Value::Object(own.map(|(key, value)| (key.clone(), value.clone())).collect())
}

/// The values that an `enum` or a `const` allows.
fn choices(node: &Map<String, Value>) -> Option<&[Value]> {
    let listed = || Some(node.get("enum")?.as_array()?.as_slice());
    node.get("const").map(std::slice::from_ref).or_else(listed)
}

/// Gives an `enum` exactly one `type`. An `enum` with values of several types, such as a nullable
/// string, becomes an `anyOf` with a member for each type.
fn type_choices(node: &mut Map<String, Value>) {
    let is_typed = node.get("type").is_some_and(Value::is_string);
    let Some(values) = choices(node).filter(|_| !is_typed && !node.contains_key("anyOf")) else {
        return;
    };
    let mut members: Vec<Value> = Vec::new();
    for value in values {
        let kind = match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) if has_type(node, "integer") && !has_type(node, "number") => "integer",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) | Value::Object(_) => return,
        };
        if node.contains_key("type") && !has_type(node, kind) {
            continue;
        }
        match members.iter_mut().find(|member| member["type"] == kind) {
            Some(member) => member["enum"].as_array_mut().into_iter().for_each(|list| {
                list.push(value.clone());
            }),
            None if value.is_null() => members.push(json!({ "type": kind })),
            None => members.push(json!({ "type": kind, "enum": [value] })),
        }
    }
    let replacement = match members.len() {
        0 => return,
        1 => members.remove(0),
        _ => json!({ "anyOf": members }),
    };
    node.retain(|key, _| !matches!(key.as_str(), "type" | "enum" | "const"));
    node.extend(replacement.as_object().cloned().unwrap_or_default());
}

/// Returns the schema for OpenAI, whose root must be an object, and whether strict mode accepts it.
pub fn for_openai(original: &Value) -> (Value, bool) {
    let mut schema = simplify(original);
    if root_object(original).is_none() {
        let mut root = json!({ "type": "object", "required": [WRAPPER] });
        for key in DEFINITIONS {
            if let Some(definitions) = schema.as_object_mut().and_then(|fields| fields.remove(key))
            {
                root[key] = definitions;
            }
        }
        root["properties"] = json!({ WRAPPER: schema });
        schema = root;
    }
    // OpenAI allows nothing beside `$ref`, but does beside `anyOf`.
    visit(&mut schema, &[ENFORCED, UNENFORCED].concat(), &mut |node| {
        if node.len() > 1
            && !node.contains_key("anyOf")
            && let Some(reference) = node.shift_remove("$ref")
        {
            node.insert("anyOf".into(), json!([{ "$ref": reference }]));
        }
    });
    let mut strict = true;
    visit(&mut schema, ENFORCED, &mut |node| {
        const BOUNDS: [&str; 5] = ["maximum", "maxItems", "minimum", "minItems", "title"];
        strict &= close(node) && all_required(node) && typed(node);
        strict &= node.keys().all(|key| PLAIN.contains(&&**key) || BOUNDS.contains(&&**key));
    });
    (schema, strict)
}

/// Returns the schema for Anthropic, with unsupported keywords moved into descriptions. Returns
/// `None` if it is recursive or allows values of any shape, which Anthropic cannot express.
pub fn for_anthropic(schema: &Value) -> Option<Value> {
    let mut expressible = schema.is_object() && !is_recursive(schema, schema, &mut Vec::new());
    let mut schema = simplify(schema);
    visit(&mut schema, ENFORCED, &mut |node| {
        if let Some(choices) = node.remove("oneOf") {
            node.insert("anyOf".into(), choices);
        }
        let alone = !node.contains_key("anyOf")
            || !["type", "properties", "$ref"].iter().any(|key| node.contains_key(*key));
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

/// Whether following references from `value` leads back into one of `entered`. Reading a workflow
/// has already limited the size of this walk.
fn is_recursive<'a>(root: &'a Value, value: &'a Value, entered: &mut Vec<&'a Value>) -> bool {
    if entered.iter().any(|outer| std::ptr::eq(*outer, value)) {
        return true;
    }
    entered.push(value);
    let members = value.as_object().into_iter().flat_map(Map::values);
    let mut inner = members.chain(value.as_array().into_iter().flatten());
    let found = inner.any(|inner| is_recursive(root, inner, entered))
        || resolve(root, &value["$ref"]).is_some_and(|target| is_recursive(root, target, entered));
    entered.pop();
    found
}

/// Corrects each string in a reply that differs from an `enum` or `const` value only in letter
/// case. Claude does not always keep the case, even with a schema.
pub fn fix_enum_case(schema: &Value, reply: &mut Value) {
    fix_enum_case_at(schema, vec![schema], reply);
}

/// `schemas` are those that may describe `value`.
fn fix_enum_case_at<'a>(root: &'a Value, mut schemas: Vec<&'a Value>, value: &mut Value) {
    let (mut next, mut allows_any_text, mut seen) = (0, false, HashSet::new());
    while let Some(&schema) = schemas.get(next) {
        next += 1;
        let lists = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|it| schema[it].as_array());
        let inner: Vec<_> = lists.flatten().chain(resolve(root, &schema["$ref"])).collect();
        let is_free = |node: &Map<_, _>| has_type(node, "string") && choices(node).is_none();
        allows_any_text |= inner.is_empty() && schema.as_object().is_some_and(is_free);
        schemas.extend(inner.into_iter().filter(|inner| seen.insert(std::ptr::from_ref(*inner))));
    }
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| {
            let of_field =
                |it: &&'a Value| it["properties"].get(name).or(it.get("additionalProperties"));
            fix_enum_case_at(root, schemas.iter().filter_map(of_field).collect(), field);
        }),
        Value::Array(items) => items.iter_mut().enumerate().for_each(|(index, item)| {
            let of_item = |it: &&'a Value| it["prefixItems"].get(index).or(it.get("items"));
            fix_enum_case_at(root, schemas.iter().filter_map(of_item).collect(), item);
        }),
        Value::String(text) if !allows_any_text => {
            let lower = text.to_lowercase();
            let allowed = schemas.iter().filter_map(|it| choices(it.as_object()?)).flatten();
            let mut alike =
                allowed.filter_map(Value::as_str).filter(|it| it.to_lowercase() == lower);
            if let Some(spelling) = alike.next()
                && alike.all(|other| other == spelling)
            {
                *text = spelling.into();
            }
        }
        _ => {}
    }
}

/// Calls `each` on a schema, and then on the schemas under its `keywords`.
fn visit(schema: &mut Value, keywords: &[&str], each: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(node) = schema else { return };
    each(node);
    for (key, value) in node.iter_mut().filter(|(key, _)| keywords.contains(&key.as_str())) {
        match (key.as_str(), value) {
            (
                "properties" | "patternProperties" | "$defs" | "definitions",
                Value::Object(named),
            ) => {
                named.values_mut().for_each(|inner| visit(inner, keywords, each));
            }
            (_, Value::Array(list)) => list.iter_mut().for_each(|it| visit(it, keywords, each)),
            (_, inner) => visit(inner, keywords, each),
        }
    }
}

fn has_type(node: &Map<String, Value>, name: &str) -> bool {
    let names_it = |kind: &Value| kind == name;
    node.get("type").is_some_and(|kind| {
        names_it(kind) || kind.as_array().is_some_and(|kinds| kinds.iter().any(names_it))
    })
}

/// Forbids unlisted properties, as both services demand. Returns false for an object that needs
/// them.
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
