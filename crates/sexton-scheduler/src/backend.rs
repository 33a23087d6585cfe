//! Plays the simulator's scenarios through the real [`Decider`], on a virtual clock.

use jiff::Timestamp;
use sexton_core::sim::Backend;
use sexton_core::{Action, Input, Node, Refusal, RunId, Unavailable, WorkflowId, earlier};
use sexton_store::{Blackouts, Db, Error, LogChunk, Result, Store};
use sexton_time::Calendars;
use sexton_workflow::Status;

use crate::{Batch, Command, Decider, Pass, PassScope, Request};

/// One workflow on a store. No other workflow may be due before the scenario ends.
pub struct StoreBackend<'a> {
    store: &'a Store,
    decider: &'a mut Decider,
    name: &'a str,
    workflow: WorkflowId,
    now: Timestamp,
    /// For the next pass to store.
    pub logs: Vec<LogChunk>,
    /// Every pass loads all that it needs, as after another node's write.
    pub forgetful: bool,
}

impl<'a> StoreBackend<'a> {
    pub fn new(store: &'a Store, decider: &'a mut Decider, name: &'a str) -> Self {
        Self {
            store,
            decider,
            name,
            workflow: 0,
            now: Timestamp::UNIX_EPOCH,
            logs: Vec::new(),
            forgetful: false,
        }
    }

    fn pass(&mut self, requests: &[Request], scope: PassScope) -> Result<Pass> {
        if self.forgetful {
            self.store.write(Db::invalidate_states)?;
        }
        let (logs, now) = (&std::mem::take(&mut self.logs), self.now);
        let batch = Batch {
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
        mut command: Option<Input>,
        now: Timestamp,
    ) -> Result<(Vec<Action>, Option<Refusal>), Unavailable> {
        self.now = now;
        if let Some(Input::Rerun { run, .. }) = &mut command {
            // A scenario numbers its runs from 1, and the store's ids have gaps.
            *run = self.store.read(|db| db.nth_run(self.workflow, *run))?.unwrap_or(0);
        }
        // In a scenario, whatever ends at an instant comes before that instant's commands and slots.
        let due = self.store.read(|db| db.due_runs_of(self.workflow, now))?;
        let reports = reports.into_iter().chain(due.into_iter().map(Input::Wake));
        let to = || Command { workflow: self.name.into(), ..Command::default() };
        let requests: Vec<_> = reports
            .map(|report| Request::report(self.workflow, report))
            .chain(command.map(|input| Request::command(to(), input)))
            .collect();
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
                    self.workflow = answer.workflow.map_or(self.workflow, |it| it.id)
                }
                Some(Err(refused)) => refusal = Some(refused),
                None => {}
            }
        }
        Ok((actions, refusal))
    }

    fn wake_at(&mut self) -> Result<Option<Timestamp>, Unavailable> {
        let next_due = self.pass(&[], PassScope::Requests)?.next_due;
        let stored = self.store.read(|db| db.workflows_by_id(&[self.workflow]))?.pop();
        // The poll behind a wait list is left out: it is slow, and must not be needed.
        let waiting = stored.map(|it| it.state).filter(|state| state.waits_for.is_some());
        let own = waiting.map_or(next_due.workflows, |state| state.wake_at);
        Ok(earlier(own, next_due.runs))
    }

    fn set_calendars(&mut self, calendars: Calendars, now: Timestamp) -> Result<(), Unavailable> {
        let set = |blackouts: &mut Blackouts| {
            blackouts.last_id = calendars.blackouts.len() as i64;
            blackouts.windows = (1..).zip(calendars.blackouts).collect();
            Ok::<_, Error>(())
        };
        Ok(self.store.write(|db| db.change_calendars(now, set))?)
    }

    fn oldest(&mut self, statuses: &[Status]) -> Result<Option<RunId>, Unavailable> {
        Ok(self.store.read(|db| db.oldest_run(self.workflow, statuses))?)
    }
}
