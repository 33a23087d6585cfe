//! Changing settings: preconditions, removing keys and prices, the audit log's names, and errors'
//! wording.

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::browser::Browser;
use crate::server::Server;

on_both_databases!(
    of_saves_from_one_version_exactly_one_wins,
    adding_never_replaces,
    the_audit_log_names_things_and_is_searched_in_words,
);

fn conditional(
    server: &Server,
    (method, path): (&str, &str),
    (header, tag): (&str, &str),
    body: &str,
) -> (u16, Value) {
    Server::answer(server.request(method, path).header(header, tag).body(body.to_owned()))
}

/// Each editable setting: its list, how it is saved, and a body in which `#` stands for a digit.
const SETTINGS: [(&str, &str, &str, &str); 9] = [
    ("/secrets", "PUT", "/secrets/KEY", r#"{"value": "hush#"}"#),
    ("/vars", "PUT", "/vars/REGION", r#"{"value": "eu#"}"#),
    ("/targets", "PUT", "/targets/ops", r#"{"kind": "slack", "url": "http://127.0.0.1:9/#"}"#),
    ("/models", "PUT", "/prices?model=local/tiny", r#"{"input": #, "output": 1}"#),
    ("/allowances", "PUT", "/allowances", r#"{"cost": 1#}"#),
    ("/calendars?kind=custom", "PUT", "/calendars/plant", "2040-07-1#"),
    ("/blackout-windows", "PATCH", "/blackout-windows/1", r#"{"month_days": [1#]}"#),
    ("/people", "PATCH", "/people/1", r#"{"disabled": true}"#),
    (
        "/providers",
        "PUT",
        "/providers/local",
        r#"{"kind": "openai", "base_url": "http://127.0.0.1:9#"}"#,
    ),
];

fn with_one_of_each(database: TestDatabase) -> Server {
    let server = Server::start(database);
    server.ok("POST", "/blackout-windows", json!({ "name": "Fridays", "weekdays": ["fri"] }));
    server.ok("POST", "/people", json!({ "name": "ops", "role": "viewer" }));
    for (_, method, path, body) in SETTINGS.iter().rev().filter(|it| it.1 == "PUT") {
        server.ok(method, path, body.replace('#', "0"));
    }
    server
}

/// The `etag` of the only item of a list that is not built in.
fn listed_tag(server: &Server, list: &str) -> String {
    let list = server.get(list);
    let mut items = list["items"].as_array().unwrap().iter();
    let own = items.find(|it| it["built_in"] != true && it["source"] != "built_in");
    own.unwrap()["etag"].as_str().unwrap().to_owned()
}

fn of_saves_from_one_version_exactly_one_wins(database: TestDatabase) {
    let server = with_one_of_each(database);
    for (list, method, path, body) in SETTINGS {
        let seen = listed_tag(&server, list);
        let save = |digit: usize| {
            let body = body.replace('#', &digit.to_string());
            conditional(&server, (method, path), ("If-Match", &seen), &body).0
        };
        let mut statuses = std::thread::scope(|scope| {
            [1, 2, 3, 4].map(|digit| scope.spawn(move || save(digit))).map(|it| it.join().unwrap())
        });
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 412, 412, 412], "{path}");
        assert_eq!(
            conditional(&server, ("DELETE", path), ("If-Match", &seen), "").0,
            412,
            "{path}"
        );

        // With no header, a save works as it always has. Its reply has the new tag.
        let reply = server.request(method, path).body(body.replace('#', "5")).send().unwrap();
        let current = listed_tag(&server, list);
        assert_eq!(reply.headers()["etag"], current.as_str(), "{path}");
        let weak = format!("\"other\", W/{current}");
        assert_eq!(
            conditional(&server, ("DELETE", path), ("If-Match", &weak), "").0,
            204,
            "{path}"
        );
        let revived =
            conditional(&server, (method, path), ("If-Match", &current), &body.replace('#', "6"));
        assert_eq!(revived.0, if method == "PUT" { 412 } else { 404 }, "{path}");
    }
}

fn adding_never_replaces(database: TestDatabase) {
    let server = with_one_of_each(database);
    let add = |method, path, body: &str| {
        conditional(&server, (method, path), ("If-None-Match", "*"), body)
    };
    for (list, method, path, body) in SETTINGS.into_iter().filter(|it| it.1 == "PUT") {
        let before = listed_tag(&server, list);
        assert_eq!(add(method, path, &body.replace('#', "1")).0, 412, "{path}");
        assert_eq!(listed_tag(&server, list), before, "{path}");
    }
    let (status, problem) = add("PUT", "/calendars/Plant%20", "2040-01-02");
    let expected = "the calendar `plant` exists already, and has been left as it is";
    assert_eq!((status, problem["detail"].as_str()), (412, Some(expected)));
    let free = r#"{"input": 0, "output": 0}"#;
    assert_eq!(add("PUT", "/prices?model=openai/gpt-5-mini%20", free).0, 412);
    assert_eq!(add("PUT", "/providers/openai", r#"{"api_key": "key"}"#).0, 412);
    assert_eq!(add("PUT", "/secrets/KEY?project=finance", r#"{"value": "other"}"#).0, 200);

    let closure =
        |why| json!({ "exchange": "XNYS", "date": "2040-03-05", "name": why }).to_string();
    assert_eq!(add("POST", "/closures", &closure("Storm")).0, 201);
    assert_eq!(add("POST", "/closures", &closure("Strike")).0, 412);
    assert_eq!(server.get("/closures")["items"][0]["name"], "Storm");
    assert_eq!(server.call("POST", "/closures", closure("Strike")).0, 201);
}

#[test]
fn a_key_and_a_price_can_be_removed() {
    let server = Server::start(TestDatabase::sqlite());
    let find = |list: &str, name: &str| {
        let list = server.get(list);
        list["items"].as_array().unwrap().iter().find(|it| it["name"] == name).cloned().unwrap()
    };
    let (model, path) = ("openai/gpt-5-mini", "/prices?model=openai/gpt-5-mini");
    let built_in = find("/models", model);
    assert_eq!(server.call("DELETE", path, "").0, 404);
    let (status, problem) = server.call("PUT", path, json!({ "input": 1, "output": -1 }));
    assert_eq!((status, &problem["errors"][0]["path"]), (422, &json!("output")));
    server.ok("PUT", path, json!({ "input": 7, "output": 9 }));
    assert_eq!(find("/models", model)["price"], json!({ "input": 7.0, "output": 9.0 }));
    server.ok("DELETE", path, "");
    assert_eq!(find("/models", model), built_in);
    assert_eq!(find("/providers", "openai")["source"], "built_in");

    // The dashboard sends back the address that it was shown.
    let base_url = &find("/providers", "openai")["settings"]["base_url"];
    server.ok("PUT", "/providers/openai", json!({ "base_url": base_url, "api_key": "key" }));
    let saved =
        server.ok("PUT", "/providers/openai", json!({ "base_url": base_url, "api_key": null }));
    assert!(saved["has_key"] == false && saved["problem"].is_string(), "{saved}");
}

#[test]
fn an_admin_cannot_lock_themselves_out_with_a_reset() {
    let server = Server::start(TestDatabase::sqlite());
    let mut admin = Browser::of(&server, "root", "admin");
    assert_eq!(admin.call("POST", "/people/1/link", json!({ "reset": true })).0, 409);
    assert_eq!(admin.call("POST", "/people/1/link", json!({})).0, 200);
    assert_eq!(admin.me().unwrap(), "root admin");
}

fn the_audit_log_names_things_and_is_searched_in_words(database: TestDatabase) {
    let server = Server::start(database);
    server.ok("POST", "/blackout-windows", json!({ "name": "Q1 (a/b)", "weekdays": ["fri"] }));
    server.ok("DELETE", "/blackout-windows/1", "");
    server.deploy("pay roll", "steps: [{ run: 'true' }]");
    let trigger = "/workflows/pay%20roll/triggers/x7";
    server.ok("PUT", trigger, json!({ "name": "Morning", "at": "09:00" }));
    server.ok("DELETE", trigger, "");
    server.ok("PUT", "/secrets/KEY?project=finance", json!({ "value": "hush" }));
    server.ok("POST", "/messages/retry", "");
    let found = |query: &str, key: &str| -> Vec<String> {
        let list = server.get(&format!("/audit?{query}"));
        let entries = list["items"].as_array().unwrap().iter().rev();
        entries.map(|it| it[key].as_str().unwrap().to_owned()).collect()
    };
    let names = [
        "Q1 (a/b)",
        "Q1 (a/b)",
        "pay roll",
        "pay roll: x7",
        "pay roll: Morning",
        "KEY, of the project finance",
        "",
    ];
    assert_eq!(found("", "subject_name"), names);
    assert_eq!(found("action=DELETE+A+BLACKOUT", "description"), ["Delete a blackout window"]);
    assert_eq!(found("action=put+/secrets", "description"), ["Set a secret"]);
    assert_eq!(found("subject=morning", "action"), ["DELETE /workflows/{name}/triggers/{id}"]);
    assert!(found("action=%25", "action").is_empty());
}

#[test]
fn errors_name_no_rust_type() {
    let server = Server::start(TestDatabase::sqlite());
    for (method, path, body, expected) in [
        ("GET", "/runs/abc", "", "there is nothing with the id `abc`; an id is a whole number"),
        ("GET", "/runs?limit=2.5", "", "expected a whole number within its limits"),
        ("PUT", "/allowances", r#"{"tokens": -1}"#, "expected a whole number, 0 or more, not `-1`"),
        ("PUT", "/allowances", r#"{"cost": "5"}"#, "expected a number, not the text \"5\""),
        ("PUT", "/allowances", r#"{"period": 5}"#, "expected an object, not `5`"),
        ("POST", "/people", "5", "expected an object, not `5`"),
        ("POST", "/people", r#"{"role": "viewer"}"#, "missing field `name`"),
        ("POST", "/runs/cancel", r#"{"ids": [1.5]}"#, "expected a whole number, not `1.5`"),
        ("PUT", "/providers/a", r#"{"prices": {"b": true}}"#, "expected an object, not `true`"),
    ] {
        let detail = server.call(method, path, body).1["detail"].clone();
        assert!(detail.as_str().unwrap().ends_with(expected), "{path} {body}: {detail}");
    }
}
