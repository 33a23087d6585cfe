//! What a scenario needs to know when it is played on a real database, by the demo or a test.

use jiff::Timestamp;
use sexton_core::{RunId, WorkflowId};
use sexton_workflow::Status;

use crate::{Db, Result, params};

impl Db {
    /// The id of a workflow's `number`th run, counted from 1.
    pub fn nth_run(&mut self, workflow: WorkflowId, number: i64) -> Result<Option<RunId>> {
        let sql = "SELECT id FROM runs WHERE workflow_id = $1 ORDER BY id LIMIT 1 OFFSET $2";
        self.one(sql, &params![workflow, number - 1], |row| row.get(0))
    }

    pub fn oldest_run(
        &mut self,
        workflow: WorkflowId,
        statuses: &[Status],
    ) -> Result<Option<RunId>> {
        let statuses: Vec<&str> = statuses.iter().map(|status| (*status).into()).collect();
        let sql = "SELECT min(id) FROM runs WHERE workflow_id = $1 AND status = ANY($2)";
        Ok(self.one(sql, &params![workflow, &statuses[..]], |row| row.get(0))?.flatten())
    }

    /// A workflow's runs whose own wake-up has come.
    pub fn due_runs_of(&mut self, workflow: WorkflowId, now: Timestamp) -> Result<Vec<RunId>> {
        let sql =
            "SELECT id FROM runs WHERE workflow_id + 0 = $1 AND wake_at <= $2 ORDER BY wake_at, id";
        self.all(sql, &params![workflow, now], |row| row.get(0))
    }

    /// Makes every copy of a state in memory out of date, as another node's write would.
    pub fn invalidate_states(&mut self) -> Result<()> {
        self.execute("UPDATE states SET serial = serial + 1", &[]).map(drop)
    }
}
