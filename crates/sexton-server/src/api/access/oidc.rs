//! Signing in through an OpenID provider. Browsers navigate here, so failures are redirects too.

use std::net::SocketAddr;

use axum::extract::{ConnectInfo, State};
use axum::http::HeaderMap;
use axum::response::{AppendHeaders, Redirect};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use sexton_net::one_line;
use sexton_store::{CredentialKind, Db, Federation, StoredPerson};
use sexton_workflow::Rights;
use subtle::ConstantTimeEq;
use utoipa::IntoParams;

use super::session::{self, Cookies};
use crate::access::oidc::Handshake;
use crate::access::{self, CredentialCache};
use crate::api::routing::routes;
use crate::api::{PREFIX, Query, Routes, browser};
use crate::app::App;
use crate::config::oidc::{Claims, OidcConfig};
use crate::error::Error;

const HANDSHAKE_LASTS: SignedDuration = SignedDuration::from_mins(15);
/// The longest `next` path. It must fit in a cookie with the rest of the handshake.
const LONGEST_NEXT: usize = 800;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(start_oidc)).routes(routes!(finish_oidc))
}

/// Why somebody is sent back to the sign-in page.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "snake_case")]
enum Failure {
    NotAllowed,
    Expired,
    Provider,
    NameTaken,
    TooManyGroups,
}

impl Failure {
    fn of_provider(error: &anyhow::Error) -> Self {
        tracing::warn!("single sign-on failed: {}", one_line(&format!("{error:#}"), 1000));
        Self::Provider
    }

    fn answer(self, app: &App) -> (Cookies, Redirect) {
        (
            AppendHeaders(Vec::new()),
            browser::redirect(&app.config, &format!("/sign-in?error={self}")),
        )
    }
}

/// The provider's settings, and where it sends people back to.
fn configured<'a>(app: &'a App, headers: &HeaderMap) -> Result<(&'a OidcConfig, String), Error> {
    let config = app.config.oidc.as_ref();
    let config = config.ok_or_else(|| Error::not_found("single sign-on is not set up here"))?;
    Ok((config, format!("{}{PREFIX}/oidc/callback", browser::site(&app.config, headers))))
}

