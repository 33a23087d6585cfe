//! What the server, the supervisor and a keeper say to each other.
//!
//! An order is eight bytes of [`Lease`]; one that starts a step carries its [`Pipes`]. On `control`
//! the server sends a [`Launch`], then perhaps one byte that asks for a stop. On `answer` the keeper
//! sends an [`Ending`] once the whole tree is gone.

use std::ffi::{CString, OsString};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// When steps must have ended, in milliseconds on the machine's monotonic clock. It is an instant
/// and not a length, so that an order which is delivered late extends nothing.
#[derive(Clone, Copy)]
pub struct Lease(u64);

impl Lease {
    pub const NONE: Self = Self(u64::MAX);

    pub fn lasting(duration: Duration) -> Self {
        u64::try_from(now().saturating_add(duration).as_millis()).map_or(Self::NONE, Self)
    }

    pub fn left(self) -> Option<Duration> {
        (self.0 != Self::NONE.0).then(|| Duration::from_millis(self.0).saturating_sub(now()))
    }

    pub fn to_bytes(self) -> [u8; 8] {
        self.0.to_le_bytes()
    }

    pub fn from_bytes(bytes: [u8; 8]) -> Self {
        Self(u64::from_le_bytes(bytes))
    }
}

fn now() -> Duration {
    clock_gettime(ClockId::CLOCK_MONOTONIC).expect("every Unix has a monotonic clock").into()
}

/// The keeper's ends of one step's pipes.
pub struct Pipes {
    pub control: PipeReader,
    pub answer: PipeWriter,
    pub stdout: PipeWriter,
    pub stderr: PipeWriter,
}

impl Pipes {
    pub fn descriptors(&self) -> [BorrowedFd<'_>; 4] {
        [self.control.as_fd(), self.answer.as_fd(), self.stdout.as_fd(), self.stderr.as_fd()]
    }

    pub fn from_descriptors(passed: Vec<OwnedFd>) -> Option<Self> {
        let [control, answer, stdout, stderr] = <[OwnedFd; 4]>::try_from(passed).ok()?;
        let [answer, stdout, stderr] = [answer, stdout, stderr].map(PipeWriter::from);
        Some(Self { control: control.into(), answer, stdout, stderr })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<OsString>,
    /// On top of the supervisor's own, clean environment.
    pub env: Vec<(String, String)>,
    pub directory: PathBuf,
    pub user: Option<User>,
    /// The soft limit on open files that the server was started with.
    pub open_files: u64,
    /// Between TERM and KILL.
    pub grace: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct User {
    pub name: CString,
    pub uid: u32,
    pub gid: u32,
}

impl Launch {
    pub fn encode(&self) -> io::Result<Vec<u8>> {
        let json = serde_json::to_vec(self)?;
        Ok([&(json.len() as u64).to_le_bytes()[..], &json].concat())
    }

    pub fn read(mut control: &PipeReader) -> io::Result<Self> {
        let mut length = [0; 8];
        control.read_exact(&mut length)?;
        let mut json = vec![0; u64::from_le_bytes(length) as usize];
        control.read_exact(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Ending {
    Exited(i32),
    Signaled(String),
    NotStarted(String),
    /// The server asked for it before the step's own process had ended.
    Stopped,
    /// The lease lapsed, or the supervisor died.
    Abandoned,
}

impl Ending {
    /// A server that no longer listens needs no answer.
    pub fn send(&self, mut answer: &PipeWriter) {
        if let Ok(mut line) = serde_json::to_vec(self) {
            line.push(b'\n');
            let _ = answer.write_all(&line);
        }
    }
}
