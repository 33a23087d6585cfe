//! Items, waits, approvals, children and saved state, on a real server and from the command line.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::browser::Browser;
use crate::server::{Server, eventually};
use crate::stand_in::StandIn;
use crate::{Done, Folder};

on_both_databases!(
    a_rerun_executes_only_the_items_that_failed,
    each_item_has_an_idempotency_key_of_its_own,
    waits_for_a_file_and_a_probe_last_through_a_crash,
    an_approval_goes_by_people_and_groups,
    an_answer_applies_only_to_the_request_that_was_listed,
    a_child_gives_its_outputs_and_is_stopped_with_its_parent,
    saved_state_is_kept_by_date_and_can_be_set_and_cleared,
);

impl Server {
    /// Waits until one of a run's steps waits, and returns what for.
    #[track_caller]
    fn wait_of(&self, run: i64, step: usize) -> Value {
        eventually("the step to wait", || {
            let run = self.get(&format!("/runs/{run}"));
            assert!(run["ended"] == false, "{run}");
            run["steps"][step].get("wait").cloned()
        })
    }
}

fn a_rerun_executes_only_the_items_that_failed(database: TestDatabase) {
    let server = Server::start(database);
    let flow = r#"
steps:
  - { id: list, run: seq 300 }
  - id: load
    for_each: "{{ steps.list.output }}"
    max_parallel: 16
    env: { N: "{{ item }}" }
    run: echo $N >> ~/loads; echo $((N * 2)); test $((N % 100)) != 7 -o -e ~/mended
  - { id: sum, command: [echo, "{{ steps.load.output | map('int') | sum }}"] }
"#;
    server.deploy("w", flow);
    let first = server.submit("w");
    let counts = json!({ "total": 300, "pending": 0, "active": 0, "done": 297, "failed": 3 });
    let steps = server.run_when(first, "failed")["steps"].clone();
    assert_eq!((&steps[1]["items"], &steps[2]["status"]), (&counts, &json!("not_run")));
    let failed = server.json(&format!("runs {first} --items load --status failed"));
    let failed: Vec<_> = failed.as_array().unwrap().iter().map(|it| it["item"].clone()).collect();
    assert_eq!(failed, ["7", "107", "207"]);
    assert_eq!(server.exits(0, &format!("logs {first} --step load --item 106")).stdout, "214\n");
    assert!(server.exits(0, &format!("logs {first}")).stdout.contains("load[106] | 214\n"));

    server.folder.write("mended", "");
    let second = server.rerun(first, true);
    assert_eq!(server.last_output(second), "90300");
    assert_eq!(server.folder.read("loads").lines().count(), 303);
    assert!(server.exits(0, &format!("runs {second}")).stdout.contains("300 items: 300 done"));
}

fn each_item_has_an_idempotency_key_of_its_own(database: TestDatabase) {
    let (server, service) = (Server::start(database), StandIn::answering("500 Oops"));
    let request = format!("http: {{ method: POST, url: '{}/{{{{ item }}}}' }}", service.url);
    server.deploy("w", &format!("steps: [{{ for_each: [a, b], attempts: 2, {request} }}]"));
    server.run_when(server.submit("w"), "failed");
    let sent = service.sent();
    let pairs = BTreeSet::from_iter(sent.iter().map(|it| (it.header("idempotency-key"), &it.path)));
    let keys = BTreeSet::from_iter(pairs.iter().map(|(key, _)| key));
    assert_eq!((sent.len(), pairs.len(), keys.len()), (4, 2, 2));
}

fn waits_for_a_file_and_a_probe_last_through_a_crash(database: TestDatabase) {
    let mut server = Server::with(database, &[], &["--slots=1"]);
    let home = server.folder.path().display().to_string();
    let flow = format!(
        r#"
steps:
  - {{ id: file, wait: {{ file: "{home}/in/prices-{{{{ run.date }}}}*.csv", stable: 1s }} }}
  - {{ id: ready, wait: {{ probe: {{ run: cat ~/count }}, match: output > 1, every: 1s }} }}
  - command: [echo, "{{{{ steps.file.output | join(' ') }}}} {{{{ steps.ready.output }}}}"]
"#
    );
    server.deploy("w", &flow);
    server.deploy("other", "steps: [{ run: 'true' }]");
    let run = server.json("submit w --date 5.3.2027")["id"].as_i64().unwrap();
    assert_eq!(server.wait_of(run, 0)["kind"], "file");
    // The only worker is free meanwhile.
    server.run_when(server.submit("other"), "succeeded");
    server.restart();
    server.folder.write("in/prices-2027-03-04.csv", "");
    server.folder.write("in/prices-2027-03-05-a.csv", "");
    assert_eq!(server.wait_of(run, 1)["kind"], "probe");
    server.restart();
    server.folder.write("count", "2");
    assert_eq!(server.last_output(run), format!("{home}/in/prices-2027-03-05-a.csv 2"));
    let ids = |date: &str| server.json(&format!("runs w --date {date}")).as_array().unwrap().len();
    assert_eq!((ids("2027-03-05"), ids("2027-03-04")), (1, 0));
}

