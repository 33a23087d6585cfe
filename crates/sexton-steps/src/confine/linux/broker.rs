//! Answers the calls that are harmless only on a command's own files and processes.
//!
//! Landlock does not cover a file's mode, owner and times. The broker makes such a change itself,
//! with the command's credentials, on a file that it has opened and found to be the command's. So
//! a path that changes meanwhile gains nothing. A call that names a process by its number is only
//! checked, and then goes on. The broker also keeps the command's [`SharedMemory`].

use std::ffi::{CStr, OsStr, c_long};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::fcntl::{self, OFlag};
use nix::libc::{self, AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, seccomp_notif};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::{Mode, fstat};
use nix::unistd::{Pid, Uid, getpgid};

use super::shared_memory::{self, Call, SharedMemory};
use crate::confine::{Confinement, location};

const SYS_FCHMODAT2: c_long = 452;

/// The calls that change a file's mode, owner or times.
pub const CHANGES: &[c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];
/// The calls that set the limits or the scheduling of the process in their first argument.
pub const TUNES: &[c_long] = &[
    libc::SYS_prlimit64,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];
/// Those that signal it.
pub const SIGNALS: &[c_long] = &[
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];

pub struct Broker {
    pub confinement: Confinement,
    /// All of the command's processes descend from it, and no others.
    pub keeper: Pid,
}

/// A file as a call names it: a descriptor, the address of a path from there, and `AT_` flags.
struct Named(i32, Option<u64>, i32);

enum Answer {
    /// The kernel makes the call.
    GoOn,
    /// The broker has made it, with this result.
    Made(i64),
}

enum Change {
    Mode(u64),
    Owner(u64, u64),
    /// The address of two times, and how many nanoseconds the unit of their fractions has. They
    /// have no fractions if that is 0.
    Times(u64, i64),
    Length(u64),
}

impl Broker {
    /// Returns once the command's last process has gone.
    pub fn serve(&self, listener: &OwnedFd) -> nix::Result<()> {
        let mut memory = SharedMemory::default();
        loop {
            let mut ready = [PollFd::new(listener.as_fd(), PollFlags::POLLIN)];
            match poll(&mut ready, PollTimeout::NONE) {
                Err(Errno::EINTR) => continue,
                polled => polled?,
            };
            if ready[0].revents().is_some_and(|events| events.contains(PollFlags::POLLHUP)) {
                return Ok(());
            }
            // SAFETY: it holds only numbers, and the kernel wants them zero.
            let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
            // Both requests fail if the caller has been interrupted, which needs no answer.
            if request(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call).is_ok() {
                let (val, error, flags) = match self.answer(listener, &call, &mut memory) {
                    Ok(Answer::GoOn) => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
                    Ok(Answer::Made(result)) => (result, 0, 0),
                    Err(error) => (0, -error.raw_os_error().unwrap_or(libc::EPERM), 0),
                };
                let mut answer = libc::seccomp_notif_resp { id: call.id, val, error, flags };
                let _ = request(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer);
            }
        }
    }

    fn answer(
        &self,
        listener: &OwnedFd,
        call: &seccomp_notif,
        memory: &mut SharedMemory,
    ) -> io::Result<Answer> {
        let (number, arguments) = (c_long::from(call.data.nr), call.data.args);
        if let Some(wanted) = Call::decode(number, arguments) {
            let Some(wanted) = self.in_own_memory(wanted, call.pid) else {
                return Ok(Answer::GoOn);
            };
            let passed = memory.answer(wanted)?.map(|opened| pass(listener, call.id, opened));
            return Ok(Answer::Made(passed.transpose()?.unwrap_or(0).into()));
        }
        let Some((named, change)) = decode(number, arguments) else {
            self.check_target(number, arguments.map(|argument| argument as i32))?;
            return Ok(Answer::GoOn);
        };
        let caller = Caller::new(call.pid)?;
        let file = caller.open(named)?;
        // The caller's number may be another process's by now.
        request(listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { call.id })?;
        let (real, status) = (location(&file)?, fstat(&file)?);
        let is_nameless = real.is_relative() || status.st_nlink == 0;
        if !is_nameless && !self.confinement.may_write(&real) {
            return Err(Errno::EPERM.into());
        }
        change.make(&file, status.st_mode & libc::S_IFMT, &caller).map(|()| Answer::Made(0))
    }

