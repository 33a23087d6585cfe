//! `vars` and `env` in templates.

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::Folder;
use crate::server::Server;

on_both_databases!(a_step_reads_its_projects_variable_or_else_the_installations);

const SHOW: &str =
    r#"steps: [{ command: [echo, "{{ vars.HOST }} {{ vars.PORT | default(80) }}"] }]"#;

fn shown(server: &Server, workflow: &str) -> Value {
    server.run_when(server.submit(workflow), "succeeded")["executions"][0]["output"].clone()
}

fn a_step_reads_its_projects_variable_or_else_the_installations(database: TestDatabase) {
    let mut server = Server::start(database);
    server.deploy("plain", SHOW);
    server.deploy("books", &format!("project: finance\n{SHOW}"));
    let failed = server.run_when(server.submit("plain"), "failed");
    let message = failed["message"].as_str().unwrap();
    assert!(message.contains("`vars.HOST` is not set: use `sexton vars set`"), "{message}");

    server.exits(0, "vars set HOST ledger --project finance");
    server.exits(0, "vars set HOST db");
    assert_eq!([shown(&server, "plain"), shown(&server, "books")], ["db 80", "ledger 80"]);
    server.ok("PUT", "/vars/PORT", json!({ "value": "5432" }));
    server.restart();
    assert_eq!(shown(&server, "books"), "ledger 5432");
    assert_eq!(server.exits(0, "vars get PORT --project finance").stdout, "5432\n");
    assert!(server.exits(0, "vars").stdout.contains("ledger"));

    server.exits(0, "vars delete HOST --project finance --yes");
    assert_eq!(shown(&server, "books"), "db 5432");
    let again = server.exits(1, "vars delete HOST --project finance --yes").stderr;
    assert!(again.contains("the project `finance` has no variable `HOST`"), "{again}");
    let audit = server.items("/audit");
    let actions = audit.iter().filter(|entry| entry["subject"] == "/vars/HOST?project=finance");
    let actions = Vec::from_iter(actions.map(|entry| &entry["action"]));
    assert_eq!(actions, ["DELETE /vars/{name}", "PUT /vars/{name}"]);

    for (name, value) in [("A%20B", "x"), ("BIG", &"x".repeat(65_537)), ("NUL", "\0")] {
        let path = format!("/vars/{name}");
        assert_eq!(server.call("PUT", &path, json!({ "value": value })).0, 422, "{name}");
    }
}

#[test]
fn a_change_on_one_node_reaches_the_next_step_on_another() {
    let api = Server::node(TestDatabase::postgres(), &[], &["--role=api"]);
    let _worker = Server::node(api.database.shared(), &[], &["--role=worker"]);
    api.deploy("w", SHOW);
    for host in ["a", "b"] {
        api.ok("PUT", "/vars/HOST", json!({ "value": host }));
        assert_eq!(shown(&api, "w"), format!("{host} 80"));
    }
}

#[test]
fn without_a_server_variables_come_from_flags_unless_it_is_asked() {
    let server = Server::with(TestDatabase::sqlite(), &[("w.yaml", SHOW)], &[]);
    server.exits(0, "vars set HOST db");
    server.exits(0, "vars set PORT 1");
    for (flags, expected) in [("--var HOST=a=b", "a=b 80"), ("--server --var PORT=2", "db 2")] {
        assert_eq!(server.json(&format!("run w.yaml {flags}"))["outputs"]["step-1"], expected);
    }
    assert!(server.exits(2, "run w.yaml --var HOST").stderr.contains("expected NAME=VALUE"));
}

#[test]
fn env_has_what_a_command_would_inherit_and_nothing_else() {
    let flow = r#"
env: { PATH: "/opt/bin:{{ env.PATH }}" }
steps:
  - { id: a, run: 'echo "$PATH $SEEN"', env: { SEEN: "{{ env.PASSED }} {{ env.OTHER is defined }}" } }
  - { id: b, if: "env.OTHER == 'x'", run: "true" }"#;
    let folder = Folder::with(&[("w.yaml", flow), ("sexton.toml", "pass_env = ['PASSED']")]);
    let mut command = folder.command(&["run", "w.yaml", "--json"]);
    command.envs([("PATH", "/usr/bin:/bin"), ("PASSED", "yes"), ("OTHER", "x")]);
    let ran = crate::Done::of(&mut command).json();
    assert_eq!(ran["outputs"]["a"], "/opt/bin:/usr/bin:/bin yes false");
    assert!(ran["message"].as_str().unwrap().contains("`env.OTHER` is not set"), "{ran}");
}

#[test]
fn a_script_may_hold_another_tools_vars_with_a_warning() {
    let folder = Folder::with(&[("w.yaml", "steps: [{ run: 'echo \"{{ vars.A }}\"' }]")]);
    let checked = folder.sexton(&["check", "w.yaml", "--json"]).json();
    assert_eq!(checked["errors"], json!([]));
    assert_eq!(checked["warnings"][0]["code"], "unexpanded_variable");
}
