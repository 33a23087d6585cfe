//! The two ways in which a decision fails: an input is refused, or the store cannot be read.

use sexton_workflow::Problems;

use crate::Revision;

/// Why an input was not taken. A refused input has changed nothing.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("the draft has changed since it was read: it is now at revision {0}")]
    Stale(Revision),
    /// A [`Precondition`](crate::Precondition) on something other than the draft has failed.
    #[error("{0}")]
    Changed(String),
    #[error("{0}")]
    Invalid(Problems),
}

impl Refusal {
    pub fn no_trigger(workflow: &str, id: &str) -> Self {
        Self::NotFound(format!("`{workflow}` has no deployed or attached trigger `{id}`"))
    }

    pub fn no_workflow(name: &str) -> Self {
        Self::NotFound(format!("there is no workflow named `{name}`"))
    }
}

/// Stored state could not be read. The decision is void, and its state must be loaded again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub Box<dyn std::error::Error + Send + Sync>);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) fn conflict<T>(message: impl Into<String>) -> Result<T> {
    Err(Refusal::Conflict(message.into()).into())
}
