//! Times a deploy of very many workflows, and how long it holds up another's runs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::requests::{client, send};
use crate::server::Server;
use crate::{DATABASES, report, size, timed};

fn text(number: usize, edition: usize) -> String {
    let on = match number % 10 {
        9 => format!("after: {{ all: [w{}, w{}] }}", number - 1, number - 2),
        _ => format!("schedule: {{ cron: '{} 4 1 1 *' }}", number % 60),
    };
    format!("on: {{ {on} }}\nsteps: [{{ run: 'echo {number} {edition}' }}]\n")
}

/// Does `work` while runs of another workflow are submitted. Returns the longest that one waited.
fn beside_submissions(server: &Server, work: impl FnOnce()) -> String {
    let (is_done, client) = (AtomicBool::new(false), client());
    let url = format!("{}/api/v1/workflows/other/runs", server.url);
    std::thread::scope(|scope| {
        let submitter = scope.spawn(|| {
            let mut longest = Duration::ZERO;
            while !is_done.load(Ordering::Relaxed) {
                longest = longest.max(timed(|| send(client.post(&url))).1);
                std::thread::sleep(Duration::from_millis(20));
            }
            longest
        });
        let ((), took) = timed(work);
        is_done.store(true, Ordering::Relaxed);
        format!("{took:.2?}; another's run waited {:.0?} at most", submitter.join().unwrap())
    })
}

pub fn all() {
    let count = size("WORKFLOWS", 10_000);
    for (name, database) in DATABASES {
        let (server, client) = (Server::start(database()), client());
        server.deploy("other", "steps: [{ wait: 1ms }]");
        for (what, edition) in [("new", 1), ("unchanged", 1), ("changed", 2)] {
            let workflows = (0..count)
                .map(|it| json!({ "name": format!("w{it}"), "source": text(it, edition) }));
            let body = json!({ "workflows": Vec::from_iter(workflows) }).to_string();
            let request = client.post(format!("{}/api/v1/deploys", server.url)).body(body);
            let figures = beside_submissions(&server, || send(request));
            report(&format!("deploying {count} {what} workflows, on {name}"), figures);
        }
        (0..count).for_each(|it| server.folder.write(&format!("repo/w{it}.yaml"), &text(it, 3)));
        let deploy =
            || assert!(server.command(&["deploy", "repo"]).output().unwrap().status.success());
        report(
            &format!("`sexton deploy` of {count} changed files, on {name}"),
            beside_submissions(&server, deploy),
        );
    }
}
