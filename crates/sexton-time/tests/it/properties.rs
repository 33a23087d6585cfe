//! Generated schedules, tried in every zone around one of its clock changes.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use proptest::{
    prelude::*,
    sample::select,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Value, json};
use sexton_time::{Calendars, Cursor, Schedule, Slot, zone, zone_names};

use crate::{at, blackout};

#[derive(Debug)]
struct Case {
    schedule: Schedule,
    /// The calendars before and after an edit.
    calendars: [Calendars; 2],
    from: Timestamp,
}

fn timing() -> impl Strategy<Value = Value> {
    let expression = (
        select(&["0", "0", "0", "*/20"][..]),
        select(&["0", "30", "15,45", "*/20"][..]),
        select(&["*", "0", "1-3", "2", "23", "*/5", "22-2"][..]),
        select(&["* * *", "* * *", "* * 5-1", "*/2 * *", "L * 0"][..]),
    )
        .prop_map(|(second, minute, hour, days)| format!("{second} {minute} {hour} {days}"));
    let times = proptest::sample::subsequence(
        vec!["00:00", "00:30", "01:30", "02:15", "02:45", "03:30", "23:30"],
        1..4,
    );
    let days = select(vec![
        json!("every"),
        json!({ "weekdays": "sat-mon" }),
        json!({ "business_days": [1, 2, -1] }),
    ]);
    let rules = [
        "FREQ=DAILY;INTERVAL=2",
        "FREQ=WEEKLY;BYDAY=SA,SU;BYHOUR=0,2,3",
        "FREQ=MONTHLY;BYDAY=SU;BYSETPOS=1,-1",
    ];
    prop_oneof![
        3 => proptest::collection::vec(expression, 1..3).prop_map(|it| json!({ "cron": it })),
        1 => select(&["47m", "90m", "7h", "25h", "1d", "3d"][..]).prop_map(|it| json!({ "every": it })),
        1 => (times, days).prop_map(|(times, on)| json!({ "at": { "times": times, "on": on } })),
        1 => select(rules.to_vec()).prop_map(|it| json!({ "rrule": it })),
    ]
}

fn case(name: &'static str) -> impl Strategy<Value = Case> {
    let shift = select(&["none", "next_business_day", "previous_business_day"][..]);
    let skip_on = proptest::sample::subsequence(
        vec!["tenant_blackouts", "fi_public_holidays", "weekends"],
        0..=3,
    );
    let market =
        select(vec![Value::Null, Value::Null, Value::Null, json!({ "when": "trading_days" })]);
    let weekend = select(&["sat,sun", "fri,sat"][..]);
    let days = proptest::array::uniform4(0..4_i64);
    (timing(), (shift, skip_on, weekend), market, 2005..2040, 0..200_000_i64, days).prop_map(
        move |(timing, (shift, skip_on, weekend), market, year, lead, days)| {
            let zone = zone(name).unwrap();
            let spring = at(&format!("{year}-02-01T00:00Z"));
            let change =
                zone.time_zone().following(spring).next().map_or(spring, |it| it.timestamp());
            let from = change
                .min(at("2045-01-01T00:00Z"))
                .checked_sub(SignedDuration::from_secs(lead))
                .unwrap();
            let day = |days: i64| zone.local(later(from, days * 86_400)).date().to_string();
            let spec = json!({
                "timing": timing, "timezone": name, "market": market, "start": "2004-03-05T02:30",
                "calendar": { "skip_on": skip_on, "shift": shift, "weekend": weekend },
            });
            let freeze =
                |first: i64, length: i64| blackout(&day(first - 1), &day(first - 1 + length));
            let calendars = [freeze(days[0], days[1]), freeze(days[2], days[3])];
            Case { schedule: serde_json::from_value(spec).unwrap(), calendars, from }
        },
    )
}

fn later(instant: Timestamp, seconds: i64) -> Timestamp {
    instant.checked_add(SignedDuration::from_secs(seconds)).unwrap()
}

/// Checks one generated case in each zone.
fn in_every_zone(seed: u64, check: impl Fn(&Case)) {
    let mut runner =
        TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
    for name in zone_names() {
        let case = case(name).new_tree(&mut runner).unwrap().current();
        if Schedule::new(case.schedule.spec().clone()).is_ok() {
            check(&case);
        }
    }
}

/// Takes the slots up to `until`, calling `take` only at the instants that `wake` returns.
fn run(
    cursor: &mut Cursor,
    schedule: &Schedule,
    calendars: &Calendars,
    until: Timestamp,
) -> Vec<Slot> {
    let mut slots = Vec::new();
    while let Some(now) = cursor.wake(schedule, calendars).filter(|wake| *wake <= until) {
        let before = cursor.clone();
        slots.extend(cursor.take(schedule, calendars, now));
        assert_ne!(*cursor, before, "a wake must make progress: {schedule:?}");
    }
    slots
}

#[test]
fn slots_strictly_increase_wherever_the_search_began() {
    in_every_zone(1, |case @ Case { schedule, calendars: [calendars, _], from }| {
        let slots: Vec<Slot> = schedule.slots(*from, calendars).take(40).collect();
        assert!(slots.is_sorted_by(|a, b| a.at < b.at) && slots[0].at >= *from, "{case:?}");
        for pair in slots.windows(2).step_by(4) {
            for start in [later(pair[0].at, 1), pair[1].at] {
                assert_eq!(
                    schedule.slots(start, calendars).next().as_ref(),
                    Some(&pair[1]),
                    "{case:?}"
                );
            }
        }
        assert_eq!(&serde_json::from_value::<Schedule>(json!(schedule)).unwrap(), schedule);
        assert!(
            schedule.explain(sexton_time::Moment::Instant(slots[0].at), calendars).fires.is_some(),
            "{case:?}"
        );
    });
}

#[test]
fn a_cursor_gives_the_preview_and_skipping_counts_it() {
    in_every_zone(2, |case @ Case { schedule, calendars: [calendars, _], from }| {
        let preview: Vec<Slot> = schedule.slots(*from, calendars).take(60).collect();
        let last = preview.last().unwrap().at;
        let start = Cursor::covering(schedule, *from, calendars);
        assert_eq!(run(&mut start.clone(), schedule, calendars, last), preview, "{case:?}");
        assert_eq!(start.last_due(schedule, calendars, last), Some(last), "{case:?}");

        let mut skipping = start;
        let stretch = skipping.skip_before(schedule, calendars, last).unwrap();
        assert_eq!(
            (&stretch.first, stretch.last, stretch.count),
            (&preview[0], preview[58].at, 59),
            "{case:?}"
        );
        assert_eq!(skipping.peek(schedule, calendars).as_ref(), preview.last(), "{case:?}");
    });
}

#[test]
fn no_slot_runs_twice_when_the_blackouts_change() {
    in_every_zone(3, |case @ Case { schedule, calendars, from }| {
        let mut cursor = Cursor::new(schedule, *from, &calendars[0]);
        let mut seen = HashSet::new();
        for turn in 0..5 {
            let until = later(*from, (turn + 1) * 70_000);
            for slot in run(&mut cursor, schedule, &calendars[turn as usize % 2], until) {
                assert!(slot.unshifted >= *from, "{slot:?} of {case:?}");
                let unshifted: HashSet<_> =
                    slot.stands_for.iter().copied().chain([slot.unshifted]).collect();
                assert!(unshifted.into_iter().all(|it| seen.insert(it)), "{slot:?} of {case:?}");
            }
        }
    });
}
