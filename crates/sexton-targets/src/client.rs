//! Makes one try at delivering a message, and says whether to try again.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use sexton_net::{self as net, InvalidSetting, Mask, StatusCode, Url};

use crate::email::NoReceipts;
use crate::oauth::Tokens;
use crate::{Message, Receipts, Target};

pub const TIMEOUT: Duration = Duration::from_secs(20);

/// How a try ended. No `why` holds a secret of the target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delivery {
    Delivered,
    /// Another try may work. `after` is how long the service asked us to wait.
    Retry {
        after: Option<SignedDuration>,
        why: String,
    },
    /// The service will not accept the message unless the target's settings change.
    Refused {
        why: String,
    },
}

/// A request to a service that takes JSON.
pub struct Post {
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
    /// A secret in the body, to be masked if the service's error quotes it.
    pub secret: Option<String>,
    /// Whether a status other than 2xx means that trying again is useless.
    pub is_final: fn(StatusCode) -> bool,
}

impl Post {
    /// A post to a chat service, whose only secret is its address.
    pub fn to_chat(url: Url, body: &serde_json::Value) -> Self {
        let (headers, body) = (Vec::new(), body.to_string());
        Self { url, headers, body, secret: None, is_final: final_unless_busy }
    }
}

/// The rule for all but webhooks: only timeouts, rate limits and server errors are retried.
pub fn final_unless_busy(status: StatusCode) -> bool {
    !status.is_server_error() && !matches!(status.as_u16(), 408 | 429)
}

/// Delivers messages to targets of any kind.
#[derive(Default)]
pub struct TargetClient {
    client: net::Client,
    tokens: Tokens,
}

impl TargetClient {
    /// Tries once, for 20 seconds at most. Email gets that long for each connection and each
    /// address.
    pub async fn deliver(&self, target: &Target, message: &Message) -> Delivery {
        self.deliver_with(target, message, &NoReceipts).await
    }

    /// As [`deliver`](Self::deliver), but skips the email addresses that an earlier try reached.
    pub async fn deliver_with(
        &self,
        target: &Target,
        message: &Message,
        receipts: &impl Receipts,
    ) -> Delivery {
        if message.resolves && !target.wants_resolves() {
            return Delivery::Delivered;
        }
        // Invalid settings are retried: a missing variable may be set on another node, or after a
        // restart.
        self.try_deliver(target, message, receipts)
            .await
            .unwrap_or_else(|why| retry(why.to_string()))
    }

    async fn try_deliver(
        &self,
        target: &Target,
        message: &Message,
        receipts: &impl Receipts,
    ) -> Result<Delivery, InvalidSetting> {
        let post = match target {
            Target::Webhook(webhook) => webhook.post(message, Timestamp::now())?,
            Target::Slack(slack) => slack.post(message)?,
            Target::Teams(teams) => teams.post(message)?,
            Target::Discord(discord) => discord.post(message)?,
            Target::PagerDuty(pagerduty) => pagerduty.post(message)?,
            Target::Email(email) => return email.deliver(message, receipts, &self.tokens).await,
        };
        Ok(self.send(post).await.unwrap_or_else(retry))
    }

    async fn send(&self, post: Post) -> Result<Delivery, String> {
        let Post { url, headers, body, secret, is_final } = post;
        let mut request = net::Request::post_json(url, body);
        for (name, value) in headers {
            let value = value.try_into().map_err(|_| format!("`{name}` cannot be a header"))?;
            request.headers.insert(name, value);
        }
        let sent = self.client.send(&request, 16 << 10, Some(TIMEOUT)).await;
        let reply = sent.map_err(|error| error.to_string())?;
        Ok(match reply.status.is_success() {
            true => Delivery::Delivered,
            false => failure(&request.url, &reply, secret.as_deref(), is_final),
        })
    }
}

/// What a reply other than 2xx means for the message.
pub fn failure(
    url: &Url,
    reply: &net::Reply,
    secret: Option<&str>,
    is_final: fn(StatusCode) -> bool,
) -> Delivery {
    // Error pages often repeat the path or the query, which may be the secret.
    let (path, query) = (url.path().trim_matches('/'), url.query().unwrap_or_default());
    let values = query.split('&').filter_map(|pair| Some(pair.split_once('=')?.1));
    let parts = path.split('/').chain(values).filter(|part| part.len() >= 8);
    let mask = Mask::new([url.as_str(), path].into_iter().chain(parts).chain(secret));
    let why = net::refusal(url, reply.status, &reply.body, &mask);
    match is_final(reply.status) {
        true => Delivery::Refused { why },
        false => Delivery::Retry { after: net::retry_after(&reply.headers), why },
    }
}

pub fn retry(why: String) -> Delivery {
    Delivery::Retry { after: None, why }
}
