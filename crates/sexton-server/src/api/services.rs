//! Code shared by the routes of providers, runners and targets. All hold an outside service's settings,
//! some of them secret. Secrets are stored in the same vault, so they use the same `ETag` checks.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_net::InvalidSetting;
use sexton_store::{Db, VaultKind, VaultPlace};
use sexton_workflow::{Named, Placement, Problems, Values};
use utoipa::ToSchema;

use super::Caller;
use super::etag::{Precondition, etag};
use crate::app::App;
use crate::error::Error;
use crate::vault::{self, Contents};

/// Where a provider, a runner or a target comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ServiceSource {
    BuiltIn,
    /// The server's configuration file. The API cannot change it.
    File,
    Api,
}

impl From<InvalidSetting> for Error {
    fn from(invalid: InvalidSetting) -> Self {
        Self::invalid(&invalid.field, invalid.message)
    }
}

pub(super) fn deleted_meanwhile() -> Error {
    Error::conflict("it was deleted at the same moment")
}

/// The `ETag` of an entry of the vault. All that are not stored, such as built-in providers, share
/// one tag.
pub(super) fn etag_of(vault: &Contents, kind: VaultKind, project: &str, name: &str) -> String {
    etag(&vault.revisions.get(&VaultPlace { kind, project: project.into(), name: name.into() }))
}

/// Runs [`AppState::change_vault`](crate::app::AppState::change_vault) if the precondition holds.
pub(super) async fn change(
    app: &App,
    caller: &Caller,
    place: VaultPlace,
    precondition: Precondition,
    change: impl FnOnce(&mut Db, Option<String>) -> Result<Option<String>, Error> + Send + 'static,
) -> Result<Arc<Contents>, Error> {
    // What is built in exists before anything is stored for it.
    let is_built_in = match place.kind {
        VaultKind::Provider => app.config.providers.views().iter().any(|it| it.name == place.name),
        kind => kind == VaultKind::Runner && place.name == Placement::DOCKER,
    };
    let wanted = place.clone();
    let checked = move |db: &mut Db, old| {
        let stored = db.vault()?.iter().find(|entry| entry.place == wanted).map(vault::revision);
        let current = (stored.is_some() || is_built_in).then(|| etag(&stored));
        precondition.check(&format!("the {}", vault::describe(&wanted)), current.as_deref())?;
        change(db, old)
    };
    app.change_vault(caller, place, checked).await
}

/// Where a provider, a runner or a target is stored. Fails if the configuration file declares it.
pub(super) fn place(
    kind: VaultKind,
    name: &str,
    is_declared: impl Fn(&str) -> bool,
) -> Result<VaultPlace, Error> {
    let named = match kind {
        VaultKind::Provider => Named::Provider,
        VaultKind::Runner => Named::Runner,
        _ => Named::Target,
    };
    let name = named.check(name).map_err(Problems::from)?;
    if is_declared(&name) {
        return Err(Error::conflict(format!(
            "the {kind} `{name}` is declared in the server's configuration file; change it there"
        )));
    }
    Ok(VaultPlace { kind, project: String::new(), name })
}

pub(super) fn fields(settings: &impl Serialize) -> Values {
    let Ok(Value::Object(mut fields)) = serde_json::to_value(settings) else {
        return Values::new();
    };
    fields.retain(|_, value| !value.is_null());
    fields
}

/// Reads new settings, and keeps the old values of the `secrets` fields that they leave out. If the
/// host changes, those must be given again, or an edit could send them to the editor's own server.
/// `host` also validates the settings.
pub(super) fn edit<T: Serialize + DeserializeOwned>(
    mut new: Values,
    old: Option<T>,
    secrets: &[&str],
    host: impl Fn(&T) -> Result<String, InvalidSetting>,
) -> Result<String, Error> {
    let mut stored = old.as_ref().map(fields).unwrap_or_default();
    let mut kept = None;
    for &field in secrets {
        let from_variable = new.get(&format!("{field}_env")).is_some_and(|name| !name.is_null());
        if let Some(value) = stored.remove(field).filter(|_| !from_variable)
            && !new.contains_key(field)
        {
            new.insert(field.into(), value);
            kept = Some(field);
        }
    }
    let settings: T = serde_path_to_error::deserialize(Value::Object(new))
        .map_err(super::extract::field_error)?;
    let new_host = host(&settings)?;
    match kept {
        Some(field) if old.and_then(|old| host(&old).ok()) != Some(new_host) => {
            let why = "the host has changed, so give it again, or remove it with null";
            Err(Error::invalid(field, why))
        }
        _ => Ok(Value::Object(fields(&settings)).to_string()),
    }
}
