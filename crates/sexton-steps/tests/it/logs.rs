use serde_json::json;
use sexton_steps::{Job, Stream};

use crate::harness::*;

pub fn secret_script(text: &str, secret: &str) -> Job {
    let step =
        json!({ "kind": { "run": { "script": text } }, "env": [["S", "{{ secrets.TOKEN }}"]] });
    with_secret(job(step), secret)
}

#[tokio::test]
async fn logs_arrive_while_the_step_runs_with_characters_and_secrets_whole() {
    let rig = Rig::new();
    let text = r#"
        printf 'a %s' "${S:0:5}"; until [ -e one ]; do sleep 0.02; done
        printf '%s \xc3' "${S:5}"; until [ -e two ]; do sleep 0.02; done
        printf '\xa4 hunter'"#;
    let (report, ()) = tokio::join!(rig.execute(secret_script(text, "hunter2-abc")), async {
        for (so_far, go_on) in [("a ", "one"), ("a *** ", "two")] {
            until(|| rig.link.text(Stream::Stdout) == so_far).await;
            std::fs::write(rig.folder.path().join("runs/7").join(go_on), "").unwrap();
        }
    });
    assert_eq!(rig.link.text(Stream::Stdout), "a *** ä hunter");
    assert_eq!(output(report), "a *** ä hunter");
}

#[tokio::test]
async fn the_usual_encodings_of_a_secret_are_masked() {
    let secret = "p@ss \"wörd\"/+123456";
    for (text, expected) in [
        (r#"printf %s "$S" | base64"#, "***"),
        (r#"echo "$S" | base64"#, "***YK"),
        (r#"printf %s "me:$S" | base64"#, "bWU6***"),
        (r#"printf %s "user:$S" | base64"#, "dXNlcjp***g=="),
        (r#"printf %s "bob:$S!" | base64"#, "Ym9iOn***IQ=="),
        ("echo p%40ss%20%22w%C3%B6rd%22%2F%2B123456", "***"),
        ("echo p%40ss+%22w%C3%B6rd%22%2F%2B123456", "***"),
        (r#"echo 'p@ss \"wörd\"/+123456'"#, "***"),
        (r#"echo 'p@ss \"w\u00f6rd\"/+123456'"#, "***"),
    ] {
        let rig = Rig::new();
        assert_eq!(output(rig.execute(secret_script(text, secret)).await), expected, "{text}");
        assert_eq!(rig.link.text(Stream::Stdout).trim(), expected, "{text}");
    }
}

#[tokio::test]
async fn lines_of_a_secret_outputs_and_messages_are_masked() {
    let rig = Rig::new();
    let key = "{\n  first-line-of-key\r\n  second-line-of-key\n}";
    assert_eq!(output(rig.execute(secret_script("echo '{' $S", key)).await), "{ ***");
    let second_line = secret_script(r#"echo "$S" | sed -n 3p"#, key);
    assert_eq!(output(rig.execute(second_line).await), "***");
    let text = r#"echo "{\"$S\": [$S, \"x$S\"]}" > $SEXTON_OUTPUT"#;
    assert_eq!(
        output(rig.execute(secret_script(text, "9081")).await),
        json!({ "***": ["***", "x***"] })
    );
    let report = rig.execute(secret_script(r#"echo "bad key $S" >&2; exit 1"#, "abab")).await;
    assert_failed(&report, "exit_code", "bad key ***");
    assert_eq!(output(rig.execute(secret_script("echo ababab", "abab")).await), "***");
}

#[tokio::test]
async fn a_flood_keeps_its_head_and_tail_and_no_piece_of_a_secret() {
    let rig = Rig::new();
    let text = r#"echo first; { yes "$S" || true; } | head -n 3000000; echo last; echo oops >&2"#;
    rig.execute(secret_script(text, "QQQQQ-ZZZZZZ")).await;
    let log = rig.link.text(Stream::Stdout);
    assert!(log.starts_with("first\n***\n") && log.ends_with("***\nlast\n"));
    assert!(!log.contains(['Q', 'Z', '-']));
    assert_eq!(rig.link.text(Stream::Stderr), "oops\n");
    let left_out = 6 + 13 * 3_000_000 + 5 - (1 << 20) - (128 << 10);
    assert!(
        rig.link
            .text(Stream::System)
            .ends_with(&format!("{left_out} bytes of stdout were left out\n"))
    );
}
