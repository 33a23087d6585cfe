//! The runs of one workflow that are in memory, and how a decision gets at the rest.
//!
//! - A queue is read from the front, a page at a time, so a backlog costs nothing until it moves.
//! - The state's counts always equal the runs in memory plus those that are only stored. They say
//!   whether anything is left to load, so most decisions load nothing.
//! - If the store lacks a run that the counts promise, the decision fails as [`Unavailable`].
//! - A run that has been stored as ended never changes again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use sexton_workflow::{PackedJson, Workflow};

use crate::{
    Account, FlowStore, Group, Hold, Phase, QueueId, Revision, Run, RunData, RunId, Unavailable,
    WorkflowId, WorkflowState,
};

/// A decision's access to what is stored but not loaded. Reads see the state as it was before this
/// decision.
pub trait DecisionStore {
    fn next_run_id(&mut self) -> Result<RunId, Unavailable>;
    /// A run of this workflow, ended or not.
    fn run(&mut self, workflow: WorkflowId, id: RunId) -> Result<Option<Run>, Unavailable>;
    /// The inputs and payload of a run that has them stored apart.
    fn data(&mut self, run: RunId) -> Result<RunData, Unavailable>;
    /// Whether a queue has a run for the slot with this unshifted time, due at `at`.
    fn has_slot(
        &mut self,
        workflow: WorkflowId,
        queue: QueueId,
        at: Timestamp,
        unshifted: Timestamp,
    ) -> Result<bool, Unavailable>;
    /// The first few runs after `after` in one phase of a queue, in order.
    fn page(
        &mut self,
        workflow: WorkflowId,
        place: (QueueId, Phase),
        after: RunId,
    ) -> Result<Vec<Run>, Unavailable>;
    /// The [`payload`](crate::payload) of any workflow's latest run that has succeeded for a date.
    fn success(&mut self, workflow: &str, date: Date) -> Result<Option<PackedJson>, Unavailable>;
    fn flow(&mut self) -> &mut dyn FlowStore;
    fn definition(
        &mut self,
        workflow: WorkflowId,
        revision: Revision,
    ) -> Result<Arc<Workflow>, Unavailable>;
    fn revision_of(
        &mut self,
        workflow: WorkflowId,
        version: u32,
    ) -> Result<Option<Revision>, Unavailable>;
    /// Whether a node is alive, and executes the steps of a workflow with this `runs_on`.
    fn can_serve(&mut self, _: crate::NodeId, _runs_on: &[String]) -> Result<bool, Unavailable> {
        Ok(false)
    }
    /// A concurrency group, for editing. The store commits the edit with the decision.
    fn group(&mut self, name: &str) -> Result<&mut Group, Unavailable>;
    /// The allowances that apply to a project, for editing in the same way.
    fn accounts(&mut self, project: &str) -> Result<Vec<&mut Account>, Unavailable>;
}

/// A workflow in memory. It may be kept between decisions while nobody else changes the workflow.
#[derive(Debug)]
pub struct LoadedWorkflow {
    pub id: WorkflowId,
    pub state: WorkflowState,
    runs: BTreeMap<RunId, Entry>,
    order: BTreeSet<(QueueId, Phase, RunId)>,
    unloaded: BTreeMap<(QueueId, Phase), Unloaded>,
    /// The runs that have changed, and the ended ones that have been read.
    visited: Vec<RunId>,
    definitions: Vec<(Revision, Arc<Workflow>)>,
    pub(crate) window_span: Option<WindowSpan>,
}

/// A stretch of time in which the run window stays open or stays closed. It is cached because
/// working it out means walking calendars.
#[derive(Debug)]
pub(crate) struct WindowSpan {
    pub from: Timestamp,
    pub until: Timestamp,
    /// The epoch of the rules under which it was worked out.
    pub epoch: i64,
    pub closed: Option<Hold>,
}

/// A run in memory.
#[derive(Debug)]
struct Entry {
    /// `None` while a decision has taken it for editing.
    run: Option<Box<Run>>,
    /// The phase under which it is counted.
    phase: Option<Phase>,
    changed: bool,
    /// It has never been stored.
    is_new: bool,
}

