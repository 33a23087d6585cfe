//! What models cost. A company's own price is stored among its provider's settings.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use sexton_steps::{Price, Provider, Providers};
use sexton_store::Db;
use sexton_workflow::Cost;
use utoipa::{IntoParams, ToSchema};

use super::etag::{Precondition, etag, tagged};
use super::routing::routes;
use super::{Admin, AnyViewer, Body, Caller, List, Query, Reply, Routes, providers, services};
use crate::app::App;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_models)).routes(routes!(set_price, delete_price))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ModelView {
    /// The model's name, as in a workflow: `provider/model`.
    pub name: String,
    /// The price for a short prompt. Some models cost more for long ones.
    pub price: Price,
    /// Whether the price is from the built-in table.
    pub built_in: bool,
    /// Whether its provider can be called.
    pub usable: bool,
    /// The `ETag` of its price.
    pub etag: String,
}

fn models(providers: &Providers) -> Vec<ModelView> {
    let mut models = Vec::new();
    for provider in providers.views() {
        let table = providers.built_in_prices(&provider.name).into_iter();
        let table = table.map(|(model, price)| (model, (price, true)));
        let own = provider.settings.prices.iter();
        let own = own.map(|(model, price)| (model.as_str(), (*price, false)));
        for (model, (price, built_in)) in table.chain(own).collect::<BTreeMap<_, _>>() {
            let (name, usable) = (format!("{}/{model}", provider.name), provider.problem.is_none());
            let etag = etag(&(price, built_in));
            models.push(ModelView { name, price, built_in, usable, etag });
        }
    }
    models
}

/// List the models that have a price, whether built in or set for a provider.
#[utoipa::path(get, path = "/models", tag = "models", responses((status = OK, body = List<ModelView>)))]
async fn list_models(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
) -> Reply<List<ModelView>> {
    Ok(Json(List::whole(models(&app.current_vault().await?.providers_within(&caller.projects())))))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ModelQuery {
    /// The model's name, as in a workflow: `provider/model`.
    model: String,
}

/// Sets or removes one price, and leaves the provider's other settings alone. Returns the model,
/// if it has a price afterwards.
async fn change(
    app: &App,
    caller: &Caller,
    typed: &str,
    precondition: Precondition,
    price: Option<Price>,
) -> Result<Option<ModelView>, Error> {
    let parts = typed.split_once('/').map(|(provider, model)| (provider.trim(), model.trim()));
    let (provider, model) = parts.filter(|(_, model)| !model.is_empty()).ok_or_else(|| {
        Error::invalid("model", "expected a provider and its model, as in `openai/gpt-5-mini`")
    })?;
    let place = providers::place(app, provider)?;
    let (name, model) = (place.name.clone(), model.to_owned());
    let full_name = format!("{name}/{model}");
    let (caller, wanted) = (caller.about(full_name.clone()), full_name.clone());
    let change = move |_: &mut Db, old: Option<String>| {
        let stored: Option<Provider> = old.and_then(|text| serde_json::from_str(&text).ok());
        let before =
            Providers::from(BTreeMap::from_iter(stored.clone().map(|it| (name.clone(), it))));
        if before.views().iter().all(|provider| provider.name != name) {
            return Err(Error::not_found(format!("there is no provider `{name}`")));
        }
        let current = models(&before).into_iter().find(|model| model.name == wanted);
        let what = format!("the price of `{wanted}`");
        precondition.check(&what, current.as_ref().map(|model| model.etag.as_str()))?;
        let mut provider = stored.unwrap_or_default();
        match price {
            Some(price) => drop(provider.prices.insert(model, price)),
            None if provider.prices.remove(&model).is_some() => {}
            None => return Err(Error::not_found(format!("`{wanted}` has no price of your own"))),
        }
        // A built-in provider with no setting left needs no entry.
        let text = serde_json::to_string(&provider).map_err(Error::internal)?;
        Ok((provider != Provider::default()).then_some(text))
    };
    let vault = app.change_vault(&caller, place, change).await?;
    Ok(models(&vault.providers).into_iter().find(|model| model.name == full_name))
}

/// Set a model's price.
///
/// It takes the place of the built-in price, if there is one.
#[utoipa::path(put, path = "/prices", tag = "models", params(ModelQuery, Precondition), request_body = Price, responses((status = OK, body = ModelView)))]
async fn set_price(
    State(app): State<App>,
    Admin(caller): Admin,
    Query(query): Query<ModelQuery>,
    precondition: Precondition,
    Body(price): Body<Price>,
) -> Result<Response, Error> {
    let rates = [
        ("input", Some(price.input)),
        ("output", Some(price.output)),
        ("cache_read", price.cache_read),
        ("cache_write", price.cache_write),
    ];
    for (field, rate) in rates {
        if rate.is_some_and(|rate| Cost::from_dollars(rate).is_none()) {
            let why = "expected US dollars for a million tokens, zero or more";
            return Err(Error::invalid(field, why));
        }
    }
    let model = change(&app, &caller, &query.model, precondition, Some(price)).await?;
    let model = model.ok_or_else(services::deleted_meanwhile)?;
    Ok(tagged(model.etag.clone(), model))
}

/// Remove a model's price.
///
/// The built-in price, if there is one, applies again.
#[utoipa::path(delete, path = "/prices", tag = "models", params(ModelQuery, Precondition), responses((status = NO_CONTENT)))]
async fn delete_price(
    State(app): State<App>,
    Admin(caller): Admin,
    Query(query): Query<ModelQuery>,
    precondition: Precondition,
) -> Result<StatusCode, Error> {
    change(&app, &caller, &query.model, precondition, None).await?;
    Ok(StatusCode::NO_CONTENT)
}
