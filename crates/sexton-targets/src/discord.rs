//! Discord's webhooks.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sexton_net::{Credential, InvalidSetting, Url};
use sexton_workflow::Projects;

use crate::Message;
use crate::client::Post;
use crate::target::required_url;

const LONGEST_CONTENT: usize = 2000;
/// The message flag that turns the previews of links off.
const SUPPRESS_EMBEDS: u32 = 1 << 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = DiscordTarget)]
pub struct Discord {
    /// The address of a channel's webhook.
    pub url: Option<Credential>,
    pub url_env: Option<String>,
    /// The projects that may use it; by default all.
    #[serde(skip_serializing_if = "Projects::is_all")]
    #[schema(value_type = Option<Vec<String>>)]
    pub projects: Projects,
}

impl Discord {
    pub(crate) fn resolve(&self) -> Result<Url, InvalidSetting> {
        required_url(&self.url, &self.url_env)
    }

    pub(crate) fn post(&self, message: &Message) -> Result<Post, InvalidSetting> {
        let mut url = self.resolve()?;
        // Without `wait`, Discord reports success for a message that it has not saved.
        let others: Vec<_> = url.query_pairs().into_owned().filter(|it| it.0 != "wait").collect();
        url.query_pairs_mut().clear().extend_pairs(others).append_pair("wait", "true");
        let link = message.web_link().unwrap_or_default();
        let body = json!({
            "content": message.chat_text(&link, LONGEST_CONTENT, escape),
            "allowed_mentions": { "parse": [] },
            "flags": SUPPRESS_EMBEDS,
        });
        Ok(Post::to_chat(url, &body))
    }
}

/// Markdown cannot be turned off, so each character that could begin markup, a mention, an emoji
/// or a link gets a backslash.
fn escape(character: char, text: &mut String) {
    let numbers_a_list = character == '.' && text.ends_with(|it: char| it.is_ascii_digit());
    if numbers_a_list || r"\*_~`|<>#-[]@:".contains(character) {
        text.push('\\');
    }
    text.push(character);
}
