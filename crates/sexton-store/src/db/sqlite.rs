//! SQLite. One connection writes at a time, so row locks are not needed.

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;
use rusqlite::config::DbConfig;
use rusqlite::types::{Value, ValueRef};
use rusqlite::{CachedStatement, Connection, Statement};

use super::checkpointer::{Checkpointer, LONG_LOG_PAGES};
use super::{Bulk, BulkKind, Cell, Cells, Dialect, Lock, Param, Row, Write};
use crate::{Error, Result};

/// How long to wait for another program that has locked the file.
const BUSY_WAIT: Duration = Duration::from_secs(5);
/// How many pages are given back at a time.
const SHRINK_PAGES: i64 = 256;

const REWRITES: [(&str, &str); 8] = [
    (" WITH (fillfactor = 40)", ""),
    (" FOR UPDATE SKIP LOCKED", ""),
    (" FOR UPDATE", ""),
    ("= ANY(", "IN rarray("),
    ("BIGSERIAL PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT"),
    ("BIGINT PRIMARY KEY", "INTEGER PRIMARY KEY"),
    ("BYTEA", "BLOB"),
    (" COLLATE \"C\"", ""),
];

fn translate(sql: &str) -> String {
    REWRITES.iter().fold(sql.replace('$', "?"), |sql, (from, to)| sql.replace(from, to))
}

pub(crate) struct Sqlite {
    /// It comes first, as it must be dropped before the connection.
    _checkpointer: Option<Checkpointer>,
    connection: Connection,
    translations: HashMap<String, String>,
    /// Whether it is part of the way through giving space back.
    shrinking: bool,
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_WAIT)?;
    connection.set_prepared_statement_cache_capacity(128);
    // Otherwise a statement is planned anew whenever a parameter that it looked at is bound.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    rusqlite::vtab::array::load_module(&connection)?;
    // Any connection may make a checkpoint, which must be as durable as a commit.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    Ok(connection)
}

impl Sqlite {
    pub fn open(path: &Path, writer: bool) -> Result<Self> {
        let (mut connection, mut _checkpointer) = (connect(path)?, None);
        if writer {
            // Pages keep their usual size: on a long history each run rewrites one of its own in
            // `runs_of_workflow`.
            connection.execute_batch(
                "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
                 PRAGMA cache_size = -4000; PRAGMA temp_store = MEMORY",
            )?;
            connection.pragma_update(None, "journal_size_limit", LONG_LOG_PAGES * 4096)?;
            _checkpointer = Some(Checkpointer::start(&mut connection, connect(path)?)?);
        } else {
            connection.execute_batch("PRAGMA query_only = ON")?;
        }
        Ok(Self { _checkpointer, connection, translations: HashMap::default(), shrinking: false })
    }

    fn prepare(&mut self, sql: &str) -> Result<CachedStatement<'_>> {
        if !self.translations.contains_key(sql) {
            self.translations.insert(sql.to_owned(), translate(sql));
        }
        Ok(self.connection.prepare_cached(&self.translations[sql])?)
    }
}

fn list(values: impl Iterator<Item = impl Into<Value>>) -> Rc<Vec<Value>> {
    Rc::new(values.map(Into::into).collect())
}

fn bind(statement: &mut Statement<'_>, params: &[Param<'_>]) -> Result<()> {
    for (index, param) in (1..).zip(params) {
        match param {
            Param::Int(number) => statement.raw_bind_parameter(index, number),
            Param::Text(text) => statement.raw_bind_parameter(index, text.as_deref()),
            Param::Bytes(bytes) => statement.raw_bind_parameter(index, bytes),
            Param::Ints(numbers) => {
                statement.raw_bind_parameter(index, list(numbers.iter().copied()))
            }
            Param::Texts(texts) => statement.raw_bind_parameter(index, list(texts.iter().cloned())),
        }?;
    }
    Ok(())
}

/// A failure rolls the transaction back anyway. `OR ROLLBACK` spares SQLite a journal for each row.
fn bulk_sql(Bulk { table, columns, kind }: &Bulk) -> String {
    match kind {
        BulkKind::Insert(rest) => {
            let (names, places) = (columns.join(", "), vec!["?"; columns.len()].join(", "));
            format!("INSERT OR ROLLBACK INTO {table} ({names}) VALUES ({places}) {rest}")
        }
        BulkKind::Update => {
            let sets = (1..).zip(*columns).map(|(number, column)| format!("{column} = ${number}"));
            let sets: Vec<_> = sets.collect();
            format!("UPDATE OR ROLLBACK {table} SET {} WHERE {}", sets[1..].join(", "), sets[0])
        }
    }
}

