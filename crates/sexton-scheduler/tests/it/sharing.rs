//! What spans workflows: groups, allowances, workers and `after`.

use sexton_core::{Allowance, Input, Outcome, Pause, Refusal, Report, TriggerStatus};
use sexton_scheduler::{PassScope, Request};
use sexton_store::testing::TestDatabase;
use sexton_store::{WorkflowFilter, on_both_databases};
use sexton_workflow::{Cost, Status, Usage};

use crate::rig::{Rig, deploying, submit, success, to};

fn dollars(amount: f64) -> Cost {
    Cost::from_dollars(amount).unwrap()
}

fn costing(amount: f64) -> Report {
    Report { usage: Some(Usage { cost: dollars(amount), ..Usage::default() }), ..success() }
}

fn grouped(database: &TestDatabase, submitted: &str) -> Rig {
    let mut rig = Rig::new(database);
    for name in ["a", "b", "c"] {
        rig.deploy(name, "concurrency_group: erp, max_concurrent_runs: 1");
    }
    submitted.chars().for_each(|name| drop(rig.submit(&name.to_string())));
    rig
}

fn a_group_takes_its_workflows_in_turn(database: TestDatabase) {
    let mut rig = grouped(&database, "aaaabbc");
    assert_eq!(rig.running.len(), 1);
    assert_eq!(rig.finish_all(), "aabcaba");
}

fn places_that_are_freed_together_are_taken_in_the_same_pass(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    for name in ["a", "b", "c", "d", "e", "f", "g"] {
        rig.deploy(name, "concurrency_group: erp, max_concurrent_runs: 3");
    }
    "abcgfed".chars().for_each(|name| drop(rig.submit(&name.to_string())));
    let ended = rig.running.drain(..).map(|(workflow, start)| {
        Request::report(workflow, Input::Finished(start.execution, success()))
    });
    let ended: Vec<_> = ended.collect();
    rig.pass(&ended, PassScope::Workers);
    assert_eq!(rig.running.len(), 3);
    assert_eq!(rig.finish_all(), "gfed");
}

fn triggers_are_counted_and_found_through_every_change(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    let counts = |rig: &Rig, project| {
        let projects = sexton_workflow::Projects::named(project);
        let [counts, _] = rig.read(|db| db.trigger_counts(&projects, |_| false));
        [counts.active, counts.paused, counts.stopped, counts.ended]
    };
    let names = |rig: &Rig, filter| {
        let page = rig.read(|db| db.workflows(&filter, None, 10));
        String::from_iter(page.items.into_iter().map(|it| it.state.name))
    };
    let two = "on: {schedule: [{id: x, every: 1h}, {once: 2027-01-04T00:01}]}";
    rig.deploy("a", &format!("project: p, {two}"));
    rig.deploy("b", "project: p, on: {after: {workflow: z}}");
    rig.wait(30);
    let pause = Some(Pause { by: "ana".into(), why: None, since: rig.now, until: None });
    rig.command("a", Input::PauseTrigger { trigger: "x".into(), run_time: None, pause }).unwrap();
    assert_eq!(counts(&rig, Some("p")), [1, 1, 0, 1]);
    let trigger_states = vec![TriggerStatus::Paused];
    assert_eq!(names(&rig, WorkflowFilter { trigger_states, ..Default::default() }), "a");
    for (kind, found) in [("after", "b"), ("schedule", "a"), ("webhook", "")] {
        let trigger_kind = Some(kind.into());
        assert_eq!(names(&rig, WorkflowFilter { trigger_kind, ..Default::default() }), found);
    }

    rig.deploy("a", &format!("project: q, {two}"));
    assert_eq!([Some("p"), Some("q")].map(|it| counts(&rig, it)), [[1, 0, 0, 0], [0, 1, 0, 1]]);
    rig.command("a", Input::Delete).unwrap();
    assert_eq!(counts(&rig, None), [1, 0, 0, 0]);
}

fn a_workflow_that_leaves_a_wait_list_wakes_the_next(database: TestDatabase) {
    let mut rig = grouped(&database, "abc");
    let pause = Pause { by: "ana".into(), why: None, since: rig.now, until: None };
    rig.command("b", Input::PauseWorkflow(Some(pause))).unwrap();
    assert_eq!(rig.finish_all(), "ac");

    for name in ["a", "c"] {
        rig.submit(name);
    }
    rig.command("b", Input::PauseWorkflow(None)).unwrap();
    rig.settle(&[to("a", Input::Delete), to("c", Input::Delete)]);
    assert_eq!(rig.statuses("b"), "running");
}

