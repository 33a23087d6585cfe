//! The step driver, shared by the server and `sexton run`: it carries out a decision's actions.
//!
//! Each started execution gets a task of its own, and always ends with exactly one
//! [`Input::Finished`] report, also if it is stopped, cannot be prepared, or panics. The caller
//! counts the worker as busy until it has passed that report to [`Workers::finished`], and calls
//! [`Workers::stored`] once the report is safe. A command that is left to another server gets no
//! report.

use std::collections::hash_map::Entry;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use foldhash::{HashMap, HashSet};
use futures_util::FutureExt;
use parking_lot::Mutex;
use sexton_core::{
    Action, Call, ExecutionId, Grant, Input, Outcome, Report, RunId, Start, WorkflowId,
};
use sexton_workflow::Usage;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::lease::Lease;
use crate::tether::{Leave, Tether};
use crate::{Executor, Job, Link, Stream};

/// How long a program that is about to exit waits for runners to remove what commands have left.
const LAST_WAIT: Duration = Duration::from_secs(10);
/// Commands' lease is renewed at most this often, as a burst has hundreds of passes a second.
const RENEWALS: Duration = Duration::from_millis(250);

/// What the workers need from the program that they run in.
#[async_trait]
pub trait Host: Send + Sync + 'static {
    /// Makes a step's job, with the outputs, secrets and providers that it needs. The error is the
    /// outcome of a step that cannot begin.
    async fn prepare(&self, start: Box<Start>, stop: &CancellationToken) -> Result<Job, Outcome>;

    /// Takes a chunk of an execution's log, with where it ends in a command's stream. It must not
    /// block.
    fn log(&self, execution: ExecutionId, stream: Stream, text: String, position: Option<u64>);

    /// Takes a report for the workflow's next decision. It must not block.
    fn report(&self, workflow: WorkflowId, report: Input);

    /// Takes the core's answer to the gateway, if there is one. It must not block.
    fn answer(&self, _: sexton_core::Ticket, _: sexton_core::CallAnswer) {}
}

pub struct Workers {
    context: Arc<Context>,
    runtime: tokio::runtime::Handle,
    running: HashMap<ExecutionId, (WorkflowId, CancellationToken)>,
    running_by_workflow: HashMap<WorkflowId, usize>,
    /// The commands whose end is not stored yet.
    tethers: HashMap<ExecutionId, Arc<Tether>>,
    releases: TaskTracker,
    lost_after: Option<Duration>,
    /// When the pass began that last renewed the commands' lease.
    renewed: Option<Instant>,
}

/// For how long after a pass steps may go on without another.
#[derive(Clone, Copy, Default)]
pub struct Leases {
    /// For requests and model calls, on a node whose runs other nodes may take over.
    pub node: Option<Duration>,
    pub commands: Option<Duration>,
}

/// What the executions' tasks share.
struct Context {
    host: Box<dyn Host>,
    executor: Arc<Executor>,
    lease: Option<Lease>,
    /// The model calls that wait for their reservation.
    grants: Mutex<HashMap<ExecutionId, oneshot::Sender<Grant>>>,
}

impl Workers {
    /// Steps run only while [`Workers::renew_lease`] keeps renewing the `leases`.
    pub fn new(
        host: impl Host,
        executor: Arc<Executor>,
        leases: Leases,
        runtime: tokio::runtime::Handle,
    ) -> Self {
        let (grants, running, running_by_workflow, tethers, releases, renewed) = Default::default();
        let (lease, lost_after) = (leases.node.map(Lease::new), leases.commands);
        let context = Arc::new(Context { host: Box::new(host), executor, lease, grants });
        Self {
            context,
            runtime,
            running,
            running_by_workflow,
            tethers,
            releases,
            lost_after,
            renewed,
        }
    }

    /// The runners whose commands belong to no machine.
    pub fn roaming_runners(&self) -> Vec<String> {
        self.context.executor.processes.runners.roaming()
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }

    pub fn running_by_workflow(&self) -> &HashMap<WorkflowId, usize> {
        &self.running_by_workflow
    }

