//! Which id a trigger has when its file gives it none.
//!
//! The reader numbers such triggers by position: `schedule-1`, `schedule-2`. The id carries the
//! pause, the history and a webhook's URL, so a deploy gives each trigger the id that it had before,
//! wherever it now stands. The result is stored with the version, and nothing else needs to know.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;
use sexton_workflow::{Trigger, TriggerKind, Workflow};

use crate::{TriggerState, fingerprint};

/// Where the ids of a definition come from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Numbering {
    /// The definition has just been read from its text.
    ByPosition,
    /// The definition was saved earlier, so its ids have been matched once already.
    Stored,
}

/// `new`, with the ids that its triggers had in `old`, the version that was deployed last.
pub(super) fn keep_ids(
    new: &Arc<Workflow>,
    numbering: Numbering,
    old: &Workflow,
    states: &[TriggerState],
) -> Arc<Workflow> {
    let mut kept = new.clone();
    if states.is_empty() {
        return kept;
    }
    let is_stated =
        |trigger: &Trigger| !trigger.is_numbered() || new.pinned_ids.contains(&trigger.id);
    let stated = new.triggers.iter().filter(|it| is_stated(it)).map(|it| it.id.clone());
    let attached = states.iter().filter(|it| it.attached.is_some()).map(|it| it.id.clone());
    let taken: HashSet<_> = stated.chain(attached).collect();
    for kind in TriggerKind::NAMES {
        let (places, triggers): (Vec<_>, Vec<_>) = of_kind(new, kind).unzip();
        let mut matching = Matching {
            ids: triggers.iter().map(|it| is_stated(it).then(|| it.id.clone())).collect(),
            new: triggers,
            old: of_kind(old, kind).map(|(_, trigger)| trigger).collect(),
            taken: taken.clone(),
        };
        if matching.ids.iter().all(Option::is_some) {
            continue;
        }
        matching.unchanged(kind, states);
        matching.alike();
        if numbering == Numbering::Stored {
            (0..places.len()).for_each(|at| matching.give(at, &matching.new[at].id.clone()));
        }
        matching.in_place();
        matching.added(kind, states);
        for (place, id) in places.into_iter().zip(matching.ids.into_iter().flatten()) {
            if kept.triggers[place].id != id {
                Arc::make_mut(&mut Arc::make_mut(&mut kept).triggers[place]).id = id;
            }
        }
    }
    kept
}

fn of_kind<'a>(
    workflow: &'a Workflow,
    kind: &'a str,
) -> impl Iterator<Item = (usize, &'a Trigger)> {
    let triggers = workflow.triggers.iter().map(|trigger| &**trigger).enumerate();
    triggers.filter(move |(_, trigger)| <&str>::from(&trigger.kind) == kind)
}

/// The triggers of one kind, before and after. Each method pairs some that are still unpaired.
struct Matching<'a> {
    old: Vec<&'a Trigger>,
    new: Vec<&'a Trigger>,
    /// The id given so far to each trigger in `new`.
    ids: Vec<Option<String>>,
    taken: HashSet<String>,
}

