//! Standard Webhooks signatures, in both directions.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, STANDARD};
use ring::{digest, hmac};

pub const ID: &str = "webhook-id";
pub const TIMESTAMP: &str = "webhook-timestamp";
pub const SIGNATURE: &str = "webhook-signature";
pub const SECRET_PREFIX: &str = "whsec_";

pub fn key(bytes: &[u8]) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, bytes)
}

/// Decodes the key in a `whsec_` secret. The prefix and the padding may be missing, the alphabet
/// may be the one for URLs, and the text may be wrapped in lines, as `openssl` writes it.
pub fn decode_secret(secret: &str) -> Option<Vec<u8>> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        NO_PAD.with_decode_allow_trailing_bits(true),
    );
    let encoded = secret.strip_prefix(SECRET_PREFIX).unwrap_or(secret);
    let encoded = encoded.replace(char::is_whitespace, "").replace('-', "+").replace('_', "/");
    LENIENT.decode(encoded.trim_end_matches('=')).ok().filter(|bytes| !bytes.is_empty())
}

/// Signs a message, and returns one entry for the `webhook-signature` header.
pub fn sign(key: &hmac::Key, id: &str, timestamp: &str, body: &[u8]) -> String {
    let mut signer = hmac::Context::with_key(key);
    for part in [id.as_bytes(), b".", timestamp.as_bytes(), b".", body] {
        signer.update(part);
    }
    format!("v1,{}", STANDARD.encode(signer.sign()))
}

/// Compares two values so that the time taken does not reveal where they differ.
pub fn constant_time_eq(expected: &[u8], given: &[u8]) -> bool {
    let key = key(expected);
    hmac::verify(&key, given, hmac::sign(&key, expected).as_ref()).is_ok()
}

/// Returns the SHA-256 of the bytes, as 64 hex digits.
pub fn fingerprint(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}
