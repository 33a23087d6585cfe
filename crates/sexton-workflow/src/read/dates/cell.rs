//! Parses one cell: a date or a range of dates, optionally followed by a name.

use jiff::civil::{Date, Time};
use sexton_time::{DateHints, DateOrder, Moment, Zone, leading_date, parse_time};

use super::DateRange;
use crate::problem::quote;

const RANGE_SIGNS: [&str; 7] = ["...", "..", "-", "–", "—", "~", "/"];
const RANGE_WORDS: [&str; 6] = ["to ", "until ", "through ", "thru ", "till ", "bis "];

#[derive(Clone, Copy, Default)]
pub struct Reader<'a> {
    pub hints: DateHints,
    /// The zone in which a UTC time is converted to a date.
    pub zone: Option<&'a Zone>,
}

impl Reader<'_> {
    /// Parses a cell. Returns `None` if it does not start with a date.
    pub fn read(self, text: &str) -> Result<Option<DateRange>, String> {
        let Some((first, rest)) = self.date(text)? else { return Ok(None) };
        let end = after_range_sign(rest).map(|after| self.date(after)).transpose()?.flatten();
        let (last, rest) = end.unwrap_or((first, rest));
        if let Some((second, _)) = self.date(rest.trim_start_matches([',', '&', '+', ' ']))? {
            return Err(format!(
                "write `..` between {last} and {second}, or put each on its own line"
            ));
        }
        let is_half_date = |after: &&str| {
            after.starts_with(|it: char| it.is_ascii_digit())
                && (rest.starts_with("..") || !after.contains(char::is_alphabetic))
        };
        if let Some(after) = after_range_sign(rest).filter(is_half_date) {
            return Err(format!(
                "the range from {last} ends at {}, which is not a whole date",
                quote(after)
            ));
        }
        let name = rest.trim_start_matches(['-', '–', '—', '#', ':', ',', '*', ' ']);
        DateRange::new(first, last, &name.split_whitespace().collect::<Vec<_>>().join(" "))
            .map(Some)
    }

    /// Parses a leading date, skips any time of day after it, and returns the date and the
    /// remaining text.
    fn date(self, text: &str) -> Result<Option<(Date, &str)>, String> {
        let text = without_bullet(text);
        let found = leading_date(text, self.hints).map_err(|error| error.message)?;
        let Some(found) = found else { return Ok(None) };
        let (mut date, mut rest) = (found.date, found.rest.trim_start());
        loop {
            let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            let time = word.trim_end_matches([',', ':']);
            match format!("{date} {}", time.trim_start_matches('T')).parse() {
                // Exports often write local midnight in UTC, which may fall on the day before.
                // Convert it, unless it is exactly midnight UTC, which means the date as written.
                Ok(Moment::Instant(at)) if time.ends_with('Z') => {
                    let is_bare_date = Zone::utc().local(at).time() == Time::midnight();
                    date =
                        self.zone.filter(|_| !is_bare_date).map_or(date, |it| it.local(at).date());
                }
                Ok(Moment::Instant(_) | Moment::Local(_)) => {}
                _ if matches!(time, "AM" | "PM") => {}
                _ => return Ok(Some((date, rest))),
            }
            rest = after.trim_start();
        }
    }
}

/// Whether the text starts with something shaped like a date, even an invalid or ambiguous one.
pub fn starts_with_date(text: &str) -> bool {
    !matches!(leading_date(without_bullet(text), DateHints::default()), Ok(None))
}

fn without_bullet(text: &str) -> &str {
    text.trim_start_matches(['-', '*', '•', '–', ' '])
}

fn after_range_sign(text: &str) -> Option<&str> {
    let sign = RANGE_SIGNS
        .iter()
        .chain(&RANGE_WORDS)
        .find(|sign| text.get(..sign.len()).is_some_and(|start| start.eq_ignore_ascii_case(sign)));
    sign.map(|sign| text[sign.len()..].trim_start())
}

/// Iterates over the suffixes of `text` that start at a word.
fn tails(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.match_indices(|it: char| it.is_whitespace() || ":(=".contains(it));
    let later = starts.map(|(at, sign)| &text[at + sign.len()..]);
    [text].into_iter().chain(later).filter(|tail| tail.starts_with(char::is_alphanumeric))
}

/// Returns the order of day and month for each date in `text` that allows only one, such as
/// `24/12/2027`.
pub fn orders(text: &str) -> impl Iterator<Item = DateOrder> {
    tails(text).filter_map(|tail| leading_date(tail, DateHints::default()).ok()??.proves)
}

/// Splits `text` just before its first date.
pub fn split_at_date(text: &str) -> Option<(&str, &str)> {
    tails(text)
        .find(|tail| starts_with_date(tail))
        .map(|tail| (&text[..text.len() - tail.len()], tail))
}

/// Whether text seems meant as a date, even if it does not parse, like `24 Dec` or
/// `24. Dezember 2027`.
pub fn looks_like_date(text: &str) -> bool {
    let text = without_bullet(text);
    let numbers: Vec<&str> =
        text.split(|it: char| !it.is_ascii_digit()).filter(|it| !it.is_empty()).collect();
    let begins_with_number = text.starts_with(|it: char| it.is_ascii_digit());
    let has_shape = match numbers[..] {
        [day, year] => day.len() <= 2 && year.len() == 4,
        [_, _, _, ..] => true,
        _ => false,
    };
    let in_some_year = DateHints { order: None, year: Some(2000) };
    (begins_with_number && has_shape) || !matches!(leading_date(text, in_some_year), Ok(None))
}

pub fn is_midnight(text: &str) -> bool {
    parse_time(text) == Ok(Time::midnight())
}
