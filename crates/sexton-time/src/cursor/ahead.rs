//! Looking ahead from a cursor, without moving it.

use jiff::Timestamp;

use super::{Cursor, scan::Scan};
use crate::{
    Calendars, Schedule, Slot,
    calendar::business::MAX_SHIFT_DAYS,
    day::{DAY, Second, ceil, timestamp},
    schedule::outcome::Outcome,
    slot_set::{SlotSet, SlotSummary},
};

const MAX_SHAPES: usize = 16;

impl Cursor {
    /// Every slot whose own time is before this is settled.
    pub fn position(&self) -> Timestamp {
        timestamp(self.next)
    }

    /// The cursor as it will be at `instant`, if nothing changes until then.
    pub fn as_of(&self, instant: Timestamp, schedule: &Schedule, calendars: &Calendars) -> Self {
        // Nothing that a cursor remembers reaches further than a shift does.
        if ceil(instant).saturating_sub(self.next) > 2 * Second::from(MAX_SHIFT_DAYS * DAY) {
            return Self::covering(schedule, instant, calendars);
        }
        let mut cursor = self.clone();
        cursor.advance(schedule, calendars, ceil(instant));
        cursor
    }

    /// The slots that it will give and that the calendars cover, in order.
    pub fn into_slots(
        mut self,
        schedule: &Schedule,
        calendars: &Calendars,
    ) -> impl Iterator<Item = Slot> {
        std::iter::from_fn(move || self.take_covered(schedule, calendars)).fuse()
    }

    /// How many of those slots lie between each of the rising `edges` and the next. The cost grows
    /// with days and edges, not slots.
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
        // Laying patterns over one another is slow, and most days repeat an earlier one.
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
