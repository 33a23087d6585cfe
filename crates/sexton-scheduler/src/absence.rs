//! Decides when the commands of an absent node must have ended.
//!
//! As with a lease, the time is watched to pass on the monotonic clock. Only at the first check does
//! the database's clock count, so that a start after a long outage need not wait.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use jiff::Timestamp;
use sexton_core::{Machine, NodeId};
use sexton_store::{AbsentNode, Db, Result};

/// For a keeper to notice that its time is up, and to kill its command.
const MARGIN: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Absences {
    /// Each with the instant at which its commands will have ended.
    nodes: HashMap<NodeId, (AbsentNode, Instant)>,
    has_checked: bool,
}

impl Absences {
    /// Expires the nodes whose time is up. Returns whether any has gone since the last check.
    /// `silence` is how long a node had been watched to be silent when it became absent.
    pub fn check(
        &mut self,
        db: &mut Db,
        time: Timestamp,
        silence: impl Fn(NodeId) -> Duration,
    ) -> Result<bool> {
        let (now, mut nodes, mut gone) = (Instant::now(), HashMap::default(), false);
        for absent in db.absent_nodes()? {
            let wait = absent.info.terms.lost_after + MARGIN;
            let known = self.nodes.get(&absent.node).filter(|(it, _)| it.seen_at == absent.seen_at);
            let until = match known {
                _ if absent.has_heir => now + wait,
                Some((_, until)) => *until,
                None if !self.has_checked && absent.seen_at + wait < time => now,
                None if self.nodes.contains_key(&absent.node) => now + wait,
                None => now + wait.saturating_sub(silence(absent.node)),
            };
            if until <= now && db.expire_absent_node(absent.node, absent.seen_at)? {
                gone = true;
            } else {
                nodes.insert(absent.node, (absent, until));
            }
        }
        gone |= self.nodes.keys().any(|node| !nodes.contains_key(node));
        (self.nodes, self.has_checked) = (nodes, true);
        Ok(gone)
    }

    /// Where a dead node's commands are, as seen from this data folder.
    pub fn machine(&self, node: NodeId, folder: &str) -> Machine {
        match self.nodes.get(&node) {
            Some((absent, _)) if absent.info.terms.folder == folder => Machine::Here,
            Some(_) => Machine::Elsewhere,
            None => Machine::Gone,
        }
    }
}
