//! Webhooks, monitors and `after`, on a real server.

use ring::hmac;
use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::{Server, eventually};
use crate::stand_in::StandIn;

on_both_databases!(
    a_delivery_that_is_sent_twice_makes_one_run,
    a_monitor_fires_on_a_change_and_treats_uncertain_matches_by_its_policy,
    after_follows_the_endings_that_it_names,
);

const SECRET: &str = "shared with the sender";

fn sign(text: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()), text.as_bytes())
}

/// The workflow `shop`, whose step prints the payload.
fn shop(database: TestDatabase) -> Server {
    let server = Server::start(database);
    server.set_secret("HOOK", SECRET);
    let workflow = r#"
inputs: { order: { type: integer, default: 0 } }
on:
  schedule: { id: yearly, cron: "@yearly" }
  webhook:
    - { id: order, secret: HOOK, inputs: { order: "{{ trigger.payload.id }}" } }
    - { id: push, secret: HOOK, verify: github }
    - { id: plain, secret: HOOK, verify: bearer }
    - { id: rare, secret: HOOK, verify: bearer, policy: { max_per_hour: 1, overlap: allow } }
    - { id: unset, secret: UNSET }
steps:
  - command: [echo, "{{ trigger.payload }}"]
"#;
    server.deploy("shop", workflow);
    server
}

fn deliver(server: &Server, hook: &str, headers: &[(&str, String)], body: &str) -> (u16, Value) {
    let request = server.anonymous("POST", &format!("/hooks/{hook}")).body(body.to_owned());
    Server::answer(
        headers.iter().fold(request, |request, (name, value)| request.header(*name, value)),
    )
}

