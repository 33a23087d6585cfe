//! Times the executor alone: `burst COUNT AT_ONCE STEP [SECRET]`, where `STEP` is a URL to POST to
//! or a script to run.

use std::sync::Arc;
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde_json::json;
use sexton_core::{Call, Grant, Outcome};
use sexton_steps::{Executor, Job, Link, Settings, Stream, supervisor};
use sexton_workflow::{RunScope, Scope, Usage, Workflow};
use tokio_util::sync::CancellationToken;

struct Deaf;

impl Link for Deaf {
    fn log(&self, _: Stream, _: String) {}
    fn usage(&self, _: Usage) {}
    async fn reserve(&self, _: Call) -> Option<Grant> {
        None
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [role] if role == "supervisor" => supervisor::main(),
        [count, at_once, step, secret @ ..] => {
            burst(count.parse()?, at_once.parse()?, step, secret)
        }
        _ => Err("usage: burst COUNT AT_ONCE STEP [SECRET]".into()),
    }
}

#[tokio::main]
async fn burst(
    count: i64,
    at_once: usize,
    step: &str,
    secrets: &[String],
) -> Result<(), Box<dyn std::error::Error>> {
    let kind = if step.starts_with("http") {
        json!({ "http": { "method": "POST", "url": step } })
    } else {
        json!({ "run": { "script": step } })
    };
    let steps = vec![serde_json::from_value(json!({ "id": "work", "kind": kind }))?];
    let workflow = Workflow { steps, ..Workflow::default() };
    let secrets = secrets.iter().map(|secret| ("SECRET".into(), secret.clone())).collect();
    let job = Job {
        time_limit: workflow.steps[0].time_limit(&workflow.policy),
        workflow: Arc::new(workflow),
        monitor: None,
        step: 0,
        scope: Scope { secrets, ..Scope::default() },
        model: None,
        providers: Arc::default(),
        schema_gating: true,
        folder: None,
        idempotency_key: "burst".into(),
    };
    let folder = tempfile::tempdir()?;
    let executor =
        Arc::new(Executor::new(Settings::new(folder.path(), supervisor::command("supervisor")?))?);
    let started = Instant::now();
    let mut lanes = tokio::task::JoinSet::new();
    for lane in 0..at_once as i64 {
        let (executor, job) = (executor.clone(), job.clone());
        lanes.spawn(async move {
            for id in (lane..count).step_by(at_once) {
                let mut job = job.clone();
                job.scope.run = RunScope { id, attempt: 1 };
                let report = executor.execute(job, Deaf, CancellationToken::new()).await;
                assert!(matches!(report.outcome, Outcome::Succeeded(_)), "{report:?}");
                executor.forget(id);
            }
        });
    }
    lanes.join_all().await;
    let (took, used) = (started.elapsed(), getrusage(UsageWho::RUSAGE_SELF)?);
    let each = (used.user_time() + used.system_time()).num_microseconds() / count;
    let rate = count as f64 / took.as_secs_f64();
    println!(
        "{took:.2?}: {rate:.0} a second, {each} µs of this process's CPU each, {} KiB at most",
        used.max_rss()
    );
    Ok(())
}