impl Dialect for Sqlite {
    fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(&translate(sql))?)
    }

    fn postgres_script(&mut self, _: &str) -> Result<()> {
        Ok(())
    }

    fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        let mut statement = self.prepare(sql)?;
        bind(&mut statement, params)?;
        Ok(statement.raw_execute()? as u64)
    }

    fn query(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        each: &mut dyn FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.prepare(sql)?;
        bind(&mut statement, params)?;
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            each(&Row(row))?;
        }
        Ok(())
    }

    /// Runs the statement once for each row, which is quickest in process. A statement with many
    /// rows first copies each page that it will change, so that it can undo itself.
    fn bulks(&mut self, writes: &[Write<'_>]) -> Result<()> {
        for (bulk, values) in writes {
            let mut statement = self.prepare(&bulk_sql(bulk))?;
            for row in values.chunks(bulk.columns.len()) {
                bind(&mut statement, row)?;
                statement.raw_execute()?;
            }
        }
        Ok(())
    }

    fn begin(&mut self) -> Result<()> {
        // A panic may have left one open.
        if !self.connection.is_autocommit() {
            self.script("ROLLBACK")?;
        }
        self.execute("BEGIN IMMEDIATE", &[]).map(drop)
    }

    fn lock(&mut self, _: Lock) -> Result<()> {
        Ok(())
    }

    fn run_ids(&mut self, count: usize) -> Result<Vec<i64>> {
        let mut last = 0;
        let sql = "UPDATE run_ids SET last_value = last_value + $1 RETURNING last_value";
        self.query(sql, &[count.into()], &mut |row| row.get(0).map(|value| last = value))?;
        Ok((last + 1 - count as i64..=last).collect())
    }

    fn run_ids_schema(&self) -> &'static str {
        "CREATE TABLE run_ids (last_value BIGINT NOT NULL); INSERT INTO run_ids VALUES (0)"
    }

    fn clock(&self) -> &'static str {
        "CAST(unixepoch('subsec') * 1000000 AS BIGINT)"
    }

    fn notify(&mut self) -> Result<()> {
        Ok(())
    }

    fn checkpoint(&mut self) -> Result<()> {
        self.query("PRAGMA wal_checkpoint(PASSIVE)", &[], &mut |_| Ok(()))
    }

    fn size(&self) -> &'static str {
        "(SELECT page_count * page_size FROM pragma_page_count, pragma_page_size)"
    }

    fn shrink(&mut self) -> Result<bool> {
        let pages =
            |name| self.connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
        let (free, all) = (pages("freelist_count")?, pages("page_count")?);
        // A little free space is soon used again.
        if !self.shrinking && (free < SHRINK_PAGES || free < all / 10) {
            return Ok(false);
        }
        self.query(&format!("PRAGMA incremental_vacuum({SHRINK_PAGES})"), &[], &mut |_| Ok(()))?;
        self.shrinking = free > SHRINK_PAGES;
        if !self.shrinking {
            // The file is cut at a checkpoint. That must not wait for a long reader, such as a backup.
            self.connection.busy_timeout(Duration::from_millis(20))?;
            let cut = self.query("PRAGMA wal_checkpoint(TRUNCATE)", &[], &mut |_| Ok(()));
            self.connection.busy_timeout(BUSY_WAIT)?;
            cut?;
        }
        Ok(self.shrinking)
    }

    fn is_broken(&self) -> bool {
        false
    }
}

impl Cells for rusqlite::Row<'_> {
    fn cell(&self, index: usize) -> Result<Cell<'_>> {
        match self.get_ref(index)? {
            ValueRef::Null => Ok(Cell::Null),
            ValueRef::Integer(number) => Ok(Cell::Int(number)),
            ValueRef::Blob(bytes) => Ok(Cell::Bytes(bytes)),
            other => {
                other.as_str().map(Cell::Text).map_err(|error| Error::Unreadable(error.to_string()))
            }
        }
    }
}