fn an_approval_goes_by_people_and_groups(database: TestDatabase) {
    let mut server = Server::start(database);
    let flow = r#"
steps:
  - id: ask
    approval:
      message: Pay <b>5</b>?
      by: ["group:treasury", "token:admin"]
      inputs: { reference: { type: string } }
  - command: [echo, "{{ steps.ask.output.by }}/{{ steps.ask.output.inputs.reference }}/{{ steps.ask.output.comment }}"]
"#;
    server.deploy("w", flow);
    let mut clerk = Browser::of(&server, "clerk", "editor");
    let asked = clerk.call("POST", "/workflows/w/runs", json!({})).1["id"].as_i64().unwrap();
    let other = server.submit("w");
    assert_eq!(server.wait_of(asked, 0)["approval"]["message"], "Pay <b>5</b>?");
    server.run_when(other, "awaiting_approval");
    let answer = json!({ "inputs": { "reference": "1" }, "comment": "fine" });
    let mut approve = |run| clerk.call("POST", &format!("/runs/{run}/approve"), answer.clone()).0;
    assert_eq!(approve(other), 403);
    server.exits(0, "people groups clerk Treasury");
    assert_eq!((approve(asked), approve(other), approve(other)), (403, 200, 409));
    assert_eq!(server.last_output(other), "clerk/1/fine");

    server.restart();
    assert!(server.exits(1, &format!("approve {asked}")).stderr.contains("reference"));
    server.exits(0, &format!("approve {asked} --input reference=007 --comment ok"));
    assert_eq!(server.last_output(asked), "token:admin/007/ok");

    let last = server.submit("w");
    server.run_when(last, "awaiting_approval");
    server.exits(0, &format!("reject {last} -m no"));
    assert_eq!(server.run_when(last, "rejected")["message"], "Rejected by token:admin: no");
}

fn an_answer_applies_only_to_the_request_that_was_listed(database: TestDatabase) {
    let server = Server::start(database);
    let flow = r#"
policy: { confirm: { by: [clerk, "token:admin"] } }
steps: [{ id: ask, for_each: [a, b, c], approval: { message: "Pay {{ item }}?", self: true } }]
"#;
    server.deploy("w", flow);
    let run = server.submit("w");
    let (list, approve) = (format!("/runs/{run}/approvals"), format!("/runs/{run}/approve"));
    let mut clerk = Browser::of(&server, "clerk", "editor");
    assert_eq!(server.items(&list)[0]["actions"], json!(["reject"]));
    let confirm = clerk.call("GET", &list, json!({})).1["items"][0].clone();
    assert_eq!(confirm["actions"], json!(["approve", "reject"]));
    let to = |it: &Value| json!({ "step": it["step"], "item": it["item"], "execution": it["execution"] });
    assert_eq!(clerk.call("POST", &approve, to(&confirm)).0, 200);

    let asked = eventually("the items", || Some(server.items(&list)).filter(|it| it.len() == 3));
    assert_eq!((&asked[1]["message"], &asked[1]["value"]), (&json!("Pay b?"), &json!("b")));
    let next = server.get(&format!("{list}?limit=2"))["next"].as_str().unwrap().to_owned();
    assert_eq!(server.get(&format!("{list}?cursor={next}"))["items"], json!([asked[2]]));
    let from = server.get(&format!("/runs/{run}/steps/ask/items?from=1&limit=1"));
    assert_eq!(from["items"][0]["item"], "b");
    server.ok("POST", &approve, to(&asked[0]));
    server.ok("POST", &approve, to(&asked[2]));
    // One request is left, and a late answer to `confirm` is not taken for it.
    assert_eq!(clerk.call("POST", &approve, to(&confirm)).0, 409);
    assert_eq!(server.items(&list), [asked[1].clone()]);
}

const PARENT: &str = r#"
steps:
  - { id: call, workflow: { name: child, inputs: { n: 20 } } }
  - command: [echo, "{{ steps.call.output.total }}"]
"#;
const CHILD: &str = r#"
inputs: { n: { type: integer } }
steps: [{ id: work, run: "while test -e ~/hold; do sleep 0.1; done; echo 1" }]
outputs: { total: "{{ inputs.n + steps.work.output | int }} for {{ run.date }}" }
finally: [{ env: { S: "{{ run.status }}" }, run: "echo $S >> ~/ends" }]
"#;

