//! The files that steps keep with their runs.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use sexton_store::testing::TestDatabase;
use sexton_store::{Location, on_both_databases};

use crate::Folder;
use crate::server::{Server, eventually};

on_both_databases!(
    a_failed_steps_artifacts_are_listed_and_fetched,
    artifacts_go_with_the_last_run_that_has_them,
    each_item_keeps_its_own_artifacts,
);

/// Bytes that are not text, and differ from part to part.
pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    bytes
}

impl Server {
    #[track_caller]
    pub fn artifact(&self, run: i64, path: &str) -> Vec<u8> {
        let response = self.request("GET", &format!("/runs/{run}/artifacts/{path}")).send();
        response.unwrap().error_for_status().unwrap().bytes().unwrap().into()
    }

    fn artifact_paths(&self, run: i64) -> Vec<Value> {
        let listed = self.items(&format!("/runs/{run}/artifacts"));
        listed.iter().map(|artifact| artifact["path"].clone()).collect()
    }

    pub fn rows(&self, table: &str) -> i64 {
        let sql = format!("SELECT count(*) FROM {table}");
        self.store().read(|db| db.one(&sql, &[], |row| row.get(0))).unwrap().unwrap()
    }
}

fn a_failed_steps_artifacts_are_listed_and_fetched(database: TestDatabase) {
    let flow = r#"
steps:
  - { id: first, run: "mkdir out; echo old > out/page.html", artifacts: [out/, none.txt] }
  - id: second
    working_dir: out
    run: |
      echo '<script>' > page.html; cp ~/large "ä #$SEXTON_RUN_ID?.bin"; chmod +x *.bin; touch empty other
      exit 3
    artifacts: ["*.html", "ä #{{ run.id }}?.bin", empty]"#;
    let (server, large) = (Server::start(database), noise((5 << 20) + 1));
    fs::write(server.folder.path().join("large"), &large).unwrap();
    server.deploy("w", flow);
    let run = server.submit("w");
    assert_eq!(server.run_when(run, "failed")["executions"][1]["reason"], "exit_code");
    assert!(server.exits(0, &format!("logs {run}")).stdout.contains("no file matches `none.txt`"));

    let odd = format!("out/ä #{run}?.bin");
    assert_eq!(server.artifact_paths(run), ["out/empty", "out/page.html", &odd]);
    let page = server.get(&format!("/runs/{run}/artifacts?limit=1"));
    let empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    assert_eq!(page["items"][0]["sha256"], empty);
    let next = format!("/runs/{run}/artifacts?cursor={}", page["next"].as_str().unwrap());
    let item = &server.items(&next)[0];
    assert_eq!((&item["size"], &item["step"]), (&json!(9), &json!("second")));

    let url = format!("/runs/{run}/artifacts/out/page.html");
    let response = server.request("GET", &url).send().unwrap();
    for (name, value) in [
        ("content-type", "application/octet-stream"),
        ("content-disposition", "attachment; filename*=UTF-8''page.html"),
        ("content-security-policy", "default-src 'none'; sandbox"),
        ("x-content-type-options", "nosniff"),
    ] {
        assert_eq!(response.headers()[name], value);
    }
    assert_eq!(server.artifact(run, "out%2Fpage.html"), b"<script>\n");
    assert_eq!(Server::answer(server.anonymous("GET", &format!("/api/v1{url}"))).0, 401);
    assert_eq!(server.call("GET", &format!("/runs/{run}/artifacts/out/other"), "").0, 404);

    assert!(server.exits(0, &format!("artifacts {run} --list")).stdout.contains("5.0 MiB"));
    server.exits(0, &format!("artifacts {run} --to got"));
    let got = server.folder.path().join("got").join(odd);
    assert!(fs::read(&got).unwrap() == large);
    assert_ne!(got.metadata().unwrap().permissions().mode() & 0o100, 0);
    server.folder.write("got/out/empty", "mine");
    assert!(server.exits(1, &format!("artifacts {run} --to got")).stderr.contains("--force"));
    assert_eq!(server.folder.read("got/out/empty"), "mine");
    assert_eq!(server.json(&format!("artifacts {run} ./out/empty --to got --force"))[0]["size"], 0);
    assert!(server.exits(1, &format!("artifacts {run} ou")).stderr.contains("no artifact `ou`"));
}

fn artifacts_go_with_the_last_run_that_has_them(database: TestDatabase) {
    let settings = "[retention]\nruns = '1s'\nkeep_latest = 1";
    let server = Server::with(database, &[("sexton.toml", settings)], &[]);
    server.deploy("w", "steps: [{ run: 'seq 300000 > a', artifacts: a }, { run: 'test -e ~/ok' }]");
    let first = server.submit("w");
    server.run_when(first, "failed");
    let kept = server.artifact(first, "a");
    server.folder.write("ok", "");
    let rerun = server.rerun(first, true);
    server.run_when(rerun, "succeeded");
    eventually("the first run to go", || (server.rows("artifacts") == 1).then_some(()));
    let is_checked = || server.rows("contents WHERE check_at IS NOT NULL") == 0;
    eventually("its content to be checked", || is_checked().then_some(()));
    assert!(server.artifact(rerun, "a") == kept);

    server.ok("DELETE", "/workflows/w", "");
    eventually("the content to go", || (server.rows("contents") == 0).then_some(()));
    assert_eq!(server.rows("content_parts"), 0);
}

