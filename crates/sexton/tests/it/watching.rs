//! The watched folder.

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::{Server, eventually};

on_both_databases!(files_are_followed_through_edits_moves_and_removal);

const DAILY: &str = "on: { schedule: { id: daily, at: '09:00' } }\nsteps: [{ run: 'true' }]\n";

fn write(server: &Server, name: &str, text: &str) {
    std::fs::write(server.folder.path().join("workflows").join(name), text).unwrap();
}

#[track_caller]
fn when(server: &Server, name: &str, key: &str, value: Value) -> Value {
    eventually(&format!("{key} of {name} to be {value}"), || {
        let (status, workflow) = server.call("GET", &format!("/workflows/{name}"), "");
        (status == 200 && workflow[key] == value).then_some(workflow)
    })
}

fn files_are_followed_through_edits_moves_and_removal(database: TestDatabase) {
    let named = format!("name: report\n{DAILY}");
    let files = [
        ("workflows/a.yaml", &*named),
        ("workflows/bad.yaml", "steps:\n  - rnu: x\n"),
        ("workflows/_data/x.yaml", "[]"),
    ];
    let server = Server::with(database, &files, &[]);
    assert_eq!(server.get("/workflows")["items"].as_array().unwrap().len(), 1);
    assert!(
        server.log().contains("bad.yaml is not valid, so it is not deployed: line 2"),
        "{}",
        server.log()
    );
    server.ok("POST", "/workflows/report/triggers/daily/pause", "");

    write(&server, "a.yaml", &named.replace("09:00", "25:00"));
    eventually("the complaint", || {
        server.log().contains("its last good version keeps running").then_some(())
    });
    assert_eq!(server.get("/workflows/report")["version"], 1);

    write(&server, "a.yaml", &named.replace("09:00", "10:00"));
    assert_eq!(when(&server, "report", "version", json!(2))["triggers"][0]["state"], "paused");

    write(&server, "twin.yaml", &named);
    eventually("the clash", || server.log().contains("already defines `report`").then_some(()));
    let folder = server.folder.path().join("workflows");
    std::fs::remove_file(folder.join("twin.yaml")).unwrap();

    std::fs::rename(folder.join("a.yaml"), folder.join("b.yaml")).unwrap();
    let moved = eventually("the move", || {
        Some(server.get("/workflows/report"))
            .filter(|it| it["file"].as_str().unwrap().ends_with("b.yaml"))
    });
    assert_eq!(moved["version"], 2);
    assert_eq!(server.call("DELETE", "/workflows/report", "").0, 409);

    std::fs::remove_file(folder.join("b.yaml")).unwrap();
    assert_eq!(when(&server, "report", "version", Value::Null)["triggers"], json!([]));
    server.ok("DELETE", "/workflows/report", "");
}

#[test]
fn files_may_trade_their_names() {
    let named = |name: &str, file: &str| format!("# {file}\nname: {name}\n{DAILY}");
    let files = [("workflows/a.yaml", &*named("x", "a")), ("workflows/b.yaml", &*named("y", "b"))];
    let mut server = Server::with(TestDatabase::sqlite(), &files, &[]);
    server.ok("POST", "/workflows/x/triggers/daily/pause", "");
    server.kill();
    write(&server, "a.yaml", &named("y", "a"));
    write(&server, "b.yaml", &named("x", "b"));
    server.restart();
    let traded = server.get("/workflows/x");
    assert!(traded["file"].as_str().unwrap().ends_with("b.yaml"), "{}", server.log());
    assert_eq!(traded["triggers"][0]["state"], "paused");
    assert_eq!(server.get("/notifications")["items"], json!([]));

    write(&server, "a.yaml", &named("z", "a"));
    when(&server, "y", "version", Value::Null);
    assert_eq!(server.get("/workflows/z")["version"], 1);
}

#[test]
fn a_restart_undoes_no_roll_back_or_live_window_and_notices_what_went_meanwhile() {
    let windowed =
        format!("{DAILY}run_window: {{ time_zone: UTC, regular_hours: [mon 09:00-17:00] }}\n");
    let files = [("workflows/a.yaml", &*windowed), ("workflows/b.yaml", DAILY)];
    let mut server = Server::with(TestDatabase::sqlite(), &files, &[]);
    server.ok(
        "PUT",
        "/workflows/a/run-window",
        "{ time_zone: Asia/Tokyo, regular_hours: [tue 09:00-17:00] }",
    );
    write(&server, "a.yaml", &windowed.replace("'09:00'", "'10:00'"));
    when(&server, "a", "version", json!(2));
    server.ok("POST", "/workflows/a/deploy", json!({ "version": 1 }));

    server.kill();
    std::fs::remove_file(server.folder.path().join("workflows/b.yaml")).unwrap();
    server.restart();
    let kept = server.get("/workflows/a");
    assert_eq!(
        (&kept["version"], &kept["run_window"]["time_zone"]),
        (&json!(1), &json!("Asia/Tokyo"))
    );
    assert_eq!(server.get("/workflows/b")["version"], Value::Null);

    write(&server, "a.yaml", DAILY);
    when(&server, "a", "run_window", Value::Null);
}

#[test]
fn what_fell_due_while_the_server_was_down_runs_as_the_files_say_now() {
    let saying = |word: &str| {
        format!(
            "on: {{ schedule: {{ every: 1s }} }}\npolicy: {{ overlap: allow }}\nsteps: [{{ run: echo {word} >> ../said }}]"
        )
    };
    let files = [
        ("workflows/edited.yaml", &*saying("old")),
        ("workflows/removed.yaml", &*saying("removed")),
    ];
    let mut server = Server::with(TestDatabase::sqlite(), &files, &[]);
    server.signal("TERM");
    assert!(server.wait());
    write(&server, "edited.yaml", &saying("new"));
    std::fs::remove_file(server.folder.path().join("workflows/removed.yaml")).unwrap();
    write(&server, "../said", "");
    std::thread::sleep(std::time::Duration::from_millis(2100));

    server.restart();
    let said = eventually("the overdue slots", || {
        Some(server.folder.read("said")).filter(|said| said.lines().count() > 2)
    });
    assert!(said.lines().all(|line| line == "new"), "{said}");
    assert_eq!(server.runs("workflow=removed").last().unwrap()["status"], "missed");
}
