//! What models cost: the built-in table, and the arithmetic.

use std::sync::{LazyLock, OnceLock};

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use sexton_core::Rates;
use sexton_workflow::Cost;
use utoipa::ToSchema;

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    /// Reasoning is billed as output.
    pub output: f64,
    /// For input that was read from the provider's cache; by default as `input`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    /// For input that was written to the provider's cache; by default as `input`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
}

/// The price of a whole call whose prompt has more than `above` tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct PriceTier {
    pub above: u64,
    pub price: Price,
}

/// Whose price list a row of the built-in table is from.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Seller {
    Openai,
    Anthropic,
    Openrouter,
}

/// A row of the built-in table.
#[derive(Debug, Deserialize)]
pub struct ModelPrice {
    seller: Seller,
    pub model: String,
    /// In rising order, the first from zero.
    tiers: Vec<PriceTier>,
    /// Whether it costs [`REGIONAL_FACTOR`] times as much when it must run in one region.
    #[serde(default)]
    regional_surcharge: bool,
    /// A regular expression for the model's names, such as its dated ones.
    pattern: String,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

/// The surcharge for running in one region, which is the same at OpenAI and at Anthropic.
const REGIONAL_FACTOR: f64 = 1.1;

/// Input that Anthropic caches for an hour costs this many times as much as fresh input.
pub const HOUR_CACHE_FACTOR: u64 = 2;

static TABLE: LazyLock<Vec<ModelPrice>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../data/prices.json")).expect("a test reads the table")
});

impl ModelPrice {
    pub fn tiers(&self, regional: bool) -> Vec<PriceTier> {
        if !regional || !self.regional_surcharge {
            return self.tiers.clone();
        }
        let raise = |rate: f64| (rate * REGIONAL_FACTOR * 1e9).round() / 1e9;
        let raised = |&PriceTier { above, price }: &PriceTier| {
            let (input, output) = (raise(price.input), raise(price.output));
            let (cache_read, cache_write) =
                (price.cache_read.map(raise), price.cache_write.map(raise));
            PriceTier { above, price: Price { input, output, cache_read, cache_write } }
        };
        self.tiers.iter().map(raised).collect()
    }
}

/// Returns a seller's rows. A model without a known price has no tiers.
pub fn sold_by(seller: Seller) -> impl Iterator<Item = &'static ModelPrice> {
    TABLE.iter().filter(move |row| row.seller == seller)
}

/// Finds the row that prices a model. `seller` is `None` for a provider whose price list is
/// unknown.
pub fn look_up(seller: Option<Seller>, model: &str) -> Option<&'static ModelPrice> {
    let model = model.to_lowercase();
    let find = |seller, name: &str| {
        sold_by(seller).find(|row| {
            let compile = || Regex::new(&row.pattern).expect("a test compiles every pattern");
            row.compiled.get_or_init(compile).is_match(name)
        })
    };
    // Gateways name closed models as OpenRouter does. An open model costs what its host asks.
    let makers = ["anthropic/", "google/gemini", "openai/", "x-ai/"];
    let is_closed = makers.iter().any(|it| model.starts_with(it)) && !model.contains("gpt-oss");
    let row = if model.contains('/') && (is_closed || seller == Some(Seller::Openrouter)) {
        // A suffix such as `:nitro` only picks a route. `:online` adds a fee for each search.
        let plain = model.rsplit_once(':').filter(|_| !model.contains(":online"));
        let plain = || find(Seller::Openrouter, plain?.0);
        find(Seller::Openrouter, &model).or_else(plain)
    } else {
        find(Seller::Openai, &model).or_else(|| find(Seller::Anthropic, &model))
    };
    row.filter(|row| !row.tiers.is_empty())
}

/// What a reply says about its own cost.
pub struct ReportedUsage<'a> {
    pub tokens: Tokens,
    /// The model that answered, which behind an alias or a router is not the one that was asked.
    pub model: Option<&'a str>,
    /// What OpenRouter has charged.
    pub cost: Option<Cost>,
    /// Whether Anthropic kept the call in one region.
    pub regional: bool,
}

/// The tokens of one call, by how they are billed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tokens {
    /// Input that was neither read from the cache nor written to it.
    pub fresh: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Written to Anthropic's cache for an hour, and not counted in `cache_write`.
    pub hour_cache_write: u64,
    pub output: u64,
}

impl Tokens {
    pub fn input(self) -> u64 {
        self.fresh + self.cache_read + self.cache_write + self.hour_cache_write
    }
}

impl Price {
    /// Returns the rates of fresh input, cache reads, cache writes and output, or `None` if any is
    /// out of range.
    pub(super) fn rates(self) -> Option<[Cost; 4]> {
        let cached = |price: Option<f64>| Cost::from_dollars(price.unwrap_or(self.input));
        let output = Cost::from_dollars(self.output)?;
        Some([cached(None)?, cached(self.cache_read)?, cached(self.cache_write)?, output])
    }
}

fn reached(tiers: &[PriceTier], input: u64) -> impl Iterator<Item = [Cost; 4]> {
    let reached = tiers.iter().filter(move |tier| tier.above < input.max(1));
    reached.filter_map(|tier| tier.price.rates())
}

/// Returns the highest rates that a prompt of at most `input` tokens could be charged.
pub fn worst_rates(tiers: &[PriceTier], input: u64) -> Option<Rates> {
    Some(Rates {
        input: reached(tiers, input)
            .map(|[fresh, read, write, _]| fresh.max(read).max(write))
            .max()?,
        output: reached(tiers, input).map(|[.., output]| output).max()?,
    })
}

/// What a call cost, rounded up; `None` if the price is unknown.
pub fn cost(tiers: &[PriceTier], tokens: Tokens) -> Option<Cost> {
    let rates = reached(tiers, tokens.input()).last()?;
    let counts = [tokens.fresh, tokens.cache_read, tokens.cache_write, tokens.output];
    let parts = rates.into_iter().zip(counts).map(|(rate, n)| u128::from(rate.0) * u128::from(n));
    let hourly = u128::from(rates[0].0 * HOUR_CACHE_FACTOR) * u128::from(tokens.hour_cache_write);
    Some(Cost::saturating((parts.sum::<u128>() + hourly).div_ceil(1_000_000)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_of_the_table_is_usable() {
        for row in TABLE.iter() {
            Regex::new(&row.pattern).unwrap();
            assert!(row.tiers.iter().all(|tier| tier.price.rates().is_some()), "{}", row.model);
            assert!(row.tiers.is_sorted_by_key(|tier| tier.above), "{}", row.model);
        }
    }

    #[test]
    fn a_long_prompt_moves_the_whole_call_to_its_tier() {
        let tier = |above, input, output| PriceTier {
            above,
            price: Price { input, output, cache_read: None, cache_write: None },
        };
        let tiers = [tier(0, 1.0, 10.0), tier(1000, 2.0, 20.0)];
        let call = |fresh| cost(&tiers, Tokens { fresh, output: 1, ..Tokens::default() });
        assert_eq!(call(1000), Some(Cost(1_010_000)));
        assert_eq!(call(1001), Some(Cost(2_022_000)));
        assert_eq!(worst_rates(&tiers, 1001).unwrap().output, Cost::from_dollars(20.0).unwrap());
    }
}
