//! Who may do what in which project. Every such question is answered by [`Rights`].

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Named, Trigger, Workflow};

/// Each role may do whatever those before it may.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Role {
    #[default]
    None,
    Viewer,
    Operator,
    Editor,
    Admin,
}

/// A role in each of some projects.
pub type Grants = BTreeMap<String, Role>;

/// The roles of a person or a token.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rights {
    /// The role for the installation, and so the least in every project.
    pub role: Role,
    pub grants: Grants,
}

impl From<Role> for Rights {
    fn from(role: Role) -> Self {
        Self { role, grants: Grants::new() }
    }
}

impl Rights {
    pub fn role_in(&self, project: &str) -> Role {
        self.grants.get(project).map_or(self.role, |granted| self.role.max(*granted))
    }

    pub fn sees(&self, project: &str) -> bool {
        self.role_in(project) >= Role::Viewer
    }

    /// The highest role in any project.
    pub fn highest(&self) -> Role {
        self.grants.values().copied().fold(self.role, Role::max)
    }

    /// The projects in which the role is at least `least`.
    pub fn projects(&self, least: Role) -> Projects {
        let granted = self.grants.iter().filter(|(_, role)| **role >= least);
        Projects((self.role < least).then(|| granted.map(|(name, _)| name.clone()).collect()))
    }
}

/// As in `viewer, editor in ai`.
impl std::fmt::Display for Rights {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let own = (self.role > Role::None || self.grants.is_empty()).then(|| self.role.to_string());
        let granted = self.grants.iter().map(|(project, role)| format!("{role} in {project}"));
        f.write_str(&Vec::from_iter(own.into_iter().chain(granted)).join(", "))
    }
}

/// Some projects, or by default all of them. It is written as a list of names, or null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Option<Vec<String>>")]
pub struct Projects(Option<BTreeSet<String>>);

impl TryFrom<Option<Vec<String>>> for Projects {
    type Error = String;

    fn try_from(typed: Option<Vec<String>>) -> Result<Self, String> {
        let name = |typed: &String| Named::Project.check(typed).map_err(|it| it.message);
        typed.map(|typed| typed.iter().map(name).collect()).transpose().map(Self)
    }
}

impl Projects {
    pub const ALL: Self = Self(None);

    /// One project, or with `None` all.
    pub fn named(project: Option<&str>) -> Self {
        Self(project.map(|project| [project.to_owned()].into()))
    }

    pub fn is_all(&self) -> bool {
        self.0.is_none()
    }

    pub fn is_empty(&self) -> bool {
        self.0.as_ref().is_some_and(BTreeSet::is_empty)
    }

    /// `None` for all projects.
    pub fn names(&self) -> Option<&BTreeSet<String>> {
        self.0.as_ref()
    }

    pub fn contains(&self, project: &str) -> bool {
        self.0.as_ref().is_none_or(|names| names.contains(project))
    }

    /// Those that are in both.
    pub fn and(&self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (Some(own), Some(others)) => Self(Some(own & others)),
            (own, others) => Self(own.as_ref().or(others.as_ref()).cloned()),
        }
    }
}

impl Workflow {
    /// The project of a workflow that names none.
    pub const DEFAULT_PROJECT: &str = "default";

    /// The projects whose workflows this version may follow or wait for (`Viewer`), or call
    /// (`Operator`).
    pub fn reach(&self, least: Role) -> Projects {
        self.saved_with.as_ref().map_or(Projects::ALL, |rights| rights.projects(least))
    }

    /// Whether this version's commands, or those of a probe, come from an admin or a watched file.
    pub fn is_trusted(&self, monitor: Option<&Trigger>) -> bool {
        self.saved_with.is_none() && monitor.is_none_or(|monitor| monitor.saved_with.is_none())
    }

    /// Whether this version may do anything that `other` may not.
    pub fn exceeds(&self, other: &Self) -> bool {
        let reaches_further = |role| self.reach(role).and(&other.reach(role)) != self.reach(role);
        (self.is_trusted(None) && !other.is_trusted(None))
            || [Role::Viewer, Role::Operator].into_iter().any(reaches_further)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_higher_of_the_two_roles_counts() {
        let grants = [("ai".into(), Role::Editor), ("hr".into(), Role::Viewer)].into();
        let rights = Rights { role: Role::Operator, grants };
        let roles = ["ai", "hr", "other"].map(|project| rights.role_in(project));
        assert_eq!(roles, [Role::Editor, Role::Operator, Role::Operator]);
        assert_eq!(rights.projects(Role::Operator), Projects::ALL);
        assert_eq!(rights.projects(Role::Editor), Projects::named(Some("ai")));
        assert!(rights.projects(Role::Admin).is_empty());
        assert_eq!(rights.to_string(), "operator, editor in ai, viewer in hr");
    }
}
