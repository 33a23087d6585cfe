//! Several servers on one PostgreSQL database.

use serde_json::json;
use sexton_store::testing::TestDatabase;

use crate::server::{Server, eventually};

const QUICK: [&str; 2] = ["--lease=6s", "--linger=0s"];

impl Server {
    pub fn node(database: TestDatabase, files: &[(&str, &str)], arguments: &[&str]) -> Self {
        let key = "1".repeat(64);
        let files = [files, &[(".sexton/secret-key", &key)]].concat();
        Self::with(database, &files, &[&QUICK, arguments].concat())
    }

    pub fn beside(&self, files: &[(&str, &str)], arguments: &[&str]) -> Self {
        Self::node(self.database.shared(), files, arguments)
    }

    fn act(&self, run: i64, action: &str) {
        self.ok("POST", &format!("/runs/{run}/{action}"), "");
    }

    fn until_logged(&self, words: &str) {
        eventually(words, || self.log().contains(words).then_some(()));
    }
}

#[test]
fn a_run_says_that_no_node_can_take_it_until_one_with_its_label_comes() {
    let api = Server::node(TestDatabase::postgres(), &[], &["--role=api"]);
    api.deploy("any", "steps: [{ run: 'true' }]");
    api.deploy("heavy", "runs_on: gpu\nsteps: [{ run: pwd }]");
    let (any, heavy) = (api.submit("any"), [api.submit("heavy"), api.submit("heavy")]);
    let until_it_says = |run: i64, words: &str| {
        let says = || api.get(&format!("/runs/{run}"))["message"].as_str()?.find(words);
        eventually(words, says);
    };
    until_it_says(any, "No live node executes steps");

    let worker = api.beside(&[], &["--role=worker"]);
    api.run_when(any, "succeeded");
    heavy.iter().for_each(|run| until_it_says(*run, "--labels gpu"));
    assert_eq!((worker.health(), worker.call("GET", "/runs", "").0), (200, 404));

    let labelled = api.beside(&[], &["--role=worker", "--labels=gpu,big"]);
    let folder = labelled.folder.path().canonicalize().unwrap();
    for run in heavy {
        let output = api.run_when(run, "succeeded")["executions"][0]["output"].clone();
        assert!(output.as_str().unwrap().starts_with(folder.to_str().unwrap()), "{output}");
    }
    let inbox = api.items("/notifications");
    assert_eq!(Vec::from_iter(inbox.iter().map(|item| &item["count"])), [1, 1], "{inbox:?}");
}

#[test]
fn limits_hold_and_requests_arrive_across_nodes() {
    let a = Server::node(TestDatabase::postgres(), &[], &["--labels=a"]);
    let b = a.beside(&[], &["--labels=b"]);
    let steps = "steps: [{ run: 'echo begun; sleep 600' }]";
    let waits_for = |run: i64| a.run_when(run, "queued")["reason"].clone();

    for (limit, reason) in [
        ("concurrency_group: g", "max_concurrent_runs"),
        ("project: paid\npolicy: { budget: { cost: 2 } }", "allowance"),
    ] {
        a.ok("PUT", "/allowances?project=paid", json!({ "cost": 3 }));
        for node in ["a", "b"] {
            let path = format!("/workflows/on-{node}?deploy=true&move=true");
            a.ok("PUT", &path, format!("runs_on: {node}\n{limit}\n{steps}"));
        }
        let first = b.submit("on-a");
        eventually("its log, while it runs", || b.items(&format!("/runs/{first}/logs")).pop());
        let second = b.submit("on-b");
        eventually(reason, || (waits_for(second) == reason).then_some(()));
        b.act(first, "cancel");
        a.run_when(second, "running");
        a.run_when(first, "canceled");
        a.act(second, "cancel");
        b.run_when(second, "canceled");
    }

    let run_now = |node: &Server, name: &str| {
        node.ok("POST", &format!("/workflows/{name}/triggers/t/run"), "")["id"].as_i64().unwrap()
    };
    for (name, policy, ends) in [
        ("skip", "overlap: skip", ["running", "skipped"]),
        ("replace", "overlap: replace", ["replaced", "running"]),
        ("cap", "overlap: allow, max_per_hour: 1", ["running", "rate_limited"]),
    ] {
        let on = "on: { schedule: { id: t, cron: '0 0 29 2 *' } }";
        a.deploy(name, &format!("{on}\npolicy: {{ {policy} }}\n{steps}"));
        let first = run_now(&a, name);
        b.run_when(first, "running");
        let second = run_now(&b, name);
        a.run_when(second, ends[1]);
        b.run_when(first, ends[0]);
    }
}

