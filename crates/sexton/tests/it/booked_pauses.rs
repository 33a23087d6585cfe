//! Booked pauses, and the pause of the whole installation, on a live server.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::calendars::day;
use crate::projects::Holder;
use crate::server::{Server, eventually};

const STEP: &str = "steps: [{run: 'true'}]";

fn a_booked_freeze_holds_later_projects_through_a_restart(database: TestDatabase) {
    let mut server = Server::start(database);
    let from = Timestamp::now() + SignedDuration::from_secs(2);
    server.ok("POST", "/pause", json!({ "from": from, "why": "ERP upgrade" }));
    server.kill();
    server.restart();
    eventually("the freeze", || server.get("/pause")["pause"].as_object().map(drop));
    let [first, second] = ["one", "two"].map(|name| {
        server.deploy(name, &format!("project: {name}\n{STEP}"));
        server.submit(name)
    });
    let message = server.run_when(first, "paused")["message"].to_string();
    assert!(message.contains("installation was paused") && message.contains("ERP"), "{message}");

    assert_eq!(server.sexton(&["resume", "--project", "one"]).code, 0);
    server.run_when(first, "succeeded");
    server.run_when(second, "paused");
    assert_eq!(server.sexton(&["resume", "--all", "--yes"]).code, 0);
    server.run_when(second, "succeeded");
    assert_eq!(server.get("/pause"), json!({ "pause": null, "booked_pauses": [] }));
}

on_both_databases!(a_booked_freeze_holds_later_projects_through_a_restart);

#[test]
fn previews_show_a_booked_pause_until_it_is_canceled() {
    let server = Server::start(TestDatabase::sqlite());
    server.deploy("night", &format!("on: {{schedule: {{id: late, at: '23:00'}}}}\n{STEP}"));
    let (from, slot) = (format!("{}T22:00:00Z", day(3)), format!("{}T23:00:00Z", day(3)));
    let sexton = |line: &str| server.exits(0, line).stdout;
    for (subject, next, why) in [
        ("--all", "the installation is paused", "held while the installation is paused"),
        ("--project default", "the project is paused", "held while the project is paused"),
        ("night", "the workflow is paused", "held while the workflow is paused"),
        ("night late", &*day(4), "will not run"),
    ] {
        assert!(sexton(&format!("pause {subject} --from {from} --for 6h")).starts_with("Booked"));
        server.run_when(server.submit("night"), "succeeded");
        sexton("resume --all --yes");
        let said = sexton(&format!("next night --from {from} -n 1 --json"))
            + &sexton(&format!("why night {slot}"));
        assert!(said.contains(next) && said.contains(why), "{subject}: {said}");
        let bands = || {
            server.get(&format!("/timeline?from={}&until={}", day(3), day(5)))["items"][0]["bands"]
                .clone()
        };
        assert_eq!((&bands()[0]["kind"], &bands()[0]["from"]), (&json!("paused"), &json!(from)));

        sexton(&format!("resume {subject} --from {from}"));
        assert!(sexton(&format!("why night {slot}")).starts_with("It will run"));
        assert_eq!(bands(), json!([]));
    }
    let backwards = json!({ "from": slot, "until": from });
    assert_eq!(server.call("POST", "/pause", backwards).1["errors"][0]["path"], "until");
    assert_eq!(server.call("POST", &format!("/resume?from={from}"), "").0, 404);
}

#[test]
fn a_projects_admin_sees_a_freeze_but_cannot_end_it_or_change_calendars() {
    let server = Server::start(TestDatabase::sqlite());
    server.deploy("own", &format!("project: ai\n{STEP}"));
    server.ok("PUT", "/calendars/plant", day(3));
    server.ok("POST", "/pause", json!({ "why": "ERP upgrade" }));
    let (run, admin) = (server.submit("own"), Holder::with(&server, "ai", "admin"));
    for (method, path, status) in [
        ("GET", "/pause", 200),
        ("GET", "/calendar-update", 200),
        ("POST", "/pause", 403),
        ("POST", "/resume", 403),
        ("PATCH", "/calendars/plant", 403),
        ("PUT", "/calendars/plant/source", 403),
        ("POST", "/calendars/plant/refresh", 403),
        ("PUT", "/calendar-update", 403),
        ("POST", "/projects/ai/resume", 200),
        ("POST", "/runs/unpause", 200),
    ] {
        assert_eq!(admin.call(method, path, "").0, status, "{method} {path}");
    }
    assert_eq!(server.get("/projects/ai")["pause"]["scope"], "installation");
    server.run_when(run, "paused");
}
