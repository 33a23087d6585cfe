//! A command on the server's own machine: starts it under the [supervisor](crate::supervisor), or
//! attaches to it, and follows its spool.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::Path;

use sexton_core::CommandId;
use sexton_workflow::Step;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::time::{Instant, MissedTickBehavior, interval_at};
use tokio_util::sync::CancellationToken;

use super::artifacts::Wanted;
use super::command_files::{CommandFile, StepFile};
use super::invocation::{self, Invocation};
use super::watch::{TICK, Watch};
use super::{Ended, Processes, not_started};
use crate::descriptors::retry_open;
use crate::job::Failure;
use crate::offload::blocking;
use crate::supervisor::protocol::{self, Launch, Order, Termination};
use crate::supervisor::spool::{self, Event, Frame, Reader};
use crate::supervisor::tree::{self, Leader};
use crate::{CommandHandle, Job};

impl Processes {
    pub(super) async fn run_locally(
        &self,
        job: &Job,
        step: &Step,
        command: &CommandHandle,
        watch: &mut Watch<'_>,
        stop: &CancellationToken,
    ) -> Result<Ended, Failure> {
        let terms = self.terms(job)?;
        let files = match command.attaches {
            true => self.folders.files_in_use(command.id),
            false => self.new_files(command.id, &terms),
        };
        let file = |kind| files.get(kind);
        let (output, usage) = (file(CommandFile::Output), file(CommandFile::Usage));
        let run_dir = self.folders.path_of(job.scope.run.id);
        let mut env = terms.env.clone();
        env.extend(invocation::variables(job, step)?);
        env.extend(invocation::paths(&run_dir, &output.path, &usage.path));
        let directory = self.directory(job, step, &env)?;
        let artifacts = Wanted::all(job, step, &directory, &run_dir)?;
        let spool = self.folders.spool(command.id);
        let (reader, control) = if command.attaches {
            match retry_open(|| Reader::open(&spool)).await {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    return Ok(Ended::bare(Termination::Abandoned));
                }
                opened => (opened.map_err(not_started)?, None),
            }
        } else {
            env.extend(crate::gateway::variables(job, None)?);
            let Invocation { in_shell, words, script, is_python } = Invocation::of(job, step)?;
            let script = script.map(|text| (file(CommandFile::Script), text));
            let shell = [terms.bash.clone().into(), "-eo".into(), "pipefail".into()];
            let mut argv: Vec<OsString> = shell.into_iter().filter(|_| in_shell).collect();
            argv.extend(words.into_iter().map(Into::into));
            argv.extend(script.iter().map(|(file, _)| file.path.clone().into()));
            if is_python {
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
                time_limit: job.time_limit.map(|limit| limit.try_into().unwrap_or_default()),
                recorded: watch.streams[0].recorded(),
                stop_file: spool::stop_file(&spool),
            };
            let (launch, memo) = (protocol::encode(&launch).map_err(not_started)?, self.memo(job));
            let start = async {
                self.prepare_folder(job, terms.user.as_ref(), watch.link).await?;
                self.hold(command.id, None);
                self.prepare_annex(job, &terms)?;
                if let Some((file, script)) = &script {
                    retry_open(|| file.write(script)).await?;
                }
                self.start(&spool, memo.as_deref(), &launch).await
            };
            match stop.run_until_cancelled(start).await {
                None => return Ok(Ended::bare(Termination::Stopped)),
                Some(started) => started.map_err(not_started)?,
            }
        };
        self.set_may_be_running(command.id, true);
        let termination = self.follow(command.id, &usage, reader, control, watch, stop).await;
        self.set_may_be_running(command.id, false);
        let (output, usage) = (Some(output), Some(usage));
        let (user, bounds) = (terms.reader(), terms.bounds(job));
        Ok(Ended { termination: Ok(termination), output, usage, artifacts, user, bounds })
    }

    async fn start(
        &self,
        path: &Path,
        memo: Option<&[u8]>,
        launch: &[u8],
    ) -> io::Result<(Reader, Option<UnixStream>)> {
        let permit = self.supervisor.start_permit().await;
        let connect = || {
            let (ours, control) = std::os::unix::net::UnixStream::pair()?;
            ours.set_nonblocking(true)?;
            let order = Order { control, spool: spool::create(path, memo)? };
            Ok((Reader::open(path)?, UnixStream::from_std(ours)?, order))
        };
        let (reader, mut control, order) = retry_open(connect).await?;
        self.supervisor.start(order, permit);
        // If the write fails, the other end has left the reason in the spool.
        let _ = control.write_all(launch).await;
        Ok((reader, Some(control)))
    }

    /// Waits until every process of the command is gone. An invalid usage record stops it too.
    /// Only the server that started it has its `control` socket.
    async fn follow(
        &self,
        id: CommandId,
        usage: &StepFile,
        mut reader: Reader,
        mut control: Option<UnixStream>,
        watch: &mut Watch<'_>,
        stop: &CancellationToken,
    ) -> Termination {
        let mut ticks = interval_at(Instant::now() + TICK, TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut leader, mut ended, mut has_asked) = (None, None, false);
        let mut rest = Vec::new();
        loop {
            let is_attached = control.is_none();
            let closed = async {
                match &mut control {
                    Some(control) => drop(control.read_to_end(&mut rest).await),
                    None => std::future::pending().await,
                }
            };
            let is_over = tokio::select! {
                () = closed => true,
                () = stop.cancelled(), if !has_asked && !is_attached => false,
                _ = ticks.tick() => is_attached && !reader.has_keeper(),
            };
            // A read that fails is made again at the next tick.
            let _ = reader.read(if is_over { &rest } else { &[] }, |frame| match frame {
                Frame::Output(stream, bytes) => watch.streams[stream].push(bytes),
                Frame::Event(Event::Gap(stream, length)) => watch.streams[stream % 2].gap(length),
                Frame::Event(Event::Started(process)) => leader = Some(process),
                Frame::Event(Event::Ended(termination)) => ended = Some(termination),
                Frame::Memo(_) => {}
            });
            if let Some(termination) = ended {
                return termination;
            }
            if is_over {
                self.kill_strays(id, leader).await;
                return Termination::Abandoned;
            }
            if leader.is_some() || is_attached {
                watch.link.can_be_left();
            }
            watch.meter.read(usage);
            watch.flush();
            if !has_asked && (stop.is_cancelled() || watch.meter.problem.is_some()) {
                has_asked = true;
                match &mut control {
                    // If this fails, the keeper is gone.
                    Some(control) => drop(control.write_all(b"!").await),
                    None => has_asked = self.ask_to_stop(id).is_ok(),
                }
            }
        }
    }

    fn ask_to_stop(&self, id: CommandId) -> io::Result<()> {
        std::fs::write(spool::stop_file(&self.folders.spool(id)), "")
    }

    /// Stops a command that nothing follows, and waits until it is gone.
    pub(super) async fn abort_locally(&self, id: CommandId) {
        let Ok(mut reader) = retry_open(|| Reader::open(&self.folders.spool(id))).await else {
            return;
        };
        while reader.has_keeper() {
            let _ = self.ask_to_stop(id);
            tokio::time::sleep(TICK).await;
        }
        let (mut leader, mut has_ended) = (None, false);
        let _ = reader.read(&[], |frame| match frame {
            Frame::Event(Event::Started(process)) => leader = Some(process),
            Frame::Event(Event::Ended(_)) => has_ended = true,
            _ => {}
        });
        if !has_ended {
            self.kill_strays(id, leader).await;
        }
    }

    /// Kills what a keeper that was itself killed may have left.
    async fn kill_strays(&self, id: CommandId, leader: Option<Leader>) {
        /// A process that is stuck in the kernel can survive KILL.
        const MAX_TRIES: usize = 50;
        let output = self.folders.files_in_use(id).get(CommandFile::Output).path;
        let variable = format!("SEXTON_OUTPUT={}", output.display());
        let kill = move || {
            let tries =
                (0..MAX_TRIES).take_while(|_| tree::kill_strays(leader, variable.as_bytes()));
            tries.for_each(|_| std::thread::sleep(TICK));
            Ok(())
        };
        let _ = blocking(kill).await;
    }

    /// The secrets that a command was started with, encrypted.
    pub(super) async fn memo_in_spool(&self, id: CommandId) -> Option<Vec<u8>> {
        let mut reader = retry_open(|| Reader::open(&self.folders.spool(id))).await.ok()?;
        let mut memo = None;
        let find = |frame: Frame| {
            if let Frame::Memo(sealed) = frame {
                memo = Some(sealed.to_vec());
            }
        };
        reader.read(&[], find).ok().and(memo)
    }

    /// Returns a `PYTHONPATH` that begins with the working directory.
    fn python_path(&self, directory: &Path, env: &[(String, String)]) -> String {
        let own = invocation::last(env, "PYTHONPATH");
        let folder = directory.to_str().filter(|folder| !folder.contains(':')).unwrap_or(".");
        match own.or(self.python_path.as_deref()).filter(|path| !path.is_empty()) {
            Some(path) => format!("{folder}:{path}"),
            None => folder.to_owned(),
        }
    }
}
