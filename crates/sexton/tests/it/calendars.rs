//! The company's blackouts, calendars and closures, on a live server.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::{Server, eventually};

const STEP: &str = "steps: [{id: work, run: 'true'}]";

/// The date in UTC, this many days from now.
pub fn day(days: i64) -> String {
    (Timestamp::now() + SignedDuration::from_hours(24 * days)).to_string()[..10].to_owned()
}

fn next_run(server: &Server, workflow: &str) -> String {
    let workflow = server.get(&format!("/workflows/{workflow}"));
    workflow["triggers"][0]["next_run"].as_str().unwrap().to_owned()
}

fn a_blackout_applies_at_once_to_schedules_and_windows(database: TestDatabase) {
    let server = Server::start(database);
    let freeze = json!({ "name": "freeze", "from": day(-1), "to": day(2) });
    let (status, added) = server.call("POST", "/blackout-windows", &freeze);
    assert_eq!((status, &added["enabled"], &added["to"]), (201, &json!(true), &freeze["to"]));
    let path = format!("/blackout-windows/{}", added["id"]);
    let skips = "calendar: {skip_on: tenant_blackouts}";
    server.deploy("tick", &format!("{{on: {{schedule: {{every: 1s, {skips}}}}}, {STEP}}}"));
    let window = "{time_zone: UTC, regular_hours: ['mon-sun 00:00-12:00', 'mon-sun 12:00-00:00'], closed_on: tenant_blackouts}";
    server.deploy("held", &format!("{{run_window: {window}, {STEP}}}"));
    let held = server.submit("held");
    server.run_when(held, "paused");
    assert!(next_run(&server, "tick") > day(2));
    assert!(server.runs("workflow=tick").is_empty());

    let lifted = Timestamp::now() - SignedDuration::from_secs(2);
    assert_eq!(server.ok("PATCH", &path, json!({ "enabled": false }))["name"], "freeze");
    server.run_when(held, "succeeded");
    let first = eventually("a slot", || server.runs("workflow=tick").into_iter().next());
    let first: Timestamp = first["scheduled_for"].as_str().unwrap().parse().unwrap();
    assert!(first > lifted, "a slot that had been skipped came back: {first}");

    server.ok("PATCH", &path, json!({ "enabled": true }));
    let blocked = Timestamp::now();
    // This schedule ignores the blackout, so its runs show that slots have come and been decided.
    server.deploy("witness", &format!("{{on: {{schedule: {{every: 1s}}}}, {STEP}}}"));
    eventually("two slots to pass", || server.runs("workflow=witness").into_iter().nth(1));
    assert_eq!(server.runs(&format!("workflow=tick&from={blocked}")), [] as [Value; 0]);
    assert_eq!(server.call("DELETE", &path, "").0, 204);
    eventually("another slot", || server.runs(&format!("workflow=tick&from={blocked}")).pop());
    assert_eq!(server.call("DELETE", &path, "").0, 404);
}

fn a_calendar_of_the_companys_own_is_kept_while_it_is_used(database: TestDatabase) {
    let server = Server::start(database);
    let (start, padding) = (day(-1).replace('-', ""), "x".repeat(2 << 20));
    let file = format!(
        "BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\nDTSTART;VALUE=DATE:{start}\r\nDURATION:P5D\r\n\
         SUMMARY:Stocktaking\r\nDESCRIPTION:{padding}\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n"
    );
    assert_eq!(server.ok("PUT", "/calendars/plant", file)["count"], 5);
    let text =
        format!("{{on: {{schedule: {{at: '12:00', calendar: {{skip_on: plant}}}}}}, {STEP}}}");
    server.deploy("line", &text);
    assert!(next_run(&server, "line").starts_with(&day(4)));
    server.ok("PUT", "/calendars/plant", format!("{} to {} Refit", day(-1), day(9)));
    assert!(next_run(&server, "line").starts_with(&day(10)));
    let year = server.get(&format!("/calendars/plant?year={}", &day(0)[..4]));
    assert_eq!((&year["kind"], &year["days"][0]["name"]), (&json!("custom"), &json!("Refit")));

    server.ok("POST", "/workflows/line/undeploy", "");
    let (status, refusal) = server.call("DELETE", "/calendars/plant", "");
    assert!(status == 409 && refusal["detail"].as_str().unwrap().contains("used by line"));
    server.ok("PUT", "/workflows/line", STEP);
    assert_eq!(server.call("DELETE", "/calendars/plant", "").0, 204);
    assert_eq!(server.call("GET", "/calendars/plant", "").0, 404);
    assert_eq!(server.call("PUT", "/calendars/weekends", "2027-01-01").0, 422);
}

