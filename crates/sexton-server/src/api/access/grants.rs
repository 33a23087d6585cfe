//! A project's grants, which its admins manage.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use sexton_store::Db;
use sexton_workflow::{Rights, stored_name};
use utoipa::{IntoParams, ToSchema};

use super::{people, tokens};
use crate::access;
use crate::api::routing::routes;
use crate::api::{Admin, Body, Caller, List, Path, Reply, Role, Routes, Viewer};
use crate::app::App;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_grants)).routes(routes!(set_grant, remove_grant))
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Grant {
    /// A person's name, or `token:` and a token's name.
    pub holder: String,
    pub role: Role,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GrantRequest {
    pub role: Role,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct GrantPath {
    /// The project's name.
    name: String,
    /// A person's name, or `token:` and a token's name.
    holder: String,
}

/// List who has a grant in a project, by name.
#[utoipa::path(get, path = "/projects/{name}/grants", tag = "projects", params(("name" = String, Path)), responses((status = OK, body = List<Grant>)))]
async fn list_grants(
    State(app): State<App>,
    _: Viewer,
    Path(name): Path<String>,
) -> Reply<List<Grant>> {
    let (project, holders) = (stored_name(&name), app.read(|db| Ok(db.grant_holders()?)).await?);
    let own = holders.into_iter().filter_map(|(holder, it)| Some((holder, *it.get(&project)?)));
    let mut grants: Vec<_> = own.map(|(holder, role)| Grant { holder, role }).collect();
    grants.sort_by_cached_key(|grant| grant.holder.to_lowercase());
    Ok(Json(List::whole(grants)))
}

/// Gives a holder a role in a project, which `none` takes away. Returns the holder's stored name.
fn store(
    db: &mut Db,
    caller: &Caller,
    GrantPath { name, holder }: GrantPath,
    role: Role,
) -> Result<String, Error> {
    let changed = |old: &Rights| {
        let mut grants = old.grants.clone();
        grants.insert(stored_name(&name), role);
        access::rights(old.role, grants)
    };
    let unknown = || Error::not_found(format!("there is no person or token named `{holder}`"));
    if let Some(token) = holder.strip_prefix("token:") {
        let token = db.token_named(&access::composed(token))?.ok_or_else(unknown)?;
        // With a grant here too, its own projects' admins could no longer revoke it.
        if tokens::belongs_to_others(&token.rights, caller.rights()) {
            if caller.rights().role == Role::None {
                return Err(unknown());
            }
            caller.require_everywhere()?;
        }
        db.set_token_grants(token.id, &changed(&token.rights)?.grants)?;
        return Ok(format!("token:{}", token.name));
    }
    let mut person = db.person_named(&access::composed(&holder))?.ok_or_else(unknown)?;
    let rights = changed(&person.rights)?;
    people::set_rights(&mut person, rights)?;
    db.update_person(&person)?;
    Ok(person.name)
}

async fn change(app: &App, caller: &Caller, path: GrantPath, role: Role) -> Reply<Grant> {
    let caller = caller.about(format!("{}, as {role} in {}", path.holder, path.name));
    let by = caller.clone();
    let holder = app.change_access(&caller, move |db| store(db, &by, path, role)).await?;
    Ok(Json(Grant { holder, role }))
}

/// Give a person or a token a role in a project.
#[utoipa::path(put, path = "/projects/{name}/grants/{holder}", tag = "projects", params(GrantPath), request_body = GrantRequest, responses((status = OK, body = Grant)))]
async fn set_grant(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(path): Path<GrantPath>,
    Body(GrantRequest { role }): Body<GrantRequest>,
) -> Reply<Grant> {
    change(&app, &caller, path, role).await
}

/// Take away a role in a project.
#[utoipa::path(delete, path = "/projects/{name}/grants/{holder}", tag = "projects", params(GrantPath), responses((status = NO_CONTENT)))]
async fn remove_grant(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(path): Path<GrantPath>,
) -> Result<StatusCode, Error> {
    change(&app, &caller, path, Role::None).await.map(|_| StatusCode::NO_CONTENT)
}
