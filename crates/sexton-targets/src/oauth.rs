//! Access tokens for Microsoft 365 mail, by OAuth's client credentials grant.

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde::Deserialize;
use sexton_net::{self as net, Credential, InvalidSetting, Url, header};

use crate::client::{TIMEOUT, failure, final_unless_busy, retry};
use crate::target::required;
use crate::{Delivery, Email};

const SCOPE: &str = "https://outlook.office365.com/.default";
/// A token is replaced this long before it expires.
const MARGIN: SignedDuration = SignedDuration::from_mins(5);

/// An application's request for a token.
#[derive(Clone, PartialEq)]
pub struct Grant {
    pub url: Url,
    client_id: String,
    secret: Credential,
    scope: String,
}

impl Grant {
    /// Returns `None` for a target that has none of the settings of OAuth.
    pub fn of(email: &Email) -> Result<Option<Self>, InvalidSetting> {
        let Email { tenant, client_id, client_secret, client_secret_env, token_url, scope, .. } =
            email;
        let settings = [tenant, client_id, client_secret_env, token_url, scope];
        if client_secret.is_none() && settings.iter().all(|it| it.is_none()) {
            return Ok(None);
        }
        let invalid = InvalidSetting::new;
        let in_name = |c: char| c.is_ascii_alphanumeric() || "-.".contains(c);
        let url = match (tenant.as_deref().map(str::trim), token_url) {
            (Some(_), Some(_)) => {
                return Err(invalid("token_url", "give it or `tenant`, not both"));
            }
            (None, Some(url)) => url.clone(),
            (Some(tenant), None) if tenant.len() > 2 && tenant.chars().all(in_name) => {
                format!("https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token")
            }
            (_, None) => {
                return Err(invalid("tenant", "expected the directory's id or its domain"));
            }
        };
        let url = net::parse_url(&url).map_err(|why| InvalidSetting::new("token_url", why))?;
        if url.scheme() == "http" && !url.host_str().is_some_and(net::is_loopback) {
            return Err(invalid("token_url", "http would send the client secret in the clear"));
        }
        let client_id =
            client_id.as_deref().ok_or_else(|| invalid("client_id", "it is missing"))?;
        Ok(Some(Self {
            url,
            client_id: client_id.trim().into(),
            secret: required("client_secret", client_secret, client_secret_env)?,
            scope: scope.as_deref().unwrap_or(SCOPE).into(),
        }))
    }
}

pub struct Token {
    pub text: Credential,
    /// Whether an earlier try fetched it, so that it may have been revoked since.
    pub is_reused: bool,
}

/// Fetches tokens, and keeps them while they last, as Microsoft throttles a client that does not.
#[derive(Default)]
pub struct Tokens {
    client: net::Client,
    kept: Mutex<Vec<(Grant, Credential, Timestamp)>>,
}

impl Tokens {
    pub async fn get(&self, grant: &Grant) -> Result<Token, Delivery> {
        let now = Timestamp::now();
        {
            let mut kept = self.kept.lock();
            kept.retain(|(.., until)| now < *until);
            if let Some((_, text, _)) = kept.iter().find(|(other, ..)| other == grant) {
                return Ok(Token { text: text.clone(), is_reused: true });
            }
        }
        let Issued { access_token: text, expires_in } = self.fetch(grant).await?;
        let until = now + SignedDuration::from_secs(expires_in.into()) - MARGIN;
        self.kept.lock().push((grant.clone(), text.clone(), until));
        Ok(Token { text, is_reused: false })
    }

    pub fn forget(&self, grant: &Grant) {
        self.kept.lock().retain(|(other, ..)| other != grant);
    }

    async fn fetch(&self, grant: &Grant) -> Result<Issued, Delivery> {
        let Grant { url, client_id, secret: Credential(secret), scope } = grant;
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .append_pair("client_id", client_id)
            .append_pair("client_secret", secret)
            .append_pair("scope", scope)
            .finish();
        let kind = header::HeaderValue::from_static("application/x-www-form-urlencoded");
        let headers = net::HeaderMap::from_iter([(header::CONTENT_TYPE, kind)]);
        let request = net::Request {
            method: net::Method::POST,
            url: url.clone(),
            headers,
            body: form.into(),
        };
        let sent = self.client.send(&request, 64 << 10, Some(TIMEOUT)).await;
        let reply = sent.map_err(|error| retry(error.to_string()))?;
        if !reply.status.is_success() {
            return Err(failure(url, &reply, Some(secret), final_unless_busy));
        }
        // The parser's error is left out, as it may quote the token.
        serde_json::from_slice(&reply.body)
            .map_err(|_| retry(format!("{} answered with no access token", net::host(url))))
    }
}

#[derive(Deserialize)]
struct Issued {
    access_token: Credential,
    #[serde(default)]
    expires_in: u32,
}