    /// `None` for a call about other files, or about those of the real folder that have been given.
    fn in_own_memory(&self, call: Call<u64>, thread: u32) -> Option<Call<PathBuf>> {
        let caller = Caller::new(thread).ok()?;
        let is_own = |path: &PathBuf| {
            path.parent() == Some(shared_memory::FOLDER.as_ref())
                && !self.confinement.may_write(path)
        };
        call.with_paths(|address| caller.path(address).ok().filter(is_own))
    }

    fn check_target(
        &self,
        number: c_long,
        [first, second, third, ..]: [i32; 6],
    ) -> nix::Result<()> {
        const IOPRIO_WHO_PROCESS: i32 = 1;
        let target = match number {
            libc::SYS_setpriority if first == libc::PRIO_PROCESS as i32 => second,
            libc::SYS_ioprio_set if first == IOPRIO_WHO_PROCESS => second,
            libc::SYS_fcntl => third,
            _ if TUNES.contains(&number) || SIGNALS.contains(&number) => first,
            _ => return Err(Errno::EPERM),
        };
        // A group is in one session, so its members are all the command's, or none is.
        let process = match target {
            0 => return Ok(()),
            -1 => return Err(Errno::EPERM),
            1.. => Pid::from_raw(target),
            _ => member_of(Pid::from_raw(target.wrapping_neg())).ok_or(Errno::ESRCH)?,
        };
        let parent = parent_of(process).ok_or(Errno::ESRCH)?;
        let mut ancestors = std::iter::successors(Some(parent), |pid| parent_of(*pid));
        if ancestors.any(|pid| pid == self.keeper) { Ok(()) } else { Err(Errno::EPERM) }
    }
}

fn request<T>(listener: &OwnedFd, request: libc::Ioctl, data: &mut T) -> nix::Result<i32> {
    // SAFETY: each caller passes the type that its request takes.
    Errno::result(unsafe { libc::ioctl(listener.as_raw_fd(), request, data as *mut T) })
}

/// Gives the caller a file, and returns its descriptor there.
fn pass(listener: &OwnedFd, id: u64, (file, flags): (OwnedFd, OFlag)) -> nix::Result<i32> {
    let (srcfd, newfd_flags) = (file.as_raw_fd() as u32, flags.bits() as u32);
    let mut added = libc::seccomp_notif_addfd { id, flags: 0, srcfd, newfd: 0, newfd_flags };
    request(listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut added)
}

fn parent_of(process: Pid) -> Option<Pid> {
    let status = fs::read(format!("/proc/{process}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
    parent.trim().parse().ok().map(Pid::from_raw)
}

fn member_of(group: Pid) -> Option<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid::from_raw));
    [group].into_iter().chain(all).find(|process| getpgid(Some(*process)) == Ok(group))
}

