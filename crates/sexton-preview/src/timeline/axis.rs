//! A timeline's axis, cut into buckets.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp, ToSpan};
use sexton_time::Zone;

const MAX_BUCKETS: i64 = 200;
/// The lengths that a bucket may have, in minutes.
const STEPS: [i64; 7] = [1, 5, 15, 60, 180, 360, 1440];

/// The edges of the buckets, rising. There are at least two.
#[derive(Clone, Debug)]
pub struct Axis(Vec<Timestamp>);

impl Axis {
    /// Buckets are as short as their number allows, and begin at round times in `zone`.
    pub fn new(span: Range<Timestamp>, zone: &Zone) -> Self {
        let minutes = span.end.duration_since(span.start).as_mins();
        let step = STEPS.into_iter().find(|step| minutes <= step * MAX_BUCKETS).unwrap_or(1440);
        let midnight = zone.local(span.start).date().to_datetime(jiff::civil::Time::midnight());
        let round: Box<dyn Iterator<Item = Timestamp>> = if step > 60 {
            Box::new(midnight.series(step.minutes()).map(|local| zone.resolve(local)))
        } else {
            // In real time, so that an hour that is repeated has buckets of its own.
            let next = move |at: &Timestamp| at.checked_add(SignedDuration::from_mins(step)).ok();
            Box::new(std::iter::successors(Some(zone.resolve(midnight)), next))
        };
        let inner = round.skip_while(|at| *at <= span.start).take_while(|at| *at < span.end);
        Self([span.start].into_iter().chain(inner).chain([span.end]).collect())
    }

    pub fn edges(&self) -> &[Timestamp] {
        &self.0
    }

    pub fn span(&self) -> Range<Timestamp> {
        self.0[0]..self.0[self.buckets()]
    }

    pub fn buckets(&self) -> usize {
        self.0.len() - 1
    }

    /// The bucket that holds `at`, else the nearest.
    pub fn bucket_of(&self, at: Timestamp) -> usize {
        self.0.partition_point(|edge| *edge <= at).clamp(1, self.buckets()) - 1
    }
}
