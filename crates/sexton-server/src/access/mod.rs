//! How somebody proves who they are: tokens, sessions, one-time links, passwords and OpenID Connect.

pub mod browser;
mod credentials;
pub mod oidc;
pub mod password;
mod throttle;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sexton_store::Lock;
use sexton_store::{AuditEntry, CredentialKind, Db, NewCredential, Owner, Role};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

pub use self::credentials::{Known, Presented, issue};
pub use self::throttle::{Attempt, Throttle};
use crate::api::Caller;
use crate::app::Shared;
use crate::error::Error;

/// The name of the token in `SEXTON_ADMIN_TOKEN`, or of the one that the first start made.
pub const OWN_TOKEN: &str = "admin";
const LINK_LASTS: SignedDuration = SignedDuration::from_hours(3 * 24);
const LONGEST_NAME: usize = 100;

/// What a node keeps in memory about access.
#[derive(Default)]
pub struct Access {
    pub known: Known,
    pub throttle: Throttle,
    pub provider: oidc::Provider,
}

impl Shared {
    /// A transaction on people or credentials. Its author writes the audit log.
    pub async fn write_access<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Db) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let value = self.transact(locked(work)).await?;
        self.written.send_replace(());
        Ok(value)
    }

    /// An audited change to people or credentials. When it returns, no node goes by the old ones.
    pub async fn change_access<T: Send + 'static>(
        &self,
        caller: &Caller,
        work: impl FnOnce(&mut Db) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let value = self.write(caller, locked(work)).await?;
        Known::outlast().await;
        Ok(value)
    }

    /// Logs a refused sign-in, and audits it unless there have been very many.
    pub async fn audit_refusal(&self, person: Option<String>, how: String) {
        // Not the name that was typed, which may be a password.
        let actor = person.unwrap_or_else(|| "(unknown)".into());
        let Some(left_out) = self.access.throttle.room_in_audit_log() else { return };
        let subject = match left_out {
            0 => how,
            _ => format!("{how}, after {left_out} more that were not recorded"),
        };
        tracing::warn!(actor, "a sign-in was refused: {subject}");
        let entry = AuditEntry { actor, action: "sign-in refused".into(), subject };
        let stored = self.write_access(move |db| Ok(db.audit(&entry, Timestamp::now())?)).await;
        if let Err(error) = stored {
            tracing::warn!("cannot audit a refused sign-in: {error}");
        }
    }
}

fn locked<T>(
    work: impl FnOnce(&mut Db) -> Result<T, Error>,
) -> impl FnOnce(&mut Db) -> Result<T, Error> {
    |db| {
        db.lock(Lock::People)?;
        work(db)
    }
}

/// A name as it is compared: accents are composed, however they were typed.
pub fn composed(typed: &str) -> String {
    typed.trim().nfc().take(LONGEST_NAME + 1).collect()
}

/// The name of a person or a token as it is stored. It has no `:`, which marks tokens in the audit log.
pub fn name(typed: &str) -> Result<String, Error> {
    let name = composed(typed);
    let fits = |letter: char| {
        letter.is_alphanumeric() || is_combining_mark(letter) || " _-.@+'".contains(letter)
    };
    if name.starts_with(char::is_alphanumeric)
        && name.chars().all(fits)
        && name.chars().count() <= LONGEST_NAME
    {
        return Ok(name);
    }
    let rule = "starts with a letter or a digit, may also have spaces and `_-.@+'`";
    Err(Error::invalid("name", format!("a name {rule}, and has {LONGEST_NAME} characters at most")))
}

/// Lets whoever opens it choose a password, once.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct OneTimeLink {
    pub url: String,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
}

impl OneTimeLink {
    /// For a person, in place of their earlier ones; with none, for the first admin.
    pub(crate) fn make(
        db: &mut Db,
        person: Option<i64>,
        by: &str,
        site: &str,
    ) -> Result<Self, Error> {
        let (kind, expires_at) = (CredentialKind::Link, Timestamp::now() + LINK_LASTS);
        if person.is_some() {
            db.end_credentials(person, Some(kind), None)?;
        }
        let owner = person.map_or(Owner::Nobody { name: "", role: Role::Admin }, Owner::Person);
        let new = NewCredential { kind, owner, created_by: by, expires_at: Some(expires_at) };
        // In the fragment, which a browser sends to no server, so that it is in no proxy's log.
        Ok(Self { url: format!("{site}/welcome#{}", issue(db, &new)?.1), expires_at })
    }

    /// A link that sets up the first admin, unless there is one.
    pub(crate) fn for_first_admin(
        db: &mut Db,
        by: &str,
        site: &str,
    ) -> Result<Option<Self>, Error> {
        db.admins()?.is_empty().then(|| Self::make(db, None, by, site)).transpose()
    }
}
