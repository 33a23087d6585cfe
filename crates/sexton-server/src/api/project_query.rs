//! The `project` parameter of a secret, a variable or an allowance.

use serde::Deserialize;
use sexton_workflow::{Named, Problem, Problems};
use utoipa::IntoParams;

use super::Caller;
use crate::error::Error;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct ProjectQuery {
    /// The project. Without it, the setting is for the whole installation.
    project: Option<String>,
}

impl ProjectQuery {
    /// Returns the project, and the caller with that project added to the audit log's subject.
    /// It refuses a caller who lacks the route's role there.
    pub(super) fn read(&self, caller: Caller) -> Result<(Option<String>, Caller), Error> {
        let Some(project) = &self.project else {
            return caller.require_everywhere().map(|()| (None, caller));
        };
        let named = |problem| Problems::from(Problem { path: "project".into(), ..problem });
        let project = Named::Project.check(project).map_err(named)?;
        let subject = format!("{}?project={project}", caller.audit_entry().subject);
        let caller = caller.in_project(&project)?.about(subject);
        Ok((Some(project), caller))
    }
}
