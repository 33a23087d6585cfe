//! Makes sure that no process outlives its step.
//!
//! ```text
//! server ── orders ──▶ supervisor ── fork ──▶ keeper ── spawn ──▶ the step and its descendants
//!    └────────────── pipes, for each step ────────┘
//! ```
//!
//! The *supervisor* is one small process in a session of its own, so a signal to the server's
//! process group misses it. A *keeper* (`sexton-keeper` in process lists) is the parent of one
//! running step. On Linux it adopts every orphan below it, so `setsid` and double forks hide
//! nothing; elsewhere it knows only the step's process group. Its *lifeline* is a socket whose
//! other end only the supervisor holds.
//!
//! The supervisor and the keepers each have a single thread, which makes forking safe. A confined
//! step adds a broker's thread to its keeper, which takes no lock that a child needs.
//!
//! - If the server dies, each step's control socket closes, and its keeper kills it at once.
//! - If the server hangs and its lease lapses, the supervisor closes the lifelines, with the same
//!   effect. It starts no step until the lease is renewed.
//! - If the supervisor dies, the lifelines close too. The server starts another for the next step.
//! - If a keeper is killed, the supervisor adopts its processes and kills them (on Linux).
#![allow(unsafe_code, reason = "forking, signal handlers and passed descriptors have no safe form")]

pub(crate) mod client;
mod keeper;
mod pool;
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

use pool::KeeperPool;
use protocol::{Lease, Order, Termination};

/// How often idle keepers are told to exit.
const IDLE_SWEEP: Duration = Duration::from_secs(2);

/// Returns the command that starts this same program with `subcommand`, for [`crate::Settings`].
pub fn command(subcommand: &str) -> io::Result<Vec<OsString>> {
    // This link still works after an upgrade has replaced the file.
    let program =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    Ok(vec![program.into(), subcommand.into()])
}

/// Runs the supervisor. It reads the server's orders from standard input, and exits when that
/// closes.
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
    let mut keepers = KeeperPool::new()?;
    let (mut lease, mut sweep) = (Lease::NONE, Lease::lasting(IDLE_SWEEP));
    loop {
        let leased = lease.left().filter(|_| keepers.any_live());
        let timeout = leased.into_iter().chain(sweep.left().filter(|_| keepers.any_idle())).min();
        let [has_order, ready] = wait([stdin.as_fd(), keepers.ready.as_fd()], timeout)?;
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
            step.inspect(|pipes| Termination::Abandoned.send(&pipes.control));
        } else if let Some(pipes) = step
            && let Err((pipes, error)) = keepers.assign(pipes)
        {
            Termination::NotStarted(format!("cannot fork: {error}")).send(&pipes.control);
        }
        if sweep.lapsed() {
            keepers.dismiss_idle();
            sweep = Lease::lasting(IDLE_SWEEP);
        }
    }
    keepers.dismiss_all();
    while !keepers.is_empty() {
        wait([], None)?;
        keepers.reap();
    }
    Ok(())
}

/// Closes descriptors that the server inherited, such as a lock, so that no step holds them.
fn close_inherited() {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        let _ = nix::unistd::close(descriptor);
    }
}

/// Makes HUP, INT, QUIT and TERM harmless, and blocks CHLD except during [`wait`]. The signals are
/// caught and not ignored, because a step would inherit an ignored signal.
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

/// Sleeps until a descriptor can be read, a child ends or `timeout` passes. Returns which
/// descriptors can be read.
fn wait<const N: usize>(fds: [BorrowedFd; N], timeout: Option<Duration>) -> io::Result<[bool; N]> {
    let mut set = FdSet::new();
    fds.iter().for_each(|fd| set.insert(*fd));
    let timeout = timeout.map(TimeSpec::from);
    match pselect(None, &mut set, None, None, timeout.as_ref(), &SigSet::empty()) {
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
