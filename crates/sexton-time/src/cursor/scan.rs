//! Walks the slots that a cursor has not settled, a day at a time.

use super::{Cursor, ledger::Counted};
use crate::{
    Calendars, Schedule, Shift,
    calendar::business::{Found, REACH},
    day::{DAY, Day, LAST_DAY, Second},
    schedule::{
        fate::{Fate, Judge},
        market::SLACK,
    },
    track::Track,
};

/// How many of its timing's days a search looks at before it takes the schedule to have ended.
pub(super) const SEARCH_DAYS: u32 = 20_000;

/// Slots of one day that share a fate.
pub(super) struct Lane<'a> {
    pub day: Day,
    /// Their unshifted times.
    pub track: Track,
    pub fate: Fate<'a>,
    pub is_stored: bool,
}

impl Lane<'_> {
    /// Visits the same readings, mapped to the instants at which they run.
    pub fn landings(&self, schedule: &Schedule, mut visit: impl FnMut(Track)) {
        let Track { pattern, lo, hi, .. } = self.track;
        match self.fate {
            Fate::Kept | Fate::Uncovered(_) => visit(self.track),
            Fate::Moved(to) => {
                Track::fixed(pattern, lo..hi, schedule.zone().clock(to)).for_each(visit)
            }
            Fate::Dropped | Fate::Closed(_) => {}
        }
    }

    /// The slots of a moved lane that land before `instant`, and the rest.
    pub fn split(&self, schedule: &Schedule, instant: Second) -> (Option<Track>, Option<Track>) {
        let Fate::Moved(to) = self.fate else { return (None, None) };
        let cut = schedule.zone().clock(to).first_wall_from(instant);
        (self.track.within(0..cut), self.track.within(cut..DAY))
    }
}

pub(super) struct Scan<'a> {
    cursor: &'a Cursor,
    schedule: &'a Schedule,
    calendars: &'a Calendars,
}

impl<'a> Scan<'a> {
    pub fn new(cursor: &'a Cursor, schedule: &'a Schedule, calendars: &'a Calendars) -> Self {
        Self { cursor, schedule, calendars }
    }

    /// Visits at least every lane with a slot that passes or lands by `horizon`.
    pub fn until(&self, horizon: Second, mut visit: impl FnMut(&Lane<'a>)) {
        self.search(horizon, u32::MAX, |lane| {
            visit(lane);
            horizon
        });
    }

    /// As [`until`](Self::until), for at most `days` days, and `visit` may bring the horizon nearer.
    pub fn search(
        &self,
        mut horizon: Second,
        days: u32,
        mut visit: impl FnMut(&Lane<'a>) -> Second,
    ) {
        let Self { cursor, schedule, calendars } = *self;
        for lane in cursor.stored.iter().flat_map(|stored| stored.lanes(schedule, calendars)) {
            horizon = visit(&lane);
        }
        let mut judge = Judge::new(schedule, calendars);
        let (mut from, mut last_day) = (cursor.first_day(schedule), self.last_day(horizon));
        for _ in 0..days {
            let Some(day) = schedule.next_day(from, last_day, calendars) else { break };
            let (before, start) =
                (horizon, Counted::first_wall(&cursor.counted, schedule, calendars, day));
            judge.tracks(day, |track, fate| {
                let ahead = track.during(cursor.next..Second::MAX);
                if let Some(track) =
                    ahead.and_then(|it| if start > 0 { it.within(start..DAY) } else { ahead })
                {
                    self.unsettled(Lane { day, track, fate, is_stored: false }, 0, &mut |lane| {
                        horizon = visit(lane)
                    });
                }
            });
            if horizon != before {
                last_day = self.last_day(horizon);
            }
            from = day + 1;
        }
    }

    /// The last day whose slots can pass or land by `horizon`.
    fn last_day(&self, horizon: Second) -> Day {
        if horizon == Second::MAX {
            return LAST_DAY;
        }
        let (day, rule) =
            (self.schedule.zone().day_at(horizon + SLACK), &self.schedule.spec().calendar);
        if rule.shift != Shift::PreviousBusinessDay {
            return day;
        }
        match rule.business_day_from(day, 1, self.calendars) {
            Found::Day(next) => next - 1,
            Found::Nothing | Found::Uncovered(_) => day + REACH,
        }
    }

    /// Visits what is left of `lane` without the cursor's early slots, from the one at `index` on.
    fn unsettled(&self, lane: Lane<'a>, index: usize, visit: &mut dyn FnMut(&Lane<'a>)) {
        let mut rest = self.cursor.early.iter().enumerate().skip(index);
        let Some((index, early)) = rest.find(|(_, early)| early.applies_to(&lane)) else {
            return visit(&lane);
        };
        for track in
            [0..early.lo, early.hi..DAY].into_iter().filter_map(|walls| lane.track.within(walls))
        {
            self.unsettled(Lane { track, ..lane }, index + 1, visit);
        }
        if let (Some(_), Some(track)) = (early.waived_to, lane.track.within(early.lo..early.hi)) {
            visit(&Lane { track, fate: Fate::Dropped, ..lane });
        }
    }
}
