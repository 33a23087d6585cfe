//! Workflows kept wholly in memory, for the simulator, previews and `sexton run`.

mod flow;
mod store;

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use sexton_workflow::{After, PackedJson, PackedOutput, Values, Workflow};

pub use self::flow::MemoryFlowStore;
use self::store::MemoryStore;
use crate::{
    Account, Action, Change, Decision, Effects, Input, LoadedWorkflow, Node, Refusal, Revision,
    Rules, Run, RunId, RunView, Signal, Start, Unavailable, WorkflowId, WorkflowState, earlier,
    fires,
};

/// Some workflows, with every run that they have had. Most uses have only the first.
#[derive(Debug)]
pub struct Memory {
    /// A workflow's id is its position plus one.
    pub workflows: Vec<LoadedWorkflow>,
    pub rules: Rules,
    store: MemoryStore,
    /// The wake-up of each run that has one, as a store would index them.
    wakes: BTreeSet<(Timestamp, RunId)>,
    /// Signals that have not been taken, each with the name of its workflow, and when it was sent.
    signals: Vec<(String, Signal, Timestamp)>,
    /// Each workflow's `after` triggers.
    followers: BTreeMap<WorkflowId, Vec<(String, After)>>,
    saved: BTreeMap<WorkflowId, BTreeMap<String, (Date, PackedJson)>>,
}

impl Memory {
    /// `name` is that of the first workflow. Others come into being when they are saved.
    pub fn new(name: &str, rules: Rules, accounts: Vec<Account>) -> Self {
        let (workflows, wakes, signals, followers, saved) = Default::default();
        let store = MemoryStore { accounts, ..MemoryStore::default() };
        let mut memory = Self { workflows, rules, store, wakes, signals, followers, saved };
        memory.position_or_new(name);
        memory
    }

    /// How many runs there have been.
    pub(crate) fn runs_made(&self) -> usize {
        self.store.last_run as usize
    }

    pub fn first(&self) -> &LoadedWorkflow {
        &self.workflows[0]
    }

    /// As [`Memory::decide_all`], with a command for the first workflow.
    pub fn decide(
        &mut self,
        node: Node<'_>,
        reports: Vec<Input>,
        command: Option<Input>,
        now: Timestamp,
    ) -> Result<(Effects, Option<Refusal>), Unavailable> {
        self.round(node, reports, command.map(|input| (0, input)), now)
    }

    /// Makes one decision about each workflow that has anything to decide. Each takes first the
    /// `reports` of its steps, then its runs whose time has come, then its signals, and then the
    /// `command`, if that names it. Returns all their effects, and why the command was refused.
    pub fn decide_all(
        &mut self,
        node: Node<'_>,
        reports: Vec<Input>,
        command: Option<(&str, Input)>,
        now: Timestamp,
    ) -> Result<(Effects, Option<Refusal>), Unavailable> {
        let command = command.map(|(name, input)| (self.position_or_new(name), input));
        self.round(node, reports, command, now)
    }

    pub(crate) fn position_of(&self, name: &str) -> Option<usize> {
        self.store.ids.get(name).map(|id| *id as usize - 1)
    }

    fn position_or_new(&mut self, name: &str) -> usize {
        self.position_of(name).unwrap_or_else(|| {
            let id = self.workflows.len() as WorkflowId + 1;
            self.store.ids.insert(name.into(), id);
            self.workflows.push(LoadedWorkflow::new(id, WorkflowState::named(name)));
            self.workflows.len() - 1
        })
    }

    pub(crate) fn owner(&self, run: RunId) -> Option<usize> {
        self.store.owners.get(&run).map(|id| *id as usize - 1)
    }

