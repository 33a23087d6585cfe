//! Makes sure that no process outlives its step.
//!
//! ```text
//! server ── orders ──▶ supervisor ── fork ──▶ keeper ── spawn ──▶ the step and its descendants
//!    └────────────── pipes, for each step ────────┘
//! ```
//!
//! The supervisor is one small process in a session of its own, so a signal to the server's process
//! group misses it. It forks a keeper for each step. On Linux a keeper adopts every orphan below
//! it, so `setsid` and double forks hide nothing; elsewhere it knows only the step's process group.
//!
//! A keeper kills its tree at once when either of two pipes closes: its control pipe (the server
//! died) or the lifeline (the supervisor died, or dropped it because the lease lapsed). The
//! supervisor in turn kills what a killed keeper leaves behind.
#![allow(unsafe_code, reason = "forking, signal handlers and passed descriptors have no safe form")]

pub(crate) mod client;
mod keeper;
pub(crate) mod protocol;
mod tree;

use std::collections::HashSet;
use std::ffi::{OsString, c_int};
use std::io::{self, IoSliceMut, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::select::{FdSet, pselect};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use nix::sys::time::TimeSpec;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork, setsid};

use protocol::{Ending, Lease, Pipes};

/// The command that starts this very program with `subcommand`, for [`crate::Settings`].
pub fn command(subcommand: &str) -> io::Result<Vec<OsString>> {
    // This link still works after an upgrade has replaced the file.
    let program =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    Ok(vec![program.into(), subcommand.into()])
}

/// Serves the server at the other end of standard input, and exits when that closes.
///
/// It forks, so call it before the program has started any thread or async runtime.
pub fn main() -> ! {
    match serve() {
        Ok(()) => std::process::exit(0),
        Err(error) => {
            eprintln!("the process supervisor failed: {error}");
            std::process::exit(1)
        }
    }
}

fn serve() -> io::Result<()> {
    setsid()?;
    close_inherited();
    catch_signals()?;
    tree::adopt_orphans(c"sexton-super")?;
    let stdin = io::stdin();
    let mut lease = Lease::NONE;
    let mut lifeline: Option<(PipeReader, PipeWriter)> = None;
    let mut keepers = HashSet::new();
    loop {
        let patience = lifeline.as_ref().and(lease.left());
        let [has_order] = wait([stdin.as_fd()], patience)?;
        reap(&mut keepers);
        let mut step = None;
        if has_order {
            let Some((renewed, descriptors)) = receive(stdin.as_fd())? else { break };
            lease = renewed;
            step = Pipes::from_descriptors(descriptors);
        }
        let lapsed = lease.left() == Some(Duration::ZERO);
        if lapsed {
            lifeline = None;
        }
        let Some(pipes) = step else { continue };
        if lapsed {
            Ending::Abandoned.send(&pipes.answer);
            continue;
        }
        let (held, holding) = lifeline.take().map_or_else(io::pipe, Ok)?;
        // SAFETY: this process has a single thread, so the child inherits no held lock.
        match unsafe { fork() } {
            Ok(ForkResult::Child) => {
                drop(holding);
                keeper::main(&pipes, &held)
            }
            Ok(ForkResult::Parent { child }) => drop(keepers.insert(child)),
            Err(errno) => Ending::NotStarted(format!("cannot fork: {errno}")).send(&pipes.answer),
        }
        lifeline = Some((held, holding));
    }
    drop(lifeline);
    while !keepers.is_empty() {
        wait([], None)?;
        reap(&mut keepers);
    }
    Ok(())
}

/// Whatever started the server may have left it descriptors, such as a lock, that no step may hold.
fn close_inherited() {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        let _ = nix::unistd::close(descriptor);
    }
}

/// Collects the keepers that have ended, and kills whatever one of them failed to.
fn reap(keepers: &mut HashSet<Pid>) {
    let mut orphans = false;
    while let Ok(status) = waitpid(None, Some(WaitPidFlag::WNOHANG)) {
        let Some(pid) = status.pid() else { break };
        orphans |= !(keepers.remove(&pid) && status == WaitStatus::Exited(pid, 0));
    }
    if orphans {
        tree::kill_orphans(keepers);
    }
}

/// Reads one order: the lease, with a step's descriptors if it starts one. `None` at the end.
fn receive(orders: BorrowedFd) -> io::Result<Option<(Lease, Vec<OwnedFd>)>> {
    let mut bytes = [0; 8];
    let mut buffers = [IoSliceMut::new(&mut bytes)];
    let mut space = nix::cmsg_space!([RawFd; 4]);
    let order =
        recvmsg::<()>(orders.as_raw_fd(), &mut buffers, Some(&mut space), MsgFlags::empty())?;
    let mut descriptors = Vec::new();
    for message in order.cmsgs()? {
        if let ControlMessageOwned::ScmRights(passed) = message {
            // SAFETY: the kernel has just opened these for us, and nothing else owns them.
            descriptors.extend(passed.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
        }
    }
    Ok((order.bytes == 8).then(|| (Lease::from_bytes(bytes), descriptors)))
}

/// Survives polite signals, and lets a child's end interrupt [`wait`] and nothing else. Caught
/// signals, unlike ignored ones, are back at their defaults in a step.
fn catch_signals() -> io::Result<()> {
    extern "C" fn nothing(_: c_int) {}
    let action = SigAction::new(SigHandler::Handler(nothing), SaFlags::SA_RESTART, SigSet::empty());
    for signal in
        [Signal::SIGCHLD, Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM]
    {
        // SAFETY: a handler that does nothing is async-signal-safe.
        unsafe { sigaction(signal, &action) }?;
    }
    Ok(SigSet::from(Signal::SIGCHLD).thread_set_mask()?)
}

/// Sleeps until a descriptor can be read, a child ends or `patience` is up.
fn wait<const N: usize>(fds: [BorrowedFd; N], patience: Option<Duration>) -> io::Result<[bool; N]> {
    let mut set = FdSet::new();
    fds.iter().for_each(|fd| set.insert(*fd));
    let patience = patience.map(TimeSpec::from);
    match pselect(None, &mut set, None, None, patience.as_ref(), &SigSet::empty()) {
        Ok(_) => Ok(fds.map(|fd| set.contains(fd))),
        Err(Errno::EINTR) => Ok([false; N]),
        Err(errno) => Err(errno.into()),
    }
}
