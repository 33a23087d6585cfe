//! How a project's commands are confined.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What an admin has allowed a project's commands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct Sandbox {
    /// None of its commands is confined.
    #[schema(required)]
    pub trusted: bool,
    /// The files and folders that its confined commands may also read.
    #[schema(value_type = Vec<String>, required)]
    pub read: Vec<PathBuf>,
    /// Those that they may also read and write.
    #[schema(value_type = Vec<String>, required)]
    pub write: Vec<PathBuf>,
    /// The user that all its commands run as.
    #[schema(required)]
    pub run_as: Option<String>,
}
