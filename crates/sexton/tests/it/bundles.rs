//! The `files` that travel with a workflow.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::Folder;
use crate::artifacts::noise;
use crate::machine::{is_root, skip};
use crate::server::{Server, eventually};

on_both_databases!(
    files_are_part_of_the_version,
    each_content_is_stored_once_and_goes_with_its_last_workflow,
    a_watched_workflow_gets_a_version_when_its_script_changes,
);

const FLOW: &str = "files: [scripts/]\nsteps: [{ run: scripts/say.sh }]\n";

impl Folder {
    fn script(&self, name: &str, body: &str) {
        self.write(name, &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path().join(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
}

impl Server {
    fn says(&self, workflow: &str) -> Value {
        self.last_output(self.submit(workflow))
    }

    fn until_version(&self, version: u32) {
        let is_main = || self.call("GET", "/workflows/w", "").1["version"] == version;
        eventually(&format!("version {version}"), || is_main().then_some(()));
    }
}

fn codes(problems: &Value) -> Vec<&str> {
    problems.as_array().unwrap().iter().map(|it| it["code"].as_str().unwrap()).collect()
}

fn files_are_part_of_the_version(database: TestDatabase) {
    let files = [("repo/w.yaml", FLOW), ("repo/scripts/lib/word", "one"), ("repo/other", "")];
    let server = Server::with(database, &files, &[]);
    let check =
        "test ! -e other -a ! -x scripts/lib/word && cat \"$SEXTON_RUN_DIR/scripts/lib/word\"";
    server.folder.script("repo/scripts/say.sh", check);
    server.exits(0, "deploy repo --dry-run --strict");
    assert_eq!(server.rows("contents"), 0);
    server.exits(0, "deploy repo --strict");
    let first = server.submit("w");
    assert_eq!(server.last_output(first), "one");
    assert!(server.exits(0, "deploy repo").stdout.contains("1 unchanged"));

    server.folder.write("repo/scripts/lib/word", "two");
    server.exits(0, "deploy repo --draft");
    let changed = server.get("/workflows/w/changed-files?from=1");
    assert_eq!(changed["items"], json!([{ "path": "scripts/lib/word", "action": "changed" }]));
    let said = server.exits(0, "deploy repo").stdout;
    assert!(said.contains("now version 2\n  scripts/lib/word: changed\n"), "{said}");
    assert_eq!(server.says("w"), "two");
    assert_eq!(server.last_output(server.rerun(first, false)), "one");
    server.exits(0, "rollback w");
    assert_eq!(server.says("w"), "one");
    server.exits(0, "workflows fork w copy --version 1");
    assert_eq!(server.says("copy"), "one");

    // As the dashboard saves it: the text alone.
    let edited = FLOW.replace("[scripts/]", "[scripts/, more/]").replace("say.sh", "say.sh | rev");
    let preview = server.ok("POST", "/preview/workflow?name=w", &edited);
    assert_eq!(codes(&preview["warnings"]), ["file_not_sent"]);
    server.deploy("w", "steps: [{ run: ls }]");
    assert_eq!(server.says("w"), "");
    assert_eq!(server.deploy("w", &edited)["warnings"], preview["warnings"]);
    assert_eq!(server.says("w"), "owt");
    let bundle = server.get("/workflows/w")["bundle"].clone();
    assert_eq!(bundle, server.get("/workflows/w/versions/2")["bundle"]);
    let listed = server.get(&format!("/bundles/{}", bundle.as_str().unwrap()));
    assert_eq!(listed["files"][1]["path"], "scripts/say.sh");
}

#[test]
fn scripts_saved_on_windows_run_and_other_files_keep_their_bytes() {
    let flow = "files: [s/]\nsteps: [{ run: 's/say && bash s/plain.sh && wc -c < s/rates.csv && tail -n 1 s/archive | wc -c' }]";
    let files = [
        ("repo/w.yaml", flow),
        ("repo/s/plain.sh", "\u{feff}. s/job.env\r\nif true; then\n  echo \"<$WORD>\"\r\nfi\r\n"),
        ("repo/s/job.env", "# On an old Mac.\rWORD=two\r"),
        ("repo/s/rates.csv", "\u{feff}a\r\n"),
        ("repo/s/archive", "#!/bin/sh\nexit\n\0\r\n"),
    ];
    let server = Server::with(TestDatabase::sqlite(), &files, &[]);
    server.folder.script("repo/s/say", "");
    server.folder.write("repo/s/say", "\u{feff}#!/bin/sh\r\necho \\\r\n  one\r\n");
    server.exits(0, "deploy repo --strict");
    assert_eq!(server.says("w"), "one\n<two>\n6\n3");
    assert!(server.exits(0, "run repo/w.yaml").stdout.contains("<two>"));
}

#[test]
fn a_windows_script_that_would_run_where_it_is_gets_a_warning() {
    let flow = "steps:
  - run: ./crlf
  - run: bash marked.sh
  - run: ./clean && python3 crlf.py && ./binary && ./missing";
    let folder = Folder::with(&[
        ("repo/w.yaml", flow),
        ("repo/crlf", "#!/bin/sh\r\necho\r\n"),
        ("repo/marked.sh", "\u{feff}echo\n"),
        ("repo/clean", "#!/bin/sh\nprintf 'a\r\n'\n"),
        ("repo/crlf.py", "print()\r\n"),
        ("repo/binary", "\x7fELF\r\0"),
    ]);
    let warnings = &folder.sexton(&["check", "repo", "--json"]).json()["warnings"];
    let found = warnings.as_array().unwrap().iter().map(|it| json!([it["code"], it["line"]]));
    assert_eq!(Value::from_iter(found), json!([["windows_script", 2], ["windows_script", 3]]));
    let run = folder.sexton(&["run", "repo/w.yaml"]);
    assert!(run.stderr.contains("`crlf` has Windows line endings"), "{run:?}");
}

fn each_content_is_stored_once_and_goes_with_its_last_workflow(database: TestDatabase) {
    let flow = "files: [data]\nsteps: [{ run: 'cmp data/large ~/repo/data/twin; echo $(ls data | wc -l)' }]";
    let files = [
        ("sexton.toml", "[retention]\nruns = '30s'"),
        ("repo/a.yaml", flow),
        ("repo/b.yaml", &flow.replace("[data]", "[data/large]")),
        ("repo/data/empty", ""),
    ];
    let server = Server::with(database, &files, &[]);
    for name in ["large", "twin"] {
        fs::write(server.folder.path().join("repo/data").join(name), noise(2 << 20)).unwrap();
    }
    // More than are stored or deleted in one transaction.
    (0..600).for_each(|number| server.folder.write(&format!("repo/data/{number}"), "same"));
    server.exits(0, "deploy repo");
    assert_eq!([server.says("a"), server.says("b")], ["603", "1"]);
    assert_eq!((server.rows("contents"), server.rows("content_parts")), (5, 5));

    let is_checked = || server.rows("contents WHERE check_at IS NOT NULL") == 0;
    server.store().write(|db| db.execute("UPDATE contents SET check_at = 0", &[])).unwrap();
    eventually("the contents to be checked", || is_checked().then_some(()));
    assert_eq!(server.rows("contents"), 5);
    server.ok("DELETE", "/workflows/a", "");
    let is_pruned = || server.rows("contents") == 2 && is_checked();
    eventually("its own contents to go", || is_pruned().then_some(()));
    assert_eq!((server.rows("bundle_files"), server.says("b")), (1, json!("1")));
}

fn a_watched_workflow_gets_a_version_when_its_script_changes(database: TestDatabase) {
    let folder = Folder::with(&[("workflows/w.yaml", FLOW)]);
    folder.script("workflows/scripts/say.sh", "echo one; touch scripts/scrap");
    let mut server = Server::in_folder(database, folder, &[]);
    server.until_version(1);
    assert_eq!(server.says("w"), "one");

    // Half a script is not deployed while its writer has it open.
    let mut script =
        fs::File::create(server.folder.path().join("workflows/scripts/say.sh")).unwrap();
    script.write_all(b"#!/bin/sh\n").unwrap();
    if cfg!(target_os = "linux") {
        std::thread::sleep(std::time::Duration::from_secs(2));
    }
    script.write_all(b"echo two\n").unwrap();
    drop(script);
    server.until_version(2);
    assert_eq!(server.says("w"), "two");

    server.exits(0, "rollback w");
    server.restart();
    assert_eq!(server.says("w"), "one");

    fs::remove_dir_all(server.folder.path().join("workflows/scripts")).unwrap();
    let told = eventually("a notification", || server.items("/notifications").pop());
    assert!(told["body"].as_str().unwrap().contains("matches `scripts`"), "{told}");
    assert_eq!(server.says("w"), "one");
    server.folder.script("workflows/scripts/say.sh", "echo three");
    server.until_version(3);
    assert_eq!(server.says("w"), "three");
}

#[test]
fn files_that_cannot_be_sent_are_errors_and_nothing_is_deployed() {
    let server = Server::with(TestDatabase::sqlite(), &[("repo/out/a", ""), ("private", "")], &[]);
    let repo = server.folder.path().join("repo");
    symlink("../../private", repo.join("out/link")).unwrap();
    fs::File::create(repo.join("huge")).unwrap().set_len((50 << 20) + 1).unwrap();
    server.folder.write("repo/good.yaml", "files: out/a\nsteps: [{ run: ls }]");
    for (entry, code, words) in [
        ("../private", "invalid_path", "leaves its folder"),
        ("/etc", "invalid_path", "leaves its folder"),
        ("out", "invalid_path", "`out/link` leaves its folder through a link"),
        ("typo/", "missing_file", "matches `typo`"),
        ("huge", "too_large", "the limit is 50 MiB; the largest is `huge`, with 50.1 MiB"),
    ] {
        server.folder.write("repo/w.yaml", &format!("steps: [{{ run: ls }}]\nfiles: [{entry}]"));
        for command in ["check repo", "deploy repo", "run repo/w.yaml"] {
            let error = &server.exits(1, &format!("{command} --json")).json()["errors"][0];
            assert_eq!((&error["code"], &error["line"]), (&json!(code), &json!(2)), "{error}");
            assert!(error["message"].as_str().unwrap().contains(words), "{error}");
        }
    }
    assert_eq!((server.items("/workflows").len(), server.rows("contents")), (0, 0));

    let flow = "steps: [{ run: ./report.sh }]";
    server.folder.write("repo/w.yaml", flow);
    server.exits(0, "check repo --strict");
    assert_eq!(codes(&server.json("deploy repo")["warnings"]), ["file_not_sent"]);
}

#[test]
fn the_api_takes_only_a_whole_and_plain_bundle() {
    let server = Server::start(TestDatabase::sqlite());
    let sha256 = "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824";
    let file = |path: &str, size: u64| json!({ "path": path, "size": size, "sha256": sha256 });
    for files in [
        json!([]),
        json!([file("../a", 5)]),
        json!([file("/a", 5)]),
        json!([file("a", 5), file("a", 5)]),
        json!([file("a", 30 << 20), file("b", 30 << 20)]),
    ] {
        assert_eq!(server.call("POST", "/bundles", json!({ "files": files })).0, 422, "{files}");
    }
    let add = |size| server.ok("POST", "/bundles", json!({ "files": [file("a/b", size)] }));
    assert_eq!(add(5), json!({ "bundle": null, "missing": [sha256] }));
    assert_eq!(server.ok("POST", "/contents", "hello")["sha256"], sha256);
    assert_eq!(add(1)["bundle"], Value::Null, "a wrong size would get round the limit");
    let bundle = add(5)["bundle"].as_str().unwrap().to_owned();

    let flow = "files: a\nsteps: [{ run: cat a/b }]";
    let save =
        |bundle: &str, text| server.call("PUT", &format!("/workflows/w?bundle={bundle}"), text).0;
    assert_eq!(
        [save("none", flow), save(sha256, flow), save(&bundle, "steps: [{ run: ls }]")],
        [422; 3]
    );
    assert_eq!(save(&bundle, flow), 200);
    assert_eq!(server.says("w"), "hello");
    let huge = server.request("POST", "/contents").body(vec![0; (50 << 20) + 1]);
    assert_eq!(Server::answer(huge).0, 413);
}

#[test]
fn without_a_server_a_run_and_its_child_get_their_own_files() {
    let parent = "files: scripts\nsteps: [{ id: own, run: scripts/say.sh }, { id: call, workflow: { name: child } }]";
    let child = "files: '*.txt'\nsteps: [{ id: list, run: ls }]\noutputs: { has: '{{ steps.list.output }}' }";
    let folder = Folder::with(&[("in/w.yaml", parent), ("in/child.yaml", child), ("in/a.txt", "")]);
    folder.script("in/scripts/say.sh", "ls");
    let done = folder.sexton(&["run", "in/w.yaml", "--json"]);
    assert_eq!(
        done.json()["outputs"],
        json!({ "own": "scripts", "call": { "has": "a.txt" } }),
        "{done:?}"
    );
}

#[test]
fn under_run_as_a_watched_workflow_gets_no_file_that_its_user_may_not_read() {
    if !is_root() {
        return skip("only root can run commands as another user");
    }
    let flow = "files: rates\nsteps: [{ run: cat rates }]\n";
    let folder = Folder::with(&[("workflows/w.yaml", flow), ("workflows/rates", "1")]);
    let rates = folder.path().join("workflows/rates");
    fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o755)).unwrap();
    fs::set_permissions(&rates, PermissionsExt::from_mode(0o600)).unwrap();
    let server = Server::in_folder(TestDatabase::sqlite(), folder, &["--run-as=nobody"]);
    let told = eventually("a notification", || server.items("/notifications").pop());
    assert!(told["body"].as_str().unwrap().contains("may not read it"), "{told}");
    fs::set_permissions(&rates, PermissionsExt::from_mode(0o644)).unwrap();
    server.until_version(1);
    assert_eq!(server.says("w"), "1");
}
