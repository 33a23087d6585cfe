//! From a start to an end.

use sexton_core::Input;

use crate::case::{case, every};

const DIAMOND: &str = "steps: [{id: a, run: a}, {id: b, run: b}, {id: c, run: c, needs: a}, {id: d, run: d, needs: [b, c]}]";
const B_FAILS_ONCE: &str = "steps: {a: {takes: 1m}, b: [{takes: 1m, result: fail}, {takes: 1m}], c: {takes: 5m}, d: {takes: 1m}}";

#[test]
#[rustfmt::skip]
fn retries_attempts_and_time_limits() {
    let (fail, slow) = ("{takes: 1m, result: fail}", "{takes: 1h}");
    for (policy, script, expected, executions) in [
        ("", fail, "failed (step_failed) 00:00..00:01", 1),
        ("retries: 3, retry_delay: 1m", fail, "failed (step_failed) 00:00..00:11", 4),
        ("retries: 3, retry_delay: 1m, backoff: linear", fail, "failed (step_failed) 00:00..00:10", 4),
        ("retries: 3, retry_delay: 1m, backoff: fixed", fail, "failed (step_failed) 00:00..00:07", 4),
        ("retries: 1000, retry_delay: 5m, max_retry_delay: 10m", fail, "failed (step_failed) 00:00..11T15:16", 1001),
        ("retries: 1, retry_delay: 1m, step_attempts: 2", fail, "failed (step_failed) 00:00..00:05", 4),
        ("retries: 5, retry_delay: 10m, timeout: 15m", fail, "timed_out (timeout) 00:00..00:15", 2),
        ("retries: 5, timeout: 15m", slow, "timed_out (timeout) 00:00..00:15", 1),
        ("step_timeout: 2m, step_attempts: 2", slow, "failed (step_failed) 00:00..00:04", 2),
        ("step_timeout: 1h, timeout: 1h", slow, "succeeded 00:00..01:00", 1),
        ("", "{takes: 1m, result: rate_limited}, {takes: 1m, result: rate_limited, retry_after: 30s}, {takes: 1m}", "succeeded 00:00..00:08:30", 3),
        ("", "{takes: 0s, result: rate_limited}", "failed (step_failed) 00:00..00:55", 12),
        ("step_attempts: 2", "{takes: 1m, result: fail, retry_after: 10m}, {takes: 1m}", "succeeded 00:00..00:12", 2),
        ("retries: 1, retry_delay: 1m", "{takes: 1m, result: fail, retry_after: 10m}, {takes: 1m}", "succeeded 00:00..00:12", 2),
        ("retries: 1, retry_delay: 20m", "{takes: 1m, result: fail, retry_after: 10m}, {takes: 1m}", "succeeded 00:00..00:22", 2),
        ("retries: 1, retry_delay: 1m, step_attempts: 2", "{takes: 1m, result: fail, retry_after: 10m}", "failed (step_failed) 00:00..00:34", 4),
        ("retries: 1", "{takes: 1m, result: fail, retry_after: 30d}, {takes: 1m}", "succeeded 00:00..5T00:02", 2),
        ("", "{takes: 1m, result: fail, retry_after: 10m}", "failed (step_failed) 00:00..00:01", 1),
        ("timeout: 3m", "{result: rate_limited}", "timed_out (timeout) 00:00..00:03", 1),
    ] {
        case(format!("policy: {{{policy}}}")).work(script).at("00:00", "submit").until("20T00:00")
            .expect(&[&format!("00:00 * {expected}")]).executed(1, &[executions]);
    }
}

#[test]
#[rustfmt::skip]
fn a_failure_stops_only_what_depends_on_it() {
    let play = |policy| case(format!("{}, {DIAMOND}", every("1d", policy))).with(B_FAILS_ONCE).until("01:00");
    play("").expect(&["00:00 failed (step_failed) 00:00..00:06"]).executed(1, &[1, 1, 1, 0]);
    play("retries: 1, retry_delay: 1m").expect(&["00:00 succeeded 00:00..00:09"]).executed(1, &[1, 2, 1, 1]);
    play("step_attempts: 2, max_parallel_steps: 1").expect(&["00:00 succeeded 00:00..00:09"]).executed(1, &[1, 2, 1, 1]);
}

#[test]
#[rustfmt::skip]
fn a_crash_interrupts_only_a_step_that_was_running() {
    let crash = |keys: String, script| case(keys).work(script).down("00:10", "00:12").until("01:01");
    let next = "01:00 running 01:00..";
    crash(every("1h", ""), "{takes: 30m}").expect(&["00:00 interrupted (server_stopped) 00:00..00:12", next]);
    crash(every("1h", "retries: 1, retry_delay: 1h"), "{takes: 30m}").expect(&["00:00 succeeded 00:00..00:42", next]);
    crash(every("1h", "retries: 1, retry_delay: 10m"), "{takes: 1m, result: fail}, {takes: 1m}").expect(&["00:00 succeeded 00:00..00:13", next]);
    crash(every("1h", "retries: 1") + ", steps: [{id: work, run: pay, retry: false}]", "{takes: 30m}")
        .expect(&["00:00 interrupted (server_stopped) 00:00..00:12", next]);
}

