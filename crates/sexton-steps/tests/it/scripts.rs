//! Scripts in other languages, and steps that take much CPU to prepare.

use std::time::Duration;

use jiff::SignedDuration;
use serde_json::json;
use sexton_steps::{Job, Stream};
use sexton_workflow::Output;

use crate::harness::*;

fn under(shell: &[&str], script: &str) -> Job {
    job(json!({ "kind": { "run": { "script": script, "shell": shell } } }))
}

#[tokio::test]
async fn a_first_line_names_the_interpreter_unless_that_is_a_shell() {
    let rig = Rig::new();
    for (shell, text) in [
        (&[][..], "#!/usr/bin/env python3\nprint('hei')"),
        (&[], "\n#! /usr/bin/env -S python3 -B\nprint('hei')"),
        (&["bash", "-eu"], "#!/usr/bin/env python3\nprint('hei')"),
        (&["python3"], "#!/no/such/python\nprint('hei')"),
        (&[], "#!/bin/sh\n[[ a ]] && echo hei"),
        (&[], "#!! take care\necho hei"),
    ] {
        assert_eq!(output(rig.execute(under(shell, text)).await), "hei", "{text}");
    }
    let strict = rig.execute(script("#!/usr/bin/env bash\nfalse | cat\necho hei")).await;
    assert_failed(&strict, "exit_code", "code 1");
    assert_failed(&rig.execute(script("#!/no/such\na")).await, "not_started", "`/no/such`");
}

#[tokio::test]
async fn what_python_printed_is_logged_when_it_is_stopped() {
    let code = "import time; print(7); time.sleep(600)";
    for job in [under(&["python3"], code), script(&format!("python3 -c '{code}'"))] {
        let rig = Rig::new();
        let stop = async {
            until(|| rig.link.text(Stream::Stdout) == "7\n").await;
            rig.stop.cancel();
        };
        tokio::join!(rig.execute(job), stop);
    }
}

#[tokio::test]
async fn python_imports_from_its_working_folder_and_its_own_path() {
    let rig = Rig::new();
    rig.execute(script("mkdir lib; echo 'A = 1' > near.py; echo 'B = 2' > lib/far.py")).await;
    let code =
        "#!/usr/bin/env python3\nimport os; os.chdir('/')\nimport near, far; print(near.A + far.B)";
    for shell in [json!(["python3"]), json!([])] {
        let step = json!({ "kind": { "run": { "script": code, "shell": shell } }, "env": [["PYTHONPATH", "lib"]] });
        assert_eq!(output(rig.execute(job(step)).await), "3");
    }
}

#[tokio::test]
async fn a_command_knows_its_user() {
    let check = r#"test "$USER $LOGNAME" = "$(id -un) $(id -un)" && echo same"#;
    assert_eq!(output(Rig::new().execute(script(check)).await), "same");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn other_tasks_run_while_a_heavy_step_is_prepared() {
    let env: Vec<_> = (0..100)
        .map(|n| json!([format!("N{n}"), format!("{{{{ steps.s{n}.output.n }}}}")]))
        .collect();
    let mut heavy =
        job(json!({ "kind": { "run": { "script": "echo $((N1 + N99))" } }, "env": env }));
    let big = |n| Output::Value(json!({ "n": n, "rows": vec![1; 10_000] })).into();
    heavy.scope.outputs = (0..100).map(|n| (format!("s{n}"), big(n))).collect();
    heavy.time_limit = Some(SignedDuration::from_secs(60));

    // The run's folder is made after the rendering, before the step first waits.
    let rig = Rig::new();
    let folder = rig.folder.path().join("runs/7");
    let both = tokio::spawn(async move {
        let heavy = tokio::spawn(async move { rig.execute(heavy).await });
        tokio::time::sleep(Duration::from_millis(1)).await;
        (folder.exists(), heavy.await.unwrap())
    });
    let (was_rendered_first, report) = both.await.unwrap();
    assert!(!was_rendered_first);
    assert_eq!(output(report), "100");
}
