//! From a slot to a start.

use sexton_core::{Gate, GateOutcome, Input, Pause, Rules};
use sexton_workflow::Limits;

use crate::case::{case, every, time};

const OFFICE: &str = "run_window: {time_zone: UTC, regular_hours: ['mon-fri 09:00-17:00']}";

#[test]
#[rustfmt::skip]
fn each_overlap_policy_meets_a_long_run() {
    let long = "00:00 succeeded 00:00..00:25";
    for (policy, expected) in [
        ("", [long, "00:10 skipped (overlap)", "00:20 skipped (overlap)"]),
        ("overlap: allow", [long, "00:10 succeeded 00:10..00:11", "00:20 succeeded 00:20..00:21"]),
        ("overlap: queue", [long, "00:10 succeeded 00:25..00:26", "00:20 succeeded 00:26..00:27"]),
        ("overlap: queue, max_queued: 1", [long, "00:10 succeeded 00:25..00:26", "00:20 skipped (queue_full)"]),
        ("overlap: queue, start_within: 8m", [long, "00:10 missed (start_within)", "00:20 succeeded 00:25..00:26"]),
        ("overlap: keep_latest", [long, "00:10 replaced (overlap)", "00:20 succeeded 00:25..00:26"]),
        ("overlap: replace", ["00:00 replaced (overlap) 00:00..00:10", "00:10 succeeded 00:10..00:11", "00:20 succeeded 00:20..00:21"]),
        ("overlap: replace, cooldown: 30m", [long, "00:10 rate_limited (cooldown)", "00:20 rate_limited (cooldown)"]),
        ("overlap: replace, confirm: true", ["00:00 replaced (overlap)", "00:10 replaced (overlap)", "00:20 awaiting_approval (approval)"]),
    ] {
        case(every("10m", policy)).work("{takes: 25m}, {takes: 1m}").until("00:30").expect(&expected);
    }
}

#[test]
#[rustfmt::skip]
fn whatever_ends_at_a_slot_ends_first() {
    let next = "00:10 running 00:10..";
    case(every("10m", "")).work("{takes: 10m}").until("00:11").expect(&["00:00 succeeded 00:00..00:10", next]);
    case(every("10m", "timeout: 10m")).work("{takes: 1h}").until("00:11").expect(&["00:00 timed_out (timeout) 00:00..00:10", next]);
    case(every("10m", "timeout: 10m, overlap: allow, disable_after: 1")).work("{takes: 1h}").until("00:11")
        .expect(&["00:00 timed_out (timeout) 00:00..00:10"]);
    case(every("10m", "") + ", steps: [{id: work, run: a}, {id: b, run: b, if: 'false'}]").work("{takes: 10m}").until("00:11")
        .expect(&["00:00 succeeded 00:00..00:10", next]).executed(1, &[1, 0]);
}

#[test]
fn a_replacement_gets_the_place_that_it_frees() {
    case(every("10m", "overlap: replace") + ", max_concurrent_runs: 1")
        .work("{takes: 1h}, {takes: 1m}")
        .at("00:05", "submit")
        .until("00:15")
        .expect(&[
            "00:00 replaced (overlap) 00:00..00:10",
            "00:05 * succeeded 00:11..00:12",
            "00:10 succeeded 00:10..00:11",
        ]);
    case(every("10m", "overlap: replace, retries: 1, retry_delay: 1h"))
        .work("{takes: 1m, result: fail}, {takes: 1m}")
        .until("00:15")
        .expect(&["00:00 replaced (overlap) 00:00..00:10", "00:10 succeeded 00:10..00:11"]);
}

#[test]
#[rustfmt::skip]
fn overdue_slots_follow_the_missed_policy() {
    let first = "00:00 succeeded 00:00..00:01";
    for (policy, up, expected) in [
        ("missed: skip", "03:05", &[first, "01:00 missed (late) x2", "03:00 succeeded 03:05..03:06"][..]),
        ("missed: skip", "03:05:01", &[first, "01:00 missed (late) x3"]),
        ("missed: skip, late_after: 2h, overlap: queue", "03:30", &[first, "01:00 missed (late)", "02:00 succeeded 03:30..03:31", "03:00 succeeded 03:31..03:32"]),
        ("", "03:30", &[first, "01:00 missed (late) x2", "03:00 succeeded 03:30..03:31"]),
        ("", "03:00", &[first, "01:00 missed (late) x2", "03:00 succeeded 03:00..03:01"]),
        ("late_after: 3h", "02:30", &[first, "01:00 succeeded 02:30..02:31", "02:00 skipped (overlap)", "03:00 succeeded 03:00..03:01"]),
        ("start_within: 10m", "03:30", &[first, "01:00 missed (late) x2", "03:00 missed (start_within)"]),
        ("missed: all, overlap: replace, max_queued: 1", "03:30", &[first, "01:00 succeeded 03:30..03:31", "02:00 succeeded 03:31..03:32", "03:00 succeeded 03:32..03:33"]),
    ] {
        case(every("1h", policy)).work("{takes: 1m}").down("00:30", up).until("04:00").expect(expected);
    }
}

