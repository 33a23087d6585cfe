//! Connects the workers to the server: steps get their values from the database and their secrets
//! from the vault, and report to the scheduler.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use sexton_core::{CallAnswer, ExecutionId, Input, NodeId, Outcome, Start, Ticket, WorkflowId};
use sexton_steps::{Host, Job, Providers, Stream, gateway};
use sexton_store::LogChunk;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::error::Error;

const DATABASE_RETRY: Duration = Duration::from_millis(500);

pub struct StepHost(pub App);

#[async_trait]
impl Host for StepHost {
    async fn prepare(
        &self,
        mut start: Box<Start>,
        stop: &CancellationToken,
    ) -> Result<Job, Outcome> {
        let failed = |reason, message| Outcome::Failed { reason, message };
        let (vault, logged) = loop {
            let load = async {
                self.load_values(&mut start).await?;
                Ok::<_, Error>((self.0.known_vault().await?, self.logged(&start).await?))
            };
            match load.await {
                Ok(loaded) => break loaded,
                // Keep trying: while the database is down, the step's report could not be stored
                // anyway.
                Err(error) if error.is_unavailable() => {
                    if tokio::time::timeout(DATABASE_RETRY, stop.cancelled()).await.is_ok() {
                        return Err(Outcome::Stopped);
                    }
                }
                Err(error) => return Err(failed("internal", error.detail)),
            }
        };
        let (workflow, execution) = (start.workflow_id, start.execution);
        let providers = vault.providers_of(&start.workflow.project);
        let mut job = Job::new(*start, providers, &self.0.store.id);
        job.command.iter_mut().for_each(|command| command.logged = logged);
        job.sandbox = vault.sandbox(&job.workflow.project).clone();
        job.scope.vars = Some(vault.variables.of(&job.workflow.project));
        vault.give_secrets(&mut job).map_err(|message| failed("missing_secret", message))?;
        self.0.gateway.admit(&mut job, workflow, execution);
        Ok(job)
    }

    fn log(&self, execution: ExecutionId, stream: Stream, text: String, position: Option<u64>) {
        let (at, stream) = (Timestamp::now(), stream.to_string());
        self.0.scheduler.log(LogChunk { execution, at, stream, text, position });
    }

    fn report(&self, workflow: WorkflowId, report: Input) {
        self.0.scheduler.report(workflow, report);
    }

    fn answer(&self, ticket: Ticket, answer: CallAnswer) {
        self.0.gateway.answer(ticket, answer);
    }
}

#[async_trait]
impl gateway::Backend for StepHost {
    fn report(&self, workflow: WorkflowId, report: Input) {
        self.0.scheduler.report(workflow, report);
    }

    fn report_unhurried(&self, workflow: WorkflowId, report: Input) {
        self.0.scheduler.report_unhurried(workflow, report);
    }

    async fn providers(&self, project: &str) -> Option<Arc<Providers>> {
        Some(self.0.known_vault().await.ok()?.providers_of(project))
    }

    async fn nodes(&self) -> Option<Vec<NodeId>> {
        let nodes = self.0.read_at_once(|db| Ok(db.nodes()?)).await.ok()?;
        Some(nodes.into_iter().map(|(id, ..)| id).collect())
    }

    fn hold(&self) -> Option<Arc<()>> {
        self.0.scheduler.hold()
    }
}

impl StepHost {
    /// How much of each stream is stored, of a command that is attached to.
    async fn logged(&self, start: &Start) -> Result<[u64; 2], Error> {
        if !start.attaches {
            return Ok([0; 2]);
        }
        let execution = start.execution;
        let read = self.0.read(move |db| {
            let mut position = |stream: Stream| db.log_position(execution, stream.into());
            Ok([position(Stream::Stdout)?, position(Stream::Stderr)?])
        });
        Box::pin(read).await
    }

    /// Reads the stored values that a step needs. They may be large, so this is not done in the
    /// pass, where every other workflow would wait for it.
    async fn load_values(&self, start: &mut Start) -> Result<(), Error> {
        if start.needs_values() {
            let mut copy = start.clone();
            let read = self.0.read(move |db| match db.supply(&mut copy)? {
                true => Ok(copy),
                false => Err(Error::not_found("its run has been deleted")),
            });
            *start = read.await?;
        }
        Ok(())
    }
}
