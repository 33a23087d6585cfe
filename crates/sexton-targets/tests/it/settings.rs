use serde_json::json;
use sexton_targets::Target;

use crate::target;

#[test]
fn a_target_that_cannot_work_names_the_field() {
    let url = "http://127.0.0.1:1/hook";
    let email = |key: &str, value| {
        let mut settings = json!({ "kind": "email", "host": "mail.invalid", "from": "a@b.invalid", "to": "c@d.invalid" });
        assert_eq!(target(settings.clone()).validate(), Ok(()));
        settings[key] = value;
        settings
    };
    let mut in_the_clear = email("encryption", json!("none"));
    (in_the_clear["username"], in_the_clear["password"]) = (json!("me"), json!("pw"));
    let oauth = |key: &str, value| {
        let mut settings = email("tenant", json!("example.invalid"));
        (settings["client_id"], settings["client_secret"]) = (json!("app"), json!("pw"));
        assert_eq!(
            target(settings.clone()).hosts().unwrap(),
            "mail.invalid login.microsoftonline.com"
        );
        settings[key] = value;
        settings
    };
    let mut plain_issuer = oauth("tenant", json!(null));
    plain_issuer["token_url"] = json!("http://login.invalid/token");
    let body = |body: &str| json!({ "kind": "webhook", "url": url, "body": body });
    for (settings, field) in [
        (json!({ "kind": "teams" }), "url"),
        (json!({ "kind": "discord", "url": "no/scheme" }), "url"),
        (body(r#"{"text": {{ title }}}"#), "body"),
        (body(r#"{"text": "{{ titel }}"}"#), "body"),
        (body(r#"{"text": "{{ env.PATH }}"}"#), "body"),
        (body(r#"{"next": "{{ run + 1 }}"}"#), "body"),
        (oauth("tenant", json!(null)), "tenant"),
        (oauth("tenant", json!("a/../b")), "tenant"),
        (oauth("client_id", json!(null)), "client_id"),
        (oauth("client_secret", json!(null)), "client_secret"),
        (oauth("password", json!("pw")), "password"),
        (oauth("encryption", json!("none")), "encryption"),
        (plain_issuer, "token_url"),
        (json!({ "kind": "slack" }), "url"),
        (json!({ "kind": "slack", "url": "no/scheme" }), "url"),
        (json!({ "kind": "slack", "url_env": "SURELY_NOT_SET" }), "url_env"),
        (json!({ "kind": "slack", "url_env": url }), "url_env"),
        (json!({ "kind": "slack", "url": url, "url_env": "PATH" }), "url_env"),
        (json!({ "kind": "webhook", "url": url, "secret": "whsec_c2hvcnQ=" }), "secret"),
        (json!({ "kind": "pagerduty", "routing_key": "short" }), "routing_key"),
        (email("host", json!("mail.invalid:25")), "host"),
        (email("to", json!([])), "to"),
        (email("to", json!("c@d.invalid\r\nBcc: e@f.invalid")), "to"),
        (email("from", json!("sexton")), "from"),
        (email("username", json!("me")), "password"),
        (email("ca_certificate", json!("ca.pem")), "ca_certificate"),
        (in_the_clear, "encryption"),
    ] {
        let error = target(settings).validate().unwrap_err();
        assert_eq!(error.field, field);
        assert!(!error.message.contains(url));
    }
    let misspelt = serde_json::from_value::<Target>(json!({ "kind": "slack", "uri": url }));
    assert!(
        misspelt.unwrap_err().to_string().contains("unknown field `uri`, expected one of `url`")
    );
}

#[test]
fn only_the_stored_form_holds_a_secret() {
    let slack = target(json!({ "kind": "slack", "url": "https://chat.invalid/services/HUSH" }));
    assert_eq!(
        json!(slack.view()),
        json!({ "kind": "slack", "destination": "chat.invalid", "problem": null })
    );
    assert!(!format!("{slack:?}").contains("HUSH"));
    assert_eq!(target(json!(slack)), slack);
}
