//! Passes on a streamed reply event by event, and reads its usage on the way.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};
use sexton_core::Settlement;
use sexton_net::{OpenReply, StatusCode};
use sexton_workflow::Usage;
use tokio::sync::{SemaphorePermit, mpsc};
use tokio::time::{sleep, timeout};

use super::body::Route;
use super::exchange::{SILENT, masked};
use super::terms::{Terms, note};
use super::{Asker, LARGEST_REPLY, LONGEST_SILENCE, Refusal};
use crate::llm::error::ProviderError;
use crate::{Dialect, Providers, offload};

/// How long a stream is still read after the command has hung up. Many stop reading at the last
/// word, just before the usage.
const LINGER: Duration = Duration::from_secs(1);

pub(super) struct Relay {
    pub providers: Arc<Providers>,
    pub provider: String,
    pub terms: Terms,
    pub asker: Asker,
    pub hides_usage: bool,
    pub _descriptor: SemaphorePermit<'static>,
}

pub(super) async fn relay(relay: Relay, mut reply: OpenReply, command: mpsc::Sender<Bytes>) {
    let Relay { providers, provider, terms, mut asker, hides_usage, _descriptor } = relay;
    let Ok(endpoint) = providers.endpoint(&provider) else { return };
    let (mut meter, mut splitter) = (Meter::new(terms.route), Splitter::default());
    let mut abandoned = pin!(async {
        command.closed().await;
        sleep(LINGER).await;
    });
    let problem = loop {
        let chunk = tokio::select! {
            biased;
            () = &mut abandoned => break Some("the command hung up before the reply had ended".into()),
            chunk = timeout(LONGEST_SILENCE, reply.chunk()) => chunk,
        };
        let (chunk, has_ended) = match chunk {
            Ok(Ok(Some(chunk))) if splitter.unfinished.len() <= LARGEST_REPLY => (chunk, false),
            Ok(Ok(Some(_))) => break Some("an event of the stream is too large".into()),
            // The last event may lack its blank line.
            Ok(Ok(None)) => (splitter.missing_end(), true),
            Ok(Err(error)) => break Some(error.to_string()),
            Err(_) => break Some(SILENT.into()),
        };
        let mut passed = Vec::new();
        splitter.push(&chunk, |event| match offload::if_large(event.len(), || meter.read(event)) {
            Event::OnlyUsage if hides_usage => {}
            Event::Unreadable if has_ended => {}
            Event::Error => {
                passed.extend(masked(&providers, endpoint, &String::from_utf8_lossy(event)).bytes())
            }
            _ => passed.extend_from_slice(event),
        });
        meter.is_complete |= has_ended && meter.has_finished;
        let error = meter.error.as_ref().map(|said| masked(&providers, endpoint, said));
        match error {
            Some(said) if !meter.has_begun && meter.reply["usage"].is_null() => {
                let (usage, note) = (Some(Usage::default()), Some(note(&said)));
                asker.settle(Settlement { usage, note, ..Settlement::default() }).await;
            }
            Some(said) if !meter.is_complete || meter.reply["usage"].is_null() => {
                asker.settle(terms.worst_settlement(endpoint, &meter.reply, &said)).await;
            }
            _ if meter.is_complete => asker.settle(terms.settlement(endpoint, &meter.reply)).await,
            _ => {}
        }
        if !passed.is_empty() {
            // If the command has hung up, `abandoned` ends the loop.
            let _ = command.send(passed.into()).await;
        }
        if has_ended {
            break None;
        }
    };
    if meter.is_complete || meter.error.is_some() {
        return;
    }
    let why = problem.unwrap_or("the provider's stream ended before its reply did".to_owned());
    asker.settle(terms.worst_settlement(endpoint, &meter.reply, &why)).await;
    // The SDKs raise this, whereas they would take a stream that just ends for a whole reply.
    let name = if endpoint.dialect == Dialect::Anthropic { "event: error\n" } else { "" };
    let error = Refusal::Provider(why).json(endpoint.dialect);
    let _ = command.send(format!("{name}data: {error}\n\n").into()).await;
}

/// Splits bytes into server-sent events, each with its blank line.
#[derive(Default)]
struct Splitter {
    unfinished: Vec<u8>,
}

