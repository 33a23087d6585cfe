//! The gateway: a command with `models` calls its providers through it, under the run's caps.
//!
//! - No call is sent before its reservation has been committed. Under a cap, the output limit that
//!   is sent never exceeds the grant.
//! - A call's settlement is reported before the command has the end of the reply, so the step's
//!   own end cannot overtake it.
//! - A token is signed with a key that all nodes share, and reservations are in the run's record. So any
//!   node can serve any call, also after a restart.
//! - A call that was sent, and whose usage does not come back, is charged what it reserved.

mod access;
mod body;
mod bounds;
mod events;
mod exchange;
mod refusal;
mod reservation;
mod terms;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};
use ring::hmac;
use sexton_core::{CallAnswer, Input, NodeId, Ticket, WorkflowId};
use sexton_net::{self as net, HeaderMap, Method, StatusCode, one_line};

pub use self::access::Access;
use self::access::Claims;
pub(crate) use self::access::variables;
use self::body::Route;
use self::exchange::Exchange;
use self::refusal::Refusal;
use self::reservation::{Asker, Questions};
use super::{Dialect, Providers};
use crate::descriptors;

/// Where a server has the gateway. A provider's name follows it.
pub const PATH: &str = "/api/v1/gateway";
const LARGEST_REQUEST: usize = 32 << 20;
/// A body is read this far even if it is refused, or the SDK would see a broken connection and retry.
const MAX_DISCARDED: usize = 8 * LARGEST_REQUEST;
const LARGEST_REPLY: usize = 128 << 20;
/// The longest that a provider may send nothing. Usually the command gives up sooner.
const LONGEST_SILENCE: Duration = Duration::from_hours(1);

/// What the gateway needs from the program that it runs in.
#[async_trait]
pub trait Backend: Send + Sync + 'static {
    /// Takes a report for the workflow's next decision. It must not block.
    fn report(&self, workflow: WorkflowId, report: Input);

    /// The same, in the same order, for a report that may wait a moment to share a commit.
    fn report_unhurried(&self, workflow: WorkflowId, report: Input) {
        self.report(workflow, report);
    }

    /// The providers that a project may call; `None` if they cannot be read now.
    async fn providers(&self, project: &str) -> Option<Arc<Providers>>;

    /// The nodes that are alive; `None` if that cannot be read now.
    async fn nodes(&self) -> Option<Vec<NodeId>>;

    /// Keeps the program from stopping while a request is answered; `None` if it takes no more.
    fn hold(&self) -> Option<Arc<()>>;
}

pub struct Gateway {
    key: hmac::Key,
    /// Where commands on this machine reach the server.
    local_url: String,
    client: net::Client,
    questions: Questions,
}

pub struct Request {
    pub method: Method,
    pub provider: String,
    /// What follows the provider's name, such as `v1/messages`.
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
}

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: ResponseBody,
}

