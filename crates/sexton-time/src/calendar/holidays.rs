//! The public holidays of countries and their subdivisions, and the holidays of settlement systems.

use std::sync::LazyLock;

use super::{
    data::{CHECKED, Coverage, Dated, Row, Table, rows},
    update::DataUpdate,
};
use crate::day::Day;

pub(super) static COUNTRIES: Table<Holidays> =
    LazyLock::new(|| rows(include_str!("../../data/holidays.tsv")));
pub(super) static SETTLEMENT: Table<Holidays> =
    LazyLock::new(|| rows(include_str!("../../data/settlement.tsv")));

pub(super) struct Holidays {
    coverage: Coverage,
    parent: Option<HolidayList>,
    days: Dated<&'static str>,
}

impl Holidays {
    pub fn decode(row: &Row<Self>) -> Option<Self> {
        let parent = Some(row.field(4)).filter(|code| !code.is_empty());
        Some(Self {
            coverage: row.coverage()?,
            parent: parent.and_then(HolidayList::country),
            days: row.dated(5, Some)?,
        })
    }
}

/// A built-in list of holidays, by its place in its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum HolidayList {
    /// A country or a subdivision.
    Country(usize),
    Settlement(usize),
}

impl HolidayList {
    /// Finds `fi` or `de_by`.
    pub fn country(code: &str) -> Option<Self> {
        COUNTRIES.binary_search_by_key(&code, |row| row.code).ok().map(Self::Country)
    }

    /// Finds `target2`.
    pub fn settlement(code: &str) -> Option<Self> {
        SETTLEMENT.iter().position(|row| row.code == code).map(Self::Settlement)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..COUNTRIES.len()).map(Self::Country).chain((0..SETTLEMENT.len()).map(Self::Settlement))
    }

    fn row(self) -> &'static Row<Holidays> {
        let update = DataUpdate::in_use();
        match self {
            Self::Country(at) => {
                update.and_then(|it| it.countries.get(at)).unwrap_or(&COUNTRIES[at])
            }
            Self::Settlement(at) => {
                update.and_then(|it| it.settlement.get(at)).unwrap_or(&SETTLEMENT[at])
            }
        }
    }

    fn holidays(self) -> &'static Holidays {
        let row = self.row();
        row.decoded.get_or_init(|| Holidays::decode(row).expect(CHECKED))
    }

    pub fn code(self) -> &'static str {
        self.row().code
    }

    /// `Finland`, `Bayern, Germany` or `TARGET2`.
    pub fn title(self) -> &'static str {
        self.row().title()
    }

    /// Words that people search for it by, such as `Finnish`.
    pub fn keywords(self) -> impl Iterator<Item = &'static str> {
        self.row().field(6).split_whitespace()
    }

    pub fn coverage(self) -> Coverage {
        let row = self.row();
        row.decoded.get().map_or_else(|| row.coverage().expect(CHECKED), |it| it.coverage)
    }

    /// Returns the name of the holiday on `day`. A subdivision inherits its country's holidays, and
    /// removes one by listing it with an empty name.
    pub fn holiday(self, day: Day) -> Option<&'static str> {
        let Holidays { parent, days, .. } = self.holidays();
        days.on(day).or_else(|| (*parent)?.holiday(day)).filter(|name| !name.is_empty())
    }
}
