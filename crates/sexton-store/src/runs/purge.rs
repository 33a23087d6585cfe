//! Deletes the history of deleted workflows and triggers, a little at a time.

use sexton_core::{RunId, WorkflowId};

use super::keys::LASTING_KEY;
use crate::db::Filter;
use crate::{Db, Result, params};

/// How many rows one transaction deletes. Few enough that due work never waits long for the writer.
pub(crate) const CHUNK: usize = 500;

impl Db {
    /// Marks the present runs of a workflow, or of one of its triggers, for [`Db::purge`] to delete.
    pub(crate) fn begin_purge(
        &mut self,
        workflow: WorkflowId,
        trigger: Option<&str>,
    ) -> Result<()> {
        let sql = "INSERT INTO purges (workflow_id, trigger_id, through_run_id) SELECT $1, $2, coalesce(max(id), 0) FROM runs";
        self.execute(sql, &params![workflow, trigger]).map(drop)
    }

    /// Deletes one chunk of marked history. Returns whether there was any.
    pub fn purge(&mut self) -> Result<bool> {
        let sql = "SELECT id, workflow_id, trigger_id, through_run_id FROM purges ORDER BY id LIMIT 1 FOR UPDATE";
        let read =
            |row: &crate::db::Row<'_>| Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?));
        let Some((id, workflow, trigger, through)): Option<(i64, i64, Option<String>, i64)> =
            self.one(sql, &[], read)?
        else {
            return Ok(false);
        };
        let mut filter = Filter::default();
        filter.and_if("workflow_id = ?", Some(workflow));
        filter.and_if("id + 0 <= ?", Some(through));
        filter.and_if("trigger_id = ?", trigger.as_ref());
        let runs = self.all(
            &format!("SELECT id FROM runs WHERE {filter} LIMIT {CHUNK}"),
            &filter.params,
            |row| row.get(0),
        )?;
        if !self.delete_runs(&runs)? && runs.len() < CHUNK {
            self.execute("DELETE FROM purges WHERE id = $1", &params![id])?;
            if trigger.is_none() {
                self.delete_definitions("workflow_id = $1", &params![workflow])?;
                self.execute("DELETE FROM run_keys WHERE workflow_id = $1", &params![workflow])?;
                self.execute(
                    "DELETE FROM joined_dates WHERE workflow_id = $1",
                    &params![workflow],
                )?;
                self.execute("DELETE FROM begun_steps WHERE workflow_id = $1", &params![workflow])?;
                self.clear_saved_state(workflow, None)?;
                self.execute("DELETE FROM workflows WHERE id = $1", &params![workflow])?;
            }
        }
        Ok(true)
    }

    /// Deletes runs. If they have long logs, or many items, artifacts or calls, it deletes only a
    /// chunk of those and returns true, and must then be called again.
    pub fn delete_runs(&mut self, runs: &[RunId]) -> Result<bool> {
        let sql =
            "DELETE FROM logs WHERE id IN (SELECT id FROM logs WHERE run_id = ANY($1) LIMIT $2)";
        if self.execute(sql, &params![runs, CHUNK])? == CHUNK as u64
            || self.delete_artifacts(runs)?
            || self.delete_calls(runs)?
            || self.delete_items(runs, CHUNK)?
        {
            return Ok(true);
        }
        self.execute("DELETE FROM executions WHERE run_id = ANY($1)", &params![runs])?;
        self.execute("DELETE FROM requesters WHERE run_id = ANY($1)", &params![runs])?;
        self.execute("DELETE FROM run_data WHERE run_id = ANY($1)", &params![runs])?;
        let sql = "DELETE FROM run_keys WHERE run_id = ANY($1) AND key NOT LIKE $2 || '%'";
        self.execute(sql, &params![runs, LASTING_KEY])?;
        self.execute("DELETE FROM runs WHERE id = ANY($1)", &params![runs]).map(|_| false)
    }
}
