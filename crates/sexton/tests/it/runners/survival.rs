//! Commands go on without their server, and without the connection to it.

use std::process::Command;
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;
use sexton_store::testing::{PostgresServer, TestDatabase};

use super::places::{Kind, Place};
use crate::databases::{psql, url_of};
use crate::server::{Server, eventually};

everywhere!(
    a_command_goes_through_restarts_once_and_with_its_whole_log,
    a_time_limit_holds_without_a_server,
    an_interrupt_stops_everything,
    what_no_run_wants_is_swept_away,
);
in_places!([docker Docker, kubernetes Kubernetes, ssh Ssh]: a_cut_connection_neither_stops_nor_repeats_it);
in_places!([kubernetes Kubernetes, ssh Ssh]: another_node_attaches, a_deleted_runner_is_not_waited_for);
in_places!([local Local, docker Docker]: it_is_stopped_once_it_is_lost_and_nothing_overlaps);

/// Prints at each stage that the test lets it reach, and keeps a file at the end.
const STAGES: &str = r#"
steps:
  - env: { TOKEN: "{{ secrets.TOKEN }}" }
    artifacts: [kept]
    run: |
      echo began >> $SHARED/executions
      for stage in 1 2 3 4; do
        until [ -e $SHARED/go$stage ]; do sleep 0.1; done
        echo "out $stage $TOKEN"; echo "err $stage" >&2
        echo '{"input_tokens": 1}' >> "$SEXTON_USAGE"; touch $SHARED/done$stage
      done
      echo 7 | tee kept > "$SEXTON_OUTPUT"
  - run: cat kept >> $SHARED/executions
"#;

impl Place {
    fn begin_stages(&self, server: &Server) -> i64 {
        server.ok("PUT", "/secrets/TOKEN", json!({ "value": "the first secret" }));
        let run = self.submit(server, STAGES);
        self.pass_stage(1);
        server.until_printed(run, "stdout", "out 1");
        server.ok("PUT", "/secrets/TOKEN", json!({ "value": "another one" }));
        run
    }

    fn pass_stage(&self, stage: u32) {
        self.shared.write(&format!("go{stage}"), "");
        self.until_touched(&format!("done{stage}"));
    }

    #[track_caller]
    fn check_stages(&self, server: &Server, run: i64) {
        let ended = server.run_when(run, "succeeded");
        assert_eq!(self.shared.read("executions"), "began\n7\n");
        assert_eq!(server.stream(run, "stdout"), "out 1 ***\nout 2 ***\nout 3 ***\nout 4 ***\n");
        assert_eq!(server.stream(run, "stderr"), "err 1\nerr 2\nerr 3\nerr 4\n");
        let figures =
            [&ended["attempts"], &ended["input_tokens"], &ended["executions"][0]["output"]];
        assert_eq!(figures, [1, 4, 7]);
        self.until_clean(server);
    }

    /// Starts a step that sleeps, with these further keys.
    fn begin_sleeping(&self, server: &Server, keys: &str) -> i64 {
        let run =
            self.submit(server, &format!("steps: [{{ {keys} run: '{} & wait' }}]", self.sleeper()));
        eventually("the step to begin", || (self.sleepers() == 1).then_some(()));
        run
    }

    fn until_awake(&self) {
        eventually("the step to be stopped", || (self.sleepers() == 0).then_some(()));
    }
}

fn a_command_goes_through_restarts_once_and_with_its_whole_log(place: Place) {
    let mut server = place.server(TestDatabase::sqlite(), &[]);
    let run = place.begin_stages(&server);
    server.kill();
    place.pass_stage(2);
    server.restart();
    server.until_printed(run, "stdout", "out 2");
    server.signal("TERM");
    assert!(server.wait());
    server.restart();
    place.pass_stage(3);
    server.kill();
    place.pass_stage(4);
    server.restart();
    place.check_stages(&server, run);
}

