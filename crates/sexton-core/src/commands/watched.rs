//! A workflow whose watched file is missing.
//!
//! Files go missing for a moment whenever a folder is replaced, so the workflow is only suspended,
//! as if the server were down: its cursors stay where they are, and its waiting runs wait. If the
//! file comes back, it goes on from there. It is undeployed only when the grace period is over.

use jiff::SignedDuration;
use sexton_workflow::{Trigger, TriggerKind};

use crate::{
    Absence, Decision, MISSING_FILE_GRACE, MissingFile, NoticeKind, Phase, Result, Save,
    WatchedFile, WorkflowState, after, conflict,
};

/// Webhook deliveries are accepted this long after the file goes, as not every sender retries.
const STILL_ACCEPTING: SignedDuration = SignedDuration::from_secs(2);

impl WorkflowState {
    /// How many runs an undeploy would cancel, and how many attached triggers it would pause.
    fn at_stake(&self) -> (u32, usize) {
        let waiting = {
            let triggered = self.queues.iter().filter(|(id, _)| !id.is_submitted());
            triggered.map(|(_, queue)| queue.count(&Phase::UNSTARTED)).sum()
        };
        (waiting, self.triggers.iter().filter(|it| it.attached.is_some() && it.is_active()).count())
    }
}

impl Decision<'_> {
    /// The workflow's file, if it has this text. Another node may have saved a newer text since.
    fn file_with(&mut self, fingerprint: u64) -> Result<&mut WatchedFile> {
        match self.loaded.state.file.as_deref_mut() {
            Some(file) if file.fingerprint == fingerprint => Ok(file),
            _ => conflict("the workflow no longer comes from that text"),
        }
    }

    pub(crate) fn file_gone(&mut self, fingerprint: u64, absence: Absence) -> Result<()> {
        let (now, is_harmless) = (self.now, self.loaded.state.at_stake() == (0, 0));
        let file = self.file_with(fingerprint)?;
        let until = match absence {
            Absence::WithFolder => None,
            Absence::Renamed if is_harmless => Some(now),
            Absence::Removed | Absence::Renamed => file
                .missing
                .and_then(|missing| missing.until)
                .or(Some(after(now, MISSING_FILE_GRACE))),
        };
        let since = file.missing.map_or(now, |missing| missing.since);
        file.missing = Some(MissingFile { since, until });
        if until == Some(now) { self.end_grace() } else { Ok(()) }
    }

    pub(crate) fn file_back(&mut self, fingerprint: u64) -> Result<()> {
        self.file_with(fingerprint).map(|file| file.missing = None)
    }

    /// A file that has moved or come back with the same text is no change, so a roll back lasts.
    /// Returns whether this save is such a file.
    pub(super) fn file_found(&mut self, save: &Save, fingerprint: u64) -> bool {
        let (Some(path), Ok(file)) = (&save.file, self.file_with(fingerprint)) else {
            return false;
        };
        (file.path, file.missing) = (path.clone(), None);
        true
    }

    /// Notes a deploy that does not come from the file.
    pub(super) fn override_file(&mut self, is_roll_back: bool) {
        let file = self.loaded.state.file.as_mut();
        if let Some(file) = file.filter(|file| !is_roll_back || file.missing.is_some()) {
            file.overridden_at = Some(self.now);
        }
    }

    /// Undeploys a workflow whose file has not come back in time.
    pub(crate) fn end_grace(&mut self) -> Result<()> {
        let state = &self.loaded.state;
        if state.grace_ends().is_none_or(|ends| self.now < ends) {
            return Ok(());
        }
        if let (Some(missing), Some(file)) = (state.missing_file(), &state.file) {
            let (runs, triggers) = state.at_stake();
            if (runs, triggers) != (0, 0) {
                let body = format!(
                    "{} has not defined it since {:.0}. Waiting runs canceled: {runs}. Attached triggers paused: {triggers}.",
                    file.path.display(),
                    missing.since
                );
                self.notify(NoticeKind::Workflow, None, None, "has been undeployed", body);
            }
            // As of when the file went, so that the slots since are not reported as missed.
            self.undeploy_as_of(missing.since, "the watched folder")?;
        }
        self.loaded.state.file = None;
        Ok(())
    }

    /// Refuses a webhook's delivery while the file is missing, as its sender can try again. An
    /// `after` trigger's run would be lost, so it is accepted and waits.
    pub(super) fn check_file_for(&self, trigger: &Trigger) -> Result<()> {
        match (self.loaded.state.missing_file(), &trigger.kind) {
            (Some(missing), TriggerKind::Webhook(_))
                if self.now >= after(missing.since, STILL_ACCEPTING) =>
            {
                conflict("the workflow's file is missing")
            }
            _ => Ok(()),
        }
    }
}
