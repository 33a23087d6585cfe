//! The server's previews, `why`, the overview and the timeline.

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::calendars::day;
use crate::server::{Server, eventually, http_client};
use crate::shortcuts::column;

fn workflow(schedule: &str) -> String {
    format!("{{on: {{schedule: {{id: main, {schedule}}}}}, steps: [{{id: work, run: 'true'}}]}}")
}

fn sum(numbers: impl IntoIterator<Item = Value>) -> u64 {
    numbers.into_iter().map(|number| number.as_u64().unwrap()).sum()
}

#[test]
fn previews_name_faults_at_their_fields_and_store_nothing() {
    let server = Server::start(TestDatabase::sqlite());
    let checked = server.ok("POST", "/preview/workflow?name=x", "steps:\n  - id: a\n    rnu: ls\n");
    assert!(column(&checked["errors"], "line").contains(&json!(3)), "{checked}");
    let trigger = |body: Value| server.ok("POST", "/preview/trigger?from=2025-12-23&limit=2", body);
    assert_eq!(trigger(json!({ "at": "25:00" }))["errors"][0]["path"], "at");

    let calendar = json!({ "skip_on": "fi_public_holidays", "shift": "next_business_day" });
    let shifted = trigger(
        json!({ "at": "08:00", "days": "weekdays", "timezone": "Europe/Helsinki", "calendar": calendar }),
    );
    assert_eq!(
        column(&shifted["next"], "at"),
        ["2025-12-23T08:00:00+02:00", "2025-12-29T08:00:00+02:00"]
    );
    let counts =
        ["runs", "shifted_away", "shifted_in"].map(|key| json!(column(&shifted["days"], key)[..5]));
    assert_eq!(counts, [json!([1, 0, 0, 0, 1]), json!([0, 1, 1, 1, 0]), json!([0, 0, 0, 0, 3])]);
    // A slot from before the schedule was saved is not shifted to a later day.
    let late = server.ok(
        "POST",
        "/preview/trigger?from=2025-12-27",
        json!({ "at": "08:00", "days": "fri", "calendar": calendar }),
    );
    assert_eq!(
        (&late["next"][0]["at"], &late["days"][0]["date"]),
        (&json!("2026-01-02T08:00:00+00:00"), &json!("2026-01-02"))
    );
    let dense = trigger(json!({ "every": "1s", "timezone": "Europe/Helsinki" }));
    assert_eq!(sum(column(&dense["days"], "runs")), 366 * 86_400);

    let overlapping = trigger(
        json!({ "cron": ["*/2 * * * * *", "*/3 * * * * *"], "timezone": "Europe/Helsinki" }),
    );
    assert_eq!(sum(column(&overlapping["days"], "runs")), 366 * 1440 * 40);

    let window = json!({ "time_zone": "Asia/Tokyo", "regular_hours": "mon-fri 07:00-17:00" });
    let open = server.ok("POST", "/preview/run-window?from=2027-01-08&until=2027-01-12", window);
    assert_eq!(
        column(&open["periods"], "from"),
        ["2027-01-08T07:00:00+09:00", "2027-01-11T07:00:00+09:00"]
    );
    assert_eq!(server.get("/workflows")["items"], json!([]));
}

#[test]
fn upcoming_runs_and_deploy_previews_follow_the_real_triggers() {
    let server = Server::start(TestDatabase::sqlite());
    let bounds = format!("start: {}, end: {}", day(2), day(3));
    let at = |days, time: &str| json!(format!("{}T{time}:00+00:00", day(days)));
    let changes = |query: &str, text: &str| {
        let slots =
            &server.ok("POST", &format!("/workflows/w/deploy-preview{query}"), text)["slots"];
        column(slots, "change").into_iter().zip(column(slots, "at")).collect::<Vec<_>>()
    };
    let first = workflow(&format!("at: ['09:00', '15:00'], {bounds}"));
    assert_eq!(changes("", &first).len(), 4);
    server.deploy("w", &first);
    assert_eq!(changes("", ""), []);

    let until = json!({ "until": format!("{}T00:00:00Z", day(3)) });
    server.ok("POST", "/workflows/w/triggers/main/pause?run_time=09:00", until);
    let upcoming = column(&server.get("/workflows/w/upcoming")["items"], "at");
    assert_eq!(upcoming, [at(2, "15:00"), at(3, "09:00"), at(3, "15:00")]);
    let file = server.get("/workflows/w/upcoming.ics");
    assert_eq!(file.as_str().unwrap().matches("BEGIN:VEVENT").count(), 3);

    server.ok("PUT", "/workflows/w", workflow(&format!("at: '15:00', {bounds}")));
    assert_eq!(changes("", ""), [(json!("removed"), at(3, "09:00"))]);
    server.ok("POST", "/workflows/w/deploy", "");
    let added = [2, 3].map(|days| (json!("added"), at(days, "09:00")));
    assert_eq!(changes("?version=1", ""), added);
    server.ok("POST", "/workflows/w/triggers/main/pause", "");
    assert_eq!(changes("?version=1", ""), []);
}

