//! The overview and the timeline agree with what people did, and with the lists that they lead to.

use jiff::Timestamp;
use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::calendars::day;
use crate::server::{Server, eventually};

on_both_databases!(
    only_schedules_that_can_start_runs_count_as_active,
    a_failed_backfill_is_counted_listed_and_drawn,
);

fn only_schedules_that_can_start_runs_count_as_active(database: TestDatabase) {
    let server = Server::start(database);
    let (schedule, after) = ("schedule: {once: 2099-01-01T00:00}", "after: {workflow: plain}");
    for (name, project, on) in [
        ("plain", "a", schedule.to_owned()),
        ("other", "b", schedule.to_owned()),
        ("mixed", "b", format!("{schedule}, {after}")),
        ("follower", "a", after.to_owned()),
    ] {
        server.deploy(name, &format!("{{project: {project}, on: {{{on}}}, steps: [{{run: x}}]}}"));
    }
    let counts = |query: &str| {
        let counts = &server.get(&format!("/overview?{query}"))["schedules"];
        ["active", "paused"].map(|state| counts[state].as_u64().unwrap())
    };
    assert_eq!((counts(""), counts("project=b")), ([3, 0], [2, 0]));
    server.ok("POST", "/workflows/plain/pause", "");
    assert_eq!(counts(""), [2, 1]);
    server.ok("POST", "/projects/b/pause", "");
    assert_eq!(counts(""), [0, 3]);
    server.ok("POST", "/workflows/plain/resume", "");
    server.ok("DELETE", "/workflows/mixed", "");
    assert_eq!((counts(""), counts("project=b")), ([1, 1], [0, 1]));
}

fn a_failed_backfill_is_counted_listed_and_drawn(database: TestDatabase) {
    let server = Server::start(database);
    let schedule = format!("{{id: main, at: '12:00', start: {}, end: {}}}", day(-50), day(-48));
    server.deploy("old", &format!("{{on: {{schedule: {schedule}}}, steps: [{{run: 'exit 1'}}]}}"));
    let backfill = json!({ "from": format!("{}T00:00:00Z", day(-50)) });
    server.ok("POST", "/workflows/old/triggers/main/backfill", backfill);
    let overview = eventually("three failures", || {
        Some(server.get("/overview")).filter(|overview| overview["failures"] == 3)
    });
    let [from, until] = ["from", "until"].map(|end| overview[end].as_str().unwrap());
    assert_eq!(server.runs(&format!("from={from}&until={until}")).len(), 0);
    let ended = server.runs(&format!("ended_from={from}&ended_until={until}&limit=2"));
    assert_eq!(ended.len(), 3);
    assert_eq!(ended[0]["actions"], json!(["rerun", "rerun_failed"]));
    assert_eq!(server.runs(&format!("ended_until={from}")).len(), 0);

    let row = &server.get(&format!("/timeline?from={}", day(-51)))["items"][0];
    let marks = row["replays"].as_array().unwrap().iter();
    let marks: Vec<_> = marks.map(|it| json!([it["run_id"], it["cause"], it["status"]])).collect();
    let runs: Vec<_> = ended.iter().map(|run| json!([run["id"], "backfill", "failed"])).collect();
    assert_eq!(marks, runs);
}

#[test]
fn an_attached_schedule_explains_its_past_after_an_edit_and_shows_its_pauses() {
    let mut server = Server::start(TestDatabase::sqlite());
    server.deploy("w", "steps: [{run: 'true'}]");
    let freeze = json!({ "name": "Freeze", "from": day(-1), "to": day(1) });
    server.ok("POST", "/blackout-windows", freeze);
    let path = "/workflows/w/triggers/main";
    server.ok("PUT", path, "{every: 1s, calendar: {skip_on: tenant_blackouts}}");
    let slot = Timestamp::from_second(Timestamp::now().as_second() + 1).unwrap();
    eventually("a slot to pass", || (Timestamp::now() > slot).then_some(()));
    server.ok("PUT", path, "once: 2099-01-01T00:00");
    server.ok("POST", &format!("{path}/pause"), json!({ "why": "Audit" }));
    server.ok("POST", &format!("{path}/resume"), "");
    server.ok("POST", "/workflows/w/pause", "");
    server.restart();

    let why = server.get(&format!("/workflows/w/why?at={slot}"));
    assert!(why["summary"].as_str().unwrap().contains("Freeze"), "{why}");
    let row = &server.get("/timeline")["items"][0];
    assert_eq!(row["marks"][0]["kind"], "skipped");
    let bands = row["bands"].as_array().unwrap().iter().filter(|band| band["kind"] == "paused");
    let names: Vec<&Value> = bands.map(|band| &band["name"]).collect();
    assert_eq!(names, ["Paused by token:admin: Audit", "Workflow paused by token:admin"]);
}