    fn round(
        &mut self,
        mut node: Node<'_>,
        mut reports: Vec<Input>,
        mut command: Option<(usize, Input)>,
        now: Timestamp,
    ) -> Result<(Effects, Option<Refusal>), Unavailable> {
        while let Some(&(at, run)) = self.wakes.first().filter(|(at, _)| *at <= now) {
            self.wakes.remove(&(at, run));
            reports.push(Input::Wake(run));
        }
        let mut inputs = vec![Vec::new(); self.workflows.len()];
        for report in reports {
            inputs[report.run().and_then(|run| self.owner(run)).unwrap_or(0)].push(report);
        }
        for (name, signal, _) in std::mem::take(&mut self.signals) {
            match self.position_of(&name) {
                Some(position) => inputs[position].push(Input::Signal(signal)),
                None => self.signals.extend(signal.bounce().map(|(to, reply)| (to, reply, now))),
            }
        }
        let (mut all, mut refusal) = (Effects::default(), None);
        for (position, inputs) in inputs.into_iter().enumerate() {
            let command = command.take_if(|(to, _)| *to == position).map(|(_, input)| input);
            let loaded = &mut self.workflows[position];
            let is_due = earlier(loaded.state.wake_at, loaded.state.starved_since)
                .is_some_and(|at| at <= now);
            // The first is decided in every round, except in forecasts, which play very many.
            let is_asked = position == 0 && !self.rules.is_forecast();
            if !is_asked && inputs.is_empty() && command.is_none() && !is_due {
                continue;
            }
            self.store.deciding = loaded.id;
            let mut decision = Decision::new(loaded, &mut self.store, &self.rules, node, now);
            for input in inputs {
                // A report that comes too late is refused, and needs no answer.
                let _ = decision.apply(input)?;
            }
            if let Some(command) = command {
                refusal = decision.apply(command)?.err();
            }
            let mut effects = decision.settle()?;
            node.workers -=
                effects.actions.iter().filter(|it| matches!(it, Action::Start(_))).count();
            self.commit(position, &mut effects, now);
            all.append(effects);
        }
        // A wake-up that its run no longer has is dropped when it comes to the front.
        while let Some(&(at, run)) = self.wakes.first()
            && self.run(run).is_none_or(|run| run.wake_at != Some(at))
        {
            self.wakes.pop_first();
        }
        Ok((all, refusal))
    }

    /// Does what a store does with a decision.
    fn commit(&mut self, position: usize, effects: &mut Effects, now: Timestamp) {
        let id = self.workflows[position].id;
        effects.changes.iter().for_each(|change| self.store_change(id, change));
        for execution in effects.executions.iter().filter(|it| it.id.item.is_none()) {
            let output = execution.output.clone().filter(|output| !output.is_null());
            self.store.outputs.extend(output.map(|it| ((execution.id.run, execution.id.step), it)));
        }
        self.signals.extend(effects.signals.iter().map(|(to, it)| (to.clone(), it.clone(), now)));
        for woken in effects.wake.iter().filter(|woken| **woken != id) {
            self.workflows[*woken as usize - 1].state.wake_at = Some(now);
        }
        let (loaded, mut ended) = (&mut self.workflows[position], Vec::new());
        self.wakes.extend(loaded.changed().filter_map(|run| Some((run.wake_at?, run.id))));
        loaded.stored(|run| ended.push(run));
        for run in ended {
            if !self.store.ended.contains_key(&run.id) {
                effects.ended.push(run.id);
                self.fire_followers(position, &run, now);
                let date = run.date.filter(|date| run.is_success_for(*date));
                self.store.successes.extend(date.map(|date| ((id, date), Some(run.id))));
                self.store.ended.insert(run.id, run);
            }
        }
    }

    fn store_change(&mut self, id: WorkflowId, change: &Change) {
        let store = &mut self.store;
        match change {
            Change::Saved { revision, save } => {
                store.definitions.insert((id, *revision), save.workflow.clone());
            }
            Change::Copied { from, to, workflow } => {
                store.definitions.insert((id, *to), workflow.clone());
                let own = store.versions.range_mut((id, 0)..=(id, u32::MAX)).map(|(_, it)| it);
                own.filter(|it| *it == from).for_each(|it| *it = *to);
            }
            Change::Versioned { revision, version, .. } => {
                store.versions.insert((id, *version), *revision);
            }
            Change::Follows(triggers) => drop(self.followers.insert(id, triggers.clone())),
            Change::KeepOutputs { from, to, steps } => {
                for (earlier, step) in steps {
                    let kept = store.outputs.get(&(*from, *earlier)).cloned();
                    store.outputs.extend(kept.map(|output| ((*to, *step), output)));
                }
            }
            Change::SetState { date, values, .. } => {
                let saved = self.saved.entry(id).or_default();
                for (name, value) in values {
                    if saved.get(name).is_none_or(|(latest, _)| latest <= date) {
                        saved.insert(name.clone(), (*date, value.clone()));
                    }
                }
            }
            _ => {}
        }
    }

    fn fire_followers(&mut self, position: usize, run: &Run, now: Timestamp) {
        let state = &self.workflows[position].state;
        let name = &state.name;
        for (follower, triggers) in &self.followers {
            for (trigger, _) in triggers.iter().filter(|(_, after)| fires(after, state, run)) {
                let signal = Signal::fire(trigger, name, run, self.store.payload(name, run));
                let to = self.workflows[*follower as usize - 1].state.name.clone();
                self.signals.push((to, signal, now));
            }
        }
    }

    /// When the next decision is due.
    pub fn wake_at(&self) -> Option<Timestamp> {
        let workflows = self.workflows.iter().filter_map(|loaded| loaded.state.wake_at);
        let sent = self.signals.first().map(|(.., at)| *at);
        workflows.chain(self.wakes.first().map(|(at, _)| *at)).chain(sent).min()
    }

