//! The places other than the server's machine where commands run, as an admin has named them.
//!
//! Each is a [`Place`], which only moves bytes and signals. What happens there is up to `keeper.sh`,
//! and so is the same in all of them.

mod docker;
mod kubernetes;
mod lanes;
mod place;
mod settings;
mod ssh;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use sexton_core::CommandId;
use sexton_workflow::Placement;

pub use self::place::RunnerProblem;
pub(crate) use self::place::{Chunk, Place, Spec, State, Trouble, keeper};
pub use self::settings::{Runner, RunnerKind};

pub struct Runners {
    /// Begins the names of this installation's containers, Jobs and folders.
    prefix: String,
    /// For keys and sockets, out of commands' reach.
    scratch: PathBuf,
    public_url: Option<String>,
    /// Whether runs show private causes too, as whoever sees them owns the settings.
    pub(crate) shows_causes: bool,
    known: Mutex<BTreeMap<String, Arc<Entry>>>,
}

struct Entry {
    settings: Runner,
    place: OnceLock<Arc<dyn Place>>,
}

impl Runners {
    /// It begins with only the built-in runner.
    pub fn new(installation: &str, work_dir: &Path, public_url: Option<String>) -> Self {
        let short = installation.chars().filter(char::is_ascii_alphanumeric).take(8);
        let prefix = format!("sexton-{}", String::from_iter(short).to_ascii_lowercase());
        let scratch = work_dir.join("spool/runners");
        // An earlier server has left its keys here.
        let _ = std::fs::remove_dir_all(&scratch);
        let runners =
            Self { prefix, scratch, public_url, shows_causes: false, known: Mutex::default() };
        runners.update(BTreeMap::new());
        runners
    }

    /// Those of `sexton run`, which has no server.
    pub(crate) fn without_server(work_dir: &Path) -> Self {
        Self { shows_causes: true, ..Self::new("run", work_dir, None) }
    }

    /// Replaces the settings. A runner that has not changed keeps its connections.
    pub fn update(&self, declared: BTreeMap<String, Runner>) {
        let mut known = self.known.lock();
        let entry = |(name, settings): (String, Runner)| {
            let same = known.get(&name).filter(|entry| entry.settings == settings).cloned();
            (name, same.unwrap_or_else(|| Arc::new(Entry { settings, place: OnceLock::new() })))
        };
        *known = Runner::with_built_in(declared).into_iter().map(entry).collect();
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.known.lock().contains_key(name)
    }

    pub(crate) fn roams(&self, name: &str) -> bool {
        self.known.lock().get(name).is_some_and(|it| it.settings.kind != RunnerKind::Docker)
    }

    pub(crate) fn roaming(&self) -> Vec<String> {
        let names = Vec::from_iter(self.known.lock().keys().cloned());
        names.into_iter().filter(|name| self.roams(name)).collect()
    }

    /// Where a runner's commands reach a server.
    pub(crate) fn server_url(&self, name: &str) -> Option<String> {
        self.known.lock().get(name)?.settings.server_url.clone().or(self.public_url.clone())
    }

    pub(crate) fn name_of(&self, command: CommandId) -> String {
        format!("{}-{command}", self.prefix)
    }

    pub(crate) fn admit(&self, placement: &Placement, project: &str) -> Result<RunnerKind, String> {
        Runner::admit(
            self.known.lock().get(&placement.runner).map(|it| &it.settings),
            placement,
            project,
        )
    }

    /// Tries whether a runner can be reached from here, and would take a command.
    pub async fn check(&self, name: &str) -> Result<(), RunnerProblem> {
        let checked = async { self.place(name)?.check().await };
        checked.await.map_err(|trouble| trouble.problem(name))
    }

    pub(crate) fn place(&self, name: &str) -> Result<Arc<dyn Place>, Trouble> {
        let entry = self.known.lock().get(name).cloned();
        let entry = entry.ok_or_else(|| Trouble::refused("it has been deleted").public())?;
        if let Some(place) = entry.place.get() {
            return Ok(place.clone());
        }
        let settings = &entry.settings;
        let place: Arc<dyn Place> = match settings.kind {
            RunnerKind::Docker => Arc::new(docker::Docker::new(settings)?),
            RunnerKind::Kubernetes => {
                Arc::new(kubernetes::Kubernetes::new(settings, &self.prefix)?)
            }
            RunnerKind::Ssh => Arc::new(ssh::Ssh::new(settings, &self.scratch)?),
        };
        Ok(entry.place.get_or_init(|| place).clone())
    }
}

/// One of the server's environment variables, unless it is empty.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
