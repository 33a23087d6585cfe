//! The watched folder.

use std::io::Write;
use std::os::unix::fs::symlink;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::{Server, eventually};

on_both_databases!(
    files_are_followed_through_edits_moves_and_removal,
    a_folder_that_is_replaced_emptied_or_missing_loses_nothing,
);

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

#[track_caller]
fn when_missing(server: &Server, name: &str) -> Value {
    eventually(&format!("the file of {name} to be missed"), || {
        Some(server.get(&format!("/workflows/{name}"))["missing_file"].clone())
            .filter(|it| !it.is_null())
    })
}

/// Waits until the folder has been scanned again, and earlier changes have been quiet for long
/// enough to be deployed.
#[track_caller]
fn catch_up(server: &Server, marker: &str) {
    write(server, &format!("{marker}.yaml"), DAILY);
    when(server, marker, "version", json!(1));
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
    when_missing(&server, "report");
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
    assert!(server.get("/workflows/b")["missing_file"]["until"].is_string());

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
    // This must be a sleep: two slots must come due while no server runs.
    sleep(Duration::from_millis(2100));

    server.restart();
    let said = eventually("the overdue slots", || {
        Some(server.folder.read("said")).filter(|said| said.lines().count() > 2)
    });
    assert!(said.lines().all(|line| line == "new"), "{said}");
    assert_eq!(server.runs("workflow=removed&status=missed"), [Value::Null; 0]);
    // An undeploy does not wait for the missing file, and records the slots that were due before
    // the file went missing.
    assert_eq!(server.ok("POST", "/workflows/removed/undeploy", "")["file"], Value::Null);
    assert_eq!(server.runs("workflow=removed").last().unwrap()["status"], "missed");
}

fn a_folder_that_is_replaced_emptied_or_missing_loses_nothing(database: TestDatabase) {
    let mut server = Server::with(database, &[("workflows/w.yaml", DAILY)], &["--lease=6s"]);
    let folder = server.folder.path().join("workflows");
    write(&server, "w.yaml", &DAILY.replace("09:00", "10:00"));
    when(&server, "w", "version", json!(2));
    server.ok("POST", "/workflows/w/deploy", json!({ "version": 1 }));
    server.ok("PUT", "/workflows/w/triggers/extra", "at: '11:00'");
    server.ok("POST", "/workflows/w/pause", "");
    let run = server.ok("POST", "/workflows/w/triggers/daily/run", "")["id"].as_i64().unwrap();
    let put_back = |server: &Server| {
        server.folder.write("workflows/w.yaml", &DAILY.replace("09:00", "10:00"));
        let back = when(server, "w", "missing_file", Value::Null);
        assert_eq!((&back["version"], &back["waiting_runs"]), (&json!(1), &json!(1)), "{back}");
        assert_eq!(back["triggers"][1]["state"], "active");
    };
    let notified = |server: &Server, words: &str| {
        eventually(words, || server.get("/notifications").to_string().find(words));
    };

    std::fs::remove_dir_all(&folder).unwrap();
    assert_eq!(when_missing(&server, "w")["until"], Value::Null);
    notified(&server, "is missing");
    let why = server.get("/workflows/w/why?at=2049-01-04")["summary"].to_string();
    assert!(why.contains("file is missing"), "{why}");
    assert_eq!(server.get("/workflows/w/triggers/daily")["next_run"], Value::Null);
    put_back(&server);

    server.kill();
    std::fs::remove_file(folder.join("w.yaml")).unwrap();
    server.restart();
    notified(&server, "is empty");
    server.kill();
    std::fs::remove_dir(&folder).unwrap();
    server.arguments.push("workflows".into());
    server.restart();
    server.arguments.pop();
    assert_eq!(when_missing(&server, "w")["until"], Value::Null);

    // Once the folder holds another workflow, the missing file's ten minutes of grace begin. A
    // restart does not reset them.
    server.folder.write("workflows/other.yaml", DAILY);
    let until = eventually("a deadline", || {
        Some(when_missing(&server, "w")).filter(|it| it["until"].is_string())
    });
    server.restart();
    assert_eq!(when_missing(&server, "w"), until);
    server.kill();
    write(&server, "w.yaml", &DAILY.replace("09:00", "10:00"));
    server.restart();
    put_back(&server);

    std::fs::remove_file(folder.join("w.yaml")).unwrap();
    when_missing(&server, "w");
    write(&server, "w.yaml", "steps: [{ rnu: x }]\n");
    notified(&server, "its last good version keeps running");
    server.ok("POST", "/workflows/w/resume", "");
    server.run_when(run, "succeeded");
}

#[test]
fn a_node_that_loses_its_folder_does_not_stop_the_others() {
    let files = [("workflows/w.yaml", DAILY)];
    let a = Server::node(TestDatabase::postgres(), &files, &[]);
    let b = Server::node(a.database.shared(), &files, &[]);
    std::fs::remove_dir_all(b.folder.path().join("workflows")).unwrap();
    eventually("the notification", || a.get("/notifications").to_string().find("is missing"));
    assert_eq!(when(&a, "w", "missing_file", Value::Null)["version"], 1);
    a.run_when(a.submit("w"), "succeeded");
}

