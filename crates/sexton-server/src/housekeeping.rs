//! Checks that a node makes every few seconds, for problems that no decision would notice.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use sexton_core::Input;
use sexton_steps::Executor;
use sexton_store::Db;

use crate::app::App;
use crate::error::Error;

const EVERY: Duration = Duration::from_secs(5);

pub async fn keep_house(app: App, executor: Arc<Executor>) {
    let mut stranded = HashSet::default();
    loop {
        tokio::time::sleep(EVERY.min(app.config.lease.unsigned_abs() / 2)).await;
        let found = report_stranded(&app, &mut stranded).await;
        if let Err(error) = found.and(remove_folders(&app, &executor).await) {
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

/// Removes the folders of runs that have ended on other nodes.
async fn remove_folders(app: &App, executor: &Executor) -> Result<(), Error> {
    // List the folders before asking the database, or a run that starts in between would be taken
    // for ended.
    let kept = executor.runs_with_folders();
    if app.store.is_shared() && !kept.is_empty() {
        let started = HashSet::from_iter(app.read(|db| Ok(Db::started_runs(db)?)).await?);
        kept.into_iter().filter(|run| !started.contains(run)).for_each(|run| executor.forget(run));
    }
    Ok(())
}
