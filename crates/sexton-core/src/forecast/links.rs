//! Which workflows are on the way to a deadline, and which of them affect each other.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use sexton_workflow::{StepKind, Trigger, Wait, Workflow};

use super::Member;
use crate::WorkflowState;

/// How a workflow depends on others.
#[derive(Debug, Default)]
pub struct Links<'a> {
    pub has_deadline: bool,
    /// Those whose success starts it.
    pub(super) follows: Vec<&'a str>,
    /// Those whose success its steps wait for.
    pub(super) awaits: Vec<&'a str>,
    pub(super) calls: Vec<&'a str>,
    group: Option<&'a str>,
}

impl<'a> Links<'a> {
    pub fn of(member: &'a Member) -> Self {
        Self::in_state(&member.state, &member.current)
    }

    pub fn in_state(state: &'a WorkflowState, current: &'a Workflow) -> Self {
        let awaits = current.steps.iter().flat_map(|step| match &step.kind {
            StepKind::Wait(Wait::Workflows(names)) => &names[..],
            _ => &[],
        });
        let after = intended_triggers(state, current).filter_map(|trigger| trigger.after());
        Self {
            has_deadline: Self::any_deadline(state, current),
            follows: after.flat_map(|after| after.upstream()).map(String::as_str).collect(),
            awaits: awaits.map(String::as_str).collect(),
            calls: current.calls().map(|(_, child)| child).collect(),
            group: current.concurrency_group.as_deref(),
        }
    }

    pub fn any_deadline(state: &WorkflowState, current: &Workflow) -> bool {
        current.policy.deadline.is_some()
            || state.defined(current).any(|(_, it)| it.policy.deadline.is_some())
    }

    /// The links that the other end cannot see in its own definition, for a store to index.
    pub fn tags(&self) -> Vec<String> {
        self.group
            .map(group_tag)
            .into_iter()
            .chain(self.calls.iter().copied().map(call_tag))
            .collect()
    }
}

/// A workflow's triggers. One that is not deployed counts with those that it would have, as the
/// runs that follow it are still expected.
pub(super) fn intended_triggers<'a>(
    state: &'a WorkflowState,
    current: &'a Workflow,
) -> impl Iterator<Item = &'a Arc<Trigger>> {
    let undeployed = current.triggers.iter().filter(|_| state.main.is_none());
    let deployed = state.defined(current).filter(|_| state.main.is_some());
    deployed.map(|(_, trigger)| trigger).chain(undeployed)
}

fn group_tag(group: &str) -> String {
    format!("group:{group}")
}

fn call_tag(child: &str) -> String {
    format!("calls:{child}")
}

/// Finds all that is on the way of the `seeds`, and sorts it into sets that do not affect each
/// other. `tagged` has every workflow that has [`Links::tags`], and `load` reads workflows by name.
pub fn gather<E>(
    seeds: Vec<Member>,
    tagged: &[(String, Vec<String>)],
    mut load: impl FnMut(&[&str]) -> Result<Vec<Member>, E>,
) -> Result<Vec<Vec<Member>>, E> {
    let mut by_tag: HashMap<&str, Vec<&str>> = HashMap::new();
    for (name, tags) in tagged {
        tags.iter().for_each(|tag| by_tag.entry(tag).or_default().push(name));
    }
    // The parents of a child matter only if something depends on the child being called at all.
    let mut needed: BTreeSet<String> = seeds.iter().map(|it| it.state.name.clone()).collect();
    let (mut found, mut edges, mut fresh) = (BTreeMap::new(), Vec::new(), seeds);
    while !fresh.is_empty() {
        let first_new = edges.len();
        for member in fresh {
            let (name, links) = (&member.state.name, Links::of(&member));
            let upstream = || links.follows.iter().chain(&links.awaits).map(|it| it.to_string());
            needed.extend(upstream());
            let tags = links
                .group
                .map(group_tag)
                .into_iter()
                .chain(needed.contains(name).then(|| call_tag(name)));
            let mut others: Vec<String> =
                upstream().chain(links.calls.iter().map(|it| it.to_string())).collect();
            for tag in tags {
                // The first member of a group links all the others, so each list is read once.
                let tagged = by_tag.remove(&*tag).unwrap_or_default();
                if tag == call_tag(name) {
                    needed.extend(tagged.iter().map(|it| it.to_string()));
                }
                others.extend(tagged.into_iter().map(str::to_owned));
            }
            edges.extend(others.into_iter().map(|other| (name.clone(), other)));
            found.insert(name.clone(), member);
        }
        let missing = edges[first_new..].iter().map(|(_, other)| other.as_str());
        let missing: BTreeSet<_> = missing.filter(|name| !found.contains_key(*name)).collect();
        fresh = if missing.is_empty() { Vec::new() } else { load(&Vec::from_iter(missing))? };
    }
    let mut neighbours: HashMap<&str, Vec<&str>> = HashMap::new();
    for (a, b) in &edges {
        neighbours.entry(a).or_default().push(b);
        neighbours.entry(b).or_default().push(a);
    }
    let mut sets = Vec::new();
    while let Some((_, first)) = found.pop_first() {
        let (mut set, mut next) = (vec![first], 0);
        while let Some(member) = set.get(next) {
            let others = neighbours.remove(&*member.state.name).unwrap_or_default();
            set.extend(others.into_iter().filter_map(|name| found.remove(name)));
            next += 1;
        }
        sets.push(set);
    }
    Ok(sets)
}
