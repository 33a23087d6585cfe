//! What a workflow's schedules will do, and why: the answers that the command line and the API share.
//!
//! Nothing here decides when a schedule fires. It merges and words what [`sexton_time`] says.

mod calendars;
mod changes;
mod ics;
mod timeline;
mod upcoming;
mod why;

pub use calendars::{CalendarDay, CalendarInfo, CalendarKind, calendar_days, find_calendars};
pub use changes::Changes;
pub use ics::to_ics;
use jiff::{Timestamp, ZonedDateTime};
use serde::Serialize;
use sexton_time::{Calendars, Schedule, Window, Zone};
use sexton_workflow::{TriggerKind, Workflow};
pub use timeline::{Backdrop, Period, TradingSession};
pub use upcoming::{Change, Query, Skipped, UpcomingSlot};
use utoipa::ToSchema;
pub use why::{Effect, Finding, ScheduleWhy, Why, WindowWhy};

/// Some schedules, and what they are read against.
#[derive(Clone, Debug)]
pub struct Preview<'a> {
    /// Each schedule with its trigger's id.
    pub schedules: Vec<(&'a str, &'a Schedule)>,
    pub window: Option<&'a Window>,
    pub calendars: &'a Calendars,
}

impl<'a> Preview<'a> {
    /// A workflow's schedules. A monitor's is left out, as its slots are probes and not runs.
    pub fn of(
        workflow: &'a Workflow,
        window: Option<&'a Window>,
        calendars: &'a Calendars,
    ) -> Self {
        let schedules = workflow.triggers.iter().filter_map(|trigger| match &trigger.kind {
            TriggerKind::Schedule(schedule) => Some((trigger.id.as_str(), schedule)),
            _ => None,
        });
        Self { schedules: schedules.collect(), window, calendars }
    }

    /// The zone of its first schedule, else of its window, else UTC.
    pub fn zone(&self) -> Zone {
        let first = self.schedules.first().map(|(_, schedule)| schedule.zone());
        first.or(self.window.map(Window::zone)).cloned().unwrap_or_else(Zone::utc)
    }
}

/// An instant in RFC 3339, with the offset of its schedule's zone.
#[derive(Clone, Debug, PartialEq, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct ZonedTime(pub ZonedDateTime);

impl ZonedTime {
    fn new(instant: Timestamp, zone: &Zone) -> Self {
        Self(zone.zoned(instant))
    }

    pub fn instant(&self) -> Timestamp {
        self.0.timestamp()
    }

    /// `Mon 29 Dec 2025 at 08:00 EET`.
    pub fn in_words(&self) -> String {
        let time = sexton_time::format_time(self.0.time());
        format!("{} at {time} {}", self.0.strftime("%a %-d %b %Y"), self.0.strftime("%Z"))
    }
}

impl Serialize for ZonedTime {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&self.instant().display_with_offset(self.0.offset()))
    }
}