#[test]
fn a_catch_up_takes_newcomers_into_its_queue_and_then_ends() {
    case(every("1h", "missed: all, overlap: keep_latest"))
        .work("{takes: 1m}, {takes: 20m}, {takes: 20m}, {takes: 1m}, {takes: 1m}, {takes: 3h}")
        .down("00:30", "02:30")
        .at("02:35", "run_now, trigger: s")
        .until("06:30")
        .expect(&[
            "00:00 succeeded 00:00..00:01",
            "01:00 succeeded 02:30..02:50",
            "02:00 succeeded 02:50..03:10",
            "02:35 succeeded 03:10..03:11",
            "03:00 succeeded 03:11..03:12",
            "04:00 running 04:00..",
            "05:00 replaced (overlap)",
            "06:00 queued (overlap)",
        ]);
}

#[test]
fn a_long_outage_is_one_record_and_scheduling_goes_on() {
    case(every("1s", ""))
        .work("{takes: 0s}")
        .down("00:00:01", "24T00:00")
        .until("24T00:00:02")
        .expect(&[
            "00:00 succeeded 00:00..00:00",
            "00:00:01 missed (late) x1727999",
            "24T00:00 succeeded 24T00:00..24T00:00",
            "24T00:00:01 succeeded 24T00:00:01..24T00:00:01",
        ]);
}

#[test]
fn jitter_is_fixed_for_a_slot_and_short_of_the_next() {
    let delays = |played: crate::case::Played| -> Vec<_> {
        let runs = played.simulation.runs();
        runs.map(|run| run.started_at.unwrap().duration_since(run.scheduled_for).as_secs())
            .collect()
    };
    let keys = every("10m", "jitter: 1h, overlap: allow");
    let plain = delays(case(&keys).until("10:00"));
    assert!(plain.len() == 60 && plain.iter().all(|delay| (0..600).contains(delay)), "{plain:?}");
    assert!(plain.iter().any(|delay| *delay < 200) && plain.iter().any(|delay| *delay > 400));
    let disturbed = case(&keys).at("00:10:01", "deploy").down("00:20:01", "00:20:02");
    assert_eq!(delays(disturbed.until("10:00")), plain);
}

#[test]
#[rustfmt::skip]
fn approval_comes_after_a_turn_and_before_the_holds() {
    case(every("1d", "confirm: true, confirm_within: 2h")).work("{takes: 1m}")
        .at("01:00", "approve").at("5T01:00", "reject").at("6T02:00", "approve").until("7T01:00")
        .expect(&["00:00 succeeded 01:00..01:01", "5T00:00 rejected (approval)", "6T00:00 expired (approval)", "7T00:00 awaiting_approval (approval)"])
        .refused(&["no run to approve"]);
    case(every("1h", "confirm: true, overlap: queue")).work("{takes: 1m}").at("02:30", "approve").until("02:40")
        .expect(&["00:00 succeeded 02:30..02:31", "01:00 awaiting_approval (approval)", "02:00 queued (overlap)"]);
    case(format!("{}, {OFFICE}", every("1d", "confirm: true"))).at("01:00", "approve").until("02:00")
        .expect(&["00:00 paused (run_window)"]);
    case(every("1d", "confirm: true")).work("{takes: 1m}").at("00:30", "reject").at("01:00", "run_now, trigger: s").at("01:00", "approve").until("02:00")
        .expect(&["00:00 rejected (approval)", "01:00 succeeded 01:00..01:01"]);
}

#[test]
#[rustfmt::skip]
fn both_holds_must_allow_a_start() {
    let later = "set_window, window: {time_zone: UTC, regular_hours: ['mon 12:00-13:00']}";
    let same = "set_window, window: {time_zone: UTC, regular_hours: ['mon-fri 09:00-17:00']}";
    for (events, expected) in [
        (&[][..], "succeeded 09:00..09:01"),
        (&[("02:00", "pause_workflow")], "paused (manual)"),
        (&[("02:00", "pause_workflow, until: @10:00")], "succeeded 10:00..10:01"),
        (&[("02:00", "pause_workflow"), ("03:00", "unpause_all")], "succeeded 09:00..09:01"),
        (&[("02:00", "pause_workflow"), ("17:00", "resume_workflow")], "paused (run_window)"),
        (&[("02:00", "pause_workflow"), ("03:00", "lift_window"), ("04:00", "resume_workflow")], "succeeded 04:00..04:01"),
        (&[("02:00", later)], "succeeded 12:00..12:01"),
        (&[("02:00", "set_window, window: null")], "succeeded 02:00..02:01"),
        (&[("00:10", "lift_window"), ("00:20", same)], "succeeded 01:00..01:01"),
        (&[("00:10", "lift_window"), ("00:20", later)], "succeeded 12:00..12:01"),
    ] {
        let held = case(OFFICE).work("{takes: 1m}").at("01:00", "submit");
        events.iter().fold(held, |held, (at, kind)| held.at(at, kind)).until("23:00").expect(&[&format!("01:00 * {expected}")]);
    }
    case(OFFICE).work("{takes: 1m}").at("01:00", "lift_window").at("17:00", "submit").until("23:00").expect(&["17:00 * paused (run_window)"]);
}

