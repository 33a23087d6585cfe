//! The working directory: `runs/ID` for each run that needed a folder, `runs/ID.annex` for
//! [some of them](super::terms), `steps/` for the files that a command and the server exchange, and
//! `spool/` for what no command may touch.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, DirBuilder, DirEntry, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{FchmodatFlags, Mode, fchmodat};
use parking_lot::Mutex;
use sexton_core::CommandId;
use sexton_workflow::Status;
use walkdir::WalkDir;

use super::access::denies_entry;
use super::command_files::{CommandFile, CommandFiles};
use super::run_folder::RunFolder;
use super::staging::Staging;
use crate::supervisor::guard::Guard;
use crate::supervisor::protocol::User;
use crate::supervisor::spool;

pub struct Folders {
    runs: PathBuf,
    steps: PathBuf,
    pub(super) spools: PathBuf,
    /// Whose `steps` is, unless it is the server's own.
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
        let owner = user.map(User::ids);
        let [runs, steps, spools] = ["runs", "steps", "spool"].map(|name| root.join(name));
        DirBuilder::new().mode(0o700).recursive(true).create(&spools).map_err(at_root)?;
        let folders = Self { runs, steps, spools, owner, in_use: Mutex::default() };
        make_private(&folders.steps, user).map_err(at_root)?;
        user.map_or(Ok(()), |user| folders.admit(user)).map_err(at_root)?;
        Ok(folders)
    }

    /// Lets a user reach the runs' folders that are theirs.
    pub(super) fn admit(&self, user: &User) -> io::Result<()> {
        for own in self.runs.ancestors().take(2) {
            fs::set_permissions(own, Permissions::from_mode(0o711))?;
        }
        let Some(closed) = self.runs.ancestors().find(|folder| denies_entry(folder, user)) else {
            return Ok(());
        };
        let (closed, name) = (closed.display(), user.name.to_string_lossy());
        let why = format!("`{name}`, who runs commands, cannot pass through {closed}");
        Err(io::Error::other(format!("{why}; try `chmod o+x {closed}`")))
    }

    pub(super) fn annex_of(&self, run: i64) -> PathBuf {
        self.path_of(run).with_extension("annex")
    }

    /// It stays the server's own, so that no command can put a link in the place of a folder in it.
    pub(super) fn make_annex(&self, run: i64) -> io::Result<()> {
        let annex = self.annex_of(run);
        match fs::create_dir(&annex) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            made => made.and_then(|()| fs::set_permissions(annex, Permissions::from_mode(0o711))),
        }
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
    pub(super) fn stage(&self, user: Option<&User>) -> io::Result<Staging> {
        Staging::new(&self.runs, user.map(User::ids))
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
            let (folder, annex) = (self.path_of(run), self.annex_of(run));
            runtime.spawn_blocking(move || {
                remove(&annex);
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
                remove(&self.annex_of(run));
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

    /// The files of a command that may use the shared folder.
    pub(super) fn shared_files(&self, id: CommandId) -> CommandFiles {
        CommandFiles { stem: self.steps.join(id.to_string()), owner: self.owner }
    }

    /// Where any other command has its files.
    pub(super) fn own_folder(&self, id: CommandId) -> PathBuf {
        self.annex_of(id.run).join(id.to_string())
    }

    /// The files of a command that has started. Its project's terms may have changed since.
    pub(super) fn files_in_use(&self, id: CommandId) -> CommandFiles {
        let folder = self.own_folder(id);
        match folder.symlink_metadata() {
            Ok(meta) => CommandFiles::within(&folder, Some((meta.uid(), meta.gid()))),
            Err(_) => self.shared_files(id),
        }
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
        let shared = self.shared_files(id);
        kinds.into_iter().for_each(|kind| remove(&shared.get(kind).path));
        let spool = self.spool(id);
        let own = [
            self.own_folder(id),
            spool::stop_file(&spool),
            Guard::path(&spool),
            self.fetched(id),
            spool,
        ];
        own.iter().for_each(|path| remove(path));
    }
}

pub(super) fn make_private(folder: &Path, user: Option<&User>) -> io::Result<()> {
    DirBuilder::new().mode(0o700).recursive(true).create(folder)?;
    user.map_or(Ok(()), |user| lchown(folder, Some(user.uid), Some(user.gid)))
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
        _ => remove_folder(path),
    });
    match removed {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            tracing::warn!("cannot remove {}: {error}", path.display());
        }
        _ => {}
    }
}

/// Some tools, such as Go's, leave folders in `HOME` that not even their owner may write in.
fn remove_folder(path: &Path) -> io::Result<()> {
    fs::remove_dir_all(path).or_else(|error| {
        if error.kind() != ErrorKind::PermissionDenied {
            return Err(error);
        }
        let entries = WalkDir::new(path).follow_root_links(false).into_iter().flatten();
        for folder in entries.filter(|entry| entry.file_type().is_dir()) {
            let (mode, how) = (Mode::S_IRWXU, FchmodatFlags::NoFollowSymlink);
            fchmodat(AT_FDCWD, folder.path(), mode, how)?;
        }
        fs::remove_dir_all(path)
    })
}
