//! Tracks: runs of one day's slots that can be cut, searched and counted by arithmetic.
//!
//! Everything that narrows a schedule (bounds, sessions, a cursor's position) cuts a track, and a
//! shift gives it another mapping to instants. So work grows with days, never with slots.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{
    day::{DAY, Second, WallTime},
    pattern::Pattern,
    zone::DayClock,
};

/// How wall-clock readings become instants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mapping {
    /// The instant of 00:00, to which a reading is added.
    Midnight(Second),
    /// The readings do not exist that day, and all run at this instant.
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
    /// Lays `pattern` on a day by the fixed-time rule: a missing time runs when the clocks have
    /// jumped, and a repeated one the first time.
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

    /// Lays a pattern on a day in real time: no missing times, and the repeated ones twice.
    /// `pattern` is given the instant of 00:00.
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

    /// Its part in `walls`, if that has a slot. No track is ever empty.
    pub fn within(self, walls: Range<WallTime>) -> Option<Self> {
        let (lo, hi) = (self.lo.max(walls.start), self.hi.min(walls.end));
        (lo < hi && self.pattern.rank(lo) < self.pattern.rank(hi)).then_some(Self {
            lo,
            hi,
            ..self
        })
    }

    /// Its part that runs in `instants`, if that has a slot.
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

    /// The same readings, all running later by `seconds`.
    pub fn moved_by(self, seconds: Second) -> Self {
        let mapping = match self.mapping {
            Mapping::Midnight(midnight) => Mapping::Midnight(midnight + seconds),
            Mapping::Pinned(instant) => Mapping::Pinned(instant + seconds),
        };
        Self { mapping, ..self }
    }

    /// How many different instants it has.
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

    /// Its instants in the 60 seconds from its first, as bits.
    fn first_minute(self) -> u64 {
        match self.mapping {
            Mapping::Pinned(_) => 1,
            Mapping::Midnight(_) => {
                let wall = self.first_wall();
                self.pattern.minute_from(wall) & ((1 << (self.hi - wall).min(60)) - 1)
            }
        }
    }

    /// Grows to hold `other` too, if they are alike and no slot lies between them.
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

/// The different instants in some tracks.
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

/// Empties `tracks`. Unlike patterns are laid over one another a minute at a time.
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
