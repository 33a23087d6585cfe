//! API tokens.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_store::{Credential, CredentialKind, Db, NewCredential, Owner};
use utoipa::ToSchema;

use crate::access;
use crate::api::description::routes;
use crate::api::{Admin, Body, List, Paging, Path, Query, Reply, Role, Routes, Viewer};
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
        let Credential { id, name, role, created_at, created_by, expires_at, used_at, .. } = stored;
        Self { id, name, role, created_at, created_by, expires_at, last_used_at: used_at }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: String,
    pub role: Role,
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

fn find(db: &mut Db, id: i64) -> Result<Token, Error> {
    Ok(db.token(id)?.ok_or_else(|| Error::not_found(format!("there is no token {id}")))?.into())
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
    _: Viewer,
    Query(paging): Query<Paging>,
) -> Reply<List<Token>> {
    let (after, limit) = paging.read()?;
    app.read(move |db| Ok(Json(List::of(db.tokens(after.unwrap_or(0), limit)?, Token::from)))).await
}

/// Make an API token.
#[utoipa::path(post, path = "/tokens", tag = "access", request_body = NewToken, responses((status = CREATED, body = IssuedToken)))]
async fn create_token(
    State(app): State<App>,
    Admin(caller): Admin,
    Body(new): Body<NewToken>,
) -> Result<(StatusCode, Json<IssuedToken>), Error> {
    let (name, role) = (access::name(&new.name)?, new.role);
    let expires_at = new.expires_in.as_deref().map(expiry).transpose()?;
    let about = caller.about(format!("{name}, as {role}"));
    let create = move |db: &mut Db| {
        if name == access::OWN_TOKEN || db.has_token_named(&name)? {
            return Err(Error::conflict(format!("there is a token named `{name}` already")));
        }
        let (kind, owner) = (CredentialKind::Token, Owner::Nobody { name: &name, role });
        let new = NewCredential { kind, owner, created_by: &caller.name, expires_at };
        let (id, secret) = access::issue(db, &new)?;
        Ok(IssuedToken { token: find(db, id)?, secret })
    };
    Ok((StatusCode::CREATED, Json(app.change_access(&about, create).await?)))
}

/// Revoke an API token.
///
/// Once this has been answered, no node accepts the token.
#[utoipa::path(delete, path = "/tokens/{id}", tag = "access", params(("id" = i64, Path)), responses((status = NO_CONTENT)))]
async fn revoke_token(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(id): Path<i64>,
) -> Result<StatusCode, Error> {
    let token = app.read(move |db| find(db, id)).await?;
    app.change_access(&caller.about(token.name), move |db| Ok(db.end_credential(id)?)).await?;
    Ok(StatusCode::NO_CONTENT)
}
