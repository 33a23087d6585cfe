//! Many workflows in one deploy, which is all or nothing.

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::Done;
use crate::projects::Holder;
use crate::server::{Server, TOKEN, eventually};
use crate::stand_in::StandIn;

on_both_databases!(
    workflows_join_each_other_in_any_order_and_last_through_a_restart,
    one_refusal_leaves_everything_as_it_was,
    only_the_end_result_must_be_free_of_loops,
    each_workflow_needs_the_role_in_its_own_project,
    deploys_at_the_same_time_do_not_mix,
    the_command_deploys_and_prunes_all_or_nothing,
    a_preview_judges_each_text_and_stores_nothing,
    a_preview_shows_nothing_of_another_project,
    files_that_workflows_share_are_sent_once_and_their_changes_named,
);

fn text(keys: &str) -> String {
    format!("{keys}\nsteps: [{{wait: 1ms}}]")
}

fn batch(workflows: &[(&str, &str)]) -> Value {
    let workflows =
        workflows.iter().map(|(name, keys)| json!({"name": name, "source": text(keys)}));
    json!({ "workflows": Vec::from_iter(workflows) })
}

fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

fn versions(server: &Server) -> Value {
    let all = server.get("/workflows");
    let pair = |it: &Value| (it["name"].as_str().unwrap().to_owned(), it["version"].clone());
    all["items"].as_array().unwrap().iter().map(pair).collect()
}

fn workflows_join_each_other_in_any_order_and_last_through_a_restart(database: TestDatabase) {
    let mut server = Server::start(database);
    let mut all = [("join", "on: {after: {all: [a, b]}}"), ("a", ""), ("b", "")];
    let receipt = server.ok("POST", "/deploys", batch(&all));
    assert_eq!(each(&receipt["workflows"], "name"), json!(["join", "a", "b"]));
    server.restart();
    all[1].1 = "description: changed";
    let receipt = server.ok("POST", "/deploys", batch(&all));
    assert_eq!(each(&receipt["workflows"], "version"), json!([1, 2, 1]));
    let history = server.get("/workflows/a/versions");
    assert_eq!(each(&history["items"], "deployed_by"), json!(["token:admin", "token:admin"]));
    assert_eq!(server.get("/workflows/a/versions/1")["source"], text(""));
    for name in ["a", "b"] {
        server.submit(name);
    }
    eventually("the join", || server.runs("workflow=join&status=succeeded").pop());

    let mut drafts = batch(&[("b", "description: later"), ("c", "")]);
    (drafts["draft"], drafts["undeploy"]) = (true.into(), json!(["join"]));
    server.ok("POST", "/deploys", drafts);
    assert_eq!(versions(&server), json!({"a": 2, "b": 1, "c": null, "join": null}));
    server.ok("POST", "/deploys", batch(&[("b", "description: later")]));
    assert_eq!(each(&server.get("/workflows/b/versions")["items"], "version"), json!([2, 1]));
    assert_eq!(server.ok("POST", "/deploys", "{}"), json!({"workflows": []}));
}

fn one_refusal_leaves_everything_as_it_was(database: TestDatabase) {
    let server = Server::start(database);
    server.deploy("old", &text("on: {schedule: {cron: '0 0 1 1 *'}}"));
    let before = (server.get("/workflows"), server.get("/audit"));
    for (name, keys, undeploy, status, path) in [
        ("bad", "on: {schedule: {cron: never}}", "", 422, "workflows[2].on.schedule.cron"),
        ("bad", "on: {after: {all: [new, lost]}}", "", 422, "workflows[2].on.after"),
        ("bad", "name: other", "", 422, "workflows[2].name"),
        ("new", "", "", 422, "workflows[2]"),
        ("fine", "", "new", 422, "undeploy[0]"),
        ("fine", "", "lost", 404, "undeploy[0]"),
    ] {
        let mut request = batch(&[("old", ""), ("new", ""), (name, keys)]);
        request["undeploy"] = Vec::from_iter(undeploy.split_whitespace()).into();
        let (answered, refusal) = server.call("POST", "/deploys", request);
        assert_eq!((answered, each(&refusal["errors"], "path")), (status, json!([path])));
        assert_eq!((server.get("/workflows"), server.get("/audit")), before);
    }
    assert_eq!(server.rows("definitions"), 1);
    assert_eq!(server.rows("workflows"), 1);
    // No copy in memory has kept what was rolled back.
    assert_eq!(server.run_when(server.submit("old"), "succeeded")["version"], 1);

    let too_many = json!({ "undeploy": vec!["a"; 20_001] });
    assert_eq!(server.call("POST", "/deploys", too_many).0, 413);
}

