//! The parts and forms of a secret that are hidden, and the ordinary text that is not.

use sexton_net::Mask;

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