fn what_has_run_shows_in_why_the_overview_and_the_timeline(database: TestDatabase) {
    let server = Server::start(database);
    server.deploy("tick", &workflow("every: 1s, policy: {overlap: allow}"));
    server.deploy("daily", &workflow(&format!("at: '12:00', start: {}", day(2))));
    let run = eventually("a run", || server.runs("workflow=tick&status=succeeded").pop());
    let range = format!("from={}&until={}", day(-1), day(4));
    let dense = &server.get(&format!("/timeline?{range}&workflow=tick"))["items"][0];
    assert!(dense["bucketed"] == true && sum(column(&dense["marks"], "count")) > 3 * 86_400);

    server.ok("POST", "/workflows/tick/triggers/main/pause", json!({ "why": "Audit" }));
    let runs = eventually("every run to end", || {
        Some(server.runs("workflow=tick"))
            .filter(|runs| runs.iter().all(|run| run["status"] == "succeeded"))
    });
    let why =
        server.get(&format!("/workflows/tick/why?at={}", run["scheduled_for"].as_str().unwrap()));
    assert_eq!(column(&why["runs"], "id"), [run["id"].clone()]);
    assert_eq!(why["runs"][0]["gates"].as_array().unwrap().len(), 8);
    for (name, time, said) in [
        ("tick", "tomorrow", "paused by token:admin (Audit)"),
        ("tick", "2020-01-01 09:00", "first deployed on"),
        ("daily", &format!("{} 12:00", day(2)), "It will run on"),
    ] {
        let done = server.sexton(&["why", name, time]);
        assert!(
            done.stdout.lines().next().is_some_and(|it| it.contains(said)),
            "{}{}",
            done.stdout,
            done.stderr
        );
    }

    let overview = server.get("/overview?zone=Asia/Kathmandu");
    assert_eq!(overview["triggers"], json!({ "active": 1, "paused": 1, "stopped": 0, "ended": 0 }));
    assert_eq!((&overview["runs"], &overview["success_rate"]), (&json!(runs.len()), &json!(1.0)));
    assert_eq!(sum(column(&overview["days"], "runs")), runs.len() as u64);
    assert_eq!(overview["next"]["workflow"], "daily");
    assert_eq!(server.get("/overview?project=other")["runs"], 0);

    let page = server.get(&format!("/timeline?{range}&limit=1"));
    assert_eq!(column(&page["items"][0]["marks"], "kind"), ["upcoming", "upcoming"]);
    let page = server.get(&format!("/timeline?{range}&cursor={}", page["next"].as_str().unwrap()));
    assert_eq!(column(&page["items"][0]["marks"], "run_id"), column(&json!(runs), "id"));
    let load = server.get(&format!("/timeline/load?{range}"));
    let totals = ["runs", "upcoming"].map(|key| sum(load[key].as_array().unwrap().clone()));
    assert_eq!(totals, [runs.len() as u64, 2]);
    assert_eq!(server.call("GET", "/timeline?from=2027-01-01&until=2028-01-01", "").0, 422);
    assert_eq!(server.sexton(&["nodes", "--json"]).json()[0]["slots"], 256);
}

fn a_row_with_many_runs_counts_them_by_status(database: TestDatabase) {
    let server = Server::start(database);
    let steps = "steps: [{id: work, run: 'sleep 600'}]";
    server.deploy(
        "busy",
        &format!("{{on: {{schedule: {{id: main, once: 2099-01-01T00:00}}}}, {steps}}}"),
    );
    for _ in 0..202 {
        server.ok("POST", "/workflows/busy/triggers/main/run", "");
    }
    let marks = server.get("/timeline")["items"][0]["marks"].as_array().unwrap().clone();
    let count = |status: &str| {
        sum(marks.iter().filter(|it| it["status"] == status).map(|it| it["count"].clone()))
    };
    assert_eq!(["running", "skipped", "succeeded"].map(count), [1, 201, 0]);
}

