//! Replaces secrets with `***` in logs, outputs and error messages.
//!
//! - A secret is found whole, and by the [`parts`] that would give it away alone.
//! - Each is found as it is, in base64, quoted or escaped (see [`unescape`]). A token is also found
//!   when its end has been cut off.
//! - A secret that spans two chunks of a stream is still hidden, if the caller keeps
//!   [`Mask::longest_match`] bytes of context and waits with the last [`Mask::held_back`] bytes.
//! - Mask text before shortening it, as a fragment of a secret may not be recognised.
//!
//! Masking guards against accidents, not against a hostile step. It misses a secret that was
//! changed in any other way (hex, reversed, compressed), and parts too short to tell from ordinary
//! text.

mod cache;
mod parts;
mod patterns;
mod unescape;

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

pub use cache::MaskCache;
use parts::Parts;
use patterns::Patterns;
use unescape::{Unescaped, open_escapes};

const HIDDEN: &str = "***";
/// The shortest piece of a secret that is hidden. Shorter ones, such as `},`, occur in ordinary
/// text.
const SHORTEST_PIECE: usize = 6;
/// A token whose end was cut off is hidden if at least this much of its start is left.
const SHORTEST_PREFIX: usize = 12;
/// How many times longer escaping can make a text, as `&quot;` and `\u0022` do.
const GROWTH: usize = 6;

/// Replaces a set of secrets with `***`.
#[derive(Default)]
pub struct Mask {
    exact: Patterns,
    /// Patterns to look for in [`Unescaped`] text.
    unescaped: Patterns,
    /// The values that are recognised by a prefix too, sorted.
    tokens: Vec<String>,
    prefixes: Patterns,
    /// The secrets that are JSON, parsed, so that they are recognised inside other parsed JSON.
    documents: Vec<Value>,
}

