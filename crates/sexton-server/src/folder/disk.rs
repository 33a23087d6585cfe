//! Scans the folder: finds which files have changed, and reads them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use sexton_core::{Absence, Save, earlier, fingerprint};
use sexton_store::Settings;
use sexton_workflow::{
    Bundle, LocalBundle, Problem, file_warnings, folder_warnings, is_meant_as_workflow, yaml,
};

use super::copies::TextId;
use super::events::{Events, Inode, inode};
use super::stamp::{Listed, Stamp};
use super::{BY, DEBOUNCE, POLL, writers};
use crate::app;

/// How long a file may be open for writing before people are told.
const STALLED: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Disk {
    pub path: PathBuf,
    pub files: BTreeMap<PathBuf, File>,
    pub events: Events,
    /// The subfolders that could not be listed at the last scan.
    pub unreadable: HashSet<PathBuf>,
}

#[derive(Default)]
pub struct File {
    /// The file's stamp when it was last handled; `None` if it must be read again.
    pub stamp: Option<Stamp>,
    /// A newer stamp that is not trusted yet, and when it was first seen.
    pub changed: Option<(Stamp, Instant)>,
    pub was_whole: bool,
    /// What its `files` listed when it was last read.
    pub entries: Vec<String>,
    pub deployed: Option<TextId>,
    /// The problem that has been reported for this file.
    pub problem: Option<String>,
    /// Set while a file that was deployed is missing.
    pub gone: Option<Gone>,
}

#[derive(Default)]
pub struct Gone {
    /// Which kind of absence the core has been told of, and when.
    pub told: Option<(Absence, Instant)>,
}

/// A valid workflow.
pub struct Found {
    pub save: Box<Save>,
    pub files: Option<LocalBundle>,
    pub warnings: Vec<Problem>,
}

pub enum Reading {
    /// Nothing to do: the text is already deployed, or the file is not a workflow.
    Nothing,
    Workflow(Found),
    Invalid(String),
}

#[derive(Default)]
pub struct Scan {
    pub readings: Vec<(PathBuf, Reading)>,
    /// Why the folder itself cannot be listed.
    pub error: Option<std::io::Error>,
    /// How soon a changed file will have been left alone for long enough to be trusted.
    pub quiet_in: Option<Duration>,
    /// How soon to scan again because a file is open for writing.
    pub writing: Option<Duration>,
}

/// A changed file that has been read, and may yet be half written.
struct Candidate {
    path: PathBuf,
    stamp: Stamp,
    reading: Reading,
    is_whole: bool,
    /// The same text has been deployed before, so it is not half written.
    is_known: bool,
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

impl Disk {
    /// Reads the files that have changed, and marks the files that are gone. With `retry` it also
    /// reads the invalid files, which a new calendar or a freed name may have made valid.
    pub fn scan(&mut self, settings: &Settings, mut retry: bool, is_starting: bool) -> Scan {
        let mut scan = Scan::default();
        let found = self.list().unwrap_or_else(|error| {
            scan.error = Some(error);
            BTreeMap::new()
        });
        let Self { files, unreadable, .. } = self;
        files.retain(|path, file| {
            // A subfolder that cannot be listed is no sign that its files have vanished.
            if found.contains_key(path) || unreadable.iter().any(|folder| path.starts_with(folder))
            {
                return true;
            }
            retry |= file.deployed.is_some() && file.gone.is_none();
            (file.stamp, file.changed, file.problem) = (None, None, None);
            file.gone.get_or_insert_default();
            file.deployed.is_some()
        });
        let (same, changed): (Vec<_>, Vec<_>) = (found.into_iter())
            .partition(|(path, stamp)| files.get(path).is_some_and(|it| it.stamp == Some(*stamp)));
        self.read_all(changed, settings, is_starting, &mut scan);
        if retry || scan.readings.iter().any(|(_, it)| matches!(it, Reading::Workflow(..))) {
            let invalid = same.into_iter().filter(|(path, _)| self.files[path].problem.is_some());
            self.read_all(invalid.collect(), settings, is_starting, &mut scan);
        }
        scan
    }

