//! Caps hold before the money is spent, and the ledger adds up.

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::{Server, eventually};
use crate::stand_in::{Answer, Sent, StandIn};

on_both_databases!(
    parallel_calls_that_fill_their_limit_stay_within_the_cap,
    an_allowance_starts_from_the_ledger_and_outlives_workflows,
    changing_an_allowance_keeps_reservations_and_wakes_waiting_runs,
    an_allowance_that_calls_have_spent_refuses_until_it_is_raised,
    sums_of_spending_saturate,
);

/// Four parallel calls that could each spend $0.40, under a run budget of $1.
const FOUR_CALLS: &str = "
model: local/endless
policy: { budget: { cost: 1 }, retries: 3, retry_delay: 0s }
steps:
  - { needs: [], llm: &call { prompt: Go on, max_output_tokens: 400 } }
  - { needs: [], llm: *call }
  - { needs: [], llm: *call }
  - { needs: [], llm: *call }
";

fn limit(sent: &Sent) -> u64 {
    sent.body["max_tokens"].as_u64().unwrap()
}

/// A model's reply that uses the request's whole output limit.
pub fn fill(sent: &Sent, finish: &str) -> Answer {
    let choice = json!({ "message": { "content": "and on" }, "finish_reason": finish });
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": limit(sent) });
    Some(("200 OK", json!({ "choices": [choice], "usage": usage }).to_string()))
}

/// Input is free, and a token of output costs $0.001.
fn with_model(database: TestDatabase, model: &StandIn) -> Server {
    let server = Server::start(database);
    let prices = json!({ "endless": { "input": 0, "output": 1000 } });
    let provider = json!({ "kind": "openai", "base_url": model.url, "prices": prices });
    server.ok("PUT", "/providers/local", provider);
    server
}

fn asked_for(model: &StandIn) -> u64 {
    model.sent().iter().map(limit).sum()
}

fn parallel_calls_that_fill_their_limit_stay_within_the_cap(database: TestDatabase) {
    let model = StandIn::with(|sent| fill(sent, "length"));
    let server = with_model(database, &model);
    server.deploy("w", FOUR_CALLS);
    let run = server.run_when(server.submit("w"), "over_budget");
    assert_eq!((asked_for(&model), &run["cost"]), (1000, &json!(1.0)));
    let usage = server.get("/usage?by=model");
    assert_eq!(usage["items"][0]["model"], "local/endless");
    assert_eq!(usage["total"]["cost"], 1.0);
}

#[test]
fn calls_in_flight_at_a_kill_still_count_against_the_cap() {
    let model = StandIn::with(|_| None);
    let mut server = with_model(TestDatabase::sqlite(), &model);
    server.deploy("w", FOUR_CALLS);
    let id = server.submit("w");
    model.wait_for(2);
    model.behave(|sent| fill(sent, "length"));
    server.restart();
    let run = server.run_when(id, "over_budget");
    assert_eq!((asked_for(&model), &run["cost"], &run["attempts"]), (1000, &json!(1.0), &json!(2)));
}

#[test]
fn a_step_that_fails_schema_gating_makes_no_call() {
    let model = StandIn::with(|sent| fill(sent, "stop"));
    let server = with_model(TestDatabase::sqlite(), &model);
    let workflow = r#"
inputs: { n: {} }
steps:
  - with: { n: "{{ inputs.n }}" }
    expects: { n: { type: integer } }
    llm: { model: local/endless, prompt: "Count to {{ with.n }}" }
"#;
    server.deploy("w", workflow);
    let submit = |n: Value| {
        server.ok("POST", "/workflows/w/runs", json!({ "inputs": { "n": n } }))["id"]
            .as_i64()
            .unwrap()
    };
    let run = server.run_when(submit("many".into()), "failed");
    assert_eq!((model.sent().len(), &run["cost"]), (0, &json!(0.0)));
    server.run_when(submit(3.into()), "succeeded");
    assert_eq!(model.sent().len(), 1);
}

