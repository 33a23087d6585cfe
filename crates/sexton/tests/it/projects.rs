//! Roles in projects, moves, links between projects, and services that are kept to some.

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::{Server, eventually};

on_both_databases!(
    each_role_does_its_own_work_in_its_own_project,
    a_projects_admin_manages_its_secrets_variables_and_grants,
    a_workflow_moves_only_when_that_is_meant_and_allowed,
    a_link_reaches_no_further_than_whoever_saved_it,
    targets_and_providers_are_kept_to_their_projects,
    a_runner_is_shown_only_to_its_projects,
    the_runs_of_many_workflows_are_listed_in_order,
    a_digest_is_not_enough_to_get_another_projects_file,
);

/// A token with grants.
pub struct Holder<'a> {
    server: &'a Server,
    pub name: String,
    pub secret: String,
}

impl<'a> Holder<'a> {
    pub fn of(server: &'a Server, name: &str, grants: Value) -> Self {
        let made = server.ok("POST", "/tokens", json!({ "name": name, "grants": grants }));
        Self { server, name: name.into(), secret: made["secret"].as_str().unwrap().into() }
    }

    pub fn with(server: &'a Server, project: &str, role: &str) -> Self {
        Self::of(server, &format!("{project}-{role}"), json!({ project: role }))
    }

    pub fn call(&self, method: &str, path: &str, body: impl ToString) -> (u16, Value) {
        let request = self.server.anonymous(method, &format!("/api/v1{path}"));
        Server::answer(request.bearer_auth(&self.secret).body(body.to_string()))
    }

    pub fn deploy(&self, name: &str, text: impl ToString) -> (u16, Value) {
        self.call("PUT", &format!("/workflows/{name}?deploy=true"), text)
    }

    fn names(&self, path: &str, field: &str) -> Vec<Value> {
        let (status, list) = self.call("GET", path, "");
        assert_eq!(status, 200, "{path}: {list}");
        list["items"].as_array().unwrap().iter().map(|item| item[field].clone()).collect()
    }

    pub fn sexton(&self, arguments: &[&str]) -> crate::Done {
        let mut command = self.server.command(arguments);
        crate::Done::of(
            command.env("SEXTON_TOKEN", &self.secret).env("SEXTON_URL", &self.server.url),
        )
    }
}

/// A workflow that starts no command.
fn plain(project: &str, keys: &str) -> String {
    format!("project: {project}\n{keys}\nsteps: [{{wait: 1ms}}]")
}

