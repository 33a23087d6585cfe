//! Commands in every place where they can run. Each test is written once, and runs in all that it
//! applies to. A test whose name holds `kubernetes` needs `scripts/with-kubernetes`.

/// Makes a test of each function in each of the places.
macro_rules! in_places {
    ($places:tt: $($test:ident),+ $(,)?) => { $(in_places!(@ $test $places);)+ };
    (@ $test:ident [$($place:ident $kind:ident),+]) => {
        mod $test {
            $(#[test]
            fn $place() {
                use $crate::runners::places::{Kind, Place};
                Place::start(Kind::$kind).map(super::$test);
            })+
        }
    };
}

macro_rules! everywhere {
    ($($test:ident),+ $(,)?) => {
        in_places!([local Local, docker Docker, kubernetes Kubernetes, ssh Ssh]: $($test),+);
    };
}

mod contract;
mod models;
pub mod places;
mod refusals;
mod survival;

use serde_json::Value;
use sexton_store::testing::TestDatabase;

use self::places::Place;
use crate::Folder;
use crate::server::{Server, eventually, processes};

/// The files of commands in a server's data folder.
pub fn command_files(home: &Folder) -> Vec<String> {
    let folders = ["spool", "steps"].map(|name| home.path().join(".sexton/work").join(name));
    let entries = folders.iter().flat_map(|folder| std::fs::read_dir(folder).unwrap());
    let names = entries.map(|it| it.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with(|it: char| it.is_ascii_digit())).collect()
}

impl Place {
    /// A server with default settings, which knows this place.
    fn server(&self, database: TestDatabase, arguments: &[&str]) -> Server {
        let files = [("sexton.toml", &*self.config()), (".sexton/secret-key", &"1".repeat(64))];
        Server::with(database, &files, arguments)
    }

    /// A workflow whose steps run here. `$SHARED` is the shared folder.
    fn workflow(&self, text: &str) -> String {
        format!("{}{}", self.keys(), text.replace("$SHARED", self.shared.path().to_str().unwrap()))
    }

    #[track_caller]
    fn submit(&self, server: &Server, text: &str) -> i64 {
        let name = format!("w{}", fastrand::u32(..));
        server.deploy(&name, &self.workflow(text));
        server.submit(&name)
    }

    #[track_caller]
    fn until_touched(&self, name: &str) {
        eventually(&format!("a step to make `{name}`"), || {
            self.shared.path().join(name).exists().then_some(())
        });
    }

    /// A command that lasts, and that no other test has.
    fn sleeper(&self) -> String {
        let path = self.shared.path().as_os_str().as_encoded_bytes();
        format!(
            "sleep 9{}",
            path.iter().fold(0, |sum, byte| (sum * 131 + u64::from(*byte)) % 10_000_000)
        )
    }

    /// The processes that [`Self::sleeper`] has started, and not those that only name it.
    fn sleepers(&self) -> usize {
        processes(&self.sleeper()).iter().filter(|line| **line == self.sleeper()).count()
    }

    #[track_caller]
    fn until_clean(&self, server: &Server) {
        let is_clean = || {
            command_files(&server.folder).len() + self.sleepers() == 0 && self.contents().is_empty()
        };
        eventually("nothing to be left behind", || is_clean().then_some(()));
    }
}

impl Server {
    /// All that a run has logged on one stream.
    fn stream(&self, run: i64, stream: &str) -> String {
        let chunks = self.items(&format!("/runs/{run}/logs?limit=1000"));
        chunks
            .iter()
            .filter(|it| it["stream"] == stream)
            .map(|it| it["text"].as_str().unwrap())
            .collect()
    }

    #[track_caller]
    fn until_printed(&self, run: i64, stream: &str, words: &str) {
        eventually(&format!("`{words}` on {stream}"), || self.stream(run, stream).find(words));
    }

    /// Waits for a run to fail, and checks the reason and the message of its last execution.
    #[track_caller]
    fn fails(&self, run: i64, reason: &str, words: &str) -> Value {
        let run = self.run_when(run, "failed");
        let last = run["executions"].as_array().unwrap().last().unwrap();
        assert!(
            last["reason"] == reason && last["message"].as_str().unwrap().contains(words),
            "{last}"
        );
        run
    }
}
