//! Tells whether a workflow's file, or one that it lists, has changed, without reading any.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use sexton_workflow::select_files;

use super::events::Inode;

/// Metadata that changes whenever a file's content does, or that of the files that it lists.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    pub inode: Inode,
    pub length: u64,
    pub changed_at: Timestamp,
    pub listed: u64,
}

impl Stamp {
    pub fn of(path: &Path, entries: &[String]) -> Option<Self> {
        Some(Self { listed: Listed::of(path, entries).hash, ..Self::of_one(path)? })
    }

    pub fn of_one(path: &Path) -> Option<Self> {
        let meta = path.metadata().ok()?;
        let changed_at = Timestamp::new(meta.ctime(), meta.ctime_nsec() as i32).unwrap_or_default();
        Some(Self { inode: (meta.dev(), meta.ino()), length: meta.len(), changed_at, listed: 0 })
    }
}

/// The files that a workflow lists under `files`, as they are now.
pub struct Listed {
    pub real_paths: Vec<PathBuf>,
    /// Of their names and stamps.
    pub hash: u64,
}

impl Listed {
    pub fn of(path: &Path, entries: &[String]) -> Self {
        let ((files, _), mut hasher) = (select_files(path, entries), DefaultHasher::new());
        for (name, real) in &files {
            let stamp = Stamp::of_one(real).map(|it| (it.inode, it.length, it.changed_at));
            (name, stamp).hash(&mut hasher);
        }
        Self { real_paths: files.into_values().collect(), hash: hasher.finish() }
    }
}