fn only_the_end_result_must_be_free_of_loops(database: TestDatabase) {
    let server = Server::start(database);
    let [after_a, after_b, after_c] =
        ["a", "b", "c"].map(|name| format!("on: {{after: {{workflow: {name}}}}}"));
    server.ok("POST", "/deploys", batch(&[("a", ""), ("b", &after_a)]));
    server.ok("POST", "/deploys", batch(&[("a", &after_b), ("b", "")]));
    let closing = batch(&[("d", ""), ("b", &after_c), ("c", &after_a)]);
    let (status, refusal) = server.call("POST", "/deploys", closing);
    assert_eq!((status, each(&refusal["errors"], "code")), (422, json!(["cycle"])));
    assert_eq!(refusal["errors"][0]["path"], "workflows[1].on.after");
    assert_eq!(versions(&server), json!({"a": 2, "b": 2}));
    server.submit("b");
    eventually("the follower", || server.runs("workflow=a&status=succeeded").pop());
}

fn each_workflow_needs_the_role_in_its_own_project(database: TestDatabase) {
    let server = Server::start(database);
    server.deploy("payroll", &text("project: hr\nconcurrency_group: bank"));
    server.deploy("report", &text("project: ops"));
    let grants = json!({"ai": "editor", "ml": "editor", "ops": "viewer"});
    let editor = Holder::of(&server, "ci", grants);
    for (name, keys, undeploy, status) in [
        ("spy", "project: hr", "", 404),
        ("report", "project: ops", "", 403),
        ("payroll", "project: ai", "", 409),
        ("spy", "project: ai\non: {after: {workflow: payroll}}", "", 422),
        ("spy", "project: ai\nconcurrency_group: bank", "", 422),
        ("tune", "project: ml", "payroll", 404),
        ("tune", "project: ml", "report", 403),
        ("tune", "project: ml\non: {after: {workflow: train}}", "", 200),
    ] {
        assert_eq!(versions(&server), json!({"payroll": 1, "report": 1}));
        let mut request = batch(&[("train", "project: ai"), (name, keys)]);
        request["undeploy"] = Vec::from_iter(undeploy.split_whitespace()).into();
        assert_eq!(editor.call("POST", "/deploys", request).0, status, "{name}: {keys}");
    }
    let mut moving = batch(&[("train", "project: ml")]);
    assert_eq!(editor.call("POST", "/deploys", &moving).0, 409);
    moving["move"] = true.into();
    assert_eq!(editor.call("POST", "/deploys", &moving).0, 200);
    assert_eq!(server.get("/workflows/train")["confined"], true);

    let viewer = Holder::with(&server, "ai", "viewer");
    assert_eq!(viewer.call("POST", "/deploys", "{}").0, 403);
    let audit = viewer.call("GET", "/audit?subject=workflows", "").1;
    assert_eq!(each(&audit["items"], "subject"), json!(["/workflows/train"]));
}

fn deploys_at_the_same_time_do_not_mix(database: TestDatabase) {
    let server = Server::start(database);
    let names = Vec::from_iter((0..300).map(|number| format!("w{number}")));
    let deploy = |team: usize| {
        let keys = format!("description: team {team}");
        let request = batch(&Vec::from_iter(names.iter().map(|name| (&**name, &*keys))));
        let versions = each(&server.ok("POST", "/deploys", request)["workflows"], "version");
        assert_eq!(versions, json!(vec![&versions[0]; names.len()]));
    };
    std::thread::scope(|scope| (0..4).for_each(|team| drop(scope.spawn(move || deploy(team)))));
    assert_eq!(server.get("/workflows/w299")["version"], 4);
}

fn the_command_deploys_and_prunes_all_or_nothing(database: TestDatabase) {
    let (plain, follower) = (text(""), text("on: {after: {workflow: kept}}"));
    let server =
        Server::with(database, &[("repo/a.yaml", &plain), ("repo/b.yaml", &follower)], &[]);
    server.deploy("gone", &plain);
    server.deploy("kept", &text("project: other\non: {after: {workflow: b}}"));
    let refused = server.exits(1, "deploy repo --prune default --yes").stderr;
    assert!(refused.contains("nothing was deployed: b: on.after: these would"), "{refused}");
    let outcome = server.exits(1, "deploy repo --prune default --yes --json").stdout;
    let errors = each(&serde_json::from_str::<Value>(&outcome).unwrap()["workflows"], "error");
    assert!(errors[1].as_str().unwrap().contains("for ever"), "{errors}");
    assert_eq!([&errors[0], &errors[2]], ["the deploy failed"; 2]);
    assert_eq!(versions(&server), json!({"gone": 1, "kept": 1}));

    server.folder.write("repo/b.yaml", &plain);
    server.exits(0, "deploy repo --prune default --yes");
    assert_eq!(versions(&server), json!({"a": 1, "b": 1, "gone": null, "kept": 1}));
}

