//! Sends one HTTP request and reads its reply.
//!
//! - A request is sent at most once, and redirects are not followed. [`Error::was_sent`] tells the
//!   caller whether trying again is safe.
//! - A reply's body is kept only up to the caller's limit, even when it is compressed.
//! - If the body breaks off, the status and headers are still returned: see [`Reply::has_more`].
//! - Errors name only the host, as the rest of a URL may be a secret.

use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use foldhash::fast::FixedState;
use percent_encoding::percent_decode_str;
use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use tokio::sync::{Semaphore, SemaphorePermit};
use url::Url;

use super::{body, host, install_tls};

/// How long an idle connection is kept: less than common servers keep it (2 s and up). A request on
/// a connection that the server is closing fails, and cannot safely be sent again.
const IDLE_TIMEOUT: Duration = Duration::from_millis(1500);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// The most headers in a reply. Room for all of them is allocated for every reply, but the default
/// of 100 is too few for some sites.
const MAX_HEADERS: usize = 256;

/// A keep-alive client that never repeats a request and follows no redirect.
#[derive(Default)]
pub struct Client {
    plain: OnceLock<reqwest::Client>,
    /// The client for `https`. It is separate because loading the system's root certificates takes
    /// milliseconds, and fails if there are none.
    secure: OnceLock<reqwest::Client>,
    /// Held while a client is built, so that a burst of requests loads the certificates only once.
    building: parking_lot::Mutex<()>,
    bursts: BurstLimiter,
    closes_connections: bool,
}

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Debug)]
pub struct Reply {
    pub status: StatusCode,
    /// The headers as the server sent them, so `Content-Length` is that of the compressed body.
    pub headers: HeaderMap,
    /// The decompressed body, up to the caller's limit or to where it broke off.
    pub body: Vec<u8>,
    /// `Ok(true)` if the body was cut at the limit, and an error if it broke off.
    pub has_more: Result<bool, Error>,
}

/// A reply whose body is still to come.
pub struct OpenReply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    response: Response,
}

impl OpenReply {
    /// The next bytes of the body, as they were sent; `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        self.response.chunk().await.map_err(|error| Error::of(self.response.url(), error))
    }

    /// Reads the whole body, of which it keeps at most `limit` bytes.
    pub async fn read(self, limit: usize) -> Reply {
        let (Self { status, headers, mut response }, mut body) = (self, Vec::new());
        let (read, url) = (read(&mut response, &mut body, limit).await, response.url());
        let has_more = match (read, body::decompress(&headers, &mut body, limit)) {
            (Err(error), _) => Err(Error::of(url, error)),
            // A compressed body that was cut at the limit cannot end properly.
            (Ok(true), _) => Ok(true),
            (Ok(false), decompressed) => decompressed.map_err(|why| Error::new(true, url, &why)),
        };
        Reply { status, headers, body, has_more }
    }
}

/// Why a request got no complete reply.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Whether the other end may have got the request.
    pub was_sent: bool,
    /// The `errno` behind the failure, if a system call caused it.
    pub os_error: Option<i32>,
    message: String,
}

impl Error {
    fn new(was_sent: bool, url: &Url, cause: &str) -> Self {
        let what = if was_sent { "no whole reply came from" } else { "cannot connect to" };
        Self { was_sent, os_error: None, message: format!("{what} {}: {cause}", host(url)) }
    }

    fn of(url: &Url, error: reqwest::Error) -> Self {
        let (was_sent, error) = (!error.is_connect() && !error.is_builder(), error.without_url());
        let cause = root_cause(&error);
        let os_error = cause.downcast_ref().and_then(std::io::Error::raw_os_error);
        Self { os_error, ..Self::new(was_sent, url, &cause.to_string()) }
    }
}

