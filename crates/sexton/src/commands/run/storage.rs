//! The storage of `sexton run`: `files` come from beside the workflow, and artifacts go to a folder.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use sexton_steps::{NewArtifact, Storage, Stored, StoredFile};
use sexton_workflow::LocalBundle;
use tokio::task::spawn_blocking;

use crate::commands::artifacts::write_file;

pub struct LocalStorage {
    pub files: LocalBundle,
    /// Without it, artifacts are dropped.
    pub artifacts: Option<PathBuf>,
}

impl Storage for LocalStorage {
    fn keep(&self, artifact: NewArtifact) -> Stored<'_, ()> {
        let NewArtifact { path, file, size, executable, .. } = artifact;
        let Some(folder) = &self.artifacts else { return Box::pin(async { Ok(()) }) };
        let path = folder.join(path);
        let write = move || write_file(&path, file.take(size), executable);
        Box::pin(async { spawn_blocking(write).await? })
    }

    /// The run has one folder from start to end, so there is never anything to put back.
    fn artifacts(&self, _: i64, _: i64) -> Stored<'_, Vec<StoredFile>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    fn bundle(&self, _: String) -> Stored<'_, Vec<StoredFile>> {
        let files = self.files.bundle.files.iter().zip(0..).map(|(file, content)| StoredFile {
            path: file.path.clone(),
            executable: file.executable,
            content,
        });
        Box::pin(std::future::ready(Ok(files.collect())))
    }

    fn fetch(&self, content: i64, mut to: File) -> Stored<'_, ()> {
        let source = self.files.sources[content as usize].clone();
        let copy = move || io::copy(&mut File::open(source)?, &mut to).map(drop);
        Box::pin(async { spawn_blocking(copy).await? })
    }
}
