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
use super::meter::Meter;
use crate::Link;
use crate::descriptors::patiently;
use crate::supervisor::client::Client;
use crate::supervisor::protocol::{Ending, Pipes, User};

/// How often logs and usage are passed on.
const TICK: Duration = Duration::from_millis(100);
/// More than a pipe holds, so only a writer that is beyond reach meets this.
const MOST_LEFT_IN_PIPE: u64 = 2 << 20;

/// The server's ends of a step's pipes. When they are dropped, the keeper kills the step.
pub struct Running {
    control: UnixStream,
    stdout: Receiver,
    stderr: Receiver,
}

impl Running {
    /// `launch` is an encoded [`Launch`](crate::supervisor::protocol::Launch).
    pub async fn start(
        supervisor: &Client,
        user: Option<&User>,
        launch: Vec<u8>,
    ) -> io::Result<Self> {
        let place = supervisor.place().await;
        let (mut running, theirs) = patiently(|| Self::connect(user)).await?;
        supervisor.start(theirs, place);
        // If the other end has closed, it has left an answer that says why.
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

    /// Waits until every process of the step is gone. If `interruption` comes first, the step is
    /// stopped and its value is returned too. Usage that cannot be counted also stops it.
    pub async fn watch<T>(
        self,
        captures: &mut [Capture<'_>; 2],
        meter: &mut Meter,
        link: &impl Link,
        interruption: impl Future<Output = T>,
    ) -> (Ending, Option<T>) {
        let Self { mut control, mut stdout, mut stderr } = self;
        let (mut interruption, mut interrupted) = (pin!(interruption), None);
        let mut ticks = interval_at(Instant::now() + TICK, TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut said, mut open) = (Vec::with_capacity(64), [true; 2]);
        while !said.ends_with(b"\n") {
            let [out, err] = captures;
            tokio::select! {
                read = stdout.read_buf(out.buffer()), if open[0] => open[0] = matches!(read, Ok(1..)),
                read = stderr.read_buf(err.buffer()), if open[1] => open[1] = matches!(read, Ok(1..)),
                read = control.read_buf(&mut said) => {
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
                    let used = meter.read();
                    if used != Usage::default() {
                        link.usage(used);
                    }
                    // Nothing waits for room, as the keeper may have stopped reading.
                    if meter.problem.is_some() {
                        let _ = control.try_write(b"!");
                    }
                }
            }
        }
        // Only what is there already: a pipe that was handed to another program may never close.
        for ((pipe, open), capture) in [stdout, stderr].into_iter().zip(open).zip(captures) {
            if open && let Ok(pipe) = pipe.into_nonblocking_fd() {
                let _ = io::PipeReader::from(pipe)
                    .take(MOST_LEFT_IN_PIPE)
                    .read_to_end(capture.buffer());
            }
            capture.finish(link);
        }
        (serde_json::from_slice(&said).unwrap_or(Ending::Abandoned), interrupted)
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
