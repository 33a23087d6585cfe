//! The messages between the server, the supervisor and a keeper.
//!
//! An [`Order`] renews the [`Lease`], and also starts a step if it carries [`Pipes`]. On that
//! step's `control` socket the server sends a [`Launch`], and later one byte if the step must stop.
//! The keeper answers with a [`Termination`] once all of the step's processes are gone.

use std::ffi::{CString, OsString};
use std::io::{self, IoSlice, IoSliceMut, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use nix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// The deadline at which all steps are killed, in milliseconds on the machine's monotonic clock. It
/// is not a duration, so an order that arrives late cannot extend the lease.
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

    pub fn lapsed(self) -> bool {
        self.left() == Some(Duration::ZERO)
    }
}

fn now() -> Duration {
    clock_gettime(ClockId::CLOCK_MONOTONIC).expect("every Unix has a monotonic clock").into()
}

pub struct Order {
    pub lease: Lease,
    pub step: Option<Pipes>,
}

impl Order {
    pub fn send(socket: &impl AsRawFd, lease: Lease, step: Option<&Pipes>) -> nix::Result<()> {
        let bytes = lease.0.to_le_bytes();
        let descriptors = step.map(|pipes| pipes.descriptors().map(|passed| passed.as_raw_fd()));
        let passed = descriptors.as_ref().map(|all| ControlMessage::ScmRights(all));
        let (socket, bytes) = (socket.as_raw_fd(), [IoSlice::new(&bytes)]);
        loop {
            match sendmsg::<()>(socket, &bytes, passed.as_slice(), MsgFlags::empty(), None) {
                Err(Errno::EINTR) => {}
                // The descriptors that a user has in transit count against the limit too.
                Err(Errno::ETOOMANYREFS) => std::thread::sleep(Duration::from_millis(5)),
                sent => return sent.map(drop),
            }
        }
    }

    /// Reads the next order. Returns `None` once the other end has closed.
    pub fn receive(socket: &impl AsRawFd) -> io::Result<Option<Self>> {
        let mut bytes = [0; 8];
        let mut buffers = [IoSliceMut::new(&mut bytes)];
        let mut space = nix::cmsg_space!([RawFd; 3]);
        let order =
            recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), MsgFlags::empty())?;
        let mut descriptors = Vec::new();
        for message in order.cmsgs()? {
            if let ControlMessageOwned::ScmRights(passed) = message {
                // SAFETY: the kernel has just opened these for us, and nothing else owns them.
                descriptors
                    .extend(passed.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
            }
        }
        let step = Pipes::from_descriptors(descriptors);
        Ok((order.bytes == 8).then(|| Self { lease: Lease(u64::from_le_bytes(bytes)), step }))
    }
}

/// The keeper's ends of one step's pipes.
pub struct Pipes {
    pub control: UnixStream,
    pub stdout: PipeWriter,
    pub stderr: PipeWriter,
}

impl Pipes {
    pub fn descriptors(&self) -> [BorrowedFd<'_>; 3] {
        [self.control.as_fd(), self.stdout.as_fd(), self.stderr.as_fd()]
    }

    fn from_descriptors(passed: Vec<OwnedFd>) -> Option<Self> {
        let [control, stdout, stderr] = <[OwnedFd; 3]>::try_from(passed).ok()?;
        Some(Self { control: control.into(), stdout: stdout.into(), stderr: stderr.into() })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<OsString>,
    /// Variables to add to the supervisor's own, clean environment.
    pub env: Vec<(String, String)>,
    pub directory: PathBuf,
    pub user: Option<User>,
    pub confinement: Option<crate::confine::Confinement>,
    /// The soft limit on open files that the server was started with.
    pub open_files: u64,
    /// The time between TERM and KILL.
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

    pub fn read(mut control: &UnixStream) -> io::Result<Self> {
        let mut length = [0; 8];
        control.read_exact(&mut length)?;
        let mut json = vec![0; u64::from_le_bytes(length) as usize];
        control.read_exact(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }
}

/// How a step's process ended.
#[derive(Debug, Serialize, Deserialize)]
pub enum Termination {
    Exited(i32),
    Signaled(String),
    NotStarted(String),
    /// The server asked for a stop before the step's own process had ended.
    Stopped,
    /// The lease lapsed, or the supervisor died.
    Abandoned,
}

impl Termination {
    /// Reports to the server. A failed write is ignored, as the server is then no longer listening.
    pub fn send(&self, mut control: &UnixStream) {
        if let Ok(mut line) = serde_json::to_vec(self) {
            line.push(b'\n');
            let _ = control.write_all(&line);
        }
    }
}
