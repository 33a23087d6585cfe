//! Workflows: saving, deploying, pausing and deleting them.

mod batch;
mod durations;
mod texts;
mod view;

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Response;
use serde::{Deserialize, Serialize};
use sexton_core::{Input, Precondition, Revision, Save, WorkflowState};
use sexton_scheduler::Answer;
pub use sexton_store::Version;
use sexton_store::{Db, WorkflowFilter};
use sexton_workflow::{Named, Problem, Problems, WindowEdit};
use utoipa::{IntoParams, ToSchema};

pub use self::batch::{BatchReceipt, BatchWorkflow, DeployBatch, WorkflowReceipt};
pub(super) use self::texts::revision;
pub use self::texts::{ForkRequest, Source};
pub use self::view::{GraphStep, WorkflowDetail, WorkflowView};
use super::bundles;
use super::etag::{IfMatch, tagged};
use super::triggers::TriggerViews;
use super::{
    AnyEditor, AnyViewer, Body, Caller, Document, Editor, List, Operator, Paging, Path, Query,
    Reply, Routes, Viewer,
};
use crate::api::pauses::{PauseChange, PauseRequest, ResumeQuery};
use crate::api::routing::routes;
use crate::app::{self, App};
use crate::error::Error;
use crate::lanes;
use crate::vault::Contents;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_workflows))
        .routes(routes!(get_workflow, save_workflow, delete_workflow))
        .routes(routes!(deploy_workflow))
        .routes(routes!(undeploy_workflow))
        .routes(routes!(pause_workflow))
        .routes(routes!(resume_workflow))
        .merge(batch::routes())
        .merge(durations::routes())
        .merge(texts::routes())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct WorkflowQuery {
    project: Option<String>,
    /// Text to find in the workflow's name.
    search: Option<String>,
    /// Only workflows that are paused by hand, or have held runs.
    held: Option<bool>,
}

/// List workflows, by name.
#[utoipa::path(get, path = "/workflows", tag = "workflows", params(WorkflowQuery, Paging), responses((status = OK, body = List<WorkflowView>)))]
async fn list_workflows(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Query(query): Query<WorkflowQuery>,
    Query(paging): Query<Paging>,
) -> Reply<List<WorkflowView>> {
    let (after, limit) = paging.read::<String>()?;
    let WorkflowQuery { project, search, held } = query;
    let filter = WorkflowFilter {
        projects: caller.projects_within(project.as_deref()),
        search,
        held: held.unwrap_or(false),
        ..WorkflowFilter::default()
    };
    let views = TriggerViews::load(&app).await?;
    let list = move |db: &mut Db| {
        let page = db.workflows(&filter, after.as_deref(), limit)?;
        Ok(Json(List::of(page, |stored| WorkflowView::of(&stored, &views))))
    };
    app.read(list).await
}

/// Get a workflow, with its draft.
///
/// Send its `ETag` as `If-Match` when you save it. It covers the draft and the run window.
#[utoipa::path(get, path = "/workflows/{name}", tag = "workflows", params(("name" = String, Path)), responses((status = OK, body = WorkflowDetail)))]
async fn get_workflow(
    State(app): State<App>,
    _: Viewer,
    Path(name): Path<String>,
) -> Result<Response, Error> {
    let (stored, views) = (app.workflow(&name).await?, TriggerViews::load(&app).await?);
    let detail = app.read(move |db| WorkflowDetail::of(db, &stored, &views)).await?;
    Ok(tagged(detail.workflow.etag.clone(), detail))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SaveQuery {
    /// Deploy the draft after saving it.
    deploy: Option<bool>,
    /// What its `files` hold, from `POST /bundles`. By default, what they held at the last save.
    bundle: Option<String>,
    /// Let the text move the workflow to another project. That needs the role editor in both.
    #[serde(rename = "move")]
    may_move: Option<bool>,
    #[param(inline)]
    run_window: Option<WindowChoice>,
}

/// `keep` leaves the live run window alone, whatever the text says. `replace` makes it match the
/// text, and so removes it if the text has none.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum WindowChoice {
    Keep,
    Replace,
}

