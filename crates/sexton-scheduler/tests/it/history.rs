//! What is stored of runs, and how it is read back and deleted.

use std::sync::Arc;

use sexton_core::{Action, Input, Outcome, Refusal, Report, RunId};
use sexton_scheduler::{Command, IdempotencyKey, PassScope, Request, Suspects};
use sexton_store::testing::TestDatabase;
use sexton_store::{LogChunk, RunFilter, on_both_databases};
use sexton_workflow::{Output, Status};

use crate::rig::{Rig, deploying, submit, success, to};

fn giving(output: &str) -> Report {
    Report { outcome: Outcome::Succeeded(Output::Value(output.into()).into()), ..success() }
}

fn failing(message: &str) -> Report {
    Report {
        outcome: Outcome::Failed { reason: "exit_code", message: message.into() },
        ..success()
    }
}

fn log(rig: &mut Rig, text: &str) {
    let execution = rig.running[0].1.execution;
    rig.logs.push(LogChunk {
        execution,
        at: rig.now,
        stream: "stdout".into(),
        text: text.into(),
        position: None,
    });
}

fn a_key_makes_one_run(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    for name in ["a", "b"] {
        rig.deploy(name, "");
    }
    let keyed = |workflow: &str, fingerprint| {
        let key = Some(IdempotencyKey { key: "order-7".into(), fingerprint });
        Request::command(Command { workflow: workflow.into(), key, audit: None }, submit())
    };
    let mut answers =
        rig.settle(&[keyed("a", u64::MAX), keyed("a", u64::MAX), keyed("a", 2), keyed("b", 2)]);
    rig.finish_all();
    answers.extend(rig.settle(&[keyed("a", u64::MAX), keyed("a", 2)]));
    let found: Vec<Option<(RunId, bool)>> = answers
        .into_iter()
        .map(|answer| answer.ok().map(|it| (it.run.unwrap().id, it.repeated)))
        .collect();
    let [a, b] = ["a", "b"].map(|name| rig.runs(name)[0].id);
    assert_eq!(
        found,
        [Some((a, false)), Some((a, true)), None, Some((b, false)), Some((a, true)), None]
    );
    assert_eq!(rig.statuses("a"), "succeeded");
}

fn a_deep_held_line_is_read_a_page_at_a_time_and_starts_in_order(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.deploy("a", "run_window: {time_zone: UTC, regular_hours: ['mon 09:00-17:00']}");
    rig.settle(&vec![to("a", submit()); 1500]);
    let filter = RunFilter { statuses: vec![Status::Paused], ..RunFilter::default() };
    let (mut held, mut cursor) = (Vec::new(), None);
    while let page = rig.read(|db| db.runs(&filter, cursor, 400))
        && let () = held.extend(page.items.iter().map(|it| it.run.id))
        && page.next.is_some()
    {
        cursor = page.next;
    }
    held.reverse();
    assert_eq!(held.len(), 1500);

    // Reading the whole line would stumble on this run.
    let deep = format!("WHERE id = {}", held[1400]);
    rig.sql(&format!("UPDATE runs SET body = '!' || body {deep}"));
    rig.forget();
    held.push(rig.submit("a").id);
    rig.command("a", Input::Cancel { run: held.remove(700), by: "ana".into() }).unwrap();
    rig.workers = 10;
    rig.wait(9 * 3600);
    rig.sql(&format!("UPDATE runs SET body = substr(body, 2) {deep}"));
    rig.workers = 2000;
    rig.wait(1);
    assert_eq!(rig.running.iter().map(|(_, start)| start.execution.run).collect::<Vec<_>>(), held);
}

/// Small pages give up on the newest runs, and a large one does not.
fn assert_lists(rig: &Rig, filter: &RunFilter, expected: &[RunId]) {
    for limit in [3, 100] {
        let (mut found, mut cursor) = (Vec::new(), None);
        while found.is_empty() || cursor.is_some() {
            let page = rig.read(|db| db.runs(filter, cursor, limit));
            assert!(!page.items.is_empty(), "{filter:?}");
            found.extend(page.items.iter().map(|it| it.run.id));
            cursor = page.next;
        }
        assert_eq!(found, expected, "{filter:?}");
    }
}

