//! The API's calls for workflows, triggers, windows and runs.

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::{Server, eventually};

on_both_databases!(
    drafts_become_versions_and_a_run_keeps_its_own,
    submissions_honour_their_key_and_lists_page_and_filter,
    a_closed_window_holds_runs_until_it_is_lifted_and_travels_with_copies,
    an_attached_trigger_is_run_backfilled_and_deleted_with_its_history,
    a_rerun_of_what_failed_keeps_the_outputs_of_what_did_not,
    a_trigger_without_an_id_keeps_its_pause_in_previews_deploys_and_roll_backs,
);

const TRUE: &str = "steps: [{ run: 'true' }]";
/// A run window that opens for one minute, on a day far ahead.
const CLOSED: &str = "{ time_zone: UTC, special_hours: [{ start_date: { year: 2049, month: 1, day: 4 }, active: true,
    active_start_time: { hours: 9 }, active_end_time: { hours: 9, minutes: 1 } }] }";

fn saying(word: &str) -> String {
    format!("steps: [{{ run: echo {word} }}]")
}

fn field(runs: &[Value], key: &str) -> Vec<Value> {
    runs.iter().map(|run| run[key].clone()).collect()
}

fn drafts_become_versions_and_a_run_keeps_its_own(database: TestDatabase) {
    let server = Server::start(database);
    let said = |id| server.run_when(id, "succeeded")["executions"][0]["output"].clone();
    server.ok("PUT", "/workflows/w", saying("one"));
    assert_eq!(said(server.submit("w")), "one", "with no main, the draft runs");
    assert_eq!(server.ok("POST", "/workflows/w/deploy", "")["version"], 1);
    assert_eq!(server.deploy("w", &saying("one"))["version"], 1, "the same text is no new version");

    let edit = |tag: &str| {
        Server::answer(
            server.request("PUT", "/workflows/w").header("If-Match", tag).body(saying("two")),
        )
    };
    assert_eq!(edit("\"1\"").1["draft_differs"], true);
    assert_eq!(edit("\"1\"").0, 412);
    server.ok("POST", "/workflows/w/pause", json!({ "why": "a test" }));
    let held = server.submit("w");
    assert_eq!(
        server.run_when(held, "paused")["message"],
        "The workflow was paused by token:admin: a test"
    );
    server.ok("POST", "/workflows/w/deploy", "");
    assert_eq!(server.ok("POST", "/runs/unpause", "")["workflows"], json!(["w"]));
    assert_eq!((said(held), said(server.submit("w"))), (json!("one"), json!("two")));

    server.ok("POST", "/workflows/w/deploy", json!({ "version": 1 }));
    assert_eq!(said(server.submit("w")), "one");
    assert_eq!(
        field(server.get("/workflows/w/versions")["items"].as_array().unwrap(), "version"),
        [2, 1]
    );

    server.ok("DELETE", "/workflows/w", "");
    assert_eq!((server.call("GET", "/workflows/w", "").0, server.runs("").len()), (404, 0));
    assert_eq!(server.deploy("w", TRUE)["version"], 1);
}

fn submissions_honour_their_key_and_lists_page_and_filter(database: TestDatabase) {
    let server = Server::start(database);
    server.deploy("w", "inputs: { code: { type: integer } }\nsteps: [{ run: 'exit $C', env: { C: '{{ inputs.code }}' } }]");
    let submit = |key: &str, code: i32| {
        let request = server.request("POST", "/workflows/w/runs").header("Idempotency-Key", key);
        Server::answer(request.json(&json!({ "inputs": { "code": code } })))
    };
    let ids: Vec<_> = [("a", 0), ("b", 1), ("c", 0)]
        .iter()
        .map(|(key, code)| submit(key, *code).1["id"].clone())
        .collect();
    let (status, again) = submit("\"a\"", 0);
    assert_eq!((status, &again["id"]), (202, &ids[0]));
    assert_eq!(submit("a", 1).1["errors"][0]["path"], "Idempotency-Key");

    eventually("the runs to end", || server.runs("status=running,queued").is_empty().then_some(()));
    let all = server.runs("limit=1");
    assert_eq!(field(&all, "id"), ids);
    assert_eq!(field(&server.runs("workflow=w&status=failed"), "id"), ids[1..2]);
    let second = all[1]["scheduled_for"].as_str().unwrap();
    assert_eq!(field(&server.runs(&format!("from={second}")), "id"), ids[1..]);
    assert_eq!(field(&server.runs(&format!("until={second}")), "id"), ids[..1]);
    assert!(server.runs("workflow=other").is_empty() && server.runs("search=%25").is_empty());
}

