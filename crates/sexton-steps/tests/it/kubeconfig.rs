//! How a runner reads its kubeconfig.

use std::fs;
use std::net::TcpListener;

use serde_json::json;
use sexton_steps::{Runner, RunnerKind, Runners};

#[tokio::test]
async fn a_relative_path_starts_at_the_file_that_has_it() {
    let [shared, own] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", listener.local_addr().unwrap());
    let cluster = json!({ "server": server, "insecure-skip-tls-verify": true });
    let clusters = json!({
        "current-context": "work",
        "contexts": [{ "name": "work", "context": { "cluster": "main", "user": "jobs" } }],
        "clusters": [{ "name": "main", "cluster": cluster }],
    });
    let users = json!({ "users": [{ "name": "jobs", "user": { "tokenFile": "token" } }] });
    fs::write(shared.path().join("config"), format!("{clusters:#}")).unwrap();
    fs::write(own.path().join("config"), format!("{users:#}")).unwrap();

    let paths = format!("{}/config:{}/config", shared.path().display(), own.path().display());
    let runner =
        Runner { kind: RunnerKind::Kubernetes, kubeconfig: Some(paths), ..Runner::default() };
    let runners = Runners::new("test", shared.path(), None);
    runners.update([("cluster".to_owned(), runner)].into());

    // The token's file is missing, so the message says where it was looked for.
    let problem = runners.check("cluster").await.unwrap_err();
    let expected = format!("cannot read {}/token", own.path().display());
    assert!(problem.cause.contains(&expected), "{problem}");
}
