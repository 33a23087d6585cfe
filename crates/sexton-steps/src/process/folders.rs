//! The working directory: `runs/ID` for each run that needed a folder, `steps/` for the files that a
//! command and the server exchange, and `spool/` for what no command may touch.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, DirBuilder, DirEntry, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{
    DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown,
};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::libc::{O_NOFOLLOW, O_NONBLOCK};
use parking_lot::Mutex;
use sexton_core::CommandId;
use sexton_workflow::Status;

use super::access::denies_entry;
use super::run_folder::RunFolder;
use super::staging::Staging;
use crate::supervisor::guard::Guard;
use crate::supervisor::protocol::User;
use crate::supervisor::spool;

pub struct Folders {
    runs: PathBuf,
    steps: PathBuf,
    pub(super) spools: PathBuf,
    owner: Option<(u32, u32)>,
    in_use: Mutex<HashMap<i64, Arc<RunFolder>>>,
}

/// What is to become of a run's folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FolderFate {
    /// The run has not ended.
    InUse,
    /// The run has ended without success, and may be looked into or rerun.
    Kept,
    Unwanted,
}

impl Folders {
    pub(super) fn new(root: &Path, user: Option<&User>) -> io::Result<Self> {
        let at_root = |error: io::Error| {
            io::Error::other(format!("cannot prepare the folder {}: {error}", root.display()))
        };
        fs::create_dir_all(root.join("runs")).map_err(at_root)?;
        let root = root.canonicalize()?;
        let owner = user.map(|user| (user.uid, user.gid));
        let [runs, steps, spools] = ["runs", "steps", "spool"].map(|name| root.join(name));
        DirBuilder::new().mode(0o700).recursive(true).create(&spools).map_err(at_root)?;
        let folders = Self { runs, steps, spools, owner, in_use: Mutex::default() };
        folders.make_private(&folders.steps).map_err(at_root)?;
        if let Some(user) = user {
            for own in [&root, &folders.runs] {
                fs::set_permissions(own, Permissions::from_mode(0o711))?;
            }
            if let Some(closed) = root.ancestors().find(|folder| denies_entry(folder, user)) {
                let (closed, name) = (closed.display(), user.name.to_string_lossy());
                let why = format!("`{name}`, who runs commands, cannot pass through {closed}");
                return Err(at_root(io::Error::other(format!("{why}; try `chmod o+x {closed}`"))));
            }
        }
        Ok(folders)
    }

    /// Where a run's folder is, or would be.
    pub(super) fn path_of(&self, run: i64) -> PathBuf {
        self.runs.join(run.to_string())
    }

    /// Marks a run's folder as in use, without making it.
    pub(super) fn of_run(&self, run: i64) -> Arc<RunFolder> {
        self.in_use.lock().entry(run).or_default().clone()
    }

    /// Starts a folder that becomes a run's once it is complete.
    pub(super) fn stage(&self) -> io::Result<Staging> {
        Staging::new(&self.runs, self.owner)
    }

    /// The runs that have a folder here, and are not known to have ended.
    pub fn in_use(&self) -> Vec<i64> {
        self.in_use.lock().keys().copied().collect()
    }

    /// All runs that have a folder here. It blocks.
    pub fn all(&self) -> Vec<i64> {
        let named =
            entries(&self.runs).filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        Vec::from_iter(BTreeSet::from_iter(named.chain(self.in_use())))
    }

    /// Removes the folder of a run that has succeeded, in the background. Any other run's stays
    /// until [`Self::settle`] removes it.
    pub fn run_ended(&self, run: i64, status: Status, runtime: &tokio::runtime::Handle) {
        if self.in_use.lock().remove(&run).is_some() && status == Status::Succeeded {
            let folder = self.path_of(run);
            runtime.spawn_blocking(move || {
                fs::remove_dir(&folder).unwrap_or_else(|_| remove(&folder))
            });
        }
    }

