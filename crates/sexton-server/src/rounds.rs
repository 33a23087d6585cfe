//! What a node looks after every few seconds, because no decision of its own would bring it up.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use sexton_core::Input;
use sexton_steps::Executor;
use sexton_store::Db;

use crate::app::App;
use crate::error::Error;
use crate::scheduler::Message;

const EVERY: Duration = Duration::from_secs(5);

pub async fn make_rounds(app: App, executor: Arc<Executor>) {
    let mut stranded = HashSet::default();
    loop {
        tokio::time::sleep(EVERY.min(app.config.lease.unsigned_abs() / 2)).await;
        let found = report_stranded(&app, &mut stranded).await;
        if let Err(error) = found.and(remove_folders(&app, &executor).await) {
            tracing::debug!("a round was left out: {error}");
        }
    }
}

/// Tells the workflows that no node can serve so, at the second round that finds them: one may
/// only be restarting.
async fn report_stranded(app: &App, before: &mut HashSet<i64>) -> Result<(), Error> {
    let found = HashSet::from_iter(app.read(|db| Ok(db.newly_stranded()?)).await?);
    for workflow in found.intersection(before) {
        app.scheduler.send(Message::Report(*workflow, Input::Strand));
    }
    *before = found;
    Ok(())
}

/// Removes the folders of runs that have ended on other nodes.
async fn remove_folders(app: &App, executor: &Executor) -> Result<(), Error> {
    // Listed first, so that each of these runs had started before the database is asked.
    let kept = executor.runs_with_folders();
    if app.store.is_shared() && !kept.is_empty() {
        let started = HashSet::from_iter(app.read(|db| Ok(Db::started_runs(db)?)).await?);
        kept.into_iter().filter(|run| !started.contains(run)).for_each(|run| executor.forget(run));
    }
    Ok(())
}
