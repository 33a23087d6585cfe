//! The commands that write files: `init`, `import` and `completions`.

use crate::Folder;

#[test]
fn init_writes_a_clean_workflow_and_never_overwrites() {
    let folder = Folder::with(&[]);
    let flags = ["init", "--tz", "europe/berlin", "--holidays", "de_by_public_holidays"];
    assert_eq!(folder.sexton(&flags).code, 0);
    assert_eq!(folder.sexton(&["check", "--strict", "workflows"]).code, 0);
    let text = folder.read("workflows/morning.yaml");
    assert!(text.contains("Europe/Berlin") && text.contains("[de_by_public_holidays]"), "{text}");

    assert_eq!(folder.sexton(&["init", "--tz", "UTC"]).code, 1);
    assert_eq!(folder.read("workflows/morning.yaml"), text);
    assert_eq!(folder.sexton(&["init", "other.yaml", "--holidays", "atlantis"]).code, 2);
    let said = folder.sexton(&["init", "Ana's jobs"]).stdout;
    assert!(said.ends_with("sexton serve 'Ana'\\''s jobs'\n"), "{said}");
}

#[test]
fn an_import_can_be_repeated_but_overwrites_nothing() {
    let crontab = "@reboot backup /bin/up\n0 3 * * * backup /bin/dump\n";
    let folder = Folder::with(&[("cron.d/db", crontab)]);
    let import = |zone| folder.sexton(&["import", "crontab", "cron.d/db", "--tz", zone, "--json"]);
    let report = import("UTC").json();
    assert_eq!(report["workflows"][0]["file"], "workflows/db-dump.yaml");
    assert_eq!(report["untranslated"][0]["line"], 1);
    assert_eq!(folder.sexton(&["check", "--strict", "workflows"]).code, 0);
    assert_eq!(import("UTC").code, 0);
    assert_eq!(import("Asia/Tokyo").code, 1);
    assert!(folder.read("workflows/db-dump.yaml").contains("timezone: UTC"));
}

#[test]
fn completions_name_the_commands() {
    let script = Folder::with(&[]).sexton(&["completions", "bash"]).stdout;
    assert!(script.contains("crontab") && script.contains("--strict"));
}
