//! What a node knows of the others, and of the database's clock.
//!
//! No wall clock can end the lease of a node that has been seen alive: its last pass must have been
//! watched to stay the same, on the monotonic clock, for longer than its lease. The database's
//! clock counts only at the first look, and only if it finds every other node long silent, so that
//! a start after an outage need not wait.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use sexton_core::NodeId;

use crate::{Db, NodeInfo, Result, params};

/// A node's clock is trusted while it is no further ahead of the database's.
const MOST_LEAD: SignedDuration = SignedDuration::from_millis(250);
/// A node whose clock is further behind another's, in seconds, leaves the steps to that one.
const MOST_LAG: i64 = 2;
/// A reading of the database's clock that took longer says too little.
const SLOWEST_READING: Duration = Duration::from_secs(1);

pub(crate) struct Peers {
    /// Each one's last pass, and how long that has been seen to be its last.
    silences: HashMap<NodeId, (i64, Duration)>,
    looked: Option<Instant>,
    clock: Reading,
    /// Whether a node with a better clock can take whatever this one can.
    pub outpaced: bool,
}

/// The database's clock, at some moment between two instants.
struct Reading {
    time: Timestamp,
    asked: Instant,
    answered: Instant,
}

struct Peer {
    id: NodeId,
    info: NodeInfo,
    pass: i64,
    seen_at: Timestamp,
    lease: Duration,
    lag: i64,
}

impl Peer {
    /// The margin gives its supervisor the time to kill its commands.
    fn limit(&self) -> Duration {
        self.lease + (self.lease / 6).max(Duration::from_secs(1))
    }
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
        Ok(Self { silences: HashMap::default(), looked: None, clock, outpaced: false })
    }

    /// How many nodes there were at the last look, this one included.
    pub fn count(&self) -> usize {
        self.silences.len()
    }

    /// The earlier of this machine's clock and the database's. A cursor never moves back, so one
    /// node that ran ahead would use up everybody's slots.
    pub fn now(&self) -> Timestamp {
        let (own, Reading { time, asked, answered }) = (Timestamp::now(), &self.clock);
        if own <= *time + asked.elapsed() + MOST_LEAD { own } else { *time + answered.elapsed() }
    }

    /// How many whole seconds this machine's clock is behind the database's; negative if ahead.
    pub fn lag(&self) -> i64 {
        let database = self.clock.time + self.clock.answered.elapsed();
        database.duration_since(Timestamp::now()).as_secs()
    }

    /// Removes the nodes whose lease has lapsed. Returns whether any has gone since the last look.
    pub fn look(&mut self, db: &mut Db, own: NodeId, info: &NodeInfo) -> Result<bool> {
        let reading = Reading::take(db)?;
        let (time, gap) = (reading.time, self.looked.map(|at| at.elapsed()));
        if reading.answered - reading.asked < SLOWEST_READING {
            self.clock = reading;
        }
        let sql = "SELECT id, body, pass, seen_at, lease, clock_lag FROM nodes";
        let peers = db.all(sql, &[], |row| {
            Ok(Peer {
                id: row.get(0)?,
                info: row.json(1)?,
                pass: row.get(2)?,
                seen_at: row.get(3)?,
                lease: Duration::from_micros(row.get(4)?),
                lag: row.get(5)?,
            })
        })?;
        self.looked = Some(Instant::now());
        let before = std::mem::take(&mut self.silences);
        let (lag, mut gone) = (self.lag(), false);
        self.outpaced = false;
        let was_outage = peers.iter().all(|it| it.id == own || it.seen_at + it.limit() < time);
        for peer in &peers {
            let limit = peer.limit();
            let silence = match (before.get(&peer.id), gap) {
                // While this node could not look, the other may not have been able to write.
                (Some((pass, so_far)), Some(gap)) if *pass == peer.pass => {
                    *so_far + gap.min(peer.lease / 2)
                }
                (_, None) if was_outage => limit,
                _ => Duration::ZERO,
            };
            self.silences.insert(peer.id, (peer.pass, silence));
            if peer.id != own && silence >= limit {
                let sql = "DELETE FROM nodes WHERE id IN
                    (SELECT id FROM nodes WHERE id = $1 AND pass = $2 FOR UPDATE SKIP LOCKED)";
                gone |= db.execute(sql, &params![peer.id, peer.pass])? > 0;
            } else if peer.id != own {
                self.outpaced |= lag > peer.lag.max(0) + MOST_LAG && peer.info.serves(&info.labels);
            } else if peer.lag != lag {
                db.execute("UPDATE nodes SET clock_lag = $2 WHERE id = $1", &params![own, lag])?;
            }
        }
        Ok(gone || before.keys().any(|id| !self.silences.contains_key(id)))
    }
}
