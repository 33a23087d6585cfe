//! Where the files that outlast a run's folder are kept, and what a later server needs to attach.

use std::fs::File;
use std::io;

use async_trait::async_trait;
use sexton_core::CommandId;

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
#[async_trait]
pub trait Storage: Send + Sync {
    /// Stores an artifact, in place of any that its run has at the same path.
    async fn keep(&self, artifact: NewArtifact) -> io::Result<()>;

    /// Lists a run's artifacts, latest first. A rerun has those of the runs that it continues too,
    /// of which it leaves out those made by the run `after` or before it.
    async fn artifacts(&self, run: i64, after: i64) -> io::Result<Vec<StoredFile>>;

    /// Lists the files that travel with a workflow.
    async fn bundle(&self, id: String) -> io::Result<Vec<StoredFile>>;

    /// Writes a stored file's content to an empty file.
    async fn fetch(&self, content: i64, to: File) -> io::Result<()>;
}

/// The server's records of commands. A future waits for a database that is out of reach.
#[async_trait]
pub trait Records: Send + Sync {
    fn seal(&self, text: &str) -> Vec<u8>;

    fn unseal(&self, sealed: &[u8]) -> Option<String>;

    /// Records that a command may soon exist on a runner. If it `roams`, any node can reach it.
    async fn add_launch(&self, command: CommandId, runner: String, roams: bool) -> io::Result<()>;

    /// Records that it may begin. Returns false if its run no longer wants it.
    async fn begin_launch(&self, command: CommandId, memo: Vec<u8>) -> io::Result<bool>;

    /// `None` if it has certainly not begun.
    async fn launch_memo(&self, command: CommandId) -> io::Result<Option<Vec<u8>>>;

    async fn remove_launch(&self, command: CommandId) -> io::Result<()>;
}
