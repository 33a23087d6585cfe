//! Nodes and their leases.
//!
//! - A node renews its lease with each transaction that it commits, by updating its row.
//! - The other nodes delete the row of a node whose lease has lapsed. After that, none of its
//!   transactions can commit, and only then are its runs rescued.
//! - Its commands may go on for `lost_after`, so until then it counts as [absent](super::absence).

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::{NodeId, RunId, WorkflowId};

use crate::db::{Filter, json};
use crate::runs::STARTED;
use crate::{Db, Error, Result, params};

/// What a node's row holds beside its [`NodeInfo`]: its time limits, data folder and key.
#[derive(Clone, Debug)]
pub struct LeaseTerms {
    /// How long it may go on executing steps after it last began a transaction that committed.
    pub lease: Duration,
    /// Names the lock on the node's data folder. A node that starts with the same lock knows that
    /// the earlier one is dead.
    pub seat: Option<String>,
    /// Names its data folder, also after a reboot.
    pub folder: String,
    /// How long its commands may go on after it last began a transaction that committed.
    pub lost_after: Duration,
    /// A fingerprint of its key for secrets, which reveals nothing of the key.
    pub key_mark: String,
}

impl LeaseTerms {
    pub const LEASE: Duration = Duration::from_secs(12);
    pub const LOST_AFTER: Duration = Duration::from_mins(5);
}

impl Default for LeaseTerms {
    fn default() -> Self {
        let (seat, folder, key_mark) = Default::default();
        Self { lease: Self::LEASE, lost_after: Self::LOST_AFTER, seat, folder, key_mark }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct NodeInfo {
    pub name: String,
    pub version: String,
    pub labels: Vec<String>,
    /// How many steps it executes at once.
    pub slots: usize,
    #[serde(skip)]
    pub terms: LeaseTerms,
}

impl NodeInfo {
    /// Whether it executes the steps of a workflow with this `runs_on`.
    pub fn serves(&self, runs_on: &[String]) -> bool {
        self.slots > 0 && runs_on.iter().all(|label| self.labels.contains(label))
    }
}

/// A node's row, as the other nodes watch it.
pub struct Heartbeat {
    pub node: NodeId,
    pub info: NodeInfo,
    /// The number of its latest transaction.
    pub pass: i64,
    /// When that was, by the database's clock.
    pub seen_at: Timestamp,
    pub lease: Duration,
    /// How many seconds its clock is behind the database's.
    pub clock_lag: i64,
}

/// Counters that move whenever any node changes something.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Activity {
    pub nodes: i64,
    pub decisions: i64,
    pub audit: i64,
}

/// The condition on a row of `states` that `labels` has every one in its workflow's `runs_on`.
pub(crate) fn has_labels(filter: &mut Filter<'_>, labels: &[String]) -> String {
    let strip = |rest: String, label: &String| {
        format!("replace({rest}, {}, '')", filter.param(crate::workflows::bracketed(label)))
    };
    let runs_on = "(SELECT runs_on FROM workflows WHERE id = states.id)";
    labels.iter().fold(runs_on.into(), strip) + " = ''"
}

impl Db {
    pub fn activity(&mut self) -> Result<Activity> {
        let sql = "SELECT count(*), CAST(coalesce(sum(changes), 0) AS BIGINT), (SELECT coalesce(max(id), 0) FROM audit) FROM nodes";
        let read = |row: &crate::db::Row<'_>| {
            Ok(Activity { nodes: row.get(0)?, decisions: row.get(1)?, audit: row.get(2)? })
        };
        Ok(self.one(sql, &[], read)?.unwrap_or_default())
    }

    pub fn heartbeats(&mut self) -> Result<Vec<Heartbeat>> {
        self.all("SELECT id, body, pass, seen_at, lease, clock_lag FROM nodes", &[], |row| {
            Ok(Heartbeat {
                node: row.get(0)?,
                info: row.json(1)?,
                pass: row.get(2)?,
                seen_at: row.get(3)?,
                lease: Duration::from_micros(row.get(4)?),
                clock_lag: row.get(5)?,
            })
        })
    }

    pub fn set_clock_lag(&mut self, node: NodeId, seconds: i64) -> Result<()> {
        let sql = "UPDATE nodes SET clock_lag = $2 WHERE id = $1";
        self.execute(sql, &params![node, seconds]).map(drop)
    }

    pub fn remove_node(&mut self, node: NodeId) -> Result<()> {
        self.retire_nodes("id = $1", &params![node]).map(drop)
    }

    pub fn remove_all_nodes(&mut self) -> Result<()> {
        self.execute("DELETE FROM nodes", &[]).map(drop)
    }