fn a_child_gives_its_outputs_and_is_stopped_with_its_parent(database: TestDatabase) {
    let server = Server::start(database);
    server.deploy("parent", PARENT);
    server.deploy("child", CHILD);
    let run = server.json("submit parent --date 2027-03-05")["id"].as_i64().unwrap();
    assert_eq!(server.last_output(run), "21 for 2027-03-05");

    server.folder.write("hold", "");
    let run = server.submit("parent");
    let child = eventually("the child", || server.wait_of(run, 0)["child"].as_i64());
    assert_eq!(server.run_when(child, "running")["parent"]["run"], run);
    server.exits(0, &format!("cancel {run}"));
    server.run_when(run, "canceled");
    assert_eq!(server.get(&format!("/runs/{child}"))["status"], "canceled");
    assert_eq!(server.folder.read("ends"), "succeeded\ncanceled\n");
}

fn saved_state_is_kept_by_date_and_can_be_set_and_cleared(database: TestDatabase) {
    let server = Server::start(database);
    let step = r#"command: [echo, "since {{ state.mark | default('never') }}"]"#;
    server.deploy("w", &format!("steps: [{{ {step}, save: {{ mark: '{{{{ run.date }}}}' }} }}]"));
    let run = |date: &str| server.exits(0, &format!("submit w --wait --date {date}")).stdout;
    assert_eq!(run("2027-03-05"), "since never\n");
    assert_eq!(run("2027-03-01"), "since 2027-03-05\n");
    assert_eq!(server.exits(0, "state get w mark").stdout, "2027-03-05\n");
    let tag = server.json("state w")[0]["etag"].as_str().unwrap().to_owned();
    server.exits(0, "state set w mark 007");
    for (method, header, tag) in
        [("PUT", "If-Match", &*tag), ("DELETE", "If-Match", &tag), ("PUT", "If-None-Match", "*")]
    {
        let request = server.request(method, "/workflows/w/state/mark").header(header, tag);
        assert_eq!(Server::answer(request.body(r#"{"value": 1}"#)).0, 412, "{method} {header}");
    }
    assert_eq!(server.json("state w")[0]["value"], "007");
    assert_eq!(run("2027-03-08"), "since 007\n");
    server.exits(0, "state clear w --yes");
    assert_eq!(run("2027-03-01"), "since never\n");
}

#[test]
fn a_runs_commands_stay_on_one_node_and_its_wait_outlives_that_node() {
    let a = Server::node(TestDatabase::postgres(), &[], &[]);
    let b = Server::node(a.database.shared(), &[], &[]);
    let flow = "steps: [{ run: 'touch mine' }, { approval: { self: true } }, { for_each: [1, 2, 3], run: 'test -e mine' }]";
    a.deploy("w", flow);
    let run = a.submit("w");
    b.run_when(run, "awaiting_approval");
    b.ok("POST", &format!("/runs/{run}/approve"), "");
    b.run_when(run, "succeeded");

    a.deploy("w", "steps: [{ run: 'true' }, { approval: { self: true } }, { run: 'true' }]");
    let run = a.submit("w");
    b.run_when(run, "awaiting_approval");
    a.signal("KILL");
    b.ok("POST", &format!("/runs/{run}/approve"), "");
    assert_eq!(b.run_when(run, "succeeded")["attempts"], 1);
}

#[test]
fn without_a_server_children_are_found_in_the_folder_and_approval_is_asked_for() {
    let gated = format!("{PARENT}  - {{ id: ask, approval: Go? }}\n  - run: echo paid\n");
    let folder = Folder::with(&[("parent.yaml", &gated), ("parts/child.yaml", CHILD)]);
    let refused = folder.sexton(&["run", "parent.yaml"]);
    assert!(refused.code == 2 && refused.stderr.contains("pass --approve"), "{refused:?}");
    for flags in [&["--approve"][..], &["--skip", "ask"]] {
        let done =
            folder.sexton(&[&["run", "parent.yaml", "--date", "2027-03-05"], flags].concat());
        let has = |text| done.stdout.contains(text);
        assert!(
            done.code == 0 && has("child/work | 1") && has("21 for 2027-03-05") && has("paid"),
            "{done:?}"
        );
    }
}

#[test]
fn a_cycle_of_calls_is_found_by_check_and_by_the_simulator() {
    let folder =
        Folder::with(&[("a.yaml", "steps: [{workflow: b}]"), ("b.yaml", "steps: [{workflow: a}]")]);
    for command in ["check", "simulate"] {
        let Done { code, stderr, .. } = folder.sexton(&[command, "."]);
        assert!(code == 1 && stderr.contains("`a` calls `b` calls `a`"), "{stderr}");
    }
}
