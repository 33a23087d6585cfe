//! What a command can count on, wherever it runs.

use serde_json::json;
use sexton_store::testing::TestDatabase;

use super::places::Place;
use crate::Folder;
use crate::server::eventually;

everywhere!(
    a_command_gets_its_variables_and_gives_its_output,
    a_failure_says_why,
    logs_and_usage_are_live_and_secrets_are_nowhere,
    files_and_artifacts_travel_between_places,
    a_long_log_keeps_its_start_and_its_end,
    stopping_ends_every_process,
    the_command_line_runs_a_workflow_there,
);
in_places!([docker Docker, kubernetes Kubernetes]: an_image_needs_only_a_shell_and_tar);

const SECRET: &str = "hunter2-'quoted'-$ecret";

fn a_command_gets_its_variables_and_gives_its_output(place: Place) {
    let server = place.server(TestDatabase::sqlite(), &[]);
    let run = place.submit(
        &server,
        r#"
steps:
  - id: odd
    env: { ODD: "it's \"$HOME\" `x` \\n\nnä $(date)", name: kept }
    run: printf '%s|%s|%s|%s' "$ODD" "$name" "$SEXTON_RUN_ID" "$SEXTON_ATTEMPT"; printf 'a\nb' >&2
  - { id: json, run: 'echo ignored; echo "{\"n\": 2}" > "$SEXTON_OUTPUT"' }
  - { id: words, command: [printf, "%s,", "{{ steps.json.output.n }}", "two words", "*", ""] }
  - { id: script, shell: [sh], run: 'test "$PWD" = "$SEXTON_RUN_DIR" && cat && echo in' }
  - { id: elsewhere, working_dir: /tmp, run: 'test "$PWD" = /tmp && echo out' }
  - { id: bash, env: { name: own }, command: [sh, -c, 'exec "$(command -v bash || echo sh)" -c "echo \$name"'] }
"#,
    );
    let executions = server.run_when(run, "succeeded")["executions"].clone();
    let outputs =
        Vec::from_iter(executions.as_array().unwrap().iter().map(|it| it["output"].clone()));
    let odd = format!("it's \"$HOME\" `x` \\n\nnä $(date)|kept|{run}|1");
    assert_eq!(json!(outputs), json!([odd, { "n": 2 }, "2,two words,*,,", "in", "out", "own"]));
    assert_eq!([server.stream(run, "stderr"), server.stream(run, "system")], ["a\nb", ""]);
    place.until_clean(&server);
}

fn a_failure_says_why(place: Place) {
    let server = place.server(TestDatabase::sqlite(), &[]);
    let cases = [
        ("run: 'echo no such table >&2; exit 3'", "exit_code", "code 3: no such table"),
        ("run: 'false; echo went on'", "exit_code", "code 1"),
        ("command: [not-a-program]", "not_started", "cannot start `not-a-program`"),
        ("run: 'true', working_dir: /not/there", "not_started", "cannot work in `/not/there`"),
        ("run: 'echo { > $SEXTON_OUTPUT'", "bad_output", "as JSON"),
        ("run: 'echo much >> $SEXTON_USAGE; sleep 600'", "bad_usage", "not JSON"),
    ];
    let runs = cases.map(|(step, ..)| place.submit(&server, &format!("steps: [{{ {step} }}]")));
    for (run, (_, reason, words)) in runs.into_iter().zip(cases) {
        server.fails(run, reason, words);
    }
    place.until_clean(&server);
}

fn logs_and_usage_are_live_and_secrets_are_nowhere(place: Place) {
    let server = place.server(TestDatabase::sqlite(), &[]);
    server.ok("PUT", "/secrets/TOKEN", json!({ "value": SECRET }));
    let run = place.submit(
        &server,
        r#"
steps:
  - env: { TOKEN: "{{ secrets.TOKEN }}" }
    run: |
      echo "out $TOKEN"; echo "err $TOKEN" >&2
      echo '{"input_tokens": 5}' >> "$SEXTON_USAGE"
      until [ -e $SHARED/go ]; do sleep 0.1; done
      echo '{"input_tokens": 7}' >> "$SEXTON_USAGE"
"#,
    );
    server.until_printed(run, "stdout", "out ***\n");
    server.until_printed(run, "stderr", "err ***\n");
    let used = || server.get(&format!("/runs/{run}"))["input_tokens"].clone();
    eventually("its usage", || (used() == 5).then_some(()));
    assert!(!place.descriptions().contains("hunter2"));
    place.shared.write("go", "");
    assert_eq!(server.run_when(run, "succeeded")["executions"][0]["output"], "out ***");
    assert_eq!(used(), 12);
}

const RELAY: &str = r#"
files: [bin, data.txt]
steps:
  - { runner: local, run: 'echo here > first.txt', artifacts: [first.txt] }
  - run: |
      mkdir -p 'out/a b'; bin/tool > 'out/a b/made.txt'; ln 'out/a b/made.txt' out/twin.txt
      head -c 3000000 /dev/urandom > out/big.bin; md5sum < out/big.bin > sum; touch stray.txt
    artifacts: ['out/**/*.txt', 'out/b?g.bin', sum, 'none*']
  - { id: there, run: 'test "$(md5sum < out/big.bin)" = "$(cat sum)"; cat out/twin.txt' }
  - { id: back, runner: local, run: 'test "$(md5sum < out/big.bin)" = "$(cat sum)"; cat out/a*/made.txt' }
