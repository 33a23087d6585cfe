//! Projects: their settings, which of them a thing belongs to, and what has changed in some.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sexton_core::RunId;
use sexton_workflow::{Projects, Sandbox};

use crate::db::Filter;
use crate::runs::STARTED;
use crate::{Db, Result, Setting, params};

/// By project.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Sandboxes(pub BTreeMap<String, Sandbox>);

impl Setting for Sandboxes {
    const NAME: &'static str = "sandboxes";
}

/// Marks that differ after a change in some projects, on whichever node.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ProjectActivity {
    pub decisions: (i64, i64),
    pub notifications: (i64, i64),
    /// The latest audit entry of any project, and whether one of these has had one since the last look.
    pub audit: i64,
    pub is_audited: bool,
    pub has_started_runs: bool,
}

impl Db {
    /// The project of each of these workflows that exists.
    pub fn projects_of(&mut self, workflows: &[&str]) -> Result<BTreeMap<String, String>> {
        if workflows.is_empty() {
            return Ok(BTreeMap::new());
        }
        let sql = "SELECT name, project FROM workflows WHERE name = ANY($1) AND revision > 0";
        let rows = self.all(sql, &params![workflows], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(rows.into_iter().collect())
    }

    /// The project of each of these runs that exists.
    pub fn projects_of_runs(&mut self, runs: &[RunId]) -> Result<BTreeMap<RunId, String>> {
        let sql = "SELECT r.id, w.project FROM runs r CROSS JOIN workflows w
            WHERE r.id = ANY($1) AND w.id = r.workflow_id AND w.name IS NOT NULL";
        let rows = self.all(sql, &params![runs], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(rows.into_iter().collect())
    }

    /// The projects that have a workflow in each concurrency group.
    pub fn projects_by_group(&mut self) -> Result<BTreeMap<String, BTreeSet<String>>> {
        let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
        let sql = "SELECT DISTINCT links, project FROM workflows WHERE links <> '' AND links LIKE '[group:%'";
        self.each(sql, &[], |row| {
            let tag = row.get::<&str>(0)?.trim_start_matches("[group:").split_once(']');
            let group = tag.map_or("", |(group, _)| group);
            groups.entry(group.to_owned()).or_default().insert(row.get(1)?);
            Ok(())
        })?;
        Ok(groups)
    }

    /// `audit` is that of the last look, if there was one.
    pub fn project_activity(
        &mut self,
        projects: &Projects,
        audit: Option<i64>,
    ) -> Result<ProjectActivity> {
        let mut filter = Filter::default();
        filter.and_in("project", projects);
        let since = filter.param(audit.unwrap_or(i64::MAX));
        let own = format!("SELECT id FROM workflows WHERE {filter}");
        let sql = format!(
            "SELECT (SELECT count(*) FROM states WHERE id IN ({own})),
                (SELECT CAST(coalesce(sum(serial), 0) AS BIGINT) FROM states WHERE id IN ({own})),
                (SELECT count(*) FROM notifications WHERE read_at IS NULL AND {filter}),
                (SELECT coalesce(max(at), 0) FROM notifications WHERE read_at IS NULL AND {filter}),
                (SELECT coalesce(max(id), 0) FROM audit),
                (SELECT count(*) FROM audit WHERE id > {since} AND {filter}),
                (SELECT count(*) FROM runs WHERE phase >= {STARTED} AND workflow_id + 0 IN ({own}))"
        );
        let found = self.one(&sql, &filter.params, |row| {
            Ok(ProjectActivity {
                decisions: (row.get(0)?, row.get(1)?),
                notifications: (row.get(2)?, row.get(3)?),
                audit: row.get(4)?,
                is_audited: row.get(5)?,
                has_started_runs: row.get(6)?,
            })
        });
        Ok(found?.unwrap_or_default())
    }
}