fn each_item_keeps_its_own_artifacts(database: TestDatabase) {
    let flow = r#"
steps:
  - for_each: [a, b, c]
    env: { NAME: "{{ item }}" }
    run: echo $SEXTON_RUN_ID > $NAME.csv; touch $NAME.log; test $NAME != b -o -e ~/mended
    artifacts: ["{{ item }}.csv", "*.log"]"#;
    let server = Server::start(database);
    server.deploy("w", flow);
    let first = server.submit("w");
    server.run_when(first, "failed");
    server.folder.write("mended", "");
    let rerun = server.rerun(first, true);
    server.run_when(rerun, "succeeded");
    for (run, makers) in [(first, [first; 3]), (rerun, [first, rerun, first])] {
        let listed = server.items(&format!("/runs/{run}/artifacts"));
        assert_eq!(listed.len(), 6);
        for (index, name) in ["a.csv", "b.csv", "c.csv"].into_iter().enumerate() {
            assert_eq!(listed[index * 2]["item"], index);
            assert_eq!(server.artifact(run, name), format!("{}\n", makers[index]).as_bytes());
        }
    }
}

#[test]
fn a_file_that_is_not_allowed_fails_the_step_and_the_others_are_kept() {
    let server = Server::with(TestDatabase::sqlite(), &[("private", "mine")], &[]);
    for (script, expected) in [
        ("ln -s ~/private bad", "`bad` leaves its folder through a link"),
        ("ln -s ~ bad", "`bad` leaves its folder through a link"),
        (
            "dd if=/dev/zero of=bad bs=1 count=1 seek=1073741824",
            "1073741825 bytes, and the limit is 1 GiB",
        ),
    ] {
        server.deploy(
            "w",
            &format!("steps: [{{ run: 'touch good; {script}', artifacts: [bad, good] }}]"),
        );
        let run = server.submit("w");
        let execution = &server.run_when(run, "failed")["executions"][0];
        assert!(execution["message"].as_str().unwrap().contains(expected), "{execution}");
        assert_eq!(execution["reason"], "artifacts");
        assert_eq!(server.artifact_paths(run), ["good"]);
    }

    server.exits(0, "vars set NAME ../../../../private");
    server.deploy("w", "steps: [{ run: 'touch ~/ran', artifacts: '{{ vars.NAME }}' }]");
    let failed = server.run_when(server.submit("w"), "failed");
    assert!(failed["message"].as_str().unwrap().contains("leaves its folder"), "{failed}");
    assert!(!server.folder.path().join("ran").exists());
}

#[test]
fn a_step_that_is_stopped_keeps_its_artifacts() {
    let server = Server::start(TestDatabase::sqlite());
    server.deploy("w", "steps: [{ run: 'echo so far > log; sleep 600', artifacts: log }]");
    let run = server.submit("w");
    let written =
        || fs::metadata(server.run_folder(run).join("log")).ok().filter(|it| it.len() > 0);
    eventually("the step to write", written);
    server.ok("POST", &format!("/runs/{run}/cancel"), "");
    server.run_when(run, "canceled");
    assert_eq!(server.artifact(run, "log"), b"so far\n");
}

#[test]
fn artifacts_are_put_back_in_a_new_folder_on_another_node() {
    let flow = r#"
steps:
  - { run: "mkdir bin; echo 'echo made' > bin/tool; chmod +x bin/tool; touch scrap", artifacts: bin }
  - run: "test -e ~/second; test ! -e scrap; bin/tool""#;
    let mut first = Server::node(TestDatabase::postgres(), &[], &[]);
    first.deploy("w", flow);
    let run = first.submit("w");
    first.run_when(run, "failed");
    first.signal("TERM");
    first.wait();
    let second = Server::node(first.database.shared(), &[("second", "")], &[]);
    assert_eq!(second.last_output(second.rerun(run, true)), "made");
}

#[test]
fn artifacts_are_in_a_backup_and_in_a_copy() {
    let (mut server, large) = (Server::start(TestDatabase::sqlite()), noise(3 << 20));
    fs::write(server.folder.path().join("large"), &large).unwrap();
    server.deploy("w", "steps: [{ run: 'cp ~/large .; echo $SEXTON_RUN_ID > id', artifacts: . }]");
    let run = server.submit("w");
    server.run_when(run, "succeeded");
    server.exits(0, "backup saved.db");
    server.ok("DELETE", "/workflows/w", "");
    server.kill();
    server.exits(0, "restore saved.db --yes");

    let database = TestDatabase::postgres();
    let Location::Postgres(url) = &database.location else { unreachable!() };
    let copied = server.sexton(&["copy", "--to", url]);
    assert_eq!(copied.code, 0, "{copied:?}");
    let moved = Server::start(database);
    fs::write(moved.folder.path().join("large"), &large).unwrap();
    let later = moved.submit("w");
    moved.run_when(later, "succeeded");
    assert!(moved.artifact(run, "large") == large && moved.artifact(later, "large") == large);
    assert_eq!(moved.artifact(later, "id"), format!("{later}\n").as_bytes());
}

#[test]
fn without_a_server_artifacts_are_copied_to_a_folder() {
    let flow = r#"steps: [{ run: 'echo a > a; echo b > "$SEXTON_RUN_DIR/b"', artifacts: [a, $SEXTON_RUN_DIR/b] }]"#;
    let folder = Folder::with(&[("w.yaml", flow)]);
    let done = folder.sexton(&["run", "w.yaml", "--artifacts", "out"]);
    assert!(done.code == 0 && !done.stderr.contains("warning"), "{done:?}");
    assert_eq!([folder.read("out/a"), folder.read("out/b")], ["a\n", "b\n"]);
}
