mod calendars;
mod cursor;
mod dates;
mod ics;
mod periods;
mod properties;
mod reading;
mod timings;
mod update;
mod windows;
mod wording;

use jiff::Timestamp;
use serde_json::{Value, json};
use sexton_time::{Calendars, Schedule};

fn at(text: &str) -> Timestamp {
    text.parse().unwrap()
}

/// Builds and validates a schedule from its serde form.
fn schedule(spec: Value) -> Schedule {
    Schedule::new(serde_json::from_value(spec).unwrap()).unwrap()
}

/// Builds a schedule from a timing and the other keys in `rest`.
fn timed(timing: Value, mut rest: Value) -> Schedule {
    rest["timing"] = timing;
    schedule(rest)
}

fn cron(expression: &str, rest: Value) -> Schedule {
    timed(json!({ "cron": [expression] }), rest)
}

fn blackout(from: &str, to: &str) -> Calendars {
    serde_json::from_value(json!({ "blackouts": [{ "name": "freeze", "from": from, "to": to }] }))
        .unwrap()
}

/// Asserts the first slots from `from`. `expected` lists instants separated by spaces, and ends
/// with `.` if the schedule ends there.
#[track_caller]
fn assert_slots(schedule: &Schedule, from: &str, expected: &str) {
    let wanted: Vec<Timestamp> =
        expected.split_whitespace().filter(|it| *it != ".").map(at).collect();
    let count = wanted.len() + usize::from(expected.ends_with('.'));
    let found: Vec<Timestamp> =
        schedule.slots(at(from), &Calendars::default()).take(count).map(|it| it.at).collect();
    assert_eq!(found, wanted, "{schedule:?}");
}
