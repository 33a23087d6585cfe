//! A program written for the released API keeps working. `released-openapi.json` is the document
//! of the oldest supported release, minified, and is never edited.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

static NULL: Value = Value::Null;

fn released() -> Value {
    serde_json::from_str(include_str!("../released-openapi.json")).unwrap()
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// One of the forms that a schema allows: one type and, of an enum, one value.
#[derive(Clone, Default)]
struct Form<'a> {
    /// `None` for any type.
    kind: Option<&'a str>,
    value: Option<&'a Value>,
    fields: BTreeMap<&'a str, &'a Value>,
    required: BTreeSet<&'a str>,
    keywords: BTreeMap<&'a str, &'a Value>,
}

impl<'a> Form<'a> {
    fn all(document: &'a Value, schema: &'a Value) -> Vec<Self> {
        if let Some(pointer) = schema["$ref"].as_str() {
            return Self::all(document, document.pointer(&pointer[1..]).expect(pointer));
        }
        let either = Vec::from_iter(items(&schema["oneOf"]).chain(items(&schema["anyOf"])));
        if !either.is_empty() {
            return either.into_iter().flat_map(|it| Self::all(document, it)).collect();
        }
        let own = Self {
            fields: entries(&schema["properties"]).map(|(name, it)| (&**name, it)).collect(),
            required: items(&schema["required"]).filter_map(Value::as_str).collect(),
            keywords: entries(schema).map(|(name, it)| (&**name, it)).collect(),
            ..Self::default()
        };
        let kinds = items(&schema["type"]).chain([&schema["type"]]).filter_map(Value::as_str);
        let kinds = kinds.map(|it| Self { kind: Some(it), ..Self::default() }).collect();
        let values = items(&schema["enum"]).map(|it| Self { value: Some(it), ..Self::default() });
        let parts = items(&schema["allOf"]).map(|part| Self::all(document, part));
        let choices = [kinds, values.collect()].into_iter().chain(parts);
        choices.filter(|choice: &Vec<_>| !choice.is_empty()).fold(vec![own], |forms, choice| {
            forms.iter().flat_map(|form| choice.iter().map(|other| form.and(other))).collect()
        })
    }

    fn and(&self, other: &Self) -> Self {
        let mut both = self.clone();
        (both.kind, both.value) = (self.kind.or(other.kind), self.value.or(other.value));
        both.fields.extend(&other.fields);
        both.required.extend(&other.required);
        both.keywords.extend(&other.keywords);
        both
    }

    fn keyword(&self, name: &str) -> &'a Value {
        self.keywords.get(name).copied().unwrap_or(&NULL)
    }

    fn name(&self) -> String {
        let kind = || format!("the type {}", self.kind.unwrap_or("any"));
        self.value.map_or_else(kind, |value| format!("the value {value}"))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Request,
    Response,
}

struct Comparison<'a> {
    old: &'a Value,
    new: &'a Value,
    /// The pairs of schemas that are being compared. They stop the descent into a recursive schema.
    open: Vec<[*const Value; 2]>,
}

impl<'a> Comparison<'a> {
    fn schemas(&mut self, at: &str, side: Side, old: &'a Value, new: &'a Value) -> Vec<String> {
        let pair = [old, new].map(std::ptr::from_ref);
        if self.open.contains(&pair) {
            return Vec::new();
        }
        self.open.push(pair);
        let (olds, news) = (Form::all(self.old, old), Form::all(self.new, new));
        let mut found = Vec::new();
        for old in &olds {
            let is_heir = |new: &&Form| {
                (new.kind == old.kind || (side == Side::Request && new.kind.is_none()))
                    && (new.value == old.value || new.value.is_none())
            };
            let heirs = news.iter().filter(is_heir).map(|new| self.forms(at, side, old, new));
            let may_go = side == Side::Response && matches!(old.kind, None | Some("null"));
            match heirs.min_by_key(Vec::len) {
                Some(changes) => found.extend(changes),
                None if may_go => {}
                None => found.push(format!("{at}: {} is gone", old.name())),
            }
        }
        let is_known = |new: &&Form| olds.iter().any(|old| [None, new.kind].contains(&old.kind));
        if side == Side::Response {
            let unknown = news.iter().filter(|new| !is_known(new));
            found.extend(unknown.map(|new| format!("{at}: {} is new", new.name())));
        }
        self.open.pop();
        found
    }

