//! A keeper: the parent process of one step at a time.
//!
//! - It records the step's end only when all of the step's processes are gone, or have survived KILL
//!   for [`KILL_TIMEOUT`]. In that case it exits with a failure, and the supervisor tries too.
//! - A stop or the time limit sends TERM, and KILL after the grace period.
//! - If the lifeline closes or the lease lapses, it sends KILL at once.
//! - If the control socket closes, it goes on.

use std::io::{self, ErrorKind, PipeWriter, Read, Stdin, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{Pid, chdir, dup2_stdin, setgid, setuid};

use super::lease::LeaseFile;
use super::protocol::{self, Launch, Order, Termination, User};
use super::recorder::Recorder;
use super::spool::Event;
use super::tree::{self, Leader};
use super::{HAD_TERM, LOOK, ended_child, wait};

/// How long a finished step's leftover processes get to end by themselves, as `> >(tee log)` does.
const LINGER: Duration = Duration::from_millis(250);
/// The longest that those processes then get between TERM and KILL.
const LEFTOVER_GRACE: Duration = Duration::from_secs(2);
/// How long to keep sending KILL. A process that is stuck in the kernel, or that became another
/// user, can survive it.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);
/// How often to check processes that are ending. A grandchild's end sends the keeper no signal.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub fn main(lifeline: UnixStream, announce: &PipeWriter, lease: &LeaseFile) -> ! {
    let clean = serve(lifeline, announce, lease).unwrap_or(false);
    // SAFETY: `_exit` is always safe; it skips exit handlers that belong to the supervisor.
    unsafe { libc::_exit(i32::from(!clean)) }
}

