//! Times small requests on a server that stores very many schedules.

use std::time::Duration;

use jiff::Timestamp;
use sexton_store::testing::TestDatabase;

use crate::bursts::{PLAIN, each_second, lateness};
use crate::requests::{client, send};
use crate::seed::Seeder;
use crate::server::Server;
use crate::sink::Sink;
use crate::{median_of_three, report, size, spread, timed};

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
    Seeder::fill(&mut server, |seeder| seeder.submit("w", 100_000));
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
    for status in ["paused", "queued"] {
        let list = || send(client.get(format!("{url}/runs?status={status}")));
        report(&format!("100,000 held: a page of {status} runs"), spread(100, list));
    }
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
    let (_, ready) = median_of_three(|| timed(|| server.restart()));
    std::thread::sleep(Duration::from_secs(2));
    let idle = server.cpu_percent(10);
    report(
        &format!("{count} stored schedules"),
        format!(
            "ready in {ready:.0?}; idle: {} MiB, {idle:.1}% of a core",
            server.memory_mib("VmRSS")
        ),
    );
    for path in ["/workflows", "/workflows?search=none", "/triggers?kind=webhook", "/overview"] {
        let (client, url) = (client(), format!("{}/api/v1{path}", server.url));
        report(&format!("among them: {path}"), spread(10, || send(client.get(&url))));
    }
    report("10,000 due at once among them", median_of_three(|| PLAIN.measure(&mut server)).0);
    PLAIN.report("10,000 due at once, with no others");
}
