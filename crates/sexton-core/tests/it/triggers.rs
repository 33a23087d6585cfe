//! Deploys, pauses, attached triggers, backfills, and the triggers that are not schedules.

use std::sync::Arc;

use sexton_core::{Input, NoticeKind, Rules, Save};
use sexton_time::Calendars;
use sexton_workflow::read_trigger;

use crate::case::{Case, Played, case, context, deploying, every, time};

/// The hours of the slots that have a record.
pub fn hours(played: &Played) -> Vec<i64> {
    let runs = played.simulation.runs();
    runs.map(|run| run.scheduled_for.duration_since(time("00:00")).as_hours()).collect()
}

pub fn attach(keys: &str, trigger: &str) -> Input {
    let calendars = Calendars::default();
    let read = read_trigger("schedule", trigger, &deploying(keys).workflow, &context(&calendars));
    Input::Attach(Arc::new(read.unwrap().0))
}

pub fn save(save: Save) -> Input {
    Input::Save(Box::new(save))
}

#[test]
#[rustfmt::skip]
fn pauses_and_edits_look_only_forward() {
    let hourly = || case(every("1h", "missed: all"));
    let (pause, resume) = ("pause_trigger, trigger: s", "resume_trigger, trigger: s");
    for (events, expected, state) in [
        (hourly().at("00:30", pause).at("03:30", resume), &[0, 4, 5][..], "active"),
        (hourly().at("01:00", pause).at("03:00", resume), &[0, 3, 4, 5], "active"),
        (hourly().at("00:30", "pause_trigger, trigger: s, until: @03:00"), &[0, 3, 4, 5], "active"),
        (hourly().at("00:30", "pause_trigger, trigger: s, until: @02:30").down("01:30", "04:30"), &[0, 3, 4, 5], "active"),
        (hourly().at("00:30", pause).at("01:30", "deploy").at("02:30", "run_now, trigger: s"), &[0, 2], "paused"),
        (hourly().at("01:00", "deploy").at("01:00:01", "deploy").at("01:59:59", "deploy"), &[0, 1, 2, 3, 4, 5], "active"),
        (hourly().at("00:30", "undeploy").at("03:30", "deploy"), &[0, 4, 5], "active"),
        (hourly().at("01:00", "undeploy").at("01:00", "deploy"), &[0, 1, 2, 3, 4, 5], "active"),
        (case(every("4h", "missed: all")).deploy("03:30", &every("1h", "missed: all")), &[0, 4, 5], "active"),
        (case("on: {schedule: {id: s, once: 2027-01-04T02:00}}").at("03:00", "deploy"), &[2], "ended"),
    ] {
        assert_eq!(hours(&events.until("06:00").state("s", state)), expected);
    }
}

#[test]
fn an_interval_outlasts_restarts_and_a_clock_that_steps_back() {
    let restarted = (5..12).fold(case(every("7d", "")), |it, day| {
        it.down(&format!("{day}T03:00"), &format!("{day}T03:01"))
            .at(&format!("{day}T03:02"), "deploy")
    });
    assert_eq!(hours(&restarted.until("12T00:00")), [0, 7 * 24]);

    let mut memory = case(every("10s", "")).until("00:00:12").simulation.memory;
    for now in ["00:00:08", "00:00:10", "00:00:19"] {
        memory.decide(sexton_core::Node::UNLIMITED, Vec::new(), None, time(now)).unwrap();
    }
    assert_eq!((memory.runs().count(), memory.wake_at()), (2, Some(time("00:00:20"))));
}

#[test]
fn each_run_time_has_its_own_pause_and_outcome() {
    let played = case("on: {schedule: {id: s, at: ['01:00', '02:00']}}")
        .work("{result: fail}, {}")
        .at("01:30", "pause_trigger, trigger: s, run_time: '01:00'")
        .at("01:40", "pause_trigger, trigger: s, run_time: '02:00', until: @5T00:00")
        .at("01:50", "pause_trigger, trigger: s, run_time: '03:00'")
        .until("6T00:00")
        .refused(&["no run time 03:00"])
        .state("s", "active");
    assert_eq!(hours(&played), [1, 26]);
    let times = played.trigger("s").run_times;
    let times =
        times.iter().map(|it| (format!("{} {}", it.state, it.last_outcome.unwrap()), it.next_run));
    let expected =
        [("paused failed".into(), None), ("active succeeded".into(), Some(time("6T02:00")))];
    assert_eq!(times.collect::<Vec<_>>(), expected);
}

