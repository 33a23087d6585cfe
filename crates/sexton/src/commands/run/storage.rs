//! Keeps the artifacts of `sexton run` in a folder.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use sexton_steps::{NewArtifact, Storage, Stored, StoredFile};

use crate::commands::artifacts::write_file;

pub struct FolderStorage(pub PathBuf);

/// The run has one folder from start to end, so there is never anything to put back.
impl Storage for FolderStorage {
    fn keep(&self, artifact: NewArtifact) -> Stored<'_, ()> {
        let NewArtifact { path, file, size, executable, .. } = artifact;
        let path = self.0.join(path);
        let write = move || write_file(&path, file.take(size), executable);
        Box::pin(async { tokio::task::spawn_blocking(write).await? })
    }

    fn artifacts(&self, _: i64, _: i64) -> Stored<'_, Vec<StoredFile>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    fn fetch(&self, _: i64, _: File) -> Stored<'_, ()> {
        Box::pin(async { Err(io::ErrorKind::NotFound.into()) })
    }
}
