//! Holds a command to its sender's rights. The check is part of the decision, so it sees the
//! project that the workflow is in at that instant.

use crate::{Decision, Input, Permit, Refusal, Result, Save, WorkflowState, conflict};

impl Decision<'_> {
    pub(crate) fn check_permit(&mut self, permit: &Permit, input: &Input) -> Result<()> {
        if let Input::Save(save) = input {
            return self.check_save(permit, &save.workflow.project);
        }
        permit.require_for(&self.loaded.state)?;
        // Another version may be of another project, whose secrets it reads.
        let revision = match input {
            Input::Deploy { version: None, .. } => Some(self.loaded.state.draft.revision),
            Input::Deploy { version: Some(version), .. } => {
                self.store.revision_of(self.loaded.id, *version)?
            }
            Input::Rerun(run, repair) => {
                let run = self.take(*run)?;
                let chosen = self.revision_for(&run, repair.version);
                self.loaded.leave(run);
                Some(chosen?.revision)
            }
            _ => None,
        };
        match revision.map(|revision| self.definition(revision)).transpose()? {
            Some(version) if permit.require_in(&version.project).is_err() => {
                Err(Refusal::Forbidden(format!(
                    "that version belongs to the project `{}`, so this needs the role {} there too",
                    version.project, permit.least
                ))
                .into())
            }
            _ => Ok(()),
        }
    }

    fn check_save(&mut self, permit: &Permit, to: &str) -> Result<()> {
        let WorkflowState { name, project: from, draft, .. } = &self.loaded.state;
        let (name, from, draft) = (name.clone(), from.clone(), draft.revision);
        if draft == 0 || from == to {
            return Ok(permit.require_in(to)?);
        }
        if !permit.rights.sees(&from) {
            permit.require_in(to)?;
            return conflict(format!(
                "the name `{name}` is taken in another project; choose another name"
            ));
        }
        let moves = format!("this would move `{name}` from the project `{from}` to `{to}`");
        if permit.require_in(&from).and(permit.require_in(to)).is_err() {
            conflict(format!("{moves}, which needs the role editor in both"))
        } else if permit.may_move || self.definition(draft)?.project == to {
            Ok(())
        } else {
            conflict(format!("{moves}; if that is meant, add `--move`, or `?move=true` in the API"))
        }
    }

    /// A watched file may change its own workflow's project, and take over none of another project.
    pub(super) fn check_file_move(&self, save: &Save) -> Result<()> {
        let (state, to) = (&self.loaded.state, &save.workflow.project);
        let Some(path) = save.file.as_ref().filter(|_| state.exists()) else {
            return Ok(());
        };
        let is_own = state.file.as_ref().is_some_and(|it| it.path == *path || it.missing.is_some());
        if is_own || state.project == *to {
            return Ok(());
        }
        conflict(format!(
            "`{}` is a workflow of the project `{}`, and this file is of `{to}`; give it another `name`, or move that workflow first with `sexton deploy --move`",
            state.name, state.project
        ))
    }
}
