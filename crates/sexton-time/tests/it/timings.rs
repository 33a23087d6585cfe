use serde_json::json;

use crate::{assert_slots, cron, schedule, timed};

#[test]
fn fixed_times_run_once_when_the_clocks_change_and_others_follow_real_time() {
    #[rustfmt::skip]
    let cases = [
        ("30 3 * * *", "Europe/Helsinki", "2027-03-28T00:00Z", "2027-03-28T04:00+03 2027-03-29T03:30+03"),
        ("0,30 3,4 * * *", "Europe/Helsinki", "2027-03-28T00:00Z", "2027-03-28T04:00+03 2027-03-28T04:30+03"),
        ("30 3 * * *", "Europe/Helsinki", "2027-10-31T00:00Z", "2027-10-31T03:30+03 2027-11-01T03:30+02"),
        ("30 3 * * *", "Europe/Helsinki", "2027-10-31T01:00Z", "2027-11-01T03:30+02"),
        ("30 * * * *", "Europe/Helsinki", "2027-03-28T00:00Z", "2027-03-28T02:30+02 2027-03-28T04:30+03"),
        ("*/30 3 * * *", "Europe/Helsinki", "2027-10-31T00:30Z", "2027-10-31T03:30+03 2027-10-31T03:00+02"),
        ("15 2 * * *", "Australia/Lord_Howe", "2027-10-02T12:00Z", "2027-10-03T02:30+11"),
        ("30 23 * * 6", "America/Nuuk", "2027-03-28T01:00Z", "2027-03-28T00:00-01"),
        ("0 12 * * *", "Pacific/Apia", "2011-12-30T00:00Z", "2011-12-31T00:00+14 2011-12-31T12:00+14"),
        ("0 9 * * *", "America/Vancouver", "2027-01-04T00:00Z", "2027-01-04T09:00-07"),
    ];
    for (expression, zone, from, expected) in cases {
        assert_slots(&cron(expression, json!({ "timezone": zone })), from, expected);
    }
}

#[test]
fn cron_day_fields_follow_debian_and_quartz() {
    for (days, expected) in [
        ("L * *", "01-31 02-28"),
        ("L-2 * *", "01-29 02-26"),
        ("LW * *", "01-29 02-26 03-31"),
        ("1W 5,8 *", "05-03 08-02"),
        ("31W * *", "01-29 03-31 05-31 07-30"),
        ("* * 5L", "01-29 02-26"),
        ("? * MON#2", "01-11 02-08"),
        ("* * FRI-MON", "01-01 01-02 01-03 01-04 01-08"),
        ("* * 7", "01-03 01-10"),
        ("13 * 1", "01-04 01-11 01-13"),
        ("*/2 * 1", "01-11 01-25 02-01"),
        ("1 NOV-FEB *", "01-01 02-01 11-01"),
    ] {
        let expected: String =
            expected.split(' ').map(|day| format!("2027-{day}T00:00Z ")).collect();
        assert_slots(&cron(&format!("0 0 {days}"), json!({})), "2027-01-01T00:00Z", &expected);
    }
}

#[test]
fn each_timing_gives_its_slots() {
    let helsinki = |start: &str| json!({ "timezone": "Europe/Helsinki", "start": start });
    #[rustfmt::skip]
    let cases = [
        (json!({"every": "50m"}), json!({"start": "2027-03-27"}), "2027-03-27T00:00Z 2027-03-27T00:50Z 2027-03-27T01:40Z"),
        (json!({"every": "1w"}), json!({}), "2027-03-29T00:00Z 2027-04-05T00:00Z"),
        (json!({"every": "1d"}), helsinki("1990-01-01T09:00"), "2027-03-27T09:00+02 2027-03-28T09:00+03"),
        (json!({"every": "24h"}), helsinki("1990-01-01T09:00"), "2027-03-27T09:00+02 2027-03-28T10:00+03"),
        (json!({"every": "100h"}), json!({"start": "2027-03-24"}), "2027-03-28T04:00Z 2027-04-01T08:00Z"),
        (json!({"hourly": {"minute": 15}}), json!({"timezone": "Asia/Kolkata"}), "2027-03-27T06:15+05:30"),
        (json!({"at": {"times": ["09:00"], "on": {"month_days": [31]}}}), json!({}), "2027-03-31T09:00Z 2027-04-30T09:00Z"),
        (json!({"at": {"times": ["09:00"], "on": {"business_days": [3, -1]}}}), json!({}), "2027-03-31T09:00Z 2027-04-05T09:00Z"),
        (json!({"once": "2027-10-31T03:30+02:00"}), json!({"timezone": "Europe/Helsinki"}), "2027-10-31T01:30Z ."),
        (json!({"once": "2020-01-01"}), json!({}), "."),
        (json!({"cron": ["0 9 * * *"]}), json!({"end": "2027-03-28"}), "2027-03-27T09:00Z 2027-03-28T09:00Z ."),
        (json!({"cron": ["0 9 * * *"]}), json!({"start": "2027-04-01T09:00", "end": "2027-04-01T09:00Z"}), "2027-04-01T09:00Z ."),
    ];
    for (timing, rest, expected) in cases {
        assert_slots(&timed(timing, rest), "2027-03-27T00:00Z", expected);
    }
}

