//! Stores new revisions and `after` triggers, in a few statements however many workflows have them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use sexton_core::{Change, Revision, Save, WorkflowId};
use sexton_workflow::After;

use crate::db::{BulkKind, bulk, json};
use crate::{Db, Param, Result, params};

bulk!(DEFINITIONS: "definitions" ["workflow_id", "revision", "saved_at", "saved_by", "source", "bundle",
    "version", "deployed_at", "deployed_by", "body"] BulkKind::Insert(""));
bulk!(FOLLOWERS: "followers" ["workflow_id", "trigger_id", "upstream", "body"] BulkKind::Insert(""));

/// Changes to definitions that have yet to be stored.
#[derive(Default)]
pub struct DefinitionWrites {
    saved: Vec<Saved>,
    /// Each workflow's `after` triggers, with their ids.
    follows: BTreeMap<WorkflowId, Vec<(String, After)>>,
}

struct Saved {
    workflow: WorkflowId,
    revision: Revision,
    save: Box<Save>,
    /// The version that it has become, and who deployed it.
    deployed: Option<(u32, String)>,
}

impl DefinitionWrites {
    /// Takes a change. One that cannot wait for [`Self::store`] is stored at once.
    pub fn add(
        &mut self,
        db: &mut Db,
        workflow: WorkflowId,
        change: Change,
        now: Timestamp,
    ) -> Result<()> {
        match (change, self.saved.last_mut().filter(|last| last.workflow == workflow)) {
            (Change::Saved { revision, save }, _) => {
                self.saved.push(Saved { workflow, revision, save, deployed: None })
            }
            (Change::Versioned { revision, version, by }, Some(last))
                if last.revision == revision =>
            {
                last.deployed = Some((version, by))
            }
            (Change::Follows(triggers), _) => drop(self.follows.insert(workflow, triggers)),
            (change, last) => {
                // It may refer to that revision.
                if last.is_some() {
                    self.store(db, now)?;
                }
                db.store_change(workflow, change, now)?;
            }
        }
        Ok(())
    }

    pub fn store(&mut self, db: &mut Db, now: Timestamp) -> Result<()> {
        if self.saved.is_empty() && self.follows.is_empty() {
            return Ok(());
        }
        let Self { saved, follows } = std::mem::take(self);
        let bundles = saved.iter().filter_map(|it| it.save.workflow.bundle.as_deref());
        BTreeSet::from_iter(bundles).into_iter().try_for_each(|bundle| db.hold_bundle(bundle))?;
        let mut definitions = Vec::with_capacity(saved.len() * DEFINITIONS.columns.len());
        for Saved { workflow, revision, save, deployed } in &saved {
            let (source, bundle) = (&*save.source, save.workflow.bundle.as_deref());
            let (version, by) = deployed.as_ref().map(|(version, by)| (*version, by)).unzip();
            definitions.extend(params![*workflow, *revision, now, &save.by, source, bundle]);
            definitions.extend(params![version, version.map(|_| now), by]);
            definitions.push(json(&save.workflow)?);
        }
        let mut followers: Vec<Param<'_>> = Vec::new();
        for (workflow, triggers) in &follows {
            for (trigger, after) in triggers {
                for upstream in after.upstream() {
                    followers.extend(params![*workflow, trigger, upstream]);
                    followers.push(json(after)?);
                }
            }
        }
        let replaced = Vec::from_iter(follows.keys().copied());
        db.execute("DELETE FROM followers WHERE workflow_id = ANY($1)", &params![&*replaced])?;
        db.bulks([(&DEFINITIONS, &*definitions), (&FOLLOWERS, &*followers)])
    }
}
