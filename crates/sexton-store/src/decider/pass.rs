//! One transaction: choosing the work, and asking the core.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_core::{
    Action, Decision, ExecutionId, Grant, Input, Node, Refusal, Roster, RunId, WorkflowId, earlier,
};

use super::archive::Stored;
use super::cache::{Cache, Locked};
use super::changes::{Screened, screen};
use super::write::Pending;
use super::{Address, Answer, Appetite, Batch, Decider, Outlook, Pass};
use crate::sql::Filter;
use crate::{Db, Error, Result, Settings, StoredWorkflow, params};

/// What one transaction owes a workflow that it has not locked, or another node.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Signal {
    Fire { trigger: String, payload: Arc<Value> },
    Stop(ExecutionId),
    Grant(ExecutionId, u64),
}

/// An input on its way to a workflow. At one instant they are taken in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// By position in the batch.
    Report(usize),
    Wake(RunId),
    Signal(i64),
    Command(usize),
}

struct Work<'a> {
    batch: &'a Batch<'a>,
    settings: &'a Settings,
    archive: Stored<'a>,
    cache: &'a mut Cache,
    blame: &'a mut Vec<WorkflowId>,
    node: Node<'a>,
    pending: Pending,
    /// By position in the batch.
    answers: Vec<(usize, Result<Answer, Refusal>)>,
}

/// The condition that a node has every label in a workflow's `runs_on`.
fn can_serve<'a>(filter: &mut Filter<'a>, labels: &[String]) -> String {
    format!("starved_since IS NOT NULL AND {}", crate::nodes::has_labels(filter, labels))
}

impl Decider {
    pub(super) fn work(
        &mut self,
        db: &mut Db,
        batch: &Batch<'_>,
        blame: &mut Vec<WorkflowId>,
    ) -> Result<Pass> {
        let (epoch, followed, outlook) = self.look(db)?;
        let settings = self.store.settings_at(db, epoch)?;
        let is_due = |at: Option<Timestamp>| at.is_some_and(|at| at <= batch.now);
        let passive = batch.appetite == Appetite::Passive;
        let node = Node {
            id: self.node,
            labels: &self.info.labels,
            workers: if passive { 0 } else { batch.workers },
            // While others wait, a freed worker goes to the next step of its run or else to them.
            takes_new_runs: !is_due(outlook.workflows) && outlook.starved.is_none(),
            passive,
        };
        let archive = Stored::new(db, &settings);
        let (pending, answers) = Default::default();
        let mut work = Work {
            batch,
            settings: &settings,
            archive,
            cache: &mut self.cache,
            blame,
            node,
            pending,
            answers,
        };
        work.take_inputs(is_due(outlook.runs))?;
        if matches!(batch.appetite, Appetite::Workers | Appetite::All) {
            work.take_due(is_due(outlook.workflows), outlook.starved.is_some())?;
            work.take_woken()?;
        }

        let Work { mut archive, cache, pending, mut answers, .. } = work;
        let worked = !cache.open.is_empty() || !batch.logs.is_empty() || !pending.is_empty();
        let mut pass = Pass { worked, wrote: worked || batch.renew, outlook, ..Pass::default() };
        if worked {
            pending.write(&mut archive, cache, self.node, followed, batch, &mut pass)?;
            archive.db.add_notices(&pass.notices, &settings, batch.now)?;
        }
        // A workflow that was decided under old calendars would overwrite the wake-up for the new ones.
        if pass.wrote && db.fence(self.node, self.passes, worked)? != epoch {
            return Err(Error::Overtaken("the settings"));
        }
        answers.sort_by_key(|(position, _)| *position);
        pass.answers = answers.into_iter().map(|(_, answer)| answer).collect();
        Ok(pass)
    }

