//! A map whose keys are known beforehand.

use super::Node;
use crate::problem::{quote, suggest};

/// The entries of a map with known keys. Keys match in any letter case.
pub struct Fields<'t> {
    /// The map itself.
    pub node: Node<'t>,
    found: Vec<(&'static str, Node<'t>)>,
    has_unknown: bool,
}

impl<'t> Node<'t> {
    /// Reads a map, and reports its unknown and repeated keys. Null stands for an empty map.
    pub fn fields(self, known: &[&'static str]) -> Option<Fields<'t>> {
        self.fields_of(&[known])
    }

    /// As [`Node::fields`], with keys from several lists.
    pub fn fields_of(self, lists: &[&[&'static str]]) -> Option<Fields<'t>> {
        let known = || lists.iter().copied().flatten().copied();
        if !self.is_map() && !self.is_null() {
            let keys: Vec<&str> = known().take(3).collect();
            return self.expected(&format!("a map with keys such as `{}`", keys.join("`, `")));
        }
        let mut fields = Fields { node: self, found: Vec::new(), has_unknown: false };
        for (name, key, value) in self.pairs() {
            match known().find(|known| known.eq_ignore_ascii_case(name)) {
                Some(name) if fields.written(name).is_some() => key.repeated(name),
                Some(name) => fields.found.push((name, value)),
                // Top-level `x-` keys are ignored. They are a place for anchors, as in Docker
                // Compose.
                None if name.starts_with("x-") && self.index == 0 => {}
                None => {
                    fields.has_unknown = true;
                    if !self.is_at_error_limit() {
                        let hint = suggest(name, known());
                        key.error("unknown_key", format!("unknown key {}; {hint}", quote(name)));
                    }
                }
            }
        }
        Some(fields)
    }
}

impl<'t> Fields<'t> {
    /// Returns a key's value, even if it is null.
    pub fn written(&self, key: &str) -> Option<Node<'t>> {
        self.found.iter().find(|(name, _)| *name == key).map(|(_, value)| *value)
    }

    /// Returns a key's value. Null counts as leaving the key out.
    pub fn get(&self, key: &str) -> Option<Node<'t>> {
        self.written(key).filter(|value| !value.is_null())
    }

    /// Reads a key's value, if it has one.
    pub fn read<T>(&self, key: &str, read: impl FnOnce(Node<'t>) -> Option<T>) -> Option<T> {
        self.get(key).and_then(read)
    }

    /// Reads each member of a key's list, and drops those for which `read` returns `None`.
    pub fn each<T>(&self, key: &str, read: impl FnMut(Node<'t>) -> Option<T>) -> Vec<T> {
        self.get(key).map(Node::items).into_iter().flatten().filter_map(read).collect()
    }

    pub fn require(&self, key: &str) -> Option<Node<'t>> {
        match self.written(key) {
            Some(value) if value.is_null() => {
                value.fail("missing_key", format!("`{key}` needs a value"))
            }
            Some(value) => Some(value),
            None => self.missing(format!("`{key}` is missing")),
        }
    }

    /// Reports a missing key, unless the map has an unknown key: that is already reported, and is
    /// probably a typo for this one.
    pub fn missing<T>(&self, message: impl AsRef<str>) -> Option<T> {
        if self.has_unknown { None } else { self.node.fail("missing_key", message) }
    }

    /// Returns the first of `keys` in the map, if any. Each further one is reported as an error.
    pub fn at_most_one(&self, keys: &[&str]) -> Option<(&'static str, Node<'t>)> {
        let mut present = self.found.iter().filter(|(k, v)| keys.contains(k) && !v.is_null());
        let first = present.next().copied()?;
        for (key, value) in present {
            let message = format!("`{key}` cannot be used together with `{}`; keep one", first.0);
            value.error("conflicting_keys", message);
        }
        Some(first)
    }

    /// Like [`Self::at_most_one`], but also reports an error if none is present.
    pub fn exactly_one(&self, keys: &[&str]) -> Option<(&'static str, Node<'t>)> {
        self.at_most_one(keys)
            .or_else(|| self.missing(format!("one of `{}` is needed", keys.join("`, `"))))
    }
}
