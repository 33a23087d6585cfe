//! Connections and statements, the same for both databases.
//!
//! Statements are written for PostgreSQL, with `$1` parameters, `= ANY($1)` for lists, and
//! `FOR UPDATE` where a row must be locked. Columns are `BIGINT`, `TEXT` or `BYTEA`; cast a `SUM`
//! to `BIGINT`. Users' text only ever travels as a parameter.

pub mod calendar_data;
mod checkpointer;
mod connect;
pub mod lanes;
pub mod migrate;
mod postgres;
pub mod settings;
mod sqlite;
pub mod store;
mod transfer;
pub mod upkeep;
mod value;

use serde::de::DeserializeOwned;
use sexton_workflow::Projects;

pub(crate) use self::postgres::{Listener, Postgres};
pub(crate) use self::sqlite::Sqlite;
pub use value::{Cell, FromCell, Param, json};

use crate::Result;

/// A list of parameters, from anything that converts into [`Param`].
#[macro_export]
macro_rules! params {
    ($($value:expr),* $(,)?) => { [$($crate::Param::from($value)),*] };
}

/// Declares a [`Bulk`] statement.
macro_rules! bulk {
    ($visibility:vis $name:ident: $table:literal $columns:tt $kind:expr) => {
        $visibility const $name: crate::db::Bulk =
            crate::db::Bulk { table: $table, columns: &$columns, kind: $kind };
    };
}
pub(crate) use bulk;

/// The operations that really differ between the databases.
pub(crate) trait Dialect: Send {
    fn script(&mut self, sql: &str) -> Result<()>;
    /// A script that matters only where nodes share the database. SQLite passes over it.
    fn postgres_script(&mut self, sql: &str) -> Result<()>;
    fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64>;
    fn query(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        each: &mut dyn FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()>;
    /// Runs some bulk writes, in any order. Each has at least one row.
    fn bulks(&mut self, writes: &[Write<'_>]) -> Result<()>;
    /// Begins a transaction that writes.
    fn begin(&mut self) -> Result<()>;
    /// Excludes other transactions that take this lock, until this one ends.
    fn lock(&mut self, lock: Lock) -> Result<()>;
    /// Ids for runs, rising, and above all that were given out before.
    fn run_ids(&mut self, count: usize) -> Result<Vec<i64>>;
    /// A statement that makes whatever [`Dialect::run_ids`] needs.
    fn run_ids_schema(&self) -> &'static str;
    /// An expression for the database's clock, in microseconds since 1970.
    fn clock(&self) -> &'static str;
    /// Notifies the other nodes, once this transaction commits, that there may be work.
    fn notify(&mut self) -> Result<()>;
    /// Moves the write-ahead log into the database file, if the database does not do so itself.
    fn checkpoint(&mut self) -> Result<()>;
    /// An expression for the database's size in bytes.
    fn size(&self) -> &'static str;
    /// Gives some unused space back, outside a transaction. Returns whether there is more.
    fn shrink(&mut self) -> Result<bool>;
    fn is_broken(&self) -> bool;
}

/// Locks that cover more than a row. Take them after any locks on workflows.
#[derive(Clone, Copy, Debug)]
pub enum Lock {
    /// All people and credentials.
    People = 0,
    Migration = 1,
    /// All concurrency groups and allowances, and which calendars and workflows are referred to.
    Shared = 2,
}

/// A statement for many rows.
#[derive(Debug)]
pub struct Bulk<'a> {
    pub table: &'a str,
    pub columns: &'a [&'a str],
    pub kind: BulkKind,
}

/// A bulk statement and its values, row after row.
pub type Write<'a> = (&'a Bulk<'a>, &'a [Param<'a>]);

#[derive(Debug)]
pub enum BulkKind {
    /// The text follows the rows, such as `ON CONFLICT`. No two rows may meet the same conflict.
    Insert(&'static str),
    /// Updates the rows whose first column matches.
    Update,
}

/// A connection.
pub struct Db(pub(crate) Box<dyn Dialect>);

impl Db {
    /// Returns how many rows it changed.
    pub fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        self.0.execute(sql, params)
    }

    pub fn each(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        mut each: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        self.0.query(sql, params, &mut each)
    }

    pub fn all<T>(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        mut read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        self.each(sql, params, |row| read(row).map(|item| found.push(item)))?;
        Ok(found)
    }

    /// For a query that gives one row at most.
    pub fn one<T>(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.pop())
    }

    pub fn bulk(&mut self, bulk: &Bulk, values: &[Param<'_>]) -> Result<()> {
        self.bulks([(bulk, values)])
    }

    /// Several writes in one round trip. No two may touch the same row.
    pub fn bulks<'a>(&mut self, writes: impl IntoIterator<Item = Write<'a>>) -> Result<()> {
        let writes: Vec<_> = writes.into_iter().filter(|(_, values)| !values.is_empty()).collect();
        if writes.is_empty() { Ok(()) } else { self.0.bulks(&writes) }
    }

    /// The time by the database's clock, which all nodes share.
    pub fn time(&mut self) -> Result<jiff::Timestamp> {
        let time = self.one(&format!("SELECT {}", self.0.clock()), &[], |row| row.get(0))?;
        time.ok_or_else(|| crate::Error::Unreadable("the database has no clock".into()))
    }

    /// Has the other nodes look for work once this transaction commits.
    pub fn wake_other_nodes(&mut self) -> Result<()> {
        self.0.notify()
    }

    /// Moves SQLite's write-ahead log into the database file now.
    pub fn checkpoint(&mut self) -> Result<()> {
        self.0.checkpoint()
    }

    pub fn lock(&mut self, lock: Lock) -> Result<()> {
        self.0.lock(lock)
    }

    /// Does reads that all see the database as it was at one instant.
    pub fn consistently<T, E: From<crate::Error>>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        self.0.script("BEGIN")?;
        let begun =
            self.0.postgres_script("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY");
        let result = begun.map_err(E::from).and_then(|()| work(self));
        self.0.script("ROLLBACK")?;
        result
    }

