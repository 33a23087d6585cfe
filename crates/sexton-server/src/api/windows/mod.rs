//! Run windows.

mod unpause;

use axum::extract::State;
use axum::response::Response;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_core::{Input, Lift, Precondition, WorkflowState};
use sexton_store::Settings;
use sexton_time::{Calendars, Window};
use sexton_workflow::{Problem, read_window, write_window};
use utoipa::ToSchema;

pub use self::unpause::{UnpauseRequest, Unpaused};
use super::etag::{IfMatch, tagged};
use super::workflows::decided;
use super::{Caller, Document, Editor, Operator, Path, Routes, Viewer};
use crate::api::routing::routes;
use crate::app::{self, App};
use crate::error::Error;
use crate::lanes;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_window, set_window, delete_window))
        .routes(routes!(end_lift))
        .merge(unpause::routes())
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
