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

/// The days that a calendar knows about, both inclusive.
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

/// Values by day, in order.
pub(crate) struct Dated<V>(Vec<(Day, V)>);

impl<V: Copy> Dated<V> {
    /// The value of that very day.
    pub fn on(&self, day: Day) -> Option<V> {
        self.0.binary_search_by_key(&day, |(day, _)| *day).ok().map(|index| self.0[index].1)
    }

    /// The value in force on `day`.
    pub fn as_of(&self, day: Day) -> V {
        self.latest(day, |_| true)
    }

    /// The latest value by `day` that is `wanted`, else the first of all.
    pub fn latest(&self, day: Day, wanted: impl Fn(&V) -> bool) -> V {
        let so_far = &self.0[..self.0.partition_point(|(from, _)| *from <= day)];
        so_far.iter().rfind(|(_, value)| wanted(value)).unwrap_or(&self.0[0]).1
    }
}
