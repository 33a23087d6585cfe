//! Child runs, and waits for other workflows.

use serde_json::json;
use sexton_core::{Input, RunId};
use sexton_workflow::Cost;

use crate::case::{Case, Played, case};

/// A parent that is submitted at midnight, and a workflow `child`.
fn family(parent: &str, child: &str, script: &str) -> Case {
    case(parent)
        .beside(&format!("name: child, {child}"))
        .with(&format!("steps: {{{script}}}"))
        .at("00:00", "submit, workflow: flow")
}

const CALLS: &str = "steps: [{id: call, workflow: {name: child}}]";

impl Played {
    fn cost(&self, run: RunId) -> f64 {
        self.simulation.memory.view(self.run(run)).unwrap().cost
    }
}

#[test]
fn a_child_gets_inputs_and_the_date_and_gives_its_outputs() {
    let parent = "date: 2026-12-24, steps: [{id: call, for_each: [1, 2], workflow: {name: child, inputs: {n: '{{ item }}'}}}]";
    let child = "inputs: {n: {type: integer}}, date: 2000-01-01, outputs: {sum: '{{ inputs.n + steps.work.output }}', day: '{{ run.date }}'}";
    let played = family(parent, child, "work: [{takes: 1m, output: 10}]")
        .down("00:02", "00:03")
        .until("01:00");
    assert_eq!(
        played.output(1, 0),
        json!([{ "sum": 11, "day": "2026-12-24" }, { "sum": 12, "day": "2026-12-24" }])
    );
    assert_eq!(played.simulation.runs().nth(1).unwrap().parent.unwrap().run, 1);
}

#[test]
fn a_childs_failure_fails_the_step_but_its_stop_does_not() {
    family(CALLS, "", "work: [{takes: 1m, result: fail}]")
        .until("01:00")
        .says(1, "run 2 of child ended failed. Step work failed");
    family(CALLS, "steps: [{stop: Nothing new}]", "")
        .until("01:00")
        .steps(1, "skipped")
        .expect(&["00:00 * succeeded 00:00..00:00", "00:00 * skipped (stopped) 00:00..00:00"]);
}

#[test]
fn a_call_that_cannot_be_made_fails_its_step_with_the_cause() {
    family("steps: [{workflow: chlid}]", "", "")
        .until("01:00")
        .says(1, "there is no workflow named `chlid`");
    family(CALLS, "inputs: {n: {}}", "").until("01:00").says(1, "its inputs do not fit child");
    family(CALLS, "steps: [{workflow: flow}]", "")
        .until("01:00")
        .says(2, "form a cycle: flow calls child calls flow");
    let chain = |depth: usize| {
        let link =
            |it: Case, n| it.beside(&format!("name: w{n}, steps: [{{workflow: w{}}}]", n + 1));
        let chain = (1..depth).fold(family("steps: [{workflow: w1}]", "", ""), link);
        chain.beside(&format!("name: w{depth}")).until("01:00")
    };
    chain(10).steps(1, "succeeded");
    chain(11).says(11, "nest more than 10 deep");
}

#[test]
fn no_child_outlives_its_parent() {
    let (child, script) =
        ("finally: [{id: tidy, run: x}]", "work: [{takes: 30m}], tidy: [{takes: 2m}]");
    let canceled = "00:00 * canceled (canceled) 00:00..00:07";
    family(CALLS, child, script)
        .at("00:05", "cancel, workflow: flow")
        .until("01:00")
        .expect(&[canceled, canceled]);
    let limited = "steps: [{id: call, timeout: 5m, workflow: child}]";
    family(limited, child, script)
        .until("01:00")
        .expect(&["00:00 * failed (step_failed) 00:00..00:07", canceled]);
    let twice = "00:00 * canceled (canceled) 00:00..00:06";
    family(CALLS, child, script)
        .at("00:05", "cancel")
        .at("00:06", "cancel")
        .until("01:00")
        .expect(&[twice, twice]);
    // A child that has not passed its gates is canceled too, and keeps its workflow from being deleted.
    let mut deletion =
        family(CALLS, "policy: {confirm: true}", "").input_for("child", "00:01", Input::Delete);
    deletion = deletion.at("00:05", "cancel, workflow: flow");
    deletion
        .until("01:00")
        .refused(&["cancel those first"])
        .expect(&["00:00 * canceled (canceled) 00:00..00:05", "00:00 * canceled (canceled)"]);
}

