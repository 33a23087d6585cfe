//! The kinds of target, and what each service allows.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use sexton_net::{self as net, Credential, InvalidSetting, Url};
use sexton_workflow::Projects;
use utoipa::ToSchema;

use crate::{Discord, Email, PagerDuty, Slack, Teams, Webhook};

/// One `[targets.NAME]`. Its serde form holds its secrets, so store that encrypted, and show
/// [`Target::view`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Target {
    Webhook(Webhook),
    Slack(Slack),
    Teams(Teams),
    Discord(Discord),
    PagerDuty(PagerDuty),
    Email(Email),
}

/// A target without its secrets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TargetView {
    /// `webhook`, `slack`, `teams`, `discord`, `pagerduty` or `email`.
    pub kind: String,
    /// The host that it posts to, or the addresses that it mails.
    pub destination: Option<String>,
    /// Why it cannot be delivered to, if it cannot.
    pub problem: Option<String>,
}

impl Target {
    /// Checks the target's settings against this process's environment. Nothing is sent.
    pub fn validate(&self) -> Result<(), InvalidSetting> {
        self.destination().map(drop)
    }

    pub fn view(&self) -> TargetView {
        let destination = self.destination();
        TargetView {
            kind: <&str>::from(self).into(),
            problem: destination.as_ref().err().map(ToString::to_string),
            destination: destination.ok(),
        }
    }

    pub fn projects(&self) -> &Projects {
        match self {
            Self::Webhook(it) => &it.projects,
            Self::Slack(it) => &it.projects,
            Self::Teams(it) => &it.projects,
            Self::Discord(it) => &it.projects,
            Self::PagerDuty(it) => &it.projects,
            Self::Email(it) => &it.projects,
        }
    }

    /// The fields that are never shown.
    pub fn secret_fields(&self) -> &'static [&'static str] {
        match self {
            Self::Webhook(_) => &["url", "secret"],
            Self::Slack(_) | Self::Teams(_) | Self::Discord(_) => &["url"],
            Self::PagerDuty(_) => &["routing_key"],
            Self::Email(_) => &["password", "client_secret"],
        }
    }

    /// The shortest time between two deliveries that the service's rate limit allows.
    pub fn min_gap(&self) -> SignedDuration {
        match self {
            Self::Slack(_) => SignedDuration::from_secs(1),
            // A flow may post 25 cards in 300 seconds, and its webhook accepts those that it drops.
            Self::Teams(_) => SignedDuration::from_secs(13),
            Self::Discord(_) => SignedDuration::from_secs(2),
            Self::PagerDuty(_) => SignedDuration::from_millis(500),
            Self::Webhook(_) | Self::Email(_) => SignedDuration::ZERO,
        }
    }

    /// Whether the service keeps an alert open until a message [resolves](crate::Message::resolves)
    /// it.
    pub fn wants_resolves(&self) -> bool {
        matches!(self, Self::PagerDuty(_))
    }

    /// Whether many messages may be combined into one digest. That suits people, but a program
    /// needs each message's id and key.
    pub fn takes_digests(&self) -> bool {
        !matches!(self, Self::Webhook(_) | Self::PagerDuty(_))
    }

    /// Checks the settings, and returns the hosts that the target's secrets are sent to.
    pub fn hosts(&self) -> Result<String, InvalidSetting> {
        match self {
            Self::Email(email) => email.hosts(),
            _ => self.destination(),
        }
    }

    fn destination(&self) -> Result<String, InvalidSetting> {
        Ok(match self {
            Self::Webhook(webhook) => net::host(&webhook.validate()?),
            Self::Slack(slack) => net::host(&slack.resolve()?),
            Self::Teams(teams) => net::host(&teams.resolve()?),
            Self::Discord(discord) => net::host(&discord.resolve()?),
            Self::PagerDuty(pagerduty) => net::host(&pagerduty.resolve()?.0),
            Self::Email(email) => email.hosts().map(|_| email.to.join(", "))?,
        })
    }
}

/// Resolves a credential that must be given, in `field` or through `{field}_env`.
pub fn required(
    field: &str,
    direct: &Option<Credential>,
    variable: &Option<String>,
) -> Result<Credential, InvalidSetting> {
    Credential::resolve(field, direct.as_ref(), variable.as_deref())?.ok_or_else(|| {
        InvalidSetting::new(field, format!("it is missing; give it or `{field}_env`"))
    })
}

/// Resolves an address that is a secret, in `url` or through `url_env`.
pub fn required_url(
    direct: &Option<Credential>,
    variable: &Option<String>,
) -> Result<Url, InvalidSetting> {
    parse_url(&required("url", direct, variable)?.0)
}

pub fn parse_url(text: &str) -> Result<Url, InvalidSetting> {
    net::parse_url(text).map_err(|why| InvalidSetting::new("url", why))
}
