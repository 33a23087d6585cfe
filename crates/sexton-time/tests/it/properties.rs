//! Generated schedules, tried in every zone around one of its clock changes.

use std::collections::{BTreeSet, HashSet};

use jiff::{
    SignedDuration, Timestamp, ToSpan,
    civil::{Weekday, date},
};
use proptest::{
    prelude::*,
    sample::select,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Value, json};
use sexton_time::{
    Calendars, Cursor, FiscalYear, Period, Schedule, Slot, Weekdays, YearEnd, zone, zone_names,
};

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
    let periods =
        vec![json!("week"), json!({ "weeks": [4, 4, 5], "year_ends": "sun", "last_in": "mar" })];
    prop_oneof![
        3 => proptest::collection::vec(expression, 1..3).prop_map(|it| json!({ "cron": it })),
        1 => select(&["47m", "90m", "7h", "25h", "1d", "3d"][..]).prop_map(|it| json!({ "every": it })),
        1 => (times, days).prop_map(|(times, on)| json!({ "at": { "times": times, "on": on } })),
        2 => (select(&["20m", "47m", "90m"][..]), select(&["09:00-17:00", "22:00-06:00", "02:30-02:00", "00:00-24:00"][..]), select(&["daily", "sat-mon"][..]))
            .prop_map(|(every, between, days)| json!({ "between": { "every": every, "between": between, "days": days } })),
        2 => (select(&["month_days", "business_days"][..]), select(periods))
            .prop_map(|(key, period)| json!({ "at": { "times": ["02:30"], "on": { key: [1, 2, -1] }, "period": period } })),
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
    let only_on = select(vec![vec![], vec![], vec![], vec!["weekends", "tenant_blackouts"]]);
    (timing(), (shift, skip_on, only_on, weekend), market, 2005..2040, 0..200_000_i64, days).prop_map(
        move |(timing, (shift, skip_on, mut only_on, weekend), market, year, lead, days)| {
            let zone = zone(name).unwrap();
            // Together these could leave too few slots to test.
            only_on.retain(|_| timing["at"].is_null() && market.is_null() && !skip_on.contains(&"weekends") && timing["rrule"].is_null());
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
                "calendar": { "skip_on": skip_on, "only_on": only_on, "shift": shift, "weekend": weekend },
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

#[test]
fn between_steps_through_real_time_from_each_days_first_time() {
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(4), ..Config::default() });
    let cases = (0..48_i8, 1..48_i8, select(&[7, 30, 50, 90, 600][..]), 1..128_u8, 2005..2040);
    for name in zone_names() {
        let (first, length, minutes, days, year) = cases.new_tree(&mut runner).unwrap().current();
        let zone = zone(name).unwrap();
        let new_year = at(&format!("{year}-01-01T00:00Z"));
        let change = zone.time_zone().following(new_year).nth(usize::from(days % 2));
        let change = change.map_or(new_year, |it| it.timestamp());
        let (from, until) = (later(change, -200_000), later(change, 200_000));
        let time =
            |half_hours: i8| jiff::civil::time(half_hours % 48 / 2, half_hours % 2 * 30, 0, 0);
        let is_listed = |day: Weekday| days >> day.to_monday_zero_offset() & 1 == 1;
        let listed = Weekday::Monday.cycle_forward().take(7).filter(|day| is_listed(*day));
        let schedule = crate::timed(
            json!({ "between": {
                "every": format!("{minutes}m"),
                "between": format!("{}-{}", time(first), time(first + length)),
                "days": listed.collect::<Weekdays>(),
            } }),
            json!({ "timezone": name }),
        );

        let mut expected = BTreeSet::new();
        let dates = zone.local(later(from, -200_000)).date().series(1.day()).take(10);
        for date in dates.filter(|date| is_listed(date.weekday())) {
            let last_date = if first + length >= 48 { date.tomorrow().unwrap() } else { date };
            let start = zone.resolve(date.to_datetime(time(first)));
            let end = zone.resolve(last_date.to_datetime(time(first + length)));
            let steps = (0..).map(|step| later(start, step * minutes * 60));
            expected
                .extend(steps.take_while(|at| *at <= end).filter(|at| (from..until).contains(at)));
        }
        let calendars = Calendars::default();
        let found = schedule.slots(from, &calendars).map(|it| it.at).take_while(|at| *at < until);
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "{schedule:?}");
    }
}

#[test]
fn fiscal_periods_tile_the_years_and_a_53rd_week_joins_the_last() {
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(5), ..Config::default() });
    let weeks = select(vec![vec![4, 4, 5], vec![5, 4, 4], vec![13], vec![6, 7]]);
    let cases = (weeks, 0..7_i64, 0..365_i64, any::<bool>());
    for _ in 0..200 {
        let (weeks, weekday, day, is_nearest) = cases.new_tree(&mut runner).unwrap().current();
        let (ends_on, anchor) =
            (Weekday::Monday.wrapping_add(weekday), date(2021, 1, 1) + day.days());
        let end = match is_nearest {
            true => YearEnd::Nearest(anchor.strftime("%m-%d").to_string().parse().unwrap()),
            false => YearEnd::LastIn(anchor.month()),
        };
        let year_end = |year| {
            let anchor = date(year, anchor.month(), anchor.day());
            let near = (anchor - 3.days()).series(1.day()).find(|it| it.weekday() == ends_on);
            if is_nearest {
                near.unwrap()
            } else {
                anchor.nth_weekday_of_month(-1, ends_on).unwrap()
            }
        };
        let period = Period::Fiscal(FiscalYear::new(weeks.clone(), ends_on, end).unwrap());
        let mut last_days = Vec::new();
        for year in 2020..2034 {
            let mut first = year_end(year - 1) + 1.day();
            for (index, length) in weeks.repeat(4).into_iter().enumerate() {
                let usual = first + (i64::from(length) * 7 - 1).days();
                let last = if index + 1 == weeks.len() * 4 { year_end(year) } else { usual };
                assert!(last == usual || last == usual + 1.week(), "{period:?}");
                for date in [first, last] {
                    assert_eq!(period.around(date), Ok((first, last)), "{period:?}");
                }
                last_days.push(last);
                first = last + 1.day();
            }
        }
        let timing =
            json!({ "at": { "times": ["18:00"], "on": { "month_days": [-1] }, "period": period } });
        let (schedule, calendars) = (crate::timed(timing, json!({})), Calendars::default());
        let slots = schedule.slots(schedule.zone().resolve(last_days[0].into()), &calendars);
        let dates = slots.take(last_days.len()).map(|slot| schedule.zone().local(slot.at).date());
        assert_eq!(Vec::from_iter(dates), last_days, "{period:?}");
    }
}
