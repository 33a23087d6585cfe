//! The files that travel with workflows.

use foldhash::{HashMap, HashSet};
use sexton_core::{Revision, WorkflowId};
use sexton_workflow::BundleFile;

use crate::db::{BulkKind, bulk};
use crate::runs::purge::CHUNK;
use crate::{Db, Error, Result, params};

bulk!(FILES: "bundle_files" ["bundle_id", "path", "content_id", "executable"] BulkKind::Insert(""));

impl Db {
    /// How many files [`Db::add_bundle_files`] should get at once.
    pub const BUNDLE_FILES_AT_ONCE: usize = CHUNK;

    /// Returns the SHA-256 of each of these files that the database does not hold, once.
    pub fn missing_contents(&mut self, files: &[BundleFile]) -> Result<Vec<String>> {
        let sql = "SELECT digest, size FROM contents WHERE digest = ANY($1) AND object_key IS NULL";
        let digests = Vec::from_iter(files.iter().map(|file| file.sha256.as_str()));
        let held = self.all(sql, &params![&*digests], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let mut seen = HashSet::<(String, u64)>::from_iter(held);
        let missing = files.iter().filter(|file| seen.insert((file.sha256.clone(), file.size)));
        Ok(missing.map(|file| file.sha256.clone()).collect())
    }

    /// Adds files to a bundle that has been begun as a content. Returns false, and adds none, if
    /// the content of one has been deleted.
    pub fn add_bundle_files(&mut self, bundle: i64, files: &[BundleFile]) -> Result<bool> {
        let digests = Vec::from_iter(files.iter().map(|file| file.sha256.as_str()));
        let held = HashMap::from_iter(self.hold_contents(&digests)?);
        let mut rows = Vec::new();
        for file in files {
            let Some(content) = held.get(&file.sha256) else { return Ok(false) };
            rows.extend(params![bundle, &file.path, *content, file.executable]);
        }
        self.bulk(&FILES, &rows).map(|()| true)
    }

    /// A bundle's files in order of path, each with the id of its content.
    pub fn bundle_files(&mut self, bundle: &str) -> Result<Option<Vec<(BundleFile, i64)>>> {
        let sql = "SELECT f.path, c.size, c.digest, f.executable, c.id
            FROM bundle_files f JOIN contents c ON c.id = f.content_id
            WHERE f.bundle_id = (SELECT min(id) FROM contents WHERE digest = $1) ORDER BY f.path";
        let files = self.all(sql, &params![bundle], |row| {
            let (path, size, sha256) = (row.get(0)?, row.get(1)?, row.get(2)?);
            Ok((BundleFile { path, size, sha256, executable: row.get(3)? }, row.get(4)?))
        })?;
        Ok(Some(files).filter(|files| !files.is_empty()))
    }

    /// The bundle of the latest revision that has one.
    pub fn latest_bundle(&mut self, workflow: &str) -> Result<Option<String>> {
        let sql = "SELECT d.bundle FROM definitions d JOIN workflows w ON w.id = d.workflow_id
            WHERE w.name = $1 AND d.bundle IS NOT NULL ORDER BY d.revision DESC LIMIT 1";
        self.one(sql, &params![workflow], |row| row.get(0))
    }

    pub fn bundle_of(
        &mut self,
        workflow: WorkflowId,
        revision: Revision,
    ) -> Result<Option<String>> {
        self.of_revision("bundle", workflow, revision, |row| row.get(0))
    }

    /// Keeps a bundle until the revision that is being saved refers to it.
    pub(crate) fn hold_bundle(&mut self, bundle: &str) -> Result<()> {
        let gone = || Error::Unreadable(format!("{bundle} has been deleted"));
        self.hold_contents(&[bundle])?.pop().map(drop).ok_or_else(gone)
    }

    /// Deletes the revisions that meet a condition, and releases their bundles.
    pub(crate) fn delete_definitions(
        &mut self,
        condition: &str,
        params: &[crate::db::Param<'_>],
    ) -> Result<()> {
        let sql = format!("DELETE FROM definitions WHERE {condition} RETURNING bundle");
        let bundles: Vec<Option<String>> = self.all(&sql, params, |row| row.get(0))?;
        let bundles = Vec::from_iter(bundles.iter().flatten().map(String::as_str));
        let sql = "SELECT id FROM contents WHERE digest = ANY($1)";
        let ids = self.all(sql, &params![&*bundles], |row| row.get(0))?;
        self.release_contents(&ids)
    }

    /// Deletes a chunk of these bundles' files. Returns whether there may be more.
    pub(super) fn delete_bundle_files(&mut self, bundles: &[i64]) -> Result<bool> {
        let sql = "DELETE FROM bundle_files WHERE (bundle_id, path) IN
            (SELECT bundle_id, path FROM bundle_files WHERE bundle_id = ANY($1) LIMIT $2) RETURNING content_id";
        let contents: Vec<i64> = self.all(sql, &params![bundles, CHUNK], |row| row.get(0))?;
        self.release_contents(&contents).map(|()| contents.len() == CHUNK)
    }
}
