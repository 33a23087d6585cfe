//! Finds the parts of a secret that give it away alone: a URL's token, a JSON document's values, a
//! connection string's password. Short and everyday parts are left out, so that output stays useful.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::SHORTEST_PIECE;

/// A field whose name ends with one of these is a secret, even if its value is short.
const SENSITIVE: [&str; 10] =
    ["password", "passwd", "passphrase", "pass", "pwd", "pw", "pin", "secret", "token", "key"];
/// A field whose name ends with one of these is an ordinary setting.
const HARMLESS: [&str; 16] = [
    "type",
    "kind",
    "region",
    "location",
    "env",
    "environment",
    "engine",
    "host",
    "hostname",
    "server",
    "database",
    "dbname",
    "schema",
    "mode",
    "format",
    "version",
];
const SHORTEST_PASSWORD: usize = 4;
const SHORTEST_VALUE: usize = 8;
/// Lowercase text up to this length is taken for a word, such as `notifications`.
const LONGEST_WORD: usize = 13;
/// How far documents and URLs inside one another are followed.
const DEEPEST: usize = 3;

#[derive(Default)]
pub struct Parts {
    /// Values that a program may pass on alone, and so encode.
    pub values: Vec<String>,
    /// Stretches of text, such as a line or a URL's path.
    pub texts: Vec<String>,
    /// The secret and its parts as parsed JSON, where they are JSON.
    pub documents: Vec<Value>,
}

impl Parts {
    pub fn of(secret: &str) -> Self {
        let mut parts = Self::default();
        parts.split(secret.trim().trim_start_matches('\u{FEFF}'), 0);
        parts.texts.retain(|text| text.len() >= SHORTEST_PIECE);
        parts
    }

    fn split(&mut self, text: &str, depth: usize) {
        if depth > DEEPEST {
            return;
        }
        self.texts.extend(text.lines().map(|line| line.trim().into()));
        match serde_json::from_str(text) {
            Ok(document @ (Value::Object(_) | Value::Array(_))) => self.document(document, depth),
            Ok(number @ Value::Number(_)) => self.documents.push(number),
            _ => text.lines().for_each(|line| self.line(line, depth)),
        }
    }

    fn document(&mut self, mut document: Value, depth: usize) {
        self.leaves("", &document, depth);
        let compact = document.to_string();
        if compact.len() >= SHORTEST_PIECE {
            document.sort_all_objects();
            self.values.extend([compact, document.to_string()]);
            self.documents.push(document);
        }
    }

    fn leaves(&mut self, name: &str, value: &Value, depth: usize) {
        match value {
            Value::Object(fields) => {
                fields.iter().for_each(|(name, field)| self.leaves(name, field, depth));
            }
            Value::Array(items) => items.iter().for_each(|item| self.leaves(name, item, depth)),
            Value::String(text) => self.field(name, text.trim(), depth),
            Value::Number(number) => self.field(name, &number.to_string(), depth),
            Value::Bool(_) | Value::Null => {}
        }
    }

    fn field(&mut self, name: &str, value: &str, depth: usize) {
        let is_secret = if ends_with_any(name, &SENSITIVE) {
            value.len() >= SHORTEST_PASSWORD && !matches!(value, "true" | "false" | "null" | "none")
        } else {
            !ends_with_any(name, &HARMLESS) && (value.len() >= SHORTEST_VALUE || is_token(value))
        };
        if is_secret {
            self.values.push(value.into());
        }
        if is_secret || value.contains("://") {
            self.split(value, depth + 1);
        }
    }

    /// Finds the parts in one line: settings, a connection string, a header, `user:password` or a
    /// URL.
    fn line(&mut self, line: &str, depth: usize) {
        // Split at semicolons and, separately, at spaces: a space may be inside a value or between
        // two.
        for setting in line.split(';').chain(line.split_whitespace()) {
            if let Some((name, value)) = setting.split_once(['=', ':'])
                && ends_with_any(unquoted(name), &SENSITIVE)
            {
                self.field(unquoted(name), unquoted(value), depth);
            }
        }
        let words: Vec<_> = line.split_whitespace().map(unquoted).collect();
        for word in &words {
            if let Some((scheme, rest)) = word.split_once("://") {
                self.url(scheme, rest, depth);
            } else {
                let tokens = word.split([':', ';', ',', '=']).map(unquoted);
                let tokens = tokens.filter(|token| token.len() > LONGEST_WORD && is_mixed(token));
                self.values.extend(tokens.map(Into::into));
            }
        }
        match words[..] {
            [.., "Bearer" | "Basic" | "Token", token] | [.., "password", token] => {
                self.field("token", token, depth);
            }
            [pair] if depth == 0 && !pair.contains("://") => {
                if let Some((_, password)) = pair.split_once(':') {
                    self.field("", password, depth);
                }
            }
            _ => {}
        }
    }

    /// Finds the parts in a URL. It is split by hand, as connection strings such as JDBC's are not
    /// valid URLs.
    fn url(&mut self, scheme: &str, rest: &str, depth: usize) {
        let found_before = self.values.len();
        let (rest, query) = rest.split_once(['?', '#']).unwrap_or((rest, ""));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (login, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        if !login.is_empty() {
            // Basic authentication encodes the two together.
            let pair = decoded(&format!("{user}:{password}"));
            self.values.extend(Some(pair).filter(|pair| pair.len() >= SHORTEST_PASSWORD));
            self.field("password", &decoded(password), depth);
        }
        // With other schemes the path is a database's name, which is no secret.
        let is_web = scheme.ends_with("http") || scheme.ends_with("https");
        if is_web {
            self.texts.extend([path.trim_end_matches('/').into(), query.into()]);
        }
        let segments = path.split('/').map(decoded).filter(|_| is_web);
        for segment in segments.chain([decoded(user)].into_iter().filter(|_| password.is_empty())) {
            let pieces = segment.split([':', '@', ';', '=']).chain([segment.as_str()]);
            self.values.extend(pieces.filter(|piece| is_token(piece)).map(Into::into));
        }
        // Some services put the token in the host's name.
        let label = host.split(['.', ':']).next().unwrap_or_default();
        if label.len() > LONGEST_WORD && is_mixed(label) && !label.contains('-') {
            self.values.push(label.into());
        }
        for parameter in query.split(['&', '#']) {
            let (name, value) = parameter.split_once('=').unwrap_or(("", parameter));
            self.field(name, &decoded(value), depth);
        }
        // If no other part looks secret, the last segment must be the secret, such as a topic's
        // name.
        if is_web && depth == 0 && self.values.len() == found_before {
            let last = path.trim_end_matches('/').rsplit('/').next().map(decoded);
            self.values.extend(last.filter(|last| last.len() >= SHORTEST_VALUE));
        }
    }
}

fn ends_with_any(name: &str, endings: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    endings.iter().any(|ending| name.ends_with(ending))
}

/// Whether text looks generated, and not like a word, a version or a small number.
fn is_token(text: &str) -> bool {
    let is_word = text.chars().all(|c| c.is_ascii_lowercase() || matches!(c, '-' | '_' | '.'));
    match text.len() {
        ..SHORTEST_PIECE => false,
        SHORTEST_PIECE..SHORTEST_VALUE => is_mixed(text),
        SHORTEST_VALUE..=LONGEST_WORD => !is_word,
        _ => true,
    }
}

fn is_mixed(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit()) && text.contains(char::is_alphabetic)
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}