#[test]
fn a_stopping_node_fails_its_health_check_finishes_its_step_and_hands_the_run_on() {
    let mut old = Server::node(TestDatabase::postgres(), &[], &[]);
    let go = old.folder.path().join("go");
    let wait = format!("until [ -e {} ]; do sleep 0.05; done", go.display());
    old.deploy("w", &format!("steps: [{{ run: '{wait}' }}, {{ run: 'true' }}]"));
    let run = old.submit("w");
    let folder = old.folder.path().join(format!(".sexton/work/runs/{run}"));
    eventually("the step to begin", || folder.exists().then_some(()));
    let new = old.beside(&[], &[]);

    old.signal("INT");
    eventually("the health check to fail", || (old.health() == 503).then_some(()));
    old.deploy("quick", "steps: [{ run: 'true' }]");
    new.run_when(old.submit("quick"), "succeeded");
    std::fs::write(go, "").unwrap();
    assert!(old.wait());
    assert_eq!(new.run_when(run, "succeeded")["attempts"], 1);
}

#[test]
fn the_folder_of_a_run_that_another_node_deletes_is_removed() {
    let worker = Server::node(TestDatabase::postgres(), &[], &[]);
    let api = worker.beside(&[], &["--role=api"]);
    api.deploy("w", "policy: { retries: 1, retry_delay: 1h }\nsteps: [{ run: 'false' }]");
    let run = api.submit("w");
    api.run_when(run, "retrying");
    let folder = worker.folder.path().join(format!(".sexton/work/runs/{run}"));
    assert!(folder.exists());
    api.ok("DELETE", "/workflows/w", "");
    eventually("the folder to go", || (!folder.exists()).then_some(()));
}

#[test]
fn a_copy_of_the_folder_that_lags_or_lacks_a_file_undoes_nothing() {
    let text = |version: u32| format!("steps: [{{ run: echo {version} }}]");
    let (w, only) = ("workflows/w.yaml", "workflows/only.yaml");
    let a = Server::node(TestDatabase::postgres(), &[(w, &text(1)), (only, &text(1))], &[]);
    let mut b = a.beside(&[(w, &text(1))], &[]);
    let version = |name: &str| a.get(&format!("/workflows/{name}"))["version"].clone();
    let until_version = |number: u32| {
        eventually("a deploy", || (version("w") == number).then_some(()));
    };
    for number in [2, 3] {
        a.folder.write(w, &text(number));
        until_version(number);
    }

    b.folder.write(w, &text(2));
    b.until_logged("is an earlier version");
    b.restart();
    let mut late = a.beside(&[(w, &text(1))], &[]);
    late.until_logged("is an earlier version");
    std::fs::remove_file(late.folder.path().join(w)).unwrap();
    late.restart();
    assert_eq!([version("w"), version("only")], [3, 1]);

    // A node whose copy held the deployed text may go back to an earlier text, or remove a file.
    a.folder.write(w, &text(1));
    until_version(4);
    std::fs::remove_file(a.folder.path().join(only)).unwrap();
    eventually("the loss", || a.get("/workflows/only")["missing_file"]["until"].as_str().map(drop));
    // A node that has deployed a new file has scanned its whole copy since those changes.
    for (node, marker) in [(&b, "scanned-by-b"), (&late, "scanned-by-late")] {
        node.folder.write(&format!("workflows/{marker}.yaml"), &text(1));
        let path = format!("/workflows/{marker}");
        eventually("a scan", || (a.call("GET", &path, "").0 == 200).then_some(()));
    }
    assert_eq!(version("w"), 4);
    assert_eq!(a.get("/workflows/w")["missing_file"], json!(null));
}

#[test]
fn a_step_on_a_node_that_lacks_its_folder_says_so() {
    let files = [("workflows/w.yaml", "steps: [{ run: 'true' }]")];
    let mut api = Server::node(TestDatabase::postgres(), &files, &["--role=api"]);
    let run = api.submit("w");
    api.kill();
    std::fs::remove_dir_all(api.folder.path().join("workflows")).unwrap();
    let message = api.beside(&[], &[]).run_when(run, "failed")["message"].to_string();
    assert!(message.contains("this node has no folder"), "{message}");
}
