//! Issues the secrets of tokens, sessions and links, and caches the credentials behind them.
//!
//! A node trusts a cached credential for [`CACHE_LIFETIME`], so a busy client costs the database
//! only a few reads a second. A request that takes access away is answered only after that time. So
//! once it has been answered, no node accepts the old credential, and no message between nodes is
//! needed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use sexton_store::{Credential, CredentialKind, Db, NewCredential};
use sha2::{Digest, Sha256};

use crate::error::Error;

const CACHE_LIFETIME: Duration = Duration::from_millis(200);
/// A credential's time of last use is stored at most this often.
const USE_EVERY: SignedDuration = SignedDuration::from_mins(1);
/// When the cache has this many entries, the expired entries are dropped.
const TIDY_AT: usize = 1024;
/// Lets secret scanners recognise a token in a repository.
const TOKEN_PREFIX: &str = "sexton_";

/// Stores a new credential. Returns its id and its secret, of which only a hash is stored.
pub fn issue(db: &mut Db, new: &NewCredential<'_>) -> Result<(i64, String), Error> {
    let prefix = if new.kind == CredentialKind::Token { TOKEN_PREFIX } else { "" };
    let secret = format!("{prefix}{}", crate::data::random_hex().map_err(Error::internal)?);
    let digest = Presented::new(new.kind, &secret).digest;
    Ok((db.add_credential(new, &digest, Timestamp::now())?, secret))
}

/// The hash of a secret that a client has sent. Secrets have 256 random bits, so a fast hash is
/// enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Presented {
    kind: CredentialKind,
    digest: [u8; 32],
}

impl Presented {
    pub fn new(kind: CredentialKind, secret: &str) -> Self {
        Self { kind, digest: Sha256::digest(secret.trim()).into() }
    }

    pub fn read(&self, db: &mut Db) -> Result<Option<Credential>, Error> {
        Ok(db.credential(self.kind, &self.digest, Timestamp::now())?)
    }
}

/// The credentials that were read lately.
#[derive(Default)]
pub struct CredentialCache(Mutex<HashMap<Presented, Entry>>);

struct Entry {
    /// When the read began.
    read_at: Instant,
    credential: Arc<Credential>,
}

impl Entry {
    fn is_trusted(&self) -> bool {
        self.read_at.elapsed() < CACHE_LIFETIME
            && self.credential.expires_at.is_none_or(|at| Timestamp::now() < at)
    }
}

impl CredentialCache {
    /// Returns the credential if it was read recently enough to be trusted.
    pub fn get(&self, presented: &Presented) -> Option<Arc<Credential>> {
        let entries = self.0.lock();
        entries.get(presented).filter(|entry| entry.is_trusted()).map(|it| it.credential.clone())
    }

    /// Keeps a credential whose read from the database began at `read_at`. Also returns the time
    /// to store as its last use, if the stored time is old enough to be updated.
    pub fn insert(
        &self,
        presented: Presented,
        mut credential: Credential,
        read_at: Instant,
    ) -> (Arc<Credential>, Option<Timestamp>) {
        let (mut entries, now) = (self.0.lock(), Timestamp::now());
        let cached_use = entries.get(&presented).and_then(|entry| entry.credential.used_at);
        let last_use = credential.used_at.max(cached_use);
        let new_use = last_use.is_none_or(|at| now.duration_since(at) >= USE_EVERY).then_some(now);
        credential.used_at = new_use.or(last_use);
        if entries.len() >= TIDY_AT {
            entries.retain(|_, entry| entry.is_trusted());
        }
        let credential = Arc::new(credential);
        entries.insert(presented, Entry { read_at, credential: credential.clone() });
        (credential, new_use)
    }

    /// Waits until every entry that any node has cached by now has expired.
    pub async fn wait_until_expired() {
        tokio::time::sleep(CACHE_LIFETIME).await;
    }
}
