//! A token of one project learns nothing of another, on any route.
//!
//! The walk sends the same requests before and after the other project exists, and expects the same
//! answers. It takes the routes from the OpenAPI document, and the tools from `/mcp`, so a new one is
//! walked too. All that the other project has or shares is named `zebra` or has the id 1.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::projects::Holder;
use crate::server::{Server, TOKEN, eventually};

on_both_databases!(
    no_route_tells_a_token_of_another_project_anything,
    the_event_stream_is_silent_about_another_project,
);

const ZEBRA: &str = r#"
project: zebra
concurrency_group: zebra
on:
  schedule: { id: zebra, cron: "0 3 * * *", timezone: UTC, calendar: { skip_on: [zebra] } }
  webhook: { id: hook, secret: zebra }
  after: { workflow: own }
policy: { dead_letter: [zebra], deadline: "04:00" }
steps:
  - id: zebra
    run: echo zebra | tee zebra; echo '{"input_tokens":5,"cost":0.5}' > "$SEXTON_USAGE"
    artifacts: [zebra]
    save: { zebra: zebra }
  - { id: fails, needs: [zebra], run: exit 1 }
  - { id: placed, needs: [fails], runner: zebra, image: zebra, run: "true" }
"#;

const OWN: &str = "{project: ai, on: {schedule: {cron: '0 5 1 1 *'}}, steps: [{run: 'true'}]}";

/// What belongs to the installation, and must not show how the other project uses it.
fn make_shared(server: &Server) {
    server.ok("PUT", "/calendars/zebra?covers_until=forever", "2027-12-24");
    server.ok("PUT", "/allowances", json!({ "cost": 100 }));
    server.ok("PUT", "/secrets/zebra", json!({ "value": "shared" }));
    server.ok("PUT", "/vars/zebra", json!({ "value": "shared" }));
}

fn make_zebra(server: &Server) {
    let kept = json!(["zebra"]);
    let service = format!("{}/zebra", server.url);
    let target = json!({ "kind": "webhook", "url": service, "projects": kept });
    server.ok("PUT", "/targets/zebra", target);
    let price = json!({ "zebra": { "input": 1, "output": 1 } });
    let provider =
        json!({ "kind": "openai", "base_url": service, "prices": price, "projects": kept });
    server.ok("PUT", "/providers/zebra", provider);
    let host = format!("unix://{}/zebra", server.folder.path().display());
    server.ok("PUT", "/runners/zebra", json!({ "kind": "docker", "host": host, "projects": kept }));
    server.ok("PUT", "/secrets/zebra?project=zebra", json!({ "value": "stripes" }));
    server.ok("PUT", "/vars/zebra?project=zebra", json!({ "value": "zebra" }));
    server.ok("PUT", "/allowances?project=zebra", json!({ "cost": 10 }));
    server.ok("PUT", "/projects/zebra", json!({ "read": ["/zebra"] }));
    server.ok("POST", "/people", json!({ "name": "zebra", "grants": { "zebra": "admin" } }));
    server.deploy("zebra", ZEBRA);
    assert_eq!(server.submit("zebra"), 1);
    server.run_when(1, "failed");
    eventually("the message to fail", || {
        server.get("/messages")["items"][0]["problem"].as_str().map(drop)
    });
    server.ok("POST", "/workflows/zebra/pause", "");
    server.ok("POST", "/projects/zebra/pause", "");
    server.ok("POST", "/projects/zebra/pause", json!({ "from": "2090-01-07T22:00:00Z" }));
}

/// A method, a path with its query, and a body.
type Request = (String, String, String);

const API: &str = "/api/v1";

/// A value that names the other project's, for a parameter or an argument.
fn value_for(name: &str, schema: &Value) -> Option<Value> {
    let is = |kind| schema["type"].to_string().contains(kind);
    Some(match name {
        "at" | "date" => json!("2027-01-04"),
        "late" => json!("zebra=1h"),
        _ if is("integer") => json!(1),
        _ if is("string") => json!("zebra"),
        _ if is("boolean") => json!(true),
        _ if is("array") => json!(["zebra"]),
        _ => return None,
    })
}

