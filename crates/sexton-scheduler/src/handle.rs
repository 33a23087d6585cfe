//! How other threads send commands and reports to the scheduler, and hear from it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use sexton_core::{Input, Refusal, RunId, WorkflowId};
use sexton_steps::Leave;
use sexton_store::LogChunk;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, broadcast, oneshot};

use crate::{Answer, Command, Metrics, Request, RunChange};

/// How long a command waits for its commit.
const LONGEST_ANSWER: Duration = Duration::from_secs(30);
/// A scheduler that has completed no pass for this long has stalled.
const STALLED_AFTER: Duration = Duration::from_secs(10);

/// The most that waiting commands may weigh together. Each counts as at least [`LEAST_BYTES`].
const MAX_WAITING_BYTES: usize = 128 << 20;
const LEAST_BYTES: usize = 4 << 10;

/// Why a command was not carried out.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CommandError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// It may succeed later. The text says whether it is known that nothing was done.
    #[error("{0}")]
    Unavailable(String),
    /// The database refused to store it, or the workflow's data cannot be read.
    #[error("{0}")]
    Internal(String),
}

impl CommandError {
    pub(crate) fn unavailable(why: impl Into<String>) -> Self {
        Self::Unavailable(why.into())
    }
}

/// One for each command of a [`Reply`], in their order.
pub(crate) type Answers = Vec<Result<Answer, Refusal>>;

/// Where the answer to a command goes, or the answers to commands that stand or fall together. Until
/// then it holds their place in the mailbox.
pub(crate) struct Reply {
    answers: oneshot::Sender<Result<Answers, CommandError>>,
    place: OwnedSemaphorePermit,
}

impl Reply {
    pub fn send(self, answers: Result<Answers, CommandError>) {
        // The client may have hung up.
        let _ = self.answers.send(answers);
    }

    pub fn bytes(&self) -> usize {
        self.place.num_permits()
    }
}

/// Roughly how much memory a command takes while it waits.
fn weight(input: &Input) -> usize {
    /// A tree of values takes about this many times its text.
    const PARSED: usize = 16;
    match input.inner() {
        Input::Fire { payload, .. } => payload.json().len(),
        Input::Save(save) => save.source.len() * 2,
        Input::Submit { inputs, .. } if !inputs.is_empty() => {
            serde_json::to_vec(inputs).map_or(0, |json| json.len() * PARSED)
        }
        _ => 0,
    }
}

/// The receiving end of a [`Handle`], for [`Scheduler::new`](crate::Scheduler::new).
pub struct Messages(pub(crate) Receiver<Message>);

pub(crate) enum Message {
    Report(WorkflowId, Input),
    UnhurriedReport(WorkflowId, Input),
    Command(Box<Request>, Reply),
    AllOrNothing(Vec<Request>, Reply),
    Log(LogChunk),
    Begin,
    Nudge,
    Stop { grace: Duration, linger: Duration, leave: Leave },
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
    shared: Arc<Status>,
}

/// What the loop and its handles share.
struct Status {
    last_pass: Mutex<Option<Instant>>,
    /// Why it decides nothing, once a later release has migrated the database.
    outdated: OnceLock<String>,
    stopping: AtomicBool,
    /// Each hold is a clone of this. It is given up when the scheduler waits for nothing else.
    hold: Mutex<Option<Arc<()>>>,
    holds: Weak<()>,
    /// A nudge is on its way, so another would add nothing.
    nudged: AtomicBool,
    places: Arc<Semaphore>,
    metrics: Metrics,
    news: broadcast::Sender<Arc<News>>,
}

impl Handle {
    pub fn new() -> (Self, Messages) {
        let (messages, receiver) = mpsc::channel();
        let hold = Arc::new(());
        let status = Status {
            last_pass: Mutex::new(None),
            outdated: OnceLock::new(),
            stopping: AtomicBool::new(false),
            holds: Arc::downgrade(&hold),
            hold: Mutex::new(Some(hold)),
            nudged: AtomicBool::new(false),
            places: Arc::new(Semaphore::new(MAX_WAITING_BYTES)),
            metrics: Metrics::new(),
            news: broadcast::channel(64).0,
        };
        (Self { messages, shared: Arc::new(status) }, Messages(receiver))
    }

    /// The message is dropped if the scheduler has stopped.
    fn send(&self, message: Message) {
        let _ = self.messages.send(message);
    }

