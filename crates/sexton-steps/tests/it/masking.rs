//! The parts and forms of a secret that are hidden, and the ordinary text that is not.

use serde_json::json;
use sexton_steps::{Mask, Stream};

use crate::harness::*;
use crate::http::{get, request, server};
use crate::logs::secret_script;

const ACCOUNT: &str = r#"{
  "type": "service_account", "user": "app", "port": 5432, "tls": true, "pin": 9081,
  "password": "hunter", "ids": ["c81d4e2e-bcf2"],
  "private_key": "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\nq8Zr7TnXw2Lk\n-----END KEY-----\n"
}"#;

#[track_caller]
fn expect(secret: &str, cases: &[(&str, &str)]) {
    let mask = Mask::new([secret]);
    for (text, expected) in cases {
        assert_eq!(mask.text(text), *expected, "{text}");
    }
}

#[test]
fn a_urls_path_query_and_login_are_hidden_but_not_its_words() {
    let ordinary = "hooks.example.com: no services or notifications for bot as json in v1";
    expect(
        "https://bot:p%40ss@hooks.example.com/v1/services/notifications/x7Kq2mP9?sig=a%2Fb9Zk&as=json",
        &[
            ("Cannot POST /v1/services/notifications/x7Kq2mP9", "Cannot POST ***"),
            (r"\/v1\/services\/notifications\/x7Kq2mP9", r"\***"),
            ("no hook x7Kq2mP9.", "no hook ***."),
            ("bad signature a/b9Zk", "bad signature ***"),
            ("?sig=a%2fb9Zk&amp;as=json", "?***"),
            ("wrong password p@ss", "wrong password ***"),
            ("Basic Ym90OnBAc3M=", "Basic ***"),
            (ordinary, ordinary),
        ],
    );
    expect("https://h.example/services/opensesame", &[("services opensesame", "services ***")]);
    expect("https://h.example/hook/abc", &[("no /hook/abc; hook abc", "no ***; hook abc")]);
    expect("https://h.example/bot4711:AAHdq-Tc/getMe", &[("token AAHdq-Tc", "token ***")]);
    expect(
        "https://eo1a2b3c4d5e6f7.example.net",
        &[("eo1a2b3c4d5e6f7.example.net", "***.example.net")],
    );
    expect(
        "postgres://app:s3same@one:1,two:2/production",
        &[("app s3same production", "app *** production")],
    );
}

#[test]
fn the_password_in_a_setting_or_a_header_is_hidden() {
    for secret in [
        "Server=db;User Id=app;Password=opensesame;",
        "host=db user=app password=opensesame",
        "DB_USER=app\nexport DB_PASSWORD='opensesame'\n",
        "user: app\napi_key: opensesame",
        "DATABASE_URL=mysql://app:opensesame@db/shop",
        "machine db login app password opensesame",
        "Bearer opensesame",
        "app:opensesame",
    ] {
        expect(secret, &[("app at db said opensesame", "app at db said ***")]);
    }
}

#[test]
fn a_json_secrets_values_are_hidden_but_not_its_settings() {
    let ordinary = "service_account app 5432 true password private_key";
    expect(
        ACCOUNT,
        &[
            ("hunter, 9081, c81d4e2e-bcf2", "***, ***, ***"),
            ("line q8Zr7TnXw2Lk", "line ***"),
            (ordinary, ordinary),
        ],
    );
    expect(
        r#"{"u": "bob", "p": "x9z"}"#,
        &[
            (r#"{"u":"bob","p":"x9z"}"#, "***"),
            ("{\n  \"p\": \"x9z\",\n  \"u\": \"bob\"\n}", "***"),
            ("{'u': 'bob', 'p': 'x9z'}", "***"),
            (r#""{\"u\":\"bob\",\"p\":\"x9z\"}""#, r#""***""#),
        ],
    );
}

#[test]
fn a_secret_is_found_however_it_is_escaped() {
    let mask = Mask::new(["a'b <c&d>+é😀z"]);
    for text in [
        r"a'b \u003cc\u0026d\u003e+é😀z",
        r"a\u0027b \u003Cc\u0026d\u003E\u002B\u00E9\uD83D\uDE00z",
        "a'b%20%3cc%26d%3e%2b%c3%a9%f0%9f%98%80z",
        "a%2527b%2520%253Cc%2526d%253E%252B%25C3%25A9%25F0%259F%2598%2580z",
        "a&#39;b &lt;c&amp;d&gt;&#x2B;&#233;😀z",
        r"a\'b <c&d>+\xc3\xa9\xf0\x9f\x98\x80z",
        r#"a'"'"'b <c&d>+é😀z"#,
        "a'b <c&\nd>+é😀z",
    ] {
        assert_eq!(mask.text(text), "***", "{text}");
    }
}

#[test]
fn a_token_that_was_cut_short_is_hidden_but_not_another_that_starts_alike() {
    let other = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJib2IifQ.Zz";
    expect(
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.dBjftJeZ4CVP",
        &[
            ("bad key eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.dBjf...", "bad key ***..."),
            ("eyJhbGciOiJIUzI1N", "***"),
            (other, other),
        ],
    );
}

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
