//! What a command's call was allowed, which with its reply decides what it is charged.

use serde_json::Value;
use sexton_core::{Call, Grant, Settlement};
use sexton_net::one_line;

use super::body::Route;
use crate::llm::endpoint::Endpoint;
use crate::llm::error::ProviderError;

const LONGEST_NOTE: usize = 300;

pub(super) struct Terms {
    pub route: Route,
    /// The provider's name for the model.
    pub model: String,
    pub call: Call,
    pub grant: Grant,
    /// The output limit that the gateway has set, over all choices.
    pub limit: Option<u64>,
    pub has_own_limit: bool,
}

impl Terms {
    /// Whether a cap has given it a lower limit than it wanted.
    pub fn is_lowered(&self) -> bool {
        self.limit == Some(self.grant.output_tokens)
            && self.grant.output_tokens < self.call.output_tokens
    }

    /// Lowers a limit that the command did not choose, if the provider has found it too high.
    pub fn lower_default_limit(&mut self, error: &ProviderError, choices: u64) -> bool {
        let limit = self.limit.filter(|_| !self.has_own_limit && error.wants_lower_limit());
        let lower = limit.and_then(|it| error.lower_limit(it / choices, self.call.input_tokens));
        lower.inspect(|lower| self.limit = Some(lower * choices)).is_some()
    }

    /// What the call is charged, given a reply with its `model` and its final `usage`.
    pub fn settlement(&self, endpoint: &Endpoint, reply: &Value) -> Settlement {
        let Some(reported) = self.route.api().reported_usage(reply) else {
            let note = Some("The provider did not state its usage.".into());
            return Settlement { note, ..Settlement::default() };
        };
        let (usage, limit) =
            (endpoint.usage(&self.model, &reported), self.limit.unwrap_or(u64::MAX));
        let is_full = usage.output_tokens >= limit;
        let note = match () {
            () if usage.output_tokens > limit => Some(format!(
                "The provider ignored the limit of {limit} tokens; check its `max_tokens_field`."
            )),
            () if is_full && self.is_lowered() => {
                Some(format!("Cut short at {limit} tokens, which was all that a cap had left."))
            }
            () if is_full && !self.has_own_limit => {
                Some(format!("Cut short at {limit} tokens; give the call a higher limit."))
            }
            () if endpoint.cost(&self.model, &reported).is_none() => {
                Some("Its price is not known.".into())
            }
            () => None,
        };
        let cut = (is_full && self.is_lowered()).then(|| self.call.clone());
        Settlement { usage: Some(usage), is_estimate: false, note, cut }
    }

    /// What a call is charged whose stream has broken off. Anthropic has stated the input by then.
    pub fn worst_settlement(&self, endpoint: &Endpoint, so_far: &Value, why: &str) -> Settlement {
        let usage = self.route.api().reported_usage(so_far).map(|mut reported| {
            reported.tokens.output = reported.tokens.output.max(self.grant.output_tokens);
            reported.cost = None;
            endpoint.usage(&self.model, &reported)
        });
        Settlement { usage, is_estimate: true, note: Some(note(why)), cut: None }
    }
}

/// Makes a settlement's note of a message.
pub(super) fn note(text: &str) -> String {
    let mut note = one_line(text, LONGEST_NOTE);
    note.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    note
}
