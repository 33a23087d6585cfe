//! A provider that is ready to be called: its address, its key and its prices.

use std::collections::BTreeMap;

use sexton_core::Rates;
use sexton_net::{self as net, Credential, InvalidSetting, Mask};
use sexton_workflow::{Cost, Usage};
use url::Url;

use super::address;
use super::error::ProviderError;
use super::prices::{self, Price, PriceTier, ReportedUsage, Seller};
use super::providers::{BUILT_IN, Dialect, MaxTokensField, Provider};

/// A provider with its defaults filled in and its key read.
pub struct Endpoint {
    pub dialect: Dialect,
    base: Url,
    pub key: Option<Credential>,
    /// Whether this is OpenAI or Anthropic itself, and not a compatible server.
    pub first_party: bool,
    /// Whose price list it follows, if that is known.
    pub seller: Option<Seller>,
    /// Whether it is one of OpenAI's hosts for a single region.
    pub regional: bool,
    /// Masks the credentials in the address, which an error may quote.
    pub mask: Mask,
    max_tokens_field: Option<MaxTokensField>,
    pub count_tokens: bool,
    prices: BTreeMap<String, Price>,
}

impl Endpoint {
    pub fn new(name: &str, provider: &Provider) -> Result<Self, InvalidSetting> {
        let invalid = InvalidSetting::new;
        if name.is_empty() || name.contains('/') {
            return Err(invalid("name", "a provider's name cannot be empty or hold a `/`"));
        }
        let Provider {
            kind,
            base_url,
            api_key,
            api_key_env,
            max_tokens_field,
            count_tokens,
            prices,
            ..
        } = provider.with_defaults(name);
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
        Ok(Self {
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

    fn url(&self, path: &str) -> Url {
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

    pub fn listed_price(&self, model: &str, regional: bool) -> Option<Vec<PriceTier>> {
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