#[test]
#[cfg(target_os = "linux")]
fn a_half_written_file_is_not_deployed() {
    let text =
        |word: &str| format!("steps:\n  - run: echo {word}\n  - run: echo /data/cache/old\n");
    let mut server = Server::with(TestDatabase::sqlite(), &[("workflows/w.yaml", &text("a"))], &[]);
    let path = server.folder.path().join("workflows/w.yaml");
    let is_at = |server: &Server, version: u32, word: &str| {
        assert_eq!(when(server, "w", "version", json!(version))["source"], text(word));
    };

    // The writer keeps the file open, and stalls after a whole line, also across a restart.
    let (whole, mut file) = (text("b"), std::fs::File::create(&path).unwrap());
    let (first, rest) = whole.split_at(whole.rfind("  - run").unwrap());
    file.write_all(first.as_bytes()).unwrap();
    catch_up(&server, "one");
    server.restart();
    catch_up(&server, "two");
    is_at(&server, 1, "a");
    file.write_all(rest.as_bytes()).unwrap();
    drop(file);
    is_at(&server, 2, "b");

    // The writer closes the file in the middle of a line, and finishes it much later.
    write(&server, "w.yaml", text("c").strip_suffix("/cache/old\n").unwrap());
    eventually("the complaint", || server.log().find("as if half written"));
    is_at(&server, 2, "b");
    let mut file = std::fs::File::options().append(true).open(&path).unwrap();
    file.write_all(b"/cache/old\n").unwrap();
    drop(file);
    is_at(&server, 3, "c");

    // A file is deployed even if it lacks a final line break, or its modification time was set.
    write(&server, "bare.yaml", "steps:\n  - run: echo");
    write(&server, "w.yaml", &text("d"));
    let times = std::fs::FileTimes::new().set_modified(std::time::UNIX_EPOCH);
    std::fs::File::open(&path).unwrap().set_times(times).unwrap();
    is_at(&server, 4, "d");
    when(&server, "bare", "version", json!(1));
}

#[test]
fn files_that_are_no_workflows_raise_nothing_and_are_never_quoted() {
    let files = [
        ("workflows/w.yaml", DAILY),
        ("workflows/report.json", r#"{"PRIVATE": 1, "steps": [{"command": "x", "exit": 0}]}"#),
        ("workflows/node_modules/x/package.json", r#"{"name": "PRIVATE"}"#),
        ("workflows/node_modules/x/ci.yaml", DAILY),
    ];
    let server = Server::with(TestDatabase::sqlite(), &files, &[]);
    write(&server, "cut.json", r#"{"rows": ["PRIVATE", "#);
    write(&server, "notes.yaml", "PRIVATE text");
    catch_up(&server, "marker");
    assert_eq!(server.get("/notifications")["items"], json!([]));
    assert_eq!(server.get("/workflows")["items"].as_array().unwrap().len(), 2);
    let checked = server.sexton(&["check", "workflows"]);
    assert!(checked.code == 0 && !format!("{checked:?}").contains("PRIVATE"), "{checked:?}");

    write(&server, "w.yaml", "PRIVATE: text\n");
    let told = eventually("the complaint", || {
        Some(server.get("/notifications").to_string()).filter(|it| it.contains("keeps running"))
    });
    assert!(!(told + &server.log()).contains("PRIVATE"));
}

#[test]
fn links_are_followed_through_every_swap() {
    let mut server = Server::start(TestDatabase::sqlite());
    let home = server.folder.path().to_owned();
    let point = |link: &str, target: String| {
        symlink(home.join(target), home.join("next")).unwrap();
        std::fs::rename(home.join("next"), home.join(link)).unwrap();
    };
    let text = |number: u32| format!("# {number}\n{DAILY}");
    for number in 1..=3 {
        server.folder.write(&format!("release-{number}/top.yaml"), &text(number));
        server.folder.write(&format!("checkout-{number}/linked.yaml"), &text(number));
        point(&format!("release-{number}/team"), "checkout".into());
        point(&format!("release-{number}/up"), ".".into());
    }
    point("workflows", "release-1".into());
    point("checkout", "checkout-1".into());
    server.restart();
    for number in 2..=3 {
        point("workflows", format!("release-{number}"));
        when(&server, "top", "version", json!(number));
        point("checkout", format!("checkout-{number}"));
        when(&server, "linked", "version", json!(number));
    }
    server.folder.write("checkout-3/linked.yaml", &text(4));
    let linked = when(&server, "linked", "version", json!(4));
    assert!(linked["file"].as_str().unwrap().ends_with("workflows/team/linked.yaml"));
    assert_eq!(server.get("/notifications")["items"], json!([]));
}
