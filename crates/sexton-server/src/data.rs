//! The data folder. A lock keeps a second server from using it.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// The name of the SQLite file.
pub const DATABASE: &str = "sexton.db";

pub struct DataFolder {
    pub path: PathBuf,
    /// The operating system releases this lock when the server dies.
    lock: File,
}

impl DataFolder {
    pub fn open(path: &Path) -> Result<Self> {
        let cannot = || format!("cannot use the data folder {}", path.display());
        // Other users may enter the folder, as the `run_as` user must, but cannot list it or read
        // its files.
        DirBuilder::new().recursive(true).mode(0o711).create(path).with_context(cannot)?;
        let path = path.canonicalize().with_context(cannot)?;
        let lock = private().open(path.join("lock")).with_context(cannot)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, lock }),
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "another Sexton server is using {}; stop that one, or give this one its own --data",
                    path.display()
                )
            }
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot),
        }
    }

    /// An id for this folder's lock, unique across machines and boots, by which a restarted node
    /// recognises its earlier self. A copy of the folder has another id. `None` outside Linux.
    pub fn seat(&self) -> Option<String> {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        let (lock, host) = (self.lock.metadata().ok()?, gethostname::gethostname());
        Some(format!("{} {} {} {}", host.display(), boot.trim(), lock.dev(), lock.ino()))
    }

    /// As [`Self::seat`], but the same after a reboot.
    pub fn id(&self) -> io::Result<String> {
        let (lock, host) = (self.lock.metadata()?, gethostname::gethostname());
        Ok(format!("{} {} {}", host.display(), lock.dev(), lock.ino()))
    }

    /// Returns the SQLite file's path. Creates the file, so that it and its write-ahead log are
    /// private from the start.
    pub fn database(&self) -> io::Result<PathBuf> {
        let path = self.path.join(DATABASE);
        private().open(&path).map(|_| path)
    }

    /// Reads the key in the file `name`, and first creates it at random if it is missing. Also
    /// returns whether the key is new.
    pub fn key(&self, name: &str) -> Result<(String, bool)> {
        let path = self.path.join(name);
        let made = !path.exists();
        if made {
            write_private(&path, random_hex()?.as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let key =
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok((key.trim().to_owned(), made))
    }
}

/// 256 random bits.
pub fn random_hex() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("no random numbers: {error}"))?;
    Ok(hex::encode(bytes))
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).write(true).mode(0o600);
    options
}

/// Replaces a file atomically. Only its owner can read the new file.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let draft = path.with_extension(format!("{}.new", std::process::id()));
    let mut file = private().truncate(true).open(&draft)?;
    file.write_all(content)?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}