fn a_time_limit_holds_without_a_server(place: Place) {
    let mut server = place.server(TestDatabase::sqlite(), &[]);
    let run = place.begin_sleeping(&server, "timeout: 20s,");
    server.kill();
    place.until_awake();
    server.restart();
    server.fails(run, "step_timeout", "time limit");
    place.until_clean(&server);
}

fn an_interrupt_stops_everything(place: Place) {
    let mut server = place.server(TestDatabase::sqlite(), &["--grace=100ms"]);
    let run = place.begin_sleeping(&server, "");
    server.signal("INT");
    assert!(server.wait());
    place.until_clean(&server);
    server.restart();
    server.run_when(run, "interrupted");
}

/// The server crashes before it can stop the command of a run that it no longer has.
fn what_no_run_wants_is_swept_away(place: Place) {
    let mut server = place.server(TestDatabase::postgres(), &[]);
    place.begin_sleeping(&server, "");
    server.kill();
    psql(url_of(&server.database), &["DELETE FROM runs"]);
    server.restart();
    place.until_clean(&server);
}

fn a_cut_connection_neither_stops_nor_repeats_it(mut place: Place) {
    let server = place.server(TestDatabase::sqlite(), &[]);
    let run = place.begin_stages(&server);
    place.cut();
    place.pass_stage(2);
    server.until_printed(run, "system", "cannot reach the runner `there`");
    place.mend();
    server.until_printed(run, "stdout", "out 2");
    place.cut();
    (3..=4).for_each(|stage| place.pass_stage(stage));
    assert_eq!(server.get(&format!("/runs/{run}"))["status"], "running");
    place.mend();
    place.check_stages(&server, run);

    // A run keeps its place until its step is known to have ended.
    let run = place.begin_sleeping(&server, "");
    place.cut();
    server.ok("POST", &format!("/runs/{run}/cancel"), "");
    server.until_printed(run, "system", "cannot reach the runner `there`");
    assert_eq!(
        (place.sleepers(), &server.get(&format!("/runs/{run}"))["ended"]),
        (1, &json!(false))
    );
    place.mend();
    server.run_when(run, "canceled");
    assert_eq!(place.sleepers(), 0);
}

fn another_node_attaches(place: Place) {
    let node = |database| place.server(database, &["--lease=3s", "--linger=0s"]);
    let mut first = node(TestDatabase::postgres());
    let run = place.begin_stages(&first);
    let mut second = node(first.database.shared());
    first.kill();
    place.pass_stage(2);
    second.until_printed(run, "stdout", "out 2");
    let third = node(first.database.shared());
    second.signal("STOP");
    place.pass_stage(3);
    third.until_printed(run, "stdout", "out 3");
    second.signal("CONT");
    eventually("the frozen node to join again", || second.log().find("has joined again"));
    second.signal("TERM");
    assert!(second.wait());
    place.pass_stage(4);
    place.check_stages(&third, run);
}

fn a_deleted_runner_is_not_waited_for(mut place: Place) {
    let server = Server::start(TestDatabase::sqlite());
    let mut settings: serde_json::Value = toml::from_str(&place.settings).unwrap();
    server.ok("PUT", "/runners/there", &settings);
    let run = place.begin_sleeping(&server, "");
    let field = if place.kind == Kind::Ssh { "folder" } else { "namespace" };
    let mut moved = settings.clone();
    moved[field] = "elsewhere".into();
    let (status, refusal) = server.call("PUT", "/runners/there", moved);
    assert!(status == 409 && refusal.to_string().contains("has a command there"), "{refusal}");
    place.cut();
    server.ok("DELETE", "/runners/there", "");
    server.run_when(run, "interrupted");
    place.mend();
    settings["projects"] = json!(["other"]);
    server.ok("PUT", "/runners/there", settings);
    place.until_clean(&server);
}

