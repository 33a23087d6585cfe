//! Triggers: listing them, attaching them outside the file, pausing them and running them now.

mod backfill;
mod options;
mod probes;
mod query;
mod refusals;
mod views;

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_core::{Input, Precondition, RunView, TriggerView};
use sexton_store::{Page, StoredWorkflow};
use sexton_workflow::{
    Named, Problem, Problems, Trigger, read_trigger, write_policy, write_trigger,
};
use utoipa::{IntoParams, ToSchema};

pub use self::backfill::{BackfillPlan, BackfillRequest};
pub(super) use self::query::{Selected, TriggerQuery};
pub(super) use self::refusals::RefusalLog;
pub(super) use self::views::TriggerViews;
use super::etag::{IfMatch, tagged};
use super::workflows::{decided, wait_while};
use super::{
    AnyViewer, Body, Caller, Document, Editor, List, Operator, Paging, Path, Query, Reply, Routes,
    Viewer,
};
use crate::api::pauses::{PauseChange, PauseRequest, ResumeQuery};
use crate::api::routing::routes;
use crate::app::{self, App};
use crate::error::Error;
use crate::lanes;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_triggers))
        .routes(routes!(attach_trigger))
        .routes(routes!(get_trigger, save_trigger, delete_trigger))
        .routes(routes!(pause_trigger))
        .routes(routes!(resume_trigger))
        .routes(routes!(run_trigger))
        .merge(backfill::routes())
        .merge(options::routes())
        .merge(probes::routes())
        .merge(refusals::routes())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct TriggerPath {
    /// The workflow's name.
    pub name: String,
    /// The trigger's id.
    #[serde(deserialize_with = "super::extract::name")]
    pub id: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TriggerDetail {
    #[serde(flatten)]
    pub trigger: TriggerView,
    /// Its settings, in the shape that they have in a workflow file.
    #[schema(value_type = Object)]
    pub definition: Value,
    /// The policy keys that the trigger or its workflow sets. Other keys have their defaults.
    #[schema(value_type = Object)]
    pub effective_policy: Value,
    /// Its `ETag`, which changes when its settings do.
    pub etag: String,
    /// Warnings about the saved settings. Only the reply to a save has any.
    pub warnings: Vec<Problem>,
}

impl TriggerDetail {
    fn of(stored: &StoredWorkflow, id: &str, views: &TriggerViews) -> Result<Self, Error> {
        let definition = definition(stored, id)?;
        let state = stored.state.trigger(id).ok_or_else(|| no_trigger(stored, id))?;
        Ok(Self {
            trigger: views.one(stored, state).ok_or_else(|| no_trigger(stored, id))?,
            etag: format!("\"{}\"", state.tag()),
            definition: write_trigger(definition),
            effective_policy: write_policy(&stored.current.policy_for(Some(definition))),
            warnings: Vec::new(),
        })
    }
}

fn no_trigger(stored: &StoredWorkflow, id: &str) -> Error {
    sexton_core::Refusal::no_trigger(&stored.state.name, id).into()
}

pub(crate) fn definition<'a>(
    stored: &'a StoredWorkflow,
    id: &str,
) -> Result<&'a Arc<Trigger>, Error> {
    stored
        .state
        .trigger(id)
        .and_then(|state| state.definition(&stored.current))
        .ok_or_else(|| no_trigger(stored, id))
}

/// List triggers, by workflow and id.
#[utoipa::path(get, path = "/triggers", tag = "triggers", params(TriggerQuery, Paging), responses((status = OK, body = List<TriggerView>)))]
async fn list_triggers(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Query(query): Query<TriggerQuery>,
    Query(paging): Query<Paging>,
) -> Reply<List<TriggerView>> {
    let ((after, limit), views) = (paging.read()?, TriggerViews::load(&app).await?);
    app.read(move |db| {
        let Page { items, next } = query.page(db, &caller, after, limit)?;
        let items = items.iter().filter_map(|it| it.view(&views)).collect();
        Ok(Json(List::page(Page { items, next })))
    })
    .await
}

