//! Periods, `only_on`, settlement calendars, and the end of a company's own calendar.

use jiff::civil::date;
use serde_json::{Value, json};
use sexton_time::{Calendars, Cursor, Schedule, SkipReason};

use crate::{assert_slots, at, blackout, timed};

fn counted(on: Value, period: Value, calendar: Value) -> Schedule {
    timed(
        json!({ "at": { "times": ["18:00"], "on": on, "period": period } }),
        json!({ "calendar": calendar }),
    )
}

fn daily(calendar: Value) -> Schedule {
    counted(json!("every"), json!("month"), calendar)
}

fn own(calendars: Value) -> Calendars {
    serde_json::from_value(json!({ "custom": calendars })).unwrap()
}

fn dates(schedule: &Schedule, from: &str, count: usize, calendars: &Calendars) -> String {
    let slots = schedule.slots(at(&format!("{from}T00:00Z")), calendars).take(count);
    slots.map(|slot| slot.at.strftime("%F").to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn days_are_counted_in_their_period() {
    let target = json!({ "skip_on": ["target2_holidays"] });
    for (on, period, expected) in [
        (json!({ "business_days": [1] }), "week", "2027-03-22 2027-03-30 2027-04-05"),
        (json!({ "business_days": [3] }), "quarter", "2027-04-05 2027-07-05 2027-10-05"),
        (json!({ "month_days": [45, 92] }), "quarter", "2027-03-31 2027-05-15 2027-06-30"),
        (json!({ "business_days": [-1] }), "year", "2027-12-31 2028-12-29 2029-12-31"),
    ] {
        let schedule = counted(on, json!(period), target.clone());
        assert_eq!(dates(&schedule, "2027-03-20", 3, &Calendars::default()), expected, "{period}");
    }
}

#[test]
fn a_business_day_runs_once_in_its_quarter_though_a_blackout_renumbers_it() {
    let skips = json!({ "skip_on": ["tenant_blackouts"] });
    let (schedule, none) =
        (counted(json!({ "business_days": [20] }), json!("quarter"), skips), Calendars::default());
    let mut cursor = Cursor::new(&schedule, at("2027-01-01T00:00Z"), &none);
    assert!(cursor.take(&schedule, &none, at("2027-01-28T18:00Z")).is_some());
    let next = cursor.peek(&schedule, &blackout("2027-01-04", "2027-01-08")).unwrap();
    assert_eq!(next.at, at("2027-04-28T18:00Z"));
}

#[test]
fn only_on_applies_before_skip_on_and_the_shift() {
    let rule = json!({ "only_on": ["target2_holidays"], "skip_on": ["weekends"], "shift": "next_business_day" });
    // 1 May 2027 is a Saturday, and the Monday that it moves to is not listed.
    assert_slots(
        &daily(rule),
        "2027-03-01T00:00Z",
        "2027-03-26T18:00Z 2027-03-29T18:00Z 2027-05-03T18:00Z",
    );
    let (listed, calendars) =
        (daily(json!({ "only_on": ["target2_holidays"] })), Calendars::default());
    let why = listed.explain("2027-03-25".parse().unwrap(), &calendars);
    assert_eq!(
        why.findings[1].message,
        "It runs only on days in target2_holidays, and 25 March 2027 is not one"
    );
    assert_eq!(
        listed.skipped(at("2027-03-01T00:00Z"), at("2027-04-01T00:00Z"), &calendars).count(),
        0
    );
}

#[test]
fn one_calendar_of_only_on_that_lists_a_day_is_enough() {
    let calendars = own(json!([
        { "name": "old", "days": { "2027-06-01": "" } },
        { "name": "new", "days": { "2029-06-01": "" } },
    ]));
    let schedule = daily(json!({ "only_on": ["old", "new"] }));
    assert_eq!(dates(&schedule, "2027-01-01", 3, &calendars), "2027-06-01 2029-06-01");
    assert_eq!(schedule.coverage_end(&calendars), Some(("old".into(), date(2027, 12, 31))));
}

#[test]
fn a_companys_calendar_runs_out() {
    let schedule = daily(json!({ "skip_on": ["plant"] }));
    for (key, value, expected) in [
        ("covers_until", Value::Null, "2027-12-30 2027-12-31"),
        ("covers_until", json!("2027-12-30"), "2027-12-30"),
        ("covers_until", json!("forever"), "2027-12-30 2027-12-31 2028-01-01 2028-01-02"),
        ("grace_until", json!("2028-01-01"), "2027-12-30 2027-12-31 2028-01-01"),
        ("grace_until", json!("2027-04-01"), "2027-12-30 2027-12-31"),
    ] {
        let calendars = own(json!([{ "name": "plant", "days": { "2027-07-05": "" }, key: value }]));
        assert_eq!(dates(&schedule, "2027-12-30", 4, &calendars), expected, "{key} {value}");
        let mut skipped =
            schedule.skipped(at("2028-12-25T00:00Z"), at("2028-12-26T00:00Z"), &calendars);
        assert_eq!(
            skipped.next().map(|it| it.reason),
            (value != "forever").then_some(SkipReason::NoCoverage)
        );
    }
}

#[test]
fn business_days_are_not_counted_across_days_without_data() {
    let calendars = own(json!([{ "name": "plant", "days": {}, "covers_until": "2027-03-30" }]));
    let schedule = counted(
        json!({ "business_days": [2, -3] }),
        json!("month"),
        json!({ "skip_on": ["plant"] }),
    );
    assert_eq!(dates(&schedule, "2027-02-20", 3, &calendars), "2027-02-24 2027-03-02");
    let why = schedule.explain("2027-03-29".parse().unwrap(), &calendars);
    assert!(why.findings.last().unwrap().message.contains("cannot be counted"), "{why:?}");
}

#[test]
fn a_companys_calendar_goes_before_a_settlement_calendar_of_its_name() {
    let schedule = daily(json!({ "only_on": ["anbima_holidays"] }));
    // The exchange closes on the 24th and the 31st, and the banks do not.
    assert_eq!(dates(&schedule, "2026-12-01", 2, &Calendars::default()), "2026-12-25 2027-01-01");
    let calendars = own(json!([{ "name": "anbima_holidays", "days": { "2026-12-24": "" } }]));
    assert_eq!(dates(&schedule, "2026-12-01", 2, &calendars), "2026-12-24");
}

#[test]
fn the_new_timings_are_described() {
    let between = |range, days| {
        timed(
            json!({ "between": { "every": "15m", "between": range, "days": days } }),
            json!({ "timezone": "Europe/Oslo" }),
        )
    };
    let retail = json!({ "weeks": [4, 4, 5], "year_ends": "sat", "nearest": "01-31" });
    for (schedule, expected) in [
        (between("9am - 5pm", "daily"), "Every 15 minutes from 09:00 to 17:00 Oslo time"),
        (
            between("22:00-06:00", "weekdays"),
            "Weekdays, every 15 minutes from 22:00 to 06:00 the next day, Oslo time",
        ),
        (
            counted(json!({ "month_days": [2] }), json!("week"), json!({})),
            "The 2nd day of every week at 18:00 UTC",
        ),
        (
            counted(json!({ "business_days": [-1] }), retail, json!({})),
            "The last business day of every fiscal period at 18:00 UTC (4-4-5 weeks; the year ends on the Saturday nearest 31 January)",
        ),
        (
            daily(json!({ "only_on": ["sifma_holidays"] })),
            "Every day at 18:00 UTC, only on SIFMA holidays",
        ),
    ] {
        assert_eq!(schedule.describe(), expected);
    }
}

#[test]
fn the_gap_from_one_days_last_slot_to_the_next_days_first_counts() {
    let timing =
        json!({ "between": { "every": "50m", "between": "00:00-23:59", "days": "daily" } });
    let check = |minutes| {
        timed(timing.clone(), json!({}))
            .check_min_interval(jiff::SignedDuration::from_mins(minutes))
    };
    assert!(check(40).is_ok() && check(41).is_err());
}
