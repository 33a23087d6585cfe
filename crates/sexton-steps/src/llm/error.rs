//! Classifies a provider's errors. Providers share few codes, so much of this matches their
//! messages.

use std::sync::LazyLock;

use jiff::SignedDuration;
use regex_lite::Regex;
use serde_json::Value;
use sexton_net::StatusCode;

/// How many bytes of an error's message are searched.
const LONGEST_MESSAGE: usize = 4096;
/// The lowest output limit that is guessed. A shorter reply would be of little use.
const SMALLEST_GUESS: u64 = 128;

const OUT_OF_CREDIT_CODES: [&str; 8] = [
    "billing_error",
    "billing_hard_limit_reached",
    "credit_balance_exhausted",
    "enforced_spend_limit_reached",
    "insufficient_quota",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "project_spend_limit_exceeded",
];

macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $pattern:literal;)*) => {$(
        $(#[$doc])*
        static $name: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(concat!("(?i)", $pattern)).expect("tests use each pattern"));
    )*};
}

patterns! {
    OUT_OF_CREDIT = "credit balance is too low|reached your specified .*usage limits|insufficient (balance|credits)";
    /// Rate limits that waiting cannot help: at OpenAI a request larger than a whole minute's
    /// quota, and at Gemini a quota of zero.
    NEVER_WITHIN_QUOTA = r"request too large|quota exceeded .*limit: 0\b";
    DELAY = r"(?:retry|try again) (?:in|after) ((?:[\d.]+ ?(?:seconds?|ms|[hms]))+)\b";
    WANTS_RESPONSES = "v1/responses|responses api|not a chat model|not accessible via the /chat/completions|chatcompletion operation does not work|requested operation is unsupported";
    ABOUT_FORMAT = "response_format|output_config|text.format|schema|structured output|json mode|grammar";
    LIMIT_TOO_HIGH = r"maximum context length|max_\w*tokens.*(too large|less than|greater than|at most|exceed|valid range|(<=|[<>]) ?\d)";
    /// OpenAI's Responses API wants 16 or more, and a reasoning model wants room to reason.
    LIMIT_TOO_LOW = r"max_\w*tokens.*>= ?\d|with higher max_\w*tokens";
    CONTEXT_LENGTH = r"(?:context length is|max_model_len\D*|context limit: \d+ \+ \d+ >) ?(\d+)";
    /// This skips vLLM's "at least N input tokens", which is only where it stopped counting.
    PROMPT_LENGTH = r"(\d+) (?:in the messages|of text input)|(?:request has|resulted in|context limit:) (\d+)";
    MAX_OUTPUT = r"supports at most (\d+)|max_tokens: \d+ > (\d+)|is \[1, (\d+)\]|or equal to `?(\d+)";
}

/// An error from a provider, which may have come with the status 200.
pub struct ProviderError {
    /// The HTTP status. If that is a success, the status that the error itself names, if any.
    status: u16,
    error: Value,
    pub message: String,
}

pub enum ErrorClass {
    OutOfCredit,
    /// The same request may pass later.
    Wait,
    Fail,
}

