//! The authorization code flow of OpenID Connect, with PKCE, a state and a nonce.
//!
//! The server keeps nothing between its two halves: the [`Handshake`] is in the browser's cookie,
//! so any node can finish what another began, and strangers cannot fill a table.

mod config;

use std::io;
use std::pin::Pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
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
use sexton_steps::net;

pub use self::config::{Claims, OidcConfig};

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

/// The groups are among these, under a name that each provider chooses.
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

    /// Where to send the browser, and what it must bring back.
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

    /// Trades the provider's code for what it says of the person.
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
        let verified = verified.into_claims(&client.id_token_verifier(), &handshake.nonce);
        // Its keys may have changed.
        let verified = verified.inspect_err(|_| *self.discovered.lock() = None);
        let verified = verified.context("the ID token is not valid")?;

        let mut claims = Claims { subject: verified.subject().to_string(), ..Claims::default() };
        claims.add(&serde_json::to_value(&verified)?, config);
        // Some providers say who somebody is only here.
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
    fn add(&mut self, said: &Value, config: &OidcConfig) {
        let text = |value: &Value| value.as_str().map(String::from);
        let email = text(&said["email"]).filter(|_| said["email_verified"] == true);
        self.email = self.email.take().or(email);
        self.username = self.username.take().or(text(&said["preferred_username"]));
        let groups = &said[&config.groups_claim];
        self.groups
            .extend(groups.as_array().into_iter().flatten().chain([groups]).filter_map(text));
    }
}

/// The server's own HTTP client, in the shape that the library asks for.
#[derive(Default)]
struct Http(net::Client);

impl Http {
    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, String> {
        let (parts, body) = request.into_parts();
        let url = net::parse_url(&parts.uri.to_string())?;
        if !config::is_private(&url) {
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
