//! Keeps nodes with different copies of a watched folder from undoing each other's deploys.
//!
//! A text that the installation has never had is deployed by whichever node sees it first. To bring
//! an earlier text back, or to undeploy, a node must have seen its own copy hold the deployed text
//! and then change. So a copy that lags, or lacks a file, changes nothing. Each node records its
//! last scan in its data folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sexton_core::Save;
use sexton_store::{Db, Result};

/// Identifies a file's text: its workflow's name, and a fingerprint that covers its `files` too.
pub type TextId = (String, u64);
/// The text of each file.
pub type FileTexts = BTreeMap<PathBuf, TextId>;

/// What to do with a text that is new in this node's copy.
pub enum DeployChoice {
    /// Deploy if the workflow is still at this revision, so that only one of two racing nodes does.
    Deploy(u32),
    /// Another node has deployed this text.
    Deployed,
    /// It is an earlier text, and this copy may only be lagging.
    Stale,
}

/// The texts in this node's copy of the folder, as of the last scan.
#[derive(Clone, Default, PartialEq)]
pub struct LastScan {
    pub present: FileTexts,
    /// The files that have gone missing lately.
    pub gone: FileTexts,
}

pub struct ScanRecord {
    /// Where the record is stored: one file for `present`, and one for `gone`.
    paths: [PathBuf; 2],
    /// `None` until the first scan of this copy has finished.
    pub last: Option<Arc<LastScan>>,
}

impl ScanRecord {
    /// Reads the record. If it is lost, the node only becomes more careful: it brings no earlier
    /// text back.
    pub fn open(data: &Path, installation: &str) -> Self {
        let paths = ["", "-gone"].map(|end| data.join(format!("folder-{installation}{end}.json")));
        let read = |path| serde_json::from_slice::<FileTexts>(&std::fs::read(path).ok()?).ok();
        let gone = read(&paths[1]).unwrap_or_default();
        let last = read(&paths[0]).map(|present| Arc::new(LastScan { present, gone }));
        Self { paths, last }
    }

    pub fn keep(&mut self, scan: LastScan) -> std::io::Result<()> {
        if Some(&scan) == self.last.as_deref() {
            return Ok(());
        }
        let scan = self.last.insert(Arc::new(scan));
        crate::data::write_private(&self.paths[1], &serde_json::to_vec(&scan.gone)?)?;
        crate::data::write_private(&self.paths[0], &serde_json::to_vec(&scan.present)?)
    }
}

/// Decides whether to deploy a text that is new in this node's copy. `before` is the previous scan.
pub fn judge(db: &mut Db, save: &Save, before: Option<&LastScan>) -> Result<DeployChoice> {
    let name = &save.workflow.name;
    let Some(stored) = db.workflow(name)? else { return Ok(DeployChoice::Deploy(0)) };
    let deploy = DeployChoice::Deploy(stored.state.draft.revision);
    let may_go_back = match &stored.state.file {
        Some(file) => {
            let deployed = (name.clone(), file.fingerprint);
            if file.fingerprint == save.fingerprint() {
                let moved = before.and_then(|it| it.present.get(&file.path)) == Some(&deployed);
                return Ok(if moved || file.missing.is_some() {
                    deploy
                } else {
                    DeployChoice::Deployed
                });
            }
            before.is_some_and(|it| {
                it.present.values().chain(it.gone.values()).any(|text| *text == deployed)
            })
        }
        // No file owns the workflow: it was made through the API, or it was undeployed and this
        // node has seen its file come back.
        None => {
            stored.state.main.is_some()
                || before.is_some_and(|it| it.present.values().all(|(own, _)| own != name))
        }
    };
    Ok(if may_go_back || !db.has_had(stored.id, save)? { deploy } else { DeployChoice::Stale })
}
