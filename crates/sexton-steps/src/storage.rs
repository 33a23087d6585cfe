//! Where the files that outlast a run's folder are kept, and what a later server needs to attach.

use std::fs::File;
use std::io;

use futures_util::future::BoxFuture;
use sexton_core::CommandId;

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

#[derive(Clone)]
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

/// The server's records of commands. A future waits for a database that is out of reach.
pub trait Records: Send + Sync {
    fn seal(&self, text: &str) -> Vec<u8>;

    fn unseal(&self, sealed: &[u8]) -> Option<String>;

    /// Records that a command may soon exist on a runner. If it `roams`, any node can reach it.
    fn add_launch(&self, command: CommandId, runner: String, roams: bool) -> Stored<'_, ()>;

    /// Records that it may begin. Returns false if its run no longer wants it.
    fn begin_launch(&self, command: CommandId, memo: Vec<u8>) -> Stored<'_, bool>;

    /// `None` if it has certainly not begun.
    fn launch_memo(&self, command: CommandId) -> Stored<'_, Option<Vec<u8>>>;

    fn remove_launch(&self, command: CommandId) -> Stored<'_, ()>;
}
