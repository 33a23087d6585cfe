//! Reading a workflow's revisions and versions.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::{Revision, Save, WorkflowId};
use sexton_workflow::Workflow;

use crate::db::Row;
use crate::{Db, Error, Page, Result, params};

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Version {
    pub version: u32,
    pub revision: u32,
    #[schema(value_type = String, format = DateTime)]
    pub deployed_at: Timestamp,
    pub saved_by: String,
    /// Null for a version from before this was recorded.
    pub deployed_by: Option<String>,
    /// The last time that it was made main again, as by a rollback.
    pub restored: Option<Restoration>,
}

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Restoration {
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub by: String,
    /// The version that was main until then; null if the workflow was undeployed.
    pub from: Option<u32>,
}

/// Revisions of several workflows.
pub type Revisions = BTreeMap<(WorkflowId, Revision), Arc<Workflow>>;

impl Db {
    /// Whether a text has ever been deployed as this workflow, with the same files.
    pub fn has_had(&mut self, workflow: WorkflowId, save: &Save) -> Result<bool> {
        let sql = "SELECT revision FROM definitions WHERE workflow_id = $1 AND version IS NOT NULL
            AND source = $2 AND coalesce(bundle, '') = $3 LIMIT 1";
        let bundle = save.workflow.bundle.as_deref().unwrap_or_default();
        Ok(self.one(sql, &params![workflow, &*save.source, bundle], |_| Ok(()))?.is_some())
    }

    pub fn definition(
        &mut self,
        workflow: WorkflowId,
        revision: Revision,
    ) -> Result<Arc<Workflow>> {
        self.of_revision("body", workflow, revision, |row| row.json(0))
    }

    /// Those of these revisions that exist. It takes one statement for each revision number.
    pub fn revisions(&mut self, wanted: &[(WorkflowId, Revision)]) -> Result<Revisions> {
        let mut by_number = BTreeMap::<Revision, Vec<WorkflowId>>::new();
        for (workflow, revision) in wanted {
            by_number.entry(*revision).or_default().push(*workflow);
        }
        let sql = "SELECT workflow_id, body FROM definitions WHERE workflow_id = ANY($1) AND revision = $2";
        let mut found = Revisions::new();
        for (revision, workflows) in by_number {
            self.each(sql, &params![&*workflows, revision], |row| {
                found.insert((row.get(0)?, revision), row.json(1)?);
                Ok(())
            })?;
        }
        Ok(found)
    }

    /// The text as it was saved.
    pub fn source(&mut self, workflow: WorkflowId, revision: Revision) -> Result<String> {
        self.of_revision("source", workflow, revision, |row| row.get(0))
    }

    /// When a revision was saved, and by whom.
    pub fn saved(
        &mut self,
        workflow: WorkflowId,
        revision: Revision,
    ) -> Result<(Timestamp, String)> {
        self.of_revision("saved_at, saved_by", workflow, revision, |row| {
            Ok((row.get(0)?, row.get(1)?))
        })
    }

    pub(crate) fn of_revision<T>(
        &mut self,
        column: &str,
        workflow: WorkflowId,
        revision: Revision,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<T> {
        let sql =
            format!("SELECT {column} FROM definitions WHERE workflow_id = $1 AND revision = $2");
        let found = self.one(&sql, &params![workflow, revision], read)?;
        found.ok_or_else(|| {
            Error::Unreadable(format!("revision {revision} of workflow {workflow} is missing"))
        })
    }

    pub fn revision_of(&mut self, workflow: WorkflowId, version: u32) -> Result<Option<Revision>> {
        let sql = "SELECT revision FROM definitions WHERE workflow_id = $1 AND version = $2
            ORDER BY revision DESC LIMIT 1";
        self.one(sql, &params![workflow, version], |row| row.get(0))
    }

    /// Newest first.
    pub fn versions(
        &mut self,
        workflow: WorkflowId,
        before: Option<u32>,
        limit: usize,
    ) -> Result<Page<Version, u32>> {
        let sql = "SELECT version, revision, deployed_at, saved_by, deployed_by, restored_at, restored_by, restored_from FROM definitions
            WHERE workflow_id = $1 AND version < $2 AND deployed_at IS NOT NULL ORDER BY revision DESC LIMIT $3";
        let found =
            self.all(sql, &params![workflow, before.unwrap_or(u32::MAX), limit + 1], |row| {
                let (at, by, from): (Option<_>, Option<_>, _) =
                    (row.get(5)?, row.get(6)?, row.get(7)?);
                Ok(Version {
                    version: row.get(0)?,
                    revision: row.get(1)?,
                    deployed_at: row.get(2)?,
                    saved_by: row.get(3)?,
                    deployed_by: row.get(4)?,
                    restored: at.zip(by).map(|(at, by)| Restoration { at, by, from }),
                })
            })?;
        Ok(Page::of(found, limit, |last| last.version))
    }
}
