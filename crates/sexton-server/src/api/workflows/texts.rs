//! A workflow's source texts: its versions, exports and forks.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use sexton_core::Revision;
use sexton_store::{Db, Settings, StoredWorkflow, Version};
use sexton_workflow::yaml::set_top_level;
use sexton_workflow::{FileChange, with_window};
use utoipa::{IntoParams, ToSchema};

use super::{SaveOptions, SavedWorkflow};
use crate::api::routing::routes;
use crate::api::{Body, Editor, List, Paging, Path, Query, Reply, Routes, Viewer, bundles};
use crate::app::{self, App};
use crate::error::{Error, ErrorKind};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_versions))
        .routes(routes!(get_version))
        .routes(routes!(list_changed_files))
        .routes(routes!(export_workflow))
        .routes(routes!(fork_workflow))
}

/// Returns a saved text with its `run_window` replaced by the live window. A text that already
/// matches is unchanged.
pub(super) fn with_live_window(
    db: &mut Db,
    stored: &StoredWorkflow,
    revision: Revision,
    settings: &Settings,
) -> Result<String, Error> {
    let (source, live) = (db.source(stored.id, revision)?, stored.state.window.as_deref());
    let context = app::context(settings, &stored.state.name);
    Ok(with_window(&source, live, &context))
}

pub(crate) fn revision(
    db: &mut Db,
    stored: &StoredWorkflow,
    version: Option<u32>,
) -> Result<Revision, Error> {
    let Some(version) = version else { return Ok(stored.state.draft.revision) };
    db.revision_of(stored.id, version)?
        .ok_or_else(|| Error::not_found(format!("there is no version {version}")))
}

async fn copy(app: &App, name: &str, version: Option<u32>) -> Result<Source, Error> {
    let (stored, settings) = (app.workflow(name).await?, app.settings().await?);
    app.read(move |db| {
        let revision = revision(db, &stored, version)?;
        let source = with_live_window(db, &stored, revision, &settings)?;
        Ok(Source { source, bundle: db.bundle_of(stored.id, revision)? })
    })
    .await
}

/// List a workflow's versions, newest first.
#[utoipa::path(get, path = "/workflows/{name}/versions", tag = "workflows", params(("name" = String, Path), Paging), responses((status = OK, body = List<Version>)))]
async fn list_versions(
    State(app): State<App>,
    _: Viewer,
    Path(name): Path<String>,
    Query(paging): Query<Paging>,
) -> Reply<List<Version>> {
    let ((before, limit), stored) = (paging.read()?, app.workflow(&name).await?);
    app.read(move |db| Ok(Json(List::page(db.versions(stored.id, before, limit)?)))).await
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Source {
    pub source: String,
    /// The id of its `files`, for `GET /bundles/{id}`.
    pub bundle: Option<String>,
}

/// Get a version's text, as it was saved.
#[utoipa::path(get, path = "/workflows/{name}/versions/{version}", tag = "workflows", params(("name" = String, Path), ("version" = u32, Path)), responses((status = OK, body = Source)))]
async fn get_version(
    State(app): State<App>,
    _: Viewer,
    Path((name, version)): Path<(String, u32)>,
) -> Reply<Source> {
    let stored = app.workflow(&name).await?;
    app.read(move |db| {
        let revision = revision(db, &stored, Some(version))?;
        Ok(Json(Source {
            source: db.source(stored.id, revision)?,
            bundle: db.bundle_of(stored.id, revision)?,
        }))
    })
    .await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ComparisonQuery {
    /// The earlier version. Without one, every file is new.
    from: Option<u32>,
    /// The later version; by default the draft.
    to: Option<u32>,
}

/// List the `files` that differ between two versions, or between a version and the draft.
#[utoipa::path(get, path = "/workflows/{name}/changed-files", tag = "workflows", params(("name" = String, Path), ComparisonQuery), responses((status = OK, body = List<FileChange>)))]
async fn list_changed_files(
    State(app): State<App>,
    _: Viewer,
    Path(name): Path<String>,
    Query(ComparisonQuery { from, to }): Query<ComparisonQuery>,
) -> Reply<List<FileChange>> {
    let stored = app.workflow(&name).await?;
    app.read(move |db| {
        let mut files = |version| {
            let revision = revision(db, &stored, version)?;
            db.bundle_of(stored.id, revision)?.map_or(Ok(None), |id| bundles::stored(db, &id))
        };
        let (before, after) = (if from.is_some() { files(from)? } else { None }, files(to)?);
        Ok(Json(List::whole(FileChange::between(before.as_ref(), after.as_ref()))))
    })
    .await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ExportQuery {
    /// The version to use; by default the draft.
    version: Option<u32>,
    /// `false` leaves `run_window` out, to compare versions: the window is not part of one.
    run_window: Option<bool>,
}

/// Export a workflow as a file, with its live run window.
///
/// To import such a file, save it as a workflow.
#[utoipa::path(get, path = "/workflows/{name}/export", tag = "workflows", params(("name" = String, Path), ExportQuery), responses((status = OK, body = Object, content_type = "application/yaml")))]
async fn export_workflow(
    State(app): State<App>,
    _: Viewer,
    Path(name): Path<String>,
    Query(query): Query<ExportQuery>,
) -> Result<Response, Error> {
    let text = match query.run_window {
        Some(false) => {
            let stored = app.workflow(&name).await?;
            app.read(move |db| {
                let revision = revision(db, &stored, query.version)?;
                Ok(set_top_level(&db.source(stored.id, revision)?, "run_window", None))
            })
            .await?
        }
        _ => copy(&app, &name, query.version).await?.source,
    };
    Ok(([(header::CONTENT_TYPE, "application/yaml")], text).into_response())
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ForkRequest {
    /// The new workflow's name.
    pub name: String,
    /// The version to use; by default the draft.
    pub version: Option<u32>,
}

/// Fork a workflow.
///
/// This copies the workflow, its files and its run window to a new workflow, which is not deployed.
#[utoipa::path(post, path = "/workflows/{name}/fork", tag = "workflows", params(("name" = String, Path)), request_body = ForkRequest, responses((status = OK, body = SavedWorkflow)))]
async fn fork_workflow(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
    Body(request): Body<ForkRequest>,
) -> Reply<SavedWorkflow> {
    let Source { source, bundle } = copy(&app, &name, request.version).await?;
    let source = set_top_level(&source, "name", Some(&request.name.as_str().into()));
    let options = SaveOptions { if_revision: Some(0), bundle, ..SaveOptions::default() };
    let saved = super::save(&app, &caller, &request.name, source, options).await;
    saved.map(Json).map_err(|error| match error.kind {
        ErrorKind::Stale | ErrorKind::Conflict => {
            Error::invalid("name", format!("there is a workflow named `{}` already", request.name))
        }
        _ => error,
    })
}
