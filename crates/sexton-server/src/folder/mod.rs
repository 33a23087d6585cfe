//! Deploys the workflow files under a folder, and follows their changes.
//!
//! A file is deployed only when its text differs from what it said last, so a restart undoes no
//! roll back or live edit. One that turns invalid leaves its last good version running. What a
//! missing file means is the core's decision, and is stored there, so the folder can be opened anew
//! at any time. `copies` has what a shared database adds to this.

mod copies;
mod disk;
mod events;
mod missing;
mod writers;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use futures_util::StreamExt;
use sexton_core::{Input, Notice, NoticeKind, Save, WatchedFile, fingerprint};
use sexton_store::AuditEntry;
use sexton_workflow::Problem;
use tokio::sync::Notify;

use self::copies::{LastLook, Memory, Text, Verdict};
use self::disk::{Disk, File, Gone, Look, Reading, stem};
use self::events::Events;
use self::missing::Emptiness;
use crate::app::{self, App};
use crate::error::Error;

const BY: &str = "the watched folder";
/// Gathers a burst of events into one look.
const SETTLE: Duration = Duration::from_millis(200);
/// How often links are compared, and how soon what the database was not there for is tried again.
const TICK: Duration = Duration::from_secs(1);
/// For file systems that tell of no changes.
const POLL: Duration = Duration::from_secs(30);
/// A look costs a call for each file, so each so many of them add a `POLL`.
const FILES_A_POLL: usize = 10_000;
/// How long the start waits for files that have only just been written.
const LONGEST_START: Duration = Duration::from_secs(4);
const COMMANDS_AT_ONCE: usize = 512;

pub struct Folder {
    app: App,
    disk: Disk,
    changed: Arc<Notify>,
    next_look: Instant,
    /// When the files with a problem were last read again, and the settings' epoch then.
    retried: (Instant, i64),
    is_starting: bool,
    /// What files said before they named another workflow, until the core has been told.
    renamed: Vec<(Text, PathBuf)>,
    had_workflows: bool,
    empty: Option<Emptiness>,
    /// Only where other nodes may have copies too.
    memory: Option<Memory>,
}

impl Folder {
    pub async fn open(app: App, path: &Path) -> anyhow::Result<Self> {
        // Links are not resolved, so that the folder may be one that is swapped on each release.
        let path: PathBuf = std::path::absolute(path)?.components().collect();
        let prefix = path.join("").to_string_lossy().into_owned();
        let known = app.read(move |db| Ok(db.watched_files(&prefix)?)).await?;
        // Where no workflow has ever come from, the path is more likely mistyped than late.
        if known.is_empty() {
            anyhow::ensure!(path.is_dir(), "{} is not a folder", path.display());
            path.read_dir().with_context(|| format!("cannot read {}", path.display()))?;
        }
        let (changed, now) = (Arc::new(Notify::new()), Instant::now());
        let mut folder = Self {
            disk: Disk { path, events: Events::new(changed.clone()), ..Disk::default() },
            changed,
            next_look: now,
            retried: (now, 0),
            is_starting: true,
            renamed: Vec::new(),
            had_workflows: !known.is_empty(),
            empty: None,
            memory: app.store.is_shared().then(|| Memory::open(&app.config.data, &app.store.id)),
            app,
        };
        folder.recall(known);
        Ok(folder)
    }

    /// Takes in what the files said last: as this node remembers it if others have copies too, and
    /// otherwise as it is stored.
    fn recall(&mut self, mut known: Vec<(String, WatchedFile)>) {
        let file = |text, is_gone: bool| File {
            deployed: Some(text),
            gone: is_gone.then(Gone::default),
            ..File::default()
        };
        let files = &mut self.disk.files;
        let Some(memory) = &self.memory else {
            // A file that has named several workflows is that of the last one.
            known.sort_by_key(|(_, it)| it.missing.map_or(jiff::Timestamp::MAX, |it| it.since));
            for (name, WatchedFile { path, fingerprint, missing, .. }) in known {
                let earlier =
                    files.insert(path.clone(), file((name, fingerprint), missing.is_some()));
                self.renamed.extend(earlier.and_then(|earlier| Some((earlier.deployed?, path))));
            }
            return;
        };
        let LastLook { present, gone } = memory.last.as_deref().cloned().unwrap_or_default();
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
        while let Some(wait) = self.look().await?.filter(|it| began.elapsed() + *it < LONGEST_START)
        {
            tokio::time::sleep(wait).await;
        }
        self.is_starting = false;
        Ok(())
    }

