//! Chooses the message that goes to a target next.
//!
//! - One node at a time holds a target's *delivery lease*, and makes one try under it. The leases
//!   are the rows of the table `turns`.
//! - The messages for one target, workflow and trigger are a *thread*, which is delivered in order.
//!   No thread waits for another.
//! - A message is marked as tried before it is sent, and never changes after that. So a message
//!   that is sent again after a crash is the same message.
//! - Until it has been tried, the newest message of each kind in a thread replaces the others.
//! - A backlog must not delay the next alert. People get it as a [digest](super::digests). Programs
//!   need each message, so every second try goes to the newest.
//!
//! Times are by the database's clock.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sexton_core::NoticeKind;
use strum::IntoEnumIterator;

use crate::alerts::digests::{FEW, Pace};
use crate::db::Row;
use crate::{Db, Result, params};

/// A lease lapses this long after it was last renewed.
pub const DELIVERY_LEASE: SignedDuration = SignedDuration::from_secs(10);
/// After a message, others of its kind and thread wait this long, and then go as one.
const GROUPING: SignedDuration = SignedDuration::from_mins(1);
/// Keeps a transaction short when many threads must wait.
const THREADS_AT_ONCE: usize = 32;
/// Longer than any wait that is ever stored. A time further off comes from a clock that was wrong.
const HORIZON: SignedDuration = SignedDuration::from_hours(25);

const THREAD: &str = "target = $1 AND workflow = $2 AND trigger_id = $3";
pub(crate) const COLUMNS: &str = "id, target, workflow, trigger_id, kind, run_id, title, body, at, count, tries, problem, wake_at, project";

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct OutboxMessage {
    pub id: i64,
    pub target: String,
    /// Null for a message about the installation itself.
    pub project: Option<String>,
    pub workflow: String,
    pub trigger: Option<String>,
    pub kind: NoticeKind,
    pub run: Option<i64>,
    pub title: String,
    pub body: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// How many messages it stands for.
    pub count: u64,
    pub status: MessageStatus,
    /// None, while it is queued or waits behind an earlier message that has not arrived.
    pub tries: u32,
    /// Why it has not arrived; null while it is queued.
    pub problem: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_try: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, utoipa::ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MessageStatus {
    /// Nothing has gone wrong: it waits for its turn, or is being sent.
    Queued,
    Retrying,
    /// It is tried again only when asked, or when its target is saved.
    Refused,
}

pub(crate) fn message(row: &Row<'_>) -> Result<OutboxMessage> {
    let (problem, next_try): (Option<String>, Option<Timestamp>) = (row.get(11)?, row.get(12)?);
    Ok(OutboxMessage {
        id: row.get(0)?,
        target: row.get(1)?,
        project: row.optional_text(13)?,
        workflow: row.get(2)?,
        trigger: row.optional_text(3)?,
        kind: row.parse(4)?,
        run: row.get(5)?,
        title: row.get(6)?,
        body: row.get(7)?,
        at: row.get(8)?,
        count: row.get(9)?,
        status: match (&problem, next_try) {
            (None, _) => MessageStatus::Queued,
            (Some(_), Some(_)) => MessageStatus::Retrying,
            (Some(_), None) => MessageStatus::Refused,
        },
        tries: row.get(10)?,
        problem,
        next_try,
    })
}

/// The stored names of some kinds of message.
pub(crate) fn kinds_that(is_meant: impl Fn(NoticeKind) -> bool) -> Vec<&'static str> {
    NoticeKind::iter().filter(|kind| is_meant(*kind)).map(Into::into).collect()
}

/// Which messages a kind of target takes.
#[derive(Clone, Copy, Debug)]
pub struct Wants {
    /// Whether it is told when a failing trigger has recovered.
    pub resolves: bool,
    /// Whether many messages may go to it as one.
    pub digests: bool,
}

/// A node's right to make one try at a target.
#[derive(Clone, Debug)]
pub struct DeliveryLease {
    number: i64,
    /// For a target that takes digests.
    pace: Option<Pace>,
    pub target: String,
    /// In order of id. More than one are a digest.
    pub messages: Vec<OutboxMessage>,
    /// The email addresses that got these messages in an earlier try.
    pub reached: Vec<String>,
}

impl DeliveryLease {
    fn ids(&self) -> Vec<i64> {
        self.messages.iter().map(|message| message.id).collect()
    }
}

