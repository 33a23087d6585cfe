//! The HTTP server: connections, and which part answers which path.

mod base_path;
mod connections;
mod dashboard;
mod gateway;
mod greeting;
mod lasting;
mod metrics;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use tokio::net::TcpListener;

pub use self::gateway::serve_gateway;
pub use self::greeting::greeting;
use crate::api::{self, ClientTimeout};
use crate::app::App;
use crate::config::NodeRole;
use crate::error::Error;
use crate::step_host::StepHost;

/// Answers requests for as long as the runtime lives.
pub async fn serve(listener: TcpListener, app: App) {
    let timeout = ClientTimeout(app.config.client_timeout.unsigned_abs());
    connections::accept(listener, router(app), timeout).await
}

fn router(app: App) -> Router {
    let routes = match app.config.role {
        NodeRole::Worker => Router::new().fallback(async || {
            Error::not_found("this node is a worker; the API is served by the others")
        }),
        NodeRole::All | NodeRole::Api => api::router(&app).fallback(dashboard::serve),
    };
    let routes = routes.route("/healthz", get(health)).route("/metrics", get(metrics::scrape));
    let routes = routes.merge(gateway::routes(app.gateway.clone(), StepHost(app.clone())));
    base_path::under(app.config.base_path(), routes.with_state(app.clone()))
}

async fn health(State(app): State<App>) -> Result<&'static str, Error> {
    if app.scheduler.is_stopping() {
        Err(Error::unavailable("this node is stopping"))
    } else {
        app.health_problem().map_or(Ok("ok\n"), |why| Err(Error::unavailable(why)))
    }
}
