//! Which message goes to a target next.
//!
//! One node at a time has a target's *turn*, under a lease, and tries one message in it. The
//! messages for one target, workflow and trigger are a *thread*, which is delivered in order; no
//! thread waits for another. A message is marked as tried before it is sent and then never changes,
//! so one that is sent again after a crash is the same message. Until then, the newest of each kind
//! in a thread stands for the others. Times are on the database's clock.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sexton_core::NoticeKind;

use crate::sql::Row;
use crate::{Db, Result, params};

/// A turn lapses this long after it was last renewed.
pub const TURN_LEASE: SignedDuration = SignedDuration::from_secs(10);
/// A message holds back those like it for this long, which then go as one.
const GROUPING: SignedDuration = SignedDuration::from_mins(1);
/// Keeps a transaction short when many threads must wait.
const THREADS_AT_ONCE: usize = 32;

const THREAD: &str = "target = $1 AND workflow = $2 AND trigger_id = $3";
pub(crate) const COLUMNS: &str = "id, target, workflow, trigger_id, kind, run_id, title, body, at, count, tries, problem, wake_at";

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct OutboxMessage {
    pub id: i64,
    pub target: String,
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
    /// None, while it waits behind an earlier message that has not arrived.
    pub tries: u32,
    /// Why it has not arrived.
    pub problem: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_try: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, utoipa::ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MessageStatus {
    Retrying,
    /// It is tried again only when asked, or when its target is saved.
    Refused,
}

pub(crate) fn message(row: &Row<'_>) -> Result<OutboxMessage> {
    let next_try: Option<Timestamp> = row.get(12)?;
    Ok(OutboxMessage {
        id: row.get(0)?,
        target: row.get(1)?,
        workflow: row.get(2)?,
        trigger: row.optional_text(3)?,
        kind: row.parse(4)?,
        run: row.get(5)?,
        title: row.get(6)?,
        body: row.get(7)?,
        at: row.get(8)?,
        count: row.get(9)?,
        status: next_try.map_or(MessageStatus::Refused, |_| MessageStatus::Retrying),
        tries: row.get(10)?,
        problem: row.get(11)?,
        next_try,
    })
}

/// The right to try one message.
#[derive(Clone, Debug)]
pub struct Turn {
    number: i64,
    pub message: OutboxMessage,
}

/// How a try ended.
#[derive(Clone, Debug)]
pub enum Fate {
    Delivered,
    Retry { after: SignedDuration, why: String },
    Refused { why: String },
}

/// A target, a workflow and a trigger.
type Thread<'a> = [&'a str; 3];

/// A message of a thread that has not been settled.
struct Unsent {
    id: i64,
    kind: NoticeKind,
    count: u64,
    tried: bool,
    problem: Option<String>,
    wake_at: Timestamp,
}

impl Db {
    /// The targets that have messages, each with the wait until a turn is worth asking for.
    pub fn waiting_targets(&mut self) -> Result<Vec<(String, SignedDuration)>> {
        let sql = "SELECT due.target, due.at, coalesce(leased_until, 0), coalesce(rests_until, 0)
            FROM (SELECT target, min(wake_at) AS at FROM outbox WHERE wake_at IS NOT NULL GROUP BY target) AS due
            LEFT JOIN turns ON turns.target = due.target";
        let now = self.time()?;
        self.all(sql, &[], |row| {
            let free = row.get::<Timestamp>(1)?.max(row.get(2)?).max(row.get(3)?);
            Ok((row.get(0)?, free.duration_since(now)))
        })
    }

    /// Ends the turns that an earlier server had, on a database that no other node shares.
    pub fn end_all_turns(&mut self) -> Result<()> {
        self.execute("UPDATE turns SET leased_until = 0", &[]).map(drop)
    }

    /// Takes the target's turn, if it is free and a message is due.
    pub fn take_turn(&mut self, target: &str, wants_resolves: bool) -> Result<Option<Turn>> {
        let now = self.time()?;
        let sql = "INSERT INTO turns (target) VALUES ($1) ON CONFLICT (target) DO NOTHING";
        self.execute(sql, &params![target])?;
        let sql = "SELECT number + 1 FROM turns WHERE target = $1 AND leased_until <= $2 AND rests_until <= $2 FOR UPDATE SKIP LOCKED";
        let Some(number) = self.one(sql, &params![target, now], |row| row.get(0))? else {
            return Ok(None);
        };
        let Some(id) = self.next_message(target, wants_resolves, now)? else { return Ok(None) };
        let sql = "UPDATE turns SET number = $2, leased_until = $3 WHERE target = $1";
        self.execute(sql, &params![target, number, now + TURN_LEASE])?;
        let sql = format!(
            "UPDATE outbox SET tries = tries + 1, first_try_at = coalesce(first_try_at, $2) WHERE id = $1 RETURNING {COLUMNS}"
        );
        Ok(self.one(&sql, &params![id, now], message)?.map(|message| Turn { number, message }))
    }

