//! Stores the files that travel with a workflow. They always go into the database, so that a backup
//! holds all of a version.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use sexton_steps::open_for_commands;
use sexton_store::Db;
use sexton_workflow::{Bundle, LocalBundle};

use super::ContentStore;
use crate::error::{Error, ErrorKind};
use crate::lanes;

impl ContentStore {
    /// Stores a bundle, unless the database lacks some of its contents. Returns the SHA-256 of each
    /// that it lacks. The bundle is deleted after an hour, unless a revision refers to it by then.
    pub async fn add_bundle(&self, bundle: Arc<Bundle>) -> Result<Vec<String>, Error> {
        let (id, name) = (bundle.id(), bundle.id());
        if !self.write(move |db| db.hold_contents(&[&name])).await?.is_empty() {
            return Ok(Vec::new());
        }
        let copy = bundle.clone();
        let missing = self.read(move |db| db.missing_contents(&copy.files)).await?;
        if !missing.is_empty() {
            return Ok(missing);
        }
        let row = self.write(|db| db.begin_content(None)).await?;
        for files in bundle.files.chunks(Db::BUNDLE_FILES_AT_ONCE).map(<[_]>::to_vec) {
            if !self.write(move |db| db.add_bundle_files(row, &files)).await? {
                return Err(Error::unavailable("a file was deleted at the same moment; try again"));
            }
        }
        self.write(move |db| db.finish_content(row, &id, 0)).await.map(|()| Vec::new())
    }

    /// Stores a bundle from this node's own disk. It fails as stale if a file has changed since the
    /// bundle was read.
    pub async fn add_local_bundle(
        &self,
        local: &LocalBundle,
        run_as: Option<&str>,
    ) -> Result<(), Error> {
        let changed = || Error::new(ErrorKind::Stale, "a file has just changed");
        let _turn = self.adding_local.acquire().await;
        let bundle = Arc::new(local.bundle.clone());
        let mut missing = HashSet::<_>::from_iter(self.add_bundle(bundle.clone()).await?);
        if missing.is_empty() {
            return Ok(());
        }
        for (file, source) in bundle.files.iter().zip(&local.sources) {
            if missing.remove(&file.sha256) {
                let (source, run_as) = (source.clone(), run_as.map(str::to_owned));
                let opened = lanes::at_once(move || {
                    open_for_commands(run_as.as_deref(), &source).map_err(|error| {
                        match error.kind() {
                            io::ErrorKind::NotFound => changed(),
                            _ => Error::conflict(format!("{}: {error}", source.display())),
                        }
                    })
                });
                let stored = self.upload().copy(opened.await?.into(), file.size, |_, _| Ok(()));
                stored.await?;
            }
        }
        self.add_bundle(bundle).await?.is_empty().then_some(()).ok_or_else(changed)
    }
}
