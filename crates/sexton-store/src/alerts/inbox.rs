//! Reading notifications, and marking them read.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::NoticeKind;
use sexton_workflow::Projects;

use crate::db::{Filter, Row};
use crate::runs::dates::date_from;
use crate::{Db, Page, Result};

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Notification {
    pub id: i64,
    pub kind: NoticeKind,
    pub workflow: Option<String>,
    pub trigger: Option<String>,
    /// The latest run that it is about.
    pub run: Option<i64>,
    /// The date of the latest deadline that it is about.
    #[schema(value_type = Option<String>, format = Date)]
    pub date: Option<jiff::civil::Date>,
    pub title: String,
    pub body: String,
    /// How often it has happened while it was unread.
    pub count: u64,
    #[schema(value_type = String, format = DateTime)]
    pub first_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub read_at: Option<Timestamp>,
}

fn notification(row: &Row<'_>) -> Result<Notification> {
    let workflow = row.optional_text(2)?;
    Ok(Notification {
        id: row.get(0)?,
        kind: row.parse(1)?,
        // Without a workflow, the column only keeps notifications about different things apart.
        trigger: row.optional_text(3)?.filter(|_| workflow.is_some()),
        workflow,
        run: row.get(4)?,
        title: row.get(5)?,
        body: row.get(6)?,
        count: row.get(7)?,
        first_at: row.get(8)?,
        at: row.get(9)?,
        read_at: row.get(10)?,
        date: row.get::<Option<i64>>(11)?.map(date_from),
    })
}

impl Db {
    /// Newest first.
    pub fn notifications(
        &mut self,
        projects: &Projects,
        unread_only: bool,
        before: Option<(Timestamp, i64)>,
        limit: usize,
    ) -> Result<Page<Notification, (Timestamp, i64)>> {
        let mut filter = Filter::default();
        filter.and_in("project", projects);
        if unread_only {
            filter.and("read_at IS NULL");
        }
        if let Some((at, id)) = before {
            let (at, id) = (filter.param(at), filter.param(id));
            filter.and(format!("(at, id) < ({at}, {id})"));
        }
        let most = filter.param(limit + 1);
        let sql = format!(
            "SELECT id, kind, workflow, trigger_id, run_id, title, body, count, first_at, at, read_at, date
             FROM notifications WHERE {filter} ORDER BY at DESC, id DESC LIMIT {most}"
        );
        let found = self.all(&sql, &filter.params, notification)?;
        Ok(Page::of(found, limit, |last| (last.at, last.id)))
    }

    pub fn unread_notifications(&mut self, projects: &Projects) -> Result<u64> {
        let mut filter = Filter::default();
        filter.and_in("project", projects);
        let sql = format!("SELECT count(*) FROM notifications WHERE read_at IS NULL AND {filter}");
        Ok(self.one(&sql, &filter.params, |row| row.get(0))?.unwrap_or(0))
    }

    /// Marks these notifications, or all, unless they last happened after `through`. Returns how
    /// many were unread.
    pub fn mark_read(
        &mut self,
        projects: &Projects,
        ids: Option<&[i64]>,
        through: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<u64> {
        let mut filter = Filter::default();
        let now = filter.param(now);
        filter.and("read_at IS NULL");
        filter.and_in("project", projects);
        filter.and_if("at <= ?", through);
        if let Some(ids) = ids {
            let ids = filter.param(ids);
            filter.and(format!("id = ANY({ids})"));
        }
        // A notification that a pass has locked is being repeated, so it stays unread.
        let sql = format!(
            "UPDATE notifications SET read_at = {now}
             WHERE id IN (SELECT id FROM notifications WHERE {filter} FOR UPDATE SKIP LOCKED)"
        );
        self.execute(&sql, &filter.params)
    }
}