    pub async fn watch(mut self) {
        let mut contested: Option<Instant> = None;
        loop {
            let wait = TICK.min(self.next_look.saturating_duration_since(Instant::now()));
            let heard = tokio::time::timeout(wait, self.changed.notified()).await.is_ok();
            let is_due = heard || self.next_look <= Instant::now();
            let mut outcome = Ok(());
            if is_due || self.on_disk(|disk| disk.events.is_swapped()).await {
                tokio::time::sleep(SETTLE).await;
                outcome = self.look().await.map(drop);
                self.is_starting = false;
            }
            if self.memory.is_some() && contested.is_none_or(|at| at.elapsed() > self.poll() / 6) {
                contested = Some(Instant::now());
                outcome = outcome.and(self.contest_missing().await);
            }
            if let Err(error) = outcome {
                tracing::warn!("cannot follow {}: {error}", self.disk.path.display());
                self.next_look = Instant::now() + 2 * TICK;
            }
        }
    }

    fn poll(&self) -> Duration {
        POLL * self.disk.files.len().div_ceil(FILES_A_POLL).max(1) as u32
    }

    fn look_within(&mut self, wait: Duration) {
        self.next_look = self.next_look.min(Instant::now() + wait);
    }

    /// Works off the async threads. A panic is passed on, as what the files said is lost with it.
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

    /// Returns how soon a changed file will have been quiet for long enough.
    async fn look(&mut self) -> Result<Option<Duration>, Error> {
        let (settings, vault) = (self.app.settings().await?, self.app.known_vault().await?);
        let (epoch, is_starting) = (settings.rules.epoch, self.is_starting);
        let retry = self.retried.0.elapsed() >= POLL || self.retried.1 != epoch;
        if retry {
            self.retried = (Instant::now(), epoch);
        }
        let mut look: Look =
            self.on_disk(move |disk| disk.look(&settings, retry, is_starting)).await;
        self.next_look = Instant::now() + self.poll();
        let soon = [look.quiet_in, look.writing, look.error.as_ref().map(|_| TICK)];
        soon.into_iter().flatten().for_each(|wait| self.look_within(wait));

        let mut saves = Vec::new();
        for (path, save, warnings) in self.claim_names(std::mem::take(&mut look.readings)).await {
            let is_news = self.disk.files[&path].problem.is_none();
            for warning in
                [warnings, vault.warnings(&save.workflow)].concat().iter().filter(|_| is_news)
            {
                tracing::warn!(code = warning.code, "{}: {warning}", path.display());
            }
            saves.push((path, save));
        }
        self.deploy(saves).await;
        self.report_gone().await?;
        self.remember();
        self.report_empty(&look).await;
        Ok(look.quiet_in)
    }

