//! Takes one run through the core on the real clock, executing the steps that it starts.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use jiff::Timestamp;
use sexton_core::{
    Action, Call, Effects, ExecutionId, Grant, Input, Memory, Node, Rules, Save, Start,
};
use sexton_server::config::Config;
use sexton_steps::{Executor, Job, Link, Settings, Stream, supervisor};
use sexton_workflow::{Output, Usage, Values, Workflow};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};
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
    pub config: Config,
    pub screen: Screen,
}

/// What a running step says.
enum Word {
    Log(usize, Stream, String),
    Report(Input),
    Reserve(ExecutionId, Call, oneshot::Sender<Grant>),
}

struct Wire(ExecutionId, mpsc::UnboundedSender<Word>);

impl Wire {
    fn send(&self, word: Word) {
        // Nobody listens only when the command is on its way out.
        let _ = self.1.send(word);
    }
}

impl Link for Wire {
    fn log(&self, stream: Stream, text: String) {
        self.send(Word::Log(self.0.step, stream, text));
    }

    fn usage(&self, usage: Usage) {
        self.send(Word::Report(Input::Used(self.0, usage)));
    }

    async fn reserve(&self, call: Call) -> Option<Grant> {
        let (answer, granted) = oneshot::channel();
        self.send(Word::Reserve(self.0, call, answer));
        granted.await.ok()
    }
}

struct Driver {
    workflow: Arc<Workflow>,
    executor: Arc<Executor>,
    config: Config,
    secrets: Vec<(String, String)>,
    /// Every invocation's run has the same id, so this keeps their idempotency keys apart.
    key_prefix: String,
    screen: Screen,
    words: mpsc::UnboundedSender<Word>,
    stops: HashMap<ExecutionId, CancellationToken>,
    calls: HashMap<ExecutionId, oneshot::Sender<Grant>>,
    outputs: BTreeMap<usize, Output>,
}

pub async fn drive(order: Order) -> Result<Ran> {
    let Order { save, rules, inputs, secrets, config, screen } = order;
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let settings = Settings::new(folder.path(), supervisor::command(crate::SUPERVISOR)?);
    let executor = Executor::new(Settings { pass_env: config.pass_env.clone(), ..settings })?;
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (words, mut heard) = mpsc::unbounded_channel();
    let workflow = save.workflow.clone();
    let mut driver = Driver {
        workflow: workflow.clone(),
        executor: Arc::new(executor),
        config,
        secrets,
        key_prefix: format!("{:x}.{:x}", Timestamp::now().as_nanosecond(), std::process::id()),
        screen,
        words,
        stops: HashMap::new(),
        calls: HashMap::new(),
        outputs: BTreeMap::new(),
    };

    let mut memory = Memory::new(&workflow.name, rules, Vec::new());
    let mut reports = vec![Input::Save(Box::new(save))];
    let mut command = Some(Input::Submit { inputs, by: "the command line".into() });
    let mut canceled = false;
    loop {
        let reported = std::mem::take(&mut reports);
        let (effects, refusal) =
            memory.decide(Node::UNLIMITED, reported, command.take(), Timestamp::now())?;
        if let Some(refusal) = refusal {
            bail!(refusal);
        }
        let run = memory.runs().next().context("no run was made")?;
        driver.act(effects);
        if run.status.is_ended() {
            let outputs = driver.outputs.into_iter().map(|(step, output)| {
                let value = match output {
                    Output::Value(value) => value,
                    Output::Cut { head, .. } => head.into(),
                };
                (workflow.steps[step].id.clone(), value)
            });
            let run = run.view(&workflow, &memory.loaded.state);
            return Ok(Ran { run, outputs: outputs.collect() });
        }
        driver.screen.retry(run);

        let left = memory
            .wake_at()
            .map(|at| at.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        tokio::select! {
            Some(word) = heard.recv() => reports.extend(driver.hear(word)),
            () = tokio::time::sleep(left.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP)) => {}
            _ = async { tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} } } => {
                if std::mem::replace(&mut canceled, true) {
                    bail!("the steps were killed");
                }
                driver.screen.say("Stopping. Press Ctrl-C again to kill the steps.");
                command = Some(Input::Cancel { run: run.id, by: "a signal".into() });
            }
        }
    }
}

impl Driver {
    fn hear(&mut self, word: Word) -> Option<Input> {
        match word {
            Word::Log(step, stream, text) => {
                self.screen.log(&self.workflow, step, stream, &text);
                None
            }
            Word::Report(input) => Some(input),
            Word::Reserve(execution, call, answer) => {
                self.calls.insert(execution, answer);
                Some(Input::Reserve(execution, call))
            }
        }
    }

    fn act(&mut self, effects: Effects) {
        for execution in effects.executions {
            self.screen.ended(&self.workflow, &execution);
            self.outputs
                .extend(execution.output.map(|output| (execution.id.step, output.unpack())));
        }
        for action in effects.actions {
            match action {
                Action::Start(start) => self.start(*start),
                Action::Stop { execution, .. } => {
                    self.stops.remove(&execution).inspect(|stop| stop.cancel());
                }
                Action::Grant { execution, grant, .. } => {
                    self.calls.remove(&execution).map(|answer| answer.send(grant));
                }
            }
        }
    }

    fn start(&mut self, mut start: Start) {
        let execution = start.execution;
        self.screen.started(&self.workflow, execution);
        start.supply_outputs(|step| self.outputs.get(&step).cloned().map(Into::into));
        start.scope.secrets = self.secrets.clone();
        let job = Job::new(start, self.config.providers.clone(), &self.key_prefix);
        let stop = self.stops.entry(execution).or_default().clone();
        let (executor, wire) = (self.executor.clone(), Wire(execution, self.words.clone()));
        tokio::spawn(async move {
            let report = executor.execute(job, &wire, stop).await;
            wire.send(Word::Report(Input::Finished(execution, report)));
        });
    }
}