/// How a try ended.
#[derive(Clone, Debug)]
pub enum DeliveryResult {
    Delivered,
    Retry { after: SignedDuration, why: String },
    Refused { why: String },
}

/// A target, a workflow and a trigger.
type Thread<'a> = [&'a str; 3];

/// A message that has been neither delivered nor refused.
struct Unsent {
    id: i64,
    kind: NoticeKind,
    count: u64,
    tried: bool,
    problem: Option<String>,
    wake_at: Timestamp,
}

impl Db {
    /// The targets that have messages, each with the wait until its lease is worth asking for.
    pub fn waiting_targets(&mut self) -> Result<Vec<(String, SignedDuration)>> {
        let sql = "SELECT due.target, soonest, latest, coalesce(leased_until, 0), coalesce(rests_until, 0)
            FROM (SELECT target, min(wake_at) AS soonest, max(wake_at) AS latest FROM outbox
                WHERE wake_at IS NOT NULL GROUP BY target) AS due
            LEFT JOIN turns ON turns.target = due.target";
        let now = self.time()?;
        self.all(sql, &[], |row| {
            let free = row.get::<Timestamp>(1)?.max(row.get(3)?).max(row.get(4)?);
            let needs_repair = free.max(row.get(2)?) > now + HORIZON;
            Ok((row.get(0)?, if needs_repair { now } else { free }.duration_since(now)))
        })
    }

    /// Ends the leases that an earlier server held, on a database that no other node shares.
    pub fn end_all_delivery_leases(&mut self) -> Result<()> {
        self.execute("UPDATE turns SET leased_until = 0", &[]).map(drop)
    }

