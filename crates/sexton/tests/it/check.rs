use serde_json::json;

use crate::Folder;

const GOOD: &str = "steps:\n  - run: echo hei\n";
const BAD: &str = "timzone: UTC\nsteps:\n  - run: echo hei\n";

#[test]
fn the_exit_code_tells_valid_from_invalid_from_wrong_usage() {
    let folder = Folder::with(&[("good.yaml", GOOD), ("bad.yaml", BAD), ("empty/notes.txt", "")]);
    for (path, code) in
        [("good.yaml", 0), ("bad.yaml", 1), (".", 1), ("nope.yaml", 2), ("empty", 2)]
    {
        assert_eq!(folder.sexton(&["check", path]).code, code, "{path}");
    }
    assert_eq!(folder.sexton(&["check"]).code, 2);
}

#[test]
fn an_error_shows_its_file_and_line() {
    let folder = Folder::with(&[("bad.yaml", BAD)]);
    let message = "unknown key `timzone`; did you mean `timezone`?";
    let drawn = folder.sexton(&["check", "bad.yaml"]).stderr;
    for part in [message, "bad.yaml:1:1", "timzone: UTC"] {
        assert!(drawn.contains(part), "{drawn}");
    }
    let error = json!({
        "file": "bad.yaml", "code": "unknown_key", "message": message,
        "path": "timzone", "line": 1, "column": 1,
    });
    let report = folder.sexton(&["check", "bad.yaml", "--json"]).json();
    assert_eq!(report, json!({ "errors": [error], "warnings": [] }));
}

#[test]
fn files_are_checked_against_each_other() {
    let after = |name: &str| format!("on: {{after: {{workflow: {name}}}}}\n{GOOD}");
    let folder = Folder::with(&[
        ("a.yaml", &after("b")),
        ("b.yml", &after("a")),
        ("c.yaml", GOOD),
        ("more/c.JSON", r#"{"steps": [{"run": "true"}]}"#),
        (".hidden/bad.yaml", BAD),
        ("_data.yaml", BAD),
    ]);
    let report = folder.sexton(&["check", ".", "--json"]).json();
    let codes: Vec<_> = report["errors"].as_array().unwrap().iter().map(|it| &it["code"]).collect();
    assert_eq!(codes, ["repeated_name", "cycle"]);
    assert_eq!(folder.sexton(&["check", "c.yaml", "./c.yaml"]).code, 0, "one file, named twice");
}

#[test]
fn warnings_fail_only_a_strict_check() {
    let folder = Folder::with(&[("a.yaml", "steps:\n  - command: ls -l\n")]);
    assert_eq!(folder.sexton(&["check", "a.yaml"]).code, 0);
    assert_eq!(folder.sexton(&["check", "a.yaml", "--strict"]).code, 1);
}

#[test]
fn a_company_calendar_comes_from_a_file() {
    let workflow = format!("on: {{schedule: {{at: 9:00, calendar: {{skip_on: plant}}}}}}\n{GOOD}");
    let folder = Folder::with(&[("a.yaml", &workflow), ("plant.csv", "2027-07-05,Stocktaking\n")]);
    assert_eq!(folder.sexton(&["check", "a.yaml"]).code, 1);
    assert_eq!(folder.sexton(&["check", "a.yaml", "--calendar", "plant.csv"]).code, 0);
}

#[test]
fn control_characters_in_a_file_never_reach_the_terminal() {
    let folder = Folder::with(&[("a\x1b[2J.yaml", "\"\\e[2J\\x9b\": 1 # \u{202e}\n")]);
    for flags in [&["check", "."][..], &["check", ".", "--json"]] {
        let output = folder.command(flags).env("CLICOLOR_FORCE", "1").output().unwrap();
        let all = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(all.contains("unknown_key"), "{all}");
        assert!(!all.contains("\x1b[2J") && !all.contains(['\u{9b}', '\u{202e}']), "{all:?}");
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Folder::with(&[]).command(&["schema"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}
