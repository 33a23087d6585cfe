//! Messages that have not reached their targets.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use sexton_store::{Db, MessageFilter};
pub use sexton_store::{MessageStatus, OutboxMessage};
use utoipa::IntoParams;

use super::notifications::Count;
use super::routing::routes;
use super::{AnyAdmin, AnyOperator, AnyViewer, Caller, List, Paging, Path, Query, Reply, Routes};
use crate::app::App;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_messages, drop_messages))
        .routes(routes!(retry_messages))
        .routes(routes!(drop_message))
        .routes(routes!(retry_message))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct MessageQuery {
    /// Only messages for this target.
    target: Option<String>,
    #[param(inline)]
    status: Option<MessageStatus>,
}

impl From<MessageQuery> for MessageFilter {
    fn from(MessageQuery { target, status }: MessageQuery) -> Self {
        Self { target, status, ..Self::default() }
    }
}

fn one(id: i64) -> MessageFilter {
    MessageFilter { id: Some(id), ..MessageFilter::default() }
}

type Change = fn(&mut Db, &MessageFilter) -> sexton_store::Result<u64>;

async fn change(app: &App, caller: &Caller, change: Change, which: MessageFilter) -> Reply<Count> {
    let which = MessageFilter { projects: caller.projects(), ..which };
    let work = move |db: &mut Db| match (change(db, &which)?, which.id) {
        (0, Some(id)) => Err(Error::not_found(format!("there is no undelivered message {id}"))),
        (count, _) => Ok(count),
    };
    let count = app.write(caller, work).await?;
    app.outbox.wake();
    Ok(Json(Count { count }))
}

/// List the messages that are queued, are being tried again or were refused, newest first.
#[utoipa::path(get, path = "/messages", tag = "targets", params(MessageQuery, Paging), responses((status = OK, body = List<OutboxMessage>)))]
async fn list_messages(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Query(query): Query<MessageQuery>,
    Query(paging): Query<Paging>,
) -> Reply<List<OutboxMessage>> {
    let (before, limit) = paging.read()?;
    let which = MessageFilter { projects: caller.projects(), ..query.into() };
    let page = app.read(move |db| Ok(db.undelivered(&which, before, limit)?));
    Ok(Json(List::page(page.await?)))
}

/// Try every undelivered message again now.
#[utoipa::path(post, path = "/messages/retry", tag = "targets", params(MessageQuery), responses((status = OK, body = Count)))]
async fn retry_messages(
    State(app): State<App>,
    AnyOperator(caller): AnyOperator,
    Query(query): Query<MessageQuery>,
) -> Reply<Count> {
    change(&app, &caller, Db::retry_messages, query.into()).await
}

/// Give up on every message that has failed.
///
/// With `status`, it gives up on the messages that have that status instead.
#[utoipa::path(delete, path = "/messages", tag = "targets", params(MessageQuery), responses((status = OK, body = Count)))]
async fn drop_messages(
    State(app): State<App>,
    AnyAdmin(caller): AnyAdmin,
    Query(query): Query<MessageQuery>,
) -> Reply<Count> {
    change(&app, &caller, Db::drop_messages, query.into()).await
}

/// Try an undelivered message again now.
#[utoipa::path(post, path = "/messages/{id}/retry", tag = "targets", params(("id" = i64, Path)), responses((status = NO_CONTENT)))]
async fn retry_message(
    State(app): State<App>,
    AnyOperator(caller): AnyOperator,
    Path(id): Path<i64>,
) -> Result<StatusCode, Error> {
    change(&app, &caller, Db::retry_messages, one(id)).await.map(|_| StatusCode::NO_CONTENT)
}

/// Give up on an undelivered message.
#[utoipa::path(delete, path = "/messages/{id}", tag = "targets", params(("id" = i64, Path)), responses((status = NO_CONTENT)))]
async fn drop_message(
    State(app): State<App>,
    AnyAdmin(caller): AnyAdmin,
    Path(id): Path<i64>,
) -> Result<StatusCode, Error> {
    change(&app, &caller, Db::drop_messages, one(id)).await.map(|_| StatusCode::NO_CONTENT)
}
