//! Executes `run` and `command` steps: prepares the command, hands it to the
//! [supervisor](crate::supervisor), and turns its exit and output into an outcome.

mod access;
mod artifacts;
mod capture;
mod environment;
mod folders;
mod interpreter;
mod line_endings;
mod run_folder;
mod running;
mod staging;
mod terms;
mod usage;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sexton_core::Outcome;
use sexton_net::{self as net, Mask};
use sexton_workflow::{Output, Step, StepKind, Usage, Variables};
use tokio_util::sync::CancellationToken;

use crate::confine::{self, Confiner};
use crate::descriptors::{self, retry_open};
use crate::executor::interruption;
use crate::job::Failure;
use crate::supervisor::client::Client;
use crate::supervisor::protocol::{Launch, Termination, User};
use crate::{Job, Link, Settings, Storage, Stream, offload, output};
use artifacts::{Keeping, Wanted};
use capture::Capture;
use environment::Environment;
use folders::StepFile;
pub use folders::{FolderFate, Folders};
use running::Running;
use terms::Terms;
use usage::UsageReader;

/// A longer script goes into a file, well before the system's limit on an argument.
const LONGEST_INLINE: usize = 32 << 10;

type ScriptFile<'s> = (StepFile, &'s str);

pub struct Processes {
    pub supervisor: Client,
    pub folders: Folders,
    pub storage: Option<Box<dyn Storage>>,
    /// What templates read as `env`.
    pub inherited: Variables,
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

impl Processes {
    pub fn new(settings: Settings) -> io::Result<Self> {
        let environment = Environment::new(&settings)?;
        let (home, bash) = (environment.get("HOME").map(Into::into), environment.bash());
        let python_path = environment.get("PYTHONPATH").map(|it| it.to_string_lossy().into());
        let inherited = environment.for_templates();
        let confiner = Confiner::new(&settings, environment.get("PATH").unwrap_or_default());
        let Environment { variables, user } = environment;
        Ok(Self {
            storage: None,
            inherited,
            home,
            python_path,
            bash,
            folders: Folders::new(&settings.work_dir, user.as_ref())?,
            supervisor: Client::new(settings.supervisor, variables)?,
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
        link: &impl Link,
        mask: &Mask,
        usage: &mut Option<Usage>,
        stop: &CancellationToken,
    ) -> Result<Outcome, Failure> {
        let terms = self.terms(job)?;
        let mut output_file = terms.step_file("output");
        let mut usage_reader = UsageReader::new(terms.step_file("usage"), job);
        let (argv, script_file) = self.argv(job, step, &terms)?;
        let run_dir = self.folders.path_of(job.scope.run.id);
        let mut env = terms.env.clone();
        env.extend(variables(job, step, &run_dir, &output_file, &usage_reader.file)?);
        env.extend(crate::gateway::variables(job, None)?);
        let directory = self.directory(job, step, &env)?;
        let artifacts = Wanted::all(job, step, &directory, &run_dir)?;
        if let StepKind::Run { script, shell, .. } = &step.kind
            && interpreter::is_python(&interpreter::of(script, shell))
        {
            env.push(("PYTHONPATH".into(), self.python_path(&directory, &env)));
        }
        let launch = Launch {
            argv,
            directory,
            env,
            user: terms.user.clone(),
            confinement: terms.enforced(job)?,
            open_files: self.open_files,
            grace: self.grace,
        };
        let mut captures =
            [Stream::Stdout, Stream::Stderr].map(|stream| Capture::new(stream, mask));
        let message = launch.encode().map_err(not_started)?;
        let start = async {
            let folder = self.prepare_folder(job, terms.user.as_ref(), link).await?;
            let own = self.prepare_annex(job, &terms)?;
            if let Some((file, script)) = &script_file {
                retry_open(|| file.write(script)).await?;
            }
            io::Result::Ok((
                Running::start(&self.supervisor, terms.user.as_ref(), message).await?,
                folder,
                own,
            ))
        };
        let Some(started) = stop.run_until_cancelled(start).await else {
            return Ok(Outcome::Stopped);
        };
        let (running, folder, _own) = started.map_err(not_started)?;
        let interruption = interruption(job.time_limit, stop);
        let (termination, interrupted) =
            running.watch(&mut captures, &mut usage_reader, link, interruption).await;
        *usage = Some(usage_reader.read_last().await);
        let has_run = !matches!(termination, Termination::NotStarted(_));
        let kept = if has_run && !artifacts.is_empty() {
            let (user, bounds) = (terms.reader(), terms.bounds(job).into());
            let keeping =
                Keeping { processes: self, folder: &folder, job, step, link, mask, user, bounds };
            Box::pin(keeping.keep(artifacts, stop)).await
        } else {
            Ok(())
        };
        if let Some(problem) = usage_reader.problem
            && interrupted.is_none()
            && matches!(termination, Termination::Exited(0) | Termination::Stopped)
        {
            return Err(Failure::new(
                "bad_usage",
                format!("cannot count $SEXTON_USAGE: {problem}"),
            ));
        }

        let [stdout, stderr] = &captures;
        let failed = |reason, how: String| match stderr.last_line() {
            Some(line) => Failure::new(reason, format!("{how}: {}", net::shorten(&line, 500))),
            None => Failure::new(reason, how),
        };
        let explain = |failure| confine::explain(job, link, failure, &[stdout.raw(), stderr.raw()]);
        match (termination, interrupted) {
            (Termination::Exited(0), _) => kept?,
            (Termination::Exited(code), _) => {
                return Err(explain(failed("exit_code", format!("it exited with code {code}"))));
            }
            (Termination::Signaled(signal), _) => {
                return Err(failed("signal", format!("it was killed by {signal}")));
            }
            (Termination::NotStarted(why), _) => {
                return Err(explain(Failure::new("not_started", why)));
            }
            (_, Some(interrupted)) => return interrupted,
            (Termination::Abandoned | Termination::Stopped, None) => {
                let why = "it was killed, as the server's lease lapsed or its supervisor died";
                link.log(Stream::System, format!("{why}\n"));
                return Ok(Outcome::Stopped);
            }
        }
        let unreadable = |error| {
            Failure::new("bad_output", format!("cannot read $SEXTON_OUTPUT as JSON: {error}"))
        };
        let written = retry_open(|| output_file.open(true)).await.map_err(unreadable)?;
        let size = written.as_ref().map_or(0, |(_, size)| *size as usize);
        offload::if_large(size.max(stdout.size()), || {
            let written =
                written.map_or(Ok(None), |it| read_output(it, mask)).map_err(unreadable)?;
            Ok(Outcome::Succeeded(written.unwrap_or_else(|| stdout.output()).into()))
        })
    }

    /// Returns a `PYTHONPATH` that begins with the working directory. Python would otherwise import
    /// from the folder of the temporary script.
    fn python_path(&self, directory: &Path, env: &[(String, String)]) -> String {
        let own = env.iter().rfind(|(name, _)| name == "PYTHONPATH").map(|(_, path)| path);
        let folder = directory.to_str().filter(|folder| !folder.contains(':')).unwrap_or(".");
        match own.or(self.python_path.as_ref()).filter(|path| !path.is_empty()) {
            Some(path) => format!("{folder}:{path}"),
            None => folder.to_owned(),
        }
    }

    /// Returns the program and its arguments, and the script if that must be written to a file.
    fn argv<'s>(
        &self,
        job: &Job,
        step: &'s Step,
        terms: &Terms,
    ) -> Result<(Vec<OsString>, Option<ScriptFile<'s>>), Failure> {
        let (script, shell) = match &step.kind {
            StepKind::Run { script, shell, .. } => (script, interpreter::of(script, shell)),
            StepKind::Command { argv, .. } => {
                let render = |word: &String| Ok(job.scope.text(word)?.into_owned().into());
                return Ok((argv.iter().map(render).collect::<Result<_, Failure>>()?, None));
            }
            _ => unreachable!("these start no process"),
        };
        let mut argv: Vec<OsString> = shell.iter().map(Into::into).collect();
        match shell.last() {
            None => {
                argv.extend([terms.bash.clone().into(), "-eo".into(), "pipefail".into()]);
                if script.len() <= LONGEST_INLINE {
                    // The last word is `$0`, which bash puts before its error messages.
                    argv.extend(["-c", "--", script, &step.id].map(Into::into));
                    return Ok((argv, None));
                }
            }
            // A flag such as that of `sh -ec` takes the script's text, and not a file.
            Some(flag)
                if flag.starts_with('-') && !flag.starts_with("--") && flag.ends_with('c') =>
            {
                argv.push(script.into());
                return Ok((argv, None));
            }
            Some(_) => {}
        }
        let file = terms.step_file("script");
        argv.push(file.path.clone().into());
        Ok((argv, Some((file, script))))
    }

    /// Where a `wait` looks for a relative pattern.
    pub async fn folder_to_poll(
        &self,
        job: &Job,
        step: &Step,
        link: &impl Link,
    ) -> Result<PathBuf, Failure> {
        if job.folder.is_none() {
            let user = self.terms(job)?.user;
            Box::pin(self.prepare_folder(job, user.as_ref(), link)).await.map_err(not_started)?;
        }
        self.directory(job, step, &[])
    }

    fn directory(
        &self,
        job: &Job,
        step: &Step,
        env: &[(String, String)],
    ) -> Result<PathBuf, Failure> {
        let mut wanted = match &step.kind {
            StepKind::Run { working_dir: Some(wanted), .. }
            | StepKind::Command { working_dir: Some(wanted), .. } => {
                PathBuf::from(job.scope.text(wanted)?.into_owned())
            }
            _ => PathBuf::from("."),
        };
        if let Ok(within) = wanted.strip_prefix("~") {
            let own = env.iter().rfind(|(name, _)| name == "HOME").map(|(_, home)| home.into());
            let home = own.or_else(|| self.home.clone()).ok_or_else(|| {
                Failure::new("not_started", "`working_dir` starts with `~`, but HOME is not set")
            })?;
            wanted = home.join(within);
        }
        // A workflow's `files` are its version's only in the run's folder. A file that is waited
        // for comes from outside, and so never arrives there.
        let is_beside_file = job.workflow.files.is_empty() || !step.is_process();
        let base = match job.folder.as_ref().filter(|_| is_beside_file) {
            _ if wanted.is_absolute() => return Ok(wanted),
            Some(folder) if folder.is_dir() => folder.clone(),
            Some(folder) => {
                let why = format!(
                    "this node has no folder {}, where the workflow's file is; give every node that folder, or set `runs_on` or an absolute `working_dir`",
                    folder.display()
                );
                return Err(Failure::new("not_started", why));
            }
            None => self.folders.path_of(job.scope.run.id),
        };
        Ok(std::path::absolute(base.join(wanted)).map_err(not_started)?.components().collect())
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

/// Returns the step's `env` followed by Sexton's own variables, which the step cannot override.
fn variables(
    job: &Job,
    step: &Step,
    run_dir: &Path,
    output: &StepFile,
    usage: &StepFile,
) -> Result<Vec<(String, String)>, Failure> {
    let scope = &job.scope;
    let at = scope.trigger.scheduled_for;
    let own = [
        ("SEXTON_RUN_ID", scope.run.id.to_string()),
        (
            "SEXTON_SCHEDULED_FOR",
            format!("{:.0}", at.display_with_offset(scope.zone.to_offset(at))),
        ),
        ("SEXTON_RUN_DIR", run_dir.to_string_lossy().into()),
        ("SEXTON_ATTEMPT", scope.run.attempt.to_string()),
        ("SEXTON_OUTPUT", output.path.to_string_lossy().into()),
        ("SEXTON_USAGE", usage.path.to_string_lossy().into()),
    ];
    let given = step.env.iter().map(|(name, value)| Ok((name.clone(), scope.text(value)?.into())));
    // First, as a workflow may have had a variable of this name before Sexton did.
    let date = [Ok(("SEXTON_DATE".into(), scope.run.date.to_string()))];
    date.into_iter().chain(given).chain(own.map(|(name, value)| Ok((name.into(), value)))).collect()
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
