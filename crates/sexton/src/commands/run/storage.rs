//! The storage of `sexton run`: `files` come from beside the workflow, and artifacts go to a folder.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Result;
use async_trait::async_trait;
use sexton_steps::{NewArtifact, Storage, StoredFile};
use sexton_workflow::{BundleFile, LocalBundle, Workflow, file_warnings, folder_warnings};
use tempfile::TempDir;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use crate::commands::artifacts::write_file;
use crate::load::Source;
use crate::output;

pub struct LocalStorage {
    /// The files of all the workflows, each with its bundle's id and where it is.
    files: Vec<(String, BundleFile, PathBuf)>,
    /// Without it, artifacts are dropped when the command exits.
    artifacts: Option<PathBuf>,
    /// Made only if any step is on a runner, as those do not share the run's folder.
    copies: Option<TempDir>,
    /// Each copy, with its run.
    listed: Mutex<Vec<(i64, StoredFile)>>,
    count: AtomicI64,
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
            let Some(LocalBundle { bundle, sources }) = source.files()? else {
                output::warnings(&source, &folder_warnings(&source.text, &source.path));
                continue;
            };
            output::warnings(&source, &file_warnings(&source.text, Some(&bundle)));
            let id = workflow.bundle.insert(bundle.id());
            if files.iter().all(|(other, ..)| other != id) {
                let own = bundle.files.into_iter().zip(sources);
                files.extend(own.map(|(file, source)| (id.clone(), file, source)));
            }
        }
        let has_runners = workflows.iter().any(|(_, it)| it.placements().next().is_some());
        let copies = has_runners.then(tempfile::tempdir).transpose()?;
        Ok(Self { files, artifacts, copies, listed: Mutex::default(), count: AtomicI64::new(0) })
    }
}

#[async_trait]
impl Storage for LocalStorage {
    async fn keep(&self, artifact: NewArtifact) -> io::Result<()> {
        let NewArtifact { run, path, mut file, size, executable, .. } = artifact;
        // A copy's content is negative, to tell it from one of `files`.
        let content = -self.count.fetch_add(1, Ordering::Relaxed) - 1;
        let copy = self.copies.as_ref().map(|folder| folder.path().join(content.to_string()));
        let kept = self.artifacts.as_ref().map(|folder| folder.join(&path));
        let write = move || {
            copy.iter().chain(&kept).try_for_each(|path| {
                file.rewind()?;
                write_file(path, (&file).take(size), executable)
            })
        };
        spawn_blocking(write).await??;
        if self.copies.is_some() {
            self.listed.lock().await.push((run, StoredFile { path, executable, content }));
        }
        Ok(())
    }

    async fn artifacts(&self, run: i64, _: i64) -> io::Result<Vec<StoredFile>> {
        let listed = self.listed.lock().await;
        Ok(listed.iter().rev().filter(|(of, _)| *of == run).map(|(_, file)| file.clone()).collect())
    }

    async fn bundle(&self, id: String) -> io::Result<Vec<StoredFile>> {
        let files = self.files.iter().zip(0..).filter(|((bundle, ..), _)| *bundle == id);
        let files = files.map(|((_, file, _), content)| StoredFile {
            path: file.path.clone(),
            executable: file.executable,
            content,
        });
        Ok(files.collect())
    }

    async fn fetch(&self, content: i64, mut to: File) -> io::Result<()> {
        let source = match &self.copies {
            Some(folder) if content < 0 => folder.path().join(content.to_string()),
            _ => self.files[content as usize].2.clone(),
        };
        let copy = move || io::copy(&mut File::open(source)?, &mut to).map(drop);
        spawn_blocking(copy).await?
    }
}