"#;

fn relay(place: &Place, folder: &Folder) {
    use std::os::unix::fs::PermissionsExt;
    folder.write("w/relay.yaml", &place.workflow(RELAY));
    folder.write("w/data.txt", "deployed\n");
    folder.write("w/bin/tool", "#!/bin/sh\r\ncat data.txt first.txt\r\n");
    std::fs::set_permissions(folder.path().join("w/bin/tool"), PermissionsExt::from_mode(0o755))
        .unwrap();
}

fn files_and_artifacts_travel_between_places(place: Place) {
    let server = place.server(TestDatabase::sqlite(), &[]);
    relay(&place, &server.folder);
    let deployed = server.sexton(&["deploy", "w/relay.yaml"]);
    assert_eq!(deployed.code, 0, "{deployed:?}");
    let run = server.submit("relay");
    let executions = &server.run_when(run, "succeeded")["executions"];
    assert_eq!([&executions[2]["output"], &executions[3]["output"]], ["deployed\nhere"; 2]);
    let artifacts = server.items(&format!("/runs/{run}/artifacts"));
    let mut paths = Vec::from_iter(artifacts.iter().map(|it| it["path"].as_str().unwrap()));
    paths.sort_unstable();
    assert_eq!(paths, ["first.txt", "out/a b/made.txt", "out/big.bin", "out/twin.txt", "sum"]);
    assert_eq!(server.stream(run, "system"), "no file matches `none*` in `artifacts`\n");
    place.until_clean(&server);
}

fn the_command_line_runs_a_workflow_there(place: Place) {
    let folder = Folder::with(&[("sexton.toml", &place.config())]);
    relay(&place, &folder);
    let ran = folder.sexton(&["run", "w/relay.yaml", "--json"]);
    assert_eq!(ran.code, 0, "{ran:?}");
    assert_eq!(ran.json()["outputs"]["back"], "deployed\nhere");
    eventually("nothing to be left behind", || place.contents().is_empty().then_some(()));
}

fn a_long_log_keeps_its_start_and_its_end(place: Place) {
    let server = place.server(TestDatabase::sqlite(), &[]);
    let script = "seq -w 1 30000 | sed s/^/$(printf %093d 0)/; printf %020000d 0 >&2; echo end >&2";
    let run = place.submit(&server, &format!("steps: [{{ run: '{script}' }}]"));
    server.run_when(run, "succeeded");
    let whole = String::from_iter((1..=30_000).map(|line| format!("{line:098}\n")));
    let (head, tail) = (1 << 20, whole.len() - (128 << 10));
    assert!(server.stream(run, "stdout") == whole[..head].to_owned() + &whole[tail..]);
    assert!(server.stream(run, "stderr") == "0".repeat(20_000) + "end\n");
    assert!(
        server
            .stream(run, "system")
            .contains(&format!("{} bytes of stdout were left out", tail - head))
    );
}

fn stopping_ends_every_process(place: Place) {
    let (server, sleep) = (place.server(TestDatabase::sqlite(), &[]), place.sleeper());
    let children = format!("{sleep} & setsid {sleep} & (trap \"\" TERM; exec {sleep}) &");
    let step = |rest: &str, keys: &str| format!("steps: [{{ {keys} run: '{children} {rest}' }}]");

    let run = place.submit(&server, &step("trap \"echo tidied; exit\" TERM; wait", ""));
    eventually("its children", || (place.sleepers() == 3).then_some(()));
    server.ok("POST", &format!("/runs/{run}/cancel"), "");
    server.run_when(run, "canceled");
    assert_eq!((place.sleepers(), &*server.stream(run, "stdout")), (0, "tidied\n"));

    server.run_when(place.submit(&server, &step("sleep 0.3", "")), "succeeded");
    assert_eq!(place.sleepers(), 0);
    let late = place.submit(&server, &format!("steps: [{{ timeout: 8s, run: '{sleep} & wait' }}]"));
    server.fails(late, "step_timeout", "time limit of 8s");
    assert_eq!(place.sleepers(), 0);
    place.until_clean(&server);
}

fn an_image_needs_only_a_shell_and_tar(place: Place) {
    let server = place.server(TestDatabase::sqlite(), &[]);
    let run = place.submit(&server, r#"
steps:
  - image: localhost/bare:1
    run: |
      ! command -v sleep cat
      echo "$PWD" > "$SEXTON_RUN_DIR/where"; echo oops >&2
      echo '{"cost": 0.5}' >> "$SEXTON_USAGE"; echo '[1]' > "$SEXTON_OUTPUT"
    artifacts: [$SEXTON_RUN_DIR/where]
  - { image: 'localhost/bare:1', run: 'echo again >> "$SEXTON_RUN_DIR/where"; read -r line < "$SEXTON_RUN_DIR/where"; echo "$line"' }
  - { image: 'localhost/bare:1', run: ': > $SHARED/began; sh -c "kill -STOP \$\$"' }
"#);
    place.until_touched("began");
    server.ok("POST", &format!("/runs/{run}/cancel"), "");
    let ended = server.run_when(run, "canceled");
    assert_eq!(
        [&ended["executions"][0]["output"], &ended["executions"][1]["output"]],
        [&json!([1]), &json!("/app")]
    );
    assert_eq!((&ended["cost"], &*server.stream(run, "stderr")), (&json!(0.5), "oops\n"));
    place.until_clean(&server);
}