on_both_databases!(
    what_has_run_shows_in_why_the_overview_and_the_timeline,
    a_row_with_many_runs_counts_them_by_status,
);

#[test]
fn triggers_and_their_load_come_in_pages_that_meet_every_filter() {
    let server = Server::start(TestDatabase::sqlite());
    let once = format!("once: '{}T12:00'", day(2));
    let on = format!("on: {{schedule: [{{id: z, {once}}}, {{id: y, {once}}}]}}");
    for name in ["a", "d"] {
        server.deploy(name, &format!("{on}\nsteps: [{{run: 'true'}}]"));
    }
    for name in ["b", "c"] {
        server.deploy(name, "on: {after: {workflow: a}}\nsteps: [{run: 'true'}]");
    }
    let pages = |path: &str| {
        let next = |page: &Value| Some(format!("{path}&cursor={}", page["next"].as_str()?));
        let follow = |page: &Value| next(page).map(|path| server.get(&path));
        Value::from_iter(std::iter::successors(Some(server.get(path)), follow))
    };
    let listed = column(&pages("/triggers?kind=schedule&limit=1"), "items");
    let places: Vec<_> = listed.iter().map(|it| json!([it[0]["workflow"], it[0]["id"]])).collect();
    assert_eq!(json!(places), json!([["a", "y"], ["a", "z"], ["d", "y"], ["d", "z"]]));
    for filter in ["project=other", "search=d"] {
        assert_eq!(server.get(&format!("/triggers?workflow=a&{filter}"))["items"], json!([]));
    }

    let load = pages(&format!("/timeline/load?from={}&limit=3", day(0)));
    assert_eq!(column(&load, "schedules"), [3, 1]);
    let upcoming = column(&load, "upcoming").into_iter();
    assert_eq!(upcoming.map(|it| sum(it.as_array().unwrap().clone())).collect::<Vec<_>>(), [3, 1]);
}

#[test]
fn the_demo_is_alive_marked_open_by_its_link_and_gone_afterwards() {
    let mut server = Server::with(TestDatabase::sqlite(), &[], &["--demo"]);
    let log = eventually("the greeting", || Some(server.log()).filter(|log| log.contains("Next")));
    let line = |label: &str| log.split_once(label).unwrap().1.split_whitespace().next().unwrap();
    assert_eq!(server.get("/installation")["demo"], true);
    let overview = server.get("/overview");
    assert!(overview["runs"].as_u64() > Some(400) && overview["cost"].as_f64() > Some(5.0));
    assert_eq!(
        overview["triggers"],
        json!({ "active": 14, "paused": 1, "stopped": 1, "ended": 0 })
    );
    for status in ["awaiting_approval", "paused", "missed", "rejected", "over_budget"] {
        assert!(!server.runs(&format!("status={status}")).is_empty(), "no run is {status}");
    }
    let failed = server.runs("workflow=crm-sync&status=failed").pop().unwrap();
    let logs = server.get(&format!("/runs/{}/logs", failed["id"]));
    assert_eq!(column(&logs["items"], "stream"), ["stdout", "stderr"]);
    let at_risk = eventually("a deadline at risk", || {
        Some(server.get("/plan")["deadlines"][0].clone()).filter(|it| it["state"] == "at_risk")
    });
    assert_eq!(at_risk["critical_path"], json!(["positions", "risk-model", "regulatory-report"]));
    let message = at_risk["message"].as_str().unwrap();
    assert!(message.contains("custodian") && message.contains("Act by"), "{message}");
    assert!(!message.contains("no history"), "{message}");
    assert!(server.runs("workflow=regulatory-report&status=succeeded").len() > 25);
    let live = server.submit("market-close-report");
    assert_eq!(server.run_when(live, "succeeded")["cost"], 0.31);

    let browser = http_client().redirect(reqwest::redirect::Policy::none()).build().unwrap();
    let open = |link: &str| browser.get(link).send().unwrap();
    assert_eq!(open(&format!("{}0", line("Sign in"))).status(), 404);
    let cookie = open(line("Sign in")).headers()["set-cookie"].to_str().unwrap().to_owned();
    let me =
        server.anonymous("GET", "/api/v1/me").header("cookie", cookie.split(';').next().unwrap());
    assert_eq!(Server::answer(me).1["role"], "admin");
    server.signal("TERM");
    assert!(server.wait());
    assert!(!std::path::Path::new(line("Data")).parent().unwrap().exists());
}
