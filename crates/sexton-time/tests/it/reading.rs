use std::fmt::Debug;

use jiff::{SignedDuration, civil::time};
use serde_json::{Value, json};
use sexton_time::*;

use crate::{cron, timed};

#[test]
fn scalars_are_read_as_people_type_them() {
    for text in ["21:00", " 21:00:00 ", "9:00 pm", "9PM", "9:00 p.m."] {
        assert_eq!(parse_time(text), Ok(time(21, 0, 0, 0)), "{text}");
    }
    for text in ["5400s", "90M", "1h30m", "1h 30m", "1.5 hours", "1 hour, 30 minutes"] {
        assert_eq!(parse_duration(text), Ok(SignedDuration::from_mins(90)), "{text}");
    }
    for text in ["weekdays", "Mon-FRI", "monday,tues, wed-fri"] {
        assert_eq!(text.parse(), Ok(Weekdays::MONDAY_TO_FRIDAY), "{text}");
    }
    for text in ["2027-03-01T09:00", "2027-03-01 9:00 am", "2027-3-1t09:00:00"] {
        assert_eq!(text.parse::<Moment>().unwrap().to_string(), "2027-03-01T09:00:00", "{text}");
    }
    assert_eq!(parse_duration("500ms").map(format_duration).unwrap(), "500ms");
    assert_eq!(zone("america/new york").unwrap().name(), "America/New_York");
    assert_eq!("nasdaq".parse::<Exchange>().unwrap().code(), "XNYS");
    assert_eq!(
        "DE-BY_Public_Holidays".parse::<CalendarName>().unwrap().as_str(),
        "de_by_public_holidays"
    );
}

#[test]
fn a_bad_scalar_names_its_value_and_the_way_out() {
    fn message<T: std::str::FromStr<Err = Error> + Debug>(text: &str) -> String {
        text.parse::<T>().unwrap_err().message
    }
    let calendar =
        |name: &str| Calendars::default().check_name(&name.parse().unwrap()).unwrap_err().message;
    for (message, expected) in [
        (message::<Cron>("61 * * * *"), "`61` is not a valid minute; expected 0 to 59"),
        (message::<Cron>("*/90 * * * *"), "`every: 90m`"),
        (message::<Cron>("0 9 * *"), "found 4"),
        (message::<Cron>("0 9 * * 1#6"), "1 to 5"),
        (message::<Rrule>("FREQ=HOURLY"), "too short"),
        (message::<Rrule>("FREQ=DAILY;INTERVL=2"), "`INTERVAL`"),
        (message::<Interval>("1d12h"), "`36h`"),
        (message::<Interval>("500ms"), "at least 1s"),
        (message::<Interval>("1 month"), "no fixed length"),
        (message::<Interval>("90"), "needs a unit"),
        (message::<Moment>("2027-02-30"), "February 2027 has 28 days"),
        (message::<Zone>("Europe/Helsingki"), "`Europe/Helsinki`"),
        (message::<Zone>("stockholm"), "`Europe/Stockholm`"),
        (message::<Exchange>("XLONN"), "`XLON`"),
        (message::<CalendarName>("finland_public_holidays"), "`fi_public_holidays`"),
        (calendar("fi_public_holiday"), "`fi_public_holidays`"),
        (calendar("us_holidays"), "`us_public_holidays`"),
        (calendar("weekend"), "`weekends`"),
    ] {
        assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    }
}

#[test]
fn a_bad_schedule_names_the_key_at_fault() {
    let crons = |text: &str| json!({ "cron": [text] });
    #[rustfmt::skip]
    let cases: [(Value, &str, &str); 12] = [
        (json!({"timing": crons("0 9 25 12 *"), "start": "2027-01-01", "calendar": {"skip_on": ["fi_public_holidays"]}}), "calendar", "never"),
        (json!({"timing": crons("0 0 30 2 *")}), "cron", "never"),
        (json!({"timing": {"rrule": "FREQ=MONTHLY;BYDAY=2TU;BYSETPOS=2"}, "start": "2027-01-01"}), "rrule", "never"),
        (json!({"timing": {"rrule": "FREQ=DAILY"}}), "rrule", "needs `start`"),
        (json!({"timing": crons("0 9 * * 6"), "calendar": {"skip_on": ["weekends"]}}), "calendar", "never"),
        (json!({"timing": crons("0 16 * * *"), "market": {"when": "hours"}}), "market", "never"),
        (json!({"timing": crons("0 9 * * *"), "start": "2027-02-01", "end": "2027-01-01"}), "end", "before `start`"),
        (json!({"timing": {"at": {"times": ["09:00", "09:00"]}}}), "at[1]", "09:00"),
        (json!({"timing": {"at": {"times": ["09:00"], "on": {"month_days": [1, 0]}}}}), "month_days[1]", "1 to 31"),
        (json!({"timing": crons("0 9 * * *"), "calendar": {"skip_on": ["weekends", "Weekends"]}}), "calendar.skip_on[1]", "twice"),
        (json!({"market": {"when": "open"}, "timezone": "Europe/Helsinki"}), "timezone", "America/New_York"),
        (json!({"market": {"when": "hours"}}), "market.when", "filters another timing"),
    ];
    for (spec, path, expected) in cases {
        let Errors(errors) =
            Schedule::new(serde_json::from_value(spec.clone()).unwrap()).unwrap_err();
        assert_eq!(errors[0].path, path, "{spec}");
        assert!(errors[0].message.contains(expected), "{errors:?}");
    }
}

#[test]
fn suspicious_schedules_warn_and_ordinary_ones_do_not() {
    let shifting = |skip_on: &[&str]| json!({ "calendar": { "skip_on": skip_on, "shift": "next_business_day" } });
    for (expression, rest, expected) in [
        ("0 9 1-7 * 1", json!({}), vec!["day_or_weekday"]),
        ("0 9 * * *", shifting(&[]), vec!["shift_without_skip_on"]),
        ("0 9 25 * *", shifting(&["se_public_holidays"]), vec!["shift_leaves_weekends"]),
        ("0 9 25 * *", shifting(&["se_public_holidays", "weekends"]), vec![]),
        ("0 9 LW * *", shifting(&["se_public_holidays"]), vec![]),
        ("0 9 * * 1-5", shifting(&["se_public_holidays"]), vec![]),
    ] {
        let codes: Vec<_> = cron(expression, rest).warnings().iter().map(|it| it.code).collect();
        assert_eq!(codes, expected, "{expression}");
    }
}

#[test]
fn the_closest_two_slots_are_held_to_the_minimum_interval() {
    for (timing, closest) in [
        (json!({ "every": "90s" }), 90),
        (json!({ "every": "1d" }), 86_400),
        (json!({ "cron": ["*/50 * * * *"] }), 600),
        (json!({ "cron": ["0 9 * * *", "1 9 29 2 *"] }), 60),
        (json!({ "at": { "times": ["00:01", "23:58"] } }), 180),
    ] {
        let schedule = timed(timing, json!({ "timezone": "Europe/Helsinki" }));
        let check = |limit| schedule.check_min_interval(SignedDuration::from_secs(limit));
        assert_eq!(check(closest), Ok(()), "{schedule:?}");
        assert_eq!(check(closest + 1).unwrap_err().code, "min_interval", "{schedule:?}");
    }
}
