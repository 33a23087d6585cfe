//! Nodes that restart, die, or share a database.

use std::collections::BTreeSet;
use std::sync::Barrier;

use jiff::SignedDuration;
use sexton_core::{Action, Input, Outcome, Report, Rescue};
use sexton_scheduler::{PassScope, Request};
use sexton_store::testing::TestDatabase;
use sexton_store::{Error, on_both_databases};

use crate::rig::{Rig, deploying, submit, success, to};

fn a_restart_interrupts_what_ran_and_repeats_no_slot(database: TestDatabase) {
    let mut old = Rig::new(&database);
    old.deploy("a", "on: {schedule: {every: 1m}}");
    old.deploy("b", "on: {schedule: {every: 1m}}, policy: {retries: 1}");
    old.wait(30);
    old.sql("UPDATE nodes SET seen_at = 0");
    let mut new = Rig { now: old.now, ..Rig::new(&database) };
    let rescues = new.decider.rescue(&Rescue { has_workers: true, ..Rescue::default() }).unwrap();
    new.settle(&Vec::from_iter(rescues.into_iter().map(|(id, lost)| Request::report(id, lost))));
    // It looks for both commands, and finds them gone.
    for _ in 0..2 {
        assert!(new.running[0].1.attaches);
        new.finish(Report { outcome: Outcome::Stopped, usage: None });
    }
    assert_eq!([new.statuses("a"), new.statuses("b")], ["interrupted", "running"]);

    // The old node was only frozen, and now reports its step.
    let (workflow, start) = old.running.remove(0);
    let late =
        [Request::report(workflow, Input::Finished(start.execution, success())), to("a", submit())];
    assert!(matches!(old.try_pass(&late, PassScope::All).unwrap_err().error, Error::Fenced));
    assert!(matches!(old.try_pass(&late, PassScope::All).unwrap_err().error, Error::Fenced));
    assert_eq!(new.finish_all(), "b");
    new.wait(60);
    assert_eq!(
        [new.statuses("a"), new.statuses("b")],
        ["interrupted running", "succeeded running"]
    );
}

on_both_databases!(a_restart_interrupts_what_ran_and_repeats_no_slot);

#[test]
fn a_run_is_stopped_on_the_node_that_has_it() {
    let database = TestDatabase::postgres();
    let (mut owner, mut other) = (Rig::new(&database), Rig::new(&database));
    owner.deploy("a", "max_concurrent_runs: 1");
    let run = owner.submit("a").id;
    other.submit("a");
    assert!(other.decider.rescue(&Default::default()).unwrap().is_empty());
    other.command("a", Input::Cancel { run, by: "ana".into() }).unwrap();
    owner.wait(0);
    assert!(other.told.is_empty() && matches!(owner.told[..], [Action::Stop { .. }]));
    assert_eq!(owner.statuses("a"), "running queued");
    owner.finish(Report { outcome: Outcome::Stopped, usage: None });
    assert_eq!(other.statuses("a"), "canceled running");
}

#[test]
fn two_nodes_make_one_run_of_each_slot_and_keep_a_group_within_its_limit() {
    const MINUTES: usize = 10;
    const WORKFLOWS: usize = 30;
    let database = TestDatabase::postgres();
    let mut rigs = [Rig::new(&database), Rig::new(&database)];
    let deploy = |n| {
        let (name, group) = (
            format!("w{n}"),
            ["", "concurrency_group: g, max_concurrent_runs: 2"][usize::from(n % 5 == 0)],
        );
        to(
            &name,
            deploying(
                &name,
                &format!("on: {{schedule: {{every: 1m}}}}, policy: {{overlap: queue}}, {group}"),
            ),
        )
    };
    rigs[0].settle(&(0..WORKFLOWS).map(deploy).collect::<Vec<_>>());
    let barrier = Barrier::new(2);
    let work = |rig: &mut Rig| {
        let (mut started, mut most) = (Vec::new(), 0);
        rig.workers = 4;
        for _ in 0..MINUTES {
            rig.now += SignedDuration::from_mins(1);
            barrier.wait();
            while let ended = std::mem::take(&mut rig.running)
                && let () = started.extend(ended.iter().map(|(_, start)| start.execution))
                && let reports = ended.iter().map(|(id, start)| {
                    Request::report(*id, Input::Finished(start.execution, success()))
                })
                && rig.pass(&reports.collect::<Vec<_>>(), PassScope::Workers).worked
            {
                most = most.max(rig.number(
                    r#"SELECT count(*) FROM runs WHERE phase >= 3 AND body LIKE '%"group"%'"#,
                ));
            }
        }
        (started, most)
    };
    let shares = std::thread::scope(|scope| {
        rigs.each_mut().map(|rig| scope.spawn(|| work(rig))).map(|it| it.join().unwrap())
    });
    // A wake-up that met a locked row is made good by the poll.
    rigs[0].wait(29);
    rigs[0].finish_all();

    let started: Vec<_> = shares.iter().flat_map(|(started, _)| started).collect();
    assert_eq!(started.iter().collect::<BTreeSet<_>>().len(), started.len());
    assert!(shares.iter().all(|(started, most)| !started.is_empty() && *most <= 2));
    let count = |rest| rigs[0].number(&format!("SELECT count(*) FROM {rest}")) as usize;
    assert_eq!(
        ["runs", "runs WHERE status = 'succeeded'", "executions"].map(count),
        [MINUTES * WORKFLOWS; 3]
    );
}
