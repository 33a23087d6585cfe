//! Who changed what.

use jiff::Timestamp;

use crate::{Db, Result, params};

#[derive(Clone, Debug)]
pub struct AuditEntry {
    pub actor: String,
    pub action: String,
    pub subject: String,
}

impl Db {
    /// Call it in the transaction that makes the change.
    pub fn audit(&mut self, entry: &AuditEntry, now: Timestamp) -> Result<()> {
        let sql = "INSERT INTO audit (at, actor, action, subject) VALUES ($1, $2, $3, $4)";
        self.execute(sql, &params![now, &entry.actor, &entry.action, &entry.subject]).map(drop)
    }
}
