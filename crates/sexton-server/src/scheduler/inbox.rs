//! What waits for a pass, in order of arrival.

use std::collections::VecDeque;
use std::time::Instant;

use sexton_core::{Input, RunId, WorkflowId};
use sexton_store::{Address, Answer, LogChunk, Request, SET_ASIDE_FOR};

use super::handle::Reply;
use crate::api::ApiError;

#[derive(Default)]
pub(super) struct Inbox {
    requests: Vec<Request>,
    /// One for each command among the requests.
    replies: VecDeque<Reply>,
    pub logs: Vec<LogChunk>,
    /// Reports for workflows that have been set aside, and when to try them again.
    parked: Vec<(Instant, Request)>,
}

/// How much of the front of the inbox a pass has.
#[derive(Clone, Copy)]
pub(super) struct Taken {
    pub requests: usize,
    logs: usize,
}

impl Inbox {
    pub fn report(&mut self, workflow: WorkflowId, input: Input) {
        self.requests.push(Request::report(workflow, input));
    }

    pub fn rescue(&mut self, request: Request) {
        if !self.parked.iter().any(|(_, parked)| parked.input.run() == request.input.run()) {
            self.requests.push(request);
        }
    }

    pub fn command(&mut self, request: Request, reply: Reply) {
        self.requests.push(request);
        self.replies.push_back(reply);
    }

    pub fn has_commands(&self) -> bool {
        !self.replies.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.requests.is_empty() && self.logs.is_empty()
    }

    /// Takes every log chunk, so that none is stored later than its step's end.
    pub fn next_batch(&mut self, most: usize) -> Taken {
        let back = self.parked.extract_if(.., |(until, _)| *until <= Instant::now());
        self.requests.extend(back.map(|(_, request)| request));
        Taken { requests: self.requests.len().min(most), logs: self.logs.len() }
    }

    pub fn batch(&self, taken: Taken) -> (&[Request], &[LogChunk]) {
        (&self.requests[..taken.requests], &self.logs[..taken.logs])
    }

    /// How many steps have ended whose reports are left for a later pass.
    pub fn finished_after(&self, taken: Taken) -> usize {
        self.requests[taken.requests..]
            .iter()
            .filter(|request| matches!(request.input, Input::Finished(..)))
            .count()
    }

    /// Drops a batch and answers its commands. Returns the runs that it had logs for.
    pub fn done(
        &mut self,
        taken: Taken,
        answers: impl Iterator<Item = Result<Answer, ApiError>>,
    ) -> Vec<RunId> {
        let commands = self
            .requests
            .drain(..taken.requests)
            .filter(|request| matches!(request.to, Address::Command(_)));
        for (reply, answer) in self.replies.drain(..commands.count()).zip(answers) {
            // Whoever asked may have hung up.
            let _ = reply.send(answer);
        }
        self.logs.drain(..taken.logs).map(|chunk| chunk.execution.run).collect()
    }

    /// Answers every waiting command with an error, and keeps the reports.
    pub fn fail_commands(&mut self, error: &ApiError) {
        self.requests.retain(|request| matches!(request.to, Address::Report(_)));
        self.replies.drain(..).for_each(|reply| drop(reply.send(Err(error.clone()))));
    }

    /// Returns whether it had any reports for the workflow.
    pub fn park(&mut self, workflow: WorkflowId) -> bool {
        let (until, before) = (Instant::now() + SET_ASIDE_FOR.unsigned_abs(), self.parked.len());
        let reports = self
            .requests
            .extract_if(.., |request| matches!(request.to, Address::Report(id) if id == workflow));
        self.parked.extend(reports.map(|request| (until, request)));
        self.parked.len() > before
    }
}
