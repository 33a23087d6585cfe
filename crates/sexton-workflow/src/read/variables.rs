//! Warns of a shell's `$NAME` and `~` in places where no shell expands them.

use crate::problem::{quote, shorten};
use crate::yaml::Node;

#[derive(Clone, Copy, PartialEq)]
pub enum Place<'a> {
    /// The value of the `env` variable with this name.
    Env(&'a str),
    Folder,
    /// An item of `command`.
    Argument,
    /// An entry of `artifacts`.
    Artifact,
    /// A URL or a header.
    Request,
}

pub fn warn(node: Node, place: Place) {
    let text = node.scalar().unwrap_or_default();
    if text.starts_with("${{") || text.contains("${{ secrets") {
        let message = "the `$` before `{{` stays in the value; write `{{ … }}` without it";
        return node.warn("unexpanded_variable", message);
    }
    let expands_home = matches!(place, Place::Env(_) | Place::Argument);
    let home = (expands_home && (text.starts_with("~/") || text.contains(":~/"))).then_some("~");
    let Some(found) = variable(text).or(home) else { return };
    let advice = match place {
        Place::Env(name) => {
            let value = shorten(&text.replace("~/", "$HOME/"), 100);
            format!("set it in the script instead, as in `export {name}=\"{value}\"`")
        }
        Place::Folder => "write the path out, start it with `~`, or `cd` in the script".to_owned(),
        Place::Argument => "use `run`, which has a shell".to_owned(),
        Place::Artifact => "use a template, or a pattern such as `*.csv`".to_owned(),
        Place::Request => "use a template, such as `{{ secrets.NAME }}`".to_owned(),
    };
    let message =
        format!("{} is not expanded here, and stays as it is written; {advice}", quote(found));
    node.warn("unexpanded_variable", message);
}

/// Whether a command hands its arguments to something that reads `$` itself, as `sh -c` does.
pub fn may_expand(argv: &[String]) -> bool {
    const READERS: [&str; 6] = ["ssh", "awk", "jq", "envsubst", "perl", "pwsh"];
    let takes_code =
        |word: &str| word.starts_with('-') && word.len() <= 5 && word.ends_with(['c', 'e']);
    argv.iter().any(|word| {
        takes_code(word) || READERS.contains(&word.rsplit('/').next().unwrap_or_default())
    })
}

/// Finds the first `${name}`, `$NAME` or `$(command)`, ignoring a `$` in a price, a hash or a
/// pattern.
fn variable(text: &str) -> Option<&str> {
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    text.match_indices('$').find_map(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + 1..]);
        let inside = after.strip_prefix(['{', '(']);
        let name = inside.unwrap_or(after);
        let name = &name[..name.len() - name.trim_start_matches(is_name).len()];
        if before.ends_with(['$', '\\']) || !name.starts_with(|it: char| it.is_ascii_alphabetic()) {
            return None;
        }
        if inside.is_some() {
            return Some(after.find(['}', ')']).map_or(&text[at..], |end| &text[at..at + end + 2]));
        }
        let is_upper = name.len() > 1 && !name.contains(|it: char| it.is_ascii_lowercase());
        (is_upper && !before.ends_with(|it: char| it.is_ascii_alphanumeric()))
            .then(|| &text[at..=at + name.len()])
    })
}