#[test]
#[rustfmt::skip]
fn failures_in_a_row_disable_a_trigger_until_somebody_sees_to_it() {
    let keys = every("1h", "disable_after: 2");
    let failing = || case(&keys).work("{result: fail}");
    for (events, expected, state) in [
        (failing(), &[0, 1][..], "disabled"),
        (case(&keys).work("{result: fail}, {}, {result: fail}, {}"), &[0, 1, 2, 3, 4, 5], "active"),
        (case(&keys).work("{result: fail}, {takes: 30m}, {result: fail}").at("01:10", "cancel"), &[0, 1, 2], "disabled"),
        (failing().at("02:30", "deploy"), &[0, 1], "disabled"),
        (failing().at("04:30", "resume_trigger, trigger: s"), &[0, 1, 5], "active"),
        (failing().deploy("02:30", &every("1h", "disable_after: 0")), &[0, 1, 3, 4, 5], "active"),
    ] {
        assert_eq!(hours(&events.until("06:00").state("s", state)), expected);
    }
}

#[test]
#[rustfmt::skip]
fn a_trigger_that_stops_during_a_catch_up_accounts_for_the_rest() {
    case(every("1h", "missed: all, max_queued: 1, disable_after: 1")).work("{takes: 1m, result: fail}").down("00:00", "05:30").until("09:00")
        .expect(&["00:00 failed (step_failed) 05:30..05:31", "01:00 failed (step_failed) 05:31..05:32", "02:00 missed (late) x4"]);
}

#[test]
#[rustfmt::skip]
fn undeploying_cancels_what_its_triggers_have_waiting() {
    case(every("10m", "overlap: queue") + ", max_concurrent_runs: 1").work("{takes: 30m}")
        .input("00:01", attach("", "{id: extra, every: 5m}")).at("00:06", "submit").at("00:11", "undeploy").until("02:00")
        .expect(&["00:00 succeeded 00:00..00:30", "00:05 extra canceled (undeployed)", "00:06 * succeeded 00:30..01:00", "00:10 canceled (undeployed)", "00:10 extra canceled (undeployed)"])
        .state("extra", "paused");
}

#[test]
fn an_attached_trigger_runs_main_else_the_draft_and_any_version_can_be_main() {
    let draft = |keys| save(Save { deploy: false, ..deploying(keys) });
    let played = case("description: one")
        .input("00:10", attach("", "{id: s, every: 1h}"))
        .input("00:20", draft("description: two"))
        .input("01:30", Input::Deploy { version: None, by: "ann".into() })
        .input("02:30", Input::Deploy { version: Some(1), by: "ann".into() })
        .input("02:40", Input::Deploy { version: Some(9), by: "ann".into() })
        .at("03:30", "undeploy")
        .at("03:40", "resume_trigger, trigger: s")
        .input("03:50", save(Save { if_revision: Some(1), ..deploying("description: lost") }))
        .deploy("04:10", &every("1h", ""))
        .until("04:30")
        .refused(&["no version 9", "now at revision 2", "already has the id `s`"]);
    let editions: Vec<_> =
        (1..=4).map(|id| (played.run(id).revision, played.run(id).version)).collect();
    assert_eq!(editions, [(1, Some(1)), (2, Some(2)), (1, Some(1)), (2, None)]);
}

#[test]
#[rustfmt::skip]
fn an_attached_trigger_whose_inputs_no_longer_fit_needs_attention() {
    let needy = "inputs: {day: {type: string}}";
    let stopped = || case("").input("00:10", attach("", "{id: s, every: 1h}")).deploy("00:20", needy).at("02:30", "resume_trigger, trigger: s");
    stopped().until("04:30").expect(&["01:00 skipped (inputs)"]).state("s", "needs_attention").notified(&["01:00 trigger_stopped"]).refused(&["day"]);
    stopped().input("03:30", attach(needy, "{id: s, every: 1h, inputs: {day: mon}}")).until("04:30")
        .expect(&["01:00 skipped (inputs)", "04:00 succeeded 04:00..04:00:01"]).state("s", "active");
}

