use jiff::civil::{Date, date};
use serde_json::json;
use sexton_time::*;

use crate::{assert_slots, at, blackout, cron, schedule};

fn days(name: &str, year: i16, calendars: &Calendars) -> String {
    let days = calendars.days(&name.parse().unwrap(), date(year, 1, 1), date(year, 12, 31));
    days.iter().map(|day| day.date.strftime("%m-%d").to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn built_in_calendars_hold_their_days() {
    #[rustfmt::skip]
    let cases = [
        ("fi_public_holidays", "01-01 01-06 03-26 03-28 03-29 05-01 05-06 05-16 06-25 06-26 11-06 12-06 12-24 12-25 12-26"),
        ("se_public_holidays", "01-01 01-06 03-26 03-28 03-29 05-01 05-06 05-16 06-06 06-25 06-26 11-06 12-24 12-25 12-26 12-31"),
        ("gb_eng_public_holidays", "01-01 03-26 03-29 05-03 05-31 08-30 12-25 12-26 12-27 12-28"),
        ("xnys_holidays", "01-01 01-18 02-15 03-26 05-31 06-18 07-05 09-06 11-25 12-24"),
    ];
    for (name, expected) in cases {
        assert_eq!(days(name, 2027, &Calendars::default()), expected, "{name}");
    }
}

#[test]
fn every_built_in_calendar_decodes_and_keeps_its_name() {
    let calendars = Calendars::default();
    for name in CalendarName::all() {
        assert_eq!(name.as_str().parse().as_ref(), Ok(&name));
        let Some((first, last)) = name.coverage(&calendars) else { continue };
        assert!(first.year() >= 2000 && first < last && last.year() <= 2050, "{name}");
        assert!(calendars.days(&name, last, last).len() <= 1);
    }
    for exchange in Exchange::all() {
        let sessions = exchange.sessions(date(2024, 1, 1), date(2024, 12, 31), &calendars);
        assert!(sessions.len() > 200 && sessions.iter().all(|it| it.open < it.close), "{exchange}");
    }
}

#[test]
fn a_holiday_ends_at_its_own_midnight_when_the_clocks_change() {
    let rest =
        json!({ "timezone": "America/Santiago", "calendar": { "skip_on": ["tenant_blackouts"] } });
    let (schedule, calendars) = (cron("*/30 * * * *", rest), blackout("2019-04-06", "2019-04-06"));
    let first = schedule.slots(at("2019-04-07T02:30Z"), &calendars).next().unwrap();
    assert_eq!(first.at, at("2019-04-07T04:00Z"));
}

#[test]
fn only_a_blocked_day_shifts_and_bounds_apply_before_it() {
    let rule = |shift| json!({ "skip_on": ["fi_public_holidays"], "shift": shift });
    let daily = cron("0 8 * * *", json!({ "calendar": rule("next_business_day") }));
    assert_slots(
        &daily,
        "2025-12-24T00:00Z",
        "2025-12-27T08:00Z 2025-12-28T08:00Z 2025-12-29T08:00Z",
    );
    let ended =
        cron("0 8 * * *", json!({ "calendar": rule("next_business_day"), "end": "2025-12-24" }));
    assert_slots(&ended, "2025-12-24T00:00Z", "2025-12-29T08:00Z .");
    let back = cron(
        "0 8 26 * *",
        json!({ "calendar": rule("previous_business_day"), "start": "2025-12-26" }),
    );
    assert_slots(&back, "2025-12-01T00:00Z", "2025-12-23T08:00Z 2026-01-26T08:00Z");
}

#[test]
fn a_slot_beyond_the_data_is_skipped_and_never_guessed() {
    let calendars = Calendars::default();
    let bell = schedule(json!({ "market": { "when": "open", "exchange": "XSHG" } }));
    let (name, last) = bell.coverage_end(&calendars).unwrap();
    let beyond = bell.zone().resolve(last.tomorrow().unwrap().at(0, 0, 0, 0));
    assert_eq!(bell.slots(beyond, &calendars).next(), None);
    assert_eq!(
        Cursor::new(&bell, beyond, &calendars).peek(&bell, &calendars).unwrap().uncovered,
        Some(name)
    );
    let skip = bell.skipped(beyond, at("2060-01-01T00:00Z"), &calendars).next().unwrap();
    assert_eq!(skip.reason, SkipReason::NoCoverage);

    let far = crate::timed(
        json!({ "once": "2060-01-02" }),
        json!({ "calendar": { "skip_on": ["fi_public_holidays"] } }),
    );
    assert_eq!(
        far.coverage_end(&calendars),
        Some(("fi_public_holidays".to_owned(), date(2050, 12, 31)))
    );

    let deleted = cron("0 9 * * *", json!({ "calendar": { "skip_on": ["plant"] } }));
    let slot = Cursor::new(&deleted, beyond, &calendars).peek(&deleted, &calendars).unwrap();
    assert_eq!(slot.uncovered.as_deref(), Some("plant"));
}

#[test]
fn an_admin_can_close_an_exchange_or_shorten_its_day() {
    let calendars: Calendars = serde_json::from_value(json!({ "closures": [
        { "exchange": "XNYS", "date": "2027-01-05", "name": "Storm" },
        { "exchange": "XNYS", "date": "2027-01-06", "name": "Storm", "closes_at": "12:00" },
    ] }))
    .unwrap();
    let close = schedule(json!({ "market": { "when": "close" } }));
    let from = at("2027-01-05T00:00Z");
    assert_eq!(close.slots(from, &calendars).next().unwrap().at, at("2027-01-06T12:00-05"));
    assert!(days("xnys_holidays", 2027, &calendars).starts_with("01-01 01-05 01-18"));
    // The lost bell is settled as it passes, so withdrawing the closure does not bring it back.
    assert_eq!(
        Cursor::new(&close, from, &calendars).wake(&close, &calendars),
        Some(at("2027-01-05T16:00-05"))
    );
}

#[test]
fn blackouts_block_their_days() {
    for (rule, blocked, clear) in [
        (json!({ "from": "2027-03-05", "to": "2027-03-07" }), "2027-03-07", "2027-03-08"),
        (json!({ "weekdays": "fri" }), "2027-03-05", "2027-03-06"),
        (json!({ "month_days": [30] }), "2027-02-28", "2027-03-31"),
        (json!({ "yearly": { "from": "12-20", "to": "01-06" } }), "2027-01-06", "2027-12-19"),
    ] {
        let mut written = rule;
        written["name"] = json!("freeze");
        let blackout: Blackout = serde_json::from_value(written).unwrap();
        let [blocked, clear] = [blocked, clear].map(|day| day.parse::<Date>().unwrap());
        assert!(blackout.blocks(blocked) && !blackout.blocks(clear), "{blackout:?}");
        assert_eq!(serde_json::from_value::<Blackout>(json!(blackout)).unwrap(), blackout);
        assert!(!Blackout { enabled: false, ..blackout }.blocks(blocked));
    }
    let too_long = BlackoutRule::Dates { from: date(2027, 1, 1), to: date(2028, 1, 2) };
    assert!(Blackout::new("freeze", true, too_long).unwrap_err().message.contains("367 days"));
}

const EXPORT: &str = "\u{feff}BEGIN:VCALENDAR
VERSION:2.0
X-WR-TIMEZONE:Europe/Helsinki
BEGIN:VTIMEZONE
TZID:FLE Standard Time
BEGIN:STANDARD
DTSTART:16011028T040000
RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10
END:STANDARD
END:VTIMEZONE
BEGIN:VEVENT
UID:1
DTSTART;TZID=\"(UTC+02:00) Helsinki, Kyiv\":20270705T000000
DTEND;TZID=\"(UTC+02:00) Helsinki, Kyiv\":20270707T000000
SUMMARY;LANGUAGE=en-gb:Stocktaking\\, all
  sites
DESCRIPTION:
BEGIN:VALARM
TRIGGER:-PT15M
END:VALARM
END:VEVENT

BEGIN:VEVENT
UID:2
DTSTART;VALUE=DATE:20270104
RRULE:FREQ=WEEKLY;COUNT=4
EXDATE;VALUE=DATE:20270111
END:VEVENT
BEGIN:VEVENT
UID:2
RECURRENCE-ID;VALUE=DATE:20270118
DTSTART;VALUE=DATE:20270119
END:VEVENT
BEGIN:VEVENT
UID:3
DTSTART:20270301T220000Z
DURATION:P1D
END:VEVENT
BEGIN:VEVENT
UID:4
DTSTART;VALUE=DATE:20270401
STATUS:CANCELLED
END:VEVENT
END:VCALENDAR
";

#[test]
fn an_exported_ics_file_gives_the_days_that_its_events_touch() {
    let saved = ["\n", "\r\n", "\r", "\r\r\n"].map(|end| EXPORT.replace('\n', end));
    for text in saved.into_iter().chain([EXPORT.trim_end().to_owned()]) {
        let plant = CustomCalendar::from_ics("Plant", &text, None).unwrap();
        assert_eq!(plant.days().next_back().unwrap().1, "Stocktaking, all sites");
        let calendars = Calendars { custom: vec![plant], ..Calendars::default() };
        assert_eq!(days("plant", 2027, &calendars), "01-04 01-19 01-25 03-02 07-05 07-06");
    }
}

#[test]
fn a_broken_ics_file_is_refused_with_its_cause() {
    for (text, expected) in [
        ("date,name\n".to_owned(), "BEGIN:VCALENDAR"),
        (EXPORT[..400].to_owned(), "cut short"),
        ("BEGIN:VCALENDAR\n".repeat(100_000), "do not pair up"),
        (EXPORT.replace("20270104", "20270230"), "`20270230` is not a date"),
        (EXPORT.replace("P1D", "P99999D"), "too many days"),
    ] {
        let message = CustomCalendar::from_ics("plant", &text, None).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn times_in_a_clock_gap_shift_as_the_one_slot_that_they_are() {
    let rest = json!({
        "timezone": "Europe/Helsinki",
        "calendar": { "skip_on": ["fi_public_holidays"], "shift": "next_business_day" },
    });
    // The clocks went forward on Easter Sunday.
    let sundays = cron("0,30 3,4 * * 0", rest);
    assert_slots(
        &sundays,
        "2024-03-30T00:00Z",
        "2024-04-02T03:00+03 2024-04-02T04:30+03 2024-04-07T03:00+03",
    );
}
