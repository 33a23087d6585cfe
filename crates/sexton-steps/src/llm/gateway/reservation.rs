//! Asks the core to reserve and settle a command's calls, and waits for its answers.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use sexton_core::{CallAnswer, CallRequest, Input, RunId, Settlement, Ticket};
use tokio::sync::{Notify, oneshot};
use tokio::time::timeout;

use super::{Backend, Claims, Gateway, Refusal};

/// How long an answer may take to be committed. It outlasts a database's failover, and is half of
/// the SDKs' own time limit.
const LONGEST_ANSWER: Duration = Duration::from_mins(5);
/// How soon a waiting call asks again, in case another run or node has given something back.
const ASK_AGAIN: Duration = Duration::from_millis(500);

/// The questions that this gateway has put to the core.
pub(super) struct Questions {
    next_ticket: AtomicU64,
    unanswered: Mutex<HashMap<Ticket, oneshot::Sender<CallAnswer>>>,
    queues: Mutex<HashMap<RunId, Weak<Queue>>>,
}

/// A run's calls that wait for room. Only the first asks again.
#[derive(Default)]
struct Queue {
    first: tokio::sync::Mutex<()>,
    settled: Notify,
}

impl Questions {
    pub fn new(first_ticket: Ticket) -> Self {
        let (unanswered, queues) = Default::default();
        Self { next_ticket: first_ticket.into(), unanswered, queues }
    }

    pub fn answer(&self, ticket: Ticket, answer: CallAnswer) {
        // Nobody listens if the command has hung up.
        let _ = self.unanswered.lock().remove(&ticket).map(|asker| asker.send(answer));
    }

    fn queue(&self, run: RunId) -> Arc<Queue> {
        let mut queues = self.queues.lock();
        queues.get(&run).and_then(Weak::upgrade).unwrap_or_else(|| {
            queues.retain(|_, queue| queue.strong_count() > 0);
            let queue = Arc::default();
            queues.insert(run, Arc::downgrade(&queue));
            queue
        })
    }
}

/// Speaks to the core for one call. However it is dropped, it leaves no reservation behind.
pub(super) struct Asker {
    gateway: Arc<Gateway>,
    backend: Arc<dyn Backend>,
    claims: Claims,
    ticket: Ticket,
    queue: Arc<Queue>,
    /// What the core is told when this is dropped.
    last_word: Option<CallRequest>,
    is_elsewhere: bool,
}

impl Asker {
    pub fn new(gateway: Arc<Gateway>, backend: Arc<dyn Backend>, claims: Claims) -> Self {
        let ticket = gateway.questions.next_ticket.fetch_add(1, Ordering::Relaxed);
        let queue = gateway.questions.queue(claims.execution.run);
        Self { gateway, backend, claims, ticket, queue, last_word: None, is_elsewhere: false }
    }

    fn input(&self, request: CallRequest) -> Input {
        Input::Call(self.claims.execution, self.ticket, Box::new(request))
    }

    /// For a request whose answer is not awaited. It often shares the next call's commit.
    fn tell(&self, request: CallRequest) {
        self.backend.report_unhurried(self.claims.workflow, self.input(request));
    }

    async fn ask(&self, request: CallRequest) -> Result<CallAnswer, Refusal> {
        let (sender, answer) = oneshot::channel();
        self.gateway.questions.unanswered.lock().insert(self.ticket, sender);
        self.backend.report(self.claims.workflow, self.input(request));
        match timeout(LONGEST_ANSWER, answer).await {
            Ok(Ok(CallAnswer::Ended)) => Err(Refusal::ended()),
            Ok(Ok(answer)) => Ok(answer),
            _ => Err(Refusal::busy()),
        }
    }

    /// Fails unless the step is still running.
    pub async fn check(&self) -> Result<(), Refusal> {
        self.ask(CallRequest::Check).await.map(drop)
    }

    /// Asks until the answer is not to wait.
    pub async fn reserve(&mut self, request: CallRequest) -> Result<CallAnswer, Refusal> {
        self.last_word = Some(CallRequest::Withdraw);
        let (queue, mut turn) = (self.queue.clone(), None);
        loop {
            let settled = queue.settled.notified();
            match self.ask(request.clone()).await? {
                CallAnswer::Wait(_) if turn.is_none() => turn = Some(queue.first.lock().await),
                CallAnswer::Wait(mut holders) => {
                    if !holders.is_empty()
                        && let Some(alive) = self.backend.nodes().await
                    {
                        holders.retain(|holder| !alive.contains(holder));
                        if !holders.is_empty() {
                            self.ask(CallRequest::Lost(holders)).await?;
                            continue;
                        }
                    }
                    let _ = timeout(ASK_AGAIN, settled).await;
                }
                answer @ CallAnswer::Granted { is_elsewhere, .. } => {
                    self.is_elsewhere = is_elsewhere;
                    return Ok(answer);
                }
                answer => {
                    self.last_word = None;
                    return Ok(answer);
                }
            }
        }
    }

    /// From now on the call may cost something.
    pub fn mark_sent(&mut self) {
        let note = Some("The command hung up before the reply had ended.".into());
        self.last_word = Some(CallRequest::Settle(Settlement { note, ..Settlement::default() }));
    }

    /// Does nothing if the call has been settled already.
    pub async fn settle(&mut self, settlement: Settlement) {
        if self.last_word.take().is_none() {
            return;
        }
        // This node takes its reports in order, so only another node must wait for the commit.
        if self.is_elsewhere {
            let _ = self.ask(CallRequest::Settle(settlement)).await;
        } else {
            self.tell(CallRequest::Settle(settlement));
        }
        self.queue.settled.notify_waiters();
    }
}

impl Drop for Asker {
    fn drop(&mut self) {
        self.gateway.questions.unanswered.lock().remove(&self.ticket);
        if let Some(request) = self.last_word.take() {
            self.tell(request);
            self.queue.settled.notify_waiters();
        }
    }
}
