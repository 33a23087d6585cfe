//! The parts of execution that all kinds of step share: `if`, schema gating, the time limit,
//! stopping and masking.

use std::ffi::OsString;
use std::future::poll_fn;
use std::io;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use sexton_core::{CommandId, Outcome, Report, Stage, WaitFor, control, steps_of};
use sexton_net::{self as net, Mask, MaskCache};
use sexton_workflow::{Converted, Step, StepKind, Usage, Wait};
use tokio_util::sync::CancellationToken;

use crate::job::Failure;
use crate::offload::{self, RenderLimiter};
use crate::process::Processes;
use crate::{Job, Link, Runners, descriptors, file_wait, http, llm};

#[derive(Clone)]
pub struct Settings {
    /// The server's variables that commands get, besides `PATH`, `HOME`, `USER`, `TZ` and the locale.
    pub pass_env: Vec<String>,
    /// The name or number of the user that commands run as.
    pub run_as: Option<String>,
    /// The folder for runs' folders and steps' files. Nothing else may use it, not even another
    /// executor, and the `run_as` user must be able to reach it.
    pub work_dir: PathBuf,
    /// The folder of which no project can be given any part; by default `work_dir`.
    pub data_dir: Option<PathBuf>,
    /// What else a confined command reaches only if its project is given that very path. It is asked
    /// for each command, as an admin can add runners at any time.
    pub hidden: Arc<dyn Fn() -> Vec<PathBuf> + Send + Sync>,
    /// The newest version of Landlock to use. With a lower one, tests stand in for older kernels.
    pub newest_landlock: u8,
    /// The command that starts the supervisor: a program that calls [`crate::supervisor::main`].
    pub supervisor: Vec<OsString>,
    /// How long a stopped step has between TERM and KILL.
    pub stop_grace: Duration,
    /// Whether commands go on when this process is gone.
    pub outlives: bool,
    pub runners: Arc<Runners>,
}

impl Settings {
    pub fn new(work_dir: impl Into<PathBuf>, supervisor: Vec<OsString>) -> Self {
        let (work_dir, stop_grace) = (work_dir.into(), Duration::from_secs(10));
        let runners = Arc::new(Runners::without_server(&work_dir));
        let (pass_env, run_as, data_dir, outlives) = Default::default();
        let newest_landlock = u8::MAX;
        Self {
            pass_env,
            run_as,
            work_dir,
            data_dir,
            hidden: Arc::new(Vec::new),
            newest_landlock,
            supervisor,
            stop_grace,
            outlives,
            runners,
        }
    }
}

/// Executes steps, any number at once. Dropping it kills its commands, unless they may outlive it.
pub struct Executor {
    pub(crate) processes: Processes,
    client: net::Client,
    masks: MaskCache,
    render_limiter: RenderLimiter,
}

impl Executor {
    /// Creates an executor, and raises this process's soft limit on open files. Commands get the
    /// original limit.
    pub fn new(settings: Settings) -> io::Result<Self> {
        let (client, masks) = (descriptors::http_client(), MaskCache::default());
        Ok(Self {
            processes: Processes::new(settings)?,
            client,
            masks,
            render_limiter: RenderLimiter::new(),
        })
    }

    /// Without a storage, artifacts are checked but not kept, and runs get no `files`.
    pub fn with_storage(mut self, storage: impl crate::Storage + 'static) -> Self {
        self.processes.storage = Some(Box::new(storage));
        self
    }

    /// Without records, no later server can attach to a command on a runner.
    pub fn with_records(mut self, records: impl crate::Records + 'static) -> Self {
        self.processes.records = Some(Box::new(records));
        self
    }

    /// Executes a step once. If the future is dropped, its command goes on. The command's files
    /// stay until it is [released](Self::release).
    pub async fn execute(&self, mut job: Job, link: &dyn Link, stop: CancellationToken) -> Report {
        if job.attaches() {
            let is_remote = job.own_step().runner().is_some();
            Box::pin(self.processes.recall(&mut job, is_remote)).await;
        }
        self.processes.fit_to_terms(&mut job);
        let mask = if job.scope.secrets.is_empty() {
            job.providers.mask.clone()
        } else {
            let secrets = job.scope.secrets.iter().map(|(_, secret)| secret.as_str());
            self.masks.get(secrets.chain(job.providers.keys()))
        };
        let mut usage = Some(Usage::default());
        let step = job.own_step();
        let (is_heavy, is_call) = (
            !job.scope.is_light(step) || matches!(job.stage, Stage::Save(_)),
            matches!(step.action().kind, StepKind::Llm(_)),
        );
        let permits = async {
            let descriptors = descriptors::reserve(descriptors::PER_STEP).await;
            let permit = if is_heavy {
                Some(self.render_limiter.acquire(&job.workflow.name).await)
            } else {
                None
            };
            (descriptors, permit)
        };
        let (_descriptors, mut permit) = tokio::select! {
            biased;
            permits = permits => permits,
            () = stop.cancelled(), if !job.attaches() => return Report { outcome: Outcome::Stopped, usage },
        };
        let converted = is_heavy.then(|| job.scope.converted.share());
        let ended = {
            let mut attempt = pin!(self.attempt(&mut job, link, &stop, &mask, &mut usage));
            // Every kind of step renders its templates before it first waits, so only a heavy
            // step's first poll is offloaded. A model call validates its reply later, so all its
            // polls are.
            poll_fn(|context| match permit.take() {
                None if !is_call => attempt.as_mut().poll(context),
                _permit => offload::run(|| {
                    let polled = attempt.as_mut().poll(context);
                    // Free the templates' inputs, or a step that runs for hours would keep them in
                    // memory.
                    converted.iter().for_each(Converted::clear);
                    polled
                }),
            })
            .await
        };
        if is_heavy {
            offload::run(|| drop(job));
        }
        let outcome = ended.unwrap_or_else(|failure| failure.outcome(&mask));
        Report { outcome, usage }
    }

