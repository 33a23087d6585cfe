//! Deletes history that is no longer wanted, in chunks that never hold up due work for long.

use std::time::Duration;

use sexton_store::Db;

use crate::app::{App, Shared};

const EVERY: Duration = Duration::from_secs(60);

pub async fn prune(app: App) {
    loop {
        if let Err(error) = purge(&app).await {
            tracing::warn!("cannot delete old history: {error}");
        }
        tokio::time::sleep(EVERY).await;
    }
}

/// Deletes the history of deleted workflows and triggers.
pub async fn purge(app: &App) -> Result<(), crate::api::ApiError> {
    loop {
        let store = app.store.clone();
        if !Shared::blocking(move || Ok(store.write(Db::purge)?)).await? {
            return Ok(());
        }
    }
}
