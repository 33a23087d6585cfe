//! The periods in which days are counted: weeks, months, quarters, years and fiscal periods.

use std::{fmt, ops::Range, str::FromStr};

use jiff::civil::{Date, Weekday, date};
use serde::{Deserialize, Serialize};

use crate::{
    Error, MonthDay,
    civil::{MONTHS, name_index},
    day::{Day, FIRST_DAY, LAST_DAY, date_of, day_of, month_of, weekday_of},
    parse_weekday,
    text::{digits, option, quoted},
    weekday_name,
};

const WEEKS_IN_A_QUARTER: u32 = 13;

/// What `month_days` and `business_days` count in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    /// From Monday to Sunday.
    Week,
    /// A calendar month.
    #[default]
    Month,
    /// Three months from January, April, July or October.
    Quarter,
    /// A calendar year.
    Year,
    /// A period of a year of 52 or 53 weeks.
    #[serde(untagged)]
    Fiscal(FiscalYear),
}

/// A year of whole weeks. It is stored in the form that people write.
///
/// ```
/// use jiff::civil::{Weekday, date};
/// use sexton_time::{FiscalYear, Period, YearEnd};
///
/// let retail = FiscalYear::new(vec![4, 5, 4], Weekday::Saturday, YearEnd::Nearest("01-31".parse()?))?;
/// // This year has a 53rd week.
/// let last = Period::Fiscal(retail).around(date(2024, 1, 15))?;
/// assert_eq!(last, (date(2023, 12, 31), date(2024, 2, 3)));
/// # Ok::<(), sexton_time::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct FiscalYear {
    /// The lengths of one quarter's periods.
    weeks: Vec<u8>,
    ends_on: Weekday,
    end: YearEnd,
}

/// Which of its weekdays ends a fiscal year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum YearEnd {
    /// The one nearest this day.
    Nearest(MonthDay),
    /// The last in this month, 1 to 12.
    LastIn(i8),
}

/// Reads `sep`, `September` or `9`.
pub fn parse_month(text: &str) -> Result<i8, Error> {
    let named = name_index(text.trim(), &MONTHS).map(|index| index as i8 + 1);
    named.or(digits(text.trim()).filter(|month| (1..=12).contains(month))).ok_or_else(|| {
        Error::invalid(format!("{} is not a month; write it like `sep` or `9`", quoted(text)))
    })
}

impl FiscalYear {
    /// Checks that `weeks` make up a quarter.
    pub fn new(weeks: Vec<u8>, ends_on: Weekday, end: YearEnd) -> Result<Self, Error> {
        let sum: u32 = weeks.iter().copied().map(u32::from).sum();
        if sum != WEEKS_IN_A_QUARTER {
            let message = format!(
                "`weeks` add up to {sum}, and a quarter has {WEEKS_IN_A_QUARTER}; list one \
                 quarter's periods, such as `[4, 4, 5]`"
            );
            return Err(Error::invalid(message).at("weeks"));
        }
        match end {
            _ if weeks.contains(&0) => {
                Err(Error::invalid("a period has at least one week").at("weeks"))
            }
            YearEnd::LastIn(..=0 | 13..) => {
                Err(Error::invalid("months go from 1 to 12").at("last_in"))
            }
            _ => Ok(Self { weeks, ends_on, end }),
        }
    }

    /// The last day of the fiscal year that ends in, or within three days of, `year`.
    fn last_day(&self, year: i16) -> Day {
        let latest = match self.end {
            YearEnd::Nearest(day) => day_of(day.in_year(year)) + 3,
            YearEnd::LastIn(month) => day_of(date(year, month, 1).last_of_month()),
        };
        latest - Day::from(weekday_of(latest).since(self.ends_on))
    }

    fn period_of(&self, day: Day) -> Range<Day> {
        let mut year = date_of(day).year() - 1;
        while self.last_day(year) < day {
            year += 1;
        }
        let (mut start, year_end) = (self.last_day(year - 1) + 1, self.last_day(year) + 1);
        // The last period takes what is left, and so a 53rd week.
        for weeks in self.weeks.iter().cycle().take(self.weeks.len() * 4 - 1) {
            let end = start + 7 * Day::from(*weeks);
            if day < end {
                return start..end;
            }
            start = end;
        }
        start..year_end
    }

