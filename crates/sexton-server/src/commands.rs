//! The records by which any later server finds a command again, and the sweep that removes the
//! commands which no run wants.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use foldhash::HashSet;
use jiff::{SignedDuration, Timestamp};
use sexton_core::CommandId;
use sexton_steps::{Executor, Records};
use sexton_store::{Db, Launch};

use crate::app::App;
use crate::error::Error;
use crate::lanes;

const DATABASE_RETRY: Duration = Duration::from_millis(500);
/// How long a record is kept whose runner or machine never comes back.
const GIVEN_UP_AFTER: SignedDuration = SignedDuration::from_hours(30 * 24);

pub struct CommandRecords {
    pub app: App,
    /// This node's data folder.
    pub folder: String,
}

impl CommandRecords {
    /// Runs a transaction, again while the database is out of reach.
    async fn write<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Db) -> sexton_store::Result<T> + Clone + Send + Sync + 'static,
    ) -> io::Result<T> {
        loop {
            match self.app.transact(work.clone()).await {
                Err(error) if error.is_unavailable() => tokio::time::sleep(DATABASE_RETRY).await,
                done => return done.map_err(io::Error::other),
            }
        }
    }
}

#[async_trait]
impl Records for CommandRecords {
    fn seal(&self, text: &str) -> Vec<u8> {
        self.app.vault.seal_memo(text)
    }

    fn unseal(&self, sealed: &[u8]) -> Option<String> {
        self.app.vault.unseal_memo(sealed)
    }

    async fn add_launch(&self, command: CommandId, runner: String, roams: bool) -> io::Result<()> {
        let folder = (!roams).then(|| self.folder.clone());
        let launch = Launch { command, runner, folder, created_at: Timestamp::now() };
        self.write(move |db| db.add_launch(&launch)).await
    }

    async fn begin_launch(&self, command: CommandId, memo: Vec<u8>) -> io::Result<bool> {
        self.write(move |db| db.begin_launch(command, &memo)).await
    }

    async fn launch_memo(&self, command: CommandId) -> io::Result<Option<Vec<u8>>> {
        self.write(move |db| db.launch_memo(command)).await
    }

    async fn remove_launch(&self, command: CommandId) -> io::Result<()> {
        self.write(move |db| db.remove_launch(command)).await
    }
}

/// Finds the commands that a crash has left, here and on runners, and has them removed. A command
/// that its run no longer counts as running never counts again.
pub async fn sweep(app: &App, executor: &Arc<Executor>, folder: &str) -> Result<(), Error> {
    let (store, shared, folder) = (app.store.clone(), executor.clone(), folder.to_owned());
    let find = move || {
        // These first, as a container has its record before it has a file here.
        let mut local = HashSet::from_iter(shared.folders().commands());
        let mut unwanted = Vec::new();
        let is_unwanted = |command| {
            Ok::<_, Error>(
                !shared.holds(command) && store.read(|db| db.node_of_command(command))?.is_none(),
            )
        };
        for Launch { command, runner, folder: of, created_at } in store.read(Db::launches)? {
            local.remove(&command);
            if !is_unwanted(command)? {
                continue;
            }
            if Timestamp::now().duration_since(created_at) > GIVEN_UP_AFTER {
                store.write(|db| db.remove_launch(command))?;
            }
            unwanted.extend(of.is_none_or(|of| of == folder).then_some((command, Some(runner))));
        }
        for command in local {
            unwanted.extend(is_unwanted(command)?.then_some((command, None)));
        }
        Ok(unwanted)
    };
    for (command, runner) in lanes::at_once(find).await? {
        let executor = executor.clone();
        tokio::spawn(async move { executor.sweep(command, runner).await });
    }
    Ok(())
}
