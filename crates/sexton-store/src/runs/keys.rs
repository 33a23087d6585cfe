//! The idempotency keys of submissions and webhook deliveries.

use sexton_core::{RunId, WorkflowId};

use crate::{Db, Result, params};

/// A key with this prefix is kept until its workflow is deleted, not only as long as its run. It is
/// for a delivery whose signature never expires, which could otherwise be replayed.
pub const LASTING_KEY: &str = "lasting/";

impl Db {
    /// Returns the fingerprint of the request that used this key, and the run that it made.
    pub fn run_key(&mut self, workflow: WorkflowId, key: &str) -> Result<Option<(u64, RunId)>> {
        let sql = "SELECT fingerprint, run_id FROM run_keys WHERE workflow_id = $1 AND key = $2";
        self.one(sql, &params![workflow, key], |row| Ok((row.get::<i64>(0)? as u64, row.get(1)?)))
    }

    pub fn add_run_key(
        &mut self,
        workflow: WorkflowId,
        key: &str,
        fingerprint: u64,
        run: RunId,
    ) -> Result<()> {
        let row = params![workflow, key, fingerprint as i64, run];
        self.execute("INSERT INTO run_keys VALUES ($1, $2, $3, $4)", &row).map(drop)
    }
}
