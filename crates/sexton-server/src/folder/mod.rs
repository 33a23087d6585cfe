//! Deploys the workflow files under a folder, and follows their changes.
//!
//! Invariants:
//! - A file is deployed only when its text or its `files` have changed, so a restart undoes no
//!   rollback or live edit.
//! - A file that may be half written is not deployed (see `writers`).
//! - A workflow's name belongs to one file at a time. A second file with that name is reported.
//! - The core decides and stores what a missing file means, so the watcher can restart at any time.
//!
//! Failure cases:
//! - A file turns invalid: its last good version keeps running, and the inbox is told once.
//! - A file, or the whole folder, disappears: `missing` tells the core, and its workflows start no
//!   runs. A subfolder that cannot be listed does not count as having lost its files.
//! - The database is unavailable: the file is read again at the next scan.
//! - The file system sends no events: a scan every [`POLL`] finds the change.
//! - Nodes that share a database have different copies of the folder: see `copies`.

mod copies;
mod disk;
mod events;
mod missing;
mod stamp;
mod writers;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use futures_util::StreamExt;
use sexton_core::{Input, Notice, NoticeKind, Save, WatchedFile};
use sexton_store::AuditEntry;
use tokio::sync::Notify;

use self::copies::{DeployChoice, LastScan, ScanRecord, TextId};
use self::disk::{Disk, File, Found, Gone, Reading, Scan, stem};
use self::events::Events;
use self::missing::Emptiness;
use crate::app::{self, App};
use crate::error::Error;

const BY: &str = "the watched folder";
/// How long to wait after an event, so that a burst of events causes one scan.
const DEBOUNCE: Duration = Duration::from_millis(200);
/// How often symbolic links are checked, and how soon a failed deploy is retried.
const TICK: Duration = Duration::from_secs(1);
/// How often to scan without an event, for file systems that send none.
const POLL: Duration = Duration::from_secs(30);
/// A scan costs a system call for each file, so every this many files add one `POLL` to its
/// interval.
const FILES_PER_POLL: usize = 10_000;
/// How long the start waits for files that have only just been written.
const LONGEST_START: Duration = Duration::from_secs(4);
const COMMANDS_AT_ONCE: usize = 512;

pub struct Folder {
    app: App,
    disk: Disk,
    changed: Arc<Notify>,
    next_scan: Instant,
    /// When the files with a problem were last read again, and the settings' epoch then.
    retried: (Instant, i64),
    is_starting: bool,
    /// The texts of files that now name another workflow, kept until the core has been told.
    renamed: Vec<(TextId, PathBuf)>,
    had_workflows: bool,
    empty: Option<Emptiness>,
    /// Set only with a shared database, where other nodes may have their own copies of the folder.
    record: Option<ScanRecord>,
}

impl Folder {
    pub async fn open(app: App, path: &Path) -> anyhow::Result<Self> {
        // Links are not resolved, so that the folder may be one that is swapped on each release.
        let path: PathBuf = std::path::absolute(path)?.components().collect();
        let prefix = path.join("").to_string_lossy().into_owned();
        let known = app.read(move |db| Ok(db.watched_files(&prefix)?)).await?;
        // If no workflow has ever come from this path, it is more likely mistyped than not yet
        // mounted.
        if known.is_empty() {
            anyhow::ensure!(path.is_dir(), "{} is not a folder", path.display());
            path.read_dir().with_context(|| format!("cannot read {}", path.display()))?;
        }
        let (changed, now) = (Arc::new(Notify::new()), Instant::now());
        let mut folder = Self {
            disk: Disk { path, events: Events::new(changed.clone()), ..Disk::default() },
            changed,
            next_scan: now,
            retried: (now, 0),
            is_starting: true,
            renamed: Vec::new(),
            had_workflows: !known.is_empty(),
            empty: None,
            record: app
                .store
                .is_shared()
                .then(|| ScanRecord::open(&app.config.data, &app.store.id)),
            app,
        };
        folder.load_deployed_texts(known);
        Ok(folder)
    }

