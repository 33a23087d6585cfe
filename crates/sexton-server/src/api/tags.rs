//! `ETag` and `If-Match` for what the scheduler stores. The core compares the tags.

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};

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
        let bare = |tag: &str| tag.trim().trim_start_matches("W/").trim_matches('"').to_owned();
        self.header
            .map(|it| if it.trim() == "*" { Vec::new() } else { it.split(',').map(bare).collect() })
    }
}

impl<S: Send + Sync> FromRequestParts<S> for IfMatch {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Self::Rejection> {
        let header = parts.headers.get(header::IF_MATCH);
        Ok(Self { header: header.map(|it| it.to_str().unwrap_or_default().to_owned()) })
    }
}

pub(crate) fn tagged(etag: String, body: impl serde::Serialize) -> Response {
    ([(header::ETAG, etag)], Json(body)).into_response()
}
