//! A node on a virtual clock, whose steps end when a test says so.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use sexton_core::{
    Account, Action, Allowance, Input, Outcome, Refusal, Report, RunView, Save, Start, WorkflowId,
};
use sexton_scheduler::{Answer, Batch, Command, Decider, Failure, Pass, PassScope, Request};
use sexton_store::json;
use sexton_store::testing::TestDatabase;
use sexton_store::{Db, Error, LogChunk, NodeInfo, RunFilter, Store};
use sexton_time::Calendars;
use sexton_workflow::{Context, Limits, Usage};

/// A Monday.
const START: &str = "2027-01-04T00:00:30Z";

pub struct Rig {
    pub store: Arc<Store>,
    pub decider: Decider,
    pub now: Timestamp,
    pub workers: usize,
    /// Oldest first.
    pub running: Vec<(WorkflowId, Box<Start>)>,
    /// What it has been told besides starts.
    pub told: Vec<Action>,
    /// For the next pass to store.
    pub logs: Vec<LogChunk>,
}

pub fn submit() -> Input {
    Input::Submit { inputs: Default::default(), date: None, by: "ana".into() }
}

pub fn to(workflow: &str, input: Input) -> Request {
    Request::command(Command { workflow: workflow.into(), ..Command::default() }, input)
}

pub fn success() -> Report {
    Report { outcome: Outcome::Succeeded(Default::default()), usage: Some(Usage::default()) }
}

/// Deploys the inside of a YAML mapping. It has one step unless it names others.
pub fn deploying(name: &str, keys: &str) -> Input {
    let steps = if keys.contains("steps: [") { "" } else { "steps: [{id: work, run: 'true'}], " };
    let (calendars, now) = (&Calendars::default(), START.parse().unwrap());
    let context = Context { name, calendars, limits: Limits::default(), now };
    let document = sexton_workflow::read(&format!("{{{steps}{keys}}}"), &context).unwrap();
    Input::Save(Box::new(Save::deploying(document.workflow.into(), document.run_window)))
}

impl Rig {
    pub fn new(database: &TestDatabase) -> Self {
        let store = Arc::new(Store::open(database.location.clone(), Limits::default()).unwrap());
        let now = START.parse().unwrap();
        let decider = Decider::join(store.clone(), NodeInfo::default(), now).unwrap();
        let (running, told, logs) = Default::default();
        Self { store, decider, now, workers: 1000, running, told, logs }
    }

    pub fn try_pass(&mut self, requests: &[Request], scope: PassScope) -> Result<Pass, Failure> {
        let (logs, workers) = (&std::mem::take(&mut self.logs), self.workers - self.running.len());
        let batch = Batch {
            all_or_nothing: false,
            requests,
            logs,
            now: self.now,
            workers,
            reserve: None,
            scope,
            most: 100,
            renew: false,
        };
        self.decider.pass(&batch)
    }

    pub fn pass(&mut self, requests: &[Request], scope: PassScope) -> Pass {
        let mut pass = self.try_pass(requests, scope).unwrap();
        for (workflow, action) in pass.actions.drain(..) {
            match action {
                Action::Start(start) => self.running.push((workflow, start)),
                other => self.told.push(other),
            }
        }
        assert!(self.running.len() <= self.workers, "more steps than workers");
        pass
    }

    /// Takes requests, and then does all that is due.
    pub fn settle(&mut self, requests: &[Request]) -> Vec<Result<Answer, Refusal>> {
        let answers = self.pass(requests, PassScope::All).answers;
        assert!((0..100).any(|_| !self.pass(&[], PassScope::All).worked), "it never comes to rest");
        answers
    }

    pub fn command(&mut self, workflow: &str, input: Input) -> Result<Answer, Refusal> {
        self.settle(&[to(workflow, input)]).remove(0)
    }

    pub fn deploy(&mut self, name: &str, keys: &str) {
        self.command(name, deploying(name, keys)).unwrap();
    }

    pub fn submit(&mut self, workflow: &str) -> RunView {
        self.command(workflow, submit()).unwrap().run.unwrap()
    }

    pub fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
        self.settle(&[]);
    }

    /// Ends the oldest running step a second from now. Returns the name of its workflow.
    pub fn finish(&mut self, report: Report) -> String {
        self.now += SignedDuration::from_secs(1);
        let (workflow, start) = self.running.remove(0);
        self.settle(&[Request::report(workflow, Input::Finished(start.execution, report))]);
        start.workflow.name.clone()
    }

    /// Lets steps succeed until none is left. Returns their workflows' names, joined.
    pub fn finish_all(&mut self) -> String {
        std::iter::from_fn(|| (!self.running.is_empty()).then(|| self.finish(success()))).collect()
    }

    pub fn write<T>(&self, work: impl FnOnce(&mut Db) -> Result<T, Error>) -> T {
        self.store.write(work).unwrap()
    }

    pub fn read<T>(&self, work: impl FnOnce(&mut Db) -> Result<T, Error>) -> T {
        self.store.read(work).unwrap()
    }

    pub fn sql(&self, sql: &str) {
        self.write(|db| db.execute(sql, &[]));
    }

    pub fn number(&self, sql: &str) -> i64 {
        self.read(|db| db.one(sql, &[], |row| row.get(0))).unwrap()
    }

    /// Makes every copy in memory out of date, as another node's write does.
    pub fn forget(&self) {
        self.write(Db::invalidate_states);
    }

    /// The empty project is the whole installation.
    pub fn allow(&self, project: &str, allowance: Allowance) {
        let named = Some(project.to_owned()).filter(|name| !name.is_empty());
        let account = Account { project: named, allowance, ..Account::default() };
        self.write(|db| {
            db.execute(
                "INSERT INTO accounts (project, body) VALUES ($1, $2)",
                &[project.into(), json(&account)?],
            )?;
            db.advance_epoch()
        });
    }

    /// Oldest first.
    pub fn runs(&self, workflow: &str) -> Vec<RunView> {
        let filter = RunFilter { workflow: Some(workflow.into()), ..RunFilter::default() };
        let page = self.read(|db| db.runs(&filter, None, 10_000));
        page.items.iter().rev().map(|run| run.view()).collect()
    }

    pub fn statuses(&self, workflow: &str) -> String {
        self.runs(workflow).iter().map(|run| run.status.to_string()).collect::<Vec<_>>().join(" ")
    }
}
