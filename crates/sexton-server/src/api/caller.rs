//! Who is asking. A handler states the least role that it needs by the extractor that it takes.

use axum::extract::{FromRequestParts, MatchedPath, OriginalUri};
use axum::http::header;
use axum::http::request::Parts;
pub use sexton_store::Role;
use sexton_store::{AuditEntry, CredentialKind};
use subtle::ConstantTimeEq;

use super::PREFIX;
use crate::access::{OWN_TOKEN, Presented, browser};
use crate::app::App;
use crate::error::{Error, ErrorKind};

#[derive(Clone, Debug)]
pub struct Caller {
    /// A person's name, or `token:` and a token's.
    pub name: String,
    pub role: Role,
    /// For a person who has signed in.
    pub(crate) session: Option<Session>,
    /// None for the server's own token, which is not in the database.
    presented: Option<Presented>,
    /// The route, such as `POST /runs/{id}/cancel`.
    action: String,
    /// The path that was asked for.
    subject: String,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Session {
    pub id: i64,
    pub person: i64,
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

    /// Whether their credential has been revoked, or has expired, since they asked.
    pub(crate) async fn has_lapsed(&self, app: &App) -> Result<bool, Error> {
        match self.presented {
            Some(presented) => Ok(presented.check(app).await?.is_none()),
            None => Ok(false),
        }
    }

    async fn of(parts: &Parts, app: &App, least: Role) -> Result<Self, Error> {
        let presented = presented(parts, app)?;
        let (name, role, session) = match presented {
            None => (format!("token:{OWN_TOKEN}"), Role::Admin, None),
            Some(presented) => {
                let found = presented.check(app).await?.ok_or_else(unauthorized)?;
                let session = found.person.map(|person| Session { id: found.id, person });
                let mark = if session.is_some() { "" } else { "token:" };
                (format!("{mark}{}", found.name), found.role, session)
            }
        };
        if session.is_some() && !parts.method.is_safe() {
            browser::require_same_origin(&app.config, &parts.headers)?;
        }
        if role < least {
            let detail = format!("this needs the role {least}, and {name} has the role {role}");
            return Err(Error::new(ErrorKind::Forbidden, detail));
        }
        let route = parts.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str);
        let path = parts.extensions.get::<OriginalUri>().map_or("", |uri| uri.path());
        let subject = percent_encoding::percent_decode_str(path.trim_start_matches(PREFIX))
            .decode_utf8_lossy()
            .into();
        let action = format!("{} {}", parts.method, route.trim_start_matches(PREFIX));
        Ok(Self { name, role, session, presented, action, subject })
    }
}

/// The request's token, else its session; `None` for the server's own token.
fn presented(parts: &Parts, app: &App) -> Result<Option<Presented>, Error> {
    let header = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let bearer = header
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    if let Some((_, token)) = bearer {
        let is_own = bool::from(token.trim().as_bytes().ct_eq(app.admin_token.as_bytes()));
        return Ok((!is_own).then(|| Presented::new(CredentialKind::Token, token)));
    }
    let secret = browser::SESSION.read(&app.config, &parts.headers).ok_or_else(unauthorized)?;
    Ok(Some(Presented::new(CredentialKind::Session, secret)))
}

fn unauthorized() -> Error {
    let detail = "sign in, or send a valid token as `Authorization: Bearer TOKEN`";
    Error::new(ErrorKind::Unauthenticated, detail)
}

macro_rules! role_extractors {
    ($($role:ident),*) => {$(
        pub struct $role(pub Caller);

        impl FromRequestParts<App> for $role {
            type Rejection = Error;

            async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Error> {
                Caller::of(parts, app, Role::$role).await.map(Self)
            }
        }
    )*};
}

role_extractors!(Viewer, Editor, Admin);
