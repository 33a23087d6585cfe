//! Cookies, and the rule that keeps other sites from using them.

use axum::http::header::{COOKIE, HOST, ORIGIN, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName};
use axum::response::Redirect;
use jiff::SignedDuration;

use crate::config::Config;
use crate::error::{Error, ErrorKind};

/// One of the server's cookies. Their values are hex digits, which need no quoting.
#[derive(Clone, Copy)]
pub struct Cookie(&'static str);

pub const SESSION: Cookie = Cookie("sexton_session");
/// Marks a browser in which somebody has signed in.
pub const BROWSER: Cookie = Cookie("sexton_browser");
/// Ties an OpenID provider's answer to the browser that asked.
pub const HANDSHAKE: Cookie = Cookie("sexton_handshake");

impl Cookie {
    /// Returns the cookie's name prefix and `Secure` attribute, for https. `__Host-` keeps other
    /// hosts of the domain from setting the cookie. It requires `Path=/`, which under a base path
    /// would send the session to every other program behind the same proxy.
    fn security(config: &Config) -> (&'static str, &'static str) {
        match config.public_url.as_ref().is_some_and(|url| url.scheme() == "https") {
            true if config.base_path().is_empty() => ("__Host-", "; Secure"),
            true => ("__Secure-", "; Secure"),
            false => ("", ""),
        }
    }

    pub fn read<'a>(self, config: &Config, headers: &'a HeaderMap) -> Option<&'a str> {
        let name = format!("{}{}=", Self::security(config).0, self.0);
        // Parsed as bytes, as another program on this host may have set a cookie that is not text.
        let lines = headers.get_all(COOKIE).iter();
        let mut pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        str::from_utf8(pairs.find_map(|pair| pair.trim_ascii().strip_prefix(name.as_bytes()))?).ok()
    }

    pub fn set(self, config: &Config, value: &str, lasts: SignedDuration) -> (HeaderName, String) {
        let ((prefix, secure), name, seconds) = (Self::security(config), self.0, lasts.as_secs());
        let path = Some(config.base_path()).filter(|path| !path.is_empty()).unwrap_or("/");
        let attributes = format!("Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
        (SET_COOKIE, format!("{prefix}{name}={value}; {attributes}"))
    }

    pub fn clear(self, config: &Config) -> (HeaderName, String) {
        self.set(config, "", SignedDuration::ZERO)
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Refuses a cross-site request. Browsers send `Sec-Fetch-Site` or `Origin` with every request that
/// changes something, and a page can forge neither.
pub fn require_same_origin(config: &Config, headers: &HeaderMap) -> Result<(), Error> {
    let same = match (text(headers, "sec-fetch-site"), text(headers, ORIGIN.as_str())) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            let public = config.public_url.as_ref().map(|url| url.origin().ascii_serialization());
            public.as_deref() == Some(origin) || origin == asked_site(config, headers)
        }
        (None, None) => true,
    };
    let detail =
        "this request comes from another site; if a proxy stands between, set `public_url`";
    same.then_some(()).ok_or_else(|| Error::new(ErrorKind::Forbidden, detail))
}

/// The base URL at which people reach the server, with no trailing `/`.
pub fn site(config: &Config, headers: &HeaderMap) -> String {
    config.site().unwrap_or_else(|| asked_site(config, headers))
}

/// Sends the browser to a page of the dashboard, such as `/runs`.
pub fn redirect(config: &Config, page: &str) -> Redirect {
    Redirect::to(&format!("{}{page}", config.base_path()))
}

/// The base URL that this request used. The scheme comes from `public_url`, as the server itself
/// has no TLS.
fn asked_site(config: &Config, headers: &HeaderMap) -> String {
    let scheme = config.public_url.as_ref().map_or("http", |url| url.scheme());
    format!("{scheme}://{}", text(headers, HOST.as_str()).unwrap_or("localhost"))
}
