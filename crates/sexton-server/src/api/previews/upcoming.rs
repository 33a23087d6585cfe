//! A stored workflow's upcoming runs, and what a deploy would do to them.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde::Deserialize;
use sexton_core::{Proposal, Refusal, Save, WorkflowState};
use sexton_preview::{Changes, Preview, UpcomingSlot, to_ics};
use utoipa::IntoParams;

use crate::api::description::routes;
use crate::api::span::SpanQuery;
use crate::api::workflows::{read_as, revision};
use crate::api::{Document, List, Path, Query, Routes, Viewer, list};
use crate::app::{self, App};
use crate::error::{Error, ErrorKind};

const MOST_SLOTS: usize = 1000;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_upcoming))
        .routes(routes!(export_upcoming))
        .routes(routes!(preview_deploy))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct UpcomingQuery {
    /// Only this schedule's.
    trigger: Option<String>,
    /// How many runs at most: by default 10, and 1000 with `until` or in a calendar file.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// Also the slots among them that will not run.
    skipped: Option<bool>,
}

/// Answers with what `reply` makes of the slots.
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
            .unless_abandoned(abandoned);
        if let Some(id) = &asked.trigger {
            crate::api::triggers::definition(&stored, id)?;
            preview.retain(|other| other == id);
        }
        let ((_, from, until), now) = (span.ends(&preview.zone())?, Timestamp::now());
        let limit =
            list::limit(asked.limit, if until.is_some() { MOST_SLOTS } else { usual }, MOST_SLOTS)?;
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
/// They are what its schedules will really give: without those that are paused or disabled, and with
/// the slots that have been shifted already.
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
    let title = app::stored_name(&name);
    let file = move |slots: Vec<UpcomingSlot>| {
        let file = to_ics(&title, &slots, Timestamp::now());
        ([(header::CONTENT_TYPE, "text/calendar; charset=utf-8")], file)
    };
    upcoming(&app, &name, asked, span, MOST_SLOTS, file).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DeployQuery {
    /// An earlier version, in place of the draft.
    version: Option<u32>,
    /// How many changes at most; 20 by default.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

/// Preview which upcoming runs a deploy would add and remove, within a year.
///
/// With a body, that text is what would be deployed, and the workflow need not exist yet.
#[utoipa::path(
    post, path = "/workflows/{name}/deploy-preview", tag = "previews", params(("name" = String, Path), DeployQuery),
    request_body(content((Option<String> = "application/yaml"))),
    responses((status = OK, body = Changes)),
)]
async fn preview_deploy(
    State(app): State<App>,
    _: Viewer,
    Path(name): Path<String>,
    Query(asked): Query<DeployQuery>,
    Document(text): Document,
) -> Result<Response, Error> {
    let (settings, limit) = (app.settings().await?, list::limit(asked.limit, 20, MOST_SLOTS)?);
    let stored = match app.workflow(&name).await {
        Err(error) if error.kind == ErrorKind::NotFound => None,
        found => Some(found?),
    };
    app.preview(move |db, abandoned| {
        let deploy = match (&stored, text.trim().is_empty()) {
            (None, true) => return Err(Refusal::no_workflow(&name).into()),
            (Some(stored), true) => Proposal::Stored(revision(db, stored, asked.version)?),
            (_, false) if asked.version.is_some() => {
                return Err(Error::invalid("version", "give a version or a text, not both"));
            }
            (_, false) => {
                let read = read_as(&name, &text, &settings)?;
                let save = Save::deploying(read.workflow.into(), read.run_window);
                Proposal::Text(Box::new(Save { source: text.as_str().into(), ..save }))
            }
        };
        let (id, before, old) = match stored {
            Some(stored) => (stored.id, stored.state, stored.current),
            None => (0, WorkflowState::named(app::stored_name(&name)), Arc::default()),
        };
        let revisions = before.revisions_for(&deploy).into_iter();
        let definitions = revisions.map(|it| Ok((it, db.definition(id, it)?)));
        let definitions = definitions.collect::<Result<_, Error>>()?;
        let (now, rules) = (Timestamp::now(), &settings.rules);
        let (after, new) = before
            .after_deploy(deploy, definitions, rules.clone(), now)
            .map_err(Error::internal)??;
        let old = Preview::live(&before, &old, &rules.calendars).unless_abandoned(abandoned);
        let new = Preview::live(&after, &new, &rules.calendars).unless_abandoned(abandoned);
        let query = sexton_preview::Query { from: now, until: None, limit };
        Ok(Json(new.changes_from(&old, query)))
    })
    .await
}
