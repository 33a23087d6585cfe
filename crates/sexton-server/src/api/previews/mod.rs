//! Previews of unsaved texts. They store nothing, and report a text's errors with status 200.

mod batch;
mod deploy;
mod simulation;
mod upcoming;
mod workflow;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_core::WorkflowState;
use sexton_preview::{Period, Preview, ScheduleDay, UpcomingSlot};
use sexton_time::Zone;
use sexton_workflow::{Problem, Workflow, read_trigger, read_window, write_window};
use utoipa::{IntoParams, ToSchema};

pub use self::batch::{
    BatchPreview, Comparison, PreviewBatch, PreviewText, SaveEffect, TextPreview,
};
pub use self::deploy::{DeployPreview, TriggerChange, TriggerEffect};
pub use self::workflow::TextCheck;
use super::span::{self, DAY, SpanQuery};
use super::windows::WindowState;
use super::{AnyViewer, Document, Query, Reply, Routes, list};
use crate::api::routing::routes;
use crate::app::{self, App};
use crate::error::Error;
use crate::lanes;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_workflow_schema))
        .routes(routes!(preview_trigger))
        .routes(routes!(preview_window))
        .merge(workflow::routes())
        .merge(upcoming::routes())
        .merge(deploy::routes())
        .merge(batch::routes())
        .merge(simulation::routes())
}

/// Get the JSON Schema of workflow files, for an editor's completion.
#[utoipa::path(get, path = "/workflow-schema", tag = "previews", responses((status = OK, body = Object)))]
async fn get_workflow_schema(_: AnyViewer) -> Reply<Value> {
    lanes::blocking(|| Ok(Json(sexton_workflow::json_schema().clone()))).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct TriggerPreviewQuery {
    /// The workflow that the trigger is for. Its zone, inputs and run window then apply.
    workflow: Option<String>,
    /// `schedule` (the default), `webhook`, `monitor` or `after`.
    kind: Option<String>,
    id: Option<String>,
    /// Where `next` and `days` begin; by default now.
    from: Option<String>,
    /// How many next runs to list; 10 by default.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct TriggerPreview {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// When the trigger fires, in words; null if there are errors.
    pub description: Option<String>,
    pub timezone: Option<String>,
    /// A schedule's next runs, or a monitor's next probes.
    pub next: Vec<UpcomingSlot>,
    /// The days of a year on which something runs, or is skipped or shifted.
    pub days: Vec<ScheduleDay>,
}

/// Preview a trigger: its errors, its description, its next runs and a calendar for a year.
///
/// The body is one trigger, as for attaching it.
#[utoipa::path(
    post, path = "/preview/trigger", tag = "previews", params(TriggerPreviewQuery),
    request_body(content((Object = "application/json"), (String = "application/yaml"))),
    responses((status = OK, body = TriggerPreview)),
)]
async fn preview_trigger(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Query(query): Query<TriggerPreviewQuery>,
    Document(text): Document,
) -> Result<Response, Error> {
    let (settings, limit) = (app.settings().await?, list::limit(query.limit, 10, 1000)?);
    let from = query.from.as_deref().map(|text| span::moment("from", text)).transpose()?;
    let stored = match &query.workflow {
        Some(name) => Some(app.workflow_for(&caller, name).await?),
        None => None,
    };
    app.preview(move |_, abandoned| {
        let (none, kind) = (Workflow::default(), query.kind.as_deref().unwrap_or("schedule"));
        let workflow = stored.as_ref().map_or(&none, |stored| &stored.current);
        let context = app::context(&settings, query.id.as_deref().unwrap_or(kind));
        let (trigger, warnings) = match read_trigger(kind, &text, workflow, &context) {
            Ok(read) => read,
            Err(problems) => {
                return Ok(Json(TriggerPreview { errors: problems.0, ..Default::default() }));
            }
        };
        let description = Some(sexton_core::describe(&trigger, &workflow.name));
        let mut answer = TriggerPreview { warnings, description, ..Default::default() };
        if let Some(schedule) = trigger.schedule() {
            let from = from.map_or(context.now, |from| from.first_instant(schedule.zone()));
            let window = stored.as_ref().and_then(|stored| stored.state.window.as_deref());
            let window = window.filter(|_| kind == "schedule");
            let replaced = stored.as_ref().and_then(|stored| stored.state.trigger(&trigger.id));
            let cursor = replaced
                .and_then(|replaced| replaced.cursor.clone())
                .filter(|_| from >= context.now);
            let preview = Preview::saved_at(
                from.min(context.now),
                (&trigger.id, schedule),
                cursor,
                window,
                context.calendars,
            )
            .unless_abandoned(abandoned);
            answer.timezone = Some(schedule.zone().to_string());
            answer.next = preview.upcoming(sexton_preview::Query { from, until: None, limit });
            answer.days = preview.year(from);
        }
        Ok(Json(answer))
    })
    .await
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct WindowPreview {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// The run window in a workflow file's long form; null if there are errors.
    #[schema(value_type = Option<Object>)]
    pub run_window: Option<Value>,
    pub state: Option<WindowState>,
    /// The periods in which the window is open.
    pub periods: Vec<Period>,
}

/// Preview a run window: its errors, and when it is open.
///
/// The periods cover the next 14 days by default, and 366 days at most.
#[utoipa::path(
    post, path = "/preview/run-window", tag = "previews", params(SpanQuery),
    request_body(content((Object = "application/json"), (String = "application/yaml"))),
    responses((status = OK, body = WindowPreview)),
)]
async fn preview_window(
    State(app): State<App>,
    _: AnyViewer,
    Query(query): Query<SpanQuery>,
    Document(text): Document,
) -> Result<Response, Error> {
    let settings = app.settings().await?;
    app.preview(move |_, _| {
        let context = app::context(&settings, "window");
        let (window, warnings) = match read_window(&text, &context) {
            Ok(read) => read,
            Err(problems) => {
                return Ok(Json(WindowPreview { errors: problems.0, ..Default::default() }));
            }
        };
        let zone: &Zone = window.zone();
        let (_, from, until) = query.ends(zone)?;
        let from = from.unwrap_or_else(Timestamp::now);
        let span = span::bounded(from, until.unwrap_or(from + DAY * 14), 366)?;
        let periods = window.periods(span.start, span.end, context.calendars);
        let mut state = WorkflowState::default();
        state.window = Some(Box::new(window.clone()));
        Ok(Json(WindowPreview {
            errors: Vec::new(),
            warnings,
            run_window: Some(write_window(&window)),
            state: WindowState::of(&state, context.calendars),
            periods: periods.into_iter().map(|period| Period::new(period, zone)).collect(),
        }))
    })
    .await
}
