//! What this machine lets the tests do.

use std::io::Write;
use std::os::unix::fs::MetadataExt;

pub fn is_root() -> bool {
    tempfile::tempfile().unwrap().metadata().unwrap().uid() == 0
}

/// Says why a test cannot run here. In `.ci/run` that is a failure.
#[track_caller]
pub fn skip(why: &str) {
    assert!(std::env::var_os("SEXTON_TEST_NO_SKIPS").is_none(), "{why}");
    // The test harness would swallow what `eprintln!` prints.
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {why}");
}
