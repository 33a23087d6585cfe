use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use sexton_core::{Call, CommandId, CommandState, Grant, Outcome, Report, TaskId};
use sexton_steps::{CommandHandle, Executor, Job, Link, Settings, Stream};
use sexton_workflow::{Output, RunScope, Scope, Usage, Workflow};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub fn settings(folder: &Path) -> Settings {
    let supervisor = vec![env!("CARGO_BIN_EXE_sexton-test-supervisor").into()];
    Settings { stop_grace: Duration::from_millis(500), ..Settings::new(folder, supervisor) }
}

pub struct Rig {
    pub executor: Executor,
    pub folder: TempDir,
    pub link: Recorder,
    pub stop: CancellationToken,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(change: impl FnOnce(&mut Settings)) -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
        let mut settings = settings(folder.path());
        change(&mut settings);
        let executor = Executor::new(settings).unwrap();
        Self { executor, folder, link: Recorder::default(), stop: CancellationToken::new() }
    }

    pub async fn execute(&self, job: Job) -> Report {
        let command = job.command.unwrap().id;
        let executed = self.executor.execute(job, &self.link, self.stop.clone());
        let report = tokio::time::timeout(Duration::from_secs(120), executed).await;
        self.executor.release(command).await;
        report.expect("the step hangs")
    }
}

#[derive(Default)]
pub struct Recorder {
    pub chunks: Mutex<Vec<(Stream, String)>>,
    pub used: Mutex<Usage>,
    pub calls: Mutex<Vec<Call>>,
    /// The output tokens that a budget would leave for a call.
    pub affordable: Mutex<Option<u64>>,
    pub caps_cost: Mutex<bool>,
}

impl Recorder {
    pub fn text(&self, stream: Stream) -> String {
        let chunks = self.chunks.lock().unwrap();
        chunks.iter().filter(|chunk| chunk.0 == stream).map(|chunk| chunk.1.as_str()).collect()
    }

    /// The numbers on the first line of standard output, once it has arrived.
    pub async fn pids(&self) -> Vec<i32> {
        until(|| self.text(Stream::Stdout).contains('\n')).await;
        pids(&self.text(Stream::Stdout))
    }
}

#[async_trait::async_trait]
impl Link for Recorder {
    fn log(&self, stream: Stream, text: String) {
        self.chunks.lock().unwrap().push((stream, text));
    }

    fn usage(&self, usage: Usage) {
        *self.used.lock().unwrap() += usage;
    }

    async fn reserve(&self, call: Call) -> Option<Grant> {
        let output_tokens =
            call.output_tokens.min(self.affordable.lock().unwrap().unwrap_or(u64::MAX));
        self.calls.lock().unwrap().push(call);
        (output_tokens > 0)
            .then_some(Grant { output_tokens, caps_cost: *self.caps_cost.lock().unwrap() })
    }
}

/// A job for a step in its stored form, less its id.
pub fn job(mut step: Value) -> Job {
    step["id"] = "work".into();
    let steps = vec![serde_json::from_value(step).unwrap()];
    Job {
        workflow: Arc::new(Workflow { steps, ..Workflow::default() }),
        monitor: None,
        step: 0,
        stage: Default::default(),
        scope: Scope {
            run: RunScope { id: 7, attempt: 2, ..RunScope::default() },
            ..Scope::default()
        },
        model: None,
        providers: Arc::default(),
        sandbox: Default::default(),
        gateway: None,
        caps_cost: false,
        time_limit: None,
        schema_gating: true,
        folder: None,
        continues: Vec::new(),
        idempotency_key: "7-work".into(),
        command: Some(new_command()),
    }
}

pub fn new_command() -> CommandHandle {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let state = CommandState { launched_at: jiff::Timestamp::now(), used: Usage::default() };
    let id = CommandId::new(7, TaskId::of(COUNT.fetch_add(1, Ordering::Relaxed)), &state);
    CommandHandle { id, state, attaches: false, logged: [0; 2] }
}

pub fn script(text: &str) -> Job {
    job(json!({ "kind": { "run": { "script": text } } }))
}

pub fn with_secret(mut job: Job, secret: &str) -> Job {
    job.scope.secrets.push(("TOKEN".into(), secret.into()));
    job
}

#[track_caller]
pub fn output(report: Report) -> Value {
    let Output::Value(value) = unpacked(report) else { panic!("the output was cut") };
    value
}

#[track_caller]
pub fn unpacked(report: Report) -> Output {
    match report.outcome {
        Outcome::Succeeded(output) => output.unpack(),
        other => panic!("expected an output, got {other:?}"),
    }
}

/// Asserts a failure's reason and a part of its message.
#[track_caller]
pub fn assert_failed(report: &Report, expected: &str, part: &str) {
    match &report.outcome {
        Outcome::Failed { reason, message } if *reason == expected && message.contains(part) => {}
        other => panic!("expected `{expected}` with `{part}`, got {other:?}"),
    }
}

pub async fn until(holds: impl Fn() -> bool) {
    for _ in 0..3000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("it did not happen in 30 seconds");
}

pub fn pids(text: &str) -> Vec<i32> {
    text.lines().next().unwrap().split_whitespace().map(|pid| pid.parse().unwrap()).collect()
}

/// Serves on a free loopback port, and returns its address.
pub async fn serve(router: axum::Router) -> String {
    let (listener, address) = listen().await;
    tokio::spawn(async { axum::serve(listener, router).await });
    address
}

/// Answers every request with these very bytes and hangs up. Also counts the requests.
pub async fn serve_raw(reply: impl Into<Vec<u8>>) -> (String, Arc<Mutex<usize>>) {
    let ((listener, address), reply) = (listen().await, reply.into());
    let requests = Arc::new(Mutex::new(0));
    let counted = requests.clone();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let _ = stream.read(&mut [0; 8192]).await;
            *counted.lock().unwrap() += 1;
            let _ = stream.write_all(&reply).await;
            let _ = stream.shutdown().await;
            let _ = stream.read_to_end(&mut Vec::new()).await;
        }
    });
    (address, requests)
}

/// An address that refuses connections for as long as the socket is kept.
pub fn closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = format!("http://{}", socket.local_addr().unwrap());
    (socket, address)
}

pub async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    (listener, address)
}
