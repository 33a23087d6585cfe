//! Deleting, rewinding and replacing change a thousand runs at a time.

use jiff::SignedDuration;
use sexton_core::{Allowance, Input, Outcome, Refusal, Report};
use sexton_scheduler::{PassScope, Request};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::rig::{Rig, deploying, submit, success, to};

on_both_databases!(
    a_workflow_with_many_runs_is_deleted_in_batches,
    many_runs_are_rewound_in_batches,
    many_started_runs_are_replaced_in_batches,
);

const MANY: usize = 2200;

fn delivery() -> Input {
    Input::Fire { trigger: "h".into(), payload: serde_json::Value::Null.into(), event: None }
}

fn hook(policy: &str) -> String {
    let policy = format!("{{max_queued: 9000, retries: 1, retry_delay: 1h, {policy}}}");
    format!("on: {{webhook: {{id: h, secret: S}}}}, policy: {policy}")
}

impl Rig {
    /// Makes one pass, and returns how many runs it changed.
    fn bounded_pass(&mut self, requests: &[Request], scope: PassScope) -> usize {
        let changed = self.pass(requests, scope).runs.len();
        assert!(changed <= 1001, "one pass changed {changed} runs");
        changed
    }

    fn bounded_passes(&mut self) {
        assert!((0..100).any(|_| self.bounded_pass(&[], PassScope::All) == 0));
    }

    /// Starts many runs of `a`, which fail and wait to be retried.
    fn start_many(&mut self) {
        self.workers = MANY;
        self.settle(&vec![to("a", delivery()); MANY]);
        let outcome = Outcome::Failed { reason: "exit_code", message: "no".into() };
        let failures = self.running.drain(..).map(|(workflow, start)| {
            let report = Report { outcome: outcome.clone(), ..success() };
            Request::report(workflow, Input::Finished(start.execution, report))
        });
        let failures: Vec<_> = failures.collect();
        self.settle(&failures);
        assert_eq!(self.count("status = 'retrying'"), MANY);
    }

    fn count(&self, condition: &str) -> usize {
        self.number(&format!("SELECT count(*) FROM runs WHERE {condition}")) as usize
    }
}

fn a_workflow_with_many_runs_is_deleted_in_batches(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.allow("", Allowance { tokens: MANY as u64, ..Allowance::default() });
    rig.deploy("a", &hook("overlap: allow, budget: {output_tokens: 1}"));
    rig.start_many();
    rig.settle(&vec![to("a", delivery()); MANY]);
    assert_eq!(rig.count("status = 'queued'"), MANY);

    assert_eq!(rig.bounded_pass(&[to("a", Input::Delete)], PassScope::Requests), 1000);
    // It goes on after a restart, and meanwhile takes nothing new.
    rig = Rig { now: rig.now, ..Rig::new(&database) };
    let requests = [to("a", submit()), to("a", deploying("a", ""))];
    let answers = rig.pass(&requests, PassScope::Requests).answers;
    assert!(matches!(answers[..], [Err(Refusal::NotFound(_)), Err(Refusal::Conflict(_))]));
    rig.bounded_passes();

    assert!(rig.running.is_empty() && rig.read(|db| db.workflow("a")).is_none());
    assert_eq!(rig.count("phase IS NOT NULL OR wake_at IS NOT NULL"), 0);
    assert_eq!(rig.count("status = 'queued'"), 1000, "the store's share");
    assert_eq!(
        rig.number("SELECT CAST(sum(runs) AS BIGINT) FROM tallies WHERE project = ''") as usize,
        MANY
    );
    let account = rig.read(|db| db.accounts()).remove(0);
    assert_eq!((account.reserved, account.waiters), Default::default());
    rig.deploy("a", "");
    while rig.write(|db| db.purge()) {}
    assert_eq!(rig.count("id > 0"), 0);
}

fn many_runs_are_rewound_in_batches(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.deploy("a", &hook("overlap: allow, confirm: true"));
    rig.decider.note_clock(rig.now).unwrap();
    let right = rig.now;
    rig.now += SignedDuration::from_hours(24 * 365);
    rig.decider.note_clock(rig.now).unwrap();
    rig.settle(&Vec::from_iter((0..MANY).map(|n| to("a", [delivery(), submit()][n % 2].clone()))));
    rig.now = right;
    rig.decider.note_clock(rig.now).unwrap().unwrap();

    assert_eq!(rig.bounded_pass(&[], PassScope::All), 1000);
    rig = Rig { now: rig.now, ..Rig::new(&database) };
    rig.settle(&[]);
    let expires = Some(right + SignedDuration::from_hours(24));
    let runs = rig.runs("a");
    assert_eq!(runs.iter().filter(|run| run.waits_until == expires).count(), MANY);
}

fn many_started_runs_are_replaced_in_batches(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    rig.deploy("a", &hook("overlap: allow"));
    rig.start_many();
    rig.deploy("a", &format!("max_concurrent_runs: 1, {}", hook("overlap: replace")));
    rig.forget();

    rig.bounded_pass(&[to("a", delivery())], PassScope::All);
    assert!(rig.running.is_empty() && rig.count("status = 'retrying'") > 0);
    rig.bounded_passes();
    assert_eq!((rig.count("status = 'replaced'"), rig.running.len()), (MANY, 1));
}
