//! How many triggers each project has, kept up by the passes that change that.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sexton_core::WorkflowId;
use sexton_workflow::Projects;

use crate::db::{BulkKind, Filter, Row, bulk};
use crate::{Db, Param, Result, params};

bulk!(COUNTS: "trigger_counts" ["project", "active", "paused", "stopped", "ended",
    "active_schedules", "paused_schedules", "stopped_schedules", "ended_schedules"] BulkKind::Insert(
    "ON CONFLICT (project) DO UPDATE SET active = trigger_counts.active + excluded.active,
     paused = trigger_counts.paused + excluded.paused, stopped = trigger_counts.stopped + excluded.stopped,
     ended = trigger_counts.ended + excluded.ended,
     active_schedules = trigger_counts.active_schedules + excluded.active_schedules,
     paused_schedules = trigger_counts.paused_schedules + excluded.paused_schedules,
     stopped_schedules = trigger_counts.stopped_schedules + excluded.stopped_schedules,
     ended_schedules = trigger_counts.ended_schedules + excluded.ended_schedules"
));

/// The four counts of triggers, and then the four of schedules.
type Counts = [i64; 8];

/// How many triggers are in each state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct TriggerCounts {
    pub active: u64,
    pub paused: u64,
    /// Disabled, or in need of attention.
    pub stopped: u64,
    pub ended: u64,
}

/// Reads a row that has the columns of [`COUNTS`].
fn read<'a>(row: &Row<'a>) -> Result<(&'a str, Counts)> {
    let mut counts = Counts::default();
    for (column, count) in (1..).zip(&mut counts) {
        *count = row.get(column)?;
    }
    Ok((row.get(0)?, counts))
}

fn add(sums: &mut Counts, sign: i64, counts: Counts) {
    sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += sign * count);
}

/// Adjusts the counts for a change to some locked workflows: it subtracts their triggers before the
/// change, and adds them after it.
pub(crate) struct Recount<'a> {
    workflows: &'a [WorkflowId],
    changes: BTreeMap<String, Counts>,
}

impl<'a> Recount<'a> {
    /// Call it before the rows change.
    pub fn begin(db: &mut Db, workflows: &'a [WorkflowId]) -> Result<Self> {
        let mut recount = Self { workflows, changes: BTreeMap::new() };
        recount.add(db, -1).map(|()| recount)
    }

    pub fn finish(mut self, db: &mut Db) -> Result<()> {
        self.add(db, 1)?;
        let changes = self.changes.iter().filter(|(_, change)| **change != Counts::default());
        let rows = changes.flat_map(|(project, change)| {
            params![project].into_iter().chain(change.map(Param::from))
        });
        db.bulk(&COUNTS, &rows.collect::<Vec<_>>())
    }

    fn add(&mut self, db: &mut Db, sign: i64) -> Result<()> {
        if self.workflows.is_empty() {
            return Ok(());
        }
        let sql =
            "SELECT project, active_triggers, paused_triggers, stopped_triggers, ended_triggers,
            active_schedules, paused_schedules, stopped_schedules, ended_schedules
            FROM workflows WHERE id = ANY($1)";
        db.each(sql, &params![self.workflows], |row| {
            let (project, counts) = read(row)?;
            add(self.changes.entry(project.into()).or_default(), sign, counts);
            Ok(())
        })
    }
}

impl Db {
    /// Counts all triggers, and then schedules alone. An active schedule of a paused workflow or
    /// project counts as paused, as none of its runs start.
    pub fn trigger_counts(
        &mut self,
        projects: &Projects,
        is_project_paused: impl Fn(&str) -> bool,
    ) -> Result<[TriggerCounts; 2]> {
        let mut filter = Filter::default();
        filter.and_in("project", projects);
        let sql =
            format!("SELECT {} FROM trigger_counts WHERE {filter}", COUNTS.columns.join(", "));
        let mut sums = Counts::default();
        self.each(&sql, &filter.params, |row| {
            let (project, mut counts) = read(row)?;
            if is_project_paused(project) {
                let [.., active, paused, _, _] = &mut counts;
                *paused += std::mem::take(active);
            }
            add(&mut sums, 1, counts);
            Ok(())
        })?;
        Ok([0, 4].map(|first| {
            let [active, paused, stopped, ended] =
                std::array::from_fn(|at| sums[first + at].max(0) as u64);
            TriggerCounts { active, paused, stopped, ended }
        }))
    }
}
