//! The parent of a step's process. It answers the server only when the whole tree is gone.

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

use super::protocol::{Ending, Launch, Order, Pipes, User};
use super::{ended_child, tree, wait};

/// What a finished step left running gets this long to end by itself, as `> >(tee log)` does.
const LINGER: Duration = Duration::from_millis(250);
/// And then at most this long between TERM and KILL.
const LEFTOVER_GRACE: Duration = Duration::from_secs(2);
/// A process that is stuck in the kernel, or that became another user, can survive a KILL.
const KILL_PATIENCE: Duration = Duration::from_secs(5);
/// How often to look again while a tree is ending: a grandchild's end sends no signal here.
const GLANCE: Duration = Duration::from_millis(50);

pub fn main(lifeline: UnixStream, announce: &PipeWriter) -> ! {
    let clean = serve(lifeline, announce).unwrap_or(false);
    // SAFETY: `_exit` is always safe; it skips exit handlers that belong to the supervisor.
    unsafe { libc::_exit(i32::from(!clean)) }
}

/// Keeps step after step until it is dismissed. False if one left a process that would not die.
fn serve(lifeline: UnixStream, mut announce: &PipeWriter) -> io::Result<bool> {
    // In place of the server's orders, which must fail once the supervisor is dead.
    dup2_stdin(lifeline)?;
    let lifeline = io::stdin();
    tree::adopt_orphans(c"sexton-keeper")?;
    while let Some(Order { step: Some(pipes), .. }) = Order::receive(&lifeline)? {
        let (ending, clean) = match start(&pipes, &lifeline) {
            Ok(Some(mut keeper)) => {
                let clean =
                    keeper.watch(&pipes.control, &lifeline).unwrap_or(false) || keeper.kill();
                (keeper.ending.unwrap_or(Ending::Abandoned), clean)
            }
            Ok(None) => (Ending::Abandoned, true),
            Err(error) => (Ending::NotStarted(error.to_string()), true),
        };
        ending.send(&pipes.control);
        if !clean {
            return Ok(false);
        }
        std::env::set_current_dir("/")?;
        announce.write_all(&Pid::this().as_raw().to_le_bytes())?;
    }
    Ok(true)
}

fn start(pipes: &Pipes, lifeline: &Stdin) -> io::Result<Option<Keeper>> {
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
    if let Some(user) = launch.user {
        // SAFETY: this process has a single thread, so its child may call anything.
        unsafe { command.pre_exec(move || become_user(&user, &launch.directory)) };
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
    Ok(Some(Keeper { step: Pid::from_raw(child.id() as i32), grace: launch.grace, ending: None }))
}

fn become_user(user: &User, directory: &Path) -> io::Result<()> {
    // SAFETY: the name is a valid C string that outlives the call.
    Errno::result(unsafe { libc::initgroups(user.name.as_ptr(), user.gid as _) })?;
    setgid(user.gid.into())?;
    setuid(user.uid.into())?;
    // Again, so that the user needs the right to get there.
    Ok(chdir(directory)?)
}

struct Keeper {
    /// The step's own process, which leads its process group.
    step: Pid,
    grace: Duration,
    /// Whatever came first.
    ending: Option<Ending>,
}

impl Keeper {
    /// Waits for the tree to end, with a TERM when that is due. False if it must be killed.
    fn watch(&mut self, mut control: &UnixStream, lifeline: &Stdin) -> io::Result<bool> {
        let (mut term_at, mut kill_at) = (None, None);
        while self.reap() {
            let now = Instant::now();
            if self.ending.is_some() {
                let stopped = matches!(self.ending, Some(Ending::Stopped));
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
            let patience = self.ending.is_some().then_some(GLANCE);
            let [told, abandoned] = wait([control.as_fd(), lifeline.as_fd()], patience)?;
            if abandoned || (told && control.read(&mut [0])? == 0) {
                self.reap();
                self.ending.get_or_insert(Ending::Abandoned);
                return Ok(false);
            }
            if kill_at.is_some_and(|at| now >= at) {
                return Ok(false);
            }
            if told {
                self.reap();
                self.ending.get_or_insert(Ending::Stopped);
            }
        }
        Ok(true)
    }

    /// Kills until nothing is left, as a process may fork between a look and the signal.
    fn kill(&mut self) -> bool {
        let give_up_at = Instant::now() + KILL_PATIENCE;
        while self.reap() {
            if Instant::now() >= give_up_at {
                return false;
            }
            tree::signal(self.step, Signal::SIGKILL);
            let _ = wait([], Some(GLANCE));
        }
        true
    }

    /// Collects the children that have ended, and says whether any process is left.
    fn reap(&mut self) -> bool {
        loop {
            match ended_child() {
                Ok(Some((pid, status))) if pid == self.step => {
                    self.ending.get_or_insert_with(|| ending(status));
                }
                Ok(Some(_)) => {}
                Ok(None) => return tree::any_left(self.step, true),
                Err(_) => return tree::any_left(self.step, false),
            }
        }
    }
}

fn ending(status: ExitStatus) -> Ending {
    let Some(number) = status.signal() else { return Ending::Exited(status.code().unwrap_or(1)) };
    let name = Signal::try_from(number).map(|signal| signal.to_string());
    Ending::Signaled(name.unwrap_or_else(|_| format!("signal {number}")))
}