    /// Gives a step the outputs and the saved state that it reads.
    pub fn supply(&self, start: &mut Start) {
        let run = start.execution.run;
        let state = start.step().reads_state.then(|| self.saved_state(start.workflow_id).into());
        let items = |step| Ok::<_, Infallible>(self.store.flow.outputs(run, step));
        let Ok(()) =
            start.supply(|step| self.store.outputs.get(&(run, step)).cloned(), items, state);
    }

    /// A step's output, with those of its items put together.
    pub fn output(&self, run: RunId, step: usize) -> PackedOutput {
        match self.store.outputs.get(&(run, step)).cloned().unwrap_or_default() {
            output if output.is_of_items() => self.store.flow.outputs(run, step),
            output => output,
        }
    }

    pub fn saved_state(&self, workflow: WorkflowId) -> Values {
        let saved = self.saved.get(&workflow).into_iter().flatten();
        saved.map(|(name, (_, value))| (name.clone(), value.unpack())).collect()
    }

    pub fn items(&self) -> &MemoryFlowStore {
        &self.store.flow
    }

    pub fn run(&self, id: RunId) -> Option<&Run> {
        self.workflows[self.owner(id)?].run(id).or(self.store.ended.get(&id).map(|run| &**run))
    }

    /// Every run so far, ended ones first.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        let live = self.workflows.iter().flat_map(LoadedWorkflow::runs);
        self.store.ended.values().map(|run| &**run).chain(live.filter(|run| run.phase().is_some()))
    }

    /// A run's workflow, and the run's own version of it.
    pub fn workflow_of(&self, run: &Run) -> Option<(&LoadedWorkflow, &Arc<Workflow>)> {
        let loaded = &self.workflows[self.owner(run.id)?];
        Some((loaded, self.store.definitions.get(&(loaded.id, run.revision))?))
    }

    pub fn view(&self, run: &Run) -> Option<RunView> {
        self.workflow_of(run).map(|(loaded, definition)| run.view(definition, &loaded.state))
    }

    /// The definition that a workflow's new runs get.
    pub fn current(&self, loaded: &LoadedWorkflow) -> Option<&Arc<Workflow>> {
        self.store.definitions.get(&(loaded.id, loaded.state.current().revision))
    }

    pub(crate) fn definitions(
        &self,
        workflow: WorkflowId,
    ) -> impl Iterator<Item = (Revision, &Arc<Workflow>)> {
        let own = self.store.definitions.range((workflow, 0)..=(workflow, Revision::MAX));
        own.map(|((_, revision), definition)| (*revision, definition))
    }

    pub(crate) fn signals_for(&self, name: &str) -> impl Iterator<Item = &Signal> {
        self.signals.iter().filter(move |(to, ..)| to == name).map(|(_, signal, _)| signal)
    }

    /// Adds a workflow as a store has it, without its runs. Returns its id.
    pub(crate) fn restore(
        &mut self,
        state: WorkflowState,
        definitions: impl IntoIterator<Item = (Revision, Arc<Workflow>)>,
    ) -> WorkflowId {
        let position = self.position_or_new(&state.name);
        let id = self.workflows[position].id;
        self.store
            .definitions
            .extend(definitions.into_iter().map(|(revision, it)| ((id, revision), it)));
        let state = WorkflowState { queues: BTreeMap::new(), waits_for: None, ..state };
        if let Some(current) = self.store.definitions.get(&(id, state.current().revision)) {
            self.followers.insert(id, state.follows(current));
        }
        self.workflows[position] = LoadedWorkflow::new(id, state);
        id
    }

    /// Adds a run that has not ended, with the place that it holds in a group.
    pub(crate) fn restore_run(&mut self, workflow: WorkflowId, run: Run) {
        let (store, loaded) = (&mut self.store, &mut self.workflows[workflow as usize - 1]);
        store.owners.insert(run.id, workflow);
        store.last_run = store.last_run.max(run.id);
        if let Some(group) = &run.group {
            store.groups.entry(group.clone()).or_default().started += 1;
        }
        self.wakes.extend(run.wake_at.map(|at| (at, run.id)));
        loaded.put(Box::new(run));
        loaded.stored(drop);
    }

    pub(crate) fn restore_success(&mut self, workflow: WorkflowId, date: Date) {
        self.store.successes.insert((workflow, date), None);
    }

    pub(crate) fn restore_signal(&mut self, (to, signal): (String, Signal), now: Timestamp) {
        self.signals.push((to, signal, now));
    }

    pub(crate) fn flow(&mut self) -> &mut MemoryFlowStore {
        &mut self.store.flow
    }
}
