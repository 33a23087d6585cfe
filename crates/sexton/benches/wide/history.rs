//! Lists, the overview and `why` on a long history: idle, while it is pruned, and during bursts.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use sexton_store::testing::TestDatabase;

use crate::requests::{client, send};
use crate::seed::Seeder;
use crate::server::Server;
use crate::sink::Sink;
use crate::{percentile, report, size, timed};

const SCHEDULES: usize = 10_000;
const CALLS: usize = 200;

/// A workflow with an hourly schedule. One in 250 instead has the trigger `rare`, which runs only
/// once, at `first`.
fn workflow(number: usize, first: Timestamp) -> String {
    let schedule = match number % 250 {
        1 => format!("id: rare, once: '{first}'"),
        _ => "cron: '@hourly'".to_owned(),
    };
    format!(
        "project: p{}\non: {{ schedule: {{ {schedule} }} }}\nsteps: [{{ run: 'true' }}]",
        number % 20
    )
}

/// Returns each path's 99th percentile. The paths are requested in turn, so that background load
/// affects all alike.
fn time_paths(server: &Server, paths: &[&str]) -> Vec<Duration> {
    let (client, mut times) = (client(), vec![Vec::new(); paths.len()]);
    for _ in 0..CALLS {
        for (path, times) in paths.iter().zip(&mut times) {
            times.push(timed(|| send(client.get(format!("{}/api/v1{path}", server.url)))).1);
        }
    }
    times.into_iter().map(|times| percentile(times, 99)).collect()
}

fn restart_keeping(server: &mut Server, hours: usize) {
    server.arguments = vec!["--retention".into(), format!("{hours}h")];
    server.restart();
}

/// `SEXTON_BENCH_KEEP` names a folder to move the database to, for timing the dashboard on it.
pub fn all() {
    let hours = size("RUNS", 10_000_000).div_ceil(SCHEDULES - SCHEDULES / 250);
    let mut server = Server::start(TestDatabase::sqlite());
    let last = Timestamp::from_second(Timestamp::now().as_second() / 3600 * 3600).unwrap();
    let ago = |hours: usize| last - SignedDuration::from_hours(hours as i64);
    Seeder::fill(&mut server, |seeder| {
        let first = ago(hours - 1);
        seeder
            .deploy("w", SCHEDULES, first - SignedDuration::from_secs(1), |it| workflow(it, first));
        (0..hours).rev().for_each(|hours| seeder.play(ago(hours)));
    });
    let why = format!("/workflows/w5000/why?at={last}");
    let paths = [
        "/runs",
        "/runs?status=failed",
        "/runs?status=timed_out",
        "/runs?status=running",
        "/runs?workflow=w5000",
        "/runs?workflow=w5000&status=failed",
        "/runs?project=p7",
        "/runs?project=p7&status=failed",
        "/runs?project=none",
        "/runs?trigger=rare",
        "/runs?trigger=none",
        "/runs?search=w50",
        "/workflows",
        "/triggers",
        "/triggers?kind=webhook",
        "/notifications",
        "/overview",
        &why,
    ];

    restart_keeping(&mut server, hours * 2);
    let idle = time_paths(&server, &paths);
    restart_keeping(&mut server, hours / 2);
    let pruning = time_paths(&server, &paths);
    let sink = Sink::start();
    let each_second = |_| {
        format!(
            "on: {{ schedule: {{ every: 1s }} }}\nsteps: [{{ http: {{ url: '{}' }} }}]",
            sink.url
        )
    };
    let bursting =
        |seeder: &mut Seeder| seeder.deploy("b", SCHEDULES, Timestamp::now(), each_second);
    Seeder::fill(&mut server, bursting);
    restart_keeping(&mut server, hours * 2);
    let bursts = time_paths(&server, &paths);

    report(
        &format!("p99 with {hours} hours of runs"),
        "idle; while pruning; with 10,000 due each second",
    );
    for (at, path) in paths.iter().enumerate() {
        report(
            &format!("{path:.40}"),
            format!("{:.1?}; {:.1?}; {:.1?}", idle[at], pruning[at], bursts[at]),
        );
    }
    if let Some(kept) = std::env::var_os("SEXTON_BENCH_KEEP") {
        let delete = |number| (format!("b{number}"), sexton_core::Input::Delete);
        Seeder::fill(&mut server, |seeder| {
            seeder.command((0..SCHEDULES).map(delete), Timestamp::now())
        });
        std::fs::rename(server.folder.path().join(".sexton"), kept).unwrap();
    }
}