    /// Loads each file's last deployed text: from this node's own record if the database is shared,
    /// and otherwise from the database.
    fn load_deployed_texts(&mut self, mut known: Vec<(String, WatchedFile)>) {
        let file = |text, is_gone: bool| File {
            deployed: Some(text),
            gone: is_gone.then(Gone::default),
            ..File::default()
        };
        let files = &mut self.disk.files;
        let Some(record) = &self.record else {
            // If a file has defined several workflows in turn, it belongs to the latest.
            known.sort_by_key(|(_, it)| it.missing.map_or(jiff::Timestamp::MAX, |it| it.since));
            for (name, WatchedFile { path, fingerprint, missing, .. }) in known {
                let earlier =
                    files.insert(path.clone(), file((name, fingerprint), missing.is_some()));
                self.renamed.extend(earlier.and_then(|earlier| Some((earlier.deployed?, path))));
            }
            return;
        };
        let LastScan { present, gone } = record.last.as_deref().cloned().unwrap_or_default();
        files.extend(present.into_iter().map(|(path, text)| (path, file(text, false))));
        files.extend(gone.into_iter().map(|(path, text)| (path, file(text, true))));
        files.retain(|path, _| path.starts_with(&self.disk.path));
        for (workflow, WatchedFile { path, missing, .. }) in known {
            if missing.is_none() && !files.contains_key(&path) && !path.exists() {
                tracing::warn!(
                    workflow,
                    "this node's copy lacks {}; the workflow stays until it is undeployed",
                    path.display()
                );
            }
        }
    }

    /// Brings the workflows in line with the files, before anything runs.
    pub async fn sync(&mut self) -> Result<(), Error> {
        let began = Instant::now();
        while let Some(wait) = self.scan().await?.filter(|it| began.elapsed() + *it < LONGEST_START)
        {
            tokio::time::sleep(wait).await;
        }
        self.is_starting = false;
        Ok(())
    }

    pub async fn watch(mut self) {
        let mut contested: Option<Instant> = None;
        loop {
            let wait = TICK.min(self.next_scan.saturating_duration_since(Instant::now()));
            let has_event = tokio::time::timeout(wait, self.changed.notified()).await.is_ok();
            let is_due = has_event || self.next_scan <= Instant::now();
            let mut outcome = Ok(());
            if is_due || self.on_disk(|disk| disk.events.is_swapped()).await {
                tokio::time::sleep(DEBOUNCE).await;
                outcome = self.scan().await.map(drop);
                self.is_starting = false;
            }
            if self.record.is_some() && contested.is_none_or(|at| at.elapsed() > self.poll() / 6) {
                contested = Some(Instant::now());
                outcome = outcome.and(self.contest_missing().await);
            }
            if let Err(error) = outcome {
                tracing::warn!("cannot follow {}: {error}", self.disk.path.display());
                self.next_scan = Instant::now() + 2 * TICK;
            }
        }
    }

    fn poll(&self) -> Duration {
        POLL * self.disk.files.len().div_ceil(FILES_PER_POLL).max(1) as u32
    }

    fn scan_within(&mut self, wait: Duration) {
        self.next_scan = self.next_scan.min(Instant::now() + wait);
    }

