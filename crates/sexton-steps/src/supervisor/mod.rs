//! Makes sure that no process outlives its step, and lets a step outlive its server.
//!
//! ```text
//! server ── orders ──▶ supervisor ── fork ──▶ keeper ── spawn ──▶ the step and its descendants
//!    ▲                                          │
//!    └────────── a spool, for each step ◀───────┘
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
//! - If the server dies, the keepers go on, and the next server reads their spools. Under terms that
//!   do not allow that, the supervisor closes the lifelines, and each keeper kills its step at once.
//! - If the lease lapses, each keeper kills its step, and the supervisor every guarded container.
//! - If the supervisor dies, the lifelines close too. The server starts another for the next step.
//! - If a keeper is killed, the supervisor adopts its processes and kills them (on Linux).
#![allow(unsafe_code, reason = "forking, signal handlers and passed descriptors have no safe form")]

pub(crate) mod client;
pub(crate) mod guard;
mod keeper;
mod lease;
mod pool;
pub(crate) mod protocol;
mod recorder;
pub(crate) mod spool;
pub(crate) mod tree;

use std::ffi::{OsString, c_int};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::libc;
use nix::sys::select::{FdSet, pselect};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::sys::time::TimeSpec;
use nix::unistd::{Pid, setsid};

use guard::Guard;
use lease::LeaseFile;
use pool::KeeperPool;
use protocol::{Order, Terms};

/// How often idle keepers are told to exit.
const IDLE_SWEEP: Duration = Duration::from_secs(2);
/// How often the lease and a command's stop file are looked at.
const LOOK: Duration = Duration::from_millis(500);

/// Whether this process has been sent TERM, as every process is when the machine shuts down.
static HAD_TERM: AtomicBool = AtomicBool::new(false);

/// Returns the command that starts this same program with `subcommand`, for [`crate::Settings`].
pub fn command(subcommand: &str) -> io::Result<Vec<OsString>> {
    // This link still works after an upgrade has replaced the file.
    let program =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    Ok(vec![program.into(), subcommand.into()])
}

/// Runs the supervisor. It reads the server's orders from standard input, and exits when that has
/// closed and its commands have ended.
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
    let Terms { outlives, spools } =
        protocol::read(&UnixStream::from(stdin.as_fd().try_clone_to_owned()?))?;
    let (mut keepers, lease) = (KeeperPool::new()?, LeaseFile::of(&spools));
    let (mut swept, mut looked) = (Instant::now(), Instant::now());
    // Set once the server is gone. Later guards are the next supervisor's.
    let mut last_guards: Option<Vec<_>> = None;
    while last_guards.as_ref().is_none_or(|guards| !guards.is_empty() || !keepers.is_empty()) {
        let orders = last_guards.is_none().then(|| stdin.as_fd());
        let [has_order, ready] = wait([orders, Some(keepers.ready.as_fd())], Some(LOOK))?;
        if ready {
            keepers.note_ready()?;
        }
        keepers.reap();
        match has_order.then(|| Order::receive(&stdin).ok().flatten()) {
            None => {}
            Some(Some(order)) => keepers.assign(order, &lease),
            Some(None) if outlives => last_guards = Some(Guard::all(&spools)),
            Some(None) => {
                keepers.dismiss_all();
                Guard::fire(&Guard::all(&spools), true);
                last_guards = Some(Vec::new());
            }
        }
        if swept.elapsed() >= IDLE_SWEEP || last_guards.is_some() {
            keepers.dismiss_idle();
            swept = Instant::now();
        }
        if looked.elapsed() >= LOOK {
            if lease.has_lapsed() {
                Guard::fire(&Guard::all(&spools), false);
                // An engine that does not answer must not keep this process here for ever.
                last_guards.iter_mut().for_each(Vec::clear);
            }
            last_guards.iter_mut().for_each(|guards| guards.retain(|guard| guard.exists()));
            looked = Instant::now();
        }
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

/// Makes HUP, INT, QUIT, TERM and XFSZ harmless, and blocks CHLD except during [`wait`]. The signals are
/// caught and not ignored, because a step would inherit an ignored signal.
fn catch_signals() -> io::Result<()> {
    extern "C" fn note(signal: c_int) {
        HAD_TERM.fetch_or(signal == libc::SIGTERM, Ordering::Relaxed);
    }
    let action = SigAction::new(SigHandler::Handler(note), SaFlags::SA_RESTART, SigSet::empty());
    for signal in [
        Signal::SIGCHLD,
        Signal::SIGHUP,
        Signal::SIGINT,
        Signal::SIGQUIT,
        Signal::SIGTERM,
        Signal::SIGXFSZ,
    ] {
        // SAFETY: a handler that only sets an atomic is async-signal-safe.
        unsafe { sigaction(signal, &action) }?;
    }
    Ok(SigSet::from(Signal::SIGCHLD).thread_set_mask()?)
}

/// Sleeps until a descriptor can be read, a child ends or `timeout` passes. Returns which
/// descriptors can be read.
fn wait<const N: usize>(
    fds: [Option<BorrowedFd>; N],
    timeout: Option<Duration>,
) -> io::Result<[bool; N]> {
    let mut set = FdSet::new();
    fds.iter().flatten().for_each(|fd| set.insert(*fd));
    let timeout = timeout.map(TimeSpec::from);
    match pselect(None, &mut set, None, None, timeout.as_ref(), &SigSet::empty()) {
        Ok(_) => Ok(fds.map(|fd| fd.is_some_and(|fd| set.contains(fd)))),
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
