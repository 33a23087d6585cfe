//! Files and expressions that come from other programs.

use sexton_store::testing::TestDatabase;

use crate::Folder;
use crate::server::Server;

#[test]
fn a_crontab_in_an_etc_folder_keeps_its_commands_and_joins_a_project() {
    let command = "/opt/app/backup > /tmp/log 2>&1";
    let folder = Folder::with(&[("app/etc/crontab", &format!("0 2 * * * {command}\n"))]);
    let import = |project| {
        folder.sexton(&[
            "import",
            "crontab",
            "app/etc/crontab",
            "--tz",
            "UTC",
            "--project",
            project,
        ])
    };
    assert_eq!(import("a/b").code, 2);
    assert_eq!(import("billing").code, 0);
    let file = folder.read("workflows/backup.yaml");
    assert!(file.contains(command) && file.contains("project: billing"), "{file}");
}

#[test]
fn next_says_what_is_wrong_with_the_cron_of_another_scheduler() {
    let folder = Folder::with(&[]);
    for (expression, words) in [
        ("H/15 * * * *", "Jenkins"),
        ("cron(0 12 * * ? *)", "AWS's year"),
        ("CRON_TZ=Asia/Tokyo 0 9 * * *", "--tz Asia/Tokyo"),
    ] {
        let done = folder.sexton(&["next", expression]);
        assert!(done.code != 0 && done.stderr.contains(words), "{done:?}");
    }
    let done = folder.sexton(&[
        "next",
        "0 9 * * *",
        "--from",
        "24 Dec 2027",
        "--until",
        "25.12.2027",
        "--json",
    ]);
    assert_eq!(done.json()[0]["at"], "2027-12-24T09:00:00+00:00");
}

#[test]
fn a_division_is_chosen_and_a_footer_is_reported_with_or_without_a_server() {
    let files = [
        (
            "uk.json",
            r#"{"north": {"events": [{"date": "2027-03-01"}]}, "south": {"events": [{"date": "2027-03-02"}]}}"#,
        ),
        ("plant.csv", "Date;Name\n15/03/2027;Audit\n;\nSource: HR;\n"),
    ];
    let server = Server::with(TestDatabase::sqlite(), &files, &[]);
    let days = |more: &[&str]| {
        server.sexton(&[&["calendars", "uk", "2027", "--json"], more].concat()).json()
    };
    assert!(server.sexton(&["calendars", "set", "uk", "uk.json"]).stderr.contains("north, south"));
    assert_eq!(
        server.sexton(&["calendars", "set", "uk", "uk.json", "--division", "south"]).code,
        0
    );
    assert_eq!(days(&["--server"])[0]["date"], "2027-03-02");
    assert_eq!(days(&["--calendar", "uk.json", "--division", "north"])[0]["date"], "2027-03-01");
    for arguments in [
        ["calendars", "set", "plant", "plant.csv"],
        ["calendars", "plant", "--calendar", "plant.csv"],
    ] {
        let done = server.sexton(&arguments);
        assert!(done.code == 0 && done.stderr.contains("plant.csv:4:1"), "{done:?}");
    }
    server.get("/runs?from=Tue,%205%20OCT%202027");
}
