//! The inbox, which everybody shares.

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
pub use sexton_store::Notification;
use utoipa::{IntoParams, ToSchema};

use super::routing::routes;
use super::{AnyOperator, AnyViewer, Body, List, Paging, Query, Reply, Routes};
use crate::app::App;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_notifications))
        .routes(routes!(count_unread_notifications))
        .routes(routes!(read_notifications))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Count {
    pub count: u64,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct NotificationQuery {
    /// Only unread notifications.
    unread: Option<bool>,
}

/// List notifications, newest first.
#[utoipa::path(get, path = "/notifications", tag = "inbox", params(NotificationQuery, Paging), responses((status = OK, body = List<Notification>)))]
async fn list_notifications(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Query(query): Query<NotificationQuery>,
    Query(paging): Query<Paging>,
) -> Reply<List<Notification>> {
    let ((before, limit), unread) = (paging.read()?, query.unread.unwrap_or(false));
    let page = app
        .read(move |db| Ok(db.notifications(&caller.projects(), unread, before, limit)?))
        .await?;
    Ok(Json(List::page(page)))
}

/// Count the unread notifications.
#[utoipa::path(get, path = "/notifications/unread", tag = "inbox", responses((status = OK, body = Count)))]
async fn count_unread_notifications(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
) -> Reply<Count> {
    app.read(move |db| Ok(Json(Count { count: db.unread_notifications(&caller.projects())? })))
        .await
}

/// Takes `ids` or `all`.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReadRequest {
    pub ids: Option<Vec<i64>>,
    pub all: bool,
    /// Notifications after this time stay unread. Send the `at` of the newest one that you showed.
    #[schema(value_type = Option<String>, format = DateTime)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub through: Option<Timestamp>,
}

/// Mark notifications read.
///
/// This applies to everybody. The reply counts those that were unread.
#[utoipa::path(post, path = "/notifications/read", tag = "inbox", request_body = ReadRequest, responses((status = OK, body = Count)))]
async fn read_notifications(
    State(app): State<App>,
    AnyOperator(caller): AnyOperator,
    Body(ReadRequest { ids, all, through }): Body<ReadRequest>,
) -> Reply<Count> {
    if ids.is_some() == all {
        return Err(Error::invalid("ids", "give either `ids` or `\"all\": true`"));
    }
    let projects = caller.projects();
    let count = app.write(&caller, move |db| {
        Ok(db.mark_read(&projects, ids.as_deref(), through, Timestamp::now())?)
    });
    Ok(Json(Count { count: count.await? }))
}
