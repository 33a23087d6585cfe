use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use sexton_server::api::prices::ModelView;
use sexton_server::api::providers::ProviderDetail;
use sexton_server::api::services::ServiceSource;
use sexton_steps::Price;

use crate::client::{Client, ServerArgs};
use crate::confirm::Confirm;
use crate::output::Output;
use crate::service_fields::Fields;

/// List, set and delete model providers, and show prices.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sexton providers set openai --secret api_key
  sexton providers set local kind=openai base_url=http://127.0.0.1:11434/v1 --price qwen3:8b=0,0")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List them (the default).
    List,
    /// Add one, or change it.
    Set {
        name: String,
        #[command(flatten)]
        fields: Fields,
        /// US dollars for a million tokens: input, output, and optionally cache reads and writes.
        /// `MODEL=` removes a price.
        #[arg(long, value_name = "MODEL=IN,OUT", value_parser = price)]
        price: Vec<(String, Option<Price>)>,
    },
    /// Delete one. A built-in one goes back to its defaults.
    Delete {
        name: String,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// List the models that have a price, in US dollars for a million tokens.
    Prices {
        /// Part of the name.
        search: Option<String>,
    },
}

fn price(text: &str) -> Result<(String, Option<Price>), &'static str> {
    let expected = "expected a model and its prices, as in tiny=0.10,0.40";
    let (model, rates) = text.rsplit_once('=').ok_or(expected)?;
    let rates = rates.split_terminator(',').map(|rate| rate.trim().parse().map_err(|_| expected));
    let price = match rates.collect::<Result<Vec<f64>, _>>()?[..] {
        [] => None,
        [input, output, ref cached @ ..] if cached.len() <= 2 => {
            let (cache_read, cache_write) = (cached.first().copied(), cached.get(1).copied());
            Some(Price { input, output, cache_read, cache_write })
        }
        _ => return Err(expected),
    };
    Ok((model.into(), price))
}

fn providers(client: &Client) -> Result<Vec<ProviderDetail>> {
    client.get(&["providers"]).all()
}

fn row(ProviderDetail { provider, source, .. }: &ProviderDetail) -> [String; 4] {
    let ready = if provider.has_key { "ready" } else { "ready, without a key" };
    let url = provider.settings.base_url.clone().unwrap_or_default();
    let source = source.to_string().replace('_', " ");
    [provider.name.clone(), url, source, provider.problem.clone().unwrap_or(ready.into())]
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    match args.action.unwrap_or(Action::List) {
        Action::List => {
            output.rows(&providers(&client)?, "", &["NAME", "ADDRESS", "FROM", "STATE"], row)?;
        }
        Action::Set { name, fields, price } => {
            let is_old =
                |it: &ProviderDetail| it.provider.name == name && it.source == ServiceSource::Api;
            let old = providers(&client)?.into_iter().find(is_old);
            let etag = old.as_ref().map(|old| old.etag.clone());
            let mut settings = old.map(|old| old.provider.settings).unwrap_or_default();
            for (model, price) in price {
                settings.prices.remove(&model);
                settings.prices.extend(price.map(|price| (model, price)));
            }
            let settings = serde_json::from_value(json!(settings))?;
            let settings = fields.apply_to(settings, |_, key| key == "api_key")?;
            let call = client.put(&["providers", &name]).header("If-Match", etag);
            let saved: ProviderDetail = call.json(&settings).send()?;
            let name = &saved.provider.name;
            output.result(&saved, || {
                format!("Saved {name}. A workflow uses it as `model: {name}/MODEL`.")
            })?;
        }
        Action::Delete { name, confirm } => {
            confirm.ask(&format!("Delete the provider {name}?"))?;
            client.delete(&["providers", &name]).done()?;
            output.done(&json!({ "name": name }), format!("Deleted {name}."))?;
        }
        Action::Prices { search } => {
            let mut models: Vec<ModelView> = client.get(&["models"]).all()?;
            let search = search.unwrap_or_default().to_lowercase();
            models.retain(|model| model.name.to_lowercase().contains(&search));
            let row = |ModelView { name, price, built_in, .. }: &ModelView| {
                let rate = |rate: Option<f64>| rate.unwrap_or(price.input).to_string();
                let from = if *built_in { "built in" } else { "its provider" };
                let rates = [None, Some(price.output), price.cache_read, price.cache_write];
                [name.clone()]
                    .into_iter()
                    .chain(rates.map(rate))
                    .chain([from.into()])
                    .collect::<Vec<_>>()
            };
            let header = ["MODEL", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "FROM"];
            output.rows(&models, "No such model has a price.", &header, row)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
