//! PostgreSQL.

use std::time::Duration;

use foldhash::HashMap;
use postgres::error::SqlState;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{ToSql, Type};
use postgres::{Client, SimpleQueryMessage, Statement};

use super::connect::connect;
use super::{Bulk, BulkKind, Cell, Cells, Dialect, Lock, Param, Row, Write};
use crate::{Error, Result};

/// Keeps Sexton's advisory locks apart from those of other programs.
const LOCK_SPACE: i64 = 0x5e87_0400_0000;

/// A frozen node loses its locks well within its lease. Every query is written for an index, so the
/// planner is kept from scanning a table that was small when a statement was prepared.
const SESSION: &str = "SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '8s';
    SET tcp_user_timeout = '5s'; SET tcp_keepalives_idle = '30s'; SET tcp_keepalives_interval = '5s';
    SET synchronous_commit = on; SET default_transaction_isolation = 'read committed';
    SET client_min_messages = error; SET jit = off; SET enable_seqscan = off;
    SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off";

pub(crate) struct Postgres {
    client: Client,
    statements: HashMap<String, Statement>,
    /// The server has become a standby, so the primary must be found anew.
    demoted: bool,
}

type Bound<'a> = (Box<dyn ToSql + Sync + 'a>, Type);

fn bound<'a>(param: &'a Param<'_>) -> Bound<'a> {
    match param {
        Param::Int(number) => (Box::new(number), Type::INT8),
        Param::Text(text) => (Box::new(text), Type::TEXT),
        Param::Bytes(bytes) => (Box::new(bytes), Type::BYTEA),
        Param::Ints(numbers) => (Box::new(numbers), Type::INT8_ARRAY),
        Param::Texts(texts) => (Box::new(texts), Type::TEXT_ARRAY),
    }
}

/// One column of a bulk write, as an array.
fn column<'a>(values: &'a [Param<'_>], width: usize) -> Bound<'a> {
    let cells = values.iter().step_by(width);
    macro_rules! array {
        ($variant:ident, $kind:ident) => {{
            let cells = cells
                .map(|cell| if let Param::$variant(value) = cell { value.as_ref() } else { None });
            (Box::new(cells.collect::<Vec<_>>()), Type::$kind)
        }};
    }
    match values[0] {
        Param::Int(_) | Param::Ints(_) => array!(Int, INT8_ARRAY),
        Param::Text(_) | Param::Texts(_) => array!(Text, TEXT_ARRAY),
        Param::Bytes(_) => array!(Bytes, BYTEA_ARRAY),
    }
}

/// `before` is the number of parameters that earlier parts of the statement have used.
fn bulk_sql(Bulk { table, columns, kind }: &Bulk, before: usize) -> String {
    // In `FROM`, each array would first be copied into a table of its own.
    let arrays = (before + 1..).zip(*columns).map(|(at, name)| format!("unnest(${at}) AS {name}"));
    let rows = format!("SELECT {}", Vec::from_iter(arrays).join(", "));
    match kind {
        BulkKind::Insert(rest) => {
            format!("INSERT INTO {table} ({}) {rows} {rest}", columns.join(", "))
        }
        BulkKind::Update => {
            let sets: Vec<_> =
                columns[1..].iter().map(|column| format!("{column} = given.{column}")).collect();
            let (sets, key) = (sets.join(", "), columns[0]);
            format!(
                "UPDATE {table} SET {sets} FROM ({rows}) AS given WHERE {table}.{key} = given.{key}"
            )
        }
    }
}

/// The one value that `sql` selects. It prepares no statement, which a pooler would keep.
fn ask(client: &mut Client, sql: &str) -> Result<String> {
    let value = client.simple_query(sql)?.into_iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    });
    Ok(value.unwrap_or_default())
}

