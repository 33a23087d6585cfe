//! Helpers that tests of several topics share.

use std::fs::File;

use serde_json::{Value, json};
use sexton_store::{Location, Store};

use crate::Done;
use crate::server::Server;

/// One field of each item of a JSON list.
pub fn column(list: &Value, key: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

impl Server {
    /// Runs a command, given as words with spaces between, and checks its exit code.
    #[track_caller]
    pub fn exits(&self, code: i32, line: &str) -> Done {
        let done = self.sexton(&line.split(' ').collect::<Vec<_>>());
        assert_eq!(done.code, code, "sexton {line}: {done:?}");
        assert!(!done.stdout.contains('\x1b') && !done.stderr.contains('\x1b'), "{done:?}");
        done
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.exits(0, &format!("{line} --json")).json()
    }

    pub fn set_secret(&self, name: &str, value: &str) {
        self.ok("PUT", &format!("/secrets/{name}"), json!({ "value": value }));
    }

    pub fn items(&self, path: &str) -> Vec<Value> {
        self.get(path)["items"].as_array().unwrap().clone()
    }

    /// Starts another node on this database, with the given encryption key or else a copy of the
    /// key of this node.
    pub fn twin(&self, key: Option<&str>) -> Self {
        let database = self.database.shared();
        let own = self.folder.read(".sexton/secret-key");
        Self::with(database, &[(".sexton/secret-key", key.unwrap_or(&own))], &["--labels", "twin"])
    }

    /// Runs a command with text on its standard input.
    pub fn piped(&self, arguments: &[&str], input: &[u8]) -> Done {
        let path = self.folder.path().join("piped");
        std::fs::write(&path, input).unwrap();
        Done::of(self.command(arguments).stdin(File::open(path).unwrap()))
    }

    pub fn file(&self) -> std::path::PathBuf {
        self.folder.path().join(".sexton/sexton.db")
    }

    /// Opens a second connection to the server's database, as another program would.
    pub fn store(&self) -> Store {
        let location = match &self.database.location {
            Location::Sqlite(_) => Location::Sqlite(self.file()),
            shared => shared.clone(),
        };
        Store::open(location, Default::default()).unwrap()
    }

    pub fn health(&self) -> u16 {
        Server::answer(self.anonymous("GET", "/healthz")).0
    }
}
