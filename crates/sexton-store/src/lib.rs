//! All of Sexton's SQL, and its migrations, on SQLite and PostgreSQL.
//!
//! Each query is a method of [`Db`], called inside [`Store::read`] or [`Store::write`]. All of them
//! block. SQL is written once, for PostgreSQL, and `db` has what really differs in SQLite.
//!
//! The store decides nothing. Only the scheduler may change a workflow's state or its runs.

mod access;
mod alerts;
mod cluster;
mod content;
mod db;
mod error;
mod forecasts;
mod projects;
mod runs;
mod spending;
#[cfg(feature = "testing")]
pub mod testing;
mod variables;
mod workflows;

pub use access::audit::{AuditEntry, AuditFilter};
pub use access::credentials::{Credential, CredentialKind, NewCredential, Owner};
pub use access::people::{Federation, StoredPerson};
pub use access::replies::{KeptReply, KeyedRequest};
pub use access::vault::{VaultEntry, VaultKind, VaultPlace};
pub use alerts::inbox::Notification;
pub use alerts::outbox::{
    DELIVERY_LEASE, DeliveryLease, DeliveryResult, MessageStatus, OutboxMessage, Wants,
};
pub use alerts::undelivered::MessageFilter;
pub use cluster::absence::AbsentNode;
pub use cluster::nodes::{Activity, Heartbeat, LeaseTerms, NodeInfo};
pub use cluster::signals::{NodeSignal, SignalId};
pub use content::Content;
pub use content::artifacts::Artifact;
pub use db::calendar_data::{Feed, Feeds};
pub use db::lanes::Lane;
pub use db::settings::{
    Blackouts, CalendarsChanged, DefaultTargets, ProjectPauses, Setting, Settings,
};
pub use db::store::{Location, Store};
pub use db::upkeep::{Census, copy_sqlite};
pub use db::{Db, Lock, Param, json};
pub use error::{Error, Result};
pub use forecasts::{DeadlineChange, HistoryCache, TimedRun, Watched};
pub use projects::{ProjectActivity, Sandboxes};
pub use runs::StoredRun;
pub use runs::endings::RunEnding;
pub use runs::keys::LASTING_KEY;
pub use runs::launches::Launch;
pub use runs::lists::{RunCursor, RunFilter};
pub use runs::logs::LogChunk;
pub use runs::retention::Expired;
pub use runs::values::{ExecutionList, StoredExecution};
pub use runs::views::RunPlace;
pub use spending::ledger::{Charges, Dimension, LedgerFilter, Spending};
pub use spending::tallies::Tally;
pub use variables::Variable;
pub use workflows::decision_store::SqlDecisionStore;
pub use workflows::definitions::DefinitionWrites;
pub use workflows::followers::Follower;
pub use workflows::refused_deliveries::RefusedDeliveries;
pub use workflows::saved_state::SavedValue;
pub use workflows::states::{DueWork, Eligible, LoadedState, LockedState, NextDue, Timing};
pub use workflows::summary::Summary;
pub use workflows::trigger_counts::TriggerCounts;
pub use workflows::versions::{Restoration, Revisions, Version};
pub use workflows::wake::Concerned;
pub use workflows::write::{StateWrites, UnfinishedWrite};
pub use workflows::{StoredWorkflow, WorkflowFilter};

/// One page of a list, and the cursor of the next page.
#[derive(Clone, Debug)]
pub struct Page<T, C> {
    pub items: Vec<T>,
    pub next: Option<C>,
}

impl<T, C> Page<T, C> {
    /// Makes a page from the result of a query that asked for one row more than `limit`.
    pub fn of(mut items: Vec<T>, limit: usize, cursor: impl FnOnce(&T) -> C) -> Self {
        let more = items.len() > limit;
        items.truncate(limit);
        Self { next: items.last().filter(|_| more).map(cursor), items }
    }
}
