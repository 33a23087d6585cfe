//! The folder as the file system has it: which files have changed, and what they say.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use sexton_core::{Save, fingerprint};
use sexton_store::Settings;
use sexton_workflow::{Problems, yaml};
use tokio::sync::Notify;

use super::BY;
use super::copies::Text;
use crate::app;

#[derive(Default)]
pub struct File {
    /// Changes whenever the file does; `None` if it must be read again.
    pub stamp: Option<(u64, u64, i64, i64)>,
    pub deployed: Option<Text>,
    /// What has been said to be wrong with it.
    pub problem: Option<String>,
}

/// Of a file that has changed: its path, and its workflow unless its text is the one deployed.
pub type Reading = (PathBuf, Result<Option<Save>, String>);

/// Tells of changes under a folder, until it is dropped.
pub fn watch(folder: &Path, changed: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // Reading the files is an event too.
        if !event.is_ok_and(|event| event.kind.is_access()) {
            changed.notify_one();
        }
    })?;
    watcher.watch(folder, RecursiveMode::Recursive).map(|()| watcher)
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// Reads the files that have changed, and finds those that are gone. A folder that cannot be
/// listed is an error, never a sign that its files have vanished.
pub fn scan(
    folder: &Path,
    files: &mut BTreeMap<PathBuf, File>,
    settings: &Settings,
) -> Result<(Vec<Reading>, BTreeSet<PathBuf>), String> {
    let found = sexton_workflow::workflow_files(folder).map_err(|error| error.to_string())?;
    let mut gone: BTreeSet<_> = files.keys().cloned().collect();
    let mut readings = Vec::new();
    for path in found {
        gone.remove(&path);
        let file = files.entry(path.clone()).or_default();
        let stamp = path
            .metadata()
            .ok()
            .map(|meta| (meta.ino(), meta.len(), meta.ctime(), meta.ctime_nsec()));
        // What was wrong may have been mended elsewhere, by a new calendar or a freed name.
        if std::mem::replace(&mut file.stamp, stamp) != stamp || file.problem.is_some() {
            let reading = read(&path, file.deployed.as_ref().map(|(_, print)| *print), settings);
            readings.push((path, reading));
        }
    }
    gone.retain(|path| {
        !path.try_exists().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
    });
    Ok((readings, gone))
}

fn read(path: &Path, deployed: Option<u64>, settings: &Settings) -> Result<Option<Save>, String> {
    let words = |problems: Problems| problems.to_string();
    let bytes =
        std::fs::File::open(path).and_then(yaml::read_bytes).map_err(|error| error.to_string())?;
    let source = yaml::decode(&bytes).map_err(words)?;
    if deployed == Some(fingerprint(source.as_bytes())) {
        return Ok(None);
    }
    let document =
        sexton_workflow::read(&source, &app::context(settings, &stem(path))).map_err(words)?;
    for warning in &document.warnings {
        tracing::warn!(code = warning.code, "{}: {warning}", path.display());
    }
    Ok(Some(Save {
        workflow: Arc::new(document.workflow),
        source: source.into(),
        window: document.run_window,
        deploy: true,
        if_revision: None,
        file: Some(path.to_owned()),
        by: BY.into(),
    }))
}
