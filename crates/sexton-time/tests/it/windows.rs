use serde_json::{Value, json};
use sexton_time::{Calendars, RegularHours, Window};

use crate::at;

fn window(
    regular: &[&str],
    special: Value,
    closed_on: &[&str],
) -> Result<Window, sexton_time::Errors> {
    let regular: Vec<_> =
        regular.iter().flat_map(|text| RegularHours::parse(text).unwrap()).collect();
    let spec = json!({
        "time_zone": "Europe/Helsinki", "regular_hours": regular, "special_hours": special, "closed_on": closed_on,
    });
    Window::new(serde_json::from_value(spec).unwrap())
}

/// A date in January 2027, whose 4th is a Monday.
fn day(day: u8) -> Value {
    json!({ "year": 2027, "month": 1, "day": day })
}

fn open(mut entry: Value, from: u8, to: u8) -> Value {
    entry["active"] = json!(true);
    entry["active_start_time"] = json!({ "hours": from });
    entry["active_end_time"] = json!({ "hours": to });
    entry
}

#[test]
fn each_date_is_decided_by_its_highest_rank_of_entry() {
    let dated = |date| json!({ "start_date": day(date) });
    let weekly = |date| json!({ "recurrence": "FREQ=WEEKLY", "recurrence_start": day(date) });
    let nights = ["tue-wed 22:00-06:00"];
    for (special, closed_on, expected) in [
        (json!([]), None, "05T22-06T06 06T22-07T06"),
        (json!([dated(6)]), None, "05T22-06T00"),
        (json!([]), Some("fi_public_holidays"), "05T22-06T00"),
        (json!([open(weekly(6), 0, 2), open(weekly(6), 9, 12)]), None, "05T22-06T02 06T09-06T12"),
        (json!([open(weekly(6), 9, 12), weekly(6)]), None, "05T22-06T00"),
        (json!([open(weekly(6), 9, 12)]), Some("fi_public_holidays"), "05T22-06T00"),
        (
            json!([open(dated(6), 9, 12), weekly(6)]),
            Some("fi_public_holidays"),
            "05T22-06T00 06T09-06T12",
        ),
        (json!([]), Some("deleted_calendar"), ""),
    ] {
        let window = window(&nights, special, closed_on.as_slice()).unwrap();
        let periods =
            window.periods(at("2027-01-04T00:00Z"), at("2027-01-09T00:00Z"), &Calendars::default());
        let local = |instant| window.zone().local(instant).strftime("%dT%H").to_string();
        let shown: Vec<_> =
            periods.iter().map(|it| format!("{}-{}", local(it.start), local(it.end))).collect();
        assert_eq!(shown.join(" "), expected, "{window:?}");
    }
}

#[test]
fn a_period_includes_its_start_and_not_its_end() {
    let (window, calendars) =
        (window(&["fri 22:00-06:00"], json!([]), &[]).unwrap(), Calendars::default());
    for (time, open) in
        [("08T21:59:59.9", false), ("08T22:00", true), ("09T01:00", true), ("09T06:00", false)]
    {
        let instant = at(&format!("2027-01-{time}+02:00"));
        assert_eq!(window.is_open(instant, &calendars), open, "{time}");
        assert_eq!(window.next_open(instant, &calendars) == Some(instant), open, "{time}");
    }
    assert_eq!(
        window.next_close(at("2027-01-08T23:00+02"), &calendars),
        Some(at("2027-01-09T06:00+02"))
    );
}

#[test]
fn edges_follow_the_fixed_time_rule_and_some_windows_never_close() {
    let calendars = Calendars::default();
    let early = window(&["sun 03:30-05:00"], json!([]), &[]).unwrap();
    assert_eq!(
        early.next_open(at("2027-03-27T00:00Z"), &calendars),
        Some(at("2027-03-28T04:00+03"))
    );
    assert_eq!(
        early.next_open(at("2027-10-30T00:00Z"), &calendars),
        Some(at("2027-10-31T03:30+03"))
    );
    let always = window(&["daily 00:00-24:00"], json!([]), &[]).unwrap();
    assert_eq!(always.next_close(at("2027-03-27T00:00Z"), &calendars), None);
}

#[test]
fn errors_and_warnings_name_their_entry() {
    let rule =
        json!({ "recurrence": "FREQ=MONTHLY;BYDAY=1SA;COUNT=2", "recurrence_start": day(1) });
    for (special, path) in [
        (json!([{ "start_date": day(4) }]), ""),
        (json!([open(json!({ "start_date": day(4) }), 22, 6)]), "special_hours[0]"),
        (json!([open(rule.clone(), 9, 24)]), "special_hours[0].active_end_time.hours"),
        (
            json!([open(rule.clone(), 9, 12), { "start_date": day(32) }]),
            "special_hours[1].start_date",
        ),
        (
            json!([open(json!({ "start_date": day(4), "recurrence": "FREQ=DAILY" }), 9, 12)]),
            "special_hours[0]",
        ),
    ] {
        assert_eq!(window(&[], special, &[]).unwrap_err().0[0].path, path);
    }
    let twice = window(&[], json!([open(rule, 9, 14)]), &[]).unwrap();
    let codes = |now| twice.warnings(at(now)).iter().map(|it| it.code).collect::<Vec<_>>();
    assert_eq!(codes("2027-02-06T13:00+02"), ["recurrence_start_not_in_rule"]);
    assert_eq!(codes("2027-02-06T14:00+02"), ["recurrence_start_not_in_rule", "never_opens_again"]);
}

#[test]
fn a_closed_window_says_why() {
    let audit = json!([{ "label": "Audit", "start_date": day(7) }]);
    let window = window(&["mon-fri 7:00-17:00"], audit, &["fi_public_holidays"]).unwrap();
    for (time, expected) in [
        ("05T12", None),
        ("05T18", Some("Open 07:00-17:00 Helsinki time on Tuesday 5 January 2027")),
        ("06T12", Some("Closed on 6 January 2027 for Epiphany (fi_public_holidays)")),
        ("07T12", Some("Closed on 7 January 2027 by the special date `Audit`")),
    ] {
        let why = window.why_closed(at(&format!("2027-01-{time}:00+02")), &Calendars::default());
        assert_eq!(why.as_deref(), expected);
    }
}
