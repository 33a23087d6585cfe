//! Runs: submitting them, and reading what they did.

mod actions;
mod ended;
mod view;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse};
use serde::{Deserialize, Serialize};
use sexton_core::{Input, RunId, RunView, fingerprint, steps_of};
use sexton_scheduler::{Answer, IdempotencyKey};
use sexton_store::{Db, RunFilter, StoredRun};
use sexton_workflow::{Status, Values};
use utoipa::{IntoParams, ToSchema};

pub use self::actions::{BulkRequest, BulkResult, RerunRequest, RunRefusal};
use self::ended::EndedQuery;
pub use self::view::{ExecutionView, LogView, OutputView, RunDetail};
use super::extract::instant;
use super::{Body, Editor, List, Paging, Path, Query, Reply, Routes, Viewer, idempotency};
use crate::api::description::routes;
use crate::app::{self, App};
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(submit_run))
        .routes(routes!(list_runs))
        .routes(routes!(get_run))
        .routes(routes!(get_output))
        .routes(routes!(get_logs))
        .merge(actions::routes())
}

/// The answer to a command that makes a run.
pub(crate) fn accepted(answer: Answer) -> Result<(StatusCode, Json<RunView>), Error> {
    let run = answer.run.ok_or_else(|| Error::conflict("the run has been deleted"))?;
    Ok((StatusCode::ACCEPTED, Json(run)))
}

fn find(db: &mut Db, id: RunId) -> Result<StoredRun, Error> {
    db.run(id)?.ok_or_else(|| Error::not_found(format!("there is no run {id}")))
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SubmitRequest {
    #[schema(value_type = Object)]
    pub inputs: Values,
}

/// Submit a run.
///
/// It runs main if there is one, else the draft, and is stored before the answer is sent.
#[utoipa::path(
    post, path = "/workflows/{name}/runs", tag = "runs",
    params(("name" = String, Path), ("Idempotency-Key" = Option<String>, Header, description = "A repeat with this key is answered with the first run, for as long as that is kept.")),
    request_body = Option<SubmitRequest>, responses((status = ACCEPTED, body = RunView)),
)]
async fn submit_run(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
    headers: HeaderMap,
    Body(request): Body<SubmitRequest>,
) -> Result<impl IntoResponse, Error> {
    let mut command = app::command(&name, caller.audit_entry());
    if let Some(key) = idempotency::key(&headers)? {
        let mut asked = serde_json::Value::Object(request.inputs.clone());
        asked.sort_all_objects();
        command.key = Some(IdempotencyKey {
            key: format!("submit/{key}"),
            fingerprint: fingerprint(asked.to_string().as_bytes()),
        });
    }
    let answer =
        app.ask(command, Input::Submit { inputs: request.inputs, by: caller.name }).await?;
    let replayed = AppendHeaders(answer.repeated.then_some((idempotency::REPLAYED, "true")));
    Ok((replayed, accepted(answer)?))
}

/// Which runs are meant.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
pub struct RunQuery {
    pub workflow: Option<String>,
    pub project: Option<String>,
    pub trigger: Option<String>,
    /// One status, or several with commas between.
    pub status: Option<String>,
    /// The earliest `scheduled_for`.
    pub from: Option<String>,
    /// The `scheduled_for` that they are before.
    pub until: Option<String>,
    /// Part of the workflow's name.
    pub search: Option<String>,
    /// Also the probes of monitors that found nothing wrong.
    pub probes: Option<bool>,
}

impl RunQuery {
    fn narrows(&self) -> bool {
        let Self { workflow, project, trigger, status, from, until, search, probes: _ } = self;
        let keys = [workflow, project, trigger, status, from, until, search];
        keys.into_iter().flatten().any(|value| !value.is_empty())
    }

