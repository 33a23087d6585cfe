//! One request and its reply.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, StatusCode, Uri};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::connect::{Connection, LONGEST_CONNECT, connect};
use super::pool::Pool;
use super::{Cause, host};

const AGENT: HeaderValue = HeaderValue::from_static(concat!("sexton/", env!("CARGO_PKG_VERSION")));

/// A keep-alive client that never repeats a request and follows no redirect.
///
/// A request drives its own connection. That takes under half the work of a client that hands each
/// request to a task behind layers for redirects and retries, which a burst notices.
#[derive(Default)]
pub struct Client(Pool);

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Debug)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// As much of it as came and was wanted.
    pub body: Vec<u8>,
    /// Whether the body was longer than was wanted, or why it broke off.
    pub has_more: Result<bool, Error>,
}

/// Why a request got no whole reply. It names only the host, as a URL may be a secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Whether the other end may have got the request.
    pub was_sent: bool,
    message: String,
}

impl Error {
    fn new(was_sent: bool, url: &Url, cause: impl Into<Cause>) -> Self {
        let what = if was_sent { "no whole reply came from" } else { "cannot connect to" };
        let cause = cause.into();
        let mut innermost: &dyn std::error::Error = &*cause;
        while let Some(source) = innermost.source() {
            innermost = source;
        }
        Self { was_sent, message: format!("{what} {}: {innermost}", host(url)) }
    }
}

impl Client {
    /// Reads at most `limit` bytes of the reply's body, and takes at most `patience` in all.
    pub async fn send(
        &self,
        request: &Request,
        limit: usize,
        patience: Option<Duration>,
    ) -> Result<Reply, Error> {
        let (url, mut reply) = (&request.url, None);
        let exchange = self.exchange(request, limit, &mut reply);
        let timed_out = async {
            match patience {
                Some(patience) => tokio::time::sleep(patience).await,
                None => std::future::pending().await,
            }
        };
        let ended = tokio::select! {
            biased;
            ended = exchange => ended,
            () = timed_out => Err(Error::new(true, url, "operation timed out")),
        };
        match (reply, ended) {
            (Some(reply), has_more) => Ok(Reply { has_more, ..reply }),
            (None, ended) => Err(ended.err().unwrap_or_else(|| Error::new(true, url, "no reply"))),
        }
    }

    /// Fills `reply` as it comes, so that a failure leaves what came before it.
    async fn exchange(
        &self,
        request: &Request,
        limit: usize,
        reply: &mut Option<Reply>,
    ) -> Result<bool, Error> {
        let url = &request.url;
        let name = [url.scheme(), "://", &url[Position::BeforeHost..Position::AfterPort]].concat();
        let origin = self.0.origin(&name);
        let _turn = origin.turn().await;
        let unsent = |cause| Error::new(false, url, cause);
        let mut connection = match origin.take() {
            Some(connection) => connection,
            // Boxed, to keep every request's future small.
            None => Box::pin(open(&name)).await.map_err(unsent)?,
        };
        let message = request.message(&name, &connection).map_err(unsent)?;
        let response = connection.sender.send_request(message);
        let mut reading = std::pin::pin!(async {
            let (head, mut rest) = response.await?.into_parts();
            let (status, headers) = (head.status, head.headers);
            let Reply { body, .. } =
                reply.insert(Reply { status, headers, body: Vec::new(), has_more: Ok(false) });
            while let Some(frame) = rest.frame().await {
                let (chunk, room) = (frame?.into_data().unwrap_or_default(), limit - body.len());
                body.extend_from_slice(&chunk[..chunk.len().min(room)]);
                if chunk.len() > room {
                    return Ok(true);
                }
            }
            Ok::<_, hyper::Error>(false)
        });
        let has_more = tokio::select! {
            biased;
            _ = &mut connection.driver => {
                // What it has read is still delivered, and so is its error.
                drop(connection);
                reading.await
            }
            has_more = &mut reading => {
                if matches!(has_more, Ok(false)) {
                    origin.put(connection);
                }
                has_more
            }
        };
        has_more.map_err(|error| Error::new(true, url, error))
    }
}

async fn open(origin: &str) -> Result<Connection, Cause> {
    let connection = tokio::time::timeout(LONGEST_CONNECT, connect(origin.parse()?)).await;
    connection.map_err(|_| "operation timed out")?
}

impl Request {
    pub fn post_json(url: Url, body: String) -> Self {
        let json = HeaderValue::from_static("application/json");
        let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, json)]);
        Self { method: Method::POST, url, headers, body: body.into() }
    }

    fn message(
        &self,
        origin: &str,
        connection: &Connection,
    ) -> Result<hyper::Request<Full<Bytes>>, Cause> {
        let Self { method, url, .. } = self;
        let mut message = hyper::Request::new(Full::new(self.body.clone()));
        let path = &url[Position::BeforePath..Position::AfterQuery];
        *message.method_mut() = method.clone();
        *message.uri_mut() = match connection.proxy {
            Some(_) => Uri::try_from([origin, path].concat())?,
            None => Uri::try_from(path)?,
        };
        let headers = message.headers_mut();
        headers.reserve(self.headers.len() + 4);
        self.headers.iter().for_each(|(name, value)| _ = headers.append(name, value.clone()));
        let host = HeaderValue::try_from(&url[Position::BeforeHost..Position::AfterPort])?;
        headers.entry(header::HOST).or_insert(host);
        headers.entry(header::USER_AGENT).or_insert(AGENT);
        headers.entry(header::ACCEPT).or_insert(HeaderValue::from_static("*/*"));
        // Many servers refuse these without a length.
        if self.body.is_empty() && matches!(*method, Method::POST | Method::PUT | Method::PATCH) {
            headers.insert(header::CONTENT_LENGTH, HeaderValue::from_static("0"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            let pair = [url.username(), ":", url.password().unwrap_or_default()].concat();
            let pair = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>());
            headers.entry(header::AUTHORIZATION).or_insert(format!("Basic {pair}").try_into()?);
        }
        if let Some(Some(credentials)) = &connection.proxy {
            headers.entry(header::PROXY_AUTHORIZATION).or_insert(credentials.clone());
        }
        Ok(message)
    }
}
