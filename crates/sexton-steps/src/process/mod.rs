//! Executes `run` and `command` steps, here (`local`) or on a runner (`remote`), and turns a
//! command's end and output into an outcome.

mod access;
mod artifacts;
mod capture;
mod command_files;
mod custody;
mod directory;
mod environment;
mod folders;
mod interpreter;
mod invocation;
mod line_endings;
mod local;
mod remote;
mod run_folder;
mod staging;
mod terms;
mod usage;
mod watch;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use sexton_core::{CommandId, Outcome};
use sexton_net::{self as net, Mask};
use sexton_workflow::{Output, Step, Usage, Variables};
use tokio_util::sync::CancellationToken;

use crate::confine::{self, Bounds, Confiner};
use crate::descriptors::{self, retry_open};
use crate::executor::timed_out;
use crate::job::Failure;
use crate::supervisor::client::Client;
use crate::supervisor::protocol::{Termination, Terms, User};
use crate::{Job, Link, Records, Runners, Settings, Storage, Stream, offload, output};
use artifacts::{Keeping, Wanted};
use command_files::StepFile;
use custody::Held;
use environment::Environment;
pub use folders::{FolderFate, Folders};
use watch::Watch;

pub struct Processes {
    pub supervisor: Client,
    pub folders: Folders,
    pub runners: Arc<Runners>,
    pub storage: Option<Box<dyn Storage>>,
    pub records: Option<Box<dyn Records>>,
    /// What templates read as `env`.
    pub inherited: Variables,
    held: Mutex<HashMap<CommandId, Held>>,
    user: Option<User>,
    confiner: Confiner,
    /// The `HOME` that commands inherit.
    home: Option<PathBuf>,
    /// The `PYTHONPATH` that commands inherit, if `pass_env` names it.
    python_path: Option<String>,
    bash: PathBuf,
    open_files: u64,
    grace: Duration,
}

/// How a command ended, and where on this machine the files that it left are.
struct Ended {
    /// The error is a cause that only a runner can have.
    termination: Result<Termination, Failure>,
    output: Option<StepFile>,
    usage: Option<StepFile>,
    artifacts: Vec<Wanted>,
    /// Who must be allowed to read the artifacts.
    user: Option<User>,
    bounds: Bounds,
}

impl Ended {
    fn bare(termination: Termination) -> Self {
        let (output, usage, artifacts, user, bounds) = Default::default();
        Self { termination: Ok(termination), output, usage, artifacts, user, bounds }
    }
}

impl Processes {
    pub fn new(settings: Settings) -> io::Result<Self> {
        let environment = Environment::new(&settings)?;
        let (home, bash) = (environment.get("HOME").map(Into::into), environment.bash());
        let python_path = environment.get("PYTHONPATH").map(|it| it.to_string_lossy().into());
        let inherited = environment.for_templates();
        let confiner = Confiner::new(&settings, environment.get("PATH").unwrap_or_default());
        let Environment { variables, user } = environment;
        let folders = Folders::new(&settings.work_dir, user.as_ref())?;
        let terms = Terms { outlives: settings.outlives, spools: folders.spools.clone() };
        Ok(Self {
            storage: None,
            records: None,
            runners: settings.runners,
            inherited,
            held: Mutex::default(),
            home,
            python_path,
            bash,
            folders,
            supervisor: Client::new(settings.supervisor, variables, terms)?,
            user,
            confiner,
            open_files: descriptors::original_limit(),
            grace: settings.stop_grace,
        })
    }

