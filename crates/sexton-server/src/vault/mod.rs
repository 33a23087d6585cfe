//! Secrets, providers, runners and targets: those stored encrypted, and those in the configuration file.
//!
//! Invariants:
//! - Every change advances the installation's epoch. Each node keeps the whole vault in memory, and
//!   reloads it after seeing a new epoch.
//! - The pass that starts a step reads the epoch. So a step sees every change that was committed
//!   before it started, without a read of its own.
//! - All stored values have the same key. A change is refused if this node cannot decrypt a stored
//!   value, and a new value is refused while another live node has a different key.
//! - What the configuration file declares overrides a stored entry of the same name.
//!
//! Failure cases:
//! - The key does not decrypt what is stored: the node refuses to start (see `key`).
//! - A running node finds a value under another key: it leaves that value out, and whoever asks for
//!   the value is told why.
//! - A row is copied to another name or project: it does not decrypt.

mod key;
mod references;
mod variables;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use sexton_steps::{Provider, Providers, Runner, Runners};
use sexton_store::{Db, Sandboxes, Store, VaultEntry, VaultKind, VaultPlace};
use sexton_targets::Target;
use sexton_workflow::{Projects, Sandbox};
use sha2::{Digest, Sha256};

pub use self::key::{Key, describe};
pub use self::variables::ProjectVariables;
use crate::config::Config;
use crate::error::Error;
use crate::lanes;

const OTHER_KEY: &str = "this node's key cannot decrypt what another node has stored; \
                         restart all nodes with the same SEXTON_SECRET_KEY";

pub struct Vault {
    key: Key,
    /// Follows the contents, and holds the connections.
    pub runners: Arc<Runners>,
    /// The cached contents, with the store's generation from just before they were read.
    contents: Mutex<Option<(u64, Arc<Contents>)>>,
    /// Held during a reload, so that a burst of steps shares one read.
    reading: tokio::sync::Mutex<()>,
}

pub struct Secret {
    value: String,
    pub updated_at: Timestamp,
    pub updated_by: String,
}

#[derive(Default)]
pub struct Contents {
    /// Keyed by name and project. The project is empty for a secret of the whole installation.
    pub secrets: BTreeMap<(String, String), Secret>,
    pub providers: Arc<Providers>,
    pub runners: BTreeMap<String, Runner>,
    pub targets: BTreeMap<String, Target>,
    /// The URL of each calendar that follows one.
    pub calendar_urls: BTreeMap<String, String>,
    /// The [`revision`] of each stored entry.
    pub revisions: BTreeMap<VaultPlace, String>,
    pub variables: ProjectVariables,
    sandboxes: Sandboxes,
    /// The providers of each project whose steps have run.
    kept_providers: Mutex<BTreeMap<String, Arc<Providers>>>,
    /// Something is stored that this node's key does not open.
    foreign: bool,
}

/// Differs after every write, as each has a new random nonce. It tells nothing about the value.
pub fn revision(entry: &VaultEntry) -> String {
    hex::encode(Sha256::digest(&entry.sealed))
}

/// No entry has an empty name.
fn memo_place() -> VaultPlace {
    VaultPlace { kind: VaultKind::Secret, project: String::new(), name: String::new() }
}

impl Vault {
    pub fn new(key: Key, runners: Runners) -> Self {
        let (runners, contents) = (Arc::new(runners), Mutex::default());
        Self { key, runners, contents, reading: Default::default() }
    }

    /// Encrypts the secrets that a command has been given.
    pub fn seal_memo(&self, text: &str) -> Vec<u8> {
        self.key.seal(&memo_place(), text).unwrap_or_default()
    }

    pub fn unseal_memo(&self, sealed: &[u8]) -> Option<String> {
        self.key.unseal(&memo_place(), sealed)
    }

    pub fn key_mark(&self) -> String {
        self.key.mark()
    }

    /// Returns the contents as of the latest epoch that this node has seen.
    pub async fn contents(
        &self,
        store: &Arc<Store>,
        config: &Config,
    ) -> Result<Arc<Contents>, Error> {
        match self.kept(store.generation()) {
            Some(contents) => Ok(contents),
            // Boxed, to keep every step's future small.
            None => Box::pin(self.reload(store, config)).await,
        }
    }

    /// The contents that the latest step was given, or newer ones.
    pub fn last_read(&self) -> Option<Arc<Contents>> {
        self.kept(0)
    }

    async fn reload(&self, store: &Arc<Store>, config: &Config) -> Result<Arc<Contents>, Error> {
        let generation = store.generation();
        let _reading = self.reading.lock().await;
        if let Some(contents) = self.kept(generation) {
            return Ok(contents);
        }
        let read =
            lanes::read_at_once(store, |db| Ok((db.vault()?, db.variables()?, db.setting()?)));
        let (entries, variables, sandboxes) = read.await?;
        let variables = ProjectVariables::new(variables);
        let contents = Arc::new(Contents {
            variables,
            sandboxes,
            ..Contents::open(entries, &self.key, config)?
        });
        self.runners.update(contents.runners.clone());
        *self.contents.lock() = Some((generation, contents.clone()));
        Ok(contents)
    }

