//! Signing in and out, with a password or a one-time link.

use std::net::{IpAddr, SocketAddr};

use axum::Json;
use axum::extract::{ConnectInfo, State};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::AppendHeaders;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sexton_store::{
    AuditEntry, Credential, CredentialKind, Db, NewCredential, Owner, StoredPerson,
};
use sexton_workflow::{Grants, Rights};
use utoipa::ToSchema;

use super::people;
use crate::access::{self, Attempt, CredentialCache, Presented, Session};
use crate::api::routing::routes;
use crate::api::{AnyViewer, Body, Caller, Reply, Role, Routes, browser};
use crate::app::App;
use crate::config::Config;
use crate::error::{Error, ErrorKind};

const SESSION_LASTS: SignedDuration = SignedDuration::from_hours(14 * 24);
/// Single sign-on sessions are shorter, because the provider is asked about a person only at
/// sign-in.
const FEDERATED_SESSION_LASTS: SignedDuration = SignedDuration::from_hours(12);
const MARK_LASTS: SignedDuration = SignedDuration::from_hours(365 * 24);

pub(super) type Cookies = AppendHeaders<Vec<(HeaderName, String)>>;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(sign_in, sign_out))
        .routes(routes!(get_sign_in_options))
        .routes(routes!(check_link))
        .routes(routes!(use_link))
        .routes(routes!(get_me))
        .routes(routes!(change_password))
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Me {
    pub name: String,
    pub role: Role,
    /// A role in each of some projects. The higher of the two roles counts.
    #[schema(value_type = BTreeMap<String, Role>)]
    pub grants: Grants,
    pub groups: Vec<String>,
    pub kind: CallerKind,
    pub has_password: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallerKind {
    Person,
    Token,
}

impl From<StoredPerson> for Me {
    fn from(StoredPerson { name, rights, groups, password_hash, .. }: StoredPerson) -> Self {
        let Rights { role, grants } = rights;
        Self {
            name,
            role,
            grants,
            groups,
            kind: CallerKind::Person,
            has_password: password_hash.is_some(),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct SignInOptions {
    /// Whether the first admin's account has yet to be made, with the link that the server printed.
    needs_setup: bool,
    /// The OpenID provider, if there is one.
    #[schema(required)]
    oidc: Option<SignInProvider>,
}

#[derive(Serialize, ToSchema)]
struct SignInProvider {
    label: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SignInRequest {
    name: String,
    #[schema(format = Password)]
    password: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LinkToken {
    /// The link's token: the part after the `#`.
    token: String,
}

#[derive(Serialize, ToSchema)]
struct LinkHolder {
    /// The person's name. Null for the first admin, who chooses a name.
    #[schema(required)]
    name: Option<String>,
    role: Role,
    #[schema(value_type = BTreeMap<String, Role>)]
    #[serde(skip_serializing_if = "Grants::is_empty")]
    grants: Grants,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LinkUse {
    /// The link's token: the part after the `#`.
    token: String,
    /// The name to sign in with. Only the first admin gives it.
    name: Option<String>,
    #[schema(format = Password, min_length = 12, max_length = 256)]
    password: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PasswordChange {
    #[schema(format = Password)]
    current_password: String,
    #[schema(format = Password, min_length = 12, max_length = 256)]
    new_password: String,
}

/// Starts a session for an authenticated person. `how` describes the sign-in for the audit log.
pub(super) fn begin(
    db: &mut Db,
    config: &Config,
    person: &StoredPerson,
    how: String,
) -> Result<Cookies, Error> {
    let now = Timestamp::now();
    let mut issue = |cookie: browser::Cookie, kind, lasts| {
        let (owner, expires_at) = (Owner::Person(person.id), Some(now + lasts));
        let new = NewCredential { kind, owner, created_by: &person.name, expires_at };
        access::issue(db, &new).map(|(_, secret)| cookie.set(config, &secret, lasts))
    };
    let cookies = match person.federated {
        true => vec![issue(browser::SESSION, CredentialKind::Session, FEDERATED_SESSION_LASTS)?],
        false => vec![
            issue(browser::SESSION, CredentialKind::Session, SESSION_LASTS)?,
            issue(browser::BROWSER, CredentialKind::Browser, MARK_LASTS)?,
        ],
    };
    db.see_person(person.id, now)?;
    if person.rights.role == Role::Admin {
        db.end_credentials(None, Some(CredentialKind::Link), None)?;
    }
    let entry = AuditEntry { actor: person.name.clone(), action: "sign-in".into(), subject: how };
    db.audit(&entry, now)?;
    Ok(AppendHeaders(cookies))
}

pub(super) fn how(means: &str, address: IpAddr) -> String {
    format!("with {means}, from {}", address.to_canonical())
}

fn session(caller: &Caller) -> Result<Session, Error> {
    caller
        .session
        .ok_or_else(|| Error::conflict("this is for people who have signed in, not for tokens"))
}

/// See how people sign in here.
#[utoipa::path(get, path = "/session/options", tag = "session", security(()), responses((status = OK, body = SignInOptions)))]
async fn get_sign_in_options(State(app): State<App>) -> Reply<SignInOptions> {
    let needs_setup = app.read_at_once(|db| Ok(db.admins()?.is_empty())).await?;
    let oidc = app.config.oidc.as_ref().map(|oidc| SignInProvider { label: oidc.label.clone() });
    Ok(Json(SignInOptions { needs_setup, oidc }))
}

/// Sign in with a password.
///
/// The reply sets the session cookie. After several wrong passwords it is 429 for a while.
#[utoipa::path(post, path = "/session", tag = "session", security(()), request_body = SignInRequest, responses((status = OK, body = Me)))]
async fn sign_in(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    Body(SignInRequest { name, password }): Body<SignInRequest>,
) -> Result<(Cookies, Json<Me>), Error> {
    browser::require_same_origin(&app.config, &headers)?;
    let (name, address) = (access::composed(&name), peer.ip());
    let mark = browser::BROWSER.read(&app.config, &headers);
    let mark = mark.map(|secret| Presented::new(CredentialKind::Browser, secret));
    let read = move |db: &mut Db| {
        let person = db.person_named(&name)?;
        let mark = mark.map(|mark| mark.read(db)).transpose()?.flatten();
        let attempt = match mark.filter(|mark| mark.person == person.as_ref().map(|it| it.id)) {
            Some(mark) => Attempt::Known { credential: mark.id },
            None => Attempt::Stranger { name, address },
        };
        Ok((person, attempt))
    };
    let (person, attempt) = app.read(read).await?;
    let hash = person.as_ref().filter(|it| !it.disabled).and_then(|it| it.password_hash.clone());
    let is_right = app.access.throttle.verify(&attempt, password, hash.clone()).await?;

    let wrong = || Error::new(ErrorKind::Unauthenticated, "the name or the password is wrong");
    let how = how("a password", address);
    let id = match person {
        Some(person) if is_right => person.id,
        person => {
            app.audit_refusal(person.map(|it| it.name), how).await;
            return Err(wrong());
        }
    };
    let state = app.clone();
    app.write_access(move |db| {
        // They may have been reset or disabled while the password was being checked.
        let person = db.person(id)?.filter(|it| !it.disabled && it.password_hash == hash);
        let person = person.ok_or_else(wrong)?;
        if let Attempt::Known { credential } = attempt {
            db.end_credential(credential)?;
        }
        Ok((begin(db, &state.config, &person, how)?, Json(person.into())))
    })
    .await
}

/// Sign out.
#[utoipa::path(delete, path = "/session", tag = "session", responses((status = NO_CONTENT)))]
async fn sign_out(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
) -> Result<(StatusCode, Cookies), Error> {
    let id = session(&caller)?.id;
    app.change_access(&caller, move |db| Ok(db.end_credential(id)?)).await?;
    Ok((StatusCode::NO_CONTENT, AppendHeaders(vec![browser::SESSION.clear(&app.config)])))
}

fn read_link(db: &mut Db, token: Presented) -> Result<Credential, Error> {
    match token.read(db)? {
        Some(link) if link.person.is_some() || db.admins()?.is_empty() => Ok(link),
        _ => Err(Error::not_found(
            "this link has been used or has expired; ask an admin for another",
        )),
    }
}

/// See whom a one-time link is for, without using it up.
#[utoipa::path(post, path = "/session/link/check", tag = "session", security(()), request_body = LinkToken, responses((status = OK, body = LinkHolder)))]
async fn check_link(State(app): State<App>, Body(request): Body<LinkToken>) -> Reply<LinkHolder> {
    let token = Presented::new(CredentialKind::Link, &request.token);
    let link = app.read(move |db| read_link(db, token)).await?;
    let Rights { role, grants } = Rights::clone(&link.rights);
    Ok(Json(LinkHolder { name: link.person.map(|_| link.name), role, grants }))
}

/// Choose a password with a one-time link, and sign in.
///
/// The person's other sessions end.
#[utoipa::path(post, path = "/session/link", tag = "session", security(()), request_body = LinkUse, responses((status = OK, body = Me)))]
async fn use_link(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    Body(LinkUse { token, name, password }): Body<LinkUse>,
) -> Result<(Cookies, Json<Me>), Error> {
    browser::require_same_origin(&app.config, &headers)?;
    let token = Presented::new(CredentialKind::Link, &token);
    // The link is checked before hashing too, so that strangers cannot make the server hash.
    app.read(move |db| read_link(db, token)).await?;
    let (hash, state) = (app.access.throttle.hash("password", password).await?, app.clone());
    let use_up = move |db: &mut Db| {
        let mut person = match read_link(db, token)?.person {
            Some(id) => people::find(db, id)?,
            None => {
                people::add(db, &access::name(&name.unwrap_or_default())?, &Role::Admin.into())?
            }
        };
        person.password_hash = Some(hash);
        db.update_person(&person)?;
        db.end_credentials(Some(person.id), None, None)?;
        let how = how("a one-time link", peer.ip());
        Ok((begin(db, &state.config, &person, how)?, Json(person.into())))
    };
    let signed_in = app.write_access(use_up).await?;
    CredentialCache::wait_until_expired().await;
    Ok(signed_in)
}

/// See who you are.
#[utoipa::path(get, path = "/me", tag = "session", responses((status = OK, body = Me)))]
async fn get_me(State(app): State<App>, AnyViewer(caller): AnyViewer) -> Reply<Me> {
    let Rights { role, grants } = Rights::clone(caller.rights());
    let Caller { name, session, .. } = caller;
    match session {
        Some(session) => {
            app.read_at_once(move |db| Ok(Json(people::find(db, session.person)?.into()))).await
        }
        None => Ok(Json(Me {
            name,
            role,
            grants,
            groups: Vec::new(),
            kind: CallerKind::Token,
            has_password: false,
        })),
    }
}

/// Change your password.
///
/// Your other sessions end.
#[utoipa::path(post, path = "/me/password", tag = "session", request_body = PasswordChange, responses((status = NO_CONTENT)))]
async fn change_password(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Body(change): Body<PasswordChange>,
) -> Result<StatusCode, Error> {
    let Session { id, person } = session(&caller)?;
    let old = app.read(move |db| people::find(db, person)).await?.password_hash;
    let wrong = || Error::invalid("current_password", "this is not your password");
    let (throttle, attempt) = (&app.access.throttle, Attempt::Known { credential: id });
    if !throttle.verify(&attempt, change.current_password, old.clone()).await? {
        return Err(wrong());
    }
    let new = throttle.hash("new_password", change.new_password).await?;
    app.change_access(&caller, move |db| {
        let unchanged = db.person(person)?.filter(|stored| stored.password_hash == old);
        db.update_person(&StoredPerson {
            password_hash: Some(new),
            ..unchanged.ok_or_else(wrong)?
        })?;
        db.end_credentials(Some(person), Some(CredentialKind::Session), Some(id))?;
        Ok(db.end_credentials(Some(person), Some(CredentialKind::Link), None)?)
    })
    .await?;
    Ok(StatusCode::NO_CONTENT)
}
