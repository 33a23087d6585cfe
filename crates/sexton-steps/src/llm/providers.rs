//! Model providers: their settings, addresses, keys and prices.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sexton_core::Rates;
use sexton_net::{self as net, Credential, InvalidSetting, Mask};
use sexton_workflow::{Cost, Projects, Usage};
use url::Url;
use utoipa::ToSchema;

use super::address;
use super::error::ProviderError;
use super::prices::{self, Price, PriceTier, ReportedUsage, Seller};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    Openai,
    Anthropic,
}

/// The built-in providers: the dialect, the name, the address, and the variable that holds the key.
const BUILT_IN: [(Dialect, &str, &str, &str); 2] = [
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

/// A provider with its defaults filled in and its key read.
pub struct Endpoint {
    pub dialect: Dialect,
    base: Url,
    pub key: Option<Credential>,
    /// Whether this is OpenAI or Anthropic itself, and not a compatible server.
    pub first_party: bool,
    /// Whose price list it follows, if that is known.
    seller: Option<Seller>,
    /// Whether it is one of OpenAI's hosts for a single region.
    regional: bool,
    /// Masks the credentials in the address, which an error may quote.
    pub mask: Mask,
    max_tokens_field: Option<MaxTokensField>,
    pub count_tokens: bool,
    prices: BTreeMap<String, Price>,
}

impl Endpoint {
    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path()));
        url
    }

    /// A request to this provider, with its key.
    pub fn post(&self, path: &str, body: String) -> net::Request {
        let mut post = net::Request::post_json(self.url(path), body);
        let key = self.key.as_ref().map(|key| key.0.as_str());
        self.dialect.authorize(&mut post.headers, key).expect("a key is printable ASCII");
        post
    }

    /// The field to try first for a chat's output limit. `max_tokens` is the safe one: a model that
    /// lacks it says so, whereas Ollama silently ignores the other, and with it the budget.
    pub fn limit_field(&self) -> MaxTokensField {
        self.max_tokens_field.unwrap_or(match self.first_party {
            true => MaxTokensField::MaxCompletionTokens,
            false => MaxTokensField::MaxTokens,
        })
    }

    /// Changes to the other field if the error asks for it. Returns whether it did.
    pub fn adapt_limit_field(&self, field: &mut MaxTokensField, error: &ProviderError) -> bool {
        let is_wanted = self.max_tokens_field.is_none() && error.wants_max_completion_tokens();
        is_wanted
            && std::mem::replace(field, MaxTokensField::MaxCompletionTokens)
                == MaxTokensField::MaxTokens
    }

    /// Whether the server is known to reject `json_schema`. Others that do are recognised by their
    /// error.
    pub fn lacks_json_schema(&self) -> bool {
        self.base.host_str() == Some("api.deepseek.com")
    }

    pub fn is_openrouter(&self) -> bool {
        self.seller == Some(Seller::Openrouter)
    }

    fn own_price(&self, model: &str) -> Option<Vec<PriceTier>> {
        self.prices.get(model).map(|&price| vec![PriceTier { above: 0, price }])
    }

    fn listed_price(&self, model: &str, regional: bool) -> Option<Vec<PriceTier>> {
        Some(prices::look_up(self.seller, model)?.tiers(regional || self.regional))
    }

    /// Returns the highest rates that a call could be charged, or `None` if the price is unknown.
    pub fn worst_rates(&self, model: &str, input_tokens: u64) -> Option<Rates> {
        // At Anthropic the region is a setting of the workspace, which only the reply shows.
        let may_be_regional = self.first_party && self.dialect == Dialect::Anthropic;
        let tiers = self.own_price(model).or_else(|| self.listed_price(model, may_be_regional))?;
        prices::worst_rates(&tiers, input_tokens)
    }

    /// What a call to `asked` is charged.
    pub fn usage(&self, asked: &str, reported: &ReportedUsage) -> Usage {
        let (input_tokens, output_tokens) = (reported.tokens.input(), reported.tokens.output);
        Usage { input_tokens, output_tokens, cost: self.cost(asked, reported).unwrap_or_default() }
    }

    /// What a call to `asked` cost; `None` if that is unknown. The provider's own prices come
    /// first, then the cost that OpenRouter states, then the built-in table.
    pub fn cost(&self, asked: &str, reported: &ReportedUsage) -> Option<Cost> {
        let models = || reported.model.into_iter().chain([asked]);
        let own = models().find_map(|model| self.own_price(model));
        // On other servers a `cost` may be in another unit.
        let is_routed = self.is_openrouter() || asked.contains('/');
        if own.is_none() && is_routed && reported.cost.is_some() {
            return reported.cost;
        }
        let listed = || models().find_map(|model| self.listed_price(model, reported.regional));
        prices::cost(&own.or_else(listed)?, reported.tokens)
    }
}

