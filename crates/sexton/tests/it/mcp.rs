//! An assistant uses a real server, through the official Python MCP client.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use jiff::civil::{Date, date};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::server::{Server, TOKEN, eventually};

on_both_databases!(a_run_is_started_read_and_repaired_and_no_reply_holds_a_secret);

const DAILY: &str = "# For finance.
timezone: Europe/Helsinki
on:
  schedule:
    - id: morning
      at: \"07:00\"
steps:
  - run: echo report
";

fn on_business_days(text: &str) -> String {
    let calendar = "calendar: { skip_on: [fi_public_holidays], shift: next_business_day }";
    text.replace("\"07:00\"", &format!("\"08:00\"\n      days: weekdays\n      {calendar}"))
}

#[derive(Clone, Copy)]
enum Transport {
    Http,
    Stdio,
}

struct Assistant {
    process: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Assistant {
    fn new(server: &Server, token: &str, transport: Transport) -> Self {
        Self::in_mode(server, Some(token), transport, "auto")
    }

    /// In the mode `legacy` the client begins with the handshake of the protocol's older versions.
    fn in_mode(server: &Server, token: Option<&str>, transport: Transport, mode: &str) -> Self {
        let mut python: Command = server.folder.program("python3".as_ref());
        python.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp_client.py"), mode]);
        match transport {
            Transport::Http => python.arg(format!("{}/mcp", server.url)),
            Transport::Stdio => python.args([env!("CARGO_BIN_EXE_sexton"), "mcp"]),
        };
        python.envs(token.map(|token| ("SEXTON_TOKEN", token)));
        let mut process = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { replies: BufReader::new(process.stdout.take().unwrap()).lines(), process }
    }

    fn send(&mut self, call: Value) -> Value {
        writeln!(self.process.stdin.as_mut().unwrap(), "{call}").unwrap();
        let reply =
            self.replies.next().expect("the tests need PyPI's mcp; scripts/test installs it");
        serde_json::from_str(&reply.unwrap()).unwrap()
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Result<Value, String> {
        let result = self.send(json!(["call_tool", tool, arguments]));
        let text = result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{result}"));
        assert!(text.len() < 25_000, "{tool} answered with {} bytes", text.len());
        if result["isError"] == true {
            Err(text.into())
        } else {
            Ok(serde_json::from_str(text).unwrap())
        }
    }

    #[track_caller]
    fn ok(&mut self, tool: &str, arguments: Value) -> Value {
        self.call(tool, arguments).unwrap()
    }

    #[track_caller]
    fn is_refused(&mut self, tool: &str, arguments: Value, words: &str) {
        let error = self.call(tool, arguments).unwrap_err();
        assert!(error.contains(words), "{tool}: {error}");
    }

    /// Every page of a tool's answer.
    fn pages(&mut self, tool: &str, mut arguments: Value) -> Vec<Value> {
        let mut pages = Vec::new();
        loop {
            pages.push(self.ok(tool, arguments.clone()));
            arguments["cursor"] = pages[pages.len() - 1]["next"].clone();
            if arguments["cursor"].is_null() {
                return pages;
            }
        }
    }
}

impl Drop for Assistant {
    fn drop(&mut self) {
        // The client ends with its input, and then ends `sexton mcp`.
        let _ = self.process.wait();
    }
}

fn token(server: &Server, role: &str) -> String {
    server.sexton(&["tokens", "create", role, "--role", role]).stdout.trim().into()
}

fn in_days(days: i64) -> Date {
    sexton_time::Zone::utc().local(Timestamp::now() + SignedDuration::from_hours(24 * days)).date()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

fn joined(pages: &[Value], field: &str) -> String {
    pages.iter().map(|page| page[field].as_str().unwrap()).collect()
}

#[test]
fn a_schedule_is_moved_to_finnish_business_days() {
    let soon = in_days(1);
    let is_midweek = |year| date(year, 1, 6).weekday().to_monday_one_offset() < 5;
    let year = (soon.year()..).find(|year| date(*year, 1, 6) > soon && is_midweek(*year)).unwrap();
    for transport in [Transport::Http, Transport::Stdio] {
        let server = Server::start(TestDatabase::sqlite());
        server.deploy("report", DAILY);
        let mut assistant = Assistant::new(&server, &token(&server, "editor"), transport);
        let found = assistant.ok("find_workflows", json!({ "search": "rep" }));
        assert_eq!(found["items"][0]["name"], "report");
        let calendars = assistant.ok("find_calendars", json!({ "search": "Finland" }));
        assert_eq!(calendars["items"][0]["name"], "fi_public_holidays");
        let days =
            assistant.ok("find_calendars", json!({ "name": "fi_public_holidays", "year": year }));
        assert_eq!(days["days"][1]["name"], "Epiphany");

        let read = assistant.ok("read_workflow", json!({ "workflow": "report" }));
        let text = on_business_days(read["text"].as_str().unwrap());
        let mistyped = json!({ "workflow": "report", "text": text.replace("days:", "dayz:") });
        assistant.is_refused("check_workflow", mistyped, r#""line":7"#);
        let saved = assistant
            .ok("save_draft", json!({ "workflow": "report", "text": text, "etag": read["etag"] }));
        assert_eq!(list(&saved["runs_that_would_move"]).len(), 20);
        let later = assistant
            .ok("check_workflow", json!({ "workflow": "report", "from": format!("{year}-01-06") }));
        let moved = list(&later["runs_that_would_move"])[..3]
            .iter()
            .map(|it| json!([it["change"], it["at"]]));
        let at = |time: &str| format!("{year}-01-{time}:00+02:00");
        assert_eq!(
            Value::from_iter(moved),
            json!([
                ["removed", at("06T07:00")],
                ["removed", at("07T07:00")],
                ["added", at("07T08:00")]
            ])
        );
        assert_eq!(
            (&later["revision"], &server.get("/workflows/report")["version"]),
            (&saved["revision"], &json!(1))
        );

        let deployed =
            assistant.ok("deploy", json!({ "workflow": "report", "revision": saved["revision"] }));
        assert_eq!(deployed["version"], 2);
        let why = assistant
            .ok("explain_time", json!({ "workflow": "report", "at": format!("{year}-01-06") }));
        assert!(why["summary"].as_str().unwrap().contains("Epiphany"), "{why}");
        let scenario = format!("{{ from: {year}-01-06, until: {year}-01-08 }}");
        let played = assistant.ok(
            "simulate",
            json!({ "workflows": ["report"], "scenario": scenario, "status": "succeeded" }),
        );
        let times =
            Value::from_iter(list(&played["runs"]).iter().map(|it| it["scheduled_for"].clone()));
        assert_eq!(times, json!([format!("{year}-01-07T06:00:00Z")]));

        let audit = server.get("/audit");
        let changes =
            list(&audit["items"])[..2].iter().map(|it| json!([it["actor"], it["action"]]));
        assert_eq!(
            Value::from_iter(changes),
            json!([
                ["token:editor", "POST /workflows/{name}/deploy"],
                ["token:editor", "PUT /workflows/{name}"]
            ])
        );
    }
}

#[test]
fn a_viewer_can_use_every_tool_that_reads_and_none_that_changes() {
    let server = Server::start(TestDatabase::sqlite());
    let run = server.fail("broken");
    let stored = server.deploy("report", DAILY);
    let text = on_business_days(DAILY);
    let arguments = |tool: &str| match tool {
        "find_workflows" | "find_calendars" | "list_runs" | "read_plan" => json!({}),
        "read_run" | "read_logs" | "repair_run" => json!({ "run": run }),
        "check_workflow" => json!({ "workflow": "report", "text": text }),
        "save_draft" => json!({ "workflow": "report", "text": text, "etag": stored["etag"] }),
        "deploy" => json!({ "workflow": "report", "revision": stored["revision"] }),
        "explain_time" => json!({ "workflow": "report", "at": "2027-01-06" }),
        "simulate" => json!({ "workflows": ["report"], "text": text }),
        _ => json!({ "workflow": "report" }),
    };
    let viewer = token(&server, "viewer");
    let audit = server.get("/audit");
    for (transport, mode) in [(Transport::Http, "legacy"), (Transport::Stdio, "legacy")] {
        let mut assistant = Assistant::in_mode(&server, Some(&viewer), transport, mode);
        let tools = assistant.send(json!(["list_tools"]))["tools"].take();
        assert!(list(&tools).len() <= 15 && tools.to_string().len() < 15_000, "{tools}");
        for tool in list(&tools) {
            let (name, marks) = (tool["name"].as_str().unwrap(), &tool["annotations"]);
            assert_ne!(marks["readOnlyHint"], marks["destructiveHint"]);
            match marks["readOnlyHint"].as_bool().unwrap() {
                true => drop(assistant.ok(name, arguments(name))),
                false => assistant.is_refused(name, arguments(name), "needs the role"),
            }
        }
    }
    assert_eq!(server.get("/audit"), audit);
}

#[test]
fn a_token_for_one_project_works_there_and_finds_nothing_of_another() {
    let server = Server::start(TestDatabase::sqlite());
    let in_project = |project: &str| format!("project: {project}\n{DAILY}");
    server.deploy("salaries", &in_project("hr"));
    let run = server.run_when(server.submit("salaries"), "succeeded")["id"].clone();
    let made = server.sexton(&["tokens", "create", "web", "--role", "editor", "--project", "web"]);
    let mut assistant = Assistant::new(&server, made.stdout.trim(), Transport::Http);
    let saved =
        assistant.ok("save_draft", json!({ "workflow": "site", "text": in_project("web") }));
    assistant.ok("deploy", json!({ "workflow": "site", "revision": saved["revision"] }));
    assistant.ok("find_calendars", json!({ "name": "fi_public_holidays" }));
    for tool in ["find_workflows", "list_runs", "read_plan"] {
        assert!(!assistant.ok(tool, json!({})).to_string().contains("salaries"), "{tool}");
    }
    for (tool, arguments) in [
        ("read_workflow", r#"{"workflow": "NAME"}"#),
        ("check_workflow", r#"{"workflow": "NAME"}"#),
        ("explain_time", r#"{"workflow": "NAME", "at": "2027-01-06"}"#),
        ("simulate", r#"{"workflows": ["NAME"]}"#),
        ("start_run", r#"{"workflow": "NAME"}"#),
        ("pause", r#"{"workflow": "NAME"}"#),
    ] {
        let about = |name| serde_json::from_str(&arguments.replace("NAME", name)).unwrap();
        assistant.ok(tool, about("site"));
        assistant.is_refused(tool, about("salaries"), "there is no workflow");
    }
    for tool in ["read_run", "read_logs", "repair_run"] {
        assistant.is_refused(tool, json!({ "run": run }), "there is no run");
    }
    for (name, project) in [("salaries", "web"), ("planted", "hr")] {
        let save = json!({ "workflow": name, "text": in_project(project) });
        assistant.call("save_draft", save).unwrap_err();
    }
    assert_eq!(server.get("/workflows/salaries")["revision"], 1);
    assert_eq!(server.call("GET", "/workflows/planted", "").0, 404);
}

#[test]
fn nobodys_change_is_undone_or_deployed_unseen() {
    let server = Server::start(TestDatabase::sqlite());
    let mut assistant = Assistant::new(&server, TOKEN, Transport::Http);
    let mut save = json!({ "workflow": "työ", "text": DAILY });
    let saved = assistant.ok("save_draft", save.clone());
    assistant.is_refused("save_draft", save.clone(), "`etag` is needed");
    server.ok("PUT", "/workflows/työ", DAILY.replace("07:00", "05:00"));
    save["etag"] = saved["etag"].clone();
    assistant.is_refused("save_draft", save, "call read_workflow");
    assistant.is_refused(
        "deploy",
        json!({ "workflow": "työ", "revision": saved["revision"] }),
        "call read_workflow",
    );
    let stored = server.get("/workflows/työ");
    assert!(stored["version"].is_null() && stored["source"].as_str().unwrap().contains("05:00"));

    assistant.is_refused("deploy", json!({ "workflow": "työ" }), "revision");
    assistant.is_refused("read_workflow", json!({ "name": "työ" }), "expected one of `workflow`");
    assistant.is_refused("read_workflow", json!({ "workflow": "työ/versions" }), "no workflow");
    assistant.is_refused("read_workflow", json!({ "workflow": "työ", "cursor": "x" }), "`cursor`");
    assert!(
        assistant.send(json!(["call_tool", "nothing"]))["error"]
            .as_str()
            .unwrap()
            .contains("no tool")
    );
}

#[test]
fn an_edit_of_a_watched_file_comes_back_as_a_diff() {
    for ending in ["\n", "\r\n"] {
        let files = [("workflows/report.yaml", &*DAILY.replace('\n', ending))];
        let server = Server::with(TestDatabase::sqlite(), &files, &[]);
        // The file says nothing of this window, and neither may the diff.
        server.sexton(&[
            "window",
            "set",
            "report",
            "--hours",
            "mon-fri 06:00-18:00",
            "--tz",
            "UTC",
        ]);
        let mut assistant = Assistant::new(&server, TOKEN, Transport::Http);
        let read = assistant.ok("read_workflow", json!({ "workflow": "report" }));
        let text = on_business_days(&read["text"].as_str().unwrap().replace('\r', ""));
        let edit = assistant
            .ok("save_draft", json!({ "workflow": "report", "text": text, "etag": read["etag"] }));
        assert_eq!(
            (&edit["saved"], list(&edit["runs_that_would_move"]).len()),
            (&json!(false), 20)
        );
        assert_eq!(server.get("/workflows/report")["revision"], read["revision"]);

        server.folder.write("edit.diff", edit["diff"].as_str().unwrap());
        let mut patch = server.folder.program("patch".as_ref());
        let patched = patch
            .args(["--binary", "--fuzz=0", "workflows/report.yaml", "edit.diff"])
            .output()
            .unwrap();
        assert!(patched.status.success(), "{patched:?}: {edit}");
        assert_eq!(
            server.folder.read("workflows/report.yaml"),
            on_business_days(DAILY).replace('\n', ending)
        );
        eventually("the deploy", || {
            (server.get("/workflows/report")["version"] == 2).then_some(())
        });
    }
}

fn a_run_is_started_read_and_repaired_and_no_reply_holds_a_secret(database: TestDatabase) {
    let server = Server::start(database);
    server.ok("PUT", "/secrets/KEY", json!({ "value": "hush-hush-1234" }));
    let text = "
inputs: { code: { type: integer } }
env: { KEY: '{{ secrets.KEY }}', CODE: '{{ inputs.code }}' }
steps:
  - { id: count, run: 'seq -f ää%g 9000' }
  - { id: pay, run: 'echo key $KEY >&2; exit $CODE' }";
    server.deploy("pay", text);
    let mut assistant = Assistant::new(&server, TOKEN, Transport::Http);
    let from = "2090-01-07T22:00:00+02:00";
    let booked = assistant.ok("pause", json!({ "workflow": "pay", "from": from }));
    assert_eq!(booked["booked_pauses"][0]["since"], "2090-01-07T20:00:00Z");
    assistant.ok("pause", json!({ "workflow": "pay", "from": from, "resume": true }));
    assistant.ok("pause", json!({ "workflow": "pay", "why": "audit" }));
    let started = assistant.ok("start_run", json!({ "workflow": "pay", "inputs": { "code": 3 } }));
    assert_eq!(started["status"], "paused");
    assistant.ok("pause", json!({ "workflow": "pay", "resume": true }));
    let run = started["id"].as_i64().unwrap();
    server.run_when(run, "failed");

    let listed = assistant.ok("list_runs", json!({ "status": "failed,timed_out" }));
    let read = assistant.ok("read_run", json!({ "run": run }));
    assert_eq!(
        (&listed["items"][0]["id"], &read["steps"][1]["status"]),
        (&json!(run), &json!("failed"))
    );
    assert_eq!(assistant.ok("read_run", json!({ "run": run, "step": "pay" })), read["steps"][1]);
    let counted = assistant.ok("read_run", json!({ "run": run, "step": "count" }));
    assert!(counted["output"]["start"].as_str().unwrap().contains("ää1000"), "{counted}");
    let end = assistant.ok("read_logs", json!({ "run": run, "step": "", "cursor": "" }));
    assert!(
        end["log"].as_str().unwrap().ends_with("ää9000\n\n--- pay, execution 1 ---\nkey ***\n"),
        "{end}"
    );
    assert!(end["note"].is_string() && !format!("{listed}{read}{end}").contains("hush"));
    let pages =
        assistant.pages("read_logs", json!({ "run": run, "step": "count", "cursor": "start" }));
    let numbers = String::from_iter((1..=9000).map(|number| format!("ää{number}\n")));
    assert_eq!(joined(&pages, "log"), format!("\n--- count, execution 1 ---\n{numbers}"));
    let last = server.get(&format!("/runs/{run}/logs?tail=true&limit=1"));
    assert_eq!((&last["items"][0]["step"], &last["next"]), (&json!("pay"), &Value::Null));

    let repair = assistant.ok("repair_run", json!({ "run": run, "inputs": { "code": 0 } }));
    server.run_when(repair["id"].as_i64().unwrap(), "succeeded");
    let log = assistant.ok("read_logs", json!({ "run": repair["id"] }));
    assert_eq!(log, json!({ "log": "\n--- pay, execution 1 ---\nkey ***\n" }));
}

#[test]
fn long_answers_come_in_pages_and_endless_ones_are_refused() {
    let server = Server::start(TestDatabase::sqlite());
    let steps = (0..900).map(|number| format!("  - {{ id: s{number}, run: echo hyvää päivää }}\n"));
    let long = format!("steps:\n{}", String::from_iter(steps));
    server.deploy("long", &long);
    let nightly = "on: { schedule: { at: '03:00' } }\npolicy: { deadline: '05:00' }\nsteps: [{ run: 'true' }]";
    (0..44).for_each(|number| drop(server.deploy(&format!("w{number}"), nightly)));
    let mut assistant = Assistant::new(&server, TOKEN, Transport::Http);
    let sizes = |pages: Vec<Value>, field: &str| {
        Vec::from_iter(pages.iter().map(|it| list(&it[field]).len()))
    };
    assert_eq!(sizes(assistant.pages("find_workflows", json!({})), "items"), [20, 20, 5]);
    assert_eq!(
        joined(&assistant.pages("read_workflow", json!({ "workflow": "long" })), "text"),
        long
    );
    let date = in_days(3);
    let plan = assistant.pages("read_plan", json!({ "date": date }));
    assert_eq!(
        plan[2]["deadlines"][0]["critical_path"],
        json!([plan[2]["deadlines"][0]["workflow"]])
    );
    assert_eq!(sizes(plan, "deadlines"), [20, 20, 4]);
    let month =
        json!({ "workflows": ["w0"], "scenario": "{ from: 2030-01-01, until: 2030-02-01 }" });
    assert_eq!(sizes(assistant.pages("simulate", month), "runs"), [20, 11]);
    let endless = json!({ "workflows": ["new"], "text": "on: { schedule: { every: 1s } }\nsteps: [{ run: 'true' }]" });
    assistant.is_refused("simulate", endless, "give an earlier `until`");
}

#[test]
fn the_manual_is_offered_as_resources() {
    let server = Server::start(TestDatabase::sqlite());
    let mut assistant = Assistant::new(&server, TOKEN, Transport::Http);
    let uri = "sexton://manual/reference/workflows.md";
    let resources = assistant.send(json!(["list_resources"]));
    assert!(
        list(&resources["resources"])
            .iter()
            .any(|it| it["uri"] == uri && it["title"] == "Workflow files")
    );
    let page = assistant.send(json!(["read_resource", uri]));
    assert_eq!(
        page["contents"][0]["text"],
        include_str!("../../../../docs/reference/workflows.md")
    );
    let outside = assistant.send(json!(["read_resource", "sexton://manual/../README.md"]));
    assert!(outside["error"].is_string(), "{outside}");
    assert!(!server.log().contains("serve_inner"), "{}", server.log());
}

#[test]
fn an_assistant_outlives_a_restart_but_not_its_token() {
    let mut server = Server::start(TestDatabase::sqlite());
    let mut local = Assistant::in_mode(&server, None, Transport::Stdio, "auto");
    local.ok("find_workflows", json!({}));
    server.restart();
    // The server's port has changed, which the first call finds out.
    let _ = local.call("find_workflows", json!({}));
    local.ok("find_workflows", json!({}));

    let editor = token(&server, "editor");
    let ping = || {
        let request = server
            .anonymous("POST", "/mcp")
            .header("accept", "application/json, text/event-stream");
        request.json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" }))
    };
    let status = |request| Server::answer(request).0;
    assert_eq!(status(ping().bearer_auth(&editor)), 200);
    assert_eq!(status(ping()), 401);
    assert_eq!(status(ping().bearer_auth(&editor).header("origin", "http://other.invalid")), 403);
    assert_eq!(status(ping().bearer_auth(&editor).body(" ".repeat((4 << 20) + 1))), 413);
    assert_eq!(server.sexton(&["tokens", "revoke", "editor", "--yes"]).code, 0);
    assert_eq!(status(ping().bearer_auth(&editor)), 401);
}
