use sexton_time::{CustomCalendar, IcsError};

/// Reads a calendar made of `head` and `events`, in which ` | ` separates lines.
fn read(head: &str, events: &[&str]) -> Result<String, IcsError> {
    let events = events.iter().map(|event| format!("BEGIN:VEVENT | {event} | END:VEVENT | "));
    let text = format!("BEGIN:VCALENDAR | {head} | {}END:VCALENDAR", String::from_iter(events));
    let calendar = CustomCalendar::from_ics("plant", &text.replace(" | ", "\r\n"), None)?;
    let days = calendar.days().take(9).map(|(date, _)| date.strftime("%m-%d").to_string());
    Ok(days.collect::<Vec<_>>().join(" "))
}

/// A `VTIMEZONE` for Helsinki, as Outlook writes it.
const DEFINED: &str = "BEGIN:VTIMEZONE | TZID:Customized Time Zone | BEGIN:STANDARD | \
    DTSTART:16010101T040000 | TZOFFSETFROM:+0300 | TZOFFSETTO:+0200 | \
    RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=-1SU;BYMONTH=10 | END:STANDARD | BEGIN:DAYLIGHT | \
    DTSTART:16010101T030000 | TZOFFSETFROM:+0200 | TZOFFSETTO:+0300 | \
    RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=-1SU;BYMONTH=3 | END:DAYLIGHT | END:VTIMEZONE";

#[test]
fn every_time_of_an_event_is_read_in_its_own_zone() {
    let zones = [
        "Europe/Helsinki",
        "/mozilla.org/20050126_1/Europe/Helsinki",
        "FLE Standard Time",
        "\"Customized Time Zone\"",
    ];
    let head = format!("X-WR-TIMEZONE:America/New_York | {DEFINED}");
    for (events, expected) in [
        (
            &["DTSTART@20270301T090000 | RRULE:FREQ=DAILY;UNTIL=20270303T070000Z"][..],
            "03-01 03-02 03-03",
        ),
        (&["DTSTART@20270301T090000 | RRULE:FREQ=DAILY;UNTIL=20270303T065959Z"], "03-01 03-02"),
        (&["DTSTART@20270701T090000 | RRULE:FREQ=DAILY;UNTIL=20270702T060000Z"], "07-01 07-02"),
        (
            &["DTSTART@20270301T003000 | RRULE:FREQ=DAILY;COUNT=3 | EXDATE:20270301T223000Z"],
            "03-01 03-03",
        ),
        (&["DTSTART@20270301T003000 | RDATE:20270304T223000Z"], "03-01 03-05"),
        (
            &["DTSTART@20270301T090000 | RDATE;VALUE=PERIOD:20270304T223000Z/P1D"],
            "03-01 03-05 03-06",
        ),
        (&["DTSTART@20270301T090000 | DTEND:20270301T230000Z"], "03-01 03-02"),
        (&["DTSTART@20270301T090000 | DTEND;TZID=Asia/Tokyo:20270302T060000"], "03-01"),
        (
            &[
                "UID:1 | DTSTART@20270301T003000 | RRULE:FREQ=DAILY;COUNT=3",
                "UID:1 | RECURRENCE-ID:20270301T223000Z | DTSTART@20270309T003000",
            ],
            "03-01 03-03 03-09",
        ),
    ] {
        for zone in zones {
            let events: Vec<_> =
                events.iter().map(|it| it.replace('@', &format!(";TZID={zone}:"))).collect();
            let events: Vec<_> = events.iter().map(String::as_str).collect();
            assert_eq!(read(&head, &events).as_deref(), Ok(expected), "{events:?}");
        }
    }
}

