//! Turns rows into date ranges, using the titles of their columns.

use sexton_time::{DateHints, DateOrder, Zone, parse_time, parse_weekday};

use super::cell::{self, Reader};
use super::title::Title;
use super::{DateRange, part_day};
use crate::problem::quote;
use crate::{Problem, Problems};

/// A line of a table, or an item of a list.
pub struct Row {
    pub line: u32,
    pub column: u32,
    pub cells: Vec<Cell>,
    /// Whether the row is a heading or a footer, which is left out with a warning.
    pub is_remark: bool,
}

pub struct Cell {
    pub title: Title,
    pub text: String,
}

/// Reads the date ranges of all rows. If the unambiguous dates agree on the order of day and month,
/// that order is used for the rest.
pub fn entries(
    rows: &[Row],
    zone: Option<&Zone>,
    warnings: &mut Vec<Problem>,
) -> Result<Vec<DateRange>, Problems> {
    let cells = rows.iter().filter(|row| !row.is_remark).flat_map(|row| &row.cells);
    let mut proved = cells.flat_map(|cell| cell::orders(&cell.text));
    let order = proved.next().filter(|first| proved.all(|other| other == *first));
    let (mut entries, mut problems) = (Vec::new(), Vec::new());
    for row in rows {
        let problem =
            |code, message: String| Problem::new(code, "", message).at(row.line, row.column);
        if row.is_remark {
            warnings.push(problem(
                "line_left_out",
                format!("{} is left out, as it names no day to block", row.quoted()),
            ));
            continue;
        }
        match (row.entries(order, zone), row.part_of_a_day()) {
            (Ok(_), Some(PartOfADay::Certainly)) => problems.push(problem(
                "part_of_a_day",
                format!(
                    "{} is only part of a day, and a calendar blocks whole days; take the line out \
                     or, to block the day, its time. Shorter hours go in a run window's \
                     `special_hours`, or in `sexton calendars close`",
                    row.quoted()
                ),
            )),
            (Ok(found), part) => {
                let message = || format!("{} blocks the whole day", row.quoted());
                warnings.extend(part.map(|_| problem("part_of_a_day", message())));
                entries.extend(found);
            }
            (Err(message), _) => problems.push(problem("invalid_value", message)),
        }
        if problems.len() == Problems::MAX {
            break;
        }
    }
    if entries.is_empty() && problems.is_empty() {
        let message =
            "there is no date; start each line with one, as in `2027-12-24 Christmas Eve`";
        problems.push(Problem::new("invalid_value", "", message).at(1, 1));
    }
    if problems.is_empty() { Ok(entries) } else { Err(Problems(problems)) }
}

enum PartOfADay {
    Certainly,
    Perhaps,
}

impl Row {
    fn part_of_a_day(&self) -> Option<PartOfADay> {
        let cells = || self.cells.iter().filter(|it| !it.title.is_metadata);
        let mut timed = cells().filter(|it| part_day::time_in(&it.text).is_some());
        // An export of events has columns for when each starts and ends.
        let is_events_time = |Cell { title, text }: &Cell| {
            (title.is_date || title.is_end) && !cell::starts_with_date(text)
        };
        match cells().any(|it| part_day::says_so(&it.text)) {
            true if timed.next().is_some() => Some(PartOfADay::Certainly),
            true => Some(PartOfADay::Perhaps),
            false => timed.any(|it| !is_events_time(it)).then_some(PartOfADay::Perhaps),
        }
    }

    fn quoted(&self) -> String {
        let texts: Vec<&str> = self.cells.iter().map(|cell| cell.text.as_str()).collect();
        quote(texts.join(" ").trim())
    }

