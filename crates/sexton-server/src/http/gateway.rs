//! The route of the gateway. It checks its own tokens, and answers in each provider's shape.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::Version;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Extension, Router};
use futures_util::{StreamExt, stream};
use sexton_steps::gateway::{self, Backend, Gateway, ResponseBody};
use tokio::net::TcpListener;

use super::lasting::Lasting;
use crate::api::ClientTimeout;

pub(super) fn routes<S>(gateway: Arc<Gateway>, backend: impl Backend) -> Router<S> {
    let path = format!("{}/{{provider}}/{{*path}}", gateway::PATH);
    Router::new().route(&path, any(pass_on)).with_state((gateway, Arc::new(backend)))
}

/// Serves nothing but a gateway, for as long as the runtime lives.
pub async fn serve_gateway(listener: TcpListener, gateway: Arc<Gateway>, backend: impl Backend) {
    let timeout = ClientTimeout(Duration::from_mins(10));
    super::connections::accept(listener, routes(gateway, backend), timeout).await
}

async fn pass_on(
    State((gateway, backend)): State<(Arc<Gateway>, Arc<dyn Backend>)>,
    Path((provider, path)): Path<(String, String)>,
    request: Request,
) -> Response {
    let (timeout, (head, body)) = (ClientTimeout::of(&request), request.into_parts());
    let chunks = stream::try_unfold(body.into_data_stream(), move |mut chunks| async move {
        let chunk = timeout.limit(chunks.next()).await.map_err(drop)?.transpose().map_err(drop)?;
        Ok::<_, ()>(chunk.map(|chunk| (chunk, chunks)))
    });
    let query = head.uri.query().unwrap_or_default().to_owned();
    let request =
        gateway::Request { method: head.method, provider, path, query, headers: head.headers };
    let response = gateway.serve(backend, request, chunks).await;
    let (lasting, body) = match response.body {
        ResponseBody::Whole(bytes) => (None, Body::from(bytes)),
        ResponseBody::Events(events) => (
            (head.version == Version::HTTP_11).then_some(Extension(Lasting)),
            Body::from_stream(events.map(Ok::<_, Infallible>)),
        ),
    };
    (response.status, response.headers, lasting, body).into_response()
}
