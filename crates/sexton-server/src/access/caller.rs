//! Who asked for a change, once they have been authenticated.

use sexton_store::{AuditEntry, Role};

use super::Presented;

#[derive(Clone, Debug)]
pub struct Caller {
    /// A person's name, or `token:` followed by a token's name.
    pub name: String,
    pub role: Role,
    /// Set for a person who has signed in; `None` for a token.
    pub(crate) session: Option<Session>,
    /// None for the server's own token, which is not in the database.
    pub(crate) presented: Option<Presented>,
    /// The route, such as `POST /runs/{id}/cancel`.
    pub(crate) action: String,
    /// The path that was asked for.
    pub(crate) subject: String,
}

#[derive(Clone, Copy, Debug)]
pub struct Session {
    pub id: i64,
    pub person: i64,
}

impl Caller {
    pub fn audit_entry(&self) -> AuditEntry {
        AuditEntry {
            actor: self.name.clone(),
            action: self.action.clone(),
            subject: self.subject.clone(),
        }
    }

    /// Returns the caller with another subject for the audit log, for a change that the request's
    /// path does not name.
    pub fn about(&self, subject: String) -> Self {
        Self { subject, ..self.clone() }
    }
}
