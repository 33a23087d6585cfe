//! Reads that may be slow, and that must not hold up the rest.
//!
//! Such a read borrows a connection for one statement at a time, so it holds none while it
//! computes. Each [`Lane`] has a limit on the connections that it borrows at once, and together
//! they leave some for everything else.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Condvar, Mutex};

use crate::db::{Dialect, Lock, Param, Row, Write};
use crate::{Db, Error, Result, Store};

#[derive(Clone, Copy, Debug)]
pub enum Lane {
    /// Lists and look-ups.
    Reads,
    /// Explanations, timelines and other previews.
    Previews,
}

impl Lane {
    pub(crate) const fn connections(self) -> usize {
        match self {
            Self::Reads => 4,
            Self::Previews => 2,
        }
    }
}

/// Counts the connections that one lane has borrowed.
#[derive(Default)]
pub(crate) struct Share {
    borrowed: Mutex<usize>,
    returned: Condvar,
}

/// Gives a connection's place in a share back, also when its user panics.
struct Place<'a>(&'a Share);

impl Share {
    fn enter(&self, most: usize) -> Place<'_> {
        let mut borrowed = self.borrowed.lock();
        self.returned.wait_while(&mut borrowed, |borrowed| *borrowed == most);
        *borrowed += 1;
        Place(self)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        *self.0.borrowed.lock() -= 1;
        self.0.returned.notify_one();
    }
}

impl Store {
    /// A [`Db`] that only reads. Once `abandoned` is set, its next statement or row is an error.
    pub fn reader(self: &Arc<Self>, lane: Lane, abandoned: Arc<AtomicBool>) -> Db {
        Db(Box::new(Reader { store: self.clone(), lane, abandoned }))
    }
}

struct Reader {
    store: Arc<Store>,
    lane: Lane,
    abandoned: Arc<AtomicBool>,
}

impl Reader {
    fn is_wanted(&self) -> Result<()> {
        if self.abandoned.load(Ordering::Relaxed) { Err(Error::Abandoned) } else { Ok(()) }
    }
}

fn only_reads<T>() -> Result<T> {
    Err(Error::Setup("a reader cannot change the database".into()))
}

impl Dialect for Reader {
    fn query(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        each: &mut dyn FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let _place = self.store.shares[self.lane as usize].enter(self.lane.connections());
        self.is_wanted()?;
        self.store.read(|db| db.each(sql, params, |row| self.is_wanted().and_then(|()| each(row))))
    }

    fn clock(&self) -> &'static str {
        self.store.clock_sql
    }

    fn size(&self) -> &'static str {
        self.store.size_sql
    }

    fn is_broken(&self) -> bool {
        false
    }

    fn script(&mut self, _: &str) -> Result<()> {
        only_reads()
    }

    fn postgres_script(&mut self, _: &str) -> Result<()> {
        only_reads()
    }

    fn execute(&mut self, _: &str, _: &[Param<'_>]) -> Result<u64> {
        only_reads()
    }

    fn bulks(&mut self, _: &[Write<'_>]) -> Result<()> {
        only_reads()
    }

    fn begin(&mut self) -> Result<()> {
        only_reads()
    }

    fn lock(&mut self, _: Lock) -> Result<()> {
        only_reads()
    }

    fn run_ids(&mut self, _: usize) -> Result<Vec<i64>> {
        only_reads()
    }

    fn run_ids_schema(&self) -> &'static str {
        ""
    }

    fn notify(&mut self) -> Result<()> {
        only_reads()
    }

    fn checkpoint(&mut self) -> Result<()> {
        only_reads()
    }

    fn shrink(&mut self) -> Result<bool> {
        only_reads()
    }
}
