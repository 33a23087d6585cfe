//! The watched file that a workflow came from, and what it means when that file is missing.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sexton_time::Window;
use sexton_workflow::is_default;
use utoipa::ToSchema;

use crate::{WorkflowState, after, earlier};

/// How long a file may be missing before its workflow is undeployed.
pub const MISSING_FILE_GRACE: SignedDuration = SignedDuration::from_mins(10);

/// How long a file can be missing before the watcher notices.
const UNNOTICED: SignedDuration = SignedDuration::from_mins(1);

/// The file in a watched folder that a workflow came from, and what it said last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WatchedFile {
    pub path: PathBuf,
    pub fingerprint: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) window: Option<Window>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub missing: Option<MissingFile>,
    /// When something other than this text was last deployed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) overridden_at: Option<Timestamp>,
}

/// A watched file that is gone. Its workflow starts no runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MissingFile {
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// When the workflow is undeployed. Null while the whole folder is empty or missing.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
}

impl WatchedFile {
    /// When somebody deployed a version in place of the missing file. That version keeps running.
    fn taken_over_at(&self) -> Option<Timestamp> {
        let since = self.missing?.since;
        self.overridden_at.filter(|at| *at >= after(since, -UNNOTICED))
    }
}

impl WorkflowState {
    /// Set while the workflow starts no runs because its file is missing.
    pub fn missing_file(&self) -> Option<MissingFile> {
        let file =
            self.file.as_ref().filter(|it| self.main.is_some() && it.taken_over_at().is_none());
        file?.missing
    }

    /// The working folder of the workflow's commands.
    pub(crate) fn folder(&self) -> Option<PathBuf> {
        Some(self.file.as_ref().filter(|it| it.taken_over_at().is_none())?.path.parent()?.into())
    }

    /// When the workflow stops waiting for its missing file.
    pub(crate) fn grace_ends(&self) -> Option<Timestamp> {
        let file = self.file.as_ref()?;
        earlier(file.missing?.until, file.taken_over_at().map(|at| after(at, MISSING_FILE_GRACE)))
    }
}