/// The stored runs of one phase of a queue that are not in memory.
#[derive(Debug)]
struct Unloaded {
    count: u32,
    /// All of them have a higher id than this.
    after: RunId,
}

impl LoadedWorkflow {
    pub fn new(id: WorkflowId, state: WorkflowState) -> Self {
        let mut loaded = Self {
            id,
            state,
            runs: BTreeMap::new(),
            order: BTreeSet::new(),
            unloaded: BTreeMap::new(),
            visited: Vec::new(),
            definitions: Vec::new(),
            window_span: None,
        };
        loaded.unload();
        loaded
    }

    /// Drops the runs from memory. Their changes must have been stored.
    pub fn unload(&mut self) {
        self.runs.clear();
        self.order.clear();
        self.unloaded.clear();
        for (id, queue) in &self.state.queues {
            for phase in Phase::ALL {
                let count = queue.count(&[phase]);
                if count > 0 {
                    self.unloaded.insert((*id, phase), Unloaded { count, after: 0 });
                }
            }
        }
    }

    /// Adds a stored run, unless it is in memory already.
    pub fn load(&mut self, run: Run) {
        if self.runs.contains_key(&run.id) {
            return;
        }
        let phase = run.phase();
        if let Some(phase) = phase {
            self.order.insert((run.queue, phase, run.id));
            if let Some(unloaded) = self.unloaded.get_mut(&(run.queue, phase)) {
                unloaded.count = unloaded.count.saturating_sub(1);
            }
        } else {
            self.visited.push(run.id);
        }
        self.runs.insert(
            run.id,
            Entry { run: Some(Box::new(run)), phase, changed: false, is_new: false },
        );
    }

    pub fn load_definition(&mut self, revision: Revision, workflow: Arc<Workflow>) {
        self.definitions.reserve_exact(1);
        self.definitions.push((revision, workflow));
    }

    pub fn loaded_definition(&self, revision: Revision) -> Option<&Arc<Workflow>> {
        self.definitions.iter().find(|(kept, _)| *kept == revision).map(|(_, workflow)| workflow)
    }

    pub fn run(&self, id: RunId) -> Option<&Run> {
        self.runs.get(&id)?.run.as_deref()
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.values().filter_map(|entry| entry.run.as_deref())
    }

    pub fn loaded_runs(&self) -> usize {
        self.runs.len()
    }

    /// The runs that have changed since [`LoadedWorkflow::stored`], in no order.
    pub fn changed(&self) -> impl Iterator<Item = &Run> {
        self.visited
            .iter()
            .filter_map(|id| self.runs.get(id).filter(|entry| entry.changed)?.run.as_deref())
    }

    /// Takes the large inputs and payloads out of the changed runs, for storing apart.
    pub fn take_large_data(&mut self, mut store: impl FnMut(RunId, RunData)) {
        for id in &self.visited {
            let changed = self.runs.get_mut(id).filter(|entry| entry.changed);
            if let Some(data) = changed.and_then(|entry| entry.run.as_mut()?.take_large_data()) {
                store(*id, data);
            }
        }
    }

    /// Whether a changed run has never been stored.
    pub fn is_new(&self, id: RunId) -> bool {
        self.runs.get(&id).is_some_and(|entry| entry.is_new)
    }

    /// Marks every change as stored, and hands over the runs that have ended.
    pub fn stored(&mut self, mut ended: impl FnMut(Box<Run>)) {
        for id in self.visited.drain(..) {
            match self.runs.get_mut(&id) {
                Some(entry) if entry.phase.is_some() => {
                    (entry.changed, entry.is_new) = (false, false)
                }
                _ => self
                    .runs
                    .remove(&id)
                    .and_then(|entry| entry.run)
                    .into_iter()
                    .for_each(&mut ended),
            }
        }
        const MAX_DEFINITIONS: usize = 4;
        if self.definitions.len() > MAX_DEFINITIONS {
            self.definitions.retain(|(kept, _)| *kept == self.state.current().revision);
        }
        if self.runs.is_empty() {
            // An emptied tree keeps its root node, which adds up over many idle workflows.
            (self.runs, self.order) = (BTreeMap::new(), BTreeSet::new());
        }
    }

