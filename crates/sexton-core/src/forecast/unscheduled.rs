//! Workflows that a deadline needs, but that no schedule leads to: a webhook or a person starts them.
//!
//! Such a run may come at any moment. So it does not keep a date from being expected, and a
//! forecast begins it now.

use std::collections::BTreeSet;

use sexton_workflow::TriggerKind;

use super::links::intended_triggers;
use super::{Links, WorkflowSnapshot};
use crate::{Notice, NoticeKind, WorkflowId};

/// The names of the workflows that a schedule starts, or that one leads to.
pub(super) fn scheduled(workflows: &[WorkflowSnapshot]) -> BTreeSet<&str> {
    let has_schedule = |it: &&WorkflowSnapshot| {
        let mut triggers = intended_triggers(&it.member.state, &it.member.current);
        triggers.any(|trigger| matches!(trigger.kind, TriggerKind::Schedule(_)))
    };
    let mut found: BTreeSet<_> =
        workflows.iter().filter(has_schedule).map(|it| it.name()).collect();
    let links: Vec<_> = workflows.iter().map(|it| (it.name(), Links::of(&it.member))).collect();
    loop {
        let before = found.len();
        for (name, links) in &links {
            if found.contains(name) || links.follows.iter().any(|it| found.contains(it)) {
                found.insert(name);
                found.extend(&links.calls);
            }
        }
        if found.len() == before {
            return found;
        }
    }
}

/// The workflows that something outside must start, for the scheduled ones to end.
pub(super) fn awaited(workflows: &[WorkflowSnapshot]) -> BTreeSet<&str> {
    let (scheduled, mut needed) = (scheduled(workflows), Vec::new());
    for it in workflows.iter().filter(|it| scheduled.contains(it.name())) {
        let afters = it.member.state.defined(&it.member.current).filter_map(|(_, it)| it.after());
        let joins = afters.filter(|it| it.all.iter().any(|name| scheduled.contains(&**name)));
        needed.extend(joins.flat_map(|it| &it.all).map(String::as_str));
        needed.extend(Links::of(&it.member).awaits);
    }
    let (mut seen, mut first) = (scheduled, BTreeSet::new());
    while let Some(name) = needed.pop() {
        let Some(it) = workflows.iter().find(|it| it.name() == name).filter(|_| seen.insert(name))
        else {
            continue;
        };
        let links = Links::of(&it.member);
        first.extend(links.follows.is_empty().then_some(name));
        needed.extend(links.follows.into_iter().chain(links.awaits));
    }
    first
}

/// Keeps in `watched` the workflows that have a deadline and that a schedule leads to. Returns a
/// notice for each that none leads to any more, as no warning would ever come of its deadline.
pub fn lost_deadlines(
    workflows: &[WorkflowSnapshot],
    watched: &mut BTreeSet<WorkflowId>,
) -> Vec<(String, Notice)> {
    let (scheduled, mut notices) = (scheduled(workflows), Vec::new());
    let has_deadline =
        |it: &&WorkflowSnapshot| Links::any_deadline(&it.member.state, &it.member.current);
    for it in workflows.iter().filter(has_deadline) {
        let (id, name) = (it.member.id, it.name());
        if scheduled.contains(name) {
            watched.insert(id);
        } else if watched.remove(&id) {
            let title = format!("{name} has lost its deadline");
            let body = "No schedule leads to it any more, so it will not be warned of. \
                It, or a workflow on the way to it, has been changed or deleted.";
            notices.push((name.into(), Notice::new(NoticeKind::Workflow, title, body.to_owned())));
        }
    }
    notices
}
