//! PagerDuty's Events API v2.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sexton_net::{Credential, InvalidSetting, Url};
use sexton_workflow::Projects;

use crate::client::{Post, final_unless_busy};
use crate::target::{parse_url, required};
use crate::{Message, signing};

const EVENTS: &str = "https://events.pagerduty.com/v2/enqueue";
const LONGEST_DEDUP_KEY: usize = 255;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = PagerDutyTarget)]
pub struct PagerDuty {
    /// The integration key, of 32 characters.
    pub routing_key: Option<Credential>,
    pub routing_key_env: Option<String>,
    /// For an account in the EU, `https://events.eu.pagerduty.com/v2/enqueue`.
    pub url: Option<String>,
    /// The projects that may use it; by default all.
    #[serde(skip_serializing_if = "Projects::is_all")]
    #[schema(value_type = Option<Vec<String>>)]
    pub projects: Projects,
}

impl PagerDuty {
    pub(crate) fn resolve(&self) -> Result<(Url, String), InvalidSetting> {
        let Credential(key) = required("routing_key", &self.routing_key, &self.routing_key_env)?;
        let length = key.chars().count();
        if length != 32 {
            let why = format!("expected an integration key of 32 characters, but it has {length}");
            return Err(InvalidSetting::new("routing_key", why));
        }
        Ok((parse_url(self.url.as_deref().unwrap_or(EVENTS))?, key))
    }

    pub(crate) fn post(&self, message: &Message) -> Result<Post, InvalidSetting> {
        let (url, key) = self.resolve()?;
        // Without a key, every try would open an alert of its own.
        let dedup_key = match message.dedup_key.len() {
            0 => message.plain_id(),
            1..=LONGEST_DEDUP_KEY => message.dedup_key.clone(),
            _ => signing::fingerprint(message.dedup_key.as_bytes()),
        };
        let action = if message.resolves { "resolve" } else { "trigger" };
        let mut event =
            json!({ "routing_key": key, "event_action": action, "dedup_key": dedup_key });
        if !message.resolves {
            event["client"] = "Sexton".into();
            event["payload"] = json!({
                "summary": message.headline(),
                "source": message.workflow.as_deref().unwrap_or("sexton"),
                "severity": message.severity,
                "timestamp": format!("{:.3}", message.at),
                "class": message.kind,
                "custom_details": { "why": message.details(), "trigger": message.trigger, "run": message.run },
            });
            if let Some(link) = message.web_link() {
                event["links"] = json!([{ "href": link, "text": "Open in Sexton" }]);
            }
        }
        let body = event.to_string();
        Ok(Post { url, headers: Vec::new(), body, secret: Some(key), is_final: final_unless_busy })
    }
}
