//! Computes a day's unshifted slots, applying the schedule's `start`, `end` and `market`.
//!
//! A *bell* is an exchange's opening or close, used as the timing. A *filter* keeps another
//! timing's slots on trading days or in trading hours.

use std::ops::Range;

use super::Schedule;
use crate::{
    Calendars, Market, MarketWhen,
    calendar::exchange::Hours,
    day::{DAY, Day, Second, WallTime},
    pattern::{Grid, Pattern},
    slot_set::SlotSet,
    zone::MAX_CLOCK_CHANGE,
};

/// The exchange's state at some slots. Times outside an ordinary session, such as nights and
/// weekends, are not slots at all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trading<'a> {
    Open,
    /// The exchange has no data for the day.
    Uncovered,
    /// The holiday or early close of this name removed the slots.
    Closed(&'a str),
}

type Visit<'v, 'a> = &'v mut dyn FnMut(Range<Second>, Trading<'a>);

impl Schedule {
    /// Visits the unshifted slots of `day`, which must come from [`next_day`](Self::next_day).
    pub(crate) fn slot_sets<'a>(
        &self,
        day: Day,
        calendars: &'a Calendars,
        visit: &mut dyn FnMut(SlotSet, Trading<'a>),
    ) {
        let clock = self.zone().clock(day);
        let mut bounded = |slots: SlotSet, trading| {
            if let Some(slots) = slots.during(self.bounds().instants.clone()) {
                visit(slots, trading);
            }
        };
        let Some(market) = self.spec().market else {
            return self.timing_sets(day, clock, &mut |slots| bounded(slots, Trading::Open));
        };
        if market.when.is_bell() {
            // A session may open the evening before its date, and an offset may add a day.
            for session in day - 2..=day + 2 {
                market.bell(session, day, calendars, &mut |bell, trading| {
                    let at = bell.start;
                    let wall = at - if at < clock.change { clock.before } else { clock.after };
                    if (0..DAY.into()).contains(&wall) {
                        let sets =
                            SlotSet::real(|_| Pattern::Grid(Grid::only(wall as WallTime)), clock);
                        sets.filter(|slots| slots.first() == at)
                            .for_each(|slots| bounded(slots, trading));
                    }
                });
            }
            return;
        }
        let mut sets = Vec::new();
        self.timing_sets(day, clock, &mut |slots| sets.push((slots, slots.first(), slots.last())));
        let Some((first, last)) =
            sets.iter().map(|it| (it.1, it.2)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        else {
            return;
        };
        let (zone, overnight) =
            (market.exchange.zone(), Day::from(market.when == MarketWhen::Hours));
        for session in zone.day_at(first)..=zone.day_at(last) + overnight {
            market.filter(session, calendars, &mut |instants, trading| {
                let near = sets
                    .iter()
                    .filter(|(_, first, last)| instants.start <= *last && *first < instants.end);
                near.filter_map(|(slots, ..)| slots.during(instants.clone()))
                    .for_each(|slots| bounded(slots, trading));
            });
        }
    }
}

impl Market {
    /// Returns the hours of the session on `day` or, on a holiday, the hours that it would have
    /// had.
    fn session<'a>(self, day: Day, calendars: &'a Calendars) -> Option<(Hours, Trading<'a>)> {
        match self.exchange.hours(day, calendars) {
            Ok(hours) if self.exchange.covered().contains(day) => Some((hours, Trading::Open)),
            Ok(hours) => Some((hours, Trading::Uncovered)),
            Err(closure) => Some((self.exchange.full_hours(day), Trading::Closed(closure?))),
        }
    }

    /// Visits the bell of the session on `day`, plus the offset, if that can fall on the day
    /// `near`.
    fn bell<'a>(self, day: Day, near: Day, calendars: &'a Calendars, visit: Visit<'_, 'a>) {
        let Some((hours, trading)) = self.session(day, calendars) else { return };
        let wall = if self.when == MarketWhen::Open { hours.open } else { hours.close };
        let roughly = Second::from(wall + (day - near) * DAY) + self.offset.as_secs();
        if (-MAX_CLOCK_CHANGE..Second::from(DAY) + MAX_CLOCK_CHANGE).contains(&roughly) {
            let at = self.exchange.instant(day, wall) + self.offset.as_secs();
            visit(at..at + 1, trading);
        }
    }

    /// Visits the ranges of `day` that the filter selects, including hours lost to a closure.
    fn filter<'a>(self, day: Day, calendars: &'a Calendars, visit: Visit<'_, 'a>) {
        let Some((hours, trading)) = self.session(day, calendars) else { return };
        let mut stretch = |from: WallTime, until: WallTime, trading| {
            if from < until {
                visit(self.exchange.instant(day, from)..self.exchange.instant(day, until), trading);
            }
        };
        if self.when == MarketWhen::TradingDays {
            return stretch(0, DAY, trading);
        }
        let mut open_part = |hours: Hours, from: WallTime, trading| {
            let (pause, resume) = hours.pause.unwrap_or((hours.close, hours.close));
            stretch(from, pause, trading);
            stretch(resume.max(from), hours.close, trading);
        };
        open_part(hours, hours.open, trading);
        if hours.early {
            open_part(self.exchange.full_hours(day), hours.close, Trading::Closed("Early close"));
        }
    }
}
