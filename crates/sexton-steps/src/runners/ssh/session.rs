//! One run of the `ssh` client, which executes one verb of `host.sh`.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::process::Stdio;

use bytes::{Buf, BytesMut};
use tempfile::NamedTempFile;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::mpsc::Sender;

use crate::runners::lanes::Lane;
use crate::runners::{Chunk, Trouble};

/// `host.sh` prints this first, on both streams.
const GREETING: &[u8] = b"\x1esexton\n";
const STILL_ALIVE: i32 = 45;
/// The client's own exit code.
const NO_CONNECTION: i32 = 255;

pub struct Session {
    child: Child,
    stdout: Stream<ChildStdout>,
    /// The client's own messages.
    log: NamedTempFile,
    _held: (Lane, Option<NamedTempFile>),
}

impl Session {
    /// Returns once the host has greeted, or the client has given up.
    pub async fn open(
        mut command: Command,
        log: NamedTempFile,
        held: (Lane, Option<NamedTempFile>),
    ) -> Result<Self, Trouble> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                Trouble::refused("this node has no `ssh`; install OpenSSH's client")
            }
            _ => error.into(),
        })?;
        let mut stdout = Stream::new(child.stdout.take())?;
        while !stdout.has_greeted && stdout.read().await? {}
        Ok(Self { child, stdout, log, _held: held })
    }

    pub fn has_greeted(&self) -> bool {
        self.stdout.has_greeted
    }

    /// Passes on its two streams until it ends. Returns whether the command is still alive.
    pub async fn finish(
        mut self,
        package: Option<File>,
        to: [Option<&Sender<Chunk>>; 2],
    ) -> Result<bool, Trouble> {
        // The host takes the end of its input for the end of the connection.
        let (mut input, mut stderr) =
            (self.child.stdin.take(), Stream::new(self.child.stderr.take())?);
        let send = async {
            if let Some(package) = package
                && let Some(mut input) = input.take()
            {
                let mut sent = AsyncReadExt::chain(&b"\n"[..], tokio::fs::File::from_std(package));
                // The host stops reading if the command has begun.
                let _ = tokio::io::copy(&mut sent, &mut input).await;
            }
            Ok(())
        };
        tokio::try_join!(send, self.stdout.pass_on(0, to[0]), stderr.pass_on(1, to[1]))?;
        let last_line = |text: &str| text.trim().lines().last().map(|it| it.trim().to_owned());
        match self.child.wait().await?.code() {
            Some(0) if stderr.has_greeted => Ok(false),
            Some(STILL_ALIVE) => Ok(true),
            Some(NO_CONNECTION) | None => {
                let why = last_line(&fs::read_to_string(&self.log)?);
                Err(explain(why.unwrap_or("the connection was cut".into())))
            }
            Some(code) => {
                let why = last_line(&String::from_utf8_lossy(&stderr.end));
                Err(Trouble::refused(why.unwrap_or(format!("its shell exited with code {code}"))))
            }
        }
    }
}

fn explain(said: String) -> Trouble {
    if said.contains("Host key verification failed") {
        Trouble::refused("its host key is unknown, or has changed; set the right one as `host_key`")
    } else if said.contains("Permission denied (") {
        Trouble::refused(format!("{said} Check `user`, and that the key has no passphrase"))
    } else {
        Trouble::passing(said.trim_start_matches("ssh: "))
    }
}

struct Stream<P> {
    pipe: P,
    has_greeted: bool,
    /// The last of what has not been passed on.
    end: BytesMut,
}

impl<P: AsyncRead + Unpin> Stream<P> {
    fn new(pipe: Option<P>) -> io::Result<Self> {
        let pipe = pipe.ok_or(ErrorKind::BrokenPipe)?;
        Ok(Self { pipe, has_greeted: false, end: BytesMut::new() })
    }

    /// Drops all up to the greeting. Returns false at the end.
    async fn read(&mut self) -> io::Result<bool> {
        self.end.advance(self.end.len().saturating_sub(1024));
        self.end.reserve(32 << 10);
        let length = self.pipe.read_buf(&mut self.end).await?;
        if !self.has_greeted
            && let Some(at) = self.end.windows(GREETING.len()).position(|it| it == GREETING)
        {
            self.end.advance(at + GREETING.len());
            self.has_greeted = true;
        }
        Ok(length > 0)
    }

    async fn pass_on(&mut self, number: usize, to: Option<&Sender<Chunk>>) -> io::Result<()> {
        loop {
            if let Some(to) = to.filter(|_| self.has_greeted && !self.end.is_empty()) {
                let _ = to.send((number, self.end.split().into())).await;
            }
            if !self.read().await? {
                return Ok(());
            }
        }
    }
}
