//! Sets of one day's slots that can be cut, searched and counted by arithmetic.
//!
//! A [`SlotSet`] is a [`Pattern`] of wall times, a range of the day that limits it, and a
//! [`Mapping`] from wall times to instants. Bounds, trading sessions and a cursor's position narrow
//! the range, and a shift replaces the mapping. So work grows with days, not slots.
//!
//! - A set is never empty: an operation that could empty it returns `None`. `first` and `last` rely
//!   on this.
//! - A set has one mapping, so a day with a clock change takes up to three sets.
//! - Different sets may share instants. Count them with [`SlotSummary`], which counts each instant
//!   once.
//!
//! Cursors store slot sets, so keep their serde names.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{
    day::{DAY, Second, WallTime},
    pattern::Pattern,
    zone::DayClock,
};

/// How wall times become instants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mapping {
    /// The instant of 00:00, to which a wall time is added.
    Midnight(Second),
    /// A clock change skips these wall times, so they all run at this instant.
    Pinned(Second),
}

/// The times of `pattern` in `lo..hi`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SlotSet {
    #[serde(flatten)]
    pub pattern: Pattern,
    pub lo: WallTime,
    pub hi: WallTime,
    #[serde(flatten)]
    pub mapping: Mapping,
}

impl SlotSet {
    /// Maps the times of `pattern` in `walls` onto a day by the fixed-time rule: a skipped time
    /// runs right after the clock change, and a repeated time runs only the first time.
    pub fn fixed(
        pattern: Pattern,
        walls: Range<WallTime>,
        clock: DayClock,
    ) -> impl Iterator<Item = Self> {
        let (left, resumed) = clock.jump();
        [
            (0..left, Mapping::Midnight(clock.before)),
            (left..resumed, Mapping::Pinned(clock.change)),
            (left.max(resumed)..DAY, Mapping::Midnight(clock.after)),
        ]
        .into_iter()
        .filter_map(move |(part, mapping)| {
            Self { pattern, lo: walls.start, hi: walls.end, mapping }.within(part)
        })
    }

    /// Maps a pattern onto a day in real time: skipped times do not run, and repeated times run
    /// twice. `pattern` receives the instant of 00:00 under each of the day's offsets.
    pub fn real(
        pattern: impl Fn(Second) -> Pattern,
        clock: DayClock,
    ) -> impl Iterator<Item = Self> {
        let (left, resumed) = clock.jump();
        let parts = [(0, left, clock.before), (resumed, DAY, clock.after)];
        parts.into_iter().filter(|(lo, hi, _)| lo < hi).filter_map(move |(lo, hi, midnight)| {
            Self { pattern: pattern(midnight), lo, hi, mapping: Mapping::Midnight(midnight) }
                .within(lo..hi)
        })
    }

    /// Narrows the set to the wall times in `walls`. Returns `None` if no slot is left.
    pub fn within(self, walls: Range<WallTime>) -> Option<Self> {
        let (lo, hi) = (self.lo.max(walls.start), self.hi.min(walls.end));
        (lo < hi && self.pattern.rank(lo) < self.pattern.rank(hi)).then_some(Self {
            lo,
            hi,
            ..self
        })
    }

    /// Narrows the set to the slots that run in `instants`. Returns `None` if no slot is left.
    pub fn during(self, instants: Range<Second>) -> Option<Self> {
        match self.mapping {
            Mapping::Pinned(instant) => instants.contains(&instant).then_some(self),
            Mapping::Midnight(midnight) => {
                let wall = |instant: Second| {
                    instant.saturating_sub(midnight).clamp(0, DAY.into()) as WallTime
                };
                let (lo, hi) = (wall(instants.start), wall(instants.end));
                if lo <= self.lo && self.hi <= hi { Some(self) } else { self.within(lo..hi) }
            }
        }
    }

    pub fn instant(self, wall: WallTime) -> Second {
        match self.mapping {
            Mapping::Midnight(midnight) => midnight + Second::from(wall),
            Mapping::Pinned(instant) => instant,
        }
    }

