//! A company's own calendar, from a list of dates as people type or export it.

use jiff::ToSpan;
use jiff::civil::Date;
use sexton_time::{CustomCalendar, Zone, parse_date, parse_weekday};

use crate::problem::quote;
use crate::yaml::{self, Node};
use crate::{Problem, Problems};

/// The largest file of any kind that [`read_calendar`] takes.
pub const MAX_CALENDAR_BYTES: usize = CustomCalendar::MOST_ICS_BYTES;
/// The longest range in a list, so that a slip in a year does not block a decade.
const MAX_RANGE_DAYS: i32 = 366;
const BETWEEN_DATES: [&str; 6] = ["..", "-", "–", "to", "until", "through"];
const NAME_COLUMNS: [&str; 7] =
    ["name", "holiday", "summary", "subject", "title", "label", "description"];
const END_COLUMNS: [&str; 5] = ["to", "end", "until", "through", "last"];

struct Entry {
    first: Date,
    last: Date,
    name: String,
}

/// Reads a calendar from lines or a table of dates, a YAML or JSON list, or an `.ics` file.
///
/// `zone` is the one in which an `.ics` file's UTC times are given their dates.
pub fn read_calendar(
    name: &str,
    text: &str,
    zone: Option<&Zone>,
) -> Result<CustomCalendar, Problems> {
    let text = text.trim_start_matches('\u{feff}');
    let mut lines = text.lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
    let calendar = if first.eq_ignore_ascii_case("BEGIN:VCALENDAR") {
        CustomCalendar::from_ics(name, text, zone)
    } else {
        yaml::check_size(text.len())?;
        let is_yaml = first.starts_with(['[', '{']) || first.starts_with("- ") || first == "---";
        let entries =
            if is_yaml { yaml::read(text, |root| root.list(item))?.0 } else { table(text)? };
        let days = entries.iter().flat_map(|entry| {
            let days = entry.first.series(1.day()).take_while(|day| *day <= entry.last);
            days.map(|day| (day, entry.name.clone()))
        });
        CustomCalendar::new(name, days)
    };
    calendar.map_err(|error| Problem::new(error.code, error.path, error.message).at(1, 1).into())
}

fn item(node: Node) -> Option<Entry> {
    if !node.is_map() {
        return match cell(node.text()?, Slashes::Refused) {
            Ok(Some(entry)) => Some(entry),
            Ok(None) => node.expected("a date such as 2027-12-24"),
            Err(message) => node.fail("invalid_value", message),
        };
    }
    let fields = node.fields(&["date", "name", "from", "to"])?;
    let first = fields.exactly_one(&["date", "from"])?.1.parse_with(parse_date)?;
    let last = fields.read("to", |node| node.parse_with(parse_date)).unwrap_or(first);
    let name = fields.read("name", Node::text).unwrap_or_default();
    entry(first, last, name).map_or_else(|message| node.fail("invalid_value", message), Some)
}

fn entry(first: Date, last: Date, name: &str) -> Result<Entry, String> {
    if last < first {
        return Err(format!("the range from {first} to {last} ends before it starts"));
    }
    if (last - first).get_days() >= MAX_RANGE_DAYS {
        return Err(format!("the range from {first} to {last} is over {MAX_RANGE_DAYS} days long"));
    }
    Ok(Entry { first, last, name: name.chars().take(super::triggers::MAX_LABEL_CHARS).collect() })
}

/// How `01/02/2027` is read.
#[derive(Clone, Copy, PartialEq)]
enum Slashes {
    Refused,
    DayFirst,
    MonthFirst,
}

/// A list whose dates fit only one order is read in that order.
fn table(text: &str) -> Result<Vec<Entry>, Problems> {
    let rows = rows(text);
    match [Slashes::DayFirst, Slashes::MonthFirst].map(|order| entries(&rows, order)) {
        [Ok(entries), Err(_)] | [Err(_), Ok(entries)] => Ok(entries),
        // The order is settled, and only the lines that are wrong in it are to blame.
        [Err(one), Err(other)] if one.len() != other.len() => {
            Err(if one.len() < other.len() { one } else { other })
        }
        _ => entries(&rows, Slashes::Refused),
    }
}

/// The cells of each line, with its number.
fn rows(text: &str) -> Vec<(u32, Vec<String>)> {
    let lines_with = |sign: &u8| text.lines().filter(|line| line.as_bytes().contains(sign)).count();
    let delimiter = b",|;\t".iter().copied().max_by_key(lines_with).unwrap_or(b',');
    // The parser would leave blank lines out of its count.
    let is_blank = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
    let text: Vec<&str> =
        text.lines().map(|line| if is_blank(line) { "-" } else { line }).collect();
    let text = text.join("\n");
    let mut parser = csv::ReaderBuilder::new();
    parser.delimiter(delimiter).has_headers(false).flexible(true);
    let records = parser.from_reader(text.as_bytes()).into_records().flatten();
    let row = |record: csv::StringRecord| {
        let line = record.position().map_or(1, |position| position.line() as u32);
        (line, record.iter().map(|cell| cell.trim().to_owned()).collect())
    };
    records.filter(|record| record.as_slice().contains(char::is_alphanumeric)).map(row).collect()
}

