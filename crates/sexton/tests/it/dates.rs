//! Joins, repairs, deadlines, the plan and the heartbeat, on a real server and from the command line.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sexton_core::ExecutionId;
use sexton_store::testing::TestDatabase;
use sexton_store::{LogChunk, Watched, on_both_databases};

use crate::server::{Server, eventually};
use crate::stand_in::StandIn;

on_both_databases!(
    a_join_lasts_through_a_crash_and_says_what_it_waits_for,
    a_payment_is_mended_without_being_sent_again,
    a_page_is_resolved_by_its_own_date_and_not_by_an_earlier_one,
    a_deadline_warns_once_through_a_crash_and_a_repair_resolves_it,
    a_deadline_that_no_schedule_leads_to_any_more_is_told_of_once,
    logs_are_searched_across_runs,
    a_line_is_searched_whole_however_many_chunks_hold_it,
);

const WORKS: &str = "steps: [{ run: 'true' }]";
const WORKS_ONCE_MENDED: &str = "steps: [{ id: load, run: test -e ~/mended }]";

impl Server {
    #[track_caller]
    fn run_for(&self, name: &str, date: &str, status: &str) -> i64 {
        let run = self.ok("POST", &format!("/workflows/{name}/runs"), json!({ "date": date }));
        self.run_when(run["id"].as_i64().unwrap(), status)["id"].as_i64().unwrap()
    }

    #[track_caller]
    fn only_run(&self, name: &str, status: &str) -> Value {
        let runs = || Some(self.runs(&format!("workflow={name}"))).filter(|it| !it.is_empty());
        let runs = eventually("a run", runs);
        assert_eq!(runs.len(), 1, "{runs:?}");
        self.run_when(runs[0]["id"].as_i64().unwrap(), status)
    }
}

fn a_join_lasts_through_a_crash_and_says_what_it_waits_for(database: TestDatabase) {
    let mut server = Server::start(database);
    let join = "on: { after: { id: both, all: [a, b] } }
steps: [{ command: [echo, '{{ run.date }} {{ trigger.payload.a.outputs.total }}'] }]";
    server.deploy("a", &format!("outputs: {{ total: 7 }}\n{WORKS}"));
    let (status, problem) = server.call("PUT", "/workflows/report?deploy=true", join);
    assert!(status == 422 && problem.to_string().contains("`b`"), "{status} {problem}");
    server.deploy("b", WORKS);
    server.deploy("report", join);
    let circle = format!("on: {{ after: {{ all: [report, a] }} }}\n{WORKS}");
    let (_, problem) = server.call("PUT", "/workflows/b?deploy=true", circle);
    assert!(problem.to_string().contains("start each other for ever"), "{problem}");

    server.run_for("a", "2026-12-01", "succeeded");
    server.run_for("b", "2026-12-02", "succeeded");
    let why = server.sexton(&["why", "report", "2026-12-01"]);
    assert!(why.stdout.contains("still waits for b"), "{why:?}");
    server.restart();
    server.run_for("b", "2026-12-01", "succeeded");
    let run = server.only_run("report", "succeeded");
    assert_eq!(server.sexton(&["logs", &run["id"].to_string()]).stdout.trim(), "2026-12-01 7");

    // The join has taken the second success for the 1st by the time that it takes this one.
    server.run_for("a", "2026-12-01", "succeeded");
    server.run_for("a", "2026-12-02", "succeeded");
    eventually("the next date", || server.runs("workflow=report&date=2026-12-02").pop());
    assert_eq!(server.runs("workflow=report").len(), 2);
}

