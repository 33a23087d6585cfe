//! Outgoing HTTP, as used by steps, model calls, messages to targets and single sign-on.

mod body;
mod client;

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use jiff::SignedDuration;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use url::Url;

pub use self::client::{Client, Error, OpenReply, Reply, Request, take_credentials};
use crate::{Mask, one_line};

const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(24);

/// Returns the cryptography that all of Sexton's TLS uses.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but needs no CMake to build")]
pub fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Makes ring the process's default TLS provider, unless a default is set already.
pub fn install_tls() {
    let _ = crypto().install_default();
}

/// Parses an `http` or `https` URL. The error leaves the URL out, as it may be a secret.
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

/// Whether a host is `localhost` or a loopback address. An IPv6 address may have a URL's brackets.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

/// Describes an error reply in one line: the host, the status and the start of the body, masked.
pub fn refusal(url: &Url, status: StatusCode, said: &[u8], mask: &Mask) -> String {
    let name = status.canonical_reason().unwrap_or_default();
    let answered = format!("{} answered {} {name}", host(url), status.as_u16());
    match one_line(&mask.excerpt(said, 0..said.len().min(4096)), 400) {
        said if said.is_empty() => answered,
        said => format!("{}: {said}", answered.trim_end()),
    }
}

/// Returns the wait that a reply asks for in `Retry-After` or `Retry-After-Ms`, capped at a day.
pub fn retry_after(headers: &HeaderMap) -> Option<SignedDuration> {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name: &str| text(name)?.parse::<f64>().ok().filter(|number| *number >= 0.0);
    let date = |name: &str| httpdate::parse_http_date(text(name)?).ok();
    let seconds = number("retry-after-ms")
        .map(|milliseconds| milliseconds / 1000.0)
        .or_else(|| number(RETRY_AFTER.as_str()))
        .or_else(|| {
            // Measure a date against the server's own clock, which may differ from ours.
            let now = date("date").unwrap_or_else(SystemTime::now);
            Some(date(RETRY_AFTER.as_str())?.duration_since(now).unwrap_or_default().as_secs_f64())
        })?;
    Some(SignedDuration::from_secs_f64(seconds.min(LONGEST_RETRY_AFTER.as_secs_f64())))
}
