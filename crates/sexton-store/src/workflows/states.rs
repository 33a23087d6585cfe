//! Finding, locking and loading workflows' states. A workflow's row in `states` is its lock.

use jiff::Timestamp;
use sexton_core::{LoadedWorkflow, NodeId, WorkflowId, earlier};
use sexton_workflow::Workflow;

use super::state;
use crate::cluster::nodes::has_labels;
use crate::db::migrate::{FORMAT, check_format};
use crate::db::{Filter, Row};
use crate::{Db, Error, Result, params};

const LOCK: &str = "SELECT id, serial, wake_at, starved_since FROM states WHERE";
const LOAD: &str = "SELECT s.id, s.serial, w.name, s.state, d.body, s.wake_at
    FROM states s CROSS JOIN workflows w
    LEFT JOIN definitions d ON d.workflow_id = w.id AND d.revision = w.revision WHERE w.id = s.id AND";

/// The indexed columns by which a workflow is found when it needs a decision.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Timing {
    pub wake_at: Option<Timestamp>,
    /// Since when it has waited for a worker.
    pub starved_since: Option<Timestamp>,
}

/// A row that this transaction has locked. The state itself has not been read.
pub struct LockedState {
    pub id: WorkflowId,
    /// Counts the writes to the row, and so tells whether a copy in memory is current.
    pub serial: i64,
    pub timing: Timing,
}

/// A workflow's state and current definition, as of one serial.
pub struct LoadedState {
    pub workflow: LoadedWorkflow,
    pub serial: i64,
}

/// Which of the workflows that wait for a worker a node may give one.
#[derive(Clone, Copy)]
pub struct Eligible<'a> {
    /// The node's labels, which must include all of a workflow's `runs_on`.
    pub labels: &'a [String],
    pub except: &'a [WorkflowId],
}

/// When the next work of each kind is due.
#[derive(Clone, Copy, Debug, Default)]
pub struct NextDue {
    /// The soonest wake-up of a workflow.
    pub workflows: Option<Timestamp>,
    /// The soonest wake-up of a run or a signal. These need no worker.
    pub runs: Option<Timestamp>,
    /// Since when the first eligible workflow has waited for a worker.
    pub starved: Option<Timestamp>,
}

/// What a pass reads first.
pub struct DueWork {
    pub epoch: i64,
    /// Whether any workflow has an `after` trigger.
    pub has_followers: bool,
    pub next: NextDue,
}

impl<'a> Eligible<'a> {
    fn condition(self, filter: &mut Filter<'a>) -> String {
        let (except, labelled) = (filter.param(self.except), has_labels(filter, self.labels));
        format!("starved_since IS NOT NULL AND NOT (id + 0 = ANY({except})) AND {labelled}")
    }
}

fn locked(row: &Row<'_>) -> Result<LockedState> {
    let timing = Timing { wake_at: row.get(2)?, starved_since: row.get(3)? };
    Ok(LockedState { id: row.get(0)?, serial: row.get(1)?, timing })
}

fn loaded(row: &Row<'_>) -> Result<LoadedState> {
    // A list that is read from JSON has room for four members, and most have one large member.
    let mut state = state(row, 2)?;
    state.triggers.shrink_to_fit();
    let mut workflow = LoadedWorkflow::new(row.get(0)?, state);
    if row.get::<Option<&str>>(4)?.is_some() {
        let mut current: Workflow = row.json(4)?;
        current.steps.shrink_to_fit();
        workflow.load_definition(workflow.state.current().revision, current.into());
    }
    Ok(LoadedState { workflow, serial: row.get(1)? })
}

impl Db {
    /// Reads what is due for a node, in one statement. Fails if the database's format is newer.
    pub fn due_work(&mut self, node: NodeId, eligible: Eligible<'_>) -> Result<DueWork> {
        let mut filter = Filter::default();
        let (node, starved) = (filter.param(node), eligible.condition(&mut filter));
        let sql = format!(
            "SELECT epoch, EXISTS (SELECT 1 FROM followers),
                (SELECT min(wake_at) FROM states WHERE wake_at IS NOT NULL),
                (SELECT min(wake_at) FROM runs WHERE wake_at IS NOT NULL),
                (SELECT wake_at FROM signals WHERE node_id IS NULL OR node_id = {node} ORDER BY wake_at LIMIT 1),
                (SELECT starved_since FROM states WHERE {starved} ORDER BY starved_since, id LIMIT 1),
                {FORMAT}
             FROM installation_info"
        );
        let found = self.one(&sql, &filter.params, |row| {
            check_format(row.get(6)?)?;
            let runs = earlier(row.get(3)?, row.get(4)?);
            let next = NextDue { workflows: row.get(2)?, runs, starved: row.get(5)? };
            Ok(DueWork { epoch: row.get(0)?, has_followers: row.get(1)?, next })
        })?;
        found.ok_or_else(|| Error::Unreadable("the installation has no id".into()))
    }