fn a_closed_window_holds_runs_until_it_is_lifted_and_travels_with_copies(database: TestDatabase) {
    let server = Server::start(database);
    server.deploy("w", &format!("# Kept.\n{TRUE}"));
    let window = server.ok("PUT", "/workflows/w/run-window", CLOSED);
    assert_eq!(
        (&window["open_now"], &window["next_open"]),
        (&json!(false), &json!("2049-01-04T09:00:00Z"))
    );
    let id = server.submit("w");
    assert_eq!(server.run_when(id, "paused")["pause_reason"], "run_window");
    assert_eq!((server.runs("status=paused").len(), server.runs("status=queued").len()), (1, 0));

    let (status, refusal) = server.call(
        "PUT",
        "/workflows/w/run-window",
        "{ time_zone: UTC, regular_hours: [mon 25:00-26:00] }",
    );
    assert_eq!((status, &refusal["errors"][0]["path"]), (422, &json!("regular_hours[0]")));
    server.deploy("w", &format!("# Kept.\n{}", saying("again")));
    server.ok("POST", "/runs/unpause", "");
    assert_eq!(server.get("/workflows/w/run-window")["run_window"], window["run_window"]);

    let exported = server.get("/workflows/w/export");
    assert!(exported.as_str().unwrap().starts_with("# Kept."));
    server.ok("PUT", "/workflows/imported", exported.as_str().unwrap());
    server.ok("POST", "/workflows/w/fork", json!({ "name": "forked" }));
    for copy in ["imported", "forked"] {
        assert_eq!(
            server.get(&format!("/workflows/{copy}/run-window"))["run_window"],
            window["run_window"]
        );
    }

    server.ok("POST", "/projects/default/pause", "");
    server.ok("POST", "/runs/unpause", json!({ "pause_resource": "run_window", "workflow": "w" }));
    assert_eq!(server.run_when(id, "paused")["pause_reason"], "manual");
    server.ok("POST", "/projects/default/resume", "");
    let gates = server.run_when(id, "succeeded")["gates"].to_string();
    assert!(gates.contains("lifted by token:admin"), "{gates}");
}

fn an_attached_trigger_is_run_backfilled_and_deleted_with_its_history(database: TestDatabase) {
    let server = Server::start(database);
    server.deploy(
        "w",
        &format!(
            "on: {{ schedule: {{ id: declared, cron: '0 0 1 1 *', start: 2049-01-01 }} }}\n{TRUE}"
        ),
    );
    assert_eq!(server.call("PUT", "/workflows/w/triggers/declared", "cron: '@daily'").0, 409);
    let path = "/workflows/w/triggers/own";
    assert_eq!(
        server.ok("PUT", path, "{ at: ['09:00', '15:00'], end: 2026-12-31 }")["state"],
        "ended"
    );
    assert_eq!(server.get("/triggers?limit=1")["items"][0]["id"], "declared");
    assert_eq!(server.get("/triggers?state=ended")["items"][0]["attached"], true);

    let range = json!({ "from": "2026-03-01T00:00:00Z", "until": "2026-03-03T00:00:00Z" });
    let plan = server.ok("POST", &format!("{path}/backfill/plan"), &range);
    assert_eq!(
        (&plan["count"], &plan["succeeded"], server.runs("").len()),
        (&json!(4), &json!(0), 0)
    );
    server.ok("POST", &format!("{path}/backfill"), &range);
    let runs = eventually("the backfill", || {
        Some(server.runs("trigger=own&status=succeeded")).filter(|runs| runs.len() == 4)
    });
    assert_eq!(json!(field(&runs, "scheduled_for")), plan["slots"]);

    server.ok("POST", &format!("{path}/pause"), "");
    let now = server.ok("POST", &format!("{path}/run"), "");
    assert_eq!(server.run_when(now["id"].as_i64().unwrap(), "succeeded")["cause"], "run_now");
    let submitted = server.submit("w");
    server.ok("DELETE", path, "");
    assert_eq!(field(&server.runs(""), "id"), [submitted]);
}

