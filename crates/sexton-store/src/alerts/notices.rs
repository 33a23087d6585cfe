//! Puts notices in the inbox and the outbox.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use sexton_core::{Notice, NoticeKind};

use crate::db::{BulkKind, bulk};
use crate::runs::dates::days;
use crate::{Db, Result, Settings, params};

bulk!(INBOX: "notifications" ["project", "workflow", "trigger_id", "kind", "run_id", "date", "title", "body", "count", "first_at", "at"]
BulkKind::Insert(
    "ON CONFLICT (workflow, trigger_id, kind) WHERE read_at IS NULL DO UPDATE SET project = excluded.project, run_id = excluded.run_id, date = excluded.date,
     title = excluded.title, body = excluded.body, count = notifications.count + excluded.count, at = excluded.at"
));
bulk!(OUTBOX: "outbox" ["project", "target", "workflow", "trigger_id", "kind", "run_id", "title", "body", "at", "wake_at"]
    BulkKind::Insert(""));

impl Db {
    /// Stores notices, each with the name of its workflow.
    pub fn add_notices(
        &mut self,
        notices: &[(String, Notice)],
        settings: &Settings,
        now: Timestamp,
    ) -> Result<()> {
        let names = BTreeSet::from_iter(notices.iter().map(|(workflow, _)| workflow.as_str()));
        let projects = self.projects_of(&Vec::from_iter(names))?;
        self.add_notices_in(&projects, notices, settings, now)
    }

    /// `projects` has the project of each workflow. Other notices are the installation's own.
    pub fn add_notices_in(
        &mut self,
        projects: &BTreeMap<String, String>,
        notices: &[(String, Notice)],
        settings: &Settings,
        now: Timestamp,
    ) -> Result<()> {
        let project = |workflow: &str| projects.get(workflow).map_or("", String::as_str);
        let mut latest = BTreeMap::new();
        let mut messages = Vec::new();
        for (workflow, notice) in notices {
            let (trigger, kind) =
                (notice.trigger.as_deref().unwrap_or_default(), <&str>::from(notice.kind));
            if notice.kind.is_notification() {
                let (count, last) =
                    latest.entry((workflow, trigger, kind)).or_insert((0_i64, notice));
                (*count, *last) = (*count + 1, notice);
            }
            let for_all = !matches!(notice.kind, NoticeKind::Alert | NoticeKind::Undelivered);
            let defaults = settings.default_targets.iter().filter(|_| for_all);
            for target in notice.targets.iter().chain(defaults).collect::<BTreeSet<_>>() {
                messages.extend(params![
                    project(workflow),
                    target,
                    workflow,
                    trigger,
                    kind,
                    notice.run,
                    &notice.title,
                    &notice.body,
                    now,
                    now
                ]);
            }
        }
        let notifications =
            latest.into_iter().flat_map(|((workflow, trigger, kind), (count, notice))| {
                params![
                    project(workflow),
                    workflow,
                    trigger,
                    kind,
                    notice.run,
                    notice.date.map(days),
                    &notice.title,
                    &notice.body,
                    count,
                    now,
                    now
                ]
            });
        self.bulk(&INBOX, &notifications.collect::<Vec<_>>())?;
        self.bulk(&OUTBOX, &messages)
    }
}
