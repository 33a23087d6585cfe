//! A command on a [runner](crate::runners).
//!
//! The order makes every crash harmless:
//! 1. A record says that the command may exist there, so that it is removed in any case.
//! 2. Its container, Job or folder is made. Nothing runs yet, so any node may do this again.
//! 3. The record says that it may begin, if its run still wants it. From here a node only attaches.
//! 4. It gets its package. The keeper begins at most once, however often that happens.
//! 5. Its log is followed to the end, and its files are fetched.
//! 6. Once the end is stored, it is removed there, and then its record is.

mod calls;
mod follow;
mod marks;
mod package;
mod result;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sexton_core::CommandId;
use sexton_workflow::{Placement, Step};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use self::calls::Calls;
use self::follow::{End, Following};
use self::package::Script;
use super::artifacts::Wanted;
use super::command_files::StepFile;
use super::watch::Watch;
use super::{Ended, Processes, invocation, not_started};
use crate::job::Failure;
use crate::offload::blocking;
use crate::runners::{Place, Spec, Trouble};
use crate::supervisor::guard::Guard;
use crate::supervisor::protocol::Termination;
use crate::{CommandHandle, Job, RunnerKind};

/// How often a call is made again before a command has begun. They take six seconds.
const EARLY_RETRIES: usize = 5;
/// How often the fetching of a result is. They take about half an hour.
const FETCH_RETRIES: usize = 360;

impl Processes {
    fn calls<'a>(&'a self, id: CommandId, runner: &'a str) -> Calls<'a> {
        Calls { runners: &self.runners, runner, run: id.run, name: self.runners.name_of(id) }
    }

    pub(super) async fn run_remotely(
        &self,
        job: &Job,
        step: &Step,
        placement: &Placement,
        command: &CommandHandle,
        watch: &mut Watch<'_>,
        stop: &CancellationToken,
    ) -> Result<Ended, Failure> {
        let (id, calls) = (command.id, self.calls(command.id, &placement.runner));
        // These paths only place the artifacts relative to the run's folder.
        let run_dir = Path::new("/sexton/run");
        let directory = run_dir.join(invocation::working_dir(job, step)?);
        let mut artifacts = Wanted::all(job, step, &directory, run_dir)?;
        let admitted = self.runners.admit(placement, &job.workflow.project);
        let kind = admitted.map_err(|why| Failure::new("runner", why));
        let server_url = self.runners.server_url(calls.runner);
        let prepared =
            kind.and_then(|kind| Ok((kind, Script::new(job, step, &artifacts, server_url)?)));
        let left = || {
            let spent = Timestamp::now().duration_since(command.state.launched_at);
            job.time_limit.map(|limit| Duration::try_from(limit - spent).unwrap_or_default())
        };
        let interruption = || async {
            match tokio::time::timeout(left().unwrap_or(Duration::MAX), stop.cancelled()).await {
                Ok(()) => Termination::Stopped,
                Err(_) => Termination::TimedOut,
            }
        };
        if !command.attaches {
            let kind = prepared.as_ref().map_err(Failure::clone)?.0;
            tokio::select! {
                biased;
                cause = interruption() => return Ok(Ended::bare(cause)),
                is_wanted = self.create(job, placement, (id, kind), &calls, watch) => if !is_wanted? {
                    return Ok(Ended::bare(Termination::Stopped));
                },
            }
        }
        if let Some(engine) = calls.place().ok().and_then(|place| place.engine()) {
            let guard = Guard { engine, container: calls.name.clone() };
            guard.write(&self.folders.spool(id)).map_err(not_started)?;
            self.supervisor.wake();
        }
        self.set_may_be_running(id, true);
        let package = async {
            let (kind, script) = prepared?;
            self.package(job, script, kind, left()).await.map_err(not_started)
        };
        let following = Following::new(&calls, self.grace);
        let End { mut termination, is_reported, has_files } =
            following.to_the_end(watch, command.attaches, package, interruption()).await;
        self.set_may_be_running(id, !is_reported);
        if is_reported {
            let _ = std::fs::remove_file(Guard::path(&self.folders.spool(id)));
        }
        let folder = self.folders.fetched(id);
        if has_files && let Err(why) = self.fetch(&calls, &folder, stop).await {
            let why = format!("its output and artifacts are lost: {why}");
            watch.note(&why);
            if let Ok(Termination::Exited(0)) = termination {
                termination = Err(Failure::new("runner", why));
            }
        }
        for (number, wanted) in artifacts.iter_mut().enumerate() {
            wanted.folder = folder.join(number.to_string());
        }
        artifacts.retain(|_| is_reported);
        let file = |name| {
            Some(StepFile { path: folder.join(name), owner: None }).filter(|it| it.path.exists())
        };
        let (output, usage) = (file("output"), file("usage"));
        if usage.is_some() {
            watch.meter.restart();
        }
        Ok(Ended { termination, output, usage, artifacts, user: None, bounds: Default::default() })
    }

