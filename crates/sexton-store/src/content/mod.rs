//! Stored files. A *content* is a file's bytes, in parts that are each written in a short
//! transaction. Artifacts and bundles refer to contents, and a bundle is itself a content, to which
//! revisions refer.
//!
//! - A content can be found only once it is whole.
//! - A new content, and one that has lost a reference, has a `check_at`. If nothing refers to it by
//!   then, it is marked `unwanted` and deleted. That also clears up after a crash.
//! - Whoever adds a reference first locks the content's row, so none is deleted from under them.

pub mod artifacts;
mod bundles;
mod uploads;

use jiff::{SignedDuration, Timestamp};

use crate::db::Row;
use crate::{Db, Error, Result, params};

/// How long a content may wait for its next part, or for its first reference.
const HELD_FOR: SignedDuration = SignedDuration::from_hours(1);
/// Long enough for a rerun that is copying a reference to commit.
const RELEASED_FOR: SignedDuration = SignedDuration::from_secs(5);
/// When a deletion that has not finished is tried again.
const DELETION_RETRY: SignedDuration = SignedDuration::from_mins(10);
const CHECKED_AT_ONCE: usize = 200;
const PARTS_DELETED_AT_ONCE: u64 = 4;

#[derive(Clone, Debug)]
pub struct Content {
    pub id: i64,
    /// Empty for one that is being deleted.
    pub digest: String,
    pub size: u64,
    pub parts: u64,
    /// Set if its parts are in the bucket.
    pub object_key: Option<String>,
}

const CONTENT: &str = "id, coalesce(digest, ''), size, parts, object_key";

fn read_content(row: &Row<'_>) -> Result<Content> {
    let (id, digest, size, parts) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
    Ok(Content { id, digest, size, parts, object_key: row.get(4)? })
}

fn from_now(length: SignedDuration) -> Timestamp {
    Timestamp::now() + length
}

fn given_up() -> Error {
    Error::Unreadable("a file took so long to store that it was given up".into())
}

impl Db {
    /// Starts a content, and returns its id.
    pub fn begin_content(&mut self, object_key: Option<&str>) -> Result<i64> {
        let sql = "INSERT INTO contents (object_key, check_at) VALUES ($1, $2) RETURNING id";
        let id = self.one(sql, &params![object_key, from_now(HELD_FOR)], |row| row.get(0))?;
        id.ok_or_else(given_up)
    }

    /// Adds a content's next part. One for the bucket has no `bytes`, and is added before it is sent.
    pub fn add_part(&mut self, id: i64, number: u64, bytes: Option<&[u8]>) -> Result<()> {
        let sql = "UPDATE contents SET parts = $2, check_at = $3 WHERE id = $1 AND unwanted = 0";
        if self.execute(sql, &params![id, number + 1, from_now(HELD_FOR)])? == 0 {
            return Err(given_up());
        }
        let Some(bytes) = bytes else { return Ok(()) };
        let sql = "INSERT INTO content_parts VALUES ($1, $2, $3)";
        self.execute(sql, &params![id, number, bytes]).map(drop)
    }

    /// Makes a content whole.
    pub fn finish_content(&mut self, id: i64, digest: &str, size: u64) -> Result<()> {
        let sql = "UPDATE contents SET digest = $2, size = $3 WHERE id = $1 AND unwanted = 0";
        let finished = self.execute(sql, &params![id, digest, size])? > 0;
        finished.then_some(()).ok_or_else(given_up)
    }

    /// Finds the contents in the database that have these digests, and keeps them for a while. One
    /// in the bucket is never shared, as it may be lost.
    pub fn hold_contents(&mut self, digests: &[&str]) -> Result<Vec<(String, i64)>> {
        let sql = "UPDATE contents SET check_at = $2 WHERE id IN (SELECT id FROM contents
            WHERE digest = ANY($1) AND object_key IS NULL ORDER BY id FOR UPDATE) RETURNING digest, id";
        self.all(sql, &params![digests, from_now(HELD_FOR)], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// Has contents deleted soon, unless something still refers to them.
    pub fn release_contents(&mut self, ids: &[i64]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let sql = "UPDATE contents SET check_at = $2 WHERE id IN
            (SELECT id FROM contents WHERE id = ANY($1) ORDER BY id FOR UPDATE)";
        self.execute(sql, &params![ids, from_now(RELEASED_FOR)]).map(drop)
    }

    /// A content that is whole.
    pub fn content(&mut self, id: i64) -> Result<Option<Content>> {
        let sql = format!("SELECT {CONTENT} FROM contents WHERE id = $1 AND digest IS NOT NULL");
        self.one(&sql, &params![id], read_content)
    }

    pub fn part(&mut self, id: i64, number: u64) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT bytes FROM content_parts WHERE content_id = $1 AND number = $2";
        self.one(sql, &params![id, number], |row| row.get(0))
    }

    /// Checks some of the contents that are due, and returns those that the caller must now delete.
    /// Returns `None` if none was due.
    pub fn claim_unwanted_contents(&mut self) -> Result<Option<Vec<Content>>> {
        let sql = "SELECT id FROM contents WHERE check_at <= $1 ORDER BY check_at LIMIT $2 FOR UPDATE SKIP LOCKED";
        let due: Vec<i64> =
            self.all(sql, &params![Timestamp::now(), CHECKED_AT_ONCE], |row| row.get(0))?;
        if due.is_empty() {
            return Ok(None);
        }
        let sql = "UPDATE contents SET check_at = NULL WHERE id = ANY($1) AND (
            EXISTS (SELECT 1 FROM artifacts WHERE content_id = contents.id)
            OR EXISTS (SELECT 1 FROM bundle_files WHERE content_id = contents.id)
            OR EXISTS (SELECT 1 FROM definitions WHERE bundle = contents.digest))";
        self.execute(sql, &params![&*due])?;
        let sql = format!(
            "UPDATE contents SET digest = NULL, unwanted = 1, check_at = $2
            WHERE id = ANY($1) AND check_at IS NOT NULL RETURNING {CONTENT}"
        );
        self.all(&sql, &params![&*due, from_now(DELETION_RETRY)], read_content).map(Some)
    }

    /// Deletes unwanted contents. If they have many parts or files, it deletes only some of those and
    /// returns true, and must then be called again.
    pub fn delete_contents(&mut self, ids: &[i64]) -> Result<bool> {
        let sql = "DELETE FROM content_parts WHERE (content_id, number) IN
            (SELECT content_id, number FROM content_parts WHERE content_id = ANY($1) LIMIT $2)";
        if self.execute(sql, &params![ids, PARTS_DELETED_AT_ONCE])? == PARTS_DELETED_AT_ONCE
            || self.delete_bundle_files(ids)?
        {
            return Ok(true);
        }
        self.execute("DELETE FROM contents WHERE id = ANY($1)", &params![ids]).map(|_| false)
    }
}
