//! Sexton's transactions and migrations, on SQLite and PostgreSQL.
//!
//! The database is the only truth. SQL is written once, for PostgreSQL; [`sql`] holds what really
//! differs. Workflows and runs change only through the [`Decider`]; everything else is a method of
//! [`Db`], called inside [`Store::read`] or [`Store::write`]. All of it blocks.

mod allowances;
mod audit;
mod credentials;
mod decider;
mod digests;
mod error;
mod inbox;
mod lanes;
mod ledger;
mod logs;
mod migrate;
mod nodes;
mod notices;
mod outbox;
mod peers;
mod people;
mod purge;
mod retention;
mod run_lists;
mod run_values;
mod runs;
mod settings;
pub mod sql;
mod stage;
mod store;
#[cfg(feature = "testing")]
pub mod testing;
mod transfer;
mod trigger_counts;
mod undelivered;
mod upkeep;
mod vault;
mod views;
mod workflows;

pub use audit::*;
pub use credentials::*;
pub use decider::*;
pub use error::*;
pub use inbox::*;
pub use lanes::Lane;
pub use ledger::*;
pub use logs::*;
pub use nodes::*;
pub use outbox::*;
pub use people::*;
pub use purge::LASTING_KEY;
pub use retention::*;
pub use run_lists::*;
pub use run_values::{ExecutionList, StoredExecution};
pub use runs::*;
pub use settings::*;
pub use sql::Db;
pub use stage::StoreBackend;
pub use store::*;
pub use trigger_counts::TriggerCounts;
pub use undelivered::MessageFilter;
pub use upkeep::*;
pub use vault::*;
pub use views::*;
pub use workflows::*;

/// One page of a list, and the cursor of the next.
#[derive(Clone, Debug)]
pub struct Page<T, C> {
    pub items: Vec<T>,
    pub next: Option<C>,
}

impl<T, C> Page<T, C> {
    /// From the result of a query that asked for one more than `limit`.
    pub fn of(mut items: Vec<T>, limit: usize, cursor: impl FnOnce(&T) -> C) -> Self {
        let more = items.len() > limit;
        items.truncate(limit);
        Self { next: items.last().filter(|_| more).map(cursor), items }
    }
}
