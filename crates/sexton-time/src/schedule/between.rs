//! `every` with `between`: an interval that starts afresh each day.
//!
//! The range's two ends follow the fixed-time rule, and the slots between them follow real time.

use std::{fmt, str::FromStr};

use crate::{
    Error, Weekdays, Zone,
    day::{DAY, Day, Second, WallTime, time_of, wall_of, weekday_of},
    format_time, parse_time,
    pattern::Pattern,
    slot_set::SlotSet,
    text::{quoted, serde_as_text},
    zone::DayClock,
};

/// Two times of day, both included: `09:00-17:00`. One that ends before it starts runs overnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TimeRange {
    first: WallTime,
    /// Counted from the same midnight as `first`, so an overnight range ends past `DAY`.
    last: WallTime,
}

impl TimeRange {
    /// The two ends as they are written.
    pub(super) fn ends(self) -> [String; 2] {
        let [first, last] = [self.first, self.last].map(|wall| format_time(time_of(wall)));
        [first, if self.last - self.first == DAY { "24:00".to_owned() } else { last }]
    }

    pub(super) fn is_overnight(self) -> bool {
        self.last > DAY
    }

    /// Visits the slots that fall on `day`, whichever day their range began on.
    pub(super) fn slot_sets(
        self,
        (period, days): (Second, Weekdays),
        (day, clock): (Day, DayClock),
        zone: &Zone,
        visit: &mut dyn FnMut(SlotSet),
    ) {
        // A clock change at midnight can move an end of a range onto the day next to it.
        let reach = Day::from(clock.change != Second::MAX);
        for began in day - self.last / DAY - reach..=day + reach {
            if !days.contains(weekday_of(began)) {
                continue;
            }
            let [first, last] = [self.first, self.last]
                .map(|wall| zone.clock(began + wall / DAY).resolve(wall % DAY));
            let steps = |midnight: Second| Pattern::Step {
                first: (first - midnight).rem_euclid(period),
                period,
            };
            SlotSet::real(steps, clock)
                .filter_map(|it| it.during(first..last + 1))
                .for_each(&mut *visit);
        }
    }

    /// The shortest time between two slots on the wall clock.
    pub(super) fn shortest_gap(self, period: Second, days: Weekdays) -> Second {
        let used = Second::from(self.last - self.first) / period * period;
        let to_the_next = days.iter().filter_map(|day| {
            (1..=7).find(|ahead: &Second| days.contains(day.wrapping_add(*ahead)))
        });
        let to_the_next = to_the_next.map(|ahead| ahead * Second::from(DAY) - used);
        // A day's last slot may be the next day's first, and they are then one.
        to_the_next
            .chain((used > 0).then_some(period))
            .filter(|gap| *gap > 0)
            .min()
            .unwrap_or(period)
    }
}

impl FromStr for TimeRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |why: &str| Error::invalid(format!("{} {why}", quoted(text)));
        let ends = ["-", "–", "—", "..", " to ", " and "].iter().find_map(|it| text.split_once(it));
        let (first, last) =
            ends.ok_or_else(|| refuse("is not a range of times; write it like `09:00-17:00`"))?;
        let first = wall_of(parse_time(first)?);
        let last = if last.trim() == "24:00" { DAY } else { wall_of(parse_time(last)?) };
        if first == last {
            return Err(refuse("ends when it starts; a whole day is `00:00-24:00`"));
        }
        Ok(Self { first, last: if last < first { last + DAY } else { last } })
    }
}

impl fmt::Display for TimeRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.ends().join("-"))
    }
}

serde_as_text!(TimeRange);
