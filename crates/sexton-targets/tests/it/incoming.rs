use jiff::Timestamp;
use sexton_targets::{VerifyError, verify};
use sexton_workflow::Verify;

fn check(
    method: Verify,
    secret: &str,
    headers: &[(&str, &str)],
    body: &str,
    now: i64,
) -> Result<Option<String>, VerifyError> {
    let headers =
        headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    verify(
        method,
        secret,
        &headers.collect(),
        body.as_bytes(),
        Timestamp::from_second(now).unwrap(),
    )
}

/// The vector of the Standard Webhooks libraries (MIT).
#[test]
fn a_standard_delivery_needs_its_own_signature_and_a_fresh_time() {
    let (secret, id) = ("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "msg_p5jXN8AQM9LWM0D4loKWxJek");
    let (body, good) =
        (r#"{"test": 2432232314}"#, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    let (wrong, version) = (good.replace("g0h", "g1h"), good.replace("v1", "v2"));
    let rotated = format!("{wrong} {version} {good}");
    let accepted = Ok(Some(id.to_owned()));
    for (case, secret, id, signature, body, age, expected) in [
        ("as published", secret, id, good, body, 0, &accepted),
        ("no prefix", &secret[6..], id, good, body, 0, &accepted),
        ("one of several", secret, id, &rotated, body, 0, &accepted),
        ("oldest", secret, id, good, body, 300, &accepted),
        ("newest", secret, id, good, body, -300, &accepted),
        ("too old", secret, id, good, body, 301, &Err(VerifyError::Stale)),
        ("too new", secret, id, good, body, -301, &Err(VerifyError::Stale)),
        ("wrong", secret, id, &wrong, body, 0, &Err(VerifyError::Forged)),
        ("unknown version", secret, id, &version, body, 0, &Err(VerifyError::Forged)),
        ("empty", secret, id, "", body, 0, &Err(VerifyError::Forged)),
        ("another body", secret, id, good, "{}", 0, &Err(VerifyError::Forged)),
        ("another id", secret, "msg_2", good, body, 0, &Err(VerifyError::Forged)),
        ("dotted id", secret, "a.b", good, body, 0, &Err(VerifyError::Malformed("webhook-id"))),
        ("no key", "whsec_", id, good, body, 0, &Err(VerifyError::UnusableSecret)),
    ] {
        let headers = [
            ("webhook-id", id),
            ("webhook-timestamp", "1614265330"),
            ("webhook-signature", signature),
        ];
        assert_eq!(
            &check(Verify::Standard, secret, &headers, body, 1_614_265_330 + age),
            expected,
            "{case}"
        );
    }
    assert_eq!(
        check(Verify::Standard, secret, &[], body, 0),
        Err(VerifyError::Missing("webhook-id"))
    );
}

/// The example in GitHub's documentation.
#[test]
fn a_github_replay_has_the_same_key_whatever_its_delivery_id() {
    let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    let github = |id, signature, body| {
        let headers = [("x-github-delivery", id), ("x-hub-signature-256", signature)];
        check(Verify::Github, "It's a Secret to Everybody", &headers, body, 0)
    };
    let first = github("1", signature, "Hello, World!").unwrap();
    assert!(first.is_some());
    assert_eq!(github("2", signature, "Hello, World!"), Ok(first));
    assert_eq!(github("1", signature, "Hello, World?"), Err(VerifyError::Forged));
    assert_eq!(github("1", "sha256=", "Hello, World!"), Err(VerifyError::Forged));
    assert_eq!(github("1", "sha1=75", ""), Err(VerifyError::Malformed("x-hub-signature-256")));
}

#[test]
fn a_bearer_token_must_be_the_whole_secret() {
    let bearer = |secret, headers: &[_]| check(Verify::Bearer, secret, headers, "", 0);
    let right = ("authorization", "bearer token");
    assert_eq!(bearer("token\n", &[right]), Ok(None));
    assert_eq!(bearer("token", &[right, ("idempotency-key", "\"k\"")]), Ok(Some("k".into())));
    assert_eq!(bearer("tokens", &[right]), Err(VerifyError::Forged));
    assert_eq!(bearer("toke", &[right]), Err(VerifyError::Forged));
    assert_eq!(bearer("token", &[]), Err(VerifyError::Missing("authorization")));
    assert_eq!(bearer("", &[("authorization", "Bearer ")]), Err(VerifyError::UnusableSecret));
}

#[test]
fn a_secret_is_the_same_key_however_its_base64_is_written() {
    let padded = "whsec_4OHi4+Tl5ufo6err7O3u7/Dx8vP09fb3+Pn6+/z9/v8=";
    let headers = [
        ("webhook-id", "m"),
        ("webhook-timestamp", "7"),
        ("webhook-signature", "v1,bZY/pB2OKg3FrO6rp4dGtKDHlZN8+CKpO9DB0lhaIAo="),
    ];
    let unpadded = padded.trim_end_matches('=');
    let for_urls = unpadded.replace('+', "-").replace('/', "_");
    let wrapped = format!("{}\n{}\n", &padded[..30], &padded[30..]);
    for secret in [padded, unpadded, &unpadded[6..], &for_urls, &wrapped] {
        assert_eq!(check(Verify::Standard, secret, &headers, "{}", 7), Ok(Some("m".into())));
        let target =
            serde_json::json!({ "kind": "webhook", "url": "http://127.0.0.1/", "secret": secret });
        assert!(crate::target(target).validate().is_ok(), "{secret}");
    }
}
