//! Joins, and what an `after` trigger does while it is not active.

use serde_json::json;
use sexton_core::Input;

use crate::case::{Case, Played, case, show};

/// The workflow `flow` joins `a` and `b`, which run when they are submitted.
fn joined(keys: &str, script: &str) -> Case {
    case(format!("on: {{after: {{id: both, all: [a, b]}}}}, {keys}"))
        .beside("name: a, outputs: {total: '{{ steps.work.output }}'}")
        .beside("name: b")
        .with(&format!("steps: {{{script}}}"))
}

impl Case {
    fn submit_for(self, when: &str, workflow: &str, day: u8) -> Self {
        self.at(when, &format!("submit, workflow: {workflow}, date: 2026-12-{day:02}"))
    }
}

impl Played {
    /// Each line is one of a workflow's runs: its date's day, when it was made, and its status.
    #[track_caller]
    fn dated(self, workflow: &str, expected: &[&str]) -> Self {
        let runs = self.simulation.runs().filter(|run| run.workflow == workflow);
        let lines = runs.map(|run| {
            format!("{} {} {}", run.date.day(), show(self.run(run.id).created_at), run.status)
        });
        assert_eq!(lines.collect::<Vec<_>>(), expected);
        self
    }
}

const AT_ONCE: &str = "work: [{takes: 0s, output: 7}]";

#[test]
fn a_date_joins_once_in_any_order_and_however_far_apart() {
    joined("policy: {overlap: allow}", AT_ONCE)
        .submit_for("01:00", "a", 1)
        .submit_for("02:00", "b", 2)
        .submit_for("03:00", "a", 2)
        .submit_for("04:00", "a", 2)
        .submit_for("05:00", "b", 2)
        .submit_for("06:00", "a", 3)
        .submit_for("06:00", "b", 3)
        .down("07:00", "8T00:00")
        .submit_for("9T01:00", "b", 1)
        .until("10T00:00")
        .dated("flow", &["2 03:00 succeeded", "3 06:00 succeeded", "1 9T01:00 succeeded"]);
}

#[test]
fn a_failure_holds_its_date_until_it_is_mended() {
    joined("", &format!("a/work: [{{takes: 1m, result: fail}}, {{takes: 0s}}], {AT_ONCE}"))
        .submit_for("01:00", "a", 1)
        .submit_for("01:30", "b", 1)
        .input_for("a", "02:00", Input::rerun(1, true, "ana"))
        .input_for("a", "03:00", Input::rerun(1, false, "ana"))
        .until("04:00")
        .dated("flow", &["1 02:00 succeeded"]);
}

#[test]
fn the_payload_has_each_upstream_run_with_its_outputs() {
    let steps = "steps: [{id: say, stop: '{{ trigger.payload.a.outputs.total }} from {{ trigger.payload.b.id }}'}]";
    let played = joined(steps, AT_ONCE)
        .submit_for("01:00", "a", 1)
        .submit_for("02:00", "b", 1)
        .until("03:00");
    assert_eq!(played.output(1, 0), json!(7));
    played.says(3, "7 from 2");
}

#[test]
fn an_event_that_a_paused_trigger_turns_away_is_recorded_and_can_be_made_up_for() {
    joined("", AT_ONCE)
        .at("00:30", "pause_trigger, workflow: flow, trigger: both")
        .submit_for("01:00", "a", 1)
        .submit_for("02:00", "b", 1)
        .at("03:00", "resume_trigger, workflow: flow, trigger: both")
        .submit_for("04:00", "b", 1)
        .input("05:00", Input::rerun(3, false, "ana"))
        .until("06:00")
        .says(3, "not active (paused)")
        .dated("flow", &["1 02:00 skipped", "1 05:00 succeeded"]);
}

#[test]
fn a_backfill_starts_what_follows_unless_it_is_told_not_to() {
    let play = |option: &str| {
        case("on: {schedule: {id: s, at: '18:00'}}")
            .beside("name: next, on: {after: {workflow: flow}}")
            .work("{takes: 0s}")
            .at(
                "01:00",
                &format!("backfill, trigger: s, from: @2T00:00, until: @3T00:00, {option}"),
            )
            .until("02:00")
    };
    play("no_after: false").dated("next", &["2 01:00 succeeded"]);
    play("no_after: true").dated("flow", &["2 01:00 succeeded"]).dated("next", &[]);
}