    fn list(&mut self) -> std::io::Result<BTreeMap<PathBuf, Stamp>> {
        let before = std::mem::take(&mut self.unreadable);
        let listing = self.events.list(&self.path)?;
        for (folder, error) in listing.unreadable {
            if !before.contains(&folder) {
                tracing::warn!(
                    "cannot list {}, so changes in it are not deployed: {error}",
                    folder.display()
                );
            }
            self.unreadable.insert(folder);
        }
        // Workflows in one folder often list the same files.
        let mut listed = HashMap::new();
        let stamped = |path: PathBuf| {
            let entries = self.files.get(&path).map_or(&[][..], |file| &file.entries);
            let key = (path.parent().map(Path::to_owned), entries);
            let listed = listed.entry(key).or_insert_with(|| Listed::of(&path, entries)).hash;
            Stamp::of_one(&path).map(|stamp| (path, Stamp { listed, ..stamp }))
        };
        let found = listing.files.into_iter().filter_map(stamped).collect();
        self.events.follow(listed.into_values().flat_map(|it| it.real_paths).collect());
        Ok(found)
    }

    fn read_all(
        &mut self,
        files: Vec<(PathBuf, Stamp)>,
        settings: &Settings,
        is_starting: bool,
        scan: &mut Scan,
    ) {
        if files.is_empty() {
            return;
        }
        let known: HashSet<_> =
            self.files.values().filter_map(|it| Some(it.deployed.as_ref()?.1)).collect();
        let mut candidates = Vec::new();
        for (path, mut stamp) in files {
            let file = self.files.entry(path.clone()).or_default();
            let bytes = match std::fs::File::open(&path).and_then(yaml::read_bytes) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    scan.quiet_in = Some(DEBOUNCE);
                    continue;
                }
                bytes => bytes,
            };
            let text = bytes.as_ref().ok().and_then(|bytes| yaml::decode(bytes).ok());
            let mut print = text.as_ref().map(|text| fingerprint(text.as_bytes()));
            let is_whole = text.as_deref().is_none_or(writers::ends_whole);
            let deployed = file.deployed.as_ref().filter(|_| file.gone.is_none()).map(|it| it.1);
            let mut entries = Vec::new();
            let mut reading = match bytes {
                _ if deployed.is_some() && deployed == print => Reading::Nothing,
                Ok(bytes) => read(&path, &bytes, file.deployed.is_some(), settings),
                Err(error) => unreadable(&path, &error, file.deployed.is_some()),
            };
            if let Reading::Workflow(found) = &reading {
                entries.clone_from(&found.save.workflow.files);
            }
            // The listed files are stamped before they are read, so no change to them is missed.
            if entries != file.entries {
                let listed = Listed::of(&path, &entries);
                (stamp.listed, file.entries) = (listed.hash, entries);
                self.events.follow_too(listed.real_paths);
            }
            if !file.entries.is_empty() {
                reading = with_files(reading, &path);
                if let Reading::Workflow(found) = &reading {
                    print = Some(found.save.fingerprint());
                    reading = if deployed == print { Reading::Nothing } else { reading };
                }
            }
            let is_known = print.is_some_and(|print| known.contains(&print));
            candidates.push(Candidate { path, stamp, reading, is_whole, is_known });
        }
        // Writers are listed after the read and before the stamps are compared, so no write goes
        // unnoticed.
        let mut open = Vec::new();
        if candidates.iter().any(|it| !matches!(it.reading, Reading::Nothing)) {
            let is_followed = |file: &Path| self.events.is_followed(file);
            open = [writers::open_for_writing(is_followed), self.events.unclosed()].concat();
        }
        candidates.into_iter().for_each(|it| self.admit(it, &open, is_starting, scan));
    }

    /// Adds what was read from a file to the scan, unless the file may still be being written.
    fn admit(&mut self, candidate: Candidate, open: &[Inode], is_starting: bool, scan: &mut Scan) {
        let Candidate { path, stamp, reading, is_whole, is_known } = candidate;
        let file = self.files.entry(path.clone()).or_default();
        if !matches!(reading, Reading::Nothing) {
            file.changed.take_if(|(seen, _)| *seen != stamp);
            let mut age = file.changed.get_or_insert((stamp, Instant::now())).1.elapsed();
            if is_starting {
                age = age.max(
                    Timestamp::now()
                        .duration_since(stamp.changed_at)
                        .try_into()
                        .unwrap_or_default(),
                );
            }
            let wait = match is_known || file.stamp == Some(stamp) {
                _ if Stamp::of(&path, &file.entries) != Some(stamp) => DEBOUNCE,
                true => Duration::ZERO,
                false => writers::quiet(is_whole, file.was_whole, is_starting).saturating_sub(age),
            };
            let listed = match &reading {
                Reading::Workflow(Found { files: Some(files), .. }) => &files.sources[..],
                _ => &[],
            };
            let is_open = |real: &PathBuf| inode(real).is_some_and(|it| open.contains(&it));
            if open.contains(&stamp.inode) || (!open.is_empty() && listed.iter().any(is_open)) {
                scan.writing = earlier(scan.writing, Some(age.clamp(DEBOUNCE, POLL)));
                let problem = "a program has had it, or one of its `files`, open for writing for over a minute; it is read once that closes it";
                scan.readings
                    .extend((age > STALLED).then(|| (path, Reading::Invalid(problem.into()))));
                file.stamp = None;
                return;
            } else if !wait.is_zero() {
                scan.quiet_in = earlier(scan.quiet_in, Some(wait));
                return;
            }
        }
        (file.stamp, file.changed) = (Some(stamp), None);
        if !matches!(reading, Reading::Invalid(_)) {
            file.was_whole = is_whole;
        }
        scan.readings.push((path, reading));
    }
}

