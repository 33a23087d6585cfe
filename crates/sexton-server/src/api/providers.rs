//! Model providers.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_net::{self as net, InvalidSetting};
use sexton_steps::{Provider, ProviderView};
use sexton_store::{Db, VaultKind, VaultPlace};
use sexton_workflow::Values;
use utoipa::ToSchema;

use super::etag::{Precondition, tagged};
use super::routing::routes;
use super::services::{self, ServiceSource};
use super::{Admin, AnyViewer, Body, Caller, List, Path, Reply, Routes};
use crate::app::App;
use crate::error::Error;
use crate::vault::Contents;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_providers)).routes(routes!(save_provider, delete_provider))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ProviderDetail {
    #[serde(flatten)]
    pub provider: ProviderView,
    pub source: ServiceSource,
    /// Its `ETag`, for `If-Match`.
    pub etag: String,
}

fn details(app: &App, vault: &Contents, caller: &Caller) -> Vec<ProviderDetail> {
    let detail = |provider: ProviderView| {
        let source = match &provider.name {
            name if app.config.providers.declared().contains_key(name) => ServiceSource::File,
            name if vault.providers.declared().contains_key(name) => ServiceSource::Api,
            _ => ServiceSource::BuiltIn,
        };
        let etag = services::etag_of(vault, VaultKind::Provider, "", &provider.name);
        ProviderDetail { provider, source, etag }
    };
    vault.providers_within(&caller.projects()).views().into_iter().map(detail).collect()
}

pub(super) fn place(app: &App, name: &str) -> Result<VaultPlace, Error> {
    let declared = app.config.providers.declared();
    services::place(VaultKind::Provider, name, |name| declared.contains_key(name))
}

/// Validates a provider, and returns its address's origin. With `removes_key`, a built-in provider
/// may be left with no key, and so not ready.
fn origin(name: &str, provider: &Provider, removes_key: bool) -> Result<String, InvalidSetting> {
    let lacks_default_key =
        |invalid: &InvalidSetting| invalid.field == "api_key_env" && provider.api_key_env.is_none();
    match provider.validate(name) {
        Err(invalid) if removes_key && lacks_default_key(&invalid) => {}
        validated => validated?,
    }
    let url = net::parse_url(&provider.shown_url(name).unwrap_or_default());
    Ok(url.map_err(|why| InvalidSetting::new("base_url", why))?.origin().ascii_serialization())
}

/// List the model providers, without their keys.
#[utoipa::path(get, path = "/providers", tag = "models", responses((status = OK, body = List<ProviderDetail>)))]
async fn list_providers(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
) -> Reply<List<ProviderDetail>> {
    Ok(Json(List::whole(details(&app, &*app.current_vault().await?, &caller))))
}

/// Add or replace a model provider.
///
/// Leaving `api_key` out keeps the stored key, and null removes it. If the host changes, the key
/// must be given again.
#[utoipa::path(put, path = "/providers/{name}", tag = "models", params(("name" = String, Path), Precondition), request_body = Provider, responses((status = OK, body = ProviderDetail)))]
async fn save_provider(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(name): Path<String>,
    precondition: Precondition,
    Body(mut new): Body<Values>,
) -> Result<Response, Error> {
    let place = place(&app, &name)?;
    let (name, saved) = (place.name.clone(), place.name.clone());
    let change = move |_: &mut Db, old: Option<String>| {
        let old: Option<Provider> = old.and_then(|text| serde_json::from_str(&text).ok());
        if let Some(Value::String(url)) = new.get_mut("base_url") {
            // If the client sends back the masked URL that it was shown, keep the stored setting,
            // even if that is unset.
            let shown = old.clone().unwrap_or_default();
            if shown.shown_url(&name).as_ref() == Some(url) {
                new["base_url"] = shown.base_url.into();
            } else {
                *url = Provider::restore_url(url, old.as_ref())?;
            }
        }
        let removes_key = new.get("api_key").is_some_and(Value::is_null)
            && old.as_ref().is_some_and(|old| old.api_key.is_some());
        let origin = |provider: &Provider| origin(&name, provider, removes_key);
        services::edit(new, old, &["api_key"], origin).map(Some)
    };
    let vault = services::change(&app, &caller, place, precondition, change).await?;
    let detail =
        details(&app, &vault, &caller).into_iter().find(|detail| detail.provider.name == saved);
    detail.map(|detail| tagged(detail.etag.clone(), detail)).ok_or_else(services::deleted_meanwhile)
}

/// Delete a model provider.
///
/// A built-in provider goes back to its defaults.
#[utoipa::path(delete, path = "/providers/{name}", tag = "models", params(("name" = String, Path), Precondition), responses((status = NO_CONTENT)))]
async fn delete_provider(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(name): Path<String>,
    precondition: Precondition,
) -> Result<StatusCode, Error> {
    services::change(&app, &caller, place(&app, &name)?, precondition, |_, _| Ok(None)).await?;
    Ok(StatusCode::NO_CONTENT)
}
