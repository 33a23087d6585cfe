//! One of a command's calls, from its reservation to its settlement.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use serde_json::Value;
use sexton_core::{Call, CallAnswer, CallRequest, Rates, Settlement};
use sexton_net::{self as net, HeaderMap, OpenReply, Reply};
use sexton_workflow::{Cost, Usage};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;

use super::body::{CallBody, Route};
use super::events::{self, Relay};
use super::terms::{Terms, note};
use super::{Asker, LARGEST_REPLY, LONGEST_SILENCE, Refusal, Request, Response, ResponseBody};
use crate::llm::endpoint::Endpoint;
use crate::llm::error::ProviderError;
use crate::llm::prices::HOUR_CACHE_FACTOR;
use crate::llm::{MAX_ADAPTATIONS, count};
use crate::{Providers, descriptors, offload};

/// What a command may tell the provider besides its body. No header chooses the account.
const REQUEST_HEADERS: [&str; 5] =
    ["anthropic-beta", "anthropic-version", "openai-beta", "http-referer", "x-title"];
const QUERY_PARAMETERS: [&str; 4] = ["beta", "limit", "after_id", "before_id"];
/// The headers of a reply that are passed on, by how their names begin.
const REPLY_HEADERS: [&str; 7] = [
    "anthropic-ratelimit-",
    "content-type",
    "request-id",
    "retry-after",
    "x-ratelimit-",
    "x-request-id",
    "x-should-retry",
];
const LONGEST_DESCRIPTOR_WAIT: Duration = Duration::from_secs(30);
/// Parsed JSON can take many times its size, so few bodies of more than this are parsed at once.
const LARGE_BODY: usize = 1 << 20;
static PARSING: Semaphore = Semaphore::const_new(2);

pub(super) struct Exchange<'a> {
    pub client: &'a net::Client,
    pub providers: &'a Arc<Providers>,
    pub endpoint: &'a Endpoint,
    pub request: &'a Request,
}

async fn parse<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    let _permit = if bytes > LARGE_BODY { PARSING.acquire().await.ok() } else { None };
    offload::if_large(bytes, work)
}

