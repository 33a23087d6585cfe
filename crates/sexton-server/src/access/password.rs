//! Passwords, hashed with Argon2id. A hash takes tens of milliseconds, so call these only through
//! the throttle.

use std::ops::RangeInclusive;

use argon2::password_hash::phc::PasswordHash;
use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use unicode_normalization::UnicodeNormalization;

use crate::error::Error;

const LENGTH: RangeInclusive<usize> = 12..=256;

/// Normalises a password, so that it is the same from every keyboard, and cuts it just past the
/// longest allowed.
fn normal(typed: &str) -> String {
    typed.nfkc().take(LENGTH.end() + 1).collect()
}

pub(super) fn hash(field: &str, typed: &str) -> Result<String, Error> {
    let password = normal(typed);
    if !LENGTH.contains(&password.chars().count()) {
        let message = format!("a password has {} to {} characters", LENGTH.start(), LENGTH.end());
        return Err(Error::invalid(field, message));
    }
    let hash = Argon2::default().hash_password(password.as_bytes());
    Ok(hash.map_err(Error::internal)?.to_string())
}

pub(super) fn verify(typed: &str, hash: Option<&str>) -> bool {
    let password = normal(typed);
    match hash.and_then(|hash| PasswordHash::new(hash).ok()) {
        Some(hash) => Argon2::default().verify_password(password.as_bytes(), &hash).is_ok(),
        None => {
            // Hash anyway, so that the response time does not show which names exist.
            let _ = std::hint::black_box(Argon2::default().hash_password(password.as_bytes()));
            false
        }
    }
}
