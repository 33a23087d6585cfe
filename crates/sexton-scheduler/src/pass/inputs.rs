//! The first part of a pass: requests, signals, and runs whose time has come.

use foldhash::HashMap;
use sexton_core::{Action, Grant, Input, RunId, Signal, WorkflowId};
use sexton_store::{Error, NodeSignal, Result, SignalId};

use super::Work;
use crate::{Address, PassScope, Request};

/// Where an input comes from. A decision takes its inputs in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// By position in the batch.
    Report(usize),
    Wake(RunId),
    Signal(SignalId),
    Command(usize),
}

impl Work<'_> {
    /// Decides the workflows that have a request, a signal or a run whose time has come.
    pub(super) fn take_inputs(&mut self, runs_due: bool) -> Result<()> {
        let mut inputs = self.address_requests()?;
        let asked: Vec<_> = inputs.iter().map(|(workflow, _)| *workflow).collect();
        let locked = self.store.db.lock_states(&asked)?;
        self.open(&locked)?;
        let handed_over = if runs_due { self.take_node_signals()? } else { Vec::new() };
        let mut signals = HashMap::default();
        if runs_due && matches!(self.batch.scope, PassScope::Workers | PassScope::All) {
            signals = self.find_due_inputs(handed_over, &mut inputs)?;
        }
        inputs.sort_unstable();
        self.load_runs(&inputs, &signals)?;
        let is_new_run =
            |(_, source): &&(_, Source)| matches!(source, Source::Command(_) | Source::Signal(_));
        self.store.expect_runs(inputs.iter().filter(is_new_run).count());
        for group in inputs.chunk_by(|a, b| a.0 == b.0) {
            let requests = self.batch.requests;
            let inputs = group.iter().filter_map(|(_, source)| match *source {
                Source::Report(position) => Some((None, requests[position].input.clone())),
                Source::Command(position) => {
                    Some((Some(position), requests[position].input.clone()))
                }
                Source::Wake(run) => Some((None, Input::Wake(run))),
                Source::Signal(id) => Some((None, signals.remove(&id)?)),
            });
            self.decide(group[0].0, self.node.workers, inputs)?;
        }
        Ok(())
    }

    /// Finds each request's workflow, and makes a row for one that is saved for the first time.
    fn address_requests(&mut self) -> Result<Vec<(WorkflowId, Source)>> {
        let requests = self.batch.requests;
        let names = |saves_only: bool| {
            let wanted = requests
                .iter()
                .filter(|request| !saves_only || matches!(request.input.inner(), Input::Save(_)));
            let mut names: Vec<&str> =
                wanted.filter_map(|request| Some(&*request.as_command()?.workflow)).collect();
            names.sort_unstable();
            names.dedup();
            names
        };
        let ids = self.store.db.workflow_ids(&names(false), &names(true))?;
        let address = |(position, request): (usize, &Request)| match &request.to {
            Address::Report(workflow) => (*workflow, Source::Report(position)),
            // No workflow has the id 0, so the command is refused like one for a deleted workflow.
            Address::Command(command) => {
                (ids.get(&command.workflow).copied().unwrap_or(0), Source::Command(position))
            }
        };
        Ok(requests.iter().enumerate().map(address).collect())
    }

    /// Takes the stops and grants that other nodes have decided for this node's steps. Returns the
    /// runs that they have handed over.
    fn take_node_signals(&mut self) -> Result<Vec<(WorkflowId, RunId)>> {
        let (node, mut handed_over) = (self.node.id, Vec::new());
        for (workflow, signal) in self.store.db.take_node_signals(node)? {
            let action = match signal {
                NodeSignal::Stop(execution) => Action::Stop { execution, node },
                NodeSignal::Grant(execution, output_tokens, caps_cost) => {
                    Action::Grant { execution, node, grant: Grant { output_tokens, caps_cost } }
                }
                NodeSignal::HandOver(run) => {
                    handed_over.push((workflow, run));
                    continue;
                }
            };
            self.pending.actions.push((workflow, action));
        }
        Ok(handed_over)
    }

    /// Adds the due runs and signals of the workflows that no other node is deciding. Returns the
    /// input of each of those signals.
    fn find_due_inputs(
        &mut self,
        handed_over: Vec<(WorkflowId, RunId)>,
        inputs: &mut Vec<(WorkflowId, Source)>,
    ) -> Result<HashMap<SignalId, Input>> {
        let (db, now) = (&mut *self.store.db, self.batch.now);
        let mut signals = db.due_signals(now, self.room.div_ceil(2))?;
        let mut runs = db.due_runs(now, self.room - signals.len())?;
        runs.extend(handed_over);
        let workflows = Vec::from_iter(signals.iter().chain(&runs).map(|(workflow, _)| *workflow));
        let (locked, open_before) = (db.try_lock_states(&workflows)?, self.cache.open.len());
        self.open(&locked)?;
        self.room = self.room.saturating_sub(self.cache.open.len() - open_before);
        let unopened = signals.iter().filter(|(workflow, _)| !self.cache.is_open(*workflow));
        let unopened: Vec<_> = unopened.map(|(_, id)| *id).collect();
        if !unopened.is_empty() {
            // Their senders would otherwise wait for ever.
            let stray = self.store.db.take_stray_signals(&unopened)?;
            self.pending.signals.extend(stray.iter().filter_map(Signal::bounce));
        }
        for found in [&mut signals, &mut runs] {
            found.retain(|(workflow, _)| self.cache.is_open(*workflow));
        }
        inputs.extend(runs.iter().map(|(workflow, run)| (*workflow, Source::Wake(*run))));
        inputs.extend(signals.iter().map(|(workflow, id)| (*workflow, Source::Signal(*id))));

        // Read under the lock, as another node may have taken them since.
        let taken =
            self.store.db.take_signals(&Vec::from_iter(signals.iter().map(|(_, id)| *id)))?;
        Ok(taken.into_iter().map(|(id, signal)| (id, Input::Signal(signal))).collect())
    }

    /// Reads in one query the runs that the inputs are about.
    fn load_runs(
        &mut self,
        inputs: &[(WorkflowId, Source)],
        signals: &HashMap<SignalId, Input>,
    ) -> Result<()> {
        let missing = inputs.iter().filter_map(|(workflow, source)| {
            let run = match source {
                Source::Report(position) | Source::Command(position) => {
                    self.batch.requests[*position].input.run()?
                }
                Source::Wake(run) => *run,
                Source::Signal(id) => signals.get(id)?.run()?,
            };
            self.cache.entries.get(workflow)?.loaded.run(run).is_none().then_some(run)
        });
        let missing: Vec<_> = missing.collect();
        if !missing.is_empty() {
            let found = match self.store.db.bare_runs(&missing) {
                // Each decision then reads its own, so that only the right workflow is blamed.
                Err(Error::Unreadable(_)) => Vec::new(),
                found => found?,
            };
            for (workflow, run) in found {
                if let Some(entry) = self.cache.open_entry(workflow) {
                    entry.loaded.load(run);
                }
            }
        }
        Ok(())
    }
}
