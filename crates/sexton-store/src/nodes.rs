//! Nodes and their leases.
//!
//! A node renews its lease with each transaction that it commits. One whose lease has lapsed is
//! deleted by the others, after which none of its transactions can commit; only then are its runs
//! rescued. By then its supervisor has ended its commands, as that counts the same lease.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::{Input, NodeId};

use crate::sql::json;
use crate::{Db, Error, Request, Result, params};

/// How long a node may go on executing steps after it last began a transaction that committed.
pub const LEASE: Duration = Duration::from_secs(12);
/// How long after that the others take it for dead.
const MARGIN: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct NodeInfo {
    pub name: String,
    pub version: String,
    pub labels: Vec<String>,
    /// How many steps it executes at once.
    pub slots: usize,
}

/// Figures that move whenever any node changes something.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Activity {
    pub nodes: i64,
    pub decisions: i64,
    pub audit: i64,
}

impl Db {
    pub fn activity(&mut self) -> Result<Activity> {
        let sql = "SELECT count(*), CAST(coalesce(sum(changes), 0) AS BIGINT), (SELECT coalesce(max(id), 0) FROM audit) FROM nodes";
        let read = |row: &crate::sql::Row<'_>| {
            Ok(Activity { nodes: row.get(0)?, decisions: row.get(1)?, audit: row.get(2)? })
        };
        Ok(self.one(sql, &[], read)?.unwrap_or_default())
    }

    pub(crate) fn add_node(&mut self, info: &NodeInfo) -> Result<NodeId> {
        let sql = format!(
            "INSERT INTO nodes (name, body, seen_at) VALUES ($1, $2, {}) RETURNING id",
            self.0.clock()
        );
        self.one(&sql, &[info.name.as_str().into(), json(info)?], |row| row.get(0))?
            .ok_or(Error::Fenced)
    }

    /// Renews a node's lease as the last act of its transaction. Returns the installation's epoch.
    pub(crate) fn fence(&mut self, node: NodeId, pass: i64, changed: bool) -> Result<i64> {
        let clock = self.0.clock();
        let sql = format!(
            "UPDATE nodes SET pass = $2, changes = changes + $3, seen_at = {clock} WHERE id = $1 RETURNING (SELECT epoch FROM installation)"
        );
        self.one(&sql, &params![node, pass, changed], |row| row.get(0))?.ok_or(Error::Fenced)
    }

    /// The last pass that a node committed. The lock waits out one that is still in doubt.
    pub(crate) fn last_pass(&mut self, node: NodeId) -> Result<i64> {
        let sql = "SELECT pass FROM nodes WHERE id = $1 FOR UPDATE";
        self.one(sql, &params![node], |row| row.get(0))?.ok_or(Error::Fenced)
    }

    /// The live nodes, each with the time at which it was last seen.
    pub fn nodes(&mut self) -> Result<Vec<(NodeId, NodeInfo, Timestamp)>> {
        self.all("SELECT id, body, seen_at FROM nodes ORDER BY id", &[], |row| {
            Ok((row.get(0)?, row.json(1)?, row.get(2)?))
        })
    }

    /// Removes the nodes whose lease has lapsed.
    pub(crate) fn remove_lapsed_nodes(&mut self, own: NodeId) -> Result<()> {
        let sql = format!(
            "DELETE FROM nodes WHERE id IN (SELECT id FROM nodes WHERE id <> $1 AND seen_at < {} - $2 FOR UPDATE SKIP LOCKED)",
            self.0.clock()
        );
        self.execute(&sql, &params![own, (LEASE + MARGIN).as_micros() as i64]).map(drop)
    }

    /// What tells each run whose node is gone so.
    pub(crate) fn lost_runs(&mut self) -> Result<Vec<Request>> {
        self.execute("DELETE FROM signals WHERE node_id IS NOT NULL AND node_id NOT IN (SELECT id FROM nodes)", &[])?;
        let sql = "SELECT workflow_id, id, node_id FROM runs
            WHERE phase >= 3 AND node_id IS NOT NULL AND node_id NOT IN (SELECT id FROM nodes)";
        self.all(sql, &[], |row| {
            Ok(Request::report(row.get(0)?, Input::Lost { run: row.get(1)?, node: row.get(2)? }))
        })
    }
}
