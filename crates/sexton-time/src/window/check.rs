//! Validates a window's entries and compiles them into rules. Each error names its entry.

use jiff::civil::Date;

use super::{Dates, Regular, Rules, Special};
use crate::{
    Error, Errors, HourMinute, RegularHours, SpecialHours, WindowSpec, YearMonthDay,
    calendar::check_list,
    civil::checked_date,
    day::{DAY, WallTime, day_of, time_of},
    format_time,
    rrule::Series,
    weekday_name,
};

const MAX_ENTRIES: usize = 1000;
const LONGEST_LABEL: usize = 120;

pub(super) fn rules(spec: WindowSpec) -> Result<Rules, Errors> {
    let mut errors = check_list(&spec.closed_on, "closed_on");
    let regular = entries(&spec.regular_hours, "regular_hours", period, &mut errors);
    let special = entries(&spec.special_hours, "special_hours", special, &mut errors);
    if spec.regular_hours.is_empty() && !spec.special_hours.iter().any(|entry| entry.active) {
        let message = "the window is never open; give it `regular_hours`, or an open entry in `special_hours`";
        errors.push(Error::new("never_open", message));
    }
    Errors::unless_empty(errors)?;
    Ok(Rules { spec, regular, special })
}

fn entries<T, R>(
    list: &[T],
    key: &str,
    read: fn(&T) -> Result<R, Error>,
    errors: &mut Vec<Error>,
) -> Vec<R> {
    if list.len() > MAX_ENTRIES {
        errors.push(
            Error::invalid(format!("{} entries; the limit is {MAX_ENTRIES}", list.len())).at(key),
        );
        return Vec::new();
    }
    let mut rules = Vec::new();
    for (index, entry) in list.iter().enumerate() {
        match read(entry) {
            Ok(rule) => rules.push(rule),
            Err(error) => {
                let dot = if error.path.is_empty() { "" } else { "." };
                let path = format!("{key}[{index}]{dot}{}", error.path);
                errors.push(error.at(path));
            }
        }
    }
    rules
}

fn wall(HourMinute { hours, minutes }: HourMinute, key: &str) -> Result<WallTime, Error> {
    match (hours, minutes) {
        (0..24, 0..60) => Ok(hours * 3600 + minutes * 60),
        (0..24, _) => Err(Error::invalid(format!("{minutes} is not a minute; expected 0 to 59"))
            .at(format!("{key}.minutes"))),
        _ => Err(Error::invalid(format!("{hours} is not an hour; expected 0 to 23"))
            .at(format!("{key}.hours"))),
    }
}

fn date(YearMonthDay { year, month, day }: YearMonthDay, key: &str) -> Result<Date, Error> {
    checked_date(year.into(), month.into(), day.into()).map_err(|error| error.at(key))
}

fn period(hours: &RegularHours) -> Result<Regular, Error> {
    let start = wall(hours.active_start_time, "active_start_time")?;
    let end = wall(hours.active_end_time, "active_end_time")?;
    let (day, end_day) = (hours.active_start_day, hours.active_end_day);
    match day.until(end_day) {
        0 if start < end => Ok(Regular { day, walls: start..end }),
        1 => Ok(Regular { day, walls: start..end + DAY }),
        _ => Err(Error::invalid(format!(
            "the period runs from {} {} to {} {}; it must end later on its own day, or on the next day",
            weekday_name(day),
            format_time(time_of(start)),
            weekday_name(end_day),
            format_time(time_of(end)),
        ))),
    }
}

fn special(entry: &SpecialHours) -> Result<Special, Error> {
    let refuse = |message: &str| Err(Error::invalid(message));
    if entry.label.as_ref().is_some_and(|label| label.chars().count() > LONGEST_LABEL) {
        return Err(
            Error::invalid(format!("a label has at most {LONGEST_LABEL} characters")).at("label")
        );
    }
    let dates = match (entry.start_date, entry.end_date, &entry.recurrence, entry.recurrence_start)
    {
        (Some(first), last, None, None) => {
            let (first, last) =
                (date(first, "start_date")?, date(last.unwrap_or(first), "end_date")?);
            if last < first {
                return Err(Error::invalid(format!(
                    "{last} is before `start_date`, which is {first}"
                ))
                .at("end_date"));
            }
            Dates::Dated(day_of(first)..=day_of(last))
        }
        (None, None, Some(rule), Some(start)) => {
            Dates::Recurring(Box::new(Series::of_days(rule, date(start, "recurrence_start")?)))
        }
        (None, None, Some(_), None) => {
            return refuse("a `recurrence` needs `recurrence_start`, its earliest day");
        }
        (None, _, None, _) => {
            return refuse("an entry needs `start_date`, or `recurrence` with `recurrence_start`");
        }
        _ => {
            return refuse(
                "an entry is dated (`start_date`) or recurring (`recurrence`), never both",
            );
        }
    };
    let open = match (entry.active, entry.active_start_time, entry.active_end_time) {
        (false, ..) => None,
        (true, Some(start), Some(end)) => {
            let (start, end) = (wall(start, "active_start_time")?, wall(end, "active_end_time")?);
            // An end at 00:00 is the midnight that ends the date.
            Some(start..if end == 0 { DAY } else { end })
        }
        _ => return refuse("an open entry needs both `active_start_time` and `active_end_time`"),
    };
    if let Some(walls) = open.as_ref().filter(|walls| walls.is_empty()) {
        let (start, end) = (format_time(time_of(walls.start)), format_time(time_of(walls.end)));
        return refuse(&format!(
            "it runs from {start} to {end}; an open entry must end later on the same day, or at midnight"
        ));
    }
    Ok(Special { dates, open })
}
