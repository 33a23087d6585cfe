//! Work that comes through the API and the watched folder.

use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder};
use sexton_store::testing::TestDatabase;

use crate::server::{Server, TOKEN, http_client};
use crate::sink::Sink;
use crate::{DATABASES, median_of_three, report, spread, timed, until_end};

/// A client that keeps its connection, as a program would.
pub fn client() -> Client {
    http_client().build().unwrap()
}

pub fn send(request: RequestBuilder) {
    request.bearer_auth(TOKEN).send().unwrap().error_for_status().unwrap().bytes().unwrap();
}

pub fn submissions() {
    const CLIENTS: usize = 16;
    const EACH: usize = 625;
    let (server, sink) = (Server::start(TestDatabase::sqlite()), Sink::start());
    server.ok("PUT", "/secrets/HOOK", serde_json::json!({ "value": TOKEN }));
    let hook =
        "on: { webhook: { id: in, secret: HOOK, verify: bearer, policy: { overlap: allow } } }";
    server.deploy("w", &format!("{hook}\nsteps: [{{ http: {{ url: '{}' }} }}]", sink.url));
    for (what, path) in
        [("submissions", "/api/v1/workflows/w/runs"), ("webhook deliveries", "/hooks/w/in")]
    {
        let url = &format!("{}{path}", server.url);
        let clients: Vec<_> = (0..CLIENTS).map(|_| client()).collect();
        let post = |client: &Client| (0..EACH).for_each(|_| send(client.post(url).body("{}")));
        let post_all = || {
            std::thread::scope(|scope| clients.iter().for_each(|it| drop(scope.spawn(|| post(it)))))
        };
        let ((), took) = median_of_three(|| (timed(post_all), sink.take(CLIENTS * EACH)).0);
        let alone = spread(200, || send(clients[0].post(url).body("{}")));
        sink.take(200);
        report(
            &format!("10,000 {what} from 16 clients"),
            format!("{:.0}/s; one alone: {alone}", (CLIENTS * EACH) as f64 / took.as_secs_f64()),
        );
    }
}

pub fn many_files() {
    let mut server = Server::with(TestDatabase::sqlite(), &[("workflows/.keep", "")], &[]);
    server.kill();
    for number in 0..10_000 {
        let text = format!(
            "on:\n  schedule:\n    cron: '{} 4 1 1 *'\nsteps:\n  - run: echo {number}\n",
            number % 60
        );
        std::fs::write(server.folder.path().join(format!("workflows/w{number}.yaml")), text)
            .unwrap();
    }
    let (first, again) = (timed(|| server.restart()).1, timed(|| server.restart()).1);
    report("ready with 10,000 watched files", format!("{first:.2?}; unchanged: {again:.2?}"));
}

/// 1,000 steps in layers of ten, each of which needs two of the layer before.
pub fn graph(action: &str) -> String {
    let step = |number: usize| {
        let needs = number
            .checked_sub(10)
            .map(|above| format!("s{above}, s{}", above / 10 * 10 + (above + 1) % 10));
        format!("  - {{ id: s{number}, needs: [{}], {action} }}\n", needs.unwrap_or_default())
    };
    format!("steps:\n{}", String::from_iter((0..1000).map(step)))
}

/// How long one run takes, from its recorded start to its recorded end.
fn one_run(server: &Server, workflow: &str) -> Duration {
    server.deploy("w", workflow);
    let measure = || {
        let id = server.submit("w");
        std::thread::sleep(Duration::from_secs(2));
        ((), until_end(&server.run_when(id, "succeeded"), "started_at"))
    };
    median_of_three(measure).1
}

pub fn long_graph() {
    let (server, sink) = (Server::start(TestDatabase::sqlite()), Sink::start());
    report(
        "one run of 1,000 HTTP steps",
        format!("{:.2?}", one_run(&server, &graph(&format!("http: {{ url: '{}' }}", sink.url)))),
    );
}

pub fn long_chain() {
    for (name, database) in DATABASES {
        let (server, sink) = (Server::start(database()), Sink::start());
        let step = format!("  - http: {{ url: '{}' }}\n", sink.url);
        let skipped = "  - { if: 'false', run: 'true' }\n";
        for (what, two) in [("", step.repeat(2)), (", every other skipped", step + skipped)] {
            let each = |count: u32| {
                one_run(&server, &format!("steps:\n{}", two.repeat(count as usize / 2))) / count
            };
            report(
                &format!("each HTTP step in a row{what}, on {name}"),
                format!("{:.0?} of 200; {:.0?} of 2,000", each(200), each(2000)),
            );
        }
    }
}

pub fn huge_output() {
    let server = Server::start(TestDatabase::sqlite());
    let took = one_run(&server, "steps: [{ run: 'head -c 1G < <(yes a line of a log)' }]");
    report(
        "a step that prints 1 GiB",
        format!("{took:.2?}; peak {} MiB", server.memory_mib("VmHWM")),
    );
}
