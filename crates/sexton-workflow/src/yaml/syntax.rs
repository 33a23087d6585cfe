//! Rewrites YAML syntax errors as advice about what to change.

use granit_parser::{ErrorKind, Marker, ScanError};

use super::MAX_DEPTH;
use crate::Problem;
use crate::problem::quote;

pub const QUOTE_BRACES: &str =
    "YAML reads `{` as the start of a map; put the whole value in quotes, as in \"{{ inputs.x }}\"";
const NO_BREAK_SPACE: &str =
    "this line has a no-break space, as text copied from a web page may; use ordinary spaces";
const CURLY_QUOTES: [char; 5] = ['“', '”', '„', '‘', '’'];

pub fn position(marker: &Marker) -> (u32, u32) {
    (marker.line().max(1) as u32, marker.col() as u32 + 1)
}

pub fn too_deep() -> String {
    format!("lists and maps are nested deeper than the limit of {MAX_DEPTH}")
}

/// Returns an error for unquoted text that is valid YAML but surely a mistake: curly quotes, or a
/// no-break space used as a separator.
pub fn mistyped(text: &str) -> Option<String> {
    if text.starts_with('\u{a0}') || text.starts_with("-\u{a0}") || text.contains(":\u{a0}") {
        return Some(NO_BREAK_SPACE.to_owned());
    }
    (text.starts_with(CURLY_QUOTES) && text.ends_with(CURLY_QUOTES))
        .then(|| format!("{} is in curly quotes; use straight quotes (\")", quote(text)))
}

pub fn explain(source: &str, error: &ScanError) -> Problem {
    let (mut line, mut column) = position(error.marker());
    if matches!(error.kind(), ErrorKind::TabInPlainScalar) {
        // The marker is at the text before the tab.
        let mut below = (1..).zip(source.lines()).skip(line as usize);
        let tabbed = below.find(|(_, text)| text.trim_start_matches(' ').starts_with('\t'));
        (line, column) = tabbed.map_or((line, column), |(number, _)| (number, 1));
    }
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        return Problem::new("too_large", "", too_deep()).at(line, column);
    }
    let text = source.lines().nth(line as usize - 1).unwrap_or_default();
    let message = cause(text, column as usize, error.kind())
        .unwrap_or_else(|| format!("this is not valid YAML: {}", error.info()));
    Problem::new("syntax", "", message).at(line, column)
}

fn cause(line: &str, column: usize, kind: &ErrorKind) -> Option<String> {
    let content = line.trim_start();
    let indentation = &line[..line.len() - content.len()];
    let content = content.trim_start_matches(['-', ' ']);
    let value = content.split_once(": ").map_or(content, |(_, value)| value.trim());
    let here: String = line.chars().skip(column - 1).take(2).collect();
    let starts = |sign: &str| here.starts_with(sign) || value.starts_with(sign);
    let is_alias = |text: &str| text.chars().nth(1).is_some_and(char::is_alphabetic);
    Some(if indentation.contains('\t') {
        "this line is indented with a tab; YAML allows only spaces there".to_owned()
    } else if indentation.contains('\u{a0}') {
        NO_BREAK_SPACE.to_owned()
    } else if starts("*") && is_alias(&here) {
        "no anchor above has this name; put a value that starts with `*` in quotes".to_owned()
    } else if starts("*") {
        "YAML reads `*` as an alias; put the value in quotes, as in \"*/5 * * * *\"".to_owned()
    } else if starts("```") {
        "this is the fence of a Markdown code block; delete it, and the one at the end".to_owned()
    } else if let Some(sign) = ["@", "`", "%"].into_iter().find(|sign| starts(sign)) {
        format!("in YAML a value cannot start with {sign} unless it is in quotes; quote it")
    } else if starts("{{") {
        QUOTE_BRACES.to_owned()
    } else if matches!(kind, ErrorKind::UnknownQuotedScalarEscape) {
        "inside double quotes a backslash starts an escape; use single quotes".to_owned()
    } else if value.contains(CURLY_QUOTES) {
        "this line has curly quotes; use straight quotes (\")".to_owned()
    } else if value.contains(": ") && !value.starts_with(['{', '[']) {
        "YAML reads `: ` as the end of a key; put the whole value in quotes, or under `|`"
            .to_owned()
    } else if column > line.len() - value.len() + 1 && is_text_after_the_end(kind) {
        "YAML ends a value at its closing quote or bracket; put the whole value under `|`"
            .to_owned()
    } else if is_misplaced(kind) {
        "this line does not fit those above it; check its indentation, and that each key is \
         followed by a colon and a space"
            .to_owned()
    } else {
        return None;
    })
}

fn is_text_after_the_end(kind: &ErrorKind) -> bool {
    use ErrorKind::*;
    matches!(
        kind,
        InvalidTrailingSingleQuotedScalar
            | InvalidTrailingDoubleQuotedScalar
            | ExpectedBlockMappingKey
    )
}

fn is_misplaced(kind: &ErrorKind) -> bool {
    use ErrorKind::*;
    matches!(
        kind,
        MappingValueNotAllowed
            | ExpectedBlockMappingKey
            | ExpectedBlockSequenceEntry
            | SimpleKeyExpected
    )
}
