//! Moves the bytes of stored files into and out of the database or the bucket, a part at a time.
//!
//! - Memory does not depend on a file's size.
//! - Only one part is written to the database at a time, in a transaction of its own. On SQLite the
//!   scheduler therefore never waits behind more than one part.
//! - What is read is checked against its SHA-256, before the last part is given out.

mod bucket;
mod bundles;
mod disk;

use std::sync::Arc;

use bytes::Bytes;
use sexton_store::{Content, Db, Store};
use sexton_workflow::Sha256;
use tokio::sync::Semaphore;

use self::bucket::Bucket;
use crate::config::Config;
use crate::error::{Error, ErrorKind};
use crate::lanes;

/// A part of this size is written in a millisecond or two.
const DATABASE_PART_BYTES: usize = 512 << 10;
/// SQLite's log is emptied after this many parts. Emptying a long one at once would keep the disk
/// from the scheduler's commits.
const PARTS_PER_CHECKPOINT: u64 = 8;
/// How many parts the copies from and to the disk hold in memory together. They take turns by the
/// part, so a small file does not wait for a large one.
const PARTS_IN_MEMORY: usize = 4;

pub struct ContentStore {
    store: Arc<Store>,
    bucket: Option<Bucket>,
    writing: Semaphore,
    /// Leaves most of the database's connections to other work.
    reading: Semaphore,
    memory: Semaphore,
    /// Workflows that list the same files would otherwise all copy them at once.
    adding_local: Semaphore,
}

impl ContentStore {
    pub fn new(store: Arc<Store>, config: &Config) -> anyhow::Result<Self> {
        let bucket = config.artifacts.as_ref().map(Bucket::new).transpose()?;
        Ok(Self {
            store,
            bucket,
            writing: Semaphore::new(1),
            reading: Semaphore::new(2),
            memory: Semaphore::new(PARTS_IN_MEMORY),
            adding_local: Semaphore::new(1),
        })
    }

    /// Starts a content in the database.
    pub fn upload(&self) -> Upload<'_> {
        Upload { to: self, object_key: None, id: None, parts: 0, size: 0, hash: Sha256::default() }
    }

    /// Starts a content in the bucket if there is one, else in the database.
    pub fn upload_artifact(&self) -> Result<Upload<'_>, Error> {
        let object_key = self.bucket.as_ref().map(Bucket::new_key).transpose()?;
        Ok(Upload { object_key, ..self.upload() })
    }

    pub async fn download(&self, id: i64) -> Result<Download, Error> {
        let content = self.read(move |db| db.content(id)).await?.ok_or_else(deleted)?;
        Ok(Download { content, next: 0, hash: Sha256::default() })
    }

    /// Deletes some of the contents that nothing refers to. Returns whether there may be more.
    pub async fn delete_unwanted(&self) -> Result<bool, Error> {
        let Some(unwanted) = self.write(Db::claim_unwanted_contents).await? else {
            return Ok(false);
        };
        let in_database = unwanted.iter().filter(|content| content.object_key.is_none());
        let ids = Arc::<[i64]>::from_iter(in_database.map(|content| content.id));
        while self
            .write({
                let ids = ids.clone();
                move |db| db.delete_contents(&ids)
            })
            .await?
        {}
        for Content { id, parts, object_key, .. } in unwanted {
            let Some(key) = object_key else { continue };
            for part in 0..parts {
                self.bucket()?.delete(&key, part).await?;
            }
            self.write(move |db| db.delete_contents(&[id])).await?;
        }
        Ok(true)
    }

    fn bucket(&self) -> Result<&Bucket, Error> {
        let why = "the file is in a bucket, and this node's settings have no `[artifacts]` table";
        self.bucket.as_ref().ok_or_else(|| Error::new(ErrorKind::Internal, why))
    }

    /// Reads stored files, or lists of them, on a limited share of the connections.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Db) -> sexton_store::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let _turn = self.reading.acquire().await;
        lanes::read_at_once(&self.store, |db| Ok(work(db)?)).await
    }

    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Db) -> sexton_store::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let (_turn, store) = (self.writing.acquire().await, self.store.clone());
        lanes::at_once(move || Ok(store.write(work)?)).await
    }
}

