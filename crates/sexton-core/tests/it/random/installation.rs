//! A small scheduler for several workflows that share workers, concurrency groups and an allowance.
//!
//! Like a server, it decides a workflow only when the core has asked for that, so a wake-up that
//! the core forgets leaves a run waiting.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use sexton_core::{
    Account, Action, Change, Decision, DecisionStore, ExecutionId, FlowStore, Group, Input,
    LoadedWorkflow, MemoryFlowStore, Node, Outcome, Phase, QueueId, Report, Revision, Rules, Run,
    RunData, RunId, Unavailable, WorkflowId, WorkflowState,
};
use sexton_workflow::{PackedJson, Usage, Workflow};

type Read<T> = Result<T, Unavailable>;

#[derive(Default)]
pub struct SharedStore {
    pub runs: BTreeMap<RunId, (WorkflowId, Run)>,
    pub groups: BTreeMap<String, Group>,
    pub account: Account,
    definitions: BTreeMap<(WorkflowId, Revision), Arc<Workflow>>,
    flow: MemoryFlowStore,
    last_id: RunId,
}

pub struct Installation {
    pub store: SharedStore,
    /// A workflow's id is its position.
    pub workflows: Vec<LoadedWorkflow>,
    pub workers: usize,
    /// Each running step, with its workflow, when it ends and what it will report.
    pub running: BTreeMap<ExecutionId, (usize, Timestamp, Report)>,
    pub now: Timestamp,
    /// The workflows that another workflow's decision has woken.
    woken: BTreeSet<usize>,
    rng: Rng,
}

impl Installation {
    pub fn new(
        workflows: usize,
        workers: usize,
        account: Account,
        now: Timestamp,
        rng: Rng,
    ) -> Self {
        let empty =
            |id| LoadedWorkflow::new(id as WorkflowId, WorkflowState::named(format!("w{id}")));
        Self {
            store: SharedStore { account, ..SharedStore::default() },
            workflows: (0..workflows).map(empty).collect(),
            workers,
            running: BTreeMap::new(),
            now,
            woken: BTreeSet::new(),
            rng,
        }
    }

    /// The runs that have not ended, each with its workflow.
    pub fn active_runs(&self) -> impl Iterator<Item = (usize, &Run)> {
        let runs = self.store.runs.values().filter(|(_, run)| run.phase().is_some());
        runs.map(|(workflow, run)| (*workflow as usize, run))
    }

    /// The workflow that needs a decision soonest, and when. Ties fall at random.
    pub fn next_due(&mut self) -> Option<(Timestamp, usize)> {
        let has_worker = self.running.len() < self.workers;
        let mut due: Vec<_> = self.woken.iter().map(|workflow| (self.now, *workflow)).collect();
        for (workflow, loaded) in self.workflows.iter().enumerate() {
            let for_worker = loaded.state.starved_since.filter(|_| has_worker);
            due.extend(loaded.state.wake_at.into_iter().chain(for_worker).map(|at| (at, workflow)));
        }
        due.extend(self.active_runs().filter_map(|(workflow, run)| Some((run.wake_at?, workflow))));
        due.extend(self.running.values().map(|(workflow, ends_at, _)| (*ends_at, *workflow)));
        self.rng.shuffle(&mut due);
        due.into_iter().map(|(at, workflow)| (at.max(self.now), workflow)).min_by_key(|due| due.0)
    }

