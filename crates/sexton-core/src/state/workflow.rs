//! A workflow's stored state: everything that a decision needs except the runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_time::{CalendarName, Window};
use sexton_workflow::{After, Role, Trigger, Workflow, is_default};

use super::{Booking, Cancellation, Hold, Lift, Pause, WatchedFile, micros};
use crate::{
    Phase, QueueId, Resource, Revision, RunId, RunQueue, RunStats, TriggerKey, TriggerState,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkflowState {
    /// Not stored here: the store keeps the name, by which it finds the state.
    #[serde(skip)]
    pub name: String,
    pub project: String,
    /// The labels that a node needs to take its runs, whichever version they run.
    #[serde(skip_serializing_if = "is_default")]
    pub runs_on: Vec<String>,
    /// Revision 0 until it is first saved, and again once it is deleted.
    pub draft: RevisionRef,
    /// Identifies the draft's text, so that saving it again is no edit.
    pub(crate) fingerprint: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub main: Option<RevisionRef>,
    /// The revision that was main when the workflow was undeployed.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) undeployed: Option<Revision>,
    /// The highest version so far.
    #[serde(skip_serializing_if = "is_default")]
    pub versions: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<Box<WatchedFile>>,
    #[serde(skip_serializing_if = "is_default")]
    pub pause: Option<Box<Pause>>,
    #[serde(skip_serializing_if = "is_default")]
    pub booked: Vec<Booking>,
    #[serde(skip_serializing_if = "is_default")]
    pub window: Option<Box<Window>>,
    #[serde(skip_serializing_if = "is_default")]
    pub lift: Option<Box<Lift>>,
    /// The last day of the window's calendar as of the latest warning, so that it is not repeated.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) window_warned_of: Option<jiff::civil::Date>,
    /// What holds its queued runs. It is kept current only while it has some.
    #[serde(skip_serializing_if = "is_default")]
    pub hold: Option<Box<Hold>>,
    /// The hold that ended last, with `until` set to its end. A queued run records it only on
    /// leaving its queue, so that a hold rewrites no backlog.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) last_hold: Option<Box<Hold>>,
    #[serde(skip_serializing_if = "is_default")]
    pub triggers: Vec<TriggerState>,
    #[serde(skip_serializing_if = "is_default")]
    pub last_key: TriggerKey,
    #[serde(skip_serializing_if = "RunStats::is_empty")]
    pub submitted: RunStats,
    #[serde(rename = "lines", skip_serializing_if = "is_default")]
    pub(crate) queues: BTreeMap<QueueId, RunQueue>,
    /// Bulk cancellations that later decisions must finish.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) cancellations: Vec<Cancellation>,
    /// How many of its runs that have not ended are children of other runs.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) children: u32,
    /// Another workflow has waited for its success at some time, so each success looks for requesters.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_awaited: bool,
    /// It is being deleted, and later decisions must end the rest of its runs.
    #[serde(skip_serializing_if = "is_default")]
    pub deleting: bool,
    /// The runs that later decisions must still rewind.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) rewinding: Option<Box<Rewinding>>,
    /// The wait list that it is on.
    #[serde(skip_serializing_if = "is_default")]
    pub waits_for: Option<Resource>,
    /// Since when it has had a step that lacks only a worker.
    #[serde(skip_serializing_if = "is_default", with = "micros::optional")]
    pub starved_since: Option<Timestamp>,
    /// No live node can take its runs, and that has been notified.
    #[serde(skip_serializing_if = "is_default")]
    pub stranded: bool,
    /// When it needs its next decision. Each run has a `wake_at` of its own as well.
    #[serde(skip_serializing_if = "is_default", with = "micros::optional")]
    pub wake_at: Option<Timestamp>,
    /// The [`Rules::epoch`](crate::Rules) under which its triggers' wake-ups were worked out.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) epoch: i64,
}

impl WorkflowState {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Whether it has been saved, and not deleted since.
    pub fn exists(&self) -> bool {
        self.draft.revision > 0
    }

    /// The revision that new runs get: the main version if there is one, else the draft.
    pub fn current(&self) -> RevisionRef {
        self.main.unwrap_or(RevisionRef { version: None, ..self.draft })
    }

    /// The main version's revision, or the last one if the workflow is undeployed.
    pub fn last_main(&self) -> Option<Revision> {
        self.main.map(|main| main.revision).or(self.undeployed)
    }

    /// Whether a bulk cancellation or replacement of runs is unfinished.
    pub fn is_canceling(&self) -> bool {
        !self.cancellations.is_empty()
    }

    /// The calendars that its window, its attached triggers and its backfills list.
    pub fn calendar_names(&self) -> impl Iterator<Item = &CalendarName> {
        let attached = self.triggers.iter().filter_map(|it| it.attached.as_ref()?.schedule());
        let backfills = self.triggers.iter().filter_map(|it| Some(&it.backfill.as_ref()?.schedule));
        let closing = self.window.iter().flat_map(|window| &window.spec().closed_on);
        attached.chain(backfills).flat_map(|schedule| schedule.calendar_names()).chain(closing)
    }

    /// The message of a run that waits for a worker while the workflow is stranded.
    pub(crate) fn why_stranded(&self) -> String {
        match self.runs_on.join(",").as_str() {
            "" => "No live node executes steps. Start one that has slots.".into(),
            labels => format!(
                "No live node that executes steps has the labels in `runs_on`. Start one with `--labels {labels}`."
            ),
        }
    }

    pub fn queue(&self, id: QueueId) -> RunQueue {
        self.queues.get(&id).copied().unwrap_or_default()
    }

    /// How many of its runs, probes included, are in these phases.
    pub fn count(&self, phases: &[Phase]) -> u32 {
        self.queues.values().map(|queue| queue.count(phases)).sum()
    }

    pub fn trigger(&self, id: &str) -> Option<&TriggerState> {
        self.triggers.iter().find(|trigger| trigger.id == id && !trigger.removed)
    }

    /// The triggers that it has now, each with its definition. `current` is what it runs.
    pub fn defined<'a>(
        &'a self,
        current: &'a Workflow,
    ) -> impl Iterator<Item = (&'a TriggerState, &'a Arc<Trigger>)> {
        self.triggers.iter().filter_map(|state| Some((state, state.definition(current)?)))
    }

    /// Its `after` triggers, each with its id.
    pub fn follows(&self, current: &Workflow) -> Vec<(String, After)> {
        let follow = |(state, trigger): (&TriggerState, &Arc<Trigger>)| {
            let after = trigger.after()?.clone();
            let saved_with =
                if state.attached.is_some() { &trigger.saved_with } else { &current.saved_with };
            let reach = saved_with.as_ref().map(|it| it.projects(Role::Viewer)).unwrap_or_default();
            Some((trigger.id.clone(), After { reach, ..after }))
        };
        self.defined(current).filter_map(follow).collect()
    }

    /// The position of the trigger that owns a queue, unless that trigger has been deleted.
    pub(crate) fn owner(&self, queue: QueueId) -> Option<usize> {
        let key = queue.trigger()?;
        self.triggers.iter().position(|trigger| trigger.key == key)
    }

    /// When the trigger that owns a queue next looks at its cursor, which is usually its next slot.
    pub(crate) fn next_slot(&self, queue: QueueId) -> Option<Timestamp> {
        self.triggers[self.owner(queue)?].wake_at
    }

    /// The statistics of the trigger that owns a queue, or else those of submitted runs.
    pub(crate) fn stats(&self, queue: QueueId) -> &RunStats {
        self.owner(queue).map_or(&self.submitted, |index| &self.triggers[index].stats)
    }

    pub(crate) fn stats_mut(&mut self, queue: QueueId) -> &mut RunStats {
        match self.owner(queue) {
            Some(index) => &mut self.triggers[index].stats,
            None => &mut self.submitted,
        }
    }
}

/// How far the rewinding of a workflow's runs has got. It goes in order of id.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rewinding {
    pub corrected_at: Timestamp,
    pub after: RunId,
    /// Runs with this id or higher were made under the right clock.
    pub before: RunId,
}

/// A saved revision of a workflow, and its version number if it has been deployed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(Revision, Option<u32>)", into = "(Revision, Option<u32>)")]
pub struct RevisionRef {
    pub revision: Revision,
    pub version: Option<u32>,
}

impl From<(Revision, Option<u32>)> for RevisionRef {
    fn from((revision, version): (Revision, Option<u32>)) -> Self {
        Self { revision, version }
    }
}

impl From<RevisionRef> for (Revision, Option<u32>) {
    fn from(saved: RevisionRef) -> Self {
        (saved.revision, saved.version)
    }
}
