//! Draws a file's problems on standard error, each with its line.

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use sexton_workflow::Problem;

use super::{safe, styled_note};
use crate::load::Source;

pub fn errors(source: &Source, problems: &[Problem]) {
    problems.iter().for_each(|problem| draw(Level::ERROR, source, problem));
}

pub fn warnings(source: &Source, problems: &[Problem]) {
    problems.iter().for_each(|problem| draw(Level::WARNING, source, problem));
}

fn draw(level: Level, source: &Source, problem: &Problem) {
    /// A longer line, such as minified JSON, is not quoted: only its position is shown.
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
