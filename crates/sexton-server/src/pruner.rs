//! Deletes history that is no longer wanted, in chunks that never hold up due work for long.
//!
//! Each chunk is a transaction of its own, so a crash only leaves the rest for the next sweep.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use sexton_core::RunId;
use sexton_store::{Db, Store};

use crate::app::App;
use crate::error::Error;
use crate::lanes;

/// How many full sweeps there are in one retention period. By default that is one a day.
const SWEEPS: u32 = 30;
const LONGEST_REST: Duration = Duration::from_secs(60);
const LONGEST_SWEEP: Duration = Duration::from_secs(24 * 3600);
const DRAFTS_AT_ONCE: usize = 20;
/// How long a request with an idempotency key can be repeated, at least.
const REPLIES_KEPT: SignedDuration = SignedDuration::from_hours(24);

/// Every minute, deletes the runs that have just passed their retention. A full sweep also rechecks
/// the runs that were kept earlier, and expires all other history.
pub async fn prune(app: App) {
    let kept_for = app.config.retention.runs.unsigned_abs();
    let sweep_every = (kept_for / SWEEPS).clamp(Duration::from_secs(1), LONGEST_SWEEP);
    let (mut swept, mut through) = (None::<Instant>, 0);
    loop {
        let sweeps = swept.is_none_or(|at| at.elapsed() >= sweep_every);
        let round = async {
            purge(&app).await?;
            let through = expire_runs(&app, if sweeps { 0 } else { through }).await?;
            if sweeps {
                expire_the_rest(&app).await?;
            }
            delete_files(&app).await;
            in_chunks(&app, Store::shrink).await.map(|()| through)
        };
        match round.await {
            Ok(reached) => (through, swept) = (reached, sweeps.then(Instant::now).or(swept)),
            Err(error) => tracing::warn!("cannot delete old history: {error}"),
        }
        tokio::time::sleep(sweep_every.min(LONGEST_REST)).await;
    }
}

/// Deletes the history of deleted workflows and triggers.
pub async fn purge(app: &App) -> Result<(), Error> {
    in_chunks(app, |store| store.write(Db::purge)).await
}

/// Deletes the stored files that nothing refers to. A bucket that is down must not stop the rest.
async fn delete_files(app: &App) {
    loop {
        let began = Instant::now();
        match app.content.delete_unwanted().await {
            Ok(true) => rest_after(began).await,
            Ok(false) => return,
            Err(error) => return tracing::warn!("cannot delete old files: {error}"),
        }
    }
}

/// Calls `chunk` until it returns false. Rests between calls, to leave the database to other work.
async fn in_chunks(
    app: &App,
    chunk: impl Fn(&Store) -> sexton_store::Result<bool> + Send + Sync + 'static,
) -> Result<(), Error> {
    let chunk = Arc::new(chunk);
    loop {
        let (store, chunk, began) = (app.store.clone(), chunk.clone(), Instant::now());
        if !lanes::blocking(move || Ok(chunk(&store)?)).await? {
            return Ok(());
        }
        rest_after(began).await;
    }
}

async fn rest_after(began: Instant) {
    tokio::time::sleep((began.elapsed() * 3).min(Duration::from_secs(1))).await;
}

/// The instant `length` ago, by the store's trusted time, so that a clock that has jumped ahead
/// deletes nothing.
async fn ago(app: &App, length: SignedDuration) -> Result<Timestamp, Error> {
    let now = app.read(|db| Ok(db.trusted_time()?)).await?;
    Ok(now.checked_sub(length).unwrap_or(Timestamp::MIN))
}

/// Deletes the expired runs whose id is above `through`. Returns the last id that it has examined.
async fn expire_runs(app: &App, mut through: RunId) -> Result<RunId, Error> {
    let (before, keep) =
        (ago(app, app.config.retention.runs).await?, app.config.retention.keep_latest);
    loop {
        let began = Instant::now();
        let expired = app.read(move |db| Ok(db.expired_runs(through, before, keep)?)).await?;
        if !expired.runs.is_empty() {
            tracing::debug!(runs = expired.runs.len(), "deleting old runs");
            in_chunks(app, move |store| store.write(|db| db.delete_runs(&expired.runs))).await?;
        }
        through = expired.through;
        if !expired.more {
            return Ok(through);
        }
        rest_after(began).await;
    }
}

async fn expire_the_rest(app: &App) -> Result<(), Error> {
    let runs = ago(app, app.config.retention.runs).await?;
    let audit = ago(app, app.config.retention.audit).await?;
    in_chunks(app, move |store| store.write(|db| db.expire_notifications(runs))).await?;
    in_chunks(app, move |store| store.write(|db| db.expire_deadlines(runs))).await?;
    in_chunks(app, move |store| store.write(|db| db.expire_records(audit))).await?;
    let replies = ago(app, REPLIES_KEPT).await?;
    in_chunks(app, move |store| store.write(|db| db.expire_replies(replies))).await?;
    app.transact(Db::delete_idle_groups).await?;
    for drafts in app.read(move |db| Ok(db.expired_drafts(runs)?)).await?.chunks(DRAFTS_AT_ONCE) {
        let drafts = drafts.to_vec();
        app.transact(move |db| db.delete_drafts(&drafts)).await?;
    }
    Ok(())
}