    /// The epoch, whether any workflow follows another, and what is waiting.
    fn look(&self, db: &mut Db) -> Result<(i64, bool, Outlook)> {
        let mut filter = Filter::default();
        let (node, starved) = (filter.param(self.node), can_serve(&mut filter, &self.info.labels));
        let sql = format!(
            "SELECT epoch, EXISTS (SELECT 1 FROM followers),
                (SELECT min(wake_at) FROM states WHERE wake_at IS NOT NULL),
                (SELECT min(wake_at) FROM runs WHERE wake_at IS NOT NULL),
                (SELECT wake_at FROM signals WHERE node_id IS NULL OR node_id = {node} ORDER BY wake_at LIMIT 1),
                (SELECT starved_since FROM states WHERE {starved} ORDER BY starved_since, id LIMIT 1)
             FROM installation"
        );
        let found = db.one(&sql, &filter.params, |row| {
            let runs = earlier(row.get(3)?, row.get(4)?);
            Ok((
                row.get(0)?,
                row.get(1)?,
                Outlook { workflows: row.get(2)?, runs, starved: row.get(5)? },
            ))
        })?;
        found.ok_or_else(|| Error::Unreadable("the installation has no id".into()))
    }
}

impl Work<'_> {
    /// Decides the workflows that have a request, a signal or a run whose time has come.
    fn take_inputs(&mut self, runs_due: bool) -> Result<()> {
        let mut inputs = self.address_requests()?;
        let asked: Vec<_> = inputs.iter().map(|(workflow, _)| *workflow).collect();
        self.lock(&asked, "ORDER BY id FOR UPDATE")?;
        if runs_due {
            self.take_node_signals()?;
        }
        let mut signals = HashMap::default();
        if runs_due && matches!(self.batch.appetite, Appetite::Workers | Appetite::All) {
            signals = self.find_due_inputs(&mut inputs)?;
        }
        inputs.sort_unstable();
        self.load_runs(&inputs)?;
        let is_new_run =
            |(_, source): &&(_, Source)| matches!(source, Source::Command(_) | Source::Signal(_));
        self.archive.expect_runs(inputs.iter().filter(is_new_run).count());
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
                .filter(|request| !saves_only || matches!(request.input, Input::Save(_)));
            let mut names: Vec<&str> =
                wanted.filter_map(|request| Some(&*request.as_command()?.workflow)).collect();
            names.sort_unstable();
            names.dedup();
            names
        };
        let ids = self.archive.db.workflow_ids(&names(false), &names(true))?;
        let address = |(position, request): (usize, &super::Request)| match &request.to {
            Address::Report(workflow) => (*workflow, Source::Report(position)),
            // No workflow has the id 0, so the command is refused like one for a deleted workflow.
            Address::Command(command) => {
                (ids.get(&command.workflow).copied().unwrap_or(0), Source::Command(position))
            }
        };
        Ok(requests.iter().enumerate().map(address).collect())
    }

    fn lock(&mut self, ids: &[WorkflowId], how: &str) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let sql = format!("SELECT {} FROM states WHERE id = ANY($1) {how}", Locked::COLUMNS);
        let locked = self.archive.db.all(&sql, &params![ids], Locked::read)?;
        self.cache.open(self.archive.db, &locked, self.blame)
    }

    fn take_node_signals(&mut self) -> Result<()> {
        let (node, sql) =
            (self.node.id, "DELETE FROM signals WHERE node_id = $1 RETURNING workflow_id, body");
        self.archive.db.each(sql, &params![node], |row| {
            let action = match row.json(1)? {
                Signal::Stop(execution) => Action::Stop { execution, node },
                Signal::Grant(execution, output_tokens) => {
                    Action::Grant { execution, node, grant: Grant { output_tokens } }
                }
                Signal::Fire { .. } => return Ok(()),
            };
            self.pending.actions.push((row.get(0)?, action));
            Ok(())
        })
    }

    /// Adds the due runs and signals of the workflows that no other node is deciding.
    fn find_due_inputs(
        &mut self,
        inputs: &mut Vec<(WorkflowId, Source)>,
    ) -> Result<HashMap<i64, Input>> {
        let due = params![self.batch.now, self.batch.most];
        let db = &mut *self.archive.db;
        let sql = "SELECT workflow_id, id FROM runs WHERE wake_at <= $1 ORDER BY wake_at LIMIT $2";
        let mut found = db.all(sql, &due, |row| Ok((row.get(0)?, Source::Wake(row.get(1)?))))?;
        let sql = "SELECT workflow_id, id FROM signals WHERE wake_at <= $1 AND node_id IS NULL ORDER BY wake_at, id LIMIT $2";
        found.extend(db.all(sql, &due, |row| Ok((row.get(0)?, Source::Signal(row.get(1)?))))?);
        self.lock(
            &found.iter().map(|(workflow, _)| *workflow).collect::<Vec<_>>(),
            "FOR UPDATE SKIP LOCKED",
        )?;
        found.retain(|(workflow, _)| self.cache.is_open(*workflow));
        let ids =
            found.iter().filter_map(
                |(_, source)| if let Source::Signal(id) = source { Some(*id) } else { None },
            );
        let ids: Vec<_> = ids.collect();
        inputs.extend(found);
        // Read again under the lock, as another node may have taken them since.
        let mut signals = HashMap::default();
        if !ids.is_empty() {
            self.archive.db.each(
                "DELETE FROM signals WHERE id = ANY($1) RETURNING id, body",
                &params![&*ids],
                |row| {
                    if let Signal::Fire { trigger, payload } = row.json(1)? {
                        signals.insert(row.get(0)?, Input::Fire { trigger, payload });
                    }
                    Ok(())
                },
            )?;
        }
        Ok(signals)
    }

    /// Reads in one query the runs that the inputs are about.
    fn load_runs(&mut self, inputs: &[(WorkflowId, Source)]) -> Result<()> {
        let missing = inputs.iter().filter_map(|(workflow, source)| {
            let run = match source {
                Source::Report(position) | Source::Command(position) => {
                    self.batch.requests[*position].input.run()?
                }
                Source::Wake(run) => *run,
                Source::Signal(_) => return None,
            };
            self.cache.entries.get(workflow)?.roster.run(run).is_none().then_some(run)
        });
        let missing: Vec<_> = missing.collect();
        if !missing.is_empty() {
            let found = match self.archive.db.bare_runs(&missing) {
                // Each decision then reads its own, so that only the right workflow is blamed.
                Err(Error::Unreadable(_)) => Vec::new(),
                found => found?,
            };
            for (workflow, run) in found {
                if let Some(entry) = self.cache.open_entry(workflow) {
                    entry.roster.load(run);
                }
            }
        }
        Ok(())
    }

    /// Decides the workflows that are due or lack a worker, those that have waited longest first.
    fn take_due(&mut self, due: bool, starved: bool) -> Result<()> {
        let for_workers = self.node.workers.min(self.batch.most);
        let most = if self.batch.appetite == Appetite::All { self.batch.most } else { for_workers };
        let mut found = Vec::new();
        if due && most > 0 {
            let sql = format!(
                "SELECT {} FROM states WHERE wake_at <= $1 ORDER BY wake_at, id LIMIT $2 FOR UPDATE SKIP LOCKED",
                Locked::COLUMNS
            );
            found = self.archive.db.all(&sql, &params![self.batch.now, most], |row| {
                Ok((row.get::<Timestamp>(2)?, Locked::read(row)?))
            })?;
            self.cache.expect(&found);
        }
        if starved && for_workers > 0 {
            let mut filter = Filter::default();
            let (starved, limit) =
                (can_serve(&mut filter, self.node.labels), filter.param(for_workers));
            let sql = format!(
                "SELECT {} FROM states WHERE {starved} ORDER BY starved_since, id LIMIT {limit} FOR UPDATE SKIP LOCKED",
                Locked::COLUMNS
            );
            found.extend(
                self.archive
                    .db
                    .all(&sql, &filter.params, |row| Ok((row.get(3)?, Locked::read(row)?)))?,
            );
            found.sort_by_key(|(since, _)| *since);
            found.truncate(most);
        }
        let locked: Vec<_> = found.into_iter().map(|(_, locked)| locked).collect();
        self.cache.open(self.archive.db, &locked, self.blame)?;
        self.archive
            .expect_runs(locked.iter().filter(|row| row.timing.starved_since.is_none()).count());
        self.node.takes_new_runs = true;
        for (position, row) in locked.iter().enumerate() {
            let share = self.node.workers.div_ceil(locked.len() - position);
            self.decide(row.id, share, [].into_iter())?;
        }
        Ok(())
    }

    /// Decides the workflows that this pass has woken, so that a wait list moves by more than one
    /// place in a commit. Those that it does not get to are woken in the database.
    fn take_woken(&mut self) -> Result<()> {
        for _ in 0..self.batch.most {
            let Some(&id) = self.pending.wake.first().filter(|_| self.node.workers > 0) else {
                break;
            };
            if !self.cache.is_open(id) {
                self.lock(&[id], "FOR UPDATE SKIP LOCKED")?;
                self.archive.expect_runs(0);
            }
            self.pending.wake.retain(|other| *other != id);
            self.decide(id, self.node.workers, [].into_iter())?;
        }
        Ok(())
    }

    /// One decision. Inputs come with the position of their command, if they are to be answered.
    fn decide(
        &mut self,
        id: WorkflowId,
        workers: usize,
        inputs: impl Iterator<Item = (Option<usize>, Input)>,
    ) -> Result<()> {
        let requests = self.batch.requests;
        let Some(entry) = self.cache.open_entry(id) else {
            for position in inputs.filter_map(|(position, _)| position) {
                let name = requests[position].as_command().map_or("", |command| &command.workflow);
                self.answers.push((position, Err(Refusal::no_workflow(name))));
            }
            return Ok(());
        };
        let (roster, archive, now) = (&mut entry.roster, &mut self.archive, self.batch.now);
        let decide = || {
            let (mut taken, mut repeats, mut replies) = (Vec::new(), Vec::new(), Vec::new());
            for (position, input) in inputs {
                match position
                    .map(|position| screen(archive.db, roster, requests, position, &taken))
                    .transpose()?
                {
                    None | Some(Screened::Fresh) => taken.push((position, input)),
                    Some(other) => repeats.extend(position.map(|position| (position, other))),
                }
            }
            let mut decision = Decision::new(
                roster,
                archive,
                &self.settings.rules,
                Node { workers, ..self.node },
                now,
            );
            for (position, input) in taken {
                let reply = decision.apply(input)?;
                replies.extend(position.map(|position| (position, reply)));
            }
            let effects = decision.settle()?;
            self.node.workers -=
                effects.actions.iter().filter(|action| matches!(action, Action::Start(_))).count();
            self.pending.add(archive.db, roster, effects, now)?;
            super::changes::answer(
                archive.db,
                roster,
                requests,
                replies,
                repeats,
                now,
                &mut self.answers,
            )
        };
        let result = catch_unwind(AssertUnwindSafe(decide));
        let result =
            result.unwrap_or_else(|_| Err(Error::Unreadable("deciding it panicked".into())));
        result.inspect_err(|_| *self.blame = vec![id])
    }
}

impl StoredWorkflow {
    /// `None` for a workflow that has just been deleted.
    pub(super) fn of(roster: &Roster) -> Option<Self> {
        let current = roster
            .loaded_definition(roster.state.current().revision)
            .filter(|_| roster.state.draft.revision > 0)?;
        Some(Self { id: roster.id, state: roster.state.clone(), current: current.clone() })
    }
}