/// An unreadable file is invalid if it was a workflow. Any other file may not be a workflow at all,
/// so the error is only logged.
fn unreadable(path: &Path, error: &std::io::Error, was_workflow: bool) -> Reading {
    if was_workflow {
        return Reading::Invalid(error.to_string());
    }
    tracing::warn!("cannot read {}: {error}", path.display());
    Reading::Nothing
}

/// Reads the files that a workflow lists.
fn with_files(reading: Reading, path: &Path) -> Reading {
    let Reading::Workflow(mut found) = reading else { return reading };
    match LocalBundle::read(path, &found.save.source) {
        Ok(files) => {
            let bundle = files.as_ref().map(|local| &local.bundle);
            Arc::make_mut(&mut found.save.workflow).bundle = bundle.map(Bundle::id);
            found.warnings.extend(file_warnings(&found.save.source, bundle));
            Reading::Workflow(Found { files, ..found })
        }
        Err(problems) => Reading::Invalid(problems.to_string()),
    }
}

fn read(path: &Path, bytes: &[u8], was_workflow: bool, settings: &Settings) -> Reading {
    let read = yaml::decode(bytes).and_then(|source| {
        let document = sexton_workflow::read(&source, &app::context(settings, &stem(path)))?;
        Ok((source, document))
    });
    match read {
        Ok((source, mut document)) => {
            if document.workflow.files.is_empty() {
                document.warnings.extend(folder_warnings(&source, path));
            }
            let save = Save {
                workflow: Arc::new(document.workflow),
                source: source.into(),
                window: document.run_window,
                deploy: true,
                if_revision: None,
                file: Some(path.to_owned()),
                by: BY.into(),
            };
            Reading::Workflow(Found {
                save: Box::new(save),
                files: None,
                warnings: document.warnings,
            })
        }
        Err(problems) if is_meant_as_workflow(path, bytes) => {
            Reading::Invalid(problems.to_string())
        }
        Err(problems) if was_workflow => {
            let line = problems.first().map_or(1, |problem| problem.line.max(1));
            Reading::Invalid(format!(
                "line {line}: it does not look like a workflow any more; `sexton check` says why"
            ))
        }
        Err(_) => {
            tracing::debug!("{} is no workflow, and is passed over", path.display());
            Reading::Nothing
        }
    }
}
