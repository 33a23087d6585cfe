//! Copies contents from and to files on this node's disk.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use sexton_store::Db;

use super::{ContentStore, Upload};
use crate::error::{Error, ErrorKind};
use crate::lanes;

impl Upload<'_> {
    /// Stores the first `size` bytes of a file, and ends as [`Self::finish`] does.
    pub async fn copy(
        mut self,
        file: Arc<File>,
        size: u64,
        refer: impl FnOnce(&mut Db, i64) -> sexton_store::Result<()> + Send + 'static,
    ) -> Result<String, Error> {
        let store = self.to;
        loop {
            let _room = store.memory.acquire().await;
            let (file, start) = (file.clone(), self.size);
            let length = (size - start).min(self.part_bytes() as u64);
            let part = on_disk(move || {
                let mut part = vec![0; length as usize];
                file.read_exact_at(&mut part, start).map(|()| Bytes::from(part))
            });
            if start + length == size {
                return self.finish(part.await?, refer).await;
            }
            self.add(part.await?).await?;
        }
    }
}

impl ContentStore {
    pub async fn copy_to(&self, content: i64, to: &Arc<File>) -> Result<(), Error> {
        let (mut download, mut written) = (self.download(content).await?, 0);
        loop {
            let _room = self.memory.acquire().await;
            let Some(part) = download.next(self).await? else { return Ok(()) };
            let (to, start) = (to.clone(), written);
            written += part.len() as u64;
            on_disk(move || to.write_all_at(&part, start)).await?;
        }
    }
}

async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Error> {
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::UnexpectedEof => {
            Error::new(ErrorKind::Stale, "it was cut short while it was being stored")
        }
        _ => Error::new(ErrorKind::Internal, error.to_string()),
    };
    lanes::at_once(move || work().map_err(failed)).await
}