fn deleted() -> Error {
    Error::not_found("the file has been deleted")
}

/// Adds a part to a hash, off the async threads unless it is small.
async fn add_to(hash: &mut Sha256, part: &Bytes) -> Result<(), Error> {
    if part.len() <= 16 << 10 {
        hash.add(part);
        return Ok(());
    }
    let (mut copy, part) = (hash.clone(), part.clone());
    *hash = lanes::at_once(move || {
        copy.add(&part);
        Ok(copy)
    })
    .await?;
    Ok(())
}

/// A content that is being written. One that is dropped unfinished is deleted an hour later.
pub struct Upload<'a> {
    to: &'a ContentStore,
    object_key: Option<String>,
    /// Set once it has a part.
    id: Option<i64>,
    parts: u64,
    size: u64,
    hash: Sha256,
}

impl Upload<'_> {
    /// The size that its parts should have.
    pub fn part_bytes(&self) -> usize {
        if self.object_key.is_some() { bucket::PART_BYTES } else { DATABASE_PART_BYTES }
    }

    pub async fn add(&mut self, part: Bytes) -> Result<(), Error> {
        add_to(&mut self.hash, &part).await?;
        let (id, key, number, bytes) = (self.id, self.object_key.clone(), self.parts, part.clone());
        let added = self.to.write(move |db| {
            let id = id.map_or_else(|| db.begin_content(key.as_deref()), Ok)?;
            db.add_part(id, number, key.is_none().then_some(&bytes[..])).map(|()| id)
        });
        self.id = Some(added.await?);
        (self.parts, self.size) = (number + 1, self.size + part.len() as u64);
        match &self.object_key {
            Some(key) => self.to.bucket()?.put(key, number, part).await,
            None if self.parts.is_multiple_of(PARTS_PER_CHECKPOINT) => {
                self.to.read(Db::checkpoint).await
            }
            None => Ok(()),
        }
    }

    /// Adds the last part, which may be empty, and makes the content whole. `refer` gets its id, in
    /// the same transaction. Returns its SHA-256.
    pub async fn finish(
        mut self,
        mut last: Bytes,
        refer: impl FnOnce(&mut Db, i64) -> sexton_store::Result<()> + Send + 'static,
    ) -> Result<String, Error> {
        if self.object_key.is_some() && !last.is_empty() {
            self.add(std::mem::take(&mut last)).await?;
        }
        add_to(&mut self.hash, &last).await?;
        let Self { id, parts, size, .. } = self;
        let digest = self.hash.hex();
        // So a small file takes one transaction, and none of its bytes are written if it is known.
        let finished = self.to.write(move |db| {
            let id = match db.hold_contents(&[&digest])?.pop() {
                Some((_, same)) => db.release_contents(id.as_slice()).map(|()| same)?,
                None => {
                    let id = id.map_or_else(|| db.begin_content(None), Ok)?;
                    if !last.is_empty() {
                        db.add_part(id, parts, Some(&last))?;
                    }
                    db.finish_content(id, &digest, size + last.len() as u64).map(|()| id)?
                }
            };
            refer(db, id).map(|()| digest)
        });
        finished.await
    }
}

/// A content that is being read.
pub struct Download {
    content: Content,
    next: u64,
    hash: Sha256,
}

impl Download {
    /// Returns the next part, or `None` after the last.
    pub async fn next(&mut self, from: &ContentStore) -> Result<Option<Bytes>, Error> {
        let (id, number) = (self.content.id, self.next);
        let part = Bytes::from(match &self.content.object_key {
            _ if number == self.content.parts => return Ok(None),
            Some(key) => from.bucket()?.get(key, number).await?,
            None => from.read(move |db| db.part(id, number)).await?.ok_or_else(deleted)?,
        });
        add_to(&mut self.hash, &part).await?;
        self.next += 1;
        if self.next == self.content.parts && self.hash.hex() != self.content.digest {
            return Err(Error::new(ErrorKind::Internal, "the stored file has been damaged"));
        }
        Ok(Some(part))
    }
}
