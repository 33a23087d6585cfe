//! Hides secrets, and the usual encodings of them, in whatever a step leaves behind.

use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

const HIDDEN: &str = "***";
/// A piece of a secret that is shorter, such as a line of `},`, would hide ordinary text.
const SHORTEST_PIECE: usize = 6;
/// Up to so many bytes times forms, looking for each form in turn beats building an automaton.
const SMALL_SEARCH: usize = 64 << 10;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Replaces a set of secrets with `***`.
#[derive(Default)]
pub struct Mask {
    /// Shortest first.
    forms: Vec<String>,
    /// Built when first needed, as that takes longer than a whole HTTP step.
    finder: OnceLock<AhoCorasick>,
}

impl Mask {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let mut forms: Vec<_> = secrets.into_iter().flat_map(forms).collect();
        forms.sort_unstable_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        forms.dedup();
        Self { forms, finder: OnceLock::new() }
    }

    fn finder(&self) -> &AhoCorasick {
        self.finder.get_or_init(|| {
            let built = AhoCorasick::builder()
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .build(&self.forms);
            built.expect("secrets are far smaller than the automaton's limit of gigabytes")
        })
    }

    /// How far a match can reach beyond either end of a range.
    pub(crate) fn reach(&self) -> usize {
        self.forms.last().map_or(0, String::len)
    }

    pub(crate) fn finds(&self, bytes: &[u8]) -> bool {
        if self.forms.first().is_none_or(|shortest| shortest.len() > bytes.len()) {
            return false;
        }
        if self.forms.len() * bytes.len() <= SMALL_SEARCH
            && let Ok(text) = str::from_utf8(bytes)
        {
            return self.forms.iter().any(|form| text.contains(form));
        }
        self.finder().is_match(bytes)
    }

    /// How many bytes at the end may be the beginning of a secret.
    pub(crate) fn undecided(&self, bytes: &[u8]) -> usize {
        let begun = |form: &String| {
            let form = form.as_bytes();
            (1..form.len()).rev().find(|&length| bytes.ends_with(&form[..length]))
        };
        self.forms.iter().filter_map(begun).max().unwrap_or(0)
    }

    /// A range of `bytes` as text that any database takes. A secret that lies across an end of the
    /// range is hidden too.
    pub(crate) fn excerpt(&self, bytes: &[u8], range: Range<usize>) -> String {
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

    /// Masks every text, key and number of a value.
    pub fn value(&self, value: &mut Value) {
        let taints = |text: &str| text.contains('\0') || self.finds(text.as_bytes());
        match value {
            Value::String(text) if taints(text) => *text = self.text(text),
            Value::Number(number) if !self.forms.is_empty() && taints(&number.to_string()) => {
                *value = self.text(&number.to_string()).into();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.value(field));
                if fields.keys().any(|key| taints(key)) {
                    let tainted = std::mem::take(fields).into_iter();
                    *fields = tainted.map(|(key, field)| (self.text(&key), field)).collect();
                }
            }
            _ => {}
        }
    }

    /// The stretches that secrets cover and that touch `range`, in order and apart.
    fn spans(&self, bytes: &[u8], range: &Range<usize>) -> Vec<Range<usize>> {
        let from = range.start.saturating_sub(self.reach());
        let until = bytes.len().min(range.end + self.reach());
        let mut spans: Vec<Range<usize>> = Vec::new();
        if !self.finds(&bytes[from..until]) {
            return spans;
        }
        // Matches come in the order of their ends.
        for found in self.finder().find_overlapping_iter(&bytes[from..until]) {
            let mut span = from + found.start()..from + found.end();
            while let Some(earlier) = spans.pop_if(|earlier| earlier.end > span.start) {
                span.start = span.start.min(earlier.start);
            }
            spans.push(span);
        }
        spans.retain(|span| span.start < range.end && span.end > range.start);
        spans
    }
}

/// The ways that programs print a secret.
fn forms(secret: &str) -> Vec<String> {
    if secret.trim().is_empty() {
        return Vec::new();
    }
    let base64 = STANDARD.encode(secret);
    let mut pieces: Vec<String> = secret.lines().map(|line| line.trim().into()).collect();
    for width in [64, 76] {
        pieces
            .extend(base64.as_bytes().chunks(width).map(|row| String::from_utf8_lossy(row).into()));
    }
    // Within longer text, as in `user:password`, the encoding depends on the secret's offset, and
    // its first and last characters on its neighbours.
    for offset in 0..3 {
        let encoded = STANDARD.encode([&[0; 2][..offset], secret.as_bytes()].concat());
        let own = &encoded[(offset * 8).div_ceil(6)..(offset + secret.len()) * 8 / 6];
        pieces.extend([own.into(), own.replace('+', "-").replace('/', "_")]);
    }
    pieces.retain(|piece| piece.len() >= SHORTEST_PIECE);

    let url = utf8_percent_encode(secret, RESERVED).to_string();
    let form = url.replace("%20", "+");
    pieces.extend([url.replace("%2F", "/"), form.replace("%2A", "*").replace('~', "%7E")]);
    let quoted = Value::from(secret).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(ascii @ ..0x80) => char::from(ascii).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    pieces.extend([json.encode_utf16().map(escape).collect(), json.replace('/', "\\/")]);
    pieces.extend([secret.trim().into(), base64, url, form, json.into()]);
    pieces
}
