//! Hosts, through the machine's own OpenSSH client, which also reads the server user's `~/.ssh`.
//! Calls share a few connections, and each runs one verb of `host.sh`.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::{Buf, BytesMut};
use foldhash::HashMap;
use parking_lot::Mutex;
use tempfile::{NamedTempFile, TempDir};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::sync::mpsc::Sender;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::lanes::Lanes;
use super::place::without_comments;
use super::{Chunk, Place, Runner, Spec, State, Trouble};

/// OpenSSH's server allows 10 sessions on a connection, and some that have just ended still count.
const SESSIONS: usize = 7;
/// `host.sh` prints this first, on both streams.
const GREETING: &[u8] = b"\x1esexton\n";
const STILL_ALIVE: i32 = 45;
/// The client's own exit code.
const NO_CONNECTION: i32 = 255;
const OPTIONS: [&str; 13] = [
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "UpdateHostKeys=no",
    "ForwardAgent=no",
    "ClearAllForwardings=yes",
    "RequestTTY=no",
    "RemoteCommand=none",
    "LogLevel=ERROR",
    "ConnectTimeout=10",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
    "ControlMaster=auto",
    "ControlPersist=30",
];

pub struct Ssh {
    settings: Runner,
    /// The client works here, as a socket's path must be short.
    scratch: TempDir,
    lanes: Lanes,
    /// Lets one call at a time open each connection, which the others then find.
    opening: Mutex<HashMap<usize, Arc<Semaphore>>>,
}

/// Shell code that gives this text as one word. It has no character that any login shell would read
/// between single quotes.
fn printed(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'\'' | b'"' | b'\\' | b'$' | b'`' | b'!' | ..=31 | b'~'.. => format!("\\0{byte:03o}"),
        plain => char::from(plain).into(),
    };
    format!("\"$(printf %b \"{}\")\"", String::from_iter(text.bytes().map(escape)))
}

impl Ssh {
    pub fn new(settings: &Runner, scratch: &Path) -> Result<Self, Trouble> {
        DirBuilder::new().mode(0o700).recursive(true).create(scratch)?;
        let scratch = TempDir::new_in(scratch)?;
        let lines = settings.host_keys().into_iter().map(|key| format!("runner {key}\n"));
        fs::write(scratch.path().join("known_hosts"), String::from_iter(lines))?;
        let (lanes, opening) = (Lanes::new(SESSIONS), Mutex::default());
        Ok(Self { settings: settings.clone(), scratch, lanes, opening })
    }

    /// A copy of the key as the client insists on having it: private, and with Unix's line ends.
    fn key(&self) -> Result<Option<NamedTempFile>, Trouble> {
        let text = match (&self.settings.key, &self.settings.key_file) {
            (Some(key), _) => key.0.clone(),
            (_, Some(path)) => fs::read_to_string(path)
                .map_err(|error| Trouble::refused(format!("cannot read {path}: {error}")))?,
            _ => return Ok(None),
        };
        let mut file = NamedTempFile::new_in(&self.scratch)?;
        let lines = text.trim_start_matches('\u{FEFF}').trim().lines().map(str::trim);
        writeln!(file, "{}", Vec::from_iter(lines).join("\n"))?;
        Ok(Some(file))
    }

    fn command(&self, lane: usize, key: Option<&Path>, log: &Path) -> Command {
        let Runner { host, port, user, host_key, .. } = &self.settings;
        let mut options = Vec::from(OPTIONS.map(String::from));
        options.push(format!("ControlPath=./{lane}"));
        options.extend(port.map(|port| format!("Port={port}")));
        options.extend(user.iter().map(|user| format!("User={user}")));
        if let Some(name) = key.and_then(Path::file_name) {
            options.extend([
                format!("IdentityFile=./{}", name.display()),
                "IdentitiesOnly=yes".into(),
            ]);
        }
        if host_key.is_some() {
            let only = ["UserKnownHostsFile=./known_hosts", "GlobalKnownHostsFile=/dev/null"];
            options.extend(only.into_iter().chain(["HostKeyAlias=runner"]).map(Into::into));
        }
        let mut command = Command::new("ssh");
        command.current_dir(&self.scratch).arg("-E").arg(log);
        command.args(options.iter().flat_map(|option| ["-o", option])).arg("--").args(host);
        // A signal to the server's group must not cut the connection.
        command.process_group(0).kill_on_drop(true);
        command
    }