/// Returns the path if it is on this server, and otherwise `/`. Browsers take `//host` and `/\host`
/// for another site.
fn own_page(path: &str) -> &str {
    let is_own = path.starts_with('/')
        && !path.starts_with("//")
        && path.len() <= LONGEST_NEXT
        && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_own { path } else { "/" }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct StartQuery {
    /// The path of the page to come back to, without the path of `public_url`.
    next: Option<String>,
}

/// Send the browser to the OpenID provider.
#[utoipa::path(get, path = "/oidc/start", tag = "session", security(()), params(StartQuery), responses((status = SEE_OTHER)))]
async fn start_oidc(
    State(app): State<App>,
    headers: HeaderMap,
    Query(query): Query<StartQuery>,
) -> Result<(Cookies, Redirect), Error> {
    let (config, callback) = configured(&app, &headers)?;
    let next = own_page(&query.next.unwrap_or_default()).to_owned();
    let (url, handshake) = match app.access.provider.begin(config, callback, next).await {
        Ok(begun) => begun,
        Err(error) => return Ok(Failure::of_provider(&error).answer(&app)),
    };
    let handshake = hex::encode(serde_json::to_vec(&handshake).map_err(Error::internal)?);
    let cookie = browser::HANDSHAKE.set(&app.config, &handshake, HANDSHAKE_LASTS);
    Ok((AppendHeaders(vec![cookie]), Redirect::to(url.as_str())))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CallbackQuery {
    code: Option<String>,
    state: Option<String>,
    error: Option<String>,
}

/// Take the OpenID provider's answer, and sign in.
///
/// It leads to the page that was asked for, or to `/sign-in?error=` with `not_allowed`, `expired`,
/// `provider`, `name_taken` or `too_many_groups`.
#[utoipa::path(get, path = "/oidc/callback", tag = "session", security(()), params(CallbackQuery), responses((status = SEE_OTHER)))]
async fn finish_oidc(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    Query(query): Query<CallbackQuery>,
) -> Result<(Cookies, Redirect), Error> {
    let (config, callback) = configured(&app, &headers)?;
    let (claims, next) = match ask_provider(&app, config, callback, &headers, query).await {
        Ok(answer) => answer,
        Err(failure) => return Ok(failure.answer(&app)),
    };
    let (rights, name) = (config.rights(&claims), name_of(&claims));
    let is_listed = rights.is_some();
    let misses_groups = config.misses_groups(&claims);
    if misses_groups {
        tracing::warn!(
            "the provider left out the groups of {name}, as Entra does for a member of more than \
             200, so no `group:` entry matches. Have it send only the groups that are assigned to \
             the application, or use app roles with `groups_claim = \"roles\"`"
        );
    }
    let federation = Federation { issuer: config.issuer.to_string(), subject: claims.subject };
    let how = session::how("single sign-on", peer.ip());
    let refusal = format!("{how}, as {name}, subject {}", one_line(&federation.subject, 255));
    let state = app.clone();
    let signed_in =
        app.write_access(move |db| match admit(db, &federation, &name, rights, claims.groups)? {
            Ok(person) => session::begin(db, &state.config, &person, how).map(Ok),
            Err(failure) => Ok(Err(failure)),
        });
    let signed_in = signed_in.await?;
    // Wait for the credential caches to expire, as the sign-in may have changed this person's role
    // or ended their other sessions.
    CredentialCache::wait_until_expired().await;
    match signed_in {
        Ok(mut cookies) => {
            cookies.0.push(browser::HANDSHAKE.clear(&app.config));
            Ok((cookies, browser::redirect(&app.config, own_page(&next))))
        }
        Err(failure) => {
            let failure =
                if misses_groups && !is_listed { Failure::TooManyGroups } else { failure };
            app.audit_refusal(None, format!("{refusal}: {failure}")).await;
            Ok(failure.answer(&app))
        }
    }
}

/// Checks the callback against the handshake. Returns the person's claims, and the page that they
/// asked for.
async fn ask_provider(
    app: &App,
    config: &OidcConfig,
    callback: String,
    headers: &HeaderMap,
    query: CallbackQuery,
) -> Result<(Claims, String), Failure> {
    if query.error.as_deref() == Some("access_denied") {
        return Err(Failure::NotAllowed);
    }
    let state = query.state.unwrap_or_default();
    let handshake = browser::HANDSHAKE
        .read(&app.config, headers)
        .and_then(|text| serde_json::from_slice::<Handshake>(&hex::decode(text).ok()?).ok())
        .filter(|handshake| handshake.state.secret().as_bytes().ct_eq(state.as_bytes()).into())
        .ok_or(Failure::Expired)?;
    let said = query.error.unwrap_or_else(|| "no code".into());
    let code =
        query.code.ok_or_else(|| Failure::of_provider(&anyhow::anyhow!("it answered {said}")))?;
    let next = handshake.next.clone();
    let claims = app.access.provider.finish(config, callback, handshake, code).await;
    Ok((claims.map_err(|error| Failure::of_provider(&error))?, next))
}

/// The name for a new person. It is only a label: accounts are matched by issuer and subject.
fn name_of(claims: &Claims) -> String {
    let subject: String =
        claims.subject.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
    let mut names = [&claims.email, &claims.username].into_iter().flatten();
    names.find_map(|name| access::name(name).ok()).unwrap_or(format!("sso-{subject}"))
}

/// Finds or adds the person, and updates their rights and groups. If they are no longer allowed in,
/// ends their sessions.
fn admit(
    db: &mut Db,
    federation: &Federation,
    name: &str,
    rights: Option<Rights>,
    groups: Vec<String>,
) -> Result<Result<StoredPerson, Failure>, Error> {
    let person = match (db.person_federated(federation)?, &rights) {
        (None, Some(rights)) => db.add_person(name, rights, Some(federation), Timestamp::now())?,
        (known, _) => known,
    };
    Ok(match (person, rights) {
        (None, None) => Err(Failure::NotAllowed),
        (None, Some(_)) => Err(Failure::NameTaken),
        (Some(person), Some(rights)) if !person.disabled => {
            let person = StoredPerson { rights, groups, ..person };
            db.update_person(&person)?;
            Ok(person)
        }
        (Some(person), _) => {
            db.end_credentials(Some(person.id), Some(CredentialKind::Session), None)?;
            Err(Failure::NotAllowed)
        }
    })
}
