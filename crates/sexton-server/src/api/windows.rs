//! Run windows, lifting them, and ending pauses.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_core::{Input, Lift, PauseReason, Precondition, WorkflowState};
use sexton_store::{Settings, WorkflowFilter};
use sexton_time::{Calendars, Window};
use sexton_workflow::{Problem, Projects, read_window, write_window};
use utoipa::ToSchema;

use super::etag::{IfMatch, tagged};
use super::pauses::{self, InstallationPauses, PauseChange};
use super::projects::{resumable_projects, set_project_pause};
use super::workflows::decided;
use super::{AnyOperator, Body, Caller, Document, Editor, Operator, Path, Reply, Routes, Viewer};
use crate::api::description::routes;
use crate::app::{self, App};
use crate::error::{Error, ErrorKind};
use crate::lanes;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_window, set_window, delete_window))
        .routes(routes!(end_lift))
        .routes(routes!(unpause))
}

/// A run window's current state.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct WindowState {
    pub open_now: bool,
    /// When the window next opens; null while it is open, or if it will not open again.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_open: Option<Timestamp>,
    /// When the window next closes; null while it is closed.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_close: Option<Timestamp>,
    pub why_closed: Option<String>,
    /// Set while the closed window is lifted.
    pub lift: Option<Lift>,
}

impl WindowState {
    const ALWAYS_OPEN: Self =
        Self { open_now: true, next_open: None, next_close: None, why_closed: None, lift: None };

    pub(crate) fn of(state: &WorkflowState, calendars: &Calendars) -> Option<Self> {
        let (window, now) = (state.window.as_ref()?, Timestamp::now());
        let Some(why) = window.why_closed(now, calendars) else {
            return Some(Self {
                next_close: window.next_close(now, calendars),
                ..Self::ALWAYS_OPEN
            });
        };
        let lift = state
            .lift
            .as_deref()
            .filter(|lift| lift.until.is_none_or(|until| now < until))
            .cloned();
        Some(Self {
            open_now: false,
            next_open: window.next_open(now, calendars),
            next_close: None,
            why_closed: Some(why),
            lift,
        })
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct WindowView {
    /// The window in a workflow file's long form; null if the workflow has none, and so is always
    /// open.
    #[schema(value_type = Option<Object>)]
    pub run_window: Option<Value>,
    #[serde(flatten)]
    pub state: WindowState,
    pub warnings: Vec<Problem>,
    /// The window's `ETag`. There is a tag even if the workflow has no window.
    pub etag: String,
}

impl WindowView {
    fn reply(state: &WorkflowState, settings: &Settings) -> Response {
        let window = state.window.as_deref();
        let warnings = window.map(|window| window.warnings(Timestamp::now())).unwrap_or_default();
        let view = Self {
            etag: format!("\"{}\"", state.window_tag()),
            run_window: window.map(write_window),
            state: WindowState::of(state, &settings.rules.calendars)
                .unwrap_or(WindowState::ALWAYS_OPEN),
            warnings: warnings
                .into_iter()
                .map(|warning| Problem::new(warning.code, warning.path, warning.message))
                .collect(),
        };
        tagged(view.etag.clone(), view)
    }
}

/// Get a workflow's run window.
///
/// Send its `ETag` as `If-Match` when you set or remove it.
#[utoipa::path(get, path = "/workflows/{name}/run-window", tag = "holds", params(("name" = String, Path)), responses((status = OK, body = WindowView)))]
async fn get_window(
    State(app): State<App>,
    _: Viewer,
    Path(name): Path<String>,
) -> Result<Response, Error> {
    Ok(WindowView::reply(&app.workflow(&name).await?.state, &*app.settings().await?))
}

/// Set a workflow's run window.
///
/// The body is what a workflow file has under `run_window`. It applies at once to runs that wait.
#[utoipa::path(
    put, path = "/workflows/{name}/run-window", tag = "holds", params(("name" = String, Path), IfMatch),
    request_body(content((Object = "application/json"), (String = "application/yaml"))),
    responses((status = OK, body = WindowView)),
)]
async fn set_window(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
    if_match: IfMatch,
    Document(text): Document,
) -> Result<Response, Error> {
    let settings = app.settings().await?;
    let (window, _) =
        lanes::blocking(move || Ok(read_window(&text, &app::context(&settings, "window"))?))
            .await?;
    change(&app, &caller, &name, setting(Some(window), if_match)).await
}