/// The value at a JSON pointer in each workflow of a reply, or null.
fn each_at(reply: &Value, pointer: &str) -> Value {
    let all = reply["workflows"].as_array().unwrap().iter();
    all.map(|it| it.pointer(pointer).cloned().unwrap_or_default()).collect()
}

fn a_preview_judges_each_text_and_stores_nothing(database: TestDatabase) {
    let server = Server::start(database);
    let [nine, ten] = [9, 10].map(|hour| format!("on: {{schedule: {{cron: '0 {hour} 1 1 *'}}}}"));
    let hours = |day: &str| format!("{{time_zone: UTC, regular_hours: ['{day} 09:00-17:00']}}");
    let monday = format!("run_window: {}", hours("mon"));
    for name in ["same", "retimed", "drafted", "retired"] {
        server.deploy(name, &text(&nine));
    }
    server.ok("PUT", "/workflows/drafted", text(&ten));
    server.ok("POST", "/workflows/retired/undeploy", "");
    server.ok("PUT", "/workflows/retired", text(&ten));
    for name in ["open", "narrowed"] {
        server.deploy(name, &text(&monday));
    }
    server.ok("PUT", "/workflows/narrowed/run-window", hours("tue"));
    server.deploy("moved", &text("project: hr"));
    server.deploy("attached", &text(""));
    server.ok("PUT", "/workflows/attached/triggers/yearly", "{ once: 2049-01-01 }");
    let before = (server.get("/workflows"), server.get("/audit"));

    let all = [
        ("same", &*nine, json!(["unchanged", "unchanged"])),
        ("retimed", &*ten, json!(["changed", "changed"])),
        ("drafted", &*ten, json!(["changed", "unchanged"])),
        ("retired", &*ten, json!(["changed", "unchanged"])),
        ("open", &*monday, json!(["unchanged", "unchanged"])),
        ("narrowed", &*monday, json!(["changed", "changed"])),
        ("moved", "", json!(["changed", "changed"])),
        ("join", "on: {after: {all: [same, lost]}}", json!(["new", "new"])),
        ("bad", "on: {schedule: {cron: never}}", json!([null, null])),
        ("attached", "on: {schedule: {id: yearly, cron: '0 9 1 1 *'}}", json!([null, "changed"])),
    ];
    let mut request = batch(&all.each_ref().map(|(name, keys, _)| (*name, *keys)));
    request["upcoming"] = true.into();
    let deployed = server.ok("POST", "/preview/deploys", &request);
    request["draft"] = true.into();
    let drafted = server.ok("POST", "/preview/deploys", &request);
    let effects = [&deployed, &drafted].map(|reply| each_at(reply, "/comparison/effect"));
    for (at, (name, keys, expected)) in all.iter().enumerate() {
        assert_eq!(json!([effects[0][at], effects[1][at]]), *expected, "{name}");
        let comparison = &deployed["workflows"][at]["comparison"];
        assert_eq!(comparison["changes_window"] == true, *name == "narrowed", "{name}");
        assert_eq!(comparison["moves_from"] == "hr", *name == "moved", "{name}");
        let alone = match expected[0].as_str() {
            Some("new" | "changed") => {
                server.ok("POST", &format!("/workflows/{name}/deploy-preview"), text(keys))
            }
            _ => Value::Null,
        };
        for field in ["slots", "upcoming", "triggers"] {
            assert_eq!(comparison["changes"][field], alone[field], "{name}: {field}");
        }
    }
    let found = &deployed["workflows"];
    assert_eq!(found[1]["comparison"]["changes"]["upcoming"].as_array().unwrap().len(), 5);
    assert_eq!(found[7]["unknown_joins"], json!(["lost"]));
    assert_eq!(found[8]["check"]["errors"][0]["path"], "on.schedule.cron");
    assert_eq!(found[9]["refusal"]["status"], 409);
    assert_eq!(each_at(&drafted, "/comparison/changes"), json!(vec![Value::Null; all.len()]));
    assert_eq!((server.get("/workflows"), server.get("/audit")), before);

    let too_many = json!({ "workflows": vec![json!({ "source": "" }); 2_501] });
    assert_eq!(server.call("POST", "/preview/deploys", too_many).0, 413);
}

