//! Model providers: their settings, and the set of all of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sexton_net::{Credential, InvalidSetting, Mask};
use sexton_workflow::Projects;
use utoipa::ToSchema;

use super::address;
use super::endpoint::Endpoint;
use super::prices::{self, Price, PriceTier, Seller};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    Openai,
    Anthropic,
}

/// The built-in providers: the dialect, the name, the address, and the variable that holds the key.
pub const BUILT_IN: [(Dialect, &str, &str, &str); 2] = [
    (Dialect::Openai, "openai", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    (Dialect::Anthropic, "anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
];

/// The field that carries the output limit in the `openai` dialect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MaxTokensField {
    MaxTokens,
    MaxCompletionTokens,
}

/// One `[providers.NAME]`. For `openai` and `anthropic` every field has a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<Dialect>,
    /// It is shown with `***` for each part that may be a credential. A `***` that is sent back
    /// keeps that part, unless the host changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key: Option<Credential>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key_env: Option<String>,
    /// By default `max_completion_tokens` for OpenAI itself, and `max_tokens` for other servers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens_field: Option<MaxTokensField>,
    /// Whether to ask the server to count a prompt. By default OpenAI itself is asked, and every
    /// server of the `anthropic` dialect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count_tokens: Option<bool>,
    /// Prices by model. They override the built-in table.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub prices: BTreeMap<String, Price>,
    /// The projects that may use it; by default all.
    #[serde(skip_serializing_if = "Projects::is_all")]
    #[schema(value_type = Option<Vec<String>>)]
    pub projects: Projects,
}

/// A provider as the API shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProviderView {
    pub name: String,
    /// With their defaults filled in, and without `api_key`.
    pub settings: Provider,
    pub has_key: bool,
    /// Why it cannot be called, if it cannot.
    pub problem: Option<String>,
}

impl Provider {
    /// Checks that the provider could be called under `name`, with this process's environment.
    pub fn validate(&self, name: &str) -> Result<(), InvalidSetting> {
        Endpoint::new(name, self).map(drop)
    }

    /// Returns the provider's address, or its default, with `***` in place of possible credentials.
    pub fn shown_url(&self, name: &str) -> Option<String> {
        self.with_defaults(name).base_url.as_deref().map(address::hide)
    }

    /// An edited address, with each `***` filled in from the `old` settings.
    pub fn restore_url(edited: &str, old: Option<&Self>) -> Result<String, InvalidSetting> {
        address::restore(edited, old.and_then(|old| old.base_url.as_deref())).ok_or_else(|| {
            let why = "`***` keeps a hidden part only for the same host; give the whole address";
            InvalidSetting::new("base_url", why)
        })
    }

    pub(super) fn with_defaults(&self, name: &str) -> Self {
        let mut filled = self.clone();
        if let Some(&(dialect, _, url, variable)) = BUILT_IN.iter().find(|row| row.1 == name) {
            filled.kind.get_or_insert(dialect);
            filled.base_url.get_or_insert_with(|| url.into());
            // A compatible server that is named `openai` or `anthropic` may need no key.
            let wanted = self.base_url.is_none() || std::env::var_os(variable).is_some();
            if wanted && self.api_key.is_none() {
                filled.api_key_env.get_or_insert_with(|| variable.into());
            }
        }
        filled
    }
}

/// Every provider by name, the built-in ones included. Keys are read once, when this is built.
#[derive(Deserialize)]
#[serde(from = "BTreeMap<String, Provider>")]
pub struct Providers {
    declared: BTreeMap<String, Provider>,
    endpoints: BTreeMap<String, Result<Endpoint, InvalidSetting>>,
    /// Masks the providers' keys. Steps that have no secrets of their own share it.
    pub(crate) mask: Arc<Mask>,
}

impl From<BTreeMap<String, Provider>> for Providers {
    fn from(declared: BTreeMap<String, Provider>) -> Self {
        let plain = Provider::default();
        let built_in = BUILT_IN.iter().map(|row| (row.1, &plain));
        let all = built_in.chain(declared.iter().map(|(name, provider)| (name.as_str(), provider)));
        let endpoints =
            all.map(|(name, provider)| (name.into(), Endpoint::new(name, provider))).collect();
        let mut providers = Self { declared, endpoints, mask: Arc::default() };
        providers.mask = Arc::new(Mask::new(providers.keys()));
        providers
    }
}