    fn entries(
        &self,
        order: Option<DateOrder>,
        zone: Option<&Zone>,
    ) -> Result<Vec<DateRange>, String> {
        let (mut dated, mut names, mut ends_at_midnight) = (Vec::new(), Vec::new(), false);
        for Cell { title, text } in self.cells.iter().filter(|cell| !cell.title.is_metadata) {
            if text
                .lines()
                .skip(1)
                .flat_map(|line| line.split([',', ';', '|', '\t']))
                .any(cell::starts_with_date)
            {
                return Err("a quote is not closed, so it takes in the lines below".to_owned());
            }
            let reader = Reader { hints: DateHints { order, year: title.year }, zone };
            match reader.read(text)? {
                Some(entry) => dated.push((title, entry)),
                None if title.is_end && parse_time(text).is_ok() => {
                    ends_at_midnight = cell::is_midnight(text)
                }
                None if is_wrong_date(title, text) => {
                    return Err(format!("{} is not a date such as 2027-12-24", quote(text)));
                }
                None if text.contains(char::is_alphabetic) && parse_weekday(text).is_err() => {
                    names.push((title.name_rank.unwrap_or(usize::MAX), text.as_str()));
                }
                None => {}
            }
        }
        let name = names.iter().min_by_key(|(rank, _)| *rank).map_or("", |(_, name)| name);
        // Beside a column of bare dates, a note that starts with a date is only a note.
        if dated.iter().any(|(_, entry)| entry.name.is_empty()) {
            dated.retain(|(title, entry)| entry.name.is_empty() || title.name_rank.is_none());
        }
        let end = dated.iter().position(|(title, _)| title.is_end);
        match (dated.as_slice(), end) {
            ([one, other], _) if are_in_two_years(one, other) => Self::days(&dated, name),
            ([], _) => Err(self.undated()),
            ([_, _], Some(end)) => {
                let (first, last) = (dated[1 - end].1.first, dated[end].1.last);
                // Outlook ends a whole day at the next day's midnight.
                let last = last
                    .yesterday()
                    .ok()
                    .filter(|day| ends_at_midnight && *day >= first)
                    .unwrap_or(last);
                Ok(vec![DateRange::new(first, last, name)?])
            }
            ([(_, one), (_, other)], _)
                if !dated.iter().any(|(title, _)| title.is_extra_day)
                    && (one.first, one.last) != (other.first, other.last) =>
            {
                Err(format!(
                    "{} and {} could be two days or a range; put each on its own line, write `..` \
                     between them, or title the columns `from` and `to`",
                    one.first, other.first
                ))
            }
            (_, Some(_)) if dated.len() > 2 => Err(format!(
                "it has {} dates, and which of them start and end a range is not clear; keep two",
                dated.len()
            )),
            _ => Self::days(&dated, name),
        }
    }

    /// Treats each dated cell as a separate entry, under its own name if it has one, else `name`.
    fn days(dated: &[(&Title, DateRange)], name: &str) -> Result<Vec<DateRange>, String> {
        let named = |(_, it): &(_, DateRange)| {
            let is_own = name.is_empty() || !(it.name.is_empty() || it.name.starts_with('('));
            DateRange::new(it.first, it.last, if is_own { &it.name } else { name })
        };
        dated.iter().map(named).collect()
    }

    fn undated(&self) -> String {
        let hint = match self.cells.iter().any(|cell| is_serial_number(&cell.text)) {
            true => "; if a spreadsheet saved it as a number, format the column as dates",
            false => "",
        };
        format!("{} has no date such as 2027-12-24{hint}", self.quoted())
    }
}

/// Whether a cell that did not parse was meant as a date. Ignoring it could cut a range short.
fn is_wrong_date(title: &Title, text: &str) -> bool {
    let is_none = !text.contains(char::is_alphanumeric)
        || ["null", "none", "n/a", "na"].iter().any(|word| word.eq_ignore_ascii_case(text));
    let may_be_date = title.is_end || title.is_extra_day || title.year.is_some();
    (title.is_end && title.is_date && !is_none) || (may_be_date && cell::looks_like_date(text))
}

/// Whether two cells are one holiday in two years rather than a range, judging by their titles or
/// by their having the same day and month.
fn are_in_two_years(
    (one, first): &(&Title, DateRange),
    (other, second): &(&Title, DateRange),
) -> bool {
    let is_end = |title: &Title| title.is_end && !title.is_extra_day;
    let [first, second] = [first.first, second.first];
    let is_same_day = (first.month(), first.day()) == (second.month(), second.day());
    let has_years = one.year.zip(other.year).is_some_and(|(one, other)| one != other);
    !is_end(one)
        && !is_end(other)
        && (has_years || is_same_day || (one.is_extra_day && other.is_extra_day))
}

/// Whether the text is a spreadsheet's serial number for a date in this century.
pub fn is_serial_number(text: &str) -> bool {
    text.parse::<f64>().is_ok_and(|days| (36_526.0..73_051.0).contains(&days))
}
