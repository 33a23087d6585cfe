//! The commands for workflows and runs, against a real server.

use serde_json::{Value, json};
use sexton_store::testing::TestDatabase;

use crate::server::{Server, TOKEN, eventually};
use crate::shortcuts::column;
use crate::{Done, Folder};

const STEP: &str = "steps: [{ id: a, run: 'echo hello' }]\n";

fn daily(at: &str) -> String {
    format!("on: {{ schedule: {{ id: daily, at: [{at}], timezone: Europe/Helsinki }} }}\n{STEP}")
}

fn server(files: &[(&str, &str)]) -> Server {
    Server::with(TestDatabase::sqlite(), files, &[])
}

#[test]
fn every_command_has_a_group_and_examples() {
    let folder = Folder::with(&[]);
    let help = folder.sexton(&["--help"]).stdout;
    let names =
        help.split("Options:").next().unwrap().lines().filter_map(|it| it.strip_prefix("  "));
    let names: Vec<_> = names.filter_map(|line| line.split(' ').next()).collect();
    assert!(names.contains(&"run-now") && names.len() > 30, "{help}");
    for name in names {
        let done = folder.sexton(&[name, "--help"]);
        assert!(done.code == 0 && done.stdout.contains("Example"), "{name}: {done:?}");
    }
    assert!(help.lines().all(|line| line.chars().count() <= 100), "{help}");
}

#[test]
fn the_local_token_goes_only_to_the_local_server() {
    let (mut own, other) = (server(&[]), server(&[]));
    own.exits(0, "workflows");
    own.exits(0, &format!("workflows --url {}/", own.url));
    let done = own.exits(2, &format!("workflows --url {}", other.url));
    assert!(done.stderr.contains("needs a token"), "{done:?}");
    own.exits(0, &format!("workflows --url {} --token {TOKEN}", other.url));
    assert!(own.exits(1, "workflows --token wrong").stderr.contains("does not accept"));
    own.exits(2, "workflows show ..");

    own.signal("TERM");
    assert!(own.wait());
    assert!(own.exits(1, "runs").stderr.contains("`sexton serve`"));
}

#[test]
fn one_bad_file_stops_a_whole_deploy() {
    let bad = "steps: [{ id: a, rnu: x }]";
    let server = server(&[("d/good.yaml", STEP), ("d/bad.yaml", bad)]);
    assert!(server.exits(1, "deploy d").stderr.contains("d/bad.yaml:1:"));
    server.folder.write("d/bad.yaml", &format!("name: good\n{STEP}"));
    assert_eq!(server.exits(1, "deploy d --json").json()["errors"][0]["code"], "repeated_name");
    server.folder.write("d/bad.yaml", &format!("on: {{ after: {{ workflow: good }} }}\n{STEP}"));
    server.folder.write("d/good.yaml", &format!("on: {{ after: {{ workflow: bad }} }}\n{STEP}"));
    assert_eq!(server.exits(1, "deploy d --json").json()["errors"][0]["code"], "cycle");
    assert_eq!(server.json("workflows"), json!([]));
}

#[test]
fn a_deploy_shows_its_changes_and_can_be_rolled_back() {
    let server = server(&[("report.yaml", &daily("'09:00'"))]);
    let action = |line: &str| server.json(line)["workflows"][0]["action"].clone();
    assert_eq!(action("deploy report.yaml --dry-run"), "new");
    server.exits(1, "workflows show report");
    assert_eq!(action("deploy report.yaml"), "new");
    assert_eq!(action("deploy report.yaml"), "unchanged");

    let later = format!("\u{feff}# Später\r\n{}", daily("'10:30'"));
    server.folder.write("report.yaml", &later);
    let shown = Done::of(
        server.command(&["deploy", "report.yaml", "--dry-run"]).env("TZ", "Europe/Helsinki"),
    )
    .stdout;
    let has =
        |sign: &str, time: &str| shown.lines().any(|it| it.starts_with(sign) && it.contains(time));
    assert!(has("  - ", "09:00:00 EE") && has("  + ", "10:30:00 EE"), "{shown}");
    server.exits(0, "deploy report.yaml --draft");
    assert_eq!(server.json("workflows show report")["version"], 1);
    assert_eq!(server.json("workflows deploy report")["version"], 2);
    assert!(server.exits(0, "workflows export report").stdout.ends_with(&daily("'10:30'")));

    assert_eq!(server.json("rollback report")["version"], 1);
    server.exits(1, "rollback report");
    assert_eq!(action("deploy report.yaml"), "changed");
    assert_eq!(column(&server.json("workflows versions report"), "version"), [2, 1]);

    let copy = "Kopie für 100% #1";
    let forked = server.sexton(&["workflows", "fork", "report", "Kopie für dich", "--json"]);
    assert_eq!(forked.json()["version"], Value::Null);
    assert!(server.sexton(&["workflows", "show", copy]).stderr.contains(copy));
    assert_eq!(server.sexton(&["workflows", "delete", "Kopie für dich"]).code, 2);
    assert_eq!(server.sexton(&["workflows", "delete", "Kopie für dich", "-y"]).code, 0);
    assert_eq!(server.json("undeploy report")["triggers"], json!([]));
}