#[test]
#[rustfmt::skip]
fn a_bell_stays_a_bell_and_a_files_trigger_stays_the_files() {
    case(every("1d", "")).input("01:00", attach("", "{id: bell, market: {when: open}}")).input("02:00", attach("", "{id: bell, every: 1h}"))
        .input("03:00", attach("", "{id: s, every: 1h}")).input("04:00", Input::Detach { trigger: "s".into() })
        .until("05:00").refused(&["cannot be edited into another timing", "change it there", "remove it there"]);
}

#[test]
#[rustfmt::skip]
fn a_saved_window_is_kept_and_a_watched_one_applies_when_the_file_changes_it() {
    let from = |hour| format!("run_window: {{time_zone: UTC, regular_hours: ['mon {hour}:00-23:00']}}");
    let watched = |keys: &str| save(Save { file: Some("/flows/flow.yaml".into()), ..deploying(keys) });
    let edited = || case("").input("00:10", watched(&from(9))).at("00:20", "set_window, window: {time_zone: UTC, regular_hours: ['mon 12:00-23:00']}");
    let start = |events: Case| events.at("01:00", "submit").until("23:00").run(1).started_at.unwrap();
    assert_eq!(start(case(from(9)).deploy("00:30", "description: no window")), time("09:00"));
    assert_eq!(start(case(from(9)).deploy("00:30", "run_window: null")), time("01:00"));
    assert_eq!(start(edited().input("00:30", watched(&(from(9) + ", description: new")))), time("12:00"));
    assert_eq!(start(edited().input("00:30", watched(&from(10)))), time("10:00"));
    assert_eq!(start(edited().input("00:30", watched("description: no window"))), time("01:00"));
}

#[test]
#[rustfmt::skip]
fn a_slot_runs_once_however_the_blackouts_change() {
    let (block, clear) = ("set_blackouts, blackouts: [{name: x, from: 2027-01-06, to: 2027-01-07}]", "set_blackouts, blackouts: []");
    let wednesdays = |shift| case(format!("on: {{schedule: {{id: s, cron: '0 9 * * 3', calendar: {{skip_on: tenant_blackouts, shift: {shift}}}}}}}")).work("{takes: 1m}");
    wednesdays("none").at("00:00", block).at("6T12:00", clear).until("9T00:00").expect(&[]);
    wednesdays("none").at("00:00", block).at("6T08:00", clear).until("9T00:00").expect(&["6T09:00 succeeded 6T09:00..6T09:01"]);
    wednesdays("next_business_day").at("00:00", block).at("6T12:00", clear).until("9T00:00").expect(&["8T09:00 succeeded 8T09:00..8T09:01"]);
    wednesdays("previous_business_day").at("00:00", block).at("5T12:00", clear).until("9T00:00").expect(&["5T09:00 succeeded 5T09:00..5T09:01"]);
    wednesdays("previous_business_day").at("5T12:00", block).until("9T00:00").expect(&["5T09:00 succeeded 5T12:00..5T12:01"]);
}

#[test]
fn a_calendar_that_runs_out_is_warned_of_and_never_guessed() {
    let keys =
        "on: {schedule: {id: s, cron: '0 9 5 6,12 *', calendar: {skip_on: fi_public_holidays}}}";
    let mut backend = crate::backend::TestBackend::new(Rules::default(), None);
    let mut scenario = sexton_core::sim::Scenario::starting("2050-07-01T00:00Z".parse().unwrap());
    scenario.until = "2051-07-01T00:00Z".parse().unwrap();
    sexton_core::sim::play(&mut backend, vec![deploying(keys)], &Calendars::default(), &scenario)
        .unwrap();
    let outcomes: Vec<_> =
        backend.memory.runs().map(|run| (run.status.to_string(), run.reason)).collect();
    assert_eq!(
        outcomes,
        [("succeeded".into(), None), ("skipped".into(), Some(sexton_core::Reason::NoCoverage))]
    );
    let notices: Vec<_> =
        backend.notices.iter().map(|(at, it)| (at.strftime("%F").to_string(), it.kind)).collect();
    assert_eq!(
        notices,
        ["2050-10-02", "2051-06-05"].map(|day| (day.to_owned(), NoticeKind::Coverage))
    );
}

