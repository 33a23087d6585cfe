//! A schedule's row on a timeline: its past runs and its future slots on one axis.

mod axis;
mod bands;
mod load;
mod pauses;

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::{Cause, PeriodStatus, Run, TriggerState};
use sexton_time::Calendars;
use sexton_workflow::{Status, Workflow};
use utoipa::ToSchema;

pub use self::axis::Axis;
pub use self::bands::{Band, BandKind, bands};
pub use self::load::Load;
pub use self::pauses::trigger_bands;
use crate::happened::schedule_during;
use crate::{Preview, Query, RunHistory};

/// A row with more runs and upcoming slots than this is drawn in buckets.
pub const MAX_MARKS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MarkKind {
    Run,
    Upcoming,
    /// Slots that a calendar drops.
    Skipped,
    /// Slots that a calendar moves, at their own time.
    Shifted,
}

/// One run or slot, or several alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Mark {
    pub kind: MarkKind,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// For several: the last of them, or the end of their bucket.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
    pub count: u64,
    pub status: Option<Status>,
    pub run_id: Option<i64>,
    pub cause: Option<Cause>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub shifted_from: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub shifted_to: Option<Timestamp>,
    pub note: Option<String>,
}

impl Mark {
    fn new(kind: MarkKind, at: Timestamp, last: Timestamp, count: u64) -> Self {
        let until = (last > at).then_some(last);
        let (status, run_id, cause, shifted_from, shifted_to, note) = Default::default();
        Self { kind, at, until, count, status, run_id, cause, shifted_from, shifted_to, note }
    }

    /// `status` is the one that the run shows.
    pub fn of_run(run: &Run, status: Status) -> Self {
        let (last, count) = run.stretch.map_or((run.scheduled_for, 1), |it| (it.last, it.count));
        Self {
            status: Some(status),
            run_id: Some(run.id),
            cause: Some(run.cause),
            shifted_from: run.stands_for.first().copied(),
            note: run.message.clone(),
            ..Self::new(MarkKind::Run, run.scheduled_for, last, count)
        }
    }

    /// The runs of one bucket that have one status.
    pub fn of_runs(axis: &Axis, bucket: usize, status: Status, count: u64) -> Self {
        Self::of_bucket(axis, bucket, Some(status), count)
    }

    /// A bucket's runs of one status or, without a status, its upcoming slots.
    fn of_bucket(axis: &Axis, bucket: usize, status: Option<Status>, count: u64) -> Self {
        let kind = if status.is_some() { MarkKind::Run } else { MarkKind::Upcoming };
        let [at, until] = [bucket, bucket + 1].map(|edge| axis.edges()[edge]);
        Self { status, ..Self::new(kind, at, until, count) }
    }
}

impl Preview<'_> {
    /// The marks of a live preview's only schedule, in order, and whether they are in buckets.
    /// `runs` are its runs on the axis, and may be in buckets if they are more than [`MAX_MARKS`].
    /// `diverted` comes from [`diverted_slots`].
    pub fn marks(&self, axis: &Axis, runs: Vec<Mark>, diverted: Vec<Mark>) -> (Vec<Mark>, bool) {
        let (span, counts) = (axis.span(), self.count_between(axis.edges()));
        let records = |mark: &Mark| if mark.run_id.is_some() { 1 } else { mark.count };
        let bucketed =
            runs.iter().map(records).chain(counts.iter().copied()).sum::<u64>() > MAX_MARKS as u64;
        let mut marks = diverted;
        // These marks follow today's calendars. Where a run exists, the calendars were different.
        marks.retain(|mark| {
            let own = mark.at..=mark.until.unwrap_or(mark.at);
            !runs.iter().any(|run| own.contains(&run.at))
        });
        if bucketed {
            let mut totals = BTreeMap::new();
            for run in runs {
                *totals.entry((axis.bucket_of(run.at), run.status)).or_default() += run.count;
            }
            let upcoming = counts.into_iter().enumerate().filter(|(_, count)| *count > 0);
            totals.extend(upcoming.map(|(bucket, count)| ((bucket, None), count)));
            let mark = |((bucket, status), count)| Mark::of_bucket(axis, bucket, status, count);
            marks.extend(totals.into_iter().map(mark));
        } else {
            marks.extend(runs);
            let query = Query { from: span.start, until: Some(span.end), limit: MAX_MARKS };
            marks.extend(self.upcoming(query).into_iter().map(|slot| Mark {
                shifted_from: slot.shifted_from.map(|from| from.instant()),
                note: slot.note,
                ..Mark::new(MarkKind::Upcoming, slot.at.instant(), slot.at.instant(), 1)
            }));
        }
        marks.sort_by_key(|mark| (mark.at, mark.kind));
        (marks, bucketed)
    }
}

/// The slots that calendars skip or shift while a trigger is active, each by the schedule of its time.
pub fn diverted_slots<R: RunHistory>(
    trigger: &TriggerState,
    current: &Workflow,
    span: &Range<Timestamp>,
    calendars: &Calendars,
    records: &mut R,
) -> Result<Vec<Mark>, R::Error> {
    let mut marks = Vec::new();
    for period in trigger.periods() {
        let (from, until) = (period.from.max(span.start), period.until.min(span.end));
        if period.status != PeriodStatus::Active || from >= until {
            continue;
        }
        let schedule = schedule_during(&period, trigger, current, records)?;
        let Some(schedule) = schedule.and_then(|it| it.without_run_times(&period.paused_times))
        else {
            continue;
        };
        marks.extend(schedule.skipped(from, until, calendars).map(|skip| Mark {
            note: Some(skip.message),
            ..Mark::new(MarkKind::Skipped, skip.at, skip.last, skip.count)
        }));
        marks.extend(schedule.shifted(from, until, calendars).map(|shift| Mark {
            shifted_to: Some(shift.to),
            note: Some(shift.message),
            ..Mark::new(MarkKind::Shifted, shift.at, shift.last, shift.count)
        }));
    }
    Ok(marks)
}
