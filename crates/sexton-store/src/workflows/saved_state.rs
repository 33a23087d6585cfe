//! A workflow's saved state: the values that its steps save for later steps and runs.

use jiff::Timestamp;
use jiff::civil::Date;
use sexton_core::{RunId, WorkflowId};
use sexton_workflow::PackedJson;

use crate::runs::dates::{date_from, days};
use crate::{Db, Result, params};

#[derive(Clone, Debug)]
pub struct SavedValue {
    pub name: String,
    pub value: PackedJson,
    /// The date of the last run that saved it.
    pub date: Option<Date>,
    pub saved_at: Timestamp,
    /// The run that saved it, unless somebody has set it since.
    pub run: Option<RunId>,
    pub saved_by: Option<String>,
}

impl Db {
    /// In order of name.
    pub fn saved_state(&mut self, workflow: WorkflowId) -> Result<Vec<SavedValue>> {
        let sql = "SELECT name, value, date, saved_at, run_id, saved_by FROM saved_state
            WHERE workflow_id = $1 ORDER BY name";
        self.all(sql, &params![workflow], |row| {
            Ok(SavedValue {
                name: row.get(0)?,
                value: row.json(1)?,
                date: row.get::<Option<i64>>(2)?.map(date_from),
                saved_at: row.get(3)?,
                run: row.get(4)?,
                saved_by: row.get(5)?,
            })
        })
    }

    /// Saves a run's value, unless a run for a later date has saved one.
    pub(super) fn save_from_run(
        &mut self,
        (workflow, run, date): (WorkflowId, RunId, Date),
        (name, value): &(String, PackedJson),
        now: Timestamp,
    ) -> Result<()> {
        let sql = "INSERT INTO saved_state (workflow_id, name, value, date, saved_at, run_id) VALUES ($1, $2, $3, $4, $5, $6)
            ON CONFLICT (workflow_id, name) DO UPDATE SET value = excluded.value, date = excluded.date,
                saved_at = excluded.saved_at, run_id = excluded.run_id, saved_by = NULL
            WHERE saved_state.date IS NULL OR saved_state.date <= excluded.date";
        self.execute(sql, &params![workflow, name, value.json(), days(date), now, run]).map(drop)
    }

    /// Sets a value by hand. It keeps its date, so a backfill still cannot overwrite it.
    pub fn set_saved_value(
        &mut self,
        workflow: WorkflowId,
        (name, value): (&str, &PackedJson),
        by: &str,
        now: Timestamp,
    ) -> Result<()> {
        let sql = "INSERT INTO saved_state (workflow_id, name, value, saved_at, saved_by) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (workflow_id, name) DO UPDATE SET value = excluded.value,
                saved_at = excluded.saved_at, run_id = NULL, saved_by = excluded.saved_by";
        self.execute(sql, &params![workflow, name, value.json(), now, by]).map(drop)
    }

    /// Removes one value, or all. Returns how many there were.
    pub fn clear_saved_state(&mut self, workflow: WorkflowId, name: Option<&str>) -> Result<u64> {
        let sql = "DELETE FROM saved_state WHERE workflow_id = $1 AND name = coalesce($2, name)";
        self.execute(sql, &params![workflow, name])
    }
}