impl Mask {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        Self::with(secrets, Parts::of)
    }

    /// Builds a mask that finds only whole secrets, and none of their parts.
    pub fn without_parts<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        Self::with(secrets, |_| Parts::default())
    }

    fn with<'a>(secrets: impl IntoIterator<Item = &'a str>, split: fn(&str) -> Parts) -> Self {
        let (mut exact, mut unescaped) = (Vec::new(), Vec::new());
        let (mut tokens, mut documents) = (Vec::new(), Vec::new());
        for secret in secrets.into_iter().filter(|secret| !secret.trim().is_empty()) {
            let mut parts = split(secret);
            parts.values.push(secret.trim().into());
            parts.values.sort_unstable();
            parts.values.dedup();
            // Also encode the untrimmed secret, as a line ending changes the base64.
            let encoded = parts.values.iter().map(String::as_str).chain([secret]).flat_map(base64);
            parts.texts.extend(encoded);
            for (forms, shortest) in [(&parts.values, 3), (&parts.texts, SHORTEST_PIECE)] {
                exact.extend(forms.iter().map(|form| form.as_bytes().to_vec()));
                let reduced =
                    forms.iter().map(|form| (form, Unescaped::new(form.as_bytes()).bytes));
                // Unescaped text has no spaces, so a short plain word would match across other
                // words.
                unescaped.extend(reduced.filter_map(|(form, reduced)| {
                    let is_plain = form.bytes().all(|byte| byte.is_ascii_alphanumeric());
                    let shortest = if is_plain { SHORTEST_PIECE } else { shortest };
                    (reduced.len() >= shortest).then_some(reduced)
                }));
            }
            tokens.extend(parts.values.into_iter().filter(|value| {
                value.len() > SHORTEST_PREFIX
                    && !value.contains([' ', '\n', '"', '@'])
                    && !value.contains("://")
            }));
            documents.append(&mut parts.documents);
        }
        tokens.sort_unstable();
        let prefixes = tokens.iter().map(|token| token.as_bytes()[..SHORTEST_PREFIX].to_vec());
        let [exact, unescaped, prefixes] =
            [exact, unescaped, prefixes.collect()].map(Patterns::new);
        Self { exact, unescaped, tokens, prefixes, documents }
    }

    /// The most bytes that one match is taken to cover, allowing for escaping.
    pub fn longest_match(&self) -> usize {
        self.exact.longest() * GROWTH
    }

    /// Whether `bytes` hold anything that must be hidden.
    pub fn finds(&self, bytes: &[u8]) -> bool {
        !self.matches(bytes).is_empty()
    }

    /// Returns the ranges of `bytes` that must be hidden. They are unsorted, and may overlap.
    fn matches(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut found: Vec<_> = self.exact.find(bytes).map(|found| found.range()).collect();
        if self.unescaped.may_be_in(bytes) {
            let text = Unescaped::new(bytes);
            found.extend(self.unescaped.find(&text.bytes).map(|found| text.source(found.range())));
        }
        let mut end = 0;
        for start in self.prefixes.find(bytes).map(|found| found.start()) {
            if start >= end {
                end = start + self.token_prefix_len(&bytes[start..]);
                // If the word goes on differently, it is another token of the same kind.
                let goes_on = |next: &u8| next.is_ascii_alphanumeric() || b"-_+/".contains(next);
                found.extend((!bytes.get(end).is_some_and(goes_on)).then_some(start..end));
            }
        }
        found
    }

    /// Returns the length of the longest prefix that `bytes` share with any token.
    fn token_prefix_len(&self, bytes: &[u8]) -> usize {
        let place = self.tokens.partition_point(|token| token.as_bytes() < bytes);
        let neighbours = self.tokens.iter().skip(place.saturating_sub(1)).take(2);
        let shared = |token: &String| token.bytes().zip(bytes).take_while(|(a, b)| a == *b).count();
        neighbours.map(shared).max().unwrap_or(0)
    }

    /// Returns how many bytes at the end of a stream could begin a secret. They must not be shown
    /// until more has arrived.
    pub fn held_back(&self, bytes: &[u8]) -> usize {
        let tail = &bytes[bytes.len().saturating_sub(self.longest_match())..];
        // A finished line is not held back merely because its last letter could begin a secret.
        let shortest = if tail.ends_with(b"\n") { SHORTEST_PIECE } else { 1 };
        let escaped = open_escapes(tail).chain([tail.len()]).filter_map(|end| {
            let text = Unescaped::new(&tail[..end]);
            let (length, partial) =
                (text.bytes.len(), self.unescaped.partial_match_len(&text.bytes));
            (partial >= shortest).then(|| tail.len() - text.source(length - partial..length).start)
        });
        escaped.fold(self.exact.partial_match_len(tail), usize::max)
    }

    /// Masks a range of `bytes`, and returns it as UTF-8 without NUL, which any database accepts. A
    /// secret that lies only partly within the range is hidden too.
    pub fn excerpt(&self, bytes: &[u8], range: Range<usize>) -> String {
        let mut shown = Vec::with_capacity(range.len());
        let mut at = range.start;
        for secret in self.spans(bytes, &range) {
            if secret.start >= range.start {
                shown.extend_from_slice(&bytes[at..secret.start]);
                shown.extend_from_slice(HIDDEN.as_bytes());
            }
            at = secret.end.min(range.end);
        }
        shown.extend_from_slice(&bytes[at..range.end]);
        String::from_utf8_lossy(&shown).replace('\0', "\u{FFFD}")
    }

    pub fn text(&self, text: &str) -> String {
        self.excerpt(text.as_bytes(), 0..text.len())
    }

    /// Masks every text, key and number of a value, and any part that is a JSON secret.
    pub fn value(&self, value: &mut Value) {
        let needs_masking = |text: &str| text.contains('\0') || self.finds(text.as_bytes());
        match value {
            _ if self.documents.contains(value) => *value = HIDDEN.into(),
            Value::String(text) if needs_masking(text) => *text = self.text(text),
            Value::Number(number)
                if self.longest_match() > 0 && needs_masking(&number.to_string()) =>
            {
                *value = self.text(&number.to_string()).into();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.value(field));
                if fields.keys().any(|key| needs_masking(key)) {
                    let unmasked = std::mem::take(fields).into_iter();
                    *fields = unmasked.map(|(key, field)| (self.text(&key), field)).collect();
                }
            }
            _ => {}
        }
    }

    /// Returns the ranges of the secrets that overlap `range`, sorted and merged.
    fn spans(&self, bytes: &[u8], range: &Range<usize>) -> Vec<Range<usize>> {
        let from = range.start.saturating_sub(self.longest_match());
        let until = bytes.len().min(range.end + self.longest_match());
        let mut found = self.matches(&bytes[from..until]);
        found.sort_unstable_by_key(|found| found.start);
        let mut spans: Vec<Range<usize>> = Vec::new();
        for found in found.into_iter().map(|found| from + found.start..from + found.end) {
            match spans.last_mut() {
                Some(last) if last.end > found.start => last.end = last.end.max(found.end),
                _ => spans.push(found),
            }
        }
        spans.retain(|span| span.start < range.end && span.end > range.start);
        spans
    }
}

/// Returns the forms that a value can take in base64: alone, wrapped in lines, or inside longer
/// text.
fn base64(value: &str) -> Vec<String> {
    let whole = STANDARD.encode(value);
    let rows = [64, 76].into_iter().flat_map(|width| whole.as_bytes().chunks(width));
    let mut forms: Vec<String> = rows.map(|row| String::from_utf8_lossy(row).into()).collect();
    // Within longer text, as in `user:password`, the encoding depends on the value's offset, and
    // its first and last characters on its neighbours.
    for offset in 0..3 {
        let encoded = STANDARD.encode([&[0; 2][..offset], value.as_bytes()].concat());
        let own = &encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6];
        forms.extend([own.into(), own.replace('+', "-").replace('/', "_")]);
    }
    forms.retain(|form| form.len() >= SHORTEST_PIECE);
    forms.push(whole);
    forms
}