    /// Does all that comes before the launch. Returns whether the run still wants the command.
    async fn create(
        &self,
        job: &Job,
        placement: &Placement,
        (id, kind): (CommandId, RunnerKind),
        calls: &Calls<'_>,
        watch: &Watch<'_>,
    ) -> Result<bool, Failure> {
        let image = placement.image.as_ref().filter(|_| kind != RunnerKind::Ssh);
        let image = image.map(|image| job.scope.text(image)).transpose()?.unwrap_or_default();
        if kind != RunnerKind::Ssh && !Placement::is_image(image.trim()) {
            return Err(Failure::new("missing_image", format!("`{image}` is not an image's name")));
        }
        let step = job.own_step().id.clone();
        let spec = &Spec {
            name: &calls.name,
            image: image.trim(),
            cpu: placement.cpu,
            memory: placement.memory,
            grace: self.grace,
            labels: [
                ("workflow", job.workflow.name.clone()),
                ("run", id.run.to_string()),
                ("step", step),
            ],
            note: &|line| watch.note(line),
        };
        self.hold(id, Some(calls.runner));
        if let Some(records) = &self.records {
            let roams = kind != RunnerKind::Docker;
            records.add_launch(id, calls.runner.into(), roams).await.map_err(not_started)?;
            watch.link.can_be_left();
        }
        let made = calls.make(EARLY_RETRIES, |place| async move { place.create(spec).await }).await;
        made.map_err(|trouble| calls.failure(trouble))?;
        let Some(records) = &self.records else { return Ok(true) };
        records.begin_launch(id, self.memo(job).unwrap_or_default()).await.map_err(not_started)
    }

    /// Unpacks what the command has left into `folder`. A step that is being stopped has a short
    /// while for this.
    async fn fetch(
        &self,
        calls: &Calls<'_>,
        folder: &Path,
        stop: &CancellationToken,
    ) -> Result<(), String> {
        let download = |place: Arc<dyn Place>| async move {
            let mut tar = tokio::fs::File::from_std(tempfile::tempfile_in(&self.folders.spools)?);
            let (sender, mut chunks) = mpsc::channel::<crate::runners::Chunk>(4);
            let write = async {
                let mut room = result::MAX_BYTES;
                while let Some((_, bytes)) = chunks.recv().await {
                    let too_large =
                        || format!("they are larger than {} GiB", result::MAX_BYTES >> 30);
                    room = room
                        .checked_sub(bytes.len() as u64)
                        .ok_or_else(|| Trouble::refused(too_large()).public())?;
                    tar.write_all(&bytes).await?;
                }
                Ok(tar.flush().await?)
            };
            tokio::try_join!(async move { place.fetch(&calls.name, &sender).await }, write)?;
            let tar = Some(tar.into_std().await).filter(result::is_whole);
            tar.ok_or_else(|| Trouble::passing("the archive of them was cut short").public())
        };
        let out_of_time = async {
            stop.cancelled().await;
            tokio::time::sleep(self.grace.max(Duration::from_secs(5))).await;
        };
        let tar = tokio::select! {
            tar = calls.make(FETCH_RETRIES, download) => tar.map_err(|it| calls.failure(it).message)?,
            () = out_of_time => return Err("the step was stopped first".into()),
        };
        let folder = folder.to_owned();
        blocking(move || result::unpack(tar, &folder)).await.map_err(|it: io::Error| it.to_string())
    }

    pub(super) async fn remove_remotely(
        &self,
        id: CommandId,
        runner: &str,
        retries: usize,
    ) -> Result<(), Trouble> {
        self.calls(id, runner).remove(retries).await
    }

    /// Removes a command from its runner, and then its record. Returns whether the runner answered.
    pub(super) async fn forget_remotely(&self, id: CommandId, runner: &str) -> bool {
        if let Err(trouble) = self.remove_remotely(id, runner, 2).await {
            let problem = trouble.problem(runner);
            tracing::debug!("what command {id} has left is not removed yet: {problem}");
            return false;
        }
        if let Some(records) = &self.records {
            let _ = records.remove_launch(id).await;
        }
        true
    }
}