#[test]
fn a_child_never_waits_for_its_parents_place_and_siblings_take_turns_in_it() {
    let parent = "concurrency_group: db, steps: [{wait: 1m}, {for_each: [a, b], workflow: child}]";
    family(parent, "concurrency_group: db", "work: [{takes: 1m}]")
        .at("00:00:30", "submit, workflow: child")
        .until("01:00")
        .expect(&[
            "00:00 * succeeded 00:00..00:03",
            "00:00:30 * succeeded 00:03..00:04",
            "00:01 * succeeded 00:01..00:02",
            "00:01 * succeeded 00:02..00:03",
        ]);
}

#[test]
fn what_children_spend_counts_for_the_parents_budget_and_once_for_an_allowance() {
    let parent = "policy: {budget: {cost: 1}}, steps: [{for_each: [a, b, c], max_parallel: 1, workflow: child}]";
    let play = |cost: f64| {
        let script = format!("work: [{{takes: 1m, cost: {cost}}}]");
        // The parent's reservation leaves no room for the child's, unless it hands that over.
        family(parent, "policy: {budget: {cost: 0.7}}", &script)
            .with("allowance: {cost: 1.5}")
            .until("01:00")
    };
    let within = play(0.3);
    assert_eq!((within.run(1).status.to_string(), within.cost(1)), ("succeeded".into(), 0.9));
    assert_eq!(within.run(1).usage.cost, Cost(0));
    let over = play(0.6).executed(1, &[2]);
    assert_eq!((over.run(1).status.to_string(), over.cost(1)), ("over_budget".into(), 1.2));
}

#[test]
fn a_wait_for_workflows_ends_when_each_has_succeeded_for_its_date() {
    let waits = "steps: [{id: both, wait: {workflows: [child, other], give_up_at: '06:00'}}]";
    let begin = || family(waits, "", "work: [{takes: 1m}]").beside("name: other");
    let played = begin()
        .at("00:00", "submit, workflow: child")
        .at("01:00", "submit, workflow: other, date: 2027-01-03")
        .at("02:00", "submit, workflow: other")
        .at("03:00", "submit, workflow: flow")
        .until("09:00");
    let ends: Vec<_> = [1, 5].map(|run| played.run(run).ended_at.unwrap().to_string()).into();
    assert_eq!(ends, ["2027-01-04T02:01:00Z", "2027-01-04T03:00:00Z"]);
    assert_eq!([&played.output(1, 0)["child"]["id"], &played.output(1, 0)["other"]["id"]], [2, 4]);
    begin()
        .at("00:00", "submit, workflow: child")
        .until("09:00")
        .says(1, "other had not succeeded for 2027-01-04");
    begin()
        .input_for("other", "01:00", Input::Delete)
        .until("09:00")
        .says(1, "`other` has been deleted");
}

#[test]
fn the_date_survives_every_hop_of_after_triggers() {
    let played = case("on: {schedule: {id: s, at: '23:00'}}")
        .beside("name: b, on: {after: {workflow: flow}}, date: '{{ trigger.scheduled_for }}'")
        .beside("name: c, on: {after: {workflow: b}}")
        .work("{takes: 2h}")
        .until("5T12:00");
    let dates: Vec<_> =
        played.simulation.runs().map(|run| format!("{} {}", run.workflow, run.date)).collect();
    assert_eq!(dates, ["flow 2027-01-04", "b 2027-01-04", "c 2027-01-04"]);
}
