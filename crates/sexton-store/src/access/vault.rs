//! Encrypted secrets, providers, targets and calendars' URLs. The store never sees a key.

use jiff::Timestamp;

use crate::{Db, Result, params};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum VaultKind {
    Secret,
    Provider,
    Target,
    Runner,
    /// The URL that a calendar follows.
    Calendar,
}

/// The key of an entry.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VaultPlace {
    pub kind: VaultKind,
    /// Empty for the whole installation.
    pub project: String,
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct VaultEntry {
    pub place: VaultPlace,
    pub sealed: Vec<u8>,
    pub updated_at: Timestamp,
    pub updated_by: String,
}

/// A transaction that changes an entry must advance the epoch first.
impl Db {
    pub fn vault(&mut self) -> Result<Vec<VaultEntry>> {
        let sql = "SELECT kind, project, name, sealed, updated_at, updated_by FROM vault";
        self.all(sql, &[], |row| {
            Ok(VaultEntry {
                place: VaultPlace { kind: row.parse(0)?, project: row.get(1)?, name: row.get(2)? },
                sealed: row.get(3)?,
                updated_at: row.get(4)?,
                updated_by: row.get(5)?,
            })
        })
    }

    pub fn put_in_vault(&mut self, entry: &VaultEntry) -> Result<()> {
        let sql = "INSERT INTO vault VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (kind, project, name) DO UPDATE
            SET sealed = excluded.sealed, updated_at = excluded.updated_at, updated_by = excluded.updated_by";
        let VaultEntry { place, sealed, updated_at, updated_by } = entry;
        let VaultPlace { kind, project, name } = place;
        let row = params![kind.to_string(), project, name, &sealed[..], *updated_at, updated_by];
        self.execute(sql, &row).map(drop)
    }

    /// Returns whether it was there.
    pub fn remove_from_vault(&mut self, place: &VaultPlace) -> Result<bool> {
        let sql = "DELETE FROM vault WHERE kind = $1 AND project = $2 AND name = $3";
        Ok(self.execute(sql, &params![place.kind.to_string(), &place.project, &place.name])? > 0)
    }
}
