//! The messages that have not arrived: listing them, trying them again and dropping them.

use sexton_workflow::Projects;

use crate::alerts::outbox::{COLUMNS, message};
use crate::db::Filter;
use crate::{Db, MessageStatus, OutboxMessage, Page, Result, params};

/// Selects among the messages that have not arrived; by default all of them.
#[derive(Clone, Debug, Default)]
pub struct MessageFilter {
    pub projects: Projects,
    pub id: Option<i64>,
    pub target: Option<String>,
    pub status: Option<MessageStatus>,
}

impl MessageFilter {
    fn sql(&self) -> Filter<'_> {
        let mut filter = Filter::default();
        filter.and("(problem IS NOT NULL OR wake_at IS NOT NULL)");
        filter.and_if("target = ?", self.target.as_ref());
        filter.and_if("id = ?", self.id);
        filter.and_in("project", &self.projects);
        match self.status {
            Some(MessageStatus::Queued) => filter.and("problem IS NULL"),
            Some(MessageStatus::Retrying) => {
                filter.and("problem IS NOT NULL AND wake_at IS NOT NULL")
            }
            Some(MessageStatus::Refused) => filter.and("wake_at IS NULL"),
            None => {}
        }
        filter
    }
}

impl Db {
    /// Newest first.
    pub fn undelivered(
        &mut self,
        which: &MessageFilter,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Page<OutboxMessage, i64>> {
        let mut filter = which.sql();
        filter.and_if("id < ?", before);
        let most = filter.param(limit + 1);
        let sql =
            format!("SELECT {COLUMNS} FROM outbox WHERE {filter} ORDER BY id DESC LIMIT {most}");
        Ok(Page::of(self.all(&sql, &filter.params, message)?, limit, |last| last.id))
    }

    /// Makes messages due now. Returns how many.
    pub fn retry_messages(&mut self, which: &MessageFilter) -> Result<u64> {
        let mut filter = which.sql();
        self.wake_targets(&filter)?;
        let now = filter.param(self.time()?);
        self.execute(&format!("UPDATE outbox SET wake_at = {now} WHERE {filter}"), &filter.params)
    }

    /// Gives up on messages. Returns how many. Those that are only queued will still arrive, so
    /// they are dropped only when they are named, by id or by status.
    pub fn drop_messages(&mut self, which: &MessageFilter) -> Result<u64> {
        let mut filter = which.sql();
        if which.id.is_none() && which.status.is_none() {
            filter.and("problem IS NOT NULL");
        }
        self.wake_targets(&filter)?;
        self.execute(&format!("DELETE FROM outbox WHERE {filter}"), &filter.params)
    }

    /// Keeps the waiting messages of other projects from a target. They are refused with `why`, or
    /// without it dropped. Call it in the transaction that then takes the delivery lease.
    pub fn turn_away_messages(
        &mut self,
        target: &str,
        projects: &Projects,
        why: Option<&str>,
    ) -> Result<()> {
        let mut own = Filter::default();
        own.and_in("project", projects);
        self.execute("UPDATE turns SET number = number WHERE target = $1", &params![target])?;
        let target = own.param(target);
        let change = match why.map(|why| own.param(why)) {
            Some(why) => format!("UPDATE outbox SET wake_at = NULL, problem = {why}"),
            None => "DELETE FROM outbox".into(),
        };
        let sql =
            format!("{change} WHERE target = {target} AND wake_at IS NOT NULL AND NOT ({own})");
        self.execute(&sql, &own.params).map(drop)
    }

    /// Makes the targets of some messages due now, as other messages may be waiting for these. It
    /// also locks their delivery leases, which must be done before changing messages.
    fn wake_targets(&mut self, messages: &Filter<'_>) -> Result<()> {
        let now = self.time()?;
        let sql = format!("SELECT DISTINCT target FROM outbox WHERE {messages} ORDER BY target");
        for target in self.all(&sql, &messages.params, |row| row.get::<String>(0))? {
            self.execute("UPDATE turns SET rests_until = 0 WHERE target = $1", &params![&target])?;
            let sql = "UPDATE outbox SET wake_at = $2 WHERE target = $1 AND wake_at > $2";
            self.execute(sql, &params![&target, now])?;
        }
        Ok(())
    }
}
