//! Finds the files of the workflows that a workflow calls.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use sexton_time::Calendars;
use sexton_workflow::{Listing, StepKind, Workflow};

use crate::exit::WrongUsage;
use crate::load::Source;

/// The workflow in `file`, and then those under its folder that it may call, directly or not.
pub fn with_children(
    file: PathBuf,
    workflow: Workflow,
    calendars: &Calendars,
) -> Result<Vec<(PathBuf, Workflow)>> {
    let calls = |workflow: &Workflow| {
        workflow.steps.iter().filter(|step| matches!(step.kind, StepKind::Workflow(_))).count()
    };
    let mut others = BTreeMap::new();
    if let Some(folder) = file.parent().filter(|_| calls(&workflow) > 0) {
        for path in Listing::of(folder, |_| {})?.files {
            if let Ok(other) = Source::read(&path).and_then(|source| source.workflow(calendars)) {
                others.entry(other.workflow.name.clone()).or_insert((path, other.workflow));
            }
        }
    }
    others.remove(&workflow.name);
    let (mut found, mut next) = (vec![(file, workflow)], 0);
    while let Some((_, caller)) = found.get(next) {
        let names: Vec<_> = caller.calls().map(|(_, child)| child.to_owned()).collect();
        // A name that is a template may turn out to be any of them.
        if names.len() < calls(caller) {
            found.extend(std::mem::take(&mut others).into_values());
        }
        for name in names {
            found.extend(others.remove(&name));
            if found.iter().all(|(_, workflow)| workflow.name != name) {
                let (path, caller) = &found[next];
                let (caller, path) = (&caller.name, path.display());
                bail!(WrongUsage(format!(
                    "{caller} calls {name}, and no valid file beside {path} has that workflow"
                )));
            }
        }
        next += 1;
    }
    Ok(found)
}
