//! Drafts, versions and deploys.
//!
//! - A stored revision never changes, because runs refer to it. The draft is always the last one.
//! - A run keeps the revision that it was made with, whatever is deployed later.
//! - A trigger that a deploy drops keeps its state, so its slots do not run twice if it comes back.

use std::sync::Arc;

use jiff::Timestamp;
use sexton_workflow::{WindowEdit, Workflow};

use super::ids::{self, Numbering};
use crate::state::{Removal, StoppedStatus};
use crate::{
    Change, Decision, Pause, Refusal, Result, RevisionRef, Save, TriggerState, WatchedFile,
    WorkflowState, conflict,
};

impl Decision<'_> {
    pub(crate) fn save(&mut self, mut save: Box<Save>) -> Result<()> {
        let draft = self.loaded.state.draft;
        let is_fresh = match save.if_revision {
            Some(Save::ANY_REVISION) => self.loaded.state.exists(),
            revision => revision.is_none_or(|revision| revision == draft.revision),
        };
        if !is_fresh {
            return Err(Refusal::Stale(draft.revision).into());
        }
        self.check_file_move(&save)?;
        let print = save.fingerprint();
        if self.file_found(&save, print) {
            return Ok(());
        }
        save.workflow = self.with_kept_ids(&save.workflow, Numbering::ByPosition)?;
        if save.deploy {
            self.check_trigger_ids(&save.workflow)?;
        }
        // The same text is a new revision if whoever saves it now may do more.
        let is_new = !self.loaded.state.has_draft(print)
            || save.workflow.exceeds(&*self.definition(draft.revision)?);
        self.save_window(&save, print);
        let (deploy, is_watched, by) = (save.deploy, save.file.is_some(), save.by.clone());
        let state = &mut self.loaded.state;
        if is_new {
            let revision = draft.revision + 1;
            (state.draft, state.fingerprint) = (RevisionRef { revision, version: None }, print);
            self.loaded.load_definition(revision, save.workflow.clone());
            self.effects.changes.push(Change::Saved { revision, save });
        }
        match (deploy, is_watched) {
            (false, _) => self.triggers_changed(),
            (true, false) => self.deploy(None, by),
            (true, true) => self.make_main(self.loaded.state.draft, by),
        }
    }

    /// A watched file's window applies only when the file changes it, so that a live edit lasts.
    fn save_window(&mut self, save: &Save, fingerprint: u64) {
        let said = match &save.window {
            WindowEdit::Set(window) => Some(window.clone()),
            WindowEdit::Keep | WindowEdit::Remove => None,
        };
        let mut applies = !matches!(save.window, WindowEdit::Keep);
        if let Some(path) = save.file.clone() {
            let window = said.clone();
            let file =
                WatchedFile { path, fingerprint, window, missing: None, overridden_at: None };
            if let Some(before) = self.loaded.state.file.replace(Box::new(file)) {
                applies = before.window != said;
            }
        }
        if applies {
            self.set_window(said);
        }
    }

    fn last_main(&mut self) -> Result<Option<Arc<Workflow>>> {
        self.loaded.state.last_main().map(|revision| self.definition(revision)).transpose()
    }

    fn with_kept_ids(
        &mut self,
        new: &Arc<Workflow>,
        numbering: Numbering,
    ) -> Result<Arc<Workflow>> {
        let old = self.last_main()?.unwrap_or_default();
        Ok(ids::keep_ids(new, numbering, &old, &self.loaded.state.triggers))
    }

    fn check_trigger_ids(&self, workflow: &Workflow) -> Result<()> {
        let attached =
            |id: &str| self.loaded.state.trigger(id).is_some_and(|state| state.attached.is_some());
        match workflow.triggers.iter().find(|trigger| attached(&trigger.id)) {
            Some(trigger) => conflict(format!(
                "an attached trigger already has the id `{}`; give the file's trigger another id, or delete the attached one",
                trigger.id
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn deploy(&mut self, version: Option<u32>, by: String) -> Result<()> {
        let target = match version {
            None => self.loaded.state.draft,
            Some(number) => {
                let known = Some(self.loaded.state.draft).filter(|draft| draft.version == version);
                let stored = self.store.revision_of(self.loaded.id, number)?;
                let missing = || Refusal::NotFound(format!("there is no version {number}"));
                let revision = known.map(|draft| draft.revision).or(stored).ok_or_else(missing)?;
                RevisionRef { revision, version }
            }
        };
        self.make_main(target, by)?;
        self.override_file(version.is_some());
        Ok(())
    }

    fn make_main(&mut self, mut target: RevisionRef, by: String) -> Result<()> {
        let stored = self.definition(target.revision)?;
        let workflow = self.with_kept_ids(&stored, Numbering::Stored)?;
        self.check_trigger_ids(&workflow)?;
        if !Arc::ptr_eq(&stored, &workflow) {
            target = self.renumber(target, workflow.clone())?;
        }
        let previous = self.last_main()?;
        let changed = previous.as_ref() != Some(&workflow);
        self.retime(self.now, |this| {
            let state = &mut this.loaded.state;
            let from = state.main.and_then(|main| main.version);
            if let Some(version) = target.version.filter(|version| Some(*version) != from) {
                this.effects.changes.push(Change::Restored { version, from, by: by.clone() });
            }
            let version = target.version.unwrap_or_else(|| {
                state.versions += 1;
                state.draft.version = Some(state.versions);
                this.effects.changes.push(Change::Versioned {
                    revision: target.revision,
                    version: state.versions,
                    by,
                });
                state.versions
            });
            (state.main, state.undeployed) =
                (Some(RevisionRef { version: Some(version), ..target }), None);
            for trigger in &workflow.triggers {
                this.register(&trigger.id);
            }
            for index in 0..this.loaded.state.triggers.len() {
                let trigger = &mut this.loaded.state.triggers[index];
                if changed && matches!(trigger.stopped, Some(StoppedStatus::Disabled(_))) {
                    trigger.reactivate();
                }
                let declared = workflow.triggers.iter().any(|declared| declared.id == trigger.id);
                if declared || trigger.attached.is_some() {
                    continue;
                }
                let said =
                    previous.iter().flat_map(|it| &it.triggers).find(|it| it.id == trigger.id);
                trigger.dropped = said.map(|said| ids::content(said)).or(trigger.dropped);
                if !std::mem::replace(&mut trigger.removed, true) {
                    this.cancel_waiting(index, Removal::Dropped)?;
                }
            }
            Ok(())
        })?;
        self.triggers_changed()
    }

    /// Copies a revision with other trigger ids, because earlier runs refer to the original. The
    /// draft is copied too, so that it stays the last revision.
    fn renumber(&mut self, target: RevisionRef, workflow: Arc<Workflow>) -> Result<RevisionRef> {
        let draft = self.loaded.state.draft.revision;
        let mut copies = vec![(target.revision, workflow)];
        if target.revision != draft {
            copies.push((draft, self.definition(draft)?));
        }
        for (to, (from, workflow)) in (draft + 1..).zip(copies) {
            self.loaded.state.draft.revision = to;
            self.loaded.load_definition(to, workflow.clone());
            self.effects.changes.push(Change::Copied { from, to, workflow });
        }
        Ok(RevisionRef { revision: draft + 1, ..target })
    }

    /// The position of the trigger with this id, which is added or brought back if need be.
    pub(super) fn register(&mut self, id: &str) -> usize {
        let state = &mut self.loaded.state;
        let index =
            state.triggers.iter().position(|trigger| trigger.id == id).unwrap_or_else(|| {
                state.last_key += 1;
                state.triggers.reserve_exact(1);
                state.triggers.push(TriggerState {
                    id: id.into(),
                    key: state.last_key,
                    history: crate::TriggerHistory::beginning(self.now),
                    ..Default::default()
                });
                state.triggers.len() - 1
            });
        let trigger = &mut state.triggers[index];
        (trigger.removed, trigger.dropped) = (false, None);
        index
    }

    pub(crate) fn undeploy(&mut self, by: &str) -> Result<()> {
        let missing = self.loaded.state.missing_file();
        self.undeploy_as_of(missing.map_or(self.now, |missing| missing.since), by)?;
        self.loaded.state.file.take_if(|file| file.missing.is_some());
        Ok(())
    }

    pub(super) fn undeploy_as_of(&mut self, at: Timestamp, by: &str) -> Result<()> {
        let why = Some("The workflow was undeployed.".to_owned());
        let pause = Pause { by: by.into(), why, since: self.now, until: None };
        self.retime(at, |this| {
            let state = &mut this.loaded.state;
            state.undeployed = state.main.take().map(|main| main.revision).or(state.undeployed);
            for index in 0..this.loaded.state.triggers.len() {
                let trigger = &mut this.loaded.state.triggers[index];
                match trigger.attached {
                    Some(_) => {
                        trigger.pause = trigger
                            .pause
                            .take()
                            .filter(|own| own.until.is_none())
                            .or(Some(pause.clone()))
                    }
                    None => trigger.removed = true,
                }
                this.cancel_waiting(index, Removal::Undeployed)?;
            }
            Ok(())
        })?;
        self.triggers_changed()
    }

    fn cancel_waiting(&mut self, index: usize, cause: Removal) -> Result<()> {
        let trigger = &mut self.loaded.state.triggers[index];
        trigger.backfill = None;
        let key = trigger.key;
        self.cancel_runs(key, cause)
    }

    pub(crate) fn delete(&mut self) -> Result<()> {
        self.loaded.state.why_undeletable().map_or(Ok(()), conflict)?;
        self.turn_requesters_away()?;
        self.loaded.state.deleting = true;
        self.continue_deletion()
    }
}

impl WorkflowState {
    /// Whether the draft has the text and the files of this [`Save::fingerprint`].
    pub fn has_draft(&self, fingerprint: u64) -> bool {
        self.exists() && self.fingerprint == fingerprint
    }

    /// Why deleting the workflow would be refused.
    pub fn why_undeletable(&self) -> Option<String> {
        if self.children > 0 {
            return Some(
                "runs of other workflows wait for runs of this one; cancel those first".into(),
            );
        }
        // The node that watched the file may be gone, so an undeployed workflow can be deleted too.
        let file = self.file.as_ref().filter(|it| it.missing.is_none() && self.main.is_some())?;
        let path = file.path.display();
        Some(format!(
            "this workflow comes from the watched file {path}; delete that file first, or undeploy it"
        ))
    }
}
