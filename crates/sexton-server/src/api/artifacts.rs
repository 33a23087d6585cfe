//! The files that runs have kept.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures_util::{StreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use sexton_core::RunId;
pub use sexton_store::Artifact;

use super::routing::routes;
use super::{List, Paging, Path, Query, Reply, Routes, Viewer, runs};
use crate::app::App;
use crate::content::Download;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_artifacts))
        .routes(routes!(get_artifact))
        // OpenAPI cannot say that a parameter may hold slashes.
        .route("/runs/{id}/artifacts/{path}/{*rest}", get(get_artifact))
}

/// List a run's artifacts, by path.
#[utoipa::path(get, path = "/runs/{id}/artifacts", tag = "runs", params(("id" = i64, Path), Paging), responses((status = OK, body = List<Artifact>)))]
async fn list_artifacts(
    State(app): State<App>,
    _: Viewer,
    Path(id): Path<RunId>,
    Query(paging): Query<Paging>,
) -> Reply<List<Artifact>> {
    let (after, limit) = paging.read::<String>()?;
    app.read(move |db| {
        runs::find(db, id)?;
        Ok(Json(List::page(db.artifacts(id, &after.unwrap_or_default(), limit)?)))
    })
    .await
}

#[derive(Deserialize)]
struct ArtifactPath {
    id: RunId,
    path: String,
    /// What follows the path's first unescaped slash.
    rest: Option<String>,
}

/// The body of a file, for the OpenAPI document.
#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
pub(super) struct FileBytes(#[expect(dead_code, reason = "only its schema is used")] Vec<u8>);

/// Download an artifact.
///
/// It always comes as an attachment of no particular type, so that a browser never renders it.
#[utoipa::path(
    get, path = "/runs/{id}/artifacts/{path}", tag = "runs",
    params(("id" = i64, Path), ("path" = String, Path, description = "Its slashes may be escaped or not.")),
    responses((status = OK, body = inline(FileBytes), content_type = "application/octet-stream")),
)]
async fn get_artifact(
    State(app): State<App>,
    _: Viewer,
    Path(ArtifactPath { id, mut path, rest }): Path<ArtifactPath>,
) -> Result<Response, Error> {
    path.extend(rest.map(|rest| format!("/{rest}")));
    let found = app.read(move |db| {
        runs::find(db, id)?;
        let missing = || Error::not_found(format!("run {id} has no artifact `{path}`"));
        db.artifact(id, &path)?.ok_or_else(missing)
    });
    let artifact = found.await?;
    let mut download = app.content.download(artifact.content).await?;
    // Read before the answer begins, so that a failure still gets a status and a message.
    let first = download.next(&app.content).await?;
    let others = stream::try_unfold((app, download), next_part);

    let name = artifact.path.rsplit('/').next().unwrap_or_default();
    let name = utf8_percent_encode(name, NON_ALPHANUMERIC).to_string().replace("%2E", ".");
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_LENGTH, artifact.size.to_string()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox".into()),
        (header::ETAG, format!("\"{}\"", artifact.sha256)),
    ];
    Ok((headers, Body::from_stream(stream::iter(first.map(Ok)).chain(others))).into_response())
}

/// An error breaks the connection, so a client never takes a part of a file for all of it.
async fn next_part(
    (app, mut download): (App, Download),
) -> Result<Option<(bytes::Bytes, (App, Download))>, Error> {
    let part = download.next(&app.content).await;
    let part =
        part.inspect_err(|error| tracing::warn!("an artifact's download broke off: {error}"))?;
    Ok(part.map(|part| (part, (app, download))))
}
