//! Two people edit and deploy one workflow, and the server says what each change does.

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::{Server, eventually};
use crate::shortcuts::column;

on_both_databases!(
    a_save_from_an_old_tag_is_refused,
    a_draft_changes_the_window_only_as_it_is_told,
    a_deploy_says_what_it_stops_and_versions_say_who_deployed,
    a_trigger_says_what_keeps_it_from_running,
    a_webhook_counts_the_deliveries_that_it_refuses,
    a_trigger_is_found_by_its_name_and_backfilled_in_its_own_zone,
    a_date_is_open_until_midnight_and_a_lift_ends,
);

const TRUE: &str = "steps: [{ run: 'true' }]\n";
const WINDOW: &str = "/workflows/w/run-window";

fn hours(day: &str) -> String {
    format!("{{ time_zone: UTC, regular_hours: ['{day} 09:00-17:00'] }}")
}

fn etag(server: &Server, path: &str) -> String {
    let response = server.request("GET", path).send().unwrap();
    response.headers()["etag"].to_str().unwrap().to_owned()
}

fn status(server: &Server, method: &str, path: &str, tag: &str, body: &str) -> u16 {
    Server::answer(server.request(method, path).header("If-Match", tag).body(body.to_owned())).0
}

fn a_save_from_an_old_tag_is_refused(database: TestDatabase) {
    let (server, trigger) = (Server::start(database), "/workflows/w/triggers/daily");
    server.deploy("w", TRUE);
    server.ok("PUT", trigger, "at: '09:00'");
    for (path, bodies) in [
        (WINDOW, ["mon", "tue", "wed", "thu"].map(hours)),
        (trigger, [1, 2, 3, 4].map(|hour| format!("at: '0{hour}:00'"))),
    ] {
        let tag = etag(&server, path);
        server.ok("POST", &format!("{trigger}/pause"), "");
        let mut statuses = std::thread::scope(|scope| {
            let saves = bodies
                .each_ref()
                .map(|body| scope.spawn(|| status(&server, "PUT", path, &tag, body)));
            saves.map(|it| it.join().unwrap())
        });
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 412, 412, 412], "{path}");
        assert_eq!(status(&server, "DELETE", path, &tag, ""), 412);
        let tag = etag(&server, path);
        assert!(status(&server, "DELETE", path, &tag, "") < 300);
        assert_eq!(status(&server, "PUT", path, &tag, &bodies[0]), 412, "it stays deleted");
    }

    server.ok("PUT", "/workflows/w", "steps: [{ run: echo theirs }]");
    let deploy =
        |revision| server.call("POST", "/workflows/w/deploy", json!({ "revision": revision }));
    assert_eq!((deploy(1).0, &deploy(2).1["version"]), (412, &json!(2)));
}

fn a_draft_changes_the_window_only_as_it_is_told(database: TestDatabase) {
    let server = Server::start(database);
    let day = || server.get(WINDOW)["run_window"]["regular_hours"][0]["active_start_day"].clone();
    let text =
        |word: &str| format!("run_window: {}\nsteps: [{{ run: echo {word} }}]", hours("mon"));
    server.deploy("w", &text("one"));
    let tag = etag(&server, "/workflows/w");
    server.ok("PUT", WINDOW, hours("tue"));
    assert_eq!(status(&server, "PUT", "/workflows/w", &tag, &text("two")), 412);
    assert_eq!(status(&server, "PUT", "/workflows/w?run_window=keep", &tag, &text("two")), 200);
    server.ok("PUT", "/workflows/w", TRUE);
    assert_eq!(day(), "TUESDAY");

    server.folder.write("w.yaml", &text("three"));
    let printed = server.sexton(&["deploy", "w.yaml", "--draft"]).stdout;
    assert!(printed.contains("The run window changes at once."), "{printed}");
    assert_eq!(day(), "MONDAY");
    server.ok("PUT", "/workflows/w?run_window=replace", TRUE);
    assert_eq!(day(), Value::Null);
}

fn a_deploy_says_what_it_stops_and_versions_say_who_deployed(database: TestDatabase) {
    let server = Server::start(database);
    server.ok("PUT", "/secrets/HOOK", json!({ "value": "only for this test" }));
    server.deploy("w", &format!("on: {{ webhook: {{ id: paid, secret: HOOK }} }}\n{TRUE}"));
    server.ok("PUT", "/workflows/w/triggers/daily", "{ name: Daily, once: 2049-01-01 }");
    server.ok("POST", "/workflows/w/pause", "");
    let waiting =
        [(); 2].map(|()| server.ok("POST", "/workflows/w/triggers/paid/run", "")["id"].clone());

    let text = format!("inputs: {{ desk: {{ type: string }} }}\n{TRUE}");
    let triggers = &server.ok("POST", "/workflows/w/deploy-preview", &text)["triggers"];
    assert_eq!(column(triggers, "effect"), ["removed", "stopped"]);
    assert_eq!(column(triggers, "canceled_runs"), [2, 0]);
    server.folder.write("w.yaml", &text);
    let printed = server.sexton(&["deploy", "w.yaml"]).stdout;
    for part in [
        "The webhook `paid` is removed, and its 2 waiting runs are canceled.",
        "The attached schedule `Daily` will start no runs: its inputs do not fit",
    ] {
        assert!(printed.contains(part), "{printed}");
    }
    waiting.iter().for_each(|id| drop(server.run_when(id.as_i64().unwrap(), "canceled")));

    server.folder.write("plain.yaml", TRUE);
    let printed = server.sexton(&["deploy", "plain.yaml"]).stdout;
    assert_eq!(printed, "plain: new, now version 1\n\nDeployed: 1 new.\n");

    server.ok("POST", "/workflows/w/deploy", json!({ "version": 1 }));
    let versions = &server.get("/workflows/w/versions")["items"];
    assert_eq!(column(versions, "deployed_by"), ["token:admin"; 2]);
    let restored = column(versions, "restored");
    assert_eq!(
        json!([restored[0], restored[1]["from"], restored[1]["by"]]),
        json!([null, 2, "token:admin"])
    );
}