    /// Runs `work` on a blocking thread. A panic loses the state of the files, so it is passed on,
    /// and the watcher is restarted.
    async fn on_disk<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Disk) -> T + Send + 'static,
    ) -> T {
        let mut disk = std::mem::take(&mut self.disk);
        match tokio::task::spawn_blocking(move || (work(&mut disk), disk)).await {
            Ok((value, disk)) => {
                self.disk = disk;
                value
            }
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down.
            Err(_) => std::future::pending().await,
        }
    }

    /// Scans the folder once, and deploys what has changed. Returns how soon a file that has only
    /// just been written can be trusted.
    async fn scan(&mut self) -> Result<Option<Duration>, Error> {
        let (settings, vault) = (self.app.settings().await?, self.app.known_vault().await?);
        let (epoch, is_starting) = (settings.rules.epoch, self.is_starting);
        let retry = self.retried.0.elapsed() >= POLL || self.retried.1 != epoch;
        if retry {
            self.retried = (Instant::now(), epoch);
        }
        let mut scan: Scan =
            self.on_disk(move |disk| disk.scan(&settings, retry, is_starting)).await;
        self.next_scan = Instant::now() + self.poll();
        let soon = [scan.quiet_in, scan.writing, scan.error.as_ref().map(|_| TICK)];
        soon.into_iter().flatten().for_each(|wait| self.scan_within(wait));

        let saves = self.claim_names(std::mem::take(&mut scan.readings)).await;
        for (path, found) in saves.iter().filter(|it| self.disk.files[&it.0].problem.is_none()) {
            for warning in found.warnings.iter().chain(&vault.warnings(&found.save.workflow)) {
                tracing::warn!(code = warning.code, "{}: {warning}", path.display());
            }
        }
        let links = |(_, found): &(PathBuf, Found)| {
            (found.save.workflow.name.clone(), found.save.workflow.joins().cloned().collect())
        };
        for wave in sexton_workflow::in_waves(saves, links) {
            self.deploy(wave).await;
        }
        self.report_gone().await?;
        self.record_scan();
        self.report_empty(&scan).await;
        Ok(scan.quiet_in)
    }

    /// Returns the workflows to deploy, and reports the invalid files. A name stays with its file
    /// until that file is removed or names another workflow.
    async fn claim_names(&mut self, readings: Vec<(PathBuf, Reading)>) -> Vec<(PathBuf, Found)> {
        if readings.is_empty() {
            return Vec::new();
        }
        let mut owners: BTreeMap<_, _> = (self.disk.files.iter())
            .filter(|(_, file)| file.gone.is_none())
            .filter_map(|(path, file)| Some((file.deployed.clone()?.0, path.clone())))
            .collect();
        for (path, reading) in &readings {
            if let (Reading::Workflow(Found { save, .. }), Some((name, _))) =
                (reading, &self.disk.files[path].deployed)
                && save.workflow.name != *name
                && owners.get(name) == Some(path)
            {
                owners.remove(name);
            }
        }
        let mut saves = Vec::new();
        for (path, reading) in readings {
            match reading {
                Reading::Nothing => self.disk.files.entry(path).or_default().problem = None,
                Reading::Invalid(problem) => self.report_invalid(path, problem).await,
                Reading::Workflow(found) => {
                    let name = &found.save.workflow.name;
                    let owner = owners.entry(name.clone()).or_insert_with(|| path.clone());
                    if *owner == path {
                        saves.push((path, found));
                    } else {
                        let advice = "give one of them another `name`";
                        let problem =
                            format!("{} already defines `{name}`; {advice}", owner.display());
                        self.report_invalid(path, problem).await;
                    }
                }
            }
        }
        saves
    }

    async fn deploy(&mut self, saves: Vec<(PathBuf, Found)>) {
        let before = self.record.as_ref().and_then(|record| record.last.clone());
        let app = self.app.clone();
        let asked = futures_util::stream::iter(saves).map(|(path, found)| {
            let (app, deployed) =
                (app.clone(), (found.save.workflow.name.clone(), found.save.fingerprint()));
            let before = before.clone();
            async move { (deploy_file(&app, &path, found, before).await, path, deployed) }
        });
        for (result, path, deployed) in asked.buffered(COMMANDS_AT_ONCE).collect::<Vec<_>>().await {
            let file = self.disk.files.entry(path.clone()).or_default();
            match result {
                Err(error) if error.is_unavailable() || error.is_stale() => {
                    file.stamp = None;
                    self.scan_within(TICK);
                }
                Err(error) => self.report_invalid(path, error.to_string()).await,
                Ok(done) => {
                    (file.problem, file.gone) = (None, None);
                    let Some(before) = file.deployed.replace(deployed.clone()) else { continue };
                    if done {
                        let news = if before == deployed {
                            "goes on with"
                        } else {
                            "deployed the changes to"
                        };
                        tracing::info!(workflow = deployed.0, "{news} {}", path.display());
                    }
                    self.renamed.extend((before.0 != deployed.0).then_some((before, path)));
                }
            }
        }
    }

    fn record_scan(&mut self) {
        let Some(record) = &mut self.record else { return };
        let mut scan = LastScan::default();
        for (path, file) in &self.disk.files {
            let texts = if file.gone.is_some() { &mut scan.gone } else { &mut scan.present };
            texts.extend(file.deployed.clone().map(|text| (path.clone(), text)));
        }
        if let Err(error) = record.keep(scan) {
            tracing::warn!("cannot keep what the folder holds for the next start: {error}");
        }
    }

    /// Tells the inbox what is wrong with a file, unless it has been told the same already.
    async fn report_invalid(&mut self, path: PathBuf, problem: String) {
        self.report_back(&path).await;
        let file = self.disk.files.entry(path.clone()).or_default();
        if file.problem.replace(problem.clone()).as_ref() == Some(&problem) {
            return;
        }
        let (name, outcome) = match &file.deployed {
            Some((name, _)) => (name.clone(), "its last good version keeps running"),
            None => (stem(&path), "it is not deployed"),
        };
        let (title, is_deployed) =
            (format!("{} is not valid, so {outcome}", path.display()), file.deployed.is_some());
        self.notify((name, is_deployed), title, problem).await;
    }

    async fn notify(&self, (workflow, is_deployed): (String, bool), title: String, body: String) {
        let (kind, targets) = (NoticeKind::Workflow, Vec::new());
        let notice = Notice { kind, trigger: None, run: None, date: None, title, body, targets };
        if let Err(error) = self.app.notify((workflow, notice), is_deployed).await {
            tracing::warn!("could not store that notification: {error}");
        }
    }
}

