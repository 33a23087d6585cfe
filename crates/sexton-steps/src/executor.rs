//! The parts of execution that all kinds of step share: `if`, schema gating, the time limit,
//! stopping and masking.

use std::ffi::OsString;
use std::future::poll_fn;
use std::io;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use jiff::SignedDuration;
use sexton_core::{Outcome, Report, steps_of};
use sexton_net::{self as net, Mask, MaskCache};
use sexton_workflow::{Admission, Converted, StepKind, Usage};
use tokio_util::sync::CancellationToken;

use crate::job::Failure;
use crate::offload::{self, RenderLimiter};
use crate::process::Processes;
use crate::{Job, Link, descriptors, http, llm};

const LONGEST_MESSAGE: usize = 1000;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The server's variables that commands get, besides `PATH`, `HOME`, `USER`, `TZ` and the locale.
    pub pass_env: Vec<String>,
    /// The name or number of the user that commands run as.
    pub run_as: Option<String>,
    /// The folder for runs' folders and steps' files. Nothing else may use it, not even another
    /// executor, and the `run_as` user must be able to reach it.
    pub work_dir: PathBuf,
    /// The command that starts the supervisor: a program that calls [`crate::supervisor::main`].
    pub supervisor: Vec<OsString>,
    /// How long a stopped step has between TERM and KILL.
    pub stop_grace: Duration,
}

impl Settings {
    pub fn new(work_dir: impl Into<PathBuf>, supervisor: Vec<OsString>) -> Self {
        let (work_dir, stop_grace) = (work_dir.into(), Duration::from_secs(10));
        Self { pass_env: Vec::new(), run_as: None, work_dir, supervisor, stop_grace }
    }
}

/// Executes steps, any number at once. Dropping it kills every process that it started.
pub struct Executor {
    processes: Processes,
    client: net::Client,
    masks: MaskCache,
    render_limiter: RenderLimiter,
}

impl Executor {
    /// Creates an executor, and raises this process's soft limit on open files. Commands get the
    /// original limit.
    pub fn new(settings: Settings) -> io::Result<Self> {
        let (client, masks) = Default::default();
        Ok(Self {
            processes: Processes::new(settings)?,
            client,
            masks,
            render_limiter: RenderLimiter::new(),
        })
    }

    /// Without a storage, artifacts are checked but not kept.
    pub fn with_storage(mut self, storage: impl crate::Storage + 'static) -> Self {
        self.processes.storage = Some(Box::new(storage));
        self
    }

    /// Executes a step once. When it returns, none of the step's processes is left; if the future
    /// is dropped, they are killed at once.
    pub async fn execute(&self, mut job: Job, link: impl Link, stop: CancellationToken) -> Report {
        let mask = if job.scope.secrets.is_empty() {
            job.providers.mask.clone()
        } else {
            let secrets = job.scope.secrets.iter().map(|(_, secret)| secret.as_str());
            self.masks.get(secrets.chain(job.providers.keys()))
        };
        let mut usage = Some(Usage::default());
        let step = &steps_of(&job.workflow, job.monitor.as_deref())[job.step];
        let (is_heavy, is_call) =
            (!job.scope.is_light(step), matches!(step.kind, StepKind::Llm(_)));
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
            () = stop.cancelled() => return Report { outcome: Outcome::Stopped, usage },
        };
        let converted = is_heavy.then(|| job.scope.converted.share());
        let ended = {
            let mut attempt = pin!(self.attempt(&mut job, &link, &stop, &mask, &mut usage));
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
        let outcome = ended.unwrap_or_else(|Failure { reason, message }| {
            // Mask before shortening, as a secret that was cut may no longer be recognised.
            Outcome::Failed {
                reason,
                message: net::one_line(&mask.text(&message), LONGEST_MESSAGE),
            }
        });
        Report { outcome, usage }
    }

    async fn attempt(
        &self,
        job: &mut Job,
        link: &impl Link,
        stop: &CancellationToken,
        mask: &Mask,
        usage: &mut Option<Usage>,
    ) -> Result<Outcome, Failure> {
        let step = &steps_of(&job.workflow, job.monitor.as_deref())[job.step];
        match job.scope.admit(step, job.schema_gating)? {
            Admission::Run if stop.is_cancelled() => return Ok(Outcome::Stopped),
            Admission::Run => {}
            Admission::Skip => return Ok(Outcome::Skipped),
            Admission::Unfit(problems) => {
                let message = format!("its inputs do not fit what it expects: {problems}");
                return Err(Failure::new(Outcome::SCHEMA_GATING, message));
            }
        }
        let job = &*job;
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
        }
    }

    /// The variables that commands inherit, for a scope's `env`.
    pub fn inherited(&self) -> sexton_workflow::Variables {
        self.processes.inherited.clone()
    }

    /// Lets commands run for `duration` from now. If the lease is not renewed in time, the
    /// supervisor kills every command, and starts none until it is renewed. There is no limit
    /// before the first call.
    pub fn renew_lease(&self, duration: Duration) {
        self.processes.supervisor.renew_lease(duration);
    }

    pub fn folders(&self) -> &crate::Folders {
        &self.processes.folders
    }
}

/// Waits until the step is stopped or passes its time limit, and returns the outcome for that case.
pub(crate) async fn interruption(
    limit: Option<SignedDuration>,
    stop: &CancellationToken,
) -> Result<Outcome, Failure> {
    let timeout = limit.map_or(Duration::MAX, |limit| limit.try_into().unwrap_or_default());
    match (tokio::time::timeout(timeout, stop.cancelled()).await, limit) {
        (Err(_), Some(limit)) => {
            Err(Failure::new("step_timeout", format!("it passed its time limit of {limit:#}")))
        }
        _ => Ok(Outcome::Stopped),
    }
}
