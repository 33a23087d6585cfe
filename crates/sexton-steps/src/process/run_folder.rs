//! Makes a run's folder when its first command on this node needs it.
//!
//! A rerun of what failed gets a copy of the earlier run's folder. The original stays, so that it
//! can be rerun again, and so that paths to it in the outputs that the rerun keeps still work.
//! Any other folder starts with the workflow's `files`. Artifacts are put back in any new folder,
//! unless the folder that it is a copy of has them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::Processes;
use super::artifacts::Kept;
use super::folders::make_private;
use super::line_endings::mend_script;
use super::staging::{Staging, move_into};
use crate::offload::blocking;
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
        link: &dyn Link,
    ) -> io::Result<()> {
        let run = job.scope.run.id;
        let (folder, path) = (self.folders.of_run(run), self.folders.path_of(run));
        folder.filled.get_or_try_init(|| Box::pin(self.fill(job, user, &path, link))).await?;
        // Every time, as a step may have removed it.
        make_private(&path, user)
    }

    /// Puts an artifact that has come from a runner into the run's folder, if any step works here.
    pub(super) async fn share(
        &self,
        job: &Job,
        link: &dyn Link,
        file: PathBuf,
        path: String,
    ) -> io::Result<()> {
        if !job.workflow.steps.iter().any(|step| step.uses_files() && step.runner().is_none()) {
            return Ok(());
        }
        let user = self.terms(job).map_err(|failure| io::Error::other(failure.message))?.user;
        self.prepare_folder(job, user.as_ref(), link).await?;
        let folder = self.folders.path_of(job.scope.run.id);
        let owner = user.as_ref().map(User::ids);
        blocking(move || {
            let moved = move_into(&folder, path.as_ref(), &file, owner);
            moved.map_err(|error| io::Error::other(format!("`{path}`: {error}")))
        })
        .await
    }

    async fn fill(
        &self,
        job: &Job,
        user: Option<&User>,
        path: &Path,
        link: &dyn Link,
    ) -> io::Result<()> {
        let is_empty =
            job.continues.is_empty() && !has_artifacts(job) && job.workflow.bundle.is_none();
        if is_empty || path.exists() {
            return Ok(());
        }
        let staging = Arc::new(self.folders.stage(user)?);
        let earlier = job.continues.iter().copied().find(|run| self.folders.path_of(*run).is_dir());
        if let Some(run) = job.continues.first().filter(|_| earlier.is_none()) {
            let note = format!("this node has no folder of run {run}, so it makes a new one\n");
            link.log(Stream::System, note);
        }
        // What is put at a path first stays, so the latest things come first.
        self.stage_artifacts(job, earlier.unwrap_or(0), &staging).await?;
        if let Some(run) = earlier {
            let (to, from, user) = (staging.clone(), self.folders.path_of(run), user.cloned());
            let denied = blocking(move || to.copy_folder(&from, user.as_ref())).await?;
            if denied > 0 {
                let note =
                    format!("files in the folder of run {run} that may not be read: {denied}\n");
                link.log(Stream::System, note);
            }
        } else {
            self.stage_bundle(job, &staging).await?;
        }
        staging.finish(path)
    }

    /// Fetches the run's artifacts, except those that the run `after` had.
    pub(super) async fn stage_artifacts(
        &self,
        job: &Job,
        after: i64,
        to: &Arc<Staging>,
    ) -> io::Result<()> {
        let Some(storage) = self.storage.as_deref().filter(|_| has_artifacts(job)) else {
            return Ok(());
        };
        fetch(storage, storage.artifacts(job.scope.run.id, after).await?, to).await.map(drop)
    }

    pub(super) async fn stage_bundle(&self, job: &Job, to: &Arc<Staging>) -> io::Result<()> {
        let Some((storage, bundle)) = self.storage.as_deref().zip(job.workflow.bundle.clone())
        else {
            return Ok(());
        };
        let (made, to) = (fetch(storage, storage.bundle(bundle).await?, to).await?, to.clone());
        blocking(move || made.iter().try_for_each(|it| mend_script(&to.path().join(it)))).await
    }
}

fn has_artifacts(job: &Job) -> bool {
    job.workflow.steps.iter().any(|step| !step.artifacts.is_empty())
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
