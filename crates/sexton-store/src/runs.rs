//! Reading runs.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use sexton_core::{ExecutionId, Run, RunId, RunView, StepStatus, WorkflowId};
use sexton_workflow::{Output, Status, Workflow};

use crate::sql::Filter;
use crate::{Db, Page, Result, StoredWorkflow, params};

#[derive(Clone, Debug)]
pub struct StoredRun {
    pub run: Run,
    /// What the run runs.
    pub definition: Arc<Workflow>,
    pub workflow: Arc<StoredWorkflow>,
}

impl StoredRun {
    pub fn view(&self) -> RunView {
        self.run.view(&self.definition, &self.workflow.state)
    }
}

#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    pub workflow: Option<String>,
    pub project: Option<String>,
    pub trigger: Option<String>,
    /// Any of these; with none, all.
    pub statuses: Vec<Status>,
    /// Bounds on `scheduled_for`; `until` is exclusive.
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Part of the workflow's name.
    pub search: Option<String>,
    /// Also the probes that worked.
    pub probes: bool,
}

impl RunFilter {
    fn on_workflows(&self) -> Filter<'_> {
        let mut filter = Filter::default();
        filter.and_if("w.project = ?", self.project.as_ref());
        filter.and_contains("w.name", self.search.as_deref());
        filter
    }
}

/// A run's place in a list, which is in order of `scheduled_for`, newest first.
pub type RunCursor = (Timestamp, RunId);

/// An execution that has ended.
#[derive(Clone, Debug)]
pub struct StoredExecution {
    pub id: ExecutionId,
    pub attempt: u32,
    pub status: StepStatus,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub output: Option<Output>,
}

impl Db {
    pub fn run(&mut self, id: RunId) -> Result<Option<StoredRun>> {
        Ok(self.runs_by_id(&[id])?.pop())
    }

    /// In the order given, without those that do not exist.
    pub fn runs_by_id(&mut self, ids: &[RunId]) -> Result<Vec<StoredRun>> {
        let mut runs: HashMap<_, _> =
            self.bare_runs(ids)?.into_iter().map(|found| (found.1.id, found)).collect();
        let owners: Vec<_> = runs.values().map(|(workflow, _)| *workflow).collect();
        let owners: HashMap<_, _> = self
            .workflows_by_id(&owners)?
            .into_iter()
            .map(|found| (found.id, Arc::new(found)))
            .collect();
        let mut definitions = HashMap::default();
        let mut found = Vec::new();
        for (owner, run) in ids.iter().filter_map(|id| runs.remove(id)) {
            let Some(workflow) = owners.get(&owner).cloned() else { continue };
            let definition = match definitions.entry((owner, run.revision)) {
                _ if run.revision == workflow.state.current().revision => workflow.current.clone(),
                Entry::Occupied(kept) => Arc::clone(kept.get()),
                Entry::Vacant(place) => place.insert(self.definition(owner, run.revision)?).clone(),
            };
            found.push(StoredRun { run, definition, workflow });
        }
        Ok(found)
    }

    pub(crate) fn bare_runs(&mut self, ids: &[RunId]) -> Result<Vec<(WorkflowId, Run)>> {
        self.all("SELECT workflow_id, body FROM runs WHERE id = ANY($1)", &params![ids], |row| {
            Ok((row.get(0)?, row.json(1)?))
        })
    }

    pub fn runs(
        &mut self,
        wanted: &RunFilter,
        after: Option<RunCursor>,
        limit: usize,
    ) -> Result<Page<StoredRun, RunCursor>> {
        // Each status and workflow has its own stretch of an index, so each is asked for apart and
        // the answers are merged.
        let mut places = Vec::new();
        let statuses = wanted.statuses.iter().copied().map(Some);
        let statuses: Vec<_> = statuses.chain(wanted.statuses.is_empty().then_some(None)).collect();
        let few = self.few_workflows(wanted)?;
        let workflows = few.map_or(vec![None], |few| few.into_iter().map(Some).collect());
        for workflow in workflows {
            for status in &statuses {
                places.extend(self.run_places(wanted, workflow, *status, after, limit + 1)?);
            }
        }
        places.sort_unstable_by(|a, b| b.cmp(a));
        places.dedup();
        let Page { items, next } = Page::of(places, limit, |last| *last);
        let ids: Vec<_> = items.into_iter().map(|(_, id)| id).collect();
        Ok(Page { items: self.runs_by_id(&ids)?, next })
    }

