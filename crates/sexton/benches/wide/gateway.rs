//! What the gateway adds to a model call, and what 1,000 streams take; and LiteLLM's proxy likewise.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::process::memory_mib;
use crate::server::{Server, eventually};
use crate::{DATABASES, Folder, percentile, report, size, timed};

const CALLS: usize = 2000;
const STREAMS: usize = 1000;

/// Where calls go: the address of chat completions, and the key.
struct Target {
    url: String,
    key: String,
}

pub fn sexton() {
    let model = start_model();
    for (name, database) in DATABASES {
        let server = Server::start(database());
        let prices = json!({ "m": { "input": 1, "output": 1 } });
        server.ok(
            "PUT",
            "/providers/p",
            json!({ "kind": "openai", "base_url": model, "prices": prices }),
        );
        server.ok("PUT", "/allowances", json!({ "cost": 10_000 }));
        let file = server.folder.path().join("target");
        let run = format!(
            "echo $OPENAI_BASE_URL $OPENAI_API_KEY > {0}.new; mv {0}.new {0}; sleep 3600",
            file.display()
        );
        let steps = json!([{ "run": run, "models": ["p"] }]);
        server.deploy(
            "w",
            &json!({ "policy": { "budget": { "cost": 1000 } }, "steps": steps }).to_string(),
        );
        let run = server.submit("w");
        let text = eventually("the step", || std::fs::read_to_string(&file).ok());
        let (url, key) = text.trim().split_once(' ').unwrap();
        let target = Target { url: format!("{url}/chat/completions"), key: key.into() };
        measure(&format!("the gateway on {name}"), &model, &target, server.id());
        server.ok("POST", &format!("/runs/{run}/cancel"), "");
        assert!(server.run_when(run, "canceled")["cost"].as_f64() > Some(0.0));
    }
}

/// It needs `litellm` on the `PATH`. Without a database, LiteLLM keeps its budgets in memory.
pub fn litellm() {
    let (model, key) = (start_model(), "sk-benchmark-0123456789abcdef0123456789abcdef");
    let config = json!({
        "model_list": [{ "model_name": "m", "litellm_params": {
            "model": "openai/m", "api_base": model, "api_key": "none",
            "input_cost_per_token": 1e-6, "output_cost_per_token": 1e-6,
            "max_budget": 1000, "budget_duration": "1d",
        } }],
        "general_settings": { "master_key": key },
    });
    let folder = Folder::with(&[("config.yaml", &config.to_string().replace("1e-6", "0.000001"))]);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = Command::new("litellm");
    command.args(["--config", "config.yaml", "--host", "127.0.0.1", "--telemetry", "False"]);
    command.args(["--port", &address.port().to_string()]).current_dir(folder.path());
    // It would fetch each of these from the internet.
    for list in [
        "MODEL_COST_MAP",
        "ANTHROPIC_BETA_HEADERS",
        "AUTOROUTER_PRESETS",
        "BLOG_POSTS",
        "POLICY_TEMPLATES",
    ] {
        command.env(format!("LITELLM_LOCAL_{list}"), "True");
    }
    // By default it opens too few connections for all the streams.
    command
        .envs(["LIMIT", "LIMIT_PER_HOST"].map(|it| (format!("AIOHTTP_CONNECTOR_{it}"), "100000")));
    let command = command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut proxy = command.spawn().expect("install `litellm[proxy]`, and put it on the PATH");
    eventually("LiteLLM to listen", || TcpStream::connect(address).ok());
    let target = Target { url: format!("http://{address}/v1/chat/completions"), key: key.into() };
    let measured =
        std::panic::catch_unwind(|| measure("LiteLLM's proxy", &model, &target, proxy.id()));
    let _ = (proxy.kill(), proxy.wait());
    measured.unwrap();
}