    /// Removes a node, unless it has committed since `pass` or is committing now. Returns whether it did.
    pub fn remove_silent_node(&mut self, node: NodeId, pass: i64) -> Result<bool> {
        let silent =
            "id IN (SELECT id FROM nodes WHERE id = $1 AND pass = $2 FOR UPDATE SKIP LOCKED)";
        self.transaction(|db| db.retire_nodes(silent, &params![node, pass]))
    }

    /// Registers a node, and removes any earlier one that ran on the same data folder.
    pub fn add_node(&mut self, info: &NodeInfo) -> Result<NodeId> {
        let (lease, seat) = (info.terms.lease.as_micros() as i64, info.terms.seat.as_ref());
        self.retire_nodes("seat = $1", &params![seat])?;
        let sql = format!(
            "INSERT INTO nodes (name, body, lease, seat, key_mark, folder, lost_after, seen_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, {}) RETURNING id",
            self.0.clock()
        );
        let row = [
            info.name.as_str().into(),
            json(info)?,
            lease.into(),
            seat.into(),
            (&info.terms.key_mark).into(),
            (&info.terms.folder).into(),
            (info.terms.lost_after.as_micros() as i64).into(),
        ];
        self.one(&sql, &row, |row| row.get(0))?.ok_or(Error::Fenced)
    }

    /// Renews a node's lease, as the last statement of its transaction, and returns the
    /// installation's epoch. Fails with [`Error::Fenced`] if the node has been removed.
    pub fn fence(&mut self, node: NodeId, pass: i64, changed: bool) -> Result<i64> {
        let clock = self.0.clock();
        let sql = format!(
            "UPDATE nodes SET pass = $2, changes = changes + $3, seen_at = {clock} WHERE id = $1 RETURNING (SELECT epoch FROM installation_info)"
        );
        self.one(&sql, &params![node, pass, changed], |row| row.get(0))?.ok_or(Error::Fenced)
    }

    /// The last pass that a node committed. The row lock waits for a commit that is still under way.
    pub fn last_pass(&mut self, node: NodeId) -> Result<i64> {
        let sql = "SELECT pass FROM nodes WHERE id = $1 FOR UPDATE";
        self.one(sql, &params![node], |row| row.get(0))?.ok_or(Error::Fenced)
    }

    /// The live nodes, each with the time at which it was last seen.
    pub fn nodes(&mut self) -> Result<Vec<(NodeId, NodeInfo, Timestamp)>> {
        self.all("SELECT id, body, seen_at FROM nodes ORDER BY id", &[], |row| {
            Ok((row.get(0)?, row.json(1)?, row.get(2)?))
        })
    }

    /// The name of a live node whose key for secrets is not this one.
    pub fn node_with_other_key(&mut self, mark: &str) -> Result<Option<String>> {
        let sql = "SELECT name FROM nodes WHERE key_mark <> $1 LIMIT 1";
        self.one(sql, &params![mark], |row| row.get(0))
    }

    /// The workflows that wait for a worker which no live node could give, and are not yet marked so.
    pub fn newly_stranded(&mut self) -> Result<Vec<WorkflowId>> {
        let (mut filter, nodes) = (Filter::default(), self.nodes()?);
        let workers = nodes.iter().filter(|(_, info, _)| info.slots > 0);
        let kinds: BTreeSet<_> = workers.map(|(_, info, _)| &info.labels).collect();
        for labels in kinds {
            let served = has_labels(&mut filter, labels);
            filter.and(format!("NOT ({served})"));
        }
        let sql = format!(
            "SELECT w.id, name, state FROM states CROSS JOIN workflows w
             WHERE w.id = states.id AND starved_since IS NOT NULL AND {filter}"
        );
        // A workflow that cannot be read is set aside when it is next decided, and must not hide the rest.
        let found = self.all(&sql, &filter.params, |row| {
            let is_news = crate::workflows::state(row, 1).is_ok_and(|state| !state.stranded);
            Ok(is_news.then_some(row.get(0)?))
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    /// The runs whose node is not alive.
    pub fn lost_runs(&mut self) -> Result<Vec<(WorkflowId, RunId, NodeId)>> {
        self.execute("DELETE FROM signals WHERE node_id IS NOT NULL AND node_id NOT IN (SELECT id FROM nodes)", &[])?;
        let sql = &format!("SELECT workflow_id, id, node_id FROM runs
            WHERE phase >= {STARTED} AND node_id IS NOT NULL AND node_id NOT IN (SELECT id FROM nodes)");
        self.all(sql, &[], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))
    }
}
