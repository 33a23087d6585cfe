//! Authenticates requests, and holds them to the caller's rights.
//!
//! A handler states the least role that it needs by taking `Viewer`, `Operator`, `Editor` or
//! `Admin`. On a route under `/workflows/{name}`, `/runs/{id}` or `/projects/{name}`, that is the
//! role in that thing's project. On any other it is the role for the installation, so a new route
//! is closed to those who have only grants.
//!
//! `AnyViewer` and its like let in whoever has the role in some project. Such a handler must keep
//! to [`Caller::projects`], or show nothing that belongs to a project.

use std::any::TypeId;
use std::sync::Arc;

use axum::extract::{FromRequestParts, OriginalUri};
use axum::http::header;
use axum::http::request::Parts;
use sexton_core::Permit;
use sexton_store::CredentialKind;
pub use sexton_workflow::Role;
use sexton_workflow::stored_name;
use subtle::ConstantTimeEq;

use super::access::audit_names;
use super::{PREFIX, Path, browser, extract};
use crate::access::{Caller, OWN_TOKEN, Place, Presented, Session};
use crate::app::App;
use crate::error::{Error, ErrorKind};

type ReadPlace = fn(&str) -> Option<Place>;

/// The beginnings of the routes that are about something in one project.
const PLACES: [(&str, ReadPlace); 3] = [
    ("/workflows/{", |name| Some(Place::Workflow(stored_name(name)))),
    ("/runs/{", |id| id.parse().ok().map(Place::Run)),
    ("/projects/{", |name| Some(Place::Project(stored_name(name)))),
];

/// Whether the role that a route needs is that in the project of what its path names.
pub(super) fn is_of_project(route: &str) -> bool {
    PLACES.iter().any(|(start, _)| route.starts_with(start))
}

async fn place(parts: &mut Parts, app: &App, route: &str) -> Result<Option<Place>, Error> {
    let Some((_, read)) = PLACES.iter().find(|(start, _)| route.starts_with(start)) else {
        return Ok(None);
    };
    let Path::<Vec<(String, String)>>(values) = Path::from_request_parts(parts, app).await?;
    Ok(values.first().and_then(|(_, value)| read(value)))
}

/// Finds who sent the request, and refuses them unless they have at least the role `least`.
async fn authenticate(
    parts: &mut Parts,
    app: &App,
    least: Role,
    in_any_project: bool,
) -> Result<Caller, Error> {
    let presented = presented(parts, app)?;
    let (name, rights, session) = match presented {
        None => (format!("token:{OWN_TOKEN}"), Arc::new(Role::Admin.into()), None),
        Some(presented) => {
            let found = app.check_credential(presented).await?.ok_or_else(unauthorized)?;
            let session = found.person.map(|person| Session { id: found.id, person });
            let mark = if session.is_some() { "" } else { "token:" };
            (format!("{mark}{}", found.name), found.rights.clone(), session)
        }
    };
    if session.is_some() && !parts.method.is_safe() {
        browser::require_same_origin(&app.config, &parts.headers)?;
    }
    let route = extract::route(&parts.extensions).to_owned();
    let path = parts.extensions.get::<OriginalUri>().map_or("", |uri| uri.path());
    let subject = percent_encoding::percent_decode_str(path.trim_start_matches(PREFIX))
        .decode_utf8_lossy()
        .into();
    let (action, place) = (format!("{} {route}", parts.method), place(parts, app, &route).await?);
    let permit = Permit { rights, least, may_move: false };
    let mut caller = Caller { name, permit, session, presented, action, subject, place };
    if caller.rights().role < least {
        authorize(app, &caller, in_any_project).await?;
    }
    if !parts.method.is_safe() {
        caller.subject = audit_names::with_name(app, caller.subject).await;
    }
    Ok(caller)
}

/// Checks the grants of a caller whose role for the installation is too low.
async fn authorize(app: &App, caller: &Caller, in_any_project: bool) -> Result<(), Error> {
    let permit = caller.permit.clone();
    let is_granted = permit.rights.highest() >= permit.least;
    match caller.place.clone() {
        // Somebody with no role at all can still see that, and sign out.
        _ if in_any_project && (is_granted || permit.least == Role::Viewer) => Ok(()),
        Some(place) if is_granted || permit.rights.role == Role::None => {
            app.read_at_once(move |db| place.require(db, &permit)).await
        }
        _ => caller.require_everywhere(),
    }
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
    ($($name:ident: $role:ident, $in_any_project:literal;)*) => {
        $(
            pub struct $name(pub Caller);

            impl FromRequestParts<App> for $name {
                type Rejection = Error;

                async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Error> {
                    authenticate(parts, app, Role::$role, $in_any_project).await.map(Self)
                }
            }
        )*

        /// The role that a handler with these arguments needs, and whether it may be in any project.
        pub(super) fn least_role(arguments: &[TypeId]) -> Option<(Role, bool)> {
            let all = [$((TypeId::of::<$name>(), (Role::$role, $in_any_project))),*];
            all.into_iter().filter(|(id, _)| arguments.contains(id)).map(|(_, least)| least).max()
        }
    };
}

role_extractors! {
    Viewer: Viewer, false;
    Operator: Operator, false;
    Editor: Editor, false;
    Admin: Admin, false;
    AnyViewer: Viewer, true;
    AnyOperator: Operator, true;
    AnyEditor: Editor, true;
    AnyAdmin: Admin, true;
}
