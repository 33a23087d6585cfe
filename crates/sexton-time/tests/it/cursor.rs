use jiff::civil::time;
use serde_json::json;
use sexton_time::{Calendars, Cursor, Schedule, Slot};

use crate::{at, blackout, cron, timed};

/// A deployed schedule. Times are in January 2027, whose 4th is a Monday, and written `04T09:00`.
struct Live {
    schedule: Schedule,
    calendars: Calendars,
    cursor: Cursor,
}

fn january(time: &str) -> jiff::Timestamp {
    at(&format!("2027-01-{time}Z"))
}

fn freeze(from: u8, to: u8) -> Calendars {
    blackout(&format!("2027-01-{from}"), &format!("2027-01-{to}"))
}

fn rule(shift: &str) -> serde_json::Value {
    json!({ "calendar": { "skip_on": ["tenant_blackouts"], "shift": shift } })
}

impl Live {
    fn new(schedule: Schedule, from: &str, calendars: Calendars) -> Self {
        Self { cursor: Cursor::new(&schedule, january(from), &calendars), schedule, calendars }
    }

    /// Wakes the cursor as a server would, serializing it each time. Lists each slot as
    /// `at<unshifted`.
    fn run_until(&mut self, until: &str) -> String {
        let mut slots = Vec::new();
        while let Some(now) =
            self.cursor.wake(&self.schedule, &self.calendars).filter(|it| *it <= january(until))
        {
            slots.extend(self.cursor.take(&self.schedule, &self.calendars, now));
            self.cursor =
                serde_json::from_str(&serde_json::to_string(&self.cursor).unwrap()).unwrap();
        }
        let shown = |slot: &Slot| {
            let times = [slot.at].into_iter().chain(slot.stands_for.iter().copied());
            times.map(|it| it.strftime("%dT%H:%M").to_string()).collect::<Vec<_>>().join("<")
        };
        slots.iter().map(shown).collect::<Vec<_>>().join(" ")
    }

    fn edit(&mut self, schedule: Schedule, now: &str) {
        self.schedule = schedule;
        self.cursor.restart(&self.schedule, january(now), &self.calendars);
    }
}

#[test]
fn a_slot_shifted_forward_outlives_its_blackout() {
    let mut live =
        Live::new(cron("0 9 * * 1", rule("next_business_day")), "04T00:00", freeze(4, 5));
    assert_eq!(live.run_until("04T12:00"), "");
    live.calendars = Calendars::default();
    assert_eq!(live.run_until("12T00:00"), "06T09:00<04T09:00 11T09:00");
}

#[test]
fn a_stored_slot_waits_out_a_blackout_that_grows() {
    let mut live =
        Live::new(cron("0 9 * * 1", rule("next_business_day")), "04T00:00", freeze(4, 5));
    assert_eq!(live.run_until("05T12:00"), "");
    live.calendars = freeze(4, 7);
    assert_eq!(live.run_until("06T12:00"), "");
    live.calendars = Calendars::default();
    assert_eq!(live.run_until("09T00:00"), "08T09:00<04T09:00");
}

#[test]
fn a_stored_slot_survives_an_edit_but_not_its_own_time() {
    for (edited, expected) in [("05T12:00", "06T09:00<04T09:00 07T10:00"), ("06T09:01", "07T10:00")]
    {
        let mut live =
            Live::new(cron("0 9 * * 1", rule("next_business_day")), "04T00:00", freeze(4, 5));
        live.run_until("04T12:00");
        live.edit(cron("0 10 * * 4", json!({})), edited);
        assert_eq!(live.run_until("09T00:00"), expected);
    }
}

#[test]
fn a_paused_run_time_does_not_fire_from_the_store() {
    let both = timed(json!({ "at": { "times": ["09:00", "15:00"] } }), rule("next_business_day"));
    let mut live = Live::new(both.clone(), "04T00:00", freeze(4, 4));
    live.run_until("04T23:00");
    live.edit(both.without_run_times(&[time(9, 0, 0, 0)]).unwrap(), "04T23:00");
    assert_eq!(
        live.cursor.peek(&live.schedule, &live.calendars).unwrap().run_times,
        [time(15, 0, 0, 0)]
    );
    assert_eq!(live.run_until("05T23:00"), "05T15:00<04T15:00");
    assert_eq!(both.without_run_times(both.run_times()), None);
}

#[test]
fn a_slot_that_ran_early_does_not_run_again() {
    let mut live =
        Live::new(cron("0 9 * * 4", rule("previous_business_day")), "04T00:00", freeze(7, 7));
    assert_eq!(live.run_until("06T12:00"), "06T09:00<07T09:00");
    live.calendars = Calendars::default();
    live.edit(live.schedule.clone(), "06T13:00");
    assert_eq!(live.run_until("15T00:00"), "14T09:00");
}

