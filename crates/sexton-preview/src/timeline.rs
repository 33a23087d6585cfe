//! What a timeline draws behind the slots.

use jiff::Timestamp;
use serde::Serialize;
use sexton_time::{Exchange, Zone};
use utoipa::ToSchema;

use crate::{CalendarDay, Preview, ZonedTime};

/// The holidays, blackouts, market hours and open hours of a stretch of time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Backdrop {
    /// The days that the schedules' calendars block, in order.
    pub blocked_days: Vec<CalendarDay>,
    /// The sessions of the schedules' exchanges.
    pub sessions: Vec<TradingSession>,
    /// When the run window is open; null if there is none.
    pub open: Option<Vec<Period>>,
}

/// A stretch of time that includes its start and not its end.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[schema(as = TimePeriod)]
pub struct Period {
    pub from: ZonedTime,
    pub until: ZonedTime,
}

/// One trading day of an exchange.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct TradingSession {
    pub exchange: String,
    /// Two periods if it has a lunch break, else one.
    pub periods: Vec<Period>,
    pub early_close: bool,
}

impl Period {
    fn new(from: Timestamp, until: Timestamp, zone: &Zone) -> Self {
        Self { from: ZonedTime::new(from, zone), until: ZonedTime::new(until, zone) }
    }
}

impl Preview<'_> {
    /// What touches `from..until`. The answer grows with the days asked for.
    pub fn backdrop(&self, from: Timestamp, until: Timestamp) -> Backdrop {
        let mut backdrop = Backdrop::default();
        let mut exchanges: Vec<Exchange> = Vec::new();
        for (_, schedule) in &self.schedules {
            let [first, last] = [from, until].map(|instant| schedule.zone().local(instant).date());
            let blocked = schedule.spec().calendar.blocked_days(first, last, self.calendars);
            backdrop.blocked_days.extend(blocked.into_iter().map(CalendarDay::from));
            let market = schedule.spec().market.map(|market| market.exchange);
            exchanges.extend(market.filter(|exchange| !exchanges.contains(exchange)));
        }
        backdrop.blocked_days.sort();
        backdrop.blocked_days.dedup();
        for exchange in exchanges {
            let zone = exchange.zone();
            // A session may open on the evening before its date.
            let (first, last) = (zone.local(from).date(), zone.local(until).date());
            let sessions =
                exchange.sessions(first, last.tomorrow().unwrap_or(last), self.calendars);
            backdrop.sessions.extend(
                sessions.into_iter().filter(|it| it.open < until && from < it.close).map(|it| {
                    let periods = match it.pause {
                        Some(pause) => vec![
                            Period::new(it.open, pause.start, zone),
                            Period::new(pause.end, it.close, zone),
                        ],
                        None => vec![Period::new(it.open, it.close, zone)],
                    };
                    TradingSession {
                        exchange: exchange.code().to_owned(),
                        periods,
                        early_close: it.early_close,
                    }
                }),
            );
        }
        backdrop.open = self.window.map(|window| {
            let periods = window.periods(from, until, self.calendars).into_iter();
            periods.map(|period| Period::new(period.start, period.end, window.zone())).collect()
        });
        backdrop
    }
}

#[cfg(test)]
mod tests {
    use sexton_time::{CalendarRule, Calendars, Market, MarketWhen, Schedule, ScheduleSpec};

    use crate::Preview;

    #[test]
    fn a_backdrop_names_each_holiday_and_session_once() {
        let market = Market {
            when: MarketWhen::Open,
            exchange: "XTKS".parse().unwrap(),
            offset: Default::default(),
        };
        let calendar = CalendarRule {
            skip_on: vec!["jp_public_holidays".parse().unwrap()],
            ..Default::default()
        };
        let bell =
            Schedule::new(ScheduleSpec { market: Some(market), calendar, ..Default::default() })
                .unwrap();
        let preview = Preview {
            schedules: vec![("a", &bell), ("b", &bell)],
            window: None,
            calendars: &Calendars::default(),
        };

        let [from, until] =
            ["2027-01-11T00:00+09", "2027-01-13T00:00+09"].map(|it| it.parse().unwrap());
        let backdrop = preview.backdrop(from, until);
        let names: Vec<&str> = backdrop.blocked_days.iter().map(|day| day.name.as_str()).collect();
        assert_eq!(names, ["Coming of Age Day"]);
        let periods = backdrop.sessions.iter().flat_map(|session| &session.periods);
        let opens: Vec<String> = periods.map(|period| period.from.in_words()).collect();
        assert_eq!(opens, ["Tue 12 Jan 2027 at 09:00 JST", "Tue 12 Jan 2027 at 12:30 JST"]);
    }
}
