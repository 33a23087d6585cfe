//! Keeps nodes with different copies of a watched folder from undoing each other's deploys.
//!
//! A text that the installation has never had is deployed by whichever node sees it first. To bring
//! an earlier text back, or to undeploy, a node must have seen its own copy hold the deployed text
//! and then change. So a copy that lags, or lacks a file, changes nothing. What its copy said is
//! kept in the node's data folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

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

/// What the files of a node's copy said at the last look.
#[derive(Clone, Default, PartialEq)]
pub struct LastLook {
    pub present: Said,
    /// Those that have gone missing lately.
    pub gone: Said,
}

pub struct Memory {
    /// For the present files, and for those that are gone.
    paths: [PathBuf; 2],
    /// `None` until the first look at this copy is over.
    pub last: Option<Arc<LastLook>>,
}

impl Memory {
    /// Without its files, a node only takes the more careful course.
    pub fn open(data: &Path, installation: &str) -> Self {
        let paths = ["", "-gone"].map(|end| data.join(format!("folder-{installation}{end}.json")));
        let read = |path| serde_json::from_slice::<Said>(&std::fs::read(path).ok()?).ok();
        let gone = read(&paths[1]).unwrap_or_default();
        let last = read(&paths[0]).map(|present| Arc::new(LastLook { present, gone }));
        Self { paths, last }
    }

    pub fn keep(&mut self, look: LastLook) -> std::io::Result<()> {
        if Some(&look) == self.last.as_deref() {
            return Ok(());
        }
        let look = self.last.insert(Arc::new(look));
        crate::data::write_private(&self.paths[1], &serde_json::to_vec(&look.gone)?)?;
        crate::data::write_private(&self.paths[0], &serde_json::to_vec(&look.present)?)
    }
}

/// What to do with a text that is new to this copy, which said `before` until now.
pub fn judge(db: &mut Db, save: &Save, before: Option<&LastLook>) -> Result<Verdict> {
    let name = &save.workflow.name;
    let Some(stored) = db.workflow(name)? else { return Ok(Verdict::Deploy(0)) };
    let deploy = Verdict::Deploy(stored.state.draft.revision);
    let may_go_back = match &stored.state.file {
        Some(file) => {
            let deployed = (name.clone(), file.fingerprint);
            if file.fingerprint == fingerprint(save.source.as_bytes()) {
                let moved = before.and_then(|it| it.present.get(&file.path)) == Some(&deployed);
                return Ok(if moved || file.missing.is_some() {
                    deploy
                } else {
                    Verdict::Deployed
                });
            }
            before.is_some_and(|it| {
                it.present.values().chain(it.gone.values()).any(|said| *said == deployed)
            })
        }
        // It was made through the API, or its file has been seen to come back.
        None => {
            stored.state.main.is_some()
                || before.is_some_and(|it| it.present.values().all(|(own, _)| own != name))
        }
    };
    Ok(if may_go_back || !db.has_had(stored.id, &save.source)? { deploy } else { Verdict::Stale })
}
