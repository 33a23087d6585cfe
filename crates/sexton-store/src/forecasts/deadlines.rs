//! Stored deadlines, and the time of the last look at them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sexton_core::WorkflowId;
use sexton_core::forecast::DeadlineRecord;
use sexton_workflow::Projects;

use crate::db::{BulkKind, Filter, Param, Row, bulk, json};
use crate::runs::dates::days;
use crate::runs::purge::CHUNK;
use crate::{Db, Result, Setting, params};

bulk!(DEADLINES: "deadlines" ["workflow_id", "date", "trigger_id", "own_slot", "slot", "due", "is_late", "is_resolved", "body"]
BulkKind::Insert(
    "ON CONFLICT (workflow_id, date, trigger_id, own_slot)
     DO UPDATE SET slot = excluded.slot, due = excluded.due, is_late = excluded.is_late,
         is_resolved = excluded.is_resolved, body = excluded.body"
));

pub enum DeadlineChange {
    Put(DeadlineRecord),
    Remove(DeadlineRecord),
}

/// The workflows with a deadline that a schedule led to at the last look.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Watched(pub BTreeSet<WorkflowId>);

impl Setting for Watched {
    const NAME: &'static str = "watched_deadlines";
}

fn key(workflow: WorkflowId, deadline: &DeadlineRecord) -> [Param<'static>; 4] {
    let (trigger, date, slot) = deadline.key();
    params![workflow, days(date), trigger, slot.unwrap_or_default()]
}

fn read(row: &Row<'_>) -> Result<(WorkflowId, DeadlineRecord)> {
    Ok((row.get(0)?, row.json(1)?))
}

impl Db {
    pub fn last_look(&mut self) -> Result<Option<Timestamp>> {
        self.one("SELECT at FROM last_look", &[], |row| row.get(0))
    }

    /// The deadlines that a look may change: see [`sexton_core::forecast::WorkflowSnapshot`].
    pub fn open_deadlines(
        &mut self,
        last_look: Timestamp,
    ) -> Result<Vec<(WorkflowId, DeadlineRecord)>> {
        let sql = "SELECT workflow_id, body FROM deadlines WHERE is_resolved = 0
            UNION ALL SELECT workflow_id, body FROM deadlines WHERE slot > $1 AND is_resolved + 0 = 1";
        self.all(sql, &params![last_look], read)
    }

    /// The unresolved deadlines that are at risk or missed, each with the name of its workflow.
    /// Those that fall due nearest to now come first.
    pub fn late_deadlines(
        &mut self,
        projects: &Projects,
        now: Timestamp,
        most: usize,
    ) -> Result<Vec<(String, DeadlineRecord)>> {
        let mut filter = Filter::default();
        filter.and("is_resolved = 0 AND is_late = 1 AND name IS NOT NULL");
        filter.and_in("project", projects);
        let (now, most) = (filter.param(now), filter.param(most));
        let sql = format!(
            "SELECT name, deadlines.body FROM deadlines JOIN workflows ON id = workflow_id
             WHERE {filter} ORDER BY abs(due - {now}), name LIMIT {most}"
        );
        self.all(&sql, &filter.params, |row| Ok((row.get(0)?, row.json(1)?)))
    }

    pub fn deadlines_for(
        &mut self,
        workflows: &[WorkflowId],
        date: Date,
    ) -> Result<Vec<(WorkflowId, DeadlineRecord)>> {
        let sql =
            "SELECT workflow_id, body FROM deadlines WHERE workflow_id = ANY($1) AND date = $2";
        self.all(sql, &params![workflows, days(date)], read)
    }

    /// Stores a look that began from the one at `last`, unless another node has stored one since.
    /// Returns whether it did. `now` is `None` once there is nothing left to look at, and `watched`
    /// if it has not changed.
    pub fn store_look(
        &mut self,
        (last, now): (Option<Timestamp>, Option<Timestamp>),
        changes: &[(WorkflowId, DeadlineChange)],
        watched: Option<&Watched>,
    ) -> Result<bool> {
        let changed = match (last, now) {
            (None, _) => self.execute(
                "INSERT INTO last_look VALUES (1, $1) ON CONFLICT DO NOTHING",
                &params![now],
            )?,
            (_, None) => self.execute("DELETE FROM last_look WHERE at = $1", &params![last])?,
            _ => self.execute("UPDATE last_look SET at = $2 WHERE at = $1", &params![last, now])?,
        };
        if changed == 0 {
            return Ok(false);
        }
        watched.map_or(Ok(()), |watched| self.put_setting(watched))?;
        let mut rows = Vec::new();
        for (workflow, change) in changes {
            match change {
                DeadlineChange::Put(deadline) => {
                    rows.extend(key(*workflow, deadline));
                    rows.extend([
                        deadline.slot.into(),
                        deadline.due.into(),
                        deadline.state.is_late().into(),
                        deadline.is_resolved.into(),
                        json(deadline)?,
                    ]);
                }
                DeadlineChange::Remove(deadline) => {
                    let sql = "DELETE FROM deadlines WHERE workflow_id = $1 AND date = $2 AND trigger_id = $3 AND own_slot = $4";
                    self.execute(sql, &key(*workflow, deadline))?;
                }
            }
        }
        self.bulk(&DEADLINES, &rows).map(|()| true)
    }

    /// Deletes a chunk of the resolved deadlines of old slots. Returns whether there may be more.
    pub fn expire_deadlines(&mut self, before: Timestamp) -> Result<bool> {
        let sql = "DELETE FROM deadlines WHERE (workflow_id, date, trigger_id, own_slot) IN
            (SELECT workflow_id, date, trigger_id, own_slot FROM deadlines WHERE slot < $1 AND is_resolved + 0 = 1 LIMIT $2)";
        Ok(self.execute(sql, &params![before, CHUNK])? == CHUNK as u64)
    }
}