    fn forms(&mut self, at: &str, side: Side, old: &Form<'a>, new: &Form<'a>) -> Vec<String> {
        let mut found = Vec::new();
        for (name, schema) in &old.fields {
            let at = format!("{at}.{name}");
            match new.fields.get(name) {
                Some(heir) => found.extend(self.schemas(&at, side, schema, heir)),
                None => found.push(format!("{at}: the field is gone")),
            }
        }
        let (fields, change) = match side {
            Side::Request => (&new.required - &old.required, "is now required"),
            Side::Response => (&old.required - &new.required, "may now be missing"),
        };
        found.extend(fields.iter().map(|name| format!("{at}.{name}: the field {change}")));
        for inner in ["items", "additionalProperties"] {
            let (old, new) = (old.keyword(inner), new.keyword(inner));
            if old.is_object() {
                found.extend(self.schemas(&format!("{at}[]"), side, old, new));
            }
        }
        if old.kind == Some("string") && old.keyword("format") != new.keyword("format") {
            found.push(format!("{at}: the format has changed"));
        }
        for limit in ["minimum", "minLength", "minItems", "maximum", "maxLength", "maxItems"] {
            let sign = if limit.starts_with("min") { -1.0 } else { 1.0 };
            let room = |form: &Form| form.keyword(limit).as_f64().map_or(f64::MAX, |it| it * sign);
            if side == Side::Request && room(new) < room(old) {
                found.push(format!("{at}: `{limit}` is stricter"));
            }
        }
        found
    }

    fn bodies(&mut self, at: &str, side: Side, old: &'a Value, new: &'a Value) -> Vec<String> {
        let compare = |(kind, old): (&String, &'a Value)| match new["content"].get(kind) {
            Some(new) => self.schemas(at, side, &old["schema"], &new["schema"]),
            None => vec![format!("{at}: {kind} is gone")],
        };
        entries(&old["content"]).flat_map(compare).collect()
    }

    fn operations(&mut self, at: &str, old: &'a Value, new: &'a Value) -> Vec<String> {
        let inputs = |operation: &'a Value| {
            let name = |it: &Value| format!("{at} {}", it["name"].as_str().unwrap());
            let parameters = items(&operation["parameters"]).map(|it| (name(it), it));
            let body = operation.get("requestBody").map(|it| (format!("{at} body"), it));
            BTreeMap::from_iter(parameters.chain(body))
        };
        let (olds, news, mut found) = (inputs(old), inputs(new), Vec::new());
        for (at, old) in &olds {
            match news.get(at).filter(|new| new["in"] == old["in"]) {
                Some(new) => {
                    found.extend(self.schemas(at, Side::Request, &old["schema"], &new["schema"]));
                    found.extend(self.bodies(at, Side::Request, old, new));
                }
                None => found.push(format!("{at}: the input is gone")),
            }
        }
        for (at, _) in news.iter().filter(|(_, new)| new["required"] == true) {
            if olds.get(at).is_none_or(|old| old["required"] != true) {
                found.push(format!("{at}: the input is now required"));
            }
        }
        for (status, old) in entries(&old["responses"]) {
            let at = format!("{at} {status}");
            match new["responses"].get(status) {
                Some(new) => found.extend(self.bodies(&at, Side::Response, old, new)),
                None => found.push(format!("{at}: the response is gone")),
            }
        }
        let rank = |operation: &Value| {
            let roles = ["none", "viewer", "operator", "editor", "admin"];
            roles.iter().position(|role| operation["x-least-role"] == *role)
        };
        found.extend((rank(new) > rank(old)).then(|| format!("{at}: it needs a higher role")));
        if old["operationId"] != new["operationId"] {
            found.push(format!("{at}: generated clients would name it differently"));
        }
        found
    }
}

