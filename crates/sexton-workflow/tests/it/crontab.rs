use std::process::Command;

use serde_json::json;
use sexton_workflow::crontab::{Import, Origin, UBUNTU_PATH, UserColumn, import};
use sexton_workflow::{Scope, StepKind, Workflow, write_policy};

use crate::{context, valid};

fn origin() -> Origin<'static> {
    let zone = sexton_time::zone("Europe/Helsinki").unwrap();
    Origin { prefix: None, zone, path: None, project: None, users: UserColumn::Unknown }
}

fn imported(text: &str) -> Import {
    import(text, &origin(), &context())
}

fn workflows(text: &str) -> Vec<Workflow> {
    imported(text).workflows.iter().map(|it| valid(&it.text).workflow).collect()
}

/// Runs each imported step in its shell, and returns what each prints.
fn printed(text: &str) -> Vec<String> {
    let run = |workflow: Workflow| {
        let step = &workflow.steps[0];
        let StepKind::Run { script, shell, .. } = &step.kind else { panic!("not a script") };
        let env = step
            .env
            .iter()
            .map(|(name, it)| (name, Scope::default().text(it).unwrap().into_owned()));
        let mut command = Command::new(&shell[0]);
        command.args(&shell[1..]).arg(script).env_clear().envs(env);
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    workflows(text).into_iter().map(run).collect()
}

#[test]
fn commands_do_what_they_did_under_cron() {
    for (command, wanted) in [
        (r"printf '\%s-\%s' a b", "a-b"),
        (r"tr a-z A-Z%one%two \% $HOME", "ONE\nTWO % $HOME\n"),
        ("cat%INPUT%", "INPUT\n"),
        (r"printf '\%s' 'a\\b\c'", r"a\b\c"),
        ("false; false | true; echo $SHELL # no", "/bin/sh\n"),
        ("echo 'a: b' \"{{.ID}}\"", "a: b {{.ID}}\n"),
    ] {
        assert_eq!(printed(&format!("* * * * * {command}")), [wanted], "{command}");
    }
}

#[test]
fn each_entry_sees_the_variables_above_it_unexpanded() {
    let job = "@daily echo \"[$X]\"\n";
    let values =
        ["X=a", "X = ' b '", "X=$HOME # c", "X=\"{{ run.id }} {% y\"", "X=", "X=00100", "X=null"];
    let text = format!("{job}{}", String::from_iter(values.map(|line| format!("{line}\n{job}"))));
    let wanted = ["", "a", " b ", "$HOME # c", "{{ run.id }} {% y", "", "00100", "null"];
    assert_eq!(printed(&text), wanted.map(|value| format!("[{value}]\n")));
}

#[test]
fn a_workflow_keeps_the_zone_mail_and_habits_of_cron() {
    let text = "MAILTO=a@example.com,b@example.com\nTZ=UTC\n# Nightly dump\n0 3 * * * nice /opt/dump.sh\n\
                CRON_TZ=Asia/Tokyo\nMAILTO=\"\"\n*/90 3 * * * cd /opt && ./dump.sh\n";
    let import = imported(text);
    let rows: Vec<_> =
        import.workflows.iter().map(|it| json!([it.name, it.cron, it.timezone])).collect();
    let wanted =
        json!([["dump", "0 3 * * *", "Europe/Helsinki"], ["dump-2", "*/60 3 * * *", "Asia/Tokyo"]]);
    assert_eq!(json!(rows), wanted);
    assert_eq!(import.targets[0].to, ["a@example.com", "b@example.com"]);

    let [first, second] = &workflows(text)[..] else { panic!("two entries") };
    let mut policy = json!({ "overlap": "allow", "missed": "skip", "disable_after": 0 });
    assert_eq!(write_policy(&second.policy), policy);
    policy["alert"] = json!([import.targets[0].name]);
    assert_eq!(write_policy(&first.policy), policy);
    assert_eq!(first.description.as_deref(), Some("Nightly dump"));
}

#[test]
fn a_system_crontab_names_users() {
    let text = "17 * * * * root echo a\n@daily backup echo b\n";
    assert_eq!(printed(text), ["a\n", "b\n"]);
    assert!(imported(text).differences[1].message.contains("not as `backup`"));
}

#[test]
fn what_cannot_be_translated_is_listed() {
    for (text, words) in [
        ("@reboot a", "`@reboot`"),
        ("61 * * * * a", "61"),
        ("0 22-2 * * * a", "backwards"),
        ("0 0 30 2 * a", "never"),
        ("~ 3 * * * a", "random"),
        ("*/10 * * * * * echo tick", "more than five time fields"),
        ("0 0 9 ? * MON-FRI a", "more than five time fields"),
        ("0 9 * * * 2027 a", "more than five time fields"),
        ("H 3 * * * a", "Jenkins"),
        ("CRON_TZ=UTC 0 3 * * * a", "a line of its own"),
        ("0 3 * * *", "five time fields and a command"),
        ("CRON_TZ=Mars\n0 3 * * * a", "CRON_TZ"),
    ] {
        let Import { workflows, untranslated, .. } = imported(text);
        assert!(
            workflows.is_empty() && untranslated[0].message.contains(words),
            "{untranslated:?}"
        );
    }
}

#[test]
fn a_crontab_reads_the_same_however_it_was_saved() {
    let clean = "X=ä\n0 3 * jan mon echo $X\n";
    for text in [
        "\u{feff}X=ä\r\n0 3 * jan mon echo $X\r\n",
        "X=ä\r0 3 * jan mon echo $X\r",
        " X = ä \n\t0\t3  *\tjan mon\techo $X",
    ] {
        let text = &sexton_workflow::yaml::decode(text.as_bytes()).unwrap();
        assert_eq!(json!(imported(text)), json!(imported(clean)), "{text:?}");
    }
}

#[test]
fn only_a_word_that_can_be_a_user_is_taken_for_one() {
    for (users, rest, script) in [
        (UserColumn::Likely, "/opt/app/backup > /tmp/log 2>&1", "/opt/app/backup > /tmp/log 2>&1"),
        (UserColumn::Present, "bin/backup now", "bin/backup now"),
        (UserColumn::Likely, "cd /app && make", "cd /app && make"),
        (UserColumn::Likely, "php artisan schedule:run", "php artisan schedule:run"),
        (UserColumn::Likely, "A=1 backup", "A=1 backup"),
        (UserColumn::Likely, "backup --all", "backup --all"),
        (UserColumn::Likely, "backup", "backup"),
        (UserColumn::Likely, "deploy /opt/backup", "/opt/backup"),
        (UserColumn::Unknown, "7z a x", "7z a x"),
        (UserColumn::Absent, "root x", "root x"),
    ] {
        let import =
            import(&format!("0 2 * * * {rest}"), &Origin { users, ..origin() }, &context());
        let workflow = valid(&import.workflows[0].text).workflow;
        assert!(
            matches!(&workflow.steps[0].kind, StepKind::Run { script: it, .. } if it == script),
            "{rest}"
        );
    }
}

#[test]
fn the_path_finds_what_cron_found() {
    let path = |text: &str, origin: Origin| {
        let workflow = valid(&import(text, &origin, &context()).workflows[0].text).workflow;
        workflow.steps[0].env.iter().find(|(name, _)| name == "PATH").unwrap().1.clone()
    };
    let ubuntu = || Origin { path: Some(UBUNTU_PATH.into()), ..origin() };
    assert_eq!(path("@daily a", ubuntu()), UBUNTU_PATH);
    assert_eq!(path("PATH=/own\n@daily a", ubuntu()), "/own");
    let elsewhere = path("@daily a", origin());
    assert!(elsewhere.starts_with("/usr/bin:/bin:"));
    assert!(UBUNTU_PATH.split(':').all(|folder| elsewhere.split(':').any(|it| it == folder)));
}

#[test]
fn what_deserves_a_look_is_noted_and_no_password_is_repeated() {
    for (text, expected) in [
        ("@daily deploy /opt/backup", Some("if it is a user")),
        ("@daily postgres cd / && vacuumdb", Some("if it is a user")),
        ("@daily rsync /a /b", None),
        ("@daily tar cf /a/$(date +%F).tar /b", Some("unescaped `%`")),
        (r"@daily date +\%F", None),
        ("PGPASSWORD=hunter2", Some("`PGPASSWORD` looks like a password")),
        ("DB=postgres://app:hunter2@db/app", Some("password")),
        ("PASSWORD_FILE=/etc/pw", None),
        ("@daily mysqldump -u app -phunter2 app", Some("password")),
        ("@daily API_KEY=hunter2 /opt/sync", Some("password")),
        ("@daily /opt/sync --password hunter2", Some("password")),
        ("@daily curl -u app:hunter2 https://example.com", Some("password")),
        ("@daily curl 'https://example.com/?a=1&token=hunter2'", Some("password")),
        ("@daily curl -H 'Authorization: Bearer hunter2' https://example.com", Some("password")),
        ("@daily curl -H \"Authorization: Bearer $T\" https://example.com:8443/a@b", None),
        ("@daily mkdir -p a", None),
    ] {
        let notes: Vec<String> =
            imported(text).differences.into_iter().map(|it| it.message).collect();
        assert_eq!(notes.len(), usize::from(expected.is_some()), "{text}: {notes:?}");
        for (note, words) in notes.iter().zip(expected) {
            assert!(note.contains(words) && !note.contains("hunter2"), "{text}: {note}");
        }
    }
}
