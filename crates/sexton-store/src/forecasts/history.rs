//! How long a workflow's recent runs and steps took.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use sexton_core::forecast::{History, Member};
use sexton_core::{ItemPhase, Outcome, Revision, Run, RunId, StepStatus, WorkflowId};
use sexton_workflow::Workflow;

use crate::runs::{RUN, read_run};
use crate::{Db, Result, params};

/// The most runs of one workflow that a history has.
const MAX_RUNS: usize = 2000;
/// Items are sampled from this many of the latest runs.
const RUNS_WITH_ITEMS: usize = 3;
/// Past this many histories, the cache starts afresh.
const MAX_CACHED: usize = 10_000;

/// An ended run, with the time that each step took which succeeded or was skipped in it.
pub struct TimedRun {
    pub run: Run,
    /// Its own version.
    pub definition: Arc<Workflow>,
    pub steps: Vec<(usize, StepStatus, SignedDuration)>,
}

/// Each history with the serial of its workflow's state, and the time from which it is complete.
#[derive(Default)]
pub struct HistoryCache(HashMap<WorkflowId, (i64, Timestamp, Arc<History>)>);

impl HistoryCache {
    pub(super) fn get(
        &mut self,
        db: &mut Db,
        member: &Member,
        serial: i64,
        since: Timestamp,
    ) -> Result<Arc<History>> {
        let is_current = |(known, from, history): &&(i64, Timestamp, Arc<History>)| {
            *known == serial && (*from <= since || !history.may_lack(since))
        };
        if let Some((.., history)) = self.0.get(&member.id).filter(is_current) {
            return Ok(history.clone());
        }
        if self.0.len() >= MAX_CACHED && !self.0.contains_key(&member.id) {
            self.0.clear();
        }
        let history = Arc::new(db.history(member, since)?);
        self.0.insert(member.id, (serial, since, history.clone()));
        Ok(history)
    }
}

/// A workflow's versions, each read once.
pub(super) struct Definitions<'a> {
    member: &'a Member,
    pub others: Vec<(Revision, Arc<Workflow>)>,
}

impl<'a> Definitions<'a> {
    pub fn of(member: &'a Member) -> Self {
        Self { member, others: Vec::new() }
    }

    pub fn get(&mut self, db: &mut Db, revision: Revision) -> Result<Arc<Workflow>> {
        Ok(match self.others.iter().find(|(known, _)| *known == revision) {
            _ if revision == self.member.state.current().revision => self.member.current.clone(),
            Some((_, definition)) => definition.clone(),
            None => {
                self.others.push_mut((revision, db.definition(self.member.id, revision)?)).1.clone()
            }
        })
    }
}

impl Db {
    /// Newest first.
    fn ended_runs(
        &mut self,
        workflow: WorkflowId,
        since: Timestamp,
        most: usize,
    ) -> Result<Vec<Run>> {
        // Ordering by `line` too keeps the database on the workflow's own index.
        let sql = format!(
            "SELECT {RUN} FROM runs WHERE workflow_id = $1 AND scheduled_for >= $2 AND phase IS NULL AND listed = 1
             ORDER BY scheduled_for DESC, line DESC LIMIT $3"
        );
        self.all(&sql, &params![workflow, since, most], read_run)
    }

    /// A workflow's latest ended runs, oldest first.
    pub fn timed_runs(&mut self, member: &Member, most: usize) -> Result<Vec<TimedRun>> {
        let runs = self.ended_runs(member.id, Timestamp::UNIX_EPOCH, most)?;
        let ids: Vec<_> = runs.iter().map(|run| run.id).collect();
        // What a rerun has kept, or somebody has marked as done, took no time in that run.
        let sql = "SELECT run_id, step, status, ended_at - started_at FROM executions WHERE run_id = ANY($1)
            AND number > 0 AND status IN ('succeeded', 'skipped') AND coalesce(reason, '') <> $2";
        let mut steps: HashMap<RunId, Vec<_>> = HashMap::default();
        if !ids.is_empty() {
            self.each(sql, &params![&*ids, Outcome::MARKED_DONE], |row| {
                let step = (row.get(1)?, row.parse(2)?, SignedDuration::from_micros(row.get(3)?));
                steps.entry(row.get(0)?).or_default().push(step);
                Ok(())
            })?;
        }
        let mut definitions = Definitions::of(member);
        let timed = runs.into_iter().rev().map(|run| {
            let steps = steps.remove(&run.id).unwrap_or_default();
            Ok(TimedRun { definition: definitions.get(self, run.revision)?, steps, run })
        });
        timed.collect()
    }

    fn history(&mut self, member: &Member, since: Timestamp) -> Result<History> {
        let (mut history, timed) = (History::default(), self.timed_runs(member, History::RUNS)?);
        for (age, TimedRun { run, definition, steps }) in (0..timed.len()).rev().zip(&timed) {
            history.add_run(run, definition, &member.state);
            for (step, status, length) in steps.iter().filter(|_| run.monitor.is_none()) {
                history.add_execution(&definition.steps[*step], false, *status, *length);
            }
            let lists = run
                .steps
                .iter()
                .enumerate()
                .filter(|(_, it)| it.items.is_some() && age < RUNS_WITH_ITEMS);
            for (step, _) in lists {
                let items = self.items(
                    (run.id, step),
                    &[ItemPhase::Done],
                    None,
                    History::ITEMS / RUNS_WITH_ITEMS,
                )?;
                for last in items.items.iter().filter_map(|item| item.tries.last()) {
                    let length = last.ended_at.duration_since(last.started_at);
                    history.add_execution(&definition.steps[step], true, last.status, length);
                }
            }
        }
        if history.may_lack(since) {
            let mut definitions = Definitions::of(member);
            for run in self.ended_runs(member.id, since, MAX_RUNS)? {
                history.add_old_run(&run, &*definitions.get(self, run.revision)?, &member.state);
            }
        }
        Ok(history)
    }
}
