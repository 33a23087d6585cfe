//! Accepts HTTP connections, and closes those whose client is idle or slow.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS};
use axum::http::{HeaderValue, Request};
use axum::response::Response;
use axum::serve::Listener;
use futures_util::TryFutureExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio_io_timeout::TimeoutStream;

use crate::api::ClientTimeout;

pub async fn accept(mut listener: TcpListener, router: Router, timeout: ClientTimeout) {
    loop {
        let descriptor = sexton_steps::descriptors::reserve(1).await;
        // Axum's `accept` retries after errors, such as a lack of file descriptors.
        let (stream, peer) = Listener::accept(&mut listener).await;
        let connection = serve_connection(stream, peer, router.clone(), timeout);
        tokio::spawn(futures_util::FutureExt::map(connection, move |()| drop(descriptor)));
    }
}

async fn serve_connection(
    stream: TcpStream,
    peer: SocketAddr,
    router: Router,
    timeout: ClientTimeout,
) {
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(timeout.0));
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        request.extensions_mut().insert(timeout);
        router.call(request).map_ok(with_safe_headers)
    });
    let mut http = http1::Builder::new();
    // This timeout also closes idle connections, as it starts when the previous response ends.
    http.timer(TokioTimer::new()).header_read_timeout(timeout.0);
    if let Err(error) = http.serve_connection(TokioIo::new(Box::pin(stream)), service).await {
        tracing::debug!(%peer, "a connection ended: {error}");
    }
}

/// Keeps a response out of caches and other sites' frames, unless its handler has set these
/// headers.
fn with_safe_headers(mut response: Response) -> Response {
    let usual = [
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (X_FRAME_OPTIONS, "DENY"),
    ];
    for (name, value) in usual {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
