//! How the rest of the server talks to the scheduler's thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use sexton_core::{Input, RunId, WorkflowId};
use sexton_store::{Answer, Command, LogChunk, Request, RunChange};
use tokio::sync::{broadcast, oneshot};

use crate::api::ApiError;
use crate::metrics::Metrics;

/// How long a command waits for its commit.
const LONGEST_ANSWER: Duration = Duration::from_secs(30);
/// A scheduler that has completed no pass for this long has stalled.
const STALLED_AFTER: Duration = Duration::from_secs(10);

pub type Reply = oneshot::Sender<Result<Answer, ApiError>>;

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
    stopping: AtomicBool,
    metrics: Metrics,
    news: broadcast::Sender<Arc<News>>,
}

impl Handle {
    pub fn new() -> (Self, Receiver<Message>) {
        let (messages, receiver) = mpsc::channel();
        let pulse = Pulse {
            last_pass: Mutex::new(None),
            stopping: AtomicBool::new(false),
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
        self.send(Message::Nudge);
    }

    pub async fn ask(&self, command: Command, input: Input) -> Result<Answer, ApiError> {
        let (reply, answer) = oneshot::channel();
        self.send(Message::Command(Box::new(Request::command(command, input)), reply));
        match tokio::time::timeout(LONGEST_ANSWER, answer).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(_)) => Err(ApiError::unavailable("the server is stopping")),
            Err(_) => Err(ApiError::unavailable(
                "the database has not answered, so it is not known whether this was done",
            )),
        }
    }

    /// Whether passes are being completed.
    pub fn is_alive(&self) -> bool {
        self.shared
            .last_pass
            .lock()
            .is_ok_and(|last| last.is_some_and(|at| at.elapsed() < STALLED_AFTER))
    }

    pub fn metrics(&self) -> &Metrics {
        &self.shared.metrics
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Arc<News>> {
        self.shared.news.subscribe()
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
