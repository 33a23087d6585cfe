//! Many schedules that fall due at one instant, and one that is alone.

use std::process::Command;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use sexton_store::testing::TestDatabase;

use crate::seed::Seeder;
use crate::server::{Server, eventually};
use crate::sink::Sink;
use crate::{percentile, report, timed};

const RUNS: usize = 10_000;

/// Deploys schedules that are all due a few seconds after the server has started again. `text` is
/// given the number of the workflow, and the key that sets its timing.
pub fn prepare(
    server: &mut Server,
    count: usize,
    text: impl Fn(usize, &str) -> String,
) -> Timestamp {
    let each =
        SignedDuration::from_micros(if server.database.server.is_some() { 800 } else { 200 });
    let now = Timestamp::now();
    let due = Timestamp::from_second((now + each * count as i32).as_second() + 5).unwrap();
    let timing = due.strftime("cron: '%S %M %H * * *'").to_string();
    Seeder::fill(server, |seeder| seeder.deploy("due", count, now, |number| text(number, &timing)));
    server.restart();
    assert!(Timestamp::now() < due, "deploying took too long");
    due
}

/// Each run makes `steps` requests, one after another. `extra` adds to the schedule and the workflow.
pub fn burst(what: &str, server: &mut Server, count: usize, steps: usize, extra: (&str, &str)) {
    let sink = Sink::start();
    let due = prepare(server, count, |number, timing| {
        let step = format!("{{ http: {{ method: POST, url: '{}/{number}' }} }}, ", sink.url);
        format!(
            "on: {{ schedule: {{ {timing}, {} }} }}\n{}\nsteps: [{}]",
            extra.0,
            extra.1,
            step.repeat(steps)
        )
    });
    let late: Vec<_> = sink
        .take(count * steps)
        .into_iter()
        .map(|at| at.duration_since(due).try_into().expect("none early"))
        .collect();
    let (first, last) = (percentile(late.clone(), 0), percentile(late, 100));
    let rate = count as f64 / last.as_secs_f64();
    report(
        what,
        format!(
            "{rate:.0} runs/s; first after {first:.1?}, last after {last:.0?}; peak {} MiB",
            server.memory_mib("VmHWM")
        ),
    );
}

fn on_sqlite(what: &str, count: usize, steps: usize, extra: (&str, &str)) {
    burst(what, &mut Server::start(TestDatabase::sqlite()), count, steps, extra);
}

pub fn plain() {
    on_sqlite("10,000 due at once", RUNS, 1, ("", ""));
}

pub fn ten_times_the_size() {
    on_sqlite("100,000 due at once", 10 * RUNS, 1, ("", ""));
}

pub fn on_postgres() {
    burst(
        "10,000 due at once, on PostgreSQL",
        &mut Server::start(TestDatabase::postgres()),
        RUNS,
        1,
        ("", ""),
    );
}

pub fn with_features() {
    // The calendar is asked on any day, and blocks none.
    let calendar = "calendar: { skip_on: [tenant_blackouts], shift: next_business_day }";
    let window =
        "run_window: { time_zone: UTC, regular_hours: [mon-sun 00:00-12:00, mon-sun 12:00-00:00] }";
    let bounds = "policy: { overlap: queue, max_per_hour: 10, budget: { cost: 1 }, timeout: 1h, retries: 2 }";
    on_sqlite("10,000 with a shifting calendar", RUNS, 1, (calendar, ""));
    on_sqlite("10,000 with a run window", RUNS, 1, ("", window));
    on_sqlite("10,000 with a queue, a cap, a budget and a time limit", RUNS, 1, ("", bounds));
    on_sqlite(
        "10,000 in one concurrency group of 100",
        RUNS,
        1,
        ("", "concurrency_group: all\nmax_concurrent_runs: 100"),
    );
    on_sqlite("1,000 of ten steps each", RUNS / 10, 10, ("", ""));
}

pub fn of_processes() {
    const PROCESSES: usize = 2000;
    let mut server = Server::start(TestDatabase::sqlite());
    let due = prepare(&mut server, PROCESSES, |_, timing| {
        format!("on: {{ schedule: {{ {timing} }} }}\nsteps: [{{ run: 'true' }}]")
    });
    std::thread::sleep(
        due.duration_since(Timestamp::now()).unsigned_abs() + Duration::from_secs(3),
    );
    let runs = eventually("the runs", || {
        Some(server.runs("status=succeeded&limit=1000")).filter(|runs| runs.len() == PROCESSES)
    });
    let last = runs
        .iter()
        .map(|run| run["ended_at"].as_str().unwrap().parse::<Timestamp>().unwrap())
        .max()
        .unwrap();
    let script = format!("seq {PROCESSES} | xargs -P 16 -n 1 bash -eo pipefail -c true");
    let (_, bare) =
        timed(|| Command::new("sh").env_clear().args(["-c", &script]).status().unwrap());
    let rate = |took: f64| PROCESSES as f64 / took;
    let figures = format!(
        "{:.0} runs/s; xargs -P: {:.0}/s",
        rate(last.duration_since(due).as_secs_f64()),
        rate(bare.as_secs_f64())
    );
    report("2,000 `run: true` steps due at once", figures);
}

/// Deploys a schedule that calls a sink of its own each second.
pub fn each_second(server: &Server) -> Sink {
    let sink = Sink::start();
    server.deploy(
        "lone",
        &format!(
            "on: {{ schedule: {{ every: 1s }} }}\nsteps: [{{ http: {{ url: '{}' }} }}]",
            sink.url
        ),
    );
    sink
}

pub fn lateness(sink: &Sink, slots: usize) -> String {
    let late: Vec<_> = sink
        .take(slots)
        .iter()
        .map(|at| Duration::from_nanos(at.subsec_nanosecond() as u64))
        .collect();
    format!("median {:.1?}, p99 {:.1?}", percentile(late.clone(), 50), percentile(late, 99))
}

pub fn lone_schedule() {
    let server = Server::start(TestDatabase::sqlite());
    report(
        "a lone schedule's lateness",
        lateness(&each_second(&server), crate::size("SLOTS", 100)),
    );
}
