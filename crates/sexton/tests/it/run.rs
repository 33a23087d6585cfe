use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::Folder;
use crate::budgets::fill;
use crate::stand_in::StandIn;

#[test]
fn steps_run_beside_their_file_whatever_would_hold_a_server_back() {
    let flow = r#"
inputs: { name: { type: string } }
on: { schedule: { cron: "0 0 1 1 *", inputs: { name: cron } } }
policy: { confirm: true }
runs_on: [gpu]
run_window: { time_zone: UTC, regular_hours: ["mon 03:00-03:01"], closed_on: [us_public_holidays] }
steps:
  - { id: greet, run: 'printf "$(cat word) $NAME"', env: { NAME: "{{ inputs.name }}" } }
  - id: shout
    run: 'printf "\033[31m$SAID $KEY\n"'
    env: { SAID: "{{ steps.greet.output | upper }}", KEY: "{{ secrets.FLOW_KEY }}" }
"#;
    let folder = Folder::with(&[("flows/flow.yaml", flow), ("flows/word", "hello")]);
    let arguments = ["run", "flows/flow.yaml", "--input", "name=Ana"];
    let done = folder.command(&arguments).env("FLOW_KEY", "hunter2hunter2").output().unwrap();
    assert!(done.status.success(), "{done:?}");
    assert_eq!(String::from_utf8_lossy(&done.stdout), "greet | hello Ana\nshout | HELLO ANA ***\n");

    for (arguments, missing) in [(&arguments[..], "set FLOW_KEY"), (&arguments[..2], "name")] {
        let done = folder.sexton(arguments);
        assert!(
            done.code == 2 && done.stderr.contains(missing) && done.stdout.is_empty(),
            "{done:?}"
        );
    }
}

#[test]
fn retries_budgets_and_time_limits_apply() {
    for (policy, script, status, attempts) in [
        ("retries: 2, retry_delay: 10ms", "test $SEXTON_ATTEMPT = 2", "succeeded", 2),
        ("retries: 1, retry_delay: 10ms", "echo no; false", "failed", 2),
        ("timeout: 100ms", "sleep 100", "timed_out", 1),
        (
            "budget: {cost: 1}",
            r#"echo '{\"cost\": 1}' >> $SEXTON_USAGE; sleep 100"#,
            "over_budget",
            1,
        ),
    ] {
        let flow = format!("{{policy: {{{policy}}}, steps: [{{id: work, run: \"{script}\"}}]}}");
        let done = Folder::with(&[("flow.yaml", &flow)]).sexton(&["run", "flow.yaml", "--json"]);
        assert_eq!(
            (&done.json()["status"], &done.json()["attempts"]),
            (&json!(status), &json!(attempts))
        );
        assert_eq!(done.code, i32::from(status != "succeeded"));
    }
}

#[test]
fn an_interrupt_stops_the_steps_politely() {
    let flow = "steps: [{id: work, run: 'trap \"touch tidied\" EXIT; echo ready; sleep 100'}]";
    let folder = Folder::with(&[("flow.yaml", flow)]);
    let mut child = folder
        .command(&["run", "flow.yaml"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let done = child.wait_with_output().unwrap();
    assert!(
        done.status.code() == Some(1)
            && String::from_utf8_lossy(&done.stderr).contains("flow: canceled"),
        "{done:?}"
    );
    assert!(folder.path().join("tidied").exists());
}

#[test]
fn parallel_model_calls_spend_no_more_than_the_cap() {
    let config = format!(
        "[providers.local]\nkind = 'openai'\nbase_url = '{}'\nprices.tiny = {{ input = 0, output = 1000 }}",
        StandIn::with(|sent| fill(sent, "stop")).url
    );
    let steps = ["a", "b", "c", "d"]
        .map(|id| format!("{{id: {id}, needs: [], llm: {{prompt: hi, max_output_tokens: 400}}}}"));
    let flow = format!(
        "{{model: local/tiny, policy: {{budget: {{cost: 1}}}}, steps: [{}]}}",
        steps.join(", ")
    );
    let folder = Folder::with(&[("flow.yaml", &flow), ("models.toml", &config)]);
    let ran = folder.sexton(&["run", "flow.yaml", "--config", "models.toml", "--json"]).json();
    assert_eq!((&ran["status"], &ran["cost"]), (&json!("over_budget"), &json!(1.0)), "{ran}");
}
