//! The state that the API and the background loops share, and their async access to the store.

mod access;

use std::sync::Arc;

use jiff::Timestamp;
use sexton_core::{Input, Notice, Refusal};
use sexton_scheduler::{Answer, Command};
use sexton_store::{AuditEntry, Db, Settings, Store, StoredWorkflow, VaultPlace};
use sexton_targets::TargetClient;
use sexton_workflow::{Context, stored_name};
use tokio::sync::Notify;

use crate::access::{Access, Caller};
use crate::config::Config;
use crate::content::ContentStore;
use crate::error::Error;
use crate::lanes;
use crate::loops::Loops;
use crate::vault::{Contents, Vault};

pub type App = Arc<AppState>;

pub struct AppState {
    pub config: Config,
    /// The base URL of links in messages, with no trailing `/`.
    pub public_url: String,
    pub vault: Vault,
    pub content: ContentStore,
    pub gateway: Arc<sexton_steps::gateway::Gateway>,
    pub outbox: Outbox,
    pub store: Arc<Store>,
    pub scheduler: sexton_scheduler::Handle,
    pub loops: Loops,
    pub admin_token: String,
    pub access: Access,
    /// Locked while a forecast reads the database, so that they take one connection in all.
    pub histories: parking_lot::Mutex<sexton_store::HistoryCache>,
    /// Tells event streams of writes that did not go through the scheduler.
    pub written: tokio::sync::watch::Sender<()>,
}

/// What the rest of the server shares with the delivery loop in `outbox`.
#[derive(Default)]
pub struct Outbox {
    pub client: TargetClient,
    pub changed: Notify,
}

impl Outbox {
    /// Wakes the delivery loop. Call it after storing a message outside a decision.
    pub fn wake(&self) {
        self.changed.notify_one();
    }
}

impl AppState {
    /// See [`lanes::read`].
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Db) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        lanes::read(&self.store, work).await
    }

    /// See [`lanes::read_at_once`].
    pub async fn read_at_once<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Db) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        lanes::read_at_once(&self.store, work).await
    }

    /// Runs a transaction with no audit entry or change event.
    pub async fn transact<T: Send + 'static, E: From<sexton_store::Error> + Into<Error>>(
        &self,
        work: impl FnOnce(&mut Db) -> Result<T, E> + Send + 'static,
    ) -> Result<T, Error> {
        let store = self.store.clone();
        lanes::at_once(move || store.write(work).map_err(Into::into)).await
    }

    /// Runs a transaction for a caller, with an audit entry. Then wakes the scheduler and the event
    /// streams.
    pub async fn write<T: Send + 'static>(
        &self,
        caller: &Caller,
        work: impl FnOnce(&mut Db) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (entry, place) = (caller.audit_entry(), caller.place.clone());
        let audited = move |db: &mut Db| {
            let value = work(db)?;
            let project = place.map(|place| place.project(db)).transpose()?.flatten();
            db.audit_in(&project.unwrap_or_default(), &entry, Timestamp::now())?;
            Ok::<_, Error>(value)
        };
        let value = self.transact(audited).await?;
        self.scheduler.nudge();
        self.written.send_replace(());
        Ok(value)
    }

    /// Logs a notice that does not come from a decision, and stores it for the inbox and the targets.
    /// Unless it `is_of_workflow`, its name is only a label, and no project is told of it.
    pub async fn notify(
        &self,
        notice: (String, Notice),
        is_of_workflow: bool,
    ) -> Result<(), Error> {
        sexton_scheduler::log_notice(&notice);
        let settings = self.settings().await?;
        let add = move |db: &mut Db| match is_of_workflow {
            true => db.add_notices(&[notice], &settings, Timestamp::now()),
            false => db.add_notices_in(&Default::default(), &[notice], &settings, Timestamp::now()),
        };
        self.transact(add).await?;
        self.outbox.wake();
        self.written.send_replace(());
        Ok(())
    }

    /// Why this node is not healthy; `None` if it is.
    pub fn health_problem(&self) -> Option<String> {
        self.scheduler.trouble().or_else(|| self.loops.health_problem())
    }

    pub async fn settings(&self) -> Result<Arc<Settings>, Error> {
        let store = self.store.clone();
        self.read(move |db| Ok(store.settings(db)?)).await
    }

    pub async fn workflow(&self, name: &str) -> Result<StoredWorkflow, Error> {
        let name = stored_name(name);
        self.read(move |db| Ok(db.workflow(&name)?.ok_or_else(|| Refusal::no_workflow(&name))?))
            .await
    }

    /// As [`Self::workflow`], for a name that is not in the request's path.
    pub async fn workflow_for(&self, caller: &Caller, name: &str) -> Result<StoredWorkflow, Error> {
        let stored = self.workflow(name).await?;
        caller.permit.require_for(&stored.state)?;
        Ok(stored)
    }

    /// Sends a command to the scheduler, and waits until the decision is committed.
    pub async fn ask(&self, command: Command, input: Input) -> Result<Answer, Error> {
        Ok(self.scheduler.ask(command, input).await?)
    }

    /// Returns the vault as of the latest epoch that this node has seen. This seldom needs a read.
    pub async fn known_vault(&self) -> Result<Arc<Contents>, Error> {
        self.vault.contents(&self.store, &self.config).await
    }

    /// Returns the vault with every change that has been committed, on any node.
    pub async fn current_vault(&self) -> Result<Arc<Contents>, Error> {
        // Reading the settings brings this node's epoch up to date.
        self.settings().await?;
        self.known_vault().await
    }

    /// Runs [`Vault::change`] in an audited transaction, and returns the vault after it.
    pub async fn change_vault(
        self: &Arc<Self>,
        caller: &Caller,
        place: VaultPlace,
        change: impl FnOnce(&mut Db, Option<String>) -> Result<Option<String>, Error> + Send + 'static,
    ) -> Result<Arc<Contents>, Error> {
        let (app, by) = (self.clone(), caller.name.clone());
        self.write(caller, move |db| app.vault.change(db, place, by, change)).await?;
        self.current_vault().await
    }

    /// Sends a caller's input to the scheduler, and waits until the decision is committed.
    pub async fn command(
        &self,
        caller: &Caller,
        workflow: &str,
        input: Input,
    ) -> Result<Answer, Error> {
        self.ask(command(workflow, caller.audit_entry()), caller.permitted(input)).await
    }
}

pub fn command(workflow: &str, audit: AuditEntry) -> Command {
    Command { workflow: stored_name(workflow), key: None, audit: Some(audit) }
}

/// The calendars, limits and time against which the server validates a document.
pub fn context<'a>(settings: &'a Settings, name: &'a str) -> Context<'a> {
    Context {
        name,
        calendars: &settings.rules.calendars,
        limits: settings.rules.limits,
        now: Timestamp::now(),
    }
}
