//! Model providers, and what their models cost.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_net::{self as net, InvalidSetting};
use sexton_steps::{Price, Provider, ProviderView};
use sexton_store::{VaultKind, VaultPlace};
use sexton_workflow::Values;
use utoipa::ToSchema;

use super::description::routes;
use super::services::{self, ServiceSource};
use super::{Admin, Body, List, Path, Reply, Routes, Viewer};
use crate::app::App;
use crate::error::Error;
use crate::vault::Contents;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_providers))
        .routes(routes!(save_provider, delete_provider))
        .routes(routes!(list_models))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ProviderDetail {
    #[serde(flatten)]
    pub provider: ProviderView,
    pub source: ServiceSource,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ModelView {
    /// As a workflow names it: `provider/model`.
    pub name: String,
    /// For a short prompt.
    pub price: Price,
    /// Whether the price is from the built-in table.
    pub built_in: bool,
    /// Whether its provider can be called.
    pub usable: bool,
}

fn details(app: &App, vault: &Contents) -> Vec<ProviderDetail> {
    let detail = |provider: ProviderView| {
        let source = match &provider.name {
            name if app.config.providers.declared().contains_key(name) => ServiceSource::File,
            name if vault.providers.declared().contains_key(name) => ServiceSource::Api,
            _ => ServiceSource::BuiltIn,
        };
        ProviderDetail { provider, source }
    };
    vault.providers.views().into_iter().map(detail).collect()
}

fn place(app: &App, name: &str) -> Result<VaultPlace, Error> {
    let declared = app.config.providers.declared();
    services::place(VaultKind::Provider, name, |name| declared.contains_key(name))
}

fn origin(name: &str, provider: &Provider) -> Result<String, InvalidSetting> {
    provider.validate(name)?;
    let url = net::parse_url(&provider.shown_url(name).unwrap_or_default());
    Ok(url.map_err(|why| InvalidSetting::new("base_url", why))?.origin().ascii_serialization())
}

/// List the model providers, without their keys.
#[utoipa::path(get, path = "/providers", tag = "models", responses((status = OK, body = List<ProviderDetail>)))]
async fn list_providers(State(app): State<App>, _: Viewer) -> Reply<List<ProviderDetail>> {
    Ok(Json(List::whole(details(&app, &*app.current_vault().await?))))
}

/// Add or replace a model provider.
///
/// Leaving `api_key` out keeps it, and null removes it. If the host changes, it must be given again.
#[utoipa::path(put, path = "/providers/{name}", tag = "models", params(("name" = String, Path)), request_body = Provider, responses((status = OK, body = ProviderDetail)))]
async fn save_provider(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(name): Path<String>,
    Body(mut new): Body<Values>,
) -> Reply<ProviderDetail> {
    let place = place(&app, &name)?;
    let (name, saved) = (place.name.clone(), place.name.clone());
    let change = move |_: &mut _, old: Option<String>| {
        let old: Option<Provider> = old.and_then(|text| serde_json::from_str(&text).ok());
        if let Some(Value::String(url)) = new.get_mut("base_url") {
            // If the client sends back the masked URL that it was shown, keep the stored setting,
            // even if that is unset.
            match old.as_ref().filter(|old| old.shown_url(&name).as_ref() == Some(url)) {
                Some(old) => new["base_url"] = old.base_url.clone().into(),
                None => *url = Provider::restore_url(url, old.as_ref())?,
            }
        }
        services::edit(new, old, &["api_key"], |provider| origin(&name, provider)).map(Some)
    };
    let vault = app.change_vault(&caller, place, change).await?;
    let detail = details(&app, &vault).into_iter().find(|detail| detail.provider.name == saved);
    detail.map(Json).ok_or_else(services::deleted_meanwhile)
}

/// Delete a model provider. A built-in one goes back to its defaults.
#[utoipa::path(delete, path = "/providers/{name}", tag = "models", params(("name" = String, Path)), responses((status = NO_CONTENT)))]
async fn delete_provider(
    State(app): State<App>,
    Admin(caller): Admin,
    Path(name): Path<String>,
) -> Result<StatusCode, Error> {
    app.change_vault(&caller, place(&app, &name)?, |_, _| Ok(None)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the models that have a price: each provider's own, and those of the built-in table that it sells.
#[utoipa::path(get, path = "/models", tag = "models", responses((status = OK, body = List<ModelView>)))]
async fn list_models(State(app): State<App>, _: Viewer) -> Reply<List<ModelView>> {
    let mut models = Vec::new();
    let providers = &app.current_vault().await?.providers;
    for ProviderView { name, settings, problem, .. } in providers.views() {
        let table = providers.built_in_prices(&name).into_iter();
        let table = table.map(|(model, price)| (model, (price, true)));
        let own = settings.prices.iter().map(|(model, price)| (model.as_str(), (*price, false)));
        for (model, (price, built_in)) in table.chain(own).collect::<BTreeMap<_, _>>() {
            let (name, usable) = (format!("{name}/{model}"), problem.is_none());
            models.push(ModelView { name, price, built_in, usable });
        }
    }
    Ok(Json(List::whole(models)))
}
