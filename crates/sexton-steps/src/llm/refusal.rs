//! What a provider's error means. Providers share few codes, so much of this goes by their words.

use std::sync::LazyLock;

use jiff::SignedDuration;
use regex_lite::Regex;
use serde_json::Value;
use sexton_net::StatusCode;

/// Only so much of an error's text is looked at.
const MOST_WORDS: usize = 4096;
/// Guessing at an output limit stops here, as a shorter reply would be of little use.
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
    /// OpenAI's request that is larger than a whole minute's quota, and Gemini's quota of zero.
    HOPELESS = r"request too large|quota exceeded .*limit: 0\b";
    DELAY = r"(?:retry|try again) (?:in|after) ((?:[\d.]+ ?(?:seconds?|ms|[hms]))+)\b";
    WANTS_RESPONSES = "v1/responses|responses api|not a chat model|not accessible via the /chat/completions|chatcompletion operation does not work|requested operation is unsupported";
    ABOUT_FORMAT = "response_format|output_config|text.format|schema|structured output|json mode|grammar";
    LIMIT_TOO_HIGH = r"maximum context length|max_\w*tokens.*(too large|less than|greater than|at most|exceed|valid range|(<=|[<>]) ?\d)";
    /// OpenAI's Responses API wants 16 or more, and a reasoning model wants room to reason.
    LIMIT_TOO_LOW = r"max_\w*tokens.*>= ?\d|with higher max_\w*tokens";
    CONTEXT_LENGTH = r"(?:context length is|max_model_len\D*|context limit: \d+ \+ \d+ >) ?(\d+)";
    /// Not vLLM's "at least N input tokens", which is only where it stopped counting.
    PROMPT_LENGTH = r"(\d+) (?:in the messages|of text input)|(?:request has|resulted in|context limit:) (\d+)";
    MOST_OUTPUT = r"supports at most (\d+)|max_tokens: \d+ > (\d+)|is \[1, (\d+)\]|or equal to `?(\d+)";
}

/// An error from a provider, which may have come with the status 200.
pub struct Refusal {
    /// For an error inside a success, the status that the error names, if it names one.
    status: u16,
    error: Value,
    pub words: String,
}

pub enum Verdict {
    OutOfCredit,
    /// The same request may pass later.
    Wait,
    Fail,
}

impl Refusal {
    /// `None` if the reply holds no error.
    pub fn of(status: StatusCode, json: &Value, body: &[u8]) -> Option<Self> {
        // Gemini puts its error in a list.
        let json = json.get(0).unwrap_or(json);
        let choice = &json["choices"][0];
        let is_filled = |error: &&Value| match error {
            Value::Object(fields) => !fields.is_empty(),
            other => other.as_str().is_some_and(|words| !words.is_empty()),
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
        let mut words = match error["message"].as_str().or(error.as_str()) {
            Some(message) => message.to_owned(),
            None => String::from_utf8_lossy(body).into_owned(),
        };
        // OpenRouter has the words of the provider behind it here.
        if let Some(raw) = error["metadata"]["raw"].as_str() {
            words = format!("{words}: {raw}");
        }
        let code = &error["code"];
        let named = match code.as_str().or(error["type"].as_str()) {
            Some("rate_limit_error" | "rate_limit_exceeded") => Some(429),
            Some("overloaded_error" | "server_is_overloaded") => Some(529),
            other => other.and_then(|code| code.parse().ok()),
        };
        let named = code.as_u64().and_then(|code| code.try_into().ok()).or(named);
        let status = named.filter(|_| status.is_success()).unwrap_or(status.as_u16());
        Some(Self { status, error, words })
    }

    fn text(&self) -> &str {
        &self.words[..self.words.floor_char_boundary(MOST_WORDS)]
    }

    /// The first group of a pattern that has matched.
    fn find(&self, pattern: &Regex) -> Option<&str> {
        Some(pattern.captures(self.text())?.iter().skip(1).flatten().next()?.as_str())
    }

    pub fn verdict(&self) -> Verdict {
        let error = &self.error;
        let codes = [&error["type"], &error["code"], &error["details"]["error_code"]];
        let mut codes = codes.into_iter().filter_map(Value::as_str);
        // This 402 means only that calls in flight have reserved the credit.
        if error["metadata"]["limit_source"] == "openrouter_in_flight_budget" {
            Verdict::Wait
        } else if self.status == 402
            || codes.any(|code| OUT_OF_CREDIT_CODES.contains(&code))
            || OUT_OF_CREDIT.is_match(self.text())
        {
            Verdict::OutOfCredit
        } else if matches!(self.status, 429 | 503 | 529) && !HOPELESS.is_match(self.text()) {
            Verdict::Wait
        } else {
            Verdict::Fail
        }
    }

    /// The wait that the body asks for, from a second to a day. Gemini sends no `Retry-After`.
    pub fn delay(&self) -> Option<SignedDuration> {
        let mut details = self.error["details"].as_array().into_iter().flatten();
        let stated = details.find_map(|detail| detail["retryDelay"].as_str());
        let delay: SignedDuration = stated.or_else(|| self.find(&DELAY))?.parse().ok()?;
        Some(delay.clamp(SignedDuration::from_secs(1), SignedDuration::from_hours(24)))
    }

    /// Whether it was the request's form that was refused, so that another form may pass.
    pub fn is_of_form(&self) -> bool {
        matches!(self.status, 400 | 404 | 422) && matches!(self.verdict(), Verdict::Fail)
    }

    pub fn is_not_found(&self) -> bool {
        self.status == 404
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

    /// An output limit below `limit` that may pass, for a prompt of at most `estimate` tokens.
    /// `None` if the prompt alone is too long.
    pub fn lower_limit(&self, limit: u64, estimate: u64) -> Option<u64> {
        let number = |pattern: &Regex| self.find(pattern)?.parse::<u64>().ok();
        let lower = match (number(&MOST_OUTPUT), number(&CONTEXT_LENGTH), number(&PROMPT_LENGTH)) {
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
