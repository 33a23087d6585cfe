//! Standard Webhooks.

use jiff::Timestamp;
use ring::hmac;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sexton_net::{Credential, InvalidSetting, StatusCode, Url};
use sexton_workflow::{Projects, render_json};

use crate::client::Post;
use crate::target::required_url;
use crate::{Message, signing};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = WebhookTarget)]
pub struct Webhook {
    pub url: Option<Credential>,
    pub url_env: Option<String>,
    /// `whsec_` and 24 to 64 bytes in base64. Without one, messages carry no signature.
    pub secret: Option<Credential>,
    pub secret_env: Option<String>,
    /// JSON to send in place of the standard body. Its texts are templates, as in
    /// `{"text": "{{ title }}"}`. Only admins can read it back.
    pub body: Option<String>,
    /// The projects that may use it; by default all.
    #[serde(skip_serializing_if = "Projects::is_all")]
    #[schema(value_type = Option<Vec<String>>)]
    pub projects: Projects,
}

impl Webhook {
    /// Tries the body on a message about a run and on one about nothing, and returns the address.
    pub(crate) fn validate(&self) -> Result<Url, InvalidSetting> {
        let (url, _) = self.resolve()?;
        let text = || Some("example".to_owned());
        let of_run =
            Message { workflow: text(), trigger: text(), run: Some(1), ..Message::default() };
        self.body(&of_run).and_then(|_| self.body(&Message::default())).map(|_| url)
    }

    fn resolve(&self) -> Result<(Url, Option<hmac::Key>), InvalidSetting> {
        let url = required_url(&self.url, &self.url_env)?;
        let secret =
            Credential::resolve("secret", self.secret.as_ref(), self.secret_env.as_deref())?;
        let Some(Credential(secret)) = secret else { return Ok((url, None)) };
        let key = signing::decode_secret(&secret).filter(|key| (24..=64).contains(&key.len()));
        let key = key.ok_or_else(|| {
            let how = "`echo whsec_$(openssl rand -base64 32)` makes one";
            InvalidSetting::new(
                "secret",
                format!("expected `whsec_` and 24 to 64 bytes in base64; {how}"),
            )
        })?;
        Ok((url, Some(signing::key(&key))))
    }

    fn body(&self, message: &Message) -> Result<Value, InvalidSetting> {
        let data = json!({
            "severity": message.severity,
            "title": message.title,
            "body": message.details(),
            "link": message.web_link(),
            "workflow": message.workflow,
            "trigger": message.trigger,
            "run": message.run,
            "dedup_key": message.dedup_key,
            "repeats": message.repeats,
        });
        let Some(body) = &self.body else {
            return Ok(json!({ "type": message.kind, "timestamp": message.at, "data": data }));
        };
        // The JSON is parsed before any value is put in, so no value can change its structure.
        let body = serde_json::from_str(body).map_err(|error| {
            let expected =
                r#"expected JSON with templates inside its quotes, as in {"text": "{{ title }}"}"#;
            InvalidSetting::new("body", format!("{expected}, but: {error}"))
        })?;
        let mut names = data;
        names["id"] = message.plain_id().into();
        (names["type"], names["timestamp"]) = (json!(message.kind), json!(message.at));
        render_json(&body, &names).map_err(|error| InvalidSetting::new("body", error.0))
    }

    pub(crate) fn post(&self, message: &Message, now: Timestamp) -> Result<Post, InvalidSetting> {
        let ((url, key), body) = (self.resolve()?, self.body(message)?.to_string());
        let (id, timestamp) = (message.plain_id(), now.as_second().to_string());
        let signature = key.map(|key| signing::sign(&key, &id, &timestamp, body.as_bytes()));
        let mut headers = vec![(signing::ID, id), (signing::TIMESTAMP, timestamp)];
        headers.extend(signature.map(|signature| (signing::SIGNATURE, signature)));
        Ok(Post { url, headers, body, secret: None, is_final: |status| status == StatusCode::GONE })
    }
}
