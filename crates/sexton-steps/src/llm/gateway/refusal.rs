//! The gateway's own errors, in the shape of the provider's.

use reqwest::header::{CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER};
use serde_json::{Value, json};
use sexton_net::{HeaderMap, StatusCode};

use super::{LARGEST_REQUEST, Response, ResponseBody};
use crate::Dialect;

#[derive(Debug)]
pub(super) enum Refusal {
    Invalid(String),
    Unauthorized(String),
    OverBudget(String),
    Forbidden(String),
    NotFound(String),
    TooLarge,
    /// The provider cannot be reached, or its reply is broken.
    Provider(String),
    Unavailable(String),
    Stopping,
}

impl Refusal {
    pub fn invalid(why: impl Into<String>) -> Self {
        Self::Invalid(why.into())
    }

    pub fn ended() -> Self {
        Self::Unauthorized(
            "the step that was given this API key has ended or is being stopped".into(),
        )
    }

    pub fn busy() -> Self {
        Self::Unavailable("the database does not answer, so no call can be reserved".into())
    }

    /// The status, and the error's type at OpenAI and at Anthropic.
    fn kind(&self) -> (StatusCode, &'static str, &'static str) {
        const INVALID: &str = "invalid_request_error";
        match self {
            Self::Invalid(_) => (StatusCode::BAD_REQUEST, INVALID, INVALID),
            Self::Unauthorized(_) => (StatusCode::UNAUTHORIZED, INVALID, "authentication_error"),
            // Not OpenAI's own 429, which most clients retry.
            Self::OverBudget(_) => {
                (StatusCode::PAYMENT_REQUIRED, "insufficient_quota", "billing_error")
            }
            Self::Forbidden(_) => (StatusCode::FORBIDDEN, INVALID, "permission_error"),
            Self::NotFound(_) => (StatusCode::NOT_FOUND, INVALID, "not_found_error"),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, INVALID, "request_too_large"),
            Self::Provider(_) => (StatusCode::BAD_GATEWAY, "server_error", "api_error"),
            Self::Unavailable(_) | Self::Stopping => {
                (StatusCode::SERVICE_UNAVAILABLE, "server_error", "api_error")
            }
        }
    }

    pub fn json(&self, dialect: Dialect) -> Value {
        let message = match self {
            Self::TooLarge => {
                format!("Sexton: the request is larger than {} MiB", LARGEST_REQUEST >> 20)
            }
            Self::Stopping => "Sexton: this server is stopping".into(),
            Self::Invalid(why)
            | Self::Unauthorized(why)
            | Self::OverBudget(why)
            | Self::Forbidden(why)
            | Self::NotFound(why)
            | Self::Provider(why)
            | Self::Unavailable(why) => format!("Sexton: {why}"),
        };
        let (_, openai, anthropic) = self.kind();
        let code = match self {
            Self::Unauthorized(_) => Some("invalid_api_key"),
            Self::OverBudget(_) => Some("insufficient_quota"),
            _ => None,
        };
        match dialect {
            Dialect::Openai => json!({
                "error": { "message": message, "type": openai, "param": null, "code": code },
            }),
            Dialect::Anthropic => {
                json!({ "type": "error", "error": { "type": anthropic, "message": message } })
            }
        }
    }

    pub fn response(self, dialect: Dialect) -> Response {
        let (status, ..) = self.kind();
        let should_retry = if status.is_server_error() { "true" } else { "false" };
        let mut headers = HeaderMap::from_iter([
            (CONTENT_TYPE, HeaderValue::from_static("application/json")),
            (HeaderName::from_static("x-should-retry"), HeaderValue::from_static(should_retry)),
        ]);
        if let Self::Stopping = self {
            // The SDKs try twice more, which then outlasts the usual grace period and a restart.
            headers.insert(RETRY_AFTER, HeaderValue::from_static("20"));
        }
        Response {
            status,
            headers,
            body: ResponseBody::Whole(self.json(dialect).to_string().into()),
        }
    }
}
