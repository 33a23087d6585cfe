//! How the rest of the server talks to the scheduler's thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use sexton_core::{Input, RunId, WorkflowId};
use sexton_store::{Answer, Command, LogChunk, Request, RunChange};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, broadcast, oneshot};

use crate::error::Error;
use crate::metrics::Metrics;

/// How long a command waits for its commit.
const LONGEST_ANSWER: Duration = Duration::from_secs(30);
/// A scheduler that has completed no pass for this long has stalled.
const STALLED_AFTER: Duration = Duration::from_secs(10);

/// The most that waiting commands may weigh together. Each counts as at least [`LEAST_BYTES`].
const MOST_WAITING_BYTES: usize = 128 << 20;
const LEAST_BYTES: usize = 4 << 10;

/// Where a command's answer goes. Until then it holds the command's place in the queue.
pub struct Reply {
    answer: oneshot::Sender<Result<Answer, Error>>,
    place: OwnedSemaphorePermit,
}

impl Reply {
    pub fn send(self, answer: Result<Answer, Error>) {
        // Whoever asked may have hung up.
        let _ = self.answer.send(answer);
    }

    pub fn bytes(&self) -> usize {
        self.place.num_permits()
    }
}

/// Roughly how much memory a command takes while it waits.
fn weight(input: &Input) -> usize {
    /// A tree of values takes about this many times its text.
    const PARSED: usize = 16;
    let bytes = match input {
        Input::Fire { payload, .. } => payload.json().len(),
        Input::Save(save) => save.source.len() * 2,
        Input::Submit { inputs, .. } if !inputs.is_empty() => {
            serde_json::to_vec(inputs).map_or(0, |json| json.len() * PARSED)
        }
        _ => 0,
    };
    bytes.clamp(LEAST_BYTES, MOST_WAITING_BYTES)
}

pub enum Message {
    Report(WorkflowId, Input),
    Command(Box<Request>, Reply),
    Log(LogChunk),
    /// The watched folder has been read, so what is overdue runs as the files say now.
    Begin,
    /// Something in the database may be due.
    Nudge,
    /// Start nothing new, and stop whatever still runs after `grace`. Answer commands for at least
    /// `linger`.
    Stop {
        grace: Duration,
        linger: Duration,
    },
}

/// What one of this node's passes has committed.
#[derive(Debug)]
pub struct News {
    pub runs: Vec<RunChange>,
    /// The runs whose logs have grown.
    pub logs: Vec<RunId>,
    pub notices: bool,
    pub commands: bool,
}

#[derive(Clone)]
pub struct Handle {
    messages: Sender<Message>,
    shared: Arc<Pulse>,
}

struct Pulse {
    last_pass: Mutex<Option<Instant>>,
    /// Why it decides nothing, once a later release has migrated the database.
    outdated: OnceLock<String>,
    stopping: AtomicBool,
    /// A nudge is on its way, so another would add nothing.
    nudged: AtomicBool,
    places: Arc<Semaphore>,
    metrics: Metrics,
    news: broadcast::Sender<Arc<News>>,
}

impl Handle {
    pub fn new() -> (Self, Receiver<Message>) {
        let (messages, receiver) = mpsc::channel();
        let pulse = Pulse {
            last_pass: Mutex::new(None),
            outdated: OnceLock::new(),
            stopping: AtomicBool::new(false),
            nudged: AtomicBool::new(false),
            places: Arc::new(Semaphore::new(MOST_WAITING_BYTES)),
            metrics: Metrics::new(),
            news: broadcast::channel(64).0,
        };
        (Self { messages, shared: Arc::new(pulse) }, receiver)
    }

    /// A scheduler that has stopped hears nothing.
    pub fn send(&self, message: Message) {
        let _ = self.messages.send(message);
    }

    pub fn stop(&self, grace: Duration, linger: Duration) {
        self.shared.stopping.store(true, Ordering::Relaxed);
        self.send(Message::Stop { grace, linger });
    }

    pub fn is_stopping(&self) -> bool {
        self.shared.stopping.load(Ordering::Relaxed)
    }

    pub fn nudge(&self) {
        if !self.shared.nudged.swap(true, Ordering::SeqCst) {
            self.send(Message::Nudge);
        }
    }

    pub async fn ask(&self, command: Command, input: Input) -> Result<Answer, Error> {
        let deadline = tokio::time::Instant::now() + LONGEST_ANSWER;
        let place = self.shared.places.clone().acquire_many_owned(weight(&input) as u32);
        let Ok(Ok(place)) = tokio::time::timeout_at(deadline, place).await else {
            return Err(Error::unavailable("nothing was done: too many requests are waiting"));
        };
        let (sender, answer) = oneshot::channel();
        let reply = Reply { answer: sender, place };
        self.send(Message::Command(Box::new(Request::command(command, input)), reply));
        match tokio::time::timeout_at(deadline, answer).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(_)) => Err(Error::unavailable("the server is stopping")),
            Err(_) => Err(Error::unavailable(
                "the database has not answered, so it is not known whether this was done",
            )),
        }
    }

    /// Why passes are not being completed; `None` while they are.
    pub fn trouble(&self) -> Option<String> {
        let last_pass = self.shared.last_pass.lock().ok().and_then(|last| *last);
        let is_stalled = last_pass.is_none_or(|at| at.elapsed() >= STALLED_AFTER);
        let stalled = is_stalled.then(|| "the scheduler is not making progress".into());
        self.shared.outdated.get().cloned().or(stalled)
    }

    pub fn metrics(&self) -> &Metrics {
        &self.shared.metrics
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Arc<News>> {
        self.shared.news.subscribe()
    }

    pub(super) fn heard_nudge(&self) {
        self.shared.nudged.store(false, Ordering::SeqCst);
    }

    /// Returns whether that is news.
    pub(super) fn mark_outdated(&self, why: String) -> bool {
        self.shared.outdated.set(why).is_ok()
    }

    pub(super) fn passed(&self) {
        if let Ok(mut last) = self.shared.last_pass.lock() {
            *last = Some(Instant::now());
        }
    }

    pub(super) fn publish(&self, news: impl FnOnce() -> Arc<News>) {
        if self.shared.news.receiver_count() > 0 {
            let _ = self.shared.news.send(news());
        }
    }
}
