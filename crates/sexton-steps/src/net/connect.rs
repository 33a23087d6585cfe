//! Opening an HTTP/1.1 connection: directly or through a proxy, plain or with TLS.

use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http_body_util::Full;
use hyper::Uri;
use hyper::body::Bytes;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::HeaderValue;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tower_service::Service;

use super::Cause;

pub(super) const LONGEST_CONNECT: Duration = Duration::from_secs(30);
/// How long a connection is silent before its other end is asked whether it is still there.
const PROBE: Duration = Duration::from_secs(15);

static PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

pub(super) struct Connection {
    pub sender: SendRequest<Full<Bytes>>,
    /// Does the reading and writing while it is polled, and ends with the connection.
    pub driver: Pin<Box<dyn Future<Output = hyper::Result<()>> + Send>>,
    /// Set if the other end is a proxy that reads the requests: the credentials that it wants.
    pub proxy: Option<Option<HeaderValue>>,
}

pub(super) async fn connect(origin: Uri) -> Result<Connection, Cause> {
    let proxy = PROXIES.intercept(&origin);
    let credentials = proxy.as_ref().and_then(|proxy| proxy.basic_auth().cloned());
    match proxy.map(|proxy| proxy.uri().clone()) {
        None => handshake(secured(tcp(), &origin)?, origin).await,
        Some(proxy) if origin.scheme_str() == Some("https") => {
            let tunnel = Tunnel::new(proxy.clone(), secured(tcp(), &proxy)?);
            let tunnel = credentials.into_iter().fold(tunnel, Tunnel::with_auth);
            handshake(secured(tunnel, &origin)?, origin).await
        }
        Some(proxy) => {
            let connection = handshake(secured(tcp(), &proxy)?, proxy).await?;
            Ok(Connection { proxy: Some(credentials), ..connection })
        }
    }
}

async fn handshake<C>(mut connector: C, to: Uri) -> Result<Connection, Cause>
where
    C: Service<Uri, Error = Cause>,
    C::Response: hyper::rt::Read + hyper::rt::Write + Unpin + Send + 'static,
{
    std::future::poll_fn(|context| connector.poll_ready(context)).await?;
    let (sender, driver) = http1::handshake(connector.call(to).await?).await?;
    Ok(Connection { sender, driver: Box::pin(driver), proxy: None })
}

fn tcp() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // Shared among a host's addresses, so that a dead one leaves time for the next.
    tcp.set_connect_timeout(Some(LONGEST_CONNECT));
    tcp.set_keepalive(Some(PROBE));
    tcp.set_keepalive_interval(Some(PROBE));
    tcp.set_keepalive_retries(Some(3));
    tcp
}

/// Adds TLS if `to` asks for it. Only then are the system's roots loaded, which takes milliseconds
/// and fails where there are none.
fn secured<C>(connector: C, to: &Uri) -> Result<HttpsConnector<C>, Cause> {
    static TRUSTING: parking_lot::Mutex<Option<Arc<ClientConfig>>> = parking_lot::Mutex::new(None);
    let builder = ClientConfig::builder_with_provider(Arc::new(super::crypto()))
        .with_safe_default_protocol_versions()?;
    if to.scheme_str() != Some("https") {
        let unused = builder.with_root_certificates(RootCertStore::empty());
        return Ok((connector, unused.with_no_client_auth()).into());
    }
    let mut kept = TRUSTING.lock();
    let config = match &*kept {
        Some(config) => config.clone(),
        None => {
            let trusting = builder.with_platform_verifier();
            let trusting = trusting.map_err(|error| format!("cannot set up TLS: {error}"))?;
            kept.insert(Arc::new(trusting.with_no_client_auth())).clone()
        }
    };
    Ok((connector, config).into())
}