fn a_list_by_date_has_its_runs_of_every_zone_within_the_bounds(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    let zones = ["Pacific/Kiritimati", "UTC", "Pacific/Pago_Pago"];
    let names: Vec<_> = (0..36).map(|number| format!("w{number}")).collect();
    for (name, zone) in names.iter().zip(zones.iter().cycle()) {
        rig.deploy(name, &format!("timezone: {zone}, on: {{schedule: {{cron: '0 */12 * * *'}}}}"));
    }
    for _ in 0..60 {
        rig.wait(3600);
        rig.finish_all();
    }
    let date = Some(jiff::civil::date(2027, 1, 5));
    let late = Input::Submit { inputs: Default::default(), date, by: "ana".into() };
    rig.command("w1", late).unwrap();
    let mut runs: Vec<_> = names.iter().flat_map(|name| rig.runs(name)).collect();
    runs.sort_by_key(|run| std::cmp::Reverse((run.scheduled_for, run.id)));
    runs.retain(|run| Some(run.date) == date);
    assert_eq!(runs.len(), 2 * names.len() + 1);

    let at = |hour| format!("2027-01-05T{hour:02}:00Z").parse().ok();
    for (from, until) in [(None, None), (at(0), None), (None, at(12)), (at(0), at(12))] {
        for search in [None, Some("w"), Some("w1")] {
            let expected = runs.iter().filter(|run| {
                run.workflow.contains(search.unwrap_or_default())
                    && from.is_none_or(|from| run.scheduled_for >= from)
                    && until.is_none_or(|until| run.scheduled_for < until)
            });
            let search = search.map(String::from);
            let filter = RunFilter { date, from, until, search, ..RunFilter::default() };
            assert_lists(&rig, &filter, &Vec::from_iter(expected.map(|run| run.id)));
        }
    }
}

fn a_filter_finds_old_runs_of_many_workflows_behind_many_newer_ones(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    let names: Vec<_> = (0..40).map(|number| format!("old{number}")).collect();
    let keys = "project: rare, on: {schedule: {id: dawn, once: 2027-01-04T00:01}}";
    rig.settle(&Vec::from_iter(names.iter().map(|name| to(name, deploying(name, keys)))));
    rig.wait(30);
    let mut expected: Vec<_> = rig.running.iter().map(|(_, start)| start.execution.run).collect();
    expected.sort_by(|a, b| b.cmp(a));
    assert_eq!(expected.len(), 40);
    // One workflow has more of the newest than a page holds.
    let submitted = ["old3", "old3", "old9", "old3", "old3", "old3", "old3", "old9", "old20"];
    let submitted = submitted.map(|name| rig.submit(name).id);
    let in_project = Vec::from_iter(submitted.into_iter().rev().chain(expected.clone()));
    // The history of a trigger outlives its place in the file.
    rig.deploy("old0", "project: rare");
    rig.deploy("busy", "");
    rig.wait(1);
    rig.settle(&vec![to("busy", submit()); 900]);

    let any = RunFilter::default;
    let projects = sexton_workflow::Projects::named(Some("rare"));
    let search = || RunFilter { search: Some("OLD".into()), ..any() };
    for (filter, expected) in [
        (RunFilter { projects, ..any() }, &in_project),
        (RunFilter { trigger: Some("dawn".into()), ..any() }, &expected),
        (search(), &in_project),
        (RunFilter { statuses: vec![Status::Running, Status::Queued], ..search() }, &in_project),
    ] {
        assert_lists(&rig, &filter, expected);
    }
    let filter = RunFilter { trigger: Some("Dawn".into()), ..any() };
    assert!(rig.read(|db| db.runs(&filter, None, 3)).items.is_empty());
}

fn a_workflow_that_was_loaded_ahead_runs_as_it_has_been_edited_since(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    let keys = "on: {schedule: {once: 2027-01-04T00:01}}";
    rig.deploy("a", keys);
    rig.now += jiff::SignedDuration::from_secs(29);
    let next_due = rig.pass(&[], PassScope::All).next_due;
    rig.decider.prefetch(&next_due, rig.now);
    let began = std::time::Instant::now();
    while rig.decider.prefetched() == 0 {
        assert!(began.elapsed().as_secs() < 60, "it was never loaded ahead");
        std::thread::yield_now();
    }
    let mut other = Rig::new(&database);
    other.deploy("a", &format!("{keys}, steps: [{{id: edited, run: x}}]"));
    rig.decider.rejoin().unwrap();
    rig.wait(1);
    assert_eq!(Vec::from_iter(rig.running.iter().map(|(_, it)| &*it.step().id)), ["edited"]);
}

fn outputs_reach_later_steps_and_reruns(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.deploy("a", "steps: [{id: x, run: x}, {id: y, run: y, env: {X: '{{ steps.x.output }}'}}]");
    let mut run = rig.submit("a").id;
    rig.finish(giving("kept"));
    for _ in 0..3 {
        let outputs = rig.read(|db| db.outputs(run, &rig.running[0].1.step().reads));
        assert_eq!(Vec::from_iter(outputs), [(0, Output::Value("kept".into()).into())]);
        rig.finish(failing("no"));
        let rerun = Input::rerun(run, true, "ana");
        run = rig.command("a", rerun).unwrap().run.unwrap().id;
    }
}

