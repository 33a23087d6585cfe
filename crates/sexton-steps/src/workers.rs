//! The step driver, shared by the server and `sexton run`: it carries out a decision's actions.
//!
//! Each started execution gets a task of its own, and always ends with exactly one
//! [`Input::Finished`] report, also if it is stopped, cannot be prepared, or panics. The caller
//! counts the worker as busy until it has passed that report to [`Workers::finished`].

use std::collections::hash_map::Entry;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures_util::FutureExt;
use parking_lot::Mutex;
use sexton_core::{
    Action, Call, ExecutionId, Grant, Input, Outcome, Report, RunId, Start, WorkflowId,
};
use sexton_workflow::Usage;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::lease::Lease;
use crate::{Executor, Job, Link, Stream};

/// What the workers need from the program that they run in.
pub trait Host: Send + Sync + 'static {
    /// Makes a step's job, with the outputs, secrets and providers that it needs. The error is the
    /// outcome of a step that cannot begin.
    fn prepare(
        &self,
        start: Start,
        stop: &CancellationToken,
    ) -> impl Future<Output = Result<Job, Outcome>> + Send;

    /// Takes a chunk of an execution's log. It must not block.
    fn log(&self, execution: ExecutionId, stream: Stream, text: String);

    /// Takes a report for the workflow's next decision. It must not block.
    fn report(&self, workflow: WorkflowId, report: Input);

    /// Takes the core's answer to the gateway, if there is one. It must not block.
    fn answer(&self, _: sexton_core::Ticket, _: sexton_core::CallAnswer) {}
}

pub struct Workers<H> {
    context: Arc<Context<H>>,
    runtime: tokio::runtime::Handle,
    running: HashMap<ExecutionId, CancellationToken>,
    running_by_workflow: HashMap<WorkflowId, usize>,
}

/// What the executions' tasks share.
struct Context<H> {
    host: H,
    executor: Arc<Executor>,
    lease: Option<Lease>,
    /// The model calls that wait for their reservation.
    grants: Mutex<HashMap<ExecutionId, oneshot::Sender<Grant>>>,
}

impl<H: Host> Workers<H> {
    /// With a `lease`, steps run only while [`Workers::renew_lease`] keeps renewing it. That is for
    /// a node whose runs other nodes may take over.
    pub fn new(
        host: H,
        executor: Arc<Executor>,
        lease: Option<Duration>,
        runtime: tokio::runtime::Handle,
    ) -> Self {
        let (lease, grants, running, running_by_workflow) =
            (lease.map(Lease::new), Mutex::default(), HashMap::default(), HashMap::default());
        let context = Arc::new(Context { host, executor, lease, grants });
        Self { context, runtime, running, running_by_workflow }
    }

    pub fn host(&self) -> &H {
        &self.context.host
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
                Action::Answer { ticket, answer, .. } => self.context.host.answer(ticket, answer),
                // Only other nodes are told of these.
                Action::HandOver { .. } => {}
                Action::Grant { execution, grant, .. } => {
                    // A step that has timed out meanwhile no longer listens.
                    let waiting = self.context.grants.lock().remove(&execution);
                    let _ = waiting.map(|waiting| waiting.send(grant));
                }
            }
        }
        if starts.is_empty() {
            return;
        }
        // Spawning from inside the runtime spares waking a thread for each.
        let context = self.context.clone();
        self.runtime.spawn(async move {
            for (workflow, start, stop) in starts {
                tokio::spawn(context.clone().work(workflow, start, stop));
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

    /// Removes the run's folder, or leaves it for a rerun.
    pub fn run_ended(&self, run: RunId, status: sexton_workflow::Status) {
        self.context.executor.folders().run_ended(run, status, &self.runtime);
    }

    /// Renews the lease, counted from when a pass that has now committed `began`.
    pub fn renew_lease(&self, began: Instant) {
        if let Some(lease) = &self.context.lease {
            lease.renew(began, |left| self.context.executor.renew_lease(left));
        }
    }
}

impl<H: Host> Context<H> {
    async fn work(
        self: Arc<Self>,
        workflow: WorkflowId,
        mut start: Box<Start>,
        stop: CancellationToken,
    ) {
        start.scope.env = Some(self.executor.inherited());
        let link = HostLink { context: &self, workflow, execution: start.execution };
        let step = std::pin::pin!(async {
            match self.host.prepare(*start, &stop).await {
                Ok(job) => self.executor.execute(job, &link, stop.clone()).await,
                Err(outcome) => Report { outcome, usage: Some(Usage::default()) },
            }
        });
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
        self.host.report(workflow, Input::Finished(link.execution, report));
    }
}

/// Passes what one execution says on to the host.
struct HostLink<'a, H> {
    context: &'a Context<H>,
    workflow: WorkflowId,
    execution: ExecutionId,
}

impl<H: Host> Link for HostLink<'_, H> {
    fn log(&self, stream: Stream, text: String) {
        self.context.host.log(self.execution, stream, text);
    }

    fn usage(&self, usage: Usage) {
        self.context.host.report(self.workflow, Input::Used(self.execution, usage));
    }

    async fn reserve(&self, call: Call) -> Option<Grant> {
        let (sender, grant) = oneshot::channel();
        {
            let mut grants = self.context.grants.lock();
            grants.retain(|_, waiting| !waiting.is_closed());
            grants.insert(self.execution, sender);
        }
        self.context.host.report(self.workflow, Input::Reserve(self.execution, call));
        grant.await.ok()
    }
}
