//! Accepts HTTP connections, and closes those whose client is idle or slow.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;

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
use tokio::sync::mpsc;
use tokio_io_timeout::TimeoutStream;

use super::lasting::{self, Lasting};
use crate::api::ClientTimeout;

/// How many connections may wait to be accepted. With Rust's 128, the rest of a burst of webhooks or
/// model calls would be a second late, or be reset.
const BACKLOG: i32 = 4096;

type Socket = Pin<Box<TimeoutStream<TcpStream>>>;

pub async fn accept(mut listener: TcpListener, router: Router, timeout: ClientTimeout) {
    let _ = socket2::SockRef::from(&listener).listen(BACKLOG);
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
    let mut socket = TimeoutStream::new(stream);
    socket.set_write_timeout(Some(timeout.0));
    // Boxed, so that its memory is freed before a lasting response begins.
    let requests = Box::pin(serve_requests(Box::pin(socket), peer, router, timeout));
    let result = match requests.await {
        Ok(Some((socket, response))) => lasting::send(socket, response).await,
        Ok(None) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    };
    if let Err(error) = result {
        tracing::debug!(%peer, "a connection ended: {error}");
    }
}

/// Answers requests until the connection ends, or up to a [`Lasting`] response, which it returns.
async fn serve_requests(
    socket: Socket,
    peer: SocketAddr,
    router: Router,
    timeout: ClientTimeout,
) -> hyper::Result<Option<(Socket, Response)>> {
    let (router, (hand_over, mut handed_over)) =
        (TowerToHyperService::new(router), mpsc::unbounded_channel());
    let service = service_fn(move |mut request: Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        request.extensions_mut().insert(timeout);
        let hand_over = hand_over.clone();
        router.call(request).map_ok(with_safe_headers).and_then(async move |response| {
            if response.extensions().get::<Lasting>().is_none() {
                return Ok(response);
            }
            let _ = hand_over.send(response);
            std::future::pending().await
        })
    });
    let mut http = http1::Builder::new();
    // This timeout also closes idle connections, as it starts when the previous response ends.
    http.timer(TokioTimer::new()).header_read_timeout(timeout.0);
    let mut connection = http.serve_connection(TokioIo::new(socket), service);
    tokio::select! {
        ended = &mut connection => ended.map(|()| None),
        Some(response) = handed_over.recv() => {
            Ok(Some((connection.into_parts().io.into_inner(), response)))
        }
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
