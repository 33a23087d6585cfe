//! What the dates in a row mean, by the titles of their columns.

use sexton_time::{DateHints, DateOrder, Zone, parse_time, parse_weekday};

use super::Entry;
use super::cell::{self, Reader};
use crate::problem::quote;
use crate::{Problem, Problems};

/// The likeliest first.
const NAME_WORDS: [&str; 9] =
    ["name", "holiday", "summary", "subject", "title", "label", "event", "description", "reason"];
const END_WORDS: [&str; 9] =
    ["to", "end", "until", "through", "last", "enddate", "till", "bis", "ende"];
const OBSERVED_WORDS: [&str; 4] = ["observed", "observance", "substitute", "lieu"];
#[rustfmt::skip]
const BOOKKEEPING_WORDS: [&str; 11] = [
    "updated", "modified", "created", "edited", "published", "approved", "generated", "exported",
    "printed", "revised", "reminder",
];

/// A line of a table, or an item of a list.
pub struct Row {
    pub line: u32,
    pub column: u32,
    pub cells: Vec<Cell>,
    /// Whether it is a title or a footer, which is left out with a warning.
    pub is_remark: bool,
}

pub struct Cell {
    pub title: Title,
    pub text: String,
}

/// What a column's title, or an item's key, says of the value under it.
#[derive(Clone, Copy, Default)]
pub struct Title {
    /// The lower it is, the likelier this is the day's name.
    name_rank: Option<usize>,
    pub is_end: bool,
    is_observed: bool,
    /// Its date is about the list itself, as under `Last updated`.
    pub is_bookkeeping: bool,
    /// As in a table that has a column for each year.
    pub year: Option<i16>,
}

impl Title {
    pub fn new(text: &str) -> Self {
        // `endDate` and `end_date` are both two words.
        let mut spaced = String::new();
        for letter in text.chars().take(100) {
            if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
                spaced.push(' ');
            }
            spaced.push(letter);
        }
        let spaced = spaced.to_lowercase();
        let words: Vec<&str> =
            spaced.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
        let rank = |known: &[&str]| known.iter().position(|word| words.contains(word));
        let mut years =
            words.iter().filter_map(|it| it.parse().ok()).filter(|it| (1900..3000).contains(it));
        Self {
            name_rank: rank(&NAME_WORDS).map(|rank| rank * 2 + usize::from(words.len() > 1)),
            is_end: rank(&END_WORDS).is_some(),
            is_observed: rank(&OBSERVED_WORDS).is_some(),
            is_bookkeeping: rank(&BOOKKEEPING_WORDS).is_some(),
            year: years.next().filter(|_| years.next().is_none()),
        }
    }
}

/// The entries of all rows. A list whose dates prove one order of day and month is read in it.
pub fn entries(
    rows: &[Row],
    zone: Option<&Zone>,
    warnings: &mut Vec<Problem>,
) -> Result<Vec<Entry>, Problems> {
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
        match row.entries(order, zone) {
            Ok(found) => entries.extend(found),
            Err(message) => problems.push(problem("invalid_value", message)),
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

impl Row {
    fn quoted(&self) -> String {
        let texts: Vec<&str> = self.cells.iter().map(|cell| cell.text.as_str()).collect();
        quote(texts.join(" ").trim())
    }

    fn entries(&self, order: Option<DateOrder>, zone: Option<&Zone>) -> Result<Vec<Entry>, String> {
        let (mut dated, mut names, mut ends_at_midnight) = (Vec::new(), Vec::new(), false);
        for Cell { title, text } in self.cells.iter().filter(|cell| !cell.title.is_bookkeeping) {
            if text.lines().skip(1).any(|line| cell::split_at_date(line).is_some()) {
                return Err("a quote is not closed, so it takes in the lines below".to_owned());
            }
            let reader = Reader { hints: DateHints { order, year: title.year }, zone };
            match reader.read(text)? {
                Some(entry) => dated.push((title, entry)),
                None if title.is_end && parse_time(text).is_ok() => {
                    ends_at_midnight = cell::is_midnight(text)
                }
                None if (title.is_end || title.is_observed || title.year.is_some())
                    && cell::is_attempt(text) =>
                {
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
        let are_days = |(title, _): &(&Title, Entry)| title.is_observed || title.year.is_some();
        let end = dated.iter().position(|(title, _)| title.is_end);
        match (dated.as_slice(), end) {
            ([], _) => Err(self.undated()),
            ([_, _], Some(end)) => {
                let (first, last) = (dated[1 - end].1.first, dated[end].1.last);
                // Outlook ends a whole day at the next day's midnight.
                let last = last
                    .yesterday()
                    .ok()
                    .filter(|day| ends_at_midnight && *day >= first)
                    .unwrap_or(last);
                Ok(vec![Entry::new(first, last, name)?])
            }
            ([(_, one), (_, other)], _)
                if !dated.iter().any(are_days)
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
            _ => (dated.iter())
                .map(|(_, it)| {
                    let is_own =
                        name.is_empty() || !(it.name.is_empty() || it.name.starts_with('('));
                    Entry::new(it.first, it.last, if is_own { &it.name } else { name })
                })
                .collect(),
        }
    }

    fn undated(&self) -> String {
        let hint = match self.cells.iter().any(|cell| is_serial_number(&cell.text)) {
            true => "; if a spreadsheet saved it as a number, format the column as dates",
            false => "",
        };
        format!("{} has no date such as 2027-12-24{hint}", self.quoted())
    }
}

/// Whether it is a date of this century as a spreadsheet counts them.
pub fn is_serial_number(text: &str) -> bool {
    text.parse::<f64>().is_ok_and(|days| (36_526.0..73_051.0).contains(&days))
}