/// Get a trigger, with all its settings.
///
/// Send its `ETag` as `If-Match` when you replace or delete it.
#[utoipa::path(get, path = "/workflows/{name}/triggers/{id}", tag = "triggers", params(TriggerPath), responses((status = OK, body = TriggerDetail)))]
async fn get_trigger(
    State(app): State<App>,
    _: Viewer,
    Path(path): Path<TriggerPath>,
) -> Result<Response, Error> {
    let (stored, views) = (app.workflow(&path.name).await?, TriggerViews::load(&app).await?);
    let detail = TriggerDetail::of(&stored, &path.id, &views)?;
    Ok(tagged(detail.etag.clone(), detail))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct KindQuery {
    /// `schedule`, `webhook`, `monitor` or `after`. The default is the kind of the trigger that is replaced, or else `schedule`.
    kind: Option<String>,
}

/// Attach a new trigger.
///
/// The body is one trigger, as a workflow file has it. It runs the main version, or the draft if
/// the workflow is not deployed.
#[utoipa::path(
    post, path = "/workflows/{name}/triggers", tag = "triggers", params(("name" = String, Path), KindQuery),
    request_body(content((Object = "application/json"), (String = "application/yaml"))),
    responses((status = OK, body = TriggerDetail)),
)]
async fn attach_trigger(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
    Query(query): Query<KindQuery>,
    Document(text): Document,
) -> Result<Response, Error> {
    attach(&app, &caller, &name, None, query.kind, text, None).await
}

/// Attach or replace a trigger.
///
/// A trigger that needs attention becomes active again when it is saved with inputs that fit. A
/// trigger that the workflow's file declares can be changed only in that file.
#[utoipa::path(
    put, path = "/workflows/{name}/triggers/{id}", tag = "triggers", params(TriggerPath, KindQuery, IfMatch),
    request_body(content((Object = "application/json"), (String = "application/yaml"))),
    responses((status = OK, body = TriggerDetail)),
)]
async fn save_trigger(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(path): Path<TriggerPath>,
    Query(query): Query<KindQuery>,
    if_match: IfMatch,
    Document(text): Document,
) -> Result<Response, Error> {
    let id = Named::Trigger.check(&path.id).map_err(Problems::from)?;
    let unchanged = unchanged(&id, if_match);
    attach(&app, &caller, &path.name, Some(id), query.kind, text, unchanged).await
}

fn unchanged(id: &str, if_match: IfMatch) -> Option<Precondition> {
    if_match.tags().map(|tags| Precondition::Trigger { id: id.into(), tags })
}

async fn attach(
    app: &App,
    caller: &Caller,
    name: &str,
    id: Option<String>,
    kind: Option<String>,
    text: String,
    precondition: Option<Precondition>,
) -> Result<Response, Error> {
    let (stored, views) = (app.workflow(name).await?, TriggerViews::load(app).await?);
    let (settings, vault) = (views.settings.clone(), views.vault.clone());
    let input = if id.is_some() { Input::Attach } else { Input::AttachNew };
    let (trigger, warnings) = lanes::blocking(move || {
        let replaced = id.as_ref().and_then(|id| definition(&stored, id).ok());
        let kind = kind.as_deref().or(replaced.map(|old| (&old.kind).into())).unwrap_or("schedule");
        // Random, so that it clashes neither with a trigger later added to the file nor with
        // another attached at the same moment.
        let fresh = format!("{kind}-{}", &crate::data::random_hex().map_err(Error::internal)?[..6]);
        let (trigger, warnings) = read_trigger(
            kind,
            &text,
            &stored.current,
            &app::context(&settings, id.as_ref().unwrap_or(&fresh)),
        )?;
        let warnings = [warnings, vault.trigger_warnings(&stored.current, &trigger)].concat();
        match id {
            Some(id) if id != trigger.id => Err(Error::invalid(
                "id",
                format!("the body says `{}`, but it is being saved as `{id}`", trigger.id),
            )),
            _ => Ok((trigger, warnings)),
        }
    })
    .await?;
    let (id, trigger) =
        (trigger.id.clone(), Trigger { saved_with: caller.saves_with(), ..trigger });
    let answer = app.command(caller, name, input(Arc::new(trigger)).provided(precondition)).await?;
    let detail = TriggerDetail { warnings, ..TriggerDetail::of(decided(&answer)?, &id, &views)? };
    Ok(tagged(detail.etag.clone(), detail))
}

