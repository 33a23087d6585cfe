//! Holds a schedule to the shortest time that a server allows between two slots.

use jiff::SignedDuration;

use super::{DEFAULT_ORIGIN, Schedule, market::Trading};
use crate::{
    Calendars, Error, Interval, Timing,
    day::{Day, LAST_DAY, Second, WallTime, day_of, midnight},
    format_duration,
    slot_set::SlotSet,
};

/// How many days with slots are searched for the shortest gap between two slots.
const SAMPLE_DAYS: usize = 1500;

impl Schedule {
    /// Refuses a schedule whose slots are closer together than `limit`. Gaps are read off the wall
    /// clock, before any shift, so a daily schedule passes a limit of 24 hours.
    pub fn check_min_interval(&self, limit: SignedDuration) -> Result<(), Error> {
        let too_short = |gap: &Second| SignedDuration::from_secs(*gap) < limit;
        let gap = match self.spec().timing {
            _ if !too_short(&1) => None,
            Some(Timing::Every(Interval::Seconds(step))) => {
                Some(Second::from(step)).filter(too_short)
            }
            Some(Timing::Between { every, between, days }) => {
                Some(between.shortest_gap(every.seconds(), days)).filter(too_short)
            }
            _ => self.find_gap(too_short),
        };
        gap.map_or(Ok(()), |gap| {
            let (gap, limit) = (format_duration(SignedDuration::from_secs(gap)), format_duration(limit));
            let message = format!("its slots are {gap} apart, and the shortest interval allowed (`min_interval`) is {limit}");
            Err(Error::new("min_interval", message).at(self.timing_key()))
        })
    }

    fn find_gap(&self, too_short: impl Fn(&Second) -> bool) -> Option<Second> {
        let calendars = Calendars::assuming_empty(self.calendar_names());
        let first =
            if self.spec().start.is_some() { self.bounds().days.0 } else { day_of(DEFAULT_ORIGIN) };
        let next = |from: Day| self.next_day(from, LAST_DAY, &calendars);
        let (mut previous, mut seen) = (None, Vec::new());
        for day in std::iter::successors(next(first), |day| next(day + 1)).take(SAMPLE_DAYS) {
            let mut sets: Vec<SlotSet> = Vec::new();
            self.slot_sets(day, &calendars, &mut |slots, trading| {
                sets.extend((!matches!(trading, Trading::Closed(_))).then_some(slots));
            });
            let at = |wall: WallTime| midnight(day) + Second::from(wall);
            let first = sets.iter().map(|slots| at(slots.first_wall())).min();
            let mut gaps: Vec<Second> =
                previous.zip(first).map(|(last, first)| first - last).into_iter().collect();
            previous = sets.iter().map(|slots| at(slots.last_wall())).max().or(previous);
            // Most days repeat an earlier day's slots, and then only the gap from the day before is
            // new.
            let shape: Vec<_> =
                sets.iter().map(|slots| (slots.pattern, slots.lo, slots.hi)).collect();
            if !seen.contains(&shape) {
                seen.push(shape);
                let mut walls: Vec<WallTime> =
                    sets.iter().flat_map(|slots| slots.walls()).collect();
                walls.sort_unstable();
                walls.dedup();
                gaps.extend(walls.windows(2).map(|pair| Second::from(pair[1] - pair[0])));
            }
            if let Some(gap) = gaps.into_iter().min().filter(&too_short) {
                return Some(gap);
            }
        }
        None
    }
}
