//! Stopping the server, gracefully and by killing it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::{Server, eventually, processes};

on_both_databases!(
    kills_lose_no_slot_repeat_no_step_and_leave_no_process,
    a_stop_lets_steps_finish_and_starts_nothing
);

fn slot(run: &Value) -> i64 {
    run["scheduled_for"].as_str().unwrap().parse::<Timestamp>().unwrap().as_second()
}

fn kills_lose_no_slot_repeat_no_step_and_leave_no_process(database: TestDatabase) {
    const SCHEDULES: usize = 20;
    const KILLS: u64 = 8;
    // The odd length marks this test's processes, and is long enough for a leaked process to be
    // found.
    let marker = format!("sleep 600.{}{}", std::process::id(), u8::from(database.server.is_some()));
    let detach = if cfg!(target_os = "linux") { "setsid" } else { "" };
    let workflow = format!(
        r#"
on: {{ schedule: {{ cron: "* * * * * *" }} }}
policy: {{ overlap: allow }}
steps:
  - run: |
      echo "$SEXTON_RUN_ID first" >> ../executed
      {detach} {marker} &
      sleep 0.4
  - run: echo "$SEXTON_RUN_ID second" >> ../executed
"#
    );
    let names: Vec<_> = (0..SCHEDULES).map(|number| format!("workflows/w{number}.yaml")).collect();
    let files: Vec<_> = names.iter().map(|name| (name.as_str(), workflow.as_str())).collect();
    let mut server = Server::with(database, &files, &["--outlive=false"]);
    for kill in 0..KILLS {
        // The first kills wait until steps are running. The rest come at any moment of a second.
        if kill < 2 {
            eventually("steps to run", || processes(&marker).into_iter().next());
        } else {
            std::thread::sleep(Duration::from_millis(150 + kill * 377 % 1000));
        }
        server.kill();
        if kill % 2 == 0 {
            eventually("the killed server's processes to end", || {
                processes(&marker).is_empty().then_some(())
            });
        }
        // In turn, the commands of the next server die with it and outlive it.
        server.arguments = vec![format!("--outlive={}", kill % 4 < 2)];
        server.restart();
    }
    for number in 0..SCHEDULES {
        server.ok("POST", &format!("/workflows/w{number}/undeploy"), "");
    }
    eventually("every run to end", || {
        server.runs("status=running,retrying,queued").is_empty().then_some(())
    });
    assert_eq!(processes(&marker), [""; 0]);

    let runs = server.runs("");
    let mut slots: BTreeMap<&str, Vec<i64>> = BTreeMap::new();
    runs.iter().for_each(|run| {
        slots.entry(run["workflow"].as_str().unwrap()).or_default().push(slot(run))
    });
    assert_eq!(slots.len(), SCHEDULES);
    for (workflow, slots) in slots {
        assert_eq!(
            slots,
            Vec::from_iter(slots[0]..=slots[slots.len() - 1]),
            "one run for each slot of {workflow}"
        );
    }

    let executed = server.folder.read("executed");
    let distinct: BTreeSet<_> = executed.lines().collect();
    assert_eq!(distinct.len(), executed.lines().count(), "no step executes twice");
    for run in &runs {
        let did = |step: &str| distinct.contains(format!("{} {step}", run["id"]).as_str());
        match run["status"].as_str().unwrap() {
            "succeeded" => assert!(did("first") && did("second"), "{run}"),
            "interrupted" => assert_eq!(run["reason"], "server_stopped"),
            "canceled" => assert!(!did("first"), "{run}"),
            _ => panic!("{run}"),
        }
    }
    assert!(runs.iter().any(|run| run["status"] == "interrupted"));
}

fn a_stop_lets_steps_finish_and_starts_nothing(database: TestDatabase) {
    let workflow = "steps: [{ id: a, run: 'touch ../began; until [ -e ../go ]; do sleep 0.05; done' }, { id: b, run: 'touch ../b' }]";
    let mut server =
        Server::with(database, &[("workflows/slow.yaml", workflow)], &["--outlive=false"]);
    let folder = server.folder.path().to_owned();
    let id = server.submit("slow");
    eventually("the step to begin", || folder.join("began").exists().then_some(()));
    server.signal("TERM");
    eventually("the server to be stopping", || server.log().contains("stopping").then_some(()));
    let late = server.submit("slow");
    std::fs::write(folder.join("go"), "").unwrap();
    assert!(server.wait());
    assert!(!folder.join("b").exists());

    server.restart();
    let run = server.run_when(id, "succeeded");
    assert_eq!((&run["attempts"], &run["steps"][0]["executions"]), (&1.into(), &1.into()));
    server.run_when(late, "succeeded");
}

#[test]
fn a_step_that_outlasts_the_grace_period_is_interrupted_and_its_retry_resumes_it() {
    let workflow = "
policy: { retries: 1, retry_delay: 1h }
steps: [{ id: a, run: 'true' }, { id: b, run: '[ $SEXTON_ATTEMPT = 2 ] || { touch ../began; sleep 600; }' }]";
    let mut server = Server::with(
        TestDatabase::sqlite(),
        &[("workflows/slow.yaml", workflow)],
        &["--grace", "100ms"],
    );
    let id = server.submit("slow");
    eventually("the step to begin", || server.folder.path().join("began").exists().then_some(()));
    server.signal("INT");
    assert!(server.wait());

    server.restart();
    let executions = server.run_when(id, "succeeded")["executions"].as_array().unwrap().clone();
    let told = |execution: &Value| {
        format!("{} {}", execution["step"], execution["status"]).replace('"', "")
    };
    assert_eq!(
        Vec::from_iter(executions.iter().map(told)),
        ["a succeeded", "b interrupted", "b succeeded"]
    );
}

#[test]
fn a_second_server_on_the_same_data_exits_and_says_why() {
    let server = Server::start(TestDatabase::sqlite());
    let second = server.sexton(&["serve", "--listen", "127.0.0.1:0"]);
    assert_eq!(second.code, 1);
    assert!(second.stderr.contains("another Sexton server is using"), "{second:?}");
}
