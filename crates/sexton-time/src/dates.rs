//! Parses dates as people type them. All typed dates go through here, so they read alike
//! everywhere.

use jiff::civil::{Date, Weekday};

use crate::{
    Error,
    civil::{MONTHS, WEEKDAYS, checked_date, name_index},
    text::{digits, quoted},
};

/// Which of the first two numbers of `03/04/2027` is the day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// 3 April.
    DayFirst,
    /// 4 March.
    MonthFirst,
}

/// What the surrounding text, such as the rest of a list, says about how to read a date.
#[derive(Clone, Copy, Debug, Default)]
pub struct DateHints {
    /// The order of day and month. If `None`, a date that could be read either way is refused.
    pub order: Option<DateOrder>,
    /// The year to assume for `24 Dec` and `24.12.`. If `None`, those are not read as dates.
    pub year: Option<i16>,
}

/// A date at the start of a text.
#[derive(Clone, Copy, Debug)]
pub struct LeadingDate<'t> {
    /// The date itself.
    pub date: Date,
    /// The order of day and month, if the date is valid in only one order, as `24/12/2027` is.
    pub proves: Option<DateOrder>,
    /// The text after the date.
    pub rest: &'t str,
}

/// Reads a date: `2027-12-24`, `24.12.2027`, `24 Dec 2027`, `December 24, 2027` and the like.
///
/// ```
/// assert_eq!(sexton_time::parse_date("Fri 24 Dec 2027")?, jiff::civil::date(2027, 12, 24));
/// assert!(sexton_time::parse_date("03/04/2027").is_err());
/// # Ok::<(), sexton_time::Error>(())
/// ```
pub fn parse_date(text: &str) -> Result<Date, Error> {
    match leading_date(text, DateHints::default())? {
        Some(found) if found.rest.trim().is_empty() => Ok(found.date),
        _ => Err(not_a_date(text, "write it like `2027-03-05` or `5 Mar 2027`")),
    }
}

fn not_a_date(text: &str, advice: &str) -> Error {
    Error::invalid(format!("{} is not a date; {advice}", quoted(text.trim())))
}

/// Parses the date at the start of `text`. Returns `None` if there is none, and an error if the
/// text looks like a date but is invalid or ambiguous.
pub fn leading_date(text: &str, hints: DateHints) -> Result<Option<LeadingDate<'_>>, Error> {
    let text = text.trim_start();
    let mut a = Token::first(text);
    if !a.gap.is_empty() {
        return Ok(None);
    }
    let weekday = name_index(a.text, &WEEKDAYS).map(|day| Weekday::Monday.wrapping_add(day as i64));
    if weekday.is_some() {
        a = a.next();
    }
    let b = a.next();
    let c = b.next();
    let written = |last: Token| &text[..text.len() - last.rest.len()];
    let found = |date: Result<Date, Error>, last| Ok(Some(Token::end(last, date?, None)));

    if let Some(number @ 19_000_000..30_000_000) = a.number(8..=8).filter(|_| a.ends_word()) {
        return found(checked_date(number / 10_000, number / 100 % 100, number % 100), a);
    }
    let sign = b.sign().filter(|sign| c.sign() == Some(*sign));
    if let (Some(year), Some(day)) = (a.number(4..=4), c.day()) {
        let month = b.day().filter(|_| b.sign().is_some() && c.sign().is_some());
        return month.or(b.month()).map_or(Ok(None), |it| found(checked_date(year, it, day), c));
    }
    let named = a.day().zip(b.month()).or(b.day().zip(a.month()));
    let dotted = a.day().zip(b.day()).filter(|_| b.sign() == Some('.') && b.rest.starts_with('.'));
    match (named.or(dotted), c.number(4..=4), c.number(2..=2)) {
        (Some((day, month)), Some(year), _) => return found(checked_date(year, month, day), c),
        // Excel's own form, `24-Dec-27`.
        (Some((day, month)), _, Some(year)) if sign == Some('-') && b.month().is_some() => {
            return found(checked_date(year + if year < 70 { 2000 } else { 1900 }, month, day), c);
        }
        // No year is given. Do not match if a number follows, as in `Dec 24-26` or `24.12.27`.
        (Some((day, month)), ..) if c.number(1..=8).is_none() => {
            let Some(year) = hints.year else { return Ok(None) };
            let date = checked_date(year.into(), month, day)?;
            if weekday.is_some_and(|weekday| weekday != date.weekday()) {
                let advice = format!("in {year} that is another day of the week, so add the year");
                return Err(not_a_date(written(b), &advice));
            }
            return found(Ok(date), b);
        }
        _ => {}
    }
    let (Some(first), Some(second), Some(_)) = (a.day(), b.day(), sign) else { return Ok(None) };
    let Some(year) = c.number(4..=4) else {
        let refusal = not_a_date(written(c), "write the year with four digits");
        return if c.number(2..=2).is_some() { Err(refusal) } else { Ok(None) };
    };
    let proves = match (first, second) {
        (13.., ..=12) => Some(DateOrder::DayFirst),
        (..=12, 13..) => Some(DateOrder::MonthFirst),
        _ => None,
    };
    let date = match proves.or(hints.order) {
        Some(DateOrder::MonthFirst) => checked_date(year, first, second),
        None if first != second && (1..=12).contains(&first) && second > 0 => {
            let written = quoted(written(c));
            let message = "could be day first or month first; write it like 2027-03-05";
            Err(Error::invalid(format!("{written} {message}")))
        }
        _ => checked_date(year, second, first),
    };
    Ok(Some(c.end(date?, proves)))
}