#[test]
fn pruning_undeploys_only_within_its_project() {
    let ours = format!("project: ours\n{STEP}");
    let server = server(&[("d/kept.yaml", &ours), ("workflows/watched.yaml", &ours)]);
    server.deploy("dropped", &ours);
    server.deploy("theirs", STEP);
    server.exits(2, "deploy d --prune default --yes");
    assert!(server.exits(2, "deploy d --prune ours").stderr.contains("Undeploy dropped?"));
    server.exits(1, "workflows show kept");
    server.exits(0, "deploy d --prune ours --yes");
    let all = server.json("workflows");
    assert_eq!(column(&all, "name"), ["dropped", "kept", "theirs", "watched"]);
    assert_eq!(column(&all, "version"), [Value::Null, 1.into(), 1.into(), 1.into()]);
}

#[test]
fn a_submitted_run_is_waited_for_and_explained() {
    let server = server(&[]);
    server.deploy(
        "job",
        r#"
inputs: { code: { type: integer }, label: { type: string, default: x } }
steps:
  - { id: a, run: 'printf "\033[2Jfirst %s" "$L"', env: { L: "{{ inputs.label }}" } }
  - { id: b, run: 'echo second >&2; exit $C', env: { C: "{{ inputs.code }}" } }
"#,
    );
    assert!(server.exits(2, "submit job").stderr.contains("`code`"));
    let done = server.exits(0, "submit job -i code=0 -i label=007 --wait");
    assert_eq!(done.stdout, "a | first 007\nb | second\n");
    let failed = server.exits(1, "submit job -i code=3 --key k --wait --json").json();
    let id = &failed["id"];
    assert_eq!(server.exits(1, "submit job -i code=3 --key k --json").json()["id"], *id);

    assert_eq!(server.exits(0, "logs job --step a").stdout, "first x\n");
    assert_eq!(server.exits(1, &format!("logs {id} -f")).stdout, "a | first x\nb | second\n");
    let shown = server.exits(0, &format!("runs {id}")).stdout;
    assert!(shown.contains("job: failed") && shown.contains("It was within every cap."), "{shown}");
    assert_eq!(
        column(&server.json("runs job --status failed --from 1h"), "id"),
        std::slice::from_ref(id)
    );
    server.exits(2, "runs --status faild");
    server.exits(1, "runs jbo");

    let again = server.json("rerun --workflow job --failed-only --yes");
    assert_eq!(column(&again["runs"], "rerun_of"), std::slice::from_ref(id));
    let again = server.run_when(again["runs"][0]["id"].as_i64().unwrap(), "failed");
    assert_eq!(column(&again["steps"], "executions"), [0, 1]);
}

#[test]
fn a_long_log_is_printed_whole() {
    let server = server(&[]);
    server
        .deploy("long", "steps: [{ id: a, run: 'for i in 1 2 3; do seq 20000; sleep .1; done' }]");
    let wanted = (1..=20000).map(|line| format!("{line}\n")).collect::<String>().repeat(3);
    assert!(server.exits(0, "submit long --wait").stdout == wanted);
    assert!(server.exits(0, "logs long").stdout == wanted);
}

