//! Authenticates requests. A handler states the least role that it needs by taking `Viewer`,
//! `Editor` or `Admin`.

use axum::extract::{FromRequestParts, MatchedPath, OriginalUri};
use axum::http::header;
use axum::http::request::Parts;
use sexton_store::CredentialKind;
pub use sexton_store::Role;
use subtle::ConstantTimeEq;

use super::access::audit_names;
use super::{PREFIX, browser};
use crate::access::{Caller, OWN_TOKEN, Presented, Session};
use crate::app::App;
use crate::error::{Error, ErrorKind};

/// Finds who sent the request, and refuses them unless they have at least the role `least`.
async fn authenticate(parts: &Parts, app: &App, least: Role) -> Result<Caller, Error> {
    let presented = presented(parts, app)?;
    let (name, role, session) = match presented {
        None => (format!("token:{OWN_TOKEN}"), Role::Admin, None),
        Some(presented) => {
            let found = app.check_credential(presented).await?.ok_or_else(unauthorized)?;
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
    let subject =
        if parts.method.is_safe() { subject } else { audit_names::with_name(app, subject).await };
    let action = format!("{} {}", parts.method, route.trim_start_matches(PREFIX));
    Ok(Caller { name, role, session, presented, action, subject })
}

/// Returns the request's bearer token, or else its session cookie; `None` for the server's own
/// token.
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
                authenticate(parts, app, Role::$role).await.map(Self)
            }
        }
    )*};
}

role_extractors!(Viewer, Editor, Admin);
