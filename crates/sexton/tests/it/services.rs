//! Editing providers and targets.

use serde_json::json;
use sexton_store::testing::TestDatabase;

use crate::server::Server;
use crate::stand_in::StandIn;

#[test]
fn a_secret_field_is_kept_but_never_shown_or_sent_to_another_host() {
    let server = Server::start(TestDatabase::sqlite());
    let (pager, elsewhere) =
        (StandIn::answering("202 Accepted"), StandIn::answering("202 Accepted"));
    let key = "0123456789abcdef".repeat(2);
    let set = |field: &str, more: &[&str]| {
        let arguments = [&["targets", "set", "pager", "kind=pagerduty", field], more].concat();
        server.piped(&arguments, key.as_bytes())
    };
    assert_eq!(set(&format!("routing_key={key}"), &[]).code, 2);
    assert_eq!(set(&format!("url={}", pager.url), &["--secret", "routing_key"]).code, 0);
    assert_eq!(set(&format!("url={}/v2", pager.url), &[]).code, 0);
    let moved = set(&format!("url={}", elsewhere.url), &[]);
    assert!(moved.stderr.contains("routing_key: the host has changed"), "{moved:?}");

    assert_eq!(server.sexton(&["targets", "test", "pager"]).code, 0);
    let sent = pager.sent();
    assert_eq!((&*sent[0].path, &sent[0].body["routing_key"]), ("/v2", &json!(key)));
    assert_eq!(sent[1].body["event_action"], "resolve");
    let listed = server.items("/targets");
    assert_eq!(listed[0]["hidden"], json!(["routing_key"]));
    assert!(!listed[0].to_string().contains(&key));
    pager.answer("400 Bad Request");
    let refused = server.sexton(&["targets", "test", "pager"]);
    assert!(refused.code == 1 && refused.stderr.contains("400"), "{refused:?}");
}

#[test]
fn a_target_changes_its_kind_and_every_change_has_a_result_in_json() {
    let server = Server::start(TestDatabase::sqlite());
    server.exits(0, "targets set ops kind=email host=localhost from=a@b.invalid to=c@b.invalid");
    assert_eq!(server.json("targets set ops kind=email port=26")["settings"]["host"], "localhost");
    let arguments = ["targets", "set", "ops", "kind=slack", "--secret", "url", "--json"];
    assert_eq!(server.piped(&arguments, server.url.as_bytes()).json()["kind"], "slack");

    server.set_secret("KEY", "anything at all");
    server.exits(0, "allowances set --project p --cost 1");
    server.exits(0, "providers set local kind=openai base_url=http://127.0.0.1:1");
    for (line, result) in [
        ("targets default ops --off", json!({ "name": "ops", "default": false })),
        ("targets delete ops --yes", json!({ "name": "ops" })),
        ("providers delete local --yes", json!({ "name": "local" })),
        ("secrets delete KEY --yes", json!({ "name": "KEY", "project": null })),
        ("allowances delete --project p --yes", json!({ "project": "p" })),
    ] {
        assert_eq!(server.json(line), result);
    }
}

#[test]
fn a_providers_key_follows_the_same_rule() {
    let server = Server::start(TestDatabase::sqlite());
    let saved =
        server.piped(&["providers", "set", "openai", "--secret", "api_key"], b"sk-hidden\n");
    assert_eq!(saved.code, 0, "{saved:?}");
    let priced =
        server.sexton(&["providers", "set", "openai", "--price", "mine=1,2", "--json"]).json();
    assert_eq!((&priced["has_key"], &priced["source"]), (&json!(true), &json!("api")));
    assert!(!priced.to_string().contains("sk-hidden"));
    let models = server.sexton(&["providers", "prices", "openai/", "--json"]).json();
    let built_in = models.as_array().unwrap().iter().filter(|it| it["built_in"] == true).count();
    assert!(built_in > 0 && built_in + 1 == models.as_array().unwrap().len(), "{models}");

    let (status, problem) =
        server.call("PUT", "/providers/openai", json!({ "base_url": server.url }));
    assert_eq!((status, &problem["errors"][0]["path"]), (422, &json!("api_key")));
    let (_, problem) = server.call("PUT", "/providers/new", json!({ "kind": "openai" }));
    assert_eq!(problem["errors"][0]["path"], "base_url");
}

#[test]
fn what_the_file_declares_is_read_only() {
    let config = r#"
notify = ["ops"]
[providers.local]
kind = "openai"
base_url = "http://127.0.0.1:8080/v1"
prices.tiny = { input = 0.10, output = 0.40 }
[targets.ops]
kind = "slack"
url = "https://example.com/hook"
"#;
    let server = Server::with(TestDatabase::sqlite(), &[("sexton.toml", config)], &[]);
    let ops = &server.items("/targets")[0];
    assert_eq!((&ops["source"], &ops["default"]), (&json!("file"), &json!(true)));
    assert_eq!(ops["settings"], json!({ "kind": "slack" }));
    for (method, path) in [
        ("PUT", "/targets/ops"),
        ("DELETE", "/targets/ops"),
        ("DELETE", "/targets/ops/default"),
        ("PUT", "/providers/local"),
        ("DELETE", "/providers/local"),
    ] {
        let (status, problem) = server.call(method, path, "{}");
        assert!(status == 409 && problem.to_string().contains("configuration file"), "{problem}");
    }
}
