//! Brings a database up to this release's format.

use crate::sql::Lock;
use crate::{Db, Error, Result, params};

/// Format n is what the first n of these make. Once released, one is never edited.
const MIGRATIONS: [&str; 2] =
    [include_str!("../migrations/1.sql"), include_str!("../migrations/2.sql")];

pub(crate) fn new_id() -> Result<String> {
    let id = getrandom::u64().map_err(|error| Error::Unreadable(error.to_string()))?;
    Ok(format!("{id:016x}"))
}

impl Db {
    /// Returns the installation's id. Nodes that start together take turns.
    pub(crate) fn migrate(&mut self) -> Result<String> {
        self.lock(Lock::Migration)?;
        self.0.script("CREATE TABLE IF NOT EXISTS formats (number BIGINT PRIMARY KEY)")?;
        let found = self.one("SELECT count(*) FROM formats", &[], |row| row.get(0))?.unwrap_or(0);
        if found > MIGRATIONS.len() {
            return Err(Error::Newer { found, known: MIGRATIONS.len() });
        }
        for (number, migration) in (1_usize..).zip(MIGRATIONS).skip(found) {
            self.0.script(migration)?;
            self.execute("INSERT INTO formats VALUES ($1)", &params![number])?;
        }
        if found == 0 {
            self.0.script(self.0.run_ids_schema())?;
            self.execute("INSERT INTO installation VALUES ($1, 0)", &params![new_id()?])?;
        }
        let id = self.one("SELECT id FROM installation", &[], |row| row.get(0))?;
        id.ok_or_else(|| Error::Unreadable("the installation has no id".into()))
    }
}
