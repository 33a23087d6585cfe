//! `$SEXTON_RUN_DIR`: who finds what in it, and how long it stays.

use std::path::PathBuf;

use serde_json::{Value, json};
use sexton_store::testing::TestDatabase;
use sexton_store::{on_both_databases, params};

use crate::server::{Server, eventually};

on_both_databases!(
    a_rerun_of_what_failed_starts_with_a_copy_of_the_folder,
    a_folder_lasts_through_restarts_and_for_a_week_after_a_failure,
);

impl Server {
    pub fn run_folder(&self, run: i64) -> PathBuf {
        self.folder.path().join(format!(".sexton/work/runs/{run}"))
    }

    pub fn rerun(&self, run: i64, failed_only: bool) -> i64 {
        let asked = json!({ "failed_only": failed_only });
        self.ok("POST", &format!("/runs/{run}/rerun"), asked)["id"].as_i64().unwrap()
    }

    /// Waits until a run has succeeded, and returns the output of its last execution.
    #[track_caller]
    pub fn last_output(&self, run: i64) -> Value {
        let run = self.run_when(run, "succeeded");
        let executions = run["executions"].as_array().unwrap();
        executions.last().unwrap()["output"].clone()
    }
}

fn a_rerun_of_what_failed_starts_with_a_copy_of_the_folder(database: TestDatabase) {
    let flow = r#"
steps:
  - id: fetch
    run: |
      cd "$SEXTON_RUN_DIR"; test -z "$(ls -A)"
      mkdir -p in/empty; echo 'echo rows' > in/show; chmod +x in/show; ln -s in/show link
      echo "$PWD/link"
  - { id: gate, if: "vars.GATE == 'open'", run: "false" }
  - id: load
    env: { FETCHED: "{{ steps.fetch.output }}" }
    run: |
      cd "$SEXTON_RUN_DIR"; echo try >> tries; test -d in/empty -a -L link
      test -e ~/mended; echo $(./link) $($FETCHED) $(cat tries)
"#;
    let server = Server::with(database, &[("workflows/w.yaml", flow)], &[]);
    // The first rerun fails before any command, and so never has a folder.
    let first = server.submit("w");
    server.run_when(first, "failed");
    let second = server.rerun(first, true);
    server.run_when(second, "failed");
    assert!(!server.run_folder(second).exists());
    server.exits(0, "vars set GATE shut");
    let third = server.rerun(second, true);
    server.run_when(third, "failed");

    server.folder.write("mended", "");
    let twice = [server.rerun(third, true), server.rerun(third, true)];
    for run in twice {
        assert_eq!(server.last_output(run), "rows rows try try");
        eventually("its folder to go", || (!server.run_folder(run).exists()).then_some(()));
    }
    assert_eq!(server.last_output(server.rerun(third, false)), "rows rows try");
    assert!(server.run_folder(first).exists() && server.run_folder(third).exists());
}

fn a_folder_lasts_through_restarts_and_for_a_week_after_a_failure(database: TestDatabase) {
    let mut server = Server::start(database);
    let steps = "steps: [{ run: 'echo $SEXTON_ATTEMPT >> tries; test -e ~/mended; cat tries' }]";
    server.deploy("fails", steps);
    server.deploy(
        "waits",
        &format!("policy: {{ retries: 1000, retry_delay: 1s, backoff: fixed }}\n{steps}"),
    );
    let [young, old, waiting] = ["fails", "fails", "waits"].map(|name| server.submit(name));
    server.run_when(waiting, "retrying");
    for (run, hours) in [(young, 7 * 24 - 1), (old, 7 * 24 + 1)] {
        server.run_when(run, "failed");
        server
            .store()
            .write(|db| {
                let sql = "SELECT body FROM runs WHERE id = $1";
                let mut body: Value = db.one(sql, &params![run], |row| row.json(0))?.unwrap();
                body["ended_at"] =
                    json!(body["ended_at"].as_i64().unwrap() - hours * 3_600_000_000);
                db.execute(
                    "UPDATE runs SET body = $2 WHERE id = $1",
                    &params![run, body.to_string()],
                )
            })
            .unwrap();
    }
    // As a restore leaves it: the folder of a run that the database does not know.
    std::fs::create_dir(server.run_folder(waiting + 1)).unwrap();

    server.restart();
    let exist = [young, old, waiting, waiting + 1].map(|run| server.run_folder(run).exists());
    assert_eq!(exist, [true, false, true, false]);
    server.folder.write("mended", "");
    assert!(server.last_output(waiting).as_str().unwrap().starts_with("1\n"));
}

#[test]
fn on_several_nodes_steps_retries_and_a_rerun_stay_with_the_folder() {
    let flow = r#"
policy: { retries: 1, retry_delay: 1s }
steps:
  - run: echo first >> seen
  - wait: { for: 1s }
  - run: echo try >> seen; test $(wc -l < seen) -gt 3; echo $(cat seen)
"#;
    let first = Server::node(TestDatabase::postgres(), &[], &[]);
    let nodes = [Server::node(first.database.shared(), &[], &[]), first];
    nodes[0].deploy("w", flow);
    let runs = [0, 1, 0, 1].map(|node| nodes[node].submit("w"));
    for run in runs {
        nodes[0].run_when(run, "failed");
        let other = nodes.iter().find(|node| !node.run_folder(run).exists()).unwrap();
        assert_eq!(other.last_output(other.rerun(run, true)), "first try try try");
    }
}
