//! The variables that each project's templates see. They are not encrypted, but are cached and
//! reloaded with the vault, so that a step needs no read for them.

use std::collections::BTreeMap;
use std::sync::Arc;

use sexton_store::Variable;
use sexton_workflow::Variables;

#[derive(Default)]
pub struct ProjectVariables {
    installation: Variables,
    /// Each project's own variables, laid over the installation's.
    by_project: BTreeMap<String, Variables>,
}

impl ProjectVariables {
    pub fn new(mut stored: Vec<Variable>) -> Self {
        // The installation's come first, so that each project starts from all of them.
        stored.sort_by_key(|variable| variable.project.is_some());
        let Self { mut installation, mut by_project } = Self::default();
        for Variable { name, project, value, .. } in stored {
            let variables = match project {
                Some(project) => by_project.entry(project).or_insert_with(|| installation.clone()),
                None => &mut installation,
            };
            Arc::make_mut(variables).insert(name, value.into());
        }
        Self { installation, by_project }
    }

    pub fn of(&self, project: &str) -> Variables {
        self.by_project.get(project).unwrap_or(&self.installation).clone()
    }
}
