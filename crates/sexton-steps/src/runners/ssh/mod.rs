//! Hosts, through the machine's own OpenSSH client, which also reads the server user's `~/.ssh`.
//! Calls share a few connections, and each runs one verb of `host.sh`.

mod session;

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use foldhash::HashMap;
use parking_lot::Mutex;
use tempfile::{NamedTempFile, TempDir};
use tokio::process::Command;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::Sender;

use self::session::Session;
use super::lanes::Lanes;
use super::place::without_comments;
use super::{Chunk, Place, Runner, Spec, State, Trouble};

/// OpenSSH's server allows 10 sessions on a connection, and some that have just ended still count.
const SESSIONS: usize = 7;
/// How long the session that has made a folder waits for its package.
const WAITING: Duration = Duration::from_mins(1);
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
    /// Those sessions, by the command's name. A new one would cost another start of a login shell.
    waiting: Mutex<HashMap<String, (Instant, Session)>>,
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
        let (lanes, (opening, waiting)) = (Lanes::new(SESSIONS), Default::default());
        Ok(Self { settings: settings.clone(), scratch, lanes, opening, waiting })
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

    /// Starts a verb of `host.sh`.
    async fn open(&self, verb: &str, name: &str) -> Result<Session, Trouble> {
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
        Session::open(command, log, (lane, key)).await
    }

    async fn call(&self, verb: &str, name: &str) -> Result<(), Trouble> {
        self.open(verb, name).await?.finish(None, [None; 2]).await.map(drop)
    }
}

#[async_trait]
impl Place for Ssh {
    async fn check(&self) -> Result<(), Trouble> {
        self.call("check", "-").await
    }

    async fn create(&self, spec: &Spec<'_>) -> Result<(), Trouble> {
        let session = self.open("create", spec.name).await?;
        if !session.has_greeted() {
            return session.finish(None, [None; 2]).await.map(drop);
        }
        let mut waiting = self.waiting.lock();
        waiting.retain(|_, (since, _)| since.elapsed() < WAITING);
        waiting.insert(spec.name.into(), (Instant::now(), session));
        Ok(())
    }

    async fn launch(&self, name: &str, package: File) -> Result<(), Trouble> {
        let waiting = self.waiting.lock().remove(name);
        let session = match waiting {
            Some((_, session)) => session,
            None => self.open("launch", name).await?,
        };
        session.finish(Some(package), [None; 2]).await.map(drop)
    }

    async fn follow(&self, name: &str, log: &Sender<Chunk>) -> Result<State, Trouble> {
        let is_alive = self.open("follow", name).await?.finish(None, [Some(log); 2]).await?;
        Ok(if is_alive { State::Alive } else { State::Gone(None) })
    }

    async fn stop(&self, name: &str) -> Result<(), Trouble> {
        self.call("stop", name).await
    }

    async fn fetch(&self, name: &str, tar: &Sender<Chunk>) -> Result<(), Trouble> {
        self.open("fetch", name).await?.finish(None, [Some(tar), None]).await.map(drop)
    }

    async fn remove(&self, name: &str) -> Result<(), Trouble> {
        self.waiting.lock().remove(name);
        self.call("remove", name).await
    }
}
