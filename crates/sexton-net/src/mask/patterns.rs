//! Finds any of many byte strings in a text, also one that is unfinished at its end.

use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Match};

#[derive(Default)]
pub struct Patterns {
    /// Shortest first.
    sorted: Vec<Vec<u8>>,
    /// Built on first use, as building it takes longer than a whole HTTP step.
    finder: OnceLock<AhoCorasick>,
}

impl Patterns {
    pub fn new(mut sorted: Vec<Vec<u8>>) -> Self {
        sorted.sort_unstable_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        sorted.dedup();
        Self { sorted, finder: OnceLock::new() }
    }

    pub fn longest(&self) -> usize {
        self.sorted.last().map_or(0, Vec::len)
    }

    pub fn may_be_in(&self, bytes: &[u8]) -> bool {
        self.sorted.first().is_some_and(|shortest| shortest.len() <= bytes.len())
    }

    pub fn find(&self, bytes: &[u8]) -> impl Iterator<Item = Match> {
        let build = || {
            let built = AhoCorasick::builder()
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .build(&self.sorted);
            built.expect("secrets are far smaller than the automaton's limit of gigabytes")
        };
        let finder = self.may_be_in(bytes).then(|| self.finder.get_or_init(build));
        finder.into_iter().flat_map(move |finder| finder.find_overlapping_iter(bytes))
    }

    /// Returns the length of the longest unfinished pattern at the end of `bytes`.
    pub fn partial_match_len(&self, bytes: &[u8]) -> usize {
        let partial = |pattern: &Vec<u8>| {
            (1..pattern.len()).rev().find(|&length| bytes.ends_with(&pattern[..length]))
        };
        self.sorted.iter().filter_map(partial).max().unwrap_or(0)
    }
}
