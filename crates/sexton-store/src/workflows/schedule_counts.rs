//! How many schedules are in each state, for the overview.

use sexton_workflow::{Projects, TriggerKind};

use super::summary::counted_as;
use crate::db::Filter;
use crate::{Db, Result, TriggerCounts};

/// How many workflows are read in full at a time.
const CHUNK: usize = 500;

impl Db {
    /// Counts schedules alone. An active schedule of a paused workflow or project counts as paused,
    /// as none of its runs start.
    pub fn schedule_counts(
        &mut self,
        projects: &Projects,
        is_project_paused: impl Fn(&str) -> bool,
    ) -> Result<TriggerCounts> {
        let mut counts = TriggerCounts::default();
        let mut add = |held: bool, [active, paused, stopped, ended]: [u64; 4]| {
            *(if held { &mut counts.paused } else { &mut counts.active }) += active;
            counts.paused += paused;
            counts.stopped += stopped;
            counts.ended += ended;
        };
        let mut filter = Filter::default();
        filter.and("name IS NOT NULL");
        filter.and_in("project", projects);

        // The row of a workflow that has only schedules already holds its counts.
        let sums = ["active", "paused", "stopped", "ended"]
            .map(|state| format!("CAST(sum({state}_triggers) AS BIGINT)"))
            .join(", ");
        let sql = format!(
            "SELECT project, paused, {sums} FROM workflows
             WHERE {filter} AND trigger_kinds = '[schedule]' GROUP BY project, paused"
        );
        self.each(&sql, &filter.params, |row| {
            let held = is_project_paused(row.get(0)?) || row.get::<bool>(1)?;
            add(held, [row.get(2)?, row.get(3)?, row.get(4)?, row.get(5)?]);
            Ok(())
        })?;

        let sql = format!(
            "SELECT id FROM workflows WHERE {filter} AND trigger_kinds <> ''
             AND trigger_kinds <> '[schedule]' AND trigger_kinds LIKE '%[schedule]%'"
        );
        for ids in self.all(&sql, &filter.params, |row| row.get::<i64>(0))?.chunks(CHUNK) {
            for stored in self.workflows_by_id(ids)? {
                let held = stored.state.pause.is_some() || is_project_paused(&stored.state.project);
                let schedules = stored.state.triggers.iter().filter(|trigger| {
                    let definition = trigger.definition(&stored.current);
                    definition.is_some_and(|it| matches!(it.kind, TriggerKind::Schedule(_)))
                });
                for schedule in schedules {
                    let mut one = [0; 4];
                    one[counted_as(schedule.status())] = 1;
                    add(held, one);
                }
            }
        }
        Ok(counts)
    }
}