fn measure(name: &str, model: &str, target: &Target, process: u32) {
    sexton_net::install_tls();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let client = client.read_timeout(Duration::from_mins(2)).build().unwrap();
    let request = |target: &Target, prompt_kib: usize, stream: bool| {
        let prompt = "Summarise this. ".repeat(64 * prompt_kib);
        let messages = json!([{ "role": "user", "content": prompt }]);
        let body =
            json!({ "model": "m", "messages": messages, "max_tokens": 500, "stream": stream });
        client.post(&target.url).bearer_auth(&target.key).json(&body)
    };
    let send = async |request: RequestBuilder| request.send().await?.error_for_status();
    let direct = Target { url: format!("{model}/chat/completions"), key: "none".into() };
    for (kib, calls) in [(1, size("CALLS", CALLS)), (400, size("CALLS", CALLS).div_ceil(10))] {
        let [alone, through] = [&direct, target].map(|target| {
            let request = request(target, kib, false);
            let call = async || send(request.try_clone().unwrap()).await?.bytes().await;
            Vec::from_iter((0..calls).map(|_| timed(|| runtime.block_on(call()).unwrap()).1))
        });
        let added =
            |at| percentile(through.clone(), at).saturating_sub(percentile(alone.clone(), at));
        report(
            &format!("{name} adds to a call of {kib} KiB"),
            format!("median {:.2?}, p99 {:.1?}", added(50), added(99)),
        );
    }

    let before = memory_mib(process, "VmRSS");
    let (streams, prompt_kib) = (size("STREAMS", STREAMS), size("PROMPT_KIB", 1));
    let (begun, mut all_begun) = tokio::sync::mpsc::unbounded_channel();
    let mut readers = JoinSet::new();
    for _ in 0..streams {
        let (request, mut begun) = (request(target, prompt_kib, true), Some(begun.clone()));
        let read = async move {
            let mut reply = request.send().await.unwrap().error_for_status().unwrap();
            while reply.chunk().await.unwrap().is_some() {
                begun.take().map(|begun| begun.send(()));
            }
        };
        readers.spawn_on(read, runtime.handle());
    }
    drop(begun);
    // A proxy that is short of processor time may never get to all of them.
    let mut count = 0;
    let wait = async {
        let all = async {
            while count < streams && all_begun.recv().await.is_some() {
                count += 1;
            }
        };
        tokio::time::timeout(Duration::from_secs(90), all).await
    };
    let (_, took) = timed(|| runtime.block_on(wait));
    runtime.block_on(async { tokio::time::sleep(Duration::from_secs(10)).await });
    assert!(readers.try_join_next().is_none(), "a stream has ended");
    let [peak, private] = ["VmHWM", "RssAnon"].map(|field| memory_mib(process, field));
    let figure = format!(
        "{peak} MiB at the peak, {before} before, {private} private; {count} had begun after {took:.1?}"
    );
    report(&format!("  with {streams} streams open"), figure);
}

/// A model that answers at once, or streams a word a second without end.
fn start_model() -> String {
    // The benchmark holds both ends of every stream, so its limit of open files must be raised.
    sexton_steps::descriptors::usable_workers(0);
    let listener = crate::sink::listen();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            std::thread::spawn(move || answer(&stream));
        }
    });
    url
}

fn answer(mut stream: &TcpStream) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut reader = BufReader::new(stream);
    let head = json!({ "id": "1", "created": 1, "model": "m" });
    let with = |more: Value| {
        let mut whole = head.clone();
        whole.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap());
        whole.to_string()
    };
    loop {
        let lines = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let length =
            lines.filter_map(|it| it.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.last()?];
        reader.read_exact(&mut body).ok()?;
        if serde_json::from_slice::<Value>(&body).ok()?["stream"] == true {
            break;
        }
        let message = json!({ "role": "assistant", "content": "It is fine. ".repeat(40) });
        let reply = with(json!({
            "choices": [{ "index": 0, "message": message, "finish_reason": "stop" }],
            "usage": { "prompt_tokens": 260, "completion_tokens": 160, "total_tokens": 420 },
        }));
        let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length";
        stream.write_all(format!("{head}: {}\r\n\r\n{reply}", reply.len()).as_bytes()).ok()?;
    }
    stream
        .write_all(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n",
        )
        .ok()?;
    for word in 0_u64.. {
        let delta = json!({ "content": format!(" word{word}") });
        let event = with(json!({ "choices": [{ "index": 0, "delta": delta }] }));
        stream.write_all(format!("data: {event}\n\n").as_bytes()).ok()?;
        std::thread::sleep(Duration::from_secs(1));
    }
    None
}
