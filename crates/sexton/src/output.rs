//! What commands print: results on standard output, messages on standard error.
//!
//! Colour is used only on a terminal. Other people's text goes through [`safe`], so that it cannot
//! move the cursor or change colours; tables, messages and problems do that themselves.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use anyhow::Result;
use comfy_table::{ColumnConstraint, Width};
use serde::Serialize;
use sexton_workflow::{Problem, Usage};

use crate::load::Source;
use crate::status::Tone;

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

    /// Prints a list. For people an empty one is only the message `none`.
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

    /// Prints the result of a change, which for people is a sentence.
    pub fn done(self, value: &impl Serialize, sentence: impl AsRef<str>) -> Result<()> {
        self.result(value, || safe(sentence.as_ref()))
    }
}

/// The reader of standard output has gone, as `head` does. The command ends quietly.
#[derive(Debug)]
pub struct Closed;

impl Display for Closed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("standard output was closed")
    }
}

impl std::error::Error for Closed {}

/// Prints a line on standard output.
pub fn line(line: impl Display) -> Result<()> {
    text(&format!("{line}\n"))
}

pub fn text(text: &str) -> Result<()> {
    write(anstream::stdout(), text)
}

/// Prints a file's text: as it is, unless it goes to a terminal.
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

/// JSON escapes the other control characters itself.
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
    // It can be very long, and has no colours to strip.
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

/// Text in which each control character, other than a newline or a tab, shows as `�`.
pub fn safe(text: &str) -> Cow<'_, str> {
    if text.contains(is_harmful) {
        text.replace(is_harmful, "\u{fffd}").into()
    } else {
        text.into()
    }
}

/// Columns under a bold header, wrapped to the terminal's width if there is one.
pub fn table<C: Display>(
    header: &[&str],
    rows: impl IntoIterator<Item = impl IntoIterator<Item = C>>,
) -> String {
    table_with(header, rows, [])
}

fn table_with<C: Display>(
    header: &[&str],
    rows: impl IntoIterator<Item = impl IntoIterator<Item = C>>,
    constraints: impl IntoIterator<Item = ColumnConstraint>,
) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).set_constraints(constraints);
    if let Some((width, _)) = terminal_size::terminal_size_of(io::stdout()) {
        table.set_content_arrangement(comfy_table::ContentArrangement::Dynamic).set_width(width.0);
    }
    for row in rows {
        let cells = row.into_iter().map(|cell| safe(&cell.to_string()).replace('\t', " "));
        table.add_row(cells.collect::<Vec<_>>());
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    let (text, bold) = (table.trim_fmt(), Style::new().bold());
    let (header, rows) = text.split_at(text.find('\n').unwrap_or(text.len()));
    format!("{bold}{header}{bold:#}{rows}")
}

/// A [`table`] whose first column is a name and whose second is a status, in its colour. Only the
/// last one wraps.
pub fn status_table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = (Tone, [String; N])>,
) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let mut constraints = [ColumnConstraint::ContentWidth; N];
    constraints[N - 1] = ColumnConstraint::LowerBoundary(Width::Fixed(24));
    let plain = table_with(&header, rows.iter().map(|(_, cells)| cells), constraints);
    // Colour comes last, as it would count toward the widths.
    let mut rows = rows.iter().peekable();
    let lines = plain.lines().enumerate().map(|(number, line)| {
        match rows.next_if(|(_, cells)| number > 0 && line.starts_with(&cells[0])) {
            Some((tone, cells)) => {
                let (style, (name, rest)) = (tone.style(), line.split_at(cells[0].len()));
                name.to_owned()
                    + &rest.replacen(&cells[1], &format!("{style}{}{style:#}", cells[1]), 1)
            }
            None => line.to_owned(),
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// Labels with their values beside them, leaving out those that have none.
pub fn fields<const N: usize>(fields: [(&str, Option<String>); N]) -> String {
    let fields = fields.iter().filter_map(|(label, value)| Some((*label, value.as_deref()?)));
    let fields = fields.filter(|(_, value)| !value.is_empty());
    let width = fields.clone().map(|(label, _)| label.len()).max().unwrap_or(0);
    let (dim, indent) = (Style::new().dimmed(), format!("\n{:1$}", "", width + 4));
    let line = |(label, value): (&str, &str)| {
        format!("  {dim}{label:width$}{dim:#}  {}", safe(value.trim_end()).replace('\n', &indent))
    };
    fields.map(line).collect::<Vec<_>>().join("\n")
}

/// Settings as a file would have them; `None` if there are none.
pub fn yaml(settings: &serde_json::Value) -> Option<String> {
    let any = settings.as_object().is_some_and(|keys| !keys.is_empty());
    any.then(|| sexton_workflow::yaml::to_yaml(settings).trim_end().into())
}

/// What a step printed, made safe, with `prefix` before each line. `mid_line` says whether the text
/// before it left a line open, and afterwards whether this does.
pub fn log_lines(text: &str, prefix: &str, mid_line: &mut bool) -> String {
    let plain = anstream::adapter::strip_str(text).to_string();
    let mut shown = String::new();
    for line in plain.replace("\r\n", "\n").replace('\r', "\n").split_inclusive('\n') {
        shown.extend([if *mid_line { "" } else { prefix }, line]);
        *mid_line = !line.ends_with('\n');
    }
    safe(&shown).into()
}

/// Draws errors on standard error, each with its line of the file.
pub fn errors(source: &Source, problems: &[Problem]) {
    problems.iter().for_each(|problem| draw(Level::ERROR, source, problem));
}

pub fn warnings(source: &Source, problems: &[Problem]) {
    problems.iter().for_each(|problem| draw(Level::WARNING, source, problem));
}

fn draw(level: Level, source: &Source, problem: &Problem) {
    /// A longer line, as of minified JSON, is only pointed to.
    const LONGEST_SHOWN: usize = 2000;
    let (number, column) = (problem.line.max(1) as usize, problem.column.max(1) as usize);
    let line = source.text.lines().nth(number - 1).unwrap_or_default();
    let path = source.path.to_string_lossy();
    let label = Some(safe(&problem.path)).filter(|path| !path.is_empty());
    let title = level.primary_title(safe(&problem.message)).id(&problem.code);
    let report = if line.len() > LONGEST_SHOWN {
        let origin = Origin::path(safe(&path)).line(number).char_column(column);
        title.element(origin).elements(label.map(|path| Level::NOTE.message(path)))
    } else {
        let line = safe(line);
        let start = line.char_indices().nth(column - 1).map_or(line.len(), |(offset, _)| offset);
        let mark = AnnotationKind::Primary.span(start..start + marked(&line[start..])).label(label);
        title.element(Snippet::source(line).line_start(number).path(safe(&path)).annotation(mark))
    };
    styled_note(format_args!("{}\n", Renderer::styled().render(&[report])));
}

/// How much of a line to underline: quoted text, else a key or a value.
fn marked(rest: &str) -> usize {
    let quote = rest.chars().next().filter(|first| matches!(first, '"' | '\''));
    let end = match quote {
        Some(quote) => rest[1..].find(quote).map(|inside| inside + 2),
        None => [": ", ", ", " #", "]", "}"].iter().filter_map(|end| rest.find(end)).min(),
    };
    rest[..end.unwrap_or(rest.len())].trim_end_matches([' ', ':']).len()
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