#[test]
fn runs_are_approved_rejected_and_canceled_singly_or_in_bulk() {
    let server = server(&[]);
    server.deploy("pay", &format!("policy: {{ confirm: true }}\n{STEP}"));
    let ids = [(); 5].map(|()| server.submit("pay"));
    let done = server.exits(1, &format!("approve {} 99999", ids[0]));
    assert!(done.stderr.contains("there is no run 99999"), "{done:?}");
    server.run_when(ids[0], "succeeded");
    server.exits(0, &format!("reject {}", ids[1]));
    server.run_when(ids[1], "rejected");

    server.exits(2, "cancel --yes");
    server.exits(2, "cancel --yes --workflow=");
    assert!(server.exits(2, "cancel -w pay").stderr.contains("Cancel 3 runs"));
    assert_eq!(column(&server.json("cancel -w pay --dry-run"), "status"), ["awaiting_approval"; 3]);
    assert_eq!(column(&server.json("cancel -w pay --yes")["runs"], "status"), ["canceled"; 3]);
}

#[test]
fn each_kind_of_pause_is_set_and_ended() {
    let server = server(&[]);
    server.deploy("report", &daily("'09:00', '15:00'"));
    let paused = server.json("pause report --why audit --for 2h");
    assert!(paused["pause"]["why"] == "audit" && paused["pause"]["until"].is_string());
    let id = server.json("submit report")["id"].as_i64().unwrap();
    server.exits(0, "pause --project default");
    server.exits(0, "pause --all --for 1m");
    assert_eq!(server.json("projects")[0]["pause"]["until"], Value::Null);
    assert!(server.exits(0, "resume report").stderr.contains("Its project is still paused"));
    server.run_when(id, "paused");
    server.exits(0, "resume --all --yes");
    server.run_when(id, "succeeded");

    let trigger = server.json("pause report --run-time 9:00");
    assert_eq!(column(&trigger["run_times"], "state"), ["paused", "active"]);
    assert_eq!(server.json("pause report daily")["state"], "paused");
    assert_eq!(server.exits(0, "run-now report --wait").stdout, "hello\n");
    assert_eq!(server.json("resume report daily")["state"], "active");
    server.exits(2, "pause report --until yesterday");
}

#[test]
fn a_window_is_set_lifted_and_removed() {
    let closed = "time_zone: UTC\nregular_hours: [mon 07:00-08:00]\nspecial_hours:
  - { recurrence: FREQ=DAILY, recurrence_start: { year: 2020, month: 1, day: 1 }, active: false }";
    let server =
        server(&[("closed.yaml", closed), ("bad.yaml", "time_zone: UTC\nregular_hours: [noon]")]);
    server.deploy("report", STEP);
    let flags = ["window", "set", "report", "--hours", "mon-fri 07:00-17:00", "--tz", "Asia/Tokyo"];
    let shown = server.sexton(&flags).stdout;
    assert!(shown.contains("Asia/Tokyo"), "{shown}");
    server.folder.write("again.yaml", &shown);
    assert_eq!(server.json("window show report"), server.json("window set report again.yaml"));
    assert!(server.exits(1, "window set report bad.yaml").stderr.contains("bad.yaml:2:"));

    assert_eq!(server.json("window set report closed.yaml")["open_now"], false);
    let id = server.submit("report");
    assert!(server.exits(2, "window lift report").stderr.contains("Release 1 held run?"));
    server.exits(0, "window lift report --yes");
    server.run_when(id, "succeeded");
    assert_eq!(server.json("window remove report")["run_window"], Value::Null);
}

#[test]
fn a_trigger_is_attached_backfilled_and_deleted() {
    let server = server(&[("t.yaml", "cron: 0 0 * * *\ntimezone: Asia/Tokyo")]);
    server.deploy("report", &daily("'09:00'"));
    server.exits(0, "triggers attach report t.yaml --id night");
    assert_eq!(column(&server.json("triggers list report"), "id"), ["daily", "night"]);
    assert!(server.exits(2, "triggers show report").stderr.contains("daily, night"));

    let backfill = "backfill report night --from 2020-03-01 --until 3d";
    assert_eq!(server.json(&format!("{backfill} --dry-run"))["slots"][0], "2020-02-29T15:00:00Z");
    assert!(server.exits(2, backfill).stderr.contains("The plan has 3 runs."));
    for _ in 0..2 {
        let runs = server.json(&format!("{backfill} --yes --wait"));
        assert_eq!(column(&runs, "status"), ["succeeded"; 3]);
    }

    server.exits(1, "triggers delete report daily --yes");
    server.exits(0, "triggers delete report night --yes");
    eventually("its runs to go", || server.runs("trigger=night").is_empty().then_some(()));
}
