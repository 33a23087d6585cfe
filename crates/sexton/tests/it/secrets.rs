//! Secrets: who gets them, where they never show, and their key.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::Server;
use crate::stand_in::{Sent, StandIn};

on_both_databases!(a_step_gets_its_projects_secret_and_nothing_shows_it);

fn sending(url: &str, top: &str) -> String {
    format!("{top}\nsteps: [{{ http: {{ url: '{url}', json: '{{{{ secrets.KEY }}}}' }} }}]")
}

fn a_step_gets_its_projects_secret_and_nothing_shows_it(database: TestDatabase) {
    let (server, service) = (Server::start(database), StandIn::answering("200 OK"));
    server.ok("PUT", "/targets/ops", json!({ "kind": "webhook", "url": service.url }));
    server.set_secret("KEY", "for-everybody");
    server.ok("PUT", "/secrets/KEY?project=pay", json!({ "value": "for-payroll-alone" }));
    for (name, expected) in [("pay", "for-payroll-alone"), ("other", "for-everybody")] {
        server.deploy(name, &sending(&service.url, &format!("project: {name}")));
        server.run_when(server.submit(name), "succeeded");
        assert_eq!(service.sent().last().unwrap().body, expected);
    }

    let leaky = r#"
project: pay
policy: { dead_letter: ops }
steps:
  - { run: 'echo "$KEY" | tee kept', env: { KEY: "{{ secrets.KEY }}" } }
  - { run: "cat kept; cat kept >&2; exit 1" }
"#;
    server.deploy("leaky", leaky);
    let id = server.submit("leaky");
    let (run, logs) = (server.run_when(id, "failed"), server.get(&format!("/runs/{id}/logs")));
    assert_eq!(run["executions"][0]["output"], "***");
    let message = service.wait_for(3)[2].body.clone();
    assert!(message["data"]["body"].as_str().unwrap().contains("***"), "{message}");
    let lists = ["/secrets", "/notifications", "/audit"].map(|path| server.get(path));
    let mut shown = json!([run, logs, message, lists, server.log()]).to_string();
    for file in ["sexton.db", "sexton.db-wal"] {
        let stored = std::fs::read(server.folder.path().join(".sexton").join(file));
        shown += &String::from_utf8_lossy(&stored.unwrap_or_default());
    }
    assert!(!shown.contains("for-payroll-alone"));
}

#[test]
fn a_secret_urls_token_shows_nowhere_when_an_error_page_repeats_it() {
    let not_found = |sent: &Sent| Some(("404 Not Found", format!("Cannot GET {}", sent.path)));
    let (server, slack) = (Server::start(TestDatabase::sqlite()), StandIn::answering("200 OK"));
    let service = StandIn::with(not_found);
    server.ok("PUT", "/targets/ops", json!({ "kind": "slack", "url": slack.url }));
    server.set_secret("HOOK", &format!("{}/hooks/T0/HUSHa1b2c3?sig=HUSHd4e5", service.url));
    server.deploy("w", "policy: { alert: ops }\nsteps: [{ http: { url: '{{ secrets.HOOK }}' } }]");
    let run = server.run_when(server.submit("w"), "failed");
    assert!(run["message"].as_str().unwrap().ends_with("Cannot GET ***?***"), "{run}");
    let alert = slack.wait_for(1).remove(0).body;
    let shown = json!([run, alert, server.get("/notifications"), server.log()]).to_string();
    assert!(alert.to_string().contains("Cannot GET") && !shown.contains("HUSH"), "{shown}");

    let url = format!("{}/HUSH%20path?key=HUSH", service.url.replace("//", "//me:HUSH@"));
    server.ok("PUT", "/targets/gone", json!({ "kind": "slack", "url": url }));
    service.behave(|sent| {
        let (path, login) = (sent.path.replace("%20", " "), sent.header("authorization"));
        Some(("404 Not Found", format!("no {path} for {login}")))
    });
    let tested = server.sexton(&["targets", "test", "gone"]);
    assert!(format!("{tested:?}").contains("no ***?*** for Basic ***"), "{tested:?}");
}

#[test]
fn a_missing_secret_warns_on_saving_and_fails_only_the_step_that_needs_it() {
    let server = Server::start(TestDatabase::sqlite());
    let workflow = r#"
policy: { alert: nobody }
on: { webhook: { secret: HOOK } }
steps:
  - { run: "true", if: "false", env: { A: "{{ secrets.GONE }}" } }
  - { run: "true" }
  - { run: "true", env: { A: "{{ secrets.GONE }}" } }
"#;
    let places = |saved: Value| -> Vec<String> {
        let warnings = saved["warnings"].as_array().unwrap().iter();
        warnings.map(|it| format!("{} {}", it["code"], it["path"]).replace('"', "")).collect()
    };
    assert_eq!(
        places(server.deploy("w", workflow)),
        [
            "unknown_target policy.alert",
            "unknown_secret steps[0]",
            "unknown_secret on.webhook[0].secret"
        ]
    );
    let attached = server.ok("POST", "/workflows/w/triggers?kind=webhook", "secret: OTHER");
    assert_eq!(places(attached), ["unknown_secret secret"]);

    let run = server.run_when(server.submit("w"), "failed");
    let statuses: Vec<_> =
        run["steps"].as_array().unwrap().iter().map(|it| &it["status"]).collect();
    assert_eq!(statuses, ["skipped", "succeeded", "failed"]);
    assert!(run["message"].as_str().unwrap().contains("`sexton secrets set GONE`"), "{run}");
    server.set_secret("GONE", "here at last");
    server.run_when(server.submit("w"), "succeeded");
}

