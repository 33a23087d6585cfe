//! One pass: a transaction that decides many workflows.
//!
//! It reads what is due, and then has three parts:
//!
//! 1. `inputs`: the workflows that have a report, a command, a signal or a run to wake.
//! 2. `due`: the workflows whose own wake-up has come, or that wait for a worker.
//! 3. `write`: everything that those decisions changed.
//!
//! # Invariants
//!
//! - A slot's run and its trigger's cursor are in the same transaction, so a crash keeps both or
//!   neither. A unique key on the slot is the backstop.
//! - Workflows that have requests are locked first, in order of id. All others are taken only if no
//!   node has locked them. Groups and allowances are locked last. So two nodes never deadlock.
//! - An all-or-nothing batch is rolled back if one of its commands is refused.
//! - The last statement renews the node's lease. It fails the pass if the node has been taken for
//!   dead, or if the settings have changed since the pass read them.

mod commands;
mod due;
mod followers;
mod inputs;
mod references;
mod write;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use foldhash::HashSet;
use jiff::Timestamp;
use sexton_core::{Action, Decision, Input, LoadedWorkflow, Node, Refusal, Run, WorkflowId};
use sexton_store::{Db, DueWork, Eligible, Error, LockedState, Result, Settings, SqlDecisionStore};
use sexton_workflow::Workflow;

use self::commands::{Screened, screen};
use self::references::References;
use self::write::Pending;
use crate::cache::Cache;
use crate::{Answer, Batch, Decider, Pass, PassScope, Suspects};

/// A pass under way.
struct Work<'a> {
    batch: &'a Batch<'a>,
    settings: &'a Settings,
    store: SqlDecisionStore<'a>,
    cache: &'a mut Cache,
    suspects: &'a mut Suspects,
    /// How many more workflows it may open, beside those of its requests.
    room: usize,
    /// The workflows that it has given a worker.
    served: HashSet<WorkflowId>,
    node: Node<'a>,
    pending: Pending,
    references: References,
    /// By position in the batch.
    answers: Vec<(usize, Result<Answer, Refusal>)>,
}

impl Decider {
    /// Does the work of a pass, inside the transaction that the caller has begun.
    pub(crate) fn work(
        &mut self,
        db: &mut Db,
        batch: &Batch<'_>,
        suspects: &mut Suspects,
    ) -> Result<Pass> {
        let except = &due::shut_out(batch.reserve, batch.workers);
        let DueWork { epoch, has_followers, next: next_due } =
            db.due_work(self.node, Eligible { labels: &self.info.labels, except })?;
        let settings = self.store.settings_at(db, epoch)?;
        *suspects = Suspects::Among(Vec::new());
        let is_due = |at: Option<Timestamp>| at.is_some_and(|at| at <= batch.now);
        let passive = batch.scope == PassScope::Passive;
        let node = Node {
            id: self.node,
            labels: &self.info.labels,
            workers: if passive { 0 } else { batch.workers },
            // While other workflows wait, a freed worker may go on with its own run, but start no new one.
            takes_new_runs: !is_due(next_due.workflows) && next_due.starved.is_none(),
            passive,
            has_peers: self.store.is_shared(),
        };
        let store = SqlDecisionStore::new(db, &settings);
        let (pending, answers) = Default::default();
        let mut work = Work {
            batch,
            settings: &settings,
            store,
            cache: &mut self.cache,
            suspects,
            room: batch.most,
            served: HashSet::default(),
            node,
            pending,
            references: References::new(batch.all_or_nothing),
            answers,
        };
        work.take_inputs(is_due(next_due.runs))?;
        if batch.all_or_nothing && !work.is_accepted()? {
            let answers = in_order(work.answers);
            return Ok(Pass { answers, is_void: true, next_due, ..Pass::default() });
        }
        if matches!(batch.scope, PassScope::Workers | PassScope::All) {
            work.take_due(is_due(next_due.workflows), next_due.starved.is_some())?;
            work.take_woken()?;
        }

        let Work { mut store, cache, pending, answers, .. } = work;
        let worked = !cache.open.is_empty() || !batch.logs.is_empty() || !pending.is_empty();
        let mut pass = Pass { worked, wrote: worked || batch.renew, next_due, ..Pass::default() };
        if worked {
            pending.write(&mut store, cache, self.node, has_followers, batch, &mut pass)?;
            store.db.add_notices(&pass.notices, &settings, batch.now)?;
        }
        // A workflow that was decided under old calendars would overwrite the wake-up for the new ones.
        if pass.wrote && db.fence(self.node, self.passes, worked)? != epoch {
            return Err(Error::Overtaken("the settings"));
        }
        pass.answers = in_order(answers);
        Ok(pass)
    }
}

