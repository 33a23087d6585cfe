//! Lays out rows and labelled values.

use std::fmt::Display;
use std::io;

use anstyle::Style;
use comfy_table::{ColumnConstraint, Width};

use super::safe;
use crate::status::Tone;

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

/// A [`table`] whose first column is a name and whose second is a coloured status. Only the last
/// column wraps.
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
