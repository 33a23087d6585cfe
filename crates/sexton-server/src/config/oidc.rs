//! The `[oidc]` table, and whom it lets in.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use openidconnect::{ClientSecret, IssuerUrl};
use serde::Deserialize;
use sexton_workflow::{Named, Rights, Role};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OidcConfig {
    pub issuer: IssuerUrl,
    pub client_id: String,
    /// The variable that holds the client's secret. A public client has none.
    pub client_secret_env: Option<String>,
    /// What the sign-in page calls the provider.
    #[serde(default = "label")]
    pub label: String,
    /// The scopes to ask for besides `openid`, `email` and `profile`.
    #[serde(default)]
    pub scopes: Vec<String>,
    #[serde(default = "groups_claim")]
    pub groups_claim: String,
    /// Who gets each role for the installation.
    #[serde(default)]
    pub roles: Members,
    /// The same for each project. Whoever is in neither may not sign in.
    #[serde(default)]
    pub grants: BTreeMap<String, Members>,
}

pub type Members = BTreeMap<Role, Vec<Member>>;

/// The highest role whose list includes this person.
fn highest(lists: &Members, claims: &Claims) -> Role {
    let has_them = |members: &[Member]| members.iter().any(|member| member.includes(claims));
    lists.iter().rfind(|(_, members)| has_them(members)).map_or(Role::None, |(role, _)| *role)
}

fn label() -> String {
    "single sign-on".into()
}

fn groups_claim() -> String {
    "groups".into()
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub enum Member {
    Email(String),
    /// A domain, with its leading `@`.
    Domain(String),
    Group(String),
    Subject(String),
}

impl TryFrom<String> for Member {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_domain = |domain: &str| !domain.is_empty() && !text.contains(['*', ' ', ',']);
        match (text.split_once(':'), text.split_once('@')) {
            (Some(("group", name)), _) => Ok(Self::Group(name.trim().into())),
            (Some(("subject", name)), _) => Ok(Self::Subject(name.trim().into())),
            (None, Some(("", domain))) if is_domain(domain) => Ok(Self::Domain(text)),
            (None, Some((_, domain))) if is_domain(domain) => Ok(Self::Email(text)),
            _ => Err(format!(
                "expected an email address, `@DOMAIN`, `group:NAME` or `subject:ID`, not `{text}`"
            )),
        }
    }
}

/// What a provider says of somebody.
#[derive(Debug, Default)]
pub struct Claims {
    pub subject: String,
    /// Set only if the provider has verified the address: many let anybody type in any address.
    pub email: Option<String>,
    /// Google's `hd`: the domain of the organisation that manages the account.
    pub hosted_domain: Option<String>,
    pub username: Option<String>,
    pub groups: Vec<String>,
    /// The provider has left the groups out, as Entra does when they are more than 200.
    pub groups_left_out: bool,
}

impl Member {
    fn includes(&self, claims: &Claims) -> bool {
        let email = claims.email.as_deref().unwrap_or_default();
        match self {
            Self::Email(wanted) => email.eq_ignore_ascii_case(wanted),
            Self::Domain(wanted) => {
                let is_wanted = |domain: &str| domain.eq_ignore_ascii_case(&wanted[1..]);
                email.split_once('@').is_some_and(|(_, domain)| is_wanted(domain))
                    && claims.hosted_domain.as_deref().is_none_or(is_wanted)
            }
            Self::Group(wanted) => claims.groups.contains(wanted),
            Self::Subject(wanted) => claims.subject == *wanted,
        }
    }
}

impl OidcConfig {
    /// `None` if no list includes this person.
    pub fn rights(&self, claims: &Claims) -> Option<Rights> {
        let grants = self.grants.iter().filter_map(|(project, lists)| {
            let role = Some(highest(lists, claims)).filter(|role| *role > Role::None)?;
            Some((Named::Project.check(project).ok()?, role))
        });
        let rights = Rights { role: highest(&self.roles, claims), grants: grants.collect() };
        Some(rights).filter(|rights| rights.highest() > Role::None)
    }

    fn lists(&self) -> impl Iterator<Item = &Members> {
        self.grants.values().chain([&self.roles])
    }

    /// Whether they might have had a role, or a higher one, if the provider had listed their groups.
    pub fn misses_groups(&self, claims: &Claims) -> bool {
        let higher = self.lists().flat_map(|lists| {
            let own = highest(lists, claims).max(highest(&self.roles, claims));
            lists.iter().filter(move |(role, _)| **role > own)
        });
        let mut members = higher.flat_map(|(_, members)| members);
        claims.groups_left_out && members.any(|member| matches!(member, Member::Group(_)))
    }

    pub fn is_google(&self) -> bool {
        self.issuer.url().host_str() == Some("accounts.google.com")
    }

    pub fn client_secret(&self) -> Result<Option<ClientSecret>> {
        let read = |name: &String| {
            let secret = std::env::var(name).ok().filter(|secret| !secret.trim().is_empty());
            // The error does not quote the name, which may be the secret itself, put there by
            // mistake.
            let secret =
                secret.context("the variable that `client_secret_env` names is not set")?;
            Ok(ClientSecret::new(secret.trim().into()))
        };
        self.client_secret_env.as_ref().map(read).transpose()
    }

    pub fn validate(&self) -> Result<()> {
        ensure!(is_private(self.issuer.url()), "`issuer` must start with https://");
        ensure!(
            self.lists().flat_map(Members::values).any(|members| !members.is_empty()),
            "`roles` lists nobody, so nobody could sign in"
        );
        for project in self.grants.keys() {
            Named::Project.check(project).map_err(|it| anyhow::anyhow!("in `grants`, {it}"))?;
        }
        self.client_secret().map(drop)
    }
}

/// Whether what is sent to a URL is hidden from the network.
pub fn is_private(url: &url::Url) -> bool {
    let is_local = url.host_str().is_some_and(sexton_net::is_loopback);
    url.scheme() == "https" || (url.scheme() == "http" && is_local)
}
