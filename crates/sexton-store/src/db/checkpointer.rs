//! Moves SQLite's write-ahead log into the database file, on a thread of its own.
//!
//! Left to itself, SQLite does that within a commit, while every workflow waits. This does it once
//! little is being written, so that a burst pays nothing for it, or else once the log is long. A log
//! starts again only when all of it has been moved, so under steady load a commit moves the last bit.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::hooks::Wal;
use rusqlite::wal::CheckpointMode::{NOOP, PASSIVE};
use rusqlite::{Connection, MAIN_DB};

use crate::{Error, Result};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Fewer new pages than this between two looks are no burst.
const CALM_PAGES: i32 = 250;
/// Fewer pages than this are not worth a checkpoint, and few enough for a commit to move.
const FEW_PAGES: i32 = 1000;
/// Room for 10,000 runs of workflows with long histories, which each rewrite a page of an index.
pub(super) const LONG_LOG_PAGES: i32 = 32_000;

pub(super) struct Checkpointer {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Checkpointer {
    /// Takes over the checkpoints of `writer`, and makes them on the connection `own`.
    pub fn start(writer: &mut Connection, own: Connection) -> Result<Self> {
        let ((stop, stopped), turn) = (mpsc::channel(), Arc::new(Mutex::new(())));
        let writers_turn = turn.clone();
        writer.wal_hook(Some(move |log: &mut Wal, pages| {
            let is_nearly_moved = |(_, moved)| pages - moved <= FEW_PAGES;
            // A disk that cannot keep up slows the writer, and does not fill.
            if pages >= 2 * LONG_LOG_PAGES
                || (pages >= LONG_LOG_PAGES && log.checkpoint_v2(NOOP).is_ok_and(is_nearly_moved))
            {
                let _turn = writers_turn.lock();
                // The commit is durable, so it must not seem to have failed.
                let _ = log.checkpoint();
            }
            Ok(())
        }))?;
        let thread = std::thread::Builder::new().name("checkpointer".into());
        let thread = thread.spawn(move || follow(&own, &turn, &stopped));
        let thread = thread.map_err(|error| Error::Setup(error.to_string()))?;
        Ok(Self { stop, thread: Some(thread) })
    }
}

fn follow(connection: &Connection, turn: &Mutex<()>, stopped: &Receiver<()>) {
    // After a failure the log is still whole, and the next look tries again.
    let checkpoint = |mode| connection.wal_checkpoint_v2(Some(MAIN_DB), mode).unwrap_or_default();
    let (mut before, mut pause) = (0, LOOK_EVERY);
    while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let (pages, moved) = checkpoint(NOOP);
        let (is_long, is_calm) = (pages >= LONG_LOG_PAGES, (pages - before).abs() < CALM_PAGES);
        (before, pause) = (pages, LOOK_EVERY);
        if (is_long || is_calm) && pages - moved > FEW_PAGES {
            let _turn = turn.lock();
            // A long read, such as a backup's, lets nothing more be moved.
            if checkpoint(PASSIVE).1 > moved && is_long {
                pause = Duration::ZERO;
            }
        }
    }
}

impl Drop for Checkpointer {
    /// The writer then closes last, and so leaves one whole file.
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

#[cfg(all(test, feature = "testing"))]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::db::{Dialect, Sqlite};

    const MEGABYTE: &str = "INSERT INTO blobs VALUES (zeroblob(1000000))";

    fn database() -> (tempfile::TempDir, Sqlite) {
        let folder = tempfile::tempdir().unwrap();
        let mut db = Sqlite::open(&folder.path().join("db"), true).unwrap();
        db.script("PRAGMA synchronous = OFF; CREATE TABLE blobs (bytes)").unwrap();
        (folder, db)
    }

    fn size(folder: &tempfile::TempDir, name: &str) -> u64 {
        folder.path().join(name).metadata().map_or(0, |file| file.len())
    }

    #[test]
    fn the_log_is_moved_once_writing_pauses_and_is_gone_after_closing() {
        let (folder, mut db) = database();
        db.script(&[MEGABYTE; 10].join(";")).unwrap();
        let began = Instant::now();
        while size(&folder, "db") < 10_000_000 {
            assert!(began.elapsed() < Duration::from_mins(1), "the log was not moved");
            std::thread::sleep(LOOK_EVERY / 10);
        }
        drop(db);
        assert_eq!(size(&folder, "db-wal"), 0);
    }

    #[test]
    fn the_log_stays_bounded_while_writing_never_pauses() {
        let (folder, mut db) = database();
        for _ in 0..600 {
            db.script(&format!("{MEGABYTE}; DELETE FROM blobs")).unwrap();
            assert!(size(&folder, "db-wal") < 2 * LONG_LOG_PAGES as u64 * 4500);
        }
    }
}
