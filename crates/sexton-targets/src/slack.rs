//! Slack's incoming webhooks.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sexton_net::{Credential, InvalidSetting, Url};
use sexton_workflow::Projects;

use crate::Message;
use crate::client::{Post, final_unless_busy};
use crate::target::{parse_url, required};

/// Slack splits a longer text into several messages.
const LONGEST_TEXT: usize = 3900;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = SlackTarget)]
pub struct Slack {
    /// The address of an incoming webhook, which fixes the channel.
    pub url: Option<Credential>,
    pub url_env: Option<String>,
    /// The projects that may use it; by default all.
    #[serde(skip_serializing_if = "Projects::is_all")]
    #[schema(value_type = Option<Vec<String>>)]
    pub projects: Projects,
}

impl Slack {
    pub(crate) fn resolve(&self) -> Result<Url, InvalidSetting> {
        parse_url(&required("url", &self.url, &self.url_env)?.0)
    }

    pub(crate) fn post(&self, message: &Message) -> Result<Post, InvalidSetting> {
        let link = escape(&message.web_link().unwrap_or_default(), LONGEST_TEXT / 2);
        let words = format!("{}\n{}", message.headline(), message.details());
        let text = format!("{}\n{link}", escape(words.trim_end(), LONGEST_TEXT - link.len()));
        // Markup is off, so that `*` and backticks in a step's text are shown as they are.
        let body = json!({ "text": text.trim_end(), "mrkdwn": false, "unfurl_links": false });
        let (url, body) = (self.resolve()?, body.to_string());
        Ok(Post { url, headers: Vec::new(), body, secret: None, is_final: final_unless_busy })
    }
}

/// Escapes Slack's three control characters, and cuts at about `limit` bytes, never in an escape.
fn escape(text: &str, limit: usize) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if escaped.len() >= limit {
            return escaped + "…";
        }
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            _ => escaped.push(character),
        }
    }
    escaped
}
