//! What the sender of a command may do.

use std::sync::Arc;

use sexton_workflow::{Rights, Role, Workflow};

use crate::{Refusal, WorkflowState};

/// A sender's rights, and the role that their request needs.
#[derive(Clone, Debug)]
pub struct Permit {
    pub rights: Arc<Rights>,
    pub least: Role,
    /// A save may move the workflow to another project.
    pub may_move: bool,
}

impl Permit {
    /// A project that the sender may not see is not found, whether or not it exists.
    pub fn require_in(&self, project: &str) -> Result<(), Refusal> {
        match self.rights.role_in(project) {
            role if role >= self.least => Ok(()),
            Role::None if project == Workflow::DEFAULT_PROJECT => Err(Refusal::NotFound(format!(
                "you have no role in the project `{project}`, where a workflow is unless it has a `project`"
            ))),
            Role::None => {
                Err(Refusal::NotFound(format!("you have no role in a project named `{project}`")))
            }
            role => Err(Refusal::Forbidden(format!(
                "this needs the role {} in the project `{project}`, where you have the role {role}",
                self.least
            ))),
        }
    }

    /// A workflow that the sender may not see is refused like one that does not exist.
    pub fn require_for(&self, state: &WorkflowState) -> Result<(), Refusal> {
        match self.rights.sees(&state.project) {
            true => self.require_in(&state.project),
            false => Err(Refusal::no_workflow(&state.name)),
        }
    }
}
