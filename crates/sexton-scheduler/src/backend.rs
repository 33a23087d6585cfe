//! Plays the simulator's scenarios through the real [`Decider`], on a virtual clock.

use std::collections::BTreeMap;

use jiff::Timestamp;
use sexton_core::sim::Backend;
use sexton_core::{Action, Input, Node, Refusal, RunId, Start, Unavailable, WorkflowId, earlier};
use sexton_store::{Blackouts, Db, Error, LogChunk, Result, Store};
use sexton_time::Calendars;
use sexton_workflow::Status;

use crate::{Batch, Command, Decider, Pass, PassScope, Request};

/// A scenario's workflows on a store. No other workflow may be due before the scenario ends.
pub struct StoreBackend<'a> {
    store: &'a Store,
    decider: &'a mut Decider,
    /// The workflows that have been given commands, by name.
    workflows: BTreeMap<String, WorkflowId>,
    now: Timestamp,
    /// For the next pass to store.
    pub logs: Vec<LogChunk>,
    /// Every pass loads all that it needs, as after another node's write.
    pub forgetful: bool,
}

impl<'a> StoreBackend<'a> {
    pub fn new(store: &'a Store, decider: &'a mut Decider) -> Self {
        Self {
            store,
            decider,
            workflows: BTreeMap::new(),
            now: Timestamp::UNIX_EPOCH,
            logs: Vec::new(),
            forgetful: false,
        }
    }

    fn id_of(&self, name: &str) -> WorkflowId {
        self.workflows.get(name).copied().unwrap_or(0)
    }

    fn pass(&mut self, requests: &[Request], scope: PassScope) -> Result<Pass> {
        if self.forgetful {
            self.store.write(Db::invalidate_states)?;
        }
        let (logs, now) = (&std::mem::take(&mut self.logs), self.now);
        let batch = Batch {
            all_or_nothing: false,
            requests,
            logs,
            now,
            workers: 1000,
            reserve: None,
            scope,
            most: 100,
            renew: false,
        };
        self.decider.pass(&batch).map_err(|failure| failure.error)
    }
}

impl Backend for StoreBackend<'_> {
    fn decide(
        &mut self,
        node: Node<'_>,
        reports: Vec<Input>,
        mut command: Option<(&str, Input)>,
        now: Timestamp,
    ) -> Result<(Vec<Action>, Option<Refusal>), Unavailable> {
        self.now = now;
        if let Some((name, Input::Rerun(run, _))) = &mut command {
            // A scenario numbers its runs from 1, and the store's ids have gaps.
            *run = self.store.read(|db| db.nth_run(self.id_of(name), *run))?.unwrap_or(0);
        }
        // In a scenario, whatever ends at an instant comes before that instant's commands and slots.
        let mut requests = Vec::new();
        self.store.read(|db| {
            for report in reports {
                let run = db.bare_runs(report.run().as_slice())?.pop();
                requests.extend(run.map(|(workflow, _)| Request::report(workflow, report)));
            }
            for workflow in self.workflows.values() {
                let due = db.due_runs_of(*workflow, now)?.into_iter();
                requests.extend(due.map(|run| Request::report(*workflow, Input::Wake(run))));
            }
            Ok::<_, Error>(())
        })?;
        let to = |name: &str| Command { workflow: name.into(), ..Command::default() };
        requests.extend(command.map(|(name, input)| Request::command(to(name), input)));
        let mut passes = Vec::new();
        if !requests.is_empty() {
            passes.push(self.pass(&requests, PassScope::Passive)?);
        }
        if !node.passive {
            passes.push(self.pass(&[], PassScope::All)?);
        }
        let (mut actions, mut refusal) = (Vec::new(), None);
        for pass in passes {
            actions.extend(pass.actions.into_iter().map(|(_, action)| action));
            match pass.answers.into_iter().next() {
                Some(Ok(answer)) => {
                    self.workflows.extend(answer.workflow.map(|it| (it.state.name.clone(), it.id)))
                }
                Some(Err(refused)) => refusal = Some(refused),
                None => {}
            }
        }
        Ok((actions, refusal))
    }

    fn wake_at(&mut self) -> Result<Option<Timestamp>, Unavailable> {
        let next_due = self.pass(&[], PassScope::Requests)?.next_due;
        let ids = Vec::from_iter(self.workflows.values().copied());
        let stored = self.store.read(|db| db.workflows_by_id(&ids))?;
        // The poll behind a wait list is left out: it is slow, and must not be needed.
        let own = match stored.iter().any(|it| it.state.waits_for.is_some()) {
            true => stored.iter().filter_map(|it| it.state.wake_at).min(),
            false => next_due.workflows,
        };
        Ok(earlier(earlier(own, next_due.runs), next_due.starved))
    }

    fn set_calendars(&mut self, calendars: Calendars, now: Timestamp) -> Result<(), Unavailable> {
        let set = |blackouts: &mut Blackouts| {
            blackouts.last_id = calendars.blackouts.len() as i64;
            blackouts.windows = (1..).zip(calendars.blackouts).collect();
            Ok::<_, Error>(())
        };
        Ok(self.store.write(|db| db.change_calendars(now, set))?)
    }

    fn oldest(
        &mut self,
        workflow: &str,
        statuses: &[Status],
    ) -> Result<Option<RunId>, Unavailable> {
        Ok(self.store.read(|db| db.oldest_run(self.id_of(workflow), statuses))?)
    }

    fn supply(&mut self, start: &mut Start) -> Result<(), Unavailable> {
        Ok(self.store.read(|db| db.supply(start)).map(drop)?)
    }
}
