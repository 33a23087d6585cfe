//! Artifacts in S3-compatible storage.

use sexton_store::testing::TestDatabase;

use crate::Folder;
use crate::artifacts::noise;
use crate::seaweed::Seaweed;
use crate::server::{Server, eventually};
use crate::stand_in::StandIn;

const COPY: &str = "steps: [{ run: 'cp ~/large .; touch empty', artifacts: [large, empty] }]";
const QUICK_SWEEPS: &str = "[retention]\nruns = '30s'\n";

#[test]
fn artifacts_go_to_the_bucket_and_leave_it_with_their_run() {
    let weed = Seaweed::start();
    let large = noise(9 << 20);
    for database in [TestDatabase::sqlite(), TestDatabase::postgres()] {
        // What was stored before the bucket was set stays where it is.
        let mut server = Server::with(database, &[("sexton.toml", QUICK_SWEEPS)], &[]);
        std::fs::write(server.folder.path().join("large"), &large).unwrap();
        server.deploy("w", COPY);
        let before = server.submit("w");
        server.run_when(before, "succeeded");
        let parts = server.rows("content_parts");

        server.folder.write("sexton.toml", &(weed.settings("wrong") + QUICK_SWEEPS));
        server.restart();
        let refused = server.run_when(server.submit("w"), "failed")["message"].to_string();
        assert!(refused.contains("answered 403 SignatureDoesNotMatch"), "{refused}");

        server.folder.write("sexton.toml", &(weed.settings(Seaweed::SECRET) + QUICK_SWEEPS));
        server.restart();
        let after = server.submit("w");
        server.run_when(after, "succeeded");
        for run in [before, after] {
            assert!(
                server.artifact(run, "large") == large && server.artifact(run, "empty").is_empty()
            );
        }
        let keys = weed.keys();
        assert!(keys.len() == 3 && keys.iter().all(|key| key.starts_with("sexton/")), "{keys:?}");
        assert_eq!(server.rows("content_parts"), parts);

        server.ok("DELETE", "/workflows/w", "");
        eventually("the objects to go", || weed.keys().is_empty().then_some(()));
        assert!(!server.log().contains(Seaweed::SECRET));
    }
}

#[test]
fn a_step_waits_for_a_bucket_that_is_down_and_damage_is_never_served() {
    let bucket = StandIn::answering("503 Service Unavailable");
    let settings = format!(
        "[artifacts]\nendpoint = '{}'\nbucket = 'kept'\naccess_key_id = 'a'\nsecret_access_key = 'b'",
        bucket.url
    );
    let server = Server::with(TestDatabase::sqlite(), &[("sexton.toml", &settings)], &[]);
    server.deploy("w", "steps: [{ run: 'echo hi > a', artifacts: a }]");
    let run = server.submit("w");
    bucket.wait_for(5);
    bucket.answer("200 OK");
    assert_eq!(server.run_when(run, "succeeded")["executions"].as_array().unwrap().len(), 1);
    // The stand-in gives back something else than it was sent.
    let (status, answer) = server.call("GET", &format!("/runs/{run}/artifacts/a"), "");
    assert_eq!((status, &answer["detail"]), (500, &"the stored file has been damaged".into()));
}

#[test]
fn a_bucket_that_cannot_work_is_refused_at_the_start() {
    let keys = "access_key_id = 'a'\nsecret_access_key = 'b'";
    for (table, expected) in [
        (format!("endpoint = 'localhost:1'\nbucket = 'kept'\n{keys}"), "must start with http"),
        (format!("endpoint = 'http://127.0.0.1:1'\nbucket = 's3://kept'\n{keys}"), "no `s3://`"),
        (
            "endpoint = 'http://127.0.0.1:1'\nbucket = 'kept'\naccess_key_id = 'a'".into(),
            "give both",
        ),
    ] {
        let folder = Folder::with(&[("sexton.toml", &format!("[artifacts]\n{table}"))]);
        let done = folder.sexton(&["serve", "--listen", "127.0.0.1:0"]);
        assert!(done.code == 2 && done.stderr.contains(expected), "{done:?}");
    }
}
