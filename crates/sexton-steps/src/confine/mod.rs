//! Confines the commands of a version that no admin saved.
//!
//! The server works out a [`Confinement`], and the keeper applies it between fork and exec. It needs
//! no root and no namespace, so it is the same on a host and in a container:
//!
//! - Landlock decides which files a command can open, and hides other processes' memory.
//! - A seccomp filter refuses what Landlock does not cover, or does not on this kernel.
//! - The filter passes a few calls to a *broker*, which allows them only for the command's own
//!   files and processes.
//! - All capabilities are dropped, and none can be gained.
//!
//! If any part cannot be applied, the command does not start.

mod confiner;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod linux;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
use linux as system;

use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

pub use self::confiner::Confiner;
use crate::job::Failure;
use crate::supervisor::protocol::User;
use crate::{Job, Link, Stream};

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod system {
    use super::*;

    pub fn landlock_version() -> u8 {
        0
    }

    pub fn apply(_: Confinement, _: &mut Command, _: Option<&User>) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// What programs say, in lower case, when they meet the confinement.
const DENIALS: [&str; 8] = [
    "permission denied",
    "permissionerror",
    "not permitted",
    "eacces",
    "eperm",
    "accessdenied",
    "command not found",
    "no such program",
];

/// The files that a command may reach. No path holds a symbolic link.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confinement {
    /// Read too, and the same for all projects.
    system: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Each is left out of the paths above it, but not of itself or of those below it.
    hidden: Vec<PathBuf>,
    /// The version of Landlock to use; 0 if the system cannot confine.
    landlock: u8,
}

impl Confinement {
    pub fn is_enforced(&self) -> bool {
        self.landlock > 0
    }

    /// Makes `command` start confined. Call it after any change of user has been arranged.
    pub fn apply(self, command: &mut Command, user: Option<&User>) -> io::Result<()> {
        system::apply(self, command, user)
            .map_err(|error| io::Error::other(format!("cannot confine it: {error}")))
    }

    /// Whether a command could read this path, which must hold no link.
    pub fn may_read(&self, real: &Path) -> bool {
        self.system.iter().chain(&self.read).any(|root| self.covers(root, real))
            || self.may_write(real)
    }

    fn may_write(&self, real: &Path) -> bool {
        self.write.iter().any(|root| self.covers(root, real))
    }

    fn covers(&self, root: &Path, real: &Path) -> bool {
        real.starts_with(root) && !self.hidden_in(root).any(|hidden| real.starts_with(hidden))
    }

    fn hidden_in(&self, root: &Path) -> impl Iterator<Item = &PathBuf> {
        self.hidden.iter().filter(move |hidden| hidden.starts_with(root) && *hidden != root)
    }
}

/// What the server may read on a job's behalf: all that its commands could.
#[derive(Clone, Default)]
pub struct Bounds(Option<(Confinement, String)>);

impl Bounds {
    pub fn of(job: &Job, confinement: Option<Confinement>) -> Self {
        Self(confinement.map(|confinement| (confinement, advice(job))))
    }

    /// The path may hold links, or not exist yet. It blocks.
    pub fn allow(&self, path: &Path) -> bool {
        self.0.as_ref().is_none_or(|(confinement, _)| {
            let real = resolve(path);
            confinement.may_read(&real) && real.components().all(|it| it != Component::ParentDir)
        })
    }

    /// As [`Self::allow`], with the reason for a refusal.
    pub fn require(&self, path: &Path) -> Result<(), String> {
        match &self.0 {
            Some((_, advice)) if !self.allow(path) => {
                Err(format!("{} may not be read. {advice}", path.display()))
            }
            _ => Ok(()),
        }
    }

    /// Checks a file that is open, as another step may have put a link into its path meanwhile.
    pub fn check(&self, file: &File) -> io::Result<()> {
        match &self.0 {
            Some((it, advice)) if it.is_enforced() && !it.may_read(&location(file)?) => {
                Err(io::Error::other(format!("it may not be read. {advice}")))
            }
            _ => Ok(()),
        }
    }
}

/// Follows the links in as much of an absolute path as exists. It blocks.
pub fn resolve(path: &Path) -> PathBuf {
    let resolved = |known: &Path| {
        Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?).components().collect())
    };
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.into())
}

/// Where an open file really is.
fn location(file: &impl std::os::fd::AsRawFd) -> io::Result<PathBuf> {
    std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

/// Says that a job is confined, and how to allow it more.
fn advice(job: &Job) -> String {
    let project = &job.workflow.project;
    format!(
        "This step is confined, as no admin saved it. An admin can allow more with `sexton projects set {project}` and `--read PATH`, `--write PATH`, `--run-as USER` or `--trusted`."
    )
}

/// The failure of a step that this system cannot confine.
pub fn refusal(job: &Job) -> Failure {
    let what = "it was not started, as this system cannot confine a command: that takes Linux 5.13 or later, with Landlock switched on";
    Failure::new("confined", format!("{what}. {}", advice(job)))
}

/// Logs the advice for a command that has failed, if it is confined. The message gets it too if
/// that, or what the command has `printed`, tells of a denial.
pub fn explain(job: &Job, link: &dyn Link, failure: Failure, printed: &[&[u8]]) -> Failure {
    const TAIL: usize = 8 << 10;
    if !job.is_confined() {
        return failure;
    }
    link.log(Stream::System, advice(job) + "\n");
    let ends = printed.iter().map(|bytes| &bytes[bytes.len().saturating_sub(TAIL)..]);
    let is_denial = |bytes: &[u8]| {
        let text = String::from_utf8_lossy(bytes).to_lowercase();
        DENIALS.iter().any(|denial| text.contains(denial))
    };
    if !ends.chain([failure.message.as_bytes()]).any(is_denial) {
        return failure;
    }
    let message = format!("{}. {}", failure.message.trim_end_matches('.'), advice(job));
    Failure { message, ..failure }
}