    /// The workflows that a filter selects, unless they are so many that their runs are common.
    fn few_workflows(&mut self, wanted: &RunFilter) -> Result<Option<Vec<WorkflowId>>> {
        const FEW: usize = 32;
        let mut filter = wanted.on_workflows();
        filter.and_if("w.name = ?", wanted.workflow.as_ref());
        if filter.params.is_empty() {
            return Ok(None);
        }
        let sql = format!("SELECT w.id FROM workflows w WHERE {filter} LIMIT {}", FEW + 1);
        Ok(Some(self.all(&sql, &filter.params, |row| row.get(0))?).filter(|ids| ids.len() <= FEW))
    }

    fn run_places(
        &mut self,
        wanted: &RunFilter,
        workflow: Option<WorkflowId>,
        status: Option<Status>,
        after: Option<RunCursor>,
        limit: usize,
    ) -> Result<Vec<RunCursor>> {
        let mut filter = wanted.on_workflows();
        filter.and_if("r.workflow_id = ?", workflow);
        filter.and_if("r.trigger_id = ?", wanted.trigger.as_ref());
        filter.and_if("r.scheduled_for >= ?", wanted.from);
        filter.and_if("r.scheduled_for < ?", wanted.until);
        if let Some((at, id)) = after {
            let (at, id) = (filter.param(at), filter.param(id));
            filter.and(format!(
                "r.scheduled_for <= {at} AND (r.scheduled_for < {at} OR r.id < {id})"
            ));
        }
        if !wanted.probes {
            filter.and("r.listed = 1");
        }
        const INDEXED: &str = "r.status <> 'succeeded' AND r.status <> 'running'";
        const HELD: &str = "(r.phase = 1 AND w.hold IS NOT NULL)";
        match status {
            None => {}
            Some(Status::Succeeded) => filter.and("r.status = 'succeeded'"),
            // The list is small, and is best sorted afterwards.
            Some(Status::Running) => {
                filter.and("r.id IN (SELECT id FROM runs WHERE phase >= 3 AND status = 'running')")
            }
            Some(Status::Paused) => {
                filter.and(format!("{INDEXED} AND r.status = 'queued' AND {HELD}"))
            }
            Some(Status::Queued) => {
                filter.and(format!("{INDEXED} AND r.status = 'queued' AND NOT {HELD}"))
            }
            Some(status) => {
                filter.and_if(&format!("{INDEXED} AND r.status = ?"), Some(<&str>::from(status)))
            }
        }
        let most = filter.param(limit);
        let sql = format!(
            "SELECT r.scheduled_for, r.id FROM runs r CROSS JOIN workflows w
             WHERE w.id = r.workflow_id AND w.name IS NOT NULL AND {filter}
             ORDER BY r.scheduled_for DESC, r.id DESC LIMIT {most}"
        );
        self.all(&sql, &filter.params, |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// In order of their starts.
    pub fn executions(&mut self, run: RunId) -> Result<Vec<StoredExecution>> {
        let sql =
            "SELECT step, number, attempt, status, started_at, ended_at, reason, message, output
            FROM executions WHERE run_id = $1 ORDER BY started_at, step, number";
        self.all(sql, &params![run], |row| {
            Ok(StoredExecution {
                id: ExecutionId { run, step: row.get(0)?, number: row.get(1)? },
                attempt: row.get(2)?,
                status: row.parse(3)?,
                started_at: row.get(4)?,
                ended_at: row.get(5)?,
                reason: row.get(6)?,
                message: row.get(7)?,
                output: row.get::<Option<&str>>(8)?.map(serde_json::from_str).transpose()?,
            })
        })
    }

    /// How many of a trigger's slots in a range have a run that succeeded.
    pub fn succeeded_slots(
        &mut self,
        workflow: WorkflowId,
        trigger: &str,
        from: Timestamp,
        until: Timestamp,
    ) -> Result<u64> {
        let sql = "SELECT count(DISTINCT scheduled_for) FROM runs WHERE workflow_id = $1 AND trigger_id = $2
            AND scheduled_for >= $3 AND scheduled_for < $4 AND status = 'succeeded' AND (slot IS NOT NULL OR line % 4 = 1)";
        Ok(self.one(sql, &params![workflow, trigger, from, until], |row| row.get(0))?.unwrap_or(0))
    }

    /// The ids of the runs that have started and not ended.
    pub fn started_runs(&mut self) -> Result<Vec<RunId>> {
        self.all("SELECT id FROM runs WHERE phase >= 3", &[], |row| row.get(0))
    }
}
