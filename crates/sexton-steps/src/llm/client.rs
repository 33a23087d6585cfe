//! Sends an `llm` step's request to its provider, and notes what each try may have cost.

use jiff::SignedDuration;
use serde_json::Value;
use sexton_net::{self as net, Mask, StatusCode, Url};
use sexton_workflow::Usage;

use super::endpoint::Endpoint;
use super::error::ProviderError;
use super::request::ModelRequest;
use super::{LARGEST_REPLY, MAX_ADAPTATIONS};
use crate::job::Failure;
use crate::{Link, Stream, descriptors};

pub struct ProviderClient<'a> {
    pub client: &'a net::Client,
    pub endpoint: &'a Endpoint,
    pub mask: &'a Mask,
}

pub struct Reply {
    url: Url,
    pub status: StatusCode,
    pub retry_after: Option<SignedDuration>,
    /// False if the provider says that the same request will never pass.
    pub may_repeat: bool,
    pub body: Vec<u8>,
    /// Null if the body is not JSON.
    pub json: Value,
    pub error: Option<ProviderError>,
}

impl ProviderClient<'_> {
    /// Sends the request, and adapts and resends it for as long as the provider rejects its form.
    pub async fn call(
        &self,
        request: &mut ModelRequest<'_>,
        limit: &mut u64,
        link: &dyn Link,
        usage: &mut Option<Usage>,
    ) -> Result<Reply, Failure> {
        for _ in 0..MAX_ADAPTATIONS {
            let reply = self.post(request.call_request(*limit), usage).await?;
            let is_free = request.api.reported_usage(&reply.json).is_none();
            let Some(error) = reply.error.as_ref().filter(|_| is_free) else {
                return Ok(reply);
            };
            let Some(how) = request.adapt(error, limit) else { return Ok(reply) };
            let said = self.quote(&reply, &error.message);
            link.log(Stream::System, format!("{said}\nAsking again {how}.\n"));
        }
        self.post(request.call_request(*limit), usage).await
    }

    /// Describes a reply for a message, with any credentials that it quotes masked.
    pub fn quote(&self, reply: &Reply, words: &str) -> String {
        let words = self.endpoint.mask.text(&self.mask.text(words));
        net::refusal(&reply.url, reply.status, words.as_bytes(), self.mask)
    }

    async fn post(
        &self,
        (path, body): (&str, Value),
        usage: &mut Option<Usage>,
    ) -> Result<Reply, Failure> {
        let post = self.endpoint.post(path, body.to_string());
        let reply = loop {
            *usage = None;
            let error = match self.client.send(&post, LARGEST_REPLY, None).await {
                Ok(reply) => break reply,
                Err(error) => error,
            };
            // Set before any wait, so that a step which is stopped meanwhile is not charged.
            *usage = (!error.was_sent).then(Usage::default);
            if !descriptors::ran_out_connecting(&error) {
                return Err(Failure::new("model_error", error.to_string()));
            }
            descriptors::back_off(error).await;
        };
        let (status, retry_after) = (reply.status, net::retry_after(&reply.headers));
        let may_repeat = reply.headers.get("x-should-retry").is_none_or(|said| said != "false");
        let json = serde_json::from_slice(&reply.body).unwrap_or_default();
        let error = ProviderError::of(status, &json, &reply.body);
        if error.is_some() && ProviderError::is_free(status) {
            *usage = Some(Usage::default());
        }
        let bad = |why: String| Failure::new("bad_reply", why);
        match reply.has_more {
            Ok(true) if status.is_success() => {
                Err(bad(format!("the reply is larger than {} MiB", LARGEST_REPLY >> 20)))
            }
            Err(error) if status.is_success() => Err(bad(error.to_string())),
            _ => {
                let (url, body) = (post.url, reply.body);
                Ok(Reply { url, status, retry_after, may_repeat, body, json, error })
            }
        }
    }
}
