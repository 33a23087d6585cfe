//! Secrets are hidden in what real commands print and in what servers reply.

use serde_json::json;
use sexton_steps::Stream;

use crate::harness::*;
use crate::http::{get, request, server};
use crate::logs::secret_script;

const ACCOUNT: &str = r#"{
  "type": "service_account", "user": "app", "port": 5432,
  "password": "hunter", "private_key": "-----BEGIN KEY-----\nq8Zr7TnXw2Lk\n-----END KEY-----\n"
}"#;

#[tokio::test]
async fn a_shells_quoting_does_not_reveal_a_secret() {
    for secret in
        ["blue'heron7", "b'h 7", "blue $heron\\n7!", "blue\theron\nseven'7", "blüe'heron7"]
    {
        let rig = Rig::new();
        let text = r#"set -x; : "$S"; set +x; printf '%q\n' "$S"; echo "${S//\'/\'\'}"
            LC_ALL=C; printf '%q\n' "$S""#;
        output(rig.execute(secret_script(text, secret)).await);
        let log = rig.link.text(Stream::Stderr) + &rig.link.text(Stream::Stdout);
        let left: String = log.chars().filter(|c| !"'$\\!".contains(*c)).collect();
        assert_eq!(left, "+ : ***\n+ set +x\n***\n***\n***\n", "{log}");
    }
}

#[tokio::test]
async fn an_escaped_secret_that_arrives_in_pieces_is_hidden_and_whole_lines_are_not_held_back() {
    let rig = Rig::new();
    let text = r#"
        echo 'a club'; until [ -e one ]; do sleep 0.02; done
        printf '= blue%%2'; until [ -e two ]; do sleep 0.02; done
        printf '7her'; sleep 0.3; printf 'on7 ='"#;
    tokio::join!(rig.execute(secret_script(text, "blue'heron7")), async {
        for (so_far, go_on) in [("a club\n", "one"), ("a club\n= ", "two")] {
            until(|| rig.link.text(Stream::Stdout) == so_far).await;
            std::fs::write(rig.folder.path().join("runs/7").join(go_on), "").unwrap();
        }
    });
    assert_eq!(rig.link.text(Stream::Stdout), "a club\n= *** =");
}

#[tokio::test]
async fn a_json_secret_is_hidden_in_an_output_and_in_a_reply() {
    let rig = Rig::new();
    for (text, expected) in [
        (r#"echo "$S" > "$SEXTON_OUTPUT""#, json!("***")),
        (r#"echo "{\"n\": 1, \"a\": [$S]}" > "$SEXTON_OUTPUT""#, json!({ "n": 1, "a": ["***"] })),
        (
            r#"echo '{"a": "app", "b": "hunter"}' > "$SEXTON_OUTPUT""#,
            json!({ "a": "app", "b": "***" }),
        ),
    ] {
        assert_eq!(output(rig.execute(secret_script(text, ACCOUNT)).await), expected, "{text}");
    }
    let (url, _) = serve_raw(format!("HTTP/1.1 200 OK\r\n\r\n{{\"got\": {ACCOUNT}}}")).await;
    let reply = output(rig.execute(with_secret(get(&url), ACCOUNT)).await);
    assert_eq!(reply["body"], json!({ "got": "***" }));

    let body = json!({ "body": { "json": { "key": "{{ secrets.TOKEN }}" } } });
    let job = with_secret(request("POST", &server().await, body), ACCOUNT);
    assert_eq!(output(rig.execute(job).await)["body"]["text"], r#"{"key":"***"}"#);
}