/// Delete an attached trigger, and the history of its runs.
///
/// Its runs in progress are stopped, and those that wait are canceled.
#[utoipa::path(delete, path = "/workflows/{name}/triggers/{id}", tag = "triggers", params(TriggerPath, IfMatch), responses((status = NO_CONTENT)))]
async fn delete_trigger(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(path): Path<TriggerPath>,
    if_match: IfMatch,
) -> Result<StatusCode, Error> {
    let unchanged = unchanged(&path.id, if_match);
    let detach = Input::Detach { trigger: path.id }.provided(unchanged);
    let answer = app.command(&caller, &path.name, detach).await?;
    // Canceling a long queue takes several decisions, and the history can be purged only after the
    // last.
    wait_while(&app, &path.name, answer, |state| state.is_canceling()).await;
    crate::pruner::purge(&app).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct RunTimeQuery {
    /// Only this one of the schedule's run times, such as `09:00`.
    run_time: Option<String>,
}

/// Pause a trigger, or one of its run times.
///
/// Slots that pass during the pause make no runs, and are not caught up afterwards.
#[utoipa::path(post, path = "/workflows/{name}/triggers/{id}/pause", tag = "triggers", params(TriggerPath, RunTimeQuery), request_body = Option<PauseRequest>, responses((status = OK, body = TriggerDetail)))]
async fn pause_trigger(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(path): Path<TriggerPath>,
    Query(query): Query<RunTimeQuery>,
    Body(request): Body<PauseRequest>,
) -> Reply<TriggerDetail> {
    set_pause(&app, &caller, path, query, request.by(&caller)?).await
}

/// Resume or reactivate a trigger.
///
/// With `run_time`, only that run time is resumed.
///
/// If every run time is paused, resuming the trigger resumes them all.
#[utoipa::path(post, path = "/workflows/{name}/triggers/{id}/resume", tag = "triggers", params(TriggerPath, RunTimeQuery, ResumeQuery), responses((status = OK, body = TriggerDetail)))]
async fn resume_trigger(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(path): Path<TriggerPath>,
    Query(query): Query<RunTimeQuery>,
    Query(resume): Query<ResumeQuery>,
) -> Reply<TriggerDetail> {
    set_pause(&app, &caller, path, query, resume.change()?).await
}

async fn set_pause(
    app: &App,
    caller: &Caller,
    path: TriggerPath,
    query: RunTimeQuery,
    asked: PauseChange,
) -> Reply<TriggerDetail> {
    let run_time = query.run_time.as_deref().map(sexton_time::parse_time).transpose();
    let run_time = run_time.map_err(|error| Error::invalid("run_time", error.message))?;
    let trigger = path.id.clone();
    let input = match asked {
        PauseChange::Now(pause) => Input::PauseTrigger { trigger, run_time, pause },
        PauseChange::Booking(change) => Input::Book { trigger: Some(trigger), run_time, change },
    };
    change(app, caller, &path, input).await
}

async fn change(
    app: &App,
    caller: &Caller,
    path: &TriggerPath,
    input: Input,
) -> Reply<TriggerDetail> {
    let answer = app.command(caller, &path.name, input).await?;
    TriggerDetail::of(decided(&answer)?, &path.id, &TriggerViews::load(app).await?).map(Json)
}

/// Run a trigger now, even if it is paused.
///
/// The run must pass the inputs gate and every later one, so it may be skipped or held.
#[utoipa::path(post, path = "/workflows/{name}/triggers/{id}/run", tag = "triggers", params(TriggerPath), responses((status = ACCEPTED, body = RunView)))]
async fn run_trigger(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(path): Path<TriggerPath>,
) -> Result<(StatusCode, Json<RunView>), Error> {
    super::runs::accepted(
        app.command(
            &caller,
            &path.name,
            Input::RunNow { trigger: path.id, by: caller.name.clone() },
        )
        .await?,
    )
}
