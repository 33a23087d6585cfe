//! Takes one run through the core on the real clock, executing the steps that it starts.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use async_trait::async_trait;
use jiff::Timestamp;
use sexton_core::{
    Action, CallAnswer, ExecutionId, Input, Memory, Node, Outcome, Rules, Run, RunId, Save, Start,
    Ticket, WorkflowId,
};
use sexton_server::config::Config;
use sexton_steps::gateway::Gateway;
use sexton_steps::{Executor, Host, Job, Leases, Providers, Settings, Stream, Workers, supervisor};
use sexton_workflow::{Values, Variables};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::Ran;
use super::approval::Request;
use super::screen::Screen;

/// The first run that is made.
const RUN: RunId = 1;
/// The wall clock is read again this often, since timers stand still while a laptop sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

pub struct Order {
    /// The workflow, and then those that it calls.
    pub saves: Vec<Save>,
    pub submit: Input,
    pub approves: bool,
    pub rules: Rules,
    pub secrets: Vec<(String, String)>,
    pub vars: Variables,
    pub storage: super::storage::LocalStorage,
    pub config: Config,
    pub screen: Screen,
}

/// What a running step, or the person at the terminal, sends to the loop.
pub(super) enum Event {
    Log(ExecutionId, Stream, String),
    Report(WorkflowId, Input),
    /// An answer to a request for approval, with the name of its workflow.
    Answer(String, Input),
}

/// Gives steps what a server would take from its database and its vault.
struct LocalHost {
    providers: Arc<Providers>,
    /// Set if a step has `models`.
    gateway: Option<Arc<Gateway>>,
    secrets: Vec<(String, String)>,
    vars: Variables,
    /// Every invocation's run has the same id, so this keeps their idempotency keys apart.
    key_prefix: String,
    events: mpsc::UnboundedSender<Event>,
}

/// Sending fails only when the command is about to exit.
#[async_trait]
impl Host for LocalHost {
    async fn prepare(&self, mut start: Box<Start>, _: &CancellationToken) -> Result<Job, Outcome> {
        start.scope.secrets = self.secrets.clone();
        start.scope.vars = Some(self.vars.clone());
        let (workflow, execution) = (start.workflow_id, start.execution);
        let mut job = Job::new(*start, self.providers.clone(), &self.key_prefix);
        self.gateway.iter().for_each(|gateway| gateway.admit(&mut job, workflow, execution));
        Ok(job)
    }

    fn log(&self, execution: ExecutionId, stream: Stream, text: String, _: Option<u64>) {
        let _ = self.events.send(Event::Log(execution, stream, text));
    }

    fn report(&self, workflow: WorkflowId, report: Input) {
        let _ = self.events.send(Event::Report(workflow, report));
    }

    fn answer(&self, ticket: Ticket, answer: CallAnswer) {
        if let Some(gateway) = &self.gateway {
            gateway.answer(ticket, answer);
        }
    }
}

pub async fn drive(order: Order) -> Result<Ran> {
    let Order { saves, submit, approves, rules, secrets, vars, storage, config, mut screen } =
        order;
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let settings = Settings::new(folder.path(), supervisor::command(crate::SUPERVISOR)?);
    settings.runners.update(config.runners);
    let executor = Executor::new(Settings { pass_env: config.pass_env, ..settings })?;
    let executor = executor.with_storage(storage);
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (events, mut received) = mpsc::unbounded_channel();
    let host = LocalHost {
        gateway: super::gateway::start(&saves, &config.providers, &events).await?,
        providers: config.providers,
        secrets,
        vars,
        key_prefix: format!("{:x}.{:x}", Timestamp::now().as_nanosecond(), std::process::id()),
        events: events.clone(),
    };
    let mut workers =
        Workers::new(host, executor.into(), Leases::default(), tokio::runtime::Handle::current());

    let name = saves[0].workflow.name.clone();
    let mut memory = Memory::new(&name, rules, Vec::new());
    let deploys = saves.into_iter().map(|it| (it.workflow.name.clone(), Input::Save(Box::new(it))));
    let mut commands: VecDeque<_> = deploys.chain([(name.clone(), submit)]).collect();
    let (mut reports, mut is_asking, mut cancels) = (Vec::new(), false, 0);
    loop {
        let (reported, command) = (std::mem::take(&mut reports), commands.pop_front());
        let (to, command) = command.unzip();
        let command = to.as_deref().zip(command);
        let (effects, refusal) =
            memory.decide_all(Node::UNLIMITED, reported, command, Timestamp::now())?;
        let Some(run) = memory.run(RUN) else {
            refusal.map_or(Ok(()), Err)?;
            continue;
        };
        refusal.iter().for_each(|refusal| screen.say(&refusal.to_string()));
        for execution in &effects.executions {
            screen.ended(&memory, execution);
        }
        let mut actions = Vec::new();
        for mut action in effects.actions {
            let run = match &mut action {
                Action::Start(start) => {
                    memory.supply(start);
                    screen.started(&memory, start);
                    start.execution.run
                }
                Action::Stop { execution, .. }
                | Action::Grant { execution, .. }
                | Action::Answer { execution, .. } => execution.run,
                Action::HandOver { run, .. } => *run,
            };
            let owner = memory.run(run).and_then(|run| memory.workflow_of(run));
            actions.extend(owner.map(|(loaded, _)| (loaded.id, action)));
        }
        workers.act(actions);
        if run.status.is_ended() {
            workers.close(true).await;
            return result(&memory, run).context("the run has no workflow");
        }
        screen.waits(&memory, run);
        if let Some(request) = Request::first(&memory).filter(|_| !is_asking) {
            if approves {
                commands.push_back((request.workflow.clone(), request.answer(true, Values::new())));
            } else {
                let events = events.clone();
                std::thread::spawn(move || {
                    events.send(Event::Answer(request.workflow.clone(), request.ask())).ok()
                });
                is_asking = true;
            }
        }
        if !commands.is_empty() {
            continue;
        }

        let left = memory
            .wake_at()
            .map(|at| at.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        tokio::select! {
            Some(event) = received.recv() => match event {
                Event::Log(execution, stream, text) => screen.log(&memory, execution, stream, &text),
                Event::Report(workflow, report) => {
                    if let Input::Finished(execution, _) = &report {
                        workers.finished(workflow, *execution);
                        workers.stored(std::iter::once(*execution));
                    }
                    reports.push(report);
                }
                Event::Answer(workflow, answer) => {
                    commands.push_back((workflow, answer));
                    is_asking = false;
                }
            },
            () = tokio::time::sleep(left.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP)) => {}
            _ = async { tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} } } => {
                cancels += 1;
                if cancels > 1 {
                    workers.close(true).await;
                    bail!("the steps were killed");
                }
                screen.say("Stopping. Press Ctrl-C again to kill the steps.");
                commands.push_back((name.clone(), Input::Cancel { run: RUN, by: "a signal".into() }));
            }
        }
    }
}

fn result(memory: &Memory, run: &Run) -> Option<Ran> {
    let steps = memory.workflow_of(run)?.1.steps.iter().enumerate().zip(run.steps.iter());
    let outputs = steps.filter(|(_, state)| state.is_done()).map(|((position, step), _)| {
        (step.id.clone(), memory.output(run.id, position).unpack().into_value())
    });
    Some(Ran { run: memory.view(run)?, outputs: outputs.collect() })
}