    async fn attempt(
        &self,
        job: &mut Job,
        link: &dyn Link,
        stop: &CancellationToken,
        mask: &Mask,
        usage: &mut Option<Usage>,
    ) -> Result<Outcome, Failure> {
        // Not `own_step`, which would borrow the scope too.
        let step = &steps_of(&job.workflow, job.monitor.as_deref())[job.step];
        let masker = |value: &mut serde_json::Value| mask.value(value);
        // As at a later poll, `if` has been decided already.
        let stage = if job.attaches() { &Stage::Poll(0) } else { &job.stage };
        match control::begin(step, stage, &mut job.scope, job.schema_gating, &masker)? {
            Some(outcome) => return Ok(outcome),
            None if stop.is_cancelled() && !job.attaches() => return Ok(Outcome::Stopped),
            None => {}
        }
        let job = &*job;
        let outcome = match self.act(job, step.action(), link, stop, mask, usage).await {
            Err(failure) if step.action().is_action() => failure.outcome(mask),
            ended => ended?,
        };
        let monitor = job.monitor.as_deref();
        if !control::renders_at_finish(step, monitor) {
            return Ok(outcome);
        }
        let _permit = self.render_limiter.acquire(&job.workflow.name).await;
        Ok(offload::run(|| control::finish(step, monitor, &job.scope, outcome, &masker))?)
    }

    /// Runs a command, makes a request or a model call, or looks for a file.
    async fn act(
        &self,
        job: &Job,
        step: &Step,
        link: &dyn Link,
        stop: &CancellationToken,
        mask: &Mask,
        usage: &mut Option<Usage>,
    ) -> Result<Outcome, Failure> {
        let interruption = interruption(job.time_limit, stop);
        // The rarer kinds are boxed to keep every job's future small.
        match &step.kind {
            StepKind::Run { .. } | StepKind::Command { .. } => {
                Box::pin(self.processes.execute(job, step, link, mask, usage, stop)).await
            }
            StepKind::Http(request) => tokio::select! {
                biased;
                ended = http::execute(&self.client, job, request, mask) => ended,
                ended = interruption => ended,
            },
            StepKind::Llm(call) => tokio::select! {
                biased;
                ended = Box::pin(llm::execute(&self.client, job, call, link, mask, usage)) => ended,
                ended = interruption => ended,
            },
            StepKind::Wait(Wait::File { pattern, .. }) => {
                let pattern = job.scope.text(pattern)?.trim().to_owned();
                let folder = match pattern.starts_with('/') {
                    true => PathBuf::from("/"),
                    false => self.processes.folder_to_poll(job, step, link).await?,
                };
                let bounds = self.processes.terms(job)?.bounds(job);
                // A share that hangs must not keep the step from being stopped.
                let poll = tokio::task::spawn_blocking(move || {
                    file_wait::poll(&folder, &pattern, &bounds)
                });
                let polled = tokio::select! {
                    polled = poll => polled.map_err(|error| Failure::new("internal", error.to_string()))?,
                    () = stop.cancelled() => return Ok(Outcome::Stopped),
                };
                Ok(Outcome::Waits(WaitFor::Poll(polled?)))
            }
            _ => Err(Failure::new("internal", "this kind of step has nothing to execute")),
        }
    }

    /// The variables that commands inherit, for a scope's `env`.
    pub fn inherited(&self) -> sexton_workflow::Variables {
        self.processes.inherited.clone()
    }

    /// Lets the commands of this work folder run for `duration` from now. If the lease is not renewed
    /// in time, they are killed, and none starts until it is. A new folder has no limit.
    pub fn renew_lease(&self, duration: Duration) {
        self.processes.supervisor.renew_lease(duration);
    }

    pub fn folders(&self) -> &crate::Folders {
        &self.processes.folders
    }

    /// Removes what a command has left, once its end is stored.
    pub async fn release(&self, command: CommandId) {
        self.processes.release(command).await;
    }

    /// Whether an execution here answers for this command.
    pub fn holds(&self, command: CommandId) -> bool {
        self.processes.holds(command)
    }

    /// Stops and removes a command that no run wants.
    pub async fn sweep(&self, command: CommandId, runner: Option<String>) {
        self.processes.sweep(command, runner).await;
    }
}

/// Waits until the step is stopped or passes its time limit, and returns the outcome for that case.
pub(crate) async fn interruption(
    limit: Option<SignedDuration>,
    stop: &CancellationToken,
) -> Result<Outcome, Failure> {
    let timeout = limit.map_or(Duration::MAX, |limit| limit.try_into().unwrap_or_default());
    match (tokio::time::timeout(timeout, stop.cancelled()).await, limit) {
        (Err(_), Some(limit)) => Err(timed_out(limit)),
        _ => Ok(Outcome::Stopped),
    }
}

pub(crate) fn timed_out(limit: SignedDuration) -> Failure {
    Failure::new("step_timeout", format!("it passed its time limit of {limit:#}"))
}
