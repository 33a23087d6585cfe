//! Executes the steps that committed decisions have started on this node.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures_util::FutureExt;
use jiff::Timestamp;
use sexton_core::{
    Action, Call, ExecutionId, Grant, Input, Outcome, Report, RunId, Start, WorkflowId,
};
use sexton_steps::{Executor, Job, Link, Stream};
use sexton_store::LogChunk;
use sexton_workflow::Usage;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::scheduler::Message;

/// The supervisor is told of a renewed lease no more often than this.
const LEASE_STEP: Duration = Duration::from_secs(1);
const VAULT_RETRY: Duration = Duration::from_millis(500);

pub struct Workers {
    crew: Arc<Crew>,
    runtime: tokio::runtime::Handle,
    running: HashMap<ExecutionId, CancellationToken>,
    /// When this node's lease lapses, if it has one.
    lease: Option<Instant>,
}

/// What the executions share.
struct Crew {
    app: App,
    executor: Executor,
    /// The model calls that wait for their reservation.
    grants: Mutex<HashMap<ExecutionId, oneshot::Sender<Grant>>>,
}

impl Workers {
    pub fn new(app: App, executor: Executor, runtime: tokio::runtime::Handle) -> Self {
        let crew = Arc::new(Crew { app, executor, grants: Mutex::default() });
        Self { crew, runtime, running: HashMap::default(), lease: None }
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    pub fn act(&mut self, actions: Vec<(WorkflowId, Action)>) {
        let mut starts = Vec::new();
        for (workflow, action) in actions {
            match action {
                Action::Start(start) => {
                    let stop = CancellationToken::new();
                    self.running.insert(start.execution, stop.clone());
                    starts.push((workflow, start, stop));
                }
                Action::Stop { execution, .. } => {
                    self.running.get(&execution).into_iter().for_each(CancellationToken::cancel)
                }
                Action::Grant { execution, grant, .. } => {
                    // A step that has timed out meanwhile no longer listens.
                    let _ = self.crew.take_grant(execution).map(|waiting| waiting.send(grant));
                }
            }
        }
        if starts.is_empty() {
            return;
        }
        // Spawning from inside the runtime spares waking a thread for each.
        let (crew, lease) = (self.crew.clone(), self.lease);
        self.runtime.spawn(async move {
            for (workflow, start, stop) in starts {
                tokio::spawn(crew.clone().work(workflow, start, stop, lease));
            }
        });
    }

    pub fn finished(&mut self, execution: ExecutionId) {
        self.running.remove(&execution);
    }

    pub fn stop_all(&self) {
        self.running.values().for_each(CancellationToken::cancel);
    }

    /// Removes what a run that has ended left on this node.
    pub fn forget(&self, run: RunId) {
        let _runtime = self.runtime.enter();
        self.crew.executor.forget(run);
    }

    pub fn renew_lease(&mut self, until: Instant) {
        if self.lease.is_none_or(|lease| until > lease + LEASE_STEP) {
            let _runtime = self.runtime.enter();
            self.crew.executor.renew_lease(until.saturating_duration_since(Instant::now()));
            self.lease = Some(until);
        }
    }
}

impl Crew {
    /// Always ends with a report, as the step's slot is held until then.
    async fn work(
        self: Arc<Self>,
        workflow: WorkflowId,
        start: Box<Start>,
        stop: CancellationToken,
        lease: Option<Instant>,
    ) {
        let link = Line { crew: &self, workflow, execution: start.execution };
        // A node that froze after its commit may find that the run has been given to another.
        let report = if stop.is_cancelled() || lease.is_some_and(|lease| lease <= Instant::now()) {
            Report { outcome: Outcome::Stopped, usage: None }
        } else {
            AssertUnwindSafe(self.execute(*start, &link, stop)).catch_unwind().await.unwrap_or_else(
                |_| {
                    let message =
                        "Sexton failed while executing it; the server's log has more".into();
                    Report { outcome: Outcome::Failed { reason: "internal", message }, usage: None }
                },
            )
        };
        link.report(Input::Finished(link.execution, report));
    }

    async fn execute(&self, start: Start, link: &Line<'_>, stop: CancellationToken) -> Report {
        let unstarted = |outcome| Report { outcome, usage: Some(Usage::default()) };
        let failed = |reason, message| unstarted(Outcome::Failed { reason, message });
        let vault = loop {
            match self.app.known_vault().await {
                Ok(vault) => break vault,
                // Its report could not be stored either until the database is back.
                Err(error) if error.is_unavailable() => {
                    if tokio::time::timeout(VAULT_RETRY, stop.cancelled()).await.is_ok() {
                        return unstarted(Outcome::Stopped);
                    }
                }
                Err(error) => return failed("internal", error.detail),
            }
        };
        let mut job = Job::new(start, vault.providers.clone(), &self.app.store.id);
        if let Err(message) = vault.give_secrets(&mut job) {
            return failed("missing_secret", message);
        }
        self.executor.execute(job, link, stop).await
    }

    fn take_grant(&self, execution: ExecutionId) -> Option<oneshot::Sender<Grant>> {
        self.grants.lock().ok()?.remove(&execution)
    }
}

/// An execution's line to the scheduler.
struct Line<'a> {
    crew: &'a Crew,
    workflow: WorkflowId,
    execution: ExecutionId,
}

impl Line<'_> {
    fn report(&self, input: Input) {
        self.crew.app.scheduler.send(Message::Report(self.workflow, input));
    }
}

impl Link for Line<'_> {
    fn log(&self, stream: Stream, text: String) {
        let chunk = LogChunk {
            execution: self.execution,
            at: Timestamp::now(),
            stream: stream.to_string(),
            text,
        };
        self.crew.app.scheduler.send(Message::Log(chunk));
    }

    fn usage(&self, usage: Usage) {
        self.report(Input::Used(self.execution, usage));
    }

    async fn reserve(&self, call: Call) -> Option<Grant> {
        let (sender, grant) = oneshot::channel();
        {
            let mut grants = self.crew.grants.lock().ok()?;
            grants.retain(|_, waiting| !waiting.is_closed());
            grants.insert(self.execution, sender);
        }
        self.report(Input::Reserve(self.execution, call));
        grant.await.ok()
    }
}
