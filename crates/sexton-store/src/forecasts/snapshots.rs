//! Reads the workflows that a forecast plays. Call it all inside [`Db::consistently`].

use std::sync::Arc;

use foldhash::HashMap;
use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use sexton_core::forecast::{DeadlineRecord, Member, WorkflowSnapshot, gather, history_since};
use sexton_core::{ItemPhase, Phase, Signal, WorkflowId};
use sexton_workflow::Projects;

use super::HistoryCache;
use super::history::Definitions;
use crate::db::Filter;
use crate::runs::dates::around;
use crate::runs::{RUN, read_run};
use crate::workflows::members;
use crate::{Db, Result, StoredWorkflow, params};

/// The most runs of one workflow that a forecast takes over, those that have started first.
const MAX_ACTIVE: usize = 1000;
/// The most ended runs of one workflow and date that are read for a plan.
const MAX_OF_A_DATE: usize = 200;

fn readable(stored: Vec<StoredWorkflow>) -> Vec<Member> {
    let stored = stored.into_iter().filter(|it| it.unreadable.is_none() && !it.state.deleting);
    stored.map(|StoredWorkflow { id, state, current, .. }| Member { id, state, current }).collect()
}

impl Db {
    /// The workflows that have a deadline, or with `has_deadline` false the first of the others.
    pub fn workflows_to_plan(
        &mut self,
        has_deadline: bool,
        projects: &Projects,
        most: usize,
    ) -> Result<Vec<WorkflowId>> {
        let mut filter = Filter::default();
        filter.and(if has_deadline {
            "has_deadline = 1"
        } else {
            "has_deadline = 0 AND name > ''"
        });
        filter.and_in("project", projects);
        let (order, most) = (if has_deadline { "id" } else { "name" }, filter.param(most));
        let sql = format!("SELECT id FROM workflows WHERE {filter} ORDER BY {order} LIMIT {most}");
        self.all(&sql, &filter.params, |row| row.get(0))
    }

    /// These workflows with all that is on their way, in sets that do not affect each other.
    pub fn gather(&mut self, seeds: &[WorkflowId]) -> Result<Vec<Vec<Member>>> {
        let sql = "SELECT name, links FROM workflows WHERE links <> ''";
        let tagged = self.all(sql, &[], |row| Ok((row.get(0)?, members(row.get(1)?).collect())))?;
        let seeds = readable(self.workflows_by_id(seeds)?);
        gather(seeds, &tagged, |names| self.workflows_by_name(names).map(readable))
    }

    /// Takes a snapshot of each set. With a `date`, the histories have all the runs for it. A set that
    /// cannot be read gives its error, and does not keep the others from being read.
    pub fn snapshots(
        &mut self,
        sets: Vec<Vec<Member>>,
        deadlines: Vec<(WorkflowId, DeadlineRecord)>,
        (last_look, date): (Timestamp, Option<Date>),
        cache: &mut HistoryCache,
    ) -> Result<Vec<Result<Vec<WorkflowSnapshot>>>> {
        let ids: Vec<_> = sets.iter().flatten().map(|member| member.id).collect();
        let sql = "SELECT id, serial FROM states WHERE id = ANY($1)";
        let serials = self.all(sql, &params![&*ids], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let serials: HashMap<WorkflowId, i64> = serials.into_iter().collect();
        let sql = "SELECT workflow_id, body FROM signals WHERE node_id IS NULL AND workflow_id = ANY($1) ORDER BY id LIMIT 10000";
        let mut signals = by_workflow(
            self.all(sql, &params![&*ids], |row| Ok((row.get(0)?, row.json::<Signal>(1)?)))?,
        );
        let (mut deadlines, nodes) = (by_workflow(deadlines), self.nodes()?);
        let mut snapshot = |db: &mut Self, set: Vec<Member>| {
            let bare = |member: Member| WorkflowSnapshot {
                definitions: Vec::new(),
                active: Vec::new(),
                signals: signals.remove(&member.id).unwrap_or_default(),
                history: Arc::default(),
                has_node: nodes.iter().any(|(_, node, _)| node.serves(&member.state.runs_on)),
                deadlines: deadlines.remove(&member.id).unwrap_or_default(),
                member,
            };
            let mut set: Vec<_> = set.into_iter().map(bare).collect();
            let since = history_since(&set, last_look);
            for it in &mut set {
                it.history = cache.get(db, &it.member, serials[&it.member.id], since)?;
                db.add_runs(it, date)?;
            }
            Ok(set)
        };
        Ok(sets.into_iter().map(|set| snapshot(self, set)).collect())
    }

    fn add_runs(&mut self, snapshot: &mut WorkflowSnapshot, date: Option<Date>) -> Result<()> {
        let WorkflowSnapshot { member, active, history, .. } = snapshot;
        let mut definitions = Definitions::of(member);
        let sql = format!(
            "SELECT {RUN} FROM runs WHERE phase = $1 AND workflow_id = $2 ORDER BY phase, workflow_id, line, id LIMIT $3"
        );
        for phase in Phase::ALL.into_iter().rev().filter(|it| member.state.count(&[*it]) > 0) {
            active.extend(self.all(
                &sql,
                &params![phase as i64, member.id, MAX_ACTIVE - active.len()],
                read_run,
            )?);
        }
        for run in active.iter_mut() {
            definitions.get(self, run.revision)?;
            for (step, count) in run.active_items() {
                run.load_items(step, self.open_items(run.id, step, ItemPhase::Active, count)?);
            }
        }
        // A template may give a run a date that lies some days after its slot.
        let earliest = |date| {
            around(date)
                .start
                .saturating_sub(SignedDuration::from_hours(7 * 24))
                .unwrap_or_default()
        };
        if let Some(date) = date.filter(|date| history.may_lack(earliest(*date))) {
            for run in self.ended_runs_for(member.id, date, None, MAX_OF_A_DATE)? {
                Arc::make_mut(history).add_old_run(
                    &run,
                    &*definitions.get(self, run.revision)?,
                    &member.state,
                );
            }
        }
        snapshot.definitions = definitions.others;
        Ok(())
    }
}

fn by_workflow<T>(all: Vec<(WorkflowId, T)>) -> HashMap<WorkflowId, Vec<T>> {
    let mut grouped: HashMap<_, Vec<_>> = HashMap::default();
    all.into_iter().for_each(|(workflow, it)| grouped.entry(workflow).or_default().push(it));
    grouped
}