#[test]
#[rustfmt::skip]
fn a_backfill_runs_in_turn_and_gives_way_to_live_runs() {
    let backfill = || case(every("1h", "start_within: 30m")).work("{takes: 25m}").at("00:10", "backfill, trigger: s, from: @3T21:00, until: @00:00");
    backfill().at("00:20", "backfill, trigger: s, from: @3T21:00, until: @00:00").until("02:00").refused(&["being backfilled already"]).expect(&[
        "3T21:00 succeeded 00:25..00:50", "3T22:00 succeeded 00:50..01:15", "3T23:00 running 01:40..",
        "00:00 succeeded 00:00..00:25", "01:00 succeeded 01:15..01:40",
    ]);
    backfill().input("00:30", Input::CancelBackfill { trigger: "s".into(), by: "ana".into() }).until("01:00")
        .expect(&["3T21:00 succeeded 00:25..00:50", "00:00 succeeded 00:00..00:25"]);
    case(every("1h", "max_per_hour: 2")).work("{takes: 1m}").at("00:10", "backfill, trigger: s, from: @3T22:00, until: @00:00").until("02:00")
        .expect(&["3T22:00 succeeded 00:10..00:11", "3T23:00 succeeded 01:10..01:11", "00:00 succeeded 00:00..00:01", "01:00 succeeded 01:00..01:01"]);
}

#[test]
#[rustfmt::skip]
fn deliveries_queue_and_bring_their_inputs() {
    let hook = "inputs: {n: {type: integer}}, on: {webhook: {id: s, secret: HOOK, inputs: {n: '{{ trigger.payload.n }}'}}}";
    let deliver = |n| format!("fire, trigger: s, payload: {{n: {n}}}");
    let played = case(hook).work("{takes: 5m}").at("00:01", &deliver("1")).at("00:02", &deliver("2")).at("00:03", &deliver("many"))
        .at("00:04", "pause_trigger, trigger: s").at("00:05", &deliver("3")).until("01:00")
        .expect(&["00:01 succeeded 00:01..00:06", "00:02 succeeded 00:06..00:11"]).refused(&["integer", "paused"]);
    assert_eq!(played.run(2).inputs.as_ref().unwrap().unpack()["n"], 2);
}

/// A monitor that probes hourly and finds in turn: `.` nothing, `m` a match, `?` an uncertain
/// match, `!` that it cannot probe.
fn monitor(keys: &str, finds: &str) -> Case {
    let execution = |find| match find {
        '!' => "{takes: 0s, result: fail}".into(),
        _ => format!("{{takes: 0s, output: {{hit: {}, stale: {}}}}}", find != '.', find == '?'),
    };
    let script: Vec<_> = finds.chars().map(execution).collect();
    case(format!("on: {{monitor: {{id: s, every: 1h, probe: {{run: look}}, match: output.hit, uncertain: output.stale, {keys}}}}}"))
        .with(&format!("steps: {{probe: [{}], work: {{takes: 1m}}}}", script.join(", ")))
}

#[test]
#[rustfmt::skip]
fn a_monitor_starts_a_run_when_its_match_turns_true() {
    assert_eq!(hours(&monitor("", ".mm.m.").until("06:00")), [1, 4]);
    assert_eq!(hours(&monitor("fire: always", ".mm.m.").until("06:00")), [1, 2, 4]);
    monitor("", "??m?m.").until("06:00").expect(&["00:00 skipped (uncertain)", "02:00 succeeded 02:00..02:01"]);
    monitor("policy: {uncertain: review}", "?.m.").at("00:30", "approve").until("06:00")
        .expect(&["00:00 succeeded 00:30..00:31", "02:00 awaiting_approval (approval)"]);
    monitor("policy: {disable_after: 2, retries: 3}", "!.!!").until("06:00").state("s", "disabled")
        .expect(&["00:00 failed (step_failed) 00:00..00:00", "02:00 failed (step_failed) 02:00..02:00", "03:00 failed (step_failed) 03:00..03:00"]);
    case("on: {monitor: {id: s, every: 1h, probe: {run: look}, match: output.hit}}").until("06:00").expect(&[]);
}
