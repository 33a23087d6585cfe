//! Finds and deletes the history that has grown too old.
//!
//! Runs are looked through in order of id, which is that of their creation, and judged by when they
//! ended. Their `scheduled_for` says nothing: a backfill's is old from the start. That needs no
//! index or column of its own, so a run pays nothing for it until it is deleted.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use jiff::fmt::serde::timestamp::microsecond as micros;
use serde::Deserialize;
use sexton_core::{Group, Revision, RunId, WorkflowId};

use crate::purge::CHUNK;
use crate::sql::{Lock, json};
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

struct OldRun {
    id: RunId,
    line: (WorkflowId, i64),
    listed: bool,
    ended_at: Option<Timestamp>,
}

/// One stretch of the runs, in order of id.
pub struct Expired {
    pub runs: Vec<RunId>,
    /// The last id that was looked at.
    pub through: RunId,
    /// Whether there may be old runs after it.
    pub more: bool,
}

impl Db {
    /// The next runs after the id `after` that ended before `before`, other than the latest `keep`
    /// of each line. It only reads.
    pub fn expired_runs(&mut self, after: RunId, before: Timestamp, keep: u32) -> Result<Expired> {
        // An idle server reads one run, and finds it young.
        let any = !self.runs_made_before(after, before, 1)?.is_empty();
        let old = if any { self.runs_made_before(after, before, CHUNK)? } else { Vec::new() };
        let (through, more) = (old.last().map_or(after, |run| run.id), old.len() == CHUNK);
        let (mut runs, mut latest) = (Vec::new(), HashMap::<_, Vec<RunId>>::default());
        for OldRun { id, line, listed, ended_at } in old {
            let kept = match latest.entry(line) {
                _ if ended_at.is_none_or(|ended| ended >= before) => true,
                _ if !listed => false,
                Entry::Occupied(ids) => ids.get().contains(&id),
                Entry::Vacant(place) => place.insert(self.latest_runs(line, keep)?).contains(&id),
            };
            runs.extend((!kept).then_some(id));
        }
        Ok(Expired { runs, through, more })
    }

    fn runs_made_before(
        &mut self,
        after: RunId,
        before: Timestamp,
        most: usize,
    ) -> Result<Vec<OldRun>> {
        let sql = "SELECT id, workflow_id, line, listed, body FROM runs WHERE id > $1 ORDER BY id LIMIT $2";
        let runs = self.all(sql, &params![after, most], |row| {
            // One that cannot be read is kept, and does not keep the others.
            let age: Option<Age> = row.json(4).ok();
            let (id, line, listed) = (row.get(0)?, (row.get(1)?, row.get(2)?), row.get(3)?);
            let is_old = age.as_ref().is_none_or(|age| age.created_at < before);
            Ok(is_old.then(|| OldRun {
                id,
                line,
                listed,
                ended_at: age.and_then(|age| age.ended_at),
            }))
        })?;
        Ok(runs.into_iter().map_while(|run| run).collect())
    }

    fn latest_runs(
        &mut self,
        (workflow, line): (WorkflowId, i64),
        most: u32,
    ) -> Result<Vec<RunId>> {
        let sql = "SELECT id FROM runs WHERE workflow_id = $1 AND line = $2 AND listed = 1 AND phase IS NULL
            ORDER BY scheduled_for DESC LIMIT $3";
        self.all(sql, &params![workflow, line, most], |row| row.get(0))
    }

    /// The drafts that were replaced before `before`, were never deployed, and that no run runs.
    /// A run can come to refer to one only as the rerun of a run that does. It only reads.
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
                row.json(0).map(|age: Age| _ = used.insert(age.revision))
            })?;
            expired.extend(drafts.iter().filter(|(_, revision)| !used.contains(revision)));
        }
        Ok(expired)
    }

    pub fn delete_drafts(&mut self, drafts: &[(WorkflowId, Revision)]) -> Result<()> {
        let sql =
            "DELETE FROM definitions WHERE workflow_id = $1 AND revision = $2 AND version IS NULL";
        drafts
            .iter()
            .try_for_each(|(id, revision)| self.execute(sql, &params![*id, *revision]).map(drop))
    }

    /// Deletes a chunk of the notifications that were read before `before`. Returns whether there may be more.
    pub fn expire_notifications(&mut self, before: Timestamp) -> Result<bool> {
        let sql = "DELETE FROM notifications WHERE id IN
            (SELECT id FROM notifications WHERE at < $1 AND read_at < $1 LIMIT $2)";
        Ok(self.execute(sql, &params![before, CHUNK])? == CHUNK as u64)
    }

    /// The same for the audit log and the tallies.
    pub fn expire_records(&mut self, before: Timestamp) -> Result<bool> {
        let audit =
            "DELETE FROM audit WHERE at < $1 AND id IN (SELECT id FROM audit ORDER BY id LIMIT $2)";
        let tallies = "DELETE FROM tallies WHERE at IN (SELECT at FROM tallies WHERE at < $1 ORDER BY at LIMIT $2)";
        let params = params![before, CHUNK];
        Ok(self.execute(audit, &params)?.max(self.execute(tallies, &params)?) >= CHUNK as u64)
    }

    /// A group that holds nothing is the same as none.
    pub fn delete_idle_groups(&mut self) -> Result<()> {
        self.lock(Lock::Commons)?;
        self.execute("DELETE FROM concurrency_groups WHERE body = $1", &[json(&Group::default())?])
            .map(drop)
    }
}
