//! The dates that runs are for, as they are stored and found.

use std::ops::Range;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp, ToSpan};
use sexton_core::{Run, RunId, RunView, WorkflowId};
use sexton_workflow::{PackedJson, Status, Workflow};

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
pub(crate) fn around(date: Date) -> Range<Timestamp> {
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

    /// The bounds on the runs' `scheduled_for`, if there are any.
    pub fn span(self) -> (Option<Timestamp>, Option<Timestamp>) {
        match self {
            Self::Near(date) => (Some(around(date).start), Some(around(date).end)),
            Self::Far(_) => (None, None),
        }
    }

    /// Adds the condition on the runs `r`, which needs their [`OfDate::span`] too.
    pub fn narrow(self, filter: &mut Filter<'_>) {
        match self {
            Self::Near(date) => {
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
    /// Up to `most` of a workflow's ended runs for a date, latest first.
    pub(crate) fn ended_runs_for(
        &mut self,
        workflow: WorkflowId,
        date: Date,
        status: Option<Status>,
        most: usize,
    ) -> Result<Vec<Run>> {
        let mut found = Vec::new();
        for part in OfDate::both(date) {
            let mut filter = Filter::default();
            filter.and_if("r.workflow_id = ?", Some(workflow));
            filter.and_if("r.status = ?", status.map(<&str>::from));
            let (from, until) = part.span();
            filter.and_if("r.scheduled_for >= ?", from);
            filter.and_if("r.scheduled_for < ?", until);
            part.narrow(&mut filter);
            let sql = format!(
                "SELECT {RUN} FROM runs r WHERE {filter} AND r.phase IS NULL AND r.listed = 1
                 ORDER BY r.scheduled_for DESC, r.id DESC LIMIT {most}"
            );
            found.extend(self.all(&sql, &filter.params, read_run)?);
        }
        found.sort_by_key(|run| std::cmp::Reverse(run.id));
        Ok(found)
    }

    /// The id of a workflow's latest run that has succeeded for a date.
    pub fn success(&mut self, workflow: &str, date: Date) -> Result<Option<RunId>> {
        let Some(workflow) = self.workflow_ids(&[workflow], &[])?.into_values().next() else {
            return Ok(None);
        };
        Ok(self
            .ended_runs_for(workflow, date, Some(Status::Succeeded), 1)?
            .first()
            .map(|run| run.id))
    }

    pub(crate) fn success_payload(
        &mut self,
        workflow: &str,
        date: Date,
    ) -> Result<Option<PackedJson>> {
        let found = self.success(workflow, date)?;
        let found = self.runs_by_id(found.as_slice())?.pop();
        found.map(|it| self.payload(&it.view(), &it.definition)).transpose()
    }

    /// What other workflows learn of a stored run that has ended. `definition` is its own version.
    pub fn payload(&mut self, run: &RunView, definition: &Workflow) -> Result<PackedJson> {
        let outputs = self.outputs(run.id, definition.outputs_step().as_slice())?;
        Ok(sexton_core::payload(run, outputs.into_values().next()))
    }
}
