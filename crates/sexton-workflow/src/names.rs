//! What names may look like. They go into URLs, file names, logs and messages.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::Problem;
use crate::problem::quote;
use crate::yaml::Node;

/// The kind of thing being named, which decides the characters allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Named {
    Workflow,
    Project,
    Group,
    Trigger,
    Step,
    Input,
    Secret,
    Variable,
    Target,
    Provider,
    Runner,
    Label,
    #[strum(serialize = "saved value")]
    State,
}

impl Named {
    pub const MAX_CHARS: usize = 100;

    /// Validates a name, and returns it in Unicode NFC, so that accents compare equal however they
    /// were typed.
    pub fn check(self, text: &str) -> Result<String, Problem> {
        let spaces = matches!(self, Self::Workflow | Self::Project | Self::Group);
        let is_first = |letter: char| letter.is_alphanumeric() || letter == '_';
        let is_later = |letter: char| {
            is_first(letter)
                || is_combining_mark(letter)
                || matches!(letter, '-' | '.')
                || (spaces && letter == ' ')
        };
        let name: String = text.nfc().take(Self::MAX_CHARS + 1).collect();
        let rule = if name.chars().count() > Self::MAX_CHARS {
            format!("may have {} characters at most", Self::MAX_CHARS)
        } else if !name.chars().all(is_later) {
            let spaces = if spaces { " spaces," } else { "" };
            format!("may have only letters, digits,{spaces} `_`, `-` and `.`")
        } else if !name.starts_with(is_first) || name.ends_with(' ') {
            "starts with a letter, a digit or `_`, and does not end with a space".to_owned()
        } else {
            return Ok(name);
        };
        let message = format!("{} is not a valid {self} name; one {rule}", quote(text));
        Err(Problem::new("invalid_name", "", message))
    }
}

/// A name of any kind as it is stored, to look it up by: its accents are composed. Text that is no
/// name stays as it was typed.
pub fn stored_name(typed: &str) -> String {
    // A workflow's name may have all that any other may.
    Named::Workflow.check(typed).unwrap_or_else(|_| typed.to_owned())
}

impl Node<'_> {
    pub fn name(self, of: Named) -> Option<String> {
        of.check(self.text()?.trim())
            .map_err(|problem| self.error(&problem.code, problem.message))
            .ok()
    }
}