impl Provider {
    /// Checks that the provider could be called under `name`, with this process's environment.
    pub fn validate(&self, name: &str) -> Result<(), InvalidSetting> {
        self.endpoint(name).map(drop)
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

    fn with_defaults(&self, name: &str) -> Self {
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

    fn endpoint(&self, name: &str) -> Result<Endpoint, InvalidSetting> {
        let invalid = InvalidSetting::new;
        if name.is_empty() || name.contains('/') {
            return Err(invalid("name", "a provider's name cannot be empty or hold a `/`"));
        }
        let Self {
            kind,
            base_url,
            api_key,
            api_key_env,
            max_tokens_field,
            count_tokens,
            prices,
            ..
        } = self.with_defaults(name);
        let dialect = kind.ok_or_else(|| invalid("kind", "expected `openai` or `anthropic`"))?;
        let makers = BUILT_IN.iter().find(|row| row.0 == dialect).map_or("", |row| row.2);
        let base_url = base_url.ok_or_else(|| {
            InvalidSetting::new("base_url", format!("expected an address such as {makers}"))
        })?;
        let mut base =
            net::parse_url(&base_url).map_err(|why| InvalidSetting::new("base_url", why))?;
        // Anthropic's own clients take the address without its `/v1`.
        let path = base.path().trim_end_matches('/').to_owned();
        let bare = path.is_empty() || (dialect == Dialect::Anthropic && !path.ends_with("/v1"));
        base.set_path(&if bare { path + "/v1" } else { path });
        if let Some((model, _)) = prices.iter().find(|(_, price)| price.rates().is_none()) {
            let why = "expected US dollars for a million tokens, zero or more";
            return Err(InvalidSetting::new(format!("prices.{model}"), why));
        }
        let key = Credential::resolve("api_key", api_key.as_ref(), api_key_env.as_deref())?;
        if key.as_ref().is_some_and(|key| !key.0.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(invalid("api_key", "it holds a space or a character that no key has"));
        }
        let host = base.host_str().unwrap_or_default();
        let regional = host.ends_with(".api.openai.com");
        let first_party = regional || makers.contains(&format!("//{host}/"));
        let is_openrouter = host == "openrouter.ai" || host.ends_with(".openrouter.ai");
        let seller = match dialect {
            _ if is_openrouter || name.contains("openrouter") => Some(Seller::Openrouter),
            _ if !first_party && !BUILT_IN.iter().any(|row| row.1 == name) => None,
            Dialect::Openai => Some(Seller::Openai),
            Dialect::Anthropic => Some(Seller::Anthropic),
        };
        let mask = Mask::new(address::secrets(&base).iter().map(String::as_str));
        let count_tokens = count_tokens.unwrap_or(first_party || dialect == Dialect::Anthropic);
        Ok(Endpoint {
            dialect,
            base,
            key,
            first_party,
            seller,
            regional,
            mask,
            max_tokens_field,
            count_tokens,
            prices,
        })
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
            all.map(|(name, provider)| (name.into(), provider.endpoint(name))).collect();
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