    /// Makes one decision for a workflow. Returns the runs that it started.
    pub fn decide(&mut self, workflow: usize, command: Option<Input>) -> Vec<RunId> {
        let now = self.now;
        self.woken.remove(&workflow);
        let ended =
            self.running.extract_if(.., |_, (owner, at, _)| *owner == workflow && *at <= now);
        let mut inputs: Vec<_> =
            ended.map(|(id, (.., report))| Input::Finished(id, report)).collect();
        let is_due = |run: &Run| run.wake_at.is_some_and(|at| at <= now);
        let due = self.active_runs().filter(|(owner, run)| *owner == workflow && is_due(run));
        inputs.extend(due.map(|(_, run)| Input::Wake(run.id)));

        let node = Node { workers: self.workers - self.running.len(), ..Node::UNLIMITED };
        let (loaded, rules) = (&mut self.workflows[workflow], Rules::default());
        let mut decision = Decision::new(loaded, &mut self.store, &rules, node, now);
        for input in inputs.into_iter().chain(command) {
            // A random command may well be refused.
            let _ = decision.apply(input).unwrap();
        }
        let effects = decision.settle().unwrap();

        let mut started = Vec::new();
        for run in loaded.changed() {
            let old = self.store.runs.insert(run.id, (loaded.id, run.clone()));
            if run.started_at.is_some() && old.is_none_or(|(_, old)| old.started_at.is_none()) {
                started.push(run.id);
            }
        }
        loaded.stored(drop);
        if self.rng.bool() {
            loaded.unload();
        }
        for change in effects.changes {
            if let Change::Saved { revision, save } = change {
                self.store.definitions.insert((loaded.id, revision), save.workflow);
            }
        }
        self.woken.extend(effects.wake.into_iter().map(|id| id as usize));
        effects.actions.into_iter().for_each(|action| self.act(workflow, action));
        started
    }

    fn act(&mut self, workflow: usize, action: Action) {
        let (execution, minutes, report) = match action {
            Action::Start(start) => {
                let outcome = match self.rng.u8(..5) {
                    0 => Outcome::Failed { reason: "exit_code", message: "it exited 1".into() },
                    _ => Outcome::Succeeded(Default::default()),
                };
                let usage = Usage { output_tokens: self.rng.u64(..3), ..Usage::default() };
                (start.execution, self.rng.i64(1..8), Report { outcome, usage: Some(usage) })
            }
            Action::Stop { execution, .. } => {
                (execution, self.rng.i64(0..2), Report { outcome: Outcome::Stopped, usage: None })
            }
            Action::Grant { .. } | Action::Answer { .. } => unreachable!("no step calls a model"),
            Action::HandOver { .. } => unreachable!("there is one node"),
        };
        let ends_at = self.now + SignedDuration::from_mins(minutes);
        self.running.insert(execution, (workflow, ends_at, report));
    }
}

impl DecisionStore for SharedStore {
    fn next_run_id(&mut self) -> Read<RunId> {
        self.last_id += 1;
        Ok(self.last_id)
    }

    fn run(&mut self, workflow: WorkflowId, id: RunId) -> Read<Option<Run>> {
        Ok(self.runs.get(&id).filter(|(owner, _)| *owner == workflow).map(|(_, run)| run.clone()))
    }

    fn data(&mut self, _: RunId) -> Read<RunData> {
        Ok(RunData::default())
    }

    fn has_slot(&mut self, _: WorkflowId, _: QueueId, _: Timestamp, _: Timestamp) -> Read<bool> {
        Ok(false)
    }

    /// Pages are short, so that short queues need several.
    fn page(
        &mut self,
        workflow: WorkflowId,
        (queue, phase): (QueueId, Phase),
        after: RunId,
    ) -> Read<Vec<Run>> {
        let later = self.runs.range(after + 1..).map(|(_, entry)| entry);
        let found = later.filter(|(owner, run)| {
            (*owner, run.queue, run.phase()) == (workflow, queue, Some(phase))
        });
        Ok(found.take(2).map(|(_, run)| run.clone()).collect())
    }

    fn success(&mut self, _: &str, _: Date) -> Read<Option<PackedJson>> {
        Ok(None)
    }

    fn flow(&mut self) -> &mut dyn FlowStore {
        &mut self.flow
    }

    fn definition(&mut self, workflow: WorkflowId, revision: Revision) -> Read<Arc<Workflow>> {
        Ok(self.definitions[&(workflow, revision)].clone())
    }

    fn revision_of(&mut self, _: WorkflowId, _: u32) -> Read<Option<Revision>> {
        Ok(None)
    }

    fn group(&mut self, name: &str) -> Read<&mut Group> {
        Ok(self.groups.entry(name.into()).or_default())
    }

    fn accounts(&mut self, _: &str) -> Read<Vec<&mut Account>> {
        Ok(vec![&mut self.account])
    }
}