fn requests(document: &Value) -> Vec<Request> {
    let mut all = Vec::new();
    for (route, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            if operation["x-least-role"] == "none" || route == "/events" {
                continue;
            }
            let (mut path, mut needed, mut filters) =
                (route.clone(), String::new(), vec![String::new()]);
            for parameter in operation["parameters"].as_array().into_iter().flatten() {
                let name = parameter["name"].as_str().unwrap();
                let Some(value) = value_for(name, &parameter["schema"]) else { continue };
                let value = value.to_string().replace(['"', '[', ']'], "");
                match parameter["in"].as_str().unwrap() {
                    "path" => path = path.replace(&format!("{{{name}}}"), &value),
                    "query" if parameter["required"] == true => {
                        needed += &format!("{name}={value}&")
                    }
                    "query" => filters.push(format!("{name}={value}")),
                    _ => {}
                }
            }
            let bodies = match operation.get("requestBody") {
                None => vec![json!({})],
                Some(_) => bodies(),
            };
            for (filter, body) in
                filters.iter().flat_map(|it| bodies.iter().map(move |body| (it, body)))
            {
                all.push((
                    method.to_uppercase(),
                    format!("{API}{path}?{needed}{filter}"),
                    body.to_string(),
                ));
            }
        }
    }
    all
}

/// The routes that take no API token, or that the document does not have.
fn other_requests() -> Vec<Request> {
    let gateway = format!("{API}/gateway/zebra/v1/chat/completions");
    let call = json!({ "model": "zebra", "messages": [] }).to_string();
    [("GET", "/metrics"), ("GET", "/healthz"), ("POST", "/hooks/zebra/hook"), ("POST", &gateway)]
        .map(|(method, path)| (method.into(), path.into(), call.clone()))
        .into()
}

fn mcp(method: &str, params: Value) -> Request {
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    ("POST".into(), "/mcp".into(), call.to_string())
}

/// Each tool with the arguments that it needs, and with each other one in turn.
fn tool_calls(tools: &Value) -> Vec<Request> {
    let mut all = Vec::new();
    for tool in tools.as_array().unwrap() {
        let schema = &tool["inputSchema"];
        let needed = schema["required"].as_array().cloned().unwrap_or_default();
        let known = schema["properties"].as_object().unwrap();
        for further in known.keys().map(Some).chain([None]) {
            let given = known
                .iter()
                .filter(|(name, _)| Some(*name) == further || needed.contains(&json!(name)));
            let given = given.filter_map(|(name, it)| Some((name.clone(), value_for(name, it)?)));
            let arguments = Value::from_iter(given);
            all.push(mcp("tools/call", json!({ "name": tool["name"], "arguments": arguments })));
        }
    }
    all
}

fn send(server: &Server, token: &str, (method, path, body): &Request) -> (u16, Value) {
    let mut request = server.anonymous(method, path).bearer_auth(token).body(body.clone());
    if path == "/mcp" {
        request = request.header("content-type", "application/json");
        request = request.header("accept", "application/json, text/event-stream");
    }
    let (status, answer) = Server::answer(request);
    assert!(status < 500, "{method} {path}: {answer}");
    (status, steady(answer))
}

/// Each route takes some of these, and refuses the others.
fn bodies() -> Vec<Value> {
    let steps = json!([{ "run": "echo", "env": { "A": "{{ secrets.zebra }}" } }]);
    vec![
        json!({}),
        json!({ "value": "taken" }),
        json!({ "role": "admin" }),
        json!({ "ids": [1] }),
        json!({ "all": true }),
        json!({ "filter": { "project": "zebra" } }),
        json!({ "filter": { "status": "failed" } }),
        json!({ "workflow": "zebra" }),
        json!({ "workflows": [{ "name": "zebra" }] }),
        json!({ "undeploy": ["zebra"] }),
        json!({ "workflows": [{ "name": "zebra", "source": "{project: zebra, steps: [{wait: 1s}]}" }] }),
        json!({ "name": "copy" }),
        json!({ "name": "spy", "grants": { "zebra": "viewer" } }),
        json!({ "from": "2026-01-01" }),
        json!({ "project": "zebra", "policy": { "alert": ["zebra"] }, "steps": steps }),
    ]
}