/// A run's own version of its workflow, from memory if it is there.
fn definition_of(db: &mut Db, loaded: &LoadedWorkflow, run: &Run) -> Result<Arc<Workflow>> {
    let kept = loaded.loaded_definition(run.revision).cloned();
    kept.map_or_else(|| db.definition(loaded.id, run.revision), Ok)
}

fn in_order<T>(mut answers: Vec<(usize, T)>) -> Vec<T> {
    answers.sort_by_key(|(position, _)| *position);
    answers.into_iter().map(|(_, answer)| answer).collect()
}

impl Work<'_> {
    /// Whether every command of an all-or-nothing batch stands. Loops are looked for only now, as
    /// one workflow may turn round a link that another has given up.
    fn is_accepted(&mut self) -> Result<bool> {
        if self.answers.iter().any(|(_, answer)| answer.is_err()) {
            return Ok(false);
        }
        self.pending.definitions.store(self.store.db, self.batch.now)?;
        let Some((names, problem)) = self.references.closed_loop(self.store.db)? else {
            return Ok(true);
        };
        let is_in_loop = |(position, _): &(usize, _)| {
            let command = self.batch.requests[*position].as_command();
            command.is_some_and(|command| names.contains(&command.workflow))
        };
        let blamed = self.answers.iter().position(is_in_loop).unwrap_or(0);
        self.answers[blamed].1 = Err(Refusal::Invalid(problem.into()));
        Ok(false)
    }

    fn open(&mut self, locked: &[LockedState]) -> Result<()> {
        self.cache.open(self.store.db, locked, self.suspects)
    }

    /// Makes one decision about one workflow, which may start up to `workers` steps. The input of a
    /// command comes with the command's position in the batch, so that it can be answered.
    fn decide(
        &mut self,
        id: WorkflowId,
        workers: usize,
        inputs: impl Iterator<Item = (Option<usize>, Input)>,
    ) -> Result<()> {
        let (requests, workers) = (self.batch.requests, workers.min(self.workers_for(id)));
        let Some(entry) = self.cache.open_entry(id) else {
            for (position, input) in inputs {
                self.pending.actions.extend(input.bounce().map(|action| (id, action)));
                let Some(position) = position else { continue };
                let name = requests[position].as_command().map_or("", |command| &command.workflow);
                self.answers.push((position, Err(Refusal::no_workflow(name))));
            }
            return Ok(());
        };
        let (loaded, store, now) = (&mut entry.loaded, &mut self.store, self.batch.now);
        let decide = || {
            let (mut taken, mut screened, mut replies) = (Vec::new(), Vec::new(), Vec::new());
            for (position, input) in inputs {
                let calendars = &self.settings.rules.calendars;
                let references = &mut self.references;
                let screen =
                    |at| screen(store.db, references, loaded, calendars, requests, at, &taken);
                match position.map(screen).transpose()? {
                    None | Some(Screened::Fresh) => taken.push((position, input)),
                    Some(other) => screened.extend(position.map(|position| (position, other))),
                }
            }
            let mut decision = Decision::new(
                loaded,
                store,
                &self.settings.rules,
                Node { workers, ..self.node },
                now,
            );
            for (position, input) in taken {
                let reply = decision.apply(input)?;
                replies.extend(position.map(|position| (position, reply)));
            }
            let effects = decision.settle()?;
            let starts = effects.actions.iter().filter(|action| matches!(action, Action::Start(_)));
            let starts = starts.count();
            self.node.workers = self.node.workers.saturating_sub(starts);
            self.served.extend((starts > 0).then_some(id));
            self.pending.add(store.db, loaded, effects, now)?;
            if !self.batch.all_or_nothing {
                // Later decisions of the pass are checked against them.
                self.pending.definitions.store(store.db, now)?;
            }
            let (audited, answers) = (&mut self.pending.audited, &mut self.answers);
            commands::answer(store.db, loaded, requests, replies, screened, audited, answers)
        };
        let result = catch_unwind(AssertUnwindSafe(decide));
        let result =
            result.unwrap_or_else(|_| Err(Error::Unreadable("deciding it panicked".into())));
        result.inspect_err(|_| *self.suspects = Suspects::Known(id))
    }
}
