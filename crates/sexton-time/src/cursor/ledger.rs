//! What a cursor remembers besides its position. Each entry covers any number of slots and days.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::scan::Lane;
use crate::{
    Calendars, Schedule, Shift,
    day::{DAY, Day, Second, Wall, midnight, month_of, wall_of},
    pattern::{Grid, Pattern},
    schedule::fate::{Fate, Judge},
    track::{Mapping, Track},
};

/// Slots that passed on blocked days, and wait for the day `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Stored {
    day: Day,
    /// How many days in a row are like the first.
    days: Day,
    /// The first day's slots. Its `lo` rises as they run.
    track: Track,
    to: Day,
}

impl Stored {
    pub fn of(day: Day, track: Track, to: Day) -> Self {
        // Edges with no slot beyond them go to the day's own, so that like days are equal.
        let lo = if track.pattern.rank(track.lo) == 0 { 0 } else { track.lo };
        let hi =
            if track.pattern.rank(track.hi) == track.pattern.rank(DAY) { DAY } else { track.hi };
        Self { day, days: 1, track: Track { lo, hi, ..track }, to }
    }

    /// Adds one day's slots, joined to those of the same day and of the days before.
    pub fn add(list: &mut Vec<Self>, mut new: Self) {
        list.retain(|old| {
            !((old.day, old.days, old.to) == (new.day, 1, new.to) && new.track.absorb(old.track))
        });
        let follows = |old: &&mut Self| {
            (old.day + old.days, old.to) == (new.day, new.to)
                && old.track_after(old.days) == new.track
        };
        match list.iter_mut().find(follows) {
            Some(old) => old.days += 1,
            None => list.push(new),
        }
    }

    fn track_after(&self, days: Day) -> Track {
        Track {
            pattern: self.track.pattern.after_days(days),
            ..self.track.moved_by(midnight(days))
        }
    }

    fn lanes_with<'a>(self, fate: Fate<'a>) -> impl Iterator<Item = Lane<'a>> {
        (0..self.days).filter_map(move |days| {
            let track = self.track_after(days).within(0..DAY)?;
            Some(Lane { day: self.day + days, track, fate, is_stored: true })
        })
    }

    /// They never come sooner, but they do move on if their day has been blocked since.
    fn fate<'a>(&self, schedule: &'a Schedule, calendars: &'a Calendars) -> Fate<'a> {
        match Judge::new(schedule, calendars).fate(self.to, Shift::NextBusinessDay) {
            Fate::Kept | Fate::Uncovered(_) => Fate::Moved(self.to),
            fate => fate,
        }
    }

    pub fn lanes<'a>(
        self,
        schedule: &'a Schedule,
        calendars: &'a Calendars,
    ) -> impl Iterator<Item = Lane<'a>> {
        let mut paused = schedule.paused_run_times().iter();
        let is_paused =
            paused.any(|time| self.track.pattern == Pattern::Grid(Grid::only(wall_of(*time))));
        self.lanes_with(if is_paused { Fate::Dropped } else { self.fate(schedule, calendars) })
    }

    /// When the first of them is due on `to`, blocked or not.
    pub fn first_landing(self, schedule: &Schedule) -> Option<Second> {
        let first = self.lanes_with(Fate::Dropped).map(|lane| lane.track.first_wall()).min()?;
        Some(schedule.zone().clock(self.to).resolve(first))
    }

    /// Forgets those that land before `instant`, and says whether any is left.
    pub fn keep_from(
        &mut self,
        instant: Second,
        schedule: &Schedule,
        calendars: &Calendars,
    ) -> bool {
        if self.first_landing(schedule).is_some_and(|first| first >= instant) {
            return true;
        }
        let Fate::Moved(to) = self.fate(schedule, calendars) else { return false };
        self.to = to;
        self.track.lo = self.track.lo.max(schedule.zone().clock(to).first_wall_from(instant));
        self.first_landing(schedule).is_some()
    }
}

/// Slots in `lo..hi` on the days `first..=last` that were shifted back, and are settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Early {
    first: Day,
    pub last: Day,
    pub lo: Wall,
    pub hi: Wall,
    /// They did not run: they had been shifted to this day, before the cursor began. If their
    /// blackout is lifted, they are still to come.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waived_to: Option<Day>,
}

impl Early {
    pub fn of(schedule: &Schedule, day: Day, track: Track, waived_to: Option<Day>) -> Self {
        let last = match track.mapping {
            Mapping::Midnight(_) => track.last_wall(),
            // It stands for every reading that the clock change put on its instant.
            Mapping::Pinned(_) => schedule.zone().clock(day).jump().1,
        };
        Self { first: day, last: day, lo: track.first_wall(), hi: last + 1, waived_to }
    }

    pub fn applies_to(&self, lane: &Lane<'_>) -> bool {
        (self.first..=self.last).contains(&lane.day)
            && self
                .waived_to
                .is_none_or(|waived| matches!(lane.fate, Fate::Moved(to) if to <= waived))
    }

    /// Keeps one span for each day, and one entry for like days in a row.
    pub fn add(list: &mut Vec<Self>, new: Vec<Self>) {
        if new.is_empty() {
            return;
        }
        let mut spans = BTreeMap::new();
        for early in list.drain(..).chain(new) {
            for day in early.first..=early.last {
                let (lo, hi) = spans.entry((early.waived_to, day)).or_insert((early.lo, early.hi));
                (*lo, *hi) = (early.lo.min(*lo), early.hi.max(*hi));
            }
        }
        for ((waived_to, day), (lo, hi)) in spans {
            match list.last_mut() {
                Some(it)
                    if (it.last + 1, it.lo, it.hi, it.waived_to) == (day, lo, hi, waived_to) =>
                {
                    it.last = day
                }
                _ => list.push(Self { first: day, last: day, lo, hi, waived_to }),
            }
        }
    }
}

/// The `nth` business day of a month has run, up to the reading `until`. Without this, a blackout
/// that renumbers the month's days would make it run again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Counted {
    month: Day,
    nth: i32,
    until: Wall,
}

impl Counted {
    pub fn add(
        list: &mut Vec<Self>,
        schedule: &Schedule,
        calendars: &Calendars,
        day: Day,
        wall: Wall,
    ) {
        let month = month_of(day).start;
        list.retain(|it| it.month == month);
        for (nth, _) in schedule.counted_days(day, calendars).filter(|(_, on)| *on == day) {
            match list.iter_mut().find(|it| it.nth == nth) {
                Some(it) => it.until = it.until.max(wall + 1),
                None => list.push(Self { month, nth, until: wall + 1 }),
            }
        }
    }

    /// The reading from which `day` has slots that have not run under its number.
    pub fn first_wall(list: &[Self], schedule: &Schedule, calendars: &Calendars, day: Day) -> Wall {
        if list.first().is_none_or(|it| it.month != month_of(day).start) {
            return 0;
        }
        let numbers = schedule.counted_days(day, calendars).filter(|(_, on)| *on == day);
        numbers
            .map(|(nth, _)| list.iter().find(|it| it.nth == nth).map_or(0, |it| it.until))
            .min()
            .unwrap_or(0)
    }
}
