//! Plays the simulator's scenarios through the real [`Decider`], on a virtual clock.

use jiff::Timestamp;
use sexton_core::sim::Backend;
use sexton_core::{Action, Input, Node, Refusal, RunId, Unavailable, WorkflowId, earlier};
use sexton_time::Calendars;
use sexton_workflow::Status;

use crate::{
    Batch, Blackouts, Command, Decider, Error, LogChunk, Pass, PassScope, Request, Result, Store,
    params,
};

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

fn unavailable(error: Error) -> Unavailable {
    Unavailable(error.into())
}

impl Store {
    /// Stops waiting for the disk at each commit, for a SQLite database that is thrown away.
    pub fn give_up_durability(&self) -> Result<()> {
        self.with_writer(|db| db.0.script("PRAGMA synchronous = OFF"))
    }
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
            self.store.write(|db| db.execute("UPDATE states SET serial = serial + 1", &[]))?;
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

    /// A scenario numbers its runs from 1, and the store's ids have gaps.
    fn nth_run(&self, number: RunId) -> Result<RunId> {
        let sql = "SELECT id FROM runs WHERE workflow_id = $1 ORDER BY id LIMIT 1 OFFSET $2";
        let id = self
            .store
            .read(|db| db.one(sql, &params![self.workflow, number - 1], |row| row.get(0)))?;
        Ok(id.unwrap_or(0))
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
            *run = self.nth_run(*run).map_err(unavailable)?;
        }
        // A scenario puts all that ends at an instant before its commands and its slots.
        let sql =
            "SELECT id FROM runs WHERE workflow_id + 0 = $1 AND wake_at <= $2 ORDER BY wake_at, id";
        let wake = |db: &mut crate::Db| {
            db.all(sql, &params![self.workflow, now], |row| row.get(0).map(Input::Wake))
        };
        let reports = reports.into_iter().chain(self.store.read(wake).map_err(unavailable)?);
        let to = || Command { workflow: self.name.into(), ..Command::default() };
        let requests: Vec<_> = reports
            .map(|report| Request::report(self.workflow, report))
            .chain(command.map(|input| Request::command(to(), input)))
            .collect();
        let mut passes = Vec::new();
        if !requests.is_empty() {
            passes.push(self.pass(&requests, PassScope::Passive).map_err(unavailable)?);
        }
        if !node.passive {
            passes.push(self.pass(&[], PassScope::All).map_err(unavailable)?);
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
        let outlook = self.pass(&[], PassScope::Requests).map_err(unavailable)?.outlook;
        let states = self.store.read(|db| {
            let sql = "SELECT name, state FROM workflows JOIN states USING (id) WHERE id = $1";
            db.one(sql, &params![self.workflow], |row| crate::workflows::state(row, 0))
        });
        // The poll behind a wait list is left out: it is slow, and must not be needed.
        let waiting = states.map_err(unavailable)?.filter(|state| state.waits_for.is_some());
        let own = waiting.map_or(outlook.workflows, |state| state.wake_at);
        Ok(earlier(own, outlook.runs))
    }

    fn set_calendars(&mut self, calendars: Calendars, now: Timestamp) -> Result<(), Unavailable> {
        let set = |blackouts: &mut Blackouts| {
            blackouts.last_id = calendars.blackouts.len() as i64;
            blackouts.windows = (1..).zip(calendars.blackouts).collect();
            Ok::<_, Error>(())
        };
        self.store.write(|db| db.change_calendars(now, set)).map_err(unavailable)
    }

    fn oldest(&mut self, statuses: &[Status]) -> Result<Option<RunId>, Unavailable> {
        let statuses: Vec<&str> = statuses.iter().map(|status| (*status).into()).collect();
        let sql = "SELECT min(id) FROM runs WHERE workflow_id = $1 AND status = ANY($2)";
        let oldest = |db: &mut crate::Db| {
            db.one(sql, &params![self.workflow, &statuses[..]], |row| row.get(0))
        };
        self.store.read(oldest).map(Option::flatten).map_err(unavailable)
    }
}