#[test]
fn a_run_shows_the_wait_that_a_failed_steps_reply_asked_for() {
    let asked = Some(crate::case::time("00:11"));
    for (policy, status, waits_until) in [
        ("retries: 1", "retrying", asked),
        ("step_attempts: 2", "running", asked),
        ("retries: 1, timeout: 3m", "timed_out", None),
    ] {
        let played = case(format!("policy: {{{policy}}}"))
            .work("{takes: 1m, result: fail, retry_after: 10m}")
            .at("00:00", "submit")
            .down("00:02", "00:04")
            .until("00:05");
        let run = played.simulation.runs().next().unwrap();
        assert_eq!((&*run.status.to_string(), run.waits_until), (status, waits_until), "{policy}");
    }
}

#[test]
fn a_step_that_must_not_repeat_never_does() {
    for script in ["{result: fail}", "{result: rate_limited}"] {
        case("policy: {retries: 3, step_attempts: 3}, steps: [{id: work, run: pay, retry: false}]")
            .work(script)
            .at("00:00", "submit")
            .until("01:00")
            .expect(&["00:00 * failed (step_failed) 00:00..00:00:01"])
            .executed(1, &[1]);
    }
}

#[test]
#[rustfmt::skip]
fn a_step_whose_inputs_do_not_fit_does_nothing() {
    let steps = "steps: [{id: a, run: a}, {id: work, run: b, with: {n: '{{ steps.a.output }}'}, expects: {n: {type: integer}}}]";
    let play = |policy| case(format!("{}, {steps}", every("1d", policy))).with("steps: {a: {output: many}}").until("01:00");
    play("").expect(&["00:00 failed (step_failed) 00:00..00:00:01"]).executed(1, &[1, 0]);
    play("schema_gating: false").expect(&["00:00 succeeded 00:00..00:00:02"]);
}

#[test]
#[rustfmt::skip]
fn cancel_ends_a_run_wherever_it_is() {
    case(every("10m", "overlap: queue, retries: 3, retry_delay: 1h")).work("{takes: 1m, result: fail}, {takes: 1h}")
        .at("00:21", "cancel").at("00:22", "cancel").at("00:22", "cancel").until("00:25")
        .expect(&["00:00 canceled (canceled) 00:00..00:21", "00:10 canceled (canceled) 00:21..00:22", "00:20 canceled (canceled)"]);
}

#[test]
fn a_rerun_replays_the_version_with_all_steps_or_the_failed() {
    let rerun = |run, failed_only| Input::rerun(run, failed_only, "ana");
    let played = case(format!("{}, {DIAMOND}", every("1d", "")))
        .with(B_FAILS_ONCE)
        .input("00:03", rerun(1, false))
        .deploy("00:30", &every("1d", ""))
        .input("01:00", rerun(1, true))
        .input("02:00", rerun(1, false))
        .input("03:00", rerun(3, true))
        .until("04:00")
        .expect(&[
            "00:00 failed (step_failed) 00:00..00:06",
            "00:00 succeeded 01:00..01:02",
            "00:00 succeeded 02:00..02:07",
        ])
        .executed(2, &[0, 1, 0, 1])
        .executed(3, &[1, 1, 1, 1])
        .refused(&["only a run that has ended", "nothing failed"]);
    assert_eq!((played.run(3).version, played.run(3).rerun_of), (Some(1), Some(1)));
}

#[test]
#[rustfmt::skip]
fn a_rerun_of_a_run_that_never_had_inputs_gets_its_triggers() {
    let rerun = |run| Input::rerun(run, false, "ana");
    let inputs = "inputs: {x: {type: string}}";
    let played = case(format!("{inputs}, policy: {{missed: skip}}, on: {{schedule: {{id: s, every: 1d, inputs: {{x: given}}}}}}"))
        .down("00:00", "01:00").input("02:00", rerun(1)).until("03:00")
        .expect(&["00:00 missed (late)", "00:00 succeeded 02:00..02:00:01"]);
    assert_eq!(played.run(2).inputs.as_ref().unwrap().unpack()["x"], "given");
    case(format!("{inputs}, on: {{after: {{id: s, workflow: other, inputs: {{x: '{{{{ trigger.payload.x }}}}'}}}}}}"))
        .at("01:00", "fire, trigger: s, payload: {}").input("02:00", rerun(1)).until("03:00")
        .expect(&["01:00 skipped (inputs)"]).refused(&["payload.x"]);
}
