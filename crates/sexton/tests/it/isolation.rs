//! A workflow that fails, or wants every worker, does not affect the others.

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::{Server, eventually};

on_both_databases!(
    a_cost_past_every_limit_stops_nothing,
    an_unreadable_workflow_loses_nothing_of_the_others,
    no_workflow_takes_the_last_workers,
);

const TICK: &str =
    "on: { schedule: { every: 1s } }\npolicy: { overlap: allow }\nsteps: [{ run: echo tick }]";

fn until_it_ticks(server: &Server) {
    let since = format!("workflow=tick&status=succeeded&from={}", jiff::Timestamp::now());
    eventually("a later slot to run", || server.runs(&since).pop());
}

fn a_cost_past_every_limit_stops_nothing(database: TestDatabase) {
    let server = Server::start(database);
    server.deploy("tick", TICK);
    let spend = r#"for _ in 1 2 3 4 5; do echo '{"cost": 1e9}' >> "$SEXTON_USAGE"; done"#;
    server.deploy("dear", &json!({ "steps": [{ "run": spend }] }).to_string());
    (0..3).for_each(|_| drop(server.run_when(server.submit("dear"), "succeeded")));
    until_it_ticks(&server);
    assert_eq!(server.metric("pass_failures_total"), 0.);
    for page in ["/usage", "/overview"] {
        assert!(server.get(page).to_string().contains("9223372036.85"), "{page}");
    }
}

fn an_unreadable_workflow_loses_nothing_of_the_others(database: TestDatabase) {
    let server = Server::start(database);
    ["broken", "tick"].into_iter().for_each(|name| drop(server.deploy(name, TICK)));
    let (store, broken) = (server.store(), "id = (SELECT id FROM workflows WHERE name = 'broken')");
    for _ in 0..3 {
        // The broken workflow is made due each time, so that it shares a pass with the healthy
        // workflow's reports and logs.
        let sql = format!(
            "UPDATE states SET state = '{{', serial = serial + 1, wake_at = 1 WHERE {broken}"
        );
        store.write(|db| db.execute(&sql, &[])).unwrap();
        let run = server.submit("tick");
        assert_eq!(server.call("POST", "/workflows/broken/runs", "").0, 500);
        server.run_when(run, "succeeded");
        assert_eq!(server.items(&format!("/runs/{run}/logs"))[0]["text"], "tick\n");
    }
    until_it_ticks(&server);
    assert_eq!(server.items("/notifications")[0]["title"], "broken has been set aside");
    assert!(server.metric("pass_failures_total") > 0. && server.health() == 200);
}

/// PostgreSQL's error does not say which workflow's write it refused, so the scheduler must find
/// out.
#[test]
fn a_write_that_the_database_refuses_is_narrowed_down_to_its_workflow() {
    let server = Server::start(TestDatabase::postgres());
    server.deploy("tick", TICK);
    let refuse = "ALTER TABLE executions ADD CHECK (output NOT LIKE '%poison%')";
    server.store().write(|db| db.execute(refuse, &[])).unwrap();
    server.deploy("bad", "steps: [{ run: echo poison }]");
    let run = server.submit("bad");
    let notice = eventually("a notification", || server.items("/notifications").pop());
    assert_eq!(notice["title"], "bad has been set aside");
    until_it_ticks(&server);
    assert_eq!(server.items(&format!("/runs/{run}/logs"))[0]["text"], "poison\n");
    assert!((1. ..20.).contains(&server.metric("pass_failures_total")));
}

fn no_workflow_takes_the_last_workers(database: TestDatabase) {
    let server = Server::with(database, &[], &["--slots=20"]);
    let running = |name: &str| server.runs(&format!("workflow={name}&status=running")).len();
    let fill = |name: &str, runs, expected| {
        server.deploy(name, "steps: [{ run: sleep 600 }]");
        (0..runs).for_each(|_| _ = server.submit(name));
        assert_eq!(running(name), expected, "{name}");
    };
    fill("greedy", 25, 18);
    fill("second", 5, 1);
    server.deploy("tick", TICK);
    until_it_ticks(&server);
    assert_eq!([running("greedy"), running("second")], [18, 1]);

    server.ok("POST", "/workflows/tick/undeploy", "");
    eventually("a free worker", || (running("tick") == 0).then_some(()));
    fill("third", 1, 1);
    server.deploy("daily", &TICK.replace("overlap: allow", "overlap: skip, late_after: 1s"));
    let is_about_it = |notice: &Value| notice["kind"] == "no_worker";
    let notice = eventually("a notification", || {
        server.items("/notifications").into_iter().find(is_about_it)
    });
    assert_eq!((&notice["workflow"], &notice["count"]), (&"daily".into(), &1.into()));
}

#[test]
fn a_run_with_large_outputs_is_shown_in_a_bounded_reply() {
    let server = Server::start(TestDatabase::sqlite());
    let steps = [json!({ "run": "head -c 1000000 /dev/zero | tr '\\0' x" })];
    server.deploy(
        "loud",
        &json!({ "steps": Vec::from_iter(steps.iter().cycle().take(6)) }).to_string(),
    );
    let id = server.submit("loud");
    let run = server.run_when(id, "succeeded");
    assert!(run.to_string().len() < 5 << 20);
    let last = &run["executions"][5];
    assert!(last["output"].is_null() && last["omitted_bytes"].as_u64() > Some(1_000_000), "{last}");
    let whole = "x".repeat(1_000_000);
    assert!(server.get(&format!("/runs/{id}/steps/step-6/output"))["output"] == whole);
    assert!(server.json(&format!("runs {id}"))["executions"][5]["output"] == whole);
}
