//! Runs that repeat others, and the steps that must not be repeated.

use foldhash::HashMap;
use sexton_core::{Origin, Revision, Run, WorkflowId};
use sexton_workflow::{Status, Workflow};

use super::{RUN, read_run};
use crate::{Db, Result, params};

/// The most later runs of one slot that are read.
const MAX_REPEATS: usize = 1000;

impl Db {
    /// The reruns of a run and of those, and the backfills of its slot, oldest first.
    pub fn repeats_of(&mut self, workflow: WorkflowId, run: &Run) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT {RUN} FROM runs WHERE workflow_id = $1 AND scheduled_for = $2 AND id + 0 > $3 LIMIT {MAX_REPEATS}"
        );
        let mut later = self.all(&sql, &params![workflow, run.scheduled_for, run.id], read_run)?;
        later.retain(|other| other.repeats(run));
        later.sort_by_key(|other| other.id);
        Ok(later)
    }

    /// The latest of those that has taken the run's place: it has succeeded, is under way, or has
    /// failed in its turn.
    pub fn successor_of(&mut self, workflow: WorkflowId, run: &Run) -> Result<Option<Run>> {
        let counts = |it: &Run| {
            it.status == Status::Succeeded || it.status.is_dead_letter() || !it.status.is_ended()
        };
        let later = self.repeats_of(workflow, run)?.into_iter().filter(counts);
        Ok(later.max_by_key(|it| (it.status == Status::Succeeded, it.id)))
    }

    pub(crate) fn add_begun(
        &mut self,
        workflow: WorkflowId,
        origin: Origin,
        run: &Run,
        step: &str,
    ) -> Result<()> {
        let sql = "INSERT INTO begun_steps VALUES ($1, $2, $3, $4, $5, $6)
            ON CONFLICT (workflow_id, origin, step) DO UPDATE SET run_id = excluded.run_id";
        let values =
            params![workflow, origin.0, step, run.id, run.trigger.as_ref(), run.scheduled_for];
        self.execute(sql, &values).map(drop)
    }

    /// Fills `begun_steps` from the runs of format 1. What cannot be read is passed over.
    pub(crate) fn find_begun_steps(&mut self) -> Result<()> {
        let sql = r#"SELECT workflow_id, revision, body FROM definitions WHERE body LIKE '%"at_most_once":true%'"#;
        let mut workflows: HashMap<WorkflowId, HashMap<Revision, Workflow>> = HashMap::default();
        self.each(sql, &[], |row| {
            let definition = row.json(2).ok().zip(row.get(1).ok());
            workflows
                .entry(row.get(0)?)
                .or_default()
                .extend(definition.map(|(it, revision)| (revision, it)));
            Ok(())
        })?;
        let sql = format!("SELECT {RUN} FROM runs WHERE workflow_id = $1 ORDER BY id");
        for (workflow, definitions) in workflows {
            let mut origins = HashMap::default();
            for run in self
                .all(&sql, &params![workflow], |row| Ok(read_run(row).ok()))?
                .into_iter()
                .flatten()
            {
                // Reruns did not inherit their origins then.
                let first =
                    run.rerun_of.and_then(|id| origins.get(&id).copied()).unwrap_or(run.origin());
                origins.insert(run.id, first);
                let steps = definitions
                    .get(&run.revision)
                    .into_iter()
                    .flat_map(|it| &it.steps)
                    .zip(run.steps.iter());
                for (step, _) in steps.filter(|(step, state)| {
                    step.at_most_once && state.has_executed() && run.monitor.is_none()
                }) {
                    self.add_begun(workflow, first, &run, &step.id)?;
                    self.add_begun(workflow, run.origin(), &run, &step.id)?;
                }
            }
        }
        Ok(())
    }
}
