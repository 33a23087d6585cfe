//! Splits a crontab into variables, entries and comments.

use crate::problem::shorten;

pub enum Line<'t> {
    Variable { name: &'t str, value: &'t str },
    Entry(Entry<'t>),
    Unreadable(&'t str),
}

pub struct Entry<'t> {
    /// The comment lines directly above the entry.
    pub comment: String,
    /// Five fields, or one such as `@daily`.
    pub timing: Vec<&'t str>,
    /// Everything after the timing: the user, if there is one, and the command.
    pub rest: &'t str,
}

/// Returns the lines that are neither blank nor comments, with their numbers.
pub fn split(text: &str) -> Vec<(usize, Line<'_>)> {
    let text = text.trim_start_matches('\u{feff}');
    let (mut lines, mut comment) = (Vec::new(), Vec::new());
    for (number, text) in (1..).zip(text.lines().map(str::trim)) {
        if let Some(words) = text.strip_prefix('#') {
            // A column heading or a commented-out entry does not describe the next entry.
            match words.contains("dom") && words.contains("dow") || words.contains(" * ") {
                true => comment.clear(),
                false => comment.extend(words.trim_start_matches('#').split_whitespace()),
            }
            continue;
        }
        if !text.is_empty() {
            let line = variable(text).or_else(|| entry(text, &comment));
            lines.push((number, line.unwrap_or(Line::Unreadable(text))));
        }
        comment.clear();
    }
    lines
}

/// Parses `NAME=value`. Cron expands nothing in the value, and a `#` is part of it.
fn variable(text: &str) -> Option<Line<'_>> {
    let (name, value) = text.split_once('=')?;
    let name = unquote(name.trim_end());
    let is_name = !name.is_empty() && !name.contains(char::is_whitespace);
    is_name.then(|| Line::Variable { name, value: unquote(value.trim_start()) })
}

fn unquote(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

fn entry<'t>(text: &'t str, comment: &[&str]) -> Option<Line<'t>> {
    // In cronie a leading `-` keeps an entry out of the system's log.
    let mut rest = text.strip_prefix('-').unwrap_or(text);
    let count = match rest.chars().next()? {
        '@' => 1,
        '*' | '~' | '0'..='9' => 5,
        // Jenkins's `H`. Read it as an entry, so that the error can explain it.
        'H' if rest[1..].starts_with([' ', '\t', '/', '(']) => 5,
        _ => return None,
    };
    let mut timing = Vec::new();
    for _ in 0..count {
        let (field, after) = word(rest);
        timing.push(field);
        rest = after;
    }
    let comment = shorten(&comment.join(" "), 1000);
    (!rest.is_empty()).then_some(Line::Entry(Entry { comment, timing, rest }))
}

/// Splits off the first word, and returns it with the rest.
pub fn word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}