    /// Stores the value that `change` makes from the old value, or deletes the entry for `None`.
    /// Call it inside a transaction.
    pub fn change(
        &self,
        db: &mut Db,
        place: VaultPlace,
        updated_by: String,
        change: impl FnOnce(&mut Db, Option<String>) -> Result<Option<String>, Error>,
    ) -> Result<(), Error> {
        db.advance_epoch()?;
        let mut old = None;
        // Every stored value must decrypt with this key. With values under two keys, no node could
        // start.
        for entry in db.vault()? {
            let value = self.key.open(&entry).ok_or_else(|| Error::conflict(OTHER_KEY))?;
            old = old.or((entry.place == place).then_some(value));
        }
        match change(db, old)? {
            Some(value) => {
                if let Some(node) = db.node_with_other_key(&self.key.mark())? {
                    return Err(Error::conflict(format!(
                        "a node on {node} has another key, and could not read this; \
                             restart all nodes with the same SEXTON_SECRET_KEY"
                    )));
                }
                let sealed = self.key.seal(&place, &value).map_err(Error::internal)?;
                let updated_at = Timestamp::now();
                Ok(db.put_in_vault(&VaultEntry { place, sealed, updated_at, updated_by })?)
            }
            None if db.remove_from_vault(&place)? => Ok(()),
            None => Err(Error::not_found(format!("there is no {}", describe(&place)))),
        }
    }

    fn kept(&self, generation: u64) -> Option<Arc<Contents>> {
        let kept = self.contents.lock();
        kept.as_ref().filter(|(read_in, _)| *read_in >= generation).map(|(_, it)| it.clone())
    }
}

impl Contents {
    fn open(entries: Vec<VaultEntry>, key: &Key, config: &Config) -> Result<Self, Error> {
        let (mut contents, mut providers) = (Self::default(), BTreeMap::<_, Provider>::new());
        for entry in entries {
            let Some(value) = key.open(&entry) else {
                tracing::error!("{}: {OTHER_KEY}", describe(&entry.place));
                contents.foreign = true;
                continue;
            };
            contents.revisions.insert(entry.place.clone(), revision(&entry));
            let VaultEntry { place, updated_at, updated_by, .. } = entry;
            // The parser's message is left out, as it could quote an API key.
            let unreadable = |_| Error::internal(format!("cannot read the {}", describe(&place)));
            match place.kind {
                VaultKind::Secret => {
                    let secret = Secret { value, updated_at, updated_by };
                    contents.secrets.insert((place.name, place.project), secret);
                }
                VaultKind::Provider => {
                    let provider = serde_json::from_str(&value).map_err(unreadable)?;
                    providers.insert(place.name, provider);
                }
                VaultKind::Runner => {
                    let runner = serde_json::from_str(&value).map_err(unreadable)?;
                    contents.runners.insert(place.name, runner);
                }
                VaultKind::Calendar => drop(contents.calendar_urls.insert(place.name, value)),
                VaultKind::Target => {
                    let target = serde_json::from_str(&value).map_err(unreadable)?;
                    contents.targets.insert(place.name, target);
                }
            }
        }
        providers.extend(config.providers.declared().clone());
        contents.targets.extend(config.targets.clone());
        contents.runners.extend(config.runners.clone());
        contents.runners = Runner::with_built_in(contents.runners);
        Ok(Self { providers: Arc::new(providers.into()), ..contents })
    }

    pub fn sandbox(&self, project: &str) -> &Sandbox {
        static PLAIN: Sandbox =
            Sandbox { trusted: false, read: Vec::new(), write: Vec::new(), run_as: None };
        self.sandboxes.0.get(project).unwrap_or(&PLAIN)
    }

    /// The providers that any of these projects may use.
    pub fn providers_within(&self, projects: &Projects) -> Arc<Providers> {
        let is_open = || self.providers.declared().values().all(|it| it.projects.is_all());
        if projects.is_all() || is_open() {
            return self.providers.clone();
        }
        Arc::new(self.providers.within(projects))
    }

    /// The providers that a project's steps may call.
    pub fn providers_of(&self, project: &str) -> Arc<Providers> {
        let mut kept = self.kept_providers.lock();
        if let Some(providers) = kept.get(project) {
            return providers.clone();
        }
        let providers = self.providers_within(&Projects::named(Some(project)));
        kept.entry(project.into()).or_insert(providers).clone()
    }

    /// Returns the project's secret of this name, or else the installation's.
    pub fn secret(&self, project: &str, name: &str) -> Option<&str> {
        let of = |project: &str| self.secrets.get(&(name.to_owned(), project.to_owned()));
        of(project).or_else(|| of("")).map(|secret| secret.value.as_str())
    }

    /// The message for an entry that is not in the vault: why, and what to do about it.
    pub fn missing(&self, kind: VaultKind, name: &str) -> String {
        match kind {
            _ if self.foreign => format!("the {kind} `{name}` is not to be had: {OTHER_KEY}"),
            VaultKind::Secret => {
                format!("there is no secret `{name}`; `sexton secrets set {name}` sets it")
            }
            _ => format!("there is no {kind} `{name}`; `sexton {kind}s set {name}` adds it"),
        }
    }
}
