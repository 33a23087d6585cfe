//! The items of a step with `for_each`.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use sexton_core::{ItemPhase, ItemView, RunId};
use utoipa::IntoParams;

use super::{OutputView, find, position_of};
use crate::api::routing::routes;
use crate::api::{List, Paging, Path, Query, Reply, Routes, Viewer};
use crate::app::App;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_items)).routes(routes!(get_item_output))
}

#[derive(Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ItemQuery {
    /// Only items that are running or waiting (`active`), that have failed or wait for another try
    /// (`failed`), or that have succeeded or were skipped (`done`).
    #[param(inline)]
    pub only: Option<ItemGroup>,
    /// The index to begin at.
    pub from: Option<u32>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ItemGroup {
    Active,
    Failed,
    Done,
}

/// List the items of a step that have begun, in the order of its list.
#[utoipa::path(
    get, path = "/runs/{id}/steps/{step}/items", tag = "runs",
    params(("id" = i64, Path), ("step" = String, Path, description = "The step's id."), ItemQuery, Paging),
    responses((status = OK, body = List<ItemView>)),
)]
async fn list_items(
    State(app): State<App>,
    _: Viewer,
    Path((id, step)): Path<(RunId, String)>,
    Query(query): Query<ItemQuery>,
    Query(paging): Query<Paging>,
) -> Reply<List<ItemView>> {
    let (after, limit) = paging.read::<u32>()?;
    let after = after.max(query.from.and_then(|index| index.checked_sub(1)));
    let phases: &[ItemPhase] = match query.only {
        None => &[],
        Some(ItemGroup::Active) => &[ItemPhase::Active],
        Some(ItemGroup::Failed) => &[ItemPhase::Delayed, ItemPhase::Failed],
        Some(ItemGroup::Done) => &[ItemPhase::Done],
    };
    app.read(move |db| {
        let stored = find(db, id)?;
        let position = position_of(&stored, &step)?;
        let page = db.items((id, position), phases, after, limit)?;
        let step = &stored.steps()[position];
        Ok(Json(List::of(page, |item| stored.run.item_view(position, step, &item))))
    })
    .await
}

/// Get the output of one item.
#[utoipa::path(
    get, path = "/runs/{id}/steps/{step}/items/{index}/output", tag = "runs",
    params(("id" = i64, Path), ("step" = String, Path, description = "The step's id."), ("index" = u32, Path)),
    responses((status = OK, body = OutputView)),
)]
async fn get_item_output(
    State(app): State<App>,
    _: Viewer,
    Path((id, step, index)): Path<(RunId, String, u32)>,
) -> Reply<OutputView> {
    app.read(move |db| {
        let position = position_of(&find(db, id)?, &step)?;
        let missing = || Error::not_found(format!("item {index} of `{step}` has no output"));
        Ok(Json(db.item_output(id, position, index)?.ok_or_else(missing)?.unpack().into()))
    })
    .await
}
