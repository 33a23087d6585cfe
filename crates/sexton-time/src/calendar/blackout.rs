//! Blackout windows: the days of `tenant_blackouts`.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::{
    Error, MonthDay, Period, Weekdays,
    civil::one_or_many,
    day::{day_of, month_of, numbered_days},
    parse_date,
    period::check_day_numbers,
    words,
};

const MAX_DAYS: i32 = 366;
const LONGEST_NAME: usize = 120;

/// Days on which a company wants nothing to run.
///
/// It is stored, and checked when it is read, in the form that people write:
///
/// ```
/// let json = r#"{"name": "year-end", "yearly": {"from": "12-20", "to": "01-06"}}"#;
/// let blackout: sexton_time::Blackout = serde_json::from_str(json)?;
/// assert_eq!(blackout.describe(), "Every year from 20 December to 6 January");
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct Blackout {
    /// The name shown to people.
    pub name: String,
    /// A disabled blackout blocks nothing.
    pub enabled: bool,
    /// Which days are blocked.
    pub rule: BlackoutRule,
}

/// The days of a [`Blackout`], read in each schedule's own zone.
#[derive(Clone, Debug, PartialEq)]
pub enum BlackoutRule {
    /// A range of at most 366 days.
    Dates {
        /// The first day.
        from: Date,
        /// The last day.
        to: Date,
    },
    /// These days of every week.
    Weekdays(Weekdays),
    /// These days of every month, read as in [`Days::MonthDays`](crate::Days::MonthDays).
    MonthDays(Vec<i32>),
    /// The same range in every year. It may run over New Year.
    Yearly {
        /// The first day.
        from: MonthDay,
        /// The last day.
        to: MonthDay,
    },
}

impl Blackout {
    /// Checks the name and the rule.
    pub fn new(name: &str, enabled: bool, rule: BlackoutRule) -> Result<Self, Error> {
        let name = name.trim();
        if !(1..=LONGEST_NAME).contains(&name.chars().count()) {
            return Err(
                Error::invalid(format!("a name has 1 to {LONGEST_NAME} characters")).at("name")
            );
        }
        match &rule {
            BlackoutRule::Dates { from, to } => match day_of(*to) - day_of(*from) + 1 {
                ..=0 => {
                    Err(Error::invalid(format!("{to} is before `from`, which is {from}")).at("to"))
                }
                1..=MAX_DAYS => Ok(()),
                days => Err(Error::invalid(format!(
                    "{from} to {to} is {days} days; the limit is {MAX_DAYS}"
                ))
                .at("to")),
            },
            BlackoutRule::Weekdays(days) if days.is_empty() => {
                Err(Error::invalid("list at least one day").at("weekdays"))
            }
            BlackoutRule::MonthDays(days) => check_day_numbers(days, &Period::Month, "month_days")
                .into_iter()
                .next()
                .map_or(Ok(()), Err),
            _ => Ok(()),
        }?;
        Ok(Self { name: name.to_owned(), enabled, rule })
    }

    /// Whether the blackout is enabled and includes `date`.
    pub fn blocks(&self, date: Date) -> bool {
        self.enabled
            && match &self.rule {
                BlackoutRule::Dates { from, to } => (*from..=*to).contains(&date),
                BlackoutRule::Weekdays(days) => days.contains(date.weekday()),
                BlackoutRule::MonthDays(days) => {
                    numbered_days(month_of(day_of(date)), days).any(|day| day == day_of(date))
                }
                BlackoutRule::Yearly { from, to } => {
                    let day = MonthDay::of(date);
                    if from <= to { *from <= day && day <= *to } else { *from <= day || day <= *to }
                }
            }
    }

    /// Describes the blocked days in English.
    pub fn describe(&self) -> String {
        words::capitalised(&match &self.rule {
            BlackoutRule::Dates { from, to } if from == to => words::date(*from),
            BlackoutRule::Dates { from, to } => {
                format!("{} to {}", words::date(*from), words::date(*to))
            }
            BlackoutRule::Weekdays(days) => words::weekdays(*days),
            BlackoutRule::MonthDays(days) => format!("{} of every month", words::month_days(days)),
            BlackoutRule::Yearly { from, to } if from == to => {
                format!("every year on {}", from.in_words())
            }
            BlackoutRule::Yearly { from, to } => {
                format!("every year from {} to {}", from.in_words(), to.in_words())
            }
        })
    }
}

/// A blackout's serde form, which has the keys that people write.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    name: String,
    enabled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    weekdays: Option<Weekdays>,
    #[serde(skip_serializing_if = "Option::is_none")]
    month_days: Option<Numbers>,
    #[serde(skip_serializing_if = "Option::is_none")]
    yearly: Option<Yearly>,
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct Numbers(#[serde(deserialize_with = "one_or_many")] Vec<i32>);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Yearly {
    from: MonthDay,
    to: MonthDay,
}

impl TryFrom<Written> for Blackout {
    type Error = Error;

    fn try_from(it: Written) -> Result<Self, Error> {
        let date = |text: &str, key: &str| parse_date(text).map_err(|error| error.at(key));
        let rule = match (it.from, it.to, it.weekdays, it.month_days, it.yearly) {
            (Some(from), Some(to), None, None, None) => {
                BlackoutRule::Dates { from: date(&from, "from")?, to: date(&to, "to")? }
            }
            (None, None, Some(days), None, None) => BlackoutRule::Weekdays(days),
            (None, None, None, Some(Numbers(days)), None) => BlackoutRule::MonthDays(days),
            (None, None, None, None, Some(Yearly { from, to })) => {
                BlackoutRule::Yearly { from, to }
            }
            _ => {
                return Err(Error::invalid(
                    "a blackout has exactly one rule: `from` with `to`, `weekdays`, `month_days` or `yearly`",
                ));
            }
        };
        Self::new(&it.name, it.enabled.unwrap_or(true), rule)
    }
}

impl From<Blackout> for Written {
    fn from(Blackout { name, enabled, rule }: Blackout) -> Self {
        let named = Self { name, enabled: Some(enabled), ..Self::default() };
        match rule {
            BlackoutRule::Dates { from, to } => {
                Self { from: Some(from.to_string()), to: Some(to.to_string()), ..named }
            }
            BlackoutRule::Weekdays(days) => Self { weekdays: Some(days), ..named },
            BlackoutRule::MonthDays(days) => Self { month_days: Some(Numbers(days)), ..named },
            BlackoutRule::Yearly { from, to } => {
                Self { yearly: Some(Yearly { from, to }), ..named }
            }
        }
    }
}
