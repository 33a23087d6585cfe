//! A real server for tests, on either database.

use std::fs::File;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use reqwest::Method;
use reqwest::blocking::{Client, ClientBuilder, RequestBuilder};
use serde_json::Value;
use sexton_store::Location;
use sexton_store::testing::TestDatabase;

use crate::{Done, Folder};

pub const TOKEN: &str = "a-token-for-tests-0123456789";

/// A server process. `folder` is its home and working directory, and `workflows/` there is watched
/// if it exists.
pub struct Server {
    pub folder: Folder,
    pub url: String,
    pub arguments: Vec<String>,
    process: Option<Child>,
    client: Client,
    pub database: TestDatabase,
}

/// Calls `ask` until it returns a value. The time limit only keeps a broken test from hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// The command lines that hold `marker`.
pub fn processes(marker: &str) -> Vec<String> {
    let all = Command::new("ps").args(["-A", "-ww", "-o", "args"]).output().unwrap().stdout;
    String::from_utf8_lossy(&all)
        .lines()
        .filter(|line| line.contains(marker))
        .map(Into::into)
        .collect()
}

/// A client for services on loopback, which no proxy may come between.
pub fn http_client() -> ClientBuilder {
    sexton_net::install_tls();
    Client::builder().no_proxy().tls_certs_only([])
}

/// The last address that a server's log, in text or JSON, says that it listens on.
pub fn listening_url(log: &str) -> Option<String> {
    Some(log.rsplit_once("is listening on ")?.1.split_once(['\n', '\\'])?.0.to_owned())
}

impl Server {
    pub fn start(database: TestDatabase) -> Self {
        Self::with(database, &[], &[])
    }

    pub fn with(database: TestDatabase, files: &[(&str, &str)], arguments: &[&str]) -> Self {
        Self::in_folder(database, Folder::with(files), arguments)
    }

    pub fn in_folder(database: TestDatabase, folder: Folder, arguments: &[&str]) -> Self {
        let client = http_client().pool_max_idle_per_host(0).build().unwrap();
        let arguments = arguments.iter().map(|argument| argument.to_string()).collect();
        let mut server =
            Self { folder, url: String::new(), arguments, process: None, client, database };
        server.restart();
        server
    }

    /// Starts the server again on the same data, after killing it if it is running.
    pub fn restart(&mut self) {
        self.kill();
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        command.args(&self.arguments).env("SEXTON_ADMIN_TOKEN", TOKEN);
        if self.folder.path().join("workflows").exists() {
            command.arg("workflows");
        }
        if let Location::Postgres(url) = &self.database.location {
            command.env("SEXTON_DATABASE", url);
        }
        let process = self.process.insert(
            command.stderr(File::create(self.folder.path().join("log")).unwrap()).spawn().unwrap(),
        );
        self.url = eventually("the server to listen", || {
            let log = self.folder.read("log");
            assert!(process.try_wait().unwrap().is_none(), "the server exited: {log}");
            listening_url(&log)
        });
    }

    pub fn id(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    pub fn signal(&self, name: &str) {
        let id = self.id().to_string();
        assert!(Command::new("kill").args(["-s", name, &id]).status().unwrap().success());
    }

    /// Waits for the server to exit, and returns whether it exited cleanly.
    pub fn wait(&mut self) -> bool {
        self.process.take().unwrap().wait().unwrap().success()
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn log(&self) -> String {
        self.folder.read("log")
    }

    /// The command line, as the server's own user would call it.
    pub fn command(&self, arguments: &[&str]) -> Command {
        self.folder.command(arguments)
    }

    pub fn sexton(&self, arguments: &[&str]) -> Done {
        Done::of(&mut self.command(arguments))
    }

    /// A request with no credentials, to any path.
    pub fn anonymous(&self, method: &str, path: &str) -> RequestBuilder {
        self.client
            .request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}{path}", self.url))
    }

    /// An admin's request to the API.
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.anonymous(method, &format!("/api/v1{path}")).bearer_auth(TOKEN)
    }

    /// The status, and the body as JSON or else as text.
    pub fn answer(request: RequestBuilder) -> (u16, Value) {
        let response = request.send().unwrap();
        let (status, text) = (response.status().as_u16(), response.text().unwrap());
        (status, serde_json::from_str(&text).unwrap_or(text.into()))
    }

    pub fn call(&self, method: &str, path: &str, body: impl ToString) -> (u16, Value) {
        Self::answer(self.request(method, path).body(body.to_string()))
    }

    /// The body of a call that must succeed.
    #[track_caller]
    pub fn ok(&self, method: &str, path: &str, body: impl ToString) -> Value {
        let (status, answer) = self.call(method, path, body);
        assert!(status < 300, "{method} {path}: {status} {answer}\n{}", self.log());
        answer
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.ok("GET", path, "")
    }

    #[track_caller]
    pub fn deploy(&self, name: &str, text: &str) -> Value {
        self.ok("PUT", &format!("/workflows/{name}?deploy=true"), text)
    }

    #[track_caller]
    pub fn submit(&self, name: &str) -> i64 {
        self.ok("POST", &format!("/workflows/{name}/runs"), "")["id"].as_i64().unwrap()
    }

    /// Waits until a run has this status, and returns the run.
    #[track_caller]
    pub fn run_when(&self, id: i64, status: &str) -> Value {
        eventually(&format!("run {id} to be {status}"), || {
            let run = self.get(&format!("/runs/{id}"));
            assert!(
                run["ended_at"].is_null() || run["status"] == status,
                "expected {status}: {run}"
            );
            (run["status"] == status).then_some(run)
        })
    }

    /// Every run that a query selects, oldest first.
    pub fn runs(&self, query: &str) -> Vec<Value> {
        let (mut runs, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(from) = cursor {
            let page = self.get(&format!("/runs?{query}&cursor={from}"));
            runs.extend(page["items"].as_array().unwrap().iter().cloned());
            cursor = page["next"].as_str().map(str::to_owned);
        }
        runs.reverse();
        runs
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
