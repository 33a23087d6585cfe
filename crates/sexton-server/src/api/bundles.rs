//! The files that travel with a workflow.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use sexton_store::Db;
use sexton_workflow::{Bundle, Problem, Workflow, file_warnings};
use utoipa::ToSchema;

use super::artifacts::FileBytes;
use super::extract::{bytes_up_to, too_large};
use super::routing::routes;
use super::{AnyEditor, AnyViewer, Body, Caller, ClientTimeout, Path, Reply, Role, Routes};
use crate::app::App;
use crate::error::{Error, ErrorKind};
use crate::lanes;

/// Room for the most files, with the longest paths.
const LONGEST_LIST: usize = 12 << 20;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(add_bundle))
        .routes(routes!(get_bundle))
        .routes(routes!(add_content))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BundleReceipt {
    /// What to save the workflow with; null while contents are missing.
    pub bundle: Option<String>,
    /// The SHA-256 of each content to send first.
    pub missing: Vec<String>,
}

/// Store the list of a workflow's `files`.
///
/// Send the contents that the answer calls missing, and ask again. Then save the workflow with the
/// `bundle` in the answer. What no workflow has been saved with is deleted after an hour.
#[utoipa::path(post, path = "/bundles", tag = "workflows", request_body = Bundle, responses((status = OK, body = BundleReceipt)))]
async fn add_bundle(
    State(app): State<App>,
    AnyEditor(caller): AnyEditor,
    request: Request,
) -> Reply<BundleReceipt> {
    let bytes = bytes_up_to(request, LONGEST_LIST).await?;
    let (id, bundle) = lanes::blocking(move || {
        let Body::<Bundle>(bundle) = Body::parse(&bytes)?;
        bundle.check().map_err(|why| Error::invalid("files", why))?;
        Ok((bundle.id(), Arc::new(bundle)))
    })
    .await?;
    let (files, asker) = (bundle.clone(), caller.clone());
    let foreign = app.read(move |db| {
        unknown_to(db, &asker, Vec::from_iter(files.files.iter().map(|file| &*file.sha256)))
    });
    let missing = match foreign.await? {
        foreign if foreign.is_empty() => app.content.add_bundle(bundle).await?,
        foreign => foreign,
    };
    if let Some(sender) = sender(&caller).filter(|_| missing.is_empty()) {
        let id = id.clone();
        let note = move |db: &mut Db| {
            db.hold_contents(&[&id])?.iter().try_for_each(|(_, row)| db.note_upload(&sender, *row))
        };
        app.transact(note).await?;
    }
    Ok(Json(BundleReceipt { bundle: missing.is_empty().then_some(id), missing }))
}

/// List the files of a draft or a version, by its `bundle`.
#[utoipa::path(get, path = "/bundles/{id}", tag = "workflows", params(("id" = String, Path)), responses((status = OK, body = Bundle)))]
async fn get_bundle(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Path(id): Path<String>,
) -> Reply<Bundle> {
    let missing = || Error::not_found("there is no such bundle");
    app.read(move |db| stored_for(db, &caller, &id)?.map(Json).ok_or_else(missing)).await
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ContentReceipt {
    pub sha256: String,
}

/// Store the content of one of a workflow's `files`, of 50 MiB at most.
#[utoipa::path(
    post, path = "/contents", tag = "workflows",
    request_body(content = inline(FileBytes), content_type = "application/octet-stream"),
    responses((status = OK, body = ContentReceipt)),
)]
async fn add_content(
    State(app): State<App>,
    AnyEditor(caller): AnyEditor,
    request: Request,
) -> Reply<ContentReceipt> {
    let (timeout, mut body) = (ClientTimeout::of(&request), request.into_body().into_data_stream());
    let (mut upload, mut part, mut size) = (app.content.upload(), BytesMut::new(), 0);
    while let Some(chunk) = timeout.limit(body.next()).await? {
        let chunk: Bytes = chunk.map_err(|it| Error::new(ErrorKind::Unreadable, it.to_string()))?;
        size += chunk.len() as u64;
        if size > Bundle::MAX_BYTES {
            return Err(too_large(Bundle::MAX_BYTES));
        }
        part.extend_from_slice(&chunk);
        while part.len() > upload.part_bytes() {
            upload.add(part.split_to(upload.part_bytes()).freeze()).await?;
        }
    }
    let sender = sender(&caller);
    let note = move |db: &mut Db, row| sender.map_or(Ok(()), |it| db.note_upload(&it, row));
    Ok(Json(ContentReceipt { sha256: upload.finish(part.freeze(), note).await? }))
}

/// The name under which a caller's uploads are noted, unless they may see every project's files.
fn sender(caller: &Caller) -> Option<String> {
    (caller.rights().role == Role::None).then(|| caller.name.clone())
}

/// The contents and bundles that a caller has neither sent nor can see. To them, these are missing.
fn unknown_to(db: &mut Db, caller: &Caller, mut digests: Vec<&str>) -> Result<Vec<String>, Error> {
    let Some(sender) = sender(caller) else { return Ok(Vec::new()) };
    let mut seen =
        db.contents_known_to(&sender, &caller.rights().projects(Role::Viewer), &digests)?;
    digests.retain(|digest| seen.insert((*digest).into()));
    Ok(digests.into_iter().map(Into::into).collect())
}

fn stored_for(db: &mut Db, caller: &Caller, id: &str) -> Result<Option<Bundle>, Error> {
    if unknown_to(db, caller, vec![id])?.is_empty() { stored(db, id) } else { Ok(None) }
}

pub(super) fn stored(db: &mut Db, id: &str) -> Result<Option<Bundle>, Error> {
    let files = db.bundle_files(id)?;
    Ok(files.map(|files| Bundle { files: files.into_iter().map(|(file, _)| file).collect() }))
}

/// Gives a workflow that has been read from a text its bundle: the one that is `given`, else the
/// one that it was last saved with.
pub(super) fn attach(
    db: &mut Db,
    caller: &Caller,
    workflow: &mut Workflow,
    given: Option<String>,
) -> Result<(), Error> {
    workflow.bundle = match given {
        Some(_) if workflow.files.is_empty() => {
            return Err(Error::invalid("bundle", "the text has no `files`"));
        }
        None if !workflow.files.is_empty() => {
            let owner = db.projects_of(&[&workflow.name])?;
            let is_visible = owner.values().all(|project| caller.rights().sees(project));
            db.latest_bundle(&workflow.name)?.filter(|_| is_visible)
        }
        given => given,
    };
    Ok(())
}

/// Warns of the files that a workflow's runs would lack. It fails if the caller cannot use its bundle.
pub(super) fn warnings(
    db: &mut Db,
    caller: &Caller,
    workflow: &Workflow,
    text: &str,
) -> Result<Vec<Problem>, Error> {
    // The check parses the text again.
    if workflow.files.is_empty() && !workflow.has_commands() {
        return Ok(Vec::new());
    }
    let Some(id) = &workflow.bundle else {
        let warnings = file_warnings(text, None);
        // Such a workflow's commands work beside its file, and find whatever is there.
        let is_watched = !warnings.is_empty()
            && workflow.files.is_empty()
            && db.listed_workflow(&workflow.name)?.is_some_and(|it| it.state.file.is_some());
        return Ok(if is_watched { Vec::new() } else { warnings });
    };
    let unknown = || Error::invalid("bundle", "there is no such bundle; store it first");
    Ok(file_warnings(text, Some(&stored_for(db, caller, id)?.ok_or_else(unknown)?)))
}
