//! Reading scenario files.

use sexton_core::sim::Scenario;
use sexton_time::Calendars;

use crate::case::{context, deploying, time};

fn read(text: &str) -> Result<Scenario, String> {
    let (zone, calendars) = ("Europe/Helsinki".parse().unwrap(), Calendars::default());
    Scenario::read(text, &[&deploying("").workflow], &zone, &context(&calendars))
        .map_err(|it| it.to_string())
}

#[test]
fn times_are_local_and_events_need_not_be_in_order() {
    let text = "\u{feff}from: 2027-01-04\r\nevents:\r\n- {at: 2027-01-04 12:00, do: Up}\r\n- {at: 2027-01-04 9:00, do: down}\r\n";
    let scenario = read(text).unwrap();
    assert_eq!(scenario.from, time("3T22:00"));
    assert_eq!(
        scenario.events.iter().map(|event| event.at).collect::<Vec<_>>(),
        [time("07:00"), time("10:00")]
    );
}

#[test]
fn a_mistake_is_named() {
    for (text, expected) in [
        ("steps: {wrok: {takes: 1m}}", "did you mean `work`"),
        ("steps: {work: {takes: soon}}", "steps.work.takes"),
        ("{from: 2027-01-05, until: 2027-01-04}", "later than `from`"),
        ("events: [{at: 2020-01-01, do: up}]", "before the scenario begins"),
        ("events: [{at: 2028-01-01, do: aprove}]", "approve"),
        ("events: [{at: 2028-01-01, do: run_now}]", "trigger"),
        ("events: [{at: 2028-01-01, do: down, until: 2028-01-02}]", "`down` takes no `until`"),
        (
            "events: [{at: 2028-01-01, do: set_window, window: {time_zone: UTC}}]",
            "events[0].window",
        ),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.contains(expected), "{text}: {error}");
    }
}
