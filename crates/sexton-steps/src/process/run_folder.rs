//! Makes a run's folder when its first command on this node needs it.
//!
//! A rerun of what failed gets a copy of the earlier run's folder. The original stays, so that it
//! can be rerun again, and so that paths to it in the outputs that the rerun keeps still work.
//! Any other folder starts with the workflow's `files`. Artifacts are put back in any new folder,
//! unless the folder that it is a copy of has them.

use std::io;
use std::path::Path;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::Processes;
use super::artifacts::Kept;
use super::folders::make_private;
use super::line_endings::mend_script;
use super::staging::Staging;
use crate::supervisor::protocol::User;
use crate::{Job, Link, Storage, StoredFile, Stream};

/// What the executions of one run share on this node.
#[derive(Default)]
pub struct RunFolder {
    /// Set once the folder has all that the run starts with.
    filled: OnceCell<()>,
    pub kept: Kept,
}

impl Processes {
    /// Makes sure that the run has its folder. Of several executions at once, one fills it.
    pub(super) async fn prepare_folder(
        &self,
        job: &Job,
        user: Option<&User>,
        link: &impl Link,
    ) -> io::Result<Arc<RunFolder>> {
        let run = job.scope.run.id;
        let (folder, path) = (self.folders.of_run(run), self.folders.path_of(run));
        folder.filled.get_or_try_init(|| Box::pin(self.fill(job, user, &path, link))).await?;
        // Every time, as a step may have removed it.
        make_private(&path, user)?;
        Ok(folder)
    }

    async fn fill(
        &self,
        job: &Job,
        user: Option<&User>,
        path: &Path,
        link: &impl Link,
    ) -> io::Result<()> {
        let has_artifacts = job.workflow.steps.iter().any(|step| !step.artifacts.is_empty());
        let bundle = job.workflow.bundle.as_ref();
        if (job.continues.is_empty() && !has_artifacts && bundle.is_none()) || path.exists() {
            return Ok(());
        }
        let staging = Arc::new(self.folders.stage(user)?);
        let earlier = job.continues.iter().copied().find(|run| self.folders.path_of(*run).is_dir());
        if let Some(run) = job.continues.first().filter(|_| earlier.is_none()) {
            let note = format!("this node has no folder of run {run}, so it makes a new one\n");
            link.log(Stream::System, note);
        }
        // What is put at a path first stays, so the latest things come first.
        if let Some(storage) = self.storage.as_deref().filter(|_| has_artifacts) {
            let artifacts = storage.artifacts(job.scope.run.id, earlier.unwrap_or(0)).await?;
            fetch(storage, artifacts, &staging).await?;
        }
        if let Some(run) = earlier {
            let (to, from, user) = (staging.clone(), self.folders.path_of(run), user.cloned());
            let denied = blocking(move || to.copy_folder(&from, user.as_ref())).await?;
            if denied > 0 {
                let note =
                    format!("files in the folder of run {run} that may not be read: {denied}\n");
                link.log(Stream::System, note);
            }
        } else if let Some((storage, bundle)) = self.storage.as_deref().zip(bundle) {
            let made = fetch(storage, storage.bundle(bundle.clone()).await?, &staging).await?;
            let staging = staging.clone();
            blocking(move || made.iter().try_for_each(|it| mend_script(&staging.path().join(it))))
                .await?;
        }
        staging.finish(path)
    }
}

/// Returns the paths of those whose places were free.
async fn fetch(
    storage: &dyn Storage,
    files: Vec<StoredFile>,
    staging: &Arc<Staging>,
) -> io::Result<Vec<String>> {
    let mut made = Vec::new();
    for StoredFile { path, executable, content } in files {
        let (staging, name) = (staging.clone(), path.clone());
        let mode = if executable { 0o755 } else { 0o644 };
        if let Some(file) = blocking(move || staging.create_file(name.as_ref(), mode)).await? {
            let fetched = storage.fetch(content, file).await;
            fetched.map_err(|error| io::Error::other(format!("cannot fetch `{path}`: {error}")))?;
            made.push(path);
        }
    }
    Ok(made)
}

/// Works on files away from the threads that other steps use.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
