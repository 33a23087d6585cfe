//! Which files in a folder are workflows.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use crate::read::keys;
use crate::yaml::{self, Node};

/// The contents of a folder, including its subfolders and the folders that it links to.
#[derive(Debug, Default)]
pub struct Listing {
    /// The files with a workflow's extension, sorted by path.
    pub files: Vec<PathBuf>,
    /// Every symbolic link, including broken ones.
    pub links: Vec<PathBuf>,
    /// The folders that could not be listed.
    pub unreadable: Vec<(PathBuf, io::Error)>,
}

impl Listing {
    /// Lists `folder`. Calls `enter` with the real path of each folder before listing it.
    pub fn of(folder: &Path, mut enter: impl FnMut(&Path)) -> io::Result<Self> {
        let root = folder.canonicalize()?;
        let (mut listing, mut seen) = (Self::default(), HashSet::new());
        // Links go to the back of the queue, so that a folder that is also linked to is listed
        // under its own path.
        let mut folders = VecDeque::from([folder.to_owned()]);
        while let Some(next) = folders.pop_front() {
            let listed = next.canonicalize().and_then(|real| {
                let is_above = real != root && root.starts_with(&real);
                if is_above || !seen.insert(real.clone()) {
                    return Ok(());
                }
                enter(&real);
                listing.add(&next, &mut folders)
            });
            match listed {
                Err(error) if next == folder => return Err(error),
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    listing.unreadable.push((next, error));
                }
                _ => {}
            }
        }
        listing.files.sort();
        Ok(listing)
    }

    fn add(&mut self, folder: &Path, folders: &mut VecDeque<PathBuf>) -> io::Result<()> {
        let mut entries = folder.read_dir()?.collect::<io::Result<Vec<_>>>()?;
        entries.retain(|entry| !is_ignored(&entry.file_name()));
        entries.sort_by_cached_key(|entry| entry.file_name());
        for entry in entries {
            let (path, kind) = (entry.path(), entry.file_type()?);
            if kind.is_symlink() {
                self.links.push(path.clone());
            }
            if kind.is_dir() {
                folders.push_front(path);
            } else if kind.is_symlink() && path.is_dir() {
                folders.push_back(path);
            } else if is_workflow_file(&path) && (kind.is_file() || path.is_file()) {
                self.files.push(path);
            }
        }
        Ok(())
    }
}

/// Whether to skip a file, or a folder and its contents. Names that start with `.` or `_` are for
/// data, scenarios and editors' files. `node_modules` is skipped so that a third-party package
/// cannot deploy a workflow.
fn is_ignored(name: &OsStr) -> bool {
    matches!(name.as_encoded_bytes().first(), Some(b'.' | b'_')) || name == "node_modules"
}

/// Whether the path ends in `.yaml`, `.yml` or `.json`.
pub fn is_workflow_file(path: &Path) -> bool {
    ["yaml", "yml", "json"].iter().any(|known| has_extension(path, known))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// Whether a file is meant as a workflow, valid or not, rather than data or another tool's
/// settings. Errors quote the file's content, so report them only for files that pass this test.
pub fn is_meant_as_workflow(path: &Path, bytes: &[u8]) -> bool {
    // Programs write most JSON files, and often with a key `steps`, so those need more evidence.
    let is_json = has_extension(path, "json");
    let text = yaml::decode(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into());
    if is_json && !text.contains("\"steps\"") {
        return false;
    }
    let mut verdict = None;
    let _ = yaml::read(&text, |root| verdict.replace(looks_like_workflow(root, is_json)));
    // If the file does not parse, judge it by the keys that start its lines.
    verdict.unwrap_or_else(|| {
        let key = |line: &str| line.split_once(':').map(|(key, _)| key.to_lowercase());
        let lines = text.lines().map(|line| line.trim_start_matches('{'));
        let top = lines.filter(|line| line.starts_with(char::is_alphabetic)).filter_map(key);
        let (known, unknown): (Vec<_>, Vec<_>) = top.partition(|key| known_key(key).is_some());
        match is_json {
            true => bytes.len() <= yaml::MAX_BYTES && begins_with_known_keys(&text),
            false => known.iter().any(|key| key == "steps") && unknown.len() <= known.len(),
        }
    })
}

/// Returns the top-level workflow key that `key` equals or is a typo for.
fn known_key(key: &str) -> Option<&'static str> {
    let known = [keys::WORKFLOW, keys::CONCURRENCY, keys::PROCESS, keys::PLACEMENT];
    sexton_time::nearest(key, known.into_iter().flatten().copied())
}

/// Judges JSON that does not parse: its first key and its first step's first key must be known, and
/// some key must be an action.
fn begins_with_known_keys(json: &str) -> bool {
    let first_key = |text: &str| text.split('"').nth(1).unwrap_or_default().to_owned();
    let step = first_key(json.split_once("\"steps\"").unwrap_or_default().1);
    let has_action = keys::ACTIONS.iter().any(|key| json.contains(&format!("\"{key}\"")));
    known_key(&first_key(json)).is_some() && is_step_key(&step) && has_action
}

fn is_step_key(key: &str) -> bool {
    [keys::ACTIONS, keys::STEP, keys::FLOW, keys::PROCESS].iter().any(|keys| keys.contains(&key))
}

fn looks_like_workflow(root: Node, is_json: bool) -> bool {
    let entries = root.entries().unwrap_or_default();
    let value =
        |wanted| entries.iter().find(|(key, ..)| known_key(key) == Some(wanted)).map(|it| it.2);
    let unknown = entries.iter().filter(|(key, ..)| known_key(key).is_none()).count();
    let has_any = |node: Node, keys: &[&str]| keys.iter().any(|key| node.child(key).is_some());
    let has_trigger = value("on").is_some_and(|on| has_any(on, keys::ON));
    let Some(steps) = value("steps").map(Node::items) else {
        return has_trigger && unknown == 0;
    };
    let has_action = steps.iter().any(|step| has_any(*step, keys::ACTIONS));
    let step_keys = steps.iter().flat_map(|step| step.entries().unwrap_or_default());
    // Other tools' steps have an `image` too.
    let step_keys = step_keys.filter(|(key, ..)| !(has_action && keys::PLACEMENT.contains(key)));
    let (usual, foreign): (Vec<_>, Vec<_>) = step_keys.partition(|(key, ..)| is_step_key(key));
    let has_typo =
        foreign.iter().any(|(key, ..)| sexton_time::nearest(key, keys::ACTIONS).is_some());
    match is_json {
        true => has_trigger || ((has_action || has_typo) && unknown + foreign.len() <= 1),
        false if has_trigger || has_action => unknown * 2 <= entries.len(),
        false => unknown == 0 && root.child("steps").is_some() && foreign.len() <= usual.len() + 1,
    }
}
