//! Calls `heartbeat_url` while the node is healthy. It is no workflow, so no pause stops it.

use std::time::Duration;

use sexton_net::{Client, Method, Request};
use tokio::time::MissedTickBehavior;

use crate::app::App;

const TIMEOUT: Duration = Duration::from_secs(10);

pub async fn beat(app: App) {
    let Some(url) = app.config.heartbeat_url.clone() else { return std::future::pending().await };
    let request =
        Request { method: Method::GET, url, headers: Default::default(), body: Default::default() };
    let (client, mut was_heard) = (Client::default(), true);
    let mut ticks = tokio::time::interval(app.config.heartbeat_every.unsigned_abs());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        if app.scheduler.is_stopping() || app.health_problem().is_some() {
            continue;
        }
        // The URL is not logged, as its path is usually a secret.
        let problem = match client.send(&request, 1 << 10, Some(TIMEOUT)).await {
            Ok(reply) if reply.status.is_success() => None,
            Ok(reply) => Some(format!("it answered {}", reply.status)),
            Err(error) => Some(error.to_string()),
        };
        if let Some(problem) = problem.as_ref().filter(|_| was_heard) {
            tracing::warn!("cannot call `heartbeat_url`: {problem}");
        }
        was_heard = problem.is_none();
    }
}
