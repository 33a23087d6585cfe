//! Keeps a flood of messages from burying a target that people read.
//!
//! A digest is not stored. It is one try at all of a target's waiting messages, and its result is
//! stored on each of them, so they can still be listed, retried and dropped one by one.

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};

use crate::alerts::outbox::{COLUMNS, kinds_that, message};
use crate::db::{BulkKind, bulk};
use crate::{Db, OutboxMessage, Result, params};

/// More threads than this with a message due are a backlog.
pub(crate) const FEW: u32 = 5;
/// People get this many messages in quick succession, and after that one in each `FLOOD_GAP`.
const BURST: i32 = 10;
const FLOOD_GAP: SignedDuration = SignedDuration::from_secs(5);
/// Keeps a transaction short. The rest go in the next digest.
const MAX_IN_A_DIGEST: usize = 2000;

bulk!(COUNTS: "outbox" ["id", "count", "tries"] BulkKind::Update);

/// A leaky bucket of the messages that a target has had lately.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pace {
    pub busy_until: Timestamp,
}

impl Pace {
    pub fn after_a_message(self, now: Timestamp) -> Self {
        Self { busy_until: self.busy_until.max(now) + FLOOD_GAP }
    }

    /// When the next message may go.
    pub fn free_at(self) -> Timestamp {
        self.busy_until - FLOOD_GAP * (BURST - 1)
    }

    /// Whether so many messages are too many to send one by one.
    pub fn needs_digest(self, due: u32, now: Timestamp) -> bool {
        let last_goes_at = (1..due).fold(self, |pace, _| pace.after_a_message(now)).free_at();
        due > FEW || (due > 1 && last_goes_at > now)
    }
}

impl Db {
    /// Counts the threads that have a message due, up to one more than [`FEW`].
    pub(crate) fn due_threads(&mut self, target: &str, now: Timestamp) -> Result<u32> {
        let sql = "SELECT count(*) FROM (SELECT DISTINCT workflow, trigger_id FROM outbox
            WHERE target = $1 AND wake_at <= $2 LIMIT $3) AS due";
        Ok(self.one(sql, &params![target, now, FEW + 1], |row| row.get(0))?.unwrap_or(0))
    }

    /// Returns the messages to send with `first`: all that wait for the same addresses. Repeats
    /// among them become one, so that they do not pile up while the target is down.
    pub(crate) fn gather_digest(&mut self, target: &str, first: i64) -> Result<Vec<i64>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM outbox WHERE target = $1 AND wake_at IS NOT NULL AND kind = ANY($4)
             AND reached = (SELECT reached FROM outbox WHERE id = $2) ORDER BY wake_at, id LIMIT $3"
        );
        let kinds = kinds_that(|kind| !kind.resolves());
        let mut waiting =
            self.all(&sql, &params![target, first, MAX_IN_A_DIGEST, &kinds[..]], message)?;
        waiting.sort_unstable_by_key(|message| std::cmp::Reverse(message.id));
        let (mut newest, mut repeats) = (HashMap::default(), Vec::new());
        for OutboxMessage { id, workflow, trigger, kind, count, tries, .. } in waiting {
            let key = (workflow, trigger, <&str>::from(kind));
            let kept = newest.entry(key).or_insert((id, 0, 0));
            *kept = (kept.0, kept.1 + count, tries.max(kept.2));
            if kept.0 != id {
                repeats.push(id);
            }
        }
        if !repeats.is_empty() {
            let counts = newest.values().flat_map(|&(id, count, tries)| params![id, count, tries]);
            self.bulk(&COUNTS, &counts.collect::<Vec<_>>())?;
            self.execute("DELETE FROM outbox WHERE id = ANY($1)", &params![&*repeats])?;
        }
        Ok(newest.into_values().map(|(id, ..)| id).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_burst_whatever_has_gathered_goes_as_one_every_few_seconds() {
        let now: Timestamp = "2027-01-04T09:00:00Z".parse().unwrap();
        let quiet = Pace { busy_until: Timestamp::UNIX_EPOCH };
        let after = |messages| (0..messages).fold(quiet, |pace, _| pace.after_a_message(now));
        assert_eq!([9, 10].map(|sent| after(sent).free_at()), [now, now + FLOOD_GAP]);
        for (sent, due, seconds_later, digest) in [
            (0, 5, 0, false),
            (0, 6, 0, true),
            (8, 2, 0, false),
            (8, 3, 0, true),
            (10, 1, 5, false),
            (10, 2, 5, true),
            (10, 5, 60, false),
        ] {
            let then = now + SignedDuration::from_secs(seconds_later);
            assert_eq!(after(sent).needs_digest(due, then), digest, "{sent} sent, {due} due");
        }
    }
}
