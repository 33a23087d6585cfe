//! The messages between the server, the supervisor and a keeper.
//!
//! The server first sends the supervisor its [`Terms`], and then an [`Order`] for each command. On
//! that order's `control` socket it sends a [`Launch`], and later one byte if the command must stop.
//! The keeper closes the socket once the command's spool is complete.

use std::ffi::{CString, OsString};
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::recorder::Recorder;

#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    /// Whether commands go on when the server is gone.
    pub outlives: bool,
    /// The folder of the spools, the guards and the lease.
    pub spools: PathBuf,
}

/// The keeper's ends of what ties a command to the server.
pub struct Order {
    pub control: UnixStream,
    pub spool: File,
}

impl Order {
    pub fn descriptors(&self) -> [BorrowedFd<'_>; 2] {
        [self.control.as_fd(), self.spool.as_fd()]
    }

    pub fn send(&self, socket: &impl AsRawFd) -> nix::Result<()> {
        let descriptors = self.descriptors().map(|passed| passed.as_raw_fd());
        let passed = [ControlMessage::ScmRights(&descriptors)];
        let (socket, bytes) = (socket.as_raw_fd(), [IoSlice::new(&[0])]);
        loop {
            match sendmsg::<()>(socket, &bytes, &passed, MsgFlags::empty(), None) {
                Err(Errno::EINTR) => {}
                // The descriptors that a user has in transit count against the limit too.
                Err(Errno::ETOOMANYREFS) => std::thread::sleep(Duration::from_millis(5)),
                sent => return sent.map(drop),
            }
        }
    }

    /// Reads the next order. Returns `None` once the other end has closed.
    pub fn receive(socket: &impl AsRawFd) -> io::Result<Option<Self>> {
        let (socket, mut byte) = (socket.as_raw_fd(), [0]);
        loop {
            let mut buffers = [IoSliceMut::new(&mut byte)];
            let mut space = nix::cmsg_space!([RawFd; 2]);
            let order = recvmsg::<()>(socket, &mut buffers, Some(&mut space), MsgFlags::empty())?;
            if order.bytes == 0 {
                return Ok(None);
            }
            let mut descriptors = Vec::new();
            for message in order.cmsgs()? {
                if let ControlMessageOwned::ScmRights(passed) = message {
                    // SAFETY: the kernel has just opened these for us, and nothing else owns them.
                    descriptors
                        .extend(passed.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
                }
            }
            if let Ok([control, spool]) = <[OwnedFd; 2]>::try_from(descriptors) {
                return Ok(Some(Self { control: control.into(), spool: spool.into() }));
            }
        }
    }

    /// Records that the command cannot be started.
    pub fn refuse(self, why: String) {
        Recorder::new(self.spool).finish(Termination::NotStarted(why), &self.control);
    }
}

pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let json = serde_json::to_vec(message)?;
    Ok([&(json.len() as u64).to_le_bytes()[..], &json].concat())
}

/// Reads one message, and no byte after it.
pub fn read<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<T> {
    let mut length = [0; 8];
    socket.read_exact(&mut length)?;
    let mut json = vec![0; u64::from_le_bytes(length) as usize];
    socket.read_exact(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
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
    pub time_limit: Option<Duration>,
    /// How many bytes of each stream's start are recorded, and at least how many of its end.
    pub recorded: (usize, usize),
    /// The command is stopped once this file exists.
    pub stop_file: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct User {
    pub name: CString,
    pub uid: u32,
    pub gid: u32,
}

/// How a step's process ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Termination {
    Exited(i32),
    Signaled(String),
    NotStarted(String),
    /// The server asked for a stop before the step's own process had ended.
    Stopped,
    TimedOut,
    /// The lease lapsed, the supervisor died, or the machine did.
    Abandoned,
}

impl User {
    pub fn ids(&self) -> (u32, u32) {
        (self.uid, self.gid)
    }
}