    /// Looks at the threads that are due, and puts off each one whose first message must wait.
    fn next_message(
        &mut self,
        target: &str,
        wants_resolves: bool,
        now: Timestamp,
    ) -> Result<Option<i64>> {
        for _ in 0..THREADS_AT_ONCE {
            let sql = "SELECT workflow, trigger_id FROM outbox WHERE target = $1 AND wake_at <= $2 ORDER BY wake_at, id LIMIT 1";
            let due = self.one(sql, &params![target, now], |row| Ok((row.get(0)?, row.get(1)?)))?;
            let Some((workflow, trigger)): Option<(String, String)> = due else { break };
            let thread = [target, &workflow, &trigger];
            let unsent = self.group_repeats(thread, wants_resolves)?;
            let Some(first) = unsent.first() else { continue };
            let due =
                if first.tried { first.wake_at } else { self.held_until(thread, first.kind)? };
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

    /// Leaves a thread one untried message of each kind, and returns what it has then, in order.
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
            if message.kind == NoticeKind::Recovered && !wants_resolves {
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

    fn held_until(&mut self, thread: Thread<'_>, kind: NoticeKind) -> Result<Timestamp> {
        let sql = format!(
            "SELECT coalesce(max(first_try_at), 0) FROM outbox WHERE {THREAD} AND kind = $4"
        );
        let [target, workflow, trigger] = thread;
        let last = params![target, workflow, trigger, <&str>::from(kind)];
        Ok(self.one(&sql, &last, |row| row.get::<Timestamp>(0))?.unwrap_or_default() + GROUPING)
    }

    pub fn renew_turn(&mut self, turn: &Turn) -> Result<()> {
        let until = self.time()? + TURN_LEASE;
        let sql = "UPDATE turns SET leased_until = $3 WHERE target = $1 AND number = $2";
        self.execute(sql, &params![&turn.message.target, turn.number, until]).map(drop)
    }

    /// Stores how the try ended, and lets the target rest. Returns false, having stored nothing,
    /// if the turn has passed to another node, which then tries the same message.
    pub fn end_turn(&mut self, turn: &Turn, fate: &Fate, rest: SignedDuration) -> Result<bool> {
        let (now, message) = (self.time()?, &turn.message);
        let sql =
            "UPDATE turns SET leased_until = 0, rests_until = $3 WHERE target = $1 AND number = $2";
        if self.execute(sql, &params![&message.target, turn.number, now + rest])? == 0 {
            return Ok(false);
        }
        let (wake_at, problem) = match fate {
            Fate::Delivered => (None, None),
            Fate::Retry { after, why } => (Some(now + *after), Some(why)),
            Fate::Refused { why } => (None, Some(why)),
        };
        let kind = <&str>::from(message.kind);
        let stood_for = match fate {
            // Refusals of one kind are kept as one, so that they do not pile up.
            Fate::Refused { .. } => self.drop_refused_before(message, Some(kind))?,
            // Sent later, they would open an incident that nothing resolves.
            Fate::Delivered if message.kind == NoticeKind::Recovered => {
                self.drop_refused_before(message, None)?
            }
            // Sent later, it would resolve an incident that is open again.
            Fate::Delivered => {
                self.drop_refused_before(message, Some(NoticeKind::Recovered.into())).map(|_| 0)?
            }
            Fate::Retry { .. } => 0,
        };
        let sql = "UPDATE outbox SET wake_at = $2, problem = $3, count = count + $4 WHERE id = $1";
        self.execute(sql, &params![message.id, wake_at, problem, stood_for])?;
        Ok(true)
    }

    /// Returns how many messages they stood for.
    fn drop_refused_before(&mut self, message: &OutboxMessage, kind: Option<&str>) -> Result<u64> {
        let sql = format!(
            "DELETE FROM outbox WHERE {THREAD} AND id < $4 AND kind = coalesce($5, kind)
             AND wake_at IS NULL AND problem IS NOT NULL RETURNING count"
        );
        let trigger = message.trigger.as_deref().unwrap_or_default();
        let earlier = params![&message.target, &message.workflow, trigger, message.id, kind];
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
