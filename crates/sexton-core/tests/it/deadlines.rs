//! Deadlines, and when forecasts warn of them.

use sexton_core::Input;

use crate::case::{Case, Played, case, show};

/// `prices` starts at 02:00 and usually takes an hour. `flow` follows it, takes two, and is due at 06:00.
fn chain(third_day: &str) -> Case {
    case("on: {after: {id: a, workflow: prices}}, policy: {deadline: {at: '06:00', notify: [pager]}}")
        .beside("name: prices, on: {schedule: {id: s, at: '02:00'}}")
        .with(&format!(
            "steps: {{flow/work: [{{takes: 2h}}], prices/work: [{{takes: 1h}}, {{takes: 1h}}, {third_day}, {{takes: 1h}}]}}"
        ))
}

impl Played {
    /// Each line is when a deadline was due, and its state.
    #[track_caller]
    fn deadlines(self, expected: &[&str]) -> Self {
        let lines = self
            .simulation
            .deadlines
            .iter()
            .map(|(_, it)| format!("{} {}", show(it.due), it.state));
        assert_eq!(lines.collect::<Vec<_>>(), expected);
        self
    }

    /// Each line is a notice's time, to the nearest minute, and its kind.
    #[track_caller]
    fn warned(self, expected: &[&str]) -> Self {
        let minute = |at: jiff::Timestamp| show(at.round(jiff::Unit::Minute).unwrap());
        let lines = self.notices.iter().map(|(at, it)| format!("{} {}", minute(*at), it.kind));
        assert_eq!(lines.collect::<Vec<_>>(), expected);
        self
    }

    #[track_caller]
    fn first_says(self, part: &str) -> Self {
        let body = &self.notices[0].1.body;
        assert!(body.contains(part), "{body}");
        self
    }
}

const FAILS: &str = "{takes: 10m, result: fail}";

#[test]
fn a_slow_run_upstream_warns_once_when_the_usual_work_stops_fitting() {
    let played = chain("{takes: 3h}").watched_until("7T12:00");
    assert_eq!(played.notices[0].1.targets, ["pager"]);
    played
        .deadlines(&["06:00 met", "5T06:00 met", "6T06:00 missed", "7T06:00 met"])
        .warned(&["6T04:00 at_risk", "6T06:00 deadline_missed", "6T07:00 deadline_resolved"])
        .first_says("prices has been running for 2h (usually 1h). flow takes 2h, so it will end at about 06:00");
    chain("{takes: 119m}").watched_until("7T12:00").warned(&[]);
}

#[test]
fn a_failure_warns_at_once_and_its_repair_resolves_the_warning() {
    chain(FAILS)
        .input_for("prices", "6T02:30", Input::rerun(5, true, "ana"))
        .watched_until("6T12:00")
        .deadlines(&["06:00 met", "5T06:00 met", "6T06:00 met"])
        .warned(&["6T02:10 at_risk", "6T05:30 deadline_resolved"])
        .first_says("Run 5 of prices ended failed")
        .first_says("Act by 03:00.");
}

#[test]
fn only_its_own_date_or_a_later_one_resolves_a_missed_deadline() {
    chain(FAILS)
        .at("6T08:00", "submit, workflow: prices, date: 2027-01-03")
        .watched_until("7T12:00")
        .warned(&["6T02:10 at_risk", "6T06:00 deadline_missed", "7T05:00 deadline_resolved"]);
}

#[test]
fn a_pause_removes_a_triggers_own_deadline_and_endangers_those_downstream() {
    chain("{takes: 1h}")
        .at("5T12:00", "pause_trigger, workflow: prices, trigger: s")
        .watched_until("6T12:00")
        .deadlines(&["06:00 met", "5T06:00 met", "6T06:00 missed"])
        .warned(&["5T12:00 at_risk", "6T02:00 at_risk", "6T06:00 deadline_missed"])
        .first_says("The trigger s of prices is paused.");
    chain("{takes: 1h}")
        .at("5T12:00", "pause_trigger, workflow: flow, trigger: a")
        .watched_until("6T12:00")
        .deadlines(&["06:00 met", "5T06:00 met"])
        .warned(&[]);
}

#[test]
fn a_run_that_never_starts_misses_its_deadline_and_a_backfill_has_none() {
    case("on: {schedule: {id: s, at: '02:00'}}, policy: {deadline: {within: 20m}, missed: skip}")
        .down("5T01:00", "5T09:00")
        .at("5T10:00", "backfill, trigger: s, from: @1T00:00, until: @3T00:00")
        .watched_until("6T12:00")
        .deadlines(&["02:20 met", "5T02:20 missed", "6T02:20 met"])
        .warned(&["5T09:00 deadline_missed", "6T02:00 deadline_resolved"]);
}

