//! An installation made by a released version opens with all its data, and keeps working.
//!
//! `scripts/make-format-sample.py` makes the samples in `tests/formats`, one folder for each format.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use sexton_store::testing::TestDatabase;
use sexton_store::{Location, on_both_databases};

use crate::server::{Server, eventually};
use crate::{Done, Folder};

on_both_databases!(format_1_opens_whole_and_goes_on);

fn sample(name: &str) -> PathBuf {
    PathBuf::from_iter([env!("CARGO_MANIFEST_DIR"), "tests/formats/1", name])
}

fn psql(url: &str, arguments: &[&str]) -> Done {
    Done::of(Command::new("psql").args(["-X", "-v", "ON_ERROR_STOP=1", url]).args(arguments))
}

/// Starts a server on the sample. Also returns the API answers that the release which made it gave.
fn open_sample(database: TestDatabase) -> (Server, Value) {
    let folder = Folder::with(&[
        (".sexton/secret-key", &"1".repeat(64)),
        ("sexton.toml", "retention = { runs = 'forever', audit = 'forever' }"),
    ]);
    let said = match &database.location {
        Location::Sqlite(_) => {
            std::fs::copy(sample("sqlite.db"), folder.path().join(".sexton/sexton.db")).unwrap();
            sample("sqlite.json")
        }
        Location::Postgres(url) => {
            let loaded = psql(url, &["-f", sample("postgres.sql").to_str().unwrap()]);
            assert_eq!(loaded.code, 0, "{loaded:?}");
            sample("postgres.json")
        }
    };
    let said = serde_json::from_slice(&std::fs::read(said).unwrap()).unwrap();
    (Server::in_folder(database, folder, &[]), said)
}

/// Asserts that `new` has every field and value of `old`. Later releases may add fields.
fn assert_includes(new: &Value, old: &Value, place: &str) {
    match (new, old) {
        (Value::Object(_), Value::Object(fields)) => fields
            .iter()
            .for_each(|(name, old)| assert_includes(&new[name], old, &format!("{place}.{name}"))),
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            new.iter().zip(old).for_each(|(new, old)| assert_includes(new, old, place))
        }
        _ => assert_eq!(new, old, "{place}"),
    }
}

/// The overview is read from sums that the upgrade has to make.
fn assert_overview_agrees_with_the_lists(server: &Server) {
    let made: jiff::Timestamp =
        server.get("/runs/1")["ended_at"].as_str().unwrap().parse().unwrap();
    let hour = jiff::SignedDuration::from_hours(1);
    let (from, until) = (made - hour, made + hour);
    let overview = server.get(&format!("/overview?from={from}&until={until}"));
    let ended = server.runs(&format!("ended_from={from}&ended_until={until}"));
    assert_eq!(overview["runs"], ended.len());
    let counts = overview["schedules"].as_object().unwrap().values();
    let schedules = counts.map(|count| count.as_u64().unwrap() as usize).sum::<usize>();
    assert_eq!(schedules, server.items("/triggers?kind=schedule").len());
}