/// How a text is to be saved.
#[derive(Default)]
struct SaveOptions {
    deploy: bool,
    bundle: Option<String>,
    window: Option<WindowChoice>,
    if_revision: Option<Revision>,
    /// The tag of the run window that the edit started from.
    if_window: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SavedWorkflow {
    #[serde(flatten)]
    pub workflow: WorkflowView,
    pub warnings: Vec<Problem>,
}

/// Save a workflow.
///
/// The body is YAML or JSON, and becomes the draft.
///
/// The run window is not versioned, so a `run_window` in the text applies at once. By default,
/// leaving that key out keeps the window, and null removes it.
#[utoipa::path(
    put, path = "/workflows/{name}", tag = "workflows",
    params(
        ("name" = String, Path), SaveQuery,
        ("If-Match" = Option<String>, Header, description = "The `ETag` that the edit started from, or just its `revision`."),
        ("If-None-Match" = Option<String>, Header, description = "`*`, to refuse a name that is taken."),
    ),
    request_body(content((String = "application/yaml"), (Object = "application/json"))),
    responses((status = OK, body = SavedWorkflow)),
)]
async fn save_workflow(
    State(app): State<App>,
    AnyEditor(mut caller): AnyEditor,
    Path(name): Path<String>,
    Query(query): Query<SaveQuery>,
    if_match: IfMatch,
    headers: HeaderMap,
    Document(source): Document,
) -> Result<Response, Error> {
    let (if_revision, if_window) = match if_match.tags().as_deref() {
        None => (headers.get(header::IF_NONE_MATCH).filter(|tag| *tag == "*").map(|_| 0), None),
        Some([]) => (Some(Save::ANY_REVISION), None),
        Some([tag, ..]) => {
            let (revision, window) = tag.split_once('-').unzip();
            // A tag that does not start with a number matches no revision.
            let revision = revision.unwrap_or(tag).parse().unwrap_or(Revision::MAX);
            (Some(revision), window.map(str::to_owned))
        }
    };
    caller.permit.may_move = query.may_move.unwrap_or(false);
    let deploy = query.deploy.unwrap_or(false);
    let options = SaveOptions {
        deploy,
        bundle: query.bundle,
        window: query.run_window,
        if_revision,
        if_window,
    };
    let saved = save(&app, &caller, &name, source, options).await?;
    Ok(tagged(saved.workflow.etag.clone(), saved))
}

async fn save(
    app: &App,
    caller: &Caller,
    name: &str,
    source: String,
    options: SaveOptions,
) -> Result<SavedWorkflow, Error> {
    let name = Named::Workflow.check(name).map_err(Problems::from)?;
    let (views, source) = (TriggerViews::load(app).await?, Arc::<str>::from(source));
    let (settings, stem, text) = (views.settings.clone(), name.clone(), source.clone());
    let document = lanes::blocking(move || Ok(read_as(&stem, &text, &settings)?)).await?;
    let (saver, vault) = (caller.clone(), views.vault.clone());
    let (input, warnings) =
        app.read(move |db| save_input(db, &saver, &vault, document, source, options)).await?;
    let answer = app.command(caller, &name, input).await?;
    Ok(SavedWorkflow { workflow: WorkflowView::of(decided(&answer)?, &views), warnings })
}

/// The input that saves a text which has been read, and the text's warnings.
fn save_input(
    db: &mut Db,
    caller: &Caller,
    vault: &Contents,
    mut document: sexton_workflow::Document,
    source: Arc<str>,
    SaveOptions { deploy, bundle, window, if_revision, if_window }: SaveOptions,
) -> Result<(Input, Vec<Problem>), Error> {
    document.workflow.saved_with = caller.saves_with();
    bundles::attach(db, caller, &mut document.workflow, bundle)?;
    document.warnings.extend(bundles::warnings(db, caller, &document.workflow, &source)?);
    document.warnings.extend(vault.warnings(&document.workflow));
    let window = match (window, document.run_window) {
        (Some(WindowChoice::Keep), _) => WindowEdit::Keep,
        (Some(WindowChoice::Replace), WindowEdit::Keep) => WindowEdit::Remove,
        (_, stated) => stated,
    };
    // A save that keeps the window cannot undo a change to it.
    let if_window = if_window.filter(|_| !matches!(window, WindowEdit::Keep));
    let workflow = Arc::new(document.workflow);
    let save =
        Save { workflow, source, window, deploy, if_revision, file: None, by: caller.name.clone() };
    let input =
        Input::Save(Box::new(save)).provided(if_window.map(|tag| Precondition::Window(vec![tag])));
    Ok((input, document.warnings))
}

