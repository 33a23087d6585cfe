//! Times the release binary through its interfaces: `cargo bench -p sexton [-- CASE...]`.
//!
//! Use an idle Linux machine. The cases that fill a large database, or need a runner, run only when they are named.

mod artifacts;
mod assistants;
mod bursts;
mod commands;
mod control_flow;
mod copies;
mod deadlines;
mod deploys;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../../tests/it/folder.rs"]
mod folder;
mod gateway;
mod history;
mod large;
#[path = "../../tests/it/machine.rs"]
mod machine;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../../tests/it/runners/places.rs"]
mod places;
mod process;
mod projects;
mod requests;
mod runners;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../../tests/it/seaweed.rs"]
mod seaweed;
mod seed;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../../tests/it/server.rs"]
mod server;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../../tests/it/shortcuts.rs"]
mod shortcuts;
mod sink;
#[path = "../../../sexton-core/tests/it/random/warnings.rs"]
mod warnings;

use std::fmt::Display;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;
use sexton_store::testing::TestDatabase;

pub use folder::{Done, Folder};

const USUAL: &[(&str, fn())] = &[
    ("commands", commands::all),
    ("burst", bursts::plain),
    ("postgres", bursts::on_postgres),
    ("features", bursts::with_features),
    ("processes", bursts::of_processes),
    ("lateness", bursts::lone_schedule),
    ("submissions", requests::submissions),
    ("mcp", assistants::tools),
    ("files", requests::many_files),
    ("deploy", deploys::all),
    ("graph", requests::long_graph),
    ("chain", requests::long_chain),
    ("output", requests::huge_output),
    ("held", large::held_runs),
    ("items", control_flow::items),
    ("waits", control_flow::waiting_runs),
    ("deadlines", deadlines::chains),
    ("gateway", gateway::sexton),
    ("grants", projects::lists),
    ("confinement", projects::confinement),
];

const LARGE: &[(&str, fn())] = &[
    ("crowd", bursts::ten_times_the_size),
    ("aged", bursts::with_history),
    ("stored", large::stored_schedules),
    ("history", history::on_sqlite),
    ("history-postgres", history::on_postgres),
    ("litellm", gateway::litellm),
    ("artifact", artifacts::largest),
    ("docker", runners::docker),
    ("ssh", runners::ssh),
    ("kubernetes", runners::kubernetes),
    ("pods", runners::waiting_pods),
    ("warnings", deadlines::a_year_of_warnings),
];

type NewDatabase = fn() -> TestDatabase;

const DATABASES: [(&str, NewDatabase); 2] =
    [("SQLite", TestDatabase::sqlite), ("PostgreSQL", TestDatabase::postgres)];

fn main() {
    let named: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let all = || USUAL.iter().chain(LARGE);
    if let Some(unknown) = named.iter().find(|name| all().all(|(known, _)| known != name)) {
        let known: Vec<_> = all().map(|(name, _)| *name).collect();
        eprintln!("there is no case `{unknown}`; choose from {}", known.join(", "));
        std::process::exit(2);
    }
    let cases = if named.is_empty() {
        USUAL.iter().collect()
    } else {
        Vec::from_iter(all().filter(|(name, _)| named.iter().any(|it| it == name)))
    };
    cases.iter().for_each(|(_, case)| case());
}

fn report(what: &str, figure: impl Display) {
    println!("{what:<58} {figure}");
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let began = Instant::now();
    (work(), began.elapsed())
}

/// The time from one of a run's instants, such as `started_at`, to its end.
fn until_end(run: &Value, from: &str) -> Duration {
    let at = |field: &str| run[field].as_str().unwrap().parse::<Timestamp>().unwrap();
    at("ended_at").duration_since(at(from)).unsigned_abs()
}

/// Measures three times, and returns the measurement with the median duration.
fn median_of_three<T>(mut measure: impl FnMut() -> (T, Duration)) -> (T, Duration) {
    let mut three = [(); 3].map(|()| measure());
    three.sort_by_key(|(_, took)| *took);
    let [_, middle, _] = three;
    middle
}

/// The median of each of two things, which are done in turn so that other load affects both alike.
fn medians<T>(
    count: usize,
    both: [T; 2],
    mut measure: impl FnMut(&T) -> Duration,
) -> [Duration; 2] {
    let pairs = Vec::from_iter((0..count).map(|_| both.each_ref().map(&mut measure)));
    [0, 1].map(|side| percentile(pairs.iter().map(|pair| pair[side]).collect(), 50))
}

fn times(count: usize, mut work: impl FnMut()) -> Vec<Duration> {
    (0..count).map(|_| timed(&mut work).1).collect()
}

fn percentile(mut times: Vec<Duration>, percent: usize) -> Duration {
    times.sort();
    times[(times.len() * percent).div_ceil(100).max(1) - 1]
}

/// The median and the 99th percentile of doing something many times.
fn spread(count: usize, work: impl FnMut()) -> String {
    spread_of(times(count, work))
}

fn spread_of(times: Vec<Duration>) -> String {
    format!("median {:.1?}, p99 {:.1?}", percentile(times.clone(), 50), percentile(times, 99))
}

/// A size that `SEXTON_BENCH_<NAME>` may change.
fn size(name: &str, usual: usize) -> usize {
    std::env::var(format!("SEXTON_BENCH_{name}"))
        .map_or(usual, |size| size.parse().expect("a whole number"))
}
