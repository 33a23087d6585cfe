//! Sets of times of day that can be searched and counted without listing them.
//!
//! A time's *rank* is the number of the pattern's times before it. `rank` and `nth` convert between
//! times and ranks by arithmetic, so a range holds `rank(end) - rank(start)` times.
//!
//! Nothing here checks its arguments: `nth` returns nonsense for a rank past the day's last time.
//! Patterns know nothing of zones; a `SlotSet` maps one to instants. Cursors store patterns, so
//! keep their serde names.

use serde::{Deserialize, Serialize};

use crate::day::{DAY, Second, WallTime};

/// Every combination of a set of hours, of minutes and of seconds, as in cron. Each is a bit set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Grid {
    #[serde(rename = "h")]
    pub hours: u32,
    #[serde(rename = "m")]
    pub minutes: u64,
    #[serde(rename = "s")]
    pub seconds: u64,
}

/// Iterates over the positions of the set bits, lowest first.
pub(crate) fn bits(set: impl Into<u64>) -> impl Iterator<Item = i32> + Clone {
    let set = set.into();
    (0..64).filter(move |bit| set >> bit & 1 == 1)
}

impl Grid {
    pub fn only(wall: WallTime) -> Self {
        Self {
            hours: 1 << (wall / 3600),
            minutes: 1 << (wall / 60 % 60),
            seconds: 1 << (wall % 60),
        }
    }

    pub fn len(self) -> i32 {
        (self.hours.count_ones() * self.minutes.count_ones() * self.seconds.count_ones()) as i32
    }

    /// Counts the times before `wall`.
    pub fn rank(self, wall: WallTime) -> i32 {
        let (hour, minute, second) = (wall / 3600, wall / 60 % 60, wall % 60);
        let below = |set: u64, bit: i32| (set & ((1 << bit) - 1)).count_ones();
        let in_minute = (self.minutes >> minute & 1) as u32 * below(self.seconds, second);
        let in_hour = below(self.minutes, minute) * self.seconds.count_ones() + in_minute;
        let hours =
            below(self.hours.into(), hour) * self.minutes.count_ones() * self.seconds.count_ones();
        (hours + (self.hours >> hour & 1) * in_hour) as i32
    }

    /// Returns the time with this rank, counted from 0. `rank` must be below `len()`.
    pub fn nth(self, rank: i32) -> WallTime {
        let select =
            |set: u64, n: i32| (0..n).fold(set, |set, _| set & (set - 1)).trailing_zeros() as i32;
        let (seconds, minutes) =
            (self.seconds.count_ones() as i32, self.minutes.count_ones() as i32);
        select(self.hours.into(), rank / seconds / minutes) * 3600
            + select(self.minutes, rank / seconds % minutes) * 60
            + select(self.seconds, rank % seconds)
    }

    /// Returns the seconds of the minute that contains `wall`, as a bit set.
    fn minute(self, wall: WallTime) -> u64 {
        let on = u64::from(self.hours) >> (wall / 3600) & self.minutes >> (wall / 60 % 60) & 1;
        on * self.seconds
    }
}

/// The times of one day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Pattern {
    Grid(Grid),
    /// `first`, which is below `period`, and every `period` seconds after it.
    Step {
        first: Second,
        period: Second,
    },
}

impl Pattern {
    /// Returns the pattern `days` later. A step's first time drifts unless its period divides a
    /// day.
    pub fn after_days(self, days: i32) -> Self {
        match self {
            Self::Grid(_) => self,
            Self::Step { first, period } => Self::Step {
                first: (first - Second::from(days) * Second::from(DAY)).rem_euclid(period),
                period,
            },
        }
    }

    /// Counts the times before `wall`.
    pub fn rank(self, wall: WallTime) -> i32 {
        match self {
            Self::Grid(grid) => grid.rank(wall),
            Self::Step { first, period } => {
                ((Second::from(wall) - first + period - 1) / period) as i32
            }
        }
    }

    /// Returns the time with this rank, counted from 0. The day must have that many times.
    pub fn nth(self, rank: i32) -> WallTime {
        match self {
            Self::Grid(grid) => grid.nth(rank),
            Self::Step { first, period } => (first + Second::from(rank) * period) as WallTime,
        }
    }

    /// Returns the times in the 60 seconds from `wall`, as a bit set in which bit 0 is `wall`.
    pub fn minute_from(self, wall: WallTime) -> u64 {
        match self {
            Self::Grid(grid) => {
                let (skip, next) = (wall % 60, grid.minute(wall + 60));
                (grid.minute(wall) >> skip | next << (60 - skip)) & ((1 << 60) - 1)
            }
            Self::Step { first, period } => {
                let start = (first - Second::from(wall)).rem_euclid(period);
                (start..60).step_by(period as usize).fold(0, |set, bit| set | 1 << bit)
            }
        }
    }
}
