//! Upcoming slots as an iCalendar file.

use icalendar::{Calendar, Component, Event};
use jiff::Timestamp;

use crate::UpcomingSlot;

/// One event for each slot that runs, as of `now`. An event's UID is the same in every export, so
/// importing again adds no copies.
pub fn to_ics(workflow: &str, slots: &[UpcomingSlot], now: Timestamp) -> String {
    let utc = |instant: Timestamp| instant.strftime("%Y%m%dT%H%M%SZ").to_string();
    let plain = |text: &str| text.replace(char::is_control, " ");
    let mut calendar = Calendar::empty();
    calendar
        .append_property(("VERSION", "2.0"))
        .append_property(("PRODID", "-//Sexton//Upcoming runs//EN"));
    calendar.name(&plain(workflow));
    for slot in slots.iter().filter(|slot| slot.skipped.is_none()) {
        let at = utc(slot.at.instant());
        let mut event = Event::new();
        event
            .uid(&plain(&format!("{at}/{workflow}/{}@sexton", slot.trigger)))
            .summary(&plain(&format!("{workflow}: {}", slot.trigger)))
            .add_property("DTSTAMP", utc(now))
            .add_property("DTSTART", at)
            // A run does not make anyone busy.
            .add_property("TRANSP", "TRANSPARENT");
        if let Some(note) = &slot.note {
            event.description(&plain(note));
        }
        calendar.push(event);
    }
    calendar.to_string()
}