fn a_preview_shows_nothing_of_another_project(database: TestDatabase) {
    let files = [("own.yaml", &*text("project: ai")), ("foreign.yaml", &*text("project: hr"))];
    let server = Server::with(database, &files, &[]);
    let viewer = Holder::with(&server, "ai", "viewer");
    let request = batch(&[
        ("payroll", "project: ai"),
        ("payroll", "project: hr\npolicy: {alert: [nobody]}"),
        ("spy", "project: ai\non: {after: {all: [payroll, lost]}}"),
    ]);
    let ask = || {
        let reply = viewer.call("POST", "/preview/deploys", &request).1;
        let shown = ["/comparison/effect", "/refusal/status", "/unknown_joins", "/check/warnings"];
        shown.map(|pointer| each_at(&reply, pointer))
    };
    let before = ask();
    assert_eq!(before[..2], [json!(["new", null, "new"]), json!([null, 404, null])]);
    assert_eq!(before[3][1], json!([]));
    server.deploy("payroll", &text("project: hr"));
    assert_eq!(ask(), before);

    let dry_run = viewer.sexton(&["deploy", "own.yaml", "--dry-run"]);
    assert!(dry_run.code == 0 && dry_run.stdout.contains("1 new"), "{dry_run:?}");
    let refused = viewer.sexton(&["deploy", "own.yaml", "foreign.yaml", "--dry-run"]);
    assert!(refused.code == 1 && refused.stderr.contains("foreign: you have no"), "{refused:?}");
}

fn files_that_workflows_share_are_sent_once_and_their_changes_named(database: TestDatabase) {
    let server = Server::with(database, &[("repo/shared", "one"), ("repo/own", "own")], &[]);
    for (name, files) in [("a", "[shared]"), ("b", "[shared]"), ("c", "[shared, own]")] {
        server.folder.write(&format!("repo/{name}.yaml"), &text(&format!("files: {files}")));
    }
    server.exits(0, "deploy repo");
    // Two files, and two lists of them.
    assert_eq!(server.rows("contents"), 4);
    server.folder.write("repo/shared", "two");
    let changed = json!([{ "path": "shared", "action": "changed" }]);
    assert_eq!(each_at(&server.json("deploy repo"), "/files"), json!(vec![changed; 3]));
    assert_eq!(versions(&server), json!({"a": 2, "b": 2, "c": 2}));
}

#[test]
fn the_command_makes_a_few_requests_for_thousands_of_files() {
    let server = Server::with(TestDatabase::sqlite(), &[("repo/data", "")], &[]);
    server.deploy("upstream", &text(""));
    server.folder.write("repo/carrier.yaml", &text("files: [data]"));
    server.exits(0, "deploy repo");
    for number in 0..2_600 {
        server.folder.write(&format!("repo/w{number:04}.yaml"), &text(""));
    }
    server.folder.write("repo/z.yaml", &text("on: {after: {all: [upstream, w0000]}}"));

    let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]);
    let (client, url) = (client.timeout(None).build().unwrap(), server.url.clone());
    let relay = StandIn::with(move |sent| {
        let request = client.post(format!("{url}{}", sent.path)).bearer_auth(TOKEN);
        Some(("200 OK", request.json(&sent.body).send().unwrap().text().unwrap()))
    });
    let mut command = server.command(&["deploy", "repo"]);
    let done = Done::of(command.env("SEXTON_URL", &relay.url).env("SEXTON_TOKEN", TOKEN));
    assert!(done.stdout.ends_with("Deployed: 2601 new, 1 unchanged.\n"), "{}", done.stderr);
    let paths = Vec::from_iter(relay.sent().into_iter().map(|sent| sent.path));
    assert_eq!(paths, ["/api/v1/preview/deploys", "/api/v1/preview/deploys", "/api/v1/deploys"]);
    assert_eq!(server.get("/workflows/w2599/versions/1")["source"], text(""));

    server.folder.write("repo/w2599.yaml", "steps: [{ rnu: x }]");
    let refused = server.exits(1, "deploy repo --json").json();
    assert_eq!(refused["errors"][0]["file"], "repo/w2599.yaml");
}
