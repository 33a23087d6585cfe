//! Makes decisions durable, many to a transaction.
//!
//! A pass locks some workflows, loads them, asks the core, writes what changed and commits. A
//! slot's run and its trigger's cursor are in that one transaction, so a crash keeps both or
//! neither; a unique key is the backstop. Nothing is acted on until the commit is known to have
//! happened: after one that was not answered, the next pass first reads its fate back.
//!
//! Workflows that have inputs are locked in order of id. All others are taken only if they are
//! free, and groups and allowances are locked after that, so two nodes never wait for each other.

mod archive;
mod cache;
mod changes;
mod clock;
mod due;
mod inputs;
mod pass;
mod references;
mod request;
mod row;
mod scout;
mod sums;
mod write;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use sexton_core::{Input, NodeId, Notice, NoticeKind, WorkflowId};

use self::cache::Cache;
pub use self::request::*;
use self::scout::Prefetcher;
use crate::peers::Peers;
use crate::{Db, Error, NodeInfo, Result, Store, params};

/// How long a workflow that cannot be decided is left alone.
pub const SET_ASIDE_FOR: SignedDuration = SignedDuration::from_mins(1);

/// One node's side of the decisions.
pub struct Decider {
    store: Arc<Store>,
    info: NodeInfo,
    node: NodeId,
    cache: Cache,
    peers: Peers,
    /// When it last looked for runs whose node is gone.
    swept: Option<Instant>,
    /// What was last read of the stored history of the clock.
    clock: clock::Watch,
    /// Numbers this node's transactions.
    passes: i64,
    /// The result of a pass whose commit was not answered.
    in_doubt: Option<Pass>,
}

/// A pass that did not commit, or not for certain.
#[derive(Debug)]
pub struct Failure {
    pub error: Error,
    pub suspects: Suspects,
    /// It may have committed. The same requests must be passed again, and will then be answered.
    pub in_doubt: bool,
}

/// Whose data may have made a pass fail.
#[derive(Clone, Debug, PartialEq)]
pub enum Suspects {
    /// It failed before it came to its batch.
    Nobody,
    /// Its requests, its logs, or one of the workflows that it had opened.
    Among(Vec<WorkflowId>),
    /// This workflow could not be read or decided.
    Known(WorkflowId),
}

impl Decider {
    /// Registers a node. On SQLite the caller has made sure that no other is running.
    pub fn join(store: Arc<Store>, info: NodeInfo, now: Timestamp) -> Result<Self> {
        if store.is_shared() {
            // Those that wait for its locks must still be able to renew their own leases.
            store.limit_stalls(info.terms.lease / 3)?;
        }
        let (peers, node) = store.write(|db| {
            if !store.is_shared() {
                db.execute("DELETE FROM nodes", &[])?;
            }
            db.follow_rules_version(now)?;
            Ok::<_, Error>((Peers::new(db)?, db.add_node(&info)?))
        })?;
        let cache = Cache::new(Prefetcher::start(&store));
        Ok(Self {
            store,
            info,
            node,
            cache,
            peers,
            swept: None,
            clock: Default::default(),
            passes: 0,
            in_doubt: None,
        })
    }

    /// Registers anew after [`Error::Fenced`]. None of the old node's steps may still be running.
    pub fn rejoin(&mut self) -> Result<()> {
        self.leave()?;
        self.node = self.store.write(|db| db.add_node(&self.info))?;
        (self.swept, self.in_doubt) = (None, None);
        Ok(())
    }

    /// Gives up the lease. None of the node's steps may still be running.
    pub fn leave(&mut self) -> Result<()> {
        self.store.write(|db| {
            db.execute("DELETE FROM nodes WHERE id = $1", &params![self.node])?;
            db.0.notify()
        })
    }

    pub fn node(&self) -> NodeId {
        self.node
    }

    pub fn lease(&self) -> Duration {
        self.info.terms.lease
    }

    /// The time to decide by, which on a shared database is never far ahead of that one's clock.
    pub fn now(&self) -> Timestamp {
        if self.store.is_shared() { self.peers.now() } else { Timestamp::now() }
    }

