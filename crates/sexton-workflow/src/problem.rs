//! Errors and warnings about a document, with their locations.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One error or warning, and where it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Problem {
    /// A stable name for this kind of problem, such as `unknown_key`.
    pub code: String,
    /// What is wrong and what to do, in under 400 characters.
    pub message: String,
    /// The key that it concerns, such as `on.schedule[0].cron`. Empty for the whole document.
    pub path: String,
    /// Counted from 1. It is 0 for a value that was not read from a document.
    pub line: u32,
    /// In characters, counted from 1.
    pub column: u32,
}

impl Problem {
    const MAX_MESSAGE_CHARS: usize = 399;

    /// Makes a problem with no line or column. [`Self::at`] adds them.
    pub fn new(code: &str, path: impl Into<String>, message: impl AsRef<str>) -> Self {
        let message = shorten(message.as_ref(), Self::MAX_MESSAGE_CHARS);
        Self { code: code.to_owned(), message, path: path.into(), line: 0, column: 0 }
    }

    pub fn unknown_join(workflow: &str) -> Self {
        let message =
            format!("there is no workflow named `{workflow}`, so this join could never start");
        Self::new("unknown_workflow", "on.after", message)
    }

    pub fn at(self, line: u32, column: u32) -> Self {
        Self { line, column, ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line > 0 {
            write!(f, "line {}: ", self.line)?;
        }
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)
    }
}

/// One or more errors, in the order of their lines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    /// How many errors one document reports at most.
    pub const MAX: usize = 100;
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl std::ops::Deref for Problems {
    type Target = [Problem];
    fn deref(&self) -> &[Problem] {
        &self.0
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(Problem::to_string).collect::<Vec<_>>().join("; "))
    }
}

impl std::error::Error for Problems {}

/// Shortens text to `most` characters. It cuts from the middle, because a message ends with what to
/// do.
pub(crate) fn shorten(text: &str, most: usize) -> String {
    let length = text.chars().count();
    if length <= most {
        return text.to_owned();
    }
    let half = (most - 1) / 2;
    text.chars().take(half).chain(['…']).chain(text.chars().skip(length - half)).collect()
}

/// Quotes a user's text for a message: shortened, on one line, in backticks.
pub(crate) fn quote(text: &str) -> String {
    let mut quoted = String::from("`");
    for letter in shorten(text, 70).chars() {
        match letter {
            '\u{a0}' | '\u{200b}' | '\u{feff}' => quoted.extend(letter.escape_unicode()),
            _ if letter.is_control() => quoted.extend(letter.escape_default()),
            _ => quoted.push(letter),
        }
    }
    quoted + "`"
}

/// Returns the hint for an unknown name: the nearest known name, else a list of known names.
pub(crate) fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 24;
    let known: Vec<&str> = known.into_iter().collect();
    if let Some(near) = sexton_time::nearest(name, known.iter().copied()) {
        return format!("did you mean `{near}`?");
    }
    match known.as_slice() {
        [] => "there are none".to_owned(),
        [only] => format!("expected `{only}`"),
        _ if known.len() > LISTED => format!("expected one of {}, …", known[..LISTED].join(", ")),
        _ => format!("expected one of {}", known.join(", ")),
    }
}
