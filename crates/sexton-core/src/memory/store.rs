//! The [`DecisionStore`] of workflows that are kept in memory.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use sexton_workflow::{PackedJson, PackedOutput, Workflow};

use super::MemoryFlowStore;
use crate::{
    Account, DecisionStore, FlowStore, Group, Phase, QueueId, Revision, Run, RunData, RunId,
    Unavailable, WorkflowId, WorkflowState, payload,
};

#[derive(Debug, Default)]
pub(super) struct MemoryStore {
    pub ids: HashMap<String, WorkflowId>,
    /// The workflow of each run.
    pub owners: HashMap<RunId, WorkflowId>,
    pub last_run: RunId,
    /// The outputs of steps that are not null.
    pub outputs: HashMap<(RunId, usize), PackedOutput>,
    /// The workflow that is being decided.
    pub deciding: WorkflowId,
    pub ended: BTreeMap<RunId, Box<Run>>,
    /// With no run for a success from before a forecast began.
    pub successes: HashMap<(WorkflowId, Date), Option<RunId>>,
    pub definitions: BTreeMap<(WorkflowId, Revision), Arc<Workflow>>,
    pub versions: BTreeMap<(WorkflowId, u32), Revision>,
    pub groups: BTreeMap<String, Group>,
    pub accounts: Vec<Account>,
    pub flow: MemoryFlowStore,
}

impl MemoryStore {
    /// For a run that has ended, whose view no longer depends on its workflow's state.
    pub fn payload(&self, workflow: &str, run: &Run) -> PackedJson {
        let Some(definition) = self.definitions.get(&(self.ids[workflow], run.revision)) else {
            return serde_json::Value::Null.into();
        };
        let outputs = definition.outputs_step().and_then(|step| self.outputs.get(&(run.id, step)));
        payload(&run.view(definition, &WorkflowState::named(workflow)), outputs.cloned())
    }
}

impl DecisionStore for MemoryStore {
    fn next_run_id(&mut self) -> Result<RunId, Unavailable> {
        self.last_run += 1;
        self.owners.insert(self.last_run, self.deciding);
        Ok(self.last_run)
    }

    fn run(&mut self, workflow: WorkflowId, id: RunId) -> Result<Option<Run>, Unavailable> {
        let own = self.ended.get(&id).filter(|_| self.owners[&id] == workflow);
        Ok(own.map(|run| (**run).clone()))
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

    fn success(&mut self, workflow: &str, date: Date) -> Result<Option<PackedJson>, Unavailable> {
        let found = self.ids.get(workflow).and_then(|id| self.successes.get(&(*id, date)));
        Ok(found.map(|run| match run.and_then(|id| self.ended.get(&id)) {
            Some(run) => self.payload(workflow, run),
            None => serde_json::json!({ "workflow": workflow, "date": date }).into(),
        }))
    }

    fn flow(&mut self) -> &mut dyn FlowStore {
        &mut self.flow
    }

    fn definition(
        &mut self,
        workflow: WorkflowId,
        revision: Revision,
    ) -> Result<Arc<Workflow>, Unavailable> {
        let missing = || Unavailable(format!("revision {revision} was never saved").into());
        self.definitions.get(&(workflow, revision)).cloned().ok_or_else(missing)
    }

    fn revision_of(
        &mut self,
        workflow: WorkflowId,
        version: u32,
    ) -> Result<Option<Revision>, Unavailable> {
        Ok(self.versions.get(&(workflow, version)).copied())
    }

    fn group(&mut self, name: &str) -> Result<&mut Group, Unavailable> {
        Ok(self.groups.entry(name.to_owned()).or_default())
    }

    fn accounts(&mut self, _: &str) -> Result<Vec<&mut Account>, Unavailable> {
        Ok(self.accounts.iter_mut().collect())
    }
}
