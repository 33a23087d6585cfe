//! The working directory: `runs/ID` for each run that needed a folder, and `steps/` for the files
//! that a step and the server exchange.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{
    DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown,
};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::libc::{O_NOFOLLOW, O_NONBLOCK};

use crate::supervisor::protocol::User;

pub struct Folders {
    runs: PathBuf,
    steps: PathBuf,
    owner: Option<(u32, u32)>,
    made: Mutex<HashSet<i64>>,
}

impl Folders {
    pub fn new(root: &Path, user: Option<&User>) -> io::Result<Self> {
        let at_root = |error: io::Error| {
            io::Error::other(format!("cannot prepare the folder {}: {error}", root.display()))
        };
        fs::create_dir_all(root.join("runs")).map_err(at_root)?;
        let root = root.canonicalize()?;
        let owner = user.map(|user| (user.uid, user.gid));
        let (runs, steps) = (root.join("runs"), root.join("steps"));
        let folders = Self { runs, steps, owner, made: Mutex::default() };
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

    /// Returns the run's own folder, and creates it if it is missing.
    pub fn of_run(&self, run: i64) -> io::Result<PathBuf> {
        let folder = self.runs.join(run.to_string());
        self.made().insert(run);
        self.make_private(&folder)?;
        Ok(folder)
    }

    pub fn runs(&self) -> Vec<i64> {
        self.made().iter().copied().collect()
    }

    pub fn forget(&self, run: i64) {
        if !self.made().remove(&run) {
            return;
        }
        let folder = self.runs.join(run.to_string());
        let remove = move || fs::remove_dir(&folder).unwrap_or_else(|_| remove(&folder));
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn_blocking(remove)),
            Err(_) => remove(),
        }
    }

    pub fn sweep(&self, keep: impl Fn(i64) -> bool) {
        let entries = |folder| fs::read_dir(folder).into_iter().flatten().flatten();
        entries(&self.steps).for_each(|entry| remove(&entry.path()));
        for entry in entries(&self.runs) {
            match entry.file_name().to_str().and_then(|name| name.parse().ok()) {
                Some(run) if keep(run) => drop(self.made().insert(run)),
                Some(_) => remove(&entry.path()),
                None => {}
            }
        }
    }

    /// Names a file for one execution, without making it: most steps never write theirs.
    pub fn step_file(&self, extension: &str) -> StepFile {
        let name = format!("{:016x}.{extension}", RandomState::new().hash_one(()));
        StepFile { path: self.steps.join(name), owner: self.owner, exists: true }
    }

    fn make_private(&self, folder: &Path) -> io::Result<()> {
        DirBuilder::new().mode(0o700).recursive(true).create(folder)?;
        self.owner.map_or(Ok(()), |(uid, gid)| lchown(folder, Some(uid), Some(gid)))
    }

    fn made(&self) -> MutexGuard<'_, HashSet<i64>> {
        self.made.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether the user certainly cannot enter the folder. Groups are not looked up, so a folder that
/// is open to its group counts as open.
pub fn denies_entry(folder: &Path, user: &User) -> bool {
    fs::metadata(folder).is_ok_and(|meta| meta.uid() != user.uid && meta.mode() & 0o011 == 0)
}

fn remove(path: &Path) {
    match fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            tracing::warn!("cannot remove {}: {error}", path.display());
        }
        _ => {}
    }
}

/// A file that is removed when its execution ends.
pub struct StepFile {
    pub path: PathBuf,
    owner: Option<(u32, u32)>,
    /// False once the step has ended without making it.
    exists: bool,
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