fn it_is_stopped_once_it_is_lost_and_nothing_overlaps(place: Place) {
    let node = |database, lost_after| place.server(database, &["--lease=3s", lost_after]);
    let mut dying = node(TestDatabase::postgres(), "--lost-after=12s");
    let text = format!(
        "max_concurrent_runs: 1\nsteps: [{{ run: 'echo $SEXTON_RUN_ID; {} & wait' }}]",
        place.sleeper()
    );
    dying.deploy("w", &place.workflow(&text));
    let (first, second) = (dying.submit("w"), dying.submit("w"));
    dying.until_printed(first, "stdout", "\n");
    let mut next = node(dying.database.shared(), "--lost-after=1h");
    dying.kill();
    let is_stopped =
        |node: &serde_json::Value| node["lost_at"].is_string().then(|| node["id"].to_string());
    eventually("the node to be listed as stopped", || {
        next.items("/nodes").iter().find_map(is_stopped)
    });
    assert_eq!(
        (place.sleepers(), &next.get(&format!("/runs/{second}"))["status"]),
        (1, &json!("queued"))
    );
    eventually("the next run", || {
        assert!(place.sleepers() <= 1, "the two runs overlap");
        next.stream(second, "stdout").find('\n')
    });
    next.run_when(first, "interrupted");
    eventually("only the next run's step", || (place.sleepers() == 1).then_some(()));

    // An admin need not wait for the hour.
    dying.restart();
    let id = next.items("/nodes")[0]["id"].to_string();
    assert_eq!(dying.call("DELETE", &format!("/nodes/{id}"), "").0, 409);
    next.kill();
    assert_eq!(
        eventually("that node to stop", || dying.items("/nodes").iter().find_map(is_stopped)),
        id
    );
    assert_eq!(dying.sexton(&["nodes", "dead", &id, "--yes"]).code, 0);
    dying.run_when(second, "interrupted");
    next.restart();
    [next, dying].iter().for_each(|node| place.until_clean(node));
}

#[test]
fn a_command_whose_supervisor_is_gone_too_is_stopped_before_its_run_ends() {
    let place = Place::start(Kind::Local).unwrap();
    let mut server = place.server(TestDatabase::sqlite(), &[]);
    let sleep = place.sleeper();
    let script = format!("setsid {sleep} & env -i {sleep} & echo $PPID $(ps -o ppid= $PPID); wait");
    let run = place.submit(&server, &format!("steps: [{{ run: '{script}' }}]"));
    server.until_printed(run, "stdout", "\n");
    let keepers = server.stream(run, "stdout");
    server.kill();
    for signal in ["-STOP", "-KILL"] {
        assert!(
            Command::new("kill")
                .arg(signal)
                .args(keepers.split_whitespace())
                .status()
                .unwrap()
                .success()
        );
    }
    eventually("its processes", || (place.sleepers() == 2).then_some(()));
    server.restart();
    server.run_when(run, "interrupted");
    assert_eq!(place.sleepers(), 0);
}

/// With every setting at its default.
#[test]
fn a_long_command_goes_through_a_kill_a_restart_and_two_minutes_without_postgresql() {
    let place = Place::start(Kind::Local).unwrap();
    let postgres = Arc::new(PostgresServer::start());
    let mut server = place.server(TestDatabase::on(postgres.clone()), &[]);
    let script =
        "echo began >> $SHARED/executions; for line in $(seq 50); do echo $line; sleep 1; done";
    let run = place.submit(&server, &format!("steps: [{{ run: '{script}' }}]"));
    server.until_printed(run, "stdout", "3\n");
    server.restart();
    server.until_printed(run, "stdout", "8\n");
    server.signal("TERM");
    assert!(server.wait());
    server.restart();
    server.until_printed(run, "stdout", "14\n");
    postgres.crash();
    sleep(Duration::from_mins(2));
    postgres.restart(&[]);
    eventually("the database", || (server.call("GET", "/nodes", "").0 == 200).then_some(()));
    assert_eq!(server.run_when(run, "succeeded")["attempts"], 1);
    assert_eq!(
        server.stream(run, "stdout"),
        String::from_iter((1..=50).map(|line| format!("{line}\n")))
    );
    assert_eq!(place.shared.read("executions"), "began\n");
    place.until_clean(&server);
}
