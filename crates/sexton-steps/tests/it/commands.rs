use std::fs;

use serde_json::json;
use sexton_core::Outcome;
use sexton_steps::{Executor, Settings, Stream};
use sexton_workflow::{Cost, Output, Usage};

use crate::harness::*;

#[tokio::test]
async fn the_output_is_the_file_as_json_or_else_trimmed_standard_output() {
    let rig = Rig::new();
    for (text, expected) in [
        ("echo ' 42 '", json!("42")),
        ("true", json!("")),
        (r#"echo noise; echo '{"a": [1]}' > "$SEXTON_OUTPUT""#, json!({ "a": [1] })),
        (r#"printf '\xef\xbb\xbf42\r\n' > "$SEXTON_OUTPUT""#, json!(42)),
        (r#"echo text; touch "$SEXTON_OUTPUT""#, json!("text")),
        (r"printf 'a\0b\xff'", json!("a\u{FFFD}b\u{FFFD}")),
        ("echo '{{ not a template }}' > /dev/stdout", json!("{{ not a template }}")),
        ("cat; echo no input", json!("no input")),
    ] {
        assert_eq!(output(rig.execute(script(text)).await), expected, "{text}");
    }
    assert_eq!(fs::read_dir(rig.folder.path().join("steps")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_failure_says_how_the_command_ended() {
    let rig = Rig::new();
    for (text, reason, part) in [
        ("echo one >&2; printf 'disk full\n\n' >&2; exit 3", "exit_code", "code 3: disk full"),
        ("false | cat", "exit_code", "code 1"),
        ("false; true", "exit_code", "code 1"),
        ("no-such-tool", "exit_code", "code 127: work: line 1: no-such-tool: command not found"),
        ("kill -KILL $$", "signal", "killed by SIGKILL"),
        ("kill -TERM 0; sleep 5", "signal", "killed by SIGTERM"),
        ("echo hello > $SEXTON_OUTPUT", "bad_output", "as JSON: expected value at line 1"),
        ("mkfifo $SEXTON_OUTPUT", "bad_output", "not a plain file"),
        ("echo 1 > real; ln -s $PWD/real $SEXTON_OUTPUT", "bad_output", "symbolic links"),
    ] {
        assert_failed(&rig.execute(script(text)).await, reason, part);
    }
    for (kind, part) in [
        (json!({ "argv": ["no-such-tool"] }), "cannot start `no-such-tool`: no such program"),
        (json!({ "argv": ["true"], "working_dir": "gone" }), "runs/7/gone`: No such file"),
        (json!({ "argv": ["true", "x".repeat(4 << 20)] }), "too large"),
        (json!({ "argv": ["true", "a\0"] }), "NUL"),
    ] {
        let report = rig.execute(job(json!({ "kind": { "command": kind } }))).await;
        assert_failed(&report, "not_started", part);
    }
}

#[tokio::test]
async fn a_value_reaches_a_program_as_one_argument() {
    let mut job =
        job(json!({ "kind": { "command": { "argv": ["printf", "[%s]", "{{ inputs.x }}"] } } }));
    job.scope.inputs = Some(json!({ "x": "a b; $(false)" }).into());
    assert_eq!(output(Rig::new().execute(job).await), "[a b; $(false)]");
}

#[tokio::test]
async fn scripts_run_at_any_size_and_under_another_shell() {
    let rig = Rig::new();
    let long = format!("# {}\necho long", "x".repeat(3 << 20));
    assert_eq!(output(rig.execute(script(&long)).await), "long");
    for shell in [json!(["sh"]), json!(["sh", "-ec"]), json!(["bash", "-eu"])] {
        let job =
            job(json!({ "kind": { "run": { "script": "echo $((1 + 2))", "shell": shell } } }));
        assert_eq!(output(rig.execute(job).await), "3");
    }
}

#[tokio::test]
async fn a_script_may_have_a_path_that_lacks_bash() {
    let step = json!({ "kind": { "run": { "script": "echo $PATH" } }, "env": [["PATH", "/own"]] });
    assert_eq!(output(Rig::new().execute(job(step)).await), "/own");
}

#[tokio::test]
async fn the_environment_is_clean() {
    let rig = Rig::with(|settings| settings.pass_env = vec!["CARGO_PKG_NAME".into()]);
    let env = json!([["GIVEN", "{{ run.id }}"], ["SEXTON_ATTEMPT", "99"]]);
    let job = job(json!({ "kind": { "command": { "argv": ["env"] } }, "env": env }));
    let printed = output(rig.execute(job).await);
    let lines: Vec<_> = printed.as_str().unwrap().lines().collect();
    let scheduled = "SEXTON_SCHEDULED_FOR=1970-01-01T00:00:00+00:00";
    for expected in ["GIVEN=7", "SEXTON_RUN_ID=7", "SEXTON_ATTEMPT=2", scheduled] {
        assert!(lines.contains(&expected), "{expected} in {lines:?}");
    }
    assert_eq!(
        lines.contains(&"CARGO_PKG_NAME=sexton-steps"),
        std::env::var("CARGO_PKG_NAME").is_ok()
    );
    let allowed = [
        "GIVEN=",
        "SEXTON_",
        "CARGO_PKG_NAME=",
        "PATH=",
        "HOME=",
        "LANG",
        "LC_",
        "TZ=",
        "USER=",
        "LOGNAME=",
        "PYTHONUNBUFFERED=",
    ];
    assert!(
        lines.iter().all(|line| allowed.iter().any(|start| line.starts_with(start))),
        "{lines:?}"
    );

    let pass_env = vec!["SEXTON_ADMIN_TOKEN".into()];
    assert!(Executor::new(Settings { pass_env, ..settings(rig.folder.path()) }).is_err());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_command_inherits_no_descriptor_and_no_blocked_signal() {
    let rig = Rig::new();
    let command = |argv| job(json!({ "kind": { "command": { "argv": argv } } }));
    // The fourth is the listing's own.
    assert_eq!(output(rig.execute(command(json!(["ls", "/proc/self/fd"]))).await), "0\n1\n2\n3");
    let blocked = rig.execute(command(json!(["grep", "SigBlk", "/proc/self/status"]))).await;
    assert_eq!(output(blocked), "SigBlk:\t0000000000000000");
}

#[tokio::test]
async fn a_run_has_a_folder_until_it_has_succeeded() {
    let rig = Rig::new();
    let own = rig.folder.path().join("runs/7");
    let mut in_folder = script("pwd -P; echo kept > $SEXTON_RUN_DIR/a");
    in_folder.folder = Some(rig.folder.path().into());
    assert_eq!(
        output(rig.execute(in_folder).await),
        json!(rig.folder.path().canonicalize().unwrap())
    );
    assert_eq!(output(rig.execute(script("cat a")).await), "kept");

    let stale = rig.folder.path().join("runs/.new123/c");
    fs::create_dir_all(&stale).unwrap();
    let restarted = Executor::new(settings(rig.folder.path())).unwrap();
    let folders = restarted.folders();
    folders.remove_leftovers();
    assert_eq!((folders.all(), stale.exists()), (vec![7], false));
    folders.settle(7, sexton_steps::FolderFate::InUse);
    folders.run_ended(7, sexton_workflow::Status::Succeeded, &tokio::runtime::Handle::current());
    until(|| !own.exists()).await;
}

#[tokio::test]
async fn a_tilde_is_the_commands_home() {
    let rig = Rig::new();
    let home = rig.folder.path().canonicalize().unwrap();
    let pwd = |folder| json!({ "command": { "argv": ["pwd", "-P"], "working_dir": folder } });
    let own = job(json!({ "kind": pwd("~/runs"), "env": [["HOME", home]] }));
    assert_eq!(output(rig.execute(own).await), json!(home.join("runs")));
    let inherited = std::env::home_dir().unwrap().canonicalize().unwrap();
    assert_eq!(output(rig.execute(job(json!({ "kind": pwd("~") }))).await), json!(inherited));
}

#[tokio::test]
async fn conditions_and_gating_come_before_anything_is_done() {
    let rig = Rig::new();
    let kind = json!({ "run": { "script": "echo ran" } });
    let skipped = rig.execute(job(json!({ "kind": kind, "condition": "run.id == 8" }))).await;
    assert_eq!(skipped.outcome, Outcome::Skipped);
    let mut unfit = job(
        json!({ "kind": kind, "with": { "n": "x" }, "expects": { "n": { "type": "integer" } } }),
    );
    assert_failed(&rig.execute(unfit.clone()).await, "schema_gating", "with.n");
    let undefined = job(json!({ "kind": kind, "env": [["A", "{{ inputs.nope }}"]] }));
    assert_failed(&rig.execute(undefined).await, "template", "nope");
    assert_eq!(rig.link.text(Stream::Stdout), "");
    unfit.schema_gating = false;
    assert_eq!(output(rig.execute(unfit).await), "ran");
}

#[tokio::test]
async fn an_output_past_the_limit_is_cut() {
    let rig = Rig::new();
    let print =
        |bytes: usize, to: &str| script(&format!("head -c {bytes} /dev/zero | tr '\\0' 1 {to}"));
    let whole = output(rig.execute(print(Output::MAX_BYTES, "")).await);
    assert_eq!(whole.as_str().unwrap().len(), Output::MAX_BYTES);
    for to in ["", "> $SEXTON_OUTPUT"] {
        let output = unpacked(rig.execute(print(Output::MAX_BYTES + 1, to)).await);
        let Output::Cut { bytes, head } = output else { panic!("not cut") };
        assert_eq!((bytes, &head[..3]), (Output::MAX_BYTES as u64 + 1, "111"));
    }
}

#[tokio::test]
async fn usage_counts_while_the_command_runs_and_once_only() {
    let rig = Rig::new();
    let text = r#"
        trap 'printf "tokens\": 5\n}" >> $SEXTON_USAGE; exit' TERM
        printf '{"input_tokens": 100, "cost": 0.25, "model": "m"}\r\n{\n"output_' >> $SEXTON_USAGE
        sleep 60"#;
    let (report, ()) = tokio::join!(rig.execute(script(text)), async {
        until(|| rig.link.used.lock().unwrap().input_tokens > 0).await;
        rig.stop.cancel();
    });
    assert_eq!(report.outcome, Outcome::Stopped);
    let total = *rig.link.used.lock().unwrap() + report.usage.unwrap();
    assert_eq!(total, Usage { input_tokens: 100, output_tokens: 5, cost: Cost(250_000_000) });
}

#[tokio::test]
async fn usage_that_cannot_be_counted_fails_the_step() {
    for (line, part) in [
        ("cost=1", "not JSON"),
        (r#"{"cost": -1}"#, "found -1"),
        (r#"{"cost": "1"}"#, "found \"1\""),
        (r#"{"tokens": 1}"#, "none of"),
    ] {
        let rig = Rig::new();
        let text = format!(r#"printf '%s\n' '{line}' '{{"input_tokens": 3}}' >> $SEXTON_USAGE"#);
        let report = rig.execute(script(&text)).await;
        assert_failed(&report, "bad_usage", part);
        assert_eq!((*rig.link.used.lock().unwrap() + report.usage.unwrap()).input_tokens, 3);
    }
}

#[tokio::test]
async fn a_command_that_spends_uncounted_is_stopped() {
    let text = r#"echo '{"cost": .5}' >> $SEXTON_USAGE; sleep 300"#;
    assert_failed(&Rig::new().execute(script(text)).await, "bad_usage", "not JSON");
}

#[tokio::test]
async fn commands_run_as_the_named_user() {
    let folder = tempfile::tempdir().unwrap();
    let run_as = |name: &str| {
        Executor::new(Settings { run_as: Some(name.into()), ..settings(folder.path()) })
    };
    assert!(run_as("no-such-user").err().unwrap().to_string().contains("no such user"));
    if !nix::unistd::Uid::effective().is_root() {
        assert!(run_as("nobody").err().unwrap().to_string().contains("runs as root"));
        return;
    }
    let rig = Rig::with(|settings| settings.run_as = Some("nobody".into()));
    let text =
        r#"touch own; echo hi > /dev/stderr; echo "\"$(id -un) $(id -G)\"" > $SEXTON_OUTPUT"#;
    let job = job(json!({ "kind": { "run": { "script": text, "shell": ["sh", "-e"] } } }));
    let group = nix::unistd::User::from_name("nobody").unwrap().unwrap().gid;
    assert_eq!(output(rig.execute(job).await), format!("nobody {group}"));
}
