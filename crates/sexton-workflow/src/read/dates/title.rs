//! What a column's title, or an item's key, says of the values under it.

/// The likeliest first.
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
    /// The lower it is, the likelier this is the day's name.
    pub name_rank: Option<usize>,
    /// It says that dates are under it, as `End date` and `to` do but `Applies to` does not.
    pub is_date: bool,
    pub is_end: bool,
    /// Its date is one more day, as under `Observed` or `Next year`.
    pub is_extra_day: bool,
    /// Its date is about the list itself, as under `Last updated`.
    pub is_metadata: bool,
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
