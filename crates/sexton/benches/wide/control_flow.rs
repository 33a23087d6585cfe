//! Times a step with very many items, and very many runs that wait.

use std::time::Duration;

use sexton_store::testing::TestDatabase;

use crate::bursts::{each_second, lateness};
use crate::requests::{client, send};
use crate::seed::Seeder;
use crate::server::{Server, eventually};
use crate::sink::Sink;
use crate::{DATABASES, median_of_three, report, spread, timed};

/// Makes one request for each item. Returns the figures, and how long the run took.
fn fan_out(database: TestDatabase, count: usize, at_once: usize) -> (String, Duration) {
    let (server, sink) = (Server::start(database), Sink::start());
    let request = format!("http: {{ url: '{}/{{{{ item }}}}' }}", sink.url);
    let list = format!("for_each: '{{{{ range({count}) }}}}', max_parallel: {at_once}");
    server.deploy("w", &format!("steps: [{{ {list}, {request} }}]"));
    let other = each_second(&server);
    let (_, took) = timed(|| {
        let run = server.submit("w");
        sink.take(count);
        server.run_when(run, "succeeded")
    });
    let (peak, late) = (server.memory_mib("VmHWM"), lateness(&other, 1));
    (format!("{took:.2?}; peak {peak} MiB; another schedule's lateness: {late}"), took)
}

pub fn items() {
    for (name, database) in DATABASES {
        for (count, at_once) in [(10_000, 256), (10_000, 64), (100_000, 64)] {
            let (figures, _) = median_of_three(|| fan_out(database(), count, at_once));
            report(&format!("{count} `http` items, {at_once} at once, on {name}"), figures);
        }
    }
}

pub fn waiting_runs() {
    const COUNT: usize = 100_000;
    let mut server = Server::start(TestDatabase::sqlite());
    server.deploy("w", "steps: [{ wait: { for: 24h } }, { run: 'true' }]");
    Seeder::fill(&mut server, |seeder| seeder.submit("w", COUNT));
    let (_, took) = timed(|| {
        server.restart();
        let last = || server.get(&format!("/runs/{COUNT}"));
        eventually("the last run to wait", || last()["steps"][0].get("wait").map(drop));
    });
    std::thread::sleep(Duration::from_secs(2));
    let (idle, peak) = (server.cpu_percent(10), server.memory_mib("VmHWM"));
    report(
        "100,000 runs that wait",
        format!("all wait after {took:.1?}; peak {peak} MiB; {idle:.1}% of a core"),
    );
    let (client, url) = (client(), format!("{}/api/v1", server.url));
    let one_more = || send(client.post(format!("{url}/workflows/w/runs")));
    report("100,000 that wait: one more", spread(100, one_more));
    report("100,000 that wait: a schedule's lateness", lateness(&each_second(&server), 10));
}
