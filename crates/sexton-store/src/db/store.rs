//! Opening a database, and lending its connections.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use sexton_workflow::Limits;

use crate::db::lanes::Share;
use crate::db::{Listener, Postgres, Sqlite};
use crate::{Db, Error, Lane, Result, Settings};

/// The most connections that reads, and writes other than decisions, have open at once.
const POOL_SIZE: usize = 8;
const _: () = assert!(Lane::Reads.connections() + Lane::Previews.connections() < POOL_SIZE);

#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    /// A connection URL, which may hold a password.
    Postgres(String),
}

impl Location {
    /// The writer's first connection, once the database is known to be fit for use.
    pub(crate) fn open(&self) -> Result<Db> {
        self.check()?;
        self.connect(true)
    }

    fn check(&self) -> Result<()> {
        if let Self::Postgres(url) = self { Postgres::check(url) } else { Ok(()) }
    }

    pub(crate) fn connect(&self, writer: bool) -> Result<Db> {
        Ok(Db(match self {
            Self::Sqlite(path) => Box::new(Sqlite::open(path, writer)?),
            Self::Postgres(url) => Box::new(Postgres::open(url, writer)?),
        }))
    }
}

pub struct Store {
    location: Location,
    pub(crate) limits: Limits,
    /// Unique to this installation.
    pub id: String,
    /// The connection for decisions. On SQLite all other writes queue for it too.
    writer: Mutex<Db>,
    /// A statement for each new connection of the writer.
    writer_setup: OnceLock<String>,
    /// A connection has broken since the location was last checked.
    was_cut_off: AtomicBool,
    pool: Mutex<Pool>,
    returned: Condvar,
    /// What each [`Lane`] has borrowed from the pool.
    pub(crate) shares: [Share; 2],
    /// The dialect's expressions, for a reader that has no connection at hand.
    pub(crate) clock_sql: &'static str,
    pub(crate) size_sql: &'static str,
    pub(crate) settings: Mutex<Option<Arc<Settings>>>,
    pub(crate) generation: AtomicU64,
}

#[derive(Default)]
struct Pool {
    idle: Vec<Db>,
    lent: usize,
}

impl Store {
    /// Opens the database, and creates or migrates its tables.
    pub fn open(location: Location, limits: Limits) -> Result<Self> {
        let mut writer = location.open()?;
        let id = writer.transaction(Db::migrate)?;
        let (pool, returned, shares, settings, generation) = Default::default();
        Ok(Self {
            location,
            limits,
            id,
            clock_sql: writer.0.clock(),
            size_sql: writer.0.size(),
            writer: Mutex::new(writer),
            writer_setup: OnceLock::new(),
            was_cut_off: AtomicBool::new(false),
            pool,
            returned,
            shares,
            settings,
            generation,
        })
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Whether other nodes may be using the database too.
    pub fn is_shared(&self) -> bool {
        matches!(self.location, Location::Postgres(_))
    }

    /// Connects, but after a broken connection first checks the location again: its address may
    /// now lead to a pooler or a database that would have been refused at the start.
    fn reconnect<T>(&self, connect: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.was_cut_off.load(Ordering::Relaxed) {
            self.location.check()?;
            self.was_cut_off.store(false, Ordering::Relaxed);
        }
        connect()
    }

    fn note_broken_connection(&self) {
        self.was_cut_off.store(true, Ordering::Relaxed);
        // Whatever cut this connection has most likely cut the idle ones too.
        let stale = std::mem::take(&mut self.pool.lock().idle);
        drop(stale);
    }

    /// Each statement sees what was committed when it began.
    pub fn read<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&mut Db) -> Result<T, E>,
    ) -> Result<T, E> {
        let (loan, mut db) = self.borrow()?;
        let result = work(&mut db);
        loan.end(db);
        result
    }

    fn borrow(&self) -> Result<(Loan<'_>, Db)> {
        let mut pool = self.pool.lock();
        self.returned.wait_while(&mut pool, |pool| pool.lent == POOL_SIZE);
        pool.lent += 1;
        let idle = pool.idle.pop();
        drop(pool);
        let loan = Loan { store: self, sound: None };
        Ok((loan, idle.map_or_else(|| self.reconnect(|| self.location.connect(false)), Ok)?))
    }

    /// One durable transaction, which is rolled back if `work` fails.
    pub fn write<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&mut Db) -> Result<T, E>,
    ) -> Result<T, E> {
        if self.is_shared() {
            self.read(|db| {
                db.transaction(|db| db.check_format().map_err(E::from).and_then(|_| work(db)))
            })
        } else {
            self.with_writer(|db| db.transaction(work))
        }
    }

    /// Makes PostgreSQL end a pass of this node that has stalled for `longest`, and free its locks.
    pub fn limit_stalls(&self, longest: Duration) -> Result<()> {
        let sql = format!("SET idle_in_transaction_session_timeout = {}", longest.as_millis());
        self.with_writer(|db| db.0.script(self.writer_setup.get_or_init(|| sql)))
    }

    /// Stops waiting for the disk at each commit, for a SQLite database that is thrown away.
    pub fn give_up_durability(&self) -> Result<()> {
        self.with_writer(|db| db.0.script("PRAGMA synchronous = OFF"))
    }

    /// Lends the connection on which decisions are made, with no transaction begun.
    pub fn with_writer<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&mut Db) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut writer = self.lock_writer()?;
        let result = work(&mut writer);
        // A fair unlock, so that neither a burst nor a purge keeps the other from writing.
        MutexGuard::unlock_fair(writer);
        result
    }

    fn lock_writer(&self) -> Result<MutexGuard<'_, Db>> {
        let mut writer = self.writer.lock();
        if writer.0.is_broken() {
            self.note_broken_connection();
            let mut fresh = self.reconnect(|| self.location.connect(true))?;
            self.writer_setup.get().map_or(Ok(()), |sql| fresh.0.script(sql))?;
            *writer = fresh;
        }
        Ok(writer)
    }

    /// Calls `heard(true)` at each notification from another node, and `heard(false)` about once a
    /// second, until it returns false. Notifications can be lost, so they may only shorten a wait.
    pub fn listen(&self, mut heard: impl FnMut(bool) -> bool) {
        const PATIENCE: Duration = Duration::from_secs(1);
        let Location::Postgres(url) = &self.location else { return };
        let mut listener = None;
        loop {
            let waited = listener.take().map_or_else(|| self.reconnect(|| Listener::open(url)), Ok);
            let waited = waited.and_then(|mut open| Ok((open.wait(PATIENCE)?, open)));
            let news = waited.map(|(news, open)| (listener = Some(open), news).1);
            if news.is_err() {
                // Otherwise the first request after an outage would meet a dead connection.
                self.note_broken_connection();
                std::thread::sleep(PATIENCE);
            }
            if !heard(news.unwrap_or(false)) {
                return;
            }
        }
    }
}

/// Returns a connection to the pool, also when its user panics.
struct Loan<'a> {
    store: &'a Store,
    sound: Option<Db>,
}

impl Loan<'_> {
    fn end(mut self, db: Db) {
        if db.0.is_broken() {
            self.store.note_broken_connection();
        } else {
            self.sound = Some(db);
        }
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut pool = self.store.pool.lock();
        pool.lent -= 1;
        pool.idle.extend(self.sound.take());
        self.store.returned.notify_one();
    }
}
