//! Looking ahead from a cursor, without moving it.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::Date};

use super::{Cursor, scan::Scan};
use crate::{
    Calendars, Schedule, Slot,
    calendar::business::MAX_SHIFT_DAYS,
    day::{DAY, Second, ceil, date_of, timestamp},
    schedule::outcome::Outcome,
    slot_set::{SlotSet, SlotSummary},
};

/// How many distinct combinations of overlapping slot sets `count_between` caches the count of.
const MAX_SHAPES: usize = 16;

/// The slots that run on one day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DaySlots {
    /// When the first runs.
    pub first: Timestamp,
    /// When the last runs.
    pub last: Timestamp,
    /// How many there are.
    pub count: u64,
}

impl Cursor {
    /// Summarises the slots of [`into_slots`](Self::into_slots) before `until`, by the schedule's
    /// own days. The cost grows with days, not slots.
    pub fn by_day(
        &self,
        until: Timestamp,
        schedule: &Schedule,
        calendars: &Calendars,
    ) -> BTreeMap<Date, DaySlots> {
        let (until, mut days) = (ceil(until), BTreeMap::<_, Vec<_>>::new());
        Scan::new(self, schedule, calendars).until(until - 1, |group| {
            let day = match group.outcome {
                Outcome::Kept => group.day,
                Outcome::Shifted(to) => to,
                _ => return,
            };
            group.after_shift(schedule, |slots| {
                days.entry(day).or_default().extend(slots.during(self.next..until))
            });
        });
        let summarised = days.into_iter().filter_map(|(day, sets)| {
            let SlotSummary { first, last, count } = SlotSummary::of(sets)?;
            Some((date_of(day), DaySlots { first: timestamp(first), last: timestamp(last), count }))
        });
        summarised.collect()
    }

    /// Returns the cursor's position. Every slot whose unshifted time is before it is settled, or
    /// is waiting for the day that it was shifted to.
    pub fn position(&self) -> Timestamp {
        timestamp(self.next)
    }

    /// Returns the cursor as it will be at `instant`, if the schedule and calendars do not change.
    pub fn as_of(&self, instant: Timestamp, schedule: &Schedule, calendars: &Calendars) -> Self {
        // A cursor's records reach no further than a shift does, so this far ahead none of them
        // matters.
        if ceil(instant).saturating_sub(self.next) > 2 * Second::from(MAX_SHIFT_DAYS * DAY) {
            return Self::covering(schedule, instant, calendars);
        }
        let mut cursor = self.clone();
        cursor.advance(schedule, calendars, ceil(instant));
        cursor
    }

    /// Iterates over the coming slots in order, leaving out those for which a calendar has no data.
    pub fn into_slots(
        mut self,
        schedule: &Schedule,
        calendars: &Calendars,
    ) -> impl Iterator<Item = Slot> {
        std::iter::from_fn(move || self.take_covered(schedule, calendars)).fuse()
    }

    /// Counts the slots of [`into_slots`](Self::into_slots) between each pair of neighbouring
    /// `edges`, which must be sorted. The cost grows with days and edges, not slots.
    pub fn count_between(
        &self,
        edges: &[Timestamp],
        schedule: &Schedule,
        calendars: &Calendars,
    ) -> Vec<u64> {
        let edges: Vec<Second> = edges.iter().copied().map(ceil).collect();
        let [start, .., end] = edges[..] else { return Vec::new() };
        let mut pieces = Vec::new();
        Scan::new(self, schedule, calendars).until(end - 1, |group| {
            if matches!(group.outcome, Outcome::Uncovered(_)) {
                return;
            }
            group.after_shift(schedule, |slots| {
                let mut rest = slots.during(start..end);
                while let Some(slots) = rest {
                    let first = slots.first();
                    let next = edges.partition_point(|edge| *edge <= first);
                    pieces.extend(slots.during(first..edges[next]).map(|piece| (next - 1, piece)));
                    rest = slots.during(edges[next]..end);
                }
            });
        });
        pieces.sort_by_key(|(place, _)| *place);
        let mut counts = vec![0; edges.len() - 1];
        // Counting overlapping patterns is slow, and most days repeat an earlier one, so cache the
        // counts.
        let mut known: Vec<(Vec<SlotSet>, u64)> = Vec::new();
        for together in pieces.chunk_by(|a, b| a.0 == b.0) {
            let place = together[0].0;
            if let [(_, only)] = together {
                counts[place] = only.count();
                continue;
            }
            let shape: Vec<_> = together.iter().map(|(_, it)| it.moved_by(-edges[place])).collect();
            counts[place] = match known.iter().find(|(other, _)| *other == shape) {
                Some((_, count)) => *count,
                None => {
                    let count = SlotSummary::of(shape.clone()).map_or(0, |summary| summary.count);
                    known.extend((known.len() < MAX_SHAPES).then_some((shape, count)));
                    count
                }
            };
        }
        counts
    }
}