    /// Does `work` in a transaction, which it commits unless `work` fails.
    pub fn transaction<T, E: From<crate::Error>>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        self.0.begin()?;
        let result = work(self).and_then(|value| Ok(self.0.script("COMMIT").map(|()| value)?));
        if result.is_err() {
            // It fails only if the transaction or the connection is gone already.
            let _ = self.0.script("ROLLBACK");
        }
        result
    }
}

/// One row of a result.
pub struct Row<'a>(&'a dyn Cells);

trait Cells {
    fn cell(&self, index: usize) -> Result<Cell<'_>>;
}

impl<'a> Row<'a> {
    pub fn get<T: FromCell<'a>>(&self, index: usize) -> Result<T> {
        let cell = self.0.cell(index)?;
        T::from_cell(cell)
            .ok_or_else(|| crate::Error::Unreadable(format!("column {index} holds {cell:.80?}")))
    }

    pub fn json<T: DeserializeOwned>(&self, index: usize) -> Result<T> {
        Ok(serde_json::from_str(self.get(index)?)?)
    }

    /// Reads a column in which empty text means `None`.
    pub fn optional_text(&self, index: usize) -> Result<Option<String>> {
        Ok(Some(self.get::<String>(index)?).filter(|text| !text.is_empty()))
    }

    /// Reads a column that holds the name of an enum's variant.
    pub fn parse<T: std::str::FromStr>(&self, index: usize) -> Result<T> {
        let text: &str = self.get(index)?;
        text.parse().map_err(|_| crate::Error::Unreadable(format!("column {index} holds {text:?}")))
    }
}

/// The conditions of a query whose filters are optional. Each shape is a statement of its own, so
/// that the database plans it for the filters that are really there.
#[derive(Default)]
pub struct Filter<'a> {
    conditions: Vec<String>,
    pub params: Vec<Param<'a>>,
}

impl<'a> Filter<'a> {
    /// Adds a parameter, and returns its placeholder.
    pub fn param(&mut self, value: impl Into<Param<'a>>) -> String {
        self.params.push(value.into());
        format!("${}", self.params.len())
    }

    pub fn and(&mut self, condition: impl Into<String>) {
        self.conditions.push(condition.into());
    }

    /// Adds a condition if there is a value for it, which each `?` stands for.
    pub fn and_if(&mut self, condition: &str, value: Option<impl Into<Param<'a>>>) {
        if let Some(value) = value {
            let placeholder = self.param(value);
            self.and(condition.replace('?', &placeholder));
        }
    }

    /// Adds the condition that a column names one of these projects.
    pub fn and_in(&mut self, column: &str, projects: &Projects) {
        let Some(names) = projects.names() else { return };
        let condition = match names.first() {
            Some(only) if names.len() == 1 => self.param(only.clone()),
            _ => format!("ANY({})", self.param(Param::Texts(names.iter().cloned().collect()))),
        };
        self.and(format!("{column} = {condition}"));
    }

    /// Adds the condition that a column holds some text, in any ASCII letter case.
    pub fn and_contains(&mut self, column: &str, text: Option<&str>) {
        let escaped = |text: &str| {
            text.to_ascii_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_")
        };
        let pattern = text.map(|text| format!("%{}%", escaped(text)));
        // PostgreSQL takes a bare `LIKE` to match next to nothing, and so reads all and sorts it.
        self.and_if(&format!("coalesce(lower({column}) LIKE ? ESCAPE '!', FALSE)"), pattern);
    }
}

impl std::fmt::Display for Filter<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.conditions.is_empty() {
            f.write_str("TRUE")
        } else {
            f.write_str(&self.conditions.join(" AND "))
        }
    }
}
