//! Small requests against much that is stored.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use sexton_core::Input;
use sexton_store::testing::TestDatabase;

use crate::bursts::{burst, each_second, lateness};
use crate::requests::{client, send};
use crate::seed::Seeder;
use crate::server::Server;
use crate::sink::Sink;
use crate::{report, size, spread, timed};

impl Server {
    fn proc(&self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.id())).unwrap()
    }

    pub fn memory_mib(&self, field: &str) -> u64 {
        let status = self.proc("status");
        status
            .split_once(field)
            .unwrap()
            .1
            .split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .unwrap()
            / 1024
    }

    /// In hundredths of a second.
    fn cpu_ticks(&self) -> u64 {
        self.proc("stat")
            .rsplit_once(')')
            .unwrap()
            .1
            .split_whitespace()
            .skip(11)
            .take(2)
            .map(|ticks| ticks.parse::<u64>().unwrap())
            .sum()
    }
}

pub fn held_runs() {
    let closed = |minute: usize| {
        format!(
            "{{ time_zone: UTC, special_hours: [{{ start_date: {{ year: 2049, month: 1, day: 4 }}, active: true,
               active_start_time: {{ hours: 9, minutes: {minute} }}, active_end_time: {{ hours: 10 }} }}] }}"
        )
    };
    let (mut server, sink) = (Server::start(TestDatabase::sqlite()), Sink::start());
    server.deploy(
        "w",
        &format!("run_window: {}\nsteps: [{{ http: {{ url: '{}' }} }}]", closed(0), sink.url),
    );
    let submit =
        |_| ("w".to_owned(), Input::Submit { inputs: Default::default(), by: "bench".into() });
    Seeder::fill(&mut server, |seeder| seeder.command((0..100_000).map(submit), Timestamp::now()));
    server.restart();

    let (client, url, mut edits) = (client(), format!("{}/api/v1", server.url), 0);
    report(
        "100,000 held: one more",
        spread(100, || send(client.post(format!("{url}/workflows/w/runs")))),
    );
    let edit = || {
        edits += 1;
        send(client.put(format!("{url}/workflows/w/run-window")).body(closed(edits % 60)));
    };
    report("100,000 held: an edit of the window", spread(100, edit));
    report(
        "100,000 held: a page of them",
        spread(100, || send(client.get(format!("{url}/runs?status=paused")))),
    );
    let other = each_second(&server);
    let opened = Timestamp::now();
    send(client.delete(format!("{url}/workflows/w/run-window")));
    let starts = sink.take(100_100);
    let after = |at: &Timestamp| at.duration_since(opened).unsigned_abs();
    report(
        "100,000 held: from opening to their starts",
        format!("first {:.1?}, last {:.2?}", after(&starts[0]), after(&starts[100_099])),
    );
    report("100,000 held: another schedule's lateness meanwhile", lateness(&other, 1));
}

pub fn stored_schedules() {
    let count = size("SCHEDULES", 1_000_000);
    let mut server = Server::start(TestDatabase::sqlite());
    let text = |number| {
        format!(
            "on: {{ schedule: {{ cron: '{} {} 29 2 *' }} }}\nsteps: [{{ run: 'true' }}]",
            number % 60,
            number % 24
        )
    };
    Seeder::fill(&mut server, |seeder| seeder.deploy("idle", count, Timestamp::now(), text));
    let (_, ready) = timed(|| server.restart());
    std::thread::sleep(Duration::from_secs(2));
    let before = server.cpu_ticks();
    std::thread::sleep(Duration::from_secs(10));
    let idle = (server.cpu_ticks() - before) as f64 / 10.0;
    report(
        &format!("{count} stored schedules"),
        format!(
            "ready in {ready:.0?}; idle: {} MiB, {idle:.1}% of a core",
            server.memory_mib("VmRSS")
        ),
    );
    burst("10,000 due at once among them", &mut server, 10_000, 1, ("", ""));
}

/// `SEXTON_BENCH_KEEP` names a folder to move the database to, for timing the dashboard on it.
pub fn long_history() {
    const SCHEDULES: usize = 10_000;
    let hours = size("RUNS", 10_000_000) / SCHEDULES;
    let mut server = Server::start(TestDatabase::sqlite());
    let hour = |ago: usize| {
        Timestamp::from_second(Timestamp::now().as_second() / 3600 * 3600).unwrap()
            - SignedDuration::from_hours(ago as i64)
    };
    let (first, last) = (hour(hours - 1), hour(0));
    let text = |number| {
        format!(
            "project: p{}\non: {{ schedule: {{ cron: '@hourly' }} }}\nsteps: [{{ run: 'true' }}]",
            number % 20
        )
    };
    Seeder::fill(&mut server, |seeder| {
        seeder.deploy("w", SCHEDULES, first - SignedDuration::from_secs(1), text);
        (0..hours).for_each(|hours| seeder.play(first + SignedDuration::from_hours(hours as i64)));
    });
    server.restart();
    let client = client();
    for path in [
        "/runs",
        "/runs?status=failed",
        "/runs?status=timed_out",
        "/runs?workflow=w5000",
        "/runs?workflow=w5000&status=failed",
        "/runs?project=p7",
        "/runs?project=none",
        "/runs?trigger=none",
        "/runs?search=w5000",
        "/workflows",
        "/triggers",
        "/overview",
        &format!("/workflows/w5000/why?at={last}"),
    ] {
        let url = format!("{}/api/v1{path}", server.url);
        report(
            &format!("{} runs: {path:.40}", hours * SCHEDULES),
            spread(20, || send(client.get(&url))),
        );
    }
    if let Some(kept) = std::env::var_os("SEXTON_BENCH_KEEP") {
        server.kill();
        std::fs::rename(server.folder.path().join(".sexton"), kept).unwrap();
    }
}
