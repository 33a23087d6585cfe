//! Where the files that outlast a run's folder are kept.

use std::fs::File;
use std::io;

use futures_util::future::BoxFuture;

pub type Stored<'a, T> = BoxFuture<'a, io::Result<T>>;

/// A file that a step has left, to be kept with its run.
pub struct NewArtifact {
    pub run: i64,
    /// The step's id.
    pub step: String,
    /// The index of its item.
    pub item: Option<u32>,
    pub path: String,
    pub executable: bool,
    pub file: File,
    /// How much of the file to keep, as it may still be growing.
    pub size: u64,
}

pub struct StoredFile {
    pub path: String,
    pub executable: bool,
    /// What to pass to [`Storage::fetch`].
    pub content: i64,
}

/// The program's storage. A future may be dropped at any time, and nothing is then half kept.
pub trait Storage: Send + Sync {
    /// Stores an artifact, in place of any that its run has at the same path.
    fn keep(&self, artifact: NewArtifact) -> Stored<'_, ()>;

    /// Lists a run's artifacts, latest first. A rerun has those of the runs that it continues too,
    /// of which it leaves out those made by the run `after` or before it.
    fn artifacts(&self, run: i64, after: i64) -> Stored<'_, Vec<StoredFile>>;

    /// Lists the files that travel with a workflow.
    fn bundle(&self, id: String) -> Stored<'_, Vec<StoredFile>>;

    /// Writes a stored file's content to an empty file.
    fn fetch(&self, content: i64, to: File) -> Stored<'_, ()>;
}
