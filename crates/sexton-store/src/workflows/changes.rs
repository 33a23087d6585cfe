//! Adding and deleting workflows, and storing the [`Change`]s that a decision asks for.

use foldhash::HashMap;
use jiff::Timestamp;
use sexton_core::{Change, RunId, WorkflowId};

use crate::db::{BulkKind, bulk, json};
use crate::runs::{APPROVING, DELAYED, QUEUED};
use crate::{Db, DefinitionWrites, Result, params};

bulk!(NEW_WORKFLOWS: "workflows" ["name"] BulkKind::Insert("ON CONFLICT (name) DO NOTHING"));

impl Db {
    /// The ids of the workflows with these names. Those among `saved` are added if they are new.
    pub fn workflow_ids(
        &mut self,
        names: &[&str],
        saved: &[&str],
    ) -> Result<HashMap<String, WorkflowId>> {
        if names.is_empty() {
            return Ok(HashMap::default());
        }
        if !saved.is_empty() {
            let names: Vec<_> = saved.iter().map(|name| (*name).into()).collect();
            self.bulk(&NEW_WORKFLOWS, &names)?;
            // `NOT EXISTS` avoids waiting for another node that is rewriting the same state.
            let sql = "INSERT INTO states (id) SELECT id FROM workflows WHERE name = ANY($1)
                AND NOT EXISTS (SELECT 1 FROM states WHERE id = workflows.id)";
            self.execute(sql, &params![saved])?;
        }
        let sql = "SELECT name, id FROM workflows WHERE name = ANY($1)";
        Ok(self
            .all(sql, &params![names], |row| Ok((row.get(0)?, row.get(1)?)))?
            .into_iter()
            .collect())
    }

    pub fn store_change(
        &mut self,
        workflow: WorkflowId,
        change: Change,
        now: Timestamp,
    ) -> Result<()> {
        match &change {
            Change::Saved { .. } | Change::Follows(_) => {
                let mut writes = DefinitionWrites::default();
                writes.add(self, workflow, change, now)?;
                writes.store(self, now)?;
            }
            // With no `deployed_at`, so that its version is listed once.
            Change::Copied { from, to, workflow: body } => {
                let sql = "INSERT INTO definitions (workflow_id, revision, version, saved_at, saved_by, source, bundle, body)
                    SELECT workflow_id, $3, version, saved_at, saved_by, source, bundle, $4 FROM definitions
                    WHERE workflow_id = $1 AND revision = $2";
                let [a, b, c] = params![workflow, *from, *to];
                self.execute(sql, &[a, b, c, json(body)?])?;
            }
            Change::Versioned { revision, version, by } => {
                let sql = "UPDATE definitions SET version = $3, deployed_at = $4, deployed_by = $5 WHERE workflow_id = $1 AND revision = $2";
                self.execute(sql, &params![workflow, *revision, *version, now, by])?;
            }
            Change::Restored { version, from, by } => {
                let sql =
                    "UPDATE definitions SET restored_at = $3, restored_by = $4, restored_from = $5
                    WHERE workflow_id = $1 AND version = $2";
                self.execute(sql, &params![workflow, *version, now, by, *from])?;
            }
            Change::KeepOutputs { from, to, steps } => {
                self.copy_artifacts(*from, *to)?;
                let sql = "INSERT INTO executions SELECT $2, $4, 0, 0, status, started_at, ended_at, reason, message, output, child
                    FROM executions WHERE run_id = $1 AND step = $3 AND output IS NOT NULL";
                for (earlier, step) in steps {
                    self.execute(sql, &params![*from, *to, *earlier, *step])?;
                }
            }
            Change::SetState { run, date, values } => values
                .iter()
                .try_for_each(|it| self.save_from_run((workflow, *run, *date), it, now))?,
            Change::DropLogs(execution) => self.drop_logs(*execution)?,
            Change::KeepData { from, to } => {
                let sql = "INSERT INTO run_data SELECT $2, inputs, payload FROM run_data WHERE run_id = $1";
                self.execute(sql, &params![*from, *to])?;
            }
            Change::DropOutputs(run) => {
                self.execute(
                    "UPDATE executions SET output = NULL WHERE run_id = $1",
                    &params![*run],
                )?;
                self.execute("DELETE FROM logs WHERE run_id = $1", &params![*run])?;
            }
            Change::DropRun(run) => drop(self.delete_runs(&[*run])?),
            Change::Detached { trigger, before: RunId::MAX } => {
                self.begin_purge(workflow, Some(trigger))?
            }
            Change::Detached { trigger, before } => {
                let sql = "INSERT INTO purges (workflow_id, trigger_id, through_run_id) VALUES ($1, $2, $3)";
                self.execute(sql, &params![workflow, trigger, before - 1])?;
            }
        }
        Ok(())
    }

    /// Frees a deleted workflow's name at once, and leaves its history to be purged.
    pub(super) fn delete_workflow(&mut self, workflow: WorkflowId) -> Result<()> {
        for sql in [
            "UPDATE workflows SET name = NULL, hold = NULL, file = NULL, paused = 0, uses_calendars = 0, has_deadline = 0, links = '',
                active_triggers = 0, paused_triggers = 0, stopped_triggers = 0, ended_triggers = 0,
                active_schedules = 0, paused_schedules = 0, stopped_schedules = 0, ended_schedules = 0 WHERE id = $1",
            "DELETE FROM states WHERE id = $1",
            &format!("UPDATE runs SET phase = NULL, wake_at = NULL, listed = 0
                WHERE phase IN ({DELAYED}, {QUEUED}, {APPROVING}) AND workflow_id = $1"),
            "DELETE FROM followers WHERE workflow_id = $1",
            "UPDATE deadlines SET is_resolved = 1 WHERE is_resolved = 0 AND workflow_id = $1",
            "DELETE FROM refused_deliveries WHERE workflow_id = $1",
        ] {
            self.execute(sql, &params![workflow])?;
        }
        self.begin_purge(workflow, None)
    }
}
