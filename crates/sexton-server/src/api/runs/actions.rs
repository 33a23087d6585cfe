//! What can be done to runs, one at a time or many at once.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Deserializer, Serialize};
use sexton_core::{Input, RunId, RunView};
use sexton_scheduler::Answer;
use sexton_workflow::{Status, Values};
use strum::IntoEnumIterator;
use utoipa::ToSchema;

use super::{RunQuery, accepted, find};
use crate::api::routing::routes;
use crate::api::{AnyOperator, Body, Caller, Operator, Path, Reply, Routes};
use crate::app::App;
use crate::error::Error;

/// The most runs that one request acts on.
const MAX_AT_ONCE: usize = 1000;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(cancel_run))
        .routes(routes!(cancel_runs))
        .routes(routes!(rerun_runs))
}

pub(super) async fn act(
    app: &App,
    caller: &Caller,
    id: RunId,
    input: Input,
) -> Result<Answer, Error> {
    let stored = app.read(move |db| find(db, id)).await?;
    app.command(caller, &stored.workflow.state.name, input).await
}

/// Cancel a run.
///
/// A run that has started ends once its steps have stopped.
#[utoipa::path(post, path = "/runs/{id}/cancel", tag = "runs", params(("id" = i64, Path)), responses((status = OK, body = RunView)))]
async fn cancel_run(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(run): Path<RunId>,
) -> Reply<RunView> {
    Ok(accepted(act(&app, &caller, run, Input::Cancel { run, by: caller.name.clone() }).await?)?.1)
}

/// Names runs by their ids, or by a filter.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BulkRequest {
    #[schema(value_type = Option<Vec<i64>>, max_items = 1000)]
    pub ids: Option<Vec<RunId>>,
    #[serde(deserialize_with = "known_keys_only")]
    pub filter: Option<RunQuery>,
    /// For a rerun: keep the steps that succeeded.
    pub failed_only: bool,
}

/// Refuses unknown keys in a filter, as a mistyped key would select more runs than were meant.
fn known_keys_only<'de, D: Deserializer<'de>>(from: D) -> Result<Option<RunQuery>, D::Error> {
    #[derive(Deserialize)]
    struct Keys {
        #[serde(flatten)]
        known: RunQuery,
        #[serde(flatten)]
        others: Values,
    }
    let Some(Keys { known, others }) = Option::deserialize(from)? else { return Ok(None) };
    match others.keys().next() {
        Some(key) => Err(serde::de::Error::custom(format!("unknown field `{key}`"))),
        None => Ok(Some(known)),
    }
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct BulkResult {
    /// The canceled runs or, for a rerun, the new runs.
    pub runs: Vec<RunView>,
    pub refused: Vec<RunRefusal>,
    /// The runs that were not rerun, as a later run has taken their place.
    pub left_out: Vec<RunRefusal>,
    /// Whether the filter selects more runs to cancel than one request takes.
    pub more: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RunRefusal {
    pub id: i64,
    pub message: String,
}

/// Cancel up to 1,000 runs.
#[utoipa::path(post, path = "/runs/cancel", tag = "runs", request_body = BulkRequest, responses((status = OK, body = BulkResult)))]
async fn cancel_runs(
    State(app): State<App>,
    AnyOperator(caller): AnyOperator,
    Body(request): Body<BulkRequest>,
) -> Reply<BulkResult> {
    act_on_many(&app, &caller, request, false, |run| Input::Cancel { run, by: caller.name.clone() })
        .await
}

/// Rerun up to 1,000 runs, oldest first, except those that have been rerun or backfilled since.
#[utoipa::path(post, path = "/runs/rerun", tag = "runs", request_body = BulkRequest, responses((status = OK, body = BulkResult)))]
async fn rerun_runs(
    State(app): State<App>,
    AnyOperator(caller): AnyOperator,
    Body(request): Body<BulkRequest>,
) -> Reply<BulkResult> {
    let failed_only = request.failed_only;
    act_on_many(&app, &caller, request, true, |run| Input::rerun(run, failed_only, &caller.name))
        .await
}

/// `ended` says which runs the action is for: those that have ended, or those that have not.
async fn act_on_many(
    app: &App,
    caller: &Caller,
    request: BulkRequest,
    ended: bool,
    input: impl Fn(RunId) -> Input,
) -> Reply<BulkResult> {
    let mut result = BulkResult::default();
    let mut runs = match (request.ids, request.filter) {
        (Some(mut ids), None) if ids.len() <= MAX_AT_ONCE => {
            ids.sort_unstable();
            ids.dedup();
            let wanted = ids.clone();
            let mut runs = app.read(move |db| Ok(db.runs_by_id(&wanted)?)).await?;
            runs.retain(|found| caller.rights().sees(&found.workflow.state.project));
            ids.retain(|id| !runs.iter().any(|found| found.run.id == *id));
            result.refused.extend(
                ids.into_iter()
                    .map(|id| RunRefusal { id, message: format!("there is no run {id}") }),
            );
            runs
        }
        (Some(_), None) => {
            return Err(Error::invalid("ids", format!("expected {MAX_AT_ONCE} at most")));
        }
        // An empty filter is refused, so that a script's unset variable does not select every run.
        (None, Some(query)) if query.narrows() => {
            let mut filter = query.filter(caller)?;
            if filter.statuses.is_empty() {
                filter.statuses =
                    Status::iter().filter(|status| status.is_ended() == ended).collect();
            }
            let page = app.read(move |db| Ok(db.runs(&filter, None, MAX_AT_ONCE)?)).await?;
            result.more = page.next.is_some();
            // A rerun cannot be done in pages, as a second request would select the same runs.
            if result.more && ended {
                return Err(Error::invalid(
                    "filter",
                    format!("it selects more than {MAX_AT_ONCE} runs; narrow it"),
                ));
            }
            page.items
        }
        _ => {
            return Err(Error::invalid(
                "ids",
                "give either `ids`, or a `filter` that leaves some runs out",
            ));
        }
    };
    if ended {
        (runs, result.left_out) =
            app.read(move |db| super::repair::without_mended(db, runs)).await?;
    }
    runs.sort_by_key(|stored| (stored.run.scheduled_for, stored.run.id));
    let commands = runs.iter().map(|stored| {
        let id = stored.run.id;
        let entry = caller.about(format!("/runs/{id}")).audit_entry();
        app.ask(
            crate::app::command(&stored.workflow.state.name, entry),
            caller.permitted(input(id)),
        )
    });
    for (stored, answer) in runs.iter().zip(futures_util::future::join_all(commands).await) {
        match answer {
            Ok(answer) => result.runs.extend(answer.run),
            Err(error) => {
                result.refused.push(RunRefusal { id: stored.run.id, message: error.detail })
            }
        }
    }
    Ok(Json(result))
}