on_both_databases!(
    a_blackout_applies_at_once_to_schedules_and_windows,
    a_calendar_of_the_companys_own_is_kept_while_it_is_used,
);

#[test]
fn a_patch_changes_only_what_it_names_and_a_refused_one_nothing() {
    let server = Server::start(TestDatabase::sqlite());
    server.ok("POST", "/blackout-windows", "{name: erp, from: 2027-03-05, to: 2027-03-07}");
    for (patch, expected) in [
        (json!({ "to": "2027-03-08" }), Ok("5 March 2027 to 8 March 2027")),
        (json!({ "to": "2027-03-01" }), Err("to")),
        (json!({ "enabeld": false }), Err("enabeld")),
        (json!({ "name": "upgrade" }), Ok("5 March 2027 to 8 March 2027")),
        (
            json!({ "yearly": { "from": "12-20", "to": "01-06" } }),
            Ok("Every year from 20 December to 6 January"),
        ),
    ] {
        let (status, answer) = server.call("PATCH", "/blackout-windows/1", &patch);
        let got = match status {
            200 => Ok(answer["description"].as_str().unwrap()),
            _ => Err(answer["errors"][0]["path"].as_str().unwrap()),
        };
        assert_eq!(got, expected, "{patch}");
    }
    let read = server.get("/blackout-windows")["items"][0].clone();
    assert_eq!(server.ok("PATCH", "/blackout-windows/1", &read), read);
}

#[test]
fn the_commands_change_the_servers_calendars_and_preview_with_them() {
    let bell = format!(
        "{{on: {{schedule: {{market: {{when: close}}, calendar: {{skip_on: [plant, tenant_blackouts]}}}}}}, {STEP}}}"
    );
    let files = [("bell.yaml", &*bell), ("plant.txt", "2044-03-07 Refit\n")];
    let server = Server::with(TestDatabase::sqlite(), &files, &[]);
    let sexton = |line: &str| server.sexton(&line.split(' ').collect::<Vec<_>>());
    for (line, code, said) in [
        ("calendars set plant plant.txt", 0, "plant blocks 1 day"),
        ("blackouts add erp --on 2044-03-08 --off", 0, "erp is off: 8 March 2044."),
        ("blackouts on erp", 0, "erp is on"),
        ("blackouts add none", 2, "--weekdays"),
        ("calendars close nyse 2044-03-09 --why Storm", 0, "XNYS is closed all day"),
        ("calendars close XNYS 2044-03-10 --why Storm --at 11:00", 0, "closed from 11:00"),
        ("calendars close XNYS 2044-03-11 --why Storm --at 17:00", 2, "09:30 to 16:00"),
        ("calendars close XNYS 2044-03-12 --why Storm", 2, "no session"),
        ("calendars closures", 0, "2044-03-10"),
        ("calendars xnys 2044 --server", 0, "Storm"),
    ] {
        let done = sexton(line);
        let text = done.stdout + &done.stderr;
        assert!(done.code == code && text.contains(said), "{line}: {} {text}", done.code);
    }
    server.deploy("bell", &bell);
    let first = |subject: &str| {
        sexton(&format!("next {subject} --from 2044-03-07 -n 1 --json")).json()[0]["at"].clone()
    };
    assert_eq!(first("bell.yaml --server"), "2044-03-10T11:00:00-05:00");
    assert_eq!(first("bell"), "2044-03-10T11:00:00-05:00");
    assert_eq!(sexton("calendars reopen XNYS 2044-03-09").code, 0);
    assert_eq!(first("bell"), "2044-03-09T16:00:00-05:00");
}