/// Reads a text that is to be saved under a name.
pub(super) fn read_as(
    name: &str,
    text: &str,
    settings: &sexton_store::Settings,
) -> Result<sexton_workflow::Document, Problems> {
    let name = Named::Workflow.check(name)?;
    let document = sexton_workflow::read(text, &app::context(settings, &name))?;
    if document.workflow.name != name {
        let message = format!(
            "the text names it `{}`, but it is being saved as `{name}`",
            document.workflow.name
        );
        return Err(Problem::new("invalid_value", "name", message).into());
    }
    Ok(document)
}

/// The workflow as a command has left it.
pub(super) fn decided(answer: &Answer) -> Result<&sexton_store::StoredWorkflow, Error> {
    answer
        .workflow
        .as_deref()
        .ok_or_else(|| Error::conflict("the workflow was deleted at the same moment"))
}

/// Waits while the work that a command has begun goes on in later decisions.
pub(super) async fn wait_while(
    app: &App,
    name: &str,
    answer: Answer,
    is_busy: fn(&WorkflowState) -> bool,
) {
    let mut stored = answer.workflow;
    while stored.is_some_and(|it| is_busy(&it.state)) && !app.scheduler.is_stopping() {
        tokio::time::sleep(Duration::from_millis(50)).await;
        stored = app.workflow(name).await.ok().map(Arc::new);
    }
}

async fn change(app: &App, caller: &Caller, name: &str, input: Input) -> Reply<WorkflowView> {
    let answer = app.command(caller, name, input).await?;
    Ok(Json(WorkflowView::of(decided(&answer)?, &TriggerViews::load(app).await?)))
}

/// Delete a workflow, its triggers and its history.
///
/// Runs in progress are stopped. What it has spent stays in the ledger.
#[utoipa::path(delete, path = "/workflows/{name}", tag = "workflows", params(("name" = String, Path)), responses((status = NO_CONTENT)))]
async fn delete_workflow(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
) -> Result<StatusCode, Error> {
    let answer = app.command(&caller, &name, Input::Delete).await?;
    // Ending many runs takes several decisions, and the name is free only after the last.
    wait_while(&app, &name, answer, |state| state.deleting).await;
    tokio::spawn(async move { crate::pruner::purge(&app).await });
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DeployRequest {
    /// An earlier version to make main again. By default the draft becomes the next version.
    pub version: Option<u32>,
    /// The draft's `revision` as you last saw it. If it has been saved since, nothing is deployed.
    pub revision: Option<u32>,
}

/// Deploy the draft, or roll back to a version.
#[utoipa::path(post, path = "/workflows/{name}/deploy", tag = "workflows", params(("name" = String, Path)), request_body = Option<DeployRequest>, responses((status = OK, body = WorkflowView)))]
async fn deploy_workflow(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
    Body(request): Body<DeployRequest>,
) -> Reply<WorkflowView> {
    let deploy = Input::Deploy { version: request.version, by: caller.name.clone() };
    change(&app, &caller, &name, deploy.provided(request.revision.map(Precondition::Draft))).await
}

/// Undeploy a workflow.
///
/// Its file's triggers are removed, attached ones are paused, and the waiting runs of both are canceled.
#[utoipa::path(post, path = "/workflows/{name}/undeploy", tag = "workflows", params(("name" = String, Path)), responses((status = OK, body = WorkflowView)))]
async fn undeploy_workflow(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
) -> Reply<WorkflowView> {
    change(&app, &caller, &name, Input::Undeploy { by: caller.name.clone() }).await
}

fn pausing(change: PauseChange) -> Input {
    match change {
        PauseChange::Now(pause) => Input::PauseWorkflow(pause),
        PauseChange::Booking(change) => Input::Book { trigger: None, run_time: None, change },
    }
}

/// Pause a workflow.
///
/// Its runs are still made, and are held until it is resumed.
#[utoipa::path(post, path = "/workflows/{name}/pause", tag = "workflows", params(("name" = String, Path)), request_body = Option<PauseRequest>, responses((status = OK, body = WorkflowView)))]
async fn pause_workflow(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(name): Path<String>,
    Body(request): Body<PauseRequest>,
) -> Reply<WorkflowView> {
    change(&app, &caller, &name, pausing(request.by(&caller)?)).await
}

/// Resume a workflow that was paused by hand.
#[utoipa::path(post, path = "/workflows/{name}/resume", tag = "workflows", params(("name" = String, Path), ResumeQuery), responses((status = OK, body = WorkflowView)))]
async fn resume_workflow(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(name): Path<String>,
    Query(query): Query<ResumeQuery>,
) -> Reply<WorkflowView> {
    change(&app, &caller, &name, pausing(query.change()?)).await
}