    pub async fn execute(
        &self,
        job: &Job,
        step: &Step,
        link: &dyn Link,
        mask: &Mask,
        usage: &mut Option<Usage>,
        stop: &CancellationToken,
    ) -> Result<Outcome, Failure> {
        let command = job.command.as_ref();
        let command = command.ok_or_else(|| Failure::new("internal", "its command has no name"))?;
        let mut watch = Watch::new(job, command, link, mask);
        let Ended { termination, output, usage: usage_file, artifacts, user, bounds } = match &step
            .placement
        {
            None => self.run_locally(job, step, command, &mut watch, stop).await?,
            Some(placement) => {
                Box::pin(self.run_remotely(job, step, placement, command, &mut watch, stop)).await?
            }
        };
        watch.finish();
        if let Some(file) = usage_file {
            watch.meter.read_last(&file).await;
        }
        *usage = Some(watch.meter.unreported());
        let has_run = !matches!(termination, Ok(Termination::NotStarted(_)));
        let kept = if has_run && !artifacts.is_empty() {
            let folder = &self.folders.of_run(job.scope.run.id);
            let keeping = Keeping {
                processes: self,
                folder,
                job,
                step,
                link,
                mask,
                user,
                bounds: bounds.into(),
            };
            Box::pin(keeping.keep(artifacts, stop)).await
        } else {
            Ok(())
        };
        if let Some(problem) = watch.meter.problem.as_ref().filter(|_| !stop.is_cancelled())
            && matches!(termination, Ok(Termination::Exited(0) | Termination::Stopped))
        {
            return Err(Failure::new(
                "bad_usage",
                format!("cannot count $SEXTON_USAGE: {problem}"),
            ));
        }

        let [stdout, stderr] = &watch.streams;
        let failed = |reason, how: String| match stderr.last_line() {
            Some(line) => Failure::new(reason, format!("{how}: {}", net::shorten(&line, 500))),
            None => Failure::new(reason, how),
        };
        let explain = |failure| match step.placement {
            Some(_) => failure,
            None => confine::explain(job, link, failure, &[stdout.raw(), stderr.raw()]),
        };
        match termination? {
            Termination::Exited(0) => kept?,
            Termination::Exited(code) => {
                return Err(explain(failed("exit_code", format!("it exited with code {code}"))));
            }
            Termination::Signaled(signal) => {
                return Err(failed("signal", format!("it was killed by {signal}")));
            }
            Termination::NotStarted(why) => return Err(explain(Failure::new("not_started", why))),
            Termination::TimedOut => return Err(timed_out(job.time_limit.unwrap_or_default())),
            Termination::Stopped => return Ok(Outcome::Stopped),
            Termination::Abandoned => {
                let why = match step.placement {
                    Some(_) => {
                        "it was killed or removed from outside, or was without a server for too long"
                    }
                    None => {
                        "it was without a server for too long, or its supervisor or its machine went down"
                    }
                };
                link.log(Stream::System, format!("{why}\n"));
                return Ok(Outcome::Stopped);
            }
        }
        let unreadable = |error| {
            Failure::new("bad_output", format!("cannot read $SEXTON_OUTPUT as JSON: {error}"))
        };
        let written = retry_open(|| output.as_ref().map_or(Ok(None), StepFile::open))
            .await
            .map_err(unreadable)?;
        let size = written.as_ref().map_or(0, |(_, size)| *size as usize);
        offload::if_large(size.max(stdout.size()), || {
            let written =
                written.map_or(Ok(None), |it| read_output(it, mask)).map_err(unreadable)?;
            Ok(Outcome::Succeeded(written.unwrap_or_else(|| stdout.output()).into()))
        })
    }
}

/// Opens a file that commands will get a copy of, if the user that they run as could read it.
/// `path` must hold no symbolic link. It blocks.
pub fn open_for_commands(run_as: Option<&str>, path: &Path) -> io::Result<File> {
    let user = run_as.map(environment::look_up).transpose()?.and_then(|(_, user)| user);
    access::open_as(user.as_ref(), path).map(|(file, _)| file)
}

/// Fails if commands cannot run as this user.
pub fn check_run_as(name: &str) -> io::Result<()> {
    environment::look_up(name).map(drop)
}

fn not_started(error: io::Error) -> Failure {
    Failure::new("not_started", format!("cannot prepare its process: {error}"))
}

/// Reads what the step wrote to `$SEXTON_OUTPUT`. Returns `None` if the file is blank.
fn read_output((file, size): (File, u64), mask: &Mask) -> io::Result<Option<Output>> {
    let mut bytes = Vec::new();
    file.take(Output::MAX_BYTES as u64).read_to_end(&mut bytes)?;
    if size > Output::MAX_BYTES as u64 {
        return Ok(Some(output::cut(&bytes, size, mask)));
    }
    if bytes.trim_ascii().is_empty() {
        return Ok(None);
    }
    Ok(Some(output::whole(output::parse(&bytes).map_err(io::Error::other)?, mask)))
}
