//! Turns an [`Error`] into an RFC 9457 problem response. This is the only place that maps errors to
//! HTTP statuses.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use sexton_workflow::Problem;

use crate::error::{Error, ErrorKind};

pub const MEDIA_TYPE: &str = "application/problem+json";

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct ProblemDetails {
    pub title: String,
    pub status: u16,
    /// What went wrong, for people.
    pub detail: String,
    /// One error for each invalid field.
    pub errors: Vec<Problem>,
}

fn status(kind: ErrorKind) -> StatusCode {
    match kind {
        ErrorKind::Unreadable => StatusCode::BAD_REQUEST,
        ErrorKind::TooSlow => StatusCode::REQUEST_TIMEOUT,
        ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        ErrorKind::UnsupportedFormat => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        ErrorKind::UnsupportedOperation => StatusCode::METHOD_NOT_ALLOWED,
        ErrorKind::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
        ErrorKind::Unauthenticated => StatusCode::UNAUTHORIZED,
        ErrorKind::Forbidden => StatusCode::FORBIDDEN,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::Conflict => StatusCode::CONFLICT,
        ErrorKind::Stale => StatusCode::PRECONDITION_FAILED,
        ErrorKind::Throttled => StatusCode::TOO_MANY_REQUESTS,
        ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        ErrorKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl From<Error> for ProblemDetails {
    fn from(Error { kind, detail, problems: errors }: Error) -> Self {
        let status = status(kind);
        let title = status.canonical_reason().unwrap_or_default().into();
        Self { title, status: status.as_u16(), detail, errors }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let kind = self.kind;
        let body = axum::Json(ProblemDetails::from(self));
        let mut response =
            (status(kind), [(header::CONTENT_TYPE, MEDIA_TYPE)], body).into_response();
        if kind == ErrorKind::Unauthenticated {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
