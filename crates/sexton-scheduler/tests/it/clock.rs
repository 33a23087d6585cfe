//! A clock that jumps ahead and is set right, and one that goes back.

use jiff::{SignedDuration, Timestamp};
use sexton_core::{Allowance, Input, Outcome, Report};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;
use sexton_workflow::{Cost, Usage};

use crate::rig::{Rig, success};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const YEAR: i64 = 365 * DAY;

impl Rig {
    /// Moves the clock as a server would see it move. Returns the title of a notice about that.
    fn step_clock(&mut self, seconds: i64) -> Option<String> {
        self.now += SignedDuration::from_secs(seconds);
        let notice = self.decider.note_clock(self.now).unwrap();
        self.settle(&[]);
        notice.map(|(_, notice)| notice.title)
    }

    /// Each run's slot and status, in order of slot.
    fn slots(&self, workflow: &str) -> Vec<String> {
        let show = |at: Timestamp| at.strftime("%y-%m-%d %H:%M").to_string();
        let runs = self.runs(workflow).into_iter();
        runs.map(|run| format!("{} {}", show(run.scheduled_for), run.status)).collect()
    }
}

fn schedules_go_on_after_a_year_ahead_and_no_slot_runs_twice(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.deploy("a", "on: {schedule: {at: '09:00'}}, policy: {cooldown: 1h}");
    rig.step_clock(0);
    assert_eq!(rig.step_clock(YEAR), None);
    rig.finish_all();
    assert_eq!(rig.slots("a"), ["27-01-04 09:00 missed", "28-01-03 09:00 succeeded"]);

    assert!(rig.step_clock(-YEAR).unwrap().contains("had jumped ahead"));
    rig.step_clock(9 * HOUR);
    rig.finish_all();
    assert_eq!(rig.slots("a"), ["27-01-04 09:00 succeeded", "28-01-03 09:00 succeeded"]);

    // The day comes whose slot has run already.
    rig.step_clock(YEAR - 2 * DAY);
    for _ in 0..2 {
        rig.finish_all();
        rig.step_clock(DAY);
    }
    assert_eq!(
        rig.slots("a")[2..],
        ["28-01-02 09:00 succeeded", "28-01-03 09:00 succeeded", "28-01-04 09:00 running"]
    );
}

fn what_waited_under_the_wrong_clock_holds_nothing_up(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.deploy("held", "on: {schedule: {every: 1h}}, policy: {confirm: true}");
    rig.deploy("retried", "policy: {retries: 1, retry_delay: 1m}");
    rig.deploy("paused", "on: {schedule: {id: s, every: 1h}}");
    rig.step_clock(0);
    let pause = |pause| Input::PauseTrigger { trigger: "s".into(), run_time: None, pause };
    let by_hand = sexton_core::Pause { by: "ana".into(), why: None, since: rig.now, until: None };
    rig.command("paused", pause(Some(by_hand))).unwrap();

    rig.step_clock(YEAR);
    rig.command("paused", pause(None)).unwrap();
    rig.submit("retried");
    let failure = Outcome::Failed { reason: "exit_code", message: "no".into() };
    rig.finish(Report { outcome: failure, ..success() });
    assert_eq!(rig.statuses("held"), "missed awaiting_approval");

    rig.step_clock(-YEAR);
    rig.step_clock(HOUR);
    assert_eq!(rig.slots("held"), ["27-01-04 01:00 awaiting_approval"]);
    assert_eq!(rig.slots("paused"), ["27-01-04 01:00 running"]);
    assert_eq!(rig.statuses("retried"), "running");
}

fn an_allowance_keeps_what_was_spent_before_and_during_a_jump(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.allow("", Allowance { cost: Cost(10), ..Allowance::default() });
    rig.deploy("a", "");
    for jump in [0, YEAR] {
        rig.step_clock(jump);
        rig.submit("a");
        rig.finish(Report {
            usage: Some(Usage { cost: Cost(3), ..Usage::default() }),
            ..success()
        });
    }
    rig.step_clock(-YEAR);
    let account = rig.read(|db| db.accounts()).remove(0);
    assert_eq!((account.spent.cost, account.period_start), (Cost(6), "2027-01-01".parse().ok()));
}

fn a_clock_that_goes_back_over_lived_time_repeats_nothing(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.deploy("a", "on: {schedule: {every: 10m}}");
    let live_through = |rig: &mut Rig, minutes| {
        for _ in 0..minutes / 2 {
            assert_eq!(rig.step_clock(120), None);
            rig.finish_all();
        }
    };
    live_through(&mut rig, 30);
    assert!(rig.step_clock(-HOUR / 3).unwrap().contains("has gone back"));
    live_through(&mut rig, 30);
    let expected = [10, 20, 30, 40].map(|minute| format!("27-01-04 00:{minute} succeeded"));
    assert_eq!(rig.slots("a"), expected);
}

fn runs_that_are_dated_ahead_do_not_block_pruning(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.deploy("a", "");
    let began = rig.now;
    rig.now += SignedDuration::from_hours(24 * 365 * 50);
    rig.settle(&vec![crate::rig::to("a", crate::rig::submit()); 600]);
    rig.now = began - SignedDuration::from_hours(24 * 365);
    rig.running.clear();
    let old = rig.submit("a").id;
    rig.finish_all();
    let before = rig.now + SignedDuration::from_secs(1);
    let first = rig.read(|db| db.expired_runs(0, before, 0));
    assert!(first.more && first.runs.is_empty());
    assert_eq!(rig.read(|db| db.expired_runs(first.through, before, 0)).runs, [old]);
}

on_both_databases!(
    schedules_go_on_after_a_year_ahead_and_no_slot_runs_twice,
    what_waited_under_the_wrong_clock_holds_nothing_up,
    an_allowance_keeps_what_was_spent_before_and_during_a_jump,
    a_clock_that_goes_back_over_lived_time_repeats_nothing,
    runs_that_are_dated_ahead_do_not_block_pruning,
);