#[test]
fn a_paused_project_holds_its_workflows() {
    let pause =
        Pause { by: "ops".into(), why: None, since: time("00:00"), until: Some(time("03:00")) };
    let rules = Rules { project_pauses: [("default".into(), pause)].into(), ..Rules::default() };
    case(every("1d", "")).rules(rules).until("04:00").expect(&["00:00 succeeded 03:00..03:00:01"]);
}

#[test]
#[rustfmt::skip]
fn caps_count_first_starts_in_a_rolling_period() {
    let ran = |played: crate::case::Played| -> String {
        played.simulation.runs().map(|run| if run.started_at.is_some() { '#' } else { '.' }).collect()
    };
    for (policy, ceiling, expected) in [
        ("", None, "#########"),
        ("cooldown: 40m", None, "#.#.#.#.#"),
        ("cooldown: 41m", None, "#..#..#.."),
        ("max_per_hour: 2", None, "##.##.##."),
        ("max_per_hour: 2, retries: 3", None, "##.##.##."),
        ("max_per_day: 4, max_per_hour: 2", None, "##.##...."),
        ("", Some(1), "#..#..#.."),
        ("max_per_hour: 2", Some(1), "#..#..#.."),
        ("max_per_hour: 1", Some(2), "#..#..#.."),
    ] {
        let rules = Rules { limits: Limits { max_per_hour: ceiling, ..Limits::default() }, ..Rules::default() };
        assert_eq!(ran(case(every("20m", policy)).work("{result: fail}").rules(rules).until("03:00")), expected, "{policy}");
    }
}

#[test]
#[rustfmt::skip]
fn a_submitted_run_waits_at_a_cap_and_a_cap_waits_for_room() {
    case(every("1d", "cooldown: 10m")).work("{takes: 1m}").at("00:01", "submit").at("00:02", "submit").at("00:03", "run_now, trigger: s").until("01:00")
        .expect(&["00:00 succeeded 00:00..00:01", "00:01 * succeeded 00:01..00:02", "00:02 * succeeded 00:11..00:12", "00:03 rate_limited (cooldown)"]);
    case(every("10m", "overlap: allow, cooldown: 15m") + ", max_concurrent_runs: 1").work("{takes: 16m}").until("00:21")
        .expect(&["00:00 succeeded 00:00..00:16", "00:10 running 00:16..", "00:20 queued (max_concurrent_runs)"]);
}

#[test]
#[rustfmt::skip]
fn scarce_workers_go_to_started_runs_and_then_to_the_oldest() {
    case("steps: [{id: a, run: a}, {id: b, run: b}]").with("steps: {a: {takes: 1m}, b: {takes: 1m}}").workers(1)
        .at("00:00", "submit").at("00:00", "submit").until("01:00")
        .expect(&["00:00 * succeeded 00:00..00:02", "00:00 * succeeded 00:02..00:04"]);
    let starved = |policy| case(every("1h", policy)).work("{takes: 1m}, {takes: 20m}, {takes: 1m}").workers(1).at("00:50", "submit").until("01:30");
    let others = ["00:00 succeeded 00:00..00:01", "00:50 * succeeded 00:50..01:10"];
    starved("").expect(&[others[0], others[1], "01:00 succeeded 01:10..01:11"]);
    starved("missed: skip").expect(&[others[0], others[1], "01:00 missed (no_worker)"]);
    // Only the wait for a worker counts, not that for the window before it.
    case(format!("{}, {OFFICE}", every("1d", "missed: skip"))).work("{takes: 4m}").workers(1).at("08:58", "lift_window").at("5T08:58", "submit").until("5T10:00")
        .expect(&["00:00 succeeded 08:58..09:02", "5T00:00 succeeded 5T09:00..5T09:04", "5T08:58 * succeeded 5T09:04..5T09:08"]);
}

#[test]
fn a_run_keeps_each_gates_decision() {
    let played = case(format!("{}, {OFFICE}", every("1d", "confirm: true")))
        .at("01:00", "approve")
        .until("10:00");
    let decisions = played.run(1).decisions(&played.simulation.memory.first().state);
    let waits: Vec<_> = decisions
        .iter()
        .filter(|note| note.verdict == GateOutcome::Waited)
        .map(|note| note.gate)
        .collect();
    assert_eq!(waits, [Gate::Approval, Gate::Holds]);
    assert_eq!(decisions.iter().filter(|note| note.verdict == GateOutcome::Passed).count(), 8);
}

#[test]
fn a_rerun_of_an_uncapped_version_does_not_reset_a_cap() {
    let rerun = Input::Rerun { run: 1, failed_only: false, by: "ana".into() };
    let capped = case(every("1h", "")).deploy("00:30", &every("1h", "max_per_day: 3"));
    let played = capped.input("02:30", rerun).until("06:00");
    let started = played.simulation.runs().filter(|run| run.started_at.is_some());
    assert_eq!(started.map(|run| run.id).collect::<Vec<_>>(), [1, 4, 2, 3]);
}
