//! How somebody proves who they are: tokens, sessions, one-time links, passwords and OpenID Connect.

mod caller;
mod credentials;
pub mod oidc;
mod password;
mod throttle;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sexton_store::{CredentialKind, Db, NewCredential, Owner};
use sexton_workflow::{Grants, Named, Rights, Role};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

pub use self::caller::{Caller, Place, Session};
pub use self::credentials::{CredentialCache, Presented, issue};
pub use self::throttle::{Attempt, Throttle};
use crate::error::Error;

/// The name of the server's own token: that in `SEXTON_ADMIN_TOKEN`, or else the token made at the
/// first start.
pub const OWN_TOKEN: &str = "admin";
const LINK_LASTS: SignedDuration = SignedDuration::from_hours(3 * 24);
const LONGEST_NAME: usize = 100;
const MAX_GRANTS: usize = 1000;

/// A node's in-memory state for authentication.
#[derive(Default)]
pub struct Access {
    pub credentials: CredentialCache,
    pub throttle: Throttle,
    pub provider: oidc::Provider,
}

/// Normalises a name for comparison: accents are composed, however they were typed.
pub fn composed(typed: &str) -> String {
    typed.trim().nfc().take(LONGEST_NAME + 1).collect()
}

/// Checks the name of a person or a token, and returns its stored form. A name has no `:`, because
/// `token:` marks tokens in the audit log.
pub fn name(typed: &str) -> Result<String, Error> {
    name_in("name", typed)
}

/// As [`name`], for the request's field `field`.
pub fn name_in(field: &str, typed: &str) -> Result<String, Error> {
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
    Err(Error::invalid(field, format!("a name {rule}, and has {LONGEST_NAME} characters at most")))
}

/// Checks a role and grants as a request gives them. A grant of `none` is no grant.
pub fn rights(role: Role, typed: Grants) -> Result<Rights, Error> {
    let granted = typed.into_iter().filter(|(_, role)| *role > Role::None);
    let grants = granted.map(|(project, role)| Ok((Named::Project.check(&project)?, role)));
    let grants: Result<Grants, sexton_workflow::Problem> = grants.collect();
    let grants = grants.map_err(|problem| Error::invalid("grants", problem.message))?;
    if grants.len() > MAX_GRANTS {
        let advice = "give a role for the installation instead";
        return Err(Error::invalid("grants", format!("the limit is {MAX_GRANTS}; {advice}")));
    }
    Ok(Rights { role, grants })
}

/// As [`rights`], for a new person or token, who would have no use without any.
pub fn first_rights(role: Role, typed: Grants) -> Result<Rights, Error> {
    let rights = Some(rights(role, typed)?).filter(|rights| rights.highest() > Role::None);
    rights.ok_or_else(|| Error::invalid("role", "give a `role`, `grants` or both"))
}

/// A one-time link with which a person chooses their password.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct OneTimeLink {
    pub url: String,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
}

impl OneTimeLink {
    /// Makes a link for a person, which ends their earlier links. With no person, the link sets up
    /// the first admin.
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
        let rights = &Role::Admin.into();
        let owner = person.map_or(Owner::Nobody { name: "", rights }, Owner::Person);
        let new = NewCredential { kind, owner, created_by: by, expires_at: Some(expires_at) };
        // The secret is in the fragment, which browsers do not send, so it reaches no proxy's log.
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
