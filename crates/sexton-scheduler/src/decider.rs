//! Makes one node's passes, and looks after its membership in the cluster.
//!
//! On PostgreSQL a commit may go unanswered. The pass is then *in doubt*: its result is kept, and
//! the next pass first reads the node's row to learn whether it committed. So nothing is acted on
//! twice, or without a commit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use sexton_core::{Input, Machine, NodeId, Notice, NoticeKind, Rescue, WorkflowId};
use sexton_store::{Db, Error, NextDue, NodeInfo, Result, Store};

use crate::absence::Absences;
use crate::cache::Cache;
use crate::peers::Peers;
use crate::prefetch::Prefetcher;
use crate::{Batch, Failure, Pass, Suspects, clock};

/// How long a workflow that cannot be decided is left alone.
pub(crate) const SET_ASIDE_FOR: SignedDuration = SignedDuration::from_mins(1);

pub struct Decider {
    pub(crate) store: Arc<Store>,
    pub(crate) info: NodeInfo,
    pub(crate) node: NodeId,
    pub(crate) cache: Cache,
    peers: Peers,
    absences: Absences,
    /// When it last looked for runs whose node is gone.
    swept: Option<Instant>,
    /// What was last read of the stored history of the clock.
    pub(crate) clock: clock::Watch,
    /// Numbers this node's transactions.
    pub(crate) passes: i64,
    /// The result of a pass whose commit was not answered.
    pub(crate) in_doubt: Option<Pass>,
}

impl Decider {
    /// Registers a node. On SQLite the caller has made sure that no other is running.
    pub fn join(store: Arc<Store>, info: NodeInfo, now: Timestamp) -> Result<Self> {
        if store.is_shared() {
            // Nodes that wait for this node's locks must still have time to renew their own leases.
            store.limit_stalls(info.terms.lease / 3)?;
        }
        let (peers, node) = store.write(|db| {
            if !store.is_shared() {
                db.remove_all_nodes()?;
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
            absences: Absences::default(),
            swept: None,
            clock: Default::default(),
            passes: 0,
            in_doubt: None,
        })
    }

    /// Registers anew after [`Error::Fenced`]. Only commands of the old node may still be running.
    pub fn rejoin(&mut self) -> Result<()> {
        self.leave()?;
        self.node = self.store.write(|db| db.add_node(&self.info))?;
        (self.swept, self.in_doubt) = (None, None);
        Ok(())
    }

    /// Gives up the lease. Of the node's steps, only commands may still be running.
    pub fn leave(&mut self) -> Result<()> {
        self.store.write(|db| {
            db.remove_node(self.node)?;
            db.wake_other_nodes()
        })
    }

    /// How many of the workflows that are due soon have been loaded ahead.
    pub fn prefetched(&self) -> usize {
        self.cache.prefetcher.ready()
    }

    pub fn node(&self) -> NodeId {
        self.node
    }

    pub fn lease(&self) -> Duration {
        self.info.terms.lease
    }

    /// The time to decide by. On PostgreSQL it is never far ahead of the database's clock.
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
        self.peers.is_outpaced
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
                let pass = done.insert(self.work(db, batch, &mut suspects)?);
                if pass.is_void { Err(Error::Abandoned) } else { Ok(()) }
            });
            match (committed, done) {
                (Ok(()), Some(pass)) => Ok(pass),
                (Err(_), Some(pass)) if pass.is_void => Ok(pass),
                (result, done) => {
                    self.in_doubt = done.filter(|pass| pass.wrote && store.is_shared());
                    Err(result.err().unwrap_or(Error::Fenced))
                }
            }
        });
        if let (Err(_), Suspects::Among(opened)) = (&result, &mut suspects) {
            opened.clone_from(&self.cache.open);
        }
        self.cache.close(result.as_ref().is_ok_and(|pass| !pass.is_void), batch.now);
        result.map_err(|error| Failure { error, suspects, in_doubt: self.in_doubt.is_some() })
    }

    /// Removes the nodes whose lease has lapsed. Returns the reports that rescue their runs, with
    /// `ability` as what this node can do for their commands.
    pub fn rescue(&mut self, ability: &Rescue) -> Result<Vec<(WorkflowId, Input)>> {
        let swept = self.swept.take().filter(|at| at.elapsed() < self.info.terms.lease);
        let is_shared = self.store.is_shared();
        self.store.with_writer(|db| {
            db.check_format()?;
            let mut is_news = self.peers.check(db, self.node, &self.info)?;
            let mut check_absent = |db: &mut Db| {
                self.absences.check(db, self.peers.time(), |node| self.peers.last_silence(node))
            };
            is_news |= check_absent(db)?;
            if let Some(at) = swept.filter(|_| !is_news) {
                self.swept = Some(at);
                return Ok(Vec::new());
            }
            db.drop_idle_absent_nodes()?;
            let lost = db.lost_runs()?;
            if !lost.is_empty() {
                // A node that has stopped since the check above is absent, and not gone.
                check_absent(db)?;
            }
            self.swept = Some(Instant::now());
            let report = |(workflow, run, node)| {
                let machine = match is_shared {
                    true => self.absences.machine(node, &self.info.terms.folder),
                    false => Machine::Here,
                };
                (workflow, Input::Lost { run, node, rescue: Rescue { machine, ..ability.clone() } })
            };
            Ok(lost.into_iter().map(report).collect())
        })
    }

    /// Starts loading the workflows that are due soon, in the background.
    pub fn prefetch(&mut self, next_due: &NextDue, now: Timestamp) {
        self.cache.prefetcher.keep_ahead(next_due.workflows, now);
    }

    /// Frees memory. Call it while nothing is due.
    pub fn tidy_up(&mut self, now: Timestamp) {
        self.cache.trim(now);
    }

    /// Postpones a workflow that cannot be decided, so that the others go on. Returns the notice that
    /// it has stored.
    pub fn set_aside(
        &mut self,
        workflow: WorkflowId,
        why: &Error,
        now: Timestamp,
    ) -> Result<Option<(String, Notice)>> {
        let until = now + SET_ASIDE_FOR;
        self.store.write(|db| {
            let Some(name) = db.postpone_workflow(workflow, until)? else { return Ok(None) };
            let title = format!("{name} has been set aside");
            let body = format!("It could not be decided, and is tried again each minute: {why}");
            let notice = Some((name, Notice::new(NoticeKind::Workflow, title, body)));
            let settings = self.store.settings(db)?;
            db.add_notices(notice.as_slice(), &settings, now)?;
            Ok(notice)
        })
    }
}
