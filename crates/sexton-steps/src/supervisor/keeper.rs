//! A keeper: the parent process of one step at a time.
//!
//! - It reports to the server only when all of the step's processes are gone, or have survived KILL
//!   for [`KILL_TIMEOUT`]. In that case it exits with a failure, and the supervisor tries too.
//! - A stop sends TERM, and KILL after the grace period.
//! - If the control socket or the lifeline closes, it sends KILL at once.

use std::io::{self, ErrorKind, PipeWriter, Read, Stdin, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{Pid, chdir, dup2_stdin, setgid, setuid};

use super::protocol::{Launch, Order, Pipes, Termination, User};
use super::{ended_child, tree, wait};

/// How long a finished step's leftover processes get to end by themselves, as `> >(tee log)` does.
const LINGER: Duration = Duration::from_millis(250);
/// The longest that those processes then get between TERM and KILL.
const LEFTOVER_GRACE: Duration = Duration::from_secs(2);
/// How long to keep sending KILL. A process that is stuck in the kernel, or that became another
/// user, can survive it.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);
/// How often to check processes that are ending. A grandchild's end sends the keeper no signal.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub fn main(lifeline: UnixStream, announce: &PipeWriter) -> ! {
    let clean = serve(lifeline, announce).unwrap_or(false);
    // SAFETY: `_exit` is always safe; it skips exit handlers that belong to the supervisor.
    unsafe { libc::_exit(i32::from(!clean)) }
}

/// Runs one step after another until the lifeline closes. Returns false if a step left a process
/// that could not be killed.
fn serve(lifeline: UnixStream, mut announce: &PipeWriter) -> io::Result<bool> {
    // This closes the inherited socket to the server, whose orders must fail once the supervisor is
    // dead.
    dup2_stdin(lifeline)?;
    let lifeline = io::stdin();
    tree::adopt_orphans(c"sexton-keeper")?;
    while let Some(Order { step: Some(pipes), .. }) = Order::receive(&lifeline)? {
        let (termination, clean) = match start(&pipes, &lifeline) {
            Ok(Some(mut processes)) => {
                let clean =
                    processes.watch(&pipes.control, &lifeline).unwrap_or(false) || processes.kill();
                (processes.termination.unwrap_or(Termination::Abandoned), clean)
            }
            Ok(None) => (Termination::Abandoned, true),
            Err(error) => (Termination::NotStarted(error.to_string()), true),
        };
        termination.send(&pipes.control);
        if !clean {
            return Ok(false);
        }
        std::env::set_current_dir("/")?;
        announce.write_all(&Pid::this().as_raw().to_le_bytes())?;
    }
    Ok(true)
}

fn start(pipes: &Pipes, lifeline: &Stdin) -> io::Result<Option<ProcessTree>> {
    for passed in pipes.descriptors() {
        fcntl(passed, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    }
    let launch = Launch::read(&pipes.control)?;
    if wait([lifeline.as_fd()], Some(Duration::ZERO))? == [true] {
        return Ok(None);
    }
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, launch.open_files, hard)?;
    std::env::set_current_dir(&launch.directory).map_err(|error| {
        io::Error::other(format!("cannot work in `{}`: {error}", launch.directory.display()))
    })?;

    let (program, arguments) = launch.argv.split_first().ok_or(ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments).envs(launch.env).process_group(0);
    command
        .stdin(Stdio::null())
        .stdout(pipes.stdout.try_clone()?)
        .stderr(pipes.stderr.try_clone()?);
    if let Some(user) = launch.user.clone() {
        // SAFETY: no other thread here holds a lock that this takes.
        unsafe { command.pre_exec(move || become_user(&user, &launch.directory)) };
    }
    if let Some(confinement) = launch.confinement {
        confinement.apply(&mut command, launch.user.as_ref())?;
    }
    let blocked = SigSet::thread_get_mask()?;
    SigSet::empty().thread_set_mask()?;
    let spawned = command.spawn();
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
    Ok(Some(ProcessTree {
        step: Pid::from_raw(child.id() as i32),
        grace: launch.grace,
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
    /// The first cause of the step's end. Later causes are ignored.
    termination: Option<Termination>,
}

impl ProcessTree {
    /// Waits for the processes to end, and sends TERM when that is due. Returns false if they must
    /// be killed.
    fn watch(&mut self, mut control: &UnixStream, lifeline: &Stdin) -> io::Result<bool> {
        let (mut term_at, mut kill_at) = (None, None);
        while self.reap() {
            let now = Instant::now();
            if self.termination.is_some() {
                let stopped = matches!(self.termination, Some(Termination::Stopped));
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
            let timeout = self.termination.is_some().then_some(POLL_INTERVAL);
            let [control_ready, abandoned] = wait([control.as_fd(), lifeline.as_fd()], timeout)?;
            if abandoned || (control_ready && control.read(&mut [0])? == 0) {
                self.reap();
                self.termination.get_or_insert(Termination::Abandoned);
                return Ok(false);
            }
            if kill_at.is_some_and(|at| now >= at) {
                return Ok(false);
            }
            if control_ready {
                self.reap();
                self.termination.get_or_insert(Termination::Stopped);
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
    let Some(number) = status.signal() else {
        return Termination::Exited(status.code().unwrap_or(1));
    };
    let name = Signal::try_from(number).map(|signal| signal.to_string());
    Termination::Signaled(name.unwrap_or_else(|_| format!("signal {number}")))
}