fn a_trigger_says_what_keeps_it_from_running(database: TestDatabase) {
    let server = Server::start(database);
    server.deploy(
        "w",
        "
inputs: { id: { type: integer, default: 0 } }
on:
  schedule: { id: daily, once: 2049-01-01 }
  webhook:
    - { id: lenient, secret: HOOK, inputs: { id: '{{ trigger.payload.id | default(1) }}' } }
    - { id: strict, secret: HOOK, inputs: { id: '{{ trigger.payload.id }}' } }
steps: [{ run: 'true' }]",
    );
    let obstacles = || {
        let found = column(&server.get("/triggers")["items"], "obstacle");
        json!(found.iter().map(|it| &it["kind"]).collect::<Vec<_>>())
    };
    assert_eq!(obstacles(), json!([null, "secret_missing", "secret_missing"]));
    server.ok("PUT", "/secrets/HOOK", json!({ "value": "only for this test" }));
    assert_eq!(obstacles(), json!([null, null, null]));
    for (id, is_runnable) in [("daily", Some(true)), ("lenient", None), ("strict", Some(false))] {
        let path = format!("/workflows/w/triggers/{id}");
        let offered = server.get(&path)["why_not_runnable"].is_null();
        assert_eq!(offered, server.call("POST", &format!("{path}/run"), "").0 == 202, "{id}");
        assert!(is_runnable.is_none_or(|expected| expected == offered), "{id}");
    }
    server.ok("POST", "/projects/default/pause", "");
    assert_eq!(obstacles()[0], "project_paused");
    server.ok("POST", "/workflows/w/pause", "");
    assert_eq!(obstacles()[0], "workflow_paused");
    let printed = server.sexton(&["triggers"]).stdout;
    assert!(printed.contains("workflow_paused") && !printed.contains("active"), "{printed}");
}

fn a_webhook_counts_the_deliveries_that_it_refuses(database: TestDatabase) {
    let mut server = Server::start(database);
    server.ok("PUT", "/secrets/HOOK", json!({ "value": "only-for-this-test" }));
    server.deploy(
        "w",
        &format!("on: {{ webhook: {{ id: in, secret: HOOK, verify: bearer }} }}\n{TRUE}"),
    );
    let send = |token| Server::answer(server.anonymous("POST", "/hooks/w/in").bearer_auth(token)).0;
    let refused = |server: &Server| {
        server.get("/workflows/w/triggers/in/refused-deliveries")["items"].clone()
    };
    assert_eq!([send("wrong"), send("only-for-this-test")], [401, 202]);
    eventually("the first refusal", || (column(&refused(&server), "count") == [1]).then_some(()));
    server.ok("POST", "/workflows/w/triggers/in/pause", "");
    assert_eq!([send("wrong"), send("wrong"), send("only-for-this-test")], [401, 401, 429]);
    eventually("the others", || (column(&refused(&server), "count") == [1, 3]).then_some(()));
    server.restart();
    assert_eq!(
        column(&refused(&server), "reason"),
        ["the trigger `in` is paused or stopped", "the signature or token is wrong"]
    );
}

fn a_trigger_is_found_by_its_name_and_backfilled_in_its_own_zone(database: TestDatabase) {
    let server = Server::start(database);
    let schedule =
        "{ id: late, name: 'Évening \"close\"', at: '20:00', timezone: America/Los_Angeles }";
    server
        .deploy("books", &format!("description: Morning\non: {{ schedule: {schedule} }}\n{TRUE}"));
    server.ok("PUT", "/workflows/books/triggers/early", "{ name: Morning 100%, once: 2049-01-01 }");
    for (search, expected) in [
        ("%C3%A9vening+%22CL", &["late"][..]),
        ("morning", &["early"]),
        ("%25", &["early"]),
        ("earl", &["early"]),
        ("BOOK", &["early", "late"]),
        ("timezone", &[]),
    ] {
        let found = server.get(&format!("/triggers?search={search}"));
        assert_eq!(column(&found["items"], "id"), expected, "{search}");
    }
    let days = json!({ "from": "2025-12-15", "until": "2025-12-16" });
    let plan = server.ok("POST", "/workflows/books/triggers/late/backfill/plan", days);
    assert_eq!(plan["slots"], json!(["2025-12-16T04:00:00Z"]));
}

fn a_date_is_open_until_midnight_and_a_lift_ends(database: TestDatabase) {
    let server = Server::start(database);
    server.deploy("w", TRUE);
    for end in ["'24:00'", "'00:00'", "{ hours: 0 }"] {
        let window = format!(
            "{{ time_zone: UTC, special_hours: [{{ start_date: 2049-01-04, active: true,
            active_start_time: '18:00', active_end_time: {end} }}] }}"
        );
        let periods = &server.ok("POST", "/preview/run-window?from=2049-01-01", &window)["periods"];
        assert!(periods[0].to_string().contains("2049-01-05T00:00:00"), "{periods}");
        server.ok("PUT", WINDOW, window);
    }
    server.sexton(&["window", "lift", "w"]);
    server.run_when(server.submit("w"), "succeeded");
    server.sexton(&["window", "close", "w"]);
    server.run_when(server.submit("w"), "paused");
}