pub enum ResponseBody {
    Whole(Bytes),
    /// Dropping it ends the call.
    Events(BoxStream<'static, Bytes>),
}

impl ResponseBody {
    /// Keeps `hold` until the last byte has been written.
    fn holding(self, hold: Arc<()>) -> Self {
        struct Held(Bytes, #[expect(dead_code, reason = "it is only dropped")] Arc<()>);
        impl AsRef<[u8]> for Held {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        let held = move |bytes| Bytes::from_owner(Held(bytes, hold.clone()));
        match self {
            Self::Whole(bytes) => Self::Whole(held(bytes)),
            Self::Events(events) => Self::Events(events.map(held).boxed()),
        }
    }
}

impl Gateway {
    /// `key` signs tokens, and must be the same on every node. Without it, they end with this process.
    pub fn new(key: Option<&str>, local_url: String) -> Self {
        let random: [u8; 40] = ring::rand::generate(&ring::rand::SystemRandom::new())
            .expect("the system has random numbers")
            .expose();
        let (first_ticket, own_key) = random.split_first_chunk().expect("it is long enough");
        Self {
            key: hmac::Key::new(hmac::HMAC_SHA256, key.map_or(own_key, str::as_bytes)),
            local_url,
            client: descriptors::http_client(),
            questions: Questions::new(Ticket::from_le_bytes(*first_ticket)),
        }
    }

    /// Takes the core's answer about a call, once that has been committed.
    pub fn answer(&self, ticket: Ticket, answer: CallAnswer) {
        self.questions.answer(ticket, answer);
    }

    /// Answers a command's request. An error in `body` means that it did not arrive whole.
    pub async fn serve<E>(
        self: Arc<Self>,
        backend: Arc<dyn Backend>,
        request: Request,
        body: impl Stream<Item = Result<Bytes, E>>,
    ) -> Response {
        let claims = self.authorize(&request);
        let body = read_body(body, claims.is_ok()).await;
        let served = async { self.pass_on(backend, claims?, &request, body?).await };
        served.await.unwrap_or_else(|refusal| refusal.response(request.dialect()))
    }

    async fn pass_on(
        self: Arc<Self>,
        backend: Arc<dyn Backend>,
        claims: Claims,
        request: &Request,
        body: Bytes,
    ) -> Result<Response, Refusal> {
        let hold = backend.hold().ok_or(Refusal::Stopping)?;
        let providers = backend.providers(&claims.project).await.ok_or_else(Refusal::busy)?;
        let endpoint = providers.endpoint(&request.provider).map_err(Refusal::Forbidden)?;
        let route = request.route(endpoint.dialect)?;
        let asker = Asker::new(self.clone(), backend, claims);
        let exchange = Exchange { client: &self.client, providers: &providers, endpoint, request };
        let response = match route {
            Some(route) => exchange.call(asker, route, body).await?,
            None => {
                asker.check().await?;
                exchange.look_up(body).await?
            }
        };
        Ok(Response { body: response.body.holding(hold), ..response })
    }
}

impl Request {
    /// The path under a provider's `base_url`.
    fn api_path(&self) -> &str {
        self.path.strip_prefix("v1/").unwrap_or(&self.path)
    }

    /// The dialect that its sender speaks.
    fn dialect(&self) -> Dialect {
        let is_anthropic = self.headers.contains_key("anthropic-version")
            || self.api_path().starts_with("messages");
        if is_anthropic { Dialect::Anthropic } else { Dialect::Openai }
    }

    /// Returns `None` for a request that costs nothing.
    fn route(&self, provider: Dialect) -> Result<Option<Route>, Refusal> {
        let is_model = |path: &str| {
            let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.:".contains(it);
            let name = path.strip_prefix("models/");
            name.is_some_and(|name| name.chars().all(is_plain) && !name.starts_with('.'))
        };
        match (self.method.as_str(), self.api_path(), provider) {
            ("POST", "chat/completions", Dialect::Openai) => Ok(Some(Route::Chat)),
            ("POST", "responses", Dialect::Openai) => Ok(Some(Route::Responses)),
            ("POST", "embeddings", Dialect::Openai) => Ok(Some(Route::Embeddings)),
            ("POST", "messages", Dialect::Anthropic) => Ok(Some(Route::Messages)),
            ("POST", "responses/input_tokens", Dialect::Openai)
            | ("POST", "messages/count_tokens", Dialect::Anthropic)
            | ("GET", "models", _) => Ok(None),
            ("GET", path, _) if is_model(path) => Ok(None),
            (method, path, _) => {
                let offered = match provider {
                    Dialect::Openai => "chat completions, Responses, embeddings",
                    Dialect::Anthropic => "messages",
                };
                Err(Refusal::NotFound(format!(
                    "`{method} /{}` is not passed on to `{}`; {offered}, token counts and the list \
                     of models are",
                    one_line(path, 100),
                    self.provider
                )))
            }
        }
    }
}

async fn read_body<E>(
    chunks: impl Stream<Item = Result<Bytes, E>>,
    is_wanted: bool,
) -> Result<Bytes, Refusal> {
    let (mut chunks, mut body, mut size) = (pin!(chunks), Vec::new(), 0);
    while size <= MAX_DISCARDED
        && let Some(chunk) = chunks.next().await
    {
        let chunk = chunk.map_err(|_| Refusal::invalid("the request did not arrive whole"))?;
        size += chunk.len();
        if is_wanted && size <= LARGEST_REQUEST {
            body.extend_from_slice(&chunk);
        }
    }
    if size > LARGEST_REQUEST { Err(Refusal::TooLarge) } else { Ok(body.into()) }
}