fn standard(id: &str, seconds_ago: i64, body: &str) -> [(&'static str, String); 3] {
    use base64::Engine;
    let at = jiff::Timestamp::now().as_second() - seconds_ago;
    let signature = base64::prelude::BASE64_STANDARD.encode(sign(&format!("{id}.{at}.{body}")));
    [
        ("webhook-id", id.into()),
        ("webhook-timestamp", at.to_string()),
        ("webhook-signature", format!("v1,{signature}")),
    ]
}

fn bearer(key: &str) -> [(&'static str, String); 2] {
    [("authorization", format!("Bearer {SECRET}")), ("idempotency-key", key.into())]
}

fn printed(server: &Server, (status, run): (u16, Value)) -> Value {
    assert_eq!(status, 202, "{run}");
    server.run_when(run["id"].as_i64().unwrap(), "succeeded")["executions"][0]["output"].clone()
}

fn a_delivery_that_is_sent_twice_makes_one_run(database: TestDatabase) {
    let (mut server, body) = (shop(database), r#"{"id":7}"#);
    let first = deliver(&server, "shop/order", &standard("m1", 9, body), body);
    let keys: Vec<_> = first.1.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["id", "workflow", "trigger", "status"]);
    assert_eq!(printed(&server, first.clone()), body);
    server.restart();
    let again = deliver(&server, "shop/order", &standard("m1", 0, body), body);
    assert_eq!((again.0, &again.1["id"]), (202, &first.1["id"]));
    assert_eq!(server.runs("").len(), 1);
    // An idempotency key applies to one trigger only.
    assert_eq!(
        printed(&server, deliver(&server, "shop/plain", &bearer("m1"), "just text")),
        "just text"
    );
}

#[test]
fn a_bad_delivery_starts_nothing_and_learns_nothing() {
    let (server, body) = (shop(TestDatabase::sqlite()), r#"{"id":7}"#);
    let signed = standard("m1", 0, body);
    let forged = deliver(&server, "shop/order", &signed, r#"{"id":8}"#);
    assert_eq!(forged.0, 401);
    for hook in ["nowhere/order", "shop/nothing", "shop/yearly", "shop/unset", "shop/push", "%00/x"]
    {
        assert_eq!(deliver(&server, hook, &signed, body), forged, "{hook}");
    }
    assert_eq!(deliver(&server, "shop/order", &[], body), forged);
    assert_eq!(deliver(&server, "shop/order", &standard("m2", 400, body), body).0, 401);
    let huge = "x".repeat((1 << 20) + 1);
    assert_eq!(deliver(&server, "shop/plain", &bearer("m3"), &huge).0, 413);
    let unfit = r#"{"id":"seven"}"#;
    assert_eq!(deliver(&server, "shop/order", &standard("m4", 0, unfit), unfit).0, 422);
    assert_eq!(server.runs("").len(), 0);

    let deep = "[".repeat(127) + &"]".repeat(127);
    assert_eq!(printed(&server, deliver(&server, "shop/plain", &bearer("m5"), &deep)), deep);
}

#[test]
fn a_delivery_that_is_turned_away_can_be_sent_again() {
    let server = shop(TestDatabase::sqlite());
    printed(&server, deliver(&server, "shop/rare", &bearer("a"), ""));
    assert_eq!(deliver(&server, "shop/rare", &bearer("b"), "").0, 429);
    assert_eq!(deliver(&server, "shop/rare", &bearer("a"), "").0, 202);
    server.ok("POST", "/workflows/shop/triggers/plain/pause", "");
    assert_eq!(deliver(&server, "shop/plain", &bearer("c"), "late").0, 429);
    server.ok("POST", "/workflows/shop/triggers/plain/resume", "");
    assert_eq!(printed(&server, deliver(&server, "shop/plain", &bearer("c"), "late")), "late");
}

#[test]
fn a_github_delivery_cannot_be_replayed_once_its_run_is_pruned() {
    let mut server = shop(TestDatabase::sqlite());
    let headers = [("x-hub-signature-256", github_signature("{}"))];
    printed(&server, deliver(&server, "shop/push", &headers, "{}"));
    let config = "retention = { runs = '1s', keep_latest = 0 }";
    server.folder.write("sexton.toml", config);
    server.restart();
    eventually("its run to go", || server.runs("").is_empty().then_some(()));
    assert_eq!((deliver(&server, "shop/push", &headers, "{}").0, server.runs("").len()), (409, 0));
}

fn github_signature(body: &str) -> String {
    let digits: String = sign(body).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256={digits}")
}

#[test]
fn github_may_ping_and_may_send_its_json_in_a_form() {
    let server = shop(TestDatabase::sqlite());
    let send = |event: &str, body: &str| {
        let headers = [
            ("x-hub-signature-256", github_signature(body)),
            ("x-github-event", event.into()),
            ("content-type", "application/x-www-form-urlencoded".into()),
        ];
        deliver(&server, "shop/push", &headers, body)
    };
    assert_eq!((send("ping", "payload=%7B%7D").0, server.runs("").len()), (204, 0));
    assert_eq!(printed(&server, send("push", "payload=%7B%22ref%22%3A+1%7D")), r#"{"ref":1}"#);
}

#[test]
fn a_workflow_sees_the_name_of_githubs_event() {
    let server = shop(TestDatabase::sqlite());
    let hook = "on: { webhook: { id: push, secret: HOOK, verify: github } }";
    server.deploy(
        "ci",
        &format!("{hook}\nsteps: [{{ command: [echo, '{{{{ trigger.event }}}}'] }}]"),
    );
    let headers =
        [("x-hub-signature-256", github_signature("{}")), ("x-github-event", "release".into())];
    assert_eq!(printed(&server, deliver(&server, "ci/push", &headers, "{}")), "release");
}

#[test]
fn a_body_is_passed_on_as_it_was_sent_or_refused() {
    let server = shop(TestDatabase::sqlite());
    let send = |kind: &str, body: &[u8]| {
        let request = server.anonymous("POST", "/hooks/shop/plain").bearer_auth(SECRET);
        Server::answer(request.header("content-type", kind).body(body.to_vec()))
    };
    assert_eq!(printed(&server, send("text/plain; charset=ISO-8859-15", b"5 \xA4")), "5 €");
    let (status, problem) = send("application/octet-stream", b"\x89PNG\xFF");
    assert!(status == 415 && problem["detail"].to_string().contains("not UTF-8"), "{problem}");
    assert_eq!(server.runs("").len(), 1);

    let large = "long ".repeat(10_000) + "text";
    server.ok("POST", "/workflows/shop/pause", "");
    let held = send("text/plain", large.as_bytes());
    assert!(server.get(&format!("/runs/{}", held.1["id"]))["payload"] == large);
    server.ok("POST", "/workflows/shop/resume", "");
    assert!(printed(&server, held) == large);
}

fn a_monitor_fires_on_a_change_and_treats_uncertain_matches_by_its_policy(database: TestDatabase) {
    let (server, quotes) = (Server::start(database), StandIn::answering("500 Not yet"));
    let quote = |price: u32, stale: bool| {
        let body = json!({ "price": price, "stale": stale }).to_string();
        quotes.behave(move |_| Some(("200 OK\r\ncontent-type: application/json", body.clone())));
    };
    quote(5, false);
    for policy in ["skip", "review"] {
        let monitor = json!({
            "every": "1s",
            "probe": { "http": { "url": format!("{}/{policy}", quotes.url) } },
            "match": "output.body.price < 4",
            "uncertain": "output.body.stale",
            "policy": { "uncertain": policy },
        });
        let step = json!({ "command": ["echo", "{{ trigger.payload.body.price }}"] });
        server
            .deploy(policy, &json!({ "on": { "monitor": monitor }, "steps": [step] }).to_string());
    }
    let statuses = |name: &str| -> Vec<Value> {
        server.runs(&format!("workflow={name}")).iter().map(|run| run["status"].clone()).collect()
    };
    let until = |name: &str, expected: &[&str]| {
        eventually(&format!("{name}: {expected:?}"), || (statuses(name) == expected).then_some(()));
    };
    quotes.wait_for(2);
    quote(3, true);
    until("skip", &["skipped"]);
    until("review", &["awaiting_approval"]);
    let held = server.runs("workflow=review")[0]["id"].as_i64().unwrap();
    server.ok("POST", &format!("/runs/{held}/approve"), "");
    assert_eq!(server.run_when(held, "succeeded")["executions"][0]["output"], "3");

    quote(2, false);
    until("skip", &["skipped", "succeeded"]);
    quotes.wait_for(quotes.sent().len() + 4);
    assert_eq!((statuses("skip").len(), statuses("review").len()), (2, 1));
}

fn after_follows_the_endings_that_it_names(database: TestDatabase) {
    let server = Server::start(database);
    let follower = |status: &str| {
        let after = json!({ "workflow": "load", "status": status });
        let step = json!({ "command": ["echo", "{{ trigger.payload.id }}"] });
        json!({ "on": { "after": after }, "steps": [step] }).to_string()
    };
    server.deploy("report", &follower("succeeded"));
    server.deploy("clean-up", &follower("failed"));
    for (script, ending, next) in [("true", "succeeded", "report"), ("false", "failed", "clean-up")]
    {
        server.deploy("load", &format!("steps: [{{ run: '{script}' }}]"));
        let load = server.submit("load");
        server.run_when(load, ending);
        let id =
            eventually(next, || server.runs(&format!("workflow={next}")).first()?["id"].as_i64());
        assert_eq!(server.run_when(id, "succeeded")["executions"][0]["output"], load.to_string());
    }
    assert_eq!(server.runs("").len(), 4);
    let circle = "on: { after: { workflow: report } }\nsteps: [{ run: 'true' }]";
    assert_eq!(server.call("PUT", "/workflows/load?deploy=true", circle).0, 422);
}