    /// Acts on what the database says of a run. It blocks.
    pub fn settle(&self, run: i64, fate: FolderFate) {
        match fate {
            FolderFate::InUse => drop(self.of_run(run)),
            FolderFate::Kept => drop(self.in_use.lock().remove(&run)),
            FolderFate::Unwanted => {
                self.in_use.lock().remove(&run);
                remove(&self.path_of(run));
            }
        }
    }

    /// Removes the unfinished files of an earlier server. Call it before the first step; it blocks.
    pub fn remove_leftovers(&self) {
        let is_staged = |entry: &DirEntry| {
            entry.file_name().as_encoded_bytes().starts_with(Staging::PREFIX.as_bytes())
        };
        let is_lone =
            |entry: &DirEntry| !command_of(entry).is_some_and(|id| self.spool(id).exists());
        let leftovers = entries(&self.steps)
            .filter(is_lone)
            .chain(entries(&self.runs).chain(entries(&self.spools)).filter(is_staged));
        leftovers.for_each(|entry| remove(&entry.path()));
    }

    /// Names a command's file, without making it: most commands never write theirs.
    pub(super) fn command_file(&self, id: CommandId, kind: CommandFile) -> StepFile {
        StepFile { path: self.steps.join(format!("{id}.{kind}")), owner: self.owner }
    }

    pub(super) fn spool(&self, id: CommandId) -> PathBuf {
        self.spools.join(id.to_string())
    }

    /// Where what a command has left on a runner is unpacked.
    pub(super) fn fetched(&self, id: CommandId) -> PathBuf {
        self.spools.join(format!("{id}.fetched"))
    }

    /// The commands that have files here. It blocks.
    pub fn commands(&self) -> Vec<CommandId> {
        let found: HashSet<_> = entries(&self.spools).filter_map(|it| command_of(&it)).collect();
        Vec::from_iter(found)
    }

    /// Removes all of a command's files. The spool goes last, as a sweep finds them by it.
    pub(super) fn remove_command(&self, id: CommandId) {
        let kinds = [CommandFile::Output, CommandFile::Usage, CommandFile::Script];
        kinds.into_iter().for_each(|kind| remove(&self.command_file(id, kind).path));
        let spool = self.spool(id);
        let own = [spool::stop_file(&spool), Guard::path(&spool), self.fetched(id), spool];
        own.iter().for_each(|path| remove(path));
    }

    pub(super) fn make_private(&self, folder: &Path) -> io::Result<()> {
        DirBuilder::new().mode(0o700).recursive(true).create(folder)?;
        self.owner.map_or(Ok(()), |(uid, gid)| lchown(folder, Some(uid), Some(gid)))
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn command_of(entry: &DirEntry) -> Option<CommandId> {
    CommandId::parse(entry.file_name().to_str()?.split('.').next()?)
}

pub(super) fn remove(path: &Path) {
    let removed = fs::remove_file(path).or_else(|error| match error.kind() {
        ErrorKind::NotFound => Ok(()),
        _ => fs::remove_dir_all(path),
    });
    match removed {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            tracing::warn!("cannot remove {}: {error}", path.display());
        }
        _ => {}
    }
}

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum CommandFile {
    Output,
    Usage,
    Script,
}

pub struct StepFile {
    pub path: PathBuf,
    pub owner: Option<(u32, u32)>,
}

impl StepFile {
    pub fn write(&self, text: &str) -> io::Result<()> {
        let mut file =
            OpenOptions::new().write(true).create_new(true).mode(0o600).open(&self.path)?;
        if let Some((uid, gid)) = self.owner {
            fchown(&file, Some(uid), Some(gid))?;
        }
        file.write_all(text.as_bytes())
    }

    /// Opens the file, if the step has made it, and returns its size too. The server may have more
    /// rights than the step, so this follows no symbolic link and reads no other user's file.
    pub fn open(&self) -> io::Result<Option<(File, u64)>> {
        let opened =
            OpenOptions::new().read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(&self.path);
        let file = match opened {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let meta = file.metadata()?;
        if !meta.is_file() || self.owner.is_some_and(|(uid, _)| meta.uid() != uid) {
            return Err(io::Error::other("it is not a plain file of the step's own"));
        }
        Ok(Some((file, meta.len())))
    }
}