    pub fn act(&mut self, actions: Vec<(WorkflowId, Action)>) {
        let mut starts = Vec::new();
        for (workflow, action) in actions {
            match action {
                Action::Start(start) => {
                    let stop = CancellationToken::new();
                    self.running.insert(start.execution, (workflow, stop.clone()));
                    *self.running_by_workflow.entry(workflow).or_default() += 1;
                    let tether = self.tether(&start);
                    starts.push((workflow, start, stop, tether));
                }
                Action::Stop { execution, .. } => {
                    self.running.get(&execution).into_iter().for_each(|(_, stop)| stop.cancel())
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
            for (workflow, start, stop, tether) in starts {
                tokio::spawn(context.clone().work(workflow, start, stop, tether));
            }
        });
    }

    fn tether(&mut self, start: &Start) -> Option<Arc<Tether>> {
        let (command, runner) = (start.command_id()?, start.step().runner());
        let processes = &self.context.executor.processes;
        if start.attaches {
            processes.adopt(command, runner);
        }
        let roams = runner.is_some_and(|runner| processes.runners.roams(runner));
        let tether = Arc::new(Tether::new(command, roams, start.attaches));
        self.tethers.insert(start.execution, tether.clone());
        Some(tether)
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

    /// Hears that these executions' ends are stored, and removes what their commands have left.
    pub fn stored(&mut self, executions: impl Iterator<Item = ExecutionId>) {
        for tether in executions.filter_map(|execution| self.tethers.remove(&execution)) {
            let executor = self.context.executor.clone();
            let release = async move { executor.release(tether.command).await };
            self.releases.spawn_on(release, &self.runtime);
        }
    }

    /// The executions that would not go on without this server.
    fn staying(&self, leave: Leave) -> impl Iterator<Item = &CancellationToken> {
        let stays = move |id| !self.tethers.get(id).is_some_and(|it| it.can_be_left(leave));
        self.running.iter().filter(move |(id, _)| stays(*id)).map(|(_, (_, stop))| stop)
    }

    pub fn can_leave(&self, leave: Leave) -> bool {
        self.staying(leave).next().is_none()
    }

    pub fn stop_all_but(&self, leave: Leave) {
        self.staying(leave).for_each(CancellationToken::cancel);
    }

    /// Lets go of every command that can be attached to, also of those that have just ended. Returns
    /// their executions, of which the host hears nothing more.
    pub fn leave_commands(&mut self) -> HashSet<ExecutionId> {
        let left = Vec::from_iter(self.tethers.extract_if(|_, it| it.can_be_left(Leave::All)));
        for (execution, tether) in &left {
            tether.cut();
            self.context.executor.processes.leave(tether.command);
            if let Some((workflow, _)) = self.running.get(execution) {
                self.finished(*workflow, *execution);
            }
        }
        left.into_iter().map(|(execution, _)| execution).collect()
    }

    /// Stops following the commands that still run.
    pub fn let_go(&self) {
        self.tethers.values().for_each(|tether| tether.cut());
    }

    /// Lets go of all that still runs, and with `kills` has it removed. The future waits a while for
    /// everything that is being removed.
    pub fn close(&mut self, kills: bool) -> impl Future<Output = ()> + use<> {
        self.let_go();
        if kills {
            self.stored(Vec::from_iter(self.tethers.keys().copied()).into_iter());
        }
        let releases = self.releases.clone();
        async move {
            releases.close();
            let _ = tokio::time::timeout(LAST_WAIT, releases.wait()).await;
        }
    }

    pub fn runtime(&self) -> tokio::runtime::Handle {
        self.runtime.clone()
    }

    /// Removes the run's folder, or leaves it for a rerun.
    pub fn run_ended(&self, run: RunId, status: sexton_workflow::Status) {
        self.context.executor.folders().run_ended(run, status, &self.runtime);
    }

    /// Renews the leases, counted from when a pass that has now committed `began`.
    pub fn renew_lease(&mut self, began: Instant) {
        if let Some(length) = self.lost_after
            && self.renewed.is_none_or(|last| began >= last + RENEWALS)
        {
            self.renewed = Some(began);
            self.context.executor.renew_lease(length.saturating_sub(began.elapsed()));
        }
        self.context.lease.iter().for_each(|lease| lease.renew(began));
    }
}

impl Context {
    async fn work(
        self: Arc<Self>,
        workflow: WorkflowId,
        mut start: Box<Start>,
        stop: CancellationToken,
        tether: Option<Arc<Tether>>,
    ) {
        start.scope.env = Some(self.executor.inherited());
        let (execution, attaches, tether) = (start.execution, start.attaches, tether.as_deref());
        let link = HostLink { context: &self, workflow, execution, tether };
        let step = std::pin::pin!(async {
            match self.host.prepare(start, &stop).await {
                Ok(job) => self.executor.execute(job, &link, stop.clone()).await,
                Err(outcome) => Report { outcome, usage: Some(Usage::default()) },
            }
        });
        let covered = async {
            match &self.lease {
                _ if attaches => step.await,
                _ if stop.is_cancelled() => Report { outcome: Outcome::Stopped, usage: None },
                Some(lease) => lease.cover(tether.is_some(), step, &stop).await,
                None => step.await,
            }
        };
        let reported = std::pin::pin!(async {
            let report = AssertUnwindSafe(covered).catch_unwind().await.unwrap_or_else(|_| {
                let message = "Sexton failed while executing it; the server's log has more".into();
                Report { outcome: Outcome::Failed { reason: "internal", message }, usage: None }
            });
            if let Some(tether) = tether {
                self.executor.processes.make_sure_of_end(tether.command).await;
            }
            link.tell(|host| host.report(workflow, Input::Finished(execution, report)));
        });
        match tether {
            Some(tether) => drop(tether.cut.run_until_cancelled(reported).await),
            None => reported.await,
        }
    }
}

/// Passes what one execution says on to the host.
struct HostLink<'a> {
    context: &'a Context,
    workflow: WorkflowId,
    execution: ExecutionId,
    tether: Option<&'a Tether>,
}

impl HostLink<'_> {
    fn tell(&self, tell: impl FnOnce(&dyn Host)) {
        match self.tether {
            Some(tether) => tether.unless_cut(|| tell(&*self.context.host)),
            None => tell(&*self.context.host),
        }
    }
}

#[async_trait]
impl Link for HostLink<'_> {
    fn log(&self, stream: Stream, text: String) {
        self.tell(|host| host.log(self.execution, stream, text, None));
    }

    fn log_output(&self, stream: Stream, text: String, position: u64) {
        self.tell(|host| host.log(self.execution, stream, text, Some(position)));
    }

    fn can_be_left(&self) {
        self.tether.into_iter().for_each(Tether::mark_findable);
    }

    fn usage(&self, usage: Usage) {
        self.tell(|host| host.report(self.workflow, Input::Used(self.execution, usage)));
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
