//! People, their sessions, API tokens and the audit log.

mod audit;
pub(super) mod audit_names;
mod demo;
mod grants;
mod oidc;
mod people;
mod session;
mod tokens;

pub use self::audit::AuditRecord;
pub use self::grants::{Grant, GrantRequest};
pub use self::people::{Invitation, LinkRequest, NewPerson, Person, PersonChange, SignInMethod};
pub use self::session::{CallerKind, Me};
pub use self::tokens::{IssuedToken, NewToken, Token};
use super::Routes;
pub use crate::access::OneTimeLink;

pub(super) fn routes() -> Routes {
    Routes::new()
        .merge(session::routes())
        .merge(oidc::routes())
        .merge(demo::routes())
        .merge(people::routes())
        .merge(tokens::routes())
        .merge(grants::routes())
        .merge(audit::routes())
}
