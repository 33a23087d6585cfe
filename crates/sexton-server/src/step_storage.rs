//! Stores the files that steps leave, and fetches them into new run folders.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use sexton_steps::{NewArtifact, Storage, Stored, StoredFile};
use tokio::sync::Semaphore;

use crate::app::App;
use crate::error::{Error, ErrorKind};
use crate::lanes;

/// How many parts all steps together hold in memory. Steps take turns by the part, so a small file
/// does not wait for a large one.
const PARTS_IN_MEMORY: usize = 4;
/// How long a step waits for a database or a bucket that is out of reach.
const LONGEST_OUTAGE: Duration = Duration::from_mins(5);
const RETRY_WAIT: Duration = Duration::from_secs(2);

pub struct StepStorage {
    app: App,
    memory: Semaphore,
}

impl StepStorage {
    pub fn new(app: App) -> Self {
        Self { app, memory: Semaphore::new(PARTS_IN_MEMORY) }
    }

    async fn upload(&self, artifact: &Arc<NewArtifact>) -> Result<(), Error> {
        let mut upload = self.app.content.upload_artifact()?;
        let part_bytes = upload.part_bytes();
        for start in (0..artifact.size).step_by(part_bytes) {
            let (_room, artifact) = (self.memory.acquire().await, artifact.clone());
            let part = on_disk(move || {
                let mut part = vec![0; (artifact.size - start).min(part_bytes as u64) as usize];
                artifact.file.read_exact_at(&mut part, start).map(|()| Bytes::from(part))
            });
            upload.add(part.await?).await?;
        }
        let it = artifact.clone();
        upload
            .finish(move |db, id| db.put_artifact(it.run, &it.step, &it.path, it.executable, id))
            .await
    }

    async fn download(&self, content: i64, to: &Arc<File>) -> Result<(), Error> {
        let (mut download, mut written) = (self.app.content.download(content).await?, 0);
        loop {
            let _room = self.memory.acquire().await;
            let Some(part) = download.next(&self.app.content).await? else { return Ok(()) };
            let (to, start) = (to.clone(), written);
            written += part.len() as u64;
            on_disk(move || to.write_all_at(&part, start)).await?;
        }
    }
}

impl Storage for StepStorage {
    fn keep(&self, artifact: NewArtifact) -> Stored<'_, ()> {
        let artifact = Arc::new(artifact);
        Box::pin(async move {
            let named = |error| io::Error::other(format!("`{}`: {error}", artifact.path));
            through_outages(|| self.upload(&artifact)).await.map_err(named)
        })
    }

    fn artifacts(&self, run: i64, after: i64) -> Stored<'_, Vec<StoredFile>> {
        Box::pin(async move {
            let read = || self.app.content.read(move |db| db.artifacts_since(run, after));
            let files = through_outages(read).await?.into_iter().map(|it| StoredFile {
                path: it.path,
                executable: it.executable,
                content: it.content,
            });
            Ok(files.collect())
        })
    }

    fn fetch(&self, content: i64, to: File) -> Stored<'_, ()> {
        let to = Arc::new(to);
        Box::pin(async move { through_outages(|| self.download(content, &to)).await })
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

async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Error> {
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::UnexpectedEof => {
            Error::conflict("it was cut short while it was being stored")
        }
        _ => Error::new(ErrorKind::Internal, error.to_string()),
    };
    lanes::at_once(move || work().map_err(failed)).await
}
