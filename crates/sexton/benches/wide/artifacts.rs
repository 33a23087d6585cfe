//! The largest artifact, into a server and out again.

use std::process::Command;
use std::time::Duration;

use sexton_store::testing::TestDatabase;

use crate::bursts::each_second;
use crate::seaweed::Seaweed;
use crate::server::Server;
use crate::{report, timed};

pub fn largest() {
    measure("SQLite", &Server::start(TestDatabase::sqlite()));
    measure("PostgreSQL", &Server::start(TestDatabase::postgres()));
    let weed = Seaweed::start();
    let settings = weed.settings(Seaweed::SECRET);
    measure("S3", &Server::with(TestDatabase::sqlite(), &[("sexton.toml", &settings)], &[]));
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
    shell("head -c 1G /dev/urandom > large; sync large");
    server.deploy("w", "steps: [{ run: 'ln ~/large .', artifacts: large }]");
    let other = each_second(server);

    let run = server.submit("w");
    let ((), stored) = timed(|| {
        while server.get(&format!("/runs/{run}"))["ended_at"].is_null() {
            std::thread::sleep(Duration::from_millis(50));
        }
    });
    server.run_when(run, "succeeded");
    let (done, fetched) = timed(|| server.sexton(&["artifacts", &run.to_string(), "--to", "out"]));
    assert_eq!(done.code, 0, "{done:?}");
    let slots = other.take((stored + fetched).as_secs() as usize);
    let latest = slots.iter().map(|at| Duration::from_nanos(at.subsec_nanosecond() as u64)).max();
    shell("cmp large out/large");

    report(
        &format!("a 1 GiB artifact in {place}"),
        format!(
            "in {stored:.1?}, out {fetched:.1?}, peak {} MiB; another schedule {:.1?} late at worst",
            server.memory_mib("VmHWM"),
            latest.unwrap_or_default()
        ),
    );
}
