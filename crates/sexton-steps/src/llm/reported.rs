//! Reads and prices a record that a command has appended to `$SEXTON_USAGE`.

use serde_json::Value;
use sexton_workflow::{Cost, Usage};

use super::Providers;
use super::prices::{self, Tokens};

impl Providers {
    /// With `caps_cost`, tokens whose cost is unknown are an error.
    pub(crate) fn usage_of(&self, record: &Value, caps_cost: bool) -> Result<Usage, String> {
        let [input, output, cost] =
            ["input_tokens", "output_tokens", "cost"].map(|key| &record[key]);
        if input.is_null() && output.is_null() && cost.is_null() {
            return Err("a record has none of `input_tokens`, `output_tokens` and `cost`".into());
        }
        let (input_tokens, output_tokens) =
            (amount(input)?.ceil() as u64, amount(output)?.ceil() as u64);
        let stated = Cost::from_dollars(amount(cost)?)
            .ok_or_else(|| format!("a cost of {cost} is too large"))?;
        if !cost.is_null() || input_tokens + output_tokens == 0 {
            return Ok(Usage { input_tokens, output_tokens, cost: stated });
        }
        let model = record["model"].as_str();
        let tokens = Tokens { fresh: input_tokens, output: output_tokens, ..Tokens::default() };
        match (model.and_then(|model| prices::cost(&self.price_of(model)?, tokens)), model) {
            (None, Some(model)) if caps_cost => Err(format!(
                "the price of `{}` is not known, so the cost cap could not hold; give the record a \
                 `cost`, or the model a price in its provider's settings",
                sexton_net::shorten(model, 100)
            )),
            (None, None) if caps_cost => {
                Err("a record has tokens but neither `cost` nor `model`, \
                 so the cost cap could not hold"
                    .into())
            }
            (cost, _) => Ok(Usage { input_tokens, output_tokens, cost: cost.unwrap_or_default() }),
        }
    }
}

fn amount(value: &Value) -> Result<f64, String> {
    let number = if value.is_null() { Some(0.0) } else { value.as_f64() };
    let in_range = number.filter(|number| (0.0..=1e15).contains(number));
    in_range.ok_or_else(|| format!("expected a number that is zero or more, but found {value}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tokens_are_priced_by_their_model_and_never_free_under_a_cost_cap() {
        let prices = json!({ "m": { "input": 2, "output": 0 } });
        let local = json!({ "kind": "openai", "base_url": "http://127.0.0.1:1", "prices": prices });
        let providers: Providers = serde_json::from_value(json!({ "local": local })).unwrap();
        for (mut record, expected) in [
            (json!({ "model": "local/m" }), Ok(2.0)),
            (json!({ "model": "m" }), Ok(2.0)),
            (json!({ "model": "openai/gpt-5-mini" }), Ok(0.25)),
            (json!({ "model": "gpt-5-mini-2025-08-07" }), Ok(0.25)),
            (json!({ "model": "m", "cost": 0 }), Ok(0.0)),
            (json!({ "model": "local/other" }), Err("`local/other` is not known")),
            (json!({}), Err("neither `cost` nor `model`")),
        ] {
            record["input_tokens"] = 1_000_000.into();
            match (providers.usage_of(&record, true), expected) {
                (Ok(usage), Ok(cost)) => assert_eq!(usage.cost.dollars(), cost, "{record}"),
                (Err(why), Err(part)) => assert!(why.contains(part), "{why}"),
                (found, _) => panic!("{record}: {found:?}"),
            }
            let uncapped = providers.usage_of(&record, false).unwrap();
            assert_eq!(uncapped.cost.dollars(), expected.unwrap_or(0.0));
        }
    }
}
