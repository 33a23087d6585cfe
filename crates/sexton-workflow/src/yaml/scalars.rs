//! Single values, as people type them.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use jiff::{SignedDuration, Timestamp};
use sexton_time::{Moment, Zone};

use super::Node;
use crate::problem::{quote, suggest};
use crate::{Budget, Cost, Usage};

impl<'t> Node<'t> {
    /// Reads any scalar as text, as it was typed, even `5`, `1.10` or `true`.
    pub fn text(self) -> Option<&'t str> {
        match self.scalar() {
            Some(text) if text.contains('\0') => self.expected("text without a NUL character"),
            Some(text) => Some(text),
            None if self.pairs().count() == 1 => self.fail(
                "wrong_type",
                "expected text, found a map; put text that holds `: ` or `{ }` in quotes",
            ),
            None => self.expected("text"),
        }
    }

    pub fn string(self) -> Option<String> {
        self.text().map(str::to_owned)
    }

    /// Reads text that must not be blank.
    pub fn filled(self) -> Option<&'t str> {
        self.text().and_then(|text| match text.trim() {
            "" => self.expected("some text"),
            _ => Some(text),
        })
    }

    /// Reads a label: one line of at most `most` characters.
    pub fn label(self, most: usize) -> Option<String> {
        let text = self.filled()?.trim();
        let length = text.chars().count();
        if length > most {
            let message = format!("{} has {length} characters; the limit is {most}", quote(text));
            return self.fail("invalid_value", message);
        }
        if text.contains(char::is_control) {
            return self.expected("one line without control characters");
        }
        Some(text.to_owned())
    }

    pub fn boolean(self) -> Option<bool> {
        let parsed = self.scalar().and_then(|text| text.to_ascii_lowercase().parse().ok());
        parsed.or_else(|| self.expected("`true` or `false`"))
    }

    /// A whole number within a range. `10_000` and `5.0` are read too.
    pub fn integer<T: FromStr + PartialOrd + Display>(self, range: RangeInclusive<T>) -> Option<T> {
        let digits = self.scalar().map(|text| text.trim().trim_end_matches(".0").replace('_', ""));
        digits.and_then(|digits| digits.parse().ok()).filter(|n| range.contains(n)).or_else(|| {
            self.expected(&format!("a whole number from {} to {}", range.start(), range.end()))
        })
    }

    /// US dollars: `0.50`, `$0.50` or `0.50 USD`.
    pub fn cost(self) -> Option<Cost> {
        let text = self.scalar().unwrap_or_default().to_ascii_lowercase().replace("usd", "");
        let dollars = text.trim().trim_matches('$').trim().parse::<f64>().ok();
        // An amount that rounds to zero would mean no limit.
        let counts = |cost: &Cost| cost.0 > 0 || dollars == Some(0.0);
        dollars.and_then(Cost::from_dollars).filter(counts).or_else(|| {
            self.expected(&format!("US dollars such as 0.50, from 0 to {}", Cost::MAX_DOLLARS))
        })
    }

    /// The keys of a budget or an allowance.
    pub const USAGE_KEYS: &'static [&'static str] = &["input_tokens", "output_tokens", "cost"];

    /// Reads one of the named options. Letter case is ignored, and `-` or a space may replace `_`.
    pub fn option<T: Clone>(self, options: &[(&str, T)]) -> Option<T> {
        let text = self.text()?;
        let wanted = text.trim().replace(['-', ' '], "_");
        let found = options.iter().find(|(name, _)| name.eq_ignore_ascii_case(&wanted));
        found.map(|(_, value)| value.clone()).or_else(|| {
            let hint = suggest(text, options.iter().map(|(name, _)| *name));
            self.fail("invalid_value", format!("{} is not an option here; {hint}", quote(text)))
        })
    }

    /// A length of time that is not negative.
    pub fn duration(self) -> Option<SignedDuration> {
        self.parse_with(sexton_time::parse_duration)
    }

    /// An instant. A date or a time without an offset is read in `zone`.
    pub fn instant(self, zone: &Zone) -> Option<Timestamp> {
        self.parse().map(|moment: Moment| moment.first_instant(zone))
    }

    /// Parses a `sexton-time` value, such as a zone or a cron expression.
    pub fn parse<T: FromStr<Err = sexton_time::Error>>(self) -> Option<T> {
        self.parse_with(str::parse)
    }

    pub fn parse_with<T>(
        self,
        parse: impl FnOnce(&'t str) -> Result<T, sexton_time::Error>,
    ) -> Option<T> {
        let text = self.text().filter(|_| !self.is_at_error_limit())?;
        parse(text).map_err(|error| self.report([error])).ok()
    }

    /// Records errors from `sexton-time`, whose paths are relative to this value.
    pub fn report(self, errors: impl IntoIterator<Item = sexton_time::Error>) {
        for error in errors {
            self.descend(&error.path).error(error.code, error.message);
        }
    }

    /// Records warnings from `sexton-time`, whose paths are relative to this value.
    pub fn report_warnings(self, warnings: Vec<sexton_time::Warning>) {
        for warning in warnings {
            self.descend(&warning.path).warn(warning.code, warning.message);
        }
    }
}

impl super::Fields<'_> {
    /// The amounts under [`Node::USAGE_KEYS`], with zero for a key that is left out.
    pub fn usage(&self) -> Usage {
        self.amounts().over(Usage::default())
    }

    /// The amounts under those of [`Node::USAGE_KEYS`] that are present.
    pub(crate) fn amounts(&self) -> Budget {
        const MAX_TOKENS: u64 = 1_000_000_000_000_000;
        let tokens = |key| self.read(key, |node| node.integer(0..=MAX_TOKENS));
        Budget {
            input_tokens: tokens("input_tokens"),
            output_tokens: tokens("output_tokens"),
            cost: self.read("cost", Node::cost),
        }
    }
}
