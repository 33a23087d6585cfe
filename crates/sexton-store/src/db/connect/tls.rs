//! TLS to PostgreSQL, which checks only as much as `sslmode` asks for.
//!
//! PostgreSQL's manual makes version 1 certificates that name their host in the common name. libpq
//! takes both of those and rustls neither, so they are checked here.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{
    CertificateDer, PrivateKeyDer, ServerName, SignatureVerificationAlgorithm, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::{Certificate, Version};

use super::parameters::{Parameters, in_home};
use super::wrong;
use crate::Result;

pub fn config(mode: &str, parameters: &Parameters) -> Result<ClientConfig> {
    let roots = match file(parameters, "sslrootcert", "root.crt") {
        // libpq would check, and on a failure go on in plaintext. Unchecked TLS is better than that.
        _ if mode == "prefer" => None,
        Some(path) if path != *"system" => Some(certificates(&path)?),
        _ if mode == "verify-full" => Some(rustls_native_certs::load_native_certs().certs),
        _ if mode == "verify-ca" => return Err(wrong("sslmode=verify-ca needs sslrootcert")),
        _ => None,
    };
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but needs no CMake")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = Verifier {
        checks_key: roots.is_some() || parameters.get("channel_binding") == Some("require"),
        checks_name: mode == "verify-full",
        roots,
        algorithms: provider.signature_verification_algorithms,
    };
    let lowest = parameters.get("ssl_min_protocol_version").unwrap_or("TLSv1.2");
    let highest = parameters.get("ssl_max_protocol_version").unwrap_or("TLSv1.3");
    let versions = [("TLSv1.2", &TLS12), ("TLSv1.3", &TLS13)].into_iter();
    let versions = versions.filter(|(name, _)| (lowest..=highest).contains(name));
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&Vec::from_iter(versions.map(|(_, version)| version)))
        .map_err(|_| wrong("the `ssl_*_protocol_version`s must admit TLSv1.2 or TLSv1.3"))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match client_key(parameters, &provider)? {
        Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".into()];
    config.enable_sni = parameters.get("sslsni") != Some("0");
    Ok(config)
}

/// The file that a parameter names, else the usual one if it exists.
fn file(parameters: &Parameters, key: &str, usual: &str) -> Option<PathBuf> {
    let usual = || Some(in_home(".postgresql")?.join(usual)).filter(|path| path.exists());
    parameters.get(key).map(PathBuf::from).or_else(usual)
}

