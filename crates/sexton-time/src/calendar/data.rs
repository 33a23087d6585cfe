//! Reads the built-in tables, whose format is in `data/README.md`.

use std::sync::{LazyLock, OnceLock};

use crate::day::{Day, FIRST_DAY, LAST_DAY, day_of};

/// The sources of the built-in data, and its checksum.
pub(crate) const VERSION: &str = include_str!("../../data/version.txt");

/// Why decoding a row in use cannot fail.
pub(crate) const CHECKED: &str = "built-in data is tested, and an update is checked";

/// One calendar's line. Its dated lists are decoded when they are first needed.
pub(crate) struct Row<T> {
    pub code: &'static str,
    line: &'static str,
    pub decoded: OnceLock<T>,
}

pub(crate) type Table<T> = LazyLock<Vec<Row<T>>>;

pub(crate) fn rows<T>(text: &'static str) -> Vec<Row<T>> {
    let row = |line: &'static str| Row {
        code: line.split_once('\t').unwrap_or_default().0,
        line,
        decoded: OnceLock::new(),
    };
    text.lines().map(row).collect()
}

impl<T> Row<T> {
    pub fn field(&self, index: usize) -> &'static str {
        self.line.split('\t').nth(index).unwrap_or_default()
    }

    pub fn title(&self) -> &'static str {
        self.field(1)
    }

    pub fn coverage(&self) -> Option<Coverage> {
        let day = |index| self.field(index).parse().ok().map(day_of).filter(is_in_range);
        Some(Coverage { first: day(2)?, last: day(3)? })
    }

    /// Decodes the dated list in the field `index`, converting each label with `read`. `None` if it
    /// is malformed.
    pub fn dated<V: Clone>(
        &self,
        index: usize,
        read: impl Fn(&'static str) -> Option<V>,
    ) -> Option<Dated<V>> {
        let mut entries = Vec::new();
        for entry in self.field(index).split_terminator('|') {
            let (label, steps) = entry.split_once('=')?;
            let (value, mut day) = (read(label)?, 0_i32);
            for step in steps.split(' ') {
                day = day.checked_add(step.parse().ok()?).filter(is_in_range)?;
                entries.push((day, value.clone()));
            }
        }
        entries.sort_unstable_by_key(|(day, _)| *day);
        Some(Dated(entries))
    }
}

fn is_in_range(day: &Day) -> bool {
    (FIRST_DAY..=LAST_DAY).contains(day)
}

/// The first and last day for which a calendar has data.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Coverage {
    pub first: Day,
    pub last: Day,
}

impl Coverage {
    pub fn contains(self, day: Day) -> bool {
        (self.first..=self.last).contains(&day)
    }
}

/// Values sorted by day.
pub(crate) struct Dated<V>(Vec<(Day, V)>);

impl<V: Copy> Dated<V> {
    /// `None` if the list is empty, and so has no value in force.
    pub fn filled(self) -> Option<Self> {
        (!self.0.is_empty()).then_some(self)
    }

    /// Returns the value listed for exactly `day`.
    pub fn on(&self, day: Day) -> Option<V> {
        self.0.binary_search_by_key(&day, |(day, _)| *day).ok().map(|index| self.0[index].1)
    }

    /// Returns the value in force on `day`: the latest one listed on or before it.
    pub fn as_of(&self, day: Day) -> V {
        self.latest(day, |_| true)
    }

    /// Returns the latest `wanted` value on or before `day`, else the first value in the list.
    pub fn latest(&self, day: Day, wanted: impl Fn(&V) -> bool) -> V {
        let so_far = &self.0[..self.0.partition_point(|(from, _)| *from <= day)];
        so_far.iter().rfind(|(_, value)| wanted(value)).unwrap_or(&self.0[0]).1
    }
}
