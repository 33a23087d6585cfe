//! Slack's incoming webhooks.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sexton_net::{Credential, InvalidSetting, Url};
use sexton_workflow::Projects;

use crate::Message;
use crate::client::Post;
use crate::target::required_url;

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
        required_url(&self.url, &self.url_env)
    }

    pub(crate) fn post(&self, message: &Message) -> Result<Post, InvalidSetting> {
        let link = message.web_link().unwrap_or_default().replace('&', "&amp;");
        let text = message.chat_text(&link, LONGEST_TEXT, escape);
        // Markup is off, so that `*` and backticks in a step's text are shown as they are.
        let body = json!({ "text": text, "mrkdwn": false, "unfurl_links": false });
        Ok(Post::to_chat(self.resolve()?, &body))
    }
}

/// Escapes Slack's three control characters.
fn escape(character: char, text: &mut String) {
    match character {
        '&' => text.push_str("&amp;"),
        '<' => text.push_str("&lt;"),
        '>' => text.push_str("&gt;"),
        _ => text.push(character),
    }
}