/// Runs one step after another until the lifeline closes. Returns false if a step left a process
/// that could not be killed.
fn serve(lifeline: UnixStream, mut announce: &PipeWriter, lease: &LeaseFile) -> io::Result<bool> {
    // This closes the inherited socket to the server, whose orders must fail once the supervisor is
    // dead.
    dup2_stdin(lifeline)?;
    let lifeline = io::stdin();
    tree::adopt_orphans(c"sexton-keeper")?;
    while let Some(order) = Order::receive(&lifeline)? {
        for passed in order.descriptors() {
            fcntl(passed, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        let Order { control, spool } = order;
        let (ties, mut recorder) =
            (Ties { control: &control, lifeline: &lifeline, lease }, Recorder::new(spool));
        let (termination, clean) = match start(ties, &mut recorder) {
            Ok(Some(mut processes)) => {
                let clean =
                    processes.watch(ties, &mut recorder).unwrap_or(false) || processes.kill();
                (processes.termination.unwrap_or(Termination::Abandoned), clean)
            }
            Ok(None) => (Termination::Abandoned, true),
            Err(error) => (Termination::NotStarted(error.to_string()), true),
        };
        recorder.finish(termination, &control);
        drop(control);
        if !clean {
            return Ok(false);
        }
        std::env::set_current_dir("/")?;
        announce.write_all(&Pid::this().as_raw().to_le_bytes())?;
    }
    Ok(true)
}

/// What can tell a keeper to stop its step.
#[derive(Clone, Copy)]
struct Ties<'a> {
    control: &'a UnixStream,
    lifeline: &'a Stdin,
    lease: &'a LeaseFile,
}

fn start(ties: Ties, recorder: &mut Recorder) -> io::Result<Option<ProcessTree>> {
    // A server that has died before it has sent all this leaves an interrupted step, not a failed one.
    let Ok(launch) = protocol::read::<Launch>(ties.control) else { return Ok(None) };
    let is_dismissed = wait([Some(ties.lifeline.as_fd())], Some(Duration::ZERO))? == [true];
    if is_dismissed || ties.lease.has_lapsed() {
        return Ok(None);
    }
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, launch.open_files, hard)?;
    std::env::set_current_dir(&launch.directory).map_err(|error| {
        io::Error::other(format!("cannot work in `{}`: {error}", launch.directory.display()))
    })?;

    let (program, arguments) = launch.argv.split_first().ok_or(ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.stdin(Stdio::null()).stdout(recorder.tap(&launch)?).stderr(recorder.tap(&launch)?);
    command.args(arguments).envs(launch.env).process_group(0);
    if let Some(user) = launch.user.clone() {
        // SAFETY: no other thread here holds a lock that this takes.
        unsafe { command.pre_exec(move || become_user(&user, &launch.directory)) };
    }
    if let Some(confinement) = launch.confinement {
        confinement.apply(&mut command, launch.user.as_ref())?;
    }
    let blocked = SigSet::thread_get_mask()?;
    SigSet::empty().thread_set_mask()?;
    let (before, spawned) = (tree::ticks(), command.spawn());
    blocked.thread_set_mask()?;
    let child = spawned.map_err(|error| {
        let why = match error.kind() {
            ErrorKind::NotFound => "no such program (or interpreter, if it is a script)".into(),
            ErrorKind::ArgumentListTooLong => {
                "an argument or a variable in `env` is too large for the system".into()
            }
            ErrorKind::InvalidInput => "an argument or a variable in `env` holds a NUL".into(),
            _ => error.to_string(),
        };
        io::Error::other(format!("cannot start `{}`: {why}", program.display()))
    })?;
    let step = Pid::from_raw(child.id() as i32);
    recorder.note(Event::Started(Leader { pid: step.as_raw(), started: (before, tree::ticks()) }));
    Ok(Some(ProcessTree {
        step,
        grace: launch.grace,
        deadline: launch.time_limit.and_then(|limit| Instant::now().checked_add(limit)),
        stop_file: launch.stop_file,
        termination: None,
    }))
}

fn become_user(user: &User, directory: &Path) -> io::Result<()> {
    // SAFETY: the name is a valid C string that outlives the call.
    Errno::result(unsafe { libc::initgroups(user.name.as_ptr(), user.gid as _) })?;
    setgid(user.gid.into())?;
    setuid(user.uid.into())?;
    // Enter the directory again, to check that this user is allowed to.
    Ok(chdir(directory)?)
}

/// A step's process and all its descendants.
struct ProcessTree {
    /// The step's own process, which leads its process group.
    step: Pid,
    grace: Duration,
    deadline: Option<Instant>,
    stop_file: PathBuf,
    /// The first cause of the step's end. Later causes are ignored.
    termination: Option<Termination>,
}

impl ProcessTree {
    /// Waits for the processes to end, and sends TERM when that is due. Returns false if they must
    /// be killed.
    fn watch(&mut self, ties: Ties, recorder: &mut Recorder) -> io::Result<bool> {
        let (mut term_at, mut kill_at) = (None, None);
        let (mut control, mut look_at) = (Some(ties.control), Instant::now() + LOOK);
        while self.reap() {
            recorder.flush();
            let now = Instant::now();
            let looks = now >= look_at;
            if looks {
                look_at = now + LOOK;
            }
            if looks && self.stop_file.exists() {
                self.termination.get_or_insert(Termination::Stopped);
            }
            if self.deadline.is_some_and(|deadline| now >= deadline) {
                self.termination.get_or_insert(Termination::TimedOut);
            }
            if let Some(termination) = &self.termination {
                let stopped = matches!(termination, Termination::Stopped | Termination::TimedOut);
                let (linger, grace) = match stopped {
                    true => (Duration::ZERO, self.grace),
                    false => (LINGER, self.grace.min(LEFTOVER_GRACE)),
                };
                if kill_at.is_none() && now >= *term_at.get_or_insert(now + linger) {
                    tree::signal(self.step, Signal::SIGTERM);
                    tree::signal(self.step, Signal::SIGCONT);
                    kill_at = Some(now + grace);
                }
            }
            let timeout = match self.termination {
                Some(_) => POLL_INTERVAL,
                None => self.deadline.map_or(look_at, |deadline| deadline.min(look_at)) - now,
            };
            let [stdout, stderr] = recorder.pipes();
            let watched = [stdout, stderr, control.map(AsFd::as_fd), Some(ties.lifeline.as_fd())];
            let [printed @ .., is_told, is_dismissed] = wait(watched, Some(timeout))?;
            for stream in (0..2).filter(|stream| printed[*stream]) {
                recorder.read(stream);
            }
            if is_dismissed || (looks && ties.lease.has_lapsed()) {
                self.reap();
                self.termination.get_or_insert(Termination::Abandoned);
                return Ok(false);
            }
            if kill_at.is_some_and(|at| now >= at) {
                return Ok(false);
            }
            match control.filter(|_| is_told).map(|mut control| control.read(&mut [0])) {
                None => {}
                Some(Ok(1)) => {
                    self.reap();
                    self.termination.get_or_insert(Termination::Stopped);
                }
                Some(_) => control = None,
            }
        }
        Ok(true)
    }

    /// Sends KILL until no process is left, as one may fork between being listed and being killed.
    /// Returns false if it gave up.
    fn kill(&mut self) -> bool {
        let give_up_at = Instant::now() + KILL_TIMEOUT;
        while self.reap() {
            if Instant::now() >= give_up_at {
                return false;
            }
            tree::signal(self.step, Signal::SIGKILL);
            let _ = wait([], Some(POLL_INTERVAL));
        }
        true
    }

    /// Collects the children that have ended, and says whether any process is left.
    fn reap(&mut self) -> bool {
        loop {
            match ended_child() {
                Ok(Some((pid, status))) if pid == self.step => {
                    self.termination.get_or_insert_with(|| termination(status));
                }
                Ok(Some(_)) => {}
                Ok(None) => return tree::any_left(self.step, true),
                Err(_) => return tree::any_left(self.step, false),
            }
        }
    }
}

fn termination(status: ExitStatus) -> Termination {
    let is_terminated =
        status.signal() == Some(libc::SIGTERM) || status.code() == Some(128 + libc::SIGTERM);
    if HAD_TERM.swap(false, Ordering::Relaxed) && is_terminated {
        return Termination::Abandoned;
    }
    let Some(number) = status.signal() else {
        return Termination::Exited(status.code().unwrap_or(1));
    };
    let name = Signal::try_from(number).map(|signal| signal.to_string());
    Termination::Signaled(name.unwrap_or_else(|_| format!("signal {number}")))
}
