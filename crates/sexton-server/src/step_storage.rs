//! Stores the files that steps leave, and fetches them into new run folders.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use sexton_steps::{NewArtifact, Storage, StoredFile};

use crate::app::App;
use crate::error::Error;

/// How long a step waits for a database or a bucket that is out of reach.
const LONGEST_OUTAGE: Duration = Duration::from_mins(5);
const RETRY_WAIT: Duration = Duration::from_secs(2);

pub struct StepStorage(pub App);

#[async_trait]
impl Storage for StepStorage {
    async fn keep(&self, artifact: NewArtifact) -> io::Result<()> {
        let NewArtifact { run, step, item, path, executable, file, size } = artifact;
        let file = Arc::new(file);
        let upload = || async {
            let (step, path) = (step.clone(), path.clone());
            let upload = self.0.content.upload_artifact()?;
            let copied = upload.copy(file.clone(), size, move |db, content| {
                db.put_artifact(run, (&step, item), &path, executable, content)
            });
            copied.await.map(drop)
        };
        let named = |error| io::Error::other(format!("`{path}`: {error}"));
        through_outages(upload).await.map_err(named)
    }

    async fn bundle(&self, id: String) -> io::Result<Vec<StoredFile>> {
        let read = || {
            let id = id.clone();
            self.0.content.read(move |db| db.bundle_files(&id))
        };
        let files = through_outages(read).await?;
        let files = files.ok_or_else(|| io::Error::other("its `files` have been deleted"))?;
        let files = files.into_iter().map(|(file, content)| StoredFile {
            path: file.path,
            executable: file.executable,
            content,
        });
        Ok(files.collect())
    }

    async fn artifacts(&self, run: i64, after: i64) -> io::Result<Vec<StoredFile>> {
        let read = || self.0.content.read(move |db| db.artifacts_since(run, after));
        let files = through_outages(read).await?.into_iter().map(|it| StoredFile {
            path: it.path,
            executable: it.executable,
            content: it.content,
        });
        Ok(files.collect())
    }

    async fn fetch(&self, content: i64, to: File) -> io::Result<()> {
        let to = Arc::new(to);
        through_outages(|| self.0.content.copy_to(content, &to)).await
    }
}

/// Starts `work` over while the database or the bucket is out of reach. Failing the step instead
/// could have its command executed again.
async fn through_outages<T, F>(work: impl Fn() -> F) -> io::Result<T>
where
    F: Future<Output = Result<T, Error>>,
{
    let mut first_failure = None;
    loop {
        let error = match work().await {
            Ok(done) => return Ok(done),
            Err(error) => error,
        };
        if !error.is_unavailable()
            || first_failure.get_or_insert_with(Instant::now).elapsed() > LONGEST_OUTAGE
        {
            return Err(io::Error::other(error));
        }
        tokio::time::sleep(RETRY_WAIT).await;
    }
}