impl Matching<'_> {
    /// Gives a trigger an id, unless it has one already or the id is taken.
    fn give(&mut self, at: usize, id: &str) {
        if self.ids[at].is_none() && self.taken.insert(id.into()) {
            self.ids[at] = Some(id.into());
        }
    }

    fn pair(&mut self, new: usize, old: usize) {
        let old = self.old[old];
        if old.is_numbered() {
            self.give(new, &old.id);
        }
    }

    fn pair_where(&mut self, belong: impl Fn(usize, usize) -> bool) {
        for new in 0..self.new.len() {
            (0..self.old.len()).filter(|old| belong(new, *old)).for_each(|old| self.pair(new, old));
        }
    }

    /// Pairs identical triggers, including those that an earlier deploy dropped.
    fn unchanged(&mut self, kind: &str, states: &[TriggerState]) {
        let [old, new] =
            [&self.old, &self.new].map(|all| Vec::from_iter(all.iter().map(|it| content(it))));
        // Of two identical triggers, the one that has not moved keeps its own id.
        self.pair_where(|n, o| old.len() == new.len() && n == o && new[n] == old[o]);
        self.pair_where(|n, o| new[n] == old[o]);
        for (at, content) in new.iter().enumerate() {
            let dropped = states.iter().filter(|state| state.dropped == Some(*content));
            let numbered = dropped.filter(|state| sexton_workflow::is_numbered(kind, &state.id));
            numbered.for_each(|state| self.give(at, &state.id));
        }
        // When a trigger gets an explicit `id`, no other trigger may take its old number.
        let is_named = |at: &usize| {
            self.ids[*at].as_ref().is_some_and(|id| self.old.iter().all(|old| old.id != *id))
        };
        let named: Vec<_> = (0..new.len()).filter(is_named).map(|at| new[at]).collect();
        for (trigger, content) in self.old.iter().zip(&old) {
            if named.contains(content) {
                self.taken.insert(trigger.id.clone());
            }
        }
    }

    /// Pairs edited triggers that share a feature which no other trigger has, best match first.
    fn alike(&mut self) {
        let [old, new] = [&self.old, &self.new].map(|all| distinctive_features(all));
        let mut pairs = Vec::new();
        for (n, ours) in new.iter().enumerate() {
            for (o, theirs) in old.iter().enumerate() {
                let shared =
                    (0..WEIGHTS.len()).filter(|at| ours[*at].is_some() && ours[*at] == theirs[*at]);
                let score: i32 = shared.map(|at| WEIGHTS[at]).sum();
                pairs.extend((score > 0).then_some((-score, n.abs_diff(o), n, o)));
            }
        }
        pairs.sort_unstable();
        pairs.into_iter().for_each(|(.., new, old)| self.pair(new, old));
    }

    /// Pairs edited triggers that follow the same trigger as before, or stand at the same position.
    fn in_place(&mut self) {
        let stays = |id: &&String| {
            self.ids.iter().flatten().any(|new| new == *id)
                && self.old.iter().any(|old| old.id == **id)
        };
        let predecessors = |ids: Vec<Option<&String>>| {
            let mut last = None;
            let before = |id: Option<&String>| {
                let next = id.filter(stays).cloned().or(last.clone());
                std::mem::replace(&mut last, next)
            };
            Vec::from_iter(ids.into_iter().map(before))
        };
        let new = predecessors(self.ids.iter().map(Option::as_ref).collect());
        let old = predecessors(self.old.iter().map(|trigger| Some(&trigger.id)).collect());
        self.pair_where(|n, o| new[n] == old[o]);
        self.pair_where(|n, o| old.len() == new.len() && n == o);
    }

    /// The rest are new, and get numbers that no trigger has had.
    fn added(&mut self, kind: &str, states: &[TriggerState]) {
        // Format 1 did not record what a dropped trigger said, so there only its position can tell.
        let is_known = |state: &&TriggerState| {
            state.dropped.is_some() || self.old.iter().any(|old| old.id == state.id)
        };
        let known: Vec<_> = states.iter().filter(is_known).map(|it| it.id.clone()).collect();
        self.taken.extend(known);
        (0..self.new.len()).for_each(|at| self.give(at, &self.new[at].id.clone()));
        self.taken.extend(states.iter().map(|state| state.id.clone()));
        let mut number = 0;
        for at in 0..self.new.len() {
            while self.ids[at].is_none() {
                number += 1;
                self.give(at, &format!("{kind}-{number}"));
            }
        }
    }
}

pub(super) fn digest(value: impl Serialize) -> u64 {
    fingerprint(&serde_json::to_vec(&value).unwrap_or_default())
}

/// A digest of a trigger's whole definition except its id.
pub(super) fn content(trigger: &Trigger) -> u64 {
    digest((&trigger.name, &trigger.kind, &trigger.inputs, &trigger.model, &trigger.policy))
}

/// How much each of [`features`] counts.
const WEIGHTS: [i32; 4] = [8, 2, 1, 1];

/// A trigger's name, its inputs, and the two main settings of its kind.
fn features(trigger: &Trigger) -> [Option<u64>; 4] {
    let (first, second) = match &trigger.kind {
        TriggerKind::Schedule(schedule) => {
            let spec = schedule.spec();
            (digest((&spec.timing, &spec.market)), digest(&spec.timezone))
        }
        TriggerKind::Webhook(webhook) => (digest(&webhook.secret), digest(webhook)),
        TriggerKind::Monitor(monitor) => (digest(&monitor.probe), digest(&monitor.matches)),
        TriggerKind::After(after) => (digest(after.upstream().join(" ")), digest(after)),
    };
    let inputs = (!trigger.inputs.is_empty()).then(|| digest(&trigger.inputs));
    [trigger.name.as_ref().map(digest), inputs, Some(first), Some(second)]
}

/// The features of each trigger, less those that another in the list has too.
fn distinctive_features(triggers: &[&Trigger]) -> Vec<[Option<u64>; 4]> {
    let all: Vec<_> = triggers.iter().map(|trigger| features(trigger)).collect();
    let is_unique = |at: usize, own| all.iter().filter(|other| other[at] == Some(own)).count() == 1;
    let distinctive =
        |own: &[Option<u64>; 4]| std::array::from_fn(|at| own[at].filter(|it| is_unique(at, *it)));
    all.iter().map(distinctive).collect()
}
