//! What the calendars do to a day's slots.

use std::ops::Range;

use super::{Schedule, market::Trading};
use crate::{
    Calendars, Shift,
    calendar::business::{REACH, Status},
    day::{Day, Second},
    track::{Mapping, Track},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fate<'a> {
    Kept,
    /// Shifted to this day.
    Moved(Day),
    /// On a blocked day, with nowhere to go.
    Dropped,
    /// Taken away by the exchange's holiday or early close of this name.
    Closed(&'a str),
    /// The calendar of this name cannot say.
    Uncovered(&'a str),
}

/// Judges days in order. It remembers the days off that it has seen, so that a long blackout is
/// crossed once, and not once for each of its days.
pub(crate) struct Judge<'a> {
    schedule: &'a Schedule,
    calendars: &'a Calendars,
    days_off: Range<Day>,
}

impl<'a> Judge<'a> {
    pub fn new(schedule: &'a Schedule, calendars: &'a Calendars) -> Self {
        Self { schedule, calendars, days_off: 0..0 }
    }

    /// Visits the unshifted slots of a day that the schedule's `next_day` gave.
    pub fn tracks(&mut self, day: Day, mut visit: impl FnMut(Track, Fate<'a>)) {
        let (schedule, mut of_day, mut moved) = (self.schedule, None, Vec::new());
        schedule.tracks(day, self.calendars, &mut |track, trading| {
            let mut of_day =
                || *of_day.get_or_insert_with(|| self.fate(day, schedule.spec().calendar.shift));
            let fate = match (trading, schedule.spec().market) {
                (Trading::Closed(name), _) => Fate::Closed(name),
                (Trading::Uncovered, Some(market)) if of_day() != Fate::Dropped => {
                    Fate::Uncovered(market.exchange.code())
                }
                _ => of_day(),
            };
            match fate {
                Fate::Moved(_) => moved.push(track),
                _ => visit(track, fate),
            }
        });
        if let Some(fate) = of_day {
            self.merge_gap(day, &mut moved);
            moved.into_iter().for_each(|track| visit(track, fate));
        }
    }

    /// Times that a clock change puts on one instant are one slot, and a shift must not part them
    /// again. The earliest stands for them all, unless the instant is a slot of the next day's own.
    fn merge_gap(&self, day: Day, tracks: &mut Vec<Track>) {
        let pinned = tracks.iter().filter(|track| matches!(track.mapping, Mapping::Pinned(_)));
        let Some(earliest) = pinned.min_by_key(|track| track.first_wall()).copied() else { return };
        let (at, wall) = (earliest.first(), earliest.first_wall());
        let others = tracks
            .iter()
            .flat_map(|it| [it.during(Second::MIN..at), it.during(at + 1..Second::MAX)]);
        *tracks = others.flatten().collect();
        let mut is_tomorrows = false;
        if self.schedule.next_day(day + 1, day + 1, self.calendars).is_some() {
            self.schedule.tracks(day + 1, self.calendars, &mut |track, _| {
                is_tomorrows |= track.first() == at
            });
        }
        tracks.extend(earliest.within(wall..wall + 1).filter(|_| !is_tomorrows));
    }

    pub fn fate(&mut self, day: Day, shift: Shift) -> Fate<'a> {
        let rule = &self.schedule.spec().calendar;
        let step = match (rule.status(day, self.calendars), shift) {
            (Status::Clear, _) => return Fate::Kept,
            (Status::Uncovered(name), _) => return Fate::Uncovered(name.as_str()),
            (Status::Blocked, Shift::None) => return Fate::Dropped,
            (Status::Blocked, Shift::NextBusinessDay) => 1,
            (Status::Blocked, Shift::PreviousBusinessDay) => -1,
        };
        let status = |day| rule.business_status(day, self.calendars);
        let off = &mut self.days_off;
        if off.start <= day
            && day - off.end < REACH
            && (off.end..day).all(|day| status(day) == Status::Blocked)
        {
            off.end = off.end.max(day + 1);
        } else {
            *off = day..day + 1;
        }
        loop {
            let to = if step > 0 { off.end } else { off.start - 1 };
            match status(to) {
                _ if (to - day).abs() > REACH => return Fate::Dropped,
                Status::Clear => return Fate::Moved(to),
                Status::Uncovered(name) => return Fate::Uncovered(name.as_str()),
                Status::Blocked => *off = off.start.min(to)..off.end.max(to + 1),
            }
        }
    }
}