/// A run of digits or of letters.
#[derive(Clone, Copy)]
struct Token<'t> {
    /// The spaces and punctuation before the token.
    gap: &'t str,
    text: &'t str,
    rest: &'t str,
}

impl<'t> Token<'t> {
    fn first(text: &'t str) -> Self {
        let is_gap = |it: char| it.is_whitespace() || ",./-‐‑–年月".contains(it);
        let start = text.trim_start_matches(is_gap);
        let gap = &text[..text.len() - start.len()];
        let after_digits = start.trim_start_matches(|it: char| it.is_ascii_digit());
        let is_number = after_digits.len() < start.len();
        let rest = if is_number { after_digits } else { after_letters(start) };
        let text = &start[..start.len() - rest.len()];
        let suffix = &rest[..rest.len() - after_letters(rest).len()];
        let is_ordinal = ["st", "nd", "rd", "th"].iter().any(|it| it.eq_ignore_ascii_case(suffix));
        Self { gap, text, rest: if is_ordinal { &rest[2..] } else { rest } }
    }

    fn next(self) -> Self {
        let next = Self::first(self.rest);
        if next.text.eq_ignore_ascii_case("of") { Self::first(next.rest) } else { next }
    }

    fn number(self, length: std::ops::RangeInclusive<usize>) -> Option<i64> {
        digits(self.text).filter(|_| length.contains(&self.text.len()))
    }

    /// Returns the token's number, if it is short enough to be a day or a month.
    fn day(self) -> Option<i64> {
        self.number(1..=2)
    }

    fn month(self) -> Option<i64> {
        name_index(self.text, &MONTHS).map(|index| index as i64 + 1)
    }

    /// Returns the separator before the token, normalised to `-`, `/` or `.`.
    fn sign(self) -> Option<char> {
        match self.gap {
            "-" | "‐" | "‑" | "–" | "年" | "月" => Some('-'),
            "/" => Some('/'),
            gap => (gap.trim_end() == ".").then_some('.'),
        }
    }

    /// Whether no letter follows, except the `T` before a time.
    fn ends_word(self) -> bool {
        !self.rest.trim_start_matches(['T', 't']).starts_with(char::is_alphabetic)
    }

    /// Builds the result for a date that ends with this token, consuming a final `.` or `日`.
    fn end(self, date: Date, proves: Option<DateOrder>) -> LeadingDate<'t> {
        let closing = self.rest.strip_prefix(['.', '日']).filter(|rest| !rest.starts_with('.'));
        LeadingDate { date, proves, rest: closing.unwrap_or(self.rest) }
    }
}

fn after_letters(text: &str) -> &str {
    text.trim_start_matches(char::is_alphabetic)
}
