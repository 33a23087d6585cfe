//! The authorization code flow of OpenID Connect, with PKCE, a state and a nonce.
//!
//! Invariants:
//! - The server stores nothing between `begin` and `finish`. The [`Handshake`] is in the browser's
//!   cookie, so any node can finish a sign-in, and strangers cannot fill a table.
//! - An ID token counts only with a valid signature, this handshake's nonce, and this client as its
//!   authorized party or only audience.
//! - An email address grants a role only if the provider has verified it.
//! - Requests to the provider use https, except on loopback.
//!
//! Failure cases:
//! - The provider is down, slow or sends too much: this sign-in fails, and existing sessions go on.
//! - The provider has changed its keys: this sign-in fails and clears the cached keys, so the next
//!   sign-in fetches the new keys.
//! - The user info request fails: the ID token's claims are used alone.
//! - The provider leaves the groups out: no `group:` entry matches, and [`Claims`] records why.

use std::io;
use std::pin::Pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AsyncHttpClient, AuthType, AuthorizationCode, ClientId, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, Nonce, OAuth2TokenResponse,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse, UserInfoClaims,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_net as net;

use crate::config::oidc::{Claims, OidcConfig, is_private};

/// How long the provider's description and keys are kept.
const KEEP: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(15);
const LARGEST_REPLY: usize = 1 << 20;

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;
type IdToken = openidconnect::IdToken<
    OtherClaims,
    CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm,
>;

/// The claims outside the standard. The groups are among them, under a name that each provider
/// chooses.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    all: serde_json::Map<String, Value>,
}

impl openidconnect::AdditionalClaims for OtherClaims {}

#[derive(Serialize, Deserialize)]
pub struct Handshake {
    pub state: CsrfToken,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
    /// The page that was asked for.
    pub next: String,
}

#[derive(Default)]
pub struct Provider {
    http: Http,
    discovered: parking_lot::Mutex<Option<(Instant, CoreProviderMetadata)>>,
}

impl Provider {
    async fn client(&self, config: &OidcConfig, callback: String) -> Result<Client> {
        let kept = self.discovered.lock().clone().filter(|(at, _)| at.elapsed() < KEEP);
        let metadata = match kept {
            Some((_, metadata)) => metadata,
            None => {
                let found = CoreProviderMetadata::discover_async(config.issuer.clone(), &self.http);
                let found = found.await.context("cannot read the provider's description")?;
                self.discovered.lock().insert((Instant::now(), found)).1.clone()
            }
        };
        let methods = metadata.token_endpoint_auth_methods_supported();
        let auth = match methods
            .is_none_or(|all| all.contains(&CoreClientAuthMethod::ClientSecretBasic))
        {
            true => AuthType::BasicAuth,
            false => AuthType::RequestBody,
        };
        let id = ClientId::new(config.client_id.clone());
        let client = CoreClient::from_provider_metadata(metadata, id, config.client_secret()?);
        Ok(client.set_redirect_uri(RedirectUrl::new(callback)?).set_auth_type(auth))
    }

