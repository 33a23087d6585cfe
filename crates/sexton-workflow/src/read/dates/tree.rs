//! Finds the rows in a YAML or JSON file: a plain list, or the shapes that holiday services
//! publish.

use super::row::{Cell, Row};
use super::title::Title;
use super::{CalendarOptions, cell, is_comment, unused_division};
use crate::problem::{quote, shorten, suggest};
use crate::yaml::{self, Node};
use crate::{Problem, Problems};

/// A map with one of these keys is a single holiday. Keys are compared in lower case, without
/// separators.
const DATE_KEYS: [&str; 8] =
    ["date", "from", "start", "startdate", "fromdate", "datefrom", "day", "datum"];

/// Whether a file with these first two lines is YAML or JSON.
pub fn starts(first: &str, second: &str) -> bool {
    let is_key = |line: &str| line.ends_with(':') || line.contains(": ");
    let opens_map = first.ends_with(':') && (second.starts_with("- ") || is_key(second));
    first.starts_with(['[', '{']) || first.starts_with("- ") || first == "---" || opens_map
}

pub fn rows(text: &str, options: CalendarOptions) -> Result<(Vec<Row>, Vec<Problem>), Problems> {
    let lines: Vec<&str> =
        text.lines().map(|line| if is_comment(line) { "" } else { line }).collect();
    let mut finder = RowFinder { division: options.division, rows: Vec::new() };
    let ((), mut warnings) = yaml::read(&lines.join("\n"), |root| finder.find(root))?;
    warnings.extend(unused_division(CalendarOptions { division: finder.division, ..options }));
    Ok((finder.rows, warnings))
}

struct RowFinder<'a> {
    /// The division that the user chose. Cleared once it is found.
    division: Option<&'a str>,
    rows: Vec<Row>,
}

impl RowFinder<'_> {
    fn find(&mut self, node: Node) -> Option<()> {
        if node.is_map() { self.find_in_map(node) } else { self.find_in_list(node) }
    }

    fn find_in_list(&mut self, list: Node) -> Option<()> {
        let mut divisions = Vec::new();
        for item in list.items() {
            if item.is_map() && holds_list(item) && !is_item(item) {
                let name = item.pairs().find_map(|(_, _, value)| value.scalar());
                divisions.push((name.unwrap_or_default(), item));
            } else if item.pairs().any(|(key, ..)| is_date(key)) {
                self.find_in_map(item)?;
            } else {
                self.add(item, None);
            }
        }
        self.choose(list, &divisions)
    }

    fn find_in_map(&mut self, node: Node) -> Option<()> {
        let mut members = node.entries()?;
        let has_date_like =
            |value: Node| value.scalar().is_some_and(cell::looks_like_date) || is_item(value);
        members.retain(|(key, _, value)| {
            cell::looks_like_date(key) || has_date_like(*value) || has_date(*value)
        });
        // Keys next to a list, such as the date of the export, are metadata and not days.
        if members.iter().any(|(_, _, value)| holds_list(*value)) {
            let beside =
                members.extract_if(.., |(key, _, value)| !is_date(key) && !holds_list(*value));
            for (name, key, _) in beside {
                let title = Title::new(name);
                if !title.is_date && !title.is_metadata {
                    key.warn(
                        "line_left_out",
                        format!("{} is left out, as it is in no list", quote(name)),
                    );
                }
            }
        } else if is_item(node) {
            self.add(node, None);
            return Some(());
        }
        let is_entry = |(key, _, value): &(&str, Node, Node)| {
            cell::looks_like_date(key)
                || value.scalar().is_some()
                || (is_item(*value) && !holds_list(*value))
        };
        if members.iter().all(is_entry) {
            members.iter().for_each(|(key, _, value)| self.add(*value, Some(key)));
            return Some(());
        }
        let divisions: Vec<_> = members.into_iter().map(|(key, _, value)| (key, value)).collect();
        self.choose(node, &divisions)
    }

    /// Descends into the division that the user chose, else into the only one, or into all if they
    /// are years. Otherwise reports that the user must choose.
    fn choose(&mut self, node: Node, members: &[(&str, Node)]) -> Option<()> {
        let is_chosen = |key: &str| self.division.is_some_and(|it| it.eq_ignore_ascii_case(key));
        if let Some((_, chosen)) = members.iter().find(|(key, _)| is_chosen(key)) {
            self.division = None;
            return self.find(*chosen);
        }
        let keys = || members.iter().map(|(key, _)| *key);
        if members.len() == 1 || keys().all(|key| key.parse::<u16>().is_ok()) {
            return members.iter().try_for_each(|(_, value)| self.find(*value));
        }
        let message = match self.division {
            Some(wanted) => {
                format!("there is no division {}; {}", quote(wanted), suggest(wanted, keys()))
            }
            None => format!(
                "the file has {} divisions: {}; choose one with the option `division`",
                members.len(),
                shorten(&keys().collect::<Vec<_>>().join(", "), 200),
            ),
        };
        node.fail("unknown_division", message)
    }

    /// Adds a row for `item`. `key` is the item's key in its parent map, which is its date or its
    /// name.
    fn add(&mut self, item: Node, key: Option<&str>) {
        let cell = |title, text: &str| Cell { title, text: text.replace(['\n', '\0'], " ") };
        let mut cells = Vec::new();
        for (title, _, value) in
            item.is_map().then(|| item.entries()).flatten().into_iter().flatten()
        {
            cells.extend(text(value).map(|text| cell(Title::new(title), text)));
        }
        let values = item.items().into_iter().filter(|value| !value.is_map());
        cells.extend(values.filter_map(text).map(|it| cell(Title::default(), it)));
        // The key goes first, so that it is used as the name unless a cell has a title such as
        // `name`.
        let own = key.map(|key| cell(Title::default(), key));
        let is_remark = key.is_some_and(|key| Title::new(key).is_metadata && !is_date(key));
        let (line, column) = item.position();
        self.rows.push(Row {
            line,
            column,
            cells: own.into_iter().chain(cells).collect(),
            is_remark,
        });
    }
}

/// Returns a value's text, unwrapping the `{"iso": ...}` and `[{"text": ...}]` that services use.
fn text(node: Node<'_>) -> Option<&str> {
    let first =
        *node.items().first().filter(|_| !matches!(node.scalar(), Some("true" | "false")))?;
    node.scalar().or_else(|| first.child("iso").or(first.child("text"))?.scalar())
}

fn is_date(text: &str) -> bool {
    cell::split_at_date(text).is_some_and(|(before, _)| before.is_empty())
}

/// Whether `node` contains a date at any depth, as a value or a key.
fn has_date(node: Node) -> bool {
    match node.scalar() {
        Some(text) => is_date(text),
        None if node.is_list() => node.items().into_iter().any(has_date),
        None => node.pairs().any(|(key, _, value)| is_date(key) || has_date(value)),
    }
}

/// Whether `node` is or contains a list with dates.
fn holds_list(node: Node) -> bool {
    (node.is_list() && has_date(node)) || node.pairs().any(|(_, _, value)| holds_list(value))
}

fn is_item(node: Node) -> bool {
    let is_date_key = |key: &str| {
        let key = key.to_lowercase().replace(['_', '-', ' '], "");
        DATE_KEYS.contains(&key.as_str())
    };
    node.pairs().any(|(key, _, value)| is_date_key(key) && !value.is_list())
}