    /// Lets the scheduler take due work. Call it once the watched folder has been read, so that
    /// overdue slots run what the files say now.
    pub fn begin(&self) {
        self.send(Message::Begin);
    }

    pub fn report(&self, workflow: WorkflowId, report: Input) {
        self.send(Message::Report(workflow, report));
    }

    /// Sends a report that nobody waits for, so that it may wait a moment to share a commit.
    pub fn report_unhurried(&self, workflow: WorkflowId, report: Input) {
        self.send(Message::UnhurriedReport(workflow, report));
    }

    pub fn log(&self, chunk: LogChunk) {
        self.send(Message::Log(chunk));
    }

    /// Has the scheduler start nothing new, and stop the steps that still run after `grace`, except
    /// those to `leave`. It goes on answering commands for at least `linger`.
    pub fn stop(&self, grace: Duration, linger: Duration, leave: Leave) {
        self.shared.stopping.store(true, Ordering::Relaxed);
        self.send(Message::Stop { grace, linger, leave });
    }

    pub fn is_stopping(&self) -> bool {
        self.shared.stopping.load(Ordering::Relaxed)
    }

    /// Keeps a stopping scheduler going until the result is dropped, or its grace period is over.
    /// Returns `None` once it is waiting only for earlier holds.
    pub fn hold(&self) -> Option<Arc<()>> {
        self.shared.hold.lock().ok()?.clone()
    }

    /// Gives out no more holds. Returns whether any is left.
    pub(crate) fn end_holds(&self) -> bool {
        drop(self.shared.hold.lock().map(|mut hold| hold.take()));
        self.shared.holds.strong_count() > 0
    }

    /// Has the scheduler look at once for work that has become due in the database.
    pub fn nudge(&self) {
        if !self.shared.nudged.swap(true, Ordering::SeqCst) {
            self.send(Message::Nudge);
        }
    }

    /// Has the core decide a command, and waits until that is committed.
    pub async fn ask(&self, command: Command, input: Input) -> Result<Answer, CommandError> {
        let bytes = weight(&input);
        let request = Box::new(Request::command(command, input));
        let answer = self.wait_for(bytes, |reply| Message::Command(request, reply)).await?.pop();
        Ok(answer.ok_or_else(|| CommandError::Internal("a command got no answer".into()))??)
    }

    /// Has the core decide commands for different workflows in one transaction. If any of the answers
    /// is a refusal, nothing has been done.
    pub async fn ask_all(&self, commands: Vec<(Command, Input)>) -> Result<Answers, CommandError> {
        let bytes = commands.iter().map(|(_, input)| weight(input)).sum();
        let requests = commands.into_iter().map(|(to, input)| Request::command(to, input));
        self.wait_for(bytes, |reply| Message::AllOrNothing(requests.collect(), reply)).await
    }

    async fn wait_for(
        &self,
        bytes: usize,
        message: impl FnOnce(Reply) -> Message,
    ) -> Result<Answers, CommandError> {
        let deadline = tokio::time::Instant::now() + LONGEST_ANSWER;
        let bytes = bytes.clamp(LEAST_BYTES, MAX_WAITING_BYTES);
        let place = self.shared.places.clone().acquire_many_owned(bytes as u32);
        let Ok(Ok(place)) = tokio::time::timeout_at(deadline, place).await else {
            return Err(CommandError::unavailable(
                "nothing was done: too many requests are waiting",
            ));
        };
        let (sender, answer) = oneshot::channel();
        self.send(message(Reply { answers: sender, place }));
        match tokio::time::timeout_at(deadline, answer).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(_)) => Err(CommandError::unavailable("the server is stopping")),
            Err(_) => Err(CommandError::unavailable(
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

    pub(crate) fn heard_nudge(&self) {
        self.shared.nudged.store(false, Ordering::SeqCst);
    }

    /// Returns whether it had not been marked before.
    pub(crate) fn mark_outdated(&self, why: String) -> bool {
        self.shared.outdated.set(why).is_ok()
    }

    pub(crate) fn passed(&self) {
        if let Ok(mut last) = self.shared.last_pass.lock() {
            *last = Some(Instant::now());
        }
    }

    pub(crate) fn publish(&self, news: impl FnOnce() -> Arc<News>) {
        if self.shared.news.receiver_count() > 0 {
            let _ = self.shared.news.send(news());
        }
    }
}
