//! A server process that can be killed, frozen, cut off from its database and given a wrong clock.

use std::fs::{self, OpenOptions};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use super::proxy::Proxy;
use crate::Folder;
use crate::server::{TOKEN, eventually, http_client, listening_url};

/// A wall clock for other processes, through libfaketime. Their monotonic clocks stay as they are.
pub struct Clock(PathBuf);

impl Clock {
    pub fn in_folder(folder: &Path) -> Self {
        let clock = Self(folder.join("clock"));
        clock.set(0);
        clock
    }

    pub fn set(&self, seconds_ahead: i64) {
        let draft = self.0.with_extension("new");
        fs::write(&draft, format!("{seconds_ahead:+}\n")).unwrap();
        fs::rename(draft, &self.0).unwrap();
    }

    pub fn variables(&self) -> Vec<(String, String)> {
        let library =
            format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
        assert!(Path::new(&library).exists(), "{library} is missing; scripts/test installs it");
        let variables = [
            ("LD_PRELOAD", &*library),
            ("FAKETIME_TIMESTAMP_FILE", self.0.to_str().unwrap()),
            ("FAKETIME_CACHE_DURATION", "1"),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
            ("NO_FAKE_STAT", "1"),
        ];
        variables.map(|(name, value)| (name.into(), value.into())).into()
    }
}

pub struct Node {
    pub folder: Folder,
    pub clock: Clock,
    pub proxy: Option<Proxy>,
    arguments: Vec<String>,
    process: Mutex<Option<Child>>,
    url: Mutex<String>,
    client: Client,
}

impl Node {
    /// Starts a node. Given PostgreSQL's port, the node connects through a proxy of its own.
    pub fn start(postgres: Option<u16>, arguments: &[String]) -> Arc<Self> {
        let client = http_client().build().unwrap();
        let (folder, proxy) = (Folder::with(&[]), postgres.map(Proxy::to));
        let database = proxy.iter().map(|proxy| {
            format!(
                "--database=postgres://sexton@127.0.0.1:{}/postgres?sslmode=disable",
                proxy.port
            )
        });
        let arguments = arguments.iter().cloned().chain(database).collect();
        let (clock, (process, url)) = (Clock::in_folder(folder.path()), Default::default());
        let node = Self { folder, clock, proxy, arguments, process, url, client };
        node.revive();
        node.into()
    }

    /// Starts the process, and waits until it listens. If it exits because the database is down, it
    /// is started again, as a service manager would do.
    pub fn revive(&self) {
        let path = self.folder.path().join("log");
        let from = fs::metadata(&path).map_or(0, |log| log.len() as usize);
        let program = std::env::var_os("FAULTS_BINARY");
        let program = program.unwrap_or(env!("CARGO_BIN_EXE_sexton").into());
        let mut command = self.folder.program(program.as_ref());
        command.args(["serve", "--listen=127.0.0.1:0", "--linger=0s"]).args(&self.arguments);
        command.env("SEXTON_ADMIN_TOKEN", TOKEN).env("SEXTON_SECRET_KEY", "1".repeat(64));
        command.envs(self.clock.variables());
        command.stderr(OpenOptions::new().create(true).append(true).open(path).unwrap());
        *self.url.lock().unwrap() = eventually("a node to listen", || {
            let mut process = self.process.lock().unwrap();
            if process.as_mut().is_none_or(|process| process.try_wait().unwrap().is_some()) {
                *process = Some(command.spawn().unwrap());
            }
            listening_url(&self.folder.read("log")[from..])
        });
    }

    pub fn signal(&self, name: &str) {
        let id = self.process.lock().unwrap().as_ref().unwrap().id().to_string();
        assert!(Command::new("kill").args(["-s", name, &id]).status().unwrap().success());
    }

    /// Sends a signal, and waits for the process to exit.
    pub fn end(&self, signal: &str) {
        self.signal(signal);
        // Forget the address, as another process may now get the same port.
        self.url.lock().unwrap().clear();
        let mut process = self.process.lock().unwrap().take().unwrap();
        process.wait().unwrap();
        // libfaketime cleans up only after a process that exits by itself.
        for left in ["faketime_shm", "sem.faketime_sem"] {
            let _ = fs::remove_file(format!("/dev/shm/{left}_{}", process.id()));
        }
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let url = format!("{}/api/v1{path}", self.url.lock().unwrap());
        self.client.request(method.parse().unwrap(), url).bearer_auth(TOKEN)
    }

    /// Repeats a call until the node and its database can answer it. Returns the reply's body.
    #[track_caller]
    pub fn ok(&self, method: &str, path: &str, body: &str) -> Value {
        eventually(&format!("an answer to {method} {path}"), || {
            let request = self.request(method, path).timeout(Duration::from_secs(20));
            let response = request.body(body.to_owned()).send().ok()?;
            let (status, text) = (response.status(), response.text().ok()?);
            assert!(!status.is_client_error(), "{method} {path}: {status} {text}");
            status.is_success().then(|| serde_json::from_str(&text).unwrap_or_default())
        })
    }

    pub fn runs(&self, query: &str) -> Vec<Value> {
        let (mut runs, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(from) = cursor {
            let mut page = self.ok("GET", &format!("/runs?limit=1000&{query}&cursor={from}"), "");
            runs.append(page["items"].as_array_mut().unwrap());
            cursor = page["next"].as_str().map(str::to_owned);
        }
        runs
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if self.process.get_mut().is_ok_and(|process| process.is_some()) {
            self.end("KILL");
        }
        if std::thread::panicking() {
            let log = self.folder.read("log");
            let trouble: Vec<_> = log.lines().filter(|line| !line.contains(" INFO ")).collect();
            eprintln!(
                "A node's log ends:\n{}",
                trouble[trouble.len().saturating_sub(30)..].join("\n")
            );
        }
    }
}
