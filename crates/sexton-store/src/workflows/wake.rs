//! Wakes the workflows that a change to the settings concerns.

use jiff::Timestamp;

use crate::runs::QUEUED;
use crate::{Db, Result, params};

/// The workflows that a change to the settings concerns.
#[derive(Clone, Copy, Debug)]
pub enum Concerned<'a> {
    All,
    /// Those with a schedule or a window that follows the company's calendars.
    OnCalendars,
    /// Those that have a run waiting.
    Waiting,
    /// Those of a project that have a run waiting.
    Project(&'a str),
    /// As `Project`, for every project.
    Installation,
}

impl Db {
    /// Makes workflows due now, after a change to the settings that concerns them.
    pub fn wake_workflows(&mut self, concerned: Concerned<'_>, now: Timestamp) -> Result<()> {
        // Otherwise a pass could queue a workflow's first run under the old settings, and go unseen.
        if let Concerned::Project(project) = concerned {
            let sql = "SELECT id FROM states WHERE id IN (SELECT id FROM workflows WHERE project = $1) ORDER BY id FOR UPDATE";
            self.each(sql, &params![project], |_| Ok(()))?;
        } else if let Concerned::Installation = concerned {
            self.each("SELECT id FROM states ORDER BY id FOR UPDATE", &[], |_| Ok(()))?;
        }
        let (condition, project) = match concerned {
            Concerned::All => ("$2 = ''".into(), ""),
            Concerned::OnCalendars => ("$2 = '' AND uses_calendars = 1".into(), ""),
            Concerned::Waiting | Concerned::Installation => (
                format!("$2 = '' AND id IN (SELECT workflow_id FROM runs WHERE phase = {QUEUED})"),
                "",
            ),
            Concerned::Project(project) => (
                format!(
                    "project = $2 AND EXISTS (SELECT 1 FROM runs WHERE phase = {QUEUED} AND workflow_id = workflows.id)"
                ),
                project,
            ),
        };
        let sql = format!(
            "UPDATE states SET wake_at = $1 WHERE (wake_at IS NULL OR wake_at > $1) AND id IN (SELECT id
                FROM states WHERE id IN (SELECT id FROM workflows WHERE {condition}) ORDER BY id FOR UPDATE)"
        );
        self.execute(&sql, &params![now, project]).map(drop)
    }
}
