//! A stored workflow's upcoming runs.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde::Deserialize;
use sexton_preview::{Preview, UpcomingSlot, to_ics};
use sexton_workflow::stored_name;
use utoipa::IntoParams;

use crate::api::routing::routes;
use crate::api::span::SpanQuery;
use crate::api::{List, Path, Query, Routes, Viewer, list};
use crate::app::App;
use crate::error::Error;

pub(super) const MAX_SLOTS: usize = 1000;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_upcoming)).routes(routes!(export_upcoming))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct UpcomingQuery {
    /// Only the runs of the schedule with this id.
    trigger: Option<String>,
    /// The most runs to list: by default 10, and 1000 with `until` or in a calendar file.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// Also list the slots that will be skipped.
    skipped: Option<bool>,
}

/// Finds the upcoming slots, and answers with them in the format that `reply` gives.
async fn upcoming<T: IntoResponse>(
    app: &App,
    name: &str,
    asked: UpcomingQuery,
    span: SpanQuery,
    usual: usize,
    reply: impl FnOnce(Vec<UpcomingSlot>) -> T + Send + 'static,
) -> Result<Response, Error> {
    let (stored, settings) = (app.workflow(name).await?, app.settings().await?);
    app.preview(move |_, abandoned| {
        let mut preview = Preview::live(&stored.state, &stored.current, &settings.rules.calendars)
            .with_pauses(&settings.rules, &stored.state)
            .unless_abandoned(abandoned);
        if let Some(id) = &asked.trigger.as_deref().map(stored_name) {
            crate::api::triggers::definition(&stored, id)?;
            preview.retain(|other| other == id);
        }
        let ((_, from, until), now) = (span.ends(&preview.zone())?, Timestamp::now());
        let limit =
            list::limit(asked.limit, if until.is_some() { MAX_SLOTS } else { usual }, MAX_SLOTS)?;
        let query =
            sexton_preview::Query { from: from.map_or(now, |from| from.max(now)), until, limit };
        Ok(reply(match asked.skipped {
            Some(true) => preview.upcoming_and_skipped(query),
            _ => preview.upcoming(query),
        }))
    })
    .await
}

/// List a workflow's upcoming runs.
///
/// The list leaves out schedules that are paused or disabled, and includes slots that have already
/// been shifted.
#[utoipa::path(get, path = "/workflows/{name}/upcoming", tag = "previews", params(("name" = String, Path), UpcomingQuery, SpanQuery), responses((status = OK, body = List<UpcomingSlot>)))]
async fn list_upcoming(
    State(app): State<App>,
    _: Viewer,
    Path(name): Path<String>,
    Query(asked): Query<UpcomingQuery>,
    Query(span): Query<SpanQuery>,
) -> Result<Response, Error> {
    upcoming(&app, &name, asked, span, 10, |slots| Json(List::whole(slots))).await
}

/// Export a workflow's upcoming runs as an iCalendar file.
#[utoipa::path(get, path = "/workflows/{name}/upcoming.ics", tag = "previews", params(("name" = String, Path), UpcomingQuery, SpanQuery), responses((status = OK, body = String, content_type = "text/calendar")))]
async fn export_upcoming(
    State(app): State<App>,
    _: Viewer,
    Path(name): Path<String>,
    Query(asked): Query<UpcomingQuery>,
    Query(span): Query<SpanQuery>,
) -> Result<Response, Error> {
    let title = stored_name(&name);
    let file = move |slots: Vec<UpcomingSlot>| {
        let file = to_ics(&title, &slots, Timestamp::now());
        ([(header::CONTENT_TYPE, "text/calendar; charset=utf-8")], file)
    };
    upcoming(&app, &name, asked, span, MAX_SLOTS, file).await
}