    fn ranks(self) -> Range<i32> {
        self.pattern.rank(self.lo)..self.pattern.rank(self.hi)
    }

    /// Returns the same wall times, mapped to instants that are `seconds` later.
    pub fn moved_by(self, seconds: Second) -> Self {
        let mapping = match self.mapping {
            Mapping::Midnight(midnight) => Mapping::Midnight(midnight + seconds),
            Mapping::Pinned(instant) => Mapping::Pinned(instant + seconds),
        };
        Self { mapping, ..self }
    }

    /// Counts the distinct instants.
    pub fn count(self) -> u64 {
        match self.mapping {
            Mapping::Midnight(_) => self.ranks().len() as u64,
            Mapping::Pinned(_) => 1,
        }
    }

    pub fn walls(self) -> impl Iterator<Item = WallTime> {
        self.ranks().map(move |rank| self.pattern.nth(rank))
    }

    pub fn first_wall(self) -> WallTime {
        self.pattern.nth(self.pattern.rank(self.lo))
    }

    pub fn last_wall(self) -> WallTime {
        self.pattern.nth(self.pattern.rank(self.hi) - 1)
    }

    pub fn first(self) -> Second {
        self.instant(self.first_wall())
    }

    pub fn last(self) -> Second {
        self.instant(self.last_wall())
    }

    /// Returns the instants in the 60 seconds from the first slot, as a bit set.
    fn first_minute(self) -> u64 {
        match self.mapping {
            Mapping::Pinned(_) => 1,
            Mapping::Midnight(_) => {
                let wall = self.first_wall();
                self.pattern.minute_from(wall) & ((1 << (self.hi - wall).min(60)) - 1)
            }
        }
    }

    /// Extends the set to include `other`, if they have the same pattern and mapping and no slot
    /// lies between them. Returns whether it did.
    pub fn absorb(&mut self, other: Self) -> bool {
        let (mine, theirs) = (self.ranks(), other.ranks());
        let joins = (self.pattern, self.mapping) == (other.pattern, other.mapping)
            && mine.start <= theirs.end
            && theirs.start <= mine.end;
        if joins {
            (self.lo, self.hi) = (self.lo.min(other.lo), self.hi.max(other.hi));
        }
        joins
    }
}

/// The first, the last and the number of the distinct instants in some slot sets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SlotSummary {
    pub first: Second,
    pub last: Second,
    pub count: u64,
}

impl SlotSummary {
    pub fn of(mut sets: Vec<SlotSet>) -> Option<Self> {
        sets.sort_by_cached_key(|slots| slots.first());
        let mut summary = Self { first: sets.first()?.first(), last: Second::MIN, count: 0 };
        let mut overlapping: Vec<SlotSet> = Vec::new();
        for slots in sets {
            if slots.first() > summary.last {
                summary.count += count_together(&mut overlapping);
            }
            summary.last = summary.last.max(slots.last());
            if !overlapping.iter_mut().any(|other| other.absorb(slots)) {
                overlapping.push(slots);
            }
        }
        summary.count += count_together(&mut overlapping);
        Some(summary)
    }
}

/// Counts the distinct instants in overlapping sets by merging them a minute at a time. Empties
/// `sets`.
fn count_together(sets: &mut Vec<SlotSet>) -> u64 {
    let mut count = 0;
    while let Some(start) = sets.iter().map(|slots| slots.first()).min() {
        if let [slots] = sets[..] {
            sets.clear();
            return count + slots.count();
        }
        let mut minute = 0;
        sets.retain_mut(|slots| {
            let delay = slots.first() - start;
            if delay >= 60 {
                return true;
            }
            minute |= slots.first_minute() << delay;
            slots.during(start + 60..Second::MAX).map(|rest| *slots = rest).is_some()
        });
        count += u64::from((minute & ((1 << 60) - 1)).count_ones());
    }
    count
}