fn a_rerun_of_what_failed_keeps_the_outputs_of_what_did_not(database: TestDatabase) {
    let workflow = "
policy: { confirm: true }
steps:
  - { id: a, run: echo $SEXTON_RUN_ID }
  - { id: b, run: '[ $A != $SEXTON_RUN_ID ] && echo $A', env: { A: '{{ steps.a.output }}' } }";
    let server = Server::start(database);
    server.deploy("w", workflow);
    let first = server.submit("w");
    server.ok("POST", &format!("/runs/{first}/approve"), "");
    server.run_when(first, "failed");

    let reruns =
        server.ok("POST", "/runs/rerun", json!({ "ids": [first, 999], "failed_only": true }));
    assert_eq!(reruns["refused"][0]["id"], 999);
    let second = reruns["runs"][0]["id"].as_i64().unwrap();
    server.ok("POST", &format!("/runs/{second}/approve"), "");
    let rerun = server.run_when(second, "succeeded");
    assert_eq!(field(rerun["steps"].as_array().unwrap(), "executions"), [0, 1]);
    assert_eq!(rerun["executions"][1]["output"], first.to_string());

    let waiting = [server.submit("w"), server.submit("w")];
    let canceled = server.ok("POST", "/runs/cancel", json!({ "filter": { "workflow": "w" } }));
    assert_eq!(field(canceled["runs"].as_array().unwrap(), "id"), waiting);
    assert_eq!(server.call("POST", &format!("/runs/{first}/cancel"), "").0, 409);
}