#[test]
fn a_slot_that_a_new_blackout_moves_into_the_past_is_overdue() {
    let mut live = Live::new(
        cron("0 9 * * *", rule("previous_business_day")),
        "06T00:00",
        Calendars::default(),
    );
    assert_eq!(live.run_until("06T12:00"), "06T09:00");
    live.calendars = freeze(7, 7);
    assert_eq!(
        live.cursor.peek(&live.schedule, &live.calendars).unwrap().unshifted,
        january("07T09:00")
    );
    assert_eq!(live.run_until("08T12:00"), "06T09:00<07T09:00 08T09:00");
}

#[test]
fn a_slot_shifted_to_before_the_deploy_fires_only_if_its_blackout_is_lifted_in_time() {
    for (lifted, expected) in [("06T18:00", "07T09:00"), ("07T12:00", "")] {
        let mut live =
            Live::new(cron("0 9 * * 4", rule("previous_business_day")), "06T12:00", freeze(7, 7));
        assert_eq!(live.run_until(lifted), "");
        live.calendars = Calendars::default();
        assert_eq!(live.run_until("09T00:00"), expected);
    }
}

#[test]
fn lifting_a_blackout_does_not_revive_a_skipped_slot() {
    let mut live = Live::new(cron("0 9 * * *", rule("none")), "04T00:00", freeze(4, 8));
    assert_eq!(live.run_until("05T12:00"), "");
    live.calendars = Calendars::default();
    assert_eq!(live.run_until("06T12:00"), "06T09:00");
}

#[test]
fn a_business_day_runs_once_when_a_blackout_renumbers_the_month() {
    let last = timed(
        json!({ "at": { "times": ["09:00"], "on": { "business_days": [-1] } } }),
        rule("none"),
    );
    let mut live = Live::new(last, "04T00:00", freeze(29, 29));
    assert_eq!(live.run_until("28T12:00"), "28T09:00");
    live.calendars = Calendars::default();
    assert_eq!(
        live.cursor.peek(&live.schedule, &live.calendars).unwrap().at,
        at("2027-02-26T09:00Z")
    );
}

#[test]
fn an_edit_looks_only_forward_and_a_clock_that_steps_back_repeats_nothing() {
    let mut live = Live::new(cron("0 9 * * *", json!({})), "04T09:00", Calendars::default());
    assert_eq!(live.run_until("04T12:00"), "04T09:00");
    live.edit(live.schedule.clone(), "04T08:59");
    assert_eq!(live.run_until("04T12:00"), "");
    live.edit(cron("0 11 * * *", json!({})), "04T12:00");
    assert_eq!(live.cursor.take(&live.schedule, &live.calendars, january("05T10:59:59.999")), None);
    assert_eq!(live.run_until("05T12:00"), "05T11:00");
}

#[test]
fn weeks_of_a_per_second_schedule_are_counted_and_stored_in_brief() {
    let mut live = Live::new(cron("* * * * * *", json!({})), "01T00:00", Calendars::default());
    assert_eq!(
        live.cursor.last_due(&live.schedule, &live.calendars, january("20T12:00:00.5")),
        Some(january("20T12:00"))
    );
    let stretch =
        live.cursor.skip_before(&live.schedule, &live.calendars, january("21T00:00")).unwrap();
    assert_eq!(
        (stretch.first.at, stretch.last, stretch.count),
        (january("01T00:00"), january("20T23:59:59"), 20 * 86_400)
    );

    for (shift, until) in
        [("next_business_day", "2027-11-20T12:00Z"), ("previous_business_day", "2027-01-04T12:00Z")]
    {
        let mut live = Live::new(
            cron("* * * * * *", rule(shift)),
            "04T00:00",
            blackout("2027-01-05", "2027-11-30"),
        );
        live.cursor.skip_before(&live.schedule, &live.calendars, at(until));
        let stored = serde_json::to_string(&live.cursor).unwrap();
        assert!(stored.len() < 500, "{stored}");
        assert_eq!(
            live.cursor.peek(&live.schedule, &live.calendars).unwrap().stands_for.len(),
            330
        );
    }
}

#[test]
fn the_stored_form_of_a_cursor_keeps_its_field_names() {
    let stored = serde_json::json!({
        "next": 1_799_053_201,
        "stored": [{
            "day": 20_822,
            "days": 1,
            "track": {
                "grid": { "h": 512, "m": 1, "s": 1 },
                "lo": 0,
                "hi": 86_400,
                "midnight": 1_799_020_800,
            },
            "to": 20_823,
        }],
        "early": [{ "first": 20_824, "last": 20_824, "lo": 0, "hi": 1, "waived_to": 20_821 }],
        "counted": [{ "month": 20_819, "nth": 1, "until": 32_401 }],
    });
    let cursor: Cursor = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(serde_json::to_value(cursor).unwrap(), stored);
}
