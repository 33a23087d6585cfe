//! Signals: stored messages to a workflow that the sender has not locked, or to another node.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::{ExecutionId, NodeId, RunId, Signal, WorkflowId};

use crate::db::{BulkKind, bulk, json};
use crate::{Db, Result, params};

bulk!(SIGNALS: "signals" ["workflow_id", "node_id", "wake_at", "body"] BulkKind::Insert(""));

pub type SignalId = i64;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeSignal {
    /// Stop this execution.
    Stop(ExecutionId),
    /// This execution's model call may go ahead, with so many output tokens. The flag says whether
    /// its cost is capped.
    Grant(ExecutionId, u64, #[serde(default)] bool),
    /// This run has a step to start, and its steps stay on that node.
    HandOver(RunId),
}

impl Db {
    /// Stores signals for workflows, and for nodes. Each of those has its run's workflow too.
    pub fn add_signals(
        &mut self,
        to_workflows: &[(WorkflowId, Signal)],
        to_nodes: &[(WorkflowId, NodeId, NodeSignal)],
        now: Timestamp,
    ) -> Result<()> {
        let mut rows = Vec::new();
        for (workflow, signal) in to_workflows {
            rows.extend(params![*workflow, None::<NodeId>, now]);
            rows.push(json(signal)?);
        }
        for (workflow, node, signal) in to_nodes {
            // A node's signal is due at once, however far behind that node's clock is.
            rows.extend(params![*workflow, *node, Timestamp::UNIX_EPOCH]);
            rows.push(json(signal)?);
        }
        self.bulk(&SIGNALS, &rows)
    }

    /// Deletes and returns those of the signals whose workflow does not exist.
    pub fn take_stray_signals(&mut self, ids: &[SignalId]) -> Result<Vec<Signal>> {
        let sql = "DELETE FROM signals WHERE id = ANY($1)
            AND NOT EXISTS (SELECT 1 FROM states WHERE states.id = signals.workflow_id) RETURNING body";
        self.all(sql, &params![ids], |row| row.json(0))
    }

    /// Deletes and returns the signals for a node.
    pub fn take_node_signals(&mut self, node: NodeId) -> Result<Vec<(WorkflowId, NodeSignal)>> {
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
