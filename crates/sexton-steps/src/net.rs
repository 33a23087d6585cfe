//! What every outgoing HTTP request shares: steps, model calls and messages to targets.

use std::error::Error;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use jiff::SignedDuration;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode, Url};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::Mask;

/// Shorter than the keep-alive of common servers (2 s and up). A request that meets a closing
/// connection fails, because it cannot safely be sent again.
const IDLE: Duration = Duration::from_millis(1500);
const CONNECT: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(24);

/// Keep-alive clients that never repeat a request and follow no redirect.
#[derive(Default)]
pub struct Clients {
    plain: OnceLock<Client>,
    /// Apart, as loading the system's roots takes milliseconds, and fails where there are none.
    tls: OnceLock<Client>,
    lanes: Lanes,
}

/// Lets a burst to one host share a few connections, where each request would otherwise open its
/// own. It limits nothing: a request that finds them all busy for a moment goes ahead anyway.
struct Lanes([Semaphore; 16]);

impl Lanes {
    const WIDTH: usize = 16;
    const LONGEST_WAIT: Duration = Duration::from_millis(25);
}

impl Default for Lanes {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Semaphore::new(Self::WIDTH)))
    }
}

impl Clients {
    /// Hold the result until the reply has been read.
    pub async fn turn(&self, url: &Url) -> Option<SemaphorePermit<'_>> {
        let hash =
            BuildHasherDefault::<DefaultHasher>::default().hash_one((url.host_str(), url.port()));
        let lane = &self.lanes.0[hash as usize % self.lanes.0.len()];
        tokio::time::timeout(Lanes::LONGEST_WAIT, lane.acquire()).await.ok()?.ok()
    }

    pub fn for_url(&self, url: &Url) -> Result<&Client, String> {
        let tls = url.scheme() == "https";
        let cell = if tls { &self.tls } else { &self.plain };
        if let Some(client) = cell.get() {
            return Ok(client);
        }
        // One at a time, so that a burst does not load the roots once on every thread.
        static BUILDING: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _turn = BUILDING.lock();
        if let Some(client) = cell.get() {
            return Ok(client);
        }
        install_tls();
        let builder = Client::builder()
            .user_agent(concat!("sexton/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT)
            .pool_idle_timeout(IDLE);
        let built = if tls { builder } else { builder.tls_certs_only([]) }.build();
        let client = built.map_err(|error| format!("cannot set up TLS: {}", cause(&error)))?;
        Ok(cell.get_or_init(|| client))
    }
}

/// Makes ring the process's TLS provider, unless one has been chosen.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but needs no CMake to build")]
pub fn install_tls() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Reads an `http` or `https` URL. The error does not repeat it, as it may be a secret.
pub fn parse_url(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err("it must start with http:// or https://".into()),
        Err(_) if !text.contains("://") => Err("it must start with http:// or https://".into()),
        Err(error) => Err(error.to_string()),
    }
}

/// The host and port: the part of a URL that is safe to show.
pub fn host(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port().map_or_else(|| host.into(), |port| format!("{host}:{port}"))
}

/// Says why a request to `url` got no whole reply, naming only its host.
pub fn describe(error: reqwest::Error, url: &Url) -> String {
    let what = if error.is_connect() { "cannot connect to" } else { "no whole reply came from" };
    format!("{what} {}: {}", host(url), cause(&error.without_url()))
}

/// Says who refused a request, and in which words.
pub fn refusal(url: &Url, status: StatusCode, said: &[u8], mask: &Mask) -> String {
    let name = status.canonical_reason().unwrap_or_default();
    let answered = format!("{} answered {} {name}", host(url), status.as_u16());
    match one_line(&mask.excerpt(said, 0..said.len().min(4096)), 400) {
        said if said.is_empty() => answered,
        said => format!("{}: {said}", answered.trim_end()),
    }
}

fn cause(error: &dyn Error) -> String {
    let innermost = std::iter::successors(Some(error), |&error| error.source()).last();
    innermost.unwrap_or(error).to_string()
}

/// Up to `limit` bytes of a reply, and whether it had more.
pub async fn read(response: &mut Response, limit: usize) -> reqwest::Result<(Vec<u8>, bool)> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        let room = limit - body.len();
        body.extend_from_slice(&chunk[..chunk.len().min(room)]);
        if chunk.len() > room {
            return Ok((body, true));
        }
    }
    Ok((body, false))
}

/// The wait that a reply asks for, in milliseconds, seconds or as a date; a day at most.
pub fn retry_after(headers: &HeaderMap) -> Option<SignedDuration> {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name: &str| text(name)?.parse::<f64>().ok().filter(|number| *number >= 0.0);
    let date = |name: &str| httpdate::parse_http_date(text(name)?).ok();
    let seconds = number("retry-after-ms")
        .map(|milliseconds| milliseconds / 1000.0)
        .or_else(|| number(RETRY_AFTER.as_str()))
        .or_else(|| {
            // By the server's own clock, which may differ from ours.
            let now = date("date").unwrap_or_else(SystemTime::now);
            Some(date(RETRY_AFTER.as_str())?.duration_since(now).unwrap_or_default().as_secs_f64())
        })?;
    Some(SignedDuration::from_secs_f64(seconds.min(LONGEST_RETRY_AFTER.as_secs_f64())))
}

/// `text` in at most `limit` characters, with an ellipsis where it was cut.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.chars().nth(limit) {
        None => text.into(),
        Some(_) => text.chars().take(limit.saturating_sub(1)).chain(['…']).collect(),
    }
}

/// `text` on one line of at most `limit` characters, free of control characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).take(limit).collect();
    shorten(&words.join(" "), limit)
}