#[test]
fn bad_requests_get_a_problem_that_names_the_field() {
    let server = Server::start(TestDatabase::sqlite());
    server.deploy("w", "inputs: { day: { type: string } }\nsteps: [{ run: 'true' }]");
    for (method, path, body, status, field) in [
        (
            "PUT",
            "/workflows/w",
            "on: { schedule: [{ cron: '61 * * * *' }] }\nsteps: [{ run: x }]",
            422,
            Some("on.schedule[0].cron"),
        ),
        ("PUT", "/workflows/w", "name: other\nsteps: [{ run: x }]", 422, Some("name")),
        ("POST", "/workflows/w/runs", r#"{ "inputs": { "day": 5 } }"#, 422, Some("inputs.day")),
        ("POST", "/workflows/w/pause", r#"{ "until": "soon" }"#, 422, Some("until")),
        ("POST", "/runs/cancel", r#"{ "filter": {} }"#, 422, Some("ids")),
        ("POST", "/runs/cancel", r#"{ "filter": { "search": "" } }"#, 422, Some("ids")),
        ("POST", "/runs/cancel", r#"{ "filter": { "probes": false } }"#, 422, Some("ids")),
        (
            "POST",
            "/runs/cancel",
            r#"{ "filter": { "project": "default", "workflw": "w" } }"#,
            422,
            Some("filter"),
        ),
        ("GET", "/triggers?kind=schedules", "", 422, Some("kind")),
        ("GET", "/runs?status=done", "", 422, Some("status")),
        ("GET", "/runs?limit=1001", "", 422, Some("limit")),
        ("GET", "/runs?cursor=zz", "", 422, Some("cursor")),
        ("GET", "/runs/x", "", 404, None),
        ("POST", "/workflows/none/runs", "", 404, None),
        ("PUT", "/workflows/w", &"#".repeat((1 << 20) + 1), 413, None),
    ] {
        let (got, problem) = server.call(method, path, body);
        assert_eq!(
            (got, problem["errors"][0]["path"].as_str()),
            (status, field),
            "{method} {path}: {problem}"
        );
        assert_eq!(problem["status"], status);
    }
    assert_eq!(server.get("/workflows/w")["revision"], 1);
    assert_eq!(Server::answer(server.anonymous("GET", "/api/v1/runs")).0, 401);
    assert_eq!(Server::answer(server.anonymous("GET", "/healthz")).0, 200);
}

fn a_trigger_without_an_id_keeps_its_pause_in_previews_deploys_and_roll_backs(
    database: TestDatabase,
) {
    let mut server = Server::start(database);
    let text = |hours: &[u32]| {
        let schedules = hours.iter().map(|hour| format!("{{ once: '2049-01-04T{hour}:00' }}"));
        format!("on: {{ schedule: [{}] }}\n{TRUE}", Vec::from_iter(schedules).join(", "))
    };
    let next_runs = |workflow: Value| {
        let line = |it: &Value| format!("{} {}", it["id"], it["next_run"]).replace('"', "");
        Vec::from_iter(workflow["triggers"].as_array().unwrap().iter().map(line))
    };
    let soon = format!("on: {{ schedule: [{{ every: 30d }}, {{ every: 70d }}] }}\n{TRUE}");
    server.deploy("soon", &soon);
    server.ok("POST", "/workflows/soon/triggers/schedule-1/pause", "");
    let swapped = format!("on: {{ schedule: [{{ every: 70d }}, {{ every: 30d }}] }}\n{TRUE}");
    assert_eq!(server.ok("POST", "/workflows/soon/deploy-preview", &swapped)["slots"], json!([]));
    server.ok("POST", "/workflows/soon/undeploy", "");
    let added = server.ok("POST", "/workflows/soon/deploy-preview", &swapped)["slots"].clone();
    assert!(
        added.as_array().unwrap().iter().all(|slot| slot["trigger"] == "schedule-2"),
        "{added}"
    );
    assert_eq!(added[0]["at"], {
        server.deploy("soon", &swapped);
        server.get("/workflows/soon/upcoming")["items"][0]["at"].clone()
    });

    // The 10:00 schedule is edited to 11:00, and a new 10:00 is added. So the id that 10:00 had in
    // version 1 now belongs to the 11:00 schedule.
    for hours in [&[10][..], &[11], &[11, 10]] {
        server.deploy("w", &text(hours));
    }
    server.ok("POST", "/workflows/w/triggers/schedule-1/pause", "");
    server.ok("PUT", "/workflows/w", text(&[12, 10, 11]));
    let back = server.ok("POST", "/workflows/w/deploy", json!({ "version": 1 }));
    assert_eq!((&back["version"], &back["draft_differs"]), (&json!(1), &json!(true)));
    assert_eq!(next_runs(back), ["schedule-2 2049-01-04T10:00:00Z"]);
    server.restart();
    assert_eq!(server.get("/workflows/w/versions")["items"].as_array().unwrap().len(), 3);
    assert_eq!(server.get("/workflows/w/versions/1")["source"], text(&[10]));
    assert_eq!(server.get("/workflows/w")["source"], text(&[12, 10, 11]));
    let forward = server.ok("POST", "/workflows/w/deploy", "");
    assert_eq!(forward["version"], 4);
    assert_eq!(
        next_runs(forward),
        ["schedule-1 null", "schedule-2 2049-01-04T10:00:00Z", "schedule-3 2049-01-04T12:00:00Z"]
    );
}

#[test]
fn a_name_is_found_however_its_accents_are_typed() {
    let server = Server::start(TestDatabase::sqlite());
    let typed = "pa\u{308}iva\u{308}";
    let text = "project: päivä
on: { schedule: { id: päivä, once: 2099-01-01T00:00 } }
steps: [{ id: päivä, run: echo hello }]";
    server.deploy("päivä", text);
    let run = server.ok("POST", &format!("/workflows/{typed}/triggers/{typed}/run"), "");
    let run = run["id"].as_i64().unwrap();
    server.run_when(run, "succeeded");
    let logs = format!("runs/{run}/logs?step");
    for filter in ["workflows?project", "triggers?project", "runs?project", "runs?trigger", &logs] {
        assert!(!server.items(&format!("/{filter}={typed}")).is_empty(), "{filter}");
    }

    let host = format!("unix://{}/engine", server.folder.path().display());
    server.ok("PUT", "/runners/päivä", json!({ "kind": "docker", "host": host }));
    assert_eq!(server.get(&format!("/runners/{typed}/status"))["ready"], false);
}
