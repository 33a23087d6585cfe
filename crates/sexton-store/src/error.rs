//! The store's errors, and which of them may pass by themselves.

use rusqlite::ErrorCode;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("SQLite: {0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("PostgreSQL: {}", describe(.0))]
    Postgres(postgres::Error),
    #[error("stored data cannot be read: {0}")]
    Unreadable(String),
    #[error(
        "the database has format {found}, but this Sexton knows formats up to {known}; upgrade Sexton"
    )]
    Newer { found: usize, known: usize },
    #[error("this node's lease has lapsed, and its runs have been given to others")]
    Fenced,
    /// The database, or the way to it, is not as it must be.
    #[error("{0}")]
    Setup(String),
    /// What a transaction read has changed under it.
    #[error("{0} changed meanwhile")]
    Overtaken(&'static str),
    #[error("the client has left")]
    Abandoned,
}

impl Error {
    /// Whether PostgreSQL is down, busy or out of reach, as opposed to refusing this client.
    pub fn is_unreachable(&self) -> bool {
        use std::io::ErrorKind::{InvalidData, InvalidInput};
        let Self::Postgres(error) = self else { return false };
        let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref());
        match (error.code(), cause.map(std::io::Error::kind)) {
            (Some(state), _) => matches!(&state.code()[..2], "08" | "53" | "55" | "57"),
            // That is how TLS refuses a certificate.
            (None, Some(kind)) => !matches!(kind, InvalidData | InvalidInput),
            (None, None) => error.is_closed(),
        }
    }

    /// Whether the database is at fault rather than the data, so that the same work may succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Sqlite(error) => error.sqlite_error_code().is_some_and(|code| {
                !matches!(
                    code,
                    ErrorCode::ConstraintViolation
                        | ErrorCode::TooBig
                        | ErrorCode::TypeMismatch
                        | ErrorCode::Unknown
                )
            }),
            // Data exceptions, broken constraints, bad statements and values past a limit.
            Self::Postgres(error) => error
                .code()
                .is_none_or(|state| !matches!(&state.code()[..2], "22" | "23" | "42" | "54")),
            Self::Overtaken(_) | Self::Setup(_) | Self::Newer { .. } | Self::Abandoned => true,
            Self::Unreadable(_) | Self::Fenced => false,
        }
    }
}

/// The driver's own text is only "db error"; the cause says what happened.
fn describe(error: &postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(said), _) => said.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

/// Not `#[from]`, which would make it a source and print its message twice.
impl From<postgres::Error> for Error {
    fn from(error: postgres::Error) -> Self {
        Self::Postgres(error)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

impl From<Error> for sexton_core::Unavailable {
    fn from(error: Error) -> Self {
        Self(Box::new(error))
    }
}

impl From<sexton_core::Unavailable> for Error {
    fn from(error: sexton_core::Unavailable) -> Self {
        error.0.downcast().map_or_else(|other| Self::Unreadable(other.to_string()), |own| *own)
    }
}
