//! Authenticates an incoming webhook.

use jiff::Timestamp;
use ring::hmac;
use sexton_net::header::HeaderMap;
use sexton_workflow::Verify;

use crate::signing;

/// How many seconds a timestamp may differ from our clock, as in the Standard Webhooks libraries.
const TOLERANCE: u64 = 300;
const LONGEST_ID: usize = 255;

/// Why an incoming webhook was rejected. The message is safe to show to the sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VerifyError {
    #[error("the header `{0}` is missing")]
    Missing(&'static str),
    #[error("the header `{0}` is malformed")]
    Malformed(&'static str),
    #[error("the signature or token is wrong")]
    Forged,
    #[error("`webhook-timestamp` is more than 5 minutes from the server's clock")]
    Stale,
    /// Our own secret is wrong, and the sender is not at fault.
    #[error("the webhook's secret is empty, or is not base64 after its `whsec_`")]
    UnusableSecret,
}

/// Checks a delivery's signature or token in constant time. `body` must be the exact bytes
/// received.
///
/// Returns a deduplication key of at most 255 bytes, which is the same for a repeat or a replay of
/// this delivery. Only `bearer` may have no key. GitHub signs neither its delivery id nor a time,
/// so its key is a hash of the body, and a replay is recognised only while that key is remembered.
pub fn verify(
    method: Verify,
    secret: &str,
    headers: &HeaderMap,
    body: &[u8],
    now: Timestamp,
) -> Result<Option<String>, VerifyError> {
    let secret = secret.trim();
    if secret.is_empty() {
        return Err(VerifyError::UnusableSecret);
    }
    match method {
        Verify::Standard => standard(secret, headers, body, now).map(Some),
        Verify::Github => github(secret, headers, body).map(Some),
        Verify::Bearer => bearer(secret, headers),
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &'static str) -> Result<&'a str, VerifyError> {
    let value = headers.get(name).ok_or(VerifyError::Missing(name))?;
    value.to_str().map(str::trim).map_err(|_| VerifyError::Malformed(name))
}

fn standard(
    secret: &str,
    headers: &HeaderMap,
    body: &[u8],
    now: Timestamp,
) -> Result<String, VerifyError> {
    // Without the prefix, some senders decode a secret and others use it as it is.
    let raw = (!secret.starts_with(signing::SECRET_PREFIX)).then(|| secret.as_bytes().to_vec());
    let keys: Vec<_> = signing::decode_secret(secret).into_iter().chain(raw).collect();
    if keys.is_empty() {
        return Err(VerifyError::UnusableSecret);
    }
    let (id, timestamp) = (header(headers, signing::ID)?, header(headers, signing::TIMESTAMP)?);
    // A dot would let the signed text be split in another way.
    if !(1..=LONGEST_ID).contains(&id.len()) || id.contains('.') {
        return Err(VerifyError::Malformed(signing::ID));
    }
    let sent: i64 = timestamp.parse().map_err(|_| VerifyError::Malformed(signing::TIMESTAMP))?;
    let given = header(headers, signing::SIGNATURE)?;
    let signed_with = |key: &Vec<u8>| {
        let expected = signing::sign(&signing::key(key), id, timestamp, body);
        let candidates = given.split(' ').filter(|candidate| candidate.len() == expected.len());
        candidates
            .take(16)
            .any(|candidate| signing::constant_time_eq(expected.as_bytes(), candidate.as_bytes()))
    };
    if !keys.iter().any(signed_with) {
        return Err(VerifyError::Forged);
    }
    if sent.abs_diff(now.as_second()) > TOLERANCE {
        return Err(VerifyError::Stale);
    }
    Ok(id.into())
}

fn github(secret: &str, headers: &HeaderMap, body: &[u8]) -> Result<String, VerifyError> {
    const SIGNATURE: &str = "x-hub-signature-256";
    let digits = header(headers, SIGNATURE)?.strip_prefix("sha256=");
    let tag = digits
        .and_then(|digits| hex::decode(digits).ok())
        .ok_or(VerifyError::Malformed(SIGNATURE))?;
    hmac::verify(&signing::key(secret.as_bytes()), body, &tag).map_err(|_| VerifyError::Forged)?;
    Ok(signing::fingerprint(body))
}

fn bearer(secret: &str, headers: &HeaderMap) -> Result<Option<String>, VerifyError> {
    const AUTHORIZATION: &str = "authorization";
    let (_, token) = header(headers, AUTHORIZATION)?
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or(VerifyError::Malformed(AUTHORIZATION))?;
    if !signing::constant_time_eq(secret.as_bytes(), token.trim().as_bytes()) {
        return Err(VerifyError::Forged);
    }
    let named =
        ["idempotency-key", signing::ID].into_iter().find(|name| headers.contains_key(*name));
    let Some(name) = named else { return Ok(None) };
    let id = header(headers, name)?.trim_matches('"');
    (1..=LONGEST_ID)
        .contains(&id.len())
        .then(|| Some(id.into()))
        .ok_or(VerifyError::Malformed(name))
}
