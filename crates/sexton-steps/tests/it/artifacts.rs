use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::harness::{Rig, assert_failed, job, output, script};

#[tokio::test]
async fn the_server_reads_for_a_step_only_what_its_user_could() {
    if !nix::unistd::Uid::effective().is_root() {
        return eprintln!("SKIPPED: only root can run commands as another user");
    }
    let rig = Rig::with(|settings| settings.run_as = Some("nobody".into()));
    for (name, mode) in [("open", 0o644), ("closed", 0o600)] {
        fs::write(rig.folder.path().join(name), "").unwrap();
        fs::set_permissions(rig.folder.path().join(name), PermissionsExt::from_mode(mode)).unwrap();
    }
    let keep = |name| {
        let kind = json!({ "run": { "script": "echo done", "working_dir": rig.folder.path() } });
        job(json!({ "kind": kind, "artifacts": [name] }))
    };
    assert_eq!(output(rig.execute(keep("open")).await), "done");
    assert_failed(&rig.execute(keep("closed")).await, "artifacts", "may not read it");

    // A rerun's copy of the folder is that user's to change.
    rig.execute(script("mkdir a; echo one > a/b; chmod 600 a/b")).await;
    let mut rerun = script("echo two >> a/b; touch a/c d; cat a/b");
    (rerun.scope.run.id, rerun.continues) = (8, vec![7]);
    assert_eq!(output(rig.execute(rerun).await), "one\ntwo");
}
