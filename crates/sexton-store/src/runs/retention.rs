//! Finds and deletes the history that has grown too old.
//!
//! Runs are scanned in order of id, which is the order of their creation, and expire by when they
//! ended. `scheduled_for` would not do, as a backfill's is old from the start. The scan needs no
//! index or column of its own, so it adds nothing to the cost of a run.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use jiff::fmt::serde::timestamp::microsecond as micros;
use serde::Deserialize;
use sexton_core::{Group, Revision, RunId, WorkflowId};

use crate::db::{Lock, json};
use crate::runs::purge::CHUNK;
use crate::{Db, Result, params};

/// What retention needs of a run's body.
#[derive(Deserialize)]
struct Age {
    #[serde(with = "micros::required")]
    created_at: Timestamp,
    #[serde(default, with = "micros::optional")]
    ended_at: Option<Timestamp>,
    revision: Revision,
}

/// The result of scanning one chunk of the runs.
pub struct Expired {
    pub runs: Vec<RunId>,
    /// The last id that need not be looked at again before the next sweep.
    pub through: RunId,
    /// Whether there may be old runs after it.
    pub more: bool,
}

impl Db {
    /// The next runs after the id `after` that ended before `before`, other than the latest `keep`
    /// of each queue. It only reads.
    pub fn expired_runs(&mut self, after: RunId, before: Timestamp, keep: u32) -> Result<Expired> {
        let sql = "SELECT id, workflow_id, line, listed, body FROM runs WHERE id > $1 ORDER BY id LIMIT $2";
        let found = self.all(sql, &params![after, CHUNK], |row| {
            let queue: (WorkflowId, i64) = (row.get(1)?, row.get(2)?);
            // A run that cannot be read is kept, and does not block the others.
            Ok((row.get::<RunId>(0)?, queue, row.get::<bool>(3)?, row.json::<Age>(4).ok()))
        })?;
        // The young runs end the search. Those that a wrong clock has dated ahead stand among the
        // old ones, and must not.
        let now = self.time()?.max(Timestamp::now());
        let is_young = |age: &Age| (before..=now).contains(&age.created_at);
        let last_old = found.iter().rposition(|(.., age)| !age.as_ref().is_some_and(is_young));
        let old = &found[..last_old.map_or(0, |last| last + 1)];
        let (mut runs, mut latest) = (Vec::new(), HashMap::<_, Vec<RunId>>::default());
        for (id, queue, listed, age) in old {
            let ended_at = age.as_ref().and_then(|age| age.ended_at);
            let kept = match latest.entry(*queue) {
                _ if ended_at.is_none_or(|ended| ended >= before) => true,
                _ if !listed => false,
                Entry::Occupied(ids) => ids.get().contains(id),
                Entry::Vacant(place) => {
                    place.insert(self.latest_runs(*queue, now, keep)?).contains(id)
                }
            };
            runs.extend((!kept).then_some(*id));
        }
        let through = old.last().map_or(after, |(id, ..)| *id);
        Ok(Expired { runs, through, more: found.len() == CHUNK && !old.is_empty() })
    }

    fn latest_runs(
        &mut self,
        (workflow, queue): (WorkflowId, i64),
        now: Timestamp,
        most: u32,
    ) -> Result<Vec<RunId>> {
        let sql = "SELECT id FROM runs WHERE workflow_id = $1 AND line = $2 AND listed = 1 AND phase IS NULL
            AND scheduled_for <= $4 ORDER BY scheduled_for DESC LIMIT $3";
        self.all(sql, &params![workflow, queue, most, now], |row| row.get(0))
    }

    /// The drafts that were replaced before `before`, were never deployed, and that no run uses.
    /// Only a rerun can begin to use an old draft, and the run that it repeats uses it already.
    pub fn expired_drafts(&mut self, before: Timestamp) -> Result<Vec<(WorkflowId, Revision)>> {
        let sql = "SELECT d.workflow_id, d.revision FROM definitions d WHERE d.version IS NULL AND EXISTS (
            SELECT 1 FROM definitions later WHERE later.workflow_id = d.workflow_id
            AND later.revision > d.revision AND later.saved_at < $1) ORDER BY d.workflow_id";
        let drafts: Vec<(WorkflowId, Revision)> =
            self.all(sql, &params![before], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let mut expired = Vec::new();
        for drafts in drafts.chunk_by(|a, b| a.0 == b.0) {
            let mut used = HashSet::default();
            let sql = "SELECT body FROM runs WHERE workflow_id = $1";
            self.each(sql, &params![drafts[0].0], |row| {
                used.insert(row.json::<Age>(0).ok().map(|age| age.revision));
                Ok(())
            })?;
            // A run that cannot be read may use any of its workflow's drafts.
            let is_used = |revision| used.contains(&Some(revision)) || used.contains(&None);
            expired.extend(drafts.iter().filter(|(_, revision)| !is_used(*revision)));
        }
        Ok(expired)
    }

    pub fn delete_drafts(&mut self, drafts: &[(WorkflowId, Revision)]) -> Result<()> {
        let condition = "workflow_id = $1 AND revision = $2 AND version IS NULL";
        drafts
            .iter()
            .try_for_each(|(id, it)| self.delete_definitions(condition, &params![*id, *it]))
    }

    /// Deletes a chunk of the notifications that were read before `before`. Returns whether there may be more.
    pub fn expire_notifications(&mut self, before: Timestamp) -> Result<bool> {
        let sql = "DELETE FROM notifications WHERE id IN
            (SELECT id FROM notifications WHERE at < $1 AND read_at < $1 LIMIT $2)";
        Ok(self.execute(sql, &params![before, CHUNK])? == CHUNK as u64)
    }

    /// Deletes a chunk of the audit log and of the tallies. Returns whether there may be more.
    pub fn expire_records(&mut self, before: Timestamp) -> Result<bool> {
        let audit =
            "DELETE FROM audit WHERE at < $1 AND id IN (SELECT id FROM audit ORDER BY id LIMIT $2)";
        let tallies = "DELETE FROM tallies WHERE at IN (SELECT at FROM tallies WHERE at < $1 ORDER BY at LIMIT $2)";
        let params = params![before, CHUNK];
        Ok(self.execute(audit, &params)?.max(self.execute(tallies, &params)?) >= CHUNK as u64)
    }

    /// Deletes the concurrency groups that have no run and no waiter. They are made again on demand.
    pub fn delete_idle_groups(&mut self) -> Result<()> {
        self.lock(Lock::Shared)?;
        self.execute("DELETE FROM concurrency_groups WHERE body = $1", &[json(&Group::default())?])
            .map(drop)
    }
}
