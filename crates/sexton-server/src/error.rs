//! The server's error type. It knows nothing of HTTP: `api::problem` turns it into a response.

use std::fmt::{self, Display};

use sexton_core::Refusal;
use sexton_scheduler::CommandError;
use sexton_workflow::{Problem, Problems};

/// What sort of failure an [`Error`] is, and so what the caller can do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request broke off, or could not be read.
    Unreadable,
    /// The request took too long to arrive.
    TooSlow,
    /// The request is over a size limit.
    TooLarge,
    /// The request's content is in a format that the server does not read.
    UnsupportedFormat,
    /// The thing exists, but has no such operation.
    UnsupportedOperation,
    /// Some fields have wrong values; [`Error::problems`] names them.
    Invalid,
    /// The caller has not proved who they are.
    Unauthenticated,
    /// The caller is known, but may not do this.
    Forbidden,
    NotFound,
    /// The present state does not allow this.
    Conflict,
    /// Somebody else saved a change after the caller read the thing.
    Stale,
    /// The caller has asked too often, and must wait.
    Throttled,
    /// The same request may succeed later.
    Unavailable,
    /// A fault in the server. Its cause is in the log.
    Internal,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    /// What went wrong, in words that the caller may see.
    pub detail: String,
    /// A problem for each field that is at fault.
    pub problems: Vec<Problem>,
}

impl Error {
    pub fn new(kind: ErrorKind, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into(), problems: Vec::new() }
    }

    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, detail)
    }

    pub fn conflict(detail: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, detail)
    }

    /// A single field has a wrong value.
    pub fn invalid(field: &str, message: impl Display) -> Self {
        Problems::from(Problem::new("invalid_value", field, message.to_string())).into()
    }

    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, detail)
    }

    /// Logs the cause and keeps it from the caller, as it may hold paths or SQL.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!("a request failed: {cause}");
        Self::new(ErrorKind::Internal, "something went wrong; the server's log says what")
    }

    pub fn is_stale(&self) -> bool {
        self.kind == ErrorKind::Stale
    }

    pub fn is_unavailable(&self) -> bool {
        self.kind == ErrorKind::Unavailable
    }

    /// Whether the server failed, as opposed to refusing what was asked.
    pub fn is_server_fault(&self) -> bool {
        matches!(self.kind, ErrorKind::Unavailable | ErrorKind::Internal)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Error {}

impl From<Problems> for Error {
    fn from(problems: Problems) -> Self {
        Self { kind: ErrorKind::Invalid, detail: problems.to_string(), problems: problems.0 }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NotFound(detail) => Self::not_found(detail),
            Refusal::Conflict(detail) => Self::conflict(detail),
            Refusal::Forbidden(detail) => Self::new(ErrorKind::Forbidden, detail),
            Refusal::Stale(_) | Refusal::Changed(_) => {
                Self::new(ErrorKind::Stale, refusal.to_string())
            }
            Refusal::Invalid(problems) => problems.into(),
        }
    }
}

impl From<CommandError> for Error {
    fn from(error: CommandError) -> Self {
        match error {
            CommandError::Refused(refusal) => refusal.into(),
            CommandError::Unavailable(why) => Self::unavailable(why),
            CommandError::Internal(cause) => Self::internal(cause),
        }
    }
}

impl From<sexton_store::Error> for Error {
    fn from(error: sexton_store::Error) -> Self {
        if error.is_transient() {
            Self::unavailable(error.to_string())
        } else {
            Self::internal(error)
        }
    }
}
