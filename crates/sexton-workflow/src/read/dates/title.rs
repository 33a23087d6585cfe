//! Classifies a column's title, or an item's key, by the words in it.

/// Words that mark the column of names, the most likely first.
const NAME_WORDS: [&str; 9] =
    ["name", "holiday", "summary", "subject", "title", "label", "event", "description", "reason"];
const DATE_WORDS: [&str; 6] = ["date", "datum", "data", "fecha", "from", "start"];
#[rustfmt::skip]
const END_WORDS: [&str; 14] = [
    "to", "end", "until", "through", "last", "enddate", "till", "finish", "bis", "ende", "fin",
    "fim", "hasta", "loppu",
];
const EXTRA_DAY_WORDS: [&str; 5] = ["observed", "observance", "substitute", "lieu", "year"];
#[rustfmt::skip]
const METADATA_WORDS: [&str; 12] = [
    "updated", "modified", "created", "edited", "published", "approved", "generated", "exported",
    "printed", "revised", "reminder", "meta",
];

#[derive(Clone, Copy, Default)]
pub struct Title {
    /// Set if the column may hold the day's name. The lowest rank wins.
    pub name_rank: Option<usize>,
    /// The column holds dates: true for `End date` and `to`, but not for `Applies to`.
    pub is_date: bool,
    /// The title has a word for the end of a range, such as `to` or `until`.
    pub is_end: bool,
    /// The column's date is a further day to block, as under `Observed` or `Next year`.
    pub is_extra_day: bool,
    /// The column's date is about the list itself, as under `Last updated`.
    pub is_metadata: bool,
    /// The year in the title, for a table with a column for each year.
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
        let is_end = rank(&END_WORDS).is_some();
        Self {
            name_rank: rank(&NAME_WORDS).map(|rank| rank * 2 + usize::from(words.len() > 1)),
            is_date: rank(&DATE_WORDS).is_some() || (is_end && words.len() == 1),
            is_end,
            is_extra_day: rank(&EXTRA_DAY_WORDS).is_some(),
            is_metadata: rank(&METADATA_WORDS).is_some(),
            year: years.next().filter(|_| years.next().is_none()),
        }
    }
}