impl Exchange<'_> {
    /// Passes on a request that costs nothing.
    pub async fn look_up(&self, body: Bytes) -> Result<Response, Refusal> {
        let _descriptor = descriptor().await?;
        let mut request = self.post(self.request.api_path(), String::new());
        (request.method, request.body) = (self.request.method.clone(), body);
        let reply = self.client.send(&request, LARGEST_REPLY, Some(LONGEST_SILENCE)).await;
        let reply = reply.map_err(|error| Refusal::Provider(error.to_string()))?;
        match broken(&reply) {
            Some(why) => Err(Refusal::Provider(why)),
            None => Ok(self.respond(!reply.status.is_success(), reply)),
        }
    }

    pub async fn call(
        &self,
        mut asker: Asker,
        route: Route,
        text: Bytes,
    ) -> Result<Response, Refusal> {
        let mut body = parse(text.len(), move || CallBody::read(route, &text)).await?;
        let descriptor = descriptor().await?;
        let mut terms = self.reserve(&mut asker, route, &body).await?;
        if let Some(rates) = terms.call.rates.filter(|_| terms.grant.caps_cost)
            && self.endpoint.is_openrouter()
        {
            body.set_max_price(rates);
        }
        let (mut field, mut adaptations) = (self.endpoint.limit_field(), 0);
        let (reply, json, error) = loop {
            if let Some(limit) = terms.limit {
                body.set_limit(limit / body.choices, field);
            }
            let mut open = self.send(&mut asker, body.text()).await?;
            if body.is_streamed && open.status.is_success() && !is_json(&open.headers) {
                // The headers are dropped, as they would keep a whole buffer for each stream.
                let (status, mut headers) = (open.status, passed_on(&take(&mut open.headers)));
                // Without this, nginx holds the events back.
                headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
                let (sender, mut events) = mpsc::channel(1);
                let events = stream::poll_fn(move |context| events.poll_recv(context)).boxed();
                let relay = Relay {
                    providers: self.providers.clone(),
                    provider: self.request.provider.clone(),
                    hides_usage: body.hides_usage,
                    terms,
                    asker,
                    _descriptor: descriptor,
                };
                tokio::spawn(events::relay(relay, open, sender));
                return Ok(Response { status, headers, body: ResponseBody::Events(events) });
            }
            let Ok(reply) = timeout(LONGEST_SILENCE, open.read(LARGEST_REPLY)).await else {
                return Err(fail(&mut asker, None, SILENT.into()).await);
            };
            let json = parse(reply.body.len(), || read_reply(route, &reply.body)).await;
            let error = ProviderError::of(reply.status, &json, &reply.body);
            adaptations += 1;
            // Only what the gateway has put into the request is changed.
            let is_adapted = error.as_ref().is_some_and(|error| {
                let may_adapt = terms.limit.is_some() && adaptations <= MAX_ADAPTATIONS;
                may_adapt
                    && error.is_about_request()
                    && json["usage"].is_null()
                    && (terms.lower_default_limit(error, body.choices)
                        || (route == Route::Chat
                            && self.endpoint.adapt_limit_field(&mut field, error)))
            });
            if !is_adapted {
                break (reply, json, error);
            }
        };
        drop(body);
        self.finish(asker, terms, reply, json, error).await
    }

    async fn reserve(
        &self,
        asker: &mut Asker,
        route: Route,
        body: &CallBody,
    ) -> Result<Terms, Refusal> {
        let (bounds, (output_tokens, least_output_tokens)) = (&body.bounds, body.output_tokens());
        let (mut input_tokens, mut hidden) = (bounds.input_tokens, bounds.hidden.as_ref());
        let mut can_count =
            self.endpoint.count_tokens && route != Route::Embeddings && bounds.unbounded.is_none();
        let surcharge = bounds.surcharge.as_ref().or(bounds.unbounded.as_ref());
        let (call, grant, caps_output) = loop {
            let rates = self.endpoint.worst_rates(&body.model, input_tokens);
            let factor = if bounds.has_hour_cache { HOUR_CACHE_FACTOR } else { 1 };
            let rates = rates.map(|it| Rates { input: Cost(it.input.0 * factor), ..it });
            let call = Call {
                model: format!("{}/{}", self.request.provider, body.model),
                input_tokens,
                output_tokens,
                least_output_tokens,
                rates: rates.filter(|_| surcharge.is_none()),
            };
            let unbounded = bounds.unbounded.as_ref().or(hidden);
            let is_bounded = unbounded.is_none() && !(bounds.has_images && can_count);
            let request = CallRequest::Reserve { call: call.clone(), is_bounded, can_count };
            match (asker.reserve(request).await?, surcharge, unbounded) {
                (CallAnswer::Granted { grant, caps_output, .. }, ..) => {
                    break (call, grant, caps_output);
                }
                (CallAnswer::Count, ..) if can_count => {
                    let text = parse(input_tokens as usize, || body.count_text()).await;
                    let request = self.post(route.api().count_path(), text);
                    if let Some(counted) = count(self.client, request).await {
                        (input_tokens, hidden) = (counted, None);
                    }
                    can_count = false;
                }
                (CallAnswer::NoPrice(_), Some(part), _) => {
                    return Err(Refusal::Invalid(format!(
                        "the cost of a call with {part} cannot be bounded, so the cost cap could not hold"
                    )));
                }
                (CallAnswer::NoPrice(why), ..) => return Err(Refusal::Invalid(why)),
                (CallAnswer::Unbounded, _, Some(part)) => {
                    let why = match bounds.unbounded {
                        Some(_) => "",
                        None => ", as the provider did not count it",
                    };
                    return Err(Refusal::Invalid(format!(
                        "the input of a call with {part} cannot be bounded{why}, so the cap could not hold"
                    )));
                }
                (CallAnswer::OverBudget(why), ..) => return Err(Refusal::OverBudget(why)),
                _ => return Err(Refusal::ended()),
            }
        };
        let own = body.limit.map(|limit| limit * body.choices);
        let limit = own.unwrap_or(u64::MAX).min(grant.output_tokens);
        let limit = Some(limit).filter(|_| caps_output && route != Route::Embeddings);
        Ok(Terms {
            route,
            model: body.model.clone(),
            call,
            grant,
            limit,
            has_own_limit: own.is_some(),
        })
    }

    fn post(&self, path: &str, body: String) -> net::Request {
        let mut post = self.endpoint.post(path, body);
        for name in REQUEST_HEADERS.into_iter().filter(|it| self.request.headers.contains_key(*it))
        {
            post.headers.remove(name);
            for value in self.request.headers.get_all(name) {
                post.headers.append(name, value.clone());
            }
        }
        let query = url::form_urlencoded::parse(self.request.query.as_bytes());
        for (name, value) in query.filter(|(name, _)| QUERY_PARAMETERS.contains(&&**name)) {
            post.url.query_pairs_mut().append_pair(&name, &value);
        }
        post
    }

    async fn send(&self, asker: &mut Asker, body: String) -> Result<OpenReply, Refusal> {
        let post = self.post(self.request.api_path(), body);
        asker.mark_sent();
        let (usage, why) = match timeout(LONGEST_SILENCE, self.client.open(&post, None)).await {
            Ok(Ok(open)) => return Ok(open),
            Ok(Err(error)) => ((!error.was_sent).then(Usage::default), error.to_string()),
            Err(_) => (None, SILENT.into()),
        };
        Err(fail(asker, usage, why).await)
    }

    /// Settles a call whose whole reply has been read, and passes that on.
    async fn finish(
        &self,
        mut asker: Asker,
        terms: Terms,
        reply: Reply,
        json: Value,
        error: Option<ProviderError>,
    ) -> Result<Response, Refusal> {
        if let Some(why) = broken(&reply).filter(|_| reply.status.is_success()) {
            return Err(fail(&mut asker, None, why).await);
        }
        let mut settlement = terms.settlement(self.endpoint, &json);
        if let Some(error) = &error {
            if settlement.usage.is_none() || !reply.status.is_success() {
                let usage = ProviderError::is_free(reply.status).then(Usage::default);
                let is_cut = terms.is_lowered() && error.wants_higher_limit();
                let cut = is_cut.then(|| terms.call.clone());
                settlement = Settlement { usage, cut, ..Settlement::default() };
            }
            let said = masked(self.providers, self.endpoint, &error.message);
            settlement.note = Some(note(&format!("HTTP {}: {said}", reply.status.as_u16())));
        }
        let is_cut = settlement.cut.is_some();
        asker.settle(settlement).await;
        if is_cut {
            let why = "the reply was cut short by what was left of the budget or allowance";
            return Err(Refusal::OverBudget(why.into()));
        }
        Ok(self.respond(error.is_some(), reply))
    }

    fn respond(&self, is_error: bool, reply: Reply) -> Response {
        let body = match is_error {
            true => {
                masked(self.providers, self.endpoint, &String::from_utf8_lossy(&reply.body)).into()
            }
            false => reply.body.into(),
        };
        let (status, headers) = (reply.status, passed_on(&reply.headers));
        Response { status, headers, body: ResponseBody::Whole(body) }
    }
}

