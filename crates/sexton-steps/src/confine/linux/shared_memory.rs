//! A `/dev/shm` of the command's own, for the C library's semaphores and shared memory. Python's
//! `multiprocessing` needs them, and the real folder is shared by the whole machine.
//!
//! The broker answers the calls that name a file there from a table of files in memory. Every
//! other call goes on to the kernel, where Landlock judges it, so a path that changes meanwhile
//! gains nothing.

use std::collections::HashMap;
use std::ffi::c_long;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::rc::Rc;

use nix::errno::Errno;
use nix::fcntl::{self, OFlag};
use nix::libc;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::stat::Mode;

pub const FOLDER: &str = "/dev/shm";
const MAX_NAMES: u64 = 256;

/// A call, with its paths.
pub enum Call<P> {
    Open(P, OFlag),
    Link(P, P),
    Unlink(P),
}

impl Call<u64> {
    /// Only absolute paths are answered, so the folders that they would start from do not matter.
    pub fn decode(number: c_long, arguments: [u64; 6]) -> Option<Self> {
        let [_, b, c, d, ..] = arguments;
        let flags = |bits| OFlag::from_bits_truncate(bits as i32);
        Some(match number {
            libc::SYS_openat => Self::Open(b, flags(c)),
            libc::SYS_linkat => Self::Link(b, d),
            libc::SYS_unlinkat => Self::Unlink(b),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => Self::Open(arguments[0], flags(b)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_link => Self::Link(arguments[0], b),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_unlink => Self::Unlink(arguments[0]),
            _ => return None,
        })
    }

    /// `None` unless `read` gives each of its paths.
    pub fn with_paths(self, read: impl Fn(u64) -> Option<PathBuf>) -> Option<Call<PathBuf>> {
        Some(match self {
            Self::Open(path, flags) => Call::Open(read(path)?, flags),
            Self::Link(from, to) => Call::Link(read(from)?, read(to)?),
            Self::Unlink(path) => Call::Unlink(read(path)?),
        })
    }
}

#[derive(Default)]
pub struct SharedMemory(HashMap<PathBuf, Rc<OwnedFd>>);

impl SharedMemory {
    /// Returns the file that the call opens, if it opens one, and the flags of its descriptor.
    pub fn answer(&mut self, call: Call<PathBuf>) -> nix::Result<Option<(OwnedFd, OFlag)>> {
        match call {
            Call::Open(path, flags) => {
                let is_new = flags.contains(OFlag::O_EXCL) || !self.0.contains_key(&path);
                if is_new && flags.contains(OFlag::O_CREAT) {
                    self.add(path.clone(), memfd_create("shm", MFdFlags::MFD_CLOEXEC)?.into())?;
                }
                // It is opened anew, so that it has a position of its own.
                let own = format!("/proc/self/fd/{}", self.get(&path)?.as_raw_fd());
                let kept = flags & (OFlag::O_APPEND | OFlag::O_TRUNC);
                let file =
                    fcntl::open(&*own, kept | OFlag::O_RDWR | OFlag::O_CLOEXEC, Mode::empty());
                Ok(Some((file?, flags & OFlag::O_CLOEXEC)))
            }
            Call::Link(from, to) => self.add(to, self.get(&from)?).map(|()| None),
            Call::Unlink(path) => self.0.remove(&path).map(|_| None).ok_or(Errno::ENOENT),
        }
    }

    fn get(&self, path: &PathBuf) -> nix::Result<Rc<OwnedFd>> {
        self.0.get(path).cloned().ok_or(Errno::ENOENT)
    }

    fn add(&mut self, path: PathBuf, file: Rc<OwnedFd>) -> nix::Result<()> {
        // The descriptors are the keeper's, which needs some to find and stop the command.
        let room = MAX_NAMES.min(getrlimit(Resource::RLIMIT_NOFILE)?.0 / 4);
        if self.0.contains_key(&path) {
            return Err(Errno::EEXIST);
        }
        if self.0.len() as u64 >= room {
            return Err(Errno::ENOSPC);
        }
        self.0.insert(path, file);
        Ok(())
    }
}
