//! Who changed what.

use jiff::Timestamp;
use sexton_workflow::Projects;

use crate::db::{BulkKind, Filter, bulk};
use crate::{Db, Page, Result, params};

bulk!(AUDIT: "audit" ["at", "actor", "action", "subject", "project"] BulkKind::Insert(""));

#[derive(Clone, Debug)]
pub struct AuditEntry {
    pub actor: String,
    pub action: String,
    pub subject: String,
}

#[derive(Clone, Debug, Default)]
pub struct AuditFilter {
    pub projects: Projects,
    pub actor: Option<String>,
    /// Part of the action.
    pub action: Option<String>,
    /// Whole actions that match too, though they do not hold `action`.
    pub also_actions: Vec<String>,
    /// Part of the subject.
    pub subject: Option<String>,
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Db {
    /// Call it in the transaction that makes the change.
    pub fn audit(&mut self, entry: &AuditEntry, now: Timestamp) -> Result<()> {
        self.audit_in("", entry, now)
    }

    /// As [`Db::audit`], for a change that the viewers of a project may know of.
    pub fn audit_in(&mut self, project: &str, entry: &AuditEntry, now: Timestamp) -> Result<()> {
        self.audit_all([(project, entry)], now)
    }

    /// As [`Db::audit_in`], for many changes in one statement.
    pub fn audit_all<'a>(
        &mut self,
        entries: impl IntoIterator<Item = (&'a str, &'a AuditEntry)>,
        now: Timestamp,
    ) -> Result<()> {
        let rows = entries.into_iter().flat_map(|(project, entry)| {
            params![now, &entry.actor, &entry.action, &entry.subject, project]
        });
        self.bulk(&AUDIT, &Vec::from_iter(rows))
    }

    /// Newest first. It has no index but its key, as every submitted run adds a row.
    pub fn audit_log(
        &mut self,
        wanted: &AuditFilter,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Page<(i64, Timestamp, AuditEntry), i64>> {
        let mut filter = Filter::default();
        filter.and_if("id < ?", before);
        filter.and_in("project", &wanted.projects);
        filter.and_if("lower(actor) = lower(?)", wanted.actor.as_ref());
        if let Some(part) = &wanted.action {
            let part = filter.param(part);
            let holds_part = format!("replace(lower(action), lower({part}), '') <> lower(action)");
            let others =
                wanted.also_actions.iter().map(|it| format!(" OR action = {}", filter.param(it)));
            let others: String = others.collect();
            filter.and(format!("({holds_part}{others})"));
        }
        filter.and_contains("subject", wanted.subject.as_deref());
        filter.and_if("at >= ?", wanted.from);
        filter.and_if("at < ?", wanted.until);
        let most = filter.param(limit + 1);
        let sql = format!(
            "SELECT id, at, actor, action, subject FROM audit WHERE {filter} ORDER BY id DESC LIMIT {most}"
        );
        let rows = self.all(&sql, &filter.params, |row| {
            let entry =
                AuditEntry { actor: row.get(2)?, action: row.get(3)?, subject: row.get(4)? };
            Ok((row.get(0)?, row.get(1)?, entry))
        })?;
        Ok(Page::of(rows, limit, |row| row.0))
    }
}
