//! Scripts on the providers' own SDKs call models through the gateway, under their run's caps.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::{Server, eventually, http_client};
use crate::{Done, Folder};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gateway");
const REAL_KEY: &str = "sk-the-real-key-0123456789";

on_both_databases!(
    two_hundred_calls_use_the_cap_and_never_pass_it,
    every_kind_of_call_is_passed_on
);

pub struct Provider {
    url: String,
    process: Child,
}

impl Provider {
    pub fn start() -> Self {
        let mut python = Command::new("python3");
        python.arg(format!("{SCRIPTS}/provider.py")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = python.spawn().unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { url: format!("http://127.0.0.1:{port}"), process }
    }

    pub fn server(&self, database: TestDatabase) -> Server {
        Server::with(database, &[("sexton.toml", &config(&self.url))], &[])
    }

    fn get(&self, path: &str) -> reqwest::blocking::Response {
        http_client().build().unwrap().get(format!("{}/{path}", self.url)).send().unwrap()
    }

    fn seen(&self) -> Vec<Value> {
        self.get("seen").json().unwrap()
    }

    /// Checks that a run, or the ledger, has what this provider saw.
    #[track_caller]
    pub fn assert_saw(&self, amount: &Value) {
        let [input, output] = tokens(&self.seen());
        assert_eq!(tokens(std::slice::from_ref(amount)), [input, output]);
        assert_eq!(amount["cost"], (input + 100 * output) as f64 / 1e6);
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

fn tokens(calls: &[Value]) -> [u64; 2] {
    let sum = |key| calls.iter().map(|call| call[key].as_u64().unwrap()).sum();
    [sum("input_tokens"), sum("output_tokens")]
}

/// A million tokens cost $1 in and $100 out, so a reply of 100 tokens costs a cent.
fn config(url: &str) -> String {
    let models =
        "full short small greedy denies stalls stalls-midway breaks ends-early pauses tiny";
    let prices =
        models.split(' ').map(|it| format!("prices.{it} = {{ input = 1, output = 100 }}\n"));
    let settings =
        format!("base_url = '{url}'\napi_key = '{REAL_KEY}'\n{}", String::from_iter(prices));
    let providers = [("gpt", "openai"), ("claude", "anthropic"), ("other", "openai")];
    providers
        .map(|(name, kind)| format!("[providers.{name}]\nkind = '{kind}'\n{settings}"))
        .concat()
}

/// A workflow that runs a function of `script.py`, with its arguments.
fn script(call: &str, budget: f64) -> String {
    format!(
        "policy: {{ budget: {{ cost: {budget} }} }}
steps: [{{ id: work, run: 'python3 {SCRIPTS}/script.py {call}', models: [gpt, claude] }}]"
    )
}

/// A step that writes its variables to the file `env`, and then waits.
fn waiting_step(server: &Server, policy: &str) -> (i64, Value) {
    let file = server.folder.path().join("env");
    let run = format!("env > {0}.new; mv {0}.new {0}; sleep 600", file.display());
    let steps = format!("steps: [{{ run: '{run}', models: [gpt, claude] }}]");
    server.deploy("waits", &format!("policy: {{ {policy} }}\n{steps}"));
    let id = server.submit("waits");
    let text = eventually("the step to start", || std::fs::read_to_string(&file).ok());
    (id, text.lines().filter_map(|line| line.split_once('=')).collect())
}

fn chat(server: &Server, env: &Value, model: &str) -> reqwest::blocking::RequestBuilder {
    let request = server.anonymous("POST", "/api/v1/gateway/gpt/v1/chat/completions");
    let request = request.bearer_auth(env["OPENAI_API_KEY"].as_str().unwrap());
    request.json(&json!({ "model": model, "messages": [], "max_tokens": 100 }))
}

fn streamed_chat(server: &Server, env: &Value, model: &str) -> reqwest::blocking::RequestBuilder {
    chat(server, env, model).json(&json!({ "model": model, "stream": true, "max_tokens": 100 }))
}

fn calls(server: &Server, run: i64) -> Vec<Value> {
    let page = server.get(&format!("/runs/{run}/calls?limit=1000"));
    page["items"].as_array().unwrap().iter().rev().cloned().collect()
}

fn two_hundred_calls_use_the_cap_and_never_pass_it(database: TestDatabase) {
    let provider = Provider::start();
    let server = provider.server(database);
    server.deploy("w", &script("many full", 1.0));
    let id = server.submit("w");
    let run = server.run_when(id, "over_budget");
    assert!((0.95..=1.0).contains(&run["cost"].as_f64().unwrap()), "{run}");
    provider.assert_saw(&run);
    provider.assert_saw(&server.get("/usage")["total"]);
    let calls = calls(&server, id);
    assert_eq!(tokens(&calls), tokens(&provider.seen()));
    assert!(calls.iter().all(|call| call["is_estimate"] == false), "{calls:?}");
}

#[test]
fn calls_that_wait_for_room_get_what_the_others_did_not_use() {
    let provider = Provider::start();
    let server = provider.server(TestDatabase::sqlite());
    // The replies cost 10.2 cents, and only the allowance holds the calls back.
    server.ok("PUT", "/allowances", json!({ "cost": 0.12 }));
    server.deploy("w", &script("many short", 0.0));
    let id = server.submit("w");
    provider.assert_saw(&server.run_when(id, "succeeded"));
    assert_eq!(calls(&server, id).len(), 200);
}

fn every_kind_of_call_is_passed_on(database: TestDatabase) {
    let provider = Provider::start();
    let server = provider.server(database);
    server.deploy("w", &script(&format!("every_kind {}", provider.url), 1.7));
    let id = server.submit("w");
    let run = server.run_when(id, "succeeded");
    provider.assert_saw(&run);
    let seen = provider.seen();
    assert!(seen.iter().all(|call| call["key"] == REAL_KEY));
    let small = seen.iter().filter(|call| call["body"]["model"] == "small");
    assert_eq!(Vec::from_iter(small.map(|call| &call["body"]["max_tokens"])), [16384, 4096]);

    let logs = server.sexton(&["logs", &id.to_string()]).stdout;
    assert!(logs.contains(r#""OPENAI_API_KEY": "***""#) && !logs.contains("sk-step"), "{logs}");
    let listed = server.sexton(&["usage", "--run", &id.to_string()]).stdout;
    let words = Vec::from_iter(listed.lines().last().unwrap().split_whitespace());
    assert_eq!(
        (listed.lines().count(), words),
        (12, vec!["work", "gpt/short", "10", "5", "$0.00051"])
    );
}

#[test]
fn a_call_that_is_refused_costs_nothing_and_is_not_retried() {
    let provider = Provider::start();
    let server = provider.server(TestDatabase::sqlite());
    server.deploy("w", &script("bad_calls", 1.0));
    let id = server.submit("w");
    assert_eq!(server.run_when(id, "succeeded")["cost"], 0.0);
    assert!(provider.seen().iter().all(|call| call["body"]["model"] == "denies"));
    assert_eq!(calls(&server, id)[0]["note"], "HTTP 401: Incorrect API key: ***");

    let warnings = &server.deploy("w", "steps: [{ run: 'true', models: gone }]")["warnings"];
    assert_eq!(warnings[0]["code"], "unknown_provider");
    let run = server.run_when(server.submit("w"), "failed");
    assert_eq!(run["executions"][0]["reason"], "unknown_model");
}

#[test]
fn a_provider_that_is_kept_to_another_project_cannot_be_called() {
    let provider = Provider::start();
    let server = Server::start(TestDatabase::sqlite());
    let keep_to = |project: &str| {
        for (name, kind) in [("gpt", "openai"), ("claude", "anthropic")] {
            let (url, projects) = (&provider.url, [project]);
            let settings =
                json!({ "kind": kind, "base_url": url, "api_key": REAL_KEY, "projects": projects });
            server.ok("PUT", &format!("/providers/{name}"), settings);
        }
    };
    keep_to("default");
    let (_, env) = waiting_step(&server, "");
    assert_eq!(Server::answer(chat(&server, &env, "short")).0, 200);
    keep_to("hr");
    assert_eq!(Server::answer(chat(&server, &env, "short")).0, 403);
    let warnings = &server.deploy("w", "steps: [{ run: 'true', models: gpt }]")["warnings"];
    assert_eq!(warnings[0]["code"], "unknown_provider");
    let run = server.run_when(server.submit("w"), "failed");
    assert_eq!(run["executions"][0]["reason"], "unknown_model");
}

#[test]
fn a_token_ends_with_its_execution() {
    let provider = Provider::start();
    let server = provider.server(TestDatabase::sqlite());
    let (id, env) = waiting_step(&server, "");
    assert!(!env.to_string().contains(REAL_KEY));
    // With no cap, a call goes on as it was written.
    let call = json!({ "model": "unpriced", "messages": [], "service_tier": "priority" });
    assert_eq!(Server::answer(chat(&server, &env, "").json(&call)).0, 200);
    assert_eq!(provider.seen()[0]["body"], call);

    server.ok("POST", &format!("/runs/{id}/cancel"), "");
    server.run_when(id, "canceled");
    let mut python = server.folder.program("python3".as_ref());
    python.envs(env.as_object().unwrap().iter().map(|(name, it)| (name, it.as_str().unwrap())));
    let done = Done::of(python.args([&format!("{SCRIPTS}/script.py"), "too_late"]));
    assert_eq!(done.code, 0, "{done:?}");
    server.ok("DELETE", "/workflows/waits", "");
    assert_eq!(Server::answer(chat(&server, &env, "short")).0, 401);
    assert_eq!(provider.seen().len(), 1);
}

#[test]
fn a_reply_that_stalls_or_breaks_off_is_charged_its_whole_limit() {
    let provider = Provider::start();
    let server = provider.server(TestDatabase::sqlite());
    server.deploy("w", &script("bad_providers", 1.0));
    let id = server.submit("w");
    assert_eq!(server.run_when(id, "succeeded")["output_tokens"], 1000);
    let calls = calls(&server, id);
    assert!(
        calls.iter().all(|it| it["is_estimate"] == true && it["note"].is_string()),
        "{calls:?}"
    );
    // Anthropic states the input before it can break off.
    let broken = calls.iter().find(|call| call["model"] == "claude/breaks");
    assert_eq!(broken.unwrap()["input_tokens"], 10);
}

#[test]
fn a_reply_over_its_limit_or_cut_by_the_budget_ends_the_run() {
    for (call, cost, note) in [
        ("one greedy", 0.03001, "ignored the limit of 100"),
        ("one full 900", 0.01971, "Cut short"),
    ] {
        let provider = Provider::start();
        let server = provider.server(TestDatabase::sqlite());
        server.deploy("w", &script(call, 0.02));
        let id = server.submit("w");
        assert_eq!(server.run_when(id, "over_budget")["cost"], cost);
        assert!(calls(&server, id)[0]["note"].as_str().unwrap().contains(note));
    }
}

#[test]
fn any_node_serves_a_token_and_a_dead_nodes_call_keeps_no_other_waiting() {
    let provider = Provider::start();
    let config = config(&provider.url);
    let files = [("sexton.toml", config.as_str())];
    let worker = Server::node(TestDatabase::postgres(), &files, &[]);
    let (id, env) = waiting_step(&worker, "budget: { cost: 0.016 }");
    let mut other = worker.beside(&files, &["--role=api"]);
    assert_eq!(Server::answer(chat(&other, &env, "short")).0, 200);
    provider.assert_saw(&worker.get(&format!("/runs/{id}")));

    let stalled = chat(&other, &env, "stalls");
    let stalled = std::thread::spawn(move || stalled.send().is_err());
    eventually("the call to arrive", || (provider.seen().len() == 2).then_some(()));
    other.restart();
    assert!(stalled.join().unwrap());
    assert_eq!(Server::answer(chat(&other, &env, "short")).0, 200);
    assert_eq!(calls(&worker, id)[1]["note"], "The server stopped during the call.");
    assert_eq!(provider.seen()[2]["body"]["max_tokens"], 52);
}

#[test]
fn a_stream_that_its_server_does_not_finish_is_not_taken_for_a_whole_one() {
    let provider = Provider::start();
    let mut server = provider.server(TestDatabase::sqlite());
    let (_, env) = waiting_step(&server, "budget: { cost: 1 }");
    let mut stream = BufReader::new(streamed_chat(&server, &env, "pauses").send().unwrap());
    assert_eq!(stream.get_ref().headers()["content-type"], "text/event-stream");
    assert_eq!(stream.get_ref().headers()["cache-control"], "no-store");
    assert!(stream.fill_buf().unwrap().starts_with(b"data: {"));
    server.kill();
    assert!(std::io::read_to_string(stream).is_err());
}

#[test]
fn a_script_that_hangs_up_on_a_silent_stream_ends_its_call() {
    let provider = Provider::start();
    let server = provider.server(TestDatabase::sqlite());
    let (id, env) = waiting_step(&server, "budget: { cost: 1 }");
    let mut stream = BufReader::new(streamed_chat(&server, &env, "pauses").send().unwrap());
    assert!(stream.fill_buf().unwrap().starts_with(b"data: {"));
    drop(stream);
    let call = eventually("the call to end", || calls(&server, id).pop());
    assert!(call["note"].as_str().unwrap().contains("hung up"), "{call}");
}

/// Some reverse proxies use HTTP/1.0 towards the server.
#[test]
fn a_stream_has_no_chunks_in_http_1_0() {
    let provider = Provider::start();
    let server = provider.server(TestDatabase::sqlite());
    let (_, env) = waiting_step(&server, "budget: { cost: 1 }");
    let request = streamed_chat(&server, &env, "short").version(reqwest::Version::HTTP_10);
    let stream = request.send().unwrap();
    assert!(!stream.headers().contains_key("transfer-encoding"));
    assert!(stream.text().unwrap().ends_with("data: [DONE]\n\n"));
}

#[test]
fn a_stopping_node_finishes_its_calls_and_sends_new_ones_away() {
    let provider = Provider::start();
    let config = config(&provider.url);
    let files = [("sexton.toml", config.as_str())];
    let worker = Server::node(TestDatabase::postgres(), &files, &[]);
    let (id, env) = waiting_step(&worker, "budget: { cost: 1 }");
    let mut other = worker.beside(&files, &["--role=api", "--grace=10m"]);
    let stream = streamed_chat(&other, &env, "pauses").send().unwrap();
    other.signal("TERM");
    let refusal = eventually("a call to be sent away", || {
        Some(chat(&other, &env, "short").send().unwrap()).filter(|reply| reply.status() == 503)
    });
    assert_eq!(refusal.headers()["retry-after"], "20");
    provider.get("release");
    assert!(stream.text().unwrap().ends_with("data: [DONE]\n\n"));
    assert!(other.wait());
    provider.assert_saw(&worker.get(&format!("/runs/{id}")));
}

#[test]
fn each_item_and_each_try_has_a_token_of_its_own() {
    let provider = Provider::start();
    let server = provider.server(TestDatabase::sqlite());
    let workflow = json!({
        "policy": { "budget": { "cost": 1 }, "retries": 1, "retry_delay": "1s" },
        "steps": [{
            "id": "work",
            "for_each": ["a", "b"],
            "attempts": 2,
            "command": ["python3", format!("{SCRIPTS}/script.py"), "tries", "{{ item }}"],
            "env": { "OPENAI_API_KEY": "its own" },
            "models": ["gpt", "claude"],
        }],
    });
    server.deploy("w", &workflow.to_string());
    let id = server.submit("w");
    provider.assert_saw(&server.run_when(id, "succeeded"));
    let calls = calls(&server, id);
    let of_item =
        |item| calls.iter().filter(|it| it["step"] == "work" && it["item"] == item).count();
    assert_eq!([of_item(0), of_item(1)], [3, 3]);
}

#[test]
fn it_works_without_a_server() {
    let provider = Provider::start();
    let (config, workflow) = (config(&provider.url), script("many full", 0.25));
    let folder = Folder::with(&[("sexton.toml", &config), ("w.yaml", &workflow)]);
    let run = folder.sexton(&["run", "w.yaml", "--json"]).json();
    assert_eq!(run["status"], "over_budget");
    assert!((0.24..=0.25).contains(&run["cost"].as_f64().unwrap()), "{run}");
    provider.assert_saw(&run);
}

#[test]
fn reported_tokens_need_a_price_under_a_cost_allowance() {
    let server = Server::start(TestDatabase::sqlite());
    let submit = |record: Value| {
        let step = json!({ "run": format!("echo '{record}' >> $SEXTON_USAGE") });
        server.deploy("w", &json!({ "steps": [step] }).to_string());
        server.submit("w")
    };
    server.run_when(submit(json!({ "input_tokens": 1000 })), "succeeded");
    server.ok("PUT", "/allowances", json!({ "cost": 5 }));
    let run = server.run_when(submit(json!({ "input_tokens": 1000 })), "failed");
    assert_eq!(run["executions"][0]["reason"], "bad_usage");
    let run = submit(json!({ "input_tokens": 1000, "model": "gpt-5-mini" }));
    assert_eq!(server.run_when(run, "succeeded")["cost"], 0.00025);
}

#[test]
#[ignore = "needs a model server"]
fn a_real_model_is_charged_what_it_states_and_keeps_to_the_cap() {
    let url = std::env::var("MODEL_SERVER").expect("run this through scripts/test-model");
    let server = Server::with(TestDatabase::sqlite(), &[("sexton.toml", &config(&url))], &[]);
    server.deploy("w", &script("real_model", 1.0));
    let id = server.submit("w");
    server.run_when(id, "succeeded");
    let stated: Value =
        serde_json::from_str(&server.sexton(&["logs", &id.to_string()]).stdout).unwrap();
    let charged = calls(&server, id).into_iter().map(|call| json!(tokens(&[call])));
    assert_eq!(Value::from_iter(charged), stated);

    server.deploy("w", &script("story", 0.003));
    let run = server.run_when(server.submit("w"), "over_budget");
    assert!((0.0025..=0.003).contains(&run["cost"].as_f64().unwrap()), "{run}");
}
