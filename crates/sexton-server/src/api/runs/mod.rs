//! Runs: submitting them, and reading what they did.

mod actions;
mod approvals;
mod calls;
mod ended;
mod items;
mod repair;
mod search;
mod view;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse};
use serde::{Deserialize, Serialize};
use sexton_core::{Input, RunId, RunView, TaskId, fingerprint};
use sexton_scheduler::{Answer, IdempotencyKey};
use sexton_store::{Db, RunFilter, StoredRun};
use sexton_workflow::{Status, Values, stored_name};
use utoipa::{IntoParams, ToSchema};

pub use self::actions::{BulkRequest, BulkResult, RunRefusal};
pub use self::approvals::ApprovalRequest;
pub use self::calls::CallView;
use self::ended::EndedQuery;
pub use self::items::{ItemGroup, ItemQuery};
pub use self::repair::{RerunRequest, VersionName};
pub use self::search::{LogMatch, LogMatches};
pub use self::view::{ExecutionView, LogView, OutputView, RunDetail};
use super::extract::{date, instant};
use super::{
    AnyViewer, Body, Caller, List, Operator, Paging, Path, Query, Reply, Routes, Viewer,
    idempotency,
};
use crate::api::routing::routes;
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
        .merge(approvals::routes())
        .merge(calls::routes())
        .merge(items::routes())
        .merge(repair::routes())
        .merge(search::routes())
}

/// The answer to a command that makes a run.
pub(crate) fn accepted(answer: Answer) -> Result<(StatusCode, Json<RunView>), Error> {
    let run = answer.run.ok_or_else(|| Error::conflict("the run has been deleted"))?;
    Ok((StatusCode::ACCEPTED, Json(run)))
}

pub(super) fn find(db: &mut Db, id: RunId) -> Result<StoredRun, Error> {
    db.run(id)?.ok_or_else(|| Error::not_found(format!("there is no run {id}")))
}

fn step_id(stored: &StoredRun, position: usize) -> String {
    stored.steps().get(position).map(|step| step.id.clone()).unwrap_or_default()
}

fn position_of(stored: &StoredRun, step: &str) -> Result<usize, Error> {
    let step = stored_name(step);
    let position = stored.steps().iter().position(|other| other.id == step);
    position.ok_or_else(|| Error::not_found(format!("run {} has no step `{step}`", stored.run.id)))
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SubmitRequest {
    /// The date that the run is for. By default it is today, or what the workflow's `date` gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = Date)]
    pub date: Option<String>,
    #[schema(value_type = Object)]
    pub inputs: Values,
}

/// Submit a run.
///
/// The run uses the main version, or the draft if there is none. It is stored before the reply is
/// sent.
#[utoipa::path(
    post, path = "/workflows/{name}/runs", tag = "runs",
    params(("name" = String, Path), ("Idempotency-Key" = Option<String>, Header, description = "A repeat with this key is answered with the first run, for as long as that is kept.")),
    request_body = Option<SubmitRequest>, responses((status = ACCEPTED, body = RunView)),
)]
async fn submit_run(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(name): Path<String>,
    headers: HeaderMap,
    Body(request): Body<SubmitRequest>,
) -> Result<impl IntoResponse, Error> {
    let mut command = app::command(&name, caller.audit_entry());
    let date = date("date", request.date.as_deref())?;
    if let Some(key) = idempotency::key(&headers)? {
        let mut asked = serde_json::Value::Object(request.inputs.clone());
        asked.sort_all_objects();
        let asked = format!("{asked}{}", date.map(|date| date.to_string()).unwrap_or_default());
        command.key = Some(IdempotencyKey {
            key: format!("submit/{key}"),
            fingerprint: fingerprint(asked.as_bytes()),
        });
    }
    let input = Input::Submit { inputs: request.inputs, date, by: caller.name.clone() };
    let answer = app.ask(command, caller.permitted(input)).await?;
    let replayed = AppendHeaders(answer.repeated.then_some((idempotency::REPLAYED, "true")));
    Ok((replayed, accepted(answer)?))
}

/// A filter for runs.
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
    /// Only runs whose `scheduled_for` is before this.
    pub until: Option<String>,
    /// Only runs for this date.
    pub date: Option<String>,
    /// Text to find in the workflow's name.
    pub search: Option<String>,
    /// Also list monitors' successful probes.
    pub probes: Option<bool>,
}

