//! How many triggers each project has, kept up by the passes that change that.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sexton_core::WorkflowId;
use sexton_workflow::Projects;

use crate::db::{BulkKind, Filter, Row, bulk};
use crate::{Db, Result, params};

bulk!(COUNTS: "trigger_counts" ["project", "active", "paused", "stopped", "ended"] BulkKind::Insert(
    "ON CONFLICT (project) DO UPDATE SET active = trigger_counts.active + excluded.active,
     paused = trigger_counts.paused + excluded.paused, stopped = trigger_counts.stopped + excluded.stopped,
     ended = trigger_counts.ended + excluded.ended"
));

/// How many triggers are in each state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct TriggerCounts {
    pub active: u64,
    pub paused: u64,
    /// Disabled, or in need of attention.
    pub stopped: u64,
    pub ended: u64,
}

fn four(row: &Row<'_>) -> Result<[i64; 4]> {
    Ok([row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?])
}

/// Adjusts the counts for a change to some locked workflows: it subtracts their triggers before the
/// change, and adds them after it.
pub(crate) struct Recount<'a> {
    workflows: &'a [WorkflowId],
    changes: BTreeMap<String, [i64; 4]>,
}

impl<'a> Recount<'a> {
    /// Call it before the rows change.
    pub fn begin(db: &mut Db, workflows: &'a [WorkflowId]) -> Result<Self> {
        let mut recount = Self { workflows, changes: BTreeMap::new() };
        recount.add(db, -1).map(|()| recount)
    }

    pub fn finish(mut self, db: &mut Db) -> Result<()> {
        self.add(db, 1)?;
        let changes = self.changes.iter().filter(|(_, change)| **change != [0; 4]);
        let rows = changes.flat_map(|(project, [a, b, c, d])| params![project, *a, *b, *c, *d]);
        db.bulk(&COUNTS, &rows.collect::<Vec<_>>())
    }

    fn add(&mut self, db: &mut Db, sign: i64) -> Result<()> {
        if self.workflows.is_empty() {
            return Ok(());
        }
        let sql =
            "SELECT active_triggers, paused_triggers, stopped_triggers, ended_triggers, project
            FROM workflows WHERE id = ANY($1)";
        db.each(sql, &params![self.workflows], |row| {
            let changes = self.changes.entry(row.get(4)?).or_default();
            changes.iter_mut().zip(four(row)?).for_each(|(change, count)| *change += sign * count);
            Ok(())
        })
    }
}

impl Db {
    pub fn trigger_counts(&mut self, projects: &Projects) -> Result<TriggerCounts> {
        let mut filter = Filter::default();
        filter.and_in("project", projects);
        let sums =
            COUNTS.columns[1..].iter().map(|it| format!("CAST(coalesce(sum({it}), 0) AS BIGINT)"));
        let sql = format!(
            "SELECT {} FROM trigger_counts WHERE {filter}",
            Vec::from_iter(sums).join(", ")
        );
        let sums = self.one(&sql, &filter.params, four)?.unwrap_or_default();
        let [active, paused, stopped, ended] = sums.map(|sum| sum.max(0) as u64);
        Ok(TriggerCounts { active, paused, stopped, ended })
    }
}