#[test]
fn the_forecast_plays_groups_and_children() {
    let own =
        "on: {schedule: {id: s, at: '02:00'}}, concurrency_group: g, policy: {deadline: '04:00'}";
    case(format!("{own}, steps: [{{workflow: child}}]"))
        .beside("name: child")
        .beside("name: hog, concurrency_group: g, on: {schedule: {id: s, at: '01:00'}}")
        .with("steps: {child/work: [{takes: 1h}], hog/work: [{takes: 30m}, {takes: 30m}, {takes: 150m}]}")
        .watched_until("6T12:00")
        .deadlines(&["04:00 met", "5T04:00 met", "6T04:00 missed"])
        .warned(&["6T03:00 at_risk", "6T04:00 deadline_missed", "6T04:30 deadline_resolved"]);
}

#[test]
fn a_stop_on_the_way_withdraws_the_deadline() {
    case("on: {after: {id: a, workflow: prices}}, policy: {deadline: '06:00'}")
        .beside("name: prices, on: {schedule: {id: s, at: '02:00'}}, steps: [{stop: Nothing new}]")
        .watched_until("5T12:00")
        .deadlines(&[])
        .warned(&[]);
}

/// `flow` needs `prices`, which has a schedule, and `vendor`, which is submitted on the first two days.
fn needing_a_vendor(keys: &str) -> Case {
    let arrives = "submit, workflow: vendor, inputs: {file: a}";
    case(format!("{keys}, policy: {{deadline: '06:00'}}"))
        .beside("name: prices, on: {schedule: {id: s, at: '02:00'}}")
        .beside("name: vendor, inputs: {file: {}}")
        .work("{takes: 1h}")
        .at("03:00", arrives)
        .at("5T03:30", arrives)
}

const JOIN: &str = "on: {after: {id: a, all: [prices, vendor]}}";

#[test]
fn a_run_that_no_schedule_starts_may_come_until_its_work_stops_fitting() {
    let waits = "on: {schedule: {id: s, at: '02:00'}}, \
                 steps: [{wait: {workflows: [vendor]}}, {id: work, run: x}]";
    for keys in [JOIN, waits] {
        needing_a_vendor(keys)
            .watched_until("6T12:00")
            .deadlines(&["06:00 met", "5T06:00 met", "6T06:00 missed"])
            .warned(&["6T04:01 at_risk", "6T06:00 deadline_missed"])
            .first_says("vendor has not begun, and has no schedule.");
    }
}

#[test]
fn what_follows_an_undeployed_workflow_is_at_risk() {
    for (after, undeployed) in [("all: [a, b]", "a"), ("workflow: c", "b"), ("workflow: c", "c")] {
        case(format!("on: {{after: {{id: a, {after}}}}}, policy: {{deadline: '06:00'}}"))
            .beside("name: a, on: {schedule: {id: s, at: '02:00'}}")
            .beside("name: b, on: {schedule: {id: s, at: '02:00'}}")
            .beside("name: c, on: {after: {workflow: b}}")
            .at("12:00", &format!("undeploy, workflow: {undeployed}"))
            .watched_until("5T01:00")
            .warned(&["12:00 at_risk"])
            .first_says(&format!("{undeployed} is not deployed."));
    }
}

#[test]
fn a_deadline_before_the_slot_upstream_says_so() {
    case("on: {after: {id: a, workflow: prices}}, policy: {deadline: '06:00'}")
        .beside("name: prices, on: {schedule: {id: s, at: '22:00'}}")
        .watched_until("01:00")
        .first_says("comes before the slot at 22:00 that leads to the run");
}

#[test]
fn an_approval_that_does_not_come_warns_when_the_work_stops_fitting() {
    case("on: {schedule: {id: s, at: '02:00'}}, policy: {confirm: true, deadline: '06:00'}")
        .work("{takes: 100m}")
        .at("02:10", "approve")
        .watched_until("5T05:00")
        .warned(&["5T04:21 at_risk"]);
}

#[test]
fn a_forecast_knows_of_booked_pauses() {
    let freeze = "pause_workflow, workflow: flow, from: @6T02:30, until: @6T05:00";
    chain("{takes: 1h}")
        .at("5T12:00", freeze)
        .watched_until("5T13:00")
        .warned(&["5T12:00 at_risk"])
        .first_says("The workflow will be paused by the scenario.");
    chain("{takes: 1h}")
        .at("5T12:00", "pause_workflow, workflow: flow, until: @6T05:00")
        .watched_until("5T13:00")
        .first_says("The workflow was paused by the scenario.");
    case("on: {schedule: {id: s, at: '02:00'}}, policy: {deadline: {at: '06:00'}}")
        .at("00:10", "pause_trigger, trigger: s, from: @5T00:00, until: @6T00:00")
        .watched_until("6T12:00")
        .deadlines(&["06:00 met", "6T06:00 met"]);
}