    /// Locks workflows in order of id, and waits for those that another node has locked.
    pub fn lock_states(&mut self, ids: &[WorkflowId]) -> Result<Vec<LockedState>> {
        self.lock_by_id(ids, "ORDER BY id FOR UPDATE")
    }

    /// Locks those of the workflows that no other node has locked.
    pub fn try_lock_states(&mut self, ids: &[WorkflowId]) -> Result<Vec<LockedState>> {
        self.lock_by_id(ids, "FOR UPDATE SKIP LOCKED")
    }

    fn lock_by_id(&mut self, ids: &[WorkflowId], how: &str) -> Result<Vec<LockedState>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        self.all(&format!("{LOCK} id = ANY($1) {how}"), &params![ids], locked)
    }

    /// Locks due workflows that no other node has locked, soonest first.
    pub fn lock_due_states(&mut self, now: Timestamp, limit: usize) -> Result<Vec<LockedState>> {
        let sql =
            format!("{LOCK} wake_at <= $1 ORDER BY wake_at, id LIMIT $2 FOR UPDATE SKIP LOCKED");
        self.all(&sql, &params![now, limit], locked)
    }

    /// Locks workflows that wait for a worker and that no other node has locked, longest wait first.
    pub fn lock_starved_states(
        &mut self,
        eligible: Eligible<'_>,
        limit: usize,
    ) -> Result<Vec<LockedState>> {
        let mut filter = Filter::default();
        let (starved, limit) = (eligible.condition(&mut filter), filter.param(limit));
        let sql = format!(
            "{LOCK} {starved} ORDER BY starved_since, id LIMIT {limit} FOR UPDATE SKIP LOCKED"
        );
        self.all(&sql, &filter.params, locked)
    }

    /// Loads workflows, and gives each to `each`, or the error if its data cannot be read.
    pub fn load_states(
        &mut self,
        ids: &[WorkflowId],
        mut each: impl FnMut(WorkflowId, Result<LoadedState>) -> Result<()>,
    ) -> Result<()> {
        self.each(&format!("{LOAD} s.id = ANY($1)"), &params![ids], |row| {
            each(row.get(0)?, loaded(row))
        })
    }

    /// Loads the workflows that are due after the place `after` and by `until`, with no lock. A
    /// place is a wake-up and a workflow's id, and they come in that order.
    pub fn load_upcoming_states(
        &mut self,
        after: (Timestamp, WorkflowId),
        until: Timestamp,
        limit: usize,
        mut each: impl FnMut((Timestamp, WorkflowId), Result<LoadedState>),
    ) -> Result<()> {
        let sql = format!(
            "{LOAD} s.wake_at IS NOT NULL AND (s.wake_at, s.id) > ($1, $2) AND s.wake_at <= $3
             ORDER BY s.wake_at, s.id LIMIT {limit}"
        );
        self.each(&sql, &params![after.0, after.1, until], |row| {
            each((row.get(5)?, row.get(0)?), loaded(row));
            Ok(())
        })
    }

    /// Makes workflows due now, except those that another node has locked.
    pub fn wake_unlocked(&mut self, ids: &[WorkflowId], now: Timestamp) -> Result<()> {
        let sql = "UPDATE states SET wake_at = $2 WHERE (wake_at IS NULL OR wake_at > $2)
            AND id IN (SELECT id FROM states WHERE id = ANY($1) FOR UPDATE SKIP LOCKED)";
        self.execute(sql, &params![ids, now]).map(drop)
    }

    /// Puts off all of a workflow's wake-ups and signals, without reading its state. Returns its
    /// name, unless it has been deleted.
    pub fn postpone_workflow(
        &mut self,
        id: WorkflowId,
        until: Timestamp,
    ) -> Result<Option<String>> {
        let params = params![id, until];
        let sql = "UPDATE states SET wake_at = $2, starved_since = NULL, serial = serial + 1 WHERE id = $1
            RETURNING (SELECT name FROM workflows WHERE id = $1)";
        let name = self.one(sql, &params, |row| row.get(0))?.flatten();
        self.execute(
            "UPDATE runs SET wake_at = $2 WHERE wake_at < $2 AND workflow_id + 0 = $1",
            &params,
        )?;
        self.execute(
            "UPDATE signals SET wake_at = $2 WHERE workflow_id = $1 AND node_id IS NULL",
            &params,
        )?;
        Ok(name)
    }
}
