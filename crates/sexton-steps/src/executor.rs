//! What all kinds of step share: `if`, schema gating, the time limit, stopping and masking.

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
use crate::offload::{self, Turns};
use crate::process::Processes;
use crate::{Job, Link, descriptors, http, llm};

const LONGEST_MESSAGE: usize = 1000;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The server's variables that commands get, besides `PATH`, `HOME`, `USER`, `TZ` and the locale.
    pub pass_env: Vec<String>,
    /// The name or number of the user that commands run as.
    pub run_as: Option<String>,
    /// For runs' folders and steps' files, and nothing else. No other executor may share it, and
    /// the `run_as` user must be able to reach it.
    pub work_dir: PathBuf,
    /// A program and arguments that lead to [`crate::supervisor::main`].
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
    turns: Turns,
}

impl Executor {
    /// Also raises this process's soft limit on open files. Commands get the original one.
    pub fn new(settings: Settings) -> io::Result<Self> {
        let (client, masks) = Default::default();
        Ok(Self { processes: Processes::new(settings)?, client, masks, turns: Turns::new() })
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
        let room = async {
            let descriptors = descriptors::reserve(descriptors::PER_STEP).await;
            let turn =
                if is_heavy { Some(self.turns.take(&job.workflow.name).await) } else { None };
            (descriptors, turn)
        };
        let (_descriptors, mut turn) = tokio::select! {
            biased;
            room = room => room,
            () = stop.cancelled() => return Report { outcome: Outcome::Stopped, usage },
        };
        let converted = is_heavy.then(|| job.scope.converted.share());
        let ended = {
            let mut attempt = pin!(self.attempt(&mut job, &link, &stop, &mask, &mut usage));
            // Every kind of step renders all that it needs before it first waits. A model call
            // also reads and validates its reply later.
            poll_fn(|context| match turn.take() {
                None if !is_call => attempt.as_mut().poll(context),
                _turn => offload::run(|| {
                    let polled = attempt.as_mut().poll(context);
                    // Otherwise a step that runs for hours would hold what it has rendered from.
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
            // Masked first, as a secret that was cut or reflowed is no longer recognised.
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

    /// Lets commands run for `duration` from now. If it is not called again in time, the supervisor
    /// kills them all and starts no more until it is. Before the first call there is no limit.
    pub fn renew_lease(&self, duration: Duration) {
        self.processes.supervisor.renew_lease(duration);
    }

    /// The runs that have a folder here.
    pub fn runs_with_folders(&self) -> Vec<i64> {
        self.processes.folders.runs()
    }

    /// Removes the folder of a run that has ended, if it has one.
    pub fn forget(&self, run_id: i64) {
        self.processes.folders.forget(run_id);
    }

    /// Removes what an earlier server left in `work_dir`, except the folders of runs that `keep`
    /// says may still go on. Call it before the first step; it blocks.
    pub fn sweep(&self, keep: impl Fn(i64) -> bool) {
        self.processes.folders.sweep(keep);
    }
}

/// Waits until a step must end, and says how it then ends.
pub(crate) async fn interruption(
    limit: Option<SignedDuration>,
    stop: &CancellationToken,
) -> Result<Outcome, Failure> {
    let patience = limit.map_or(Duration::MAX, |limit| limit.try_into().unwrap_or_default());
    match (tokio::time::timeout(patience, stop.cancelled()).await, limit) {
        (Err(_), Some(limit)) => {
            Err(Failure::new("step_timeout", format!("it passed its time limit of {limit:#}")))
        }
        _ => Ok(Outcome::Stopped),
    }
}
