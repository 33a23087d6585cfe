//! Which notices are sent, and to which targets.

use sexton_core::NoticeKind;

use crate::case::{case, every};

#[test]
#[rustfmt::skip]
fn trouble_is_notified_with_no_set_up() {
    let long = "{takes: 1d}";
    case(every("10m", "disable_after: 2")).work("{takes: 1m, result: fail}").until("01:00")
        .notified(&["00:01 dead_letter", "00:11 dead_letter", "00:11 trigger_stopped"]);
    case(every("1h", "missed: skip")).work(long).down("00:30", "03:30").until("03:40").notified(&["03:30 dead_letter", "03:30 missed"]);
    case(every("1d", "confirm: true, confirm_within: 1h")).until("02:00").notified(&["00:00 approval", "01:00 expired"]);
    case(every("10m", "overlap: queue, max_queued: 1")).work(long).until("00:21").notified(&["00:20 queue_full"]);
    case(every("10m", "cooldown: 1h")).until("02:00").notified(&[]);
}

#[test]
fn a_run_that_blocks_three_slots_is_notified_once() {
    for policy in ["", "overlap: keep_latest", "overlap: queue, start_within: 5m", "jitter: 1m"] {
        let played = case(every("10m", policy)).work("{takes: 25m}, {takes: 1d}").until("03:00");
        let blocking =
            played.notices.iter().filter(|(_, notice)| notice.kind == NoticeKind::Blocking);
        let blockers: Vec<_> =
            blocking.map(|(_, notice)| played.run(notice.run.unwrap())).collect();
        assert!(matches!(blockers[..], [run] if run.ended_at.is_none()), "{policy}: {blockers:?}");
    }
}

#[test]
fn alerts_hear_of_every_ending_and_dead_letters_of_failures() {
    case(every("10m", "alert: ops, dead_letter: pager"))
        .work("{takes: 11m, result: fail}, {takes: 1m}")
        .until("00:40")
        .notified(&["00:10 alert ops", "00:11 dead_letter ops pager", "00:21 recovered ops pager"]);
}
