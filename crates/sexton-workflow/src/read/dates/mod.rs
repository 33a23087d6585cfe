//! Reads a company's own calendar from a list of dates, as people type or export it.
//!
//! `table` (plain lines and CSV) and `tree` (YAML and JSON) both produce *rows* of *cells*, which
//! `row` turns into date ranges. A cell's *title* is its column's header, or its key in a map. A
//! *remark* is a row that is not data, such as a heading or a footer. A *division* is one of
//! several lists in a file, such as one for each region. An `.ics` file goes to `sexton-time`.
//!
//! - Day and month are never guessed. `03/04/2027` is refused unless other dates in the file prove
//!   the order.
//! - A remark is left out with a warning. Headers and comments are skipped without one.
//! - A row that is invalid or ambiguous is an error at its line, and any error refuses the whole
//!   file.
//! - A row with a time and words such as "early close" is an error. With only one of the two, it
//!   blocks its day with a warning.
//! - A list with no dates is refused, unless it is exactly `[]`.

mod cell;
mod part_day;
mod row;
mod table;
mod title;
mod tree;

use jiff::ToSpan;
use jiff::civil::Date;
use sexton_time::{CustomCalendar, Zone};

use crate::problem::quote;
use crate::{Problem, Problems, yaml};

/// The largest file of any kind that [`read_calendar`] takes.
pub const MAX_CALENDAR_BYTES: usize = CustomCalendar::MAX_ICS_BYTES;
/// The longest range allowed, so that a mistyped year does not block a decade.
const MAX_RANGE_DAYS: i32 = 366;

/// Choices that the user makes when importing a calendar.
#[derive(Clone, Copy, Debug, Default)]
pub struct CalendarOptions<'a> {
    /// The zone in which UTC times are converted to dates.
    pub zone: Option<&'a Zone>,
    /// Which list to take, from a file that has one for each of several regions.
    pub division: Option<&'a str>,
}

struct DateRange {
    first: Date,
    last: Date,
    name: String,
}

impl DateRange {
    fn new(first: Date, last: Date, name: &str) -> Result<Self, String> {
        if last < first {
            return Err(format!("the range from {first} to {last} ends before it starts"));
        }
        if (last - first).get_days() >= MAX_RANGE_DAYS {
            return Err(format!(
                "the range from {first} to {last} is over {MAX_RANGE_DAYS} days long"
            ));
        }
        let name = name.chars().take(super::triggers::MAX_LABEL_CHARS).collect();
        Ok(Self { first, last, name })
    }
}

/// The text of a calendar's file.
pub fn decode_calendar(bytes: &[u8]) -> Result<String, Problems> {
    // RFC 5545 allows a line to be folded inside a UTF-8 character. Move the character's remaining
    // bytes in front of the fold, so that the text decodes.
    let mut bytes = bytes.to_vec();
    for at in 1..bytes.len().saturating_sub(2) {
        if matches!(bytes[at - 1..], [0x80..=0xFF, b'\r', b'\n', b' ' | b'\t', 0x80..0xC0, ..]) {
            bytes[at..at + 4].rotate_right(1);
        }
    }
    yaml::decode_up_to(&bytes, MAX_CALENDAR_BYTES)
}

/// Reads a calendar from lines or a table of dates, YAML, JSON or an `.ics` file. Also returns
/// warnings about lines that were left out.
pub fn read_calendar(
    name: &str,
    text: &str,
    options: CalendarOptions,
) -> Result<(CustomCalendar, Vec<Problem>), Problems> {
    let text = text.trim_start_matches('\u{feff}');
    let mut lines =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !is_comment(line));
    let first = lines.next().unwrap_or_default();
    if first.eq_ignore_ascii_case("BEGIN:VCALENDAR") {
        let calendar = CustomCalendar::from_ics(name, text, options.zone);
        let calendar =
            calendar.map_err(|it| Problem::new(it.code, "", it.message).at(it.line, 1))?;
        let short = calendar.days().filter(|(_, label)| part_day::says_so(label));
        let short = short.map(|(date, label)| {
            let message = format!("{} blocks the whole of {date}", quote(label));
            Problem::new("part_of_a_day", "", message).at(1, 1)
        });
        let warnings =
            unused_division(options).into_iter().chain(short).take(Problems::MAX).collect();
        return Ok((calendar, warnings));
    }
    yaml::check_size(text.len())?;
    if first.starts_with('<') {
        let message = "this is a web page or XML; save the dates as text, CSV, JSON or `.ics`";
        return Err(Problem::new("invalid_value", "", message).at(1, 1).into());
    }
    let (rows, mut warnings) = match tree::starts(first, lines.next().unwrap_or_default()) {
        true => tree::rows(text, options)?,
        false => (table::rows(text), unused_division(options).into_iter().collect()),
    };
    // `[]` empties a calendar on purpose. Any other list without dates is an error.
    let entries =
        if first == "[]" { Vec::new() } else { row::entries(&rows, options.zone, &mut warnings)? };
    let days = entries.iter().flat_map(|entry| {
        let days = entry.first.series(1.day()).take_while(|day| *day <= entry.last);
        days.map(|day| (day, entry.name.clone()))
    });
    let calendar = CustomCalendar::new(name, days)
        .map_err(|error| Problem::new(error.code, error.path, error.message).at(1, 1))?;
    warnings.truncate(Problems::MAX);
    Ok((calendar, warnings))
}

/// Whether a line is a comment, or the fence of a Markdown code block.
fn is_comment(line: &str) -> bool {
    ["#", "//", "```"].iter().any(|start| line.trim_start().starts_with(start))
}

fn unused_division(options: CalendarOptions) -> Option<Problem> {
    let message =
        format!("the file has no division {}, so all of it is read", quote(options.division?));
    Some(Problem::new("unknown_division", "", message).at(1, 1))
}
