//! Who asked for a change, once they have been authenticated, and what they may do.

use std::sync::Arc;

use sexton_core::{Input, Permit, Refusal, RunId};
use sexton_store::{AuditEntry, Db};
use sexton_workflow::{Projects, Rights, Role, stored_name};

use super::Presented;
use crate::error::{Error, ErrorKind};

#[derive(Clone, Debug)]
pub struct Caller {
    /// A person's name, or `token:` followed by a token's name.
    pub name: String,
    /// Their rights, and the role that the route needs.
    pub permit: Permit,
    /// Set for a person who has signed in; `None` for a token.
    pub(crate) session: Option<Session>,
    /// None for the server's own token, which is not in the database.
    pub(crate) presented: Option<Presented>,
    /// The route, such as `POST /runs/{id}/cancel`.
    pub(crate) action: String,
    /// The path that was asked for.
    pub(crate) subject: String,
    pub(crate) place: Option<Place>,
}

#[derive(Clone, Copy, Debug)]
pub struct Session {
    pub id: i64,
    pub person: i64,
}

/// What a request is about, if that belongs to a project.
#[derive(Clone, Debug)]
pub enum Place {
    Workflow(String),
    Run(RunId),
    Project(String),
}

impl Place {
    /// `None` if it does not exist.
    pub fn project(&self, db: &mut Db) -> Result<Option<String>, Error> {
        Ok(match self {
            Self::Workflow(name) => db.projects_of(&[name])?.into_values().next(),
            Self::Run(id) => db.projects_of_runs(&[*id])?.into_values().next(),
            Self::Project(name) => Some(name.clone()),
        })
    }

    /// Checks the role in its project. What may not be seen is refused like what does not exist.
    pub fn require(&self, db: &mut Db, permit: &Permit) -> Result<(), Error> {
        let project = self.project(db)?.filter(|project| permit.rights.sees(project));
        Ok(match (self, project) {
            (_, Some(project)) => permit.require_in(&project),
            (Self::Project(name), None) => permit.require_in(name),
            (Self::Workflow(name), None) => Err(Refusal::no_workflow(name)),
            (Self::Run(id), None) => Err(Refusal::NotFound(format!("there is no run {id}"))),
        }?)
    }
}

impl Caller {
    pub fn rights(&self) -> &Arc<Rights> {
        &self.permit.rights
    }

    /// The projects in which they have the role that the route needs.
    pub fn projects(&self) -> Projects {
        self.rights().projects(self.permit.least)
    }

    /// The same, narrowed to the project that a query names.
    pub fn projects_within(&self, named: Option<&str>) -> Projects {
        self.projects().and(&Projects::named(named.map(stored_name).as_deref()))
    }

    /// Whether they have the route's role in any of these projects, or for the whole installation.
    pub fn has_any_of(&self, projects: &Projects) -> bool {
        let own = self.projects();
        own.is_all() || !projects.and(&own).is_empty()
    }

    /// Refuses them unless they have the route's role for the whole installation.
    pub fn require_everywhere(&self) -> Result<(), Error> {
        let (name, rights, least) = (&self.name, self.rights(), self.permit.least);
        let detail = match rights.grants.is_empty() {
            _ if rights.role >= least => return Ok(()),
            true => format!("this needs the role {least}, and {name} has the role {rights}"),
            false => format!(
                "this needs the role {least} for the whole installation, and {name} is {rights}"
            ),
        };
        Err(Error::new(ErrorKind::Forbidden, detail))
    }

    /// Returns the caller, as acting in a project in which they have the route's role.
    pub fn in_project(&self, project: &str) -> Result<Self, Error> {
        self.permit.require_in(project)?;
        Ok(Self { place: Some(Place::Project(project.into())), ..self.clone() })
    }

    /// Has the decision that takes a command check their rights.
    pub fn permitted(&self, input: Input) -> Input {
        if self.rights().role >= self.permit.least && !matches!(input.inner(), Input::Save(_)) {
            return input;
        }
        Input::Permitted(self.permit.clone(), Box::new(input))
    }

    /// What a version or a trigger that they save keeps of their rights.
    pub fn saves_with(&self) -> Option<Arc<Rights>> {
        Some(self.rights().clone()).filter(|rights| rights.role < Role::Admin)
    }

    pub fn audit_entry(&self) -> AuditEntry {
        AuditEntry {
            actor: self.name.clone(),
            action: self.action.clone(),
            subject: self.subject.clone(),
        }
    }

    /// Returns the caller with another subject for the audit log, for a change that the request's
    /// path does not name.
    pub fn about(&self, subject: String) -> Self {
        Self { subject, ..self.clone() }
    }
}
