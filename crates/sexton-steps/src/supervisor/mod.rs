//! Makes sure that no process outlives its step.
//!
//! ```text
//! server ── orders ──▶ supervisor ── fork ──▶ keeper ── spawn ──▶ the step and its descendants
//!    └────────────── pipes, for each step ────────┘
//! ```
//!
//! The supervisor is one small process in a session of its own, so a signal to the server's process
//! group misses it. Each running step has a keeper to itself. On Linux a keeper adopts every orphan
//! below it, so `setsid` and double forks hide nothing; elsewhere it knows only the step's process
//! group.
//!
//! A keeper kills its tree at once when the step's control socket closes (the server died) or its
//! lifeline does (the supervisor died, or dropped it because the lease lapsed). The supervisor in
//! turn kills what a killed keeper leaves behind.
#![allow(unsafe_code, reason = "forking, signal handlers and passed descriptors have no safe form")]

pub(crate) mod client;
mod keeper;
mod keepers;
pub(crate) mod protocol;
mod tree;

use std::ffi::{OsString, c_int};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::sys::select::{FdSet, pselect};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::sys::time::TimeSpec;
use nix::unistd::{Pid, setsid};

use keepers::Keepers;
use protocol::{Ending, Lease, Order};

/// How often idle keepers are dismissed.
const TIDY: Duration = Duration::from_secs(2);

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
    let mut keepers = Keepers::new()?;
    let (mut lease, mut tidy) = (Lease::NONE, Lease::lasting(TIDY));
    loop {
        let leased = lease.left().filter(|_| keepers.any_engaged());
        let patience = leased.into_iter().chain(tidy.left().filter(|_| keepers.any_idle())).min();
        let [has_order, ready] = wait([stdin.as_fd(), keepers.ready.as_fd()], patience)?;
        if ready {
            keepers.note_ready()?;
        }
        keepers.reap();
        let mut step = None;
        if has_order {
            let Some(order) = Order::receive(&stdin)? else { break };
            (lease, step) = (order.lease, order.step);
        }
        if lease.lapsed() {
            keepers.dismiss_all();
            step.inspect(|pipes| Ending::Abandoned.send(&pipes.control));
        } else if let Some(pipes) = step
            && let Err((pipes, error)) = keepers.assign(pipes)
        {
            Ending::NotStarted(format!("cannot fork: {error}")).send(&pipes.control);
        }
        if tidy.lapsed() {
            keepers.dismiss_idle();
            tidy = Lease::lasting(TIDY);
        }
    }
    keepers.dismiss_all();
    while !keepers.is_empty() {
        wait([], None)?;
        keepers.reap();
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

/// Collects a child that has ended, if any has. It fails once there are no children.
///
/// nix's `waitpid` loses the child's id when the signal that killed it has no name.
fn ended_child() -> nix::Result<Option<(Pid, ExitStatus)>> {
    let mut status = 0;
    // SAFETY: the pointer is to a live integer.
    let pid = Errno::result(unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) })?;
    Ok((pid != 0).then(|| (Pid::from_raw(pid), ExitStatus::from_raw(status))))
}