    /// Runs a verb of `host.sh`, and returns whether the command is still alive.
    async fn call(
        &self,
        (verb, name): (&str, &str),
        input: Option<File>,
        output: Option<&Sender<Chunk>>,
    ) -> Result<bool, Trouble> {
        let lane = self.lanes.take();
        let opening = {
            let mut opening = self.opening.lock();
            opening.entry(lane.number).or_insert_with(|| Arc::new(Semaphore::new(1))).clone()
        };
        let mut turn = opening.acquire_owned().await.ok();
        turn.take_if(|_| self.scratch.path().join(lane.number.to_string()).exists());
        let (key, log) = (self.key()?, NamedTempFile::new_in(&self.scratch)?);
        let parent = self.settings.folder.as_deref().unwrap_or("~");
        let parent = parent.strip_prefix('~').map_or(parent.into(), |rest| format!(".{rest}"));
        let (parent, script) =
            (printed(&parent), printed(&without_comments(include_str!("host.sh"))));
        let mut command = self.command(lane.number, key.as_ref().map(|it| it.path()), log.path());
        command.arg(format!("exec sh -c 'set -- {verb} {name} {parent}; eval {script}'"));
        command.stdin(input.map_or(Stdio::piped(), Stdio::from));
        let spawned = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                Trouble::refused("this node has no `ssh`; install OpenSSH's client")
            }
            _ => error.into(),
        })?;
        // The host takes the end of its input for the end of the connection.
        let _input = child.stdin.take();
        let (_, said) = tokio::try_join!(
            pass_on(0, child.stdout.take(), output, turn),
            pass_on(1, child.stderr.take(), output.filter(|_| verb == "follow"), None),
        )?;
        let last_line = |text: &str| text.trim().lines().last().map(|it| it.trim().to_owned());
        match child.wait().await?.code() {
            Some(0) if said.has_greeted => Ok(false),
            Some(STILL_ALIVE) => Ok(true),
            Some(NO_CONNECTION) | None => {
                let why = last_line(&fs::read_to_string(&log)?);
                Err(explain(why.unwrap_or("the connection was cut".into())))
            }
            Some(code) => {
                let why = last_line(&String::from_utf8_lossy(&said.end));
                Err(Trouble::refused(why.unwrap_or(format!("its shell exited with code {code}"))))
            }
        }
    }
}

fn explain(said: String) -> Trouble {
    if said.contains("Host key verification failed") {
        Trouble::refused("its host key is unknown, or has changed; set the right one as `host_key`")
    } else if said.contains("Permission denied (") {
        Trouble::refused(format!("{said} Check `user`, and that the key has no passphrase"))
    } else {
        Trouble::passing(said.trim_start_matches("ssh: "))
    }
}

#[derive(Default)]
struct Said {
    has_greeted: bool,
    /// The last of what was not passed on.
    end: BytesMut,
}

/// Passes on what a stream has after the greeting. `turn` is held until then.
async fn pass_on(
    stream: usize,
    pipe: Option<impl AsyncRead + Unpin>,
    to: Option<&Sender<Chunk>>,
    mut turn: Option<OwnedSemaphorePermit>,
) -> io::Result<Said> {
    let (mut pipe, mut said) = (pipe.ok_or(ErrorKind::BrokenPipe)?, Said::default());
    loop {
        said.end.advance(said.end.len().saturating_sub(1024));
        said.end.reserve(32 << 10);
        if pipe.read_buf(&mut said.end).await? == 0 {
            return Ok(said);
        }
        if !said.has_greeted
            && let Some(at) = said.end.windows(GREETING.len()).position(|it| it == GREETING)
        {
            said.end.advance(at + GREETING.len());
            said.has_greeted = true;
            turn.take();
        }
        if let Some(to) = to.filter(|_| said.has_greeted) {
            let _ = to.send((stream, said.end.split().into())).await;
        }
    }
}

#[async_trait]
impl Place for Ssh {
    async fn check(&self) -> Result<(), Trouble> {
        self.call(("check", "-"), None, None).await.map(drop)
    }

    async fn create(&self, spec: &Spec<'_>) -> Result<(), Trouble> {
        self.call(("create", spec.name), None, None).await.map(drop)
    }

    async fn launch(&self, name: &str, package: File) -> Result<(), Trouble> {
        self.call(("launch", name), Some(package), None).await.map(drop)
    }

    async fn follow(&self, name: &str, log: &Sender<Chunk>) -> Result<State, Trouble> {
        let is_alive = self.call(("follow", name), None, Some(log)).await?;
        Ok(if is_alive { State::Alive } else { State::Gone(None) })
    }

    async fn stop(&self, name: &str) -> Result<(), Trouble> {
        self.call(("stop", name), None, None).await.map(drop)
    }

    async fn fetch(&self, name: &str, tar: &Sender<Chunk>) -> Result<(), Trouble> {
        self.call(("fetch", name), None, Some(tar)).await.map(drop)
    }

    async fn remove(&self, name: &str) -> Result<(), Trouble> {
        self.call(("remove", name), None, None).await.map(drop)
    }
}
