//! Decides when another node is dead, and reads the database's clock.
//!
//! A wrong wall clock must never end a live node's lease. So a node is dead only once its row has
//! been watched to stay the same, on the monotonic clock, for longer than its lease.
//!
//! There is one exception, so that a start after an outage need not wait: at the first check, if the
//! database's clock shows every other node long silent, they are all taken for dead.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use sexton_core::NodeId;
use sexton_store::{Db, Heartbeat, NodeInfo, Result};

/// A node's clock is trusted while it is no further ahead of the database's.
const MAX_LEAD: SignedDuration = SignedDuration::from_millis(250);
/// A node whose clock is further behind another's, in seconds, leaves the steps to that one.
const MAX_LAG: i64 = 2;
/// A reading of the database's clock that took longer than this is too imprecise to use.
const SLOWEST_READING: Duration = Duration::from_secs(1);

pub(crate) struct Peers {
    /// Each node's latest pass, and how long that number has been seen to stay the same.
    silences: HashMap<NodeId, (i64, Duration)>,
    /// The same, at the check before the last.
    before: HashMap<NodeId, (i64, Duration)>,
    checked: Option<Instant>,
    clock: Reading,
    /// Whether a node with a better clock can take whatever this one can.
    pub is_outpaced: bool,
}

/// The database's clock, at some moment between two instants.
struct Reading {
    time: Timestamp,
    asked: Instant,
    answered: Instant,
}

/// How long a node may be silent. The margin gives it the time to stop its requests and model calls.
fn longest_silence(peer: &Heartbeat) -> Duration {
    peer.lease + (peer.lease / 6).max(Duration::from_secs(1))
}

impl Reading {
    fn take(db: &mut Db) -> Result<Self> {
        let asked = Instant::now();
        let time = db.time()?;
        Ok(Self { time, asked, answered: Instant::now() })
    }
}

impl Peers {
    pub fn new(db: &mut Db) -> Result<Self> {
        let clock = Reading::take(db)?;
        let (silences, before) = Default::default();
        Ok(Self { silences, before, checked: None, clock, is_outpaced: false })
    }

    /// How many nodes there were at the last check, this one included.
    pub fn count(&self) -> usize {
        self.silences.len()
    }

    /// The earlier of this machine's clock and the database's. Otherwise one node whose clock is
    /// ahead would run every node's slots early.
    pub fn now(&self) -> Timestamp {
        let (own, Reading { time, asked, answered }) = (Timestamp::now(), &self.clock);
        if own <= *time + asked.elapsed() + MAX_LEAD { own } else { *time + answered.elapsed() }
    }

    /// The database's clock.
    pub fn time(&self) -> Timestamp {
        self.clock.time + self.clock.answered.elapsed()
    }

    /// For how long a node that has just gone had been silent.
    pub fn last_silence(&self, node: NodeId) -> Duration {
        self.silences.get(&node).or(self.before.get(&node)).map_or(Duration::ZERO, |it| it.1)
    }

    /// How many whole seconds this machine's clock is behind the database's; negative if ahead.
    pub fn lag(&self) -> i64 {
        self.time().duration_since(Timestamp::now()).as_secs()
    }

    /// Removes the nodes whose lease has lapsed. Returns whether any has gone since the last check.
    pub fn check(&mut self, db: &mut Db, own: NodeId, info: &NodeInfo) -> Result<bool> {
        let reading = Reading::take(db)?;
        let (time, gap) = (reading.time, self.checked.map(|at| at.elapsed()));
        if reading.answered - reading.asked < SLOWEST_READING {
            self.clock = reading;
        }
        let peers = db.heartbeats()?;
        self.checked = Some(Instant::now());
        let before = std::mem::take(&mut self.silences);
        let (lag, mut gone) = (self.lag(), false);
        self.is_outpaced = false;
        let was_outage =
            peers.iter().all(|it| it.node == own || it.seen_at + longest_silence(it) < time);
        for peer in &peers {
            let limit = longest_silence(peer);
            let silence = match (before.get(&peer.node), gap) {
                // While this node could not check, the other may not have been able to write.
                (Some((pass, so_far)), Some(gap)) if *pass == peer.pass => {
                    *so_far + gap.min(peer.lease / 2)
                }
                (_, None) if was_outage => limit,
                _ => Duration::ZERO,
            };
            self.silences.insert(peer.node, (peer.pass, silence));
            if peer.node != own && silence >= limit {
                gone |= db.remove_silent_node(peer.node, peer.pass)?;
            } else if peer.node != own {
                self.is_outpaced |=
                    lag > peer.clock_lag.max(0) + MAX_LAG && peer.info.serves(&info.labels);
            } else if peer.clock_lag != lag {
                db.set_clock_lag(own, lag)?;
            }
        }
        gone |= before.keys().any(|id| !self.silences.contains_key(id));
        self.before = before;
        Ok(gone)
    }
}
