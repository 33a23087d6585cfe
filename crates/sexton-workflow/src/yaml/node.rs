//! One value of a document: its place, its shape, and the problems found with it.

use std::cell::RefCell;
use std::collections::HashSet;

use serde_json::{Number, Value};

use super::text::position;
use super::{Data, Item, Place, Tree};
use crate::problem::{quote, shorten};
use crate::{Problem, Problems};

#[derive(Clone, Copy)]
pub struct Node<'t> {
    pub(super) tree: &'t Tree<'t>,
    pub(super) index: usize,
}

impl<'t> Node<'t> {
    pub(super) fn item(self) -> &'t Item {
        &self.tree.items[self.index]
    }

    pub(super) fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }

    /// Returns the value's path, such as `on.schedule[0].cron`.
    pub fn path(self) -> String {
        match self.item().place {
            Place::Root => String::new(),
            Place::InList { list, position } => format!("{}[{position}]", self.at(list).path()),
            Place::InMap { map, key } => {
                let (map, key) = (self.at(map).path(), self.at(key).scalar().unwrap_or_default());
                let key = shorten(key, 70);
                if map.is_empty() { key } else { format!("{map}.{key}") }
            }
        }
    }

    /// Returns the value's line and column.
    pub(crate) fn position(self) -> (u32, u32) {
        (self.item().line, self.item().column)
    }

    /// Records an error at this value, and returns `None` for the reader to pass on.
    pub fn fail<T>(self, code: &str, message: impl AsRef<str>) -> Option<T> {
        self.error(code, message);
        None
    }

    pub fn error(self, code: &str, message: impl AsRef<str>) {
        self.error_at("", code, message);
    }

    /// Records an error about a missing key below this value. The error has the key's full path,
    /// and the position of its nearest ancestor in the file.
    pub(crate) fn error_for_missing_key(self, Problem { code, path, message, .. }: Problem) {
        let own = self.path();
        let whole = || if own.is_empty() { path.clone() } else { format!("{own}.{path}") };
        self.descend(&path).record(&self.tree.errors, whole, &code, &message, "");
    }

    /// Records an error at the first occurrence of `words` in this value, which may span many
    /// lines. If they are not found, the error is at the value.
    pub fn error_at(self, words: &str, code: &str, message: impl AsRef<str>) {
        self.record(&self.tree.errors, || self.path(), code, message.as_ref(), words);
    }

    pub fn warn(self, code: &str, message: impl AsRef<str>) {
        self.record(&self.tree.warnings, || self.path(), code, message.as_ref(), "");
    }

    /// How many errors the document has so far, up to [`Problems::MAX`].
    pub fn errors(self) -> usize {
        self.tree.errors.borrow().len()
    }

    /// Whether the document has reached [`Problems::MAX`] errors. Further ones are dropped, so
    /// callers can skip costly work such as finding suggestions.
    pub fn is_at_error_limit(self) -> bool {
        self.errors() >= Problems::MAX
    }

    fn record(
        self,
        list: &RefCell<Vec<Problem>>,
        path: impl FnOnce() -> String,
        code: &str,
        message: &str,
        words: &str,
    ) {
        if list.borrow().len() >= Problems::MAX {
            return;
        }
        let item = self.item();
        let inside = self.tree.source.get(item.span.clone()).filter(|_| !words.is_empty());
        let (line, column) = match (inside.and_then(|inside| inside.find(words)), item.place) {
            (Some(offset), _) => position(self.tree.source, item.span.start + offset),
            // Point at the key of a list, a map or an empty value: the key is often on the line
            // above.
            (None, Place::InMap { key, .. }) if self.scalar().is_none_or(str::is_empty) => {
                (self.tree.items[key].line, self.tree.items[key].column)
            }
            (None, _) => (item.line, item.column),
        };
        list.borrow_mut().push(Problem::new(code, path(), message).at(line, column));
    }

    /// Records that this is not the `expected` kind of value.
    pub fn expected<T>(self, expected: &str) -> Option<T> {
        let found = match &self.item().data {
            Data::List(_) => "a list".to_owned(),
            Data::Map(_) => "a map".to_owned(),
            Data::Scalar { text, .. } if text.is_empty() => "nothing".to_owned(),
            Data::Scalar { text, .. } => quote(text),
        };
        let code = if self.scalar().is_some() { "invalid_value" } else { "wrong_type" };
        self.fail(code, format!("expected {expected}, found {found}"))
    }

    /// Returns the text as typed, or `None` for a list or a map. Records no error.
    pub fn scalar(self) -> Option<&'t str> {
        match &self.item().data {
            Data::Scalar { text, .. } => Some(text),
            Data::List(_) | Data::Map(_) => None,
        }
    }

    pub fn is_null(self) -> bool {
        matches!(&self.item().data, Data::Scalar { text, quoted: false }
            if matches!(text.as_str(), "" | "~" | "null" | "Null" | "NULL"))
    }

    pub fn is_list(self) -> bool {
        matches!(self.item().data, Data::List(_))
    }

    pub fn is_map(self) -> bool {
        matches!(self.item().data, Data::Map(_))
    }

    /// Returns the members of a list. A single value counts as a list of one, and null as an empty
    /// list.
    pub fn items(self) -> Vec<Self> {
        match &self.item().data {
            Data::List(members) => members.iter().map(|member| self.at(*member)).collect(),
            _ if self.is_null() => Vec::new(),
            _ => vec![self],
        }
    }

    /// Reads each of [`Node::items`], continuing after an error so that all are reported. Returns
    /// `None` if any failed.
    pub fn list<T>(self, read: impl FnMut(Self) -> Option<T>) -> Option<Vec<T>> {
        self.items().into_iter().map(read).collect::<Vec<_>>().into_iter().collect()
    }

    /// Iterates over a map's entries as (key text, key, value), repeated keys included. Yields
    /// nothing for other values, and records no error.
    pub(crate) fn pairs(self) -> impl Iterator<Item = (&'t str, Self, Self)> {
        let entries = match &self.item().data {
            Data::Map(entries) => entries.as_slice(),
            Data::Scalar { .. } | Data::List(_) => &[],
        };
        entries.iter().map(move |&(key, value)| {
            (self.at(key).scalar().unwrap_or_default(), self.at(key), self.at(value))
        })
    }

    /// Reads a map with arbitrary keys as (key text, key, value), and reports repeated keys.
    pub fn entries(self) -> Option<Vec<(&'t str, Self, Self)>> {
        if !self.is_map() && !self.is_null() {
            return self.expected("a map of names and values");
        }
        let mut seen = HashSet::new();
        let (first, again): (Vec<_>, Vec<_>) =
            self.pairs().partition(|(name, ..)| seen.insert(*name));
        again.into_iter().for_each(|(name, key, _)| key.repeated(name));
        Some(first)
    }

    pub(super) fn repeated(self, name: &str) {
        self.error("repeated_key", format!("the key {} is repeated; keep one", quote(name)));
    }

    /// Returns the value under a key, matched in any letter case. Records no error.
    pub fn child(self, name: &str) -> Option<Self> {
        let exact = self.pairs().find(|(key, ..)| *key == name);
        let found = exact.or_else(|| self.pairs().find(|(key, ..)| key.eq_ignore_ascii_case(name)));
        found.map(|(_, _, value)| value)
    }

    /// Follows a path such as `regular_hours[0].hours` as far as it exists, and returns the last
    /// value reached.
    pub fn descend(self, path: &str) -> Self {
        let mut node = self;
        for part in path.split(['.', '[', ']']).filter(|part| !part.is_empty()) {
            let member = || node.items().get(part.parse::<usize>().ok()?).copied();
            match node.child(part).or_else(member) {
                Some(next) => node = next,
                None => break,
            }
        }
        node
    }

    /// Converts the value to JSON, typing unquoted scalars as YAML 1.2 does.
    pub fn json(self) -> Value {
        match &self.item().data {
            Data::Scalar { text, quoted: true } => text.as_str().into(),
            Data::Scalar { .. } if self.is_null() => Value::Null,
            Data::Scalar { text, .. } => match text.as_str() {
                "true" | "True" | "TRUE" => true.into(),
                "false" | "False" | "FALSE" => false.into(),
                text => number(text).map_or_else(|| text.into(), Value::Number),
            },
            Data::List(_) => self.items().into_iter().map(Self::json).collect(),
            Data::Map(_) => {
                let entries = self.entries().into_iter().flatten();
                entries.map(|(name, _, value)| (name.to_owned(), value.json())).collect()
            }
        }
    }

    /// Calls `visit` with every scalar inside this value, except keys.
    pub fn each_scalar(self, visit: &mut impl FnMut(Self, &'t str)) {
        match &self.item().data {
            Data::Scalar { text, .. } => visit(self, text),
            Data::List(members) => members.iter().for_each(|m| self.at(*m).each_scalar(visit)),
            Data::Map(_) => self.pairs().for_each(|(_, _, value)| value.each_scalar(visit)),
        }
    }
}

/// Parses a number. Returns `None` if that would lose digits, as in `00100` or a very long account
/// number, so that those stay text.
fn number(text: &str) -> Option<Number> {
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        if let Some(digits) = text.strip_prefix(prefix) {
            return u64::from_str_radix(digits, radix).ok().map(Number::from);
        }
    }
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Number::from_f64(text.parse().ok()?);
    }
    if digits.len() > 1 && digits.starts_with('0') {
        return None;
    }
    Number::from_i128(text.parse().ok()?)
}
