//! Shortens text from other services for use in messages.

/// `text` in at most `limit` characters, with an ellipsis where it was cut.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.chars().nth(limit) {
        None => text.into(),
        Some(_) => text.chars().take(limit.saturating_sub(1)).chain(['…']).collect(),
    }
}

/// `text` on one line of at most `limit` characters, free of control characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).take(limit).collect();
    shorten(&words.join(" "), limit)
}