fn breaking_changes(old: &Value, new: &Value) -> Vec<String> {
    let (mut comparison, mut found) = (Comparison { old, new, open: Vec::new() }, Vec::new());
    for (path, item) in entries(&old["paths"]) {
        for (method, operation) in entries(item) {
            let at = format!("{} {path}", method.to_uppercase());
            match new["paths"][path].get(method) {
                Some(heir) => found.extend(comparison.operations(&at, operation, heir)),
                None => found.push(format!("{at}: the route is gone")),
            }
        }
    }
    found
}

#[test]
fn the_api_breaks_no_released_call() {
    let current = serde_json::to_value(sexton_server::api::describe()).unwrap();
    let found = breaking_changes(&released(), &current);
    assert!(found.is_empty(), "these changes break released programs:\n{}", found.join("\n"));
}

#[test]
fn each_kind_of_breaking_change_is_found_and_no_addition_is() {
    let parameter = |required| json!({ "name": "new", "in": "query", "required": required });
    let (runs, run) = ("/paths/~1runs/get", "/components/schemas/RunView");
    let (bulk, schemas) = ("/components/schemas/BulkRequest", "/components/schemas");
    // Each case sets a value at a JSON pointer. Null removes the value, and `-` appends to a list.
    let cases = [
        ("/paths", "/~1runs/get", json!(null), "GET /runs: the route is gone"),
        (runs, "/parameters/0", json!(null), "GET /runs workflow: the input is gone"),
        (runs, "/parameters/0/required", json!(true), "workflow: the input is now required"),
        (runs, "/parameters/-", parameter(true), "new: the input is now required"),
        (runs, "/parameters/0/schema/type", json!("integer"), "the type string is gone"),
        (runs, "/parameters/8/schema/maximum", json!(10), "limit: `maximum` is stricter"),
        (runs, "/responses/200", json!(null), "GET /runs 200: the response is gone"),
        (runs, "/x-least-role", json!("editor"), "GET /runs: it needs a higher role"),
        (run, "/properties/status", json!(null), "200.runs[].status: the field is gone"),
        (run, "/properties/status", json!(null), "GET /runs/{id} 200.status: the field is gone"),
        (run, "/properties/id/type", json!("string"), "id: the type integer is gone"),
        (run, "/properties/id/type", json!(["integer", "null"]), "id: the type null is new"),
        (run, "/required", json!([]), "id: the field may now be missing"),
        (bulk, "/required", json!(["ids"]), "body.ids: the field is now required"),
        (bulk, "/properties/ids", json!(null), "body.ids: the field is gone"),
        (schemas, "/Role/enum/0", json!(null), "role: the value \"viewer\" is gone"),
        (schemas, "/Target/oneOf/1", json!(null), "PUT /targets/{name} body"),
        (runs, "/parameters/-", parameter(false), ""),
        (run, "/properties/new", json!({ "type": "string" }), ""),
        (bulk, "/properties/new", json!({ "type": "string" }), ""),
        (schemas, "/Role/enum/-", json!("owner"), ""),
    ];
    let old = released();
    for (within, place, value, expected) in cases {
        let (mut new, pointer) = (old.clone(), format!("{within}{place}"));
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        match (new.pointer_mut(parent).expect(parent), value) {
            (Value::Array(list), Value::Null) => drop(list.remove(key.parse().unwrap())),
            (Value::Array(list), value) => list.push(value),
            (Value::Object(map), Value::Null) => drop(map.remove(key).expect(key)),
            (map, value) => map[key] = value,
        }
        let found = breaking_changes(&old, &new).join("\n");
        let is_right = found.contains(expected) && found.is_empty() == expected.is_empty();
        assert!(is_right, "{pointer}: expected `{expected}`, found: {found}");
    }
}
