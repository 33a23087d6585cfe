//! Items, waits, approvals, `stop`, `finally`, saved state and a run's date, within one workflow.

use serde_json::{Value, json};
use sexton_core::{ApprovalAnswer, Input, RunId, StepStatus};

use crate::case::{Case, Played, case};

/// A workflow that is submitted at midnight.
pub fn submitted(keys: &str, script: &str) -> Case {
    case(keys).with(&format!("steps: {{{script}}}")).at("00:00", "submit")
}

pub fn rerun(run: RunId) -> Input {
    Input::Rerun { run, failed_only: true, by: "ana".into() }
}

impl Played {
    pub fn output(&self, run: RunId, step: usize) -> Value {
        self.simulation.memory.output(run, step).unpack().into_value()
    }

    #[track_caller]
    pub fn steps(self, run: RunId, expected: &str) -> Self {
        let view = self.simulation.memory.view(self.run(run)).unwrap();
        let statuses: Vec<_> = view.steps.iter().map(|step| step.status.to_string()).collect();
        assert_eq!(statuses.join(" "), expected);
        self
    }

    #[track_caller]
    pub fn says(self, run: RunId, part: &str) -> Self {
        let message = self.simulation.memory.view(self.run(run)).unwrap().message;
        assert!(message.as_ref().is_some_and(|text| text.contains(part)), "{message:?}");
        self
    }
}

const OK: &str = "{takes: 1m}";
const FAIL: &str = "{takes: 1m, result: fail}";

fn each(keys: &str, policy: &str, script: &[&str]) -> Case {
    let step = format!("{{id: load, run: x, for_each: [a, b, c], max_parallel: 1, {keys}}}");
    submitted(
        &format!("policy: {{{policy}}}, steps: [{step}]"),
        &format!("load: [{}]", script.join(", ")),
    )
}

#[test]
fn items_run_side_by_side_and_give_their_outputs_in_order() {
    let steps = "steps: [{id: list, run: x}, {id: load, run: x, for_each: '{{ steps.list.output }}', max_parallel: 2}]";
    let script = r#"list: [{takes: 0s, output: "a\r\n\r\n b \nc"}], load: [{takes: 5m, output: 1}, {takes: 1m, output: 2}, {takes: 1m, output: 3}]"#;
    let played = submitted(steps, script).until("01:00");
    assert_eq!(played.output(1, 1), json!([1, 2, 3]));
    let items = played.simulation.memory.items().items_of(1, 1).map(|item| item.value.unpack());
    assert_eq!(items.collect::<Vec<_>>(), ["a", "b", "c"]);
    played.expect(&["00:00 * succeeded 00:00..00:05"]).executed(1, &[1, 3]);
}

