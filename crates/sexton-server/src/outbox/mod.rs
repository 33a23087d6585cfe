//! Delivers stored messages to their targets, until they arrive.
//!
//! Each target that has something due gets a task of its own, so a slow one delays no other. The
//! store says which message is next. A message is settled only after its try, so a crash makes it
//! go again, under the same id.

mod compose;
mod turn;

use std::time::{Duration, Instant};

use foldhash::HashMap;
use sexton_store::{Db, DefaultTargets, Store};
use tokio::sync::broadcast::error::RecvError;
use tokio::task::JoinSet;

use crate::app::App;
use crate::config::Config;

/// Finds what a node that has died left behind, and backs the hints.
const POLL: Duration = Duration::from_secs(10);
/// Lets a flood of failures gather, rather than take the database from the scheduler.
const LEAST_PAUSE: Duration = Duration::from_millis(25);
const PRUNE_EVERY: Duration = Duration::from_secs(60);

/// Stores the file's default targets. Call it before the first decision.
pub fn prepare(store: &Store, config: &Config) -> sexton_store::Result<()> {
    store.write(|db| {
        if !store.is_shared() {
            db.end_all_delivery_leases()?;
        }
        if db.setting::<DefaultTargets>()?.configured == config.notify {
            return Ok(());
        }
        db.change_setting(|defaults: &mut DefaultTargets| {
            defaults.configured.clone_from(&config.notify);
            Ok(())
        })
    })
}

/// Dropping it ends all that it has started, so it can be started again after a panic.
pub async fn deliver(app: App) {
    tokio::join!(serve_targets(app.clone()), follow_news(app.clone()), prune(app));
}

async fn serve_targets(app: App) {
    if let Ok(vault) = app.current_vault().await {
        for name in app.config.notify.iter().filter(|name| !vault.targets.contains_key(*name)) {
            tracing::warn!("`notify`: {}", vault.missing(sexton_store::VaultKind::Target, name));
        }
    }
    let (mut tasks, mut served) = (JoinSet::new(), HashMap::default());
    loop {
        let (began, mut sleep) = (Instant::now(), POLL);
        // The scheduler reports a database that cannot be reached.
        for (target, wait) in app.read(|db| Ok(db.waiting_targets()?)).await.unwrap_or_default() {
            if wait.is_positive() {
                sleep = sleep.min(wait.unsigned_abs());
            } else if !served.values().any(|other| *other == target) {
                served.insert(tasks.spawn(turn::serve(app.clone(), target.clone())).id(), target);
            }
        }
        let pause = (began.elapsed() * 5).clamp(LEAST_PAUSE, POLL);
        tokio::select! {
            () = tokio::time::sleep(sleep.saturating_sub(pause)) => {}
            () = app.outbox.changed.notified() => {}
            Some(ended) = tasks.join_next_with_id() => drop(served.remove(&id(ended))),
        }
        tokio::time::sleep(pause).await;
        while let Some(ended) = tasks.try_join_next_with_id() {
            served.remove(&id(ended));
        }
    }
}

/// A task that panicked is forgotten like any other, so its target gets a new one.
fn id(ended: Result<(tokio::task::Id, ()), tokio::task::JoinError>) -> tokio::task::Id {
    ended.map_or_else(|panic| panic.id(), |(id, ())| id)
}

async fn follow_news(app: App) {
    let mut news = app.scheduler.subscribe();
    loop {
        match news.recv().await {
            Ok(news) if !news.notices => {}
            Ok(_) | Err(RecvError::Lagged(_)) => app.outbox.wake(),
            Err(RecvError::Closed) => return,
        }
    }
}

async fn prune(app: App) {
    loop {
        while app.transact(Db::prune_outbox).await.is_ok_and(|deleted| deleted > 0) {}
        tokio::time::sleep(PRUNE_EVERY).await;
    }
}
