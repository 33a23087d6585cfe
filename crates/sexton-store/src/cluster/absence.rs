//! Nodes that have stopped, while the commands on their machines may go on.
//!
//! Any node with the same data folder keeps those commands alive, so the time of a folder's absent
//! nodes counts from when the last such node was seen.

use std::time::Duration;

use jiff::Timestamp;
use sexton_core::NodeId;

use crate::db::Param;
use crate::runs::STARTED;
use crate::{Db, NodeInfo, Result, params};

#[derive(Clone, Debug)]
pub struct AbsentNode {
    pub node: NodeId,
    /// Its terms have its `folder` and its `lost_after`.
    pub info: NodeInfo,
    pub seen_at: Timestamp,
    /// A live node has its data folder.
    pub has_heir: bool,
}

impl Db {
    /// Turns live nodes into absent ones. Returns whether there were any. Call it in a transaction.
    pub(super) fn retire_nodes(&mut self, condition: &str, params: &[Param<'_>]) -> Result<bool> {
        let sql = format!(
            "DELETE FROM nodes WHERE {condition} RETURNING id, body, folder, seen_at, lost_after"
        );
        let retired: Vec<(NodeId, String, String, Timestamp, i64)> =
            self.all(&sql, params, |row| {
                Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?))
            })?;
        for (node, body, folder, seen_at, lost_after) in &retired {
            let sql = "UPDATE absent_nodes SET seen_at = $2, lost_after = $3 WHERE folder = $1";
            self.execute(sql, &params![folder, *seen_at, *lost_after])?;
            let sql = "INSERT INTO absent_nodes VALUES ($1, $2, $3, $4, $5)";
            self.execute(sql, &params![*node, body, folder, *seen_at, *lost_after])?;
        }
        Ok(!retired.is_empty())
    }

    /// The absent nodes that still have runs.
    pub fn absent_nodes(&mut self) -> Result<Vec<AbsentNode>> {
        let sql = format!(
            "SELECT id, body, folder, seen_at, lost_after, (SELECT count(*) FROM nodes WHERE folder = a.folder)
             FROM absent_nodes a WHERE {} ORDER BY id",
            has_runs("a")
        );
        self.all(&sql, &[], |row| {
            let mut info: NodeInfo = row.json(1)?;
            info.terms.folder = row.get(2)?;
            info.terms.lost_after = Duration::from_micros(row.get(4)?);
            let has_heir = row.get::<i64>(5)? > 0;
            Ok(AbsentNode { node: row.get(0)?, info, seen_at: row.get(3)?, has_heir })
        })
    }

    pub fn drop_idle_absent_nodes(&mut self) -> Result<()> {
        let sql = format!("DELETE FROM absent_nodes WHERE NOT {}", has_runs("absent_nodes"));
        self.execute(&sql, &[]).map(drop)
    }

    /// Takes an absent node's commands for ended, unless its folder has had a node since `seen_at`.
    /// Returns whether it did.
    pub fn expire_absent_node(&mut self, node: NodeId, seen_at: Timestamp) -> Result<bool> {
        let sql = "DELETE FROM absent_nodes WHERE id = $1 AND seen_at = $2
            AND NOT EXISTS (SELECT 1 FROM nodes WHERE folder = absent_nodes.folder)";
        Ok(self.execute(sql, &params![node, seen_at])? > 0)
    }

    /// Takes an absent node's commands for ended, as a person has said so. Returns whether there was one.
    pub fn declare_node_dead(&mut self, node: NodeId) -> Result<bool> {
        self.wake_other_nodes()?;
        Ok(self.execute("DELETE FROM absent_nodes WHERE id = $1", &params![node])? > 0)
    }
}

fn has_runs(table: &str) -> String {
    format!("EXISTS (SELECT 1 FROM runs WHERE phase >= {STARTED} AND node_id = {table}.id)")
}
