//! One workflow kept wholly in memory, for the simulator, previews and `sexton run`.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use sexton_workflow::Workflow;

use crate::{
    Account, Change, Decision, DecisionStore, Effects, Group, Input, LoadedWorkflow, Node, Phase,
    QueueId, Refusal, Revision, Rules, Run, RunData, RunId, Unavailable, WorkflowId, WorkflowState,
};

/// One workflow, with every run that it has had, and as many workers as it can use.
#[derive(Debug)]
pub struct Memory {
    pub loaded: LoadedWorkflow,
    pub rules: Rules,
    store: MemoryStore,
    /// The wake-up of each run that has one, as a store would index them.
    wakes: std::collections::BTreeSet<(Timestamp, RunId)>,
}

#[derive(Debug, Default)]
struct MemoryStore {
    last_id: RunId,
    ended: BTreeMap<RunId, Box<Run>>,
    definitions: BTreeMap<Revision, Arc<Workflow>>,
    versions: BTreeMap<u32, Revision>,
    groups: BTreeMap<String, Group>,
    accounts: Vec<Account>,
}

impl Memory {
    pub fn new(name: &str, rules: Rules, accounts: Vec<Account>) -> Self {
        Self {
            loaded: LoadedWorkflow::new(1, WorkflowState::named(name)),
            rules,
            store: MemoryStore { accounts, ..MemoryStore::default() },
            wakes: Default::default(),
        }
    }

    /// Makes one decision: first the `reports` of steps, then the runs whose time has come, then
    /// the `command`. Returns its effects, and why the command was refused.
    pub fn decide(
        &mut self,
        node: Node<'_>,
        reports: Vec<Input>,
        command: Option<Input>,
        now: Timestamp,
    ) -> Result<(Effects, Option<Refusal>), Unavailable> {
        let mut inputs = reports;
        while let Some(&(at, run)) = self.wakes.first().filter(|(at, _)| *at <= now) {
            self.wakes.remove(&(at, run));
            inputs.push(Input::Wake(run));
        }
        let mut decision = Decision::new(&mut self.loaded, &mut self.store, &self.rules, node, now);
        for input in inputs {
            // A report that comes too late is refused, and needs no answer.
            let _ = decision.apply(input)?;
        }
        let refusal = command.map(|input| decision.apply(input)).transpose()?.and_then(Result::err);
        let effects = decision.settle()?;
        for change in &effects.changes {
            match change {
                Change::Saved { revision, save } => {
                    self.store.definitions.insert(*revision, save.workflow.clone());
                }
                Change::Copied { from, to, workflow } => {
                    self.store.definitions.insert(*to, workflow.clone());
                    self.store
                        .versions
                        .values_mut()
                        .filter(|it| *it == from)
                        .for_each(|it| *it = *to);
                }
                Change::Versioned { revision, version, .. } => {
                    self.store.versions.insert(*version, *revision);
                }
                _ => {}
            }
        }
        self.wakes.extend(self.loaded.changed().filter_map(|run| Some((run.wake_at?, run.id))));
        self.loaded.stored(|run| drop(self.store.ended.insert(run.id, run)));
        // A wake-up that its run no longer has is dropped when it comes to the front.
        while let Some(&(at, run)) = self.wakes.first()
            && self.loaded.run(run).is_none_or(|run| run.wake_at != Some(at))
        {
            self.wakes.pop_first();
        }
        Ok((effects, refusal))
    }

    /// When the next decision is due.
    pub fn wake_at(&self) -> Option<Timestamp> {
        crate::earlier(self.loaded.state.wake_at, self.wakes.first().map(|(at, _)| *at))
    }

    pub fn run(&self, id: RunId) -> Option<&Run> {
        self.loaded.run(id).or(self.store.ended.get(&id).map(|run| &**run))
    }

    /// Every run so far, ended ones first.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        let live = self.loaded.runs().filter(|run| run.phase().is_some());
        self.store.ended.values().map(|run| &**run).chain(live)
    }

    pub(crate) fn add_definition(&mut self, revision: Revision, definition: Arc<Workflow>) {
        self.store.definitions.insert(revision, definition);
    }

    pub fn definition(&self, revision: Revision) -> Option<&Arc<Workflow>> {
        self.store.definitions.get(&revision)
    }
}

impl DecisionStore for MemoryStore {
    fn next_run_id(&mut self) -> Result<RunId, Unavailable> {
        self.last_id += 1;
        Ok(self.last_id)
    }

    fn run(&mut self, _: WorkflowId, id: RunId) -> Result<Option<Run>, Unavailable> {
        Ok(self.ended.get(&id).map(|run| (**run).clone()))
    }

    /// Nothing is stored apart in memory.
    fn data(&mut self, _: RunId) -> Result<RunData, Unavailable> {
        Ok(RunData::default())
    }

    /// Only a server's clock is ever set back.
    fn has_slot(
        &mut self,
        _: WorkflowId,
        _: QueueId,
        _: Timestamp,
        _: Timestamp,
    ) -> Result<bool, Unavailable> {
        Ok(false)
    }

    /// Runs that have not ended stay loaded, so there is nothing to page through.
    fn page(
        &mut self,
        _: WorkflowId,
        _: (QueueId, Phase),
        _: RunId,
    ) -> Result<Vec<Run>, Unavailable> {
        Ok(Vec::new())
    }

    fn definition(
        &mut self,
        _: WorkflowId,
        revision: Revision,
    ) -> Result<Arc<Workflow>, Unavailable> {
        let missing = || Unavailable(format!("revision {revision} was never saved").into());
        self.definitions.get(&revision).cloned().ok_or_else(missing)
    }

    fn revision_of(
        &mut self,
        _: WorkflowId,
        version: u32,
    ) -> Result<Option<Revision>, Unavailable> {
        Ok(self.versions.get(&version).copied())
    }

    fn group(&mut self, name: &str) -> Result<&mut Group, Unavailable> {
        Ok(self.groups.entry(name.to_owned()).or_default())
    }

    fn accounts(&mut self, _: &str) -> Result<Vec<&mut Account>, Unavailable> {
        Ok(self.accounts.iter_mut().collect())
    }
}
