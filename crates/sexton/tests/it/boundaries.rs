//! A token of one project learns nothing of another, on any route.
//!
//! The walk sends the same requests before and after the other project exists, and expects the same
//! answers. It takes the routes from the OpenAPI document, so a new route is walked too. All that the
//! other project has is named `zebra` or has the id 1.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::projects::Holder;
use crate::server::{Server, eventually};

on_both_databases!(
    no_route_tells_a_token_of_another_project_anything,
    the_event_stream_is_silent_about_another_project,
);

const ZEBRA: &str = r#"
project: zebra
concurrency_group: zebra
on:
  schedule: { id: zebra, cron: "0 3 * * *", timezone: UTC }
  after: { workflow: own }
policy: { dead_letter: [zebra], deadline: "04:00" }
steps:
  - id: zebra
    run: echo zebra | tee zebra; echo '{"input_tokens":5,"cost":0.5}' > "$SEXTON_USAGE"
    artifacts: [zebra]
    save: { zebra: zebra }
  - { id: fails, needs: [zebra], run: exit 1 }
"#;

const OWN: &str = "{project: ai, on: {schedule: {cron: '0 5 1 1 *'}}, steps: [{run: 'true'}]}";

fn make_zebra(server: &Server) {
    let kept = json!(["zebra"]);
    let service = format!("{}/zebra", server.url);
    let target = json!({ "kind": "webhook", "url": service, "projects": kept });
    server.ok("PUT", "/targets/zebra", target);
    let price = json!({ "zebra": { "input": 1, "output": 1 } });
    let provider =
        json!({ "kind": "openai", "base_url": service, "prices": price, "projects": kept });
    server.ok("PUT", "/providers/zebra", provider);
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
                let (name, kind) =
                    (parameter["name"].as_str().unwrap(), &parameter["schema"]["type"]);
                let value = match name {
                    "at" | "date" => "2027-01-04",
                    "late" => "zebra=1h",
                    _ if kind.to_string().contains("integer") => "1",
                    _ if kind.to_string().contains("string") => "zebra",
                    _ if kind.to_string().contains("boolean") => "true",
                    _ => continue,
                };
                match parameter["in"].as_str().unwrap() {
                    "path" => path = path.replace(&format!("{{{name}}}"), value),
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
                    format!("{path}?{needed}{filter}"),
                    body.to_string(),
                ));
            }
        }
    }
    all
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
        Value::Array(list) => list.into_iter().map(steady).collect(),
        Value::Object(map) => map.into_iter().map(|(key, value)| (key, steady(value))).collect(),
        other => other,
    }
}

fn no_route_tells_a_token_of_another_project_anything(database: TestDatabase) {
    let server = Server::start(database);
    let document = server.get("/openapi.json");
    server.deploy("own", OWN);
    let (outsider, requests) = (Holder::with(&server, "ai", "admin"), requests(&document));
    assert!(requests.len() > 500, "{}", requests.len());
    let walk = || {
        let answer = |(method, path, body): &Request| {
            let (status, answer) = outsider.call(method, path, body);
            assert!(status < 500, "{method} {path}: {answer}");
            (format!("{method} {path} {body}"), (status, steady(answer)))
        };
        BTreeMap::from_iter(requests.iter().map(answer))
    };
    let before = walk();
    make_zebra(&server);
    let reads = requests.iter().filter(|it| it.0 == "GET" && it.1.ends_with('?'));
    let as_admin = || {
        let read = |(_, path, _): &Request| (path.clone(), steady(server.call("GET", path, "").1));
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
    let metrics = server.anonymous("GET", "/metrics").bearer_auth(&outsider.secret);
    assert_eq!(Server::answer(metrics).0, 403);
}

fn the_event_stream_is_silent_about_another_project(database: TestDatabase) {
    let server = Server::start(database);
    server.deploy("own", OWN);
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
