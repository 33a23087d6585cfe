//! Reruns that mend a run from the middle, and the guard on `retry: false` steps.

use serde_json::json;
use sexton_core::{Input, Repair, RunId, VersionChoice};

use crate::case::{Case, case};
use crate::flow::submitted;

const STEPS: &str = "{id: fetch, run: x}, {id: pay, run: x, retry: false}, {id: tell, run: x}";
const FAILS_ONCE: &str = "[{takes: 1m, result: fail}, {takes: 1m}]";

/// A run of three steps, of which the one named fails the first time.
fn failing_at(step: &str) -> Case {
    let script = format!("{step}: {FAILS_ONCE}");
    submitted(&format!("inputs: {{n: {{type: integer, default: 1}}}}, steps: [{STEPS}]"), &script)
}

impl Case {
    fn repair(self, when: &str, run: RunId, change: impl FnOnce(&mut Repair)) -> Self {
        let mut repair = Repair { by: "ana".into(), ..Repair::default() };
        change(&mut repair);
        self.input(when, Input::Rerun(run, Box::new(repair)))
    }
}

#[test]
fn from_a_step_executes_it_and_what_depends_on_it() {
    let steps = "steps: [{id: a, run: x}, {id: b, run: x}, {id: c, run: x, needs: [a]}, {id: d, run: x, needs: [b]}]";
    let played = submitted(steps, "a: [{output: 1}, {output: 2}]")
        .repair("01:00", 1, |it| it.from_step = Some("b".into()))
        .until("02:00")
        .executed(2, &[0, 1, 0, 1])
        .steps(2, "succeeded succeeded succeeded succeeded");
    assert_eq!(played.output(2, 0), json!(1));
}

#[test]
fn a_step_that_is_marked_done_has_the_output_given_and_is_not_executed() {
    let mark = |it: &mut Repair| drop(it.mark_done.insert("pay".into(), json!({ "id": 5 })));
    let played = failing_at("pay")
        .repair("01:00", 1, mark)
        .repair("01:10", 1, |it| {
            mark(it);
            it.why = Some("The bank has it".into());
        })
        .until("02:00")
        .refused(&["say why `pay` is to count as done"])
        .steps(2, "succeeded succeeded succeeded")
        .executed(2, &[0, 0, 1]);
    assert_eq!(played.output(2, 1), json!({ "id": 5 }));
}

#[test]
fn a_step_without_retries_that_has_begun_needs_repeat() {
    let refusal = "step pay has `retry: false`, and run 1 has begun it";
    failing_at("pay")
        .repair("01:00", 1, |_| {})
        .repair("01:01", 1, |it| it.failed_only = true)
        .repair("01:02", 1, |it| it.from_step = Some("fetch".into()))
        .repair("01:03", 1, |it| (it.failed_only, it.repeat) = (true, vec!["pay".into()]))
        .repair("01:30", 1, |it| it.failed_only = true)
        .until("02:00")
        .refused(&[refusal, refusal, refusal, "has begun it"])
        .executed(2, &[0, 1, 1]);
    failing_at("tell")
        .repair("01:00", 1, |it| it.failed_only = true)
        .until("02:00")
        .executed(2, &[0, 0, 1]);
}

#[test]
fn of_two_reruns_only_one_executes_a_step_that_had_not_begun() {
    let played = failing_at("fetch")
        .repair("01:00", 1, |it| it.failed_only = true)
        .repair("01:00", 1, |it| it.failed_only = true)
        .until("02:00");
    let paid = played.simulation.runs().filter(|run| run.steps[1].status.is_done());
    assert_eq!(paid.count(), 1);
}

#[test]
fn a_backfill_does_not_pay_for_a_slot_again() {
    let backfill = "backfill, trigger: s, from: @00:00, until: @02:00";
    case(format!("on: {{schedule: {{id: s, at: '01:00'}}}}, steps: [{STEPS}]"))
        .at("03:00", backfill)
        .at("04:00", &format!("{backfill}, repeat: [pay]"))
        .until("05:00")
        .refused(&["retry: false"])
        .executed(2, &[1, 1, 1]);
}

#[test]
fn another_version_matches_steps_by_id() {
    let on_main =
        |it: &mut Repair| (it.failed_only, it.version) = (true, Some(VersionChoice::Main));
    failing_at("tell")
        .deploy("00:30", &format!("steps: [{{id: check, run: x}}, {STEPS}]"))
        .repair("01:00", 1, on_main)
        .until("02:00")
        .executed(2, &[1, 0, 0, 1]);
    failing_at("tell")
        .deploy("00:30", &format!("steps: [{}]", STEPS.replace("id: pay", "id: send")))
        .repair("01:00", 1, on_main)
        .repair("01:01", 1, |it| it.from_step = Some("send".into()))
        .repair("01:02", 1, |it| it.version = Some(VersionChoice::Number(9)))
        .until("02:00")
        .refused(&["the steps no longer match", "no step `send`", "has no version 9"]);
}

#[test]
fn changed_inputs_must_fit() {
    let played = failing_at("fetch")
        .repair("01:00", 1, |it| drop(it.inputs.insert("n".into(), json!("many"))))
        .repair("01:01", 1, |it| drop(it.inputs.insert("n".into(), json!(2))))
        .until("02:00")
        .refused(&["integer"]);
    let rerun = played.simulation.runs().last().unwrap().id;
    assert_eq!(played.run(rerun).inputs.as_ref().unwrap().unpack(), json!({ "n": 2 }));
}