/// Deploys a file's text, unless another node has deployed this text or a later text. Returns
/// whether it deployed.
async fn deploy_file(
    app: &App,
    path: &Path,
    Found { mut save, files, .. }: Found,
    before: Option<Arc<LastScan>>,
) -> Result<bool, Error> {
    let name = save.workflow.name.clone();
    if !writers::ends_whole(&save.source) && is_cut_off(app, &save).await? {
        let problem = "it stops in the middle of a line, as if half written; if it is whole, end it with a line break";
        return Err(Error::conflict(problem));
    }
    if app.store.is_shared() {
        let text = save.clone();
        match app.read(move |db| Ok(copies::judge(db, &text, before.as_deref())?)).await? {
            DeployChoice::Deploy(revision) => save.if_revision = Some(revision),
            DeployChoice::Deployed => return Ok(false),
            DeployChoice::Stale => {
                tracing::warn!(
                    workflow = name,
                    "this node's {} is an earlier version, so it is not deployed; `sexton rollback` goes back to one",
                    path.display()
                );
                return Ok(false);
            }
        }
    }
    if let Some(files) = files {
        app.content.add_local_bundle(&files, app.config.run_as.as_deref()).await?;
    }
    ask(app, &name, path, Input::Save(save)).await.map(|()| true)
}

async fn is_cut_off(app: &App, save: &Save) -> Result<bool, Error> {
    let (name, new) = (save.workflow.name.clone(), save.source.clone());
    app.read(move |db| {
        let Some(stored) = db.workflow(&name)? else { return Ok(false) };
        Ok(writers::is_cut_off(&new, &db.source(stored.id, stored.state.draft.revision)?))
    })
    .await
}

async fn ask(app: &App, name: &str, path: &Path, input: Input) -> Result<(), Error> {
    let action = if matches!(input, Input::FileGone { .. }) { "file missing" } else { "deploy" };
    let entry =
        AuditEntry { actor: BY.into(), action: action.into(), subject: path.display().to_string() };
    app.ask(app::command(name, entry), input).await.map(drop)
}
