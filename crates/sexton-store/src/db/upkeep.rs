//! The database as a whole: how much is in it, giving space back, and copies of it.

use std::path::Path;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};
use sexton_core::Phase;
use sexton_workflow::Projects;

use crate::runs::{APPROVING, QUEUED};
use crate::{Db, Error, Result, Store, TriggerCounts, params};

/// What is in the database now.
#[derive(Default)]
pub struct Census {
    /// Runs that wait out their jitter, or for their turn, room or an allowance.
    pub queued: i64,
    pub paused: i64,
    pub awaiting_approval: i64,
    pub started: i64,
    pub triggers: TriggerCounts,
    pub nodes: i64,
    pub bytes: i64,
}

impl Db {
    pub fn census(&mut self) -> Result<Census> {
        let mut census = Census::default();
        let sql = &format!(
            "SELECT CASE status WHEN 'awaiting_approval' THEN {APPROVING} ELSE phase END, count(*)
            FROM runs WHERE phase IS NOT NULL GROUP BY 1"
        );
        for (phase, runs) in
            self.all(sql, &[], |row| Ok((row.get::<i64>(0)?, row.get::<i64>(1)?)))?
        {
            *match phase {
                _ if phase == APPROVING => &mut census.awaiting_approval,
                _ if phase >= Phase::Started as i64 => &mut census.started,
                _ => &mut census.queued,
            } += runs;
        }
        // The condition in brackets only lets the database use the index `workflows_held`.
        let sql = format!(
            "SELECT (SELECT count(*) FROM nodes), {},
             (SELECT count(*) FROM runs WHERE phase = {QUEUED} AND workflow_id IN
                (SELECT id FROM workflows WHERE (hold IS NOT NULL OR paused = 1) AND hold IS NOT NULL))",
            self.0.size()
        );
        let counts = self.one(&sql, &[], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?;
        (census.nodes, census.bytes, census.paused) = counts.unwrap_or_default();
        census.queued = (census.queued - census.paused).max(0);
        let [triggers, _] = self.trigger_counts(&Projects::ALL, |_| false)?;
        Ok(Census { triggers, ..census })
    }

    /// Gives the installation a new id. A copy that is restored gives out run ids a second time, and
    /// services would take their idempotency keys for repeats. Steps' old tokens would work again too.
    pub fn renew_identity(&mut self) -> Result<()> {
        self.execute("DELETE FROM gateway_key", &[])?;
        self.execute(
            "UPDATE installation_info SET id = $1",
            &params![crate::db::migrate::new_id()?],
        )
        .map(drop)
    }
}

impl Store {
    /// Gives some unused space back to the file system. Returns whether there is more.
    pub fn shrink(&self) -> Result<bool> {
        let has_more = self.with_writer(|db| db.0.shrink())?;
        // Off the writer, and each time: cutting a gigabyte from the file at once takes a while.
        if has_more {
            self.read(Db::checkpoint)?;
        }
        Ok(has_more)
    }
}

/// Copies a SQLite database as it is at one instant, while others go on writing to it, and checks
/// the copy. That is one whole file, with no log beside it.
pub fn copy_sqlite(from: &Path, to: &Path) -> Result<()> {
    let source = Connection::open_with_flags(from, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let mut copy = Connection::open(to)?;
    // In one step: a backup in several starts over at each write to its source.
    if Backup::new(&source, &mut copy)?.step(-1)? != StepResult::Done {
        return Err(Error::Unreadable("another program has locked the database".into()));
    }
    copy.pragma_update(None, "journal_mode", "DELETE")?;
    let verdict: String = copy.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(Error::Unreadable(verdict));
    }
    let format = copy.query_row("SELECT number FROM formats", [], |row| row.get::<_, i64>(0));
    format.map(drop).map_err(|_| Error::Unreadable("it is not a Sexton database".into()))
}