fn format_1_opens_whole_and_goes_on(database: TestDatabase) {
    let (server, mut said) = open_sample(database);
    // The upgrade gives the company's calendar an end.
    said["answers"]["/calendars/plant"].as_object_mut().unwrap().remove("last_day");
    for (path, old) in said["answers"].as_object().unwrap() {
        assert_includes(&server.get(path), old, path);
    }
    assert_overview_agrees_with_the_lists(&server);
    let covered = server.get("/calendars/plant")["last_day"].as_str().unwrap().to_owned();
    assert!(covered >= crate::calendars::day(90).max("2027-12-31".into()), "{covered}");
    let past = server.ok("PUT", "/calendars/plant", "2020-07-06");
    assert!(past["last_day"].as_str().unwrap() >= &*crate::calendars::day(89), "{past}");
    let as_reader =
        server.anonymous("GET", "/api/v1/me").bearer_auth(said["token"].as_str().unwrap());
    assert_eq!(Server::answer(as_reader).1["role"], "viewer");
    let password = json!({ "name": "editor@example.com", "password": "correct horse battery" });
    let sign_in = server.anonymous("POST", "/api/v1/session").header("origin", &server.url);
    assert!(Server::answer(sign_in.json(&password)).0 < 300);
    assert!(server.items("/providers").iter().any(|provider| provider["name"] == "own"));
    assert_eq!(server.items("/targets")[0]["name"], "ops");

    let ids = |name: &str| {
        Vec::from_iter(
            server.runs(&format!("workflow={name}")).iter().map(|run| run["id"].as_i64().unwrap()),
        )
    };
    let printed = |run| server.run_when(run, "succeeded")["executions"][0]["output"].clone();
    server.ok("POST", "/workflows/orders/resume", "");
    let orders = Vec::from_iter(ids("orders").into_iter().map(printed));
    assert_eq!(orders, ["0 5", "1 10000", "2 5", "3 10000"]);
    let approved = ids("approved")[0];
    server.ok("POST", &format!("/runs/{approved}/approve"), "");
    assert_eq!(printed(approved), "approved");
    server.ok("DELETE", "/workflows/windowed/run-window", "");
    assert_eq!(printed(ids("windowed")[0]), "opened");
    assert_eq!(server.run_when(ids("resumed")[0], "succeeded")["attempts"], 2);
    assert_eq!(printed(server.submit("sketch")), "only a draft");

    // The attached trigger has its inputs, the secret decrypts, and the `after` trigger fires.
    let paid = server.ok("POST", "/workflows/payments/triggers/extra/run", "")["id"].as_i64();
    assert_eq!(printed(paid.unwrap()), "paid 3 with a key of 16");
    assert_eq!(printed(eventually("the report", || ids("report").get(1).copied())), "payments");
    let triggers = server.get("/workflows/payments")["triggers"].clone();
    let states = triggers.as_array().unwrap().iter().map(|it| json!([it["id"], it["state"]]));
    let paused = ["schedule-1", "close", "extra"].map(|id| json!([id, "paused"]));
    assert_eq!(Vec::from_iter(states), paused);
    let since = format!("workflow=ticking&status=succeeded&from={:.0}", jiff::Timestamp::now());
    eventually("the schedule to go on", || server.runs(&since).pop());
}

#[test]
fn a_node_stops_deciding_once_the_format_is_newer_and_says_why() {
    let server = Server::node(TestDatabase::postgres(), &[], &[]);
    server.deploy("tick", "on: { schedule: { every: 1s } }\nsteps: [{ run: 'true' }]");
    eventually("a run", || server.runs("").pop());
    let Location::Postgres(url) = &server.database.location else { unreachable!() };
    assert_eq!(psql(url, &["-c", "LOCK TABLE formats; INSERT INTO formats VALUES (99)"]).code, 0);
    let runs = server.runs("");

    let health =
        || Some(Server::answer(server.anonymous("GET", "/healthz"))).filter(|it| it.0 == 503);
    let refusals = [
        eventually("the health check to fail", health),
        server.call("POST", "/workflows/tick/runs", ""),
        server.call("PUT", "/secrets/KEY", json!({ "value": "some value" })),
    ];
    for (status, problem) in refusals {
        assert!(status == 503 && problem.to_string().contains("upgrade Sexton"), "{problem}");
    }
    eventually("slots to pass", || (server.metric("pass_failures_total") > 9.).then_some(()));
    assert!(server.log().contains("this node has stopped deciding"));
    assert_eq!(server.runs(""), runs);

    // A node of format 1 begins each transaction with this.
    let old = psql(url, &["-c", "SELECT epoch FROM installation"]);
    assert!(old.stderr.contains("upgrade Sexton"), "{old:?}");
}
