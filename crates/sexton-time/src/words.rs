//! Pieces of English that the descriptions share.

use jiff::civil::{Date, Weekday};

use crate::{Weekdays, Zone, civil::MONTHS, duration::in_units, text::join, weekday_name};

pub(crate) fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// `5 March 2027`.
pub(crate) fn date(date: Date) -> String {
    date.strftime("%-d %B %Y").to_string()
}

/// `Helsinki time`, or `UTC`.
pub(crate) fn zone(zone: &Zone) -> String {
    match zone.name().rsplit_once('/') {
        Some(("Etc", "UTC")) => "UTC".to_owned(),
        Some((area, city)) if area != "Etc" => format!("{} time", city.replace('_', " ")),
        _ => zone.name().to_owned(),
    }
}

/// `1 hour 30 minutes`.
pub(crate) fn length(seconds: u64) -> String {
    let parts = in_units(seconds.into(), &[(3600, "hour"), (60, "minute"), (1, "second")]);
    parts.map(|(count, unit)| counted(count as u64, unit)).collect::<Vec<_>>().join(" ")
}

/// `1 day`, `2 days`.
pub(crate) fn counted(count: u64, unit: &str) -> String {
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}

/// `every day`, `every 2 days`.
pub(crate) fn every(count: u64, unit: &str) -> String {
    if count == 1 { format!("every {unit}") } else { format!("every {count} {unit}s") }
}

/// `3rd`, `last`, `2nd-to-last`.
pub(crate) fn ordinal(number: i32) -> String {
    match (number, number % 100, number % 10) {
        (-1, ..) => "last".to_owned(),
        (..0, ..) => format!("{}-to-last", ordinal(-number)),
        (_, 11..=13, _) => format!("{number}th"),
        (.., 1) => format!("{number}st"),
        (.., 2) => format!("{number}nd"),
        (.., 3) => format!("{number}rd"),
        _ => format!("{number}th"),
    }
}

/// Lists sorted numbers by name, shortening four or more in a row to `first to last`.
pub(crate) fn runs(numbers: &[i32], name: impl Fn(i32) -> String) -> String {
    let parts = numbers.chunk_by(|a, b| a + 1 == *b).flat_map(|run| match run {
        [first, _, _, .., last] => vec![format!("{} to {}", name(*first), name(*last))],
        _ => run.iter().map(|number| name(*number)).collect(),
    });
    join(parts, "and")
}

/// `1st, 15th and last`.
pub(crate) fn ordinals(numbers: &[i32]) -> String {
    let mut numbers = numbers.to_vec();
    numbers.sort_unstable_by_key(|number| (*number < 0, *number));
    numbers.dedup();
    runs(&numbers, ordinal)
}

/// `the 1st and 15th`, `the last day`.
pub(crate) fn month_days(days: &[i32]) -> String {
    format!("the {}{}", ordinals(days), if days.iter().any(|day| *day < 0) { " day" } else { "" })
}

/// `January, April and July`.
pub(crate) fn months(months: &[i32]) -> String {
    runs(months, |month| MONTHS[month as usize - 1].to_owned())
}

/// `Monday and Thursday`, `Sunday to Thursday`.
pub(crate) fn weekday_list(days: Weekdays) -> String {
    let numbers: Vec<i32> = days.iter().map(|day| day.to_monday_zero_offset().into()).collect();
    let mut starts = days.iter().filter(|day| !days.contains(day.previous()));
    let numbers = match (starts.next(), starts.next()) {
        // The days are consecutive, and may wrap around the end of the week.
        (Some(first), None) => {
            (i32::from(first.to_monday_zero_offset())..).take(numbers.len()).collect()
        }
        _ => numbers,
    };
    runs(&numbers, |day| weekday_name(Weekday::Monday.wrapping_add(day)).to_owned())
}

/// `weekdays`, `every Monday and Thursday`.
pub(crate) fn weekdays(days: Weekdays) -> String {
    match days {
        Weekdays::ALL => "every day".to_owned(),
        Weekdays::MONDAY_TO_FRIDAY => "weekdays".to_owned(),
        Weekdays::SATURDAY_AND_SUNDAY => "weekends".to_owned(),
        _ => format!("every {}", weekday_list(days)),
    }
}