fn each_role_does_its_own_work_in_its_own_project(database: TestDatabase) {
    let server = Server::start(database);
    server.deploy("train", &plain("ai", "policy: {confirm: true}"));
    server.deploy("payroll", &plain("hr", ""));
    let holders = ["viewer", "operator", "editor"].map(|role| Holder::with(&server, "ai", role));
    for (method, path, body, expected) in [
        ("GET", "/workflows/train", "", [200, 200, 200]),
        ("POST", "/workflows/train/runs", "", [403, 202, 202]),
        ("POST", "/workflows/train/pause", "", [403, 200, 200]),
        ("POST", "/projects/ai/pause", "", [403, 200, 200]),
        ("POST", "/runs/unpause", "", [403, 200, 200]),
        ("PUT", "/workflows/train", &plain("ai", ""), [403, 403, 200]),
        ("POST", "/workflows/train/triggers", "cron: 0 5 * * *", [403, 403, 200]),
        ("PUT", "/secrets/A?project=ai", r#"{"value":"1"}"#, [403, 403, 403]),
        ("POST", "/blackout-windows", "{name: a, weekdays: [fri]}", [403, 403, 403]),
        ("GET", "/calendars", "", [200, 200, 200]),
        ("GET", "/workflows/payroll", "", [404, 404, 404]),
        ("POST", "/workflows/payroll/runs", "", [404, 404, 404]),
        ("PUT", "/workflows/spy", &plain("hr", ""), [404, 404, 404]),
    ] {
        let statuses = holders.each_ref().map(|holder| holder.call(method, path, body).0);
        assert_eq!(statuses, expected, "{method} {path}");
    }
    let [viewer, operator, _] = &holders;
    assert_eq!(viewer.names("/workflows", "name"), ["train"]);
    assert_eq!(viewer.names("/runs", "workflow"), ["train", "train"]);
    assert!(viewer.names("/audit", "subject").iter().any(|it| it == "/projects/ai/pause"));

    // The higher of the two roles counts, and a repeat of a request is checked like the first.
    let both = json!({ "name": "both", "role": "viewer", "grants": { "ai": "operator" } });
    let secret = server.ok("POST", "/tokens", both)["secret"].as_str().unwrap().to_owned();
    let both = Holder { server: &server, name: "both".into(), secret };
    assert_eq!(both.names("/workflows", "name"), ["payroll", "train"]);
    assert_eq!(both.call("POST", "/workflows/payroll/runs", "").0, 403);
    let hidden = server.submit("payroll");
    let own = both.call("POST", "/workflows/train/runs", "").1["id"].clone();
    let canceled = operator.call("POST", "/runs/cancel", json!({ "ids": [own, hidden] })).1;
    assert_eq!(canceled["runs"][0]["id"], own);
    assert_eq!(canceled["refused"][0]["message"], format!("there is no run {hidden}"));
    let refused = both.call("POST", "/runs/rerun", json!({ "ids": [hidden] })).1;
    assert!(
        refused["refused"][0]["message"].as_str().unwrap().contains("role operator"),
        "{refused}"
    );
}

fn a_projects_admin_manages_its_secrets_variables_and_grants(database: TestDatabase) {
    let server = Server::start(database);
    let admin = Holder::with(&server, "ai", "admin");
    let value = json!({ "value": "1" });
    for kind in ["secrets", "vars"] {
        let put = |query| admin.call("PUT", &format!("/{kind}/A{query}"), &value).0;
        assert_eq!(["?project=ai", "?project=hr", ""].map(put), [200, 404, 403], "{kind}");
    }
    assert_eq!(admin.call("PUT", "/projects/ai", json!({ "trusted": true })).0, 403);
    let token = |rights: Value| admin.call("POST", "/tokens", rights).0;
    assert_eq!(token(json!({ "name": "wide", "role": "viewer" })), 403);
    assert_eq!(token(json!({ "name": "hr", "grants": { "ai": "viewer", "hr": "viewer" } })), 404);
    assert_eq!(token(json!({ "name": "nothing" })), 422);

    let made = admin.sexton(&["tokens", "create", "ci", "--role", "editor", "--project", "ai"]);
    let ci = Holder { server: &server, name: "ci".into(), secret: made.stdout.trim().into() };
    assert!(ci.sexton(&["whoami"]).stdout.contains("editor in ai"), "{made:?}");
    assert_eq!(server.sexton(&["people", "invite", "ops", "--project", "hr"]).code, 0);
    assert_eq!(admin.sexton(&["people", "role", "ops", "operator", "--project", "ai"]).code, 0);
    assert_eq!(
        server.get("/people")["items"][0]["grants"],
        json!({ "ai": "operator", "hr": "viewer" })
    );
    assert_eq!(admin.names("/projects/ai/grants", "holder"), ["ops", "token:ai-admin", "token:ci"]);

    // Another project's token is not theirs to change.
    Holder::of(&server, "payroll", json!({ "hr": "editor" }));
    let (grant, role) = ("/projects/ai/grants/token:payroll", json!({ "role": "viewer" }));
    assert_eq!(["PUT", "DELETE"].map(|method| admin.call(method, grant, &role).0), [404, 404]);
    server.ok("PUT", grant, role);
    assert_eq!(admin.call("DELETE", grant, "").0, 204);

    assert_eq!(ci.deploy("train", plain("ai", "")).0, 200);
    assert_eq!(admin.sexton(&["projects", "grant", "ai", "token:ci", "none"]).code, 0);
    assert_eq!(ci.call("GET", "/workflows/train", "").0, 404);
    assert!(ci.names("/workflows", "name").is_empty());
}

fn a_workflow_moves_only_when_that_is_meant_and_allowed(database: TestDatabase) {
    let files = [("workflows/watched.yaml", &*plain("ai", "")), ("report.yaml", &*plain("ai", ""))];
    let server = Server::with(database, &files, &[]);
    server.deploy("report", &plain("hr", ""));
    let project = |name: &str| server.get(&format!("/workflows/{name}"))["project"].clone();
    let ai = Holder::with(&server, "ai", "editor");
    let reader = Holder::of(&server, "reader", json!({ "ai": "editor", "hr": "viewer" }));
    let both = Holder::of(&server, "both", json!({ "ai": "editor", "hr": "editor" }));
    let moving = "/workflows/report?deploy=true&move=true";
    let (status, taken) = ai.call("PUT", moving, plain("ai", ""));
    assert!(status == 409 && !taken["detail"].as_str().unwrap().contains("hr"), "{taken}");
    assert_eq!(reader.call("PUT", moving, plain("ai", "")).0, 409);
    assert_eq!(server.call("PUT", "/workflows/report", plain("ai", "")).0, 409);
    let refused = both.sexton(&["deploy", "report.yaml"]);
    assert!(refused.code == 1 && refused.stderr.contains("--move"), "{refused:?}");
    let old_run = server.submit("report");
    server.run_when(old_run, "succeeded");
    assert_eq!(project("report"), "hr");
    assert_eq!(both.sexton(&["deploy", "report.yaml", "--move"]).code, 0);
    assert_eq!(project("report"), "ai");

    // Version 1 would read the secrets of hr.
    assert_eq!(ai.call("POST", "/workflows/report/deploy", json!({ "version": 1 })).0, 403);
    assert_eq!(ai.call("POST", &format!("/runs/{old_run}/rerun"), "").0, 403);

    server.folder.write("workflows/watched.yaml", &(plain("hr", "") + "\n"));
    eventually("the file to move its workflow", || (project("watched") == "hr").then_some(()));
    server.folder.write("workflows/report.yaml", &(plain("hr", "") + "\n"));
    let notice = eventually("a refusal", || server.get("/notifications")["items"].get(0).cloned());
    assert!(notice["body"].as_str().unwrap().contains("of the project `ai`"), "{notice}");
    assert_eq!(project("report"), "ai");
    assert!(ai.names("/notifications", "title").is_empty());
}

fn a_link_reaches_no_further_than_whoever_saved_it(database: TestDatabase) {
    let server = Server::start(database);
    server.deploy("payroll", &plain("hr", "concurrency_group: ledger"));
    let ai = Holder::with(&server, "ai", "editor");
    let reader = Holder::of(&server, "reader", json!({ "ai": "editor", "hr": "viewer" }));
    let runner = Holder::of(&server, "runner", json!({ "ai": "editor", "hr": "operator" }));
    let step = |step: &str| format!("project: ai\nsteps: [{step}]");
    for (name, text, expected) in [
        ("follows", plain("ai", "on: {after: {workflow: payroll}}"), [422, 200, 200]),
        ("waits", step("{wait: {workflows: [payroll]}}"), [422, 200, 200]),
        ("calls", step("{workflow: payroll}"), [422, 422, 200]),
        ("joins", plain("ai", "concurrency_group: ledger"), [422, 422, 200]),
    ] {
        let answers = [&ai, &reader, &runner].map(|holder| holder.deploy(name, &text));
        assert_eq!(answers.each_ref().map(|it| it.0), expected, "{name}: {answers:?}");
    }
    let attach = "/workflows/joins/triggers?kind=after";
    assert_eq!(ai.call("POST", attach, "workflow: payroll").0, 422);
    server.run_when(server.submit("calls"), "succeeded");
    eventually("the follower", || server.runs("workflow=follows").pop());

    // These name a workflow before it exists, so only their runs can be held to the boundary.
    for (name, text) in [
        ("early-follows", plain("ai", "on: {after: {workflow: later}}")),
        ("early-waits", step("{wait: {workflows: [later]}}")),
        ("early-calls", step("{workflow: later}")),
    ] {
        assert_eq!(ai.deploy(name, text).0, 200, "{name}");
    }
    server.deploy("later", &plain("hr", ""));
    server.deploy("witness", &plain("hr", "on: {after: {workflow: later}}"));
    server.run_when(server.submit("later"), "succeeded");
    eventually("the follower in hr", || server.runs("workflow=witness").pop());
    for name in ["early-waits", "early-calls"] {
        let run = server.run_when(server.submit(name), "failed");
        assert!(run["message"].as_str().unwrap().contains("no workflow named `later`"), "{run}");
    }
    assert_eq!(server.runs("workflow=later").len(), 1);
    assert!(server.runs("workflow=early-follows").is_empty());
    let plan = ai.call("GET", "/plan", "").1;
    assert!(plan["runs"].as_array().unwrap().iter().all(|run| run["project"] == "ai"), "{plan}");
}

fn targets_and_providers_are_kept_to_their_projects(database: TestDatabase) {
    let server = Server::start(database);
    let service = crate::stand_in::StandIn::answering("200 OK");
    let kept = json!(["hr"]);
    for name in ["named", "usual"] {
        let target = json!({ "kind": "webhook", "url": service.url, "projects": kept });
        server.ok("PUT", &format!("/targets/{name}"), target);
    }
    server.ok("PUT", "/targets/usual/default", "");
    let provider = json!({ "kind": "openai", "base_url": service.url, "projects": kept });
    server.ok("PUT", "/providers/private", provider);

    let calls = "{project: ai, policy: {dead_letter: [named]}, steps: [{llm: {model: private/m, prompt: hi}}]}";
    assert_eq!(server.deploy("train", calls)["warnings"][0]["code"], "unknown_target");
    let run = server.run_when(server.submit("train"), "failed");
    assert!(run["message"].as_str().unwrap().contains("there is no provider `private`"), "{run}");
    eventually("the messages to be turned away", || {
        let left = server.get("/messages")["items"].as_array().unwrap().clone();
        (left.len() == 1 && left[0]["target"] == "named" && left[0]["status"] == "refused")
            .then_some(())
    });
    assert!(service.sent().is_empty());

    server
        .deploy("payroll", "{project: hr, policy: {dead_letter: [named]}, steps: [{run: exit 1}]}");
    server.run_when(server.submit("payroll"), "failed");
    assert!(service.wait_for(2).iter().all(|sent| sent.body.to_string().contains("payroll")));
}

fn a_runner_is_shown_only_to_its_projects(database: TestDatabase) {
    let server = Server::start(database);
    let host = format!("unix://{}/engine", server.folder.path().display());
    let runner = json!({ "kind": "docker", "host": host, "projects": ["finance", "hr"] });
    server.ok("PUT", "/runners/private", &runner);
    let (ai, hr) = (Holder::with(&server, "ai", "admin"), Holder::with(&server, "hr", "admin"));
    assert_eq!(ai.names("/runners", "name"), ["docker"]);
    let seen = &hr.call("GET", "/runners", "").1["items"][1];
    assert_eq!((&seen["projects"], &seen["settings"]), (&json!(["hr"]), &json!({})));
    assert_eq!(hr.call("PUT", "/runners/private", runner).0, 403);

    for (holder, project, words) in
        [(ai, "ai", "there is no runner `private`"), (hr, "hr", "cannot reach the runner")]
    {
        let step = json!({ "runner": "private", "image": "report", "run": "true" });
        holder.deploy(project, json!({ "project": project, "steps": [step] }));
        let run = server.run_when(server.submit(project), "failed");
        assert!(run["message"].as_str().unwrap().contains(words), "{run}");
    }
}

/// So many workflows are not queried one by one.
fn the_runs_of_many_workflows_are_listed_in_order(database: TestDatabase) {
    let server = Server::start(database);
    let mut expected = Vec::new();
    for number in 0..60 {
        let (name, project) = (format!("w{number}"), ["ai", "ml", "hr"][number % 3]);
        server.deploy(&name, &plain(project, "policy: {confirm: true}"));
        expected.extend(Some(server.submit(&name)).filter(|_| project != "hr"));
    }
    expected.reverse();
    let viewer = Holder::of(&server, "viewer", json!({ "ai": "viewer", "ml": "viewer" }));
    for query in ["", "&status=awaiting_approval", "&search=w"] {
        assert_eq!(viewer.names(&format!("/runs?limit=100{query}"), "id"), expected);
        assert_eq!(viewer.names(&format!("/runs?limit=7{query}"), "id"), expected[..7]);
    }
    assert!(viewer.names("/runs?status=failed", "id").is_empty());
}

fn a_digest_is_not_enough_to_get_another_projects_file(database: TestDatabase) {
    let text = |project| format!("project: {project}\nfiles: [pay.csv]\nsteps: [{{wait: 1ms}}]");
    let files = [("payroll.yaml", &*text("hr")), ("train.yaml", &text("ai")), ("pay.csv", "1,2")];
    let server = Server::with(database, &files, &[]);
    let (hr, ai) = (Holder::with(&server, "hr", "editor"), Holder::with(&server, "ai", "editor"));
    let deployed = hr.sexton(&["deploy", "payroll.yaml"]);
    assert_eq!(deployed.code, 0, "{deployed:?}");
    let id = server.get("/workflows/payroll")["bundle"].as_str().unwrap().to_owned();
    let (status, list) = hr.call("GET", &format!("/bundles/{id}"), "");
    assert_eq!(status, 200);

    assert_eq!(ai.call("GET", &format!("/bundles/{id}"), "").0, 404);
    assert_eq!(
        ai.call("POST", "/bundles", &list).1["missing"],
        json!([list["files"][0]["sha256"]])
    );
    assert_eq!(ai.call("PUT", &format!("/workflows/train?bundle={id}"), text("ai")).0, 422);

    // Whoever has the same file sends it, and it then serves their colleagues too.
    assert_eq!(ai.sexton(&["deploy", "train.yaml"]).code, 0);
    let colleague = Holder::of(&server, "colleague", json!({ "ai": "editor" }));
    assert_eq!(colleague.call("POST", "/bundles", &list).1["bundle"], id);
}
