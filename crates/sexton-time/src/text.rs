//! Names and lists, as people type and read them.

use std::fmt::Display;

use crate::Error;

/// Returns the candidate that `name` is most likely a typo for, if any is close. Ignores letter
/// case.
///
/// ```
/// assert_eq!(sexton_time::nearest("timzone", ["cron", "timezone"]), Some("timezone"));
/// assert_eq!(sexton_time::nearest("colour", ["cron", "timezone"]), None);
/// ```
pub fn nearest<T: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let length = name.chars().count();
    if length > 200 {
        return None;
    }
    let name = name.to_lowercase();
    candidates
        .into_iter()
        .map(|it| (strsim::osa_distance(&name, &it.as_ref().to_lowercase()), it))
        .filter(|(distance, _)| *distance <= length.div_ceil(3))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Quotes a user's text for a message: shortened, without control characters, in backticks.
pub(crate) fn quoted(text: &str) -> String {
    let shown: String =
        text.chars().take(60).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(60).is_some() { "…" } else { "" })
}

/// The end of a message about an unknown name: a suggestion if there is one, else `advice`.
pub(crate) fn suggest(nearest: Option<impl Display>, advice: &str) -> String {
    nearest.map_or_else(|| advice.to_owned(), |name| format!("did you mean `{name}`?"))
}

/// Reads one of a few named options, in any letter case.
pub(crate) fn option<T: Copy + Display>(text: &str, what: &str, all: &[T]) -> Result<T, Error> {
    let wanted = text.trim().replace(['-', ' '], "_");
    all.iter().copied().find(|it| it.to_string().eq_ignore_ascii_case(&wanted)).ok_or_else(|| {
        let names = join(all.iter().map(|it| format!("`{it}`")), "or");
        Error::invalid(format!("{} is not {what}; expected {names}", quoted(text)))
    })
}

/// "a", "a and b", "a, b and c".
pub(crate) fn join(items: impl IntoIterator<Item = impl Display>, word: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.as_slice() {
        [] => String::new(),
        [only] => only.clone(),
        [most @ .., last] => format!("{} {word} {last}", most.join(", ")),
    }
}

/// Parses a whole number with no sign.
pub(crate) fn digits<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok()).flatten()
}

/// Stores a type as the text that its `Display` writes and its `FromStr` reads.
macro_rules! serde_as_text {
    ($($type:ty),+) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )+};
}
pub(crate) use serde_as_text;