    fn filter(self) -> Result<RunFilter, Error> {
        let status = |word: &str| {
            let unknown = |_| {
                let known: Vec<&str> =
                    <Status as strum::IntoEnumIterator>::iter().map(Into::into).collect();
                Error::invalid("status", format!("`{word}` is not one of {}", known.join(", ")))
            };
            word.trim().parse::<Status>().map_err(unknown)
        };
        let statuses: Result<std::collections::BTreeSet<_>, _> =
            self.status.iter().flat_map(|words| words.split(',')).map(status).collect();
        Ok(RunFilter {
            workflow: self.workflow.as_deref().map(app::stored_name),
            project: self.project,
            trigger: self.trigger,
            statuses: statuses?.into_iter().collect(),
            from: instant("from", self.from.as_deref())?,
            until: instant("until", self.until.as_deref())?,
            search: self.search,
            probes: self.probes.unwrap_or(false),
        })
    }
}

/// List runs, by `scheduled_for`, newest first.
#[utoipa::path(get, path = "/runs", tag = "runs", params(RunQuery, EndedQuery, Paging), responses((status = OK, body = List<RunView>)))]
async fn list_runs(
    State(app): State<App>,
    _: Viewer,
    Query(query): Query<RunQuery>,
    Query(ended): Query<EndedQuery>,
    Query(paging): Query<Paging>,
) -> Reply<List<RunView>> {
    let (filter, (after, limit)) = (query.filter()?, paging.read()?);
    let ended = ended.range()?;
    app.read(move |db| {
        let page = match ended {
            Some(range) => ended::page(db, filter, &range, after, limit)?,
            None => db.runs(&filter, after, limit)?,
        };
        Ok(Json(List::of(page, |stored| stored.view())))
    })
    .await
}

/// Get a run, with every gate's decision and every execution of its steps.
#[utoipa::path(get, path = "/runs/{id}", tag = "runs", params(("id" = i64, Path)), responses((status = OK, body = RunDetail)))]
async fn get_run(State(app): State<App>, _: Viewer, Path(id): Path<RunId>) -> Reply<RunDetail> {
    app.read(move |db| {
        let mut stored = find(db, id)?;
        if stored.run.data_apart {
            stored.run.restore_data(db.run_data(id)?.unwrap_or_default());
        }
        Ok(Json(RunDetail::of(&stored, db.executions(id)?)))
    })
    .await
}

/// Get the output of one of a run's steps.
#[utoipa::path(
    get, path = "/runs/{id}/steps/{step}/output", tag = "runs",
    params(("id" = i64, Path), ("step" = String, Path, description = "The step's id.")),
    responses((status = OK, body = OutputView)),
)]
async fn get_output(
    State(app): State<App>,
    _: Viewer,
    Path((id, step)): Path<(RunId, String)>,
) -> Reply<OutputView> {
    app.read(move |db| {
        let StoredRun { run, definition, .. } = find(db, id)?;
        let steps = steps_of(&definition, run.monitor.as_deref());
        let position = steps.iter().position(|other| other.id == step);
        let output = db.outputs(id, position.as_slice())?.into_values().next();
        let missing = || Error::not_found(format!("run {id} has no output of a step `{step}`"));
        Ok(Json(output.ok_or_else(missing)?.unpack().into()))
    })
    .await
}

/// Get what a run's steps have printed, in order.
///
/// While the run has not ended `next` is never null: ask again with it to follow the log.
#[utoipa::path(get, path = "/runs/{id}/logs", tag = "runs", params(("id" = i64, Path), Paging), responses((status = OK, body = List<LogView>)))]
async fn get_logs(
    State(app): State<App>,
    _: Viewer,
    Path(id): Path<RunId>,
    Query(paging): Query<Paging>,
) -> Reply<List<LogView>> {
    let (after, limit) = paging.read::<i64>()?;
    app.read(move |db| {
        // The run is read first: once it has ended, its whole log is stored.
        let StoredRun { run, definition, .. } = find(db, id)?;
        let mut page = sexton_store::Page::of(
            db.logs(id, after.unwrap_or(0), limit + 1)?,
            limit,
            |(id, _)| *id,
        );
        if !run.status.is_ended() {
            page.next = Some(page.items.last().map(|(id, _)| *id).or(after).unwrap_or(0));
        }
        let steps = steps_of(&definition, run.monitor.as_deref());
        Ok(Json(List::of(page, |(_, chunk)| LogView {
            step: steps[chunk.execution.step].id.clone(),
            execution: chunk.execution.number,
            at: chunk.at,
            stream: chunk.stream,
            text: chunk.text,
        })))
    })
    .await
}