    /// The texts to deploy. A name stays with the file that has it, until that file gives it up.
    async fn claim_names(
        &mut self,
        readings: Vec<(PathBuf, Reading)>,
    ) -> Vec<(PathBuf, Box<Save>, Vec<Problem>)> {
        if readings.is_empty() {
            return Vec::new();
        }
        let mut owners: BTreeMap<_, _> = (self.disk.files.iter())
            .filter(|(_, file)| file.gone.is_none())
            .filter_map(|(path, file)| Some((file.deployed.clone()?.0, path.clone())))
            .collect();
        for (path, reading) in &readings {
            if let (Reading::Workflow(save, _), Some((name, _))) =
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
                Reading::Invalid(problem) => self.complain(path, problem).await,
                Reading::Workflow(save, warnings) => {
                    let name = &save.workflow.name;
                    let owner = owners.entry(name.clone()).or_insert_with(|| path.clone());
                    if *owner == path {
                        saves.push((path, save, warnings));
                    } else {
                        let advice = "give one of them another `name`";
                        let problem =
                            format!("{} already defines `{name}`; {advice}", owner.display());
                        self.complain(path, problem).await;
                    }
                }
            }
        }
        saves
    }

    async fn deploy(&mut self, saves: Vec<(PathBuf, Box<Save>)>) {
        let before = self.memory.as_ref().and_then(|memory| memory.last.clone());
        let app = self.app.clone();
        let asked = futures_util::stream::iter(saves).map(|(path, save)| {
            let (app, deployed) =
                (app.clone(), (save.workflow.name.clone(), fingerprint(save.source.as_bytes())));
            let before = before.clone();
            async move { (offer(&app, &path, save, before).await, path, deployed) }
        });
        for (result, path, deployed) in asked.buffered(COMMANDS_AT_ONCE).collect::<Vec<_>>().await {
            let file = self.disk.files.entry(path.clone()).or_default();
            match result {
                Err(error) if error.is_unavailable() || error.is_stale() => {
                    file.stamp = None;
                    self.look_within(TICK);
                }
                Err(error) => self.complain(path, error.to_string()).await,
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

    fn remember(&mut self) {
        let Some(memory) = &mut self.memory else { return };
        let mut look = LastLook::default();
        for (path, file) in &self.disk.files {
            let said = if file.gone.is_some() { &mut look.gone } else { &mut look.present };
            said.extend(file.deployed.clone().map(|text| (path.clone(), text)));
        }
        if let Err(error) = memory.keep(look) {
            tracing::warn!("cannot keep what the folder holds for the next start: {error}");
        }
    }

    /// Says once what is wrong with a file.
    async fn complain(&mut self, path: PathBuf, problem: String) {
        self.report_back(&path).await;
        let file = self.disk.files.entry(path.clone()).or_default();
        if file.problem.replace(problem.clone()).as_ref() == Some(&problem) {
            return;
        }
        let (name, outcome) = match &file.deployed {
            Some((name, _)) => (name.clone(), "its last good version keeps running"),
            None => (stem(&path), "it is not deployed"),
        };
        self.notify(name, format!("{} is not valid, so {outcome}", path.display()), problem).await;
    }

    async fn notify(&self, workflow: String, title: String, body: String) {
        let (kind, targets) = (NoticeKind::Workflow, Vec::new());
        let notice = Notice { kind, trigger: None, run: None, title, body, targets };
        if let Err(error) = self.app.notify((workflow, notice)).await {
            tracing::warn!("could not store that notification: {error}");
        }
    }
}

/// Deploys a file's text, unless other nodes have it or a later one. Returns whether it did.
async fn offer(
    app: &App,
    path: &Path,
    mut save: Box<Save>,
    before: Option<Arc<LastLook>>,
) -> Result<bool, Error> {
    let name = save.workflow.name.clone();
    if !writers::ends_whole(&save.source) && is_cut_off(app, &save).await? {
        let problem = "it stops in the middle of a line, as if half written; if it is whole, end it with a line break";
        return Err(Error::conflict(problem));
    }
    if app.store.is_shared() {
        let text = save.clone();
        match app.read(move |db| Ok(copies::judge(db, &text, before.as_deref())?)).await? {
            Verdict::Deploy(revision) => save.if_revision = Some(revision),
            Verdict::Deployed => return Ok(false),
            Verdict::Stale => {
                tracing::warn!(
                    workflow = name,
                    "this node's {} is an earlier version, so it is not deployed; `sexton rollback` goes back to one",
                    path.display()
                );
                return Ok(false);
            }
        }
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
