//! Fills a new folder out of the steps' sight, and then gives it to a run in one rename. A run's
//! folder that exists is therefore complete, also after a crash of the server.
//!
//! Whatever is put at a path first stays there, and nothing is written through a symbolic link.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown, symlink};
use std::path::{Component, Path, PathBuf};

use nix::fcntl::{AT_FDCWD, OFlag, openat, renameat};
use nix::sys::stat::{Mode, mkdirat};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::access::open_as;
use crate::supervisor::protocol::User;

/// Removed when dropped, unless it has been finished.
pub struct Staging {
    folder: TempDir,
    owner: Option<(u32, u32)>,
}

impl Staging {
    pub const PREFIX: &str = ".new";

    pub fn new(parent: &Path, owner: Option<(u32, u32)>) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(Self::PREFIX).permissions(Permissions::from_mode(0o700));
        Ok(Self { folder: builder.tempdir_in(parent)?, owner })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn finish(&self, path: &Path) -> io::Result<()> {
        self.hand_over(self.folder.path())?;
        fs::rename(self.folder.path(), path)
    }

    /// Makes an empty file. Returns `None` if its place is taken.
    pub fn create_file(&self, relative: &Path, mode: u32) -> io::Result<Option<File>> {
        self.create(relative, |path| {
            OpenOptions::new().write(true).create_new(true).mode(mode & 0o777).open(path)
        })
    }

    /// Gives a file that is here already a second path.
    pub fn link_file(&self, first: &Path, relative: &Path) -> io::Result<()> {
        self.create(relative, |path| fs::hard_link(self.folder.path().join(first), path)).map(drop)
    }

    /// Copies a file with its permissions and its time of change.
    pub fn copy_file(&self, from: &Path, relative: &Path, user: Option<&User>) -> io::Result<()> {
        let (mut source, meta) = open_as(user, from)?;
        let Some(mut copy) = self.create_file(relative, meta.mode())? else { return Ok(()) };
        io::copy(&mut source, &mut copy)?;
        copy.set_modified(meta.modified()?)
    }

    /// Copies all that is in a folder, with links as links. Returns how many entries it left out
    /// because they may not be read.
    pub fn copy_folder(&self, from: &Path, user: Option<&User>) -> io::Result<usize> {
        let mut denied = 0;
        for entry in WalkDir::new(from).min_depth(1) {
            let copied = entry.map_err(io::Error::from).and_then(|entry| {
                let (path, kind) = (entry.path(), entry.file_type());
                let relative = path.strip_prefix(from).map_err(io::Error::other)?;
                if kind.is_dir() {
                    self.create(relative, |path| fs::create_dir(path)).map(drop)
                } else if kind.is_symlink() {
                    self.create(relative, |link| symlink(fs::read_link(path)?, link)).map(drop)
                } else if kind.is_file() {
                    self.copy_file(path, relative, user)
                } else {
                    Ok(())
                }
            });
            match copied {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => denied += 1,
                copied => copied?,
            }
        }
        Ok(denied)
    }

    /// Makes the folders above a path, and then calls `make`. Returns `None` if the place is taken.
    fn create<T>(
        &self,
        relative: &Path,
        make: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        if !relative.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(io::Error::other(format!("{} leaves the folder", relative.display())));
        }
        let mut above = PathBuf::from(self.folder.path());
        for part in relative.parent().into_iter().flatten() {
            above.push(part);
            match above.symlink_metadata() {
                Ok(meta) if meta.is_dir() => {}
                Ok(_) => return Ok(None),
                Err(_) => fs::create_dir(&above).and_then(|()| self.hand_over(&above))?,
            }
        }
        let path = self.folder.path().join(relative);
        match make(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(None),
            made => made.and_then(|made| self.hand_over(&path).map(|()| Some(made))),
        }
    }

    fn hand_over(&self, path: &Path) -> io::Result<()> {
        self.owner.map_or(Ok(()), |(uid, gid)| lchown(path, Some(uid), Some(gid)))
    }
}

/// Moves a file to a path within a folder that commands may be changing meanwhile.
pub fn move_into(
    folder: &Path,
    relative: &Path,
    file: &Path,
    owner: Option<(u32, u32)>,
) -> io::Result<()> {
    let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    let (uid, gid) = owner.unzip();
    let mut above = openat(AT_FDCWD, folder, flags, Mode::empty())?;
    for part in relative.parent().into_iter().flatten() {
        let is_new = mkdirat(&above, part, Mode::from_bits_truncate(0o777)).is_ok();
        above = openat(&above, part, flags, Mode::empty())?;
        if is_new {
            fchown(&above, uid, gid)?;
        }
    }
    lchown(file, uid, gid)?;
    Ok(renameat(AT_FDCWD, file, &above, relative.file_name().unwrap_or_default())?)
}