/// `None` for a call that changes no file.
fn decode(number: c_long, [a, b, c, d, e, _]: [u64; 6]) -> Option<(Named, Change)> {
    let path = |flags| Named(AT_FDCWD, Some(a), flags);
    let at = |flags: u64| Named(a as i32, Some(b), flags as i32);
    let open = Named(a as i32, None, 0);
    let at_or_open = |flags| Named(a as i32, Some(b).filter(|path| *path != 0), flags as i32);
    Some(match number {
        libc::SYS_fchmod => (open, Change::Mode(b)),
        libc::SYS_fchmodat => (at(0), Change::Mode(c)),
        SYS_FCHMODAT2 => (at(d), Change::Mode(c)),
        libc::SYS_fchown => (open, Change::Owner(b, c)),
        libc::SYS_fchownat => (at(e), Change::Owner(c, d)),
        libc::SYS_utimensat => (at_or_open(d), Change::Times(c, 1)),
        libc::SYS_truncate => (path(0), Change::Length(b)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => (path(0), Change::Mode(b)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown => (path(0), Change::Owner(b, c)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => (path(AT_SYMLINK_NOFOLLOW), Change::Owner(b, c)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utime => (path(0), Change::Times(b, 0)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utimes => (path(0), Change::Times(b, 1000)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_futimesat => (at_or_open(0), Change::Times(c, 1000)),
        _ => return None,
    })
}

impl Change {
    /// `kind` is the file's type, as in its mode.
    fn make(self, file: &OwnedFd, kind: u32, caller: &Caller) -> io::Result<()> {
        let (fd, own) = (file.as_raw_fd(), format!("/proc/self/fd/{}\0", file.as_raw_fd()));
        let (own, empty) = (own.as_ptr().cast(), c"".as_ptr());
        // SAFETY: the paths end in a NUL, and they and the times outlive the calls.
        let result = unsafe {
            match self {
                Self::Mode(_) if kind == libc::S_IFLNK => return Err(Errno::EOPNOTSUPP.into()),
                Self::Mode(mode) if kind == libc::S_IFDIR => libc::chmod(own, mode as _),
                // Whoever ran such a program would not be confined.
                Self::Mode(mode) => {
                    libc::chmod(own, mode as u32 & !(libc::S_ISUID | libc::S_ISGID))
                }
                Self::Owner(uid, gid) => {
                    match libc::fchownat(fd, empty, uid as _, gid as _, AT_EMPTY_PATH) {
                        // As root, `tar` and `cp` expect to give files away, and fail otherwise.
                        -1 if Errno::last() == Errno::EPERM && Uid::effective().is_root() => 0,
                        result => result,
                    }
                }
                Self::Times(0, _) => libc::utimensat(fd, empty, std::ptr::null(), AT_EMPTY_PATH),
                Self::Times(address, unit) => {
                    libc::utimensat(fd, empty, caller.times(address, unit)?.as_ptr(), AT_EMPTY_PATH)
                }
                Self::Length(length) => libc::truncate(own, length as _),
            }
        };
        Ok(Errno::result(result).map(drop)?)
    }
}

/// The thread that waits for an answer.
struct Caller {
    /// Its folder in `/proc`.
    folder: PathBuf,
    memory: File,
}

impl Caller {
    fn new(thread: u32) -> io::Result<Self> {
        let folder = PathBuf::from(format!("/proc/{thread}"));
        Ok(Self { memory: File::open(folder.join("mem"))?, folder })
    }

    fn open(&self, Named(descriptor, address, flags): Named) -> io::Result<OwnedFd> {
        let start = match descriptor {
            AT_FDCWD => self.folder.join("cwd"),
            descriptor => self.folder.join(format!("fd/{descriptor}")),
        };
        let how = OFlag::O_PATH | OFlag::O_CLOEXEC;
        let start = || fcntl::open(&start, how, Mode::empty()).map_err(|_| Errno::EBADF);
        let Some(address) = address else { return Ok(start()?) };
        let path = &self.path(address)?;
        let how = if flags & AT_SYMLINK_NOFOLLOW == 0 { how } else { how | OFlag::O_NOFOLLOW };
        Ok(match path.strip_prefix("/proc/self") {
            Ok(own) => fcntl::open(&self.folder.join(own), how, Mode::empty()),
            _ if path.is_absolute() => fcntl::open(path, how, Mode::empty()),
            _ if path.as_os_str().is_empty() && flags & AT_EMPTY_PATH != 0 => start(),
            _ => fcntl::openat(start()?, path, how, Mode::empty()),
        }?)
    }

    fn path(&self, address: u64) -> nix::Result<PathBuf> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        let length = self.memory.read_at(&mut bytes, address).map_err(|_| Errno::EFAULT)?;
        let path = CStr::from_bytes_until_nul(&bytes[..length]).map_err(|_| Errno::ENAMETOOLONG)?;
        Ok(OsStr::from_bytes(path.to_bytes()).into())
    }

    fn times(&self, address: u64, unit: i64) -> io::Result<[libc::timespec; 2]> {
        let (mut words, each) = ([[0; 8]; 4], if unit == 0 { 1 } else { 2 });
        let wanted = words[..2 * each].as_flattened_mut();
        self.memory.read_exact_at(wanted, address).map_err(|_| Errno::EFAULT)?;
        let words = words.map(i64::from_ne_bytes);
        Ok([0, each].map(|at| libc::timespec {
            tv_sec: words[at],
            tv_nsec: words[at + 1].saturating_mul(unit),
        }))
    }
}