/// Remove a workflow's run window.
///
/// This releases the runs that the window holds.
#[utoipa::path(delete, path = "/workflows/{name}/run-window", tag = "holds", params(("name" = String, Path), IfMatch), responses((status = OK, body = WindowView)))]
async fn delete_window(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
    if_match: IfMatch,
) -> Result<Response, Error> {
    change(&app, &caller, &name, setting(None, if_match)).await
}

/// Close a lifted run window again.
///
/// Runs that have started finish.
#[utoipa::path(delete, path = "/workflows/{name}/run-window/lift", tag = "holds", params(("name" = String, Path)), responses((status = OK, body = WindowView)))]
async fn end_lift(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(name): Path<String>,
) -> Result<Response, Error> {
    change(&app, &caller, &name, Input::EndLift).await
}

fn setting(window: Option<Window>, if_match: IfMatch) -> Input {
    let tags = if_match.tags().filter(|tags| !tags.is_empty());
    Input::SetWindow(window).provided(tags.map(Precondition::Window))
}

async fn change(app: &App, caller: &Caller, name: &str, input: Input) -> Result<Response, Error> {
    let answer = app.command(caller, name, input).await?;
    Ok(WindowView::reply(&decided(&answer)?.state, &*app.settings().await?))
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UnpauseRequest {
    /// `run_window` lifts a closed window until it next opens, and leaves manual pauses alone.
    /// `manual`, the default, ends manual pauses, and leaves windows alone.
    pub pause_resource: Option<PauseReason>,
    /// Required for a lift. Without it, `manual` resumes the installation and every paused
    /// workflow and project, as far as the caller's role reaches.
    pub workflow: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Unpaused {
    pub workflows: Vec<String>,
    pub projects: Vec<String>,
}

/// Lift a closed run window, or end manual pauses.
#[utoipa::path(post, path = "/runs/unpause", tag = "holds", request_body = Option<UnpauseRequest>, responses((status = OK, body = Unpaused)))]
async fn unpause(
    State(app): State<App>,
    AnyOperator(caller): AnyOperator,
    Body(request): Body<UnpauseRequest>,
) -> Reply<Unpaused> {
    let lifts = request.pause_resource == Some(PauseReason::RunWindow);
    let is_named = request.workflow.is_some();
    let unpaused = match request.workflow {
        Some(name) => Unpaused { workflows: vec![name], projects: Vec::new() },
        None if lifts => {
            return Err(Error::invalid("workflow", "name the workflow whose window to lift"));
        }
        None => {
            let (own, projects) = (caller.projects(), resumable_projects(&app, &caller).await?);
            let is_frozen =
                InstallationPauses::of(&app.settings().await?.rules.shared_pauses).pause.is_some();
            if is_frozen && pauses::may_resume_all(&caller) {
                drop(pauses::change_installation(&app, &caller, PauseChange::Now(None)).await?);
            }
            Unpaused { workflows: app.read(move |db| paused_workflows(db, own)).await?, projects }
        }
    };
    for project in &unpaused.projects {
        let caller = caller.in_project(project)?.about(format!("/projects/{project}"));
        unless_gone(
            set_project_pause(&app, &caller, project.clone(), PauseChange::Now(None)).await,
        )?;
    }
    let commands = unpaused.workflows.iter().map(async |name| {
        let input = if lifts {
            Input::LiftWindow { by: caller.name.clone() }
        } else {
            Input::PauseWorkflow(None)
        };
        let answer = app.command(&caller.about(format!("/workflows/{name}")), name, input).await;
        if is_named { answer.map(drop) } else { unless_gone(answer) }
    });
    futures_util::future::try_join_all(commands).await?;
    Ok(Json(unpaused))
}

/// Ignores "not found", so that a workflow or project deleted meanwhile does not keep the rest
/// paused.
fn unless_gone<T>(result: Result<T, Error>) -> Result<(), Error> {
    match result {
        Err(error) if error.kind != ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

fn paused_workflows(db: &mut sexton_store::Db, projects: Projects) -> Result<Vec<String>, Error> {
    let (filter, mut names, mut after) =
        (WorkflowFilter { projects, held: true, ..WorkflowFilter::default() }, Vec::new(), None);
    loop {
        let page = db.workflows(&filter, after.as_deref(), 1000)?;
        names.extend(
            page.items
                .into_iter()
                .filter(|stored| stored.state.pause.is_some())
                .map(|stored| stored.state.name),
        );
        after = page.next;
        if after.is_none() {
            return Ok(names);
        }
    }
}
