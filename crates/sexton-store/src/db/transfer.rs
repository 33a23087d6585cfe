//! Copies an installation from SQLite to PostgreSQL. It goes by the tables that it finds, so no
//! list here has to be kept up.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::db::{Bulk, BulkKind, Cell, Lock, Param};
use crate::{Db, Error, Location, Result, Store, params};

/// Rows are sent when there are this many, or they are this large.
const CHUNK_ROWS: usize = 5_000;
const CHUNK_BYTES: usize = 8 << 20;

/// A copy of a cell, which outlives its row.
enum OwnedCell {
    Int(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

impl Store {
    /// Copies this SQLite database, which nobody may be writing, into an empty PostgreSQL one. It
    /// is one transaction, committed only if every table reads back the same. Returns the number
    /// of rows in each table.
    pub fn copy_to(&self, url: &str) -> Result<BTreeMap<String, u64>> {
        let mut target = Location::Postgres(url.into()).open()?;
        self.read(|source| target.transaction(|target| copy(source, target)))
    }
}

fn copy(source: &mut Db, target: &mut Db) -> Result<BTreeMap<String, u64>> {
    target.0.script("SET LOCAL idle_in_transaction_session_timeout = 0")?;
    target.lock(Lock::Migration)?;
    let sql =
        "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema() LIMIT 1";
    if let Some(table) = target.one(sql, &[], |row| row.get::<String>(0))? {
        return Err(Error::Setup(format!(
            "the PostgreSQL database is not empty (it has a table `{table}`); give a new one, which no server has used"
        )));
    }
    target.migrate()?;
    let sql = "SELECT name FROM sqlite_schema
        WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT IN ('run_ids', 'nodes', 'absent_nodes') ORDER BY rowid";
    let mut counts = BTreeMap::new();
    for table in source.all(sql, &[], |row| row.get::<String>(0))? {
        counts.insert(table.clone(), copy_table(source, target, &table)?);
    }

    // Ids that were given out and deleted since must not come again either.
    let sql = "SELECT name, seq FROM sqlite_sequence WHERE seq > 0";
    for (table, last) in source.all(sql, &[], |row| Ok((row.get::<String>(0)?, row.get(1)?)))? {
        let sql = "SELECT setval(pg_get_serial_sequence($1, CAST(column_name AS TEXT)), $2)
            FROM information_schema.columns
            WHERE table_schema = current_schema() AND table_name = $1 AND column_default LIKE 'nextval%'";
        target.execute(sql, &[table.into(), Param::Int(last)])?;
    }
    let last = source.one("SELECT last_value FROM run_ids", &[], |row| row.get::<i64>(0))?;
    target.execute("SELECT setval('run_ids', $1 + 1, false)", &params![last.unwrap_or(0)])?;
    target.0.script("ANALYZE")?;
    Ok(counts)
}

fn copy_table(source: &mut Db, target: &mut Db, table: &str) -> Result<u64> {
    let sql = "SELECT '\"' || column_name || '\"', CAST(data_type AS TEXT) FROM information_schema.columns
        WHERE table_schema = current_schema() AND table_name = $1 ORDER BY ordinal_position";
    let columns: Vec<(String, String)> =
        target.all(sql, &params![table], |row| Ok((row.get(0)?, row.get(1)?)))?;
    if columns.is_empty() {
        return Err(Error::Setup(format!("the table `{table}` is not one of Sexton's")));
    }
    let names: Vec<&str> = columns.iter().map(|(name, _)| name.as_str()).collect();
    let bulk = Bulk { table, columns: &names, kind: BulkKind::Insert("") };
    let select = format!("SELECT {} FROM {table}", names.join(", "));
    // The migration has made rows of its own.
    target.execute(&format!("DELETE FROM {table}"), &[])?;

    let (mut cells, mut bytes) = (Vec::new(), 0);
    source.each(&select, &[], |row| {
        for (index, (_, kind)) in columns.iter().enumerate() {
            cells.push(match kind.as_str() {
                "bigint" => OwnedCell::Int(row.get(index)?),
                "bytea" => OwnedCell::Bytes(row.get(index)?),
                _ => OwnedCell::Text(row.get(index)?),
            });
            bytes += match row.get(index)? {
                Cell::Text(text) => text.len(),
                Cell::Bytes(bytes) => bytes.len(),
                Cell::Int(_) | Cell::Null => 0,
            };
        }
        if bytes >= CHUNK_BYTES || cells.len() >= CHUNK_ROWS * columns.len() {
            bytes = 0;
            send(target, &bulk, &std::mem::take(&mut cells))?;
        }
        Ok(())
    })?;
    send(target, &bulk, &cells)?;

    let (rows, sum) = digest(source, &select, columns.len())?;
    if digest(target, &select, columns.len())? != (rows, sum) {
        return Err(Error::Unreadable(format!("the copy of the table `{table}` differs")));
    }
    Ok(rows)
}

fn send(target: &mut Db, bulk: &Bulk<'_>, cells: &[OwnedCell]) -> Result<()> {
    let params = cells.iter().map(|cell| match cell {
        OwnedCell::Int(number) => Param::Int(*number),
        OwnedCell::Text(text) => Param::Text(text.as_deref().map(Cow::Borrowed)),
        OwnedCell::Bytes(bytes) => Param::Bytes(bytes.as_deref()),
    });
    target.bulk(bulk, &params.collect::<Vec<_>>())
}

/// The number of rows and the sum of their hashes, which their order does not change.
fn digest(db: &mut Db, select: &str, width: usize) -> Result<(u64, u64)> {
    let (mut rows, mut sum) = (0, 0_u64);
    db.each(select, &[], |row| {
        let mut hasher = DefaultHasher::new();
        for index in 0..width {
            row.get::<Cell<'_>>(index)?.hash(&mut hasher);
        }
        (rows, sum) = (rows + 1, sum.wrapping_add(hasher.finish()));
        Ok(())
    })?;
    Ok((rows, sum))
}
