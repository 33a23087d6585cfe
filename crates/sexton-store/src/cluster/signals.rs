//! Signals: stored messages to a workflow that the sender has not locked, or to another node.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::{ExecutionId, NodeId, WorkflowId};
use sexton_workflow::PackedJson;

use crate::db::{BulkKind, bulk, json};
use crate::{Db, Result, params};

bulk!(SIGNALS: "signals" ["workflow_id", "node_id", "wake_at", "body"] BulkKind::Insert(""));

pub type SignalId = i64;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// To a workflow: a run that its `after` trigger follows has ended.
    Fire { trigger: String, payload: PackedJson },
    /// To a node: stop this execution.
    Stop(ExecutionId),
    /// To a node: this execution's model call may go ahead, with so many output tokens. The flag
    /// says whether its cost is capped.
    Grant(ExecutionId, u64, #[serde(default)] bool),
}

impl Db {
    /// Stores signals, each with its workflow and, if it is for a node, that node.
    pub fn add_signals(
        &mut self,
        signals: &[(WorkflowId, Option<NodeId>, Signal)],
        now: Timestamp,
    ) -> Result<()> {
        let mut rows = Vec::new();
        for (workflow, node, signal) in signals {
            // A node's signal is due at once, however far behind that node's clock is.
            let due = node.map_or(now, |_| Timestamp::UNIX_EPOCH);
            rows.extend(params![*workflow, *node, due]);
            rows.push(json(signal)?);
        }
        self.bulk(&SIGNALS, &rows)
    }

    /// Deletes and returns the signals for a node.
    pub fn take_node_signals(&mut self, node: NodeId) -> Result<Vec<(WorkflowId, Signal)>> {
        let sql = "DELETE FROM signals WHERE node_id = $1 RETURNING workflow_id, body";
        self.all(sql, &params![node], |row| Ok((row.get(0)?, row.json(1)?)))
    }

    /// The signals for workflows that are due, oldest first.
    pub fn due_signals(
        &mut self,
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<(WorkflowId, SignalId)>> {
        let sql = "SELECT workflow_id, id FROM signals WHERE wake_at <= $1 AND node_id IS NULL ORDER BY wake_at, id LIMIT $2";
        self.all(sql, &params![now, limit], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// Deletes and returns those of the signals that no other node has taken meanwhile.
    pub fn take_signals(&mut self, ids: &[SignalId]) -> Result<Vec<(SignalId, Signal)>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "DELETE FROM signals WHERE id = ANY($1) RETURNING id, body";
        self.all(sql, &params![ids], |row| Ok((row.get(0)?, row.json(1)?)))
    }
}