impl RunQuery {
    fn narrows(&self) -> bool {
        let Self { workflow, project, trigger, status, from, until, date, search, probes: _ } =
            self;
        let keys = [workflow, project, trigger, status, from, until, date, search];
        keys.into_iter().flatten().any(|value| !value.is_empty())
    }

    fn filter(self, caller: &Caller) -> Result<RunFilter, Error> {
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
            workflow: self.workflow.as_deref().map(stored_name),
            projects: caller.projects_within(self.project.as_deref()),
            trigger: self.trigger.as_deref().map(stored_name),
            statuses: statuses?.into_iter().collect(),
            from: instant("from", self.from.as_deref())?,
            until: instant("until", self.until.as_deref())?,
            date: date("date", self.date.as_deref())?,
            search: self.search,
            probes: self.probes.unwrap_or(false),
        })
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct MendedQuery {
    /// Leave out the runs that a bulk rerun would. A page may then be short, or empty.
    unmended: Option<bool>,
}

/// List runs, by `scheduled_for`, newest first.
#[utoipa::path(get, path = "/runs", tag = "runs", params(RunQuery, EndedQuery, MendedQuery, Paging), responses((status = OK, body = List<RunView>)))]
async fn list_runs(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Query(query): Query<RunQuery>,
    Query(ended): Query<EndedQuery>,
    Query(MendedQuery { unmended }): Query<MendedQuery>,
    Query(paging): Query<Paging>,
) -> Reply<List<RunView>> {
    let (filter, (after, limit)) = (query.filter(&caller)?, paging.read()?);
    let ended = ended.range()?;
    app.read(move |db| {
        let mut page = match ended {
            Some(range) => ended::page(db, filter, &range, after, limit)?,
            None => db.runs(&filter, after, limit)?,
        };
        if unmended == Some(true) {
            page.items = repair::without_mended(db, page.items)?.0;
        }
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
        let later = db.repeats_of(stored.workflow.id, &stored.run)?;
        Ok(Json(RunDetail::of(&stored, db.executions(id)?, &later)))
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
        let position = position_of(&find(db, id)?, &step)?;
        let output = db.outputs(id, &[position])?.into_values().next();
        let missing = || Error::not_found(format!("run {id} has no output of a step `{step}`"));
        Ok(Json(output.ok_or_else(missing)?.unpack().into()))
    })
    .await
}

#[derive(Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LogQuery {
    /// Only the log of the step with this id.
    pub step: Option<String>,
    /// With `step`: only the log of the item with this index.
    pub item: Option<u32>,
    /// Without a `cursor`: begin with the last page.
    pub tail: Option<bool>,
}

/// Get what a run's steps have printed, in order.
///
/// Until the run has ended, `next` is never null. Send it as `cursor` to follow the log.
#[utoipa::path(get, path = "/runs/{id}/logs", tag = "runs", params(("id" = i64, Path), LogQuery, Paging), responses((status = OK, body = List<LogView>)))]
async fn get_logs(
    State(app): State<App>,
    _: Viewer,
    Path(id): Path<RunId>,
    Query(LogQuery { step, item, tail }): Query<LogQuery>,
    Query(paging): Query<Paging>,
) -> Reply<List<LogView>> {
    if item.is_some() && step.is_none() {
        return Err(Error::invalid("item", "say which `step` it is an item of"));
    }
    let (after, limit) = paging.read::<i64>()?;
    app.read(move |db| {
        // The run is read first: once it has ended, its whole log is stored.
        let stored = find(db, id)?;
        let step = step.map(|step| position_of(&stored, &step)).transpose()?;
        let task = step.map(|step| TaskId { step, item });
        let after = match after {
            None if tail == Some(true) => db.log_tail(id, task, limit)?,
            after => after.unwrap_or(0),
        };
        let chunks = db.logs(id, task, after, limit + 1)?;
        let mut page = sexton_store::Page::of(chunks, limit, |(id, _)| *id);
        if !stored.run.status.is_ended() {
            page.next = Some(page.items.last().map_or(after, |(id, _)| *id));
        }
        Ok(Json(List::of(page, |(_, chunk)| LogView {
            step: step_id(&stored, chunk.execution.step),
            item: chunk.execution.item,
            execution: chunk.execution.number,
            at: chunk.at,
            stream: chunk.stream,
            text: chunk.text,
        })))
    })
    .await
}