pub(super) const SILENT: &str = "the provider sent nothing for an hour";

/// Hides the credentials that a provider's error may quote.
pub(super) fn masked(providers: &Providers, endpoint: &Endpoint, text: &str) -> String {
    endpoint.mask.text(&providers.mask.text(text))
}

/// Settles a call that has had no whole reply.
async fn fail(asker: &mut Asker, usage: Option<Usage>, why: String) -> Refusal {
    asker.settle(Settlement { usage, note: Some(note(&why)), ..Settlement::default() }).await;
    Refusal::Provider(why)
}

/// Reserves the descriptor for the connection to the provider.
async fn descriptor() -> Result<tokio::sync::SemaphorePermit<'static>, Refusal> {
    let none = |_| Refusal::Unavailable("the server is at its limit of open files".into());
    timeout(LONGEST_DESCRIPTOR_WAIT, descriptors::reserve(1)).await.map_err(none)
}

fn broken(reply: &Reply) -> Option<String> {
    match &reply.has_more {
        Ok(false) => None,
        Ok(true) => Some(format!("the reply is larger than {} MiB", LARGEST_REPLY >> 20)),
        Err(error) => Some(error.to_string()),
    }
}

fn is_json(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"))
}

fn passed_on(headers: &HeaderMap) -> HeaderMap {
    let is_passed = |name: &str| REPLY_HEADERS.iter().any(|start| name.starts_with(start));
    let passed = headers.iter().filter(|(name, _)| is_passed(name.as_str()));
    passed.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// Parses a reply; null if it is not JSON. Embeddings are skipped, and their usage gets a chat's form.
fn read_reply(route: Route, body: &[u8]) -> Value {
    #[derive(Default, serde::Deserialize, serde::Serialize)]
    #[serde(default)]
    struct Embeddings {
        model: Value,
        usage: Value,
        error: Value,
    }
    if route != Route::Embeddings {
        return serde_json::from_slice(body).unwrap_or_default();
    }
    let mut reply: Embeddings = serde_json::from_slice(body).unwrap_or_default();
    if let Some(usage) = reply.usage.as_object_mut() {
        let total = usage.get("total_tokens").cloned().unwrap_or_default();
        usage.entry("prompt_tokens").or_insert(total);
        usage.insert("completion_tokens".into(), 0.into());
    }
    serde_json::to_value(reply).unwrap_or_default()
}
