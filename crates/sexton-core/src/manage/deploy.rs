//! Drafts, versions and deploys.

use sexton_workflow::{Status, WindowEdit, Workflow};

use crate::{
    Change, Decision, Edition, Ending, Halt, LineId, Pause, Phase, Reason, Refusal, Result, Save,
    TriggerState, WatchedFile, conflict, fingerprint,
};

impl Decision<'_> {
    pub(crate) fn save(&mut self, save: Box<Save>) -> Result<()> {
        let draft = self.roster.state.draft;
        if save.if_revision.is_some_and(|revision| revision != draft.revision) {
            return Err(Refusal::Stale(draft.revision).into());
        }
        if save.deploy {
            self.check_trigger_ids(&save.workflow)?;
        }
        let print = fingerprint(save.source.as_bytes());
        self.save_window(&save, print);
        let deploy = save.deploy;
        let state = &mut self.roster.state;
        if print != state.fingerprint || draft.revision == 0 {
            let revision = draft.revision + 1;
            (state.draft, state.fingerprint) = (Edition { revision, version: None }, print);
            self.roster.load_definition(revision, save.workflow.clone());
            self.effects.changes.push(Change::Saved { revision, save });
        }
        if deploy { self.deploy(None) } else { self.triggers_changed() }
    }

    /// A watched file's window applies only when the file changes it, so that a live edit lasts.
    fn save_window(&mut self, save: &Save, fingerprint: u64) {
        let said = match &save.window {
            WindowEdit::Set(window) => Some(window.clone()),
            WindowEdit::Keep | WindowEdit::Remove => None,
        };
        let mut applies = !matches!(save.window, WindowEdit::Keep);
        if let Some(path) = save.file.clone() {
            let file = Box::new(WatchedFile { path, fingerprint, window: said.clone() });
            if let Some(before) = self.roster.state.file.replace(file) {
                applies = before.window != said;
            }
        }
        if applies {
            self.set_window(said);
        }
    }

    fn check_trigger_ids(&self, workflow: &Workflow) -> Result<()> {
        let attached =
            |id: &str| self.roster.state.trigger(id).is_some_and(|state| state.attached.is_some());
        match workflow.triggers.iter().find(|trigger| attached(&trigger.id)) {
            Some(trigger) => conflict(format!(
                "an attached trigger already has the id `{}`; give the file's trigger another id, or delete the attached one",
                trigger.id
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn deploy(&mut self, version: Option<u32>) -> Result<()> {
        let edition = match version {
            None => self.roster.state.draft,
            Some(number) => {
                let known = Some(self.roster.state.draft).filter(|draft| draft.version == version);
                let stored = self.archive.revision_of(self.roster.id, number)?;
                let missing = || Refusal::NotFound(format!("there is no version {number}"));
                let revision = stored.or(known.map(|draft| draft.revision)).ok_or_else(missing)?;
                Edition { revision, version }
            }
        };
        let workflow = self.definition(edition.revision)?;
        self.check_trigger_ids(&workflow)?;
        let state = &self.roster.state;
        let previous = state.main.map_or(state.undeployed, |main| Some(main.revision));
        let changed = match previous {
            Some(revision) => self.definition(revision)? != workflow,
            None => true,
        };
        self.retime(self.now, |this| {
            let state = &mut this.roster.state;
            let version = edition.version.unwrap_or_else(|| {
                state.versions += 1;
                state.draft.version = Some(state.versions);
                this.effects.changes.push(Change::Versioned {
                    revision: edition.revision,
                    version: state.versions,
                });
                state.versions
            });
            (state.main, state.undeployed) =
                (Some(Edition { version: Some(version), ..edition }), None);
            for trigger in &workflow.triggers {
                this.register(&trigger.id);
            }
            for index in 0..this.roster.state.triggers.len() {
                let trigger = &mut this.roster.state.triggers[index];
                if changed && matches!(trigger.halt, Some(Halt::Disabled(_))) {
                    trigger.reactivate();
                }
                let declared = workflow.triggers.iter().any(|declared| declared.id == trigger.id);
                if !declared && trigger.attached.is_none() && !trigger.removed {
                    trigger.removed = true;
                    this.cancel_waiting(index, "Its trigger was dropped from the workflow.")?;
                }
            }
            Ok(())
        })?;
        self.triggers_changed()
    }

    /// The position of the trigger with this id, which is added or brought back if need be.
    pub(super) fn register(&mut self, id: &str) -> usize {
        let state = &mut self.roster.state;
        let index =
            state.triggers.iter().position(|trigger| trigger.id == id).unwrap_or_else(|| {
                state.last_key += 1;
                state.triggers.reserve_exact(1);
                state.triggers.push(TriggerState {
                    id: id.into(),
                    key: state.last_key,
                    past: crate::Past::beginning(self.now),
                    ..Default::default()
                });
                state.triggers.len() - 1
            });
        state.triggers[index].removed = false;
        index
    }

    pub(crate) fn undeploy(&mut self, by: &str) -> Result<()> {
        let why = Some("The workflow was undeployed.".to_owned());
        let pause = Pause { by: by.into(), why, since: self.now, until: None };
        self.retime(self.now, |this| {
            let state = &mut this.roster.state;
            state.undeployed = state.main.take().map(|main| main.revision).or(state.undeployed);
            for index in 0..this.roster.state.triggers.len() {
                let trigger = &mut this.roster.state.triggers[index];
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
                this.cancel_waiting(index, "The workflow was undeployed.")?;
            }
            Ok(())
        })?;
        self.triggers_changed()
    }

    pub(crate) fn unwatch(&mut self) -> Result<()> {
        match self.roster.state.file.take() {
            Some(_) => self.undeploy("the watched folder"),
            None => Ok(()),
        }
    }

    fn cancel_waiting(&mut self, index: usize, message: &str) -> Result<()> {
        let trigger = &mut self.roster.state.triggers[index];
        trigger.backfill = None;
        let ending = Ending::new(Status::Canceled, Reason::Undeployed, message);
        for line in LineId::all_of(trigger.key) {
            for id in self.runs_in(line, &Phase::UNSTARTED)? {
                self.change(id, |this, run| this.end(run, Some(ending.clone())))?;
            }
        }
        Ok(())
    }

    pub(crate) fn delete(&mut self) -> Result<()> {
        // No node may have the file any more, so undeploying is a way out too.
        let state = &self.roster.state;
        if let (Some(file), Some(_)) = (&state.file, state.main) {
            let path = file.path.display();
            return conflict(format!(
                "this workflow comes from the watched file {path}; delete that file first, or undeploy it"
            ));
        }
        for line in self.roster.state.lines.keys().copied().collect::<Vec<_>>() {
            self.discard(line, &Phase::STARTED)?;
        }
        self.leave_wait_list()?;
        // Its waiting runs hold nothing, and go with its history.
        self.roster.state.draft = Edition::default();
        Ok(())
    }

    /// Ends runs whose records are about to be deleted, without waiting for their steps.
    pub(super) fn discard(&mut self, line: LineId, phases: &[Phase]) -> Result<()> {
        let notices = self.effects.notices.len();
        let ending = Ending::new(Status::Canceled, Reason::Canceled, "It was deleted.");
        for id in self.runs_in(line, phases)? {
            self.change(id, |this, run| {
                this.stop(run, ending.clone())?;
                this.abandon_steps(run)?;
                run.stopping.take().map_or(Ok(()), |ending| this.end(run, Some(ending)))
            })?;
        }
        self.effects.notices.truncate(notices);
        Ok(())
    }
}
