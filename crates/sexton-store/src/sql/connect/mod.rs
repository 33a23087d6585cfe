//! Reaching PostgreSQL, with `sslmode` and its companions as libpq reads them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use postgres::config::{SslMode, TargetSessionAttrs};
use postgres::{Client, Config};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result};

/// How long a connection may be silent before it counts as cut.
const SILENCE: Duration = Duration::from_secs(5);
/// The parameters that the driver does not know, or not in full.
const TLS_KEYS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

/// Certificates are read for each connection, so that renewed ones need no restart.
pub(super) fn connect(url: &str) -> Result<Client> {
    let (url, tls) = split(url);
    let mut config: Config = url.parse()?;
    if config.get_application_name().is_none() {
        config.application_name("sexton");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(SILENCE);
    }
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    config
        // Of several hosts, the one that is the primary now.
        .target_session_attrs(TargetSessionAttrs::ReadWrite)
        .tcp_user_timeout(SILENCE)
        .keepalives_idle(SILENCE)
        .keepalives_interval(Duration::from_secs(1));

    let system_roots = tls.get("sslrootcert").is_some_and(|roots| roots == "system");
    let usual = if system_roots { "verify-full" } else { "prefer" };
    let mode = tls.get("sslmode").map_or(usual, String::as_str);
    let (first, second) = match mode {
        _ if system_roots && mode != usual => {
            return Err(wrong("sslrootcert=system needs sslmode=verify-full"));
        }
        "disable" => return Ok(config.ssl_mode(SslMode::Disable).connect(postgres::NoTls)?),
        "allow" => (SslMode::Disable, Some(SslMode::Require)),
        "prefer" => (SslMode::Prefer, Some(SslMode::Disable)),
        "require" | "verify-ca" | "verify-full" => (SslMode::Require, None),
        _ => {
            return Err(wrong(format!(
                "sslmode is `{mode}`, and must be disable, allow, prefer, require, verify-ca or verify-full"
            )));
        }
    };
    let connector = MakeRustlsConnect::new(tls_config(mode, &tls)?);
    let mut attempt = |mode| Ok::<_, Error>(config.ssl_mode(mode).connect(connector.clone())?);
    attempt(first).or_else(|error| match second.filter(|_| !error.is_unreachable()) {
        Some(mode) => attempt(mode).map_err(|_| error),
        None => Err(error),
    })
}

fn wrong(problem: impl Into<String>) -> Error {
    Error::Setup(problem.into())
}

/// The URL without its TLS parameters, and those, each from the URL or else from its variable.
fn split(url: &str) -> (String, BTreeMap<&'static str, String>) {
    let variable = |key: &str| std::env::var(format!("PG{}", key.to_uppercase())).ok();
    let mut tls: BTreeMap<_, _> =
        TLS_KEYS.into_iter().filter_map(|key| Some((key, variable(key)?))).collect();
    // A password may hold a question mark.
    let host = url.find('@').unwrap_or(0);
    let (base, query) = url.split_at(url[host..].find('?').map_or(url.len(), |at| host + at));
    let mut kept = Vec::new();
    for pair in query.trim_start_matches('?').split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        match TLS_KEYS.into_iter().find(|known| *known == key) {
            Some(key) => _ = tls.insert(key, percent_decode_str(value).decode_utf8_lossy().into()),
            None => kept.push(pair),
        }
    }
    tls.retain(|_, value| !value.is_empty());
    (format!("{base}?{}", kept.join("&")), tls)
}

fn tls_config(mode: &str, tls: &BTreeMap<&str, String>) -> Result<ClientConfig> {
    let usual = std::env::home_dir().map(|home| home.join(".postgresql/root.crt"));
    let roots = match tls.get("sslrootcert").map(PathBuf::from).or(usual.filter(|it| it.exists())) {
        Some(path) if path != *"system" => Some(certificates(&path)?),
        _ if mode == "verify-full" => Some(rustls_native_certs::load_native_certs().certs),
        _ if mode == "verify-ca" => return Err(wrong("sslmode=verify-ca needs sslrootcert")),
        _ => None,
    };
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but needs no CMake")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { roots, checks_name: mode == "verify-full", algorithms };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| wrong(error.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match (tls.get("sslcert"), tls.get("sslkey")) {
        (None, None) => builder.with_no_client_auth(),
        (Some(certificate), Some(path)) => {
            let key = PrivateKeyDer::from_pem_file(path)
                .map_err(|error| wrong(format!("cannot read a key from {path}: {error}")))?;
            builder
                .with_client_auth_cert(certificates(certificate.as_ref())?, key)
                .map_err(|error| wrong(format!("cannot use sslcert with sslkey: {error}")))?
        }
        _ => return Err(wrong("sslcert and sslkey go together")),
    };
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok(config)
}

fn certificates(path: &std::path::Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    match found {
        Ok(found) if !found.is_empty() => Ok(found),
        Ok(_) => Err(wrong(format!("{} holds no PEM certificate", path.display()))),
        Err(error) => Err(wrong(format!("cannot read {}: {error}", path.display()))),
    }
}

#[derive(Debug)]
struct Verifier {
    /// With none, the connection is encrypted but the server may be anyone.
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(own)?;
        // A self-signed certificate is often its own root, which the library would refuse.
        if let Some(roots) = self.roots.as_ref().filter(|roots| !roots.contains(own)) {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &store, chain, now, algorithms)?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
