//! A step's `artifacts`.

use super::references::TemplateChecker;
use super::variables::{self, Place};
use crate::yaml::{Fields, Node};
use crate::{Step, inner_path};

const MOST_ENTRIES: usize = 100;

pub fn read(fields: &Fields, checker: &mut TemplateChecker) -> Vec<String> {
    let Some(list) = fields.get("artifacts") else { return Vec::new() };
    if fields.get("run").or(fields.get("command")).is_none() {
        list.error("conflicting_keys", "`artifacts` applies only to `run` and `command` steps");
    } else if list.items().len() > MOST_ENTRIES {
        let message = format!("a step may list {MOST_ENTRIES}; name their folder, or a pattern");
        list.error("too_large", message);
    }
    list.list(|node| entry(node, checker)).unwrap_or_default()
}

fn entry(node: Node, checker: &mut TemplateChecker) -> Option<String> {
    let text = checker.text(node)?.trim().to_owned();
    let in_run_folder = Step::in_run_folder(&text);
    if in_run_folder.is_none() {
        variables::warn(node, Place::Artifact);
    }
    // A template's result is checked again by the step.
    match inner_path(in_run_folder.unwrap_or(&text)) {
        Ok(_) => Some(text),
        Err(why) => node.fail("invalid_path", why),
    }
}