fn a_payment_is_mended_without_being_sent_again(database: TestDatabase) {
    let mut server = Server::start(database);
    let flow = |last: &str| {
        format!(
            "steps:
  - {{ id: fetch, run: echo 505 | tee total }}
  - {{ id: pay, retry: false, run: 'echo sent >> ~/payments; exit 1' }}
  - {{ id: tell, env: {{ ID: '{{{{ steps.pay.output.id }}}}' }}, run: 'echo {last} $ID $(cat total)' }}"
        )
    };
    server.deploy("w", &flow("old"));
    server.run_when(server.submit("w"), "failed");
    server.restart();
    let (status, problem) = server.call("POST", "/runs/1/rerun", json!({ "failed_only": true }));
    assert!(status == 409 && problem.to_string().contains("--repeat"), "{status} {problem}");

    server.deploy("w", &flow("new"));
    let repair = ["--mark-done", "pay", "--output", r#"{"id": 9}"#, "--why", "The bank has it"];
    let done =
        server.sexton(&[&["rerun", "1", "--version", "main", "--wait"], &repair[..]].concat());
    assert_eq!(done.code, 0, "{done:?}");
    assert_eq!(server.sexton(&["logs", "2", "--step", "tell"]).stdout.trim(), "new 9 505");
    assert_eq!(server.folder.read("payments"), "sent\n");
    let (first, second) = (server.get("/runs/1"), server.get("/runs/2"));
    assert_eq!(first["reruns"], json!([{ "id": 2, "status": "succeeded" }]));
    assert!(second["rerun_of"] == 1 && second.to_string().contains("The bank has it"), "{second}");

    let bulk = server.ok("POST", "/runs/rerun", json!({ "filter": { "workflow": "w" } }));
    assert_eq!((&bulk["runs"], &bulk["left_out"][0]["id"]), (&json!([]), &json!(1)));
}

fn a_page_is_resolved_by_its_own_date_and_not_by_an_earlier_one(database: TestDatabase) {
    let (server, pager) = (Server::start(database), StandIn::answering("202 Accepted"));
    server.notify("pager", "pagerduty", &pager);
    server.deploy("w", "steps: [{ run: 'test $SEXTON_DATE = 2026-12-01 -o -e ~/mended' }]");
    let failed = server.run_for("w", "2026-12-02", "failed");
    pager.wait_for(1);
    server.run_for("w", "2026-12-01", "succeeded");
    // Messages arrive in order, so a resolve would come before this one.
    server.fail("other");
    assert_eq!(pager.wait_for(2)[1].body["event_action"], "trigger");
    server.folder.write("mended", "");
    server.ok("POST", &format!("/runs/{failed}/rerun"), "");
    let sent = pager.wait_for(3);
    assert_eq!(sent[2].body["event_action"], "resolve");
    assert_eq!(sent[2].body["dedup_key"], sent[0].body["dedup_key"]);
}

fn a_deadline_warns_once_through_a_crash_and_a_repair_resolves_it(database: TestDatabase) {
    let (mut server, pager) = (Server::start(database), StandIn::answering("202 Accepted"));
    let target = json!({ "kind": "pagerduty", "url": pager.url, "routing_key": "k".repeat(32) });
    server.ok("PUT", "/targets/pager", target);
    let policy = "policy: { deadline: { within: 1h, notify: [pager] } }";
    server.deploy("report", &format!("on: {{ after: {{ workflow: prices }} }}\n{policy}\n{WORKS}"));
    let slot = (Timestamp::now() + SignedDuration::from_secs(4)).round(jiff::Unit::Second).unwrap();
    let prices = format!("on: {{ schedule: {{ once: '{slot}' }} }}\n{WORKS_ONCE_MENDED}");
    server.deploy("prices", &prices);
    let failed = server.only_run("prices", "failed");

    let warning = &pager.wait_for(1)[0].body;
    assert!(warning.to_string().contains("report may miss its deadline"), "{warning}");
    // A message whose delivery is not yet on record would be sent again.
    server.until_outbox_has(0, "wake_at IS NOT NULL");
    server.restart();
    let path = format!("/plan?date={}", failed["date"].as_str().unwrap());
    let deadline = &server.get(&path)["deadlines"][0];
    assert_eq!((&deadline["state"], &deadline["cause"]), (&json!("at_risk"), &json!("prices")));
    assert_eq!(deadline["critical_path"], json!(["prices", "report"]));
    assert_eq!(server.get("/overview")["deadlines"][0]["workflow"], "report");
    assert_eq!(server.get("/overview?project=other")["deadlines"], json!([]));
    let plan = server.sexton(&["plan"]);
    assert!(plan.stdout.contains("of prices ended failed"), "{plan:?}");

    server.folder.write("mended", "");
    server.ok("POST", &format!("/runs/{}/rerun", failed["id"]), "");
    let sent = pager.wait_for(2);
    assert_eq!((sent.len(), &sent[1].body["event_action"]), (2, &json!("resolve")));
    assert_eq!(sent[1].body["dedup_key"], warning["dedup_key"]);
    assert_eq!(server.get(&path)["deadlines"][0]["state"], "met");
    let durations = server.get("/workflows/prices/durations");
    assert!(durations["runs"][1]["steps"]["load"].is_number(), "{durations}");
}

#[test]
fn a_plan_answers_what_a_delay_would_do() {
    let server = Server::start(TestDatabase::sqlite());
    let prices = "timezone: Asia/Tokyo\non: { schedule: { at: '02:00' } }";
    server.deploy("prices", &format!("{prices}\n{WORKS}"));
    let report =
        "timezone: Asia/Tokyo\non: { after: { workflow: prices } }\npolicy: { deadline: '03:00' }";
    server.deploy("report", &format!("{report}\n{WORKS}"));
    let date = (Timestamp::now() + SignedDuration::from_hours(72)).strftime("%F").to_string();
    let plan = |late: &str| server.call("GET", &format!("/plan?date={date}&late={late}"), "").1;
    let due: Timestamp = format!("{date}T03:00+09:00").parse().unwrap();
    assert_eq!(plan("")["deadlines"][0]["due"], due.to_string());
    assert_eq!(plan("")["runs"].as_array().unwrap().len(), 2);
    assert_eq!(plan("prices=59m")["deadlines"][0]["state"], "on_track");
    let late = &plan("prices=61m")["deadlines"][0];
    assert_eq!((&late["state"], &late["cause"]), (&json!("at_risk"), &json!("prices")));
    assert!(plan("prizes=1h").to_string().contains("no workflow named `prizes`"));
}

fn logs_are_searched_across_runs(database: TestDatabase) {
    let server = Server::start(database);
    server.deploy(
        "w",
        "steps: [{ run: 'echo fine; printf Ä.50%%_; sleep 0.3; echo \" of $SEXTON_RUN_ID\"' }]",
    );
    (0..2).for_each(|_| drop(server.run_when(server.submit("w"), "succeeded")));
    let found = server.get("/logs?grep=%C3%A4.50%25_%20of");
    let lines: Vec<_> = found["items"].as_array().unwrap().iter().map(|it| &it["line"]).collect();
    assert_eq!(lines, ["Ä.50%_ of 2", "Ä.50%_ of 1"]);
    assert_eq!(server.get("/logs?grep=f.ne")["items"], json!([]));
    let done = server.sexton(&["logs", "--grep", "of 1"]);
    assert!(done.stdout.contains("of 1") && !done.stdout.contains("of 2"), "{done:?}");
}

fn a_line_is_searched_whole_however_many_chunks_hold_it(database: TestDatabase) {
    let server = Server::start(database);
    server.deploy("w", WORKS);
    let run = server.submit("w");
    server.run_when(run, "succeeded");
    let chunk = |stream: &str, text: &str| LogChunk {
        execution: ExecutionId { run, step: 0, item: None, number: 1 },
        at: Timestamp::now(),
        stream: stream.into(),
        text: text.into(),
        position: None,
    };
    let mut chunks = vec![chunk("stdout", &"ä".repeat(1000)); 1200];
    chunks.extend([
        chunk("stdout", "nee"),
        chunk("stderr", "noise\n"),
        chunk("stdout", "dle\nunended nee"),
        chunk("stdout", "dle"),
    ]);
    server.store().write(|db| db.add_logs(&chunks)).unwrap();
    let found = server.items("/logs?grep=needle");
    let lines = Vec::from_iter(found.iter().map(|it| it["line"].as_str().unwrap()));
    assert_eq!(lines, [format!("…{}needle", "ä".repeat(201)).as_str(), "unended needle"]);
}

fn a_deadline_that_no_schedule_leads_to_any_more_is_told_of_once(database: TestDatabase) {
    let mut server = Server::start(database);
    let (schedule, deadline) =
        ("on: { schedule: { once: 2099-01-01T00:00 } }", "policy: { deadline: { within: 1h } }");
    let after = |name| format!("on: {{ after: {{ workflow: {name} }} }}\n{deadline}");
    for (name, keys) in [
        ("edited", schedule),
        ("deleted", schedule),
        ("of_edited", &after("edited")),
        ("of_deleted", &after("deleted")),
        ("called", deadline),
        ("relieved", &after("edited")),
        ("never_scheduled", deadline),
    ] {
        server.deploy(name, &format!("{keys}\n{WORKS}"));
    }
    server.deploy("parent", &format!("{schedule}\nsteps: [{{ workflow: called }}]"));
    let store = server.store();
    let watched = || store.read(|db| db.setting::<Watched>()).unwrap().0.len();
    eventually("a look", || (watched() == 4).then_some(()));

    server.deploy("relieved", WORKS);
    server.deploy("edited", WORKS);
    server.ok("DELETE", "/workflows/deleted", "");
    server.ok("DELETE", "/workflows/parent", "");
    server.restart();
    eventually("another look", || (watched() == 0).then_some(()));
    let told = server.items("/notifications");
    let mut titles = Vec::from_iter(told.iter().map(|it| it["title"].as_str().unwrap()));
    titles.sort();
    let lost = ["called", "of_deleted", "of_edited"];
    assert_eq!(titles, lost.map(|name| format!("{name} has lost its deadline")));
}

#[test]
fn the_heartbeat_goes_on_while_everything_is_paused() {
    let watchdog = StandIn::answering("200 OK");
    let config = format!("heartbeat_url = '{}/ping'\nheartbeat_every = '1s'", watchdog.url);
    let server = Server::with(TestDatabase::sqlite(), &[("sexton.toml", &config)], &[]);
    let paused = server.sexton(&["pause", "--all"]);
    assert_eq!(paused.code, 0, "{paused:?}");
    let sent = watchdog.wait_for(watchdog.sent().len() + 2);
    assert!(sent.iter().all(|it| it.path == "/ping"));
}
