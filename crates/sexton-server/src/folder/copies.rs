//! Keeps nodes with different copies of a watched folder from undoing each other's deploys.
//!
//! A text that the installation has never had is deployed by whichever node sees it first. To bring
//! an earlier text back, or to undeploy, a node must have seen its own copy hold the deployed text
//! and then change. So a copy that lags, or lacks a file, changes nothing. What its copy said is
//! kept in the node's data folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sexton_core::{Save, fingerprint};
use sexton_store::{Db, Result};

/// The name of a file's workflow, and the fingerprint of its text.
pub type Text = (String, u64);
/// By file.
pub type Said = BTreeMap<PathBuf, Text>;

pub enum Verdict {
    /// With the revision that it was judged against, so that of two nodes only one deploys.
    Deploy(u32),
    /// Another node has.
    Deployed,
    Stale,
}

pub struct Memory {
    path: PathBuf,
    /// `None` until the first look at this copy is over.
    pub said: Option<Said>,
}

impl Memory {
    /// Without its file, a node only takes the more careful course.
    pub fn open(data: &Path, installation: &str) -> Self {
        let path = data.join(format!("folder-{installation}.json"));
        let said = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { path, said }
    }

    pub fn keep(&mut self, said: Said) -> std::io::Result<()> {
        if Some(&said) == self.said.as_ref() {
            return Ok(());
        }
        self.said = Some(said);
        crate::data::write_private(&self.path, &serde_json::to_vec(&self.said)?)
    }
}

/// What to do with a text that is new to this copy, which said `before` until now.
pub fn judge(db: &mut Db, save: &Save, before: Option<&Said>) -> Result<Verdict> {
    let name = &save.workflow.name;
    let Some(stored) = db.workflow(name)? else { return Ok(Verdict::Deploy(0)) };
    let deploy = Verdict::Deploy(stored.state.draft.revision);
    let may_go_back = match &stored.state.file {
        Some(file) => {
            let deployed = (name.clone(), file.fingerprint);
            if file.fingerprint == fingerprint(save.source.as_bytes()) {
                let moved = before.and_then(|said| said.get(&file.path)) == Some(&deployed);
                return Ok(if moved { deploy } else { Verdict::Deployed });
            }
            before.is_some_and(|said| said.values().any(|said| *said == deployed))
        }
        // It was made through the API, or its file has been seen to come back.
        None => {
            stored.state.main.is_some()
                || before.is_some_and(|said| said.values().all(|(own, _)| own != name))
        }
    };
    Ok(if may_go_back || !db.has_had(stored.id, &save.source)? { deploy } else { Verdict::Stale })
}

/// Whether a text that has vanished from this copy is the one that is deployed.
pub fn is_deployed(db: &mut Db, (name, print): &Text) -> Result<bool> {
    let file = db.workflow(name)?.and_then(|stored| stored.state.file);
    Ok(file.is_some_and(|file| file.fingerprint == *print))
}
