//! Times many schedules that are due at one instant, and a single schedule on an idle server.

use std::process::Command;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use sexton_store::testing::TestDatabase;

use crate::seed::{HOUR, Seeder, past_hours};
use crate::server::{Server, eventually};
use crate::sink::Sink;
use crate::{median_of_three, percentile, report, size, spread_of, timed};

/// The workflows of a burst. Each run makes `steps` requests, one after another.
#[derive(Clone, Copy)]
pub struct Burst {
    runs: usize,
    steps: usize,
    /// More keys for the schedule, and for the workflow.
    schedule: &'static str,
    workflow: &'static str,
    /// The prefix of existing workflows to deploy again, instead of new ones.
    existing: Option<&'static str>,
}

pub const PLAIN: Burst =
    Burst { runs: 10_000, steps: 1, schedule: "", workflow: "", existing: None };

/// Deploys schedules that are all due a few seconds after the server has started again. `text` is
/// given the number of the workflow, and the key that sets its timing.
fn prepare(
    server: &mut Server,
    count: usize,
    existing: Option<&str>,
    text: impl Fn(usize, &str) -> String,
) -> Timestamp {
    let each =
        SignedDuration::from_micros(if server.database.server.is_some() { 800 } else { 200 });
    let now = Timestamp::now();
    let due = Timestamp::from_second((now + each * count as i32).as_second() + 3).unwrap();
    let (prefix, timing) = (due.strftime("due%H%M%S-"), due.strftime("cron: '%S %M %H * * *'"));
    let (prefix, timing) = (prefix.to_string(), timing.to_string());
    Seeder::fill(server, |seeder| {
        seeder.deploy(existing.unwrap_or(&prefix), count, now, |number| text(number, &timing))
    });
    server.restart();
    assert!(Timestamp::now() < due, "deploying took too long");
    due
}

impl Burst {
    /// The figures of one burst, and how late its last request was.
    pub fn measure(self, server: &mut Server) -> (String, Duration) {
        let (Self { runs, steps, schedule, workflow, existing }, sink) = (self, Sink::start());
        let due = prepare(server, runs, existing, |number, timing| {
            let step = format!("{{ http: {{ method: POST, url: '{}/{number}' }} }}, ", sink.url);
            let steps = step.repeat(steps);
            format!("on: {{ schedule: {{ {timing}, {schedule} }} }}\n{workflow}\nsteps: [{steps}]")
        });
        let late = sink.take(runs * steps).into_iter().map(|at| at.duration_since(due).try_into());
        let late: Vec<_> = late.collect::<Result<_, _>>().expect("none early");
        let (first, last) = (percentile(late.clone(), 0), percentile(late, 100));
        let (rate, peak) = (runs as f64 / last.as_secs_f64(), server.memory_mib("VmHWM"));
        (
            format!(
                "{rate:.0} runs/s; first after {first:.1?}, last after {last:.2?}; peak {peak} MiB"
            ),
            last,
        )
    }

    fn report_on(self, database: fn() -> TestDatabase, what: &str) {
        report(what, median_of_three(|| self.measure(&mut Server::start(database()))).0);
    }

    pub fn report(self, what: &str) {
        self.report_on(TestDatabase::sqlite, what);
    }
}

pub fn plain() {
    PLAIN.report("10,000 due at once");
}

pub fn ten_times_the_size() {
    Burst { runs: 100_000, ..PLAIN }.report("100,000 due at once");
}

pub fn on_postgres() {
    PLAIN.report_on(TestDatabase::postgres, "10,000 due at once, on PostgreSQL");
}

/// Each burst of workflows that have a history comes just after one on an empty database.
pub fn with_history() {
    let (hours, aged) = (size("EACH", 500), Burst { existing: Some("w"), ..PLAIN });
    let mut server = Server::start(TestDatabase::sqlite());
    let slots = past_hours(hours);
    Seeder::fill(&mut server, |seeder| {
        let hourly = |_| "on: { schedule: { cron: '@hourly' } }\nsteps: [{ run: 'true' }]".into();
        seeder.deploy("w", aged.runs, slots[0] - HOUR / 2, hourly);
        slots.iter().for_each(|slot| seeder.play(*slot));
    });
    server.restart();
    let (figures, _) = median_of_three(|| {
        let (_, empty) = PLAIN.measure(&mut Server::start(TestDatabase::sqlite()));
        let (figures, took) = aged.measure(&mut server);
        (format!("{figures}; {empty:.2?} with none"), took)
    });
    report(&format!("10,000 due at once, with {hours} runs each"), figures);
}

pub fn with_features() {
    // The calendar is consulted for every slot, but blocks no day.
    let calendar = "calendar: { skip_on: [tenant_blackouts], shift: next_business_day }";
    let window =
        "run_window: { time_zone: UTC, regular_hours: [mon-sun 00:00-12:00, mon-sun 12:00-00:00] }";
    let bounds = "policy: { overlap: queue, max_per_hour: 10, budget: { cost: 1 }, timeout: 1h, retries: 2 }";
    let group = "concurrency_group: all\nmax_concurrent_runs: 100";
    Burst { schedule: calendar, ..PLAIN }.report("10,000 with a shifting calendar");
    Burst { workflow: window, ..PLAIN }.report("10,000 with a run window");
    Burst { workflow: bounds, ..PLAIN }
        .report("10,000 with a queue, a cap, a budget and a time limit");
    Burst { workflow: group, ..PLAIN }.report("10,000 in one concurrency group of 100");
    Burst { runs: 1000, steps: 10, ..PLAIN }.report("1,000 of ten steps each");
}

const PROCESSES: usize = 2000;

/// Runs a burst of commands. Returns the time from their slot until the last has ended.
fn processes() -> Duration {
    let mut server = Server::start(TestDatabase::sqlite());
    let due = prepare(&mut server, PROCESSES, None, |_, timing| {
        format!("on: {{ schedule: {{ {timing} }} }}\nsteps: [{{ run: 'true' }}]")
    });
    std::thread::sleep(
        due.duration_since(Timestamp::now()).unsigned_abs() + Duration::from_secs(3),
    );
    let runs = eventually("the runs", || {
        Some(server.runs("status=succeeded&limit=1000")).filter(|runs| runs.len() == PROCESSES)
    });
    let ends =
        runs.iter().map(|run| run["ended_at"].as_str().unwrap().parse::<Timestamp>().unwrap());
    ends.max().unwrap().duration_since(due).unsigned_abs()
}

pub fn of_processes() {
    let script = format!("seq {PROCESSES} | xargs -P 16 -n 1 bash -eo pipefail -c true");
    let bare = || Command::new("sh").env_clear().args(["-c", &script]).status().unwrap();
    let rates = [median_of_three(|| ((), processes())).1, median_of_three(|| timed(bare)).1];
    let [own, bare] = rates.map(|took| PROCESSES as f64 / took.as_secs_f64());
    report(
        "2,000 `run: true` steps due at once",
        format!("{own:.0} runs/s; xargs -P: {bare:.0}/s"),
    );
}

/// Deploys a schedule that sends a request to its own `Sink` each second.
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
    spread_of(late)
}

pub fn lone_schedule() {
    let server = Server::start(TestDatabase::sqlite());
    report(
        "a lone schedule's lateness",
        lateness(&each_second(&server), crate::size("SLOTS", 100)),
    );
}
