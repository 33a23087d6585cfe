//! Follows one started process: its output, its usage and its end.

use std::io::{self, PipeWriter, Read};
use std::os::unix::fs::fchown;
use std::pin::pin;
use std::time::Duration;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use sexton_workflow::Usage;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::pipe::Receiver;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use super::capture::Capture;
use super::usage::UsageReader;
use crate::Link;
use crate::descriptors::retry_open;
use crate::supervisor::client::Client;
use crate::supervisor::protocol::{Pipes, Termination, User};

/// How often logs and usage are passed on.
const TICK: Duration = Duration::from_millis(100);
/// The most that is read from a pipe after the step has ended. It is more than a pipe holds, so
/// only a writer that escaped the keeper can reach it.
const MOST_LEFT_IN_PIPE: u64 = 2 << 20;

/// The server's ends of a step's pipes. When they are dropped, the keeper kills the step.
pub struct Running {
    control: UnixStream,
    stdout: Receiver,
    stderr: Receiver,
}

impl Running {
    /// Starts a step. `launch` is an encoded [`Launch`](crate::supervisor::protocol::Launch).
    pub async fn start(
        supervisor: &Client,
        user: Option<&User>,
        launch: Vec<u8>,
    ) -> io::Result<Self> {
        let permit = supervisor.start_permit().await;
        let (mut running, theirs) = retry_open(|| Self::connect(user)).await?;
        supervisor.start(theirs, permit);
        // If the write fails, the other end has left an answer with the reason, which `watch`
        // reads.
        let _ = running.control.write_all(&launch).await;
        Ok(running)
    }

    fn connect(user: Option<&User>) -> io::Result<(Self, Pipes)> {
        let (control, their_control) = std::os::unix::net::UnixStream::pair()?;
        control.set_nonblocking(true)?;
        let (stdout, their_stdout) = pipe(user)?;
        let (stderr, their_stderr) = pipe(user)?;
        Ok((
            Self { control: UnixStream::from_std(control)?, stdout, stderr },
            Pipes { control: their_control, stdout: their_stdout, stderr: their_stderr },
        ))
    }

    /// Waits until every process of the step is gone. If `interruption` completes first, the step
    /// is stopped, and that future's value is returned too. An invalid usage record also stops the
    /// step.
    pub async fn watch<T>(
        self,
        captures: &mut [Capture<'_>; 2],
        usage_reader: &mut UsageReader,
        link: &impl Link,
        interruption: impl Future<Output = T>,
    ) -> (Termination, Option<T>) {
        let Self { mut control, mut stdout, mut stderr } = self;
        let (mut interruption, mut interrupted) = (pin!(interruption), None);
        let mut ticks = interval_at(Instant::now() + TICK, TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut answer, mut open) = (Vec::with_capacity(64), [true; 2]);
        while !answer.ends_with(b"\n") {
            let [out, err] = captures;
            tokio::select! {
                read = stdout.read_buf(out.buffer()), if open[0] => open[0] = matches!(read, Ok(1..)),
                read = stderr.read_buf(err.buffer()), if open[1] => open[1] = matches!(read, Ok(1..)),
                read = control.read_buf(&mut answer) => {
                    if !matches!(read, Ok(1..)) {
                        break;
                    }
                }
                value = &mut interruption, if interrupted.is_none() => {
                    interrupted = Some(value);
                    let _ = control.write_all(b"!").await;
                }
                _ = ticks.tick() => {
                    out.flush(link);
                    err.flush(link);
                    let used = usage_reader.read();
                    if used != Usage::default() {
                        link.usage(used);
                    }
                    // Ask for a stop without blocking, as the keeper may have stopped reading.
                    if usage_reader.problem.is_some() {
                        let _ = control.try_write(b"!");
                    }
                }
            }
        }
        // Read only what is in the pipes now: a pipe that was handed to another program may never
        // close.
        for ((pipe, open), capture) in [stdout, stderr].into_iter().zip(open).zip(captures) {
            if open && let Ok(pipe) = pipe.into_nonblocking_fd() {
                let _ = io::PipeReader::from(pipe)
                    .take(MOST_LEFT_IN_PIPE)
                    .read_to_end(capture.buffer());
            }
            capture.finish(link);
        }
        (serde_json::from_slice(&answer).unwrap_or(Termination::Abandoned), interrupted)
    }
}

fn pipe(owner: Option<&User>) -> io::Result<(Receiver, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    // Linux checks a pipe's owner when a script opens `/dev/stdout`.
    if let Some(user) = owner.filter(|_| cfg!(target_os = "linux")) {
        fchown(&writer, Some(user.uid), Some(user.gid))?;
    }
    Ok((Receiver::from_owned_fd_unchecked(reader.into())?, writer))
}