fn client_key(parameters: &Parameters, provider: &CryptoProvider) -> Result<Option<CertifiedKey>> {
    let load = || {
        let certificate = file(parameters, "sslcert", "postgresql.crt");
        let (certificate, path) = certificate
            .zip(file(parameters, "sslkey", "postgresql.key"))
            .ok_or_else(|| wrong("sslcert and sslkey go together"))?;
        let unusable = |why| wrong(format!("cannot use the key in {}: {why}", path.display()));
        let key = PrivateKeyDer::from_pem_file(&path).map_err(|why| unusable(why.to_string()))?;
        let key = provider.key_provider.load_private_key(key);
        let key = key.map_err(|why| unusable(why.to_string()))?;
        let key = CertifiedKey::new(certificates(&certificate)?, key);
        // Any other error only says that rustls cannot read the certificate. The server can.
        match key.keys_match() {
            Err(rustls::Error::InconsistentKeys(rustls::InconsistentKeys::KeyMismatch)) => {
                Err(unusable(format!("it does not belong to {}", certificate.display())))
            }
            _ => Ok(key),
        }
    };
    let is_named = parameters.get("sslcert").or(parameters.get("sslkey")).is_some();
    if is_named { load().map(Some) } else { Ok(load().ok()) }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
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
    /// Whether the server must prove that it holds its certificate's key. If any certificate will
    /// do, that proves nothing, and would only shut out the kinds of key that ring cannot check.
    checks_key: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = Result<T, rustls::Error>;

impl Verifier {
    /// A version 1 certificate has no extensions, so its issuer and its dates are all there is.
    fn verify_version_1(
        &self,
        own: &Certificate,
        roots: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Verdict<()> {
        let signed = own.tbs_certificate.to_der().map_err(|_| CertificateError::BadEncoding)?;
        let algorithm = contents(&own.signature_algorithm);
        let algorithms = self.algorithms.all.iter().copied();
        let algorithms: Vec<_> =
            algorithms.filter(|known| *known.signature_alg_id() == *algorithm).collect();
        let is_issuer = |root: Certificate| {
            root.tbs_certificate.subject == own.tbs_certificate.issuer
                && has_signed(&root, &algorithms, &signed, own.signature.raw_bytes())
        };
        let validity = own.tbs_certificate.validity;
        let [from, until] =
            [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
        if !roots.iter().filter_map(parse).any(is_issuer) {
            Err(CertificateError::UnknownIssuer.into())
        } else if now.as_secs() < from {
            Err(CertificateError::NotValidYet.into())
        } else if now.as_secs() > until {
            Err(CertificateError::Expired.into())
        } else {
            Ok(())
        }
    }

    /// Checks a handshake's signature; `usual` does so for a certificate that rustls can read.
    fn verify_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
        usual: impl FnOnce() -> Verdict<HandshakeSignatureValid>,
    ) -> Verdict<HandshakeSignatureValid> {
        if self.checks_key {
            let Some(own) = version_1(certificate) else { return usual() };
            let mut schemes = self.algorithms.mapping.iter();
            let scheme = schemes.find(|(scheme, _)| *scheme == signature.scheme);
            let algorithms = scheme.map_or(&[][..], |(_, algorithms)| algorithms);
            if !has_signed(&own, algorithms, message, signature.signature()) {
                return Err(CertificateError::BadSignature.into());
            }
        }
        Ok(HandshakeSignatureValid::assertion())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let old = version_1(own);
        match &old {
            // A self-signed certificate is often its own root, which the library would refuse.
            _ if roots.contains(own) => {}
            Some(own) => self.verify_version_1(own, roots, now)?,
            None => {
                let mut store = RootCertStore::empty();
                store.add_parsable_certificates(roots.iter().cloned());
                let (own, algorithms) = (ParsedCertificate::try_from(own)?, self.algorithms.all);
                verify_server_cert_signed_by_trust_anchor(&own, &store, chain, now, algorithms)?;
            }
        }
        // rustls holds an authority to its name constraints only for alternative names.
        let is_constrained = || {
            let mut authorities =
                roots.iter().filter_map(parse).chain(chain.iter().filter_map(parse));
            authorities.any(|authority| has_extension(&authority, rfc5280::ID_CE_NAME_CONSTRAINTS))
        };
        let by_common_name = || parse(own).is_some_and(|own| has_common_name(&own, name));
        if self.checks_name && (!by_common_name() || is_constrained()) {
            if old.is_some() {
                return Err(CertificateError::NotValidForName.into());
            }
            verify_server_name(&ParsedCertificate::try_from(own)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        let usual = || verify_tls12_signature(message, certificate, signature, &self.algorithms);
        self.verify_signature(message, certificate, signature, usual)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        let usual = || verify_tls13_signature(message, certificate, signature, &self.algorithms);
        self.verify_signature(message, certificate, signature, usual)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = self.algorithms.supported_schemes();
        if !self.checks_key {
            schemes.extend([SignatureScheme::ECDSA_NISTP521_SHA512, SignatureScheme::ED448]);
        }
        schemes
    }
}

fn parse(certificate: &CertificateDer<'_>) -> Option<Certificate> {
    Certificate::from_der(certificate).ok()
}

fn version_1(certificate: &CertificateDer<'_>) -> Option<Certificate> {
    parse(certificate).filter(|parsed| parsed.tbs_certificate.version == Version::V1)
}

fn has_extension(certificate: &Certificate, id: ObjectIdentifier) -> bool {
    certificate.tbs_certificate.extensions.iter().flatten().any(|it| it.extn_id == id)
}

/// Whether a certificate has no alternative names, and its common name is the host.
fn has_common_name(certificate: &Certificate, host: &ServerName<'_>) -> bool {
    let host = host.to_str().to_ascii_lowercase();
    let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
    let mut names = certificate.tbs_certificate.subject.0.iter().flat_map(|names| names.0.iter());
    let common = names.find(|name| name.oid == rfc4519::CN);
    let common = common.map(|name| String::from_utf8_lossy(name.value.value()).to_lowercase());
    !has_extension(certificate, rfc5280::ID_CE_SUBJECT_ALT_NAME)
        && common.is_some_and(|common| common == host || Some(common) == wildcard)
}

fn has_signed(
    signer: &Certificate,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    let (kind, key) = (contents(&key.algorithm), key.subject_public_key.raw_bytes());
    let mut fitting = algorithms.iter().filter(|known| *known.public_key_alg_id() == *kind);
    fitting.any(|algorithm| algorithm.verify_signature(key, message, signature).is_ok())
}

/// A value's DER without its tag and length, which is how rustls names algorithms.
fn contents(value: &impl EncodeValue) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.encode_value(&mut bytes).map(|()| bytes).unwrap_or_default()
}
