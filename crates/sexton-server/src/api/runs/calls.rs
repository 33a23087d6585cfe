//! The model calls of a run.

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::{CallRecord, RunId};
use utoipa::ToSchema;

use super::{find, step_id};
use crate::api::routing::routes;
use crate::api::usage::Amount;
use crate::api::{List, Paging, Path, Query, Reply, Routes, Viewer};
use crate::app::App;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_calls))
}

/// A model call that has ended.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CallView {
    pub id: i64,
    /// The id of the step that made it.
    pub step: String,
    /// The index of the item that made it, if the step has `for_each`.
    pub item: Option<u32>,
    /// As `provider/model`.
    pub model: String,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub ended_at: Timestamp,
    #[serde(flatten)]
    pub amount: Amount,
    /// Its usage never came back, so it was charged the most that it can have used.
    pub is_estimate: bool,
    /// What went wrong with it, if anything did.
    pub note: Option<String>,
}

/// List a run's model calls, latest first.
///
/// These are the calls of `llm` steps, and those that commands made through the gateway.
#[utoipa::path(get, path = "/runs/{id}/calls", tag = "runs", params(("id" = i64, Path), Paging), responses((status = OK, body = List<CallView>)))]
async fn list_calls(
    State(app): State<App>,
    _: Viewer,
    Path(id): Path<RunId>,
    Query(paging): Query<Paging>,
) -> Reply<List<CallView>> {
    let (before, limit) = paging.read::<i64>()?;
    app.read(move |db| {
        let stored = find(db, id)?;
        let view = |(id, call): (i64, CallRecord)| CallView {
            id,
            step: step_id(&stored, call.execution.step),
            item: call.execution.item,
            model: call.model,
            started_at: call.started_at,
            ended_at: call.ended_at,
            amount: call.usage.into(),
            is_estimate: call.is_estimate,
            note: call.note,
        };
        Ok(Json(List::of(db.calls(id, before, limit)?, view)))
    })
    .await
}
