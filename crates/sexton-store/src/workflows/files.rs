//! Finding the workflows that come from watched files.

use sexton_core::WatchedFile;

use super::state;
use crate::db::Row;
use crate::{Db, Result, params};

impl Db {
    /// The name and the file of each workflow whose file is under a folder.
    pub fn watched_files(&mut self, folder: &str) -> Result<Vec<(String, WatchedFile)>> {
        self.files_where("substr(file, 1, length($1)) = $1", folder)
    }

    /// The name and the file of each workflow whose file is missing.
    pub fn missing_files(&mut self) -> Result<Vec<(String, WatchedFile)>> {
        let mut found = self.files_where("state LIKE $1", "%\"missing\":%")?;
        found.retain(|(_, file)| file.missing.is_some());
        Ok(found)
    }

    fn files_where(&mut self, condition: &str, value: &str) -> Result<Vec<(String, WatchedFile)>> {
        let sql = format!(
            "SELECT name, state FROM workflows JOIN states USING (id) WHERE file IS NOT NULL AND {condition}"
        );
        // A workflow that cannot be read is set aside when it is next decided, and must not stop the rest.
        let read = |row: &Row<'_>| Ok(state(row, 0).ok().and_then(|it| Some((it.name, *it.file?))));
        Ok(self.all(&sql, &params![value], read)?.into_iter().flatten().collect())
    }
}
