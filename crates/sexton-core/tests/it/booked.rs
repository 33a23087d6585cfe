//! Pauses that are booked ahead.

use sexton_core::{Booking, Pause, Rules, SharedPauses};

use crate::case::{case, every, time};

fn freeze(from: &str, until: &str) -> Rules {
    let pause = Pause { by: "ops".into(), why: None, since: time(from), until: Some(time(until)) };
    let booked = vec![Booking { pause, run_time: None }];
    Rules { shared_pauses: SharedPauses { booked, ..Default::default() }, ..Rules::default() }
}

#[test]
fn a_booked_pause_holds_runs_from_its_start_to_its_end() {
    let expected = [
        "00:00 succeeded 00:00..00:00:01",
        "02:00 succeeded 03:00..03:00:01",
        "04:00 succeeded 04:00..04:00:01",
    ];
    case(every("2h", "")).rules(freeze("02:00", "03:00")).until("05:00").expect(&expected);
    let book = "pause_workflow, from: @02:00, until: @03:00";
    case(every("2h", "")).at("00:30", book).until("05:00").expect(&expected);
}

#[test]
fn booking_and_resuming_leave_each_other_alone() {
    case(every("2h", ""))
        .at("00:30", "pause_workflow")
        .at("00:40", "pause_workflow, from: @04:00, until: @05:00")
        .at("00:40", "pause_workflow, from: @06:00, until: @07:00")
        .at("03:00", "resume_workflow")
        .at("03:10", "resume_workflow, from: @06:00")
        .at("03:20", "resume_workflow, from: @06:00")
        .until("06:30")
        .expect(&[
            "00:00 succeeded 00:00..00:00:01",
            "02:00 succeeded 03:00..03:00:01",
            "04:00 succeeded 05:00..05:00:01",
            "06:00 succeeded 06:00..06:00:01",
        ])
        .refused(&["no pause is booked"]);
}

#[test]
fn a_booked_pause_does_not_cut_a_longer_one_short() {
    case(every("1d", ""))
        .at("00:10", "pause_workflow, from: @02:00, until: @03:00")
        .at("00:20", "pause_workflow")
        .at("01:00", "submit")
        .until("05:00")
        .expect(&["00:00 succeeded 00:00..00:00:01", "01:00 * paused (manual)"]);
}

#[test]
fn triggers_make_no_runs_in_their_booked_pauses_even_through_downtime() {
    let played =
        case("on: {schedule: [{id: s, every: 2h}, {id: t, every: 2h}]}, policy: {missed: all}")
            .at("00:30", "pause_trigger, trigger: s, from: @03:00, until: @05:00")
            .at("00:30", "pause_trigger, trigger: t, from: @02:00, until: @03:00")
            .down("01:00", "05:30")
            .until("05:45");
    let slots = played.simulation.runs().map(|run| (run.trigger.unwrap(), run.scheduled_for));
    let expected = [("s", "00:00"), ("t", "00:00"), ("s", "02:00"), ("t", "04:00")];
    assert_eq!(Vec::from_iter(slots), expected.map(|(id, at)| (id.to_owned(), time(at))));
}

#[test]
fn the_next_run_is_past_a_booked_pause_that_follows_an_edited_run_time() {
    let played = case("on: {schedule: {id: s, at: ['09:00', '15:00']}}")
        .at("01:00", "pause_trigger, trigger: s, run_time: '09:00', from: @08:00, until: @5T08:00")
        .deploy("02:00", "on: {schedule: {id: s, at: ['09:30', '15:00']}}")
        .until("03:00");
    let trigger = played.trigger("s");
    assert_eq!(
        (trigger.next_run, trigger.run_times[0].next_run),
        (Some(time("15:00")), Some(time("5T09:30")))
    );
}

#[test]
fn a_held_run_raises_no_alert_for_blocking_others_but_a_started_one_does() {
    case(every("1h", "")).rules(freeze("00:30", "09:00")).until("10:00").notified(&[]);
    let closed = "run_window: {time_zone: UTC, regular_hours: ['mon 09:00-17:00']}";
    case(format!("{}, {closed}", every("1h", ""))).until("10:00").notified(&[]);
    let slow = case(every("1h", "timeout: 9h, step_timeout: 9h")).work("{takes: 8h}");
    slow.rules(freeze("00:30", "09:00")).until("05:00").notified(&["03:00 blocking"]);
}

#[test]
fn a_window_warns_once_before_its_calendar_runs_out() {
    let plant = serde_json::json!({ "time_zone": "UTC", "regular_hours": [[[1, 9, 0], [1, 17, 0]]], "closed_on": ["plant"] });
    let window = sexton_core::Input::SetWindow(Some(serde_json::from_value(plant).unwrap()));
    let own = serde_json::json!({ "custom": [{ "name": "plant", "days": {}, "covers_until": "2027-04-05" }] });
    let rules = Rules { calendars: serde_json::from_value(own).unwrap(), ..Rules::default() };
    case("").rules(rules).input("01:00", window).until("8T00:00").notified(&["5T00:00 coverage"]);
}