impl Splitter {
    fn push(&mut self, chunk: &[u8], mut each: impl FnMut(&[u8])) {
        for line in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend_from_slice(line);
            if self.unfinished.ends_with(b"\n\n") || self.unfinished.ends_with(b"\n\r\n") {
                each(&std::mem::take(&mut self.unfinished));
            }
        }
    }

    /// What would finish the last event.
    fn missing_end(&self) -> Bytes {
        Bytes::from_static(if self.unfinished.is_empty() { b"" } else { b"\n\n" })
    }
}

enum Event {
    OnlyUsage,
    Error,
    Unreadable,
    Other,
}

/// What a stream has said so far.
struct Meter {
    route: Route,
    /// Its `model` and `usage`, as a whole reply has them.
    reply: Value,
    /// The model has begun its work.
    has_begun: bool,
    /// The model has written its last word.
    has_finished: bool,
    /// No more usage will be stated.
    is_complete: bool,
    error: Option<String>,
}

impl Meter {
    fn new(route: Route) -> Self {
        let (has_begun, has_finished, is_complete, error) = Default::default();
        Self { route, reply: json!({}), has_begun, has_finished, is_complete, error }
    }

    fn read(&mut self, event: &[u8]) -> Event {
        let lines = event.split(|byte| *byte == b'\n');
        let data =
            lines.filter_map(|line| line.strip_prefix(b"data:")).collect::<Vec<_>>().concat();
        if data.trim_ascii() == b"[DONE]" {
            self.is_complete |= self.error.is_none();
            return Event::Other;
        }
        let Ok(event) = serde_json::from_slice::<Value>(&data) else { return Event::Unreadable };
        let kind = event["type"].as_str().unwrap_or_default();
        let reply = match (self.route, kind) {
            (Route::Responses, _) if event["response"].is_object() => &event["response"],
            (Route::Messages, "message_start") => &event["message"],
            _ => &event,
        };
        self.take_usage(reply);
        let error = ProviderError::of(StatusCode::OK, reply, &data).map(|error| error.message);
        let error =
            error.or_else(|| Some(event["message"].as_str().filter(|_| kind == "error")?.into()));
        let choices = event["choices"].as_array().map_or(&[][..], Vec::as_slice);
        let is_only_usage =
            self.route == Route::Chat && choices.is_empty() && event["usage"].is_object();
        self.has_finished |= choices.iter().any(|choice| choice["finish_reason"].is_string());
        self.is_complete |= match kind {
            "response.completed" | "response.incomplete" | "response.failed" => true,
            "message_delta" => !event["delta"]["stop_reason"].is_null(),
            "message_stop" => true,
            _ => is_only_usage && self.has_finished,
        };
        if error.is_some() {
            self.error = error;
            return Event::Error;
        }
        self.has_begun |= !matches!(
            kind,
            "ping" | "response.created" | "response.queued" | "response.in_progress"
        );
        if is_only_usage { Event::OnlyUsage } else { Event::Other }
    }

    /// Later figures replace earlier ones, as they are totals.
    fn take_usage(&mut self, reply: &Value) {
        if self.reply["model"].is_null() && reply["model"].as_str().is_some_and(|it| !it.is_empty())
        {
            self.reply["model"] = reply["model"].clone();
        }
        let stated = reply["usage"].as_object().into_iter().flatten();
        for (measure, amount) in stated.filter(|(_, amount)| !amount.is_null()) {
            self.reply["usage"][measure] = amount.clone();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usage_is_read_however_the_stream_is_cut_into_chunks() {
        let stream = concat!(
            ": a comment\r\n\r\n",
            "event: message_start\r\ndata: {\"type\": \"message_start\", \"message\":\r\n",
            "data: {\"usage\": {\"input_tokens\": 7, \"output_tokens\": 1}}}\r\n\r\n",
            "data:{\"type\": \"message_delta\", \"delta\": {\"stop_reason\": \"end_turn\"}, ",
            "\"usage\": {\"input_tokens\": null, \"output_tokens\": 9}}\n\n",
        );
        for size in 1..stream.len() {
            let (mut meter, mut splitter) = (Meter::new(Route::Messages), Splitter::default());
            let mut passed = Vec::new();
            for chunk in stream.as_bytes().chunks(size) {
                splitter.push(chunk, |event| {
                    assert!(!meter.is_complete);
                    meter.read(event);
                    passed.extend_from_slice(event);
                });
            }
            assert!(meter.is_complete && passed == stream.as_bytes());
            assert_eq!(meter.reply["usage"], json!({ "input_tokens": 7, "output_tokens": 9 }));
        }
    }
}
