//! Makes a run's folder when its first command on this node needs it.
//!
//! A rerun of what failed gets a copy of the earlier run's folder. The original stays, so that it
//! can be rerun again, and so that paths to it in the outputs that the rerun keeps still work.

use std::io;
use std::path::Path;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::Processes;
use crate::{Job, Link, Stream};

/// What the executions of one run share on this node.
#[derive(Default)]
pub struct RunFolder {
    /// Set once the folder has all that the run starts with.
    filled: OnceCell<()>,
}

impl Processes {
    /// Makes sure that the run has its folder. Of several executions at once, one fills it.
    pub(super) async fn prepare_folder(
        &self,
        job: &Job,
        link: &impl Link,
    ) -> io::Result<Arc<RunFolder>> {
        let run = job.scope.run.id;
        let (folder, path) = (self.folders.of_run(run), self.folders.path_of(run));
        folder.filled.get_or_try_init(|| Box::pin(self.fill(job, &path, link))).await?;
        // Every time, as a step may have removed it.
        self.folders.make_private(&path)?;
        Ok(folder)
    }

    async fn fill(&self, job: &Job, path: &Path, link: &impl Link) -> io::Result<()> {
        if job.continues.is_empty() || path.exists() {
            return Ok(());
        }
        let staging = Arc::new(self.folders.stage()?);
        let earlier = job.continues.iter().copied().find(|run| self.folders.path_of(*run).is_dir());
        if let Some(run) = job.continues.first().filter(|_| earlier.is_none()) {
            let note = format!("this node has no folder of run {run}, so it makes a new one\n");
            link.log(Stream::System, note);
        }
        if let Some(run) = earlier {
            let (to, from, user) = (staging.clone(), self.folders.path_of(run), self.user.clone());
            let denied = blocking(move || to.copy_folder(&from, user.as_ref())).await?;
            if denied > 0 {
                let note =
                    format!("files in the folder of run {run} that may not be read: {denied}\n");
                link.log(Stream::System, note);
            }
        }
        staging.finish(path)
    }
}

/// Works on files away from the threads that other steps use.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