impl Default for Providers {
    fn default() -> Self {
        BTreeMap::new().into()
    }
}

impl std::fmt::Debug for Providers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.endpoints.keys()).finish()
    }
}

impl Providers {
    /// Returns the providers as they were declared, without defaults.
    pub fn declared(&self) -> &BTreeMap<String, Provider> {
        &self.declared
    }

    /// Those that any of these projects may use, with no word of any other project. Its mask still
    /// has every key.
    pub fn within(&self, projects: &Projects) -> Self {
        let mut declared = self.declared.clone();
        for provider in declared.values_mut().filter(|it| !it.projects.is_all()) {
            provider.projects = provider.projects.and(projects);
        }
        let mut kept = Self { mask: self.mask.clone(), ..declared.into() };
        for (name, _) in kept.declared.extract_if(.., |_, it| it.projects.is_empty()) {
            kept.endpoints.remove(&name);
        }
        kept
    }

    pub fn views(&self) -> Vec<ProviderView> {
        let view = |(name, endpoint): (&String, &Result<Endpoint, InvalidSetting>)| {
            let mut settings =
                self.declared.get(name).cloned().unwrap_or_default().with_defaults(name);
            settings.api_key = None;
            settings.base_url = settings.shown_url(name);
            ProviderView {
                name: name.clone(),
                settings,
                has_key: endpoint.as_ref().is_ok_and(|endpoint| endpoint.key.is_some()),
                problem: endpoint.as_ref().err().map(ToString::to_string),
            }
        };
        self.endpoints.iter().map(view).collect()
    }

    /// The models of the built-in table that a provider is known to sell, with their prices for a
    /// short prompt.
    pub fn built_in_prices(&self, name: &str) -> Vec<(&'static str, Price)> {
        let (seller, regional) = match (self.endpoints.get(name), name) {
            (Some(Ok(endpoint)), _) => (endpoint.seller, endpoint.regional),
            // These are listed even while they have no key.
            (_, "openai") => (Some(Seller::Openai), false),
            (_, "anthropic") => (Some(Seller::Anthropic), false),
            _ => (None, false),
        };
        let rows = seller.into_iter().flat_map(prices::sold_by);
        rows.filter_map(|row| Some((&*row.model, row.tiers(regional).first()?.price))).collect()
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.endpoints.values().flatten().filter_map(|endpoint| Some(&*endpoint.key.as_ref()?.0))
    }

    /// The price of a model that a command names, with or without its provider. The provider need
    /// have no key, as the command may have its own.
    pub(super) fn price_of(&self, name: &str) -> Option<Vec<PriceTier>> {
        let known = name.split_once('/').filter(|(it, _)| self.endpoints.contains_key(*it));
        let (provider, model) = known.map_or((None, name), |(it, model)| (Some(it), model));
        let mut sellers = self.declared.iter().filter(|(it, _)| provider.is_none_or(|p| p == *it));
        let own = sellers.find_map(|(_, settings)| settings.prices.get(model));
        own.map(|&price| vec![PriceTier { above: 0, price }]).or_else(|| {
            match provider.and_then(|name| self.endpoint(name).ok()) {
                Some(endpoint) => endpoint.listed_price(model, false),
                None => Some(prices::look_up(None, model)?.tiers(false)),
            }
        })
    }

    /// Splits `provider/model` into that provider's endpoint and its own name for the model.
    pub(super) fn find<'a>(&self, full_name: &'a str) -> Result<(&Endpoint, &'a str), String> {
        let (name, model) = full_name.split_once('/').ok_or_else(|| {
            format!("the model `{full_name}` names no provider; write it as in `openai/gpt-5-mini`")
        })?;
        Ok((self.endpoint(name)?, model))
    }

    /// Why a provider cannot be called, if it cannot.
    pub fn problem(&self, name: &str) -> Option<String> {
        self.endpoint(name).err()
    }

    pub(super) fn endpoint(&self, name: &str) -> Result<&Endpoint, String> {
        match self.endpoints.get(name) {
            Some(Ok(endpoint)) => Ok(endpoint),
            Some(Err(why)) => {
                Err(format!("the provider `{name}` cannot be called: {}", why.message))
            }
            None => {
                let known: Vec<_> = self.endpoints.keys().map(String::as_str).collect();
                Err(format!("there is no provider `{name}`; there are {}", known.join(", ")))
            }
        }
    }
}
