//! The REST API. Each module has the routes of one topic, from which the OpenAPI document is made.

pub mod access;
pub mod allowances;
pub mod artifacts;
mod browser;
pub mod bundles;
pub mod calendars;
mod caller;
mod compression;
mod description;
mod etag;
mod events;
mod extract;
mod hooks;
mod idempotency;
mod list;
mod mcp;
pub mod messages;
pub mod nodes;
pub mod notifications;
pub mod overview;
mod parameters;
pub mod pauses;
pub mod plan;
pub mod previews;
pub mod prices;
mod problem;
mod project_query;
pub mod projects;
pub mod providers;
mod read_lanes;
mod reference;
mod routing;
pub mod runners;
pub mod runs;
pub mod saved_state;
pub mod secrets;
pub mod services;
mod span;
pub mod targets;
mod timeline;
pub mod triggers;
pub mod usage;
pub mod variables;
pub mod why;
pub mod windows;
mod wording;
pub mod workflows;

use axum::Router;
use axum::middleware::{from_fn, from_fn_with_state};

pub use self::caller::{
    Admin, AnyAdmin, AnyEditor, AnyOperator, AnyViewer, Editor, Operator, Role, Viewer,
};
pub use self::description::describe;
pub(crate) use self::extract::{Body, ClientTimeout, Document, Path, Query};
pub use self::list::{List, Paging};
pub use self::problem::ProblemDetails;
pub use self::reference::openapi_document;
use self::routing::{Route, Routes};
use crate::access::Caller;
use crate::app::App;
use crate::error::{Error, ErrorKind};

pub const PREFIX: &str = "/api/v1";

/// A handler's JSON reply, or its error.
pub(crate) type Reply<T> = Result<axum::Json<T>, Error>;

fn described_routes() -> Vec<Route> {
    access::routes().merge(routes()).merge(hooks::routes()).described
}

/// Every route except those of `access` and `hooks`, which get other middleware.
fn routes() -> Routes {
    Routes::new()
        .merge(events::routes())
        .merge(workflows::routes())
        .merge(bundles::routes())
        .merge(saved_state::routes())
        .merge(secrets::routes())
        .merge(variables::routes())
        .merge(providers::routes())
        .merge(runners::routes())
        .merge(nodes::routes())
        .merge(prices::routes())
        .merge(targets::routes())
        .merge(messages::routes())
        .merge(notifications::routes())
        .merge(allowances::routes())
        .merge(usage::routes())
        .merge(windows::routes())
        .merge(pauses::routes())
        .merge(projects::routes())
        .merge(calendars::routes())
        .merge(previews::routes())
        .merge(why::routes())
        .merge(plan::routes())
        .merge(overview::routes())
        .merge(timeline::routes())
        .merge(triggers::routes())
        .merge(runs::routes())
        .merge(artifacts::routes())
}

/// Every route under [`PREFIX`], the webhooks and MCP.
pub(crate) fn router(app: &App) -> Router<App> {
    let api = Router::from(routes())
        // The `access` routes take no idempotency keys, as their replies hold secrets and must not
        // be stored.
        .route_layer(from_fn_with_state(app.clone(), idempotency::at_most_once))
        .merge(reference::routes())
        .layer(compression::layer())
        // Not compressed: these replies hold tokens and links, which a compressed length could
        // leak.
        .merge(access::routes())
        .route_layer(from_fn(read_lanes::assign))
        .route_layer(from_fn(parameters::refuse_unknown))
        .fallback(async || Error::not_found("there is no such route; see /api/v1/openapi.json"))
        .method_not_allowed_fallback(async || {
            Error::new(ErrorKind::UnsupportedOperation, "this route has no such method")
        });
    let api = Router::new().nest(PREFIX, api);
    api.clone().merge(hooks::router()).merge(mcp::routes(app, api))
}
