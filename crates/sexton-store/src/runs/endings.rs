//! How and when runs have ended, for a node that decides which of their folders to keep.

use foldhash::HashMap;
use jiff::Timestamp;
use jiff::fmt::serde::timestamp::microsecond as micros;
use serde::Deserialize;
use sexton_core::{Cause, RunId};
use sexton_workflow::Status;

use crate::{Db, Result, params};

#[derive(Deserialize)]
pub struct RunEnding {
    #[serde(skip)]
    pub status: Status,
    pub cause: Cause,
    #[serde(with = "micros::required")]
    pub ended_at: Timestamp,
}

impl Db {
    /// The ending of each run, or `None` if it has not ended or cannot be read. Runs that have been
    /// deleted, also with their workflow, are left out.
    pub fn run_endings(&mut self, runs: &[RunId]) -> Result<HashMap<RunId, Option<RunEnding>>> {
        let sql = "SELECT r.id, r.status, CASE WHEN r.phase IS NULL THEN r.body END FROM runs r
            JOIN workflows w ON w.id = r.workflow_id WHERE r.id = ANY($1) AND w.name IS NOT NULL";
        let found = self.all(sql, &params![runs], |row| {
            let body = row.get::<Option<&str>>(2)?.and_then(|it| serde_json::from_str(it).ok());
            let ending = body.zip(row.parse(1).ok());
            Ok((row.get(0)?, ending.map(|(body, status)| RunEnding { status, ..body })))
        });
        Ok(found?.into_iter().collect())
    }
}
