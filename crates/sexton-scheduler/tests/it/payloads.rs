//! Large inputs, payloads and outputs stay out of what decisions and lists read.

use serde_json::json;
use sexton_core::{Input, Outcome, Report};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;
use sexton_workflow::Output;

use crate::rig::{Rig, success};

fn giving(bytes: usize) -> Report {
    let output = Output::Value("x".repeat(bytes).into());
    Report { outcome: Outcome::Succeeded(output.into()), ..success() }
}

fn large_data_is_stored_apart_from_a_run_and_its_rerun(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    let hook = "{id: s, secret: HOOK, inputs: {note: '{{ trigger.payload.note }}'}}";
    rig.deploy("a", &format!("inputs: {{note: {{type: string}}}}, on: {{webhook: {hook}}}"));
    let payload = json!({ "note": "x".repeat(100_000) });
    let fire = || Input::Fire { trigger: "s".into(), payload: payload.clone().into(), event: None };
    let [first, second] = [(); 2].map(|()| rig.command("a", fire()).unwrap().run.unwrap().id);
    assert!(rig.number("SELECT max(length(body)) FROM runs") < 1000);

    // The first began in the pass that brought it, and the second has waited.
    assert_eq!(rig.running[0].1.scope.trigger.payload, Some(payload.clone().into()));
    rig.finish(success());
    assert!(rig.running[0].1.data_apart && rig.running[0].1.scope.trigger.payload.is_none());
    let rerun = Input::rerun(first, false, "ana");
    let rerun = rig.command("a", rerun).unwrap().run.unwrap().id;
    rig.write(|db| db.delete_runs(&[first]));
    for run in [second, rerun] {
        let data = rig.read(|db| db.run_data(run)).unwrap();
        assert_eq!([data.inputs, data.payload], [(); 2].map(|()| Some(payload.clone().into())));
    }
    assert_eq!(rig.number("SELECT count(*) FROM run_data"), 2);
}

fn a_list_of_executions_leaves_out_the_largest_outputs(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.deploy("a", &format!("steps: [{}]", ["{run: x}"; 7].join(", ")));
    let run = rig.submit("a").id;
    for bytes in [1_000_000, 1_000_002, 1_000_001, 5, 1_000_000, 1_000_000, 900_000] {
        rig.finish(giving(bytes));
    }
    let executions = rig.read(|db| db.executions(run)).executions;
    let omitted = executions.iter().map(|it| (it.output.is_none(), it.omitted_bytes.is_some()));
    let expected = [false, true, true, false, false, false, false].map(|it| (it, it));
    assert_eq!(Vec::from_iter(omitted), expected);
}

fn a_monitor_keeps_only_its_latest_probe_whole(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.deploy("a", "on: {monitor: {every: 1m, probe: {run: x}, match: output == 'down'}}");
    for _ in 0..5 {
        rig.wait(60);
        let (execution, at) = (rig.running[0].1.execution, rig.now);
        let (stream, text) = ("stdout".into(), "x".into());
        rig.logs.push(sexton_store::LogChunk { execution, at, stream, text, position: None });
        let Outcome::Succeeded(output) = giving(100_000).outcome else { unreachable!() };
        let judgement = sexton_workflow::Judgement { matched: false, uncertain: false };
        rig.finish(Report { outcome: Outcome::Probed { output, judgement }, usage: None });
    }
    let count = |rows| rig.number(&format!("SELECT count(*) FROM {rows}"));
    assert_eq!(["runs", "executions WHERE output IS NOT NULL", "logs"].map(count), [5, 1, 1]);
}

on_both_databases!(
    large_data_is_stored_apart_from_a_run_and_its_rerun,
    a_list_of_executions_leaves_out_the_largest_outputs,
    a_monitor_keeps_only_its_latest_probe_whole,
);
