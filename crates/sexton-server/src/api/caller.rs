//! Who is asking. A handler states the least role that it needs by the extractor that it takes.

use axum::extract::{FromRequestParts, MatchedPath, OriginalUri};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use serde::{Deserialize, Serialize};
use sexton_store::AuditEntry;
use subtle::ConstantTimeEq;

use super::{ApiError, PREFIX};
use crate::app::App;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Viewer,
    Editor,
    Admin,
}

#[derive(Clone, Debug)]
pub struct Caller {
    pub name: String,
    pub role: Role,
    /// The route, such as `POST /runs/{id}/cancel`.
    action: String,
    /// The path that was asked for.
    subject: String,
}

impl Caller {
    pub fn audit_entry(&self) -> AuditEntry {
        AuditEntry {
            actor: self.name.clone(),
            action: self.action.clone(),
            subject: self.subject.clone(),
        }
    }

    /// The same caller, for a change to something that the request's path does not name.
    pub fn about(&self, subject: String) -> Self {
        Self { subject, ..self.clone() }
    }

    async fn of(parts: &Parts, app: &App, least: Role) -> Result<Self, ApiError> {
        let header = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let token = header
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        if !token.is_some_and(|(_, token)| {
            token.trim().as_bytes().ct_eq(app.admin_token.as_bytes()).into()
        }) {
            return Err(ApiError::new(
                StatusCode::UNAUTHORIZED,
                "send a valid token as `Authorization: Bearer TOKEN`",
            ));
        }
        let (name, role) = ("admin".to_owned(), Role::Admin);
        if role < least {
            return Err(ApiError::new(
                StatusCode::FORBIDDEN,
                format!("this needs the role {least:?}").to_lowercase(),
            ));
        }
        let route = parts.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str);
        let path = parts.extensions.get::<OriginalUri>().map_or("", |uri| uri.path());
        let subject = percent_encoding::percent_decode_str(path.trim_start_matches(PREFIX))
            .decode_utf8_lossy()
            .into();
        Ok(Self {
            name,
            role,
            action: format!("{} {}", parts.method, route.trim_start_matches(PREFIX)),
            subject,
        })
    }
}

macro_rules! role_extractors {
    ($($role:ident),*) => {$(
        pub struct $role(pub Caller);

        impl FromRequestParts<App> for $role {
            type Rejection = ApiError;

            async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
                Caller::of(parts, app, Role::$role).await.map(Self)
            }
        }
    )*};
}

role_extractors!(Viewer, Editor, Admin);
