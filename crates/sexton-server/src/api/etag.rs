//! `ETag`, `If-Match` and `If-None-Match`, so that no write undoes another unseen.
//!
//! A handler takes a [`Precondition`], and checks it inside the transaction that writes, after
//! taking that transaction's lock. For what the scheduler stores, it takes [`IfMatch`] and passes
//! the tags to the core, which compares them. A request with neither header passes.

use std::convert::Infallible;

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderName, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::error::{Error, ErrorKind};

/// The `ETag`, with its quotes, of something's editable content. Give it no secret: a short one
/// could be guessed from the tag.
pub(crate) fn etag(content: &impl Serialize) -> String {
    let digest = Sha256::digest(serde_json::to_vec(content).unwrap_or_default());
    format!("\"{}\"", hex::encode(&digest[..12]))
}

/// A JSON reply with an `ETag`.
pub(crate) fn tagged(etag: String, body: impl Serialize) -> Response {
    ([(header::ETAG, etag)], Json(body)).into_response()
}

#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Header)]
pub(crate) struct Precondition {
    /// The `ETag` that the edit started from.
    #[param(rename = "If-Match")]
    if_match: Option<String>,
    /// `*`, to add something without replacing what is there.
    #[param(rename = "If-None-Match")]
    if_none_match: Option<String>,
}

impl Precondition {
    /// `current` is the thing's `ETag`, or `None` if it does not exist. `what` names it, as in
    /// "the target `ops`".
    pub fn check(&self, what: &str, current: Option<&str>) -> Result<(), Error> {
        let names_current = |list: &str| {
            let tags = tags(list);
            current.is_some_and(|tag| tags.is_empty() || tags.iter().any(|it| it == bare(tag)))
        };
        let detail = if self.if_match.as_deref().is_some_and(|list| !names_current(list)) {
            let change = if current.is_some() { "changed" } else { "deleted" };
            format!("{what} has been {change} since you read it")
        } else if self.if_none_match.as_deref().is_some_and(names_current) {
            format!("{what} exists already, and has been left as it is")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Stale, detail))
    }
}

/// A tag without its quotes, or the `W/` that a compressing proxy puts before it.
fn bare(tag: &str) -> &str {
    tag.trim().trim_start_matches("W/").trim_matches('"')
}

/// The bare tags of a header. The list is empty for `*`.
fn tags(list: &str) -> Vec<String> {
    list.split(',').filter(|_| list.trim() != "*").map(|tag| bare(tag).to_owned()).collect()
}

fn list(parts: &Parts, name: HeaderName) -> Option<String> {
    let lines = parts.headers.get_all(name).iter();
    let lines = Vec::from_iter(lines.map(|line| line.to_str().unwrap_or_default()));
    (!lines.is_empty()).then(|| lines.join(","))
}

impl<S: Send + Sync> FromRequestParts<S> for Precondition {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let if_none_match = list(parts, header::IF_NONE_MATCH);
        Ok(Self { if_match: list(parts, header::IF_MATCH), if_none_match })
    }
}

#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Header)]
pub(crate) struct IfMatch {
    /// The `ETag` that the edit started from.
    #[param(rename = "If-Match")]
    header: Option<String>,
}

impl IfMatch {
    /// The tags without their quotes. The list is empty for `*`, and `None` with no header.
    pub fn tags(self) -> Option<Vec<String>> {
        self.header.as_deref().map(tags)
    }
}

impl<S: Send + Sync> FromRequestParts<S> for IfMatch {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self { header: list(parts, header::IF_MATCH) })
    }
}
