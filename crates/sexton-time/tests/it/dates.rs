use jiff::civil::date;
use serde_json::json;
use sexton_time::{Cron, Moment, MonthDay, parse_date, zone};

use crate::cron;

#[test]
fn a_date_reads_the_same_alone_and_before_a_time() {
    #[rustfmt::skip]
    let forms = [
        "2027-12-24", "2027/12/24", "2027.12.24", "2027. 12. 24.", "20271224", "2027年12月24日",
        "2027–12–24", "2027-Dec-24", "24.12.2027", "24. 12. 2027", "24/12/2027", "12/24/2027",
        "24-12-2027", "24 Dec 2027", "24\u{a0}dec\u{a0}2027", "24-Dec-2027", "24-Dec-27", "24DEC2027",
        "24. December 2027", "24th of December, 2027", "December 24, 2027", "Dec. 24th 2027",
        "Friday, 24 December 2027", "Fri 2027-12-24",
    ];
    let eve = date(2027, 12, 24);
    for text in forms {
        assert_eq!(parse_date(text), Ok(eve), "{text}");
        assert_eq!(text.parse(), Ok(Moment::Date(eve)), "{text}");
        for time in [" 21:00", ", 9:00 pm", " at 9pm"] {
            let both = format!("{text}{time}");
            assert_eq!(both.parse(), Ok(Moment::Local(eve.at(21, 0, 0, 0))), "{both}");
        }
    }
    for text in ["Fri, 24 Dec 2027 09:00:00 GMT", "24.12.2027 11:00 +02:00", "2027-12-24T09:00Z"] {
        assert_eq!(text.parse::<Moment>().unwrap().to_string(), "2027-12-24T09:00:00Z", "{text}");
    }
    assert_eq!(parse_date("3.4.2027"), Ok(date(2027, 4, 3)));
    assert_eq!(parse_date("01/01/2027"), Ok(date(2027, 1, 1)));
    for text in ["12-20", "20 Dec", "December 20", "20.12.", "20.12", "20/12", "12/20"] {
        assert_eq!(text.parse::<MonthDay>().unwrap().to_string(), "12-20", "{text}");
    }
}

#[test]
fn a_date_is_never_guessed() {
    for (text, words) in [
        ("03/04/2027", "day first or month first"),
        ("03-04-2027", "day first or month first"),
        ("24.12.27", "four digits"),
        ("12/24/27", "four digits"),
        ("12.24.2027", "months go from 1 to 12"),
        ("31 Apr 2027", "April 2027 has 30 days"),
        ("24 Dec", "not a date"),
        ("Dec 2027", "not a date"),
        ("2027-12-245", "not a date"),
        ("2027-12-24 or so", "not a date"),
    ] {
        for error in [parse_date(text).unwrap_err(), text.parse::<Moment>().unwrap_err()] {
            assert!(error.message.contains(words), "{text}: {error}");
        }
    }
    assert!("01/06".parse::<MonthDay>().is_err());
}

#[test]
fn a_skipped_time_is_the_first_valid_instant_and_a_repeated_one_the_first() {
    for (name, local, expected) in [
        ("Europe/Helsinki", "2027-03-28T03:30:00.5", "2027-03-28T04:00:00+03:00"),
        ("Europe/Helsinki", "2027-03-28T04:30:00.5", "2027-03-28T04:30:00.5+03:00"),
        ("Europe/Helsinki", "2027-10-31T03:30", "2027-10-31T03:30:00+03:00"),
        ("Pacific/Apia", "2011-12-30T12:00", "2011-12-31T00:00:00+14:00"),
    ] {
        let zone = zone(name).unwrap();
        assert_eq!(zone.rfc3339(zone.resolve(local.parse().unwrap())), expected);
    }
}

#[test]
fn the_cron_of_another_scheduler_is_named_with_the_way_to_write_it() {
    for (text, words) in [
        ("H 2 * * *", "Jenkins"),
        ("H/15 H(0-5) * * *", "`jitter`"),
        ("0 12 * * ? *", "AWS's year, which cron does not have; write `0 12 * * ?`"),
        ("cron(0 18 ? * 2-6 *)", "write `0 18 ? * MON-FRI`"),
        ("0 12 1 * * 2027", "`start` and `end`"),
        (
            "0 15 10 ? * 6#3 2027-2029",
            "Quartz's year, which cron does not have; write `0 15 10 ? * FRI#3`",
        ),
        ("rate(5 minutes)", "`every`"),
        ("CRON_TZ=Asia/Tokyo 0 9 * * *", "`--tz Asia/Tokyo`"),
        ("TZ=UTC @daily", "`timezone: UTC`"),
    ] {
        let message = text.parse::<Cron>().unwrap_err().message;
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn numbered_weekdays_beside_a_question_mark_warn_of_quartz() {
    for (expression, expected) in [
        ("0 0 9 ? * 2-6", Some("`TUE-SAT` here, where Sunday is 0, but `MON-FRI` in Quartz")),
        ("0 9 ? * 6L", Some("`FRIL`")),
        ("0 0 9 ? * 2#1", Some("`MON#1`")),
        ("0 0 9 ? * 7", Some("`SAT`")),
        ("0 0 9 ? * MON#1", None),
        ("0 0 9 ? * 1-7", None),
        ("0 0 9 ? * 0", None),
        ("0 0 9 ? * *", None),
        ("0 0 9 * * 2-6", None),
    ] {
        let warnings = cron(expression, json!({})).warnings();
        assert_eq!(warnings.len(), usize::from(expected.is_some()), "{expression}");
        for (warning, words) in warnings.iter().zip(expected) {
            assert_eq!(warning.code, "quartz_weekdays");
            assert!(warning.message.contains(words), "{}", warning.message);
        }
    }
}
