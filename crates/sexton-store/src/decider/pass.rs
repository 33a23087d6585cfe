//! One transaction: its frame, and asking the core about one workflow.

use std::panic::{AssertUnwindSafe, catch_unwind};

use foldhash::HashSet;
use jiff::Timestamp;
use sexton_core::{Action, Decision, Input, Node, Refusal, WorkflowId, earlier};

use super::archive::Stored;
use super::cache::{Cache, Locked};
use super::changes::{Screened, screen};
use super::due::{can_serve, shut_out};
use super::write::Pending;
use super::{Answer, Batch, Decider, NextDue, Pass, PassScope, Suspects};
use crate::migrate::{FORMAT, check_format};
use crate::sql::Filter;
use crate::{Db, Error, Result, Settings, params};

pub(super) struct Work<'a> {
    pub batch: &'a Batch<'a>,
    settings: &'a Settings,
    pub archive: Stored<'a>,
    pub cache: &'a mut Cache,
    pub suspects: &'a mut Suspects,
    /// How many more workflows it may open, beside those of its requests.
    pub room: usize,
    /// The workflows that it has given a worker.
    pub served: HashSet<WorkflowId>,
    pub node: Node<'a>,
    pub pending: Pending,
    /// By position in the batch.
    answers: Vec<(usize, Result<Answer, Refusal>)>,
}

impl Decider {
    pub(super) fn work(
        &mut self,
        db: &mut Db,
        batch: &Batch<'_>,
        suspects: &mut Suspects,
    ) -> Result<Pass> {
        let (epoch, followed, outlook) = self.look(db, batch)?;
        let settings = self.store.settings_at(db, epoch)?;
        *suspects = Suspects::Among(Vec::new());
        let is_due = |at: Option<Timestamp>| at.is_some_and(|at| at <= batch.now);
        let passive = batch.scope == PassScope::Passive;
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
            suspects,
            room: batch.most,
            served: HashSet::default(),
            node,
            pending,
            answers,
        };
        work.take_inputs(is_due(outlook.runs))?;
        if matches!(batch.scope, PassScope::Workers | PassScope::All) {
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
    fn look(&self, db: &mut Db, batch: &Batch<'_>) -> Result<(i64, bool, NextDue)> {
        let shut_out = shut_out(batch.reserve, batch.workers);
        let mut filter = Filter::default();
        let node = filter.param(self.node);
        let starved = can_serve(&mut filter, &self.info.labels, &shut_out);
        let sql = format!(
            "SELECT epoch, EXISTS (SELECT 1 FROM followers),
                (SELECT min(wake_at) FROM states WHERE wake_at IS NOT NULL),
                (SELECT min(wake_at) FROM runs WHERE wake_at IS NOT NULL),
                (SELECT wake_at FROM signals WHERE node_id IS NULL OR node_id = {node} ORDER BY wake_at LIMIT 1),
                (SELECT starved_since FROM states WHERE {starved} ORDER BY starved_since, id LIMIT 1),
                {FORMAT}
             FROM installation_info"
        );
        let found = db.one(&sql, &filter.params, |row| {
            check_format(row.get(6)?)?;
            let runs = earlier(row.get(3)?, row.get(4)?);
            Ok((
                row.get(0)?,
                row.get(1)?,
                NextDue { workflows: row.get(2)?, runs, starved: row.get(5)? },
            ))
        })?;
        found.ok_or_else(|| Error::Unreadable("the installation has no id".into()))
    }
}

impl Work<'_> {
    pub fn lock(&mut self, ids: &[WorkflowId], how: &str) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let sql = format!("SELECT {} FROM states WHERE id = ANY($1) {how}", Locked::COLUMNS);
        let locked = self.archive.db.all(&sql, &params![ids], Locked::read)?;
        self.cache.open(self.archive.db, &locked, self.suspects)
    }

    /// One decision. Inputs come with the position of their command, if they are to be answered.
    pub fn decide(
        &mut self,
        id: WorkflowId,
        workers: usize,
        inputs: impl Iterator<Item = (Option<usize>, Input)>,
    ) -> Result<()> {
        let (requests, workers) = (self.batch.requests, workers.min(self.workers_for(id)));
        let Some(entry) = self.cache.open_entry(id) else {
            for position in inputs.filter_map(|(position, _)| position) {
                let name = requests[position].as_command().map_or("", |command| &command.workflow);
                self.answers.push((position, Err(Refusal::no_workflow(name))));
            }
            return Ok(());
        };
        let (loaded, archive, now) = (&mut entry.loaded, &mut self.archive, self.batch.now);
        let decide = || {
            let (mut taken, mut repeats, mut replies) = (Vec::new(), Vec::new(), Vec::new());
            for (position, input) in inputs {
                match position
                    .map(|position| {
                        screen(
                            archive.db,
                            loaded,
                            &self.settings.rules.calendars,
                            requests,
                            position,
                            &taken,
                        )
                    })
                    .transpose()?
                {
                    None | Some(Screened::Fresh) => taken.push((position, input)),
                    Some(other) => repeats.extend(position.map(|position| (position, other))),
                }
            }
            let mut decision = Decision::new(
                loaded,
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
            let starts = effects.actions.iter().filter(|action| matches!(action, Action::Start(_)));
            let starts = starts.count();
            self.node.workers -= starts;
            self.served.extend((starts > 0).then_some(id));
            self.pending.add(archive.db, loaded, effects, now)?;
            super::changes::answer(
                archive.db,
                loaded,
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
        result.inspect_err(|_| *self.suspects = Suspects::Known(id))
    }
}