#[test]
fn a_recurrence_rule_fires_only_what_it_produces() {
    for (rule, start, expected) in [
        ("FREQ=MONTHLY;BYDAY=1SA", "2027-01-01", "2027-01-02 2027-02-06"),
        ("FREQ=MONTHLY", "1950-01-31", "2027-01-31 2027-03-31"),
        ("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", "2020-01-01", "2027-01-29 2027-02-26"),
        (
            "FREQ=WEEKLY;INTERVAL=2;BYDAY=SU,TU;WKST=SU",
            "2027-01-05",
            "2027-01-05 2027-01-17 2027-01-19",
        ),
        (
            "FREQ=YEARLY;BYWEEKNO=1;BYDAY=MO",
            "2027-01-01",
            "2027-01-04 2028-01-03 2029-01-01 2029-12-31",
        ),
        (
            "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=29;BYDAY=MO",
            "2027-01-01",
            "2044-02-29 2072-02-29 2112-02-29",
        ),
        ("FREQ=DAILY;COUNT=3", "2026-12-31", "2027-01-01 2027-01-02 ."),
        ("FREQ=DAILY;UNTIL=20270102T090000Z", "2026-12-31", "2027-01-01 2027-01-02 ."),
    ] {
        let schedule =
            timed(json!({ "rrule": rule }), json!({ "start": format!("{start}T09:00") }));
        let expected: Vec<String> = expected
            .split(' ')
            .map(|day| if day == "." { day.into() } else { format!("{day}T09:00Z") })
            .collect();
        assert_slots(&schedule, "2027-01-01T00:00Z", &expected.join(" "));
    }
}

#[test]
fn bells_follow_holidays_and_early_closes() {
    let close = schedule(json!({ "market": { "when": "close" } }));
    assert_slots(&close, "2024-11-28T00:00Z", "2024-11-29T13:00-05 2024-12-02T16:00-05");
    assert_slots(&close, "2024-07-03T00:00Z", "2024-07-03T13:00-04 2024-07-05T16:00-04");
    assert_slots(&close, "2023-12-22T00:00Z", "2023-12-22T16:00-05");
    assert_slots(&close, "2025-01-09T00:00Z", "2025-01-10T16:00-05");
    let overnight =
        schedule(json!({ "market": { "when": "open", "exchange": "cmes", "offset": "-15m" } }));
    assert_slots(&overnight, "2027-01-09T00:00Z", "2027-01-10T16:45-06");
}

#[test]
fn markets_filter_other_timings() {
    let tokyo = cron("30 * * * *", json!({ "market": { "when": "hours", "exchange": "XTKS" } }));
    assert_slots(&tokyo, "2027-01-05T10:00+09", "2027-01-05T10:30+09 2027-01-05T12:30+09");
    let new_york = cron("0 13,16 * * *", json!({ "market": { "when": "hours" } }));
    assert_slots(&new_york, "2024-11-27T00:00Z", "2024-11-27T13:00-05 2024-12-02T13:00-05");
    // Saturday morning in Tokyo is Friday in New York.
    let abroad = cron(
        "0 8 * * *",
        json!({ "timezone": "Asia/Tokyo", "market": { "when": "trading_days" } }),
    );
    assert_slots(&abroad, "2027-01-09T00:00+09", "2027-01-09T08:00+09 2027-01-12T08:00+09");
}
