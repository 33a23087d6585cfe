//! Deploys the workflow files under a folder, and follows their changes.
//!
//! A file is deployed only when its text differs from what it said last, so a restart undoes no
//! roll back or live edit. One that turns invalid leaves its last good version running. A workflow
//! is undeployed only once its file has been seen to be gone twice, so that an editor or a checkout
//! that replaces files does not cancel anything. `copies` has what a shared database adds to this.

mod copies;
mod disk;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use sexton_core::{Input, Notice, NoticeKind, Save, fingerprint};
use sexton_store::AuditEntry;
use tokio::sync::Notify;

use self::copies::{Memory, Said, Text, Verdict};
use self::disk::{File, Reading, scan, stem};
use crate::api::ApiError;
use crate::app::{self, App, Shared};

const BY: &str = "the watched folder";
/// Lets whoever is writing a file finish.
const SETTLE: Duration = Duration::from_millis(200);
const SECOND_LOOK: Duration = Duration::from_secs(2);
/// For file systems that tell of no changes.
const POLL: Duration = Duration::from_secs(30);
/// A look costs a call for each file, so each so many of them add a `POLL`.
const FILES_A_POLL: usize = 10_000;
const COMMANDS_AT_ONCE: usize = 512;

pub struct Folder {
    app: App,
    path: PathBuf,
    files: BTreeMap<PathBuf, File>,
    /// The files that were missing at the last look.
    missing: BTreeSet<PathBuf>,
    /// What files no longer define, and has yet to be undeployed.
    dropped: Vec<(Text, PathBuf)>,
    /// Only where other nodes may have copies too.
    memory: Option<Memory>,
}

impl Folder {
    pub async fn open(app: App, path: &Path) -> anyhow::Result<Self> {
        // Links are not resolved, so that the folder may be one that is swapped on each release.
        let path: PathBuf = std::path::absolute(path)?.components().collect();
        anyhow::ensure!(path.is_dir(), "{} is not a folder", path.display());
        let prefix = path.join("").to_string_lossy().into_owned();
        let known = app.read(move |db| Ok(db.watched_workflows(&prefix)?)).await?.into_iter();
        let mut said: Said = known
            .filter_map(|state| state.file.map(|file| (file.path, (state.name, file.fingerprint))))
            .collect();
        let memory = app.store.is_shared().then(|| Memory::open(&app.config.data, &app.store.id));
        if let Some(memory) = &memory {
            let own = memory.said.clone().unwrap_or_default();
            let unknown = |file: &PathBuf| !own.contains_key(file) && !file.exists();
            for (file, (workflow, _)) in said.iter().filter(|(file, _)| unknown(file)) {
                tracing::warn!(
                    workflow,
                    "this node's copy lacks {}; the workflow stays until it is undeployed",
                    file.display()
                );
            }
            said = own;
            said.retain(|file, _| file.starts_with(&path));
        }
        let file = |(path, said)| (path, File { deployed: Some(said), ..File::default() });
        let files: BTreeMap<_, _> = said.into_iter().map(file).collect();
        // What is gone at the start went while nobody watched, and needs no second look.
        let missing = files.keys().cloned().collect();
        Ok(Self { app, path, files, missing, dropped: Vec::new(), memory })
    }

    pub async fn watch(mut self) {
        let changed = Arc::new(Notify::new());
        let _watcher = disk::watch(&self.path, changed.clone()).inspect_err(|error| {
            tracing::warn!(
                "changes to {} will be noticed within {:?}, as it cannot be watched: {error}",
                self.path.display(),
                self.poll()
            );
        });
        loop {
            let is_settled = self.missing.is_empty()
                && self.dropped.is_empty()
                && self.files.values().all(|file| file.stamp.is_some());
            let wait = if is_settled { self.poll() } else { SECOND_LOOK };
            let _ = tokio::time::timeout(wait, changed.notified()).await;
            tokio::time::sleep(SETTLE).await;
            if let Err(error) = self.sync().await {
                tracing::warn!("cannot follow {}: {error}", self.path.display());
            }
        }
    }

    fn poll(&self) -> Duration {
        POLL * self.files.len().div_ceil(FILES_A_POLL).max(1) as u32
    }

    /// Brings the workflows in line with the files.
    pub async fn sync(&mut self) -> Result<(), ApiError> {
        let (settings, path) = (self.app.settings().await?, self.path.clone());
        let vault = self.app.known_vault().await?;
        let mut files = std::mem::take(&mut self.files);
        let scan = move || Ok((scan(&path, &mut files, &settings), files));
        let (scanned, files) = Shared::blocking(scan).await?;
        self.files = files;
        let (readings, gone) = scanned.map_err(ApiError::unavailable)?;

        let saves = self.claim_names(readings, &gone).await;
        for (path, save) in &saves {
            for warning in vault.warnings(&save.workflow) {
                tracing::warn!(code = warning.code, "{}: {warning}", path.display());
            }
        }
        self.deploy(saves).await;
        for path in gone.intersection(&self.missing) {
            let text = self.files.remove(path).and_then(|file| file.deployed);
            self.dropped.extend(text.map(|text| (text, path.clone())));
        }
        self.missing = gone.into_iter().filter(|path| self.files.contains_key(path)).collect();
        self.undeploy().await?;
        self.remember();
        Ok(())
    }

