//! Makes secrets, and finds whom one stands for.
//!
//! A node trusts what it has read of a credential for [`TRUST`], so a busy client costs the database
//! a few reads a second. A change that takes access away is answered only when that time has passed,
//! so from its answer on no node lets the old credential in, whatever messages are lost.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use sexton_store::{Credential, CredentialKind, Db, NewCredential};
use sha2::{Digest, Sha256};

use crate::app::App;
use crate::error::Error;

const TRUST: Duration = Duration::from_millis(200);
/// A last use is stored no more often than this.
const USE_EVERY: SignedDuration = SignedDuration::from_mins(1);
/// With this many entries, those that are no longer trusted are dropped.
const TIDY_AT: usize = 1024;
/// Lets scanners of repositories know a token for what it is.
const TOKEN_PREFIX: &str = "sexton_";

/// Stores a new credential. Gives its id, and its secret, which cannot be had again.
pub fn issue(db: &mut Db, new: &NewCredential<'_>) -> Result<(i64, String), Error> {
    let prefix = if new.kind == CredentialKind::Token { TOKEN_PREFIX } else { "" };
    let secret = format!("{prefix}{}", crate::data::random_hex().map_err(Error::internal)?);
    let digest = Presented::new(new.kind, &secret).digest;
    Ok((db.add_credential(new, &digest, Timestamp::now())?, secret))
}

/// What somebody claims to be a credential. Secrets have 256 random bits, so a quick hash is enough.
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

    /// The credential, if it is in force. This counts as a use of it.
    pub async fn check(self, app: &App) -> Result<Option<Arc<Credential>>, Error> {
        let known = &app.access.known.0;
        if let Some(entry) = known.lock().get(&self).filter(|entry| entry.is_trusted()) {
            return Ok(Some(entry.credential.clone()));
        }
        let read_at = Instant::now();
        let Some(mut credential) = app.read_at_once(move |db| self.read(db)).await? else {
            return Ok(None);
        };

        let (mut known, now) = (known.lock(), Timestamp::now());
        let noted = known.get(&self).and_then(|entry| entry.credential.used_at);
        credential.used_at = credential.used_at.max(noted);
        if credential.used_at.is_none_or(|at| now.duration_since(at) >= USE_EVERY) {
            credential.used_at = Some(now);
            let (app, used) = (app.clone(), credential.clone());
            // Not waited for: a database that cannot be written still answers those who read.
            tokio::spawn(
                async move { app.transact(move |db| db.use_credential(&used, now)).await },
            );
        }
        if known.len() >= TIDY_AT {
            known.retain(|_, entry| entry.is_trusted());
        }
        let credential = Arc::new(credential);
        known.insert(self, Entry { read_at, credential: credential.clone() });
        Ok(Some(credential))
    }
}

/// The credentials that were read lately.
#[derive(Default)]
pub struct Known(Mutex<HashMap<Presented, Entry>>);

struct Entry {
    /// When the read began.
    read_at: Instant,
    credential: Arc<Credential>,
}

impl Entry {
    fn is_trusted(&self) -> bool {
        self.read_at.elapsed() < TRUST
            && self.credential.expires_at.is_none_or(|at| Timestamp::now() < at)
    }
}

impl Known {
    /// Waits until no node trusts anything that it read before now.
    pub async fn outlast() {
        tokio::time::sleep(TRUST).await;
    }
}
