//! What commands print: results on standard output, messages on standard error.
//!
//! Colour is used only on a terminal. Other people's text goes through [`safe`], so that it cannot
//! move the cursor or change colours; tables, messages and problems do that themselves.

mod problems;
mod tables;

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anstream::AutoStream;
use anstyle::AnsiColor;
use anyhow::Result;
use serde::Serialize;
use sexton_workflow::Usage;

pub use self::problems::{errors, warnings};
pub use self::tables::{fields, status_table, table};

/// The form in which the user wants results.
#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints a result: as JSON if that was asked for, else the text that `for_people` makes.
    pub fn result<T: Display>(
        self,
        value: &impl Serialize,
        for_people: impl FnOnce() -> T,
    ) -> Result<()> {
        if self.json { json(value) } else { line(for_people()) }
    }

    /// Prints a list: as JSON, else as a table, or the message `none` if it is empty.
    pub fn rows<T: Serialize, R: IntoIterator<Item = String>>(
        self,
        items: &[T],
        none: &str,
        header: &[&str],
        row: impl Fn(&T) -> R,
    ) -> Result<()> {
        self.list(items, none, |items| table(header, items.iter().map(row)))
    }

    /// Prints a list as JSON, or else with `table`. An empty list prints the message `none` instead
    /// of a table.
    pub fn list<T: Serialize>(
        self,
        items: &[T],
        none: &str,
        table: impl FnOnce(&[T]) -> String,
    ) -> Result<()> {
        if items.is_empty() && !self.json {
            note(none);
            return Ok(());
        }
        self.result(&items, || table(items))
    }

    /// Prints the result of a change: `value` as JSON, or else `sentence`.
    pub fn done(self, value: &impl Serialize, sentence: impl AsRef<str>) -> Result<()> {
        self.result(value, || safe(sentence.as_ref()))
    }
}

/// Standard output was closed by its reader, such as `head`. The command ends quietly.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct Closed;

/// Prints a line on standard output.
pub fn line(line: impl Display) -> Result<()> {
    text(&format!("{line}\n"))
}

pub fn text(text: &str) -> Result<()> {
    // On standard output itself, `anstream` would make one write for each stretch between colours.
    let mut adapted = AutoStream::new(Vec::<u8>::new(), AutoStream::choice(&io::stdout()));
    adapted.write_all(text.as_bytes())?;
    write(io::stdout(), &String::from_utf8_lossy(&adapted.into_inner()))
}

/// Prints a file's text unchanged, except that it is made [`safe`] for a terminal.
pub fn file(text: &str) -> Result<()> {
    match io::stdout().is_terminal() {
        true => write(io::stdout(), &safe(&text.replace("\r\n", "\n"))),
        false => write(io::stdout(), text),
    }
}

fn write(mut to: impl Write, text: &str) -> Result<()> {
    match to.write_all(text.as_bytes()).and_then(|()| to.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Closed.into()),
        result => Ok(result?),
    }
}

pub fn json(value: &impl Serialize) -> Result<()> {
    safe_json(serde_json::to_string_pretty(value)?)
}

pub fn json_line(value: &impl Serialize) -> Result<()> {
    safe_json(serde_json::to_string(value)?)
}

/// Prints JSON, after escaping the harmful characters that `serde_json` leaves as they are.
fn safe_json(mut json: String) -> Result<()> {
    json.push('\n');
    if !json.is_ascii() || json.contains('\x7f') {
        for letter in std::mem::take(&mut json).chars() {
            match letter {
                _ if is_harmful(letter) => json += &format!("\\u{:04x}", u32::from(letter)),
                _ => json.push(letter),
            }
        }
    }
    // Bypass `anstream`: JSON can be very long, and has no colours to strip.
    write(io::stdout(), &json)
}

/// Prints a message on standard error.
pub fn note(text: &str) {
    styled_note(safe(text));
}

pub fn error(text: &str) {
    let style = AnsiColor::BrightRed.on_default().bold();
    styled_note(format_args!("{style}error{style:#}: {}", safe(text)));
}

/// As [`note`], for text that is safe already.
pub fn styled_note(text: impl Display) {
    // There is nowhere left to report a failure of this.
    let _ = anstream::stderr().write_all(format!("{text}\n").as_bytes());
}

fn is_harmful(letter: char) -> bool {
    let reorders = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (letter.is_control() && !matches!(letter, '\n' | '\t'))
}

/// Replaces each control character, other than a newline or a tab, with `�`.
pub fn safe(text: &str) -> Cow<'_, str> {
    if text.contains(is_harmful) {
        text.replace(is_harmful, "\u{fffd}").into()
    } else {
        text.into()
    }
}

/// Formats settings as YAML. Returns `None` if there are none.
pub fn yaml(settings: &serde_json::Value) -> Option<String> {
    let any = settings.as_object().is_some_and(|keys| !keys.is_empty());
    any.then(|| sexton_workflow::yaml::to_yaml(settings).trim_end().into())
}

/// Makes a chunk of a log safe, and puts `prefix` before each line. `mid_line` carries over between
/// calls, and says whether the last chunk ended in the middle of a line.
pub fn log_lines(text: &str, prefix: &str, mid_line: &mut bool) -> String {
    let plain = anstream::adapter::strip_str(text).to_string();
    let mut shown = String::new();
    for line in plain.replace("\r\n", "\n").replace('\r', "\n").split_inclusive('\n') {
        shown.extend([if *mid_line { "" } else { prefix }, line]);
        *mid_line = !line.ends_with('\n');
    }
    safe(&shown).into()
}

/// Names a step, or with `load[3]` one of its items.
pub fn task_name(step: &str, item: Option<u32>) -> String {
    item.map_or(step.into(), |item| format!("{step}[{item}]"))
}

/// "1 error", "2 errors".
pub fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

/// Tokens and cost, leaving out what is zero.
pub fn spending(usage: Usage) -> Vec<String> {
    let mut parts = Vec::new();
    if usage.input_tokens > 0 || usage.output_tokens > 0 {
        parts.push(format!("{} tokens in, {} out", usage.input_tokens, usage.output_tokens));
    }
    parts.extend((usage.cost.0 > 0).then(|| usage.cost.to_string()));
    parts
}
