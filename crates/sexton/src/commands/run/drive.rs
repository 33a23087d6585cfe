//! Takes one run through the core on the real clock, executing the steps that it starts.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use jiff::Timestamp;
use sexton_core::{
    Action, ExecutionId, Input, Memory, Node, Outcome, Rules, Save, Start, WorkflowId,
};
use sexton_server::config::Config;
use sexton_steps::{Executor, Host, Job, Providers, Settings, Stream, Workers, supervisor};
use sexton_workflow::{Values, Variables};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::Ran;
use super::screen::Screen;

/// The wall clock is read again this often, since timers stand still while a laptop sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

pub struct Order {
    pub save: Save,
    pub rules: Rules,
    pub inputs: Values,
    pub secrets: Vec<(String, String)>,
    pub vars: Variables,
    pub storage: super::storage::LocalStorage,
    pub config: Config,
    pub screen: Screen,
}

/// What a running step sends to the loop.
enum Event {
    Log(ExecutionId, Stream, String),
    Report(Input),
}

/// Gives steps what a server would take from its database and its vault.
struct LocalHost {
    providers: Arc<Providers>,
    secrets: Vec<(String, String)>,
    vars: Variables,
    /// Every invocation's run has the same id, so this keeps their idempotency keys apart.
    key_prefix: String,
    events: mpsc::UnboundedSender<Event>,
}

/// Sending fails only when the command is about to exit.
impl Host for LocalHost {
    async fn prepare(&self, mut start: Start, _: &CancellationToken) -> Result<Job, Outcome> {
        start.scope.secrets = self.secrets.clone();
        start.scope.vars = Some(self.vars.clone());
        Ok(Job::new(start, self.providers.clone(), &self.key_prefix))
    }

    fn log(&self, execution: ExecutionId, stream: Stream, text: String) {
        let _ = self.events.send(Event::Log(execution, stream, text));
    }

    fn report(&self, _: WorkflowId, report: Input) {
        let _ = self.events.send(Event::Report(report));
    }
}

pub async fn drive(order: Order) -> Result<Ran> {
    let Order { save, rules, inputs, secrets, vars, storage, config, mut screen } = order;
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let settings = Settings::new(folder.path(), supervisor::command(crate::SUPERVISOR)?);
    let executor = Executor::new(Settings { pass_env: config.pass_env, ..settings })?;
    let executor = executor.with_storage(storage);
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (events, mut received) = mpsc::unbounded_channel();
    let host = LocalHost {
        providers: config.providers,
        secrets,
        vars,
        key_prefix: format!("{:x}.{:x}", Timestamp::now().as_nanosecond(), std::process::id()),
        events,
    };
    let mut workers = Workers::new(host, executor.into(), None, tokio::runtime::Handle::current());

    let workflow = save.workflow.clone();
    let mut memory = Memory::new(&workflow.name, rules, Vec::new());
    let (id, mut canceled) = (memory.first().id, false);
    let mut reports = vec![Input::Save(Box::new(save))];
    let mut command = Some(Input::Submit { inputs, date: None, by: "the command line".into() });
    loop {
        let reported = std::mem::take(&mut reports);
        let (mut effects, refusal) =
            memory.decide(Node::UNLIMITED, reported, command.take(), Timestamp::now())?;
        if let Some(refusal) = refusal {
            bail!(refusal);
        }
        let run = memory.runs().next().context("no run was made")?;
        for execution in effects.executions {
            screen.ended(&workflow, &execution);
        }
        for action in &mut effects.actions {
            if let Action::Start(start) = action {
                memory.supply(start);
                screen.started(&workflow, start.execution);
            }
        }
        workers.act(effects.actions.into_iter().map(|action| (id, action)).collect());
        if run.status.is_ended() {
            let done = workflow.steps.iter().enumerate().zip(&run.steps).filter(|(_, it)| it.is_done());
            let outputs = done.map(|((position, step), _)| {
                (step.id.clone(), memory.output(run.id, position).unpack().into_value())
            });
            let run = run.view(&workflow, &memory.first().state);
            return Ok(Ran { run, outputs: outputs.collect() });
        }
        screen.retry(run);

        let left = memory
            .wake_at()
            .map(|at| at.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        tokio::select! {
            Some(event) = received.recv() => match event {
                Event::Log(execution, stream, text) => screen.log(&workflow, execution.step, stream, &text),
                Event::Report(report) => {
                    if let Input::Finished(execution, _) = &report {
                        workers.finished(id, *execution);
                    }
                    reports.push(report);
                }
            },
            () = tokio::time::sleep(left.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP)) => {}
            _ = async { tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} } } => {
                if std::mem::replace(&mut canceled, true) {
                    bail!("the steps were killed");
                }
                screen.say("Stopping. Press Ctrl-C again to kill the steps.");
                command = Some(Input::Cancel { run: run.id, by: "a signal".into() });
            }
        }
    }
}
