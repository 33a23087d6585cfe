//! Microsoft Teams, through a flow of the Workflows app that posts Adaptive Cards.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sexton_net::{Credential, InvalidSetting, Url, shorten};
use sexton_workflow::Projects;

use crate::client::Post;
use crate::target::required_url;
use crate::{Message, Severity};

/// With these limits a card stays under the 28 kB that a flow can post.
const LONGEST_DETAILS: usize = 3000;
const MAX_LINES: usize = 60;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = TeamsTarget)]
pub struct Teams {
    /// The address of a flow that begins with "When a Teams webhook request is received".
    pub url: Option<Credential>,
    pub url_env: Option<String>,
    /// The projects that may use it; by default all.
    #[serde(skip_serializing_if = "Projects::is_all")]
    #[schema(value_type = Option<Vec<String>>)]
    pub projects: Projects,
}

impl Teams {
    pub(crate) fn resolve(&self) -> Result<Url, InvalidSetting> {
        required_url(&self.url, &self.url_env)
    }

    pub(crate) fn post(&self, message: &Message) -> Result<Post, InvalidSetting> {
        let mut title = line(&message.headline());
        title["inlines"][0]["weight"] = "Bolder".into();
        title["inlines"][0]["color"] = match message.severity {
            Severity::Error => "Attention",
            Severity::Warning => "Warning",
            Severity::Info => "Default",
        }
        .into();
        let (mut blocks, mut begins_paragraph) = (vec![title], true);
        for text in shorten(&message.details(), LONGEST_DETAILS).lines() {
            if blocks.len() > MAX_LINES {
                blocks.push(line("…"));
                break;
            }
            if !text.is_empty() {
                let spacing = if begins_paragraph { "Default" } else { "None" };
                blocks.push_mut(line(text))["spacing"] = spacing.into();
            }
            begins_paragraph = text.is_empty();
        }
        let open = |url| json!({ "type": "Action.OpenUrl", "title": "Open in Sexton", "url": url });
        let card = json!({
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.2",
            "body": blocks,
            "actions": Vec::from_iter(message.web_link().map(open)),
            "msteams": { "width": "Full" },
        });
        let kind = "application/vnd.microsoft.card.adaptive";
        let attachment = json!({ "contentType": kind, "contentUrl": null, "content": card });
        let body = json!({ "type": "message", "attachments": [attachment] });
        Ok(Post::to_chat(self.resolve()?, &body))
    }
}

/// A `TextRun` reads no Markdown, unlike a `TextBlock`. It does replace `{{DATE(...)}}` and
/// `{{TIME(...)}}`, which an invisible word joiner prevents.
fn line(text: &str) -> Value {
    let text = text.replace("{{DATE", "{{\u{2060}DATE").replace("{{TIME", "{{\u{2060}TIME");
    json!({ "type": "RichTextBlock", "inlines": [{ "type": "TextRun", "text": text }] })
}
