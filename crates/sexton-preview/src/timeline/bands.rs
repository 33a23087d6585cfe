//! What a timeline draws behind a schedule's slots.

use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_time::{Calendars, Schedule, Window};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum BandKind {
    Holiday,
    Blackout,
    Weekend,
    WindowClosed,
    MarketOpen,
    /// The schedule, its workflow, its project or the installation is paused, or Sexton has
    /// stopped the schedule.
    Paused,
    RunTimesPaused,
    /// The range of a backfill that is under way.
    Backfill,
}

/// A stretch of time that includes its start and not its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Band {
    pub kind: BandKind,
    #[schema(value_type = String, format = DateTime)]
    pub from: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub until: Timestamp,
    pub name: String,
}

/// A schedule's blocked days and market hours, and the hours in which its window is closed, cut
/// to `span`. The answer grows with the days asked for.
pub fn bands(
    schedule: &Schedule,
    window: Option<&Window>,
    span: Range<Timestamp>,
    calendars: &Calendars,
) -> Vec<Band> {
    let mut bands: Vec<Band> = Vec::new();
    let mut add = |kind, from: Timestamp, until: Timestamp, name: &str| {
        let (from, until) = (from.max(span.start), until.min(span.end));
        match bands.last_mut() {
            _ if from >= until => {}
            Some(last) if (last.kind, last.until, &*last.name) == (kind, from, name) => {
                last.until = until
            }
            _ => bands.push(Band { kind, from, until, name: name.to_owned() }),
        }
    };
    let zone = schedule.zone();
    let [first, last] = [span.start, span.end].map(|instant| zone.local(instant).date());
    let market = schedule.spec().market.map(|market| market.exchange);
    let mut days = schedule.spec().calendar.blocked_days(first, last, calendars);
    let closed = market
        .map(|exchange| exchange.calendar())
        .filter(|name| !schedule.spec().calendar.skip_on.contains(name));
    days.extend(closed.iter().flat_map(|name| calendars.days(name, first, last)));
    for day in days {
        let (kind, name) = match day.calendar.as_str() {
            "weekends" => (BandKind::Weekend, "Weekend"),
            "tenant_blackouts" => (BandKind::Blackout, &*day.name),
            _ => (BandKind::Holiday, &*day.name),
        };
        let zone = if closed.as_ref() == Some(&day.calendar) {
            market.map_or(zone, |it| it.zone())
        } else {
            zone
        };
        let next = day.date.tomorrow().unwrap_or(day.date);
        add(kind, zone.resolve(day.date.into()), zone.resolve(next.into()), name);
    }
    if let Some(exchange) = market {
        // A session may open on the evening before its date.
        let [first, last] = [span.start, span.end].map(|at| exchange.zone().local(at).date());
        for session in exchange.sessions(first, last.tomorrow().unwrap_or(last), calendars) {
            let early = if session.early_close { ", closes early" } else { "" };
            let name = format!("{}{early}", exchange.name());
            let pause = session.pause.unwrap_or(session.close..session.close);
            add(BandKind::MarketOpen, session.open, pause.start, &name);
            add(BandKind::MarketOpen, pause.end, session.close, &name);
        }
    }
    if let Some(window) = window {
        let mut closed_since = span.start;
        for open in
            window.periods(span.start, span.end, calendars).into_iter().chain([span.end..span.end])
        {
            add(BandKind::WindowClosed, closed_since, open.start, "Run window closed");
            closed_since = open.end;
        }
    }
    bands
}

#[cfg(test)]
mod tests {
    use sexton_time::{Calendars, Market, MarketWhen, Schedule, ScheduleSpec};

    use super::BandKind::*;

    #[test]
    fn a_bell_has_its_exchanges_holidays_and_both_halves_of_each_session() {
        let exchange = "XTKS".parse().unwrap();
        let market = Market { when: MarketWhen::Open, exchange, offset: Default::default() };
        let bell =
            Schedule::new(ScheduleSpec { market: Some(market), ..Default::default() }).unwrap();

        let [from, until] =
            ["2027-01-11T00:00+09", "2027-01-13T00:00+09"].map(|it| it.parse().unwrap());
        let bands = super::bands(&bell, None, from..until, &Calendars::default());
        let starts: Vec<_> =
            bands.iter().map(|it| (it.kind, bell.zone().local(it.from).to_string())).collect();
        let expected = [
            (Holiday, "2027-01-11T00:00:00"),
            (MarketOpen, "2027-01-12T09:00:00"),
            (MarketOpen, "2027-01-12T12:30:00"),
        ];
        assert_eq!(starts, expected.map(|(kind, at)| (kind, at.to_owned())));
    }
}