#[test]
fn a_malformed_reply_fails_its_step_and_is_charged_what_it_reserved() {
    let model = StandIn::with(|_| Some(("200 OK", r#"{"choices": [{"mess"#.into())));
    let server = with_model(TestDatabase::sqlite(), &model);
    server.deploy(
        "w",
        "steps: [{ llm: { model: local/endless, prompt: Hi, max_output_tokens: 250 } }]",
    );
    let run = server.run_when(server.submit("w"), "failed");
    assert_eq!(
        (&run["executions"][0]["reason"], &run["cost"]),
        (&json!("bad_reply"), &json!(0.25))
    );
    assert_eq!(server.get("/usage")["total"]["cost"], 0.25);
}

fn an_allowance_starts_from_the_ledger_and_outlives_workflows(database: TestDatabase) {
    let server = Server::start(database);
    let spends = |project: &str| {
        let report = r#"echo '{"cost": 0.1, "input_tokens": 7}' > "$SEXTON_USAGE""#;
        server.deploy(
            project,
            &json!({ "project": project, "steps": [{ "run": report }] }).to_string(),
        );
    };
    for project in ["a", "a", "a", "b"] {
        spends(project);
        server.run_when(server.submit(project), "succeeded");
    }
    server.ok("DELETE", "/workflows/a", "");
    let set =
        |more: &[&str]| server.sexton(&[&["allowances", "set", "--json"], more].concat()).json();
    let allowance = set(&["--project", "a", "--cost", "0.3"]);
    assert_eq!(
        (&allowance["spent"]["cost"], &allowance["percent_spent"]),
        (&json!(0.3), &json!(100))
    );
    spends("a");
    server.run_when(server.submit("a"), "refused");
    server.run_when(server.submit("b"), "succeeded");

    assert_eq!(set(&["--tokens", "50", "--every", "week"])["percent_spent"], 70);
    server.run_when(server.submit("b"), "succeeded");
    assert!(server.items("/notifications")[0]["title"].as_str().unwrap().ends_with("80%"));
    assert_eq!(server.sexton(&["allowances", "delete", "--project", "a", "--yes"]).code, 0);
    server.run_when(server.submit("a"), "succeeded");

    let first = server.get("/usage?by=day,project&limit=1");
    assert_eq!((&first["items"][0]["cost"], &first["total"]["cost"]), (&json!(0.4), &json!(0.7)));
    let rest =
        server.items(&format!("/usage?by=day,project&cursor={}", first["next"].as_str().unwrap()));
    assert_eq!((rest.len(), &rest[0]["project"]), (1, &json!("b")));
    assert_eq!(
        server.sexton(&["usage", "--workflow", "b", "--json"]).json()["total"]["input_tokens"],
        21
    );
    for bad in [json!({}), json!({ "cost": 0 }), json!({ "cost": -1 }), json!({ "tokens": 0 })] {
        assert_eq!(server.call("PUT", "/allowances", bad).0, 422);
    }
}

fn changing_an_allowance_keeps_reservations_and_wakes_waiting_runs(database: TestDatabase) {
    let server = Server::start(database);
    server.ok("PUT", "/allowances", json!({ "cost": 3 }));
    server.deploy("w", "policy: { budget: { cost: 2 } }\nsteps: [{ run: sleep 600 }]");
    let runs = [(); 3].map(|()| server.submit("w"));
    server.run_when(runs[0], "running");
    assert_eq!(server.run_when(runs[1], "queued")["reason"], "allowance");

    assert_eq!(server.ok("PUT", "/allowances", json!({ "cost": 4 }))["reserved"]["cost"], 2.0);
    server.run_when(runs[1], "running");
    server.ok("POST", &format!("/runs/{}/cancel", runs[0]), "");
    server.run_when(runs[2], "running");
    assert_eq!(server.items("/allowances")[0]["reserved"]["cost"], 4.0);

    let waiting = server.submit("w");
    server.ok("DELETE", "/allowances", "");
    server.run_when(waiting, "running");
    server.ok("PUT", "/allowances", json!({ "cost": 100 }));
    server.ok("DELETE", "/workflows/w", "");
    let is_free = |it: &Value| it["reserved"]["cost"] == 0.0;
    eventually("nothing to be reserved", || server.items("/allowances").pop().filter(is_free));
}

fn an_allowance_that_calls_have_spent_refuses_until_it_is_raised(database: TestDatabase) {
    let model = StandIn::with(|sent| fill(sent, "stop"));
    let mut server = with_model(database, &model);
    // A call reserves 82 prompt tokens, and then uses 10 prompt tokens and its whole output limit.
    let call = "{ llm: { model: local/endless, prompt: Hi, max_output_tokens: 480 } }";
    server.deploy("w", &format!("steps: [{{ run: 'true' }}, {call}]"));
    server.deploy("other", &format!("steps: [{call}]"));
    server.deploy("plain", "steps: [{ run: 'true' }]");
    server.ok("PUT", "/allowances", json!({ "tokens": 1060 }));
    (0..2).for_each(|_| drop(server.run_when(server.submit("w"), "succeeded")));
    assert_eq!(server.run_when(server.submit("w"), "over_budget")["reason"], "allowance");
    let titles = json!(server.items("/notifications")).to_string();
    assert_eq!(titles.matches("allowance to 100%").count(), 1, "{titles}");

    server.restart();
    assert_eq!(server.ok("PUT", "/allowances", json!({ "tokens": 1060 }))["exhausted"], true);
    assert!(server.sexton(&["allowances"]).stdout.contains("92%, too little left for model calls"));
    for workflow in ["w", "other"] {
        let run = server.run_when(server.submit(workflow), "refused");
        assert!(run["message"].as_str().unwrap().contains("the installation's allowance"));
    }
    server.run_when(server.submit("plain"), "succeeded");
    assert_eq!(server.ok("PUT", "/allowances", json!({ "tokens": 2000 }))["exhausted"], false);
    server.run_when(server.submit("w"), "succeeded");
}

fn sums_of_spending_saturate(database: TestDatabase) {
    let server = Server::start(database);
    for (project, times) in [("a", 20), ("b", 20), ("c", 1)] {
        let record = r#"{"cost": 1e9, "input_tokens": 4294967297}"#;
        let run = format!("for _ in $(seq {times}); do echo '{record}'; done >> \"$SEXTON_USAGE\"");
        server
            .deploy(project, &json!({ "project": project, "steps": [{ "run": run }] }).to_string());
        server.run_when(server.submit(project), "succeeded");
    }
    let most = json!(i64::MAX as f64 / 1e9);
    let usage = server.get("/usage");
    let costs: Vec<_> = usage["items"].as_array().unwrap().iter().map(|it| &it["cost"]).collect();
    assert_eq!(costs, [&most, &most, &json!(1e9)]);
    assert_eq!(usage["total"]["cost"], most);
    assert_eq!(usage["total"]["input_tokens"], 41 * 4_294_967_297_u64);
    assert_eq!(server.get("/overview")["cost"], most);
    assert_eq!(server.ok("PUT", "/allowances", json!({ "cost": 1 }))["spent"]["cost"], most);
}

#[test]
fn an_attached_trigger_keeps_the_caps_that_it_does_not_name() {
    let server = Server::start(TestDatabase::sqlite());
    server.deploy(
        "w",
        "policy: { budget: { cost: 0.5, output_tokens: 7 } }\nsteps: [{ run: 'true' }]",
    );
    let policy = json!({ "budget": { "input_tokens": 99, "output_tokens": 0 } });
    let trigger = json!({ "every": "1d", "policy": policy });
    let saved = server.ok("PUT", "/workflows/w/triggers/t", trigger);
    assert_eq!(saved["definition"]["policy"], policy);
    assert_eq!(saved["effective_policy"]["budget"], json!({ "input_tokens": 99, "cost": 0.5 }));
}

#[test]
fn a_key_in_a_providers_address_outlasts_edits_and_is_never_shown() {
    let model = StandIn::with(|sent| Some(("404 Not Found", format!("no {}", sent.path))));
    let server = Server::start(TestDatabase::sqlite());
    let address =
        |base: &str, rest: &str| format!("base_url={}{rest}", base.replace("//", "//***@"));
    let url = format!("{}/v1?key=hidden-key", model.url.replace("//", "//hidden-user@"));
    server.ok("PUT", "/providers/p", json!({ "kind": "openai", "base_url": url }));
    server.exits(0, "providers set p --price m=1,1");
    server.exits(0, &format!("providers set p {}", address(&model.url, "/v2?key=***")));
    let moved = server.sexton(&["providers", "set", "p", &address("http://127.0.0.1:1", "/v2")]);
    assert!(moved.stderr.contains("only for the same host"), "{moved:?}");

    server.deploy("w", "steps: [{ llm: { model: p/m, prompt: Hi } }]");
    let run = server.run_when(server.submit("w"), "failed");
    let sent = &model.sent()[0];
    assert_eq!(sent.path, "/v2/chat/completions?key=hidden-key");
    assert_eq!(sent.header("authorization"), "Basic aGlkZGVuLXVzZXI6");
    let pages = ["/providers", "/audit", "/notifications"].map(|path| server.get(path));
    let shown = format!("{run} {pages:?} {:?} {}", server.sexton(&["providers"]), server.log());
    assert!(shown.contains("/v2?key=***") && !shown.contains("hidden-"), "{shown}");
}
