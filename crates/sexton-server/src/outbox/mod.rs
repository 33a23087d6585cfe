//! Delivers stored messages to their targets, and retries until they arrive or are refused.
//!
//! Invariants:
//! - Delivery is at least once: a result is stored only after the attempt.
//! - A node delivers only under a [`sexton_store::DeliveryLease`]. The store chooses the next
//!   message.
//! - Each target with due messages has its own task, so a slow target delays no other.
//!
//! Failure cases:
//! - The node dies during an attempt: the lease expires, and the message is sent again with the
//!   same id.
//! - The target is down, or is not defined: the message is retried with backoff, and the inbox is
//!   told.
//! - The target refuses the message: the inbox is told, and only a person can have it retried.
//! - An attempt panics: it counts as a failed attempt, so it does not block the messages behind it.
//! - A wake-up is lost: the loop looks for due messages every [`POLL`] anyway.

mod compose;
mod delivery;

use std::time::{Duration, Instant};

use foldhash::HashMap;
use sexton_store::{Db, DefaultTargets, Store};
use tokio::sync::broadcast::error::RecvError;
use tokio::task::JoinSet;

use crate::app::App;
use crate::config::Config;

/// How often to look for due messages without a wake-up, such as those left by a dead node.
const POLL: Duration = Duration::from_secs(10);
/// The least pause between two looks, so that a flood of messages leaves the database to the
/// scheduler.
const LEAST_PAUSE: Duration = Duration::from_millis(25);
const PRUNE_EVERY: Duration = Duration::from_secs(60);

/// Stores the configuration file's default targets and, on SQLite, ends the previous process's
/// delivery leases. Call it before the first decision.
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

/// Runs the delivery loops. Dropping the future ends every task that it started, so it can be
/// restarted after a panic.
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
                served
                    .insert(tasks.spawn(delivery::serve(app.clone(), target.clone())).id(), target);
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

/// The id of a finished task, even after a panic, so that its target can get a new task.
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