#[test]
fn a_list_may_be_empty_but_must_be_a_list_of_bounded_length() {
    let play = |list: &str| {
        submitted(&format!("steps: [{{id: load, run: x, for_each: '{list}'}}]"), "").until("01:00")
    };
    let empty = play("{{ [] }}").expect(&["00:00 * succeeded 00:00..00:00"]).executed(1, &[0]);
    assert_eq!(empty.output(1, 0), json!([]));
    play("{{ 5 }}").says(1, "`for_each` gave `5`, which is neither a list nor text");
    play(r#"{{ "a\n" * 100001 }}"#).says(1, "100001 items, and the limit is 100000");
}

#[test]
fn an_if_that_reads_the_item_filters_items_and_any_other_guards_the_step() {
    each("if: item != 'b'", "", &[OK]).until("01:00").executed(1, &[2]).steps(1, "succeeded");
    each("if: run.attempt > 1", "", &[OK]).until("01:00").executed(1, &[0]).steps(1, "skipped");
}

#[test]
fn only_the_items_that_failed_are_executed_again() {
    let failed = each("", "", &[OK, FAIL, OK]).until("01:00").executed(1, &[3]);
    failed
        .says(1, "1 of 3 items failed, item 1:")
        .expect(&["00:00 * failed (step_failed) 00:00..00:03"]);
    let retried = each("", "retries: 1, retry_delay: 5m", &[OK, FAIL, OK]).until("01:00");
    retried.expect(&["00:00 * succeeded 00:00..00:09"]).executed(1, &[4]);
    let script = ["{output: 1}", FAIL, "{output: 3}", "{output: 2}"];
    let mended = each("", "", &script).input("00:30", rerun(1)).until("01:00").executed(2, &[1]);
    assert_eq!(mended.output(2, 0), json!([1, 2, 3]));
}

#[test]
fn a_rerun_goes_on_with_items_that_never_began_and_keeps_a_finished_list() {
    let canceled = each("", "", &[OK]).at("00:01:30", "cancel").input("00:30", rerun(1));
    canceled.until("01:00").executed(1, &[2]).executed(2, &[2]).steps(2, "succeeded");
    let steps = "steps: [{id: load, run: x, for_each: '{{ range(2500) }}', max_parallel: 500}, {id: sum, run: x}]";
    let script = format!("load: [{{output: 7}}], sum: [{FAIL}, {OK}]");
    let played =
        submitted(steps, &script).input("00:30", rerun(1)).until("01:00").executed(2, &[0, 1]);
    assert_eq!(played.output(2, 0), json!(vec![7; 2500]));
}

#[test]
fn an_item_that_waits_for_its_next_try_gives_its_place_to_the_others() {
    each("attempts: 2, attempt_delay: 10m", "", &[FAIL, OK])
        .until("01:00")
        .expect(&["00:00 * succeeded 00:00..00:12"]);
    each("attempts: 2", "", &[FAIL, OK]).until("01:00").expect(&["00:00 * succeeded 00:00..00:04"]);
    // A server that asks to be left alone gets no further item meanwhile.
    let limited = "{takes: 1m, result: rate_limited, retry_after: 10m}";
    each("", "", &[limited, OK]).until("01:00").expect(&["00:00 * succeeded 00:00..00:14"]);
}

#[test]
fn a_crash_interrupts_only_the_items_that_were_running() {
    let crash = |keys, policy| each(keys, policy, &[OK]).down("00:01:30", "00:10").until("01:00");
    crash("", "retries: 1").expect(&["00:00 * succeeded 00:00..00:12"]).executed(1, &[4]);
    crash("retry: false", "retries: 1")
        .expect(&["00:00 * interrupted (server_stopped) 00:00..00:10"])
        .executed(1, &[2]);
}

#[test]
fn an_allowed_failure_gives_null_and_the_run_succeeds() {
    let played =
        each("allow_failure: true", "", &["{output: 1}", FAIL, "{output: 3}"]).until("01:00");
    assert_eq!(played.output(1, 0), json!([1, null, 3]));
    assert_eq!(played.run(1).status.to_string(), "succeeded");
    let steps = "steps: [{id: a, run: x, allow_failure: true, attempts: 2}, {id: b, run: x, if: steps.a.status == 'failed'}]";
    submitted(steps, &format!("a: [{FAIL}], b: [{OK}]"))
        .until("01:00")
        .expect(&["00:00 * succeeded 00:00..00:03"])
        .steps(1, "failed succeeded");
}

fn with_finally(policy: &str, work: &str, tidy: &str) -> Case {
    let steps = "steps: [{id: work, run: x}, {id: later, run: x}], finally: [{id: tidy, run: x}, {id: last, run: x, if: run.status != 'succeeded'}]";
    let script = format!("work: [{work}], later: [{{takes: 0s}}], tidy: [{tidy}], last: [{OK}]");
    submitted(&format!("policy: {{{policy}}}, {steps}"), &script)
}

#[test]
fn finally_runs_once_however_the_run_ends() {
    let long = "{takes: 30m}";
    for (case, expected, steps) in [
        (
            with_finally("", OK, OK),
            "succeeded 00:00..00:02",
            "succeeded succeeded succeeded skipped",
        ),
        (
            with_finally("retries: 1, retry_delay: 1m", FAIL, OK),
            "failed (step_failed) 00:00..00:05",
            "failed not_run succeeded succeeded",
        ),
        (
            with_finally("timeout: 5m", long, OK),
            "timed_out (timeout) 00:00..00:07",
            "stopped not_run succeeded succeeded",
        ),
        (
            with_finally("budget: {cost: 1}", "{takes: 1m, cost: 2}", OK),
            "over_budget (budget) 00:00..00:03",
            "succeeded not_run succeeded succeeded",
        ),
        (
            with_finally("", long, OK).at("00:05", "cancel"),
            "canceled (canceled) 00:00..00:07",
            "stopped not_run succeeded succeeded",
        ),
        (
            with_finally("", long, OK).down("00:05", "00:10"),
            "interrupted (server_stopped) 00:00..00:12",
            "interrupted not_run succeeded succeeded",
        ),
        // What `finally` itself suffers turns only a success into a failure.
        (
            with_finally("retries: 3", OK, long),
            "failed (step_failed) 00:00..00:06",
            "succeeded succeeded failed skipped",
        ),
        (
            with_finally("", long, FAIL).at("00:05", "cancel"),
            "canceled (canceled) 00:00..00:07",
            "stopped not_run failed succeeded",
        ),
        (
            with_finally("retries: 3", OK, OK).down("00:01:30", "00:10"),
            "failed (step_failed) 00:00..00:10",
            "succeeded succeeded interrupted skipped",
        ),
        (
            with_finally("", OK, OK).at("00:01:30", "cancel"),
            "succeeded 00:00..00:02",
            "succeeded succeeded succeeded skipped",
        ),
        (
            with_finally("", long, "{takes: 3m}").at("00:05", "cancel").at("00:06", "cancel"),
            "canceled (canceled) 00:00..00:06",
            "stopped not_run stopped not_run",
        ),
    ] {
        let played = case.until("01:00").expect(&[&format!("00:00 * {expected}")]).steps(1, steps);
        assert_eq!(played.run(1).steps[2].executions, 1, "{expected}");
    }
}

#[test]
fn a_run_keeps_its_place_until_finally_has_ended() {
    let keys = "on: {schedule: {id: s, every: 10m}}, policy: {overlap: replace}, finally: [{id: tidy, run: x}]";
    case(keys)
        .with("steps: {work: [{takes: 15m}], tidy: [{takes: 2m}]}")
        .until("00:15")
        .expect(&["00:00 replaced (overlap) 00:00..00:12", "00:10 running 00:12.."]);
}

#[test]
fn a_rerun_of_what_failed_runs_finally_again() {
    let played =
        with_finally("", OK, &format!("{FAIL}, {OK}")).input("00:30", rerun(1)).until("01:00");
    played.executed(2, &[0, 0, 1, 0]).steps(2, "succeeded succeeded succeeded skipped");
}

#[test]
fn stop_lets_running_steps_finish_and_drops_waits() {
    let steps = "policy: {alert: [pager]}, steps: [{id: slow, run: x}, {id: idle, needs: [], wait: {for: 9h}}, \
        {id: quick, needs: [], run: x}, {stop: 'Found {{ steps.quick.output }}'}, {id: never, needs: [slow], run: x}]";
    submitted(steps, "slow: [{takes: 5m}], quick: [{takes: 1m, output: none at all}]")
        .until("01:00")
        .expect(&["00:00 * skipped (stopped) 00:00..00:05"])
        .steps(1, "succeeded stopped succeeded succeeded not_run")
        .says(1, "Found none at all")
        .notified(&[]);
}

#[test]
fn waits_end_on_time_or_give_up_and_hold_no_worker() {
    for (wait, takes, expected) in [
        ("{for: 1h}", "9h", "succeeded 00:00..01:00"),
        ("{for: 1h, timeout: 30m}", "9h", "failed (step_failed) 00:00..00:30"),
        ("{until: '10:30'}", "9h", "succeeded 00:00..08:30"),
        ("{until: '01:00'}", "9h", "succeeded 00:00..00:00"),
        ("{until: {at: '06:00', days: 1}}", "9h", "succeeded 00:00..5T04:00"),
        // 6 January is a holiday.
        (
            "{until: {at: '06:00', business_days: 2, skip_on: [fi_public_holidays]}}",
            "9h",
            "succeeded 00:00..7T04:00",
        ),
        ("{file: /in/x, give_up_at: '11:00'}", "9h", "succeeded 00:00..09:00"),
        ("{file: /in/x, give_up_at: '11:00'}", "10h", "failed (step_failed) 00:00..09:00"),
        ("{file: /in/x, give_up_at: '01:00'}", "0s", "succeeded 00:00..00:00"),
        ("{probe: {run: x}, timeout: 2h}", "90m", "succeeded 00:00..01:30"),
        ("{probe: {run: x}, timeout: 1h}", "90m", "failed (step_failed) 00:00..01:00"),
    ] {
        let keys = format!(
            "timezone: Europe/Helsinki, policy: {{step_timeout: 1m}}, steps: [{{id: w, wait: {wait}}}]"
        );
        let (line, script) = (format!("00:00 * {expected}"), format!("w: [{{takes: {takes}}}]"));
        // Two runs share one worker, and a crash disturbs neither.
        let both =
            submitted(&keys, &script).at("00:00", "submit").workers(1).down("00:10", "00:20");
        both.until("9T00:00").expect(&[&line, &line]).executed(1, &[1]);
    }
}

fn answer(by: &str, approved: bool, change: impl FnOnce(&mut ApprovalAnswer)) -> Input {
    let mut answer = ApprovalAnswer { approved, by: by.into(), ..ApprovalAnswer::default() };
    change(&mut answer);
    Input::Answer(1, Box::new(answer))
}

fn asked_by_ana(keys: &str) -> Case {
    case(keys)
        .input("00:00", Input::Submit { inputs: Default::default(), date: None, by: "ana".into() })
}

#[test]
fn an_approval_takes_only_the_right_person_and_the_right_inputs() {
    let keys = "steps: [{id: ask, approval: {message: 'Pay for {{ run.date }}?', by: [Ana, 'group:cfo'], inputs: {limit: {type: integer}}}}]";
    let waiting =
        asked_by_ana(keys).until("01:00").expect(&["00:00 * awaiting_approval (approval) 00:00.."]);
    assert!(waiting.notices[0].1.body.starts_with("Pay for 2027-01-04?"));
    let as_cfo = |it: &mut ApprovalAnswer| it.groups = vec!["CFO".into()];
    let played = asked_by_ana(keys)
        .input("00:01", answer("bo", true, |_| {}))
        .input("00:02", answer("ana", true, |_| {}))
        .input("00:03", answer("cy", true, as_cfo))
        .input(
            "00:04",
            answer("cy", true, |it| {
                as_cfo(it);
                it.comment = Some("Fine".into());
                it.inputs.insert("limit".into(), 5.into());
            }),
        )
        .input("00:05", answer("cy", true, as_cfo))
        .until("01:00")
        .refused(&[
            "only Ana or group:cfo",
            "somebody else must approve",
            "needs a value",
            "not awaiting",
        ]);
    let expected = json!({ "by": "cy", "at": "2027-01-04T00:04:00Z", "comment": "Fine", "inputs": { "limit": 5 } });
    assert_eq!(played.output(1, 0), expected);
}

#[test]
fn a_rejection_ends_the_run_and_silence_fails_the_step() {
    let keys = "policy: {confirm_within: 2h}, steps: [{id: ask, approval: Go?, attempts: 2}, {run: x}], finally: [{run: x}]";
    asked_by_ana(keys)
        .input("00:30", answer("bo", false, |it| it.comment = Some("Too much".into())))
        .until("09:00")
        .expect(&["00:00 * rejected (approval) 00:00..00:30:01"])
        .says(1, "Rejected by bo: Too much");
    asked_by_ana(keys).until("09:00").expect(&["00:00 * failed (step_failed) 00:00..04:00:01"]);
}

#[test]
fn an_answer_must_say_which_of_several_requests_it_is_for() {
    let played = asked_by_ana("steps: [{id: ask, approval: '{{ item }}?', for_each: [a, b]}]")
        .input("00:01", answer("bo", true, |_| {}))
        .input("00:02", answer("bo", true, |it| it.item = Some(1)))
        .input("00:03", answer("bo", true, |it| it.item = Some(1)))
        .until("01:00")
        .refused(&["name one of ask (item 0), ask (item 1)", "does not await"])
        .expect(&["00:00 * awaiting_approval (approval) 00:00.."]);
    let statuses = played.simulation.memory.items().items_of(1, 0).map(|item| item.state.status);
    assert_eq!(statuses.collect::<Vec<_>>(), [StepStatus::Waiting, StepStatus::Succeeded]);
}

#[test]
fn confirm_keeps_its_meaning_unless_it_names_approvers() {
    let play = |confirm: &str| {
        asked_by_ana(&format!("policy: {{confirm: {confirm}}}"))
            .input("00:01", answer("ana", true, |_| {}))
            .until("01:00")
    };
    play("true").refused(&[]);
    play("{self: true}").refused(&[]);
    play("{}").refused(&["somebody else"]);
    play("{by: [bo], self: true}").refused(&["only bo"]);
}

#[test]
fn saved_state_reaches_later_runs_and_an_earlier_date_never_overwrites_it() {
    let keys = "steps: [{id: work, run: x, if: \"state.mark | default('') != run.date\", save: {mark: '{{ run.date }}', got: '{{ output }}'}}]";
    let played = case(keys)
        .work("{output: 1}, {output: 2}, {output: 3}")
        .at("00:00", "submit, date: 2027-01-03")
        .at("01:00", "submit, date: 2027-01-03")
        .at("02:00", "submit, date: 2027-01-04")
        .at("03:00", "submit, date: 2027-01-01")
        .until("04:00")
        .steps(2, "skipped")
        .steps(4, "succeeded");
    assert_eq!(
        json!(played.simulation.memory.saved_state(1)),
        json!({ "mark": "2027-01-04", "got": 2 })
    );
}

#[test]
fn a_wait_and_a_list_save_their_outputs_too() {
    let keys = "steps: [{id: ask, approval: Go?, save: {who: '{{ output.by }}'}}, {id: load, run: x, for_each: [a, b], save: {sum: '{{ output | sum }}'}}]";
    let played = submitted(keys, "load: [{output: 2}]")
        .at("00:05", "approve")
        .until("01:00")
        .executed(1, &[1, 2]);
    assert_eq!(
        json!(played.simulation.memory.saved_state(1)),
        json!({ "who": "the scenario", "sum": 4 })
    );
    assert_eq!(played.output(1, 1), json!([2, 2]));
}

#[test]
fn a_run_is_for_its_slots_local_date_unless_a_template_says_otherwise() {
    let date = |top: &str, own: &str| {
        let keys = format!(
            "on: {{schedule: {{id: s, at: '20:00', timezone: America/New_York, {own}}}}}, {top}"
        );
        let played = case(keys).work("{result: fail}").input("5T00:00", rerun(1)).until("5T00:30");
        assert_eq!(played.run(1).date, played.run(2).date, "a rerun keeps the date");
        played.run(1).date.unwrap().to_string()
    };
    let previous =
        "date: \"{{ trigger.scheduled_for | previous_business_day('xnys_holidays') | date }}\"";
    assert_eq!(date("", ""), "2027-01-03");
    assert_eq!(date(previous, ""), "2026-12-31");
    assert_eq!(date(previous, "date: '{{ trigger.scheduled_for | add(days=1) }}'"), "2027-01-04");
}
