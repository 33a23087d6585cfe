//! Executes the steps that committed decisions have started on this node.

use std::collections::hash_map::Entry;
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
use crate::error::Error;
use crate::lease::Lease;
use crate::scheduler::Message;

const DATABASE_RETRY: Duration = Duration::from_millis(500);

pub struct Workers {
    crew: Arc<Crew>,
    runtime: tokio::runtime::Handle,
    running: HashMap<ExecutionId, CancellationToken>,
    running_by_workflow: HashMap<WorkflowId, usize>,
}

/// What the executions share.
struct Crew {
    app: App,
    executor: Arc<Executor>,
    /// A node that has the database to itself needs none.
    lease: Option<Lease>,
    /// The model calls that wait for their reservation.
    grants: Mutex<HashMap<ExecutionId, oneshot::Sender<Grant>>>,
}

impl Workers {
    pub fn new(app: App, executor: Arc<Executor>, runtime: tokio::runtime::Handle) -> Self {
        let lease = app.store.is_shared().then(|| Lease::new(app.config.lease.unsigned_abs()));
        let crew = Arc::new(Crew { app, executor, lease, grants: Mutex::default() });
        Self { crew, runtime, running: HashMap::default(), running_by_workflow: HashMap::default() }
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }

    pub fn running_by_workflow(&self) -> &HashMap<WorkflowId, usize> {
        &self.running_by_workflow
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
                    *self.running_by_workflow.entry(workflow).or_default() += 1;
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
        let crew = self.crew.clone();
        self.runtime.spawn(async move {
            for (workflow, start, stop) in starts {
                tokio::spawn(crew.clone().work(workflow, start, stop));
            }
        });
    }

    pub fn finished(&mut self, workflow: WorkflowId, execution: ExecutionId) {
        if self.running.remove(&execution).is_some()
            && let Entry::Occupied(mut count) = self.running_by_workflow.entry(workflow)
        {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }

    pub fn stop_all(&self) {
        self.running.values().for_each(CancellationToken::cancel);
    }

    /// Removes what a run that has ended left on this node.
    pub fn forget(&self, run: RunId) {
        let _runtime = self.runtime.enter();
        self.crew.executor.forget(run);
    }

    /// For a pass that began then, and has committed.
    pub fn renew_lease(&self, began: Instant) {
        if let Some(lease) = &self.crew.lease {
            lease.renew(began, |left| self.crew.executor.renew_lease(left));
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
    ) {
        let link = Line { crew: &self, workflow, execution: start.execution };
        let step = std::pin::pin!(self.execute(*start, &link, stop.clone()));
        let covered = async {
            match &self.lease {
                _ if stop.is_cancelled() => Report { outcome: Outcome::Stopped, usage: None },
                Some(lease) => lease.cover(step, &stop).await,
                None => step.await,
            }
        };
        let report = AssertUnwindSafe(covered).catch_unwind().await.unwrap_or_else(|_| {
            let message = "Sexton failed while executing it; the server's log has more".into();
            Report { outcome: Outcome::Failed { reason: "internal", message }, usage: None }
        });
        link.report(Input::Finished(link.execution, report));
    }

    async fn execute(&self, mut start: Start, link: &Line<'_>, stop: CancellationToken) -> Report {
        let unstarted = |outcome| Report { outcome, usage: Some(Usage::default()) };
        let failed = |reason, message| unstarted(Outcome::Failed { reason, message });
        let vault = loop {
            let loaded = self.load_values(&mut start).await;
            match loaded.and(self.app.known_vault().await) {
                Ok(vault) => break vault,
                // Its report could not be stored either until the database is back.
                Err(error) if error.is_unavailable() => {
                    if tokio::time::timeout(DATABASE_RETRY, stop.cancelled()).await.is_ok() {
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

    /// Reads the outputs, inputs and payload that a step needs. They may be large, so this is not
    /// done in the pass, where every other workflow would wait for it.
    async fn load_values(&self, start: &mut Start) -> Result<(), Error> {
        let (run, reads, data_apart) =
            (start.execution.run, start.step().reads.clone(), start.data_apart);
        if reads.is_empty() && !data_apart {
            return Ok(());
        }
        let read = self.app.read(move |db| {
            let gone = || Error::not_found("its run has been deleted");
            let data = data_apart.then(|| db.run_data(run)?.ok_or_else(gone));
            Ok((data.transpose()?, db.outputs(run, &reads)?))
        });
        let (data, mut outputs) = read.await?;
        start.supply_outputs(|step| outputs.remove(&step));
        data.into_iter().for_each(|data| start.supply_data(data));
        Ok(())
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