    /// The texts to deploy. A name stays with the file that has it, until that file gives it up.
    async fn claim_names(
        &mut self,
        readings: Vec<Reading>,
        gone: &BTreeSet<PathBuf>,
    ) -> Vec<(PathBuf, Save)> {
        if readings.is_empty() {
            return Vec::new();
        }
        let mut owners: BTreeMap<_, _> = (self.files.iter())
            .filter(|(path, _)| !gone.contains(*path))
            .filter_map(|(path, file)| Some((file.deployed.clone()?.0, path.clone())))
            .collect();
        for (path, reading) in &readings {
            if let (Ok(Some(save)), Some((name, _))) = (reading, &self.files[path].deployed)
                && save.workflow.name != *name
                && owners.get(name) == Some(path)
            {
                owners.remove(name);
            }
        }
        let mut saves = Vec::new();
        for (path, reading) in readings {
            match reading {
                Ok(None) => self.files.entry(path).or_default().problem = None,
                Err(problem) => self.complain(path, problem).await,
                Ok(Some(save)) => {
                    let name = &save.workflow.name;
                    let owner = owners.entry(name.clone()).or_insert_with(|| path.clone());
                    if *owner == path {
                        saves.push((path, save));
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

    async fn deploy(&mut self, saves: Vec<(PathBuf, Save)>) {
        if saves.is_empty() {
            return;
        }
        let before = self.memory.as_ref().and_then(|memory| memory.said.clone()).map(Arc::new);
        let app = self.app.clone();
        let asked = futures_util::stream::iter(saves).map(|(path, save)| {
            let (app, deployed) =
                (app.clone(), (save.workflow.name.clone(), fingerprint(save.source.as_bytes())));
            let before = before.clone();
            async move { (offer(&app, &path, save, before).await, path, deployed) }
        });
        for (result, path, deployed) in asked.buffered(COMMANDS_AT_ONCE).collect::<Vec<_>>().await {
            let file = self.files.entry(path.clone()).or_default();
            match result {
                Err(error) if error.is_unavailable() || error.is_stale() => file.stamp = None,
                Err(error) => self.complain(path, error.to_string()).await,
                Ok(done) => {
                    file.problem = None;
                    let Some(before) = file.deployed.replace(deployed.clone()) else { continue };
                    if done {
                        let path = path.display();
                        tracing::info!(workflow = deployed.0, "deployed the changes to {path}");
                    }
                    self.dropped.extend((before.0 != deployed.0).then_some((before, path)));
                }
            }
        }
    }

    /// What the database was not there for stays in `dropped`.
    async fn undeploy(&mut self) -> Result<(), ApiError> {
        if self.dropped.is_empty() {
            return Ok(());
        }
        // A workflow whose file has moved is kept.
        let defined: BTreeSet<_> =
            self.files.values().filter_map(|file| Some(&file.deployed.as_ref()?.0)).collect();
        self.dropped.retain(|((name, _), _)| !defined.contains(name));
        let app = self.app.clone();
        let asked = futures_util::stream::iter(std::mem::take(&mut self.dropped)).map(|dropped| {
            let app = app.clone();
            async move { (withdraw(&app, &dropped.0, &dropped.1).await, dropped) }
        });
        let mut outcome = Ok(());
        for (result, dropped) in asked.buffered(COMMANDS_AT_ONCE).collect::<Vec<_>>().await {
            match result {
                Ok(()) => {}
                Err(error) if error.is_unavailable() => {
                    self.dropped.push(dropped);
                    outcome = Err(error);
                }
                Err(error) => tracing::warn!(workflow = dropped.0.0, "cannot undeploy: {error}"),
            }
        }
        outcome
    }

    fn remember(&mut self) {
        let Some(memory) = &mut self.memory else { return };
        let said = |(path, file): (&PathBuf, &File)| Some((path.clone(), file.deployed.clone()?));
        if let Err(error) = memory.keep(self.files.iter().filter_map(said).collect()) {
            tracing::warn!("cannot keep what the folder holds for the next start: {error}");
        }
    }

    /// Says once what is wrong with a file.
    async fn complain(&mut self, path: PathBuf, problem: String) {
        let file = self.files.entry(path.clone()).or_default();
        if file.problem.replace(problem.clone()).as_ref() == Some(&problem) {
            return;
        }
        let (name, outcome) = match &file.deployed {
            Some((name, _)) => (name.clone(), "its last good version keeps running"),
            None => (stem(&path), "it is not deployed"),
        };
        let title = format!("{} is not valid, so {outcome}", path.display());
        let notice = (
            name,
            Notice {
                kind: NoticeKind::Workflow,
                trigger: None,
                run: None,
                title,
                body: problem,
                targets: Vec::new(),
            },
        );
        if let Err(error) = self.app.notify(notice).await {
            tracing::warn!("could not store that notification: {error}");
        }
    }
}

/// Deploys a file's text, unless other nodes have it or a later one. Returns whether it did.
async fn offer(
    app: &App,
    path: &Path,
    mut save: Save,
    before: Option<Arc<Said>>,
) -> Result<bool, ApiError> {
    let name = save.workflow.name.clone();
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
    ask(app, &name, path, Input::Save(Box::new(save))).await.map(|()| true)
}

/// Undeploys what a file said, unless another text is deployed by now.
async fn withdraw(app: &App, text: &Text, path: &Path) -> Result<(), ApiError> {
    let (name, text) = (&text.0, text.clone());
    if app.read(move |db| Ok(copies::is_deployed(db, &text)?)).await? {
        ask(app, name, path, Input::Unwatch).await?;
        tracing::info!(workflow = name, "undeployed, as {} no longer defines it", path.display());
    }
    Ok(())
}

async fn ask(app: &App, name: &str, path: &Path, input: Input) -> Result<(), ApiError> {
    let action = if matches!(input, Input::Unwatch) { "undeploy" } else { "deploy" };
    let entry =
        AuditEntry { actor: BY.into(), action: action.into(), subject: path.display().to_string() };
    app.scheduler.ask(app::command(name, entry), input).await.map(drop)
}
