//! The storage of `sexton run`: `files` come from beside the workflow, and artifacts go to a folder.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::Result;
use sexton_steps::{NewArtifact, Storage, Stored, StoredFile};
use sexton_workflow::{BundleFile, LocalBundle, Workflow, file_warnings};
use tokio::task::spawn_blocking;

use crate::commands::artifacts::write_file;
use crate::load::Source;
use crate::output;

pub struct LocalStorage {
    /// The files of all the workflows, each with its bundle's id and where it is.
    files: Vec<(String, BundleFile, PathBuf)>,
    /// Without it, artifacts are dropped.
    artifacts: Option<PathBuf>,
}

impl LocalStorage {
    /// Gives each workflow its bundle. `first` is the first one's file, which may be standard input.
    pub fn new(
        first: &Source,
        workflows: &mut [(PathBuf, Workflow)],
        artifacts: Option<PathBuf>,
    ) -> Result<Self> {
        let mut steps = workflows.iter().flat_map(|(_, workflow)| &workflow.steps);
        if artifacts.is_none() && steps.any(|step| !step.artifacts.is_empty()) {
            output::note("Artifacts are not kept; use --artifacts DIR for that.");
        }
        let mut files: Vec<(String, _, _)> = Vec::new();
        for (index, (path, workflow)) in workflows.iter_mut().enumerate() {
            let source = if index == 0 { first.clone() } else { Source::read(path)? };
            let Some(LocalBundle { bundle, sources }) = source.files()? else { continue };
            output::warnings(&source, &file_warnings(&source.text, Some(&bundle)));
            let id = workflow.bundle.insert(bundle.id());
            if files.iter().all(|(other, ..)| other != id) {
                let own = bundle.files.into_iter().zip(sources);
                files.extend(own.map(|(file, source)| (id.clone(), file, source)));
            }
        }
        Ok(Self { files, artifacts })
    }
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

    fn bundle(&self, id: String) -> Stored<'_, Vec<StoredFile>> {
        let files = self.files.iter().zip(0..).filter(|((bundle, ..), _)| *bundle == id);
        let files = files.map(|((_, file, _), content)| StoredFile {
            path: file.path.clone(),
            executable: file.executable,
            content,
        });
        Box::pin(std::future::ready(Ok(files.collect())))
    }

    fn fetch(&self, content: i64, mut to: File) -> Stored<'_, ()> {
        let source = self.files[content as usize].2.clone();
        let copy = move || io::copy(&mut File::open(source)?, &mut to).map(drop);
        Box::pin(async { spawn_blocking(copy).await? })
    }
}