    /// How many seconds this machine's clock is behind the database's; negative if ahead.
    pub fn clock_lag(&self) -> i64 {
        self.peers.lag()
    }

    pub fn is_alone(&self) -> bool {
        self.peers.count() <= 1
    }

    /// Whether its clock lags so far that it should leave the steps to other nodes.
    pub fn is_outpaced(&self) -> bool {
        self.peers.outpaced
    }

    /// Decides the batch's requests, and as much of the due work as it has workers for.
    pub fn pass(&mut self, batch: &Batch<'_>) -> Result<Pass, Failure> {
        let store = self.store.clone();
        let mut suspects = Suspects::Nobody;
        let result = store.with_writer(|db| {
            if self.in_doubt.is_some() {
                let committed = db.transaction(|db| db.last_pass(self.node))? == self.passes;
                if let Some(pass) = self.in_doubt.take().filter(|_| committed) {
                    return Ok(pass);
                }
            }
            self.passes += 1;
            let mut done = None;
            let committed = db.transaction(|db| {
                self.work(db, batch, &mut suspects).map(|pass| done = Some(pass))
            });
            match (committed, done) {
                (Ok(()), Some(pass)) => Ok(pass),
                (result, done) => {
                    self.in_doubt = done.filter(|pass| pass.wrote && store.is_shared());
                    Err(result.err().unwrap_or(Error::Fenced))
                }
            }
        });
        if let (Err(_), Suspects::Among(opened)) = (&result, &mut suspects) {
            opened.clone_from(&self.cache.open);
        }
        self.cache.close(result.is_ok(), batch.now);
        result.map_err(|error| Failure { error, suspects, in_doubt: self.in_doubt.is_some() })
    }

    /// Buries the nodes whose lease has lapsed. Returns the reports that rescue their runs.
    pub fn rescue(&mut self) -> Result<Vec<(WorkflowId, Input)>> {
        let swept = self.swept.take().filter(|at| at.elapsed() < self.info.terms.lease);
        self.store.with_writer(|db| {
            db.check_format()?;
            let swept = if self.peers.look(db, self.node, &self.info)? { None } else { swept };
            let lost = if swept.is_none() { db.lost_runs()? } else { Vec::new() };
            self.swept = swept.or(Some(Instant::now()));
            Ok(lost)
        })
    }

    /// Has the workflows that are soon due loaded in the background.
    pub fn prepare(&mut self, outlook: &NextDue, now: Timestamp) {
        self.cache.scout.keep_ahead(outlook.workflows, now);
    }

    /// Housekeeping for when nothing is due.
    pub fn rest(&mut self, now: Timestamp) -> Result<()> {
        self.cache.trim(now);
        self.store.with_writer(|db| db.0.rest())
    }

    /// Puts off a workflow that cannot be decided, so that the others go on, and says so.
    pub fn set_aside(
        &mut self,
        workflow: WorkflowId,
        why: &Error,
        now: Timestamp,
    ) -> Result<Option<(String, Notice)>> {
        let until = now + SET_ASIDE_FOR;
        self.store.write(|db: &mut Db| {
            let sql = "UPDATE states SET wake_at = $2, starved_since = NULL, serial = serial + 1 WHERE id = $1
                RETURNING (SELECT name FROM workflows WHERE id = $1)";
            let name: Option<String> = db.one(sql, &params![workflow, until], |row| row.get(0))?.flatten();
            db.execute("UPDATE runs SET wake_at = $2 WHERE wake_at < $2 AND workflow_id + 0 = $1", &params![workflow, until])?;
            db.execute("UPDATE signals SET wake_at = $2 WHERE workflow_id = $1 AND node_id IS NULL", &params![workflow, until])?;
            let notice = name.map(|name| {
                let title = format!("{name} has been set aside");
                let body = format!("It could not be decided, and is tried again each minute: {why}");
                (name, Notice { kind: NoticeKind::Workflow, trigger: None, run: None, title, body, targets: Vec::new() })
            });
            let settings = self.store.settings(db)?;
            db.add_notices(notice.as_slice(), &settings, now)?;
            Ok(notice)
        })
    }
}
