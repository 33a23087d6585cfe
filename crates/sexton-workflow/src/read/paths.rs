//! Lists of paths: a workflow's `files`, and a step's `artifacts`.

use super::references::TemplateChecker;
use super::variables::{self, Place};
use crate::yaml::{Fields, Node};
use crate::{Step, inner_path, is_template};

const MAX_ENTRIES: usize = 100;

pub fn files(list: Node) -> Option<Vec<String>> {
    entries(list, |node| match node.filled()? {
        text if is_template(text) => node.expected("a path or a pattern, with no template"),
        text => checked(node, text.trim()),
    })
}

pub(super) fn artifacts(fields: &Fields, checker: &mut TemplateChecker) -> Vec<String> {
    let Some(list) = fields.get("artifacts") else { return Vec::new() };
    if fields.get("run").or(fields.get("command")).is_none() {
        list.error("conflicting_keys", "`artifacts` applies only to `run` and `command` steps");
    }
    let entry = |node| {
        let text = checker.text(node)?.trim().to_owned();
        let in_run_folder = Step::in_run_folder(&text);
        if in_run_folder.is_none() {
            variables::warn(node, Place::Artifact);
        }
        // A template's result is checked again by the step.
        checked(node, in_run_folder.unwrap_or(&text))?;
        Some(text)
    };
    entries(list, entry).unwrap_or_default()
}

fn entries<'t>(
    list: Node<'t>,
    entry: impl FnMut(Node<'t>) -> Option<String>,
) -> Option<Vec<String>> {
    if list.items().len() > MAX_ENTRIES {
        let message = format!("it may list {MAX_ENTRIES} paths; name their folder, or a pattern");
        return list.fail("too_large", message);
    }
    list.list(entry)
}

fn checked(node: Node, path: &str) -> Option<String> {
    inner_path(path).map_or_else(|why| node.fail("invalid_path", why), Some)
}
