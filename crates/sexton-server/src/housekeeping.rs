//! Checks that a node makes every few seconds, for problems that no decision would notice.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use sexton_core::Input;
use sexton_steps::Executor;

use crate::app::App;
use crate::error::Error;
use crate::{commands, lanes, run_folders};

const EVERY: Duration = Duration::from_secs(5);
const SWEEP_EVERY: Duration = Duration::from_secs(30);
const ALL_FOLDERS_EVERY: Duration = Duration::from_hours(1);

/// `folder` names this node's data folder.
pub async fn keep_house(app: App, executor: Arc<Executor>, folder: String) {
    let (mut stranded, mut last_full) = (HashSet::default(), Instant::now());
    let mut swept = None::<Instant>;
    loop {
        // Running steps learn of a change to their runner from this.
        let mut done = app.known_vault().await.map(drop);
        if swept.is_none_or(|at| at.elapsed() >= SWEEP_EVERY) {
            done = done.and(commands::sweep(&app, &executor, &folder).await);
            swept = done.is_ok().then(Instant::now);
        }
        tokio::time::sleep(EVERY.min(app.config.lease.unsigned_abs() / 2)).await;
        let done = done.and(report_stranded(&app, &mut stranded).await);
        if let Err(error) = done.and(check_folders(&app, &executor, &mut last_full).await) {
            tracing::debug!("housekeeping failed: {error}");
        }
    }
}

/// Reports the workflows that wait for a worker which no live node could give. It waits until two
/// checks in a row have found them, as a node may only be restarting.
async fn report_stranded(app: &App, before: &mut HashSet<i64>) -> Result<(), Error> {
    let found = HashSet::from_iter(app.read(|db| Ok(db.newly_stranded()?)).await?);
    for workflow in found.intersection(before) {
        app.scheduler.report(*workflow, Input::Strand);
    }
    *before = found;
    Ok(())
}

/// Checks every folder once an hour, and in between those whose runs other nodes may have ended.
async fn check_folders(
    app: &App,
    executor: &Arc<Executor>,
    last_full: &mut Instant,
) -> Result<(), Error> {
    let check = if last_full.elapsed() >= ALL_FOLDERS_EVERY {
        *last_full = Instant::now();
        run_folders::check_all
    } else if app.store.is_shared() {
        run_folders::check_in_use
    } else {
        return Ok(());
    };
    let (store, executor) = (app.store.clone(), executor.clone());
    lanes::at_once(move || Ok(check(&store, executor.folders())?)).await
}