#[test]
fn the_command_line_takes_a_value_from_a_pipe_and_never_from_an_argument() {
    let (server, service) = (Server::start(TestDatabase::sqlite()), StandIn::answering("200 OK"));
    server.deploy("w", &sending(&service.url, ""));
    for (piped, expected) in [
        (&b"from echo\n"[..], "from echo"),
        (b"\xef\xbb\xbffrom Windows\r\n", "from Windows"),
        (b"\xff\xfeu\x001\x006\x00\r\x00\n\x00", "u16"),
        (b"-----BEGIN\nkey\n-----END\n", "-----BEGIN\nkey\n-----END\n"),
    ] {
        assert_eq!(server.piped(&["secrets", "set", "KEY"], piped).code, 0);
        server.run_when(server.submit("w"), "succeeded");
        assert_eq!(service.sent().last().unwrap().body, expected);
    }
    for arguments in [&["secrets", "set", "KEY", "hunter2"][..], &["secrets", "set", "KEY=hunter2"]]
    {
        let refused = server.piped(arguments, b"x");
        assert!(refused.code == 2 && !refused.stderr.contains("hunter2"), "{refused:?}");
    }
    for bad in [&b""[..], b"\n", b"a\0b", b"\xc3\x28", &[b'x'; 70_000]] {
        assert_ne!(server.piped(&["secrets", "set", "KEY"], bad).code, 0);
    }
    assert_eq!(server.sexton(&["secrets", "list", "--json"]).json()[0]["name"], "KEY");
    assert_eq!(server.sexton(&["secrets", "delete", "KEY", "--yes"]).code, 0);
    server.run_when(server.submit("w"), "failed");
}

#[test]
fn a_server_starts_only_with_a_key_that_opens_what_is_stored() {
    let (mut server, service) =
        (Server::start(TestDatabase::sqlite()), StandIn::answering("200 OK"));
    server.set_secret("KEY", "kept through it all");
    server.deploy("w", &sending(&service.url, ""));
    let first_key = server.folder.read(".sexton/secret-key");
    // Starts a server with a new key, and returns its log up to when it listens or exits.
    let change_key = |server: &mut Server, digit: &str, old: &str| {
        server.kill();
        std::fs::write(server.folder.path().join(".sexton/secret-key"), digit.repeat(64)).unwrap();
        let mut command = server.command(&["serve", "--listen", "127.0.0.1:0"]);
        command.env("SEXTON_SECRET_KEY_OLD", old).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let lines = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let said: String = lines.take_while(|line| !line.contains("is listening")).collect();
        process.kill().unwrap();
        process.wait().unwrap();
        said
    };
    assert!(change_key(&mut server, "x", "").contains("must hold 64 hex digits"));
    let said = change_key(&mut server, "1", "");
    assert!(said.contains("cannot decrypt the stored secret `KEY`"), "{said}");
    assert!(said.contains("Set SEXTON_SECRET_KEY to"), "{said}");

    change_key(&mut server, "1", &first_key);
    server.restart();
    server.run_when(server.submit("w"), "succeeded");
    assert_eq!(service.sent()[0].body, "kept through it all");

    assert!(change_key(&mut server, "2", "lost").contains("deleted the secret `KEY`"));
    server.restart();
    assert_eq!(server.items("/secrets").len(), 0);
}

#[test]
fn a_change_reaches_the_next_step_on_another_node() {
    let (server, service) = (Server::start(TestDatabase::postgres()), StandIn::answering("200 OK"));
    let twin = server.twin(None);
    server.deploy("w", &sending(&service.url, "runs_on: twin"));
    for value in ["the first", "the second"] {
        server.set_secret("KEY", value);
        twin.run_when(server.submit("w"), "succeeded");
        assert_eq!(service.sent().last().unwrap().body, value);
    }
}

#[test]
fn nothing_is_stored_while_the_nodes_keys_differ() {
    let server = Server::start(TestDatabase::postgres());
    let twin = server.twin(Some(&"7".repeat(64)));
    for node in [&server, &twin] {
        let (status, problem) = node.call("PUT", "/secrets/KEY", json!({ "value": "x" }));
        assert!(
            status == 409 && problem.to_string().contains("the same SEXTON_SECRET_KEY"),
            "{problem}"
        );
    }
}
