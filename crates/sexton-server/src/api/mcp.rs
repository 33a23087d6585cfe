//! `/mcp`: the MCP server over streamable HTTP.
//!
//! It keeps no sessions, so any node answers any request, and a revoked token stops at once. Its
//! tools call the API's router in this process, with the request's token and never its cookies.

use std::sync::Arc;

use async_trait::async_trait;
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::HeaderValue;
use axum::http::header::AUTHORIZATION;
use axum::response::Response;
use axum::routing::any;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;
use sexton_mcp::{Api, Call, Failure, McpServer};

use super::{PREFIX, browser, extract};
use crate::app::App;
use crate::error::{Error, ErrorKind};

/// Room for the largest workflow, escaped as JSON.
const LARGEST_BODY: usize = 4 << 20;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub(super) fn routes(app: &App, api: Router<App>) -> Router<App> {
    let (api, app) = (api.with_state(app.clone()), app.clone());
    Router::new().route("/mcp", any(move |request| serve(app, api, request)))
}

async fn serve(app: App, router: Router, request: Request) -> Result<Response, Error> {
    browser::require_same_origin(&app.config, request.headers())?;
    let missing = || {
        Error::new(ErrorKind::Unauthenticated, "send an API token as `Authorization: Bearer TOKEN`")
    };
    let authorization = request.headers().get(AUTHORIZATION).ok_or_else(missing)?.clone();
    let api = InProcess { router, authorization };
    let me = api.respond(Request::get(format!("{PREFIX}/me")), Body::empty()).await;
    let me = me.map_err(Error::internal)?;
    if !me.status().is_success() {
        return Ok(me);
    }
    let (parts, body) = request.into_parts();
    let body = extract::bytes_up_to(Request::from_parts(parts.clone(), body), LARGEST_BODY).await?;
    // Any host name will do: a page that has rebound one has no token.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(LARGEST_BODY);
    let (server, sessions) = (McpServer(Arc::new(api)), Arc::new(NeverSessionManager::default()));
    let service = StreamableHttpService::new(move || Ok(server.clone()), sessions, config);
    Ok(service.handle(Request::from_parts(parts, Body::from(body))).await.map(Body::new))
}

struct InProcess {
    router: Router,
    authorization: HeaderValue,
}

impl InProcess {
    async fn respond(
        &self,
        head: axum::http::request::Builder,
        body: Body,
    ) -> axum::http::Result<Response> {
        let request = head.header(AUTHORIZATION, &self.authorization).body(body)?;
        let Ok(response) = TowerToHyperService::new(self.router.clone()).call(request).await;
        Ok(response)
    }
}

#[async_trait]
impl Api for InProcess {
    async fn send(&self, call: Call) -> Result<Value, Failure> {
        let Call { method, path, query, header, body } = call;
        let path: String =
            path.iter().map(|it| format!("/{}", utf8_percent_encode(it, ESCAPED))).collect();
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let head = Request::builder().method(method).uri(format!("{PREFIX}{path}?{query}"));
        let head = header.into_iter().fold(head, |head, (name, value)| head.header(name, value));
        let response = self.respond(head, body.into()).await.map_err(|it| it.to_string())?;
        let status = response.status();
        let body = to_bytes(response.into_body(), usize::MAX).await.map_err(|it| it.to_string())?;
        // A large reply must not hold up the thread's other requests.
        let parse = move || Ok(serde_json::from_slice::<Value>(&body).unwrap_or_default());
        let body = crate::lanes::at_once(parse).await.map_err(|it| it.detail)?;
        if status.is_success() {
            return Ok(body);
        }
        let detail = body["detail"].as_str().unwrap_or(status.as_str()).into();
        Err(Failure { status: Some(status.as_u16()), detail })
    }
}