fn nul_in_text_stops_nothing(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.deploy("a", "steps: [{id: x, run: x}, {id: y, run: y}]");
    let run = rig
        .command("a", Input::Submit { inputs: Default::default(), date: None, by: "a\0b".into() })
        .unwrap()
        .run
        .unwrap()
        .id;
    log(&mut rig, "a\0b");
    rig.finish(giving("a\0b"));
    rig.finish(failing("a\0b"));
    assert_eq!(rig.statuses("a"), "failed");
    let executions = rig.read(|db| db.executions(run)).executions;
    assert_eq!(executions[0].output, Some(Output::Value("a\0b".into())));
    assert_eq!(executions[1].message.as_deref(), Some("a\u{fffd}b"));
    assert_eq!(rig.read(|db| db.logs(run, None, 0, 10))[0].1.text, "a\u{fffd}b");
    assert!(matches!(rig.command("a\0", submit()), Err(Refusal::NotFound(_))));
}

fn deleting_a_workflow_frees_its_name_and_purges_its_history(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.deploy(
        "a",
        "max_concurrent_runs: 1, on: {schedule: {every: 1m}}, policy: {start_within: 1h}",
    );
    rig.settle(&vec![to("a", submit()); 700]);
    log(&mut rig, "hello");
    rig.finish(success());
    rig.command("a", Input::Delete).unwrap();
    assert!(matches!(rig.told[..], [Action::Stop { .. }]));
    assert!(matches!(rig.command("a", submit()), Err(Refusal::NotFound(_))));
    rig.deploy("a", "");
    rig.submit("a");
    log(&mut rig, "too late");
    rig.finish(Report { outcome: Outcome::Stopped, usage: None });
    rig.wait(7200);
    assert_eq!(rig.statuses("a"), "running");
    while rig.write(|db| db.purge()) {}
    let count = |table| rig.number(&format!("SELECT count(*) FROM {table}"));
    assert_eq!(
        ["workflows", "definitions", "runs", "executions", "logs", "purges"].map(count),
        [1, 1, 1, 0, 0, 0]
    );
}

fn deleting_a_trigger_purges_only_its_own_history(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    let Input::Save(donor) = deploying("a", "on: {schedule: {id: s, every: 1m}}") else {
        unreachable!()
    };
    let attach = || Input::Attach(Arc::clone(&donor.workflow.triggers[0]));
    rig.deploy("a", "");
    rig.command("a", attach()).unwrap();
    rig.submit("a");
    for seconds in [30, 60, 30] {
        rig.wait(seconds);
    }
    assert_eq!(rig.statuses("a"), "running running skipped");
    rig.command("a", Input::Detach { trigger: "s".into() }).unwrap();
    rig.command("a", attach()).unwrap();
    rig.wait(30);
    while rig.write(|db| db.purge()) {}
    assert_eq!(rig.statuses("a"), "running running");
    assert_eq!(rig.runs("a")[1].scheduled_for, rig.now);
}

fn a_corrupt_workflow_is_blamed_alone_and_set_aside(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    for name in ["a", "state", "definition", "run", "z"] {
        rig.deploy(name, "on: {schedule: {every: 1m}}, policy: {timeout: 20s}");
    }
    rig.submit("run");
    let ids =
        ["run", "state", "definition"].map(|name| rig.read(|db| db.workflow(name)).unwrap().id);
    rig.sql(&format!("UPDATE runs SET body = '{{' WHERE workflow_id = {}", ids[0]));
    rig.sql(&format!("UPDATE states SET state = '{{' WHERE id = {}", ids[1]));
    rig.sql(&format!("UPDATE definitions SET body = '{{' WHERE workflow_id = {}", ids[2]));
    rig.forget();
    rig.now += jiff::SignedDuration::from_secs(30);
    for id in ids {
        let failure =
            rig.try_pass(&[to("a", Input::PauseWorkflow(None))], PassScope::All).unwrap_err();
        assert_eq!((failure.suspects, failure.error.is_transient()), (Suspects::Known(id), false));
        rig.decider.set_aside(id, &failure.error, rig.now).unwrap();
    }
    rig.wait(0);
    assert_eq!([rig.statuses("a"), rig.statuses("z")], ["running", "running"]);
    assert_eq!(rig.number("SELECT count(*) FROM notifications"), 3);
}

on_both_databases!(
    a_key_makes_one_run,
    a_deep_held_line_is_read_a_page_at_a_time_and_starts_in_order,
    a_filter_finds_old_runs_of_many_workflows_behind_many_newer_ones,
    a_list_by_date_has_its_runs_of_every_zone_within_the_bounds,
    a_workflow_that_was_loaded_ahead_runs_as_it_has_been_edited_since,
    outputs_reach_later_steps_and_reruns,
    nul_in_text_stops_nothing,
    deleting_a_workflow_frees_its_name_and_purges_its_history,
    deleting_a_trigger_purges_only_its_own_history,
    a_corrupt_workflow_is_blamed_alone_and_set_aside,
);
