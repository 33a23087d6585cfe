//! API tokens.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_store::{Credential, CredentialKind, Db, NewCredential, Owner, Page};
use sexton_workflow::{Grants, Rights};
use utoipa::ToSchema;

use crate::access;
use crate::api::routing::routes;
use crate::api::{
    AnyAdmin, AnyViewer, Body, Caller, List, Paging, Path, Query, Reply, Role, Routes,
};
use crate::app::App;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_tokens, create_token)).routes(routes!(revoke_token))
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub id: i64,
    pub name: String,
    pub role: Role,
    /// A role in each of some projects. The higher of the two roles counts.
    #[schema(value_type = BTreeMap<String, Role>)]
    pub grants: Grants,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    pub created_by: String,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    pub expires_at: Option<Timestamp>,
    /// When the token was last used, to within a minute.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    pub last_used_at: Option<Timestamp>,
}

impl From<Credential> for Token {
    fn from(stored: Credential) -> Self {
        let Credential { id, name, rights, created_at, created_by, expires_at, used_at, .. } =
            stored;
        let Rights { role, grants } = Rights::clone(&rights);
        Self { id, name, role, grants, created_at, created_by, expires_at, last_used_at: used_at }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: String,
    /// The role for the whole installation; by default `none`.
    #[serde(default)]
    pub role: Role,
    /// A role in each of some projects.
    #[serde(default, skip_serializing_if = "Grants::is_empty")]
    #[schema(value_type = BTreeMap<String, Role>)]
    pub grants: Grants,
    /// How long the token lasts, such as `90d`. By default it lasts until it is revoked.
    #[schema(example = "90d")]
    pub expires_in: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct IssuedToken {
    #[serde(flatten)]
    pub token: Token,
    /// The token itself. It is not stored, and cannot be shown again.
    pub secret: String,
}

/// Without a role for the installation, a caller knows only the tokens that are wholly in projects
/// of which they are an admin.
fn is_known(token: &Rights, caller: &Rights) -> bool {
    caller.role > Role::None || is_managed(token, caller)
}

fn is_managed(token: &Rights, caller: &Rights) -> bool {
    let is_admin = |project: &String| caller.role_in(project) == Role::Admin;
    caller.role == Role::Admin
        || (token.role == Role::None
            && !token.grants.is_empty()
            && token.grants.keys().all(is_admin))
}

/// Whether a token has only grants, and none in a project of which the caller is an admin.
pub(super) fn belongs_to_others(token: &Rights, caller: &Rights) -> bool {
    token.role == Role::None
        && !token.grants.is_empty()
        && token.grants.keys().all(|project| caller.role_in(project) < Role::Admin)
}

fn find(db: &mut Db, id: i64, caller: &Rights) -> Result<Credential, Error> {
    let found = db.token(id)?.filter(|token| is_known(&token.rights, caller));
    found.ok_or_else(|| Error::not_found(format!("there is no token {id}")))
}

/// Refuses a caller who may not manage such a token. The audit entry of a token for one project is
/// that project's.
fn manager(caller: &Caller, token: &Rights, subject: String) -> Result<Caller, Error> {
    let mut within = token.grants.keys().map(|project| caller.in_project(project));
    let within = match token.role == Role::None && token.grants.len() == 1 {
        true => within.next().transpose()?,
        false => within.try_for_each(|it| it.map(drop)).map(|()| None)?,
    };
    if !is_managed(token, caller.rights()) {
        caller.require_everywhere()?;
    }
    Ok(within.as_ref().unwrap_or(caller).about(subject))
}

fn expiry(text: &str) -> Result<Timestamp, Error> {
    let invalid = |message: &str| Error::invalid("expires_in", message);
    let length = sexton_time::parse_duration(text).map_err(|error| invalid(&error.message))?;
    let at = Timestamp::now().checked_add(length).ok().filter(|_| length.is_positive());
    at.ok_or_else(|| invalid("expected a length of time above zero, such as 90d"))
}

/// List the API tokens, oldest first.
#[utoipa::path(get, path = "/tokens", tag = "access", params(Paging), responses((status = OK, body = List<Token>)))]
async fn list_tokens(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Query(paging): Query<Paging>,
) -> Reply<List<Token>> {
    let (after, limit) = paging.read()?;
    app.read(move |db| {
        let (mut tokens, mut after) = (Vec::new(), Some(after.unwrap_or(0)));
        while let Some(from) = after.filter(|_| tokens.len() <= limit) {
            let page = db.tokens(from, limit + 1)?;
            tokens
                .extend(page.items.into_iter().filter(|it| is_known(&it.rights, caller.rights())));
            after = page.next;
        }
        Ok(Json(List::of(Page::of(tokens, limit, |last| last.id), Token::from)))
    })
    .await
}

/// Make an API token.
///
/// A project's admin can make one that has only grants, in projects of which they are an admin.
#[utoipa::path(post, path = "/tokens", tag = "access", request_body = NewToken, responses((status = CREATED, body = IssuedToken)))]
async fn create_token(
    State(app): State<App>,
    AnyAdmin(caller): AnyAdmin,
    Body(new): Body<NewToken>,
) -> Result<(StatusCode, Json<IssuedToken>), Error> {
    let (name, rights) = (access::name(&new.name)?, access::first_rights(new.role, new.grants)?);
    let expires_at = new.expires_in.as_deref().map(expiry).transpose()?;
    let about = manager(&caller, &rights, format!("{name}, as {rights}"))?;
    let create = move |db: &mut Db| {
        if name == access::OWN_TOKEN || db.token_named(&name)?.is_some() {
            return Err(Error::conflict(format!("there is a token named `{name}` already")));
        }
        let (kind, owner) = (CredentialKind::Token, Owner::Nobody { name: &name, rights: &rights });
        let new = NewCredential { kind, owner, created_by: &caller.name, expires_at };
        let (id, secret) = access::issue(db, &new)?;
        Ok(IssuedToken { token: find(db, id, caller.rights())?.into(), secret })
    };
    Ok((StatusCode::CREATED, Json(app.change_access(&about, create).await?)))
}

/// Revoke an API token.
///
/// Once this has been answered, no node accepts the token.
#[utoipa::path(delete, path = "/tokens/{id}", tag = "access", params(("id" = i64, Path)), responses((status = NO_CONTENT)))]
async fn revoke_token(
    State(app): State<App>,
    AnyAdmin(caller): AnyAdmin,
    Path(id): Path<i64>,
) -> Result<StatusCode, Error> {
    let rights = caller.rights().clone();
    let token = app.read(move |db| find(db, id, &rights)).await?;
    let caller = manager(&caller, &token.rights, token.name)?;
    app.change_access(&caller, move |db| Ok(db.end_credential(id)?)).await?;
    Ok(StatusCode::NO_CONTENT)
}
