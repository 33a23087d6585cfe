//! Tests which files count as meant to be workflows.

use sexton_workflow::is_meant_as_workflow;

#[test]
#[rustfmt::skip]
fn only_a_workflow_or_an_attempt_at_one_counts() {
    for (name, text, expected) in [
        ("a.yaml", "steps:\n  - run: x\n", true),
        ("a.yaml", "steps:\n  - rnu: x\n", true),
        ("a.yaml", "stpes:\n  - run: x\n", true),
        ("a.yaml", "schedule: daily\nsteps:\n  - run: x\n", true),
        ("a.yaml", "steps: 3", true),
        ("a.yaml", "on:\n  schedule: { at: '09:00' }\n", true),
        ("a.yaml", "name: a\nsteps:\n\t- run: x\n", true),
        ("a.yaml", "steps:\n<<<<<<< HEAD\n  - run: x\n=======\n  - run: y\n>>>>>>> main\n", true),
        ("a.json", r#"{"steps": [{"run": "x"}]}"#, true),
        ("a.json", r#"{"steps": [{"run": "x", "retires": 2}]}"#, true),
        ("a.json", r#"{"name": "a" "steps": [{"run": "x"}]}"#, true),
        ("a.json", r#"{"steps": [{"rnu": "x"}]}"#, true),
        ("a.json", r#"{"on": {"schedule": {"at": "09:00"}}, "steps": []}"#, true),
        ("a.yaml", "{steps: [{run: x}", true),
        ("empty.yaml", "", false),
        ("list.yaml", "- a\n- b\n", false),
        ("config.yaml", "name: shop\nenv: { TOKEN: x }\n", false),
        ("compose.yaml", "services:\n  web: { command: serve }\n", false),
        ("training.yaml", "steps: 1000\nlearning_rate: 0.1\n", false),
        ("status.yaml", "status: ok\n", false),
        ("actions.yml", "on: { schedule: [{ cron: '0 0 * * *' }] }\njobs: {}\n", false),
        ("chart.yaml", "kind: Job\nmetadata:\n  name: {{ .Name }\n", false),
        ("package.json", r#"{"name": "a", "description": "b"}"#, false),
        ("report.json", r#"{"steps": 12}"#, false),
        ("report.json", r#"{"name": "a", "steps": [{"id": "load", "rows": 3}]}"#, false),
        ("report.json", r#"{"steps": [{"command": "make", "exit": 0, "stdout": "x"}]}"#, false),
        ("report.json", r#"{"customer": "x", "steps": [{"command": "ma"#, false),
    ] {
        assert_eq!(is_meant_as_workflow(name.as_ref(), text.as_bytes()), expected, "{name}: {text}");
    }
}
