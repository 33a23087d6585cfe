//! Looking ahead from a cursor, without moving it.

use jiff::Timestamp;

use super::{Cursor, scan::Scan};
use crate::{
    Calendars, Schedule, Slot,
    calendar::business::REACH,
    day::{DAY, Second, ceil, timestamp},
    schedule::fate::Fate,
    track::{Tally, Track},
};

const MOST_SHAPES: usize = 16;

impl Cursor {
    /// Every slot whose own time is before this is settled.
    pub fn position(&self) -> Timestamp {
        timestamp(self.next)
    }

    /// The cursor as it will be at `instant`, if nothing changes until then.
    pub fn as_of(&self, instant: Timestamp, schedule: &Schedule, calendars: &Calendars) -> Self {
        // Nothing that a cursor remembers reaches further than a shift does.
        if ceil(instant).saturating_sub(self.next) > 2 * Second::from(REACH * DAY) {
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
        Scan::new(self, schedule, calendars).until(end - 1, |lane| {
            if matches!(lane.fate, Fate::Uncovered(_)) {
                return;
            }
            lane.landings(schedule, |track| {
                let mut rest = track.during(start..end);
                while let Some(track) = rest {
                    let first = track.first();
                    let next = edges.partition_point(|edge| *edge <= first);
                    pieces.extend(track.during(first..edges[next]).map(|piece| (next - 1, piece)));
                    rest = track.during(edges[next]..end);
                }
            });
        });
        pieces.sort_by_key(|(place, _)| *place);
        let mut counts = vec![0; edges.len() - 1];
        // Laying patterns over one another is slow, and most days repeat an earlier one.
        let mut known: Vec<(Vec<Track>, u64)> = Vec::new();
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
                    let count = Tally::of(shape.clone()).map_or(0, |tally| tally.count);
                    known.extend((known.len() < MOST_SHAPES).then_some((shape, count)));
                    count
                }
            };
        }
        counts
    }
}