impl ProviderError {
    /// Finds the error in a reply, if there is one.
    pub fn of(status: StatusCode, json: &Value, body: &[u8]) -> Option<Self> {
        // Gemini puts its error in a list.
        let json = json.get(0).unwrap_or(json);
        let choice = &json["choices"][0];
        let is_filled = |error: &&Value| match error {
            Value::Object(fields) => !fields.is_empty(),
            other => other.as_str().is_some_and(|message| !message.is_empty()),
        };
        let error = [&json["error"], &choice["error"]].into_iter().find(is_filled);
        let has_failed = choice["finish_reason"] == "error"
            || json["status"] == "failed"
            || json["object"] == "error";
        if status.is_success() && error.is_none() && !has_failed {
            return None;
        }
        // Older vLLM has the error's fields at the top.
        let error = error.unwrap_or(json).clone();
        let mut message = match error["message"].as_str().or(error.as_str()) {
            Some(text) => text.to_owned(),
            None => String::from_utf8_lossy(body).into_owned(),
        };
        // OpenRouter puts the upstream provider's message here.
        if let Some(raw) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {raw}");
        }
        let code = &error["code"];
        let named = match code.as_str().or(error["type"].as_str()) {
            Some("rate_limit_error" | "rate_limit_exceeded") => Some(429),
            Some("overloaded_error" | "server_is_overloaded") => Some(529),
            other => other.and_then(|code| code.parse().ok()),
        };
        let named = code.as_u64().and_then(|code| code.try_into().ok()).or(named);
        let status = named.filter(|_| status.is_success()).unwrap_or(status.as_u16());
        Some(Self { status, error, message })
    }

    /// Whether the request cost nothing. Behind a proxy that gave up waiting, the model may well
    /// have finished.
    pub fn is_free(status: StatusCode) -> bool {
        !matches!(status.as_u16(), 504 | 524)
    }

    fn text(&self) -> &str {
        &self.message[..self.message.floor_char_boundary(LONGEST_MESSAGE)]
    }

    /// Returns the first capture group of `pattern` that matches in the message.
    fn find(&self, pattern: &Regex) -> Option<&str> {
        Some(pattern.captures(self.text())?.iter().skip(1).flatten().next()?.as_str())
    }

    pub fn class(&self) -> ErrorClass {
        let error = &self.error;
        let codes = [&error["type"], &error["code"], &error["details"]["error_code"]];
        let mut codes = codes.into_iter().filter_map(Value::as_str);
        // This 402 means only that calls in flight have reserved the credit.
        if error["metadata"]["limit_source"] == "openrouter_in_flight_budget" {
            ErrorClass::Wait
        } else if self.status == 402
            || codes.any(|code| OUT_OF_CREDIT_CODES.contains(&code))
            || OUT_OF_CREDIT.is_match(self.text())
        {
            ErrorClass::OutOfCredit
        } else if matches!(self.status, 429 | 503 | 529)
            && !NEVER_WITHIN_QUOTA.is_match(self.text())
        {
            ErrorClass::Wait
        } else {
            ErrorClass::Fail
        }
    }

    /// The wait that the body asks for, from a second to a day. Gemini sends no `Retry-After`.
    pub fn delay(&self) -> Option<SignedDuration> {
        let mut details = self.error["details"].as_array().into_iter().flatten();
        let stated = details.find_map(|detail| detail["retryDelay"].as_str());
        let delay: SignedDuration = stated.or_else(|| self.find(&DELAY))?.parse().ok()?;
        Some(delay.clamp(SignedDuration::from_secs(1), SignedDuration::from_hours(24)))
    }

    /// Whether the provider rejected the request's form, so that another form may work.
    pub fn is_about_request(&self) -> bool {
        matches!(self.status, 400 | 404 | 422) && matches!(self.class(), ErrorClass::Fail)
    }

    pub fn is_not_found(&self) -> bool {
        self.status == 404
    }

    /// Whether OpenRouter has no host that is as cheap as the request's `max_price`.
    pub fn is_over_max_price(&self) -> bool {
        self.is_not_found() && self.message.contains("max price")
    }

    pub fn wants_responses(&self) -> bool {
        WANTS_RESPONSES.is_match(self.text())
    }

    pub fn wants_max_completion_tokens(&self) -> bool {
        self.text().contains("max_completion_tokens")
    }

    pub fn is_about_format(&self) -> bool {
        ABOUT_FORMAT.is_match(self.text())
    }

    pub fn wants_higher_limit(&self) -> bool {
        LIMIT_TOO_LOW.is_match(self.text())
    }

    pub fn wants_lower_limit(&self) -> bool {
        LIMIT_TOO_HIGH.is_match(self.text())
    }

    /// Returns an output limit below `limit` that may work for a prompt of at most `estimate`
    /// tokens, or `None` if the prompt alone is too long.
    pub fn lower_limit(&self, limit: u64, estimate: u64) -> Option<u64> {
        let number = |pattern: &Regex| self.find(pattern)?.parse::<u64>().ok();
        let lower = match (number(&MAX_OUTPUT), number(&CONTEXT_LENGTH), number(&PROMPT_LENGTH)) {
            (Some(most), ..) => most,
            (None, Some(context), Some(prompt)) => context.saturating_sub(prompt),
            (None, context, _) => {
                let half = limit.min(context.unwrap_or(limit)) / 2;
                let sure = context.unwrap_or(0).saturating_sub(estimate);
                let guess = if sure < limit { half.max(sure) } else { half };
                Some(guess).filter(|guess| *guess >= SMALLEST_GUESS)?
            }
        };
        (1..limit).contains(&lower).then_some(lower)
    }
}
