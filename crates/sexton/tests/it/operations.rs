//! Metrics, logs, retention, backups, and a database that is locked or cannot grow.

use std::os::unix::fs::PermissionsExt;
use std::sync::mpsc;

use jiff::Timestamp;
use serde_json::Value;
use sexton_store::testing::TestDatabase;
use sexton_store::{LASTING_KEY, Location, Store, on_both_databases, params};

use crate::server::{Server, TOKEN, eventually};

const STEP: &str = "steps: [{ id: a, run: 'echo hello' }]\n";
const SPENDS: &str =
    r#"steps: [{ id: a, run: 'echo ''{"input_tokens": 7, "cost": 0.25}'' > $SEXTON_USAGE' }]"#;

on_both_databases!(metrics_count_what_happened, old_history_goes_and_what_matters_stays);

impl Server {
    pub fn metric(&self, name: &str) -> f64 {
        let text =
            self.anonymous("GET", "/metrics").bearer_auth(TOKEN).send().unwrap().text().unwrap();
        let value = text.lines().find_map(|line| line.strip_prefix(&format!("sexton_{name} ")));
        value.unwrap_or_else(|| panic!("no {name} in {text}")).parse().unwrap()
    }
}

fn numbers(store: &Store, sql: &str) -> Vec<i64> {
    store.read(|db| db.all(sql, &[], |row| row.get(0))).unwrap()
}

