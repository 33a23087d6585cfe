//! What every kind of runner can do. Each call may be repeated, by this node or by another.

use std::error::Error;
use std::fs::File;
use std::time::Duration;
use std::{fmt, io};

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::mpsc::Sender;

use crate::job::Failure;
use crate::supervisor::guard::Engine;

/// Bytes of standard output (0) or standard error (1).
pub type Chunk = (usize, Bytes);

#[async_trait]
pub trait Place: Send + Sync {
    /// Whether it can be reached, and would take a command.
    async fn check(&self) -> Result<(), Trouble>;

    /// Makes the container, the Job or the folder, and waits until it can take a package. Nothing
    /// of the command's runs yet.
    async fn create(&self, spec: &Spec<'_>) -> Result<(), Trouble>;

    /// Unpacks a package there, and lets the command go, unless it has begun.
    async fn launch(&self, name: &str, package: File) -> Result<(), Trouble>;

    /// Sends the log from its start, for as long as the connection and the keeper last.
    async fn follow(&self, name: &str, log: &Sender<Chunk>) -> Result<State, Trouble>;

    /// Asks the keeper to stop the command.
    async fn stop(&self, name: &str) -> Result<(), Trouble>;

    /// Sends a tar of the folder `result`.
    async fn fetch(&self, name: &str, tar: &Sender<Chunk>) -> Result<(), Trouble>;

    /// Kills whatever still runs, and removes everything. When it returns, that is done.
    async fn remove(&self, name: &str) -> Result<(), Trouble>;

    /// Set for a place whose commands must not outlast this machine's lease.
    fn engine(&self) -> Option<Engine> {
        None
    }
}

pub struct Spec<'a> {
    pub name: &'a str,
    pub image: &'a str,
    /// In thousandths of a core.
    pub cpu: Option<u64>,
    /// In bytes.
    pub memory: Option<u64>,
    pub grace: Duration,
    /// For people who list what runs there.
    pub labels: [(&'static str, String); 3],
    /// Puts a line in the step's log.
    pub note: &'a (dyn Fn(&str) + Sync),
}

/// How things stood when the log had ended.
#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Alive,
    /// The keeper has exited with 0.
    Succeeded {
        has_files: bool,
    },
    /// The keeper is gone, for a reason that the place may know.
    Gone(Option<Failure>),
}

#[derive(Clone, Debug)]
pub struct Trouble {
    failure: Failure,
    /// The same call may work later.
    pub is_passing: bool,
    /// It may quote the runner's settings, such as its host or the path of its key.
    pub is_private: bool,
}

/// Why a runner does not serve.
#[derive(Debug)]
pub struct RunnerProblem {
    /// For anyone who may use the runner, such as "cannot reach the runner `db1`".
    pub verdict: String,
    /// Only for admins, as it can quote the runner's settings.
    pub cause: String,
}

impl fmt::Display for RunnerProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.verdict, self.cause)
    }
}

impl Trouble {
    pub const REASON: &str = "runner";

    pub fn passing(message: impl Into<String>) -> Self {
        Self { is_passing: true, ..Self::refused(message) }
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self { failure: Failure::new(Self::REASON, message), is_passing: false, is_private: true }
    }

    /// Lets a run show it. This is for what is about the step, and not about the way to the runner.
    pub fn public(self) -> Self {
        Self { is_private: false, ..self }
    }

    /// A connection that failed. Only the innermost error says anything.
    pub fn unreachable(address: &str, mut error: &dyn Error) -> Self {
        while let Some(source) = error.source() {
            error = source;
        }
        Self::passing(format!("{address}: {error}"))
    }

    pub fn problem(self, runner: &str) -> RunnerProblem {
        let verb = if self.is_passing { "reach" } else { "use" };
        let verdict = format!("cannot {verb} the runner `{runner}`");
        RunnerProblem { verdict, cause: self.failure.message }
    }

    /// The failure of a step that this stops, with its cause even if that is private.
    pub fn at(self, runner: &str) -> Failure {
        match self.failure.reason {
            Self::REASON => Failure::new(Self::REASON, self.problem(runner).to_string()),
            _ => self.failure,
        }
    }
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self { failure, is_passing: false, is_private: false }
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::passing(error.to_string())
    }
}

pub fn keeper() -> String {
    without_comments(include_str!("keeper.sh"))
}

/// The command line of a container's first process.
pub(super) fn keeper_command(name: &str, place: &str) -> [String; 7] {
    ["sh", "-c", &keeper(), "sexton-keeper", name, "/sexton", place].map(Into::into)
}

pub(super) fn without_comments(script: &str) -> String {
    let lines = script.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    Vec::from_iter(lines).join("\n")
}

pub(super) fn missing_image(image: &str, why: &str) -> Failure {
    Failure::new("missing_image", format!("the image `{image}` cannot be had: {why}"))
}

impl Failure {
    pub fn out_of_memory() -> Self {
        Self::new("out_of_memory", "it was killed, as it ran out of memory; raise its `memory`")
    }

    pub(super) fn cannot_start(why: &str) -> Self {
        Self::new("not_started", format!("its container cannot start (an image needs `sh`): {why}"))
    }
}