fn allowances_are_shared_and_the_ledger_outlives_workflows(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.allow("research", Allowance { cost: dollars(10.0), ..Allowance::default() });
    rig.allow("", Allowance { cost: dollars(20.0), ..Allowance::default() });
    for (name, project) in [("a", "research"), ("b", "research"), ("c", "other")] {
        rig.deploy(name, &format!("project: {project}, policy: {{budget: {{cost: 8}}}}"));
        rig.submit(name);
    }
    let statuses = |rig: &Rig| ["a", "b", "c"].map(|name| rig.statuses(name)).join(", ");
    assert_eq!(statuses(&rig), "running, queued, running");
    rig.finish(costing(0.1));
    assert_eq!(statuses(&rig), "succeeded, running, running");
    rig.submit("a");
    for cost in [7.7, 2.2] {
        rig.finish(costing(cost));
    }
    assert_eq!(statuses(&rig), "succeeded refused, succeeded, succeeded");

    rig.command("b", Input::Delete).unwrap();
    while rig.write(|db| db.purge()) {}
    assert_eq!(rig.number("SELECT CAST(sum(cost) AS BIGINT) FROM ledger"), dollars(10.0).0 as i64);
    assert_eq!(rig.submit("a").status, Status::Refused);
    rig.wait(28 * 24 * 3600);
    assert_eq!(rig.submit("a").status, Status::Running);
}

fn a_backlog_starves_no_other_workflow(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.workers = 2;
    rig.deploy("a", "");
    rig.deploy("b", "");
    rig.deploy("c", "on: {schedule: {once: 2027-01-04T00:01}}");
    rig.settle(&vec![to("a", submit()); 20]);
    rig.wait(1);
    rig.submit("b");
    rig.wait(29);
    let order = rig.finish_all();
    assert!(order.len() == 22 && order[6..].chars().all(|name| name == 'a'), "{order}");
}

fn a_catch_up_of_many_schedules_keeps_within_the_workers(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.workers = 3;
    let deploys = (0..120)
        .map(|n| format!("w{n}"))
        .map(|name| to(&name, deploying(&name, "on: {schedule: {every: 1h}}")));
    rig.settle(&deploys.collect::<Vec<_>>());
    rig.wait(12 * 3600);
    let count =
        |status| rig.number(&format!("SELECT count(*) FROM runs WHERE status = '{status}'"));
    assert_eq!(["missed", "running", "queued"].map(count), [120, 3, 117]);
}

fn after_follows_the_endings_that_it_names(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    let inputs = "inputs: {run: {type: integer}}";
    rig.deploy("b", &format!("{inputs}, on: {{after: {{workflow: a, inputs: {{run: '{{{{ trigger.payload.id }}}}'}}}}}}"));
    rig.deploy("c", "on: {after: {workflow: a, status: failed}}");
    rig.deploy("a", "");
    let first = rig.submit("a");
    rig.submit("a");
    rig.finish(success());
    assert_eq!(rig.running[1].1.scope.inputs.as_ref().unwrap().unpack()["run"], first.id);
    rig.finish(Report {
        outcome: Outcome::Failed { reason: "exit_code", message: "1".into() },
        usage: None,
    });
    assert_eq!(rig.finish_all(), "bc");

    rig.command("b", Input::Undeploy { by: "ana".into() }).unwrap();
    rig.submit("a");
    assert_eq!(rig.finish_all(), "a");
}

fn a_loop_of_after_is_refused_and_changes_nothing(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    let follow =
        |name, other| to(name, deploying(name, &format!("on: {{after: {{workflow: {other}}}}}")));
    let answers =
        rig.pass(&[follow("a", "c"), follow("b", "a"), follow("c", "b")], PassScope::All).answers;
    let refusals: Vec<_> = answers.iter().filter_map(|answer| answer.as_ref().err()).collect();
    assert!(
        matches!(refusals[..], [Refusal::Invalid(it)] if it.to_string().contains("for ever")),
        "{refusals:?}"
    );
    assert_eq!(rig.read(|db| db.workflows(&Default::default(), None, 10)).items.len(), 2);
}

on_both_databases!(
    a_group_takes_its_workflows_in_turn,
    places_that_are_freed_together_are_taken_in_the_same_pass,
    triggers_are_counted_and_found_through_every_change,
    a_workflow_that_leaves_a_wait_list_wakes_the_next,
    allowances_are_shared_and_the_ledger_outlives_workflows,
    a_backlog_starves_no_other_workflow,
    a_catch_up_of_many_schedules_keeps_within_the_workers,
    after_follows_the_endings_that_it_names,
    a_loop_of_after_is_refused_and_changes_nothing,
);
