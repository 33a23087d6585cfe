//! The largest artifact, into a server and out again.

use std::process::Command;
use std::time::Duration;

use sexton_store::testing::TestDatabase;

use crate::bursts::each_second;
use crate::seaweed::Seaweed;
use crate::server::Server;
use crate::{report, timed};

/// With this the pruner looks every second.
const QUICK_SWEEPS: &str = "[retention]\nruns = '30s'\n";

pub fn largest() {
    let start = |database, bucket: String| {
        Server::with(database, &[("sexton.toml", &(bucket + QUICK_SWEEPS))], &[])
    };
    measure("SQLite", &start(TestDatabase::sqlite(), String::new()));
    measure("PostgreSQL", &start(TestDatabase::postgres(), String::new()));
    let weed = Seaweed::start();
    measure("S3", &start(TestDatabase::sqlite(), weed.settings(Seaweed::SECRET)));
}

fn measure(place: &str, server: &Server) {
    let shell = |script: &str| {
        let mut command = Command::new("sh");
        assert!(
            command
                .args(["-c", script])
                .current_dir(server.folder.path())
                .status()
                .unwrap()
                .success()
        );
    };
    shell("head -c 1G /dev/urandom > large; sync");
    server.deploy("w", "steps: [{ run: 'ln ~/large .', artifacts: large }]");
    let other = each_second(server);
    let lateness = |span: Duration| {
        let slots = other.take(span.as_secs().max(1) as usize);
        let late = slots.iter().map(|at| Duration::from_nanos(at.subsec_nanosecond() as u64));
        format!("{span:.1?}; another schedule {:.1?} late at worst", late.max().unwrap_or_default())
    };
    let until = |is_done: &dyn Fn() -> bool| {
        while !is_done() {
            std::thread::sleep(Duration::from_millis(100));
        }
    };

    lateness(Duration::from_secs(2));
    let before = server.memory_mib("VmHWM");
    let run = server.submit("w");
    let has_ended = || !server.get(&format!("/runs/{run}"))["ended_at"].is_null();
    report(&format!("a 1 GiB artifact into {place}"), lateness(timed(|| until(&has_ended)).1));
    server.run_when(run, "succeeded");
    let fetch = || server.sexton(&["artifacts", &run.to_string(), "--to", "out"]);
    let (done, fetched) = timed(fetch);
    assert_eq!(done.code, 0, "{done:?}");
    report("  out again", lateness(fetched));
    // Or the disk would write the client's copy while the deletion is measured.
    shell("cmp large out/large && rm out/large && sync");
    lateness(Duration::from_secs(1));

    let (file, store) = (server.file(), server.store());
    server.ok("DELETE", "/workflows/w", "");
    let is_gone = || {
        let left = store.read(|db| db.one("SELECT 1 FROM contents LIMIT 1", &[], |_| Ok(())));
        left.unwrap().is_none() && !file.metadata().is_ok_and(|file| file.len() > 100 << 20)
    };
    report("  deleted, and its space given back", lateness(timed(|| until(&is_gone)).1));
    report(
        "  the server's peak memory",
        format!("{} MiB; {before} MiB before the run", server.memory_mib("VmHWM")),
    );
}
