//! The content of a message, whatever its target.

use jiff::Timestamp;
use serde::Serialize;
use sexton_net as net;

use crate::signing;

/// A message to deliver. Its texts are plain and may hold anything: each service's escaping and
/// limits are applied on delivery.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    /// Stays the same across tries, and is unique across installations.
    pub id: String,
    /// A stable code, such as `dead_letter`.
    pub kind: String,
    pub severity: Severity,
    /// What happened, in one line.
    pub title: String,
    /// The reason and any details.
    pub body: String,
    pub link: Option<String>,
    pub at: Timestamp,
    pub workflow: Option<String>,
    pub trigger: Option<String>,
    pub run: Option<i64>,
    /// Shared by all messages about one problem, including the message that resolves it.
    pub dedup_key: String,
    /// How many further, similar messages were folded into this message.
    pub repeats: u32,
    /// Whether this says that the problem is over. Such a message goes only to a target that [wants
    /// it](crate::Target::wants_resolves).
    pub resolves: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    #[default]
    Error,
    Warning,
    Info,
}

impl Message {
    /// Returns the id, or its hash if it is unfit for a header or for signing, which forbids dots.
    pub(crate) fn plain_id(&self) -> String {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if (1..=64).contains(&self.id.len()) && self.id.bytes().all(plain) {
            return self.id.clone();
        }
        signing::fingerprint(self.id.as_bytes())
    }

    /// The title and the repeats on one line, in under 1,024 bytes.
    pub(crate) fn headline(&self) -> String {
        let title = Some(net::one_line(&self.title, 200)).filter(|title| !title.is_empty());
        let title = title.unwrap_or_else(|| "A message from Sexton".into());
        match self.repeats {
            0 => title,
            repeats => format!("{title} (and {repeats} more like it)"),
        }
    }

    /// The body without control characters, in under 64 KiB.
    pub(crate) fn details(&self) -> String {
        let shown = |c: &char| !c.is_control() || matches!(c, '\n' | '\t');
        net::shorten(self.body.trim(), 16_000).chars().filter(shown).collect()
    }

    /// The headline, the details and the link for a chat, in under `limit` bytes. `escape` writes
    /// one character as plain text, and the cut never falls inside what it writes.
    pub(crate) fn chat_text(
        &self,
        link: &str,
        limit: usize,
        escape: fn(char, &mut String),
    ) -> String {
        let (words, mut text) = (format!("{}\n{}", self.headline(), self.details()), String::new());
        let room = limit.saturating_sub(link.len() + 16);
        for character in words.trim_end().chars() {
            if text.len() >= room {
                text.push('…');
                break;
            }
            escape(character, &mut text);
        }
        format!("{text}\n{link}").trim_end().into()
    }

    /// The link, if it is a web address of a sane length.
    pub(crate) fn web_link(&self) -> Option<String> {
        let link = String::from(net::parse_url(self.link.as_ref()?).ok()?);
        (link.len() <= 1000).then_some(link)
    }
}
