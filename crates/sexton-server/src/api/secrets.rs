//! Secrets. No route returns a secret's value.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_net::Credential;
use sexton_store::{VaultKind, VaultPlace};
use sexton_workflow::{Named, Problems};
use utoipa::ToSchema;

use super::etag::{Precondition, tagged};
use super::project_query::ProjectQuery;
use super::routing::routes;
use super::{AnyAdmin, AnyEditor, Body, List, Path, Query, Reply, Routes, services};
use crate::app::App;
use crate::error::Error;
use crate::vault::Contents;

pub const LONGEST_SECRET: usize = 64 << 10;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_secrets)).routes(routes!(set_secret, delete_secret))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SecretView {
    pub name: String,
    /// The secret's project; null if every project can read it.
    pub project: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
    pub updated_by: String,
    /// Its `ETag`, for `If-Match`.
    pub etag: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretRequest {
    /// The secret's value, of 64 KiB at most.
    pub value: Credential,
}

fn place(name: &str, project: Option<String>) -> Result<VaultPlace, Error> {
    let name = Named::Secret.check(name).map_err(Problems::from)?;
    Ok(VaultPlace { kind: VaultKind::Secret, project: project.unwrap_or_default(), name })
}

fn views(vault: &Contents) -> impl Iterator<Item = SecretView> {
    vault.secrets.iter().map(|((name, project), secret)| SecretView {
        name: name.clone(),
        project: Some(project.clone()).filter(|project| !project.is_empty()),
        updated_at: secret.updated_at,
        updated_by: secret.updated_by.clone(),
        etag: services::etag_of(vault, VaultKind::Secret, project, name),
    })
}

/// List the names of the secrets.
#[utoipa::path(get, path = "/secrets", tag = "secrets", responses((status = OK, body = List<SecretView>)))]
async fn list_secrets(
    State(app): State<App>,
    AnyEditor(caller): AnyEditor,
) -> Reply<List<SecretView>> {
    let (vault, projects) = (app.current_vault().await?, caller.projects());
    let is_visible = |it: &SecretView| it.project.as_ref().is_none_or(|it| projects.contains(it));
    Ok(Json(List::whole(views(&vault).filter(is_visible).collect())))
}

/// Set a secret.
///
/// A project's own secret overrides an installation-wide secret of the same name.
#[utoipa::path(put, path = "/secrets/{name}", tag = "secrets", params(("name" = String, Path), ProjectQuery, Precondition), request_body = SecretRequest, responses((status = OK, body = SecretView)))]
async fn set_secret(
    State(app): State<App>,
    AnyAdmin(caller): AnyAdmin,
    Path(name): Path<String>,
    Query(query): Query<ProjectQuery>,
    precondition: Precondition,
    Body(SecretRequest { value: Credential(value) }): Body<SecretRequest>,
) -> Result<Response, Error> {
    let (project, caller) = query.read(caller)?;
    let place = place(&name, project.clone())?;
    let invalid = |why: &str| Err(Error::invalid("value", why));
    if value.trim().is_empty() {
        return invalid("it is empty");
    } else if value.len() > LONGEST_SECRET {
        return invalid(&format!("it is larger than the limit of {} KiB", LONGEST_SECRET >> 10));
    } else if value.contains('\0') {
        return invalid("it holds a NUL, which no variable or header can; encode it in base64");
    }
    let name = place.name.clone();
    let vault =
        services::change(&app, &caller, place, precondition, |_, _| Ok(Some(value))).await?;
    let view = views(&vault).find(|view| view.name == name && view.project == project);
    view.map(|view| tagged(view.etag.clone(), view)).ok_or_else(services::deleted_meanwhile)
}

/// Delete a secret.
#[utoipa::path(delete, path = "/secrets/{name}", tag = "secrets", params(("name" = String, Path), ProjectQuery, Precondition), responses((status = NO_CONTENT)))]
async fn delete_secret(
    State(app): State<App>,
    AnyAdmin(caller): AnyAdmin,
    Path(name): Path<String>,
    Query(query): Query<ProjectQuery>,
    precondition: Precondition,
) -> Result<StatusCode, Error> {
    let (project, caller) = query.read(caller)?;
    services::change(&app, &caller, place(&name, project)?, precondition, |_, _| Ok(None)).await?;
    Ok(StatusCode::NO_CONTENT)
}
