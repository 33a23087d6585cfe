//! What steps, targets and sign-in need in order to call other services.
//!
//! A [`Client`] sends an HTTP request once. A [`Credential`] is a key or password in the settings.
//! A [`Mask`] hides secrets in text before the text is stored or shown.

mod credential;
mod http;
mod mask;
mod text;

pub use credential::{Credential, InvalidSetting};
pub use http::{
    Client, Error, OpenReply, Reply, Request, crypto, host, install_tls, is_loopback, parse_url,
    refusal, retry_after, take_credentials,
};
pub use mask::{Mask, MaskCache};
pub use reqwest::header::{self, HeaderMap};
pub use reqwest::{Method, StatusCode};
pub use text::{one_line, shorten};
pub use url::Url;
