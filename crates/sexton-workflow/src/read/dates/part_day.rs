//! Finds entries that are about part of a day, such as an early close. A calendar has whole days.

use jiff::civil::Time;
use sexton_time::parse_time;

#[rustfmt::skip]
const PHRASES: [&str; 16] = [
    "early clos", "close early", "closes early", "closed early", "closing early", "close at",
    "closes at", "closed at", "closing at", "closed from", "half day", "late open", "open late",
    "opens late", "opens at", "delayed open",
];

/// Whether the text speaks of shorter hours.
pub fn says_so(text: &str) -> bool {
    let text = text.to_lowercase().replace(['-', '_'], " ");
    PHRASES.iter().any(|phrase| text.contains(phrase))
}

/// The first local time of day in the text, other than midnight.
pub fn time_in(text: &str) -> Option<Time> {
    let words: Vec<&str> =
        text.split(|it: char| it.is_whitespace() || "(),;@T".contains(it)).collect();
    let mut times = words.iter().enumerate().filter_map(|(at, word)| {
        let with_half =
            words.get(at + 1).and_then(|half| parse_time(&format!("{word}{half}")).ok());
        with_half.or_else(|| parse_time(word.trim_end_matches(['.', ':'])).ok())
    });
    times.find(|time| *time != Time::midnight())
}
