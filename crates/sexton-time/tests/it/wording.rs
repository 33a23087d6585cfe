use serde_json::json;
use sexton_time::{Calendars, Effect};

use crate::{at, cron, schedule, timed};

#[test]
fn cron_reads_as_english() {
    for (expression, expected) in [
        ("* * * * *", "Every minute"),
        ("*/10 * * * * *", "Every 10 seconds"),
        ("5/15 * * * *", "Every 15 minutes from :05, UTC"),
        ("@hourly", "Every hour at :00, UTC"),
        ("0 */2 * * *", "Every 2 hours from 00:00 UTC"),
        ("*/15 9-17 * * 1-5", "Weekdays, every 15 minutes from 09:00 to 17:45 UTC"),
        ("*/30 22-2 * * *", "Every 30 minutes from 22:00 to 02:30 UTC"),
        ("0 9,15 * * 0-4", "Every Sunday to Thursday at 09:00 and 15:00 UTC"),
        ("0 0 1,L */3 *", "The 1st and last day of January, April, July and October at 00:00 UTC"),
        ("0 12 15W * *", "The weekday nearest the 15th of every month at 12:00 UTC"),
        ("0 9 * * 1#2", "The 2nd Monday of every month at 09:00 UTC"),
        ("0 9 13 * 5", "The 13th of every month, and also every Friday, at 09:00 UTC"),
        ("0 9 */2 * 1", "The odd days of every month, if it is a Monday, at 09:00 UTC"),
    ] {
        assert_eq!(cron(expression, json!({})).describe(), expected);
    }
}

#[test]
fn other_timings_read_as_english() {
    let start = json!({ "start": "2027-01-01T09:00" });
    for (schedule, expected) in [
        (timed(json!({ "every": "90m" }), json!({})), "Every 1 hour 30 minutes"),
        (timed(json!({ "every": "2w" }), json!({})), "Every 2 weeks on Monday at 00:00 UTC"),
        (
            timed(json!({ "rrule": "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1" }), start),
            "Every month on the last weekday at 09:00 UTC, from 1 January 2027 at 09:00",
        ),
        (
            timed(
                json!({ "at": { "times": ["08:30"], "on": { "business_days": [-1, 3] } } }),
                json!({ "timezone": "America/New_York", "calendar": { "skip_on": ["xnys_holidays"] } }),
            ),
            "The 3rd and last business day of every month at 08:30 New York time; \
             not on New York Stock Exchange holidays",
        ),
        (
            schedule(
                json!({ "market": { "when": "close", "exchange": "XLON", "offset": "-15m" } }),
            ),
            "15 minutes before the London Stock Exchange close, on every trading day",
        ),
    ] {
        assert_eq!(schedule.describe(), expected);
    }
}

#[test]
fn an_explanation_ends_with_the_rule_that_decided() {
    let rest = json!({
        "timezone": "Europe/Helsinki", "end": "2027-12-31",
        "calendar": { "skip_on": ["fi_public_holidays"], "shift": "next_business_day" },
    });
    let (weekdays, nightly) =
        (cron("0 8 * * 1-5", rest), cron("30 3 * * *", json!({ "timezone": "Europe/Helsinki" })));
    let market = cron("0 * * * *", json!({ "market": { "when": "hours" } }));
    let overnight = schedule(json!({ "market": { "when": "open", "exchange": "CMES" } }));
    #[rustfmt::skip]
    let cases = [
        (&weekdays, "2027-01-05T09:00", false, Effect::Blocks, "a slot at 08:00, but none at 09:00"),
        (&weekdays, "2027-01-06", false, Effect::Moves, "moves to Thursday 7 January 2027"),
        (&weekdays, "2027-01-07T08:00", true, Effect::Moves, "from 6 January 2027, Epiphany"),
        (&weekdays, "2027-01-09", false, Effect::Blocks, "Saturday 9 January 2027 has no slot"),
        (&weekdays, "2028-01-03", false, Effect::Blocks, "ends on 31 December 2027"),
        (&nightly, "2027-03-28T03:30", true, Effect::Moves, "skip 03:30 that day, so it runs at 04:00"),
        (&nightly, "2027-10-31T03:30+02:00", false, Effect::Blocks, "the second 03:30"),
        (&overnight, "2027-01-10", true, Effect::Allows, "17:00 the day before to 16:00 Chicago time on 11 January"),
        (&market, "2027-11-25", false, Effect::Blocks, "Thanksgiving"),
        (&market, "2027-11-26T14:00", false, Effect::Blocks, "09:30 to 13:00"),
        (&market, "2027-11-26", true, Effect::Allows, "keeps 3 slots from 10:00 to 12:00"),
    ];
    for (schedule, moment, fires, effect, expected) in cases {
        let why = schedule.explain(moment.parse().unwrap(), &Calendars::default());
        let last = why.findings.last().unwrap();
        assert_eq!((why.fires.is_some(), last.effect), (fires, effect), "{moment}: {why:?}");
        assert!(last.message.contains(expected), "{moment}: {why:?}");
    }
}

#[test]
fn skipped_slots_are_counted_by_day_and_named() {
    let (market, calendars) =
        (cron("*/5 * * * *", json!({ "market": { "when": "hours" } })), Calendars::default());
    let skips = market.skipped(at("2027-11-22T00:00Z"), at("2027-11-30T00:00Z"), &calendars);
    let found: Vec<_> = skips.map(|skip| (skip.at, skip.count, skip.message)).collect();
    let expected = [
        (at("2027-11-25T09:30-05"), 78, "Thanksgiving Day (XNYS)".to_owned()),
        (at("2027-11-26T13:00-05"), 36, "Early close (XNYS)".to_owned()),
    ];
    assert_eq!(found, expected);
}
