//! The public holidays of countries and their subdivisions.

use std::sync::LazyLock;

use super::data::{Coverage, Dated, Row, Table, rows};
use crate::day::Day;

static COUNTRIES: Table<Holidays> = LazyLock::new(|| rows(include_str!("../../data/holidays.tsv")));

struct Holidays {
    coverage: Coverage,
    parent: Option<Country>,
    days: Dated<&'static str>,
}

/// A country or a subdivision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Country(u16);

impl Country {
    /// Finds `fi` or `de_by`.
    pub fn find(code: &str) -> Option<Self> {
        COUNTRIES.binary_search_by_key(&code, |row| row.code).ok().map(|index| Self(index as u16))
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..COUNTRIES.len() as u16).map(Self)
    }

    fn row(self) -> &'static Row<Holidays> {
        &COUNTRIES[usize::from(self.0)]
    }

    fn holidays(self) -> &'static Holidays {
        let row = self.row();
        row.decoded.get_or_init(|| Holidays {
            coverage: row.coverage(),
            parent: Self::find(row.field(4)),
            days: row.dated(5, |name| name),
        })
    }

    pub fn code(self) -> &'static str {
        self.row().code
    }

    /// `Finland`, or `Bayern, Germany`.
    pub fn place(self) -> &'static str {
        self.row().title()
    }

    pub fn coverage(self) -> Coverage {
        self.row().decoded.get().map_or_else(|| self.row().coverage(), |it| it.coverage)
    }

    /// Returns the name of the holiday on `day`. A subdivision inherits its country's holidays, and
    /// removes one by listing it with an empty name.
    pub fn holiday(self, day: Day) -> Option<&'static str> {
        let Holidays { parent, days, .. } = self.holidays();
        days.on(day).or_else(|| (*parent)?.holiday(day)).filter(|name| !name.is_empty())
    }
}
