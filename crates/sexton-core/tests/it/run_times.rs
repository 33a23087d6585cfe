//! Paused run times, through edits and resumes.

use crate::case::{Case, case};
use crate::triggers::hours;

fn at(times: &str) -> String {
    format!("on: {{schedule: {{id: s, {times}}}}}")
}

/// A schedule at 02:00 and 08:00, with these of its times paused.
fn paused(times: &[&str]) -> Case {
    times.iter().fold(case(at("at: ['02:00', '08:00']")), |case, time| {
        case.at("00:10", &format!("pause_trigger, trigger: s, run_time: '{time}'"))
    })
}

#[test]
#[rustfmt::skip]
fn an_edit_never_activates_a_paused_run_time() {
    let (first, both) = (&["02:00"][..], &["02:00", "08:00"][..]);
    for (name, times, edited, expected, state) in [
        ("it is moved", first, "at: ['03:00', '08:00']", &[8][..], "active"),
        ("it is moved past the other", first, "at: ['08:00', '11:00']", &[8], "active"),
        ("both are moved", first, "at: ['07:00', '11:00']", &[11], "active"),
        ("it is moved, and one is added", first, "at: ['03:00', '08:00', '11:00']", &[8, 11], "active"),
        ("one is added", first, "at: ['02:00', '03:00', '08:00']", &[3, 8], "active"),
        ("it is removed, and the other moved", first, "at: ['09:00']", &[9], "active"),
        ("it is the only one left", first, "at: ['02:00']", &[], "paused"),
        ("all were paused, and it becomes an interval", both, "every: 6h", &[], "paused"),
    ] {
        let played = paused(times).deploy("00:20", &at(edited)).until("11:30");
        assert_eq!((&hours(&played)[..], &*played.trigger("s").state.to_string()), (expected, state), "{name}");
    }
}

#[test]
fn resuming_a_schedule_resumes_its_run_times_only_if_all_are_paused() {
    for (times, expected) in [(&["02:00", "08:00"][..], &[2, 8][..]), (&["02:00"], &[8])] {
        let played = paused(times).at("00:20", "resume_trigger, trigger: s").until("11:30");
        assert_eq!(hours(&played.state("s", "active")), expected);
    }
}