    /// Returns the provider's URL to send the browser to, and the handshake that the browser must
    /// bring back.
    pub async fn begin(
        &self,
        config: &OidcConfig,
        callback: String,
        next: String,
    ) -> Result<(url::Url, Handshake)> {
        let client = self.client(config, callback).await?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let scopes =
            ["email", "profile"].map(String::from).into_iter().chain(config.scopes.clone());
        let flow = CoreAuthenticationFlow::AuthorizationCode;
        let (url, state, nonce) = client
            .authorize_url(flow, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(scopes.map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        Ok((url, Handshake { state, nonce, verifier, next }))
    }

    /// Exchanges the authorization code for the person's verified claims.
    pub async fn finish(
        &self,
        config: &OidcConfig,
        callback: String,
        handshake: Handshake,
        code: String,
    ) -> Result<Claims> {
        let client = self.client(config, callback).await?;
        let request = client.exchange_code(AuthorizationCode::new(code))?;
        let tokens = request.set_pkce_verifier(handshake.verifier).request_async(&self.http).await;
        let tokens = tokens.context("the provider did not take its code back")?;
        let id_token = tokens.id_token().context("the provider sent no ID token")?;
        let verified = id_token.to_string().parse::<IdToken>()?;
        // ZITADEL lists the project and its other clients too; `azp` is checked below instead.
        let verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let verified = verified.into_claims(&verifier, &handshake.nonce);
        // The provider's keys may have changed, so fetch them again next time.
        let verified = verified.inspect_err(|_| *self.discovered.lock() = None);
        let verified = verified.context("the ID token is not valid")?;
        let is_ours = match verified.authorized_party() {
            Some(party) => **party == config.client_id,
            None => verified.audiences().iter().all(|audience| **audience == config.client_id),
        };
        ensure!(is_ours, "the ID token is meant for others too, and its `azp` is not `client_id`");

        let mut claims = Claims { subject: verified.subject().to_string(), ..Claims::default() };
        claims.add(&serde_json::to_value(&verified)?, config);
        // Some providers give the email and the groups only at the user info endpoint.
        let subject = Some(verified.subject().clone());
        if let Ok(request) = client.user_info(tokens.access_token().clone(), subject) {
            let more: Result<UserInfoClaims<OtherClaims, CoreGenderClaim>, _> =
                request.request_async(&self.http).await;
            match more {
                Ok(more) => claims.add(&serde_json::to_value(&more)?, config),
                Err(error) => tracing::warn!("going by the ID token alone: no user info: {error}"),
            }
        }
        Ok(claims)
    }
}

impl Claims {
    fn add(&mut self, source: &Value, config: &OidcConfig) {
        let text = |value: &Value| value.as_str().map(String::from);
        self.hosted_domain = self.hosted_domain.take().or(text(&source["hd"]));
        self.username = self.username.take().or(text(&source["preferred_username"]));
        if let Some(email) = text(&source["email"]).filter(|_| source["email_verified"] == true) {
            // Anybody who once had a mailbox can keep a personal Google account under its address.
            let is_personal =
                config.is_google() && self.hosted_domain.is_none() && !is_gmail(&email);
            let place = if is_personal { &mut self.username } else { &mut self.email };
            place.get_or_insert(email);
        }
        let claim = &config.groups_claim;
        match &source[claim] {
            Value::Array(groups) => self.groups.extend(groups.iter().filter_map(text)),
            // ZITADEL maps each role to the organisations that grant it.
            Value::Object(roles) => {
                let granted = roles.iter().filter(|(_, grants)| grants.is_object());
                self.groups.extend(granted.map(|(role, _)| role.clone()));
            }
            group => self.groups.extend(text(group)),
        }
        let is_elsewhere = !source["_claim_names"][claim].is_null()
            || (claim == "groups" && source["hasgroups"] == true);
        self.groups_left_out = (self.groups_left_out || is_elsewhere) && self.groups.is_empty();
    }
}

fn is_gmail(email: &str) -> bool {
    let domain = email.rsplit('@').next().unwrap_or_default();
    ["gmail.com", "googlemail.com"].iter().any(|own| domain.eq_ignore_ascii_case(own))
}

/// The server's own HTTP client, in the shape that the library asks for.
#[derive(Default)]
struct Http(net::Client);

impl Http {
    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, String> {
        let (parts, body) = request.into_parts();
        let url = net::parse_url(&parts.uri.to_string())?;
        if !is_private(&url) {
            return Err(format!("the provider's endpoint at {} is not https", net::host(&url)));
        }
        let request =
            net::Request { method: parts.method, url, headers: parts.headers, body: body.into() };
        let reply = self.0.send(&request, LARGEST_REPLY, Some(LONGEST_WAIT)).await;
        let reply = reply.map_err(|error| error.to_string())?;
        reply.has_more.map_err(|error| error.to_string())?;
        let mut response = HttpResponse::new(reply.body);
        (*response.status_mut(), *response.headers_mut()) = (reply.status, reply.headers);
        Ok(response)
    }
}

impl<'c> AsyncHttpClient<'c> for Http {
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<HttpResponse>> + Send + 'c>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async { self.send(request).await.map_err(io::Error::other) })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sexton_workflow::Role::{Admin, Editor, Viewer};

    use super::*;

    #[test]
    fn google_vouches_only_for_gmail_and_for_the_domain_in_hd() {
        let config = json!({
            "issuer": "https://accounts.google.com", "client_id": "sexton",
            "roles": {
                "admin": ["root@example.com"],
                "editor": ["friend@gmail.com", "subject:7"],
                "viewer": ["@example.com"],
            },
        });
        let config: OidcConfig = serde_json::from_value(config).unwrap();
        for (subject, email, hd, role) in [
            ("1", "staff@example.com", Some("Example.com"), Some(Viewer)),
            ("1", "staff@example.com", None, None),
            ("1", "staff@example.com", Some("example.org"), None),
            ("1", "staff@example.org", Some("example.com"), None),
            ("1", "root@example.com", Some("example.com"), Some(Admin)),
            ("1", "root@example.com", None, None),
            ("1", "friend@gmail.com", None, Some(Editor)),
            ("7", "guest@example.org", None, Some(Editor)),
        ] {
            let mut claims = Claims { subject: subject.into(), ..Claims::default() };
            claims.add(&json!({ "email": email, "email_verified": true, "hd": hd }), &config);
            assert_eq!(config.rights(&claims).map(|it| it.role), role, "{email} with {hd:?}");
        }
    }
}
