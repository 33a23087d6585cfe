//! Deploys the workflow files under a folder, and follows their changes.
//!
//! A file is deployed only when its text differs from what it said last, so a restart undoes no
//! roll back or live edit. One that turns invalid leaves its last good version running. A workflow
//! is undeployed only once its file has been seen to be gone twice, so that an editor or a checkout
//! that replaces files does not cancel anything. `copies` has what a shared database adds to this.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use notify::{RecursiveMode, Watcher};
use sexton_core::{Input, Notice, NoticeKind, Save, fingerprint};
use sexton_store::{AuditEntry, Settings};
use sexton_workflow::{Problems, yaml};
use tokio::sync::Notify;

use crate::api::ApiError;
use crate::app::{self, App, Shared};
use crate::copies::{self, Memory, Said, Verdict};

const BY: &str = "the watched folder";
/// Lets whoever is writing a file finish.
const SETTLE: Duration = Duration::from_millis(200);
const SECOND_LOOK: Duration = Duration::from_secs(2);
/// For file systems that tell of no changes.
const POLL: Duration = Duration::from_secs(30);
const SAVES_AT_ONCE: usize = 512;

pub struct Folder {
    app: App,
    path: PathBuf,
    files: BTreeMap<PathBuf, File>,
    /// The files that were missing at the last look.
    missing: BTreeSet<PathBuf>,
    /// Only where other nodes may have copies too.
    memory: Option<Memory>,
}

#[derive(Default)]
struct File {
    /// Changes whenever the file does; `None` if it must be read again.
    stamp: Option<(u64, u64, i64, i64)>,
    /// The workflow that comes from it, and the fingerprint of the text that was deployed.
    deployed: Option<(String, u64)>,
    /// What has been said to be wrong with it.
    problem: Option<String>,
}

/// Of a file that has changed: its path, and its workflow unless its text is the one deployed.
type Reading = (PathBuf, Result<Option<Save>, String>);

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
        Ok(Self { app, path, missing: files.keys().cloned().collect(), files, memory })
    }

    pub async fn watch(mut self) {
        let changed = Arc::new(Notify::new());
        let signal = changed.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            // Reading the files is an event too.
            if !event.is_ok_and(|event| event.kind.is_access()) {
                signal.notify_one();
            }
        });
        let watcher = watcher.and_then(|mut watcher| {
            watcher.watch(&self.path, RecursiveMode::Recursive).map(|()| watcher)
        });
        let _watcher = watcher.inspect_err(|error| {
            tracing::warn!(
                "changes to {} will be noticed within {POLL:?}, as it cannot be watched: {error}",
                self.path.display()
            );
        });
        loop {
            let _ = tokio::time::timeout(
                if self.missing.is_empty() && self.files.values().all(|file| file.stamp.is_some()) {
                    POLL
                } else {
                    SECOND_LOOK
                },
                changed.notified(),
            )
            .await;
            tokio::time::sleep(SETTLE).await;
            if let Err(error) = self.sync().await {
                tracing::warn!("cannot follow {}: {error}", self.path.display());
            }
        }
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

        let mut owners: BTreeMap<String, PathBuf> = BTreeMap::new();
        let present = self.files.iter().filter(|(path, _)| !gone.contains(*path));
        owners.extend(
            present.filter_map(|(path, file)| Some((file.deployed.clone()?.0, path.clone()))),
        );
        let mut saves = Vec::new();
        for (path, reading) in readings {
            match reading {
                Ok(None) => self.files.entry(path).or_default().problem = None,
                Err(problem) => self.complain(path, problem).await,
                Ok(Some(save)) => {
                    match owners.entry(save.workflow.name.clone()).or_insert_with(|| path.clone()) {
                        owner if *owner == path => saves.push((path, save)),
                        owner => {
                            let problem = format!(
                                "{} already defines `{}`; give one of them another `name`",
                                owner.display(),
                                save.workflow.name
                            );
                            self.complain(path, problem).await;
                        }
                    }
                }
            }
        }
        for (path, save) in &saves {
            for warning in vault.warnings(&save.workflow) {
                tracing::warn!(code = warning.code, "{}: {warning}", path.display());
            }
        }
        let mut dropped = self.deploy(saves).await;
        let gone_for_good: Vec<_> = gone.intersection(&self.missing).cloned().collect();
        dropped.extend(
            gone_for_good
                .iter()
                .filter_map(|path| Some((self.files.get(path)?.deployed.clone()?, path.clone()))),
        );
        for (said, path) in dropped {
            let name = said.0.clone();
            // A workflow whose file has moved is kept.
            let kept = |(other, file): (&PathBuf, &File)| {
                !gone.contains(other) && file.deployed.as_ref().is_some_and(|(own, _)| *own == name)
            };
            let is_deployed = move |db: &mut _| Ok(copies::is_deployed(db, &said)?);
            if !self.files.iter().any(kept) && self.app.read(is_deployed).await? {
                match ask(&self.app, &name, &path, Input::Unwatch).await {
                    Err(error) if error.is_unavailable() => return Err(error),
                    _ => tracing::info!(
                        workflow = name,
                        "undeployed, as {} no longer defines it",
                        path.display()
                    ),
                }
            }
        }
        gone_for_good.iter().for_each(|path| drop(self.files.remove(path)));
        self.missing = gone.into_iter().filter(|path| self.files.contains_key(path)).collect();
        let said = self.said();
        self.memory.as_mut().map_or(Ok(()), |memory| memory.keep(said)).or_else(|error| {
            tracing::warn!("cannot keep what the folder holds for the next start: {error}");
            Ok(())
        })
    }

    fn said(&self) -> Said {
        let said = |(path, file): (&PathBuf, &File)| Some((path.clone(), file.deployed.clone()?));
        self.files.iter().filter_map(said).collect()
    }

    /// Returns the workflows that the files defined before, under another name.
    async fn deploy(&mut self, saves: Vec<(PathBuf, Save)>) -> Vec<((String, u64), PathBuf)> {
        let before = self.memory.as_ref().and_then(|memory| memory.said.clone()).map(Arc::new);
        let app = self.app.clone();
        let asked = futures_util::stream::iter(saves).map(|(path, save)| {
            let (app, deployed) =
                (app.clone(), (save.workflow.name.clone(), fingerprint(save.source.as_bytes())));
            let before = before.clone();
            async move { (offer(&app, &path, save, before).await, path, deployed) }
        });
        let mut renamed = Vec::new();
        for (result, path, deployed) in asked.buffered(SAVES_AT_ONCE).collect::<Vec<_>>().await {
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
                    renamed.extend((before.0 != deployed.0).then_some((before, path)));
                }
            }
        }
        renamed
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

async fn ask(app: &App, name: &str, path: &Path, input: Input) -> Result<(), ApiError> {
    let action = if matches!(input, Input::Unwatch) { "undeploy" } else { "deploy" };
    let entry =
        AuditEntry { actor: BY.into(), action: action.into(), subject: path.display().to_string() };
    app.scheduler.ask(app::command(name, entry), input).await.map(drop)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// Reads the files that have changed, and finds those that are gone. A folder that cannot be
/// listed is an error, never a sign that its files have vanished.
fn scan(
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
