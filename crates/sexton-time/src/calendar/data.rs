//! Reads the built-in tables, whose format is in `data/README.md`.

use std::sync::{LazyLock, OnceLock};

use crate::day::{Day, day_of};

/// The sources of the built-in data, and its checksum.
pub(crate) const VERSION: &str = include_str!("../../data/version.txt");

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

    pub fn coverage(&self) -> Coverage {
        let day =
            |index| day_of(self.field(index).parse().expect("the built-in data has valid dates"));
        Coverage { first: day(2), last: day(3) }
    }

    /// Decodes the dated list in the field `index`, converting each label with `read`.
    pub fn dated<V: Clone>(&self, index: usize, read: impl Fn(&'static str) -> V) -> Dated<V> {
        let mut entries = Vec::new();
        for (label, steps) in self.field(index).split('|').filter_map(|it| it.split_once('=')) {
            let (value, mut day) = (read(label), 0);
            for step in steps.split(' ') {
                day += step.parse::<Day>().expect("the built-in data has valid numbers");
                entries.push((day, value.clone()));
            }
        }
        entries.sort_unstable_by_key(|(day, _)| *day);
        Dated(entries)
    }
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
