//! Lists, the overview and `why` on a long history: idle, while it is pruned, and during bursts.

use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use sexton_store::testing::TestDatabase;

use crate::copies::{copy_day, reserve_ids};
use crate::places::succeed;
use crate::requests::{client, send};
use crate::seed::{HOUR, Seeder, past_hours};
use crate::server::Server;
use crate::sink::Sink;
use crate::{percentile, report, size, timed};

const SCHEDULES: usize = 10_000;
const CALLS: usize = 200;

/// A workflow with an hourly schedule from `start` on. One in 250 instead has the trigger `rare`,
/// which runs only once, at `first`.
fn workflow(number: usize, first: Timestamp, start: Timestamp) -> String {
    let schedule = match number % 250 {
        1 => format!("id: rare, once: '{first}'"),
        _ => format!("cron: '@hourly', start: '{start}'"),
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

/// Makes the runs of these slots. On PostgreSQL only the last day's are decided, and the others
/// are copies of them.
fn fill(server: &mut Server, slots: &[Timestamp]) {
    let postgres = server.database.server.is_some().then(|| server.store());
    let copied = if postgres.is_some() { slots.len().saturating_sub(24) } else { 0 };
    let (first, (earlier, decided)) = (slots[0], slots.split_at(copied));
    if let Some(store) = &postgres {
        reserve_ids(store, slots.len() * SCHEDULES);
    }
    Seeder::fill(server, |seeder| {
        seeder.deploy("w", SCHEDULES, first - HOUR / 2, |it| workflow(it, first, decided[0]));
        seeder.play(first);
        decided.iter().for_each(|slot| seeder.play(*slot));
        if let Some(store) = &postgres {
            copy_day(store, decided, earlier, SCHEDULES);
        }
        // A slot that has come meanwhile would otherwise keep the idle server busy.
        seeder.play(past_hours(1)[0]);
    });
}

/// `SEXTON_BENCH_KEEP` names a folder to move the database to, for timing the dashboard on it.
pub fn on_sqlite() {
    let mut server = Server::start(TestDatabase::sqlite());
    measure("SQLite", &mut server);
    if let Some(kept) = std::env::var_os("SEXTON_BENCH_KEEP") {
        let delete = |number| (format!("b{number}"), sexton_core::Input::Delete);
        Seeder::fill(&mut server, |seeder| {
            seeder.command((0..SCHEDULES).map(delete), Timestamp::now())
        });
        // The folder may be on another file system.
        succeed(Command::new("mv").arg("-T").arg(server.folder.path().join(".sexton")).arg(kept));
    }
}

pub fn on_postgres() {
    measure("PostgreSQL", &mut Server::start(TestDatabase::postgres()));
}

fn measure(database: &str, server: &mut Server) {
    let hours = size("RUNS", 10_000_000).div_ceil(SCHEDULES - SCHEDULES / 250);
    let slots = past_hours(hours);
    let ((), took) = timed(|| fill(server, &slots));
    report(&format!("filling {database} with {hours} hours of runs"), format!("{took:.0?}"));
    let why = format!("/workflows/w5000/why?at={}", slots[hours - 1]);
    let by_date = format!("/runs?date={}", slots[hours * 3 / 4].strftime("%F"));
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
        &by_date,
        &format!("{by_date}&project=p7"),
        "/workflows",
        "/triggers",
        "/triggers?kind=webhook",
        "/triggers?search=none",
        "/notifications",
        "/overview",
        &why,
    ];

    restart_keeping(server, hours * 2);
    let oldest = server.items(&format!("/runs?workflow=w5000&until={}", slots[0] + HOUR));
    assert_eq!(oldest[0]["ended_at"], slots[0].to_string(), "the history is not whole");
    let idle = time_paths(server, &paths);
    restart_keeping(server, hours / 2);
    let pruning = time_paths(server, &paths);
    let sink = Sink::start();
    let each_second = |_| {
        format!(
            "on: {{ schedule: {{ every: 1s }} }}\nsteps: [{{ http: {{ url: '{}' }} }}]",
            sink.url
        )
    };
    let bursting =
        |seeder: &mut Seeder| seeder.deploy("b", SCHEDULES, Timestamp::now(), each_second);
    Seeder::fill(server, bursting);
    restart_keeping(server, hours * 2);
    let bursts = time_paths(server, &paths);

    report("p99", "idle; while pruning; with 10,000 due each second");
    for (at, path) in paths.iter().enumerate() {
        report(
            &format!("{path:.40}"),
            format!("{:.1?}; {:.1?}; {:.1?}", idle[at], pruning[at], bursts[at]),
        );
    }
}