fn metrics_count_what_happened(database: TestDatabase) {
    let server = Server::start(database);
    assert_eq!(Server::answer(server.anonymous("GET", "/metrics")).0, 401);
    server.deploy("spends", SPENDS);
    (0..2).for_each(|_| drop(server.run_when(server.submit("spends"), "succeeded")));
    server.ok("POST", "/workflows/spends/pause", "");
    server.submit("spends");
    for (name, wanted) in [
        (r#"runs_ended_total{status="succeeded"}"#, 2.),
        (r#"runs_ended_total{status="failed"}"#, 0.),
        (r#"runs{state="paused"}"#, 1.),
        (r#"runs{state="queued"}"#, 0.),
        (r#"tokens_total{kind="input"}"#, 14.),
        ("cost_dollars_total", 0.5),
        ("run_lateness_seconds_count", 0.),
        ("healthy", 1.),
        ("nodes", 1.),
    ] {
        assert_eq!(server.metric(name), wanted, "{name}");
    }
    server.deploy("tick", &format!("on: {{ schedule: {{ every: 1s }} }}\n{STEP}"));
    assert_eq!(server.metric(r#"triggers{state="active"}"#), 1.);
    eventually("a slot", || (server.metric("run_lateness_seconds_count") > 0.).then_some(()));
}

#[test]
fn json_logs_are_one_object_a_line() {
    let server = Server::with(TestDatabase::sqlite(), &[], &["--log-format", "json"]);
    server.deploy("job", STEP);
    let id = server.submit("job");
    eventually("the run's record", || server.log().contains("run ended").then_some(()));
    let records = server.log();
    let mut records = records.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert!(
        records.any(|it| it["run"] == id && it["status"] == "succeeded" && it["level"] == "INFO")
    );
}

fn old_history_goes_and_what_matters_stays(database: TestDatabase) {
    let mut server = Server::start(database);
    let grouped = format!("max_concurrent_runs: 1\nconcurrency_group: g\n{SPENDS}");
    for revision in 1..=3 {
        server.ok("PUT", "/workflows/job", format!("{grouped}\n# {revision}"));
        if revision == 2 {
            server.ok("POST", "/workflows/job/pause", "");
            server.submit("job");
            server.ok("POST", "/workflows/job/resume", "");
        }
    }
    server.deploy("held", STEP);
    server.ok("POST", "/workflows/held/pause", "");
    let held = server.submit("held");
    server.deploy("often", STEP);
    let submit = |key: &str| {
        let request =
            server.request("POST", "/workflows/often/runs").header("idempotency-key", key);
        let id = Server::answer(request).1["id"].as_i64().unwrap();
        server.run_when(id, "succeeded");
        id
    };
    let ids = ["a", "b", "c", "d"].map(submit);
    let store = server.store();
    let lasting = format!("{LASTING_KEY}b");
    let rename = "UPDATE run_keys SET key = $1 WHERE key = 'submit/b'";
    store.write(|db| db.execute(rename, &params![&lasting])).unwrap();
    let notify = "INSERT INTO notifications (workflow, trigger_id, kind, title, body, count, first_at, at, read_at)
        VALUES ('w', '', 'missed', '', '', 1, 1, 1, 1), ('w', '', 'missed', '', '', 2, 1, 1, NULL)";
    store.write(|db| db.execute(notify, &[])).unwrap();

    let config = "[retention]\nruns = '1s'\naudit = '1s'\nkeep_latest = 2";
    server.folder.write("sexton.toml", config);
    server.restart();
    let of_often = format!("FROM logs WHERE run_id >= {} ORDER BY run_id", ids[0]);
    let (logs, executions) = (of_often.clone(), of_often.replace("logs", "executions"));
    for (sql, wanted) in [
        (
            &*format!("SELECT id FROM runs WHERE id >= {held} ORDER BY id"),
            vec![held, ids[2], ids[3]],
        ),
        (&*format!("SELECT run_id {logs}"), ids[2..].to_vec()),
        (&*format!("SELECT run_id {executions}"), ids[2..].to_vec()),
        ("SELECT run_id FROM run_keys ORDER BY run_id", ids[1..].to_vec()),
        ("SELECT revision FROM definitions WHERE version IS NULL ORDER BY revision", vec![2, 3]),
        ("SELECT count FROM notifications", vec![2]),
        ("SELECT count(*) FROM concurrency_groups", vec![0]),
        ("SELECT count(*) FROM audit", vec![0]),
        ("SELECT count(*) FROM tallies", vec![0]),
        ("SELECT cost FROM ledger", vec![250_000_000]),
    ] {
        eventually(sql, || (numbers(&store, sql) == wanted).then_some(()));
    }
    assert_eq!(server.runs("workflow=job")[0]["status"], "succeeded");
}

#[test]
fn an_unreadable_run_keeps_only_its_own_workflows_drafts() {
    let server = Server::start(TestDatabase::sqlite());
    for name in ["broken", "whole"] {
        for draft in ["old", "new"] {
            server.ok(
                "PUT",
                &format!("/workflows/{name}"),
                format!("description: {draft}\n{STEP}"),
            );
        }
    }
    server.run_when(server.submit("broken"), "succeeded");
    let store = server.store();
    let expired = || store.read(|db| db.expired_drafts(Timestamp::now())).unwrap();
    let of_both = expired();
    assert_eq!(of_both.len(), 2);
    store.write(|db| db.execute("UPDATE runs SET body = '7'", &[])).unwrap();
    assert_eq!(expired(), of_both[1..]);
}

#[test]
fn a_backfills_runs_are_as_old_as_their_end() {
    let server = Server::start(TestDatabase::sqlite());
    server.deploy("job", &format!("on: {{ schedule: {{ cron: 0 0 29 2 * }} }}\n{STEP}"));
    let began = Timestamp::now();
    server.exits(0, "backfill job --from 2001-01-01 --until 2009-01-01 --yes --wait");
    let store = server.store();
    let expired = |before| store.read(|db| db.expired_runs(0, before, 0)).unwrap().runs.len();
    assert_eq!((expired(began), expired(Timestamp::now())), (0, 2));
}

#[test]
fn space_is_given_back_while_the_server_runs() {
    let mut server = Server::start(TestDatabase::sqlite());
    server.deploy("loud", "steps: [{ id: a, run: 'seq 120000' }]");
    (0..8).for_each(|_| drop(server.run_when(server.submit("loud"), "succeeded")));
    let files = [server.file(), server.file().with_extension("db-wal")];
    let size =
        || files.iter().filter_map(|file| file.metadata().ok()).map(|it| it.len()).sum::<u64>();
    assert!(size() > 10_000_000, "{}", size());
    let config = "retention = { runs = '1s', keep_latest = 0 }";
    server.folder.write("sexton.toml", config);
    server.restart();
    eventually("the files to shrink", || (size() < 2_000_000).then_some(()));
    assert_eq!(server.health(), 200);
}

#[test]
fn a_backup_of_a_busy_server_is_restored() {
    let tick = format!("on: {{ schedule: {{ every: 1s }} }}\n{STEP}");
    let mut server =
        Server::with(TestDatabase::sqlite(), &[("text.db", STEP), ("empty.db", "")], &[]);
    server.deploy("tick", &tick);
    let before = server.submit("tick");
    server.run_when(before, "succeeded");
    server.exits(0, "backup copy.db");
    let copy = server.folder.path().join("copy.db");
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o077, 0);
    assert!(server.exits(1, "backup copy.db").stderr.contains("exists"));
    server.deploy("later", STEP);
    assert!(server.exits(1, "restore copy.db --yes").stderr.contains("another Sexton server"));
    let identity = server.store().id;

    server.kill();
    let bytes = std::fs::read(&copy).unwrap();
    std::fs::write(copy.with_file_name("cut.db"), &bytes[..bytes.len() / 2]).unwrap();
    for bad in ["text.db", "empty.db", "cut.db"] {
        server.exits(1, &format!("restore {bad} --yes"));
    }
    server.exits(2, "restore copy.db");
    let replaced = server.json("restore copy.db --yes --paused")["replaced"].clone();
    assert!(std::fs::read(&copy).unwrap() == bytes);
    let earlier = std::path::Path::new(replaced.as_str().unwrap()).join("sexton.db");
    let earlier = Store::open(Location::Sqlite(earlier), Default::default()).unwrap();
    assert_eq!(numbers(&earlier, "SELECT count(*) FROM workflows"), [2]);

    server.restart();
    assert_eq!(server.exits(0, &format!("logs {before}")).stdout, "hello\n");
    server.exits(1, "workflows show later");
    server.run_when(server.submit("tick"), "paused");
    assert_ne!(server.store().id, identity);
    server.deploy("new", &format!("project: unknown-to-the-backup\n{STEP}"));
    let held = server.submit("new");
    server.run_when(held, "paused");
    server.exits(0, "resume --all --yes");
    server.run_when(held, "succeeded");
}

/// A run whose step waits for the file `go`, and counts its executions in the file `ran`.
fn start_waiting_run(server: &Server) -> i64 {
    let folder = server.folder.path().display();
    let script = "until [ -e go ]; do sleep .05; done; echo done; echo >> ran";
    server.deploy(
        "waits",
        &format!("steps: [{{ id: a, working_dir: '{folder}', run: '{script}' }}]"),
    );
    let id = server.submit("waits");
    server.run_when(id, "running");
    id
}

/// Lets the step end while the database cannot be written, and checks that a submission is refused.
fn finish_in_the_outage(server: &Server) {
    server.folder.write("go", "");
    let (status, problem) = server.call("POST", "/workflows/waits/runs", "");
    assert!(
        status == 503 && problem["detail"].to_string().contains("nothing was done"),
        "{problem}"
    );
    eventually("the health check to fail", || (server.health() == 503).then_some(()));
    assert!(server.metric("healthy") == 0. && server.metric("pass_failures_total") > 0.);
    assert_eq!(server.runs("workflow=waits")[0]["status"], "running");
}

fn assert_recovers(server: &Server, id: i64) {
    server.run_when(id, "succeeded");
    assert_eq!((server.health(), server.runs("workflow=waits").len()), (200, 1));
    assert_eq!(server.exits(0, &format!("logs {id}")).stdout, "done\n");
    assert_eq!(server.folder.read("ran"), "\n");
    server.run_when(server.submit("waits"), "succeeded");
}

#[test]
fn a_locked_database_loses_nothing() {
    let server = Server::start(TestDatabase::sqlite());
    let (id, store) = (start_waiting_run(&server), server.store());
    let ((locked, is_locked), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let holder = std::thread::spawn(move || {
        store.write(|_| {
            locked.send(()).unwrap();
            Ok::<_, sexton_store::Error>(released.recv().is_err())
        })
    });
    is_locked.recv().unwrap();
    finish_in_the_outage(&server);
    drop(release);
    holder.join().unwrap().unwrap();
    assert_recovers(&server, id);
}

/// Under a file size limit of zero every write fails, that of the server's own log too.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_loses_nothing() {
    let server = Server::start(TestDatabase::sqlite());
    let id = start_waiting_run(&server);
    let limit = |bytes: &str| {
        let flags = [format!("--pid={}", server.id()), format!("--fsize={bytes}:")];
        assert!(std::process::Command::new("prlimit").args(flags).status().unwrap().success());
    };
    limit("0");
    finish_in_the_outage(&server);
    limit("unlimited");
    assert_recovers(&server, id);
}