fn root_cause(error: &reqwest::Error) -> &(dyn std::error::Error + 'static) {
    let mut innermost: &(dyn std::error::Error + 'static) = error;
    while let Some(source) = innermost.source() {
        innermost = source;
    }
    innermost
}

impl Client {
    /// A client that closes each connection after its request, and so holds no idle descriptor.
    pub fn without_keep_alive() -> Self {
        Self { closes_connections: true, ..Self::default() }
    }

    /// Sends the request. `limit` caps the bytes of the reply's body, both before and after
    /// decompressing, and `timeout` covers the whole exchange.
    pub async fn send(
        &self,
        request: &Request,
        limit: usize,
        timeout: Option<Duration>,
    ) -> Result<Reply, Error> {
        let url = &request.url;
        let _permit = self.bursts.acquire(url).await;
        Ok(self.open(request, timeout).await?.read(limit).await)
    }

    /// Sends the request at once, and returns as soon as the reply's head has come.
    pub async fn open(
        &self,
        request: &Request,
        timeout: Option<Duration>,
    ) -> Result<OpenReply, Error> {
        let url = &request.url;
        let client = self.for_url(url).map_err(|error| {
            Error::new(false, url, &format!("cannot set up TLS: {}", root_cause(&error)))
        })?;
        let sent = client.execute(request.to_reqwest(timeout)).await;
        let mut response = sent.map_err(|error| Error::of(url, error))?;
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        Ok(OpenReply { status, headers, response })
    }

    fn for_url(&self, url: &Url) -> reqwest::Result<&reqwest::Client> {
        let is_secure = url.scheme() == "https";
        let kept = if is_secure { &self.secure } else { &self.plain };
        if let Some(client) = kept.get() {
            return Ok(client);
        }
        let _building = self.building.lock();
        if let Some(client) = kept.get() {
            return Ok(client);
        }
        let client = build(is_secure || has_secure_proxy(), self.closes_connections)?;
        Ok(kept.get_or_init(|| client))
    }
}

fn build(needs_roots: bool, closes_connections: bool) -> reqwest::Result<reqwest::Client> {
    install_tls();
    let builder = reqwest::Client::builder()
        .user_agent(concat!("sexton/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .http1_only()
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .pool_max_idle_per_host(if closes_connections { 0 } else { usize::MAX })
        // Old servers and appliances send these, and curl and browsers accept them.
        .http1_allow_obsolete_multiline_headers_in_responses(true)
        .http1_allow_spaces_after_header_name_in_responses(true)
        .http1_ignore_invalid_headers_in_responses(true)
        .http1_max_headers(MAX_HEADERS);
    // The default gives up on a server that takes 30 seconds to start reading a large body.
    #[cfg(target_os = "linux")]
    let builder = builder.tcp_user_timeout(None);
    if needs_roots { builder } else { builder.tls_certs_only([]) }.build()
}

/// Whether plain requests go through a proxy that is itself reached over TLS.
fn has_secure_proxy() -> bool {
    let names = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
    names.into_iter().any(|name| std::env::var(name).is_ok_and(|url| url.starts_with("https:")))
}

/// Reads up to `limit` bytes into `body`, and says whether there were more.
async fn read(response: &mut Response, body: &mut Vec<u8>, limit: usize) -> reqwest::Result<bool> {
    while let Some(chunk) = response.chunk().await? {
        let room = limit - body.len();
        body.extend_from_slice(&chunk[..chunk.len().min(room)]);
        if chunk.len() > room {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Makes a burst of requests to one host share a few connections, instead of opening one each. It
/// is not a hard limit: a request that gets no permit within 25 ms goes ahead without one.
struct BurstLimiter(Vec<Semaphore>);

impl Default for BurstLimiter {
    fn default() -> Self {
        Self((0..Self::BUCKETS).map(|_| Semaphore::new(Self::PERMITS)).collect())
    }
}

impl BurstLimiter {
    /// Hosts are hashed to buckets. With this many, two busy hosts seldom share a bucket.
    const BUCKETS: usize = 256;
    const PERMITS: usize = 16;
    const LONGEST_WAIT: Duration = Duration::from_millis(25);

    async fn acquire(&self, url: &Url) -> Option<SemaphorePermit<'_>> {
        let hash = FixedState::default().hash_one((url.host_str(), url.port()));
        let bucket = &self.0[hash as usize % Self::BUCKETS];
        tokio::time::timeout(Self::LONGEST_WAIT, bucket.acquire()).await.ok()?.ok()
    }
}

impl Request {
    pub fn post_json(url: Url, body: String) -> Self {
        let json = HeaderValue::from_static("application/json");
        let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, json)]);
        Self { method: Method::POST, url, headers, body: body.into() }
    }

    fn to_reqwest(&self, timeout: Option<Duration>) -> reqwest::Request {
        let (mut url, mut headers) = (self.url.clone(), self.headers.clone());
        // Not left to reqwest, which would send it beside a step's own `Authorization`.
        if let Some(credentials) = take_credentials(&mut url) {
            headers.entry(header::AUTHORIZATION).or_insert(credentials);
        }
        // Many servers refuse these methods without a `Content-Length`.
        if self.body.is_empty() && matches!(self.method, Method::POST | Method::PUT | Method::PATCH)
        {
            headers.insert(header::CONTENT_LENGTH, HeaderValue::from_static("0"));
        }
        let mut message = reqwest::Request::new(self.method.clone(), url);
        *message.headers_mut() = headers;
        *message.body_mut() = Some(self.body.clone().into());
        *message.timeout_mut() = timeout;
        message
    }
}

/// Removes `user:password@` from a URL, and returns it as an `Authorization` header.
pub fn take_credentials(url: &mut Url) -> Option<HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = [url.username(), ":", url.password().unwrap_or_default()].concat();
    let pair = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>());
    url.set_password(None).and(url.set_username("")).ok()?;
    format!("Basic {pair}").try_into().ok()
}