/// Whether a pooler moves clients between the server's sessions. One that reuses the latest session
/// gives both clients the same one, and one that takes turns changes it between two queries.
fn shares_sessions(clients: &mut [Client; 2]) -> Result<bool> {
    let mut sessions = [None, None];
    for client in &mut *clients {
        // Some proxies keep a client on its session once it sets something. This changes nothing.
        client.batch_execute("SET client_encoding = 'UTF8'")?;
    }
    // Several rounds, as other clients of the pooler may happen to make it look steady.
    for index in [0, 0, 1].repeat(8) {
        let session = ask(&mut clients[index], "SELECT pg_backend_pid()")?;
        if *sessions[index].get_or_insert(session.clone()) != session || sessions[0] == sessions[1]
        {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Postgres {
    /// Refuses a database that Sexton cannot work with, before anything is set or stored in it.
    pub fn check(url: &str) -> Result<()> {
        let mut client = connect(url)?;
        let encoding = ask(&mut client, "SHOW server_encoding")?;
        // SQL_ASCII converts nothing, so it keeps UTF-8 as it is.
        if !matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
            return Err(Error::Setup(format!(
                "the database's encoding is {encoding}, which cannot hold all text; make one with \
                 `createdb --encoding=UTF8 --template=template0`, and move any data with pg_dump"
            )));
        }
        if shares_sessions(&mut [client, connect(url)?])? {
            return Err(Error::Setup(
                "the URL leads to a pooler in transaction or statement mode, where Sexton's \
                 settings would reach other clients; connect directly, or through a pooler in \
                 session mode"
                    .into(),
            ));
        }
        Ok(())
    }

    pub fn open(url: &str, writer: bool) -> Result<Self> {
        let mut client = connect(url)?;
        client.batch_execute(SESSION)?;
        if writer {
            // Planning a pass's statements anew would cost more than a small pass does.
            client.batch_execute("SET plan_cache_mode = force_generic_plan")?;
        }
        Ok(Self { client, statements: HashMap::default(), demoted: false })
    }

    fn run(
        &mut self,
        sql: &str,
        params: &[Bound<'_>],
        each: &mut dyn FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<u64> {
        let read_only = Some(&SqlState::READ_ONLY_SQL_TRANSACTION);
        self.try_run(sql, params, each).inspect_err(|error| {
            self.demoted |= matches!(error, Error::Postgres(error) if error.code() == read_only);
        })
    }

    fn try_run(
        &mut self,
        sql: &str,
        params: &[Bound<'_>],
        each: &mut dyn FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<u64> {
        if !self.statements.contains_key(sql) {
            let types: Vec<Type> = params.iter().map(|(_, kind)| kind.clone()).collect();
            self.statements.insert(sql.to_owned(), self.client.prepare_typed(sql, &types)?);
        }
        let params = params.iter().map(|(value, _)| &**value as &dyn ToSql);
        let mut rows = self.client.query_raw(&self.statements[sql], params)?;
        while let Some(row) = rows.next()? {
            each(&Row(&row))?;
        }
        Ok(rows.rows_affected().unwrap_or(0))
    }
}

impl Dialect for Postgres {
    fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.client.batch_execute(sql)?)
    }

    fn postgres_script(&mut self, sql: &str) -> Result<()> {
        self.script(sql)
    }

    fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        self.run(sql, &params.iter().map(bound).collect::<Vec<_>>(), &mut |_| Ok(()))
    }

    fn query(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        each: &mut dyn FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        self.run(sql, &params.iter().map(bound).collect::<Vec<_>>(), each).map(drop)
    }

    /// One statement, with an array for each column.
    fn bulks(&mut self, writes: &[Write<'_>]) -> Result<()> {
        let (mut parts, mut params) = (Vec::new(), Vec::new());
        for (bulk, values) in writes {
            parts.push(format!("write{} AS ({})", parts.len(), bulk_sql(bulk, params.len())));
            let width = bulk.columns.len();
            params.extend((0..width).map(|index| column(&values[index..], width)));
        }
        self.run(&format!("WITH {} SELECT", parts.join(", ")), &params, &mut |_| Ok(())).map(drop)
    }

    fn begin(&mut self) -> Result<()> {
        self.script("BEGIN")
    }

    fn lock(&mut self, lock: Lock) -> Result<()> {
        self.execute("SELECT pg_advisory_xact_lock($1)", &[(LOCK_SPACE + lock as i64).into()])
            .map(drop)
    }

    fn run_ids(&mut self, count: usize) -> Result<Vec<i64>> {
        let mut ids = Vec::with_capacity(count);
        let sql = "SELECT nextval('run_ids') FROM generate_series(1, $1)";
        self.query(sql, &[count.into()], &mut |row| row.get(0).map(|id| ids.push(id)))?;
        Ok(ids)
    }

    fn run_ids_schema(&self) -> &'static str {
        "CREATE SEQUENCE run_ids"
    }

    fn clock(&self) -> &'static str {
        "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)"
    }

    fn notify(&mut self) -> Result<()> {
        self.script("NOTIFY sexton")
    }

    fn checkpoint(&mut self) -> Result<()> {
        Ok(())
    }

    fn size(&self) -> &'static str {
        "pg_database_size(current_database())"
    }

    /// Autovacuum does that.
    fn shrink(&mut self) -> Result<bool> {
        Ok(false)
    }

    fn is_broken(&self) -> bool {
        self.demoted || self.client.is_closed()
    }
}

impl Cells for postgres::Row {
    fn cell(&self, index: usize) -> Result<Cell<'_>> {
        let cell = match *self.columns()[index].type_() {
            Type::INT8 => self.try_get::<_, Option<i64>>(index)?.map(Cell::Int),
            Type::INT4 => {
                self.try_get::<_, Option<i32>>(index)?.map(|number| Cell::Int(number.into()))
            }
            Type::BOOL => {
                self.try_get::<_, Option<bool>>(index)?.map(|truth| Cell::Int(truth.into()))
            }
            Type::BYTEA => self.try_get::<_, Option<&[u8]>>(index)?.map(Cell::Bytes),
            _ => self.try_get::<_, Option<&str>>(index)?.map(Cell::Text),
        };
        Ok(cell.unwrap_or(Cell::Null))
    }
}

/// Receives the other nodes' notifications.
pub(crate) struct Listener(Client);

impl Listener {
    pub fn open(url: &str) -> Result<Self> {
        let mut client = connect(url)?;
        client.batch_execute("LISTEN sexton")?;
        Ok(Self(client))
    }

    /// Waits for a notification, and returns whether one came.
    pub fn wait(&mut self, longest: Duration) -> Result<bool> {
        self.0.check_connection()?;
        Ok(self.0.notifications().timeout_iter(longest).next()?.is_some())
    }
}
