//! The files that are kept with runs.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::RunId;

use crate::db::Row;
use crate::runs::purge::CHUNK;
use crate::{Db, Page, Result, params};

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Artifact {
    /// Relative to the folder that the run works in.
    pub path: String,
    /// In bytes.
    pub size: u64,
    /// In hex.
    pub sha256: String,
    pub executable: bool,
    /// The id of the step that kept it.
    pub step: String,
    /// The index of the item that kept it, if the step has `for_each`.
    pub item: Option<u32>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[serde(skip)]
    pub content: i64,
}

const SELECT: &str =
    "SELECT a.path, c.size, c.digest, a.executable, a.step, a.created_at, c.id, a.item
    FROM artifacts a JOIN contents c ON c.id = a.content_id WHERE a.run_id = $1";

fn read_artifact(row: &Row<'_>) -> Result<Artifact> {
    Ok(Artifact {
        path: row.get(0)?,
        size: row.get(1)?,
        sha256: row.get(2)?,
        executable: row.get(3)?,
        step: row.get(4)?,
        created_at: row.get(5)?,
        content: row.get(6)?,
        item: row.get(7)?,
    })
}

impl Db {
    /// Keeps a content as a run's artifact, in place of any at the same path. It does nothing for a
    /// run that has been deleted meanwhile.
    pub fn put_artifact(
        &mut self,
        run: RunId,
        (step, item): (&str, Option<u32>),
        path: &str,
        executable: bool,
        content: i64,
    ) -> Result<()> {
        let sql = "DELETE FROM artifacts WHERE run_id = $1 AND path = $2 RETURNING content_id";
        let replaced: Vec<i64> = self.all(sql, &params![run, path], |row| row.get(0))?;
        let sql =
            "INSERT INTO artifacts SELECT id, $2, $3, $4, id, $5, $6, $7 FROM runs WHERE id = $1";
        self.execute(sql, &params![run, path, content, executable, step, item, Timestamp::now()])?;
        self.release_contents(&replaced)
    }

    pub fn artifact(&mut self, run: RunId, path: &str) -> Result<Option<Artifact>> {
        self.one(&format!("{SELECT} AND a.path = $2"), &params![run, path], read_artifact)
    }

    /// In order of path.
    pub fn artifacts(
        &mut self,
        run: RunId,
        after: &str,
        limit: usize,
    ) -> Result<Page<Artifact, String>> {
        let sql = format!("{SELECT} AND a.path > $2 ORDER BY a.path LIMIT $3");
        let found = self.all(&sql, &params![run, after, limit + 1], read_artifact)?;
        Ok(Page::of(found, limit, |last| last.path.clone()))
    }

    /// Those of a run's artifacts that a run after `after` has made, latest first.
    pub fn artifacts_since(&mut self, run: RunId, after: RunId) -> Result<Vec<Artifact>> {
        let sql = format!("{SELECT} AND a.made_by > $2 ORDER BY a.created_at DESC");
        self.all(&sql, &params![run, after], read_artifact)
    }

    /// Gives a rerun of what failed the artifacts of the run that it continues.
    pub(crate) fn copy_artifacts(&mut self, from: RunId, to: RunId) -> Result<()> {
        let sql = "INSERT INTO artifacts SELECT $2, path, content_id, executable, made_by, step, item, created_at
            FROM artifacts WHERE run_id = $1";
        self.execute(sql, &params![from, to]).map(drop)
    }

    /// Deletes a chunk of these runs' artifacts. Returns whether there may be more.
    pub(crate) fn delete_artifacts(&mut self, runs: &[RunId]) -> Result<bool> {
        let sql = "DELETE FROM artifacts WHERE (run_id, path) IN
            (SELECT run_id, path FROM artifacts WHERE run_id = ANY($1) LIMIT $2) RETURNING content_id";
        let contents: Vec<i64> = self.all(sql, &params![runs, CHUNK], |row| row.get(0))?;
        self.release_contents(&contents).map(|()| contents.len() == CHUNK)
    }
}
