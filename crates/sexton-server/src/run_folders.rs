//! Decides which runs' folders this node keeps.
//!
//! The scheduler removes a folder when its run succeeds on this node. Every other folder is checked
//! against the database here. These functions block.

use jiff::{SignedDuration, Timestamp};
use sexton_core::{Cause, RunId};
use sexton_steps::{FolderFate, Folders};
use sexton_store::{Db, Result, RunEnding, Store};
use sexton_workflow::Status;

/// How long a run that did not succeed keeps its folder.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
const RUNS_AT_ONCE: usize = 1000;

/// Checks every folder. At a start this comes before the first step, since a restored database
/// gives out run ids again.
pub fn check_all(store: &Store, folders: &Folders) -> Result<()> {
    check(store, folders, &folders.all())
}

/// Checks the folders in use, whose runs may have ended on another node.
pub fn check_in_use(store: &Store, folders: &Folders) -> Result<()> {
    check(store, folders, &folders.in_use())
}

fn check(store: &Store, folders: &Folders, runs: &[RunId]) -> Result<()> {
    for runs in runs.chunks(RUNS_AT_ONCE) {
        let now = store.read(Db::trusted_time)?;
        let endings = store.read(|db| db.run_endings(runs))?;
        runs.iter().for_each(|run| folders.settle(*run, fate(endings.get(run), now)));
    }
    Ok(())
}

fn fate(ending: Option<&Option<RunEnding>>, now: Timestamp) -> FolderFate {
    match ending {
        Some(None) => FolderFate::InUse,
        // A monitor's probe cannot be rerun.
        Some(Some(RunEnding { status, cause, ended_at }))
            if *status != Status::Succeeded
                && *cause != Cause::Probe
                && now.duration_since(*ended_at) < KEPT_FOR =>
        {
            FolderFate::Kept
        }
        _ => FolderFate::Unwanted,
    }
}