    /// Takes the target's lease, if it is free and a message is due.
    pub fn lease_delivery(&mut self, target: &str, wants: Wants) -> Result<Option<DeliveryLease>> {
        let now = self.time()?;
        let sql = "INSERT INTO turns (target) VALUES ($1) ON CONFLICT (target) DO NOTHING";
        self.execute(sql, &params![target])?;
        self.repair_times(target, now)?;
        let sql = "SELECT number + 1, busy_until FROM turns
            WHERE target = $1 AND leased_until <= $2 AND rests_until <= $2 FOR UPDATE SKIP LOCKED";
        let free = self.one(sql, &params![target, now], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let Some((number, busy_until)): Option<(i64, _)> = free else { return Ok(None) };
        let pace = wants.digests.then_some(Pace { busy_until });
        if wants.digests && !wants.resolves {
            // A flood's recoveries must not make a digest of the one alert among them.
            let sql = "DELETE FROM outbox WHERE target = $1 AND wake_at <= $2 AND kind = ANY($3)";
            let kinds = kinds_that(NoticeKind::resolves);
            self.execute(sql, &params![target, now, &kinds[..]])?;
        }
        let due = self.due_threads(target, now)?;
        let newest_first = due > FEW && number % 2 == 0;
        let Some(first) = self.next_message(target, wants.resolves, newest_first, now)? else {
            return Ok(None);
        };
        let sql = "SELECT reached FROM outbox WHERE id = $1";
        let reached = self.one(sql, &params![first], |row| row.get::<String>(0))?;
        let reached = reached.unwrap_or_default().lines().map(String::from).collect();
        let ids = match pace {
            Some(pace) if pace.needs_digest(due, now) => self.gather_digest(target, first)?,
            _ => vec![first],
        };
        let sql = "UPDATE turns SET number = $2, leased_until = $3 WHERE target = $1";
        self.execute(sql, &params![target, number, now + DELIVERY_LEASE])?;
        let sql = format!(
            "UPDATE outbox SET tries = tries + 1, first_try_at = coalesce(first_try_at, $2) WHERE id = ANY($1) RETURNING {COLUMNS}"
        );
        let mut messages = self.all(&sql, &params![&*ids, now], message)?;
        messages.sort_unstable_by_key(|message| message.id);
        let lease = DeliveryLease { number, pace, target: target.into(), messages, reached };
        Ok(Some(lease).filter(|lease| !lease.messages.is_empty()))
    }

    /// Brings back the waits that were stored while the clock was far ahead.
    fn repair_times(&mut self, target: &str, now: Timestamp) -> Result<()> {
        let sql = "UPDATE turns SET leased_until = 0, rests_until = 0, busy_until = 0
            WHERE target = $1 AND (leased_until > $2 OR rests_until > $2 OR busy_until > $2)";
        self.execute(sql, &params![target, now + HORIZON])?;
        let sql = "UPDATE outbox SET wake_at = $3 WHERE target = $1 AND wake_at > $2";
        self.execute(sql, &params![target, now + HORIZON, now]).map(drop)
    }

    /// Looks at the threads that are due, and puts off each one whose first message must wait.
    fn next_message(
        &mut self,
        target: &str,
        wants_resolves: bool,
        newest_first: bool,
        now: Timestamp,
    ) -> Result<Option<i64>> {
        let order = if newest_first { "DESC" } else { "ASC" };
        for _ in 0..THREADS_AT_ONCE {
            let sql = &format!(
                "SELECT workflow, trigger_id FROM outbox WHERE target = $1 AND wake_at <= $2 ORDER BY wake_at {order}, id {order} LIMIT 1"
            );
            let due = self.one(sql, &params![target, now], |row| Ok((row.get(0)?, row.get(1)?)))?;
            let Some((workflow, trigger)): Option<(String, String)> = due else { break };
            let thread = [target, &workflow, &trigger];
            let unsent = self.group_repeats(thread, wants_resolves)?;
            let Some(first) = unsent.first() else { continue };
            let due =
                if first.tried { first.wake_at } else { self.held_until(thread, first.kind, now)? };
            if due <= now {
                return Ok(Some(first.id));
            }
            let ids: Vec<_> = unsent.iter().map(|message| message.id).collect();
            let sql = "UPDATE outbox SET wake_at = $2, problem = $3 WHERE id = ANY($1)";
            let problem = first.problem.as_ref().filter(|_| first.tried);
            self.execute(sql, &params![&*ids, due, problem])?;
        }
        Ok(None)
    }

    /// Merges a thread's untried messages of each kind into the newest, and returns the thread in order.
    /// Keeping the newest means that a resolve stays last only if the trouble is really over.
    fn group_repeats(&mut self, thread: Thread<'_>, wants_resolves: bool) -> Result<Vec<Unsent>> {
        let sql = format!(
            "SELECT id, kind, count, tries, problem, wake_at FROM outbox WHERE {THREAD} AND wake_at IS NOT NULL ORDER BY id"
        );
        let all = self.all(&sql, &thread.map(Into::into), |row| {
            let (id, kind, count) = (row.get(0)?, row.parse(1)?, row.get(2)?);
            let (tried, problem, wake_at) = (row.get(3)?, row.get(4)?, row.get(5)?);
            Ok(Unsent { id, kind, count, tried, problem, wake_at })
        })?;
        let (mut kept, mut dropped, mut newest) = (Vec::new(), Vec::new(), BTreeMap::new());
        for message in all.into_iter().rev() {
            if message.kind.resolves() && !wants_resolves {
                dropped.push(message.id);
            } else if message.tried {
                kept.push(message);
            } else {
                let (id, more) =
                    newest.entry(<&str>::from(message.kind)).or_insert((message.id, 0));
                if *id == message.id {
                    kept.push(message);
                } else {
                    *more += message.count;
                    dropped.push(message.id);
                }
            }
        }
        for (id, more) in newest.into_values().filter(|(_, more)| *more > 0) {
            self.execute("UPDATE outbox SET count = count + $2 WHERE id = $1", &params![id, more])?;
        }
        self.execute("DELETE FROM outbox WHERE id = ANY($1)", &params![&*dropped])?;
        kept.reverse();
        Ok(kept)
    }

    fn held_until(
        &mut self,
        thread: Thread<'_>,
        kind: NoticeKind,
        now: Timestamp,
    ) -> Result<Timestamp> {
        let sql = format!(
            "SELECT coalesce(max(first_try_at), 0) FROM outbox WHERE {THREAD} AND kind = $4 AND first_try_at <= $5"
        );
        let [target, workflow, trigger] = thread;
        let last = params![target, workflow, trigger, <&str>::from(kind), now + GROUPING];
        Ok(self.one(&sql, &last, |row| row.get::<Timestamp>(0))?.unwrap_or_default() + GROUPING)
    }

    pub fn renew_delivery_lease(&mut self, lease: &DeliveryLease) -> Result<()> {
        let until = self.time()? + DELIVERY_LEASE;
        let sql = "UPDATE turns SET leased_until = $3 WHERE target = $1 AND number = $2";
        self.execute(sql, &params![&lease.target, lease.number, until]).map(drop)
    }

    /// Stores that an email address has the lease's messages, so that no later try includes it.
    pub fn note_reached(&mut self, lease: &DeliveryLease, address: &str) -> Result<()> {
        let sql = "UPDATE outbox SET reached = reached || $2 WHERE id = ANY($1)";
        self.execute(sql, &params![&*lease.ids(), format!("{address}\n")]).map(drop)
    }

    /// Stores how the try ended, and holds the next try back for `rest`. Returns false, having stored nothing,
    /// if the lease has passed to another node, which then tries the same message.
    pub fn end_delivery(
        &mut self,
        lease: &DeliveryLease,
        result: &DeliveryResult,
        rest: SignedDuration,
    ) -> Result<bool> {
        let now = self.time()?;
        let (wake_at, problem) = match result {
            DeliveryResult::Delivered => (None, None),
            DeliveryResult::Retry { after, why } => (Some(now + *after), Some(why)),
            DeliveryResult::Refused { why } => (None, Some(why)),
        };
        let pace = lease.pace.filter(|_| wake_at.is_none()).map(|pace| pace.after_a_message(now));
        let rests_until = pace.map_or(now, Pace::free_at).max(now + rest);
        let busy_until = pace.map(|pace| pace.busy_until);
        let sql = "UPDATE turns SET leased_until = 0, rests_until = $3, busy_until = coalesce($4, busy_until)
            WHERE target = $1 AND number = $2";
        if self.execute(sql, &params![&lease.target, lease.number, rests_until, busy_until])? == 0 {
            return Ok(false);
        }
        let sql = "UPDATE outbox SET wake_at = $2, problem = $3 WHERE id = ANY($1)";
        self.execute(sql, &params![&*lease.ids(), wake_at, problem])?;
        for message in &lease.messages {
            let same_incident =
                |kind: NoticeKind| kind.is_about_deadline() == message.kind.is_about_deadline();
            let stood_for = match result {
                // Refusals of one kind are kept as one, so that they do not pile up.
                DeliveryResult::Refused { .. } => {
                    self.drop_refused_before(message, |kind| kind == message.kind)?
                }
                // Sent later, they would open an incident that nothing resolves.
                DeliveryResult::Delivered if message.kind.resolves() => {
                    self.drop_refused_before(message, same_incident)?
                }
                // Sent later, it would resolve an incident that is open again.
                DeliveryResult::Delivered if lease.pace.is_none() => self
                    .drop_refused_before(message, |kind| kind.resolves() && same_incident(kind))
                    .map(|_| 0)?,
                DeliveryResult::Delivered | DeliveryResult::Retry { .. } => 0,
            };
            if stood_for > 0 {
                let sql = "UPDATE outbox SET count = count + $2 WHERE id = $1";
                self.execute(sql, &params![message.id, stood_for])?;
            }
        }
        Ok(true)
    }

    /// Deletes the earlier refused messages of a thread. Returns how many messages they stood for.
    fn drop_refused_before(
        &mut self,
        message: &OutboxMessage,
        is_meant: impl Fn(NoticeKind) -> bool,
    ) -> Result<u64> {
        let kinds = kinds_that(is_meant);
        let sql = format!(
            "DELETE FROM outbox WHERE {THREAD} AND id < $4 AND kind = ANY($5)
             AND wake_at IS NULL AND problem IS NOT NULL RETURNING count"
        );
        let trigger = message.trigger.as_deref().unwrap_or_default();
        let earlier = params![&message.target, &message.workflow, trigger, message.id, &kinds[..]];
        Ok(self.all(&sql, &earlier, |row| row.get::<u64>(0))?.into_iter().sum())
    }

    /// Deletes some of the delivered messages that no longer hold back others. Returns how many.
    pub fn prune_outbox(&mut self) -> Result<u64> {
        let sql = "DELETE FROM outbox WHERE id IN (SELECT id FROM outbox
            WHERE wake_at IS NULL AND problem IS NULL AND first_try_at < $1 LIMIT 1000 FOR UPDATE SKIP LOCKED)";
        let before = self.time()? - GROUPING;
        self.execute(sql, &params![before])
    }
}