    /// `4-4-5 weeks; the year ends on the Saturday nearest 31 January`.
    pub(crate) fn describe(&self) -> String {
        let weeks: Vec<String> = self.weeks.iter().map(u8::to_string).collect();
        let day = weekday_name(self.ends_on);
        let end = match self.end {
            YearEnd::Nearest(date) => format!("the {day} nearest {}", date.in_words()),
            YearEnd::LastIn(month) => format!("the last {day} in {}", MONTHS[month as usize - 1]),
        };
        format!("{} weeks; the year ends on {end}", weeks.join("-"))
    }
}

impl Period {
    /// The first and the last day of the period that holds `date`.
    pub fn around(&self, date: Date) -> Result<(Date, Date), Error> {
        if !(FIRST_DAY..=LAST_DAY).contains(&day_of(date)) {
            return Err(Error::invalid(format!("{date} is out of range")));
        }
        let days = self.of(day_of(date));
        Ok((date_of(days.start), date_of(days.end - 1)))
    }

    /// The days of the period that holds `day`.
    pub(crate) fn of(&self, day: Day) -> Range<Day> {
        let months = |count: i8| {
            let today = date_of(day);
            let first = today.month() - (today.month() - 1) % count;
            let last = date(today.year(), first + count - 1, 1).last_of_month();
            day_of(date(today.year(), first, 1))..day_of(last) + 1
        };
        match self {
            Self::Week => {
                let monday = day - Day::from(weekday_of(day).to_monday_zero_offset());
                monday..monday + 7
            }
            Self::Month => month_of(day),
            Self::Quarter => months(3),
            Self::Year => months(12),
            Self::Fiscal(year) => year.period_of(day),
        }
    }

    /// The most days that one period has.
    pub fn longest(&self) -> i32 {
        match self {
            Self::Week => 7,
            Self::Month => 31,
            Self::Quarter => 92,
            Self::Year => 366,
            Self::Fiscal(FiscalYear { weeks, .. }) => {
                let with_a_53rd = weeks.last().map(|last| last + 1);
                7 * i32::from(weeks.iter().copied().chain(with_a_53rd).max().unwrap_or(0))
            }
        }
    }
}

/// Checks a list of day numbers, where a negative number counts from the period's end.
pub(crate) fn check_day_numbers(days: &[i32], period: &Period, key: &str) -> Vec<Error> {
    if !(1..=62).contains(&days.len()) {
        return vec![Error::invalid(format!("{} days; list 1 to 62", days.len())).at(key)];
    }
    let most = period.longest().unsigned_abs();
    let wrong =
        days.iter().enumerate().filter(|(_, day)| !(1..=most).contains(&day.unsigned_abs()));
    wrong
        .map(|(index, day)| {
            let message = format!(
                "{day} is not a day; expected 1 to {most}, or -1 to -{most} from the {period}'s end"
            );
            Error::invalid(message).at(format!("{key}[{index}]"))
        })
        .collect()
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Week => "week",
            Self::Month => "month",
            Self::Quarter => "quarter",
            Self::Year => "year",
            Self::Fiscal(_) => "fiscal period",
        })
    }
}

/// Reads the periods that have a name.
impl FromStr for Period {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let named = [&Self::Week, &Self::Month, &Self::Quarter, &Self::Year];
        option(text, "a period", &named).cloned().map_err(|error| {
            let fiscal = "`{ weeks: [4, 4, 5], year_ends: sat, last_in: dec }`";
            Error::invalid(format!("{}, or fiscal periods such as {fiscal}", error.message))
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    weeks: Vec<u8>,
    year_ends: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    nearest: Option<MonthDay>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    last_in: Option<String>,
}

impl TryFrom<Written> for FiscalYear {
    type Error = Error;

    fn try_from(it: Written) -> Result<Self, Error> {
        let end = match (it.nearest, it.last_in) {
            (Some(day), None) => YearEnd::Nearest(day),
            (None, Some(month)) => YearEnd::LastIn(parse_month(&month)?),
            _ => return Err(Error::invalid("a fiscal year has one of `nearest` and `last_in`")),
        };
        Self::new(it.weeks, parse_weekday(&it.year_ends)?, end)
    }
}

impl From<FiscalYear> for Written {
    fn from(FiscalYear { weeks, ends_on, end }: FiscalYear) -> Self {
        let short = |name: &str| name[..3].to_lowercase();
        let (nearest, last_in) = match end {
            YearEnd::Nearest(day) => (Some(day), None),
            YearEnd::LastIn(month) => (None, Some(short(MONTHS[month as usize - 1]))),
        };
        Self { weeks, year_ends: short(weekday_name(ends_on)), nearest, last_in }
    }
}
