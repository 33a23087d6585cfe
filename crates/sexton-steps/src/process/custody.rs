//! The commands that this server answers for, from just before each starts until its end is stored.
//!
//! - No end is reported while the command may still be running.
//! - What a command leaves is removed only once its end is stored, so that a server which crashes
//!   in between finds the result again.
//! - What no run wants any more, and no execution here holds, is swept away.

use std::collections::hash_map::Entry;

use sexton_core::CommandId;

use super::Processes;
use crate::Job;

pub struct Held {
    runner: Option<String>,
    may_be_running: bool,
}

impl Processes {
    pub(super) fn hold(&self, id: CommandId, runner: Option<&str>) {
        let runner = runner.map(Into::into);
        self.held.lock().entry(id).or_insert(Held { runner, may_be_running: false });
    }

    pub(super) fn set_may_be_running(&self, id: CommandId, may_be_running: bool) {
        self.held.lock().entry(id).and_modify(|held| held.may_be_running = may_be_running);
    }

    /// Takes over a command that an earlier server may have started.
    pub fn adopt(&self, id: CommandId, runner: Option<&str>) {
        self.hold(id, runner);
        self.set_may_be_running(id, true);
    }

    pub fn holds(&self, id: CommandId) -> bool {
        self.held.lock().contains_key(&id)
    }

    /// Lets go of a command, for another execution to attach to.
    pub fn leave(&self, id: CommandId) {
        self.held.lock().remove(&id);
    }

    /// Stops a command whose end has not been seen, and waits until it is gone.
    pub async fn make_sure_of_end(&self, id: CommandId) {
        let runner = match self.held.lock().get(&id) {
            Some(Held { runner, may_be_running: true }) => runner.clone(),
            _ => return,
        };
        match runner {
            Some(runner) => drop(Box::pin(self.remove_remotely(id, &runner, usize::MAX)).await),
            None => Box::pin(self.abort_locally(id)).await,
        }
        self.set_may_be_running(id, false);
    }

    /// Removes what a command has left. If its runner is out of reach, a later sweep does that.
    pub async fn release(&self, id: CommandId) {
        let Some(runner) = self.held.lock().get(&id).map(|held| held.runner.clone()) else {
            return;
        };
        let is_gone = match runner {
            Some(runner) => Box::pin(self.forget_remotely(id, &runner)).await,
            None => true,
        };
        if is_gone {
            self.folders.remove_command(id);
        }
        self.leave(id);
    }

    /// Stops and removes a command that no run wants, unless an execution here holds it.
    pub async fn sweep(&self, id: CommandId, runner: Option<String>) {
        let is_local = runner.is_none();
        match self.held.lock().entry(id) {
            Entry::Occupied(_) => return,
            Entry::Vacant(entry) => entry.insert(Held { runner, may_be_running: true }),
        };
        if is_local {
            self.abort_locally(id).await;
        }
        self.release(id).await;
    }

    /// The job's secrets, encrypted, to be kept with its command.
    pub(super) fn memo(&self, job: &Job) -> Option<Vec<u8>> {
        let records = self.records.as_ref().filter(|_| !job.scope.secrets.is_empty())?;
        Some(records.seal(&serde_json::to_string(&job.scope.secrets).ok()?))
    }

    /// Readies a job that attaches. It gets the secrets that its command was started with, as they
    /// may have changed since, and must still be masked. If the command has certainly not begun, the
    /// job starts it instead.
    pub async fn recall(&self, job: &mut Job, is_remote: bool) {
        let (Some(command), Some(records)) = (&mut job.command, &self.records) else { return };
        let memo = match is_remote {
            false => self.memo_in_spool(command.id).await,
            true => match records.launch_memo(command.id).await {
                Ok(None) => {
                    command.attaches = false;
                    return self.set_may_be_running(command.id, false);
                }
                memo => memo.ok().flatten(),
            },
        };
        let secrets = memo.and_then(|memo| serde_json::from_str(&records.unseal(&memo)?).ok());
        job.scope.secrets.extend::<Vec<(String, String)>>(secrets.unwrap_or_default());
    }
}
