//! The working directory: `runs/ID` for each run that needed a folder, `runs/ID.annex` for
//! [some of them](super::terms), and `steps/` for the files that a step and the server exchange.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, DirBuilder, DirEntry, File, OpenOptions, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{
    DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown,
};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::fcntl::AT_FDCWD;
use nix::libc::{O_NOFOLLOW, O_NONBLOCK};
use nix::sys::stat::{FchmodatFlags, Mode, fchmodat};
use parking_lot::Mutex;
use sexton_workflow::Status;
use walkdir::WalkDir;

use super::access::denies_entry;
use super::run_folder::RunFolder;
use super::staging::Staging;
use crate::supervisor::protocol::User;

pub struct Folders {
    runs: PathBuf,
    pub(super) steps: PathBuf,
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
        let (runs, steps) = (root.join("runs"), root.join("steps"));
        let folders = Self { runs, steps, in_use: Mutex::default() };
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
        Staging::new(&self.runs, user.map(|user| (user.uid, user.gid)))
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
        let leftovers = entries(&self.steps).chain(entries(&self.runs).filter(is_staged));
        leftovers.for_each(|entry| remove(&entry.path()));
    }
}

pub(super) fn random_name() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}

pub(super) fn make_private(folder: &Path, user: Option<&User>) -> io::Result<()> {
    DirBuilder::new().mode(0o700).recursive(true).create(folder)?;
    user.map_or(Ok(()), |user| lchown(folder, Some(user.uid), Some(user.gid)))
}

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn remove(path: &Path) {
    match fs::remove_file(path).or_else(|_| remove_folder(path)) {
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

/// A file that is removed when its execution ends.
pub struct StepFile {
    pub path: PathBuf,
    owner: Option<(u32, u32)>,
    /// False once the step has ended without making it.
    exists: bool,
}

impl StepFile {
    pub fn new(path: PathBuf, user: Option<&User>) -> Self {
        Self { path, owner: user.map(|user| (user.uid, user.gid)), exists: true }
    }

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
    pub fn open(&mut self, ended: bool) -> io::Result<Option<(File, u64)>> {
        let opened =
            OpenOptions::new().read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(&self.path);
        let file = match opened {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.exists = !ended;
                return Ok(None);
            }
            opened => opened?,
        };
        let meta = file.metadata()?;
        if !meta.is_file() || self.owner.is_some_and(|(uid, _)| meta.uid() != uid) {
            return Err(io::Error::other("it is not a plain file of the step's own"));
        }
        Ok(Some((file, meta.len())))
    }
}

impl Drop for StepFile {
    fn drop(&mut self) {
        if self.exists {
            remove(&self.path);
        }
    }
}