    /// The first run after `after` in one phase of a queue.
    pub(crate) fn next(
        &mut self,
        store: &mut dyn DecisionStore,
        (queue, phase): (QueueId, Phase),
        after: RunId,
    ) -> Result<Option<RunId>, Unavailable> {
        loop {
            let range = (queue, phase, after + 1)..=(queue, phase, RunId::MAX);
            let first = self.order.range(range).next().map(|(_, _, id)| *id);
            let unloaded = self.unloaded.get_mut(&(queue, phase)).filter(|rest| rest.count > 0);
            let Some(unloaded) = unloaded.filter(|rest| first.is_none_or(|id| id > rest.after))
            else {
                return Ok(first);
            };
            let page = store.page(self.id, (queue, phase), unloaded.after)?;
            let Some(last) = page.last() else {
                let problem =
                    format!("{} of its waiting or started runs are missing", unloaded.count);
                return Err(Unavailable(problem.into()));
            };
            unloaded.after = last.id;
            page.into_iter().for_each(|run| self.load(run));
        }
    }

    /// The next few runs after `after` that have not ended, of any queue and phase, in order.
    /// Unlike [`Self::next`], it reads none of the runs before them.
    pub(crate) fn page_after(
        &mut self,
        store: &mut dyn DecisionStore,
        mut after: RunId,
    ) -> Result<Vec<RunId>, Unavailable> {
        loop {
            let unloaded = self.unloaded.iter().filter(|(_, rest)| rest.count > 0);
            // Every run up to the end of the shortest page is in memory afterwards.
            let mut through = RunId::MAX;
            for place in unloaded.map(|(place, _)| *place).collect::<Vec<_>>() {
                let page = store.page(self.id, place, after)?;
                through = page.last().map_or(through, |last| last.id.min(through));
                page.into_iter().for_each(|run| self.load(run));
            }
            let active = self.runs.range(after + 1..=through).filter(|(_, it)| it.phase.is_some());
            let ids: Vec<_> = active.map(|(id, _)| *id).collect();
            if !ids.is_empty() || through == RunId::MAX {
                return Ok(ids);
            }
            after = through;
        }
    }

    /// Removes a run for editing, loading it if need be. Its counts change only when it is put
    /// back.
    pub(crate) fn take(
        &mut self,
        store: &mut dyn DecisionStore,
        id: RunId,
    ) -> Result<Option<Box<Run>>, Unavailable> {
        if !self.runs.contains_key(&id)
            && let Some(run) = store.run(self.id, id)?
        {
            self.load(run);
        }
        Ok(self.runs.get_mut(&id).and_then(|entry| entry.run.take()))
    }

    /// Puts back a run that has not changed.
    pub(crate) fn leave(&mut self, run: Box<Run>) {
        if let Some(entry) = self.runs.get_mut(&run.id) {
            entry.run = Some(run);
        }
    }

    /// Puts back a run that has changed, or adds a new one.
    pub(crate) fn put(&mut self, run: Box<Run>) {
        let entry = self.runs.entry(run.id).or_insert(Entry {
            run: None,
            phase: None,
            changed: false,
            is_new: true,
        });
        // An ending is final, and must be stored and counted only once.
        if entry.phase.is_none() && !entry.is_new && !entry.changed {
            entry.run = Some(run);
            return;
        }
        let phase = run.phase();
        if phase != entry.phase {
            let queue = self.state.queues.entry(run.queue).or_default();
            if let Some(old) = entry.phase {
                queue.counts[old as usize] = queue.counts[old as usize].saturating_sub(1);
                self.order.remove(&(run.queue, old, run.id));
            }
            if queue.count(&[Phase::Queued]) == 0 && entry.phase == Some(Phase::Queued) {
                (queue.starved_since, queue.starvation_notified) = (None, false);
                queue.replacing = false;
            }
            if let Some(new) = phase {
                queue.counts[new as usize] += 1;
                self.order.insert((run.queue, new, run.id));
            } else if queue.count(&Phase::ALL) == 0 {
                self.state.queues.remove(&run.queue);
            }
        }
        if !entry.changed {
            self.visited.push(run.id);
        }
        (entry.run, entry.phase, entry.changed) = (Some(run), phase, true);
    }
}
