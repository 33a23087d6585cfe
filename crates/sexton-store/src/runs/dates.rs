//! The dates that runs are for, as they are stored and found.

use std::ops::Range;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp, ToSpan};
use sexton_core::{Run, WorkflowId};

use super::{RUN, read_run};
use crate::db::Filter;
use crate::{Db, Result};

const EPOCH: Date = Date::constant(1970, 1, 1);
const DAY_MICROS: i64 = 86_400_000_000;

/// A date as columns have it.
pub(crate) fn days(date: Date) -> i64 {
    date.duration_since(EPOCH).as_hours() / 24
}

pub(crate) fn date_from(days: i64) -> Date {
    EPOCH.saturating_add(days.days())
}

/// The instants at which it is that date in some time zone.
fn around(date: Date) -> Range<Timestamp> {
    let hours = |hours| {
        let since = SignedDuration::from_hours(days(date) * 24 + hours);
        Timestamp::UNIX_EPOCH.saturating_add(since).unwrap_or_default()
    };
    hours(-14)..hours(36)
}

/// The values of a run's columns `date` and `far_date`.
pub(super) fn columns(run: &Run) -> [Option<i64>; 2] {
    [run.date, run.date.filter(|date| !around(*date).contains(&run.scheduled_for))]
        .map(|it| it.map(days))
}

/// The two ways to find the runs for a date. Each run is found in exactly one.
#[derive(Clone, Copy)]
pub(super) enum OfDate {
    Near(Date),
    Far(Date),
}

impl OfDate {
    pub fn both(date: Date) -> [Self; 2] {
        [Self::Near(date), Self::Far(date)]
    }

    /// Adds the conditions on the runs `r`.
    pub fn narrow(self, filter: &mut Filter<'_>) {
        match self {
            Self::Near(date) => {
                filter.and_if("r.scheduled_for >= ?", Some(around(date).start));
                filter.and_if("r.scheduled_for < ?", Some(around(date).end));
                // A run of format 1 counts under its date in UTC.
                let condition = format!("coalesce(r.date, r.scheduled_for / {DAY_MICROS}) = ?");
                filter.and_if(&condition, Some(days(date)));
            }
            Self::Far(date) => {
                filter.and_if("r.id IN (SELECT id FROM runs WHERE far_date = ?)", Some(days(date)))
            }
        }
    }
}

impl Db {
    /// A workflow's latest run that has succeeded for a date.
    pub fn success(&mut self, workflow: WorkflowId, date: Date) -> Result<Option<Run>> {
        let mut found = Vec::new();
        for part in OfDate::both(date) {
            let mut filter = Filter::default();
            filter.and_if("r.workflow_id = ?", Some(workflow));
            part.narrow(&mut filter);
            let sql = format!(
                "SELECT {RUN} FROM runs r WHERE {filter} AND r.status = 'succeeded' AND r.listed = 1
                 ORDER BY r.scheduled_for DESC LIMIT 1"
            );
            found.extend(self.one(&sql, &filter.params, read_run)?);
        }
        Ok(found.into_iter().max_by_key(|run| run.id))
    }
}