fn entries(rows: &[(u32, Vec<String>)], order: Slashes) -> Result<Vec<Entry>, Problems> {
    let (mut entries, mut problems) = (Vec::new(), Vec::new());
    let mut header: &[String] = &[];
    for (line, cells) in rows {
        let message = match row(cells, header, order) {
            Ok(found) if !found.is_empty() => {
                entries.extend(found);
                continue;
            }
            // A title or a header.
            Ok(_) if entries.is_empty() && problems.is_empty() => {
                header = cells;
                continue;
            }
            Ok(_) => format!("{} has no date such as 2027-12-24", quote(cells.join(" ").trim())),
            Err(message) => message,
        };
        problems.push(Problem::new("invalid_value", "", message).at(*line, 1));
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

fn row(cells: &[String], header: &[String], order: Slashes) -> Result<Vec<Entry>, String> {
    let column = |names: &[&str]| {
        names.iter().find_map(|name| {
            let words =
                |title: &String| title.split([' ', '_']).any(|w| w.eq_ignore_ascii_case(name));
            header.iter().position(words)
        })
    };
    let (mut dated, mut names) = (Vec::new(), Vec::new());
    let mut cells = cells.iter().enumerate().peekable();
    while let Some((position, text)) = cells.next() {
        if text.lines().skip(1).any(|line| line.starts_with(|first: char| first.is_ascii_digit())) {
            return Err("a quote is not closed, so it takes in the lines below".to_owned());
        }
        // The comma of `December 24, 2027` may have been taken for the end of a cell.
        let joined = cells.peek().filter(|_| text.starts_with(char::is_alphabetic));
        let joined = joined.map(|(_, next)| format!("{text}, {next}"));
        if let Some(entry) = cell(text, order)? {
            dated.push((position, entry));
        } else if let Some(Ok(Some(entry))) = joined.map(|joined| cell(&joined, order)) {
            cells.next();
            dated.push((position, entry));
        } else if text.contains(char::is_alphabetic) && parse_weekday(text).is_err() {
            names.push((position, text.as_str()));
        }
    }
    let named = names.iter().find(|(position, _)| Some(*position) == column(&NAME_COLUMNS));
    let name = named.or(names.first()).map_or("", |(_, name)| name);
    match dated.as_slice() {
        [(_, from), (at, to)] | [(at, to), (_, from)] if Some(*at) == column(&END_COLUMNS) => {
            Ok(vec![entry(from.first, to.last, name)?])
        }
        [(_, one), (_, other)] => Err(format!(
            "{} and {} could be two days or a range; put each on its own line, write `..` \
             between them, or title the columns `from` and `to`",
            one.first, other.first
        )),
        _ => (dated.iter())
            .map(|(_, it)| {
                entry(it.first, it.last, if it.name.is_empty() { name } else { &it.name })
            })
            .collect(),
    }
}

/// Text that starts with a date or a range, and may go on with a name.
fn cell(text: &str, order: Slashes) -> Result<Option<Entry>, String> {
    let spaced = text.replace("..", " .. ").replace('–', " – ");
    let words: Vec<&str> = spaced.split_whitespace().collect();
    let Some((first, rest)) = leading_date(&words, order)? else { return Ok(None) };
    let end = match rest.split_first() {
        Some((word, after)) if BETWEEN_DATES.contains(&word.to_lowercase().as_str()) => {
            leading_date(after, order)?
        }
        _ => None,
    };
    let (last, rest) = end.unwrap_or((first, rest));
    if let Some((second, _)) = leading_date(rest, order)? {
        return Err(format!("write `..` between {last} and {second}, or put each on its own line"));
    }
    let name = rest.join(" ");
    entry(first, last, name.trim_start_matches(['-', '–', '#', ':', ' '])).map(Some)
}

type Dated<'w> = Option<(Date, &'w [&'w str])>;

fn leading_date<'w>(words: &'w [&'w str], order: Slashes) -> Result<Dated<'w>, String> {
    let clean = |word: &'w str| word.trim_end_matches([',', ':', '.']);
    let words = match words {
        [day, rest @ ..] if parse_weekday(clean(day)).is_ok() => rest,
        _ => words,
    };
    let Some((&word, rest)) = words.split_first() else { return Ok(None) };
    if let [second, year, rest @ ..] = rest {
        let text = [word, second, year].map(clean).join(" ");
        if let Some(date) = parse(&text, &["%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y"]) {
            return Ok(Some((date, rest)));
        }
    }
    let word = clean(word.split_once('T').filter(|it| it.0.len() == 10).map_or(word, |it| it.0));
    let is_compact = word.len() == 8 && word.bytes().all(|byte| byte.is_ascii_digit());
    let has_parts = word.matches(['-', '/', '.']).count() >= 2;
    if !word.starts_with(|first: char| first.is_ascii_digit()) || !(is_compact || has_parts) {
        return Ok(None);
    }
    let by_order = |order| match order {
        Slashes::Refused => None,
        Slashes::DayFirst => parse(word, &["%d/%m/%Y", "%d-%m-%Y"]),
        Slashes::MonthFirst => parse(word, &["%m/%d/%Y", "%m-%d-%Y"]),
    };
    let date =
        match parse(word, &["%d.%m.%Y", "%Y%m%d", "%Y.%m.%d", "%d-%b-%Y"]).or(by_order(order)) {
            Some(date) => date,
            None if by_order(Slashes::DayFirst).or(by_order(Slashes::MonthFirst)).is_some() => {
                let word = quote(word);
                return Err(format!(
                    "{word} could be day first or month first; write it like 2027-03-05"
                ));
            }
            None => parse_date(word).map_err(|error| error.message)?,
        };
    // A spreadsheet adds a time of day.
    let is_time =
        |word: &&&str| sexton_time::parse_time(word).is_ok() || matches!(**word, "AM" | "PM");
    Ok(Some((date, &rest[rest.iter().take_while(is_time).count()..])))
}

fn parse(text: &str, formats: &[&str]) -> Option<Date> {
    let mut dates = formats.iter().filter_map(|format| Date::strptime(format, text).ok());
    dates.find(|date| date.year() >= 1900)
}