/// Takes out the times, which differ between two walks.
fn steady(value: Value) -> Value {
    match value {
        Value::String(text) if text.parse::<jiff::Timestamp>().is_ok() => Value::Null,
        // A tool's answer.
        Value::String(text) if text.starts_with('{') => {
            serde_json::from_str(&text).map_or(text.into(), steady)
        }
        Value::Array(list) => list.into_iter().map(steady).collect(),
        Value::Object(map) => map.into_iter().map(|(key, value)| (key, steady(value))).collect(),
        other => other,
    }
}

fn no_route_tells_a_token_of_another_project_anything(database: TestDatabase) {
    let server = Server::start(database);
    let document = server.get("/openapi.json");
    server.deploy("own", OWN);
    make_shared(&server);
    let outsider = Holder::with(&server, "ai", "admin");
    let ask = |request: &Request| send(&server, &outsider.secret, request);
    let tools = tool_calls(&ask(&mcp("tools/list", json!({}))).1["result"]["tools"]);
    let requests = [requests(&document), other_requests(), tools.clone()].concat();
    assert!(requests.len() > 500 && tools.len() > 50, "{} and {}", requests.len(), tools.len());
    let walk = || BTreeMap::from_iter(requests.iter().map(|it| (format!("{it:?}"), ask(it))));
    let before = walk();
    make_zebra(&server);
    let reads = requests.iter().filter(|it| it.0 == "GET" && it.1.ends_with('?'));
    let as_admin = || {
        let read = |request: &Request| (request.1.clone(), send(&server, TOKEN, request).1);
        let mut shown = BTreeMap::from_iter(reads.clone().map(read));
        // These move by themselves, or with the outsider's own requests.
        shown.retain(|path, _| {
            !["/audit", "/messages", "/notifications", "/plan", "/overview", ".ics"]
                .iter()
                .any(|it| path.contains(it))
        });
        shown.retain(|_, answer| answer.to_string().contains("zebra"));
        shown
    };
    let shown = as_admin();
    assert!(shown.len() > 20, "an admin sees it on only these routes: {:?}", shown.keys());

    let after = walk();
    let differ = after.iter().filter(|(request, answer)| before[*request] != **answer);
    let differ =
        differ.map(|(request, answer)| format!("{request}\n  {:?}\n  {answer:?}", before[request]));
    let differ = Vec::from_iter(differ);
    assert!(differ.is_empty(), "these answers tell of the other project:\n{}", differ.join("\n"));
    assert_eq!(as_admin(), shown, "the walk has changed the other project");
    assert_eq!(server.get("/notifications")["items"][0]["read_at"], Value::Null);
    assert_eq!(server.get("/messages")["items"][0]["target"], "zebra");
    assert_eq!(Vec::from_iter(other_requests().iter().map(|it| ask(it).0)), [403, 200, 401, 401]);
    assert_eq!(outsider.call("GET", "/nodes", "").0, 403);
    let found = mcp("tools/call", json!({ "name": "find_workflows", "arguments": {} }));
    assert!(send(&server, TOKEN, &found).1.to_string().contains("zebra"));
}

fn the_event_stream_is_silent_about_another_project(database: TestDatabase) {
    let server = Server::start(database);
    server.deploy("own", OWN);
    make_shared(&server);
    let outsider = Holder::with(&server, "ai", "viewer");
    let stream = server.anonymous("GET", "/api/v1/events").bearer_auth(&outsider.secret).send();
    let lines = BufReader::new(stream.unwrap()).lines().map(Result::unwrap);
    let mut events =
        lines.filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data:")?).ok());
    assert_eq!(events.next().unwrap()["topics"].as_array().unwrap().len(), 5);

    make_zebra(&server);
    std::thread::sleep(std::time::Duration::from_secs(1));
    server.ok("PUT", "/vars/own?project=ai", json!({ "value": "1" }));
    let first = events.next().unwrap();
    assert!(first["topics"].as_array().unwrap().contains(&json!("settings")), "{first}");

    let own = server.submit("own");
    server.run_when(own, "succeeded");
    server.ok("PUT", "/vars/own?project=ai", json!({ "value": "2" }));
    crate::access::revoke(&server, &outsider.name);
    let runs = events.flat_map(|event| event["runs"].as_array().cloned().unwrap_or_default());
    assert!(Vec::from_iter(runs).iter().all(|run| *run == own));
}
