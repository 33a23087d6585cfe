//! Checks credentials against the database, and changes people and credentials.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use sexton_store::{AuditEntry, Credential, Db, Lock};
use sexton_workflow::Rights;

use super::AppState;
use crate::access::{Caller, CredentialCache, Presented};
use crate::error::Error;

impl AppState {
    /// Returns the credential if it is valid now, and records that it has been used.
    pub async fn check_credential(
        self: &Arc<Self>,
        presented: Presented,
    ) -> Result<Option<Arc<Credential>>, Error> {
        if let Some(credential) = self.access.credentials.get(&presented) {
            return Ok(Some(credential));
        }
        let read_at = Instant::now();
        let Some(credential) = self.read_at_once(move |db| presented.read(db)).await? else {
            return Ok(None);
        };
        let (credential, new_use) = self.access.credentials.insert(presented, credential, read_at);
        if let Some(at) = new_use {
            let (app, used) = (self.clone(), credential.clone());
            // Not awaited, so that reads are still answered while the database cannot be written.
            tokio::spawn(async move { app.transact(move |db| db.use_credential(&used, at)).await });
        }
        Ok(Some(credential))
    }

    /// The caller's rights now; `None` if their credential has been revoked, or has expired.
    pub async fn present_rights(
        self: &Arc<Self>,
        caller: &Caller,
    ) -> Result<Option<Arc<Rights>>, Error> {
        match caller.presented {
            Some(presented) => {
                Ok(self.check_credential(presented).await?.map(|it| it.rights.clone()))
            }
            None => Ok(Some(caller.rights().clone())),
        }
    }

    /// Runs a transaction on people or credentials. `work` must write its own audit entry.
    pub async fn write_access<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Db) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let value = self.transact(with_people_locked(work)).await?;
        self.written.send_replace(());
        Ok(value)
    }

    /// Makes an audited change to people or credentials. It returns only when every node's cache
    /// of the old credentials has expired.
    pub async fn change_access<T: Send + 'static>(
        &self,
        caller: &Caller,
        work: impl FnOnce(&mut Db) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let value = self.write(caller, with_people_locked(work)).await?;
        CredentialCache::wait_until_expired().await;
        Ok(value)
    }

    /// Logs and audits a refused sign-in, unless there have been very many of late.
    pub async fn audit_refusal(&self, person: Option<String>, how: String) {
        // An unknown name is left out, as it may be a password typed into the wrong field.
        let actor = person.unwrap_or_else(|| "(unknown)".into());
        let Some(left_out) = self.access.throttle.room_in_audit_log() else { return };
        let subject = match left_out {
            0 => how,
            _ => format!("{how}, after {left_out} more that were not recorded"),
        };
        tracing::warn!(actor, "a sign-in was refused: {subject}");
        let entry = AuditEntry { actor, action: "sign-in refused".into(), subject };
        let stored = self.write_access(move |db| Ok(db.audit(&entry, Timestamp::now())?)).await;
        if let Err(error) = stored {
            tracing::warn!("cannot audit a refused sign-in: {error}");
        }
    }
}

fn with_people_locked<T>(
    work: impl FnOnce(&mut Db) -> Result<T, Error>,
) -> impl FnOnce(&mut Db) -> Result<T, Error> {
    |db| {
        db.lock(Lock::People)?;
        work(db)
    }
}
