//! The slots that do not run at their own time, and why.

use jiff::Timestamp;

use super::{
    Schedule,
    fate::{Fate, Judge},
    market::SLACK,
};
use crate::{
    Calendars, Shift,
    calendar::business::REACH,
    day::{Day, Second, ceil, date_of, timestamp},
    text::join,
    track::{Tally, Track},
    words,
};

/// Why slots do not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkipReason {
    /// A calendar blocks their day, and they are not shifted.
    Blocked,
    /// The exchange has a holiday, or has closed early.
    MarketClosed,
    /// A calendar or the exchange has no data for their day.
    NoCoverage,
}

impl SkipReason {
    /// Its stable name, such as `no_coverage`.
    pub fn code(self) -> &'static str {
        match self {
            Self::Blocked => "blocked",
            Self::MarketClosed => "market_closed",
            Self::NoCoverage => "no_coverage",
        }
    }
}

/// Slots of one day that do not run, for one reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skip {
    /// The first of them.
    pub at: Timestamp,
    /// The last of them.
    pub last: Timestamp,
    /// How many they are.
    pub count: u64,
    /// The kind of reason.
    pub reason: SkipReason,
    /// The reason by name: `Epiphany (fi_public_holidays)`.
    pub message: String,
}

/// Slots of one day that run on another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shifted {
    /// The first of them.
    pub at: Timestamp,
    /// The last of them.
    pub last: Timestamp,
    /// How many they are.
    pub count: u64,
    /// When the first runs.
    pub to: Timestamp,
    /// What blocks their day, by name.
    pub message: String,
}

impl Schedule {
    /// The slots in `from..until` that do not run, a day at a time. Shifted slots do run, and the
    /// nights and weekends of an exchange were never slots, so neither is here.
    pub fn skipped<'a>(
        &'a self,
        from: Timestamp,
        until: Timestamp,
        calendars: &'a Calendars,
    ) -> impl Iterator<Item = Skip> + 'a {
        let can_skip = self.is_market() || !self.calendar_names().is_empty();
        self.fates(from, until, calendars, can_skip).filter_map(move |(day, fate, tally)| {
            let (reason, message) = self.skip_reason(day, fate, calendars)?;
            let Tally { first, last, count } = tally;
            Some(Skip { at: timestamp(first), last: timestamp(last), count, reason, message })
        })
    }

    /// The slots in `from..until` that run on another day, a day at a time.
    pub fn shifted<'a>(
        &'a self,
        from: Timestamp,
        until: Timestamp,
        calendars: &'a Calendars,
    ) -> impl Iterator<Item = Shifted> + 'a {
        let shifts = self.spec().calendar.shift != Shift::None;
        self.fates(from, until, calendars, shifts).filter_map(move |(day, fate, tally)| {
            let (Fate::Moved(to), at) = (fate, timestamp(tally.first)) else { return None };
            Some(Shifted {
                at,
                last: timestamp(tally.last),
                count: tally.count,
                to: self.zone().resolve(date_of(to).to_datetime(self.zone().local(at).time())),
                message: self.blockers(date_of(day), calendars),
            })
        })
    }

    /// The slots in `from..until` that are not kept, by day and fate, in order. Nothing unless `wanted`.
    fn fates<'a>(
        &'a self,
        from: Timestamp,
        until: Timestamp,
        calendars: &'a Calendars,
        wanted: bool,
    ) -> impl Iterator<Item = (Day, Fate<'a>, Tally)> + 'a {
        let instants = ceil(from)..ceil(until);
        let (first, last) = (
            self.zone().day_at(instants.start - SLACK - 1),
            self.zone().day_at(instants.end + SLACK),
        );
        let next = move |from: Day| self.next_day(from, last, calendars).filter(|_| wanted);
        let mut judge = Judge::new(self, calendars);
        std::iter::successors(next(first), move |day| next(day + 1)).flat_map(move |day| {
            let mut fates = by_fate(&mut judge, day, instants.clone(), |fate| fate != Fate::Kept);
            fates.sort_by_key(|(_, tally)| tally.first);
            fates.into_iter().map(move |(fate, tally)| (day, fate, tally))
        })
    }

    pub(super) fn skip_reason(
        &self,
        day: Day,
        fate: Fate<'_>,
        calendars: &Calendars,
    ) -> Option<(SkipReason, String)> {
        Some(match fate {
            Fate::Kept | Fate::Moved(_) => return None,
            Fate::Closed(name) => {
                (SkipReason::MarketClosed, format!("{name} ({})", self.spec().market?.exchange))
            }
            Fate::Uncovered(name) => (
                SkipReason::NoCoverage,
                format!("{name} has no data for {}", words::date(date_of(day))),
            ),
            Fate::Dropped if self.spec().calendar.shift == Shift::None => {
                (SkipReason::Blocked, self.blockers(date_of(day), calendars))
            }
            Fate::Dropped => {
                let blockers = self.blockers(date_of(day), calendars);
                (
                    SkipReason::Blocked,
                    format!("{blockers}, with no business day within {REACH} days"),
                )
            }
        })
    }

    /// What blocks `date`, by name: `Epiphany (fi_public_holidays)`. Empty if nothing does.
    pub(super) fn blockers(&self, date: jiff::civil::Date, calendars: &Calendars) -> String {
        let days = self.spec().calendar.blocked_days(date, date, calendars);
        join(days.iter().map(|day| format!("{} ({})", day.name, day.calendar)), "and")
    }
}

/// The unshifted slots of `day` in `instants`, counted for each fate that is wanted.
pub(super) fn by_fate<'a>(
    judge: &mut Judge<'a>,
    day: Day,
    instants: std::ops::Range<Second>,
    wanted: impl Fn(Fate<'a>) -> bool,
) -> Vec<(Fate<'a>, Tally)> {
    let mut groups: Vec<(Fate<'a>, Vec<Track>)> = Vec::new();
    judge.tracks(day, |track, fate| {
        let Some(track) = track.during(instants.clone()).filter(|_| wanted(fate)) else { return };
        match groups.iter_mut().find(|(other, _)| *other == fate) {
            Some((_, tracks)) => tracks.push(track),
            None => groups.push((fate, vec![track])),
        }
    });
    groups.into_iter().filter_map(|(fate, tracks)| Some((fate, Tally::of(tracks)?))).collect()
}
