//! Splits plain lines, or a table saved by a spreadsheet, into rows.

use super::cell::{self, starts_with_date};
use super::is_comment;
use super::row::{Cell, Row, is_serial_number};
use super::title::Title;

struct Line {
    number: u32,
    follows_blank: bool,
    cells: Vec<String>,
}

/// Returns the rows of `text`. A header line is not a row: it gives titles to the cells below it.
pub fn rows(text: &str) -> Vec<Row> {
    let mut lines = lines(text);
    if !lines.iter().flat_map(|line| &line.cells).any(|text| starts_with_date(text)) {
        lines.iter_mut().for_each(Line::split_name_from_date);
    }
    let (mut rows, mut header, mut titles) = (Vec::new(), Vec::new(), Vec::new());
    // `has_begun`: a dated line has been seen. `is_apart`: a blank line or a remark precedes this
    // line.
    let (mut has_begun, mut is_apart) = (false, false);
    let last_dated = lines.iter().rposition(Line::is_dated).unwrap_or(0);
    for (index, line) in lines.into_iter().enumerate() {
        let cells = line.titled(&titles);
        let is_dated = line.is_dated();
        let mentions_date = line.filled().any(|text| cell::split_at_date(text).is_some());
        let is_below_table = index > last_dated && !titles.is_empty() && !line.cells[0].is_empty();
        let names_dates = |titles: &[Title]| titles.iter().any(|title| title.is_date);
        is_apart |= line.follows_blank;
        // A line that is neither dated nor a remark is an error when it is read.
        let is_remark = if is_dated {
            false
        } else if mentions_date {
            // `Christmas 2027-12-25` among lines that start with their date must not get lost.
            is_below_table
                || line.is_metadata()
                || line.is_footnote()
                || (!has_begun && line.is_prose())
        } else if !has_begun && names_dates(&titles) && !names_dates(&line.titles()) && !is_apart {
            rows.push(Row { line: line.number, column: 1, cells, is_remark: true });
            continue;
        } else if !has_begun || line.cells == header {
            (titles, header, is_apart) = (line.titles(), line.cells, false);
            continue;
        } else {
            is_below_table
                || is_apart
                || line.is_footnote()
                || line.is_prose()
                || line.cells[0].contains(':')
        };
        // The header of a further table, such as next year's.
        if is_remark && !mentions_date && line.filled().count() == titles.len() {
            titles = line.titles();
        }
        (has_begun, is_apart) = (has_begun || is_dated, is_remark);
        rows.push(Row { line: line.number, column: 1, cells, is_remark });
    }
    rows
}

fn lines(text: &str) -> Vec<Line> {
    let lines_with = |sign: &u8| text.lines().filter(|line| line.as_bytes().contains(sign)).count();
    let delimiter = b",|;\t".iter().copied().max_by_key(lines_with).unwrap_or(b',');
    // The CSV parser does not count blank lines, so fill them to keep line numbers right.
    let is_blank = |line: &str| line.trim().is_empty() || is_comment(line);
    let text: Vec<&str> =
        text.lines().map(|line| if is_blank(line) { "-" } else { line }).collect();
    let text = text.join("\n");
    let mut parser = csv::ReaderBuilder::new();
    parser.delimiter(delimiter).has_headers(false).flexible(true);
    let (mut lines, mut follows_blank) = (Vec::new(), false);
    for record in parser.from_reader(text.as_bytes()).into_records().flatten() {
        let is_filled = record.as_slice().contains(char::is_alphanumeric);
        if is_filled {
            let number = record.position().map_or(1, |position| position.line() as u32);
            lines.push(Line { number, follows_blank, cells: rejoined(&record, delimiter) });
        }
        follows_blank = !is_filled;
    }
    lines
}

/// Returns a record's cells, rejoining a date such as `December 24, 2027` that was split at its
/// comma.
fn rejoined(record: &csv::StringRecord, delimiter: u8) -> Vec<String> {
    let mut cells: Vec<String> = Vec::new();
    for text in record.iter().map(str::trim) {
        let starts_with_year = text.get(..4).is_some_and(|year| year.parse::<u16>().is_ok());
        if let Some(last) = cells.last_mut().filter(|_| delimiter == b',' && starts_with_year) {
            let end: Vec<&str> = last.rsplit(' ').take(2).collect();
            let joined = format!("{} {}, {text}", end[end.len() - 1], end[0]);
            let is_split = end.len() == 2 && !starts_with_date(text) && starts_with_date(&joined);
            if is_split {
                *last += &format!(", {text}");
                continue;
            }
        }
        cells.push(text.to_owned());
    }
    cells
}

impl Line {
    fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(String::as_str).filter(|text| !text.is_empty())
    }

    /// Returns the first non-empty cell.
    fn label(&self) -> &str {
        self.filled().next().unwrap_or_default()
    }

    /// Reads the line as a header. A single cell, such as `Closures 2027`, is a heading and gives
    /// no titles.
    fn titles(&self) -> Vec<Title> {
        let is_heading = self.filled().count() == 1;
        self.cells.iter().filter(|_| !is_heading).map(|text| Title::new(text)).collect()
    }

    fn titled(&self, titles: &[Title]) -> Vec<Cell> {
        let titles = titles.iter().copied().chain(std::iter::repeat(Title::default()));
        self.cells
            .iter()
            .zip(titles)
            .map(|(text, title)| Cell { title, text: text.clone() })
            .collect()
    }

    /// Splits a line like `Christmas Eve: 24 Dec 2027` into a name cell and a date cell.
    fn split_name_from_date(&mut self) {
        let whole = self.cells.join(", ");
        let Some((name, date)) = cell::split_at_date(&whole) else { return };
        let name = name.trim_matches(|it: char| it.is_whitespace() || "-–—:=(*•".contains(it));
        // Leave a `to:` line unsplit, so that it is refused and a range is not read as two single
        // days.
        if !(Title::new(name).is_end && name.split([' ', '_']).count() <= 2 && whole.contains(':'))
        {
            self.cells = vec![name.to_owned(), date.trim_end_matches(')').to_owned()];
        }
    }

    /// Whether the line has a date, valid or not, that is not metadata.
    fn is_dated(&self) -> bool {
        let is_date = |text| {
            starts_with_date(text)
                || cell::looks_like_date(text)
                || (is_serial_number(text) && !self.is_footnote())
        };
        self.filled().any(is_date) && !self.is_metadata()
    }

    /// Whether the line is about the list itself, like `Last updated: 2027-01-04`.
    fn is_metadata(&self) -> bool {
        let label = self.label();
        let before_date = cell::split_at_date(label).map_or(label, |(before, _)| before);
        let words: Vec<&str> = before_date.split_whitespace().take(3).collect();
        Title::new(&words.join(" ")).is_metadata
    }

    fn is_footnote(&self) -> bool {
        let label = self.label().to_lowercase();
        let first_word = label.split(|it: char| !it.is_alphabetic()).next().unwrap_or_default();
        label.starts_with(['*', '†', '©', '(', '¹'])
            || matches!(first_word, "total" | "sum" | "source" | "note" | "notes")
    }

    /// Whether the line is a sentence, or a heading with a year.
    fn is_prose(&self) -> bool {
        let label = self.label();
        self.filled().count() == 1
            && (label.split_whitespace().count() > 3 || Title::new(label).year.is_some())
    }
}