#[test]
fn whole_days_and_utc_series_end_and_repeat_as_their_exporters_mean() {
    for (head, event, expected) in [
        (DEFINED, "DTSTART:20270301 | RRULE:FREQ=DAILY;UNTIL=20270301T220000Z", "03-01 03-02"),
        (DEFINED, "DTSTART:20270301 | RRULE:FREQ=DAILY;UNTIL=20270302T235959Z", "03-01 03-02"),
        (
            "X-WR-TIMEZONE:America/Denver",
            "DTSTART:20270301 | RRULE:FREQ=DAILY;UNTIL=20270302T000000Z",
            "03-01 03-02",
        ),
        (
            "X-WR-TIMEZONE:Asia/Tokyo",
            "DTSTART:20270301T200000Z | RRULE:FREQ=WEEKLY;BYDAY=MO;COUNT=2",
            "03-02 03-09",
        ),
        ("VERSION:2.0", "DTSTART;TZID=(UTC+02:00) Helsinki:20270301T003000", "03-01"),
    ] {
        assert_eq!(read(head, &[event]).as_deref(), Ok(expected), "{event}");
    }
}

#[test]
fn only_the_latest_form_of_an_event_counts() {
    let series = "UID:1 | DTSTART:20270301 | RRULE:FREQ=WEEKLY;COUNT=3";
    let moved = "UID:1 | RECURRENCE-ID:20270308 | DTSTART:20270309";
    for (events, expected) in [
        (&["UID:1 | DTSTART:20270301", "UID:1 | SEQUENCE:1 | DTSTART:20270308"][..], "03-08"),
        (
            &["UID:1 | SEQUENCE:10 | DTSTART:20270301", "UID:1 | SEQUENCE:9 | DTSTART:20270308"],
            "03-01",
        ),
        (&["UID:1 | DTSTART:20270301", "UID:1 | SEQUENCE:1 | STATUS:CANCELLED"], ""),
        (
            &[
                "UID:1 | DTSTAMP:20270102T000000Z | DTSTART:20270301",
                "UID:1 | DTSTAMP:20270101T000000Z | DTSTART:20270308",
            ],
            "03-01",
        ),
        (
            &[
                "UID:1 | SUMMARY:A | DTSTAMP:20270102T000000Z | DTSTART:20270301",
                "UID:1 | SUMMARY:B | DTSTART:20270308",
            ],
            "03-01 03-08",
        ),
        (&["DTSTART:20270301", "SEQUENCE:1 | DTSTART:20270308"], "03-01 03-08"),
        (
            &[series, moved, "UID:1 | SEQUENCE:2 | RECURRENCE-ID:20270308 | DTSTART:20270310"],
            "03-01 03-10 03-15",
        ),
        (&[series, moved, "UID:1 | SEQUENCE:2 | STATUS:CANCELLED"], ""),
        (
            &[series, "UID:1 | RECURRENCE-ID;RANGE=THISANDFUTURE:20270308 | DTSTART:20270309"],
            "03-01 03-09 03-16",
        ),
    ] {
        assert_eq!(read("VERSION:2.0", events).as_deref(), Ok(expected), "{events:?}");
    }
}

#[test]
fn an_empty_property_says_nothing() {
    for more in [
        "RRULE:",
        "EXDATE:",
        "RDATE;VALUE=DATE:",
        "DTEND:",
        "DURATION: ",
        "RRULE:FREQ=DAILY;UNTIL=;COUNT=1;X-A=b",
    ] {
        let event = format!("DTSTART;VALUE=DATE:20270301 | {more}");
        assert_eq!(read("VERSION:2.0", &[&event]).as_deref(), Ok("03-01"), "{more}");
    }
}

#[test]
fn an_error_is_at_its_line() {
    for (bad, words) in [
        ("SUMMARY=Picnic", "`SUMMARY=Picnic` is not of the form"),
        ("SUMMARY=Picnic at 10:00", "is not of the form"),
        ("DTEND20270303", "is not of the form"),
        ("DTEND:20270230", "`20270230` is not a date"),
        ("RRULE:FREQ=FORTNIGHTLY", "is not a FREQ"),
        ("END:VTODO", "do not pair up"),
        ("EXDATE:20270301T070000Z", "does not define the zone `Mine`"),
    ] {
        let event = format!("DESCRIPTION:a |  b |  | DTSTART;TZID=Mine:20270301T090000 | {bad}");
        let error = read("VERSION:2.0", &[&event]).unwrap_err();
        assert!(error.line == 8 && error.message.contains(words), "{bad}: {error}");
    }
}
